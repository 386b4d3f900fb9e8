// SPDX-License-Identifier: MIT
/* One run of a statement, in whatever transaction is open. */
#include <stdlib.h>

#include "engines/lexer.h"
#include "engines/postgres/postgres.h"

unsigned int tg_pg_send_settings(struct tg_pg_session *session,
				 const struct tg_run *run)
{
	if (run->user)
		tg_pg_send(session, TG_PG_SET_USER, run->user);
	if (run->schema)
		tg_pg_send(session, TG_PG_SET_SCHEMA, run->schema);
	return !!run->user + !!run->schema;
}

unsigned int tg_pg_send_run(struct tg_pg_session *session,
			    const struct tg_run *run, bool guarded)
{
	const struct tg_pg_statement *statement =
		tg_pg_statement(run->statement);
	const unsigned int settings = tg_pg_send_settings(session, run);
	const bool tables = guarded && statement->guard[0];
	const bool routines = guarded && statement->routine_guard[0];

	if (tables && !session->err)
		tg_pg_sent(session, PQsendDescribePrepared(session->conn,
							   statement->guard));
	if (routines && !session->err)
		tg_pg_sent(session,
			   PQsendQueryPrepared(session->conn,
					       statement->routine_guard, 0,
					       NULL, NULL, NULL, 0));
	if (!session->err)
		tg_pg_sent(session,
			   PQsendQueryPrepared(session->conn, statement->name,
					       (int)statement->params.count,
					       statement->values,
					       statement->lengths,
					       statement->formats, 0));
	return settings + tables + routines;
}

static int tg_pg_pour_some(struct tg_pg_shape *shape, const PGresult *result,
			   struct tg_run *run)
{
	const int rows = PQntuples(result);
	int err = 0;

	for (int row = 0; !err && row < rows; row++) {
		err = tg_pg_decode_row(shape, result, row, &run->error);
		if (!err)
			err = run->sink->row(run->sink, shape->values,
					     &run->error);
	}
	return err;
}

PGresult *tg_pg_pour(struct tg_pg_session *session, struct tg_pg_shape *shape,
		     PGresult *result, int *refusal)
{
	struct tg_run *run = session->run;

	*refusal = result ? run->sink->begin(run->sink, shape->fields,
					     shape->count, &run->error) :
			    0;
	while (!*refusal && result) {
		*refusal = tg_pg_pour_some(shape, result, run);
		if (*refusal || PQresultStatus(result) != PGRES_SINGLE_TUPLE)
			break;
		PQclear(result);
		result = tg_pg_take(session);
	}
	for (unsigned int i = 0; i < shape->count; i++)
		tg_buf_reset(&shape->codecs[i].scratch, TG_PG_KEPT_BYTES);
	return result;
}

int64_t tg_pg_changes(PGresult *result)
{
	const struct tg_str tag = tg_word_at(result ? PQcmdStatus(result) : "");

	if (tg_token_is(tag, "INSERT") || tg_token_is(tag, "UPDATE") ||
	    tg_token_is(tag, "DELETE") || tg_token_is(tag, "MERGE"))
		return strtoll(PQcmdTuples(result), NULL, 10);
	return tg_token_is(tag, "TRUNCATE") ? 0 : -1;
}

int tg_pg_take_run(struct tg_pg_session *session)
{
	struct tg_pg_shape *shape = &session->statement->columns;
	PGresult *result;
	int refusal = 0;

	if (shape->count && session->base.role != TG_ROLE_QUICK)
		PQsetSingleRowMode(session->conn);
	result = tg_pg_take(session);
	if (shape->count)
		result = tg_pg_pour(session, shape, result, &refusal);
	session->run->changes = tg_pg_changes(result);
	PQclear(result);
	return refusal;
}
