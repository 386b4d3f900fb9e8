/* SPDX-License-Identifier: MIT */
/*
 * A columnar database: one DuckDB file, and perhaps partitions in other daemons.
 *
 * A load writes a new version of a table as shards, which never change, and
 * then names that version in the manifest. The file has these schemas:
 *
 * tidegate	the format's number, and the manifest
 * shards	the shards that are in this process, and each table's sample
 * main		a view of each table, so that any query binds as it is written
 */
#ifndef TG_COLUMNAR_STORE_H
#define TG_COLUMNAR_STORE_H

#include <pthread.h>

#include "base/list.h"
#include "engines/columnar_section.h"
#include "engines/columnar/work.h"

#define TG_STORE_FORMAT 1
#define TG_MAX_EXCHANGES 4 /* at once */
#define TG_SAMPLE_ROWS 4096

/* In place of a partition's number, for the coordinator's own tables. */
#define TG_SHARD_COPY (-1)
#define TG_SHARD_SAMPLE (-2)

#define TG_BIT(number) (UINT64_C(1) << (number))

/* Steps number through the members of a set. */
#define tg_each_bit(number, set)                         \
	for (int(number) = 0; (number) < 64; (number)++) \
		if ((set)&TG_BIT(number))

static inline int tg_count_of(uint64_t set)
{
	return __builtin_popcountll(set);
}

/* The set of the lowest member alone. */
static inline uint64_t tg_first_of(uint64_t set)
{
	return set & -set;
}

/* How many members come before this one. */
static inline int tg_rank_of(int number, uint64_t set)
{
	return tg_count_of(set & (TG_BIT(number) - 1));
}

struct tg_column {
	const char *name;
	const char *type;
	double distinct;
	double bytes; /* of a value, on average */
};

/* One version of a table. The strings belong to its definition. */
struct tg_table {
	json_t *definition;
	const char *name;
	const char *version;
	const char *source; /* NULL unless it is a nickname */
	struct tg_column *columns;
	int column_count;
	int key;	     /* the column that is hashed; -1: replicated */
	uint64_t partitions; /* those that it lies on */
	double rows;
	uint64_t largest_fetch; /* of a nickname, in bytes; atomic */
};

/* The manifest at one moment. A query holds it, and so its shards, to the end. */
struct tg_manifest {
	struct tg_list link;
	struct tg_table *tables;
	size_t count;
	uint64_t generation;
	unsigned int users;
};

/* About how much of a load is done once its file is read, and so on. */
#define TG_READ_PERCENT 20
#define TG_TYPED_PERCENT 45
#define TG_COUNTED_PERCENT 60

/* Of the load that has its turn. */
struct tg_progress {
	const char *path; /* NULL: there is none */
	const char *phase;
	int percent;
};

struct tg_store {
	const struct tg_source *source;
	char *folder;
	char *scratch;
	char *inbox; /* where the CLI leaves files to load; it ends in a slash */
	char *urls[TG_MAX_PARTITIONS]; /* all NULL, or one for each partition */
	int partition_count;

	sem_t change_turn; /* one load or drop at a time */
	bool in_doubt; /* under that: the file may have a newer manifest than ours */
	sem_t exchange_turns;
	uint64_t fetched; /* bytes in the files of all rowsets; atomic */
	pthread_rwlock_t switch_lock; /* keeps the file and manifest in step */

	pthread_mutex_t lock;	  /* for the rest */
	duckdb_database database; /* NULL until the first session */
	char id[17];		  /* tells its shards from others' */
	struct tg_list manifests; /* the current one first */
	struct tg_list sessions;
	struct tg_list rowsets;
	struct tg_progress progress;
	pthread_t watcher;
	pthread_cond_t wake;
	bool closing;
};

struct tg_columnar_session {
	struct tg_session base;
	struct tg_list link;
	struct tg_store *store;
	duckdb_connection connection;
	duckdb_prepared_statement routines[TG_ROUTINES];
	const struct tg_run *run; /* the one in progress, under the lock */
};

static inline bool tg_store_is_remote(const struct tg_store *store)
{
	return store->urls[0];
}

static inline uint64_t tg_store_partitions(const struct tg_store *store)
{
	return UINT64_MAX >> (TG_MAX_PARTITIONS - store->partition_count);
}

/* store.c */
uint64_t tg_random_id(void);
int tg_store_open(struct tg_source *source, struct tg_error *error);
void tg_store_close(struct tg_source *source);
int tg_store_join(struct tg_columnar_session *session, struct tg_run *run);
void tg_store_leave(struct tg_columnar_session *session);

/* Where the partitions are, in words. A table is of use under that alone. */
const char *tg_store_layout(struct tg_work *work);

/* Has the session interrupted when run is overdue; NULL ends that. */
void tg_store_watch(struct tg_columnar_session *session,
		    const struct tg_run *run);

/* Says how far the load has got. */
void tg_store_progress(struct tg_store *store, const char *phase, int percent);

/* hash.c */
bool tg_type_can_be_key(const char *type);
int tg_hash_register(duckdb_connection connection);

/* The partition that has the rows whose key, as text, is this. */
int tg_table_partition_of(const struct tg_table *table, struct tg_str key);

/* SQL for a column's hash, and for the rank of the partition that it picks. */
const char *tg_hash_sql(struct tg_work *work, const char *column);
const char *tg_rank_sql(struct tg_work *work, const char *hash,
			uint64_t partitions);

/* manifest.c: the name of a version, which sorts after those of earlier ones. */
const char *tg_version_now(struct tg_work *work);
void tg_table_read(struct tg_table *table, json_t *definition);
void tg_table_free(struct tg_table *table);
int tg_table_column(const struct tg_table *table, const char *name);
const char *tg_shard_name(struct tg_work *work, const struct tg_table *table,
			  int partition);
const struct tg_table *tg_manifest_find(const struct tg_manifest *manifest,
					const char *name);
struct tg_manifest *tg_manifest_read(struct tg_work *work);
struct tg_manifest *tg_manifest_get(struct tg_store *store);
void tg_manifest_put(struct tg_store *store, struct tg_manifest *manifest);

/* Ends the transaction, and makes what it wrote the current manifest. */
void tg_manifest_commit(struct tg_work *work);

/* The versions that the current manifest or a running query has. */
json_t *tg_manifest_versions(struct tg_work *work);

/* csv.c: returns the call that reads each column as text. */
const char *tg_csv_open(struct tg_work *work, const char *path);

/*
 * source.c: reads a file into TG_STAGE, with the columns of like if given. The
 * run's sink may get notes for the user.
 */
#define TG_STAGE "temp.tidegate_stage"
void tg_source_stage(struct tg_work *work, const char *path, const char *format,
		     const struct tg_table *like);
void tg_source_unstage(struct tg_work *work);

/* table.c: the requests of tidegate load and tidegate table. */
void tg_table_load(struct tg_work *work, const json_t *request);
void tg_table_progress(struct tg_work *work, const json_t *request);
void tg_table_drop(struct tg_work *work, const json_t *request);
void tg_table_list(struct tg_work *work, const json_t *request);
void tg_table_show(struct tg_work *work, const json_t *request);

/* Runs change() in its turn, as one transaction. */
void tg_tables_change(struct tg_work *work, const json_t *request,
		      void (*change)(struct tg_work *work,
				     const json_t *request,
				     const struct tg_manifest *manifest));

/* The parts of a change. A stand-in is the view of rows that are elsewhere. */
json_t *tg_partitions_parse(struct tg_work *work, const char *text);
void tg_table_check_name(struct tg_work *work, const char *name);
void tg_table_measure(struct tg_work *work, const struct tg_table *table,
		      const char *rows);
const char *tg_table_stand_in(struct tg_work *work,
			      const struct tg_table *table);
void tg_table_record(struct tg_work *work, const struct tg_table *table,
		     const struct tg_table *old, const char *view);
void tg_table_forget(struct tg_work *work, const struct tg_table *table);

#endif /* TG_COLUMNAR_STORE_H */
