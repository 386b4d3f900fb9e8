/* SPDX-License-Identifier: MIT */
/*
 * A nickname is a table whose rows are in another database, its source. Beside
 * what every table's definition has, its own has:
 *
 * source	the name of that database
 * engine	which decides the dialect
 * table	as the source's SQL names it
 * locks	PostgreSQL can LOCK it
 * spread	the partitions read it, and not the coordinator
 * pool		with max_age, in nanoseconds
 *
 * and each column has:
 *
 * read		the source's SQL for its value
 * compares	"order" or "equality" if the source is sure to judge those as
 *		DuckDB would, and else ""
 * found	what the source said of it, to notice a change
 *
 * A plan lists fetches, each an object that becomes a view before the steps run:
 *
 * nickname, view, columns
 * list, where, tail	parts of the source's SELECT, each as the inside of the
 *			string in DuckDB's concat('...'), so that it can splice
 *			parameters in
 * groups		if the source groups, about how many there are
 * alias		if there, one more name for the view
 * limit		if there, the most rows that are needed
 * spread		each partition has a view of its share instead, whose
 *			name ends in _NUMBER_
 */
#ifndef TG_COLUMNAR_NICKNAME_H
#define TG_COLUMNAR_NICKNAME_H

#include "engines/columnar/rowset.h"

#define TG_SHARE_VIEW "%s_%d_"

struct tg_fetch {
	json_t *plan;
	const struct tg_table *table;
	uint64_t *largest; /* its table's largest_fetch */
	const char *list;
	const char *where;
	const char *tail;
	json_t *found;	      /* the table as it is now: "columns", and more */
	json_t *ranges;	      /* PostgreSQL's SQL for each piece of it */
	size_t ranges_taken;  /* by the streams; atomic */
	unsigned int readers; /* streams or partitions */
	struct tg_rowset *rows;
	struct tg_buffer_pool *pool;
	struct tg_pool_key key;
};

/* One query's use of one source. */
struct tg_tap {
	struct tg_tap *next;
	struct tg_work *work;
	const char *source;
	struct tg_lender *lender;
	unsigned int streams; /* of the source's max_streams */
	struct tg_loan leader;
	const char *join; /* SQL that gives a session the leader's snapshot */
	size_t count;
	struct tg_fetch *fetches;
};

/* Failures are those of engine.h, and -ERANGE; the text is in the run. */
struct tg_driver {
	/* Fills in each fetch's "found". Nothing has been read if it fails. */
	int (*describe)(struct tg_tap *tap);
	/* Fills the rowsets, and gives the steps their shares. */
	int (*read)(struct tg_tap *tap, json_t *steps);
};

/* fetch_postgres.c and fetch_plain.c */
extern const struct tg_driver tg_postgres_driver;
extern const struct tg_driver tg_plain_driver;

/* describe_postgres.c: an expression for "found", and what gives that "columns". */
const char *tg_postgres_description_sql(struct tg_work *work,
					const char *table);
void tg_postgres_description_read(struct tg_work *work, json_t *found);

/* fetch_postgres.c: reads one share, as a partition. */
int tg_postgres_read_share(struct tg_tap *tap, const json_t *share,
			   struct tg_rowset *rows);

/* fetch.c: makes the views. Until the taps are closed, their snapshots last. */
struct tg_tap *tg_taps_open(struct tg_work *work,
			    const struct tg_manifest *manifest, json_t *fetches,
			    json_t *steps);
void tg_taps_close(struct tg_tap *taps);

/* Takes more of the source's streams if they are free, up to that many. */
void tg_tap_widen(struct tg_tap *tap, unsigned int streams);

/* How many of a partition's steps read shares of this source. */
unsigned int tg_tap_steps(const struct tg_tap *tap, const json_t *steps);
const char *tg_fetch_view(struct tg_work *work, const struct tg_fetch *fetch,
			  int partition);

/* Has the source describe the table, which needs no columns yet. */
json_t *tg_source_describe(struct tg_work *work, const struct tg_table *table);

/* For a driver's "columns". A type of "" is left to a look at the values. */
json_t *tg_source_column(const char *name, const char *type, const char *read,
			 const char *compares);

/* As a partition: makes a view of each share. */
void tg_shares_read(struct tg_work *work, const json_t *shares);

/* Lines for --explain. */
void tg_fetches_explain(struct tg_work *work, const json_t *fetches,
			json_t *lines);

/* push_filter.c: text as it stands inside a DuckDB string. */
const char *tg_inside(struct tg_work *work, const char *text);

/* push.c: a fetch of all rows and columns. */
json_t *tg_fetch_whole(struct tg_work *work, const struct tg_table *table);

/* cached.c: NULL if the table has no pool, or the configuration no longer does. */
struct tg_buffer_pool *tg_table_pool(struct tg_work *work,
				     const struct tg_table *table);

/* Fails if the request names a "pool" that the configuration lacks. */
void tg_pool_require(struct tg_work *work, const json_t *request);

/* Takes the reference. */
struct tg_pool_key tg_pool_key_of(struct tg_work *work, json_t *request);

/* Gives each step that reads a table with a pool its "pool". */
void tg_steps_choose_pools(const struct tg_manifest *manifest, json_t *steps);

/* Completes the steps that their pools have, and returns the others. */
json_t *tg_steps_recall(struct tg_work *work, json_t *steps);
void tg_step_keep(struct tg_work *work, const json_t *step, const char *path);

/* nickname.c: the requests of tidegate nickname. */
void tg_nickname_create(struct tg_work *work, const json_t *request);
void tg_nickname_list(struct tg_work *work, const json_t *request);
void tg_nickname_drop(struct tg_work *work, const json_t *request);

/* As a partition: says whether it may read a source. */
bool tg_source_is_shared(struct tg_work *work, const char *source);

#endif /* TG_COLUMNAR_NICKNAME_H */
