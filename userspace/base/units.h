/* SPDX-License-Identifier: MIT */
#ifndef TG_UNITS_H
#define TG_UNITS_H

#include "base/error.h"

/*
 * Quantities as users write them: "1.5MB/s", "64 KiB", "20ms". "off" is 0.
 * A fraction is rounded to the nearest byte or nanosecond, but never to 0,
 * which would turn a small limit into none.
 */
tg_must_check int tg_parse_rate(const char *text, uint64_t *bytes_per_s,
				struct tg_error *error);
tg_must_check int tg_parse_size(const char *text, uint64_t *bytes,
				struct tg_error *error);
tg_must_check int tg_parse_time(const char *text, uint64_t *ns,
				struct tg_error *error);

/* A whole decimal number from min to max. */
tg_must_check int tg_parse_count(const char *text, uint64_t min, uint64_t max,
				 uint64_t *count, struct tg_error *error);

/* Returned by value, so that tg_format_size(n).text can be an argument. */
struct tg_quantity {
	char text[32];
};

/* Exact and short: the result parses to the same value. */
struct tg_quantity tg_format_rate(uint64_t bytes_per_s);
struct tg_quantity tg_format_size(uint64_t bytes);
struct tg_quantity tg_format_time(uint64_t ns);

#endif /* TG_UNITS_H */
