// SPDX-License-Identifier: MIT
/* What MariaDB and its driver do their own way. */
#include <stdlib.h>

#include "engines/odbc/odbc.h"

#define TG_MARIADB_MAX_DIGITS 65
#define TG_MARIADB_MAX_SCALE 38
#define TG_INT64_SAFE_DIGITS 18

const struct tg_dialect tg_mariadb_dialect = { .backtick_quotes = true,
					       .hash_comments = true };

/*
 * Unless a statement has markers or seems to have rows, the driver does not
 * show it to the server before it runs, and then expects no rows of it.
 */
int tg_mariadb_vet(struct tg_odbc_session *session, SQLHSTMT handle,
		   const char *sql, struct tg_run *run)
{
	const struct tg_str verb = tg_first_word(sql, &tg_mariadb_dialect);
	struct tg_buf explain = { 0 };
	int err;

	if (tg_token_is(verb, "VALUES"))
		return tg_sql_fail(
			&run->error, "0A000",
			"MariaDB's driver cannot read VALUES; write SELECT");
	if (strchr(sql, '?') ||
	    !(tg_token_is(verb, "INSERT") || tg_token_is(verb, "UPDATE") ||
	      tg_token_is(verb, "DELETE") || tg_token_is(verb, "REPLACE")))
		return 0;
	tg_buf_printf(&explain, "EXPLAIN %s", sql);
	tg_odbc_enter(session, handle, run);
	err = tg_odbc_leave(session,
			    SQLPrepare(handle, (SQLCHAR *)tg_buf_cstr(&explain),
				       SQL_NTS),
			    run);
	tg_buf_free(&explain);
	return err;
}

/* Words that stand before a parenthesis, and cannot be stored functions. */
static bool tg_mariadb_is_built_in(struct tg_str word)
{
	struct tg_str rest = TG_STR(
		"ALL AND ANY AS AVG BETWEEN BY CAST CHAR COALESCE CONCAT COUNT "
		"DECIMAL DISTINCT ELSE EXISTS FROM GROUP_CONCAT HAVING IF IFNULL "
		"IN JOIN LENGTH LOWER MAX MIN NOT NOW NULLIF ON OR OVER ROUND "
		"SELECT SUBSTRING SUM THEN TRIM UNION UPPER USING WHEN WHERE");

	while (rest.len)
		if (tg_str_equal_nocase(word, tg_str_word(&rest)))
			return true;
	return false;
}

/* A change may fire triggers, so only a query can be. */
bool tg_mariadb_is_inert(const char *sql)
{
	const struct tg_dialect *dialect = &tg_mariadb_dialect;
	struct tg_str token, before = tg_first_word(sql, dialect);

	/* The server runs what stands in such a comment. */
	if (strstr(sql, "/*!") || strstr(sql, "/*M!") || strchr(sql, '@') ||
	    !(tg_token_is(before, "SELECT") || tg_token_is(before, "WITH")))
		return false;
	for (; (token = tg_next_token(&sql, dialect)).len; before = token)
		if (tg_token_is(token, "(") &&
		    (tg_is_word(before.data[0]) || before.data[0] == '`') &&
		    !tg_mariadb_is_built_in(before))
			return false;
	return true;
}

/*
 * Clears what SQL can clear, and sums up what it cannot: user variables, and
 * the statements so far that set variables, or made or locked something.
 */
static const char tg_mariadb_probe[] =
	"SELECT 0 * RELEASE_ALL_LOCKS() + LAST_INSERT_ID(0)"
	" + (SELECT BIT_XOR(CRC32(CONCAT_WS('=', VARIABLE_NAME, VARIABLE_VALUE)))"
	"  FROM information_schema.USER_VARIABLES)"
	" + (SELECT CAST(sum(VARIABLE_VALUE) AS SIGNED)"
	"  FROM information_schema.SESSION_STATUS WHERE VARIABLE_NAME IN"
	"  ('COM_SET_OPTION', 'COM_CREATE_TEMPORARY_TABLE', 'COM_PREPARE_SQL',"
	"   'COM_LOCK_TABLES', 'COM_HA_OPEN', 'COM_CHANGE_DB'))";

/* Negative if it cannot be told. */
static SQLBIGINT tg_mariadb_residue(const struct tg_odbc_session *session)
{
	SQLBIGINT residue = -1;
	SQLLEN len;

	if (!session->probe)
		return -1;
	if (SQL_SUCCEEDED(SQLExecute(session->probe)) &&
	    SQL_SUCCEEDED(SQLFetch(session->probe)))
		SQLGetData(session->probe, 1, SQL_C_SBIGINT, &residue, 0, &len);
	SQLFreeStmt(session->probe, SQL_CLOSE);
	return residue;
}

void tg_mariadb_mark_clean(struct tg_odbc_session *session)
{
	struct tg_error ignored;

	if (!session->probe &&
	    !tg_odbc_new_handle(session, &session->probe, &ignored))
		SQLPrepare(session->probe, (SQLCHAR *)tg_mariadb_probe,
			   SQL_NTS);
	session->residue = tg_mariadb_residue(session);
}

bool tg_mariadb_clean(struct tg_odbc_session *session)
{
	return session->residue >= 0 &&
	       tg_mariadb_residue(session) == session->residue;
}

/*
 * The server sends them as a last row, whose table is named as the procedure
 * and whose columns as its outputs.
 */
bool tg_mariadb_has_outputs(const struct tg_odbc_statement *statement,
			    const struct tg_odbc_shape *shape)
{
	unsigned int outputs = 0;
	char table[512] = "";
	SQLSMALLINT len;

	for (unsigned int i = 0; i < statement->base.param_count; i++) {
		const struct tg_field *param = &statement->base.params[i];

		if (param->direction != TG_PARAM_IN &&
		    (outputs == shape->count ||
		     strcmp(param->name, shape->fields[outputs++].name) != 0))
			return false;
	}
	return outputs == shape->count &&
	       SQL_SUCCEEDED(SQLColAttribute(statement->handle, 1,
					     SQL_DESC_BASE_TABLE_NAME, table,
					     sizeof(table), &len, NULL)) &&
	       strcasecmp(table, statement->procedure) == 0;
}

/* The scale of a number that needs a DECIMAL and fits one, or -1. */
static int tg_mariadb_scale(const struct tg_value *value)
{
	struct tg_str fraction = value->bytes, whole;

	if (value->type != TG_VALUE_NUMBER ||
	    memchr(fraction.data, 'e', fraction.len) ||
	    memchr(fraction.data, 'E', fraction.len))
		return -1;
	tg_str_skip(&fraction, TG_STR("-"));
	whole = tg_str_cut(&fraction, '.');
	if ((!fraction.len && whole.len <= TG_INT64_SAFE_DIGITS) ||
	    fraction.len > TG_MARIADB_MAX_SCALE ||
	    whole.len + fraction.len > TG_MARIADB_MAX_DIGITS)
		return -1;
	return (int)fraction.len;
}

static void tg_mariadb_add_casts(struct tg_buf *out, const char *sql,
				 const struct tg_run *run)
{
	const char *rest = sql;

	for (unsigned int i = 0; *rest && i < run->statement->param_count;) {
		const struct tg_str token = tg_next_token(&rest,
							  &tg_mariadb_dialect);
		int scale;

		if (!tg_token_is(token, "?"))
			continue;
		scale = tg_mariadb_scale(&run->params[i++]);
		if (scale < 0)
			continue;
		tg_buf_printf(out, "%.*s CAST(? AS DECIMAL(%d,%d))",
			      (int)(token.data - sql), sql,
			      TG_MARIADB_MAX_DIGITS, scale);
		sql = rest;
	}
	tg_buf_add(out, tg_str(sql));
}

/*
 * The driver sends a decimal as a string, and the server adds a string to a
 * number as a double. So the statement gets a cast for each, at the value's scale.
 */
int tg_mariadb_cast_decimals(struct tg_odbc_session *session,
			     struct tg_run *run)
{
	struct tg_odbc_statement *statement = tg_odbc_statement(run->statement);
	struct tg_buf sql = { 0 };
	int err = 0;

	tg_mariadb_add_casts(&sql, statement->sql, run);
	if (sql.failed) {
		err = tg_fail(&run->error, -ENOMEM,
			      "no memory for the statement");
	} else if (strcmp(tg_buf_cstr(&sql), statement->prepared) != 0) {
		tg_odbc_enter(session, statement->handle, run);
		err = tg_odbc_leave(session,
				    SQLPrepare(statement->handle,
					       (SQLCHAR *)sql.data, SQL_NTS),
				    run);
		free(statement->prepared);
		statement->prepared = tg_str_dup(err ? TG_STR("") :
						       tg_buf_str(&sql));
	}
	tg_buf_free(&sql);
	return err;
}
