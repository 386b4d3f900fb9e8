// SPDX-License-Identifier: MIT
/*
 * Prepared statements.
 *
 * The server fixes the type of each parameter for good. After an ALTER TABLE
 * from date to timestamp it would go on dropping the time of day, with no
 * error. It does complain when a statement's columns change. So a statement
 * with parameters gets a guard, SELECT * FROM all of its tables, which never
 * runs but is described before each use. One that names routines gets another,
 * which runs, and fails once any of those has changed.
 */
#include <stdio.h>
#include <stdlib.h>

#include "engines/lexer.h"
#include "engines/postgres/postgres.h"

/*
 * Gives the text of the guard, from the locks that parsing has just taken, and
 * whether no word of the statement, its views or its policies is the name of a
 * volatile function; then the text of the guard of its routines.
 */
static const char tg_pg_survey[] =
	"WITH used AS (SELECT * FROM pg_catalog.pg_class WHERE oid = ANY (ARRAY("
	"  SELECT relation FROM pg_catalog.pg_lock_status()"
	"  WHERE pid = pg_catalog.pg_backend_pid() AND relation >= 16384))),"
	" texts(sql) AS (SELECT $1::text UNION ALL SELECT pg_catalog.lower($1)"
	"  UNION ALL SELECT pg_catalog.pg_get_viewdef(oid) FROM used"
	"   WHERE relkind = 'v'"
	"  UNION ALL SELECT pg_catalog.pg_get_expr(polqual, polrelid)"
	"   FROM pg_catalog.pg_policy JOIN used ON used.oid = polrelid),"
	" named AS (SELECT oid, xmin AS made, proname, provolatile"
	"  FROM pg_catalog.pg_proc WHERE proname = ANY (ARRAY("
	"   SELECT pg_catalog.regexp_split_to_table(sql, '[^\\w$]+')"
	"    ::pg_catalog.name FROM texts)))"
	"SELECT (SELECT 'SELECT * FROM ' || pg_catalog.string_agg("
	"   oid::pg_catalog.regclass || ' t' || oid, ', ')"
	"  FROM used WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"
	"  AND pg_catalog.has_schema_privilege(relnamespace, 'USAGE')"
	"  HAVING pg_catalog.sum(relnatts) <= 1664),"
	" NOT EXISTS (SELECT FROM named WHERE provolatile = 'v'),"
	" (SELECT pg_catalog.format($$SELECT (CASE"
	"   pg_catalog.sum(xmin::text::int8) WHEN %s THEN 'pg_catalog.pg_proc'"
	"   ELSE '\"a routine has changed\"' END)::text::pg_catalog.regclass"
	"   FROM pg_catalog.pg_proc WHERE proname = ANY (%L) AND oid >= 16384$$,"
	"   pg_catalog.sum(made::text::int8), pg_catalog.array_agg(proname))"
	"  FROM named WHERE oid >= 16384 HAVING pg_catalog.count(*) > 0)";

static void tg_pg_retire(struct tg_pg_session *session, const char *name)
{
	if (name[0])
		tg_buf_add(&session->retired,
			   (struct tg_str){ name, strlen(name) + 1 });
}

/* Until the next statement is prepared, the old ones cost no more than before. */
static void tg_pg_deallocate(struct tg_pg_session *session)
{
	const struct tg_buf *names = &session->retired;
	char sql[sizeof("DEALLOCATE ") + TG_PG_NAME_SIZE];

	if (!names->len)
		return;
	for (size_t at = 0; at < names->len;
	     at += strlen(names->data + at) + 1) {
		snprintf(sql, sizeof(sql), "DEALLOCATE %s", names->data + at);
		tg_pg_send_sql(session, sql, 0, NULL);
	}
	tg_buf_free(&session->retired);
	tg_pg_sync(session);
	tg_pg_settle(session);
}

/* Names the statement, and returns its description, if the server takes it. */
static PGresult *tg_pg_parse(struct tg_pg_session *session, const char *sql,
			     unsigned int results_before, char *name)
{
	char fresh[TG_PG_NAME_SIZE];
	PGresult *description;

	if (session->err)
		return NULL;
	snprintf(fresh, sizeof(fresh), "s%ju", (uintmax_t)session->names++);
	tg_pg_sent(session,
		   PQsendPrepare(session->conn, fresh, sql, 0, NULL) &&
			   PQsendDescribePrepared(session->conn, fresh));
	tg_pg_sync(session);

	for (unsigned int i = 0; i <= results_before; i++)
		tg_pg_skip(session);
	if (!session->err)
		memcpy(name, fresh, sizeof(fresh));
	description = tg_pg_take(session);
	tg_pg_settle(session);
	return description;
}

static void tg_pg_study(struct tg_pg_session *session,
			struct tg_pg_statement *statement, const char *sql,
			const PGresult *description)
{
	const struct tg_str verb = tg_first_word(sql, &tidegate_engine.dialect);
	PGresult *survey = tg_pg_ask(session, tg_pg_survey, 1, &sql);

	if (!survey)
		return;
	statement->deletes = tg_token_is(verb, "DELETE");
	statement->is_stable = PQgetvalue(survey, 0, 1)[0] == 't';
	if (statement->params.count && !PQgetisnull(survey, 0, 0))
		PQclear(tg_pg_parse(session, PQgetvalue(survey, 0, 0), 0,
				    statement->guard));
	if (!PQgetisnull(survey, 0, 2))
		PQclear(tg_pg_parse(session, PQgetvalue(survey, 0, 2), 0,
				    statement->routine_guard));
	PQclear(survey);
	if (tg_token_is(verb, "CALL"))
		tg_pg_describe_call(session, statement, sql, description);
}

/* A service's takes a transaction, so that no table changes meanwhile. */
static int tg_pg_compile(struct tg_pg_session *session,
			 struct tg_pg_statement *statement, const char *sql)
{
	const bool service = session->base.role != TG_ROLE_PLAIN;
	unsigned int before = 0;
	PGresult *description;
	int err;

	tg_pg_deallocate(session);
	if (service) {
		tg_pg_send(session, TG_PG_BEGIN, NULL);
		before = 1 + tg_pg_send_settings(session, session->run);
	}
	description = tg_pg_parse(session, sql, before, statement->name);
	tg_pg_describe_params(session, description, &statement->params);
	tg_pg_describe_columns(session, description, &statement->columns);
	if (service)
		tg_pg_study(session, statement, sql, description);
	PQclear(description);

	err = session->err;
	if (service)
		tg_pg_roll_back(session, false);
	return err;
}

int tg_pg_prepare(struct tg_session *base, const char *sql, struct tg_run *run,
		  struct tg_statement **result)
{
	struct tg_pg_session *session = tg_pg(base);
	struct tg_pg_bar *bar = tg_pg_bar(session->source, sql);
	struct tg_pg_statement *statement;
	unsigned int count;
	int err;

	if (base->role == TG_ROLE_QUICK && tg_pg_is_barred(bar))
		return -EXDEV;
	statement = tg_zalloc(sizeof(*statement));
	tg_pg_start(session, run);
	err = tg_pg_compile(session, statement, sql);
	if (err == -EXDEV)
		tg_pg_bar_raise(bar);
	if (err) {
		tg_pg_release(base, &statement->base);
		return err;
	}

	count = statement->params.count;
	statement->values = tg_zalloc(count * sizeof(*statement->values));
	statement->lengths = tg_zalloc(count * sizeof(*statement->lengths));
	statement->formats = tg_zalloc(count * sizeof(*statement->formats));
	statement->bar = bar;
	statement->prepared_ns = tg_now_ns();
	statement->base.params = statement->params.fields;
	statement->base.param_count = count;
	if (!statement->outputs) {
		statement->base.columns = statement->columns.fields;
		statement->base.column_count = statement->columns.count;
	}
	*result = &statement->base;
	return 0;
}

void tg_pg_release(struct tg_session *session, struct tg_statement *base)
{
	struct tg_pg_statement *statement = tg_pg_statement(base);

	tg_pg_retire(tg_pg(session), statement->name);
	tg_pg_retire(tg_pg(session), statement->guard);
	tg_pg_retire(tg_pg(session), statement->routine_guard);
	tg_pg_shape_free(&statement->params);
	tg_pg_shape_free(&statement->columns);
	free(statement->outputs);
	free(statement->values);
	free(statement->lengths);
	free(statement->formats);
	free(statement);
}
