// SPDX-License-Identifier: MIT
/* What the server's errors mean. It may speak any language, so codes decide. */
#include <ctype.h>
#include <stdio.h>

#include "engines/postgres/postgres.h"

/* Bad input must not make a statement be prepared more often than this. */
#define TG_PG_FRESH_NS TG_NS_PER_S

void tg_pg_last_words(const PGconn *conn, struct tg_error *error)
{
	struct tg_str rest = tg_str(PQerrorMessage(conn));
	size_t len = 0;

	error->text[0] = '\0';
	while (rest.len && len < sizeof(error->text)) {
		const struct tg_str line = tg_str_cut(&rest, '\n');

		/* Indented lines are hints for someone at a terminal. */
		if (line.len && !isspace((unsigned char)line.data[0]))
			len += snprintf(error->text + len,
					sizeof(error->text) - len, "%s%.*s",
					len ? "; " : "", (int)line.len,
					line.data);
	}
}

static const char *tg_pg_field(const PGresult *result, int code)
{
	const char *text = PQresultErrorField(result, code);

	return text ? text : "";
}

static bool tg_pg_state_is(const char *state, const char *start)
{
	return strncmp(state, start, strlen(start)) == 0;
}

/* True if the statement may work once its names and types are looked up anew. */
static bool tg_pg_is_stale(const struct tg_pg_statement *statement,
			   const char *state, const char *context)
{
	/* The context of a parameter that does not fit its type names it. */
	if (tg_pg_state_is(state, "22"))
		return strchr(context, '$') && !strchr(context, '\n') &&
		       tg_now_ns() - statement->prepared_ns > TG_PG_FRESH_NS;
	/* Any other context is a function's, which replans by itself. */
	return !context[0] && !tg_pg_state_is(state, "42501") &&
	       (tg_pg_state_is(state, "0A000") || tg_pg_state_is(state, "42"));
}

/* PostgreSQL has one state for both ends of a foreign key; Db2 has two. */
static bool tg_pg_blames_parent(const struct tg_pg_statement *statement,
				const char *message, const char *context)
{
	return (statement && statement->deletes && !context[0]) ||
	       tg_pg_state_is(message, "update or delete on");
}

/* The detail is left out: it quotes rows that the caller may not read. */
int tg_pg_explain(struct tg_pg_session *session, const PGresult *result)
{
	const char *level = tg_pg_field(result, PG_DIAG_SEVERITY_NONLOCALIZED);
	const char *message = tg_pg_field(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *context = tg_pg_field(result, PG_DIAG_CONTEXT);
	const char *state = tg_pg_field(result, PG_DIAG_SQLSTATE);
	struct tg_run *run = session->run;
	const struct tg_pg_statement *statement = session->statement;

	if (!state[0]) {
		tg_pg_lose(session, -ECONNRESET);
		return session->err;
	}
	if (tg_pg_state_is(state, "23503") &&
	    tg_pg_blames_parent(statement, message, context))
		state = "23504";
	tg_sql_fail(&run->error, state, "%s", message);

	/* 26000: someone has deallocated our statements. */
	if (strcmp(level, "ERROR") != 0 ||
	    (tg_pg_state_is(state, "26000") && !context[0])) {
		session->lost = true;
		session->base.broken = true;
		return -ECONNRESET;
	}
	if (session->base.role == TG_ROLE_QUICK &&
	    (tg_pg_state_is(state, "57014") || tg_pg_state_is(state, "25006")))
		return -EXDEV;
	if (tg_pg_state_is(state, "57014") && session->cancel_ns)
		return -ECANCELED;
	if (statement && tg_pg_is_stale(statement, state, context))
		return -ESTALE;
	return -EIO;
}
