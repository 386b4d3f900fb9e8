// SPDX-License-Identifier: GPL-2.0-only
/*
 * A byte for the dialect, and SQL. The lexer gets to its end, and finds in the
 * template's text just the markers that the template lists.
 */
#include <ctype.h>

#include "daemon/service/template.h"
#include "engines/lexer.h"
#include "fuzz/lib/fuzz.h"

static const struct tg_dialect dialects[] = {
	{ TG_MARKER_QUESTION, .bracket_quotes = true, .backtick_quotes = true },
	{ TG_MARKER_DOLLAR, .dollar_quotes = true },
	{ TG_MARKER_PLAIN, .backtick_quotes = true },
	{ TG_MARKER_PLAIN },
};

static void check_lexer(const char *sql, const struct tg_dialect *dialect)
{
	const char *at = sql;
	struct tg_str token;

	while ((token = tg_next_token(&at, dialect)).len)
		free(tg_name_dup(token, tolower));
	require(!*at);
	for (at = sql; tg_next_statement(&at, dialect).len;)
		;
	require(!*at);
	token = tg_first_word(sql, dialect);
	require(!token.len || tg_is_word_start(token.data[0]));
}

/* Each number first appears after those below it. */
static void check_markers(const struct tg_template *template,
			  const struct tg_dialect *dialect)
{
	const char prefix = dialect->markers == TG_MARKER_DOLLAR ? '$' : '?';
	const char *at = template->sql;
	unsigned long seen = 0;
	struct tg_str token;

	while ((token = tg_next_token(&at, dialect)).len) {
		unsigned long number = seen + 1;

		if (token.len != 1 || token.data[0] != prefix)
			continue;
		if (dialect->markers != TG_MARKER_PLAIN)
			number = isdigit((uint8_t)*at) ? strtoul(at, NULL, 10) :
							 0;
		require(number <= seen + 1);
		seen = TG_MAX(seen, number);
	}
	require(seen == template->count);
}

void fuzz(struct tg_str input)
{
	const struct tg_dialect *dialect =
		&dialects[fuzz_byte(&input) % TG_ARRAY_SIZE(dialects)];
	char *sql = tg_str_dup(input);
	struct tg_template template;
	struct tg_error error;

	check_lexer(sql, dialect);
	if (!tg_template_parse(&template, sql, dialect, &error)) {
		/* What ?? stands for is a marker to all but PostgreSQL. */
		if (dialect->markers == TG_MARKER_DOLLAR || !strstr(sql, "??"))
			check_markers(&template, dialect);
		tg_template_free(&template);
	}
	free(sql);
}
