/* SPDX-License-Identifier: MIT */
#ifndef TG_ACCESS_LOG_H
#define TG_ACCESS_LOG_H

#include "base/error.h"

/* The file that every loop appends to. All zeroes is off. */
struct tg_access_log {
	int fd; /* once there is one, it stays, so that no writer needs a lock */
	bool on;
	bool failing;
	uint64_t lost_bytes;
};

/* Opens the file that the option names. For "off", *fd is -1. */
tg_must_check int tg_access_log_open(const char *option, int *fd,
				     struct tg_error *error);

/* Each takes over such an fd. */
void tg_access_log_switch(struct tg_access_log *log, int fd);
void tg_access_log_discard(int fd);

#endif /* TG_ACCESS_LOG_H */
