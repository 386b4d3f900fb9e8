/* SPDX-License-Identifier: MIT */
/* What the files of the SQLite engine share. */
#ifndef TG_SQLITE_H
#define TG_SQLITE_H

#include <sqlite3.h>

#include "engines/engine.h"

enum tg_sqlite_verb {
	TG_SQLITE_BEGIN_READ,
	TG_SQLITE_BEGIN_WRITE,
	TG_SQLITE_COMMIT,
	TG_SQLITE_ROLLBACK,
	TG_SQLITE_SAVEPOINT,
	TG_SQLITE_RELEASE,
	TG_SQLITE_UNDO,
	TG_SQLITE_VERBS,
};

/* Whose SQL is being compiled. */
enum tg_sqlite_author {
	TG_SQLITE_BY_SERVICE,
	TG_SQLITE_BY_ADMIN,
	TG_SQLITE_BY_US,
};

struct tg_sqlite_session {
	struct tg_session base;
	sqlite3 *db;
	const struct tg_run *current; /* whose deadline holds; may be NULL */
	uint64_t turn_ns; /* how long a statement may keep others waiting */
	uint64_t turn_ends_ns; /* 0 until it has run a while */
	bool in_verb;
	enum tg_sqlite_author author;
	int first_change; /* of the latest SQL: SQLITE_DELETE or the like, or 0 */
	sqlite3_stmt *verbs[TG_SQLITE_VERBS];
};

struct tg_sqlite_statement {
	struct tg_statement base;
	sqlite3_stmt *handle;
	struct tg_value *row;
	int first_change;
	int compilations; /* SQLite's count when the columns were read */
};

static inline struct tg_sqlite_session *tg_sqlite(struct tg_session *session)
{
	return tg_container_of(session, struct tg_sqlite_session, base);
}

static inline struct tg_sqlite_statement *
tg_sqlite_statement(struct tg_statement *statement)
{
	return tg_container_of(statement, struct tg_sqlite_statement, base);
}

/* session.c */

/* Turns the latest failure on db into the engine's. */
int tg_sqlite_fail(const struct tg_sqlite_session *session,
		   struct tg_error *error);

/* Runs a statement of transaction control. */
int tg_sqlite_do(struct tg_sqlite_session *session, enum tg_sqlite_verb verb,
		 struct tg_error *error);

/* Ends the transaction, if one is still open. */
void tg_sqlite_abandon(struct tg_sqlite_session *session);

/* statement.c */

/* Compiles the first statement and moves *sql past it; NULL if there is none. */
int tg_sqlite_compile(struct tg_sqlite_session *session, const char **sql,
		      struct tg_run *run, struct tg_statement **result);
void tg_sqlite_release(struct tg_session *session, struct tg_statement *base);

/* Db2 tells a parent that is missing from one that is still needed. */
int tg_sqlite_fail_foreign_key(struct tg_run *run);

/* Runs run->statement to its end, in whatever transaction is open. */
int tg_sqlite_execute(struct tg_sqlite_session *session, struct tg_run *run);

/* transaction.c */
void tg_sqlite_run(struct tg_session *base, struct tg_run *const *runs,
		   unsigned int count);
int tg_sqlite_script(struct tg_session *base, const char *sql,
		     struct tg_run *run);

#endif /* TG_SQLITE_H */
