// SPDX-License-Identifier: MIT
/* SQLite connections: their settings, their limits and their errors. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/base64.h"
#include "engines/sqlite/sqlite.h"

#define TG_SQLITE_STEPS_PER_CHECK 1000
#define TG_SQLITE_LOCK_POLL_US 2000
#define TG_SQLITE_LOCK_POLLS 30000 /* a minute */

static const char *const tg_sqlite_verbs[TG_SQLITE_VERBS] = {
	[TG_SQLITE_BEGIN_READ] = "BEGIN",
	[TG_SQLITE_BEGIN_WRITE] = "BEGIN IMMEDIATE",
	[TG_SQLITE_COMMIT] = "COMMIT",
	[TG_SQLITE_ROLLBACK] = "ROLLBACK",
	[TG_SQLITE_SAVEPOINT] = "SAVEPOINT request",
	[TG_SQLITE_RELEASE] = "RELEASE request",
	[TG_SQLITE_UNDO] = "ROLLBACK TO request",
};

/* The first entry whose code matches and whose words are in the message. */
static const struct tg_sqlite_state {
	int code;
	const char *words;
	const char *sqlstate;
} tg_sqlite_states[] = {
	{ SQLITE_CONSTRAINT_PRIMARYKEY, "", "23505" },
	{ SQLITE_CONSTRAINT_UNIQUE, "", "23505" },
	{ SQLITE_CONSTRAINT_ROWID, "", "23505" },
	{ SQLITE_CONSTRAINT_NOTNULL, "", "23502" },
	{ SQLITE_CONSTRAINT_FOREIGNKEY, "", "23503" },
	{ SQLITE_CONSTRAINT_TRIGGER, "FOREIGN KEY", "23504" },
	{ SQLITE_CONSTRAINT_TRIGGER, "", "09000" },
	{ SQLITE_CONSTRAINT_DATATYPE, "", "22018" },
	{ SQLITE_CONSTRAINT, "", "23513" },
	{ SQLITE_MISMATCH, "", "22018" },
	{ SQLITE_TOOBIG, "", "22001" },
	{ SQLITE_AUTH, "", "42501" },
	{ SQLITE_READONLY, "", "25006" },
	{ SQLITE_BUSY, "", "57033" },
	{ SQLITE_LOCKED, "", "57033" },
	{ SQLITE_FULL, "", "57011" },
	{ SQLITE_NOMEM, "", "57011" },
	{ SQLITE_ERROR, "not authorized", "42501" },
	{ SQLITE_ERROR, "no such column", "42703" },
	{ SQLITE_ERROR, "has no column", "42703" },
	{ SQLITE_ERROR, "no such function", "42883" },
	{ SQLITE_ERROR, "no such", "42704" },
	{ SQLITE_ERROR, "ambiguous", "42702" },
	{ SQLITE_ERROR, "already exists", "42710" },
	{ SQLITE_ERROR, "integer overflow", "22003" },
	{ SQLITE_ERROR, "malformed", "22023" },
	{ SQLITE_ERROR, "", "42601" },
};

int tg_sqlite_fail(const struct tg_sqlite_session *session,
		   struct tg_error *error)
{
	const int code = sqlite3_extended_errcode(session->db);
	const int family = code & 0xff;
	const char *message = sqlite3_errmsg(session->db);

	if (family == SQLITE_INTERRUPT || family == SQLITE_BUSY) {
		if (session->current && tg_run_overdue(session->current))
			return tg_fail(error, -ECANCELED, "%s", message);
		if (family == SQLITE_INTERRUPT ||
		    session->base.role == TG_ROLE_QUICK)
			return tg_fail(error, -EXDEV, "%s", message);
	}

	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_sqlite_states); i++) {
		const struct tg_sqlite_state *state = &tg_sqlite_states[i];

		if ((state->code == code || state->code == family) &&
		    strstr(message, state->words))
			return tg_sql_fail(error, state->sqlstate, "%s",
					   message);
	}
	return tg_sql_fail(error, "58004", "%s", message);
}

int tg_sqlite_do(struct tg_sqlite_session *session, enum tg_sqlite_verb verb,
		 struct tg_error *error)
{
	sqlite3_stmt **handle = &session->verbs[verb];
	int err = 0;

	session->in_verb = true;
	if ((!*handle && sqlite3_prepare_v2(session->db, tg_sqlite_verbs[verb],
					    -1, handle, NULL)) ||
	    sqlite3_step(*handle) != SQLITE_DONE)
		err = tg_sqlite_fail(session, error);
	sqlite3_reset(*handle);
	session->in_verb = false;
	return err;
}

void tg_sqlite_abandon(struct tg_sqlite_session *session)
{
	struct tg_error ignored;

	session->current = NULL;
	if (!sqlite3_get_autocommit(session->db) &&
	    tg_sqlite_do(session, TG_SQLITE_ROLLBACK, &ignored))
		session->base.broken = true;
}

/* SQLite asks even once a statement has had its effect, so never stop a verb. */
static int tg_sqlite_should_stop(void *context)
{
	struct tg_sqlite_session *session = context;

	if (!session->current || session->in_verb)
		return false;
	if (session->turn_ns && !session->turn_ends_ns)
		session->turn_ends_ns = tg_now_ns() + session->turn_ns;
	else if (session->turn_ns && tg_now_ns() > session->turn_ends_ns)
		return true;
	return tg_run_overdue(session->current);
}

/* Only another process can hold the lock that a session waits for. */
static int tg_sqlite_should_wait(void *context, int polls)
{
	const struct tg_sqlite_session *session = context;

	if (polls >= TG_SQLITE_LOCK_POLLS ||
	    session->base.role == TG_ROLE_QUICK ||
	    (session->current && tg_run_overdue(session->current)))
		return false;
	usleep(TG_SQLITE_LOCK_POLL_US);
	return true;
}

static int tg_sqlite_authorize(void *context, int action, const char *first,
			       const char *second, const char *schema,
			       const char *trigger)
{
	struct tg_sqlite_session *session = context;
	const bool by_admin = session->author == TG_SQLITE_BY_ADMIN;

	if (session->in_verb || session->author == TG_SQLITE_BY_US)
		return SQLITE_OK;

	switch (action) {
	case SQLITE_ALTER_TABLE:
	case SQLITE_INSERT:
	case SQLITE_UPDATE:
	case SQLITE_DELETE:
		if (!session->first_change)
			session->first_change = action;
		return SQLITE_OK;
	case SQLITE_TRANSACTION:
		/* A script is one transaction, whatever it says itself. */
		return by_admin && strcmp(first, "ROLLBACK") != 0 ?
			       SQLITE_IGNORE :
			       SQLITE_DENY;
	case SQLITE_PRAGMA:
		/* The full-text modules ask these two by themselves. */
		if (!second && (strcmp(first, "data_version") == 0 ||
				strcmp(first, "page_size") == 0))
			return SQLITE_OK;
		return by_admin ? SQLITE_OK : SQLITE_DENY;
	case SQLITE_ATTACH:
	case SQLITE_DETACH:
	case SQLITE_SAVEPOINT:
		return by_admin ? SQLITE_OK : SQLITE_DENY;
	case SQLITE_FUNCTION:
		return strcmp(second, "load_extension") == 0 ||
				       strcmp(second, "fts3_tokenizer") == 0 ?
			       SQLITE_DENY :
			       SQLITE_OK;
	default:
		return SQLITE_OK;
	}
}

/* Parameters have no types here, so SQL has to say which ones are binary. */
static void tg_sqlite_from_base64(sqlite3_context *context, int count,
				  sqlite3_value **args)
{
	struct tg_str text = { (const char *)sqlite3_value_text(args[0]), 0 };
	struct tg_buf bytes = { 0 };

	if (!text.data)
		return;
	text.len = sqlite3_value_bytes(args[0]);
	if (tg_base64_decode(&bytes, text))
		sqlite3_result_blob64(context, tg_buf_cstr(&bytes), bytes.len,
				      SQLITE_TRANSIENT);
	else
		sqlite3_result_error(context, "malformed base64", -1);
	tg_buf_free(&bytes);
}

static int tg_sqlite_configure(struct tg_sqlite_session *session)
{
	sqlite3 *db = session->db;

	sqlite3_busy_handler(db, tg_sqlite_should_wait, session);
	sqlite3_progress_handler(db, TG_SQLITE_STEPS_PER_CHECK,
				 tg_sqlite_should_stop, session);
	return sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) ||
	       /* Else "name" becomes a string once there is no such column. */
	       sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, NULL) ||
	       sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0,
				 NULL) ||
	       sqlite3_create_function(
		       db, "from_base64", 1,
		       SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS,
		       NULL, tg_sqlite_from_base64, NULL, NULL) ||
	       sqlite3_exec(db,
			    "PRAGMA journal_mode = WAL;"
			    "PRAGMA journal_size_limit = 67108864;"
			    "PRAGMA synchronous = FULL;"
			    "PRAGMA foreign_keys = ON",
			    NULL, NULL, NULL) ||
	       /* Workers are many; the others are few, and busy. */
	       (session->base.role != TG_ROLE_WORKER &&
		sqlite3_exec(db, "PRAGMA cache_size = -16384", NULL, NULL,
			     NULL)) ||
	       sqlite3_set_authorizer(db, tg_sqlite_authorize, session);
}

static void tg_sqlite_disconnect(struct tg_session *base)
{
	struct tg_sqlite_session *session = tg_sqlite(base);

	for (int verb = 0; verb < TG_SQLITE_VERBS; verb++)
		sqlite3_finalize(session->verbs[verb]);
	sqlite3_close(session->db);
	free(session);
}

static int tg_sqlite_connect(struct tg_source *source, enum tg_role role,
			     struct tg_run *run, struct tg_session **result)
{
	struct tg_sqlite_session *session = tg_zalloc(sizeof(*session));
	/* A file that vanishes later must not come back empty. */
	const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX |
			  (source->state ? 0 : SQLITE_OPEN_CREATE);

	session->base.role = role;
	session->base.backtick_names = true;
	session->author = role == TG_ROLE_PLAIN ? TG_SQLITE_BY_US :
						  TG_SQLITE_BY_SERVICE;
	session->current = run;
	if (sqlite3_open_v2(source->path, &session->db, flags, NULL) ||
	    tg_sqlite_configure(session)) {
		tg_error_set(&run->error, "%s: %s", source->path,
			     sqlite3_errmsg(session->db));
		tg_sqlite_disconnect(&session->base);
		return tg_run_overdue(run) ? -ECANCELED : -EAGAIN;
	}
	session->current = NULL;
	*result = &session->base;
	return 0;
}

static int tg_sqlite_prepare(struct tg_session *session, const char *sql,
			     struct tg_run *run,
			     struct tg_statement **statement)
{
	const int err = tg_sqlite_compile(tg_sqlite(session), &sql, run,
					  statement);

	if (!err && !*statement)
		return tg_sql_fail(&run->error, "42617",
				   "the statement is empty");
	return err;
}

/* The count of bytes in use would put one lock around every allocation. */
static void tg_sqlite_init(void)
{
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	sqlite3_config(SQLITE_CONFIG_URI, 0);
}

/*
 * One connection stays open throughout: the last one to close folds the log
 * into the file, and locks the others out meanwhile.
 */
static int tg_sqlite_open(struct tg_source *source, struct tg_error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct tg_run run = { .deadline_ns = TG_NO_DEADLINE };
	struct tg_session *keeper;
	int err;

	if (source->url[0])
		return tg_fail(error, -EINVAL,
			       "the sqlite engine takes a path, not a url");
	if (strcmp(source->path, ":memory:") == 0)
		return tg_fail(error, -EINVAL,
			       "workers cannot share :memory:; name a file");

	pthread_once(&once, tg_sqlite_init);
	err = tg_sqlite_connect(source, TG_ROLE_WORKER, &run, &keeper);
	if (err) {
		*error = run.error;
		return err;
	}
	/* Only a read opens the log. */
	sqlite3_exec(tg_sqlite(keeper)->db, "SELECT 1 FROM sqlite_schema", NULL,
		     NULL, NULL);
	source->state = keeper;
	return 0;
}

static void tg_sqlite_close(struct tg_source *source)
{
	tg_sqlite_disconnect(source->state);
}

const struct tg_engine tg_sqlite_engine = {
	.name = "sqlite",
	.dialect = { .markers = TG_MARKER_QUESTION,
		     .bracket_quotes = true,
		     .backtick_quotes = true },
	.one_writer = true,
	.in_process = true,
	.quick_ns = 250 * TG_NS_PER_US,
	.max_sessions = UINT16_MAX,
	.open = tg_sqlite_open,
	.close = tg_sqlite_close,
	.connect = tg_sqlite_connect,
	.prepare = tg_sqlite_prepare,
	.release = tg_sqlite_release,
	.disconnect = tg_sqlite_disconnect,
	.run = tg_sqlite_run,
	.script = tg_sqlite_script,
};
