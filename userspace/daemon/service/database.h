/* SPDX-License-Identifier: MIT */
#ifndef TG_DATABASE_H
#define TG_DATABASE_H

#include <pthread.h>

#include "base/cache.h"
#include "base/option.h"
#include "daemon/service/result.h"
#include "engines/host.h"

#define TG_DEFAULT_DATABASE "main"

/* [database NAME] */
struct tg_database_config {
	char *name;
	char *engine;
	char *path;
	char *url;
	char *ca_file;
	struct tg_columnar_config columnar;
	uint64_t max_sessions; /* 0: as the engine advises */
	uint64_t max_streams;
};

extern const struct tg_option tg_database_options[];

/* A statement that is ready to run: Db2's package. */
struct tg_package {
	struct tg_cache_entry entry;
	struct tg_db_session *session;
	struct tg_template template;
	struct tg_statement *statement;
	struct tg_layout layout;
};

/* An engine's session, with the packages that were prepared on it. */
struct tg_db_session {
	struct tg_list link;
	struct tg_database *database;
	struct tg_session *handle;
	struct tg_cache packages;
	uint64_t idle_since_ns;
	bool pooled; /* a worker's, which goes back to the idle ones */
};

struct tg_database_stats {
	uint64_t sessions;
	uint64_t connects;
	uint64_t connect_failures;
	uint64_t packages;
	uint64_t package_requests;
	uint64_t package_misses;
};

/* One database, and its idle sessions. Any thread may use it. */
struct tg_database {
	struct tg_source source;
	const struct tg_engine *engine;
	unsigned int max_sessions;
	size_t max_packages; /* for each session */
	struct tg_database_stats stats;
	struct tg_lender lender;

	pthread_mutex_t lock;
	struct tg_list idle;  /* latest first */
	unsigned int pooled;  /* sessions, idle or not */
	unsigned int waiters; /* for one of those */
	pthread_cond_t returned;
	bool unsure;	     /* the latest attempt to connect was cancelled */
	uint64_t retry_ns;   /* no attempt to connect before this */
	uint32_t backoff_ms; /* 0 while the database is up */
	struct tg_error failure;
};

/* config must outlive the database. */
tg_must_check int tg_database_open(struct tg_database *database,
				   const struct tg_database_config *config,
				   size_t max_packages, struct tg_error *error);
void tg_database_close(struct tg_database *database);

/* Closes the sessions that have been idle since before that time. */
void tg_database_trim(struct tg_database *database, uint64_t before_ns);

/* Tries to connect, unless the latest attempt has succeeded. */
void tg_database_probe(struct tg_database *database);

/* True after a failure to connect, unless workers still have sessions. */
bool tg_database_is_down(struct tg_database *database);

/* Makes a new session, or fails at once while a back-off lasts. */
tg_must_check int tg_db_session_open(struct tg_database *database,
				     enum tg_role role, struct tg_run *run,
				     struct tg_db_session **session);

/*
 * The same for a session that will be returned. If the server takes no more, a
 * worker waits for one of those that it has.
 */
tg_must_check int tg_db_session_obtain(struct tg_database *database,
				       enum tg_role role, struct tg_run *run,
				       struct tg_db_session **session);

/* Counts a new session among the workers', as that does. */
void tg_db_session_enlist(struct tg_db_session *session);

/* Takes NULL too. */
void tg_db_session_close(struct tg_db_session *session);

/* An idle session in this role, or NULL. */
struct tg_db_session *tg_db_session_borrow(struct tg_database *database,
					   enum tg_role role);
void tg_db_session_return(struct tg_db_session *session);

/*
 * Finds or prepares a package, which lasts until the next tg_cache_trim() of
 * the session's. key is the SQL, then a NUL and whatever else shapes it.
 */
tg_must_check int tg_db_session_prepare(struct tg_db_session *session,
					struct tg_str key, struct tg_run *run,
					struct tg_package **package);

#endif /* TG_DATABASE_H */
