/* SPDX-License-Identifier: MIT */
#ifndef TG_COMMAND_FILE_H
#define TG_COMMAND_FILE_H

#include "base/buf.h"
#include "base/option.h"

/*
 * Sets the options of table that a SmartSockets command file names, and those
 * of the files that it sources. Each line that has no counterpart here is
 * described by a line in notes. A failure names the file and the line.
 */
tg_must_check int tg_command_file_read(const char *path,
				       const struct tg_option *table,
				       void *settings, struct tg_buf *notes,
				       struct tg_error *error);

#endif /* TG_COMMAND_FILE_H */
