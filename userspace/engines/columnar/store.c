// SPDX-License-Identifier: MIT
/* Opens a database on first use, and interrupts its overdue queries. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engines/columnar/rowset.h"
#include "engines/errand.h"
#include "libtidegate/control.h"

/* Of the memory, as DuckDB takes by itself; but it knows of no pools. */
#define TG_DUCKDB_PERCENT 80

uint64_t tg_random_id(void)
{
	uint64_t id;

	if (getentropy(&id, sizeof(id)))
		abort();
	return id;
}

static char *tg_join(const char *first, const char *second)
{
	char *text = tg_zalloc(strlen(first) + strlen(second) + 1);

	stpcpy(stpcpy(text, first), second);
	return text;
}

int tg_store_open(struct tg_source *source, struct tg_error *error)
{
	struct tg_str urls[TG_MAX_PARTITIONS] = { 0 };
	const int count = tg_columnar_section_read(source, urls, error);
	struct tg_store *store;

	if (count < 0)
		return count;
	store = tg_zalloc(sizeof(*store));
	*store = (struct tg_store){
		.source = source,
		.partition_count = count,
		.folder = source->path[0] ? tg_join(source->path, "") :
					    tg_join(source->name, ".columnar"),
		.switch_lock =
			PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.wake = PTHREAD_COND_INITIALIZER,
	};
	store->scratch = tg_join(store->folder, "/scratch");
	if (asprintf(&store->inbox, TG_INCOMING_FOLDER "/%s/", source->name) <
	    0)
		abort();
	sem_init(&store->change_turn, 0, 1);
	sem_init(&store->exchange_turns, 0, TG_MAX_EXCHANGES);
	tg_list_init(&store->manifests);
	tg_list_init(&store->sessions);
	tg_list_init(&store->rowsets);
	for (int i = 0; i < count && urls[i].len; i++)
		store->urls[i] = tg_str_dup(urls[i]);
	source->state = store;
	return 0;
}

void tg_store_close(struct tg_source *source)
{
	struct tg_store *store = source->state;

	if (store->database) {
		pthread_mutex_lock(&store->lock);
		store->closing = true;
		pthread_cond_signal(&store->wake);
		pthread_mutex_unlock(&store->lock);
		pthread_join(store->watcher, NULL);
		tg_manifest_put(store,
				tg_container_of(store->manifests.next,
						struct tg_manifest, link));
		duckdb_close(&store->database);
	}
	for (int i = 0; i < TG_MAX_PARTITIONS; i++)
		free(store->urls[i]);
	free(store->folder);
	free(store->scratch);
	free(store->inbox);
	free(store);
}

/* Returns whether any session is at work. */
static bool tg_store_interrupt(struct tg_store *store)
{
	struct tg_list *link;
	bool busy = false;

	tg_list_for_each(link, &store->sessions) {
		const struct tg_columnar_session *session =
			tg_container_of(link, struct tg_columnar_session, link);

		busy |= !!session->run;
		if (session->run && tg_run_overdue(session->run))
			duckdb_interrupt(session->connection);
	}
	return busy;
}

static void *tg_store_watcher(void *context)
{
	struct tg_store *store = context;

	pthread_mutex_lock(&store->lock);
	while (!store->closing) {
		const struct timespec next = tg_poll_time();

		if (tg_store_interrupt(store))
			pthread_cond_clockwait(&store->wake, &store->lock,
					       CLOCK_MONOTONIC, &next);
		else
			pthread_cond_wait(&store->wake, &store->lock);
	}
	pthread_mutex_unlock(&store->lock);
	return NULL;
}

void tg_store_watch(struct tg_columnar_session *session,
		    const struct tg_run *run)
{
	struct tg_store *store = session->store;

	pthread_mutex_lock(&store->lock);
	session->run = run;
	if (run)
		pthread_cond_signal(&store->wake);
	pthread_mutex_unlock(&store->lock);
}

void tg_store_progress(struct tg_store *store, const char *phase, int percent)
{
	pthread_mutex_lock(&store->lock);
	store->progress.phase = phase;
	store->progress.percent = percent;
	pthread_mutex_unlock(&store->lock);
}

/* What a killed process left behind. */
static void tg_folder_empty(const char *path)
{
	DIR *folder = opendir(path);
	const struct dirent *entry;

	if (!folder)
		return;
	while ((entry = readdir(folder)))
		unlinkat(dirfd(folder), entry->d_name, 0);
	closedir(folder);
}

/* 0 leaves it to DuckDB. */
static uint64_t tg_store_memory(const struct tg_source *source)
{
	if (source->columnar.memory_limit || !source->host)
		return source->columnar.memory_limit;
	return source->host->spare_memory(source->host) / 100 *
	       TG_DUCKDB_PERCENT;
}

static void tg_store_open_file(struct tg_work *work)
{
	struct tg_store *store = work->store;
	const uint64_t memory = tg_store_memory(store->source);
	duckdb_config config;
	char *message = NULL;

	if ((mkdir(store->folder, 0700) && errno != EEXIST) ||
	    (mkdir(TG_INCOMING_FOLDER, 0700) && errno != EEXIST) ||
	    (mkdir(store->inbox, 0700) && errno != EEXIST) ||
	    (mkdir(store->scratch, 0700) && errno != EEXIST)) {
		work->err = tg_error_set_errno(
			&work->run->error, "cannot make %s", store->scratch);
		return;
	}
	duckdb_create_config(&config);
	duckdb_set_config(config, "autoinstall_known_extensions", "false");
	duckdb_set_config(config, "autoload_known_extensions", "false");
	/* Each file is read once. */
	duckdb_set_config(config, "enable_external_file_cache", "false");
	if (memory)
		duckdb_set_config(config, "memory_limit",
				  tg_text(work, "%juB", (uintmax_t)memory));
	if (duckdb_open_ext(tg_text(work, "%s/store.duckdb", store->folder),
			    &store->database, config, &message)) {
		work->err = tg_fail(&work->run->error, -EIO, "%s", message);
		store->database = NULL;
	} else {
		tg_folder_empty(store->scratch);
	}
	duckdb_free(message);
	duckdb_destroy_config(&config);
}

/* SQL reaches no file but those in transit, and cannot change that. */
static void tg_store_confine(struct tg_work *work)
{
	tg_sql(work, "SET GLOBAL TimeZone = 'UTC'");
	tg_sql(work, "SET allowed_directories = [%s, %s]",
	       tg_quote_text(work, work->store->scratch),
	       tg_quote_text(work, work->store->inbox));
	tg_sql(work, "SET allowed_configs = ['perfect_ht_threshold']");
	tg_sql(work, "SET enable_external_access = false");
	tg_sql(work, "SET lock_configuration = true");
}

const char *tg_store_layout(struct tg_work *work)
{
	return tg_text(work, "%d in %s", work->store->partition_count,
		       tg_store_is_remote(work->store) ? "other daemons" :
							 "this process");
}

static void tg_store_check_format(struct tg_work *work)
{
	struct tg_store *store = work->store;
	const char *layout = tg_store_layout(work);
	const json_t *row;

	tg_sql(work, "BEGIN");
	tg_sql(work, "CREATE SCHEMA IF NOT EXISTS tidegate");
	tg_sql(work, "CREATE SCHEMA IF NOT EXISTS shards");
	tg_sql(work,
	       "CREATE TABLE IF NOT EXISTS tidegate.format AS SELECT %d AS version, '%016jx' AS id",
	       TG_STORE_FORMAT, (uintmax_t)tg_random_id());
	row = json_array_get(
		tg_sql(work, "SELECT version, id FROM tidegate.format"), 0);
	if (!work->err &&
	    strtol(tg_element(row, 0), NULL, 10) != TG_STORE_FORMAT)
		work->err = tg_fail(
			&work->run->error, -EPROTO,
			"%s has format %s, and this program reads %d",
			store->folder, tg_element(row, 0), TG_STORE_FORMAT);
	snprintf(store->id, sizeof(store->id), "%s", tg_element(row, 1));

	tg_sql(work,
	       "CREATE TABLE IF NOT EXISTS tidegate.manifest (name VARCHAR, definition VARCHAR, layout VARCHAR)");
	row = json_array_get(
		tg_sql(work,
		       "SELECT layout FROM tidegate.manifest WHERE layout <> '%s'",
		       layout),
		0);
	if (row)
		work->err = tg_fail(
			&work->run->error, -EINVAL,
			"its tables were loaded with partitions: %s, not %s; drop them before changing that",
			tg_element(row, 0), layout);
	tg_transaction_end(work, true);
}

static int tg_store_start(struct tg_store *store, struct tg_run *run)
{
	struct tg_work work = { .store = store, .run = run };
	struct tg_manifest *manifest = NULL;

	tg_store_open_file(&work);
	if (!work.err && (duckdb_connect(store->database, &work.connection) ||
			  tg_hash_register(work.connection) ||
			  tg_rows_register(store, work.connection)))
		work.err = tg_fail(&run->error, -EIO, "cannot set DuckDB up");
	if (!work.err) {
		tg_store_confine(&work);
		tg_store_check_format(&work);
		manifest = tg_manifest_read(&work);
	}
	duckdb_disconnect(&work.connection);
	if (manifest) {
		if (pthread_create(&store->watcher, NULL, tg_store_watcher,
				   store))
			abort();
		tg_list_append(&store->manifests, &manifest->link);
	} else {
		duckdb_close(&store->database);
	}
	tg_work_end(&work);
	return work.err;
}

int tg_store_join(struct tg_columnar_session *session, struct tg_run *run)
{
	struct tg_store *store = session->store;
	int err = 0;

	pthread_mutex_lock(&store->lock);
	if (!store->database)
		err = tg_store_start(store, run);
	if (!err && duckdb_connect(store->database, &session->connection))
		err = tg_fail(&run->error, -EIO, "cannot connect to DuckDB");
	if (!err)
		tg_list_append(&store->sessions, &session->link);
	pthread_mutex_unlock(&store->lock);
	return err;
}

void tg_store_leave(struct tg_columnar_session *session)
{
	pthread_mutex_lock(&session->store->lock);
	tg_list_remove(&session->link);
	pthread_mutex_unlock(&session->store->lock);
	for (int i = 0; i < TG_ROUTINES; i++)
		duckdb_destroy_prepare(&session->routines[i]);
	duckdb_disconnect(&session->connection);
}
