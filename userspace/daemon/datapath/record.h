/* SPDX-License-Identifier: MIT */
/*
 * What the daemon sets in the kernel outlives it, and the kernel does not know
 * whose it is. So a file in the state folder has a line for each such thing, by
 * which the next start undoes those that it no longer wants.
 */
#ifndef TG_RECORD_H
#define TG_RECORD_H

#include "base/buf.h"
#include "base/error.h"

/* Fills an empty buffer. A record that is not there has no lines. */
tg_must_check int tg_record_read(const char *name, struct tg_buf *lines,
				 struct tg_error *error);

/* Without lines, it removes the file. */
tg_must_check int tg_record_write(const char *name, const struct tg_buf *lines,
				  struct tg_error *error);

/* line has no newline. */
bool tg_record_has(const struct tg_buf *lines, struct tg_str line);

#endif /* TG_RECORD_H */
