// SPDX-License-Identifier: MIT
/* Runs and scripts. Each has one statement that counts, which Trino commits. */
#include "engines/trino/trino.h"

static int tg_trino_put_param(struct tg_buf *sql, struct tg_run *run,
			      unsigned int i)
{
	const char *fault = tg_trino_literal(
		sql, &tg_trino_statement(run->statement)->hints[i],
		&run->params[i]);

	return fault ? tg_fail(&run->error, -EINVAL, "parameter %u %s", i + 1,
			       fault) :
		       0;
}

static int tg_trino_put_execute(struct tg_buf *sql, const char *text,
				struct tg_run *run)
{
	int err = 0;

	tg_buf_add(sql, TG_STR("EXECUTE IMMEDIATE "));
	tg_trino_quote(sql, tg_str(text));
	for (unsigned int i = 0; !err && i < run->statement->param_count; i++) {
		tg_buf_add(sql, i ? TG_STR(", ") : TG_STR(" USING "));
		err = tg_trino_put_param(sql, run, i);
	}
	return err;
}

/*
 * EXECUTE passes nothing to a CALL, so its literals take the markers' places.
 * Comments are left out, lest Trino end one elsewhere than the lexer does.
 */
static int tg_trino_put_call(struct tg_buf *sql, const char *text,
			     struct tg_run *run)
{
	const char *end = text;
	unsigned int next = 0;
	struct tg_str token;
	int err = 0;

	while (!err && (token = tg_next_token(&text, TG_TRINO_DIALECT)).len) {
		if (token.data != end)
			tg_buf_add_char(sql, ' ');
		end = text;
		if (!tg_token_is(token, "?")) {
			tg_buf_add(sql, token);
			continue;
		}
		tg_buf_add_char(sql, '(');
		err = tg_trino_put_param(sql, run, next++);
		tg_buf_add_char(sql, ')');
	}
	return err;
}

static int tg_trino_run_one(struct tg_trino_session *session,
			    struct tg_run *run)
{
	const char *text = tg_trino_statement(run->statement)->sql;
	const bool has_params = run->statement->param_count;
	struct tg_trino_query query = {
		.user = run->user,
		.schema = run->schema,
		.sink = run->sink,
		.may_change = !run->statement->read_only,
	};
	struct tg_buf sql = { 0 };
	int err = 0;

	if (!has_params)
		tg_buf_add(&sql, tg_str(text));
	else if (tg_trino_is_call(text))
		err = tg_trino_put_call(&sql, text, run);
	else
		err = tg_trino_put_execute(&sql, text, run);
	if (!err && sql.failed)
		err = tg_fail(&run->error, -ENOMEM,
			      "no memory for the parameters");

	query.sql = tg_buf_str(&sql);
	if (!err)
		err = tg_trino_query(session, &query, run);
	tg_buf_free(&sql);
	return err == -ESTALE && !has_params ? -EIO : err;
}

void tg_trino_run(struct tg_session *session, struct tg_run *const *runs,
		  unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		runs[i]->status = tg_trino_run_one(tg_trino(session), runs[i]);
}

/* SET ROLE and its kin need headers that are not sent, so they do not count. */
static bool tg_trino_sets_context(const char *sql)
{
	const struct tg_str verb = tg_next_token(&sql, TG_TRINO_DIALECT);
	const struct tg_str what = tg_next_token(&sql, TG_TRINO_DIALECT);

	return tg_token_is(verb, "USE") ||
	       (tg_token_is(verb, "SET") &&
		(tg_token_is(what, "SESSION") || tg_token_is(what, "TIME")));
}

/* Few connectors can write in a transaction of several statements. */
static int tg_trino_check_script(const char *sql, struct tg_error *error)
{
	struct tg_str statement;

	do
		statement = tg_next_statement(&sql, TG_TRINO_DIALECT);
	while (statement.len && tg_trino_sets_context(statement.data));
	if (tg_next_statement(&sql, TG_TRINO_DIALECT).len)
		return tg_sql_fail(
			error, "0A000",
			"Trino commits each statement by itself, so give one at a time; only USE, SET SESSION and SET TIME ZONE may come before it");
	return 0;
}

int tg_trino_script(struct tg_session *session, const char *sql,
		    struct tg_run *run)
{
	int err = tg_trino_check_script(sql, &run->error);
	struct tg_str text;

	while (!err && (text = tg_next_statement(&sql, TG_TRINO_DIALECT)).len) {
		const struct tg_trino_query query = {
			.sql = text,
			.sink = run->sink,
			.may_change = !tg_trino_only_reads(text.data),
			.explains = tg_token_is(tg_word_at(text.data),
						"EXPLAIN"),
			.sets_context = tg_trino_sets_context(text.data),
		};

		err = tg_trino_query(tg_trino(session), &query, run);
	}
	if (err == -ESTALE)
		return -EIO;
	return err == -ECONNRESET ? -EAGAIN : err;
}
