/* SPDX-License-Identifier: MIT */
#ifndef TG_MEMORY_H
#define TG_MEMORY_H

#include <stdint.h>

struct tg_memory_limit {
	uint64_t bytes;
	const char *owner; /* "the machine" or "the cgroup" */
};

/* The most memory that this process can have, without swapping. */
struct tg_memory_limit tg_memory_limit(void);

#endif /* TG_MEMORY_H */
