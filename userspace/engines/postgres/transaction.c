// SPDX-License-Identifier: MIT
/*
 * Transactions that have a session to themselves.
 *
 * A statement without rows takes one round trip, with its COMMIT and the
 * cleaning of the session. One with rows takes two, because the sink may refuse
 * them, and then nothing must have been committed.
 */
#include "engines/postgres/postgres.h"

static void tg_pg_send_commit(struct tg_pg_session *session)
{
	tg_pg_send(session, TG_PG_COMMIT, NULL);
	/* Only afterwards: deferred triggers need the caller's settings. */
	tg_pg_send_reset(session);
	session->in_doubt = !session->err;
	tg_pg_sync(session);
}

/* After a round trip that has left the transaction open. */
static void tg_pg_send_late_commit(struct tg_pg_session *session)
{
	if (tg_run_overdue(session->run))
		tg_pg_fail(session, -ECANCELED);
	tg_pg_send_commit(session);
}

/* A farewell may follow the work of a commit. */
void tg_pg_take_commit(struct tg_pg_session *session)
{
	if (session->err)
		return;
	tg_pg_skip(session);
	if (session->unreplicated)
		tg_error_set(&session->run->error,
			     "the synchronous standby has not confirmed it");
	if (session->err == -ECONNRESET || session->unreplicated)
		session->err = tg_fail_in_doubt(&session->run->error);
}

static void tg_pg_change(struct tg_pg_session *session, unsigned int before)
{
	tg_pg_send_commit(session);
	while (before--)
		tg_pg_skip(session);
	tg_pg_fail(session, tg_pg_take_run(session));
}

static void tg_pg_call(struct tg_pg_session *session, unsigned int before)
{
	PGresult *outputs;

	tg_pg_sync(session);
	while (before--)
		tg_pg_skip(session);
	outputs = tg_pg_take(session);
	tg_pg_settle(session);
	tg_pg_deliver_call(session, outputs);
	PQclear(outputs);
	tg_pg_send_late_commit(session);
}

static void tg_pg_query(struct tg_pg_session *session, unsigned int before)
{
	struct tg_pg_statement *statement = session->statement;
	/*
	 * A pipeline rolls back, which would lose what a volatile function does
	 * without writing, such as NOTIFY.
	 */
	const bool candidate = statement->is_stable &&
			       !tg_pg_is_barred(statement->bar) &&
			       !tg_pg_is_barred(&session->source->no_pipeline);
	PGresult *verdict;

	if (candidate)
		tg_pg_send(session, TG_PG_WAS_QUICK, NULL);
	tg_pg_sync(session);
	while (before--)
		tg_pg_skip(session);
	tg_pg_fail(session, tg_pg_take_run(session));

	verdict = candidate ? tg_pg_take(session) : NULL;
	statement->base.read_only = PQntuples(verdict) &&
				    session->run->changes < 0;
	PQclear(verdict);
	tg_pg_settle(session);
	tg_pg_send_late_commit(session);
}

int tg_pg_transact(struct tg_pg_session *session, struct tg_run *run)
{
	struct tg_pg_statement *statement = tg_pg_statement(run->statement);
	int err = tg_run_overdue(run) ? -ECANCELED : tg_pg_bind(session, run);
	unsigned int before;

	if (err)
		return err;
	tg_pg_start(session, run);
	session->statement = statement;
	tg_pg_check_idle(session);
	if (statement->outputs && !statement->columns.count)
		tg_pg_deliver_call(session, NULL);
	tg_pg_send(session, TG_PG_BEGIN, NULL);
	before = 1 + tg_pg_send_run(session, run, true);

	if (!statement->columns.count)
		tg_pg_change(session, before);
	else if (statement->outputs)
		tg_pg_call(session, before);
	else
		tg_pg_query(session, before);
	tg_pg_take_commit(session);
	err = session->err;

	if (tg_pg_settle(session) && !err)
		session->base.broken = true;
	if (err)
		tg_pg_roll_back(session, true);
	return err;
}

int tg_pg_run_plain(struct tg_pg_session *session, struct tg_run *run)
{
	const int err = tg_pg_bind(session, run);

	if (err)
		return err;
	tg_pg_start(session, run);
	session->statement = tg_pg_statement(run->statement);
	tg_pg_check_idle(session);
	tg_pg_send_run(session, run, false);
	session->in_doubt = !session->err && !run->statement->column_count;
	tg_pg_sync(session);
	tg_pg_fail(session, tg_pg_take_run(session));
	return tg_pg_settle(session);
}
