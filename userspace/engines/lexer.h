/* SPDX-License-Identifier: MIT */
/* Reads just enough SQL to tell words from quoted text and comments. */
#ifndef TG_LEXER_H
#define TG_LEXER_H

#include "engines/engine.h"

bool tg_is_word_start(char c);
bool tg_is_word(char c);

/* Empty if no word starts there. */
struct tg_str tg_word_at(const char *at);

/*
 * The end of the white space or comment that starts at at: at itself if there
 * is neither, and NULL if it has no end.
 */
const char *tg_blank_end(const char *at, const struct tg_dialect *dialect);

/* The end of a word, a quote or a sign; NULL if it has none. */
const char *tg_token_end(const char *at, const struct tg_dialect *dialect);

/* Moves *sql past its next token, and returns that; empty after the last. */
struct tg_str tg_next_token(const char **sql, const struct tg_dialect *dialect);

struct tg_str tg_first_word(const char *sql, const struct tg_dialect *dialect);

/*
 * The next statement of a script, or nothing. The semicolons of a compound
 * statement look like any other, so it takes all that is left.
 */
struct tg_str tg_next_statement(const char **sql,
				const struct tg_dialect *dialect);

#define tg_token_is(token, word) tg_str_equal_nocase(token, TG_STR(word))

/*
 * The name that an identifier stands for, from tg_zalloc(). Unless it is
 * quoted, its letters go through fold, which may be NULL.
 */
char *tg_name_dup(struct tg_str token, int (*fold)(int c));

#endif /* TG_LEXER_H */
