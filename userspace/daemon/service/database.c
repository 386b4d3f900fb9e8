// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/log.h"
#include "daemon/service/database.h"
#include "daemon/service/loader.h"
#include "engines/errand.h"

#define TG_BACKOFF_FIRST_MS 10
#define TG_BACKOFF_LIMIT_MS 500
#define TG_PROBE_LIMIT_NS (30 * TG_NS_PER_S)

static int tg_engine_check(const char *text, struct tg_error *error)
{
	static const char *const names[] = { "sqlite", "postgres", "odbc",
					     "trino", "columnar" };

	for (size_t i = 0; i < TG_ARRAY_SIZE(names); i++)
		if (strcasecmp(text, names[i]) == 0)
			return 0;
	return tg_fail(
		error, -EINVAL,
		"'%s' is not one of sqlite, postgres, odbc, trino and columnar",
		text);
}

#define TG_AT(member) offsetof(struct tg_database_config, member)

const struct tg_option tg_database_options[] = {
	{ "engine", TG_OPTION_TEXT, TG_AT(engine), "sqlite",
	  .check = tg_engine_check },
	{ "path", TG_OPTION_TEXT, TG_AT(path), "" },
	{ "url", TG_OPTION_TEXT, TG_AT(url), "" },
	{ "max_sessions", TG_OPTION_COUNT, TG_AT(max_sessions), "0",
	  .max = 19999 },
	{ "max_streams", TG_OPTION_COUNT, TG_AT(max_streams), "8", .min = 1,
	  .max = 1024 },
	{ "sources", TG_OPTION_TEXT, TG_AT(columnar.sources), "" },
	{ "partitions", TG_OPTION_TEXT, TG_AT(columnar.partitions), "" },
	{ "ca_file", TG_OPTION_TEXT, TG_AT(ca_file), "" },
	{ "link_rate", TG_OPTION_RATE, TG_AT(columnar.link_rate), "off" },
	{ "memory_limit", TG_OPTION_SIZE, TG_AT(columnar.memory_limit), "off" },
	{ 0 },
};

int tg_database_open(struct tg_database *database,
		     const struct tg_database_config *config,
		     size_t max_packages, struct tg_error *error)
{
	const struct tg_engine *engine = tg_engine_load(config->engine, error);
	int err;

	*database = (struct tg_database){
		.source = { config->name, config->path, config->url,
			    config->ca_file, config->columnar },
		.max_packages = max_packages,
		.lender = { engine, config->max_streams },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.returned = PTHREAD_COND_INITIALIZER,
		.unsure = true,
	};
	tg_list_init(&database->idle);
	err = engine ? engine->open(&database->source, error) : -ENOENT;
	if (err) {
		tg_error_prefix(error, "database %s", config->name);
		return err;
	}
	database->engine = engine;
	database->max_sessions = config->max_sessions ? config->max_sessions :
							engine->max_sessions;
	return 0;
}

void tg_database_close(struct tg_database *database)
{
	if (!database->engine)
		return;
	tg_database_trim(database, UINT64_MAX);
	database->engine->close(&database->source);
}

void tg_database_trim(struct tg_database *database, uint64_t before_ns)
{
	struct tg_list old, *link;

	tg_list_init(&old);
	pthread_mutex_lock(&database->lock);
	while ((link = database->idle.prev) != &database->idle &&
	       tg_container_of(link, struct tg_db_session, link)->idle_since_ns <
		       before_ns) {
		tg_list_remove(link);
		tg_list_append(&old, link);
	}
	pthread_mutex_unlock(&database->lock);

	while ((link = tg_list_pop(&old)))
		tg_db_session_close(
			tg_container_of(link, struct tg_db_session, link));
}

void tg_database_probe(struct tg_database *database)
{
	struct tg_run run = { .deadline_ns = tg_now_ns() + TG_PROBE_LIMIT_NS };
	struct tg_db_session *session;

	/* They are dead, or fill the server's limit. */
	if (TG_READ_ONCE(database->backoff_ms))
		tg_database_trim(database, UINT64_MAX);
	else if (!TG_READ_ONCE(database->unsure))
		return;
	if (!tg_db_session_open(database, TG_ROLE_WORKER, &run, &session))
		tg_db_session_close(session);
}

bool tg_database_is_down(struct tg_database *database)
{
	return TG_READ_ONCE(database->backoff_ms) &&
	       !TG_READ_ONCE(database->pooled);
}

static int tg_database_may_connect(struct tg_database *database,
				   struct tg_error *error)
{
	int err = 0;

	pthread_mutex_lock(&database->lock);
	if (tg_now_ns() < database->retry_ns) {
		*error = database->failure;
		err = -EAGAIN;
	} else if (database->backoff_ms) {
		/* A silent host takes seconds, which only one caller spends. */
		database->retry_ns = UINT64_MAX;
	}
	pthread_mutex_unlock(&database->lock);
	return err;
}

/* For an attempt that says nothing about the database. */
static void tg_database_forget_attempt(struct tg_database *database)
{
	pthread_mutex_lock(&database->lock);
	if (database->retry_ns == UINT64_MAX)
		database->retry_ns = 0;
	TG_WRITE_ONCE(database->unsure, true);
	pthread_mutex_unlock(&database->lock);
}

/* error is NULL for a success. */
static void tg_database_note_attempt(struct tg_database *database,
				     const struct tg_error *error)
{
	uint32_t backoff_ms = 0;
	bool was_down;

	pthread_mutex_lock(&database->lock);
	was_down = database->backoff_ms;
	if (error) {
		backoff_ms = was_down ? TG_MIN(2 * database->backoff_ms,
					       TG_BACKOFF_LIMIT_MS) :
					TG_BACKOFF_FIRST_MS;
		database->failure = *error;
		TG_COUNT(database->stats.connect_failures, 1);
	} else {
		TG_COUNT(database->stats.connects, 1);
	}
	TG_WRITE_ONCE(database->backoff_ms, backoff_ms);
	TG_WRITE_ONCE(database->unsure, false);
	database->retry_ns = tg_now_ns() + backoff_ms * TG_NS_PER_MS;
	pthread_mutex_unlock(&database->lock);

	if (error && !was_down)
		tg_log_error("%s", error->text);
	else if (!error && was_down)
		tg_log("database %s is available again", database->source.name);
}

static void tg_package_release(struct tg_cache_entry *entry)
{
	struct tg_package *package = tg_container_of(entry, struct tg_package,
						     entry);
	struct tg_database *database = package->session->database;

	if (package->statement)
		database->engine->release(package->session->handle,
					  package->statement);
	tg_template_free(&package->template);
	tg_layout_free(&package->layout);
	free((char *)entry->key.data);
	free(package);
	TG_ATOMIC_SUB(database->stats.packages, 1);
}

int tg_db_session_open(struct tg_database *database, enum tg_role role,
		       struct tg_run *run, struct tg_db_session **result)
{
	struct tg_db_session *session;
	struct tg_session *handle;
	int err = tg_database_may_connect(database, &run->error);

	*result = NULL;
	if (err)
		return role == TG_ROLE_QUICK ? -EXDEV : err;
	err = database->engine->connect(&database->source, role, run, &handle);
	if (err == -ECANCELED || err == -EXDEV) {
		tg_database_forget_attempt(database);
		return err;
	}
	if (err) {
		tg_error_prefix(&run->error, "database %s is not available",
				database->source.name);
		tg_database_note_attempt(database, &run->error);
		return -EAGAIN;
	}
	tg_database_note_attempt(database, NULL);

	session = tg_zalloc(sizeof(*session));
	session->database = database;
	session->handle = handle;
	tg_cache_init(&session->packages, database->max_packages,
		      tg_package_release);
	TG_ATOMIC_ADD(database->stats.sessions, 1);
	*result = session;
	return 0;
}

void tg_db_session_close(struct tg_db_session *session)
{
	if (!session)
		return;
	/* Tells the engine that the server need not hear of each statement. */
	session->handle->broken = true;
	tg_cache_clear(&session->packages);
	session->database->engine->disconnect(session->handle);
	TG_ATOMIC_SUB(session->database->stats.sessions, 1);
	TG_ATOMIC_SUB(session->database->pooled, session->pooled);
	free(session);
}

static struct tg_db_session *tg_database_take_idle(struct tg_database *database,
						   enum tg_role role)
{
	struct tg_list *link;

	tg_list_for_each(link, &database->idle) {
		struct tg_db_session *session =
			tg_container_of(link, struct tg_db_session, link);

		if (session->handle->role == role) {
			tg_list_remove(link);
			return session;
		}
	}
	return NULL;
}

struct tg_db_session *tg_db_session_borrow(struct tg_database *database,
					   enum tg_role role)
{
	struct tg_db_session *session = NULL;

	pthread_mutex_lock(&database->lock);
	if (role != TG_ROLE_WORKER || !database->waiters)
		session = tg_database_take_idle(database, role);
	pthread_mutex_unlock(&database->lock);
	return session;
}

/* Waits a short while for a worker's session. */
static struct tg_db_session *tg_db_session_await(struct tg_database *database)
{
	const struct timespec until = tg_poll_time();
	struct tg_db_session *session;

	pthread_mutex_lock(&database->lock);
	database->waiters++;
	pthread_cond_clockwait(&database->returned, &database->lock,
			       CLOCK_MONOTONIC, &until);
	database->waiters--;
	session = tg_database_take_idle(database, TG_ROLE_WORKER);
	pthread_mutex_unlock(&database->lock);
	return session;
}

void tg_db_session_enlist(struct tg_db_session *session)
{
	session->pooled = true;
	TG_ATOMIC_ADD(session->database->pooled, 1);
}

int tg_db_session_obtain(struct tg_database *database, enum tg_role role,
			 struct tg_run *run, struct tg_db_session **session)
{
	const bool worker = role == TG_ROLE_WORKER;
	int err;

	while ((err = tg_db_session_open(database, role, run, session))) {
		if (err != -EAGAIN || !worker || tg_database_is_down(database))
			return err;
		if (tg_run_overdue(run))
			return -ECANCELED;
		*session = tg_db_session_await(database);
		if (*session)
			return 0;
	}
	if (worker)
		tg_db_session_enlist(*session);
	return 0;
}

void tg_db_session_return(struct tg_db_session *session)
{
	struct tg_database *database = session->database;

	session->idle_since_ns = tg_now_ns();
	pthread_mutex_lock(&database->lock);
	tg_list_prepend(&database->idle, &session->link);
	if (session->pooled && database->waiters)
		pthread_cond_signal(&database->returned);
	pthread_mutex_unlock(&database->lock);
}

static int tg_package_compile(struct tg_package *package, struct tg_run *run)
{
	const struct tg_db_session *session = package->session;
	const struct tg_engine *engine = session->database->engine;
	int err;

	err = tg_template_parse(&package->template, package->entry.key.data,
				&engine->dialect, &run->error);
	if (!err)
		err = engine->prepare(session->handle, package->template.sql,
				      run, &package->statement);
	if (!err && package->statement->param_count != package->template.count)
		err = tg_fail(
			&run->error, -EINVAL,
			"the database sees %u parameters in the statement, not %u; write each as :name or as ?",
			package->statement->param_count,
			package->template.count);
	return err;
}

int tg_db_session_prepare(struct tg_db_session *session, struct tg_str key,
			  struct tg_run *run, struct tg_package **result)
{
	struct tg_cache_entry *entry = tg_cache_find(&session->packages, key);
	struct tg_package *package;
	int err;

	if (entry) {
		*result = tg_container_of(entry, struct tg_package, entry);
		return 0;
	}

	package = tg_zalloc(sizeof(*package));
	package->session = session;
	package->entry.key = (struct tg_str){ tg_str_dup(key), key.len };
	package->entry.cost = 1;
	TG_ATOMIC_ADD(session->database->stats.packages, 1);
	TG_ATOMIC_ADD(session->database->stats.package_misses, 1);
	err = tg_package_compile(package, run);
	if (err) {
		tg_package_release(&package->entry);
		return err;
	}
	tg_cache_add(&session->packages, &package->entry);
	*result = package;
	return 0;
}
