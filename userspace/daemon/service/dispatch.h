/* SPDX-License-Identifier: MIT */
#ifndef TG_DISPATCH_H
#define TG_DISPATCH_H

#include "daemon/net/pool.h"
#include "daemon/service/call.h"

/* Part of [rest]. Db2's names for them are in the manual. */
struct tg_dispatch_config {
	uint64_t max_workers;
	uint64_t worker_idle_ns;
	uint64_t max_queue;
	uint64_t max_wait_ns;
	uint64_t package_cache;
	uint64_t time_limit_ns;
	uint64_t max_reply;
	uint64_t max_spool;
};

struct tg_target_lane {
	struct tg_lane lane;
	struct tg_target *target;
	enum tg_role role;
};

/* A database, and the queues of calls that wait for it. */
struct tg_target {
	struct tg_database database;
	struct tg_target_lane lanes[TG_ROLE_PLAIN];
};

struct tg_dispatch_stats {
	uint64_t calls;
	uint64_t calls_on_loop;
	uint64_t failed;
	uint64_t cancelled;
	uint64_t refused_queue_full;
	uint64_t refused_wait;
};

/* The databases and the workers, which all loops share. */
struct tg_dispatcher {
	const struct tg_dispatch_config *config;
	struct tg_pool workers;
	struct tg_spool_space space;
	struct tg_target *targets;
	unsigned int target_count;
	unsigned int runner_count;
};

/* One loop's way to the dispatcher. */
struct tg_runner {
	struct tg_dispatcher *dispatcher;
	struct tg_loop *loop;
	struct tg_list quick; /* calls to run at the end of the turn */
	struct tg_deferred run_quick;
	struct tg_db_session **sessions; /* one for each target */
	struct tg_dispatch_stats stats;
};

/* Needs tg_dispatcher_close() even if it fails. */
tg_must_check int tg_dispatcher_open(struct tg_dispatcher *dispatcher,
				     const struct tg_dispatch_config *config,
				     const struct tg_database_config *databases,
				     unsigned int count, uint64_t max_spools,
				     struct tg_error *error);
void tg_dispatcher_close(struct tg_dispatcher *dispatcher);

/* Follows a change of its config. */
void tg_dispatcher_configure(struct tg_dispatcher *dispatcher,
			     uint64_t max_spools);

struct tg_target *tg_dispatcher_find(const struct tg_dispatcher *dispatcher,
				     const char *database,
				     struct tg_error *error);

/* Ends the calls that have waited too long. Call it several times a second. */
void tg_dispatcher_sweep(struct tg_dispatcher *dispatcher);

/* Closes idle sessions and tries the databases that are down. It may block. */
void tg_dispatcher_tend(struct tg_dispatcher *dispatcher);

/* False while a database is known to be down. */
bool tg_dispatcher_is_ready(const struct tg_dispatcher *dispatcher);

/* Appends an array of the calls that run on a worker or wait for one. */
void tg_dispatcher_list(struct tg_dispatcher *dispatcher, struct tg_buf *out);

/* Returns false if there is no such call. */
bool tg_dispatcher_cancel(struct tg_dispatcher *dispatcher, uint64_t id);

/* All runners are made before the first call starts. */
void tg_runner_init(struct tg_runner *runner, struct tg_dispatcher *dispatcher,
		    struct tg_loop *loop);
void tg_runner_destroy(struct tg_runner *runner);

/* Returns 0 if call->done() will follow, which is never before it returns. */
tg_must_check int tg_call_start(struct tg_runner *runner, struct tg_call *call);

#endif /* TG_DISPATCH_H */
