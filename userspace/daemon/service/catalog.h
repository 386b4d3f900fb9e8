/* SPDX-License-Identifier: MIT */
#ifndef TG_CATALOG_H
#define TG_CATALOG_H

#include "daemon/service/database.h"

/* A session, and the lock that is held on it throughout a transaction. */
struct tg_catalog_desk {
	pthread_mutex_t lock;
	struct tg_db_session *session;
	uint64_t given_up_ns; /* until then, statements fail at once */
};

/* Where users, services and grants are kept. Any thread may use it. */
struct tg_catalog {
	struct tg_database database;
	bool shared; /* other gateways may change it */
	uint64_t generation;
	uint64_t polled_ns;

	/* Apart, so that a long change holds up no caller. */
	struct tg_catalog_desk readers;
	struct tg_catalog_desk writers;
	int64_t stored_generation; /* under the readers' lock */
};

/*
 * Some statements on the catalog, which block. After the first failure the
 * rest do nothing, so a caller looks once, at the end.
 */
struct tg_txn {
	struct tg_catalog *catalog;
	struct tg_catalog_desk *desk;
	struct tg_error *error;
	int err;
	bool writes;
	bool started;

	/* Gets the rows of the next statement. */
	void (*row)(const struct tg_value *values, void *context);
	void *context;

	struct tg_sink sink;
	int64_t rows;
};

/* Creates or migrates it. Needs tg_catalog_close() even if it fails. */
tg_must_check int tg_catalog_open(struct tg_catalog *catalog,
				  const struct tg_database_config *config,
				  struct tg_error *error);
void tg_catalog_close(struct tg_catalog *catalog);

/*
 * Whatever was read from the catalog holds only while this stays as it was
 * before the reading began.
 */
static inline uint64_t tg_catalog_generation(const struct tg_catalog *catalog)
{
	return TG_READ_ONCE(catalog->generation);
}

static inline void tg_catalog_invalidate(struct tg_catalog *catalog)
{
	TG_ATOMIC_ADD(catalog->generation, 1);
}

/* Looks for other gateways' changes. Call it several times a second. */
void tg_catalog_poll(struct tg_catalog *catalog);

/* False if such changes may have been missed for nearly a second. */
bool tg_catalog_is_fresh(const struct tg_catalog *catalog);

/* Transactions that write take turns, also among gateways. */
void tg_txn_begin(struct tg_txn *txn, struct tg_catalog *catalog, bool writes,
		  struct tg_error *error);

/*
 * args has a text for each parameter, in order of first use; one without data
 * is NULL. Returns the number of rows found or changed.
 */
int64_t tg_txn_run(struct tg_txn *txn, const char *sql,
		   const struct tg_str *args);

#define TG_ARGS(...) ((const struct tg_str[]){ __VA_ARGS__ })

/* Fails the transaction, unless it has failed already. */
#define tg_txn_fail(txn, code, ...)                                            \
	do {                                                                   \
		if (!(txn)->err)                                               \
			(txn)->err = tg_fail((txn)->error, code, __VA_ARGS__); \
	} while (0)

/* Commits, or rolls back and returns the failure. */
tg_must_check int tg_txn_end(struct tg_txn *txn);

/* Empty for a NULL. */
static inline struct tg_str tg_value_text(const struct tg_value *value)
{
	return value->type == TG_VALUE_TEXT ? value->bytes : TG_STR("");
}

static inline struct tg_str tg_flag_arg(bool flag)
{
	return flag ? TG_STR("1") : TG_STR("0");
}

#endif /* TG_CATALOG_H */
