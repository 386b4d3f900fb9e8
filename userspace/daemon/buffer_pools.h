/* SPDX-License-Identifier: MIT */
/* The named buffer pools, and the thread that fills them. */
#ifndef TG_BUFFER_POOLS_H
#define TG_BUFFER_POOLS_H

#include <semaphore.h>

#include "base/buf.h"
#include "base/buffer_pool.h"
#include "base/option.h"

#define TG_MAX_BUFFER_POOLS 64

/* [buffer_pool NAME] */
struct tg_buffer_pool_config {
	char *name;
	uint64_t size;
	uint64_t page_size;
	char *activation;
};

struct tg_buffer_pools_config {
	struct tg_buffer_pool_config list[TG_MAX_BUFFER_POOLS];
	unsigned int count;
};

extern const struct tg_option tg_buffer_pool_options[];

/* Finds or adds a section. NULL if there are too many. */
struct tg_buffer_pool_config *
tg_buffer_pools_section(struct tg_buffer_pools_config *config,
			const char *name);

/* Refuses pools that the machine, or the process's cgroup, cannot hold. */
tg_must_check int
tg_buffer_pools_check(const struct tg_buffer_pools_config *config,
		      struct tg_error *error);
void tg_buffer_pools_config_free(struct tg_buffer_pools_config *config);

struct tg_named_pool {
	char *name;
	struct tg_buffer_pool pool;
};

/* A pool stays until the end. One that a reload leaves out has a size of 0. */
struct tg_buffer_pools {
	struct tg_named_pool list[TG_MAX_BUFFER_POOLS];
	unsigned int count;
	pthread_t filler;
	sem_t wake;
	bool has_filler;
	bool closing;
};

/* Starts from all zeroes, and returns once the sync pools are filled. */
tg_must_check int
tg_buffer_pools_open(struct tg_buffer_pools *pools,
		     const struct tg_buffer_pools_config *config,
		     struct tg_error *error);

/* Adds, resizes and empties pools. Appends to a JSON array what it cannot change. */
void tg_buffer_pools_reload(struct tg_buffer_pools *pools,
			    const struct tg_buffer_pools_config *config,
			    struct tg_buf *out);
void tg_buffer_pools_close(struct tg_buffer_pools *pools);

/* For any thread. NULL unless the configuration has it. */
struct tg_buffer_pool *tg_buffer_pools_find(struct tg_buffer_pools *pools,
					    const char *name);

/* For any thread. The memory that the pools leave; 0 if there are none. */
uint64_t tg_buffer_pools_spare(struct tg_buffer_pools *pools);

/* Appends the member "buffer_pools". */
void tg_buffer_pools_stats(struct tg_buffer_pools *pools, struct tg_buf *out);

#endif /* TG_BUFFER_POOLS_H */
