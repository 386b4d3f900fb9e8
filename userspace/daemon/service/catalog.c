// SPDX-License-Identifier: MIT
/* The catalog's tables and transactions, in SQL that both its engines take. */
#include <stdio.h>

#include "daemon/service/catalog.h"

#define TG_CATALOG_MAX_ARGS 16
#define TG_CATALOG_TIME_LIMIT_NS (10 * TG_NS_PER_S)
/* After that, those who have waited meanwhile do not each wait as long. */
#define TG_CATALOG_GIVE_UP_NS TG_NS_PER_S
#define TG_CATALOG_FRESH_NS (750 * TG_NS_PER_MS)

/*
 * The statements that lead to each format from the one before. Released steps
 * never change: a new format is a new step at the end.
 */
static const struct tg_migration {
	int64_t format;
	const char *sql;
} tg_migrations[] = {
	{ 1, "CREATE TABLE tidegate_users ("
	     " name TEXT PRIMARY KEY,"
	     " password TEXT,"
	     " admin INTEGER NOT NULL)" },
	{ 1, "CREATE TABLE tidegate_services ("
	     " collection TEXT NOT NULL,"
	     " name TEXT NOT NULL,"
	     " version TEXT NOT NULL,"
	     " description TEXT NOT NULL,"
	     " owner TEXT REFERENCES tidegate_users ON DELETE SET NULL,"
	     " target TEXT NOT NULL,"
	     " statement TEXT NOT NULL,"
	     " qualifier TEXT NOT NULL,"
	     " time_limit_ns BIGINT NOT NULL,"
	     " max_reply BIGINT NOT NULL,"
	     " tells_identity INTEGER NOT NULL,"
	     " is_default INTEGER NOT NULL,"
	     " started INTEGER NOT NULL,"
	     " PRIMARY KEY (collection, name, version))" },
	{ 1,
	  "CREATE TABLE tidegate_grants ("
	  " collection TEXT NOT NULL,"
	  " name TEXT NOT NULL,"
	  " grantee TEXT NOT NULL REFERENCES tidegate_users ON DELETE CASCADE,"
	  " PRIMARY KEY (collection, name, grantee))" },
};

#define TG_CATALOG_FORMAT tg_migrations[TG_ARRAY_SIZE(tg_migrations) - 1].format

static int tg_txn_sink_begin(struct tg_sink *sink,
			     const struct tg_field *columns, unsigned int count,
			     struct tg_error *error)
{
	return 0;
}

static int tg_txn_sink_row(struct tg_sink *sink, const struct tg_value *values,
			   struct tg_error *error)
{
	struct tg_txn *txn = tg_container_of(sink, struct tg_txn, sink);

	if (txn->row)
		txn->row(values, txn->context);
	txn->rows++;
	return 0;
}

static int tg_txn_attempt(struct tg_txn *txn, const char *sql,
			  const struct tg_str *args, struct tg_run *run)
{
	struct tg_value params[TG_CATALOG_MAX_ARGS];
	struct tg_database *database = &txn->catalog->database;
	struct tg_catalog_desk *desk = txn->desk;
	struct tg_package *package;
	int err = 0;

	if (tg_now_ns() < desk->given_up_ns)
		return -ECANCELED;
	if (!desk->session)
		err = tg_db_session_open(database, TG_ROLE_PLAIN, run,
					 &desk->session);
	if (err)
		return err;

	err = tg_db_session_prepare(desk->session, tg_str(sql), run, &package);
	if (!err) {
		for (unsigned int i = 0; args && i < package->template.count;
		     i++)
			params[i] = (struct tg_value){ args[i].data ?
							       TG_VALUE_TEXT :
							       TG_VALUE_NULL,
						       .bytes = args[i] };
		run->statement = package->statement;
		run->params = params;
		database->engine->run(desk->session->handle, &run, 1);
		run->params = NULL;
		err = run->status;
	}
	/* Closing is also the surest rollback. */
	if (err) {
		tg_db_session_close(desk->session);
		desk->session = NULL;
	}
	return err;
}

int64_t tg_txn_run(struct tg_txn *txn, const char *sql,
		   const struct tg_str *args)
{
	struct tg_run run = {
		.sink = &txn->sink,
		.deadline_ns = tg_now_ns() + TG_CATALOG_TIME_LIMIT_NS,
	};
	int err;

	if (txn->err)
		return 0;
	txn->rows = 0;
	err = tg_txn_attempt(txn, sql, args, &run);
	if (err == -ECONNRESET && !txn->started && !txn->rows)
		err = tg_txn_attempt(txn, sql, args, &run);
	if (err && tg_run_overdue(&run))
		txn->desk->given_up_ns = tg_now_ns() + TG_CATALOG_GIVE_UP_NS;
	txn->started = true;
	txn->row = NULL;
	if (!err)
		return TG_MAX(txn->rows, run.changes);
	tg_txn_fail(txn, -EAGAIN, "cannot use the catalog: %s",
		    err == -ECANCELED ? "it does not answer" : run.error.text);
	return 0;
}

void tg_txn_begin(struct tg_txn *txn, struct tg_catalog *catalog, bool writes,
		  struct tg_error *error)
{
	*txn = (struct tg_txn){
		.catalog = catalog,
		.desk = writes ? &catalog->writers : &catalog->readers,
		.error = error,
		.writes = writes,
		.sink = { .begin = tg_txn_sink_begin, .row = tg_txn_sink_row },
	};
	pthread_mutex_lock(&txn->desk->lock);
	if (!writes)
		return;
	tg_txn_run(txn, "BEGIN", NULL);
	tg_txn_run(txn,
		   "UPDATE tidegate_catalog SET generation = generation + 1",
		   NULL);
}

int tg_txn_end(struct tg_txn *txn)
{
	struct tg_catalog *catalog = txn->catalog;
	struct tg_error ignored;
	int err = txn->err;

	if (txn->writes && !err) {
		tg_txn_run(txn, "COMMIT", NULL);
		err = txn->err;
		/* Even a commit that seems to have failed may have happened. */
		tg_catalog_invalidate(catalog);
	} else if (txn->writes && txn->desk->session) {
		txn->err = 0;
		txn->error = &ignored;
		tg_txn_run(txn, "ROLLBACK", NULL);
		txn->error = NULL;
	}
	pthread_mutex_unlock(&txn->desk->lock);
	return err;
}

static void tg_read_integer(const struct tg_value *values, void *context)
{
	*(int64_t *)context = values[0].integer;
}

static int64_t tg_txn_integer(struct tg_txn *txn, const char *sql)
{
	int64_t integer = 0;

	txn->row = tg_read_integer;
	txn->context = &integer;
	tg_txn_run(txn, sql, NULL);
	txn->context = NULL;
	return integer;
}

static int tg_catalog_migrate(struct tg_catalog *catalog,
			      struct tg_error *error)
{
	static const char read_format[] = "SELECT format FROM tidegate_catalog";
	char latest[sizeof("9223372036854775807")];
	struct tg_txn txn;
	int64_t format;
	int err;

	tg_txn_begin(&txn, catalog, false, error);
	tg_txn_run(&txn,
		   "CREATE TABLE IF NOT EXISTS tidegate_catalog ("
		   " id INTEGER PRIMARY KEY CHECK (id = 1),"
		   " format INTEGER NOT NULL,"
		   " generation BIGINT NOT NULL)",
		   NULL);
	tg_txn_run(&txn,
		   "INSERT INTO tidegate_catalog VALUES (1, 0, 0)"
		   " ON CONFLICT DO NOTHING",
		   NULL);
	format = tg_txn_integer(&txn, read_format);
	err = tg_txn_end(&txn);
	/* So a start neither waits for the disk nor empties other gateways' caches. */
	if (err || format == TG_CATALOG_FORMAT)
		return err;

	tg_txn_begin(&txn, catalog, true, error);
	format = tg_txn_integer(&txn, read_format);
	if (format > TG_CATALOG_FORMAT)
		tg_txn_fail(
			&txn, -EPROTO,
			"the catalog has format %jd, from a later release; this one reads up to %jd, so run that release",
			(intmax_t)format, (intmax_t)TG_CATALOG_FORMAT);
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_migrations); i++)
		if (tg_migrations[i].format > format)
			tg_txn_run(&txn, tg_migrations[i].sql, NULL);
	snprintf(latest, sizeof(latest), "%jd", (intmax_t)TG_CATALOG_FORMAT);
	tg_txn_run(&txn, "UPDATE tidegate_catalog SET format = ?",
		   TG_ARGS(tg_str(latest)));
	return tg_txn_end(&txn);
}

int tg_catalog_open(struct tg_catalog *catalog,
		    const struct tg_database_config *config,
		    struct tg_error *error)
{
	int err;

	*catalog =
		(struct tg_catalog){ .readers.lock = PTHREAD_MUTEX_INITIALIZER,
				     .writers.lock = PTHREAD_MUTEX_INITIALIZER,
				     .shared = config->url[0] };
	err = tg_database_open(&catalog->database, config, SIZE_MAX, error);
	if (err)
		return err;
	err = tg_catalog_migrate(catalog, error);
	/* Of two gateways that create the first table at once, one fails. */
	if (err && catalog->shared)
		err = tg_catalog_migrate(catalog, error);
	catalog->polled_ns = tg_now_ns();
	return err;
}

void tg_catalog_close(struct tg_catalog *catalog)
{
	tg_db_session_close(catalog->readers.session);
	tg_db_session_close(catalog->writers.session);
	tg_database_close(&catalog->database);
}

void tg_catalog_poll(struct tg_catalog *catalog)
{
	const uint64_t now_ns = tg_now_ns();
	struct tg_error ignored;
	struct tg_txn txn;
	int64_t stored;

	tg_txn_begin(&txn, catalog, false, &ignored);
	stored = tg_txn_integer(&txn,
				"SELECT generation FROM tidegate_catalog");
	if (!txn.err && stored != catalog->stored_generation) {
		catalog->stored_generation = stored;
		tg_catalog_invalidate(catalog);
	}
	if (!tg_txn_end(&txn))
		TG_WRITE_ONCE(catalog->polled_ns, now_ns);
}

bool tg_catalog_is_fresh(const struct tg_catalog *catalog)
{
	const uint64_t polled_ns = TG_READ_ONCE(catalog->polled_ns);

	return !catalog->shared ||
	       tg_now_ns() - polled_ns < TG_CATALOG_FRESH_NS;
}
