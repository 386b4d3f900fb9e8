// SPDX-License-Identifier: MIT
/*
 * CALL. The server answers with one row, which has the OUT and INOUT arguments.
 * Those that are cursors become result sets.
 */
#include <ctype.h>
#include <stdlib.h>

#include "engines/invocation.h"
#include "engines/postgres/postgres.h"

#define TG_PG_REFCURSOR 1790

/*
 * The name and the mode of each argument. Among overloads, the one whose
 * outputs have the types $3 and which is nearest to $4 arguments.
 */
static const char tg_pg_declaration[] =
	"SELECT a.name, a.mode FROM (SELECT proargnames, proargmodes"
	" FROM pg_catalog.pg_proc p WHERE prokind = 'p' AND proname = $2"
	" AND CASE $1 WHEN '' THEN pg_catalog.pg_function_is_visible(p.oid)"
	"  ELSE pronamespace = (SELECT oid FROM pg_catalog.pg_namespace"
	"   WHERE nspname = $1) END"
	" AND pg_catalog.cardinality(proargmodes) >= $4"
	" AND pg_catalog.cardinality($3::pg_catalog.oid[]) = (SELECT pg_catalog.count(*)"
	"  FROM unnest(proargmodes) m WHERE m IN ('o', 'b'))"
	" ORDER BY $3 <> ARRAY(SELECT t FROM unnest(proallargtypes, proargmodes)"
	"  u(t, m) WHERE m IN ('o', 'b')), pg_catalog.cardinality(proargmodes)"
	" LIMIT 1) p, unnest(proargnames, proargmodes) WITH ORDINALITY"
	" a(name, mode, position) ORDER BY position";

static PGresult *tg_pg_find_declaration(struct tg_pg_session *session,
					const struct tg_invocation *call,
					const PGresult *description)
{
	char *schema = tg_name_dup(call->schema, tolower);
	char *name = tg_name_dup(call->procedure, tolower);
	struct tg_buf types = { 0 }, count = { 0 };
	PGresult *declaration;

	for (int i = 0; i < PQnfields(description); i++)
		tg_buf_printf(&types, "%c%u", i ? ',' : '{',
			      PQftype(description, i));
	tg_buf_add_char(&types, '}');
	tg_buf_printf(&count, "%u", call->count);
	declaration = tg_pg_ask(session, tg_pg_declaration, 4,
				(const char *[]){ schema, name,
						  tg_buf_cstr(&types),
						  tg_buf_cstr(&count) });
	tg_buf_free(&types);
	tg_buf_free(&count);
	free(schema);
	free(name);
	return declaration;
}

static void tg_pg_match_outputs(struct tg_pg_statement *statement,
				const struct tg_invocation *call,
				const PGresult *declaration)
{
	struct tg_pg_output *output = statement->outputs;

	for (int i = 0; i < PQntuples(declaration); i++) {
		const char mode = PQgetvalue(declaration, i, 1)[0];

		if (mode != 'o' && mode != 'b')
			continue;
		output->marker = tg_invocation_marker(
			call, i, PQgetvalue(declaration, i, 0), tolower);
		if (output->marker >= 0)
			statement->params.fields[output->marker].direction =
				mode == 'o' || output->cursor ? TG_PARAM_OUT :
								TG_PARAM_INOUT;
		output++;
	}
}

void tg_pg_describe_call(struct tg_pg_session *session,
			 struct tg_pg_statement *statement, const char *sql,
			 const PGresult *description)
{
	const int count = PQnfields(description);
	struct tg_invocation call;
	PGresult *declaration;

	statement->is_stable = false;
	statement->outputs = tg_zalloc(count * sizeof(*statement->outputs));
	for (int i = 0; i < count; i++)
		statement->outputs[i].cursor = PQftype(description, i) ==
					       TG_PG_REFCURSOR;
	if (!count)
		return;

	tg_invocation_parse(&call, sql, &tidegate_engine.dialect);
	declaration = tg_pg_find_declaration(session, &call, description);
	if (PQntuples(declaration))
		tg_pg_match_outputs(statement, &call, declaration);
	else if (declaration)
		tg_pg_fail(session,
			   tg_sql_fail(&session->run->error, "42883",
				       "cannot tell which procedure %.*s is",
				       TG_STR_ARG(call.procedure)));
	PQclear(declaration);
	free(call.arguments);
}

static void tg_pg_fetch_cursor(struct tg_pg_session *session, const char *name)
{
	char *quoted = PQescapeIdentifier(session->conn, name, strlen(name));
	struct tg_buf sql = { 0 };
	struct tg_pg_shape shape;
	PGresult *description;
	int refusal;

	tg_pg_sent(session, PQsendDescribePortal(session->conn, name));
	tg_pg_sync(session);
	description = tg_pg_take(session);
	tg_pg_settle(session);
	tg_pg_describe_columns(session, description, &shape);
	PQclear(description);

	tg_buf_printf(&sql, "FETCH ALL FROM %s", quoted ? quoted : "");
	tg_pg_send_sql(session, tg_buf_cstr(&sql), 0, NULL);
	tg_pg_sync(session);
	PQsetSingleRowMode(session->conn);
	PQclear(tg_pg_pour(session, &shape, tg_pg_take(session), &refusal));
	tg_pg_fail(session, refusal);
	tg_pg_settle(session);

	tg_pg_shape_free(&shape);
	tg_buf_free(&sql);
	PQfreemem(quoted);
}

void tg_pg_deliver_call(struct tg_pg_session *session, const PGresult *result)
{
	struct tg_pg_statement *statement = session->statement;
	const struct tg_pg_output *outputs = statement->outputs;
	struct tg_pg_shape *row = &statement->columns;
	struct tg_value *markers = statement->params.values;
	struct tg_run *run = session->run;

	if (!session->err)
		tg_pg_fail(session,
			   tg_pg_decode_row(row, result, 0, &run->error));
	if (session->err)
		return;
	for (unsigned int i = 0; i < row->count; i++)
		if (outputs[i].marker >= 0)
			markers[outputs[i].marker] = row->values[i];
	tg_pg_fail(session,
		   run->sink->outputs(run->sink, markers, &run->error));

	for (unsigned int i = 0; !session->err && i < row->count; i++)
		if (outputs[i].cursor && row->values[i].type == TG_VALUE_TEXT)
			tg_pg_fetch_cursor(session, row->values[i].bytes.data);
}
