// SPDX-License-Identifier: MIT
/* SQLite statements: their columns, their parameters and their rows. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "engines/sqlite/sqlite.h"

#define TG_SQLITE_MAX_SCALE 31
#define TG_SQLITE_QUICK_BYTES 131072 /* of text in a quick read's rows */

/* The first entry whose word is in a declared type, as SQLite itself reads. */
static const struct tg_sqlite_type {
	const char *word;
	enum tg_sql_type type;
} tg_sqlite_types[] = {
	{ "SMALLINT", TG_SQL_SMALLINT },  { "INT", TG_SQL_BIGINT },
	{ "VAR", TG_SQL_VARCHAR },	  { "CHAR", TG_SQL_CHAR },
	{ "CLOB", TG_SQL_VARCHAR },	  { "TEXT", TG_SQL_VARCHAR },
	{ "BLOB", TG_SQL_BLOB },	  { "REAL", TG_SQL_DOUBLE },
	{ "FLOA", TG_SQL_DOUBLE },	  { "DOUB", TG_SQL_DOUBLE },
	{ "DEC", TG_SQL_DECIMAL },	  { "NUMERIC", TG_SQL_DECIMAL },
	{ "BOOL", TG_SQL_SMALLINT },	  { "TIMESTAMP", TG_SQL_TIMESTAMP },
	{ "DATETIME", TG_SQL_TIMESTAMP }, { "DATE", TG_SQL_DATE },
	{ "TIME", TG_SQL_TIME },
};

static void tg_sqlite_read_type(struct tg_field *field, const char *declared)
{
	const char *sizes = strchr(declared, '(');
	const char *scale = sizes ? strchr(sizes, ',') : NULL;

	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_sqlite_types); i++) {
		if (strcasestr(declared, tg_sqlite_types[i].word)) {
			field->type = tg_sqlite_types[i].type;
			break;
		}
	}
	if (sizes)
		field->length = strtoul(sizes + 1, NULL, 10);
	if (scale && field->type == TG_SQL_DECIMAL)
		field->scale = TG_MIN(strtoul(scale + 1, NULL, 10),
				      TG_SQLITE_MAX_SCALE);
}

static int tg_sqlite_compilations(const struct tg_sqlite_statement *statement)
{
	return sqlite3_stmt_status(statement->handle,
				   SQLITE_STMTSTATUS_REPREPARE, false);
}

static void tg_sqlite_read_columns(struct tg_sqlite_statement *statement)
{
	struct tg_statement *base = &statement->base;
	const int count = sqlite3_column_count(statement->handle);

	tg_fields_free(base->columns, base->column_count);
	free(statement->row);
	base->columns = tg_zalloc((count + 1) * sizeof(*base->columns));
	base->column_count = count;
	statement->row = tg_zalloc((count + 1) * sizeof(*statement->row));
	statement->compilations = tg_sqlite_compilations(statement);

	for (int i = 0; i < count; i++) {
		const char *name = sqlite3_column_name(statement->handle, i);
		const char *type = sqlite3_column_decltype(statement->handle,
							   i);

		base->columns[i].name = tg_str_dup(tg_str(name ? name : ""));
		if (type)
			tg_sqlite_read_type(&base->columns[i], type);
	}
}

/* @name and $name would share their number, and so their value, with a ?N. */
static int tg_sqlite_check_markers(sqlite3_stmt *handle, struct tg_error *error)
{
	for (int i = sqlite3_bind_parameter_count(handle); i; i--) {
		const char *name = sqlite3_bind_parameter_name(handle, i);

		if (name && name[0] != '?')
			return tg_fail(
				error, -EINVAL,
				"write the parameter %s as :name or as ?",
				name);
	}
	return 0;
}

int tg_sqlite_compile(struct tg_sqlite_session *session, const char **sql,
		      struct tg_run *run, struct tg_statement **result)
{
	struct tg_sqlite_statement *statement;
	sqlite3_stmt *handle;
	int err = 0;

	*result = NULL;
	session->current = run;
	session->turn_ends_ns = 0;
	session->first_change = 0;
	if (sqlite3_prepare_v3(session->db, *sql, -1, SQLITE_PREPARE_PERSISTENT,
			       &handle, sql))
		err = tg_sqlite_fail(session, &run->error);
	session->current = NULL;
	if (handle && session->author != TG_SQLITE_BY_ADMIN)
		err = tg_sqlite_check_markers(handle, &run->error);
	if (err || !handle) {
		sqlite3_finalize(handle);
		return err;
	}

	statement = tg_zalloc(sizeof(*statement));
	statement->handle = handle;
	statement->first_change = session->first_change;
	statement->base.read_only = sqlite3_stmt_readonly(handle);
	statement->base.param_count = sqlite3_bind_parameter_count(handle);
	statement->base.params = tg_zalloc((statement->base.param_count + 1) *
					   sizeof(struct tg_field));
	tg_sqlite_read_columns(statement);
	*result = &statement->base;
	return 0;
}

void tg_sqlite_release(struct tg_session *session, struct tg_statement *base)
{
	struct tg_sqlite_statement *statement = tg_sqlite_statement(base);

	sqlite3_finalize(statement->handle);
	tg_fields_free(base->params, base->param_count);
	tg_fields_free(base->columns, base->column_count);
	free(statement->row);
	free(statement);
}

/* True if text is a whole number that fits. */
static bool tg_sqlite_read_integer(struct tg_str text, int64_t *integer)
{
	const int sign = tg_str_skip(&text, TG_STR("-")) ? -1 : 1;

	*integer = 0;
	for (size_t i = 0; i < text.len; i++)
		if (!isdigit((unsigned char)text.data[i]) ||
		    __builtin_mul_overflow(*integer, 10, integer) ||
		    __builtin_add_overflow(
			    *integer, sign * (text.data[i] - '0'), integer))
			return false;
	return true;
}

static int tg_sqlite_bind_number(sqlite3_stmt *handle, int index,
				 struct tg_str text)
{
	int64_t integer;
	double real;
	bool exact;
	char *copy;

	if (tg_sqlite_read_integer(text, &integer))
		return sqlite3_bind_int64(handle, index, integer);

	copy = tg_str_dup(text);
	real = strtod(copy, NULL);
	exact = tg_double_is_exact(copy, real);
	free(copy);
	return exact ? sqlite3_bind_double(handle, index, real) :
		       SQLITE_MISMATCH;
}

static int tg_sqlite_bind(sqlite3_stmt *handle, int index,
			  const struct tg_value *value)
{
	switch (value->type) {
	case TG_VALUE_NULL:
		return sqlite3_bind_null(handle, index);
	case TG_VALUE_BOOL:
		return sqlite3_bind_int64(handle, index, value->integer);
	case TG_VALUE_NUMBER:
		return tg_sqlite_bind_number(handle, index, value->bytes);
	default:
		return sqlite3_bind_text64(handle, index, value->bytes.data,
					   value->bytes.len, SQLITE_STATIC,
					   SQLITE_UTF8);
	}
}

static int tg_sqlite_bind_all(const struct tg_sqlite_statement *statement,
			      struct tg_run *run)
{
	for (unsigned int i = 0; i < statement->base.param_count; i++) {
		const struct tg_value *value = &run->params[i];
		const int code = tg_sqlite_bind(statement->handle, (int)i + 1,
						value);

		if (code == SQLITE_MISMATCH)
			return tg_fail(
				&run->error, -EINVAL,
				"SQLite cannot hold every digit of %.*s; send it as a string, and keep it in a TEXT column",
				TG_STR_ARG(value->bytes));
		if (code)
			return tg_fail(&run->error, -EINVAL, "%s",
				       sqlite3_errstr(code));
	}
	return 0;
}

/* False if memory ran out. */
static bool tg_sqlite_read_value(sqlite3_value *from, struct tg_value *to)
{
	switch (sqlite3_value_type(from)) {
	case SQLITE_INTEGER:
		to->type = TG_VALUE_INT;
		to->integer = sqlite3_value_int64(from);
		return true;
	case SQLITE_FLOAT:
		to->type = TG_VALUE_REAL;
		to->real = sqlite3_value_double(from);
		return true;
	case SQLITE_TEXT:
		to->type = TG_VALUE_TEXT;
		to->bytes.data = (const char *)sqlite3_value_text(from);
		to->bytes.len = sqlite3_value_bytes(from);
		return to->bytes.data;
	case SQLITE_BLOB:
		to->type = TG_VALUE_BYTES;
		to->bytes.data = sqlite3_value_blob(from);
		to->bytes.len = sqlite3_value_bytes(from);
		return to->bytes.data || !to->bytes.len;
	default:
		to->type = TG_VALUE_NULL;
		return true;
	}
}

/* Takes the row's text from *allowance; long text takes time but few steps. */
static int tg_sqlite_send_row(struct tg_sqlite_statement *statement,
			      struct tg_run *run, int64_t *allowance)
{
	for (unsigned int i = 0; i < statement->base.column_count; i++) {
		struct tg_value *value = &statement->row[i];

		if (!tg_sqlite_read_value(
			    sqlite3_column_value(statement->handle, (int)i),
			    value))
			return tg_sql_fail(&run->error, "57011",
					   "out of memory");
		if (value->type == TG_VALUE_TEXT ||
		    value->type == TG_VALUE_BYTES)
			*allowance -= (int64_t)value->bytes.len;
	}
	if (*allowance < 0)
		return -EXDEV;
	return run->sink->row(run->sink, statement->row, &run->error);
}

int tg_sqlite_fail_foreign_key(struct tg_run *run)
{
	const bool deletes =
		tg_sqlite_statement(run->statement)->first_change ==
		SQLITE_DELETE;

	return tg_sql_fail(&run->error, deletes ? "23504" : "23503",
			   "FOREIGN KEY constraint failed");
}

static int tg_sqlite_run_failed(const struct tg_sqlite_session *session,
				struct tg_run *run)
{
	if (sqlite3_extended_errcode(session->db) ==
	    SQLITE_CONSTRAINT_FOREIGNKEY)
		return tg_sqlite_fail_foreign_key(run);
	return tg_sqlite_fail(session, &run->error);
}

static int tg_sqlite_send_rows(struct tg_sqlite_session *session,
			       struct tg_sqlite_statement *statement,
			       struct tg_run *run)
{
	const struct tg_statement *base = &statement->base;
	int64_t allowance = session->base.role == TG_ROLE_QUICK ?
				    TG_SQLITE_QUICK_BYTES :
				    INT64_MAX;
	int code = sqlite3_step(statement->handle);
	int err = 0;

	if (code != SQLITE_ROW && code != SQLITE_DONE)
		return tg_sqlite_run_failed(session, run);

	/* After an ALTER TABLE, the first step has compiled the SQL anew. */
	if (statement->compilations != tg_sqlite_compilations(statement))
		tg_sqlite_read_columns(statement);
	if (base->column_count)
		err = run->sink->begin(run->sink, base->columns,
				       base->column_count, &run->error);

	while (!err && code == SQLITE_ROW) {
		err = tg_sqlite_send_row(statement, run, &allowance);
		if (!err)
			code = sqlite3_step(statement->handle);
	}
	if (!err && code != SQLITE_DONE)
		return tg_sqlite_run_failed(session, run);
	return err;
}

int tg_sqlite_execute(struct tg_sqlite_session *session, struct tg_run *run)
{
	struct tg_sqlite_statement *statement =
		tg_sqlite_statement(run->statement);
	int err = tg_sqlite_bind_all(statement, run);

	session->current = run;
	session->turn_ends_ns = 0;
	if (!err)
		err = tg_sqlite_send_rows(session, statement, run);
	session->current = NULL;
	run->changes = statement->base.read_only ?
			       -1 :
			       sqlite3_changes64(session->db);
	sqlite3_reset(statement->handle);
	return err;
}
