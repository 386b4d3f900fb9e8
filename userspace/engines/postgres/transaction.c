// SPDX-License-Identifier: MIT
/*
 * Transactions that have a session to themselves.
 *
 * A statement without rows takes one round trip, with its COMMIT and the
 * cleaning of the session. One with rows takes two, because the sink may refuse
 * them, and then nothing must have been committed.
 */
#include "engines/lexer.h"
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

/* Takes the result of a command that commits; a farewell may follow its work. */
static void tg_pg_take_commit(struct tg_pg_session *session)
{
	if (session->err)
		return;
	tg_pg_skip(session);
	if (session->err == -ECONNRESET)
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

/* Only the simple protocol takes several statements, and it has no pipeline. */
static void tg_pg_send_simple(struct tg_pg_session *session, const char *sql)
{
	if (session->err)
		return;
	session->unsettled = true;
	tg_pg_sent(session, PQsendQuery(session->conn, sql));
}

static void tg_pg_take_script(struct tg_pg_session *session)
{
	struct tg_run *run = session->run;
	PGresult *result;

	PQsetSingleRowMode(session->conn);
	while ((result = tg_pg_take(session))) {
		int64_t changes = 0;

		if (PQresultStatus(result) != PGRES_COMMAND_OK &&
		    PQresultStatus(result) != PGRES_EMPTY_QUERY) {
			struct tg_pg_shape shape;
			int refusal;

			tg_pg_describe_columns(session, result, &shape);
			result = tg_pg_pour(session, &shape, result, &refusal);
			tg_pg_fail(session, refusal);
			tg_pg_shape_free(&shape);
			changes = -1;
		}
		changes = TG_MAX(changes, tg_pg_changes(result));
		if (changes >= 0)
			run->changes = TG_MAX(run->changes, 0) + changes;
		PQclear(result);
	}
	tg_pg_settle(session);
}

/* VACUUM and its kin refuse a transaction, so a lone one runs without. */
static bool tg_pg_needs_autocommit(const char *sql)
{
	static const char *const objects[] = { "DATABASE", "TABLESPACE",
					       "SYSTEM", "SUBSCRIPTION" };
	const struct tg_dialect *dialect = &tidegate_engine.dialect;
	struct tg_str token = tg_next_token(&sql, dialect);
	bool needs = tg_token_is(token, "VACUUM") ||
		     tg_token_is(token, "CLUSTER") ||
		     tg_token_is(token, "REINDEX");

	if (!needs && !tg_token_is(token, "CREATE") &&
	    !tg_token_is(token, "ALTER") && !tg_token_is(token, "DROP"))
		return false;
	token = tg_next_token(&sql, dialect);
	for (size_t i = 0; i < TG_ARRAY_SIZE(objects); i++)
		needs |= tg_str_equal_nocase(token, tg_str(objects[i]));
	for (; token.len && !tg_token_is(token, ";");
	     token = tg_next_token(&sql, dialect))
		needs |= tg_token_is(token, "CONCURRENTLY");
	return needs && !tg_next_token(&sql, dialect).len;
}

int tg_pg_script(struct tg_session *base, const char *sql, struct tg_run *run)
{
	struct tg_pg_session *session = tg_pg(base);
	const bool autocommit = tg_pg_needs_autocommit(sql);

	tg_pg_start(session, run);
	tg_pg_sent(session, PQexitPipelineMode(session->conn));
	if (!autocommit) {
		tg_pg_send_simple(session, "BEGIN");
		tg_pg_settle(session);
	}
	session->in_doubt = autocommit;
	tg_pg_send_simple(session, sql);
	tg_pg_take_script(session);
	if (autocommit || session->err)
		return session->err;

	session->in_doubt = true;
	tg_pg_send_simple(session, "COMMIT");
	tg_pg_take_commit(session);
	return session->err;
}
