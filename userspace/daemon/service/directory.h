/* SPDX-License-Identifier: MIT */
#ifndef TG_DIRECTORY_H
#define TG_DIRECTORY_H

#include "daemon/net/pool.h"
#include "daemon/service/registry.h"

struct tg_directory_stats {
	uint64_t checks; /* of users who are not administrators */
	uint64_t misses;
	uint64_t denied;
	uint64_t bytes;
};

/* One loop's caches of services and of who may call them. */
struct tg_directory {
	struct tg_catalog *catalog;
	struct tg_lane *lane; /* for what is not cached */
	struct tg_loop *loop;
	uint64_t generation;
	struct tg_cache services;
	struct tg_cache grants;
	struct tg_directory_stats stats;
};

/* A wish to use a service. All zeroes is one that was never made. */
struct tg_lookup {
	/* Set by the caller, who keeps all this valid until the end. */
	struct tg_service_name id;
	const char *user; /* NULL for an administrator */
	void (*done)(struct tg_lookup *lookup);

	/* The outcome: a reference for the caller to put, or a failure. */
	struct tg_service *service;
	int status;
	struct tg_error error;

	struct tg_job job;
	struct tg_directory *directory;
	uint64_t generation;
	bool allowed;
};

void tg_directory_init(struct tg_directory *directory,
		       struct tg_catalog *catalog, struct tg_lane *lane,
		       struct tg_loop *loop, size_t grant_bytes);
void tg_directory_destroy(struct tg_directory *directory);

/*
 * Calls lookup->done(), at once if the caches know the answer. Failures are
 * -ENOENT, -EACCES, and -EAGAIN for a stopped service or a lost catalog.
 */
void tg_directory_find(struct tg_directory *directory,
		       struct tg_lookup *lookup);

#endif /* TG_DIRECTORY_H */
