// SPDX-License-Identifier: MIT
#include <fnmatch.h>
#include <stdlib.h>

#include "daemon/service/inspect.h"
#include "engines/lexer.h"

#define TG_INSPECT_TIME_LIMIT_NS (30 * TG_NS_PER_S)

void tg_inspector_init(struct tg_inspector *inspector,
		       struct tg_dispatcher *dispatcher)
{
	inspector->dispatcher = dispatcher;
	inspector->sessions = tg_zalloc(dispatcher->target_count *
					sizeof(*inspector->sessions));
}

void tg_inspector_destroy(struct tg_inspector *inspector)
{
	for (unsigned int i = 0; i < inspector->dispatcher->target_count; i++)
		tg_db_session_close(inspector->sessions[i]);
	free(inspector->sessions);
}

int tg_inspect(struct tg_inspector *inspector, const struct tg_service *service,
	       const struct tg_package **result, struct tg_error *error)
{
	struct tg_target *target =
		tg_dispatcher_find(inspector->dispatcher,
				   service->text[TG_SERVICE_DATABASE], error);
	struct tg_run run = { .deadline_ns = tg_now_ns() +
					     TG_INSPECT_TIME_LIMIT_NS };
	const struct tg_str key = tg_service_setup(service, &run);
	struct tg_db_session **session;
	struct tg_package *package;
	int err = 0;

	if (!target)
		return -EINVAL;
	session = &inspector->sessions[target - inspector->dispatcher->targets];
	if (*session && (*session)->handle->broken) {
		tg_db_session_close(*session);
		*session = NULL;
	}
	if (*session)
		tg_cache_clear(&(*session)->packages);
	else
		err = tg_db_session_open(&target->database, TG_ROLE_WORKER,
					 &run, session);
	if (!err)
		err = tg_db_session_prepare(*session, key, &run, &package);
	if (!err) {
		*result = package;
		return 0;
	}
	if (err == -ECANCELED)
		return tg_fail(error, -EAGAIN, "database %s does not answer",
			       target->database.source.name);
	*error = run.error;
	return err == -ECONNRESET ? -EAGAIN : err;
}

/* Two tokens in a row that reach the server's files or another database. */
static const char *const tg_ways_out[][2] = {
	{ "pg_read_*", "(" },  { "pg_ls_*", "(" },     { "pg_stat_file", "(" },
	{ "pg_file_*", "(" },  { "lo_import", "(" },   { "lo_export", "(" },
	{ "dblink", "(" },     { "dblink_*", "(" },    { "load_file", "(" },
	{ "into", "outfile" }, { "into", "dumpfile" },
};

static bool tg_is_way_out(const char *first, const char *second)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_ways_out); i++)
		if (!fnmatch(tg_ways_out[i][0], first, FNM_CASEFOLD) &&
		    strcasecmp(tg_ways_out[i][1], second) == 0)
			return true;
	return false;
}

/* The account's rights are the real limit; this holds where it has too many. */
static int tg_inspect_reach(const char *sql, const struct tg_dialect *dialect,
			    struct tg_error *error)
{
	char *last = tg_str_dup(TG_STR(""));
	struct tg_str token;
	int err = 0;

	while (!err && (token = tg_next_token(&sql, dialect)).len) {
		char *name = tg_name_dup(token, NULL);

		if (tg_is_way_out(last, name))
			err = tg_fail(
				error, -EINVAL,
				"a service cannot reach files or other databases, as '%s %s' would",
				last, name);
		/* What follows is a table, whatever its name. */
		if (strcasecmp(last, "insert") == 0 &&
		    tg_token_is(token, "INTO"))
			tg_next_token(&sql, dialect);
		free(last);
		last = name;
	}
	free(last);
	return err;
}

/* Before the database sees it: some statements act as they are prepared. */
static int tg_inspect_text(const struct tg_service *service,
			   const struct tg_engine *engine,
			   struct tg_error *error)
{
	struct tg_template template;
	enum tg_verb verb;
	int err;

	if (!service->text[TG_SERVICE_SQL][0])
		return tg_fail(error, -EINVAL, "sqlStmt is missing");
	if (!engine->has_settings &&
	    (service->identity || service->text[TG_SERVICE_QUALIFIER][0]))
		return tg_fail(error, -EINVAL,
			       "%s does not apply to the %s engine",
			       service->identity ? "identity" : "qualifier",
			       engine->name);

	/* MariaDB runs what these hold, unseen by the checks here. */
	if (strcmp(engine->name, "odbc") == 0 &&
	    (strstr(service->text[TG_SERVICE_SQL], "/*!") ||
	     strstr(service->text[TG_SERVICE_SQL], "/*M!")))
		return tg_fail(
			error, -EINVAL,
			"a service cannot have a comment that starts with /*! or /*M!; write its SQL plainly");

	err = tg_template_parse(&template, service->text[TG_SERVICE_SQL],
				&engine->dialect, error);
	if (err)
		return err;
	verb = template.verb;
	tg_template_free(&template);
	if (verb == TG_VERB_OTHER)
		return tg_fail(
			error, -EINVAL,
			"a service is one SELECT, VALUES, WITH, INSERT, UPDATE, DELETE, MERGE, TRUNCATE or CALL");
	return tg_inspect_reach(service->text[TG_SERVICE_SQL], &engine->dialect,
				error);
}

int tg_inspect_new(struct tg_inspector *inspector, struct tg_service *service,
		   struct tg_error *error)
{
	const char *name = service->text[TG_SERVICE_NAME];
	const struct tg_package *package;
	const struct tg_target *target;
	int err;

	if (strcmp(name, TG_MANAGER_SERVICE) == 0 ||
	    strcmp(name, TG_DISCOVER_SERVICE) == 0)
		return tg_fail(error, -EINVAL, "the name %s is reserved", name);
	if (!service->text[TG_SERVICE_VERSION][0])
		tg_service_set(service, TG_SERVICE_VERSION,
			       TG_STR(TG_DEFAULT_VERSION));
	if (!service->text[TG_SERVICE_DATABASE][0])
		tg_service_set(service, TG_SERVICE_DATABASE,
			       TG_STR(TG_DEFAULT_DATABASE));

	target = tg_dispatcher_find(inspector->dispatcher,
				    service->text[TG_SERVICE_DATABASE], error);
	if (!target)
		return -EINVAL;
	err = tg_inspect_text(service, target->database.engine, error);
	if (!err)
		err = tg_inspect(inspector, service, &package, error);
	if (!err)
		err = tg_columns_check(package->statement->columns,
				       package->statement->column_count, error);
	return err == -EIO ? -EINVAL : err;
}

int tg_service_create(struct tg_dispatcher *dispatcher,
		      struct tg_catalog *catalog, struct tg_service *service,
		      struct tg_error *error)
{
	struct tg_inspector inspector;
	struct tg_txn txn;
	int err;

	tg_inspector_init(&inspector, dispatcher);
	err = tg_inspect_new(&inspector, service, error);
	tg_inspector_destroy(&inspector);
	if (err)
		return err;

	tg_txn_begin(&txn, catalog, true, error);
	tg_registry_add(&txn, service);
	return tg_txn_end(&txn);
}
