/* SPDX-License-Identifier: MIT */
#ifndef TG_NUMBER_H
#define TG_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Numbers as decimal text, several times faster than printf(), which would be
 * most of the cost of a result row. Each needs TG_NUMBER_ROOM bytes at out,
 * writes no NUL and returns the end of the text.
 */
#define TG_NUMBER_ROOM 32

char *tg_put_uint(char *out, uint64_t value);
char *tg_put_int(char *out, int64_t value);

/*
 * The first of 15, 16 or 17 digits that reads back as value, without trailing
 * zeroes. value must be finite.
 */
char *tg_put_double(char *out, double value);

/* True if real is the number that was written, to the digits that it had. */
bool tg_double_is_exact(const char *written, double real);

#endif /* TG_NUMBER_H */
