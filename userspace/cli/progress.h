/* SPDX-License-Identifier: MIT */
/* The progress bar of tidegate load. It shows only on a terminal. */
#ifndef TG_CLI_PROGRESS_H
#define TG_CLI_PROGRESS_H

#include <pthread.h>
#include <stdint.h>

#include "cli/cli.h"

struct tg_bar {
	bool shown;
	long percent;
	uint64_t start_ns;

	struct tg_cli cli; /* the follower's own, for its errors */
	struct tg_buf question;
	pthread_t follower;
	bool following;
	bool ended;
};

void tg_bar_start(struct tg_bar *bar, const struct tg_cli *cli);

/* The copy is the first part of the bar. A size of 0 is not known. */
void tg_bar_copied(struct tg_bar *bar, uint64_t bytes, uint64_t size);

/* The daemon's work on the file at path is the rest. */
void tg_bar_follow(struct tg_bar *bar, struct tg_str path);

/* Clears the line. */
void tg_bar_end(struct tg_bar *bar);

#endif /* TG_CLI_PROGRESS_H */
