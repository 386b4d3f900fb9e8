/* SPDX-License-Identifier: MIT */
/* The syntax of the configuration file. config.c gives it its meaning. */
#ifndef TG_CONFIG_FILE_H
#define TG_CONFIG_FILE_H

#include "base/error.h"

/* "key = value" under "[kind name]", without quotes or comment. */
struct tg_config_entry {
	const char *kind; /* in lower case, with _ for - */
	const char *name; /* may be empty */
	const char *key;  /* NULL for the line that opens the section */
	const char *value;
};

typedef int tg_config_taker(void *context, const struct tg_config_entry *entry,
			    struct tg_error *error);

/* Stops at the first failure, and puts the file and the line in front of it. */
tg_must_check int tg_config_file_read(const char *path, tg_config_taker *take,
				      void *context, struct tg_error *error);

#endif /* TG_CONFIG_FILE_H */
