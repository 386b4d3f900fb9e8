/* SPDX-License-Identifier: MIT */
#ifndef TG_LOG_H
#define TG_LOG_H

#include "base/util.h"

/*
 * Writes "program: message" to standard error as one line, from any thread.
 * Users' text in the message can neither end the line nor drive a terminal.
 */
void tg_log(const char *format, ...) tg_printf(1, 2);

#endif /* TG_LOG_H */
