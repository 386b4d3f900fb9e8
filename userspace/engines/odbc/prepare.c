// SPDX-License-Identifier: MIT
/* Prepared statements, and what can be learnt of their parameters. */
#include <stdlib.h>

#include "engines/invocation.h"
#include "engines/odbc/odbc.h"

/* One row of SQLProcedureColumns(). */
struct tg_odbc_declared {
	char procedure[512];
	char name[512];
	SQLINTEGER kind, sql_type, size, scale, position;
};

static bool tg_odbc_is_change(const char *sql, bool has_columns)
{
	const struct tg_str verb = tg_first_word(sql, &tidegate_engine.dialect);

	return !tg_token_is(verb, "SELECT") && !tg_token_is(verb, "VALUES") &&
	       !(tg_token_is(verb, "WITH") && has_columns) &&
	       !tg_token_is(verb, "CALL");
}

static void tg_odbc_declare(struct tg_odbc_statement *statement,
			    unsigned int marker, SQLSMALLINT sql_type,
			    SQLULEN size, SQLSMALLINT scale)
{
	statement->params[marker] = (struct tg_odbc_param){ sql_type, scale,
							    size };
	tg_odbc_describe(&statement->base.params[marker], sql_type, size,
			 scale);
}

/* A driver need not know, and then the parameter has no type. */
static void tg_odbc_describe_params(struct tg_odbc_statement *statement)
{
	for (unsigned int i = 0; i < statement->base.param_count; i++) {
		SQLSMALLINT sql_type, scale = 0, nullable;
		SQLULEN size = 0;

		if (SQL_SUCCEEDED(SQLDescribeParam(statement->handle, i + 1,
						   &sql_type, &size, &scale,
						   &nullable)))
			tg_odbc_declare(statement, i, sql_type, size, scale);
	}
}

static void tg_odbc_read_declared(SQLHSTMT handle, struct tg_odbc_declared *row)
{
	SQLLEN len;

	*row = (struct tg_odbc_declared){ 0 };
	SQLGetData(handle, 3, SQL_C_CHAR, row->procedure,
		   sizeof(row->procedure), &len);
	SQLGetData(handle, 4, SQL_C_CHAR, row->name, sizeof(row->name), &len);
	SQLGetData(handle, 5, SQL_C_SLONG, &row->kind, 0, &len);
	SQLGetData(handle, 6, SQL_C_SLONG, &row->sql_type, 0, &len);
	SQLGetData(handle, 8, SQL_C_SLONG, &row->size, 0, &len);
	SQLGetData(handle, 10, SQL_C_SLONG, &row->scale, 0, &len);
	SQLGetData(handle, 18, SQL_C_SLONG, &row->position, 0, &len);
}

/* seen has a flag for each marker, since overloads each have their rows. */
static int tg_odbc_adopt_declared(struct tg_odbc_statement *statement,
				  int marker,
				  const struct tg_odbc_declared *row,
				  bool *seen, struct tg_error *error)
{
	struct tg_field *field = &statement->base.params[marker];
	enum tg_direction direction = TG_PARAM_IN;

	if (row->kind == SQL_PARAM_OUTPUT)
		direction = TG_PARAM_OUT;
	else if (row->kind == SQL_PARAM_INPUT_OUTPUT)
		direction = TG_PARAM_INOUT;
	if (seen[marker] && field->direction != direction)
		return tg_sql_fail(
			error, "42725",
			"several procedures are named %s, and their outputs differ; name the schema",
			statement->procedure);
	seen[marker] = true;
	free(field->name);
	*field = (struct tg_field){ tg_str_dup(tg_str(row->name)),
				    .direction = direction };
	tg_odbc_declare(statement, marker, (SQLSMALLINT)row->sql_type,
			TG_MAX(row->size, 0), (SQLSMALLINT)row->scale);
	return 0;
}

static int tg_odbc_read_declaration(struct tg_odbc_session *session,
				    struct tg_odbc_statement *statement,
				    const struct tg_invocation *call,
				    SQLHSTMT handle, struct tg_error *error)
{
	bool *seen = tg_zalloc(statement->base.param_count * sizeof(*seen));
	struct tg_odbc_declared row;
	SQLRETURN code = SQL_SUCCESS;
	int err = 0;

	while (!err && SQL_SUCCEEDED(code = SQLFetch(handle))) {
		int marker;

		tg_odbc_read_declared(handle, &row);
		/* The name was taken as a pattern, in which _ is any letter. */
		if (strcasecmp(row.procedure, statement->procedure) != 0 ||
		    row.kind == SQL_RESULT_COL || row.position < 1)
			continue;
		marker = tg_invocation_marker(call, row.position - 1, row.name,
					      session->fold);
		if (marker >= 0 && marker < (int)statement->base.param_count)
			err = tg_odbc_adopt_declared(statement, marker, &row,
						     seen, error);
	}
	free(seen);
	return err ? err : tg_odbc_check(session, handle, code, error);
}

static int tg_odbc_describe_call(struct tg_odbc_session *session,
				 struct tg_odbc_statement *statement,
				 const char *sql, struct tg_run *run)
{
	/* What MariaDB's SQL calls a schema, its driver calls a catalog. */
	const bool mariadb = session->family == TG_ODBC_MARIADB;
	struct tg_invocation call;
	SQLCHAR *schema = NULL;
	SQLHSTMT handle;
	int err = tg_odbc_new_handle(session, &handle, &run->error);

	if (err)
		return err;
	tg_invocation_parse(&call, sql, &tidegate_engine.dialect);
	statement->procedure = tg_name_dup(call.procedure, session->fold);
	if (call.schema.len)
		schema = (SQLCHAR *)tg_name_dup(call.schema, session->fold);

	tg_odbc_enter(session, handle, run);
	err = tg_odbc_leave(
		session,
		SQLProcedureColumns(handle, mariadb ? schema : NULL, SQL_NTS,
				    mariadb ? NULL : schema, SQL_NTS,
				    (SQLCHAR *)statement->procedure, SQL_NTS,
				    NULL, 0),
		run);
	if (!err)
		err = tg_odbc_read_declaration(session, statement, &call,
					       handle, &run->error);
	SQLFreeHandle(SQL_HANDLE_STMT, handle);
	/* That driver's query sets user variables of its own. */
	if (mariadb)
		tg_mariadb_mark_clean(session);
	free(call.arguments);
	free(schema);
	return err;
}

static int tg_odbc_describe_columns(struct tg_odbc_session *session,
				    struct tg_odbc_statement *statement,
				    struct tg_error *error)
{
	struct tg_odbc_shape shape;
	const int err = tg_odbc_shape_read(session, statement->handle, &shape,
					   error);

	statement->base.columns = shape.fields;
	statement->base.column_count = shape.count;
	shape.fields = NULL;
	tg_odbc_shape_free(&shape);
	return err;
}

static int tg_odbc_compile(struct tg_odbc_session *session,
			   struct tg_odbc_statement *statement, const char *sql,
			   struct tg_run *run)
{
	const bool is_call = tg_token_is(
		tg_first_word(sql, &tidegate_engine.dialect), "CALL");
	SQLHSTMT handle = statement->handle;
	SQLSMALLINT count = 0, columns = 0;
	SQLRETURN code;
	int err;

	/* Db2 puts the work off until something is asked. */
	tg_odbc_enter(session, handle, run);
	code = SQLPrepare(handle, (SQLCHAR *)sql, SQL_NTS);
	if (SQL_SUCCEEDED(code) && !is_call)
		code = SQLNumResultCols(handle, &columns);
	if (SQL_SUCCEEDED(code))
		code = SQLNumParams(handle, &count);
	err = tg_odbc_leave(session, code, run);
	if (err)
		return err;

	statement->base.param_count = count;
	statement->base.params = tg_zalloc(count * sizeof(struct tg_field));
	statement->params = tg_zalloc(count * sizeof(*statement->params));
	statement->outputs = tg_zalloc(count * sizeof(*statement->outputs));
	statement->sql = tg_str_dup(tg_str(sql));
	statement->prepared = tg_str_dup(tg_str(sql));
	statement->changes = tg_odbc_is_change(sql, columns);
	if (session->family == TG_ODBC_MARIADB) {
		statement->is_inert = tg_mariadb_is_inert(sql);
	} else {
		statement->is_inert = !is_call;
		tg_odbc_describe_params(statement);
	}
	return is_call ? tg_odbc_describe_call(session, statement, sql, run) :
			 tg_odbc_describe_columns(session, statement,
						  &run->error);
}

int tg_odbc_prepare(struct tg_session *base, const char *sql,
		    struct tg_run *run, struct tg_statement **result)
{
	struct tg_odbc_statement *statement = tg_zalloc(sizeof(*statement));
	struct tg_odbc_session *session = tg_odbc(base);
	int err = tg_odbc_new_handle(session, &statement->handle, &run->error);

	if (!err && session->family == TG_ODBC_MARIADB)
		err = tg_mariadb_vet(session, statement->handle, sql, run);
	if (!err)
		err = tg_odbc_compile(session, statement, sql, run);
	/* Preparing may take locks, and the session may now lie idle. */
	err = tg_odbc_end(session, run, err == -ESTALE ? -EIO : err, false);
	if (err)
		tg_odbc_release(base, &statement->base);
	else
		*result = &statement->base;
	return err;
}

void tg_odbc_release(struct tg_session *session, struct tg_statement *base)
{
	struct tg_odbc_statement *statement = tg_odbc_statement(base);

	if (statement->handle)
		SQLFreeHandle(SQL_HANDLE_STMT, statement->handle);
	for (unsigned int i = 0; i < base->param_count; i++)
		tg_buf_free(&statement->params[i].data);
	tg_fields_free(base->params, base->param_count);
	tg_fields_free(base->columns, base->column_count);
	free(statement->params);
	free(statement->outputs);
	free(statement->sql);
	free(statement->prepared);
	free(statement->procedure);
	free(statement);
}
