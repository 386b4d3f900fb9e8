/* SPDX-License-Identifier: MIT */
/*
 * What the files of the ODBC engine share. It keeps to ODBC 3 calls that Db2's
 * CLI driver has, and to their narrow forms, with text in UTF-8.
 */
#ifndef TG_ODBC_H
#define TG_ODBC_H

#include <pthread.h>
#include <sql.h>
#include <sqlext.h>

#include "base/buf.h"
#include "engines/lexer.h"

#define TG_ODBC_KEPT_BYTES ((size_t)64 * 1024) /* of a buffer, between runs */

enum tg_odbc_family {
	TG_ODBC_OTHER,
	TG_ODBC_DB2,
	TG_ODBC_MARIADB, /* and MySQL */
};

/* A thread that cancels a call into the driver once its run is overdue. */
struct tg_odbc_watch {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t wake;
	const struct tg_run *run; /* NULL between calls */
	SQLHSTMT handle;
	uint64_t calls;
	bool running;
	bool asleep;
	bool fired;
};

struct tg_odbc_link {
	SQLHENV env;
	SQLHDBC dbc;
	bool connected;
};

struct tg_odbc_session {
	struct tg_session base;
	struct tg_odbc_link link;
	enum tg_odbc_family family;
	int (*fold)(int c); /* what the server does to unquoted names, or NULL */
	struct tg_odbc_watch watch;
	SQLHSTMT probe;	   /* see mariadb.c */
	SQLBIGINT residue; /* what it gave while the session was clean */
	SQLHSTMT warnings;
	bool used; /* by an earlier run */
};

/* The columns of a result set, and room for one row. */
struct tg_odbc_shape {
	struct tg_field *fields;
	struct tg_value *values;
	struct tg_odbc_cell *cells;
	unsigned int count;
};

struct tg_odbc_cell {
	SQLSMALLINT c_type;
	struct tg_buf data;
};

/* What the driver reads, or writes, for one marker. */
struct tg_odbc_param {
	SQLSMALLINT sql_type; /* with the next two, as declared; 0: unknown */
	SQLSMALLINT scale;
	SQLULEN size;
	SQLLEN length;
	SQLBIGINT integer;
	struct tg_buf data;
};

struct tg_odbc_statement {
	struct tg_statement base;
	SQLHSTMT handle;
	struct tg_odbc_param *params;
	struct tg_value *outputs;
	char *sql;
	char *prepared;	 /* the text that the handle has now */
	char *procedure; /* a CALL's */
	bool changes;	 /* it has an update count */
	bool is_inert;	 /* it cannot change its session */
};

static inline struct tg_odbc_session *tg_odbc(struct tg_session *session)
{
	return tg_container_of(session, struct tg_odbc_session, base);
}

static inline struct tg_odbc_statement *
tg_odbc_statement(struct tg_statement *statement)
{
	return tg_container_of(statement, struct tg_odbc_statement, base);
}

/* session.c */

/* Turns the latest failure on a handle of that kind into the engine's. */
int tg_odbc_fail(struct tg_odbc_session *session, SQLSMALLINT kind,
		 SQLHANDLE handle, struct tg_error *error);

/* The same for a statement's handle, and 0 if code is no failure. */
static inline int tg_odbc_check(struct tg_odbc_session *session,
				SQLHSTMT handle, SQLRETURN code,
				struct tg_error *error)
{
	if (SQL_SUCCEEDED(code) || code == SQL_NO_DATA)
		return 0;
	return tg_odbc_fail(session, SQL_HANDLE_STMT, handle, error);
}

tg_must_check int tg_odbc_new_handle(struct tg_odbc_session *session,
				     SQLHSTMT *handle, struct tg_error *error);

/* watch.c */
tg_must_check int tg_odbc_watch_start(struct tg_odbc_watch *watch,
				      struct tg_error *error);
void tg_odbc_watch_stop(struct tg_odbc_watch *watch);

/* These two stand around each call that may wait for the server. */
void tg_odbc_enter(struct tg_odbc_session *session, SQLHSTMT handle,
		   const struct tg_run *run);

/* Returns what tg_odbc_check() does, or -ECANCELED. */
tg_must_check int tg_odbc_leave(struct tg_odbc_session *session, SQLRETURN code,
				struct tg_run *run);

/* values.c */

/* Sets the type and the sizes. */
void tg_odbc_describe(struct tg_field *field, SQLSMALLINT sql_type,
		      SQLULEN size, SQLSMALLINT scale);

/* Describes the current result. Needs tg_odbc_shape_free() even if it fails. */
tg_must_check int tg_odbc_shape_read(struct tg_odbc_session *session,
				     SQLHSTMT handle,
				     struct tg_odbc_shape *shape,
				     struct tg_error *error);
void tg_odbc_shape_free(struct tg_odbc_shape *shape);

/* Reads the row that was fetched last into shape->values. */
tg_must_check int tg_odbc_read_row(struct tg_odbc_session *session,
				   SQLHSTMT handle, struct tg_odbc_shape *shape,
				   struct tg_error *error);

/* data is what the driver gave as text or bytes; it may be changed. */
struct tg_value tg_odbc_value(const struct tg_field *field,
			      struct tg_buf *data);

/* params.c */
tg_must_check int tg_odbc_bind(struct tg_odbc_session *session,
			       struct tg_run *run);

/* Gives the sink what the driver has left in the bound outputs. */
tg_must_check int tg_odbc_deliver_outputs(struct tg_run *run);

/* prepare.c */
int tg_odbc_prepare(struct tg_session *base, const char *sql,
		    struct tg_run *run, struct tg_statement **result);
void tg_odbc_release(struct tg_session *session, struct tg_statement *base);

/* transaction.c */

/*
 * Ends the transaction; returns err, or what became of the commit. One that is
 * lost is in doubt if there may be changes.
 */
int tg_odbc_end(struct tg_odbc_session *session, struct tg_run *run, int err,
		bool changes);

void tg_odbc_run(struct tg_session *base, struct tg_run *const *runs,
		 unsigned int count);
int tg_odbc_script(struct tg_session *base, const char *sql,
		   struct tg_run *run);

/* mariadb.c */

extern const struct tg_dialect tg_mariadb_dialect;

bool tg_mariadb_is_inert(const char *sql);

/* Finds the faults that SQLPrepare() would miss. */
tg_must_check int tg_mariadb_vet(struct tg_odbc_session *session,
				 SQLHSTMT handle, const char *sql,
				 struct tg_run *run);

/* Notes the state of a session that no caller has left anything in. */
void tg_mariadb_mark_clean(struct tg_odbc_session *session);

/* Returns false if state remains that only a new connection is rid of. */
bool tg_mariadb_clean(struct tg_odbc_session *session);

/* True if the current result is no result set, but the CALL's outputs. */
bool tg_mariadb_has_outputs(const struct tg_odbc_statement *statement,
			    const struct tg_odbc_shape *shape);

/* Prepares run's statement again, if its numbers need that to stay exact. */
tg_must_check int tg_mariadb_cast_decimals(struct tg_odbc_session *session,
					   struct tg_run *run);

/* mariadb_errors.c */

/*
 * A more exact SQLSTATE for one of the server's error numbers, or NULL. It
 * replaces a message that would quote a row.
 */
const char *tg_mariadb_state(SQLINTEGER number, const char **message);

/* The error that has ended a CALL after the driver had started on its rows. */
int tg_mariadb_find_error(struct tg_odbc_session *session, struct tg_run *run);

/* Fails a statement that has just compared a number of run's with text. */
tg_must_check int tg_mariadb_check_numbers(struct tg_odbc_session *session,
					   struct tg_run *run);

#endif /* TG_ODBC_H */
