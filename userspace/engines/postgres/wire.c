// SPDX-License-Identifier: MIT
/*
 * Exchanges with the server: sending, waiting and cancelling.
 *
 * A cancel travels on another connection and names no statement, so it could
 * hit a later one. A session that has sent one is therefore never used again,
 * and a pipeline, which carries many callers' runs, sends none.
 */
#include <poll.h>
#include <stdlib.h>

#include "engines/errand.h"
#include "engines/postgres/postgres.h"

/* The server ignores a cancel that finds it between two commands. */
#define TG_PG_CANCEL_AGAIN_NS (250 * TG_NS_PER_MS)
#define TG_PG_CANCEL_LIMIT_NS (3 * TG_NS_PER_S)
/* Dropping rows for this long is cheaper than a new connection. */
#define TG_PG_DRAIN_NS (20 * TG_NS_PER_MS)
#define TG_PG_CLEAN_LIMIT_NS (5 * TG_NS_PER_S)
#define TG_PG_QUICK_LIMIT_NS TG_NS_PER_S
/* libpq reads 16 KiB at a time, and a pipeline holds each result whole. */
#define TG_PG_QUICK_READS 64

static const char *const tg_pg_verbs[TG_PG_VERBS] = {
	[TG_PG_BEGIN] = "BEGIN",
	[TG_PG_COMMIT] = "COMMIT",
	[TG_PG_ROLLBACK] = "ROLLBACK",
	[TG_PG_ROLLBACK_AND_CHAIN] = "ROLLBACK AND CHAIN",
	[TG_PG_SET_USER] =
		"SELECT pg_catalog.set_config('tidegate.user', $1, true)",
	[TG_PG_SET_SCHEMA] = "SELECT pg_catalog.set_config('search_path',"
			     " pg_catalog.quote_ident($1), true)",
	/* By the server's clock, which counts neither network nor queues. */
	[TG_PG_WAS_QUICK] =
		"SELECT WHERE pg_catalog.pg_current_xact_id_if_assigned() IS NULL"
		" AND pg_catalog.clock_timestamp() - pg_catalog.now() < '1 ms'",
	[TG_PG_UNLOCK] = "SELECT pg_catalog.pg_advisory_unlock_all()",
	[TG_PG_RESET_SETTINGS] = "RESET ALL",
	[TG_PG_RESET_ROLE_AND_LOCKS] =
		"SELECT pg_catalog.set_config('session_authorization', NULL, false),"
		" pg_catalog.set_config('role', NULL, false),"
		" pg_catalog.pg_advisory_unlock_all()",
	[TG_PG_CLOSE_CURSORS] = "CLOSE ALL",
	[TG_PG_UNLISTEN] = "UNLISTEN *",
	[TG_PG_DISCARD_TEMP] = "DISCARD TEMP",
	[TG_PG_DISCARD_SEQUENCES] = "DISCARD SEQUENCES",
};

#define TG_PG_VERB_NAME(verb) ((const char[]){ 'v', (char)('a' + (verb)), 0 })

struct tg_pg_cancel {
	struct tg_errand errand;
	PGcancel *request;
};

static void tg_pg_cancel_send(struct tg_errand *errand)
{
	char ignored[256];

	PQcancel(tg_container_of(errand, struct tg_pg_cancel, errand)->request,
		 ignored, sizeof(ignored));
}

static void tg_pg_cancel_free(struct tg_errand *errand)
{
	struct tg_pg_cancel *cancel =
		tg_container_of(errand, struct tg_pg_cancel, errand);

	PQfreeCancel(cancel->request);
	free(cancel);
}

static void tg_pg_cancel(struct tg_pg_session *session, uint64_t now_ns)
{
	struct tg_pg_cancel *cancel = tg_zalloc(sizeof(*cancel));
	struct tg_error ignored;

	cancel->errand.work = tg_pg_cancel_send;
	cancel->errand.discard = tg_pg_cancel_free;
	cancel->request = PQgetCancel(session->conn);
	if (!tg_errand_start(&cancel->errand, &ignored))
		tg_errand_leave(&cancel->errand);

	session->base.broken = true;
	session->cancel_ns = now_ns + TG_PG_CANCEL_AGAIN_NS;
	if (!session->give_up_ns)
		session->give_up_ns = now_ns + TG_PG_CANCEL_LIMIT_NS;
}

void tg_pg_fail(struct tg_pg_session *session, int err)
{
	if (session->err || !err)
		return;
	session->err = err;
	if (!session->cancel_ns)
		session->cancel_ns = tg_now_ns() + TG_PG_DRAIN_NS;
}

void tg_pg_lose(struct tg_pg_session *session, int err)
{
	struct tg_error *error = &session->run->error;

	session->lost = true;
	session->base.broken = true;
	if (session->err)
		return;
	if (err == -ECONNRESET && PQstatus(session->conn) == CONNECTION_BAD)
		tg_pg_last_words(session->conn, error);
	else
		tg_error_set(error, "the server does not answer");
	tg_error_prefix(error, "the connection was lost");
	session->err = session->in_doubt ? tg_fail_in_doubt(error) : err;
}

void tg_pg_start(struct tg_pg_session *session, struct tg_run *run)
{
	session->run = run;
	session->statement = NULL;
	session->err = 0;
	session->in_doubt = session->unreplicated = false;
	session->cancel_ns = 0;
	session->give_up_ns = session->base.role == TG_ROLE_QUICK ?
				      tg_now_ns() + TG_PG_QUICK_LIMIT_NS :
				      0;
	if (session->base.broken)
		tg_pg_lose(session, -ECONNRESET);
}

void tg_pg_check_idle(struct tg_pg_session *session)
{
	struct pollfd socket = { PQsocket(session->conn), POLLIN };

	/* All that a server says unasked is goodbye. */
	if (poll(&socket, 1, 0) > 0)
		tg_pg_lose(session, -ECONNRESET);
}

void tg_pg_sent(struct tg_pg_session *session, int sent)
{
	if (!sent)
		tg_pg_lose(session, -ECONNRESET);
}

void tg_pg_prepare_verbs(struct tg_pg_session *session)
{
	for (int verb = 0; verb < TG_PG_VERBS; verb++)
		tg_pg_sent(session,
			   PQsendPrepare(session->conn, TG_PG_VERB_NAME(verb),
					 tg_pg_verbs[verb], 0, NULL));
	tg_pg_sync(session);
	tg_pg_settle(session);
}

void tg_pg_send(struct tg_pg_session *session, enum tg_pg_verb verb,
		const char *argument)
{
	if (!session->err)
		tg_pg_sent(session, PQsendQueryPrepared(session->conn,
							TG_PG_VERB_NAME(verb),
							!!argument, &argument,
							NULL, NULL, 0));
}

void tg_pg_send_sql(struct tg_pg_session *session, const char *sql, int count,
		    const char *const *params)
{
	if (!session->err)
		tg_pg_sent(session,
			   PQsendQueryParams(session->conn, sql, count, NULL,
					     params, NULL, NULL, 0));
}

void tg_pg_sync(struct tg_pg_session *session)
{
	if (session->err)
		return;
	session->unsettled = true;
	tg_pg_sent(session, PQpipelineSync(session->conn));
}

void tg_pg_watch_clock(struct tg_pg_session *session)
{
	const bool shared = session->base.role == TG_ROLE_QUICK;
	const uint64_t now_ns = tg_now_ns();

	if (session->give_up_ns && now_ns >= session->give_up_ns)
		tg_pg_lose(session, shared ? -EXDEV : -ECANCELED);
	else if (!shared &&
		 now_ns >= (session->cancel_ns ?
				    session->cancel_ns :
				    TG_READ_ONCE(session->run->deadline_ns)))
		tg_pg_cancel(session, now_ns);
}

bool tg_pg_read(struct tg_pg_session *session)
{
	PGconn *conn = session->conn;
	struct pollfd socket = { PQsocket(conn), POLLIN };

	if (PQflush(conn))
		socket.events |= POLLOUT;
	if (poll(&socket, 1, TG_DEADLINE_POLL_MS) > 0 || socket.fd < 0)
		tg_pg_sent(session, PQconsumeInput(conn));
	return socket.revents & POLLIN;
}

bool tg_pg_wait(struct tg_pg_session *session)
{
	unsigned int reads = 0;

	while (!session->lost && PQisBusy(session->conn)) {
		reads += tg_pg_read(session);
		if (session->base.role == TG_ROLE_QUICK &&
		    reads > TG_PG_QUICK_READS)
			tg_pg_lose(session, -EXDEV);
		if (!session->lost)
			tg_pg_watch_clock(session);
	}
	return !session->lost;
}

/* NULL for the sync, for an error, and for what an error made the server skip. */
static PGresult *tg_pg_next(struct tg_pg_session *session)
{
	PGresult *result = tg_pg_wait(session) ? PQgetResult(session->conn) :
						 NULL;
	const ExecStatusType status = PQresultStatus(result);

	if (status == PGRES_SINGLE_TUPLE)
		return result;
	if (!result || status == PGRES_PIPELINE_SYNC) {
		session->unsettled = false;
		PQclear(result);
		return NULL;
	}

	if (status == PGRES_FATAL_ERROR && !session->err)
		tg_pg_fail(session, tg_pg_explain(session, result));
	if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT) {
		tg_pg_fail(session,
			   tg_sql_fail(&session->run->error, "0A000",
				       "COPY cannot reach a client from here"));
		tg_pg_lose(session, -ECONNRESET);
	}
	/* In a pipeline, a NULL follows the last result of each command. */
	if (!session->lost && PQpipelineStatus(session->conn))
		PQclear(PQgetResult(session->conn));
	if (!session->err)
		return result;
	PQclear(result);
	return NULL;
}

PGresult *tg_pg_take(struct tg_pg_session *session)
{
	return session->err ? NULL : tg_pg_next(session);
}

int tg_pg_settle(struct tg_pg_session *session)
{
	while (session->unsettled)
		PQclear(tg_pg_next(session));
	return session->err;
}

PGresult *tg_pg_ask(struct tg_pg_session *session, const char *sql, int count,
		    const char *const *params)
{
	PGresult *result;

	tg_pg_send_sql(session, sql, count, params);
	tg_pg_sync(session);
	result = tg_pg_take(session);
	if (!tg_pg_settle(session))
		return result;
	PQclear(result);
	return NULL;
}

void tg_pg_send_reset(struct tg_pg_session *session)
{
	for (int verb = TG_PG_RESET_SETTINGS; verb < TG_PG_VERBS; verb++)
		tg_pg_send(session, verb, NULL);
}

void tg_pg_roll_back(struct tg_pg_session *session, bool reset)
{
	struct tg_run run = { .deadline_ns = tg_now_ns() +
					     TG_PG_CLEAN_LIMIT_NS };

	tg_pg_start(session, &run);
	if (PQtransactionStatus(session->conn) != PQTRANS_IDLE)
		tg_pg_send(session, TG_PG_ROLLBACK, NULL);
	if (reset)
		tg_pg_send_reset(session);
	tg_pg_sync(session);
	if (tg_pg_settle(session))
		session->base.broken = true;
	session->run = NULL;
}
