// SPDX-License-Identifier: MIT
#include <curl/curl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "engines/columnar/rowset.h"
#include "engines/errand.h"

/* The first entry whose words are in DuckDB's message gives the SQLSTATE. */
static const struct tg_state {
	const char *words;
	const char *state;
} tg_states[] = {
	{ "Parser Error", "42601" },
	{ "Catalog Error: Table", "42704" },
	{ "Catalog Error", "42883" },
	{ "Binder Error: Referenced column", "42703" },
	{ "Binder Error: Ambiguous", "42702" },
	{ "Binder Error", "42000" },
	{ "Conversion Error", "22018" },
	{ "Out of Range Error", "22003" },
	{ "Invalid Input Error", "22000" },
	{ "Permission Error", "42501" },
	{ "Out of Memory Error", "53200" },
	{ "Not implemented Error", "0A000" },
	{ "", "58004" },
};

bool tg_is_among(const char *word, const char *list)
{
	struct tg_str rest = tg_str(list);

	while (rest.len)
		if (tg_str_equal_nocase(tg_str_cut(&rest, ' '), tg_str(word)))
			return true;
	return false;
}

void tg_work_end(struct tg_work *work)
{
	for (size_t i = 0; i < json_array_size(work->files); i++)
		unlink(tg_element(work->files, i));
	tg_rowsets_drop(work);
	if (work->links)
		curl_multi_cleanup(work->links);
	json_decref(work->files);
	json_decref(work->kept);
}

json_t *tg_keep(struct tg_work *work, json_t *value)
{
	if (!work->kept)
		work->kept = json_array();
	json_array_append_new(work->kept, value);
	return value;
}

static const char *tg_vtext(struct tg_work *work, const char *format,
			    va_list args)
{
	json_t *text = tg_keep(work, json_vsprintf(format, args));

	if (text)
		return json_string_value(text);
	tg_work_fail(work, "22021", "a name or a value is not text in UTF-8");
	return "";
}

const char *tg_text(struct tg_work *work, const char *format, ...)
{
	const char *text;
	va_list args;

	va_start(args, format);
	text = tg_vtext(work, format, args);
	va_end(args);
	return text;
}

void tg_append(struct tg_work *work, const char **list, const char *separator,
	       const char *item)
{
	*list = **list ? tg_text(work, "%s%s%s", *list, separator, item) : item;
}

const char *tg_quote(struct tg_work *work, const char *text, char quote)
{
	struct tg_buf quoted = { 0 };

	tg_buf_add_quoted(&quoted, tg_str(text), quote);
	text = tg_text(work, "%s", tg_buf_cstr(&quoted));
	if (quoted.failed)
		tg_work_fail(work, "53200", "out of memory");
	tg_buf_free(&quoted);
	return text;
}

const char *tg_quote_name(struct tg_work *work, const char *name)
{
	return tg_quote(work, name, '"');
}

const char *tg_quote_text(struct tg_work *work, const char *text)
{
	return tg_quote(work, text, '\'');
}

bool tg_work_goes_on(struct tg_work *work)
{
	if (!work->err && tg_run_overdue(work->run))
		work->err = -ECANCELED;
	return !work->err;
}

bool tg_turn_wait(struct tg_work *work, sem_t *turns)
{
	while (tg_work_goes_on(work)) {
		const struct timespec next = tg_poll_time();

		if (!sem_clockwait(turns, CLOCK_MONOTONIC, &next))
			return true;
	}
	return false;
}

void tg_verb_serve(struct tg_work *work, const struct tg_verb *verbs,
		   const char *key, const json_t *request)
{
	while (verbs->name && !tg_member_is(request, key, verbs->name))
		verbs++;
	if (verbs->name)
		verbs->serve(work, request);
	else
		tg_work_fail(work, "0A000", "the engine has no %s '%s'", key,
			     tg_member(request, key));
}

void tg_file_fail(struct tg_work *work, const char *path)
{
	tg_work_fail(work, "58030", "%s: %s", path, strerror(errno));
}

void tg_work_own_file(struct tg_work *work, const char *path)
{
	if (!work->files)
		work->files = json_array();
	json_array_append_new(work->files, json_string(path));
}

const char *tg_scratch_file(struct tg_work *work)
{
	const char *path = tg_text(work, "%s/%016jx", work->store->scratch,
				   (uintmax_t)tg_random_id());

	tg_work_own_file(work, path);
	return path;
}

/* One line, without the quoted SQL and the advice that is for DuckDB's shell. */
static void tg_duck_fail(struct tg_work *work, const char *message)
{
	static const char *const tails[] = { "\n\nLINE ", "\nPossible ",
					     "\n\nStack Trace", "\nTry " };
	const struct tg_state *entry = tg_states;
	char *text;

	if (!tg_work_goes_on(work))
		return;
	text = tg_str_dup(tg_str(message ? message : "DuckDB gave no reason"));
	while (!strstr(text, entry->words))
		entry++;
	for (size_t i = 0; i < TG_ARRAY_SIZE(tails); i++) {
		char *tail = strstr(text, tails[i]);

		if (tail)
			*tail = '\0';
	}
	for (char *at = text; (at = strpbrk(at, "\r\n"));)
		*at = ' ';
	tg_work_fail(work, entry->state, "%s", text);
	free(text);
}

void tg_result_check(struct tg_work *work, duckdb_result *result)
{
	if (duckdb_result_error(result))
		tg_duck_fail(work, duckdb_result_error(result));
}

/* Unlike duckdb_query(), this takes no second statement. */
duckdb_prepared_statement tg_prepare(struct tg_work *work, const char *sql)
{
	duckdb_prepared_statement statement = NULL;

	if (tg_work_goes_on(work) &&
	    duckdb_prepare(work->connection, sql, &statement)) {
		tg_duck_fail(work, duckdb_prepare_error(statement));
		duckdb_destroy_prepare(&statement);
	}
	return statement;
}

bool tg_execute(struct tg_work *work, duckdb_prepared_statement statement,
		bool streams, duckdb_result *result)
{
	if (tg_work_goes_on(work) &&
	    (streams ? duckdb_execute_prepared_streaming(statement, result) :
		       duckdb_execute_prepared(statement, result))) {
		tg_duck_fail(work, duckdb_result_error(result));
		duckdb_destroy_result(result);
	}
	return !work->err;
}

/* Destroys the result. */
static json_t *tg_result_take(struct tg_work *work, duckdb_result *result)
{
	json_t *rows = tg_keep(work, json_array());

	for (idx_t i = 0; i < duckdb_row_count(result); i++) {
		json_t *row = json_array();

		for (idx_t j = 0; j < duckdb_column_count(result); j++) {
			char *text = duckdb_value_varchar(result, j, i);

			json_array_append_new(row,
					      json_string(text ? text : ""));
			duckdb_free(text);
		}
		json_array_append_new(rows, row);
	}
	duckdb_destroy_result(result);
	return rows;
}

json_t *tg_statement_rows(struct tg_work *work,
			  duckdb_prepared_statement statement)
{
	duckdb_result result;

	tg_params_apply(work, statement);
	if (!tg_execute(work, statement, false, &result))
		return NULL;
	return tg_result_take(work, &result);
}

json_t *tg_sql(struct tg_work *work, const char *format, ...)
{
	duckdb_prepared_statement statement;
	json_t *rows;
	va_list args;

	va_start(args, format);
	statement = tg_prepare(work, tg_vtext(work, format, args));
	va_end(args);
	rows = tg_statement_rows(work, statement);
	duckdb_destroy_prepare(&statement);
	return rows;
}

const char *tg_routine(struct tg_work *work, enum tg_routine routine,
		       const char *argument)
{
	static const char *const texts[] = {
		[TG_BEGIN_READING] = "BEGIN TRANSACTION READ ONLY",
		/* DuckDB takes it at the first read, not at BEGIN. */
		[TG_TAKE_SNAPSHOT] = "SELECT version FROM tidegate.format",
		[TG_PARSE] = "SELECT json_serialize_sql($1::VARCHAR)::VARCHAR",
		[TG_PRINT] = "SELECT json_deserialize_sql($1::VARCHAR)",
	};
	duckdb_prepared_statement *statement = &work->routines[routine];
	duckdb_result result;

	if (!*statement)
		*statement = tg_prepare(work, texts[routine]);
	if (*statement && argument &&
	    duckdb_bind_varchar(*statement, 1, argument))
		tg_work_fail(work, "22021",
			     "the statement is not text in UTF-8");
	if (!tg_execute(work, *statement, false, &result))
		return "";
	return tg_cell(tg_result_take(work, &result));
}

json_t *tg_describe(struct tg_work *work, const char *sql)
{
	return tg_sql(work, "DESCRIBE %s", sql);
}

void tg_transaction_end(struct tg_work *work, bool commit)
{
	if (commit && tg_sql(work, "COMMIT"))
		return;
	/* A cancel that is meant for the query can land on this instead. */
	for (int attempt = 0; attempt < 3; attempt++)
		if (!duckdb_query(work->connection, "ROLLBACK", NULL))
			break;
}

struct tg_str tg_string_at(duckdb_vector vector, idx_t row)
{
	duckdb_string_t *string =
		(duckdb_string_t *)duckdb_vector_get_data(vector) + row;

	return (struct tg_str){ duckdb_string_t_data(string),
				duckdb_string_t_length(*string) };
}
