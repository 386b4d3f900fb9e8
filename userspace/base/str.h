/* SPDX-License-Identifier: MIT */
#ifndef TG_STR_H
#define TG_STR_H

#include <string.h>
#include <strings.h>

#include "base/util.h"

/* Bytes that someone else owns, with no NUL at the end. */
struct tg_str {
	const char *data;
	size_t len;
};

#define TG_STR(literal) ((struct tg_str){ "" literal, sizeof(literal) - 1 })

/* The arguments of "%.*s" in a message; a long text is shortened. */
#define TG_STR_ARG(str) (int)TG_MIN((str).len, 128), (str).len ? (str).data : ""

static inline struct tg_str tg_str(const char *text)
{
	return (struct tg_str){ text, strlen(text) };
}

static inline bool tg_str_equal(struct tg_str a, struct tg_str b)
{
	return a.len == b.len && (!a.len || !memcmp(a.data, b.data, a.len));
}

static inline bool tg_str_equal_nocase(struct tg_str a, struct tg_str b)
{
	return a.len == b.len &&
	       (!a.len || !strncasecmp(a.data, b.data, a.len));
}

/* Removes prefix from the front of *str, if it is there. */
bool tg_str_skip(struct tg_str *str, struct tg_str prefix);

/* Removes and returns what precedes the first separator, or all of *str. */
struct tg_str tg_str_cut(struct tg_str *str, char separator);

/* The same for a list that spaces or commas separate; empty after the last. */
struct tg_str tg_str_word(struct tg_str *str);

/* Without the white space at either end. */
struct tg_str tg_str_trim(struct tg_str str);

/* A copy with a NUL at the end, from tg_zalloc(). */
char *tg_str_dup(struct tg_str str);

/* The length of the well-formed UTF-8 character that starts str, or 0. */
size_t tg_utf8_char_len(struct tg_str str);

/* The number of characters in str, or -1 if it is not UTF-8. */
ptrdiff_t tg_utf8_count(struct tg_str str);

/* Edits between two short words, ignoring case: for "did you mean". */
unsigned int tg_edit_distance(const char *a, const char *b);

#endif /* TG_STR_H */
