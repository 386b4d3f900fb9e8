// SPDX-License-Identifier: MIT
/*
 * SQLite transactions. A batch shares one, which saves reads their locking
 * calls and changes their fsync, yet each run must fare as it would alone.
 */
#include "engines/sqlite/sqlite.h"

/* How long one statement may hold up an event loop, and a group's answers. */
#define TG_SQLITE_QUICK_TURN_NS TG_NS_PER_MS
#define TG_SQLITE_GROUP_TURN_NS (50 * TG_NS_PER_MS)

static void tg_sqlite_read_batch(struct tg_sqlite_session *session,
				 struct tg_run *const *runs, unsigned int count)
{
	const struct tg_statement *slow = NULL;
	struct tg_error ignored;

	/* Without the shared transaction, each statement makes its own. */
	if (count > 1)
		tg_sqlite_do(session, TG_SQLITE_BEGIN_READ, &ignored);
	for (unsigned int i = 0; i < count; i++) {
		struct tg_run *run = runs[i];

		run->status = run->statement->read_only &&
					      run->statement != slow ?
				      tg_sqlite_execute(session, run) :
				      -EXDEV;
		if (run->status == -EXDEV)
			slow = run->statement;
	}
	tg_sqlite_abandon(session);
}

/* Left to COMMIT, this would fail the group, or be mended by a later run. */
static int tg_sqlite_check_deferred(struct tg_sqlite_session *session,
				    struct tg_run *run)
{
	int violated, peak;

	sqlite3_db_status(session->db, SQLITE_DBSTATUS_DEFERRED_FKS, &violated,
			  &peak, false);
	return violated ? tg_sqlite_fail_foreign_key(run) : 0;
}

/*
 * Runs one change under a savepoint. Returns false if it took the whole
 * transaction with it, as OR ROLLBACK, an interrupt and a full disk do.
 */
static bool tg_sqlite_change(struct tg_sqlite_session *session,
			     struct tg_run *run)
{
	struct tg_error ignored;

	/* The group may have waited for the lock by another's deadline. */
	if (tg_run_overdue(run)) {
		run->status = -ECANCELED;
		return true;
	}
	sqlite3_set_last_insert_rowid(session->db, 0);
	run->status = tg_sqlite_do(session, TG_SQLITE_SAVEPOINT, &run->error);
	if (run->status)
		return false;

	run->status = tg_sqlite_execute(session, run);
	if (!run->status)
		run->status = tg_sqlite_check_deferred(session, run);
	if (!run->status) {
		run->status = tg_sqlite_do(session, TG_SQLITE_RELEASE,
					   &run->error);
		return !run->status;
	}
	return !sqlite3_get_autocommit(session->db) &&
	       !tg_sqlite_do(session, TG_SQLITE_UNDO, &ignored) &&
	       !tg_sqlite_do(session, TG_SQLITE_RELEASE, &ignored);
}

/* Waits for the write lock, for as long as run may. */
static int tg_sqlite_begin(struct tg_sqlite_session *session,
			   struct tg_run *run)
{
	int err;

	if (tg_run_overdue(run))
		return -ECANCELED;
	session->current = run;
	err = tg_sqlite_do(session, TG_SQLITE_BEGIN_WRITE, &run->error);
	session->current = NULL;
	return err;
}

static void tg_sqlite_write_alone(struct tg_sqlite_session *session,
				  struct tg_run *run)
{
	run->sink->rewind(run->sink);
	run->status = tg_sqlite_begin(session, run);
	if (!run->status && tg_sqlite_change(session, run) && !run->status)
		run->status = tg_sqlite_do(session, TG_SQLITE_COMMIT,
					   &run->error);
	tg_sqlite_abandon(session);
}

/* Returns how many runs, from the first on, have their final status. */
static unsigned int tg_sqlite_write_group(struct tg_sqlite_session *session,
					  struct tg_run *const *runs,
					  unsigned int count)
{
	unsigned int done = 0;
	struct tg_error ignored;

	runs[0]->status = tg_sqlite_begin(session, runs[0]);
	if (runs[0]->status == -ECANCELED)
		return 1;
	if (runs[0]->status) {
		for (unsigned int i = 1; i < count; i++) {
			runs[i]->status = runs[0]->status;
			runs[i]->error = runs[0]->error;
		}
		return count;
	}

	while (done < count && tg_sqlite_change(session, runs[done]))
		done++;
	if (done == count && !tg_sqlite_do(session, TG_SQLITE_COMMIT, &ignored))
		return count;

	/*
	 * The group is lost. Its failures run again too: they may have been
	 * caused by a row that is now gone.
	 */
	tg_sqlite_abandon(session);
	done = TG_MIN(done + 1, count);
	for (unsigned int i = 0; i < done; i++)
		if (runs[i]->status != -EXDEV)
			tg_sqlite_write_alone(session, runs[i]);
	return done;
}

void tg_sqlite_run(struct tg_session *base, struct tg_run *const *runs,
		   unsigned int count)
{
	struct tg_sqlite_session *session = tg_sqlite(base);

	switch (base->role) {
	case TG_ROLE_WORKER:
		tg_sqlite_read_batch(session, runs, count);
		break;
	case TG_ROLE_QUICK:
		session->turn_ns = TG_SQLITE_QUICK_TURN_NS;
		tg_sqlite_read_batch(session, runs, count);
		break;
	case TG_ROLE_WRITER:
		session->turn_ns = count > 1 ? TG_SQLITE_GROUP_TURN_NS : 0;
		for (unsigned int done = 0; done < count;)
			done += tg_sqlite_write_group(session, runs + done,
						      count - done);
		break;
	case TG_ROLE_PLAIN:
		for (unsigned int i = 0; i < count; i++)
			runs[i]->status = tg_sqlite_execute(session, runs[i]);
		break;
	}
}

/* The transaction starts with the first change: VACUUM and pragmas want none. */
static int tg_sqlite_script_step(struct tg_sqlite_session *session,
				 struct tg_run *run)
{
	const bool writes = !run->statement->read_only;
	int err = 0;

	if (run->statement->param_count)
		return tg_sql_fail(&run->error, "42610",
				   "only a service can have parameters");
	if (writes && session->base.role != TG_ROLE_WRITER)
		return -EXDEV;
	if (writes && session->first_change &&
	    sqlite3_get_autocommit(session->db))
		err = tg_sqlite_begin(session, run);
	return err ? err : tg_sqlite_execute(session, run);
}

int tg_sqlite_script(struct tg_session *base, const char *sql,
		     struct tg_run *run)
{
	struct tg_sqlite_session *session = tg_sqlite(base);
	int err;

	session->author = TG_SQLITE_BY_ADMIN;
	while (!(err = tg_sqlite_compile(session, &sql, run,
					 &run->statement)) &&
	       run->statement) {
		err = tg_sqlite_script_step(session, run);
		tg_sqlite_release(base, run->statement);
		if (err)
			break;
	}
	run->statement = NULL;
	run->changes = base->role == TG_ROLE_WRITER ?
			       sqlite3_total_changes64(session->db) :
			       -1;
	if (!err && !sqlite3_get_autocommit(session->db))
		err = tg_sqlite_do(session, TG_SQLITE_COMMIT, &run->error);
	tg_sqlite_abandon(session);
	return err;
}
