// SPDX-License-Identifier: MIT
/* ODBC connections, their errors, and the engine's table. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "engines/errand.h"
#include "engines/odbc/odbc.h"

#define TG_ODBC_LOGIN_LIMIT_S 5

struct tg_odbc_diagnosis {
	char state[SQL_SQLSTATE_SIZE + 1];
	SQLINTEGER native;
	char text[SQL_MAX_MESSAGE_LENGTH];
	const char *message; /* without the [names] of those who passed it on */
};

static void tg_odbc_diagnose(SQLSMALLINT kind, SQLHANDLE handle,
			     struct tg_odbc_diagnosis *diagnosis)
{
	char *message = diagnosis->text, *close;
	SQLSMALLINT len;

	if (!SQL_SUCCEEDED(SQLGetDiagRec(kind, handle, 1,
					 (SQLCHAR *)diagnosis->state,
					 &diagnosis->native, (SQLCHAR *)message,
					 sizeof(diagnosis->text), &len)))
		*diagnosis = (struct tg_odbc_diagnosis){
			"HY000", 0, "the driver failed, and gave no reason"
		};
	while (*message == '[' && (close = strchr(message, ']')))
		message = close + 1 + strspn(close + 1, " ");
	/* Further lines quote rows, which the caller may not be meant to read. */
	message[strcspn(message, "\r\n")] = '\0';
	diagnosis->message = message;
}

int tg_odbc_fail(struct tg_odbc_session *session, SQLSMALLINT kind,
		 SQLHANDLE handle, struct tg_error *error)
{
	struct tg_odbc_diagnosis diagnosis;
	const char *state = NULL;

	tg_odbc_diagnose(kind, handle, &diagnosis);
	if (session->family == TG_ODBC_MARIADB)
		state = tg_mariadb_state(diagnosis.native, &diagnosis.message);
	if (!state)
		state = diagnosis.state;

	/* -99999 marks the errors of the CLI driver itself. */
	if (session->family == TG_ODBC_DB2 && diagnosis.native < 0 &&
	    diagnosis.native != -99999)
		tg_error_set(error, "SQLCODE=%d SQLSTATE=%s, %s",
			     (int)diagnosis.native, state, diagnosis.message);
	else
		tg_sql_fail(error, state, "%s", diagnosis.message);

	/* After any of these three, too, it is unknown what the server has done. */
	if (strncmp(state, "08", 2) == 0 || strcmp(state, "40003") == 0 ||
	    strcmp(state, "HYT01") == 0 || strcmp(state, "25S01") == 0) {
		session->base.broken = true;
		return -ECONNRESET;
	}
	/* Db2's -514 and -518, and whoever else says "not prepared". */
	if (strncmp(state, "26", 2) == 0 || strcmp(state, "07003") == 0 ||
	    strcmp(state, "0A000") == 0)
		return -ESTALE;
	return -EIO;
}

int tg_odbc_new_handle(struct tg_odbc_session *session, SQLHSTMT *handle,
		       struct tg_error *error)
{
	if (SQL_SUCCEEDED(
		    SQLAllocHandle(SQL_HANDLE_STMT, session->link.dbc, handle)))
		return 0;
	*handle = NULL;
	return tg_odbc_fail(session, SQL_HANDLE_DBC, session->link.dbc, error);
}

static void tg_odbc_link_close(struct tg_odbc_link *link)
{
	if (link->connected) {
		SQLEndTran(SQL_HANDLE_DBC, link->dbc, SQL_ROLLBACK);
		SQLDisconnect(link->dbc);
	}
	if (link->dbc)
		SQLFreeHandle(SQL_HANDLE_DBC, link->dbc);
	if (link->env)
		SQLFreeHandle(SQL_HANDLE_ENV, link->env);
}

struct tg_odbc_dial {
	struct tg_errand errand;
	char *url;
	struct tg_odbc_link link;
	int err;
	struct tg_error error;
};

static bool tg_odbc_link_open(struct tg_odbc_link *link, char *url)
{
	if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_ENV, NULL, &link->env)) ||
	    !SQL_SUCCEEDED(SQLSetEnvAttr(link->env, SQL_ATTR_ODBC_VERSION,
					 (SQLPOINTER)SQL_OV_ODBC3, 0)) ||
	    !SQL_SUCCEEDED(
		    SQLAllocHandle(SQL_HANDLE_DBC, link->env, &link->dbc)))
		return false;
	SQLSetConnectAttr(link->dbc, SQL_ATTR_LOGIN_TIMEOUT,
			  (SQLPOINTER)TG_ODBC_LOGIN_LIMIT_S, 0);
	/* A driver that reconnects by itself goes back to what it had here. */
	SQLSetConnectAttr(link->dbc, SQL_ATTR_AUTOCOMMIT,
			  (SQLPOINTER)SQL_AUTOCOMMIT_OFF, 0);
	link->connected = SQL_SUCCEEDED(
		SQLDriverConnect(link->dbc, NULL, (SQLCHAR *)url, SQL_NTS, NULL,
				 0, NULL, SQL_DRIVER_NOPROMPT));
	return link->connected &&
	       SQL_SUCCEEDED(SQLSetConnectAttr(link->dbc, SQL_ATTR_AUTOCOMMIT,
					       (SQLPOINTER)SQL_AUTOCOMMIT_OFF,
					       0));
}

static void tg_odbc_dial_work(struct tg_errand *errand)
{
	struct tg_odbc_dial *dial = tg_container_of(errand, struct tg_odbc_dial,
						    errand);
	struct tg_odbc_diagnosis diagnosis;

	if (tg_odbc_link_open(&dial->link, dial->url))
		return;
	tg_odbc_diagnose(SQL_HANDLE_DBC, dial->link.dbc, &diagnosis);
	dial->err = tg_fail(&dial->error, -EAGAIN, "%s", diagnosis.message);
}

static void tg_odbc_dial_free(struct tg_errand *errand)
{
	struct tg_odbc_dial *dial = tg_container_of(errand, struct tg_odbc_dial,
						    errand);

	tg_odbc_link_close(&dial->link);
	free(dial->url);
	free(dial);
}

static int tg_odbc_dial(struct tg_odbc_link *link, const char *url,
			struct tg_run *run)
{
	struct tg_odbc_dial *dial = tg_zalloc(sizeof(*dial));
	int err;

	dial->errand.work = tg_odbc_dial_work;
	dial->errand.discard = tg_odbc_dial_free;
	dial->url = tg_str_dup(tg_str(url));
	err = tg_errand_start(&dial->errand, &run->error);
	if (err)
		return err;
	err = tg_errand_wait(&dial->errand, run);
	if (!err) {
		*link = dial->link;
		dial->link = (struct tg_odbc_link){ 0 };
		run->error = dial->error;
		err = dial->err;
	}
	tg_errand_leave(&dial->errand);
	return err;
}

static int tg_odbc_identify(struct tg_odbc_session *session,
			    struct tg_error *error)
{
	const char *code_page = getenv("DB2CODEPAGE");
	SQLUSMALLINT name_case = SQL_IC_MIXED;
	char dbms[64] = "";

	SQLGetInfo(session->link.dbc, SQL_DBMS_NAME, dbms, sizeof(dbms), NULL);
	SQLGetInfo(session->link.dbc, SQL_IDENTIFIER_CASE, &name_case,
		   sizeof(name_case), NULL);
	if (name_case == SQL_IC_UPPER || name_case == SQL_IC_LOWER)
		session->fold = name_case == SQL_IC_UPPER ? toupper : tolower;

	if (strcasestr(dbms, "MariaDB") || strcasestr(dbms, "MySQL")) {
		session->family = TG_ODBC_MARIADB;
		session->base.backtick_names = true;
		tg_mariadb_mark_clean(session);
	} else if (strncasecmp(dbms, "DB2", 3) == 0 ||
		   strncmp(dbms, "DSN", 3) == 0 || strcmp(dbms, "AS") == 0) {
		session->family = TG_ODBC_DB2;
		if (!code_page || strcmp(code_page, "1208") != 0)
			return tg_fail(
				error, -EAGAIN,
				"Db2's driver speaks UTF-8 only with DB2CODEPAGE=1208 in the daemon's environment");
	}
	return 0;
}

static void tg_odbc_disconnect(struct tg_session *base)
{
	struct tg_odbc_session *session = tg_odbc(base);

	tg_odbc_watch_stop(&session->watch);
	if (session->probe)
		SQLFreeHandle(SQL_HANDLE_STMT, session->probe);
	if (session->warnings)
		SQLFreeHandle(SQL_HANDLE_STMT, session->warnings);
	tg_odbc_link_close(&session->link);
	free(session);
}

static int tg_odbc_connect(struct tg_source *source, enum tg_role role,
			   struct tg_run *run, struct tg_session **result)
{
	struct tg_odbc_session *session = tg_zalloc(sizeof(*session));
	int err;

	session->base.role = role;
	err = tg_odbc_dial(&session->link, source->url, run);
	if (!err)
		err = tg_odbc_identify(session, &run->error);
	if (!err)
		err = tg_odbc_watch_start(&session->watch, &run->error);
	if (err)
		tg_odbc_disconnect(&session->base);
	else
		*result = &session->base;
	return err;
}

static int tg_odbc_open(struct tg_source *source, struct tg_error *error)
{
	if (source->path[0])
		return tg_fail(error, -EINVAL,
			       "the odbc engine takes a url, not a path");
	if (!strcasestr(source->url, "DSN") &&
	    !strcasestr(source->url, "DRIVER"))
		return tg_fail(
			error, -EINVAL,
			"the url must be a connection string, with DSN=NAME or Driver=NAME");
	return 0;
}

static void tg_odbc_close(struct tg_source *source)
{
}

const struct tg_engine tidegate_engine = {
	.name = "odbc",
	.dialect = { .markers = TG_MARKER_PLAIN, .backtick_quotes = true },
	.max_sessions = 16,
	.open = tg_odbc_open,
	.close = tg_odbc_close,
	.connect = tg_odbc_connect,
	.prepare = tg_odbc_prepare,
	.release = tg_odbc_release,
	.disconnect = tg_odbc_disconnect,
	.run = tg_odbc_run,
	.script = tg_odbc_script,
};
