// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "engines/invocation.h"

struct tg_reader {
	const struct tg_dialect *dialect;
	const char *rest;
	struct tg_str token;
	int marker;  /* the token's index, if it is one; or -1 */
	int markers; /* plain ones so far */
};

static void tg_reader_advance(struct tg_reader *reader)
{
	const bool plain = reader->dialect->markers == TG_MARKER_PLAIN;
	char *end;

	reader->token = tg_next_token(&reader->rest, reader->dialect);
	reader->marker = -1;
	if (plain && tg_token_is(reader->token, "?")) {
		reader->marker = reader->markers++;
	} else if (!plain && tg_token_is(reader->token, "$")) {
		reader->marker = (int)strtol(reader->rest, &end, 10) - 1;
		reader->rest = end;
	}
}

static bool tg_reader_ends_argument(const struct tg_reader *reader)
{
	return !reader->token.len || strchr(",)", reader->token.data[0]);
}

/* Leaves the reader on the comma or the parenthesis that follows. */
static void tg_read_argument(struct tg_reader *reader,
			     struct tg_argument *argument)
{
	const char *rest = reader->rest;
	const char *next = tg_next_token(&rest, reader->dialect).data;
	unsigned int depth = 0;

	if (strncmp(next, "=>", 2) == 0 || strncmp(next, ":=", 2) == 0) {
		argument->name = reader->token;
		reader->rest = next + 2;
		tg_reader_advance(reader);
	}

	argument->marker = reader->marker;
	if (reader->marker >= 0) {
		tg_reader_advance(reader);
		if (!tg_reader_ends_argument(reader) &&
		    !tg_token_is(reader->token, "::"))
			argument->marker = -1;
	}

	while (reader->token.len &&
	       (depth || !tg_reader_ends_argument(reader))) {
		if (strchr("([", reader->token.data[0]))
			depth++;
		else if (depth && strchr(")]", reader->token.data[0]))
			depth--;
		tg_reader_advance(reader);
	}
}

void tg_invocation_parse(struct tg_invocation *call, const char *sql,
			 const struct tg_dialect *dialect)
{
	const struct tg_str verb = tg_first_word(sql, dialect);
	struct tg_reader reader = { dialect, verb.data + verb.len };
	size_t most = 1;

	for (const char *at = sql; *at; at++)
		most += *at == ',';
	*call = (struct tg_invocation){
		.arguments = tg_zalloc(most * sizeof(*call->arguments)),
	};

	do {
		call->schema = call->procedure;
		tg_reader_advance(&reader);
		call->procedure = reader.token;
		tg_reader_advance(&reader);
	} while (tg_token_is(reader.token, "."));

	if (!tg_token_is(reader.token, "("))
		return;
	do {
		tg_reader_advance(&reader);
		if (tg_reader_ends_argument(&reader))
			break;
		tg_read_argument(&reader, &call->arguments[call->count++]);
	} while (tg_token_is(reader.token, ","));
}

int tg_invocation_marker(const struct tg_invocation *call,
			 unsigned int position, const char *declared,
			 int (*fold)(int c))
{
	for (unsigned int i = 0; i < call->count; i++) {
		const struct tg_argument *argument = &call->arguments[i];
		char *name = tg_name_dup(argument->name, fold);
		const bool found = name[0] ? strcmp(name, declared) == 0 :
					     i == position;

		free(name);
		if (found)
			return argument->marker;
	}
	return -1;
}
