// SPDX-License-Identifier: MIT
/* MariaDB's errors, and the failures that it or its driver pass over. */
#include "engines/odbc/odbc.h"

#define TG_MARIADB_TRUNCATED_WRONG_VALUE 1292
#define TG_MARIADB_NO_NUMBER "text that is no number is used as one"

/* A row of SHOW WARNINGS. */
struct tg_mariadb_condition {
	char level[16];
	SQLINTEGER number;
	char message[SQL_MAX_MESSAGE_LENGTH];
};

/* The server says 23000, 42000 or HY000 for most things. */
static const struct tg_mariadb_error {
	SQLINTEGER number;
	const char *state;
} tg_mariadb_errors[] = {
	{ 1022, "23505" }, /* ER_DUP_KEY */
	{ 1044, "42501" }, /* ER_DBACCESS_DENIED_ERROR */
	{ 1045, "42501" }, /* ER_ACCESS_DENIED_ERROR */
	{ 1048, "23502" }, /* ER_BAD_NULL_ERROR */
	{ 1052, "42702" }, /* ER_NON_UNIQ_ERROR */
	{ 1053, "08S01" }, /* ER_SERVER_SHUTDOWN */
	{ 1062, "23505" }, /* ER_DUP_ENTRY */
	{ 1142, "42501" }, /* ER_TABLEACCESS_DENIED_ERROR */
	{ 1143, "42501" }, /* ER_COLUMNACCESS_DENIED_ERROR */
	{ 1205, "57033" }, /* ER_LOCK_WAIT_TIMEOUT */
	{ 1213, "40001" }, /* ER_LOCK_DEADLOCK */
	{ 1216, "23503" }, /* ER_NO_REFERENCED_ROW */
	{ 1217, "23504" }, /* ER_ROW_IS_REFERENCED */
	{ 1227, "42501" }, /* ER_SPECIFIC_ACCESS_DENIED_ERROR */
	{ 1242, "21000" }, /* ER_SUBQUERY_NO_1_ROW */
	{ 1265, "22018" }, /* WARN_DATA_TRUNCATED */
	{ 1305, "42883" }, /* ER_SP_DOES_NOT_EXIST */
	{ 1317, "57014" }, /* ER_QUERY_INTERRUPTED */
	{ 1364, "23502" }, /* ER_NO_DEFAULT_FOR_FIELD */
	{ 1366, "22018" }, /* ER_TRUNCATED_WRONG_VALUE_FOR_FIELD */
	{ 1370, "42501" }, /* ER_PROCACCESS_DENIED_ERROR */
	{ 1451, "23504" }, /* ER_ROW_IS_REFERENCED_2 */
	{ 1452, "23503" }, /* ER_NO_REFERENCED_ROW_2 */
	{ 1586, "23505" }, /* ER_DUP_ENTRY_WITH_KEY_NAME */
	{ 1615, "26000" }, /* ER_NEED_REPREPARE */
	{ 1927, "08S01" }, /* ER_CONNECTION_KILLED */
	{ 1969, "57014" }, /* ER_STATEMENT_TIMEOUT */
	{ 2006, "08S01" }, /* CR_SERVER_GONE_ERROR */
	{ 2013, "08S01" }, /* CR_SERVER_LOST */
	{ 2057, "26000" }, /* CR_NEW_STMT_METADATA */
	{ 4025, "23513" }, /* ER_CONSTRAINT_FAILED */
};

static bool tg_mariadb_is_no_number(SQLINTEGER number, const char *message)
{
	return number == TG_MARIADB_TRUNCATED_WRONG_VALUE &&
	       (strstr(message, "DECIMAL") || strstr(message, "DOUBLE"));
}

const char *tg_mariadb_state(SQLINTEGER number, const char **message)
{
	if (tg_mariadb_is_no_number(number, *message)) {
		*message = TG_MARIADB_NO_NUMBER;
		return "22018";
	}
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_mariadb_errors); i++)
		if (tg_mariadb_errors[i].number == number)
			return tg_mariadb_errors[i].state;
	return NULL;
}

/* Returns 1 for the first that is an error, or is about a number; else 0. */
static int tg_mariadb_find_condition(struct tg_odbc_session *session,
				     struct tg_run *run, bool error,
				     struct tg_mariadb_condition *found)
{
	SQLHSTMT *handle = &session->warnings;
	bool matches = false;
	SQLLEN len;
	int err = 0;

	if (!*handle)
		err = tg_odbc_new_handle(session, handle, &run->error);
	if (err)
		return err;
	tg_odbc_enter(session, *handle, run);
	err = tg_odbc_leave(session,
			    SQLExecDirect(*handle, (SQLCHAR *)"SHOW WARNINGS",
					  SQL_NTS),
			    run);
	while (!err && !matches && SQL_SUCCEEDED(SQLFetch(*handle))) {
		*found = (struct tg_mariadb_condition){ 0 };
		SQLGetData(*handle, 1, SQL_C_CHAR, found->level,
			   sizeof(found->level), &len);
		SQLGetData(*handle, 2, SQL_C_SLONG, &found->number, 0, &len);
		SQLGetData(*handle, 3, SQL_C_CHAR, found->message,
			   sizeof(found->message), &len);
		matches = error ? strcmp(found->level, "Error") == 0 :
				  tg_mariadb_is_no_number(found->number,
							  found->message);
	}
	SQLFreeStmt(*handle, SQL_CLOSE);
	return err ? err : matches;
}

int tg_mariadb_find_error(struct tg_odbc_session *session, struct tg_run *run)
{
	const char *message = "the procedure has failed", *state = NULL;
	struct tg_mariadb_condition condition;
	const int found = tg_mariadb_find_condition(session, run, true,
						    &condition);

	if (found < 0)
		return found;
	if (found) {
		message = condition.message;
		state = tg_mariadb_state(condition.number, &message);
	}
	return tg_sql_fail(&run->error, state ? state : "HY000", "%s", message);
}

/*
 * The server knows no type for a parameter. Given 0 for a token, it takes every
 * token that starts with a letter as equal, and only warns. Db2 fails.
 */
int tg_mariadb_check_numbers(struct tg_odbc_session *session,
			     struct tg_run *run)
{
	struct tg_mariadb_condition condition;
	bool has_number = false;
	int found;

	for (unsigned int i = 0; i < run->statement->param_count; i++)
		has_number |= run->params[i].type == TG_VALUE_NUMBER ||
			      run->params[i].type == TG_VALUE_BOOL;
	if (!has_number)
		return 0;
	found = tg_mariadb_find_condition(session, run, false, &condition);
	if (found <= 0)
		return found;

	tg_sql_fail(&run->error, "22018", TG_MARIADB_NO_NUMBER);
	if (tg_odbc_statement(run->statement)->changes)
		return -EIO;
	/* A query that reads no table leaves the warnings of an earlier one. */
	session->base.broken = true;
	return session->used ? -ECONNRESET : -EIO;
}
