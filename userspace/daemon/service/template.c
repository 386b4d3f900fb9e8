// SPDX-License-Identifier: MIT
/* Finds a statement's verb and its parameters. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buf.h"
#include "daemon/service/template.h"
#include "engines/lexer.h"

static const char *const tg_register_names[TG_REGISTERS] = {
	[TG_REGISTER_SQLID] = "SQLID",
	[TG_REGISTER_ACCTNG] = "CLIENT_ACCTNG",
	[TG_REGISTER_APPLNAME] = "CLIENT_APPLNAME",
	[TG_REGISTER_CORR_TOKEN] = "CLIENT_CORR_TOKEN",
	[TG_REGISTER_USERID] = "CLIENT_USERID",
	[TG_REGISTER_WRKSTNNAME] = "CLIENT_WRKSTNNAME",
};

static const struct tg_verb_name {
	const char *word;
	enum tg_verb verb;
} tg_verb_names[] = {
	{ "SELECT", TG_VERB_QUERY },   { "VALUES", TG_VERB_QUERY },
	{ "INSERT", TG_VERB_CHANGE },  { "UPDATE", TG_VERB_CHANGE },
	{ "DELETE", TG_VERB_CHANGE },  { "MERGE", TG_VERB_CHANGE },
	{ "REPLACE", TG_VERB_CHANGE }, { "TRUNCATE", TG_VERB_CHANGE },
	{ "WITH", TG_VERB_WITH },      { "CALL", TG_VERB_CALL },
};

struct tg_scanner {
	struct tg_template *template;
	const struct tg_dialect *dialect;
	struct tg_error *error;
	const char *start;
	const char *at;
	struct tg_buf out;
	unsigned int unnamed; /* the ? so far */
	bool numbered;	      /* a :name is P and a digit */
	bool has_verb;
};

static bool tg_joins_marker(char c)
{
	return tg_is_word(c) || c == '$';
}

static int tg_scan_marker(struct tg_scanner *scanner, const char *end,
			  struct tg_str name, enum tg_register special)
{
	static const char prefixes[] = {
		[TG_MARKER_QUESTION] = '?', [TG_MARKER_DOLLAR] = '$'
	};
	const enum tg_marker_style style = scanner->dialect->markers;
	struct tg_template *template = scanner->template;
	struct tg_buf *out = &scanner->out;
	unsigned int first = 0;

	while (first < template->count &&
	       !(tg_str_equal(template->markers[first].name, name) &&
		 template->markers[first].special == special))
		first++;

	if (first == template->count || style == TG_MARKER_PLAIN) {
		if (template->count == TG_MAX_MARKERS)
			return tg_fail(
				scanner->error, -EINVAL,
				"the statement has more than %d parameters",
				TG_MAX_MARKERS);
		template->markers[template->count++] = (struct tg_marker){
			{ tg_str_dup(name), name.len }, special, first
		};
	}
	/* To PostgreSQL, LIMIT$1 is a name, and $1OFFSET is an error. */
	if (style == TG_MARKER_DOLLAR && out->len &&
	    tg_joins_marker(out->data[out->len - 1]))
		tg_buf_add_char(out, ' ');
	if (style == TG_MARKER_PLAIN)
		tg_buf_add_char(out, '?');
	else
		tg_buf_printf(out, "%c%u", prefixes[style], first + 1);
	if (style == TG_MARKER_DOLLAR && tg_joins_marker(*end))
		tg_buf_add_char(out, ' ');
	scanner->at = end;
	return 0;
}

/* The register that "CURRENT NAME" at at stands for, or TG_REGISTERS. */
static enum tg_register tg_register_at(const char *at, const char **end)
{
	struct tg_str word = tg_word_at(at);
	enum tg_register special = 0;

	if (!tg_str_equal_nocase(word, TG_STR("CURRENT")))
		return TG_REGISTERS;
	at += word.len;
	word = tg_word_at(at + strspn(at, " \t\r\n"));
	while (special < TG_REGISTERS &&
	       !tg_str_equal_nocase(word, tg_str(tg_register_names[special])))
		special++;
	*end = word.data + word.len;
	return special;
}

/* In a[low:high], the colon follows an operand. */
static bool tg_is_named_marker(const struct tg_scanner *scanner)
{
	const char *at = scanner->at;

	return at[0] == ':' && tg_is_word_start(at[1]) &&
	       !(scanner->dialect->dollar_quotes && at > scanner->start &&
		 (tg_is_word(at[-1]) || at[-1] == ')' || at[-1] == ']'));
}

static void tg_scan_verb(struct tg_scanner *scanner)
{
	const struct tg_str word = tg_word_at(scanner->at);

	if (scanner->has_verb || !word.len)
		return;
	scanner->has_verb = true;
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_verb_names); i++)
		if (tg_str_equal_nocase(word, tg_str(tg_verb_names[i].word)))
			scanner->template->verb = tg_verb_names[i].verb;
}

static int tg_scan_end(struct tg_scanner *scanner)
{
	const char *at = scanner->at, *end;

	while (*at) {
		end = *at == ';' ? at + 1 : tg_blank_end(at, scanner->dialect);
		if (!end || end == at)
			return tg_fail(
				scanner->error, -EINVAL,
				"a service is one statement, but more follows the semicolon");
		at = end;
	}
	scanner->at = at;
	return 0;
}

static int tg_scan_token(struct tg_scanner *scanner)
{
	const char *at = scanner->at, *end = at;
	const enum tg_register special = tg_register_at(at, &end);
	char name[sizeof("P4294967295")];

	tg_scan_verb(scanner);
	if (special != TG_REGISTERS)
		return tg_scan_marker(scanner, end, TG_STR(""), special);
	if (tg_is_named_marker(scanner)) {
		const struct tg_str word = tg_word_at(at + 1);

		scanner->numbered |= at[1] == 'P' &&
				     isdigit((unsigned char)at[2]);
		return tg_scan_marker(scanner, word.data + word.len, word,
				      TG_REGISTERS);
	}
	if ((*at == '?' || *at == '$') && isdigit((unsigned char)at[1]))
		return tg_fail(scanner->error, -EINVAL,
			       "write the parameter %c%c as :name or as ?",
			       at[0], at[1]);
	if (at[0] == '?' && at[1] != '?') {
		snprintf(name, sizeof(name), "P%u", ++scanner->unnamed);
		return tg_scan_marker(scanner, at + 1, tg_str(name),
				      TG_REGISTERS);
	}
	if (*at == ';')
		return tg_scan_end(scanner);

	/* As in JDBC, ?? stands for an operator that is spelled with a ?. */
	at += *at == '?';
	end = tg_blank_end(at, scanner->dialect);
	if (end == at)
		end = tg_token_end(at, scanner->dialect);
	if (!end)
		return tg_fail(
			scanner->error, -EINVAL,
			"the quote or comment that starts with %.20s never ends",
			at);
	tg_buf_add(&scanner->out, (struct tg_str){ at, end - at });
	scanner->at = end;
	return 0;
}

/* A marker takes a character at least. */
static size_t tg_most_markers(const char *sql)
{
	return TG_MIN(strlen(sql), TG_MAX_MARKERS) + 1;
}

int tg_template_parse(struct tg_template *template, const char *sql,
		      const struct tg_dialect *dialect, struct tg_error *error)
{
	struct tg_scanner scanner = { .template = template,
				      .dialect = dialect,
				      .error = error,
				      .start = sql,
				      .at = sql };
	struct tg_marker *markers;
	int err = 0;

	markers = tg_zalloc(tg_most_markers(sql) * sizeof(*markers));
	*template = (struct tg_template){ .markers = markers };
	while (!err && *scanner.at)
		err = tg_scan_token(&scanner);
	if (!err && scanner.numbered && scanner.unnamed)
		err = tg_fail(
			error, -EINVAL,
			"P1, P2 and so on are the names of the ?; rename the :P parameters");
	if (!err && scanner.out.failed)
		err = tg_fail(error, -ENOMEM, "no memory for the statement");

	template->sql = tg_str_dup(tg_buf_str(&scanner.out));
	template->markers = tg_zalloc((template->count + 1) * sizeof(*markers));
	memcpy(template->markers, markers, template->count * sizeof(*markers));
	free(markers);
	tg_buf_free(&scanner.out);
	if (err)
		tg_template_free(template);
	return err;
}

void tg_template_free(struct tg_template *template)
{
	for (unsigned int i = 0; i < template->count; i++)
		free((char *)template->markers[i].name.data);
	free(template->markers);
	free(template->sql);
	*template = (struct tg_template){ 0 };
}
