/* SPDX-License-Identifier: MIT */
#ifndef TG_LOG_H
#define TG_LOG_H

#include "base/util.h"

enum tg_log_level {
	TG_LOG_NOTICE,
	TG_LOG_ERROR, /* someone has to act */
};

/*
 * Writes "program: message" to standard error as one line, from any thread.
 * Users' text in the message can neither end the line nor drive a terminal.
 * The journal knows the program, and is told the level instead.
 */
void tg_log_at(enum tg_log_level level, const char *format, ...)
	tg_printf(2, 3);

#define tg_log(...) tg_log_at(TG_LOG_NOTICE, __VA_ARGS__)
#define tg_log_error(...) tg_log_at(TG_LOG_ERROR, __VA_ARGS__)

#endif /* TG_LOG_H */
