/* SPDX-License-Identifier: MIT */
/* One request's use of DuckDB, and the memory for the SQL that it composes. */
#ifndef TG_COLUMNAR_WORK_H
#define TG_COLUMNAR_WORK_H

#include <duckdb.h>
#include <jansson.h>
#include <semaphore.h>

#include "base/buf.h"
#include "engines/engine.h"

/* Statements that every query needs, which a session prepares only once. */
enum tg_routine {
	TG_BEGIN_READING,
	TG_TAKE_SNAPSHOT,
	TG_PARSE,
	TG_PRINT,
	TG_ROUTINES,
};

/*
 * The first failure stays in err, with its text in the run, and turns every
 * later statement into nothing. So a caller checks where it must decide.
 * Whatever these functions return lasts until tg_work_end().
 */
struct tg_work {
	struct tg_store *store;
	duckdb_connection connection;
	struct tg_run *run;
	duckdb_prepared_statement *routines;
	json_t *params; /* [kind, text] for $1, $2...; or NULL */
	json_t *kept;
	json_t *files; /* to remove at the end */
	struct tg_rowset *rowsets;
	void *links; /* libcurl's, with the connections to partitions */
	int err;
	bool past_limit; /* so no other plan is worth trying */
};

#define tg_work_fail(work, state, ...)                                        \
	((work)->err ? (work)->err :                                          \
		       ((work)->err = tg_sql_fail(&(work)->run->error, state, \
						  __VA_ARGS__)))

#define tg_each(item, array)       \
	for (size_t item##_at = 0; \
	     ((item) = json_array_get(array, item##_at)); item##_at++)

/* A member that is a string, or "". */
static inline const char *tg_member(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

/* The same for an element. */
static inline const char *tg_element(const json_t *array, size_t at)
{
	const char *text = json_string_value(json_array_get(array, at));

	return text ? text : "";
}

/* The first value of what tg_sql() gave, or "". */
static inline const char *tg_cell(const json_t *rows)
{
	return tg_element(json_array_get(rows, 0), 0);
}

static inline bool tg_member_is(const json_t *object, const char *key,
				const char *text)
{
	return strcmp(tg_member(object, key), text) == 0;
}

/* Whether word is one of those that spaces separate in list, in any case. */
bool tg_is_among(const char *word, const char *list);

void tg_work_end(struct tg_work *work);

/* Takes over a reference. */
json_t *tg_keep(struct tg_work *work, json_t *value);

const char *tg_text(struct tg_work *work, const char *format, ...)
	tg_printf(2, 3);

/* Adds item to a list that starts as "". */
void tg_append(struct tg_work *work, const char **list, const char *separator,
	       const char *item);

const char *tg_quote(struct tg_work *work, const char *text, char quote);
const char *tg_quote_name(struct tg_work *work, const char *name);
const char *tg_quote_text(struct tg_work *work, const char *text);

/* False once it has failed, as it does when its run is overdue. */
bool tg_work_goes_on(struct tg_work *work);

/* Waits for a turn, which sem_post() gives back. False if the run ends first. */
bool tg_turn_wait(struct tg_work *work, sem_t *turns);

/* A list of these ends with zeroes. */
struct tg_verb {
	const char *name;
	void (*serve)(struct tg_work *work, const json_t *request);
};

/* Serves the one that the request has under key. */
void tg_verb_serve(struct tg_work *work, const struct tg_verb *verbs,
		   const char *key, const json_t *request);

/* Fails with errno. */
void tg_file_fail(struct tg_work *work, const char *path);

/* Has the file removed at the end. */
void tg_work_own_file(struct tg_work *work, const char *path);

/* A path where DuckDB may read and write. */
const char *tg_scratch_file(struct tg_work *work);

/* NULL on failure. The caller destroys it. */
duckdb_prepared_statement tg_prepare(struct tg_work *work, const char *sql);

/* Unless it returns false, the caller destroys *result. */
bool tg_execute(struct tg_work *work, duckdb_prepared_statement statement,
		bool streams, duckdb_result *result);

/* Notes the failure of a result, if it has one. */
void tg_result_check(struct tg_work *work, duckdb_result *result);

/* Runs one statement. Returns its rows as arrays of strings, or NULL. */
json_t *tg_sql(struct tg_work *work, const char *format, ...) tg_printf(2, 3);
json_t *tg_statement_rows(struct tg_work *work,
			  duckdb_prepared_statement statement);

/* Returns the first value of its result, or "". argument may be NULL. */
const char *tg_routine(struct tg_work *work, enum tg_routine routine,
		       const char *argument);

/* The name and the type of each column of a query. */
json_t *tg_describe(struct tg_work *work, const char *sql);

/* Commits if asked to and if nothing has failed, and else rolls back. */
void tg_transaction_end(struct tg_work *work, bool commit);

struct tg_str tg_string_at(duckdb_vector vector, idx_t row);

/* params.c */
json_t *tg_params_pack(const struct tg_value *values, unsigned int count);
void tg_params_apply(struct tg_work *work, duckdb_prepared_statement statement);

/* Equal for two sets of parameters that give a query the same types. */
const char *tg_params_signature(struct tg_work *work);

/* rows.c */
bool tg_type_is_integer(const char *type);

/* The fields for what tg_describe() gave; tg_fields_free() takes them. */
struct tg_field *tg_fields_of(const json_t *columns);

/*
 * Wraps a query that has these columns, so that tg_rows_send() can read them.
 * If it checks, the query fails rather than give a row of other types.
 */
const char *tg_rows_sql(struct tg_work *work, const char *sql,
			const json_t *columns, bool checks);

/* Runs that, into the run's sink or else for nothing. */
uint64_t tg_rows_send(struct tg_work *work, duckdb_prepared_statement statement,
		      const json_t *columns, bool discard);

/* Sends an array of objects that have the same keys, which names lists. */
void tg_objects_send(struct tg_work *work, const char *names,
		     const json_t *objects);

#endif /* TG_COLUMNAR_WORK_H */
