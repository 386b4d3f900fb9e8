/* SPDX-License-Identifier: MIT */
/*
 * What the files of the PostgreSQL engine share.
 *
 * A session is always in libpq's pipeline mode. An exchange queues commands,
 * ends them with tg_pg_sync(), takes their results in order and finishes with
 * tg_pg_settle(). Its first failure stays in the session and makes the later
 * steps do nothing, so a caller looks once, at the end.
 */
#ifndef TG_POSTGRES_H
#define TG_POSTGRES_H

#include <libpq-fe.h>

#include "base/buf.h"
#include "engines/engine.h"

#define TG_PG_BARS 1024
#define TG_PG_KEPT_BYTES ((size_t)64 * 1024) /* of a buffer, between runs */

/* Keeps work off the pipelines for a while. */
struct tg_pg_bar {
	uint64_t until_ns;
};

struct tg_pg_source {
	char *options; /* the administrator's, for the server */
	struct tg_pg_bar bars[TG_PG_BARS]; /* by a hash of the SQL */
	struct tg_pg_bar no_pipeline;	   /* one could not connect */
	unsigned int superuser_sessions;
};

/* The engine's own statements, which each session prepares. */
enum tg_pg_verb {
	TG_PG_BEGIN,
	TG_PG_COMMIT,
	TG_PG_ROLLBACK,
	TG_PG_ROLLBACK_AND_CHAIN,
	TG_PG_SET_USER,
	TG_PG_SET_SCHEMA,
	TG_PG_WAS_QUICK,
	TG_PG_UNLOCK,
	/* From here on, DISCARD ALL without the loss of statements and plans. */
	TG_PG_RESET_SETTINGS,
	TG_PG_RESET_ROLE_AND_LOCKS,
	TG_PG_CLOSE_CURSORS,
	TG_PG_UNLISTEN,
	TG_PG_DISCARD_TEMP,
	TG_PG_DISCARD_SEQUENCES,
	TG_PG_VERBS,
};

struct tg_pg_session {
	struct tg_session base;
	struct tg_pg_source *source;
	PGconn *conn;
	bool lost;	       /* nothing more can be sent or read */
	bool unsettled;	       /* a sync is under way */
	uint64_t rounds;       /* that a pipeline has sent */
	uint64_t fastest_ns;   /* of those, so about the network's share */
	uint64_t names;	       /* given out to statements */
	struct tg_buf retired; /* the names of those to deallocate, with NULs */
	struct tg_buf text;    /* of the parameters being sent */

	/* The exchange. */
	struct tg_run *run; /* has the deadline, and takes the error */
	struct tg_pg_statement *statement; /* being executed, or NULL */
	int err;
	bool in_doubt;	     /* the server may commit without another word */
	bool unreplicated;   /* it has committed without its standby */
	uint64_t cancel_ns;  /* the next cancel; 0 until one is called for */
	uint64_t give_up_ns; /* then the connection is dropped; 0: never */
};

enum tg_pg_form {
	TG_PG_TEXT,
	TG_PG_NUMBER,
	TG_PG_INTEGER, /* parsed, as the catalog wants it */
	TG_PG_BOOL,
	TG_PG_BYTEA,
	TG_PG_JSON,
};

/* How the values of a column or a parameter are converted. */
struct tg_pg_codec {
	enum tg_pg_form form; /* an array's is that of its elements */
	bool array;
	struct tg_buf scratch;
};

/* The columns of a result set, and room for one row. */
struct tg_pg_shape {
	struct tg_field *fields;
	struct tg_pg_codec *codecs;
	struct tg_value *values;
	unsigned int count;
};

/* Where one of a procedure's outputs goes. */
struct tg_pg_output {
	int marker; /* -1: none */
	bool cursor;
};

#define TG_PG_NAME_SIZE sizeof("s18446744073709551615")

struct tg_pg_statement {
	struct tg_statement base;
	char name[TG_PG_NAME_SIZE];
	char guard[TG_PG_NAME_SIZE]; /* see prepare.c; these two may be empty */
	char routine_guard[TG_PG_NAME_SIZE];
	struct tg_pg_shape params;
	struct tg_pg_shape columns;
	struct tg_pg_output *outputs; /* a CALL's, one for each column */
	struct tg_pg_bar *bar;
	uint64_t prepared_ns;
	uint64_t guarded_round; /* the latest of a pipeline's to check it */
	bool deletes;
	bool is_stable;	 /* it names no volatile function */
	bool is_suspect; /* of having slowed a pipeline */

	/* The parameters, as libpq takes them. */
	const char **values;
	int *lengths;
	int *formats;
};

static inline struct tg_pg_session *tg_pg(struct tg_session *session)
{
	return tg_container_of(session, struct tg_pg_session, base);
}

static inline struct tg_pg_statement *
tg_pg_statement(struct tg_statement *statement)
{
	return tg_container_of(statement, struct tg_pg_statement, base);
}

/* wire.c */

/* Forgets the last failure. From now on, run's deadline holds. */
void tg_pg_start(struct tg_pg_session *session, struct tg_run *run);

/* Fails the exchange, unless it has failed already. err may be 0. */
void tg_pg_fail(struct tg_pg_session *session, int err);

/* Ends the session. err holds only if the server cannot have committed. */
void tg_pg_lose(struct tg_pg_session *session, int err);

/* Takes what one of libpq's PQsend functions returned. */
void tg_pg_sent(struct tg_pg_session *session, int sent);

void tg_pg_prepare_verbs(struct tg_pg_session *session);

/* argument is NULL for a verb that takes none. */
void tg_pg_send(struct tg_pg_session *session, enum tg_pg_verb verb,
		const char *argument);
void tg_pg_send_sql(struct tg_pg_session *session, const char *sql, int count,
		    const char *const *params);
void tg_pg_sync(struct tg_pg_session *session);

/* Waits a short while for the server, and returns whether it has sent more. */
bool tg_pg_read(struct tg_pg_session *session);

/* Cancels what is overdue, and at last gives the session up. */
void tg_pg_watch_clock(struct tg_pg_session *session);

/* Returns false if the session is lost before libpq has a result. */
bool tg_pg_wait(struct tg_pg_session *session);

/* The next result, for the caller to clear; NULL after a failure. */
PGresult *tg_pg_take(struct tg_pg_session *session);

static inline void tg_pg_skip(struct tg_pg_session *session)
{
	PQclear(tg_pg_take(session));
}

/* Drops the results that are left, and returns the exchange's failure. */
int tg_pg_settle(struct tg_pg_session *session);

/* Sends one query and waits for all of its rows; NULL after a failure. */
PGresult *tg_pg_ask(struct tg_pg_session *session, const char *sql, int count,
		    const char *const *params);

/* Fails the exchange if the server has hung up since the last one. */
void tg_pg_check_idle(struct tg_pg_session *session);

/* Queues the commands that rid the session of what a caller has left. */
void tg_pg_send_reset(struct tg_pg_session *session);

/* Ends the transaction, if one is open. A session that fails at it is broken. */
void tg_pg_roll_back(struct tg_pg_session *session, bool reset);

/* error.c */

/* Words the server's error in session->run, and returns the engine's code. */
int tg_pg_explain(struct tg_pg_session *session, const PGresult *result);

/* libpq's latest message, on one line. */
void tg_pg_last_words(const PGconn *conn, struct tg_error *error);

/* types.c */

/* These two may ask the server, so no exchange may be under way. */
void tg_pg_describe_params(struct tg_pg_session *session,
			   const PGresult *result, struct tg_pg_shape *shape);
void tg_pg_describe_columns(struct tg_pg_session *session,
			    const PGresult *result, struct tg_pg_shape *shape);

void tg_pg_shape_free(struct tg_pg_shape *shape);

/* values.c */

/* Converts run's parameters for the next tg_pg_send_run(). */
tg_must_check int tg_pg_bind(struct tg_pg_session *session, struct tg_run *run);

/* Fills shape->values, which last as long as result does. */
tg_must_check int tg_pg_decode_row(struct tg_pg_shape *shape,
				   const PGresult *result, int row,
				   struct tg_error *error);

/* text has a NUL after it. False if memory ran out. */
bool tg_pg_decode_scalar(enum tg_pg_form form, struct tg_str text,
			 struct tg_buf *scratch, struct tg_value *value);

/* array.c */

/* Appends an array, which the server wrote, as JSON. */
void tg_pg_array_to_json(struct tg_buf *out, enum tg_pg_form form,
			 const char *literal);

/* The reverse. Returns what is wrong with json, or NULL. */
const char *tg_pg_array_from_json(struct tg_buf *out, enum tg_pg_form form,
				  struct tg_str json);

/* prepare.c */
int tg_pg_prepare(struct tg_session *base, const char *sql, struct tg_run *run,
		  struct tg_statement **result);
void tg_pg_release(struct tg_session *session, struct tg_statement *base);

/* execute.c */

/* Queues the commands that set run's user and schema; returns how many. */
unsigned int tg_pg_send_settings(struct tg_pg_session *session,
				 const struct tg_run *run);

/* Queues run's statement; returns how many results come before its own. */
unsigned int tg_pg_send_run(struct tg_pg_session *session,
			    const struct tg_run *run, bool guarded);

/*
 * Gives the sink the rows of result, and of those that continue it. Returns the
 * last of them, for the caller to clear, and the sink's failure in *refusal.
 */
PGresult *tg_pg_pour(struct tg_pg_session *session, struct tg_pg_shape *shape,
		     PGresult *result, int *refusal);

/* The rows that a command changed, or -1 if it is not that kind. */
int64_t tg_pg_changes(PGresult *result);

/* Takes session->statement's result, and returns the sink's failure. */
tg_must_check int tg_pg_take_run(struct tg_pg_session *session);

/* procedure.c */

/* Finds out which markers of a CALL take its outputs. */
void tg_pg_describe_call(struct tg_pg_session *session,
			 struct tg_pg_statement *statement, const char *sql,
			 const PGresult *description);

/* Gives the sink a CALL's outputs, and the rows of the cursors among them. */
void tg_pg_deliver_call(struct tg_pg_session *session, const PGresult *result);

/* transaction.c */
int tg_pg_transact(struct tg_pg_session *session, struct tg_run *run);
int tg_pg_run_plain(struct tg_pg_session *session, struct tg_run *run);

/* Takes the result of a command that commits. */
void tg_pg_take_commit(struct tg_pg_session *session);

/* script.c */
int tg_pg_script(struct tg_session *base, const char *sql, struct tg_run *run);

/* copy.c */
int tg_pg_copy(struct tg_session *base, const char *sql, struct tg_run *run,
	       struct tg_copy_sink *sink);
void tg_pg_copy_end(struct tg_session *base);

/* pipeline.c */
void tg_pg_pipeline(struct tg_pg_session *session, struct tg_run *const *runs,
		    unsigned int count);

struct tg_pg_bar *tg_pg_bar(struct tg_pg_source *source, const char *sql);

void tg_pg_bar_raise(struct tg_pg_bar *bar);

static inline bool tg_pg_is_barred(const struct tg_pg_bar *bar)
{
	return tg_now_ns() < TG_READ_ONCE(bar->until_ns);
}

#endif /* TG_POSTGRES_H */
