// SPDX-License-Identifier: MIT
/* COPY for nicknames. libpq does not allow it in a pipeline. */
#include "engines/postgres/postgres.h"

#define TG_PG_COPY_DONE (-1)

static void tg_pg_copy_rows(struct tg_pg_session *session,
			    struct tg_copy_sink *sink)
{
	while (!session->lost) {
		char *data;
		const int len = PQgetCopyData(session->conn, &data, true);

		if (len < 0) {
			tg_pg_sent(session, len == TG_PG_COPY_DONE);
			return;
		}
		if (!len) {
			tg_pg_read(session);
			if (!session->lost)
				tg_pg_watch_clock(session);
			continue;
		}
		if (!session->err)
			tg_pg_fail(session,
				   sink->take(sink,
					      (struct tg_str){ data, len },
					      &session->run->error));
		PQfreemem(data);
	}
}

int tg_pg_copy(struct tg_session *base, const char *sql, struct tg_run *run,
	       struct tg_copy_sink *sink)
{
	struct tg_pg_session *session = tg_pg(base);
	PGconn *conn = session->conn;
	PGresult *result;

	tg_pg_start(session, run);
	if (!session->err)
		tg_pg_sent(session,
			   PQexitPipelineMode(conn) && PQsendQuery(conn, sql));
	while (!session->lost && tg_pg_wait(session) &&
	       (result = PQgetResult(conn))) {
		if (PQresultStatus(result) == PGRES_COPY_OUT)
			tg_pg_copy_rows(session, sink);
		else if (PQresultStatus(result) == PGRES_FATAL_ERROR &&
			 !session->err)
			tg_pg_fail(session, tg_pg_explain(session, result));
		PQclear(result);
	}
	if (!session->lost)
		tg_pg_sent(session, PQstatus(conn) == CONNECTION_OK &&
					    PQenterPipelineMode(conn));
	session->run = NULL;
	return session->err;
}

void tg_pg_copy_end(struct tg_session *base)
{
	tg_pg_roll_back(tg_pg(base), true);
}
