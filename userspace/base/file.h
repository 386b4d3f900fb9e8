/* SPDX-License-Identifier: MIT */
#ifndef TG_FILE_H
#define TG_FILE_H

#include "base/error.h"
#include "base/str.h"

/*
 * Gives path these contents, for its owner alone. Even after a crash it has
 * either all of them, or what it had before.
 */
tg_must_check int tg_file_replace(const char *path, struct tg_str contents,
				  struct tg_error *error);

#endif /* TG_FILE_H */
