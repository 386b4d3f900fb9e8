// SPDX-License-Identifier: MIT
/* An administrator's statements, as one transaction. */
#include "engines/lexer.h"
#include "engines/postgres/postgres.h"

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

/* A COMMIT is harmless at the very end, and END also closes BEGIN ATOMIC. */
static bool tg_pg_ends_transaction_early(const char *sql)
{
	const struct tg_dialect *dialect = &tidegate_engine.dialect;
	bool starts = true, atomic = false, committed = false, undone = false;
	struct tg_str token;

	while ((token = tg_next_token(&sql, dialect)).len) {
		if (tg_token_is(token, ";")) {
			if (undone)
				break;
			starts = true;
			continue;
		}
		if (starts && committed)
			return true;
		if (starts) {
			committed = tg_token_is(token, "COMMIT") ||
				    (tg_token_is(token, "END") && !atomic);
			undone = tg_token_is(token, "ROLLBACK") ||
				 tg_token_is(token, "ABORT");
			atomic &= !tg_token_is(token, "END");
		}
		atomic |= tg_token_is(token, "ATOMIC");
		undone &= !tg_token_is(token, "TO");
		starts = false;
	}
	return undone;
}

int tg_pg_script(struct tg_session *base, const char *sql, struct tg_run *run)
{
	struct tg_pg_session *session = tg_pg(base);
	const bool autocommit = tg_pg_needs_autocommit(sql);

	if (tg_pg_ends_transaction_early(sql))
		return tg_sql_fail(
			&run->error, "2D000",
			"a script is one transaction; leave out its COMMIT or ROLLBACK");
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
