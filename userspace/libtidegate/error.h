/* SPDX-License-Identifier: MIT */
#ifndef TG_LIB_ERROR_H
#define TG_LIB_ERROR_H

#include "base/error.h"

/* Where this thread leaves the text that tidegate_error() returns. */
struct tg_error *tg_last_error(void);

#define tg_refuse(code, ...) tg_fail(tg_last_error(), code, __VA_ARGS__)

/* Yields err. If that is a failure, puts "context: " in front of its text. */
int tg_blame(int err, const char *format, ...) tg_printf(2, 3);

#endif /* TG_LIB_ERROR_H */
