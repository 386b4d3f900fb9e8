// SPDX-License-Identifier: MIT
/* Runs and scripts: each is one transaction, committed after its last row. */
#include <stdlib.h>

#include "engines/odbc/odbc.h"

/* The results of one execution. */
struct tg_odbc_reading {
	struct tg_odbc_session *session;
	struct tg_odbc_statement *statement; /* NULL in a script */
	struct tg_run *run;
	SQLHSTMT handle;
	int64_t rows; /* returned or changed */
	bool has_rows;
	bool has_outputs;
	bool ends_in_rows; /* the latest result is a result set */
};

/* Returns 1 for a row, 0 after the last, or a failure. */
static int tg_odbc_fetch(struct tg_odbc_reading *reading,
			 struct tg_odbc_shape *shape)
{
	SQLRETURN code;
	int err;

	tg_odbc_enter(reading->session, reading->handle, reading->run);
	code = SQLFetch(reading->handle);
	err = tg_odbc_leave(reading->session, code, reading->run);
	if (err || code == SQL_NO_DATA)
		return err;
	err = tg_odbc_read_row(reading->session, reading->handle, shape,
			       &reading->run->error);
	return err ? err : 1;
}

static int tg_odbc_pour(struct tg_odbc_reading *reading,
			struct tg_odbc_shape *shape)
{
	struct tg_run *run = reading->run;
	int err = run->sink->begin(run->sink, shape->fields, shape->count,
				   &run->error);

	reading->has_rows = reading->ends_in_rows = true;
	while (!err && (err = tg_odbc_fetch(reading, shape)) > 0) {
		err = run->sink->row(run->sink, shape->values, &run->error);
		reading->rows++;
	}
	return err;
}

/* The row has a column for each marker that is an output. */
static int tg_odbc_pour_outputs(struct tg_odbc_reading *reading,
				struct tg_odbc_shape *shape)
{
	struct tg_odbc_statement *statement = reading->statement;
	const int found = tg_odbc_fetch(reading, shape);
	const struct tg_value *value = shape->values;
	struct tg_run *run = reading->run;

	if (found <= 0)
		return found;
	if (reading->has_outputs)
		return tg_sql_fail(
			&run->error, "58004",
			"a result set of %s cannot be told from its outputs; rename a column with AS",
			statement->procedure);
	for (unsigned int i = 0; i < statement->base.param_count; i++)
		if (statement->base.params[i].direction != TG_PARAM_IN)
			statement->outputs[i] = *value++;
	reading->has_outputs = true;
	return run->sink->outputs(run->sink, statement->outputs, &run->error);
}

static int tg_odbc_read_result(struct tg_odbc_reading *reading)
{
	struct tg_odbc_shape shape;
	SQLLEN changes = 0;
	int err = tg_odbc_shape_read(reading->session, reading->handle, &shape,
				     &reading->run->error);

	reading->ends_in_rows = false;
	if (!err && !shape.count) {
		SQLRowCount(reading->handle, &changes);
		reading->rows += TG_MAX(changes, 0);
	} else if (!err && reading->statement &&
		   reading->session->family == TG_ODBC_MARIADB &&
		   tg_mariadb_has_outputs(reading->statement, &shape)) {
		err = tg_odbc_pour_outputs(reading, &shape);
	} else if (!err) {
		err = tg_odbc_pour(reading, &shape);
	}
	tg_odbc_shape_free(&shape);
	return err;
}

/* Executes sql, or if that is NULL what the handle has prepared. */
static int tg_odbc_execute(struct tg_odbc_reading *reading, const char *sql)
{
	struct tg_odbc_session *session = reading->session;
	SQLHSTMT handle = reading->handle;
	SQLRETURN code;
	int err;

	tg_odbc_enter(session, handle, reading->run);
	if (sql)
		code = SQLExecDirect(handle, (SQLCHAR *)sql, SQL_NTS);
	else
		code = SQLExecute(handle);
	while (!(err = tg_odbc_leave(session, code, reading->run)) &&
	       code != SQL_NO_DATA && !(err = tg_odbc_read_result(reading))) {
		tg_odbc_enter(session, handle, reading->run);
		code = SQLMoreResults(handle);
	}
	/* A CALL that succeeds ends in a status; the driver hides what else does. */
	if (!err && reading->ends_in_rows &&
	    session->family == TG_ODBC_MARIADB &&
	    tg_token_is(tg_first_word(sql ? sql : reading->statement->sql,
				      &tg_mariadb_dialect),
			"CALL"))
		err = tg_mariadb_find_error(session, reading->run);
	/* Closing would first read all that is left. */
	if (err && reading->has_rows)
		session->base.broken = true;
	SQLFreeStmt(handle, SQL_CLOSE);
	return err;
}

static bool tg_odbc_is_dead(const struct tg_odbc_session *session)
{
	SQLUINTEGER dead = SQL_CD_FALSE;

	SQLGetConnectAttr(session->link.dbc, SQL_ATTR_CONNECTION_DEAD, &dead, 0,
			  NULL);
	return dead == SQL_CD_TRUE;
}

static int tg_odbc_doubt(struct tg_run *run, int err)
{
	return err == -ECONNRESET ? tg_fail_in_doubt(&run->error) : err;
}

/* Not every driver gives a lost connection the SQLSTATE of one. */
static int tg_odbc_suspect(struct tg_odbc_session *session, int err)
{
	if (err != -EIO || !tg_odbc_is_dead(session))
		return err;
	session->base.broken = true;
	return -ECONNRESET;
}

int tg_odbc_end(struct tg_odbc_session *session, struct tg_run *run, int err,
		bool changes)
{
	SQLHDBC dbc = session->link.dbc;

	if (err) {
		err = tg_odbc_suspect(session, err);
	} else if (!SQL_SUCCEEDED(
			   SQLEndTran(SQL_HANDLE_DBC, dbc, SQL_COMMIT))) {
		err = tg_odbc_fail(session, SQL_HANDLE_DBC, dbc, &run->error);
		err = tg_odbc_suspect(session, err);
		if (changes)
			err = tg_odbc_doubt(run, err);
	}
	if (err &&
	    !SQL_SUCCEEDED(SQLEndTran(SQL_HANDLE_DBC, dbc, SQL_ROLLBACK)))
		session->base.broken = true;
	return err;
}

static bool tg_odbc_takes_outputs(const struct tg_statement *statement)
{
	for (unsigned int i = 0; i < statement->param_count; i++)
		if (statement->params[i].direction != TG_PARAM_IN)
			return true;
	return false;
}

static int tg_odbc_finish_call(const struct tg_odbc_reading *reading)
{
	struct tg_run *run = reading->run;

	if (reading->has_outputs)
		return 0;
	if (reading->session->family == TG_ODBC_MARIADB &&
	    tg_odbc_takes_outputs(run->statement)) {
		reading->session->base.broken = true;
		return tg_sql_fail(&run->error, "58004",
				   "the outputs of %s have changed",
				   reading->statement->procedure);
	}
	return tg_odbc_deliver_outputs(run);
}

static int tg_odbc_transact(struct tg_odbc_session *session, struct tg_run *run)
{
	struct tg_odbc_statement *statement = tg_odbc_statement(run->statement);
	struct tg_odbc_reading reading = { session, statement, run,
					   statement->handle };
	int err = 0;

	if (tg_run_overdue(run))
		return -ECANCELED;
	/* A procedure may commit, so this is its only chance of a retry. */
	if (session->base.broken ||
	    (statement->procedure && tg_odbc_is_dead(session))) {
		session->base.broken = true;
		return tg_fail(&run->error, -ECONNRESET,
			       "the connection was lost");
	}

	if (session->family == TG_ODBC_MARIADB && !statement->procedure)
		err = tg_mariadb_cast_decimals(session, run);
	if (!err)
		err = tg_odbc_bind(session, run);
	if (!err)
		err = tg_odbc_execute(&reading, NULL);
	if (!err && statement->procedure)
		err = tg_odbc_finish_call(&reading);
	else if (!err && session->family == TG_ODBC_MARIADB)
		err = tg_mariadb_check_numbers(session, run);
	session->used = true;
	run->changes = statement->changes ? reading.rows : -1;
	err = tg_odbc_end(session, run, err, true);
	if (!statement->procedure)
		return err;
	if (err != -ESTALE)
		return tg_odbc_doubt(run, err);
	session->base.broken = true;
	return -EIO;
}

void tg_odbc_run(struct tg_session *base, struct tg_run *const *runs,
		 unsigned int count)
{
	struct tg_odbc_session *session = tg_odbc(base);

	for (unsigned int i = 0; i < count; i++) {
		struct tg_odbc_statement *statement =
			tg_odbc_statement(runs[i]->statement);

		runs[i]->status = tg_odbc_transact(session, runs[i]);
		/* ODBC has no way to reset a session but to end it. */
		if (!statement->is_inert && !base->broken)
			base->broken = session->family != TG_ODBC_MARIADB ||
				       !tg_mariadb_clean(session);
		for (unsigned int j = 0; j < statement->base.param_count; j++)
			tg_buf_reset(&statement->params[j].data,
				     TG_ODBC_KEPT_BYTES);
	}
}

static int tg_odbc_script_step(struct tg_odbc_session *session,
			       struct tg_str statement, struct tg_run *run)
{
	struct tg_odbc_reading reading = { session, NULL, run };
	int err = tg_odbc_new_handle(session, &reading.handle, &run->error);
	char *sql;

	if (err)
		return err;
	sql = tg_str_dup(statement);
	err = tg_odbc_execute(&reading, sql);
	if (!reading.has_rows)
		run->changes = TG_MAX(run->changes, 0) + reading.rows;
	SQLFreeHandle(SQL_HANDLE_STMT, reading.handle);
	free(sql);
	return err == -ESTALE ? -EIO : err;
}

int tg_odbc_script(struct tg_session *base, const char *sql, struct tg_run *run)
{
	struct tg_odbc_session *session = tg_odbc(base);
	const struct tg_dialect *dialect = session->family == TG_ODBC_MARIADB ?
						   &tg_mariadb_dialect :
						   &tidegate_engine.dialect;
	struct tg_str statement;
	int err = 0;

	while (!err && (statement = tg_next_statement(&sql, dialect)).len)
		err = tg_odbc_script_step(session, statement, run);
	return tg_odbc_doubt(run, tg_odbc_end(session, run, err, false));
}
