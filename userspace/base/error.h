/* SPDX-License-Identifier: MIT */
#ifndef TG_ERROR_H
#define TG_ERROR_H

#include <errno.h>

#include "base/util.h"

/*
 * Why a call failed. Such a call returns a negative errno and leaves a phrase
 * here: lower case, with no full stop, so that callers can put more in front.
 */
struct tg_error {
	char text[512];
};

void tg_error_set(struct tg_error *error, const char *format, ...)
	tg_printf(2, 3);

/* Sets the text, followed by errno's, and returns -errno. */
int tg_error_set_errno(struct tg_error *error, const char *format, ...)
	tg_printf(2, 3);

/* Puts "context: " in front of the text. */
void tg_error_prefix(struct tg_error *error, const char *format, ...)
	tg_printf(2, 3);

/* Sets the text and yields code: return tg_fail(error, -EINVAL, "..."). */
#define tg_fail(error, code, ...) (tg_error_set(error, __VA_ARGS__), (code))

#endif /* TG_ERROR_H */
