/* SPDX-License-Identifier: MIT */
#ifndef TG_GATEWAY_H
#define TG_GATEWAY_H

#include "daemon/bus/bus.h"
#include "daemon/config.h"
#include "daemon/host.h"
#include "daemon/process.h"

/* A thread that serves connections, with all that is its alone. */
struct tg_shard {
	pthread_t thread;
	struct tg_job farewell; /* to the main loop, as the thread ends */
	struct tg_gate gate;
	struct tg_directory directory;
	struct tg_runner runner;
	struct tg_rest_server rest;
	struct tg_loop loop;
};

/* Housekeeping that blocks. It is not started again while it runs. */
struct tg_routine {
	struct tg_job job;
	struct tg_gateway *gateway;
	bool busy;
};

/* What the configuration names, and a reload reads again. */
struct tg_keys {
	SSL_CTX *tls;
	struct tg_jwt_trust jwt;
};

/* The whole daemon. The main thread's loop does all but serve connections. */
struct tg_gateway {
	struct tg_config_source source; /* its paths are absolute */
	struct tg_config *config;
	uint64_t started_ns;
	uint64_t max_spools; /* that the limit of open files has room for */
	bool stopping;

	struct tg_datapath datapath;
	struct tg_tls tls;
	struct tg_catalog catalog;
	struct tg_verifier verifier;
	struct tg_dispatcher dispatcher;
	struct tg_daemon_host host;
	struct tg_rest rest;
	struct tg_shard *shards;
	unsigned int shard_count;
	struct tg_bus bus;

	struct tg_pool chores;
	struct tg_lane rest_chores;
	struct tg_lane inspections;
	struct tg_lane control_chores;
	struct tg_lane routines;
	struct tg_routine poll_catalog;
	struct tg_routine tend_databases;

	struct tg_runner runner;
	uv_timer_t tick;
	unsigned int ticks;
	struct tg_loop loop;
};

tg_must_check int tg_keys_load(struct tg_keys *keys,
			       const struct tg_config *config,
			       struct tg_error *error);
void tg_keys_free(struct tg_keys *keys);

/*
 * Does what needs privilege, drops it, and opens everything else. A failure
 * leaves the rest to the end of the process.
 */
tg_must_check int tg_gateway_open(struct tg_gateway *gateway,
				  const struct tg_account *account,
				  struct tg_error *error);

/* Serves, and returns some time after tg_gateway_stop(). */
tg_must_check int tg_gateway_run(struct tg_gateway *gateway,
				 struct tg_error *error);
void tg_gateway_stop(struct tg_gateway *gateway);

/* Puts the live options in force, once they have changed. */
void tg_gateway_configure(struct tg_gateway *gateway);

/* After a run. */
void tg_gateway_close(struct tg_gateway *gateway);

/*
 * Reads the file again, and appends a JSON object that names what
 * only a restart can change. A bad file changes nothing.
 */
tg_must_check int tg_gateway_reload(struct tg_gateway *gateway,
				    struct tg_buf *out, struct tg_error *error);

/* For its rotation, which must not wait for a good configuration. */
void tg_gateway_reopen_log(struct tg_gateway *gateway);

/* stats.c: each appends a JSON object. Any thread may call them. */
void tg_gateway_status(const struct tg_gateway *gateway, struct tg_buf *out);
void tg_gateway_stats(struct tg_gateway *gateway, struct tg_buf *out);

#endif /* TG_GATEWAY_H */
