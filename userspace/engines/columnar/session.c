// SPDX-License-Identifier: MIT
/* The columnar engine's operations, which the daemon loads for the first session. */
#include <stdlib.h>

#include "engines/columnar/nickname.h"
#include "engines/columnar/plan.h"
#include "engines/columnar/remote.h"

struct tg_columnar_statement {
	struct tg_statement base;
	char *sql; /* NULL for TG_PARTITION_SQL */
	struct tg_plan_cache plans;
};

static struct tg_columnar_session *tg_session_of(struct tg_session *base)
{
	return tg_container_of(base, struct tg_columnar_session, base);
}

static struct tg_work tg_session_begin(struct tg_session *base,
				       struct tg_run *run)
{
	struct tg_columnar_session *session = tg_session_of(base);

	tg_store_watch(session, run);
	return (struct tg_work){ session->store, session->connection, run,
				 session->routines };
}

static int tg_session_end(struct tg_session *base, struct tg_work *work)
{
	tg_store_watch(tg_session_of(base), NULL);
	tg_work_end(work);
	return work->err;
}

static int tg_columnar_connect(struct tg_source *source, enum tg_role role,
			       struct tg_run *run, struct tg_session **result)
{
	struct tg_columnar_session *session = tg_zalloc(sizeof(*session));
	int err;

	session->base.role = role;
	session->store = source->state;
	err = tg_store_join(session, run);
	if (err)
		free(session);
	else
		*result = &session->base;
	return err;
}

static void tg_columnar_disconnect(struct tg_session *base)
{
	tg_store_leave(tg_session_of(base));
	free(tg_session_of(base));
}

static void tg_columnar_release(struct tg_session *session,
				struct tg_statement *base)
{
	struct tg_columnar_statement *statement =
		tg_container_of(base, struct tg_columnar_statement, base);

	tg_fields_free(base->columns, base->column_count);
	tg_fields_free(base->params, base->param_count);
	tg_plan_cache_clear(&statement->plans);
	free(statement->sql);
	free(statement);
}

/* A column whose type depends on a parameter is described as if that were NULL. */
static void tg_statement_describe(struct tg_work *work,
				  struct tg_columnar_statement *statement,
				  const char *sql)
{
	const json_t *tree, *columns;

	sql = tg_query_check(work, sql);
	tree = json_array_get(
		json_object_get(tg_tree_parse(work, sql), "statements"), 0);
	statement->base.param_count =
		json_array_size(json_object_get(tree, "named_param_map"));
	work->params = tg_keep(
		work, tg_params_pack(NULL, statement->base.param_count));
	columns = tg_describe(work, sql);
	statement->base.columns = tg_fields_of(columns);
	statement->base.column_count = json_array_size(columns);
	statement->base.read_only = true;
	statement->sql = tg_str_dup(tg_str(sql));
}

static int tg_columnar_prepare(struct tg_session *session, const char *sql,
			       struct tg_run *run, struct tg_statement **result)
{
	struct tg_columnar_statement *statement = tg_zalloc(sizeof(*statement));
	struct tg_work work = tg_session_begin(session, run);
	struct tg_statement *base = &statement->base;
	const bool partition = tg_str_equal_nocase(tg_str_trim(tg_str(sql)),
						   TG_STR(TG_PARTITION_SQL));

	if (partition)
		base->param_count = 1;
	else
		tg_statement_describe(&work, statement, sql);
	base->params =
		tg_zalloc((base->param_count + 1) * sizeof(*base->params));
	if (partition)
		base->params[0].type = TG_SQL_JSON;
	if (work.err)
		tg_columnar_release(session, base);
	else
		*result = base;
	return tg_session_end(session, &work);
}

static void tg_columnar_run(struct tg_session *session,
			    struct tg_run *const *runs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct tg_run *run = runs[i];
		struct tg_columnar_statement *statement = tg_container_of(
			run->statement, struct tg_columnar_statement, base);
		const struct tg_query query = { statement->sql, TG_REWRITE,
						.cache = &statement->plans };
		struct tg_work work = tg_session_begin(session, run);

		if (statement->sql) {
			work.params = tg_keep(
				&work,
				tg_params_pack(run->params,
					       statement->base.param_count));
			tg_query_run(&work, &query);
		} else {
			tg_partition_serve(&work, run->params[0].bytes);
		}
		run->status = tg_session_end(session, &work);
	}
}

static int tg_columnar_script(struct tg_session *session, const char *sql,
			      struct tg_run *run)
{
	struct tg_work work = tg_session_begin(session, run);
	const struct tg_query query = { tg_query_check(&work, sql),
					TG_REWRITE };

	tg_query_run(&work, &query);
	return tg_session_end(session, &work);
}

static void tg_manage_query(struct tg_work *work, const json_t *request)
{
	const struct tg_query query = {
		tg_query_check(work, tg_member(request, "sql")),
		json_is_false(json_object_get(request, "rewrite")) ?
			TG_PUSH_DOWN :
			TG_REWRITE,
		json_is_true(json_object_get(request, "explain")),
	};

	tg_query_run(work, &query);
}

static int tg_columnar_manage(struct tg_session *session, const char *text,
			      struct tg_run *run)
{
	static const struct tg_verb commands[] = {
		{ "query", tg_manage_query },
		{ "load", tg_table_load },
		{ "progress", tg_table_progress },
		{ "drop", tg_table_drop },
		{ "list", tg_table_list },
		{ "show", tg_table_show },
		{ "nickname create", tg_nickname_create },
		{ "nickname list", tg_nickname_list },
		{ "nickname drop", tg_nickname_drop },
		{ 0 },
	};
	struct tg_work work = tg_session_begin(session, run);

	tg_verb_serve(&work, commands, "command",
		      tg_keep(&work, json_loads(text, 0, NULL)));
	return tg_session_end(session, &work);
}

const struct tg_engine tidegate_engine = {
	.name = "columnar",
	.dialect = TG_COLUMNAR_DIALECT,
	.max_sessions = TG_COLUMNAR_SESSIONS,
	.open = tg_store_open,
	.close = tg_store_close,
	.connect = tg_columnar_connect,
	.prepare = tg_columnar_prepare,
	.release = tg_columnar_release,
	.disconnect = tg_columnar_disconnect,
	.run = tg_columnar_run,
	.script = tg_columnar_script,
	.manage = tg_columnar_manage,
};
