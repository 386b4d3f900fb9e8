/* SPDX-License-Identifier: MIT */
/* The daemon as a process: its user, its folder, its limits, its privilege. */
#ifndef TG_PROCESS_H
#define TG_PROCESS_H

#include <sys/types.h>

#include "base/error.h"

struct tg_account {
	const char *name; /* NULL: whoever started the daemon */
	uid_t uid;
	gid_t gid;
};

/* name may be empty. */
tg_must_check int tg_account_find(const char *name, struct tg_account *account,
				  struct tg_error *error);

/*
 * Creates the folder if need be, makes it the current one, and keeps other
 * daemons off it for as long as the process lives.
 */
tg_must_check int tg_enter_state(const char *folder,
				 const struct tg_account *account,
				 struct tg_error *error);

/* Raises the limit on descriptors as far as it can, and returns it. */
uint64_t tg_raise_file_limit(uint64_t wanted);

/* For good, and before there is a second thread. */
tg_must_check int tg_drop_privilege(const struct tg_account *account,
				    struct tg_error *error);

unsigned int tg_count_processors(void);

#endif /* TG_PROCESS_H */
