/* SPDX-License-Identifier: MIT */
#ifndef TG_CONFIG_H
#define TG_CONFIG_H

#include "daemon/buffer_pools.h"
#include "daemon/bus/config.h"
#include "daemon/rest/server.h"

#define TG_MAX_DATABASES 256
#define TG_MAX_THREADS 256

/* [daemon] */
struct tg_daemon_config {
	uint64_t threads; /* 0: one for each processor */
	char *user;	  /* empty: stay as started */
	uint64_t stop_timeout_ns;
};

/* The configuration file. Each part owns the table of its own keys. */
struct tg_config {
	struct tg_daemon_config daemon;
	struct tg_datapath_config datapath;
	struct tg_rest_config rest;
	struct tg_bus_config bus;
	struct tg_tls_config tls;
	struct tg_auth_config auth;
	struct tg_buffer_pools_config pools;
	struct tg_database_config catalog;
	struct tg_database_config databases[TG_MAX_DATABASES];
	unsigned int database_count;
	struct tg_buf retired; /* see tg_options_adopt() */
};

/* From the command line. Each may be NULL, and overrides those before it. */
struct tg_config_source {
	const char *path;
	const char *command_path; /* a SmartSockets command file, for [bus] */
	const char *bus_listen;
};

/* Logs what a command file has that does not apply. NULL on failure. */
struct tg_config *tg_config_load(const struct tg_config_source *source,
				 struct tg_error *error);
void tg_config_free(struct tg_config *config);

/* Takes the live options from wanted, while other threads read them. */
void tg_config_adopt(struct tg_config *running, const struct tg_config *wanted);

/* Appends to a JSON array each "[section] key" that only a restart can change. */
void tg_config_compare(const struct tg_config *running,
		       const struct tg_config *wanted, struct tg_buf *out);

#endif /* TG_CONFIG_H */
