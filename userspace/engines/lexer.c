// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "engines/lexer.h"

bool tg_is_word_start(char c)
{
	return isalpha((unsigned char)c) || c == '_' || (signed char)c < 0;
}

bool tg_is_word(char c)
{
	return tg_is_word_start(c) || isdigit((unsigned char)c);
}

struct tg_str tg_word_at(const char *at)
{
	struct tg_str word = { at, 0 };

	while (tg_is_word(at[word.len]) || (word.len && at[word.len] == '$'))
		word.len++;
	return word;
}

/* Each of these returns the end of what starts at at, or NULL if it has none. */
static const char *tg_quote_end(const char *at, char close, bool backslashes)
{
	for (at++; *at; at++) {
		if ((backslashes && *at == '\\' && at[1]) ||
		    (*at == close && at[1] == close))
			at++;
		else if (*at == close)
			return at + 1;
	}
	return NULL;
}

static const char *tg_comment_end(const char *at, bool nests)
{
	unsigned int depth = 1;

	for (at += 2; *at; at++) {
		if (at[0] == '*' && at[1] == '/') {
			if (!--depth)
				return at + 2;
			at++;
		} else if (nests && at[0] == '/' && at[1] == '*') {
			depth++;
			at++;
		}
	}
	return NULL;
}

static const char *tg_dollar_quote_end(const char *at)
{
	const char *body = at + 1, *end;

	while (tg_is_word(*body))
		body++;
	if (*body++ != '$')
		return at + 1;
	end = memmem(body, strlen(body), at, body - at);
	return end ? end + (body - at) : NULL;
}

static bool tg_starts_line_comment(const char *at,
				   const struct tg_dialect *dialect)
{
	if (at[0] == '-' && at[1] == '-')
		return !dialect->hash_comments || (unsigned char)at[2] <= ' ';
	return at[0] == '#' && dialect->hash_comments;
}

/* MariaDB runs what such a comment holds. */
static bool tg_starts_code_comment(const char *at,
				   const struct tg_dialect *dialect)
{
	return dialect->hash_comments &&
	       (strncmp(at, "/*!", 3) == 0 || strncmp(at, "/*M!", 4) == 0);
}

const char *tg_blank_end(const char *at, const struct tg_dialect *dialect)
{
	if (tg_starts_line_comment(at, dialect))
		return at + strcspn(at, dialect->dollar_quotes ? "\r\n" : "\n");
	if (at[0] == '/' && at[1] == '*' &&
	    !tg_starts_code_comment(at, dialect))
		return tg_comment_end(at, dialect->dollar_quotes);
	return at + strspn(at, " \t\r\n\f");
}

const char *tg_token_end(const char *at, const struct tg_dialect *dialect)
{
	if (*at == '\'' || *at == '"' ||
	    (*at == '`' && dialect->backtick_quotes))
		return tg_quote_end(at, *at,
				    dialect->hash_comments && *at != '`');
	if (tg_starts_code_comment(at, dialect))
		return tg_comment_end(at, false);
	if (*at == '[' && dialect->bracket_quotes)
		return tg_quote_end(at, ']', false);
	if (dialect->dollar_quotes && *at == '$')
		return tg_dollar_quote_end(at);
	if (dialect->dollar_quotes && (*at == 'E' || *at == 'e') &&
	    at[1] == '\'')
		return tg_quote_end(at + 1, '\'', true);
	if (at[0] == ':' && at[1] == ':')
		return at + 2;
	return at + TG_MAX(tg_word_at(at).len, 1);
}

struct tg_str tg_next_token(const char **sql, const struct tg_dialect *dialect)
{
	const char *at = *sql, *end;

	while ((end = tg_blank_end(at, dialect)) && end != at)
		at = end;
	if (end && *at)
		end = tg_token_end(at, dialect);
	*sql = end ? end : at + strlen(at);
	return (struct tg_str){ at, *sql - at };
}

struct tg_str tg_first_word(const char *sql, const struct tg_dialect *dialect)
{
	struct tg_str token;

	do
		token = tg_next_token(&sql, dialect);
	while (token.len && !tg_is_word_start(token.data[0]));
	return token;
}

struct tg_str tg_next_statement(const char **sql,
				const struct tg_dialect *dialect)
{
	struct tg_str token, statement;
	bool compound = false;

	do
		token = tg_next_token(sql, dialect);
	while (tg_token_is(token, ";"));
	statement = (struct tg_str){ token.data, 0 };

	for (; token.len; token = tg_next_token(sql, dialect)) {
		if (!tg_token_is(token, ";"))
			statement.len = token.data + token.len - statement.data;
		else if (!compound)
			break;
		compound |= tg_token_is(token, "BEGIN");
	}
	return statement;
}

char *tg_name_dup(struct tg_str token, int (*fold)(int c))
{
	const bool quoted = token.len >= 2 && strchr("\"`", token.data[0]);
	char *name = tg_zalloc(token.len + 1), *end = name;

	for (size_t i = quoted; i < token.len - quoted; i++) {
		const unsigned char c = token.data[i];

		*end++ = (char)(quoted || !fold ? c : fold(c));
		i += quoted && token.data[i] == token.data[0];
	}
	return name;
}
