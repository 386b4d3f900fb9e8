// SPDX-License-Identifier: MIT
/* Creates, lists and drops nicknames. None of a source's rows is stored. */
#include <stdlib.h>

#include "base/units.h"
#include "engines/columnar/nickname.h"
#include "engines/columnar/remote.h"

#define TG_PEEK_ROWS 30000
/* A numeric with no scale of its own gets room for later values. */
#define TG_LEAST_SCALE 6

/* Makes TG_STAGE a view of a fetch. */
static void tg_nickname_stage(struct tg_work *work, json_t *definition,
			      json_t *fetch)
{
	struct tg_table table;
	const struct tg_manifest manifest = { .tables = &table, .count = 1 };

	tg_table_read(&table, definition);
	json_object_set_new(fetch, "view",
			    json_string(strchr(TG_STAGE, '.') + 1));
	if (!work->err)
		tg_taps_close(tg_taps_open(
			work, &manifest, tg_keep(work, json_pack("[O]", fetch)),
			NULL));
	tg_table_free(&table);
}

/* Has the source compute one value. The limit keeps the table in one range. */
static const char *tg_nickname_ask(struct tg_work *work, json_t *definition,
				   const char *sql, const char *type)
{
	tg_nickname_stage(work, definition,
			  tg_keep(work, json_pack("{sssss[[ss]]si}", "nickname",
						  tg_member(definition, "name"),
						  "list", tg_inside(work, sql),
						  "columns", "answer", type,
						  "limit", 1)));
	return tg_cell(tg_sql(work, "FROM " TG_STAGE));
}

static const char *tg_numeric_survey(struct tg_work *work, json_t *definition,
				     const char *read)
{
	const char *sizes = tg_nickname_ask(
		work, definition,
		tg_text(work,
			"concat(coalesce(max(length(ltrim(trunc(abs(%s))::text, '0'))), 0), ' ', max(min_scale(%s)))",
			read, read),
		"VARCHAR");
	char *end;
	const long room = TG_DECIMAL_DIGITS - strtol(sizes, &end, 10);
	const long scale = strtol(end, NULL, 10);

	if (scale > room)
		return NULL;
	return tg_text(work, "DECIMAL(%d,%ld)", TG_DECIMAL_DIGITS,
		       TG_MAX(scale, TG_MIN(room, TG_LEAST_SCALE)));
}

/* The declared type stands where the values bear it out, or there are none. */
static const char *tg_sqlite_survey(struct tg_work *work, json_t *definition,
				    const char *read, const char *declared)
{
	const char *scale = strchr(declared, ',');
	const char *kinds = tg_nickname_ask(
		work, definition,
		tg_text(work,
			"group_concat(DISTINCT CASE WHEN typeof(%s) = 'real' AND %s <> round(%s, %ld) THEN 'long real' ELSE nullif(typeof(%s), 'null') END)",
			read, read, read,
			scale ? strtol(scale + 1, NULL, 10) : 0, read),
		"VARCHAR");

	if (!kinds[0])
		return declared[0] ? declared : "VARCHAR";
	if (strcmp(kinds, "text") == 0)
		return tg_is_among(declared, "DATE TIME TIMESTAMP") ? declared :
								      "VARCHAR";
	if (strcmp(kinds, "blob") == 0)
		return "BLOB";
	if (strstr(kinds, "text") || strstr(kinds, "blob"))
		return NULL;
	if (scale && !strstr(kinds, "long"))
		return declared;
	return strstr(kinds, "real") ? "DOUBLE" : "BIGINT";
}

static void tg_column_settle(struct tg_work *work, json_t *definition,
			     json_t *column)
{
	const char *type = tg_member(column, "type");
	const char *read = tg_member(column, "read");
	const char *name = tg_member(column, "name");
	const char *fault = "has numbers of more than 38 digits";

	if (tg_member_is(definition, "engine", "sqlite") &&
	    !tg_is_among(type, "BIGINT DOUBLE VARCHAR")) {
		type = tg_sqlite_survey(work, definition, read, type);
		fault = "has values of several types";
	} else if (!type[0] && tg_member_is(definition, "engine", "postgres")) {
		type = tg_numeric_survey(work, definition, read);
	}
	if (type && type[0])
		json_object_set_new(column, "type", json_string(type));
	else
		tg_work_fail(
			work, "42815",
			"column %s %s; give the nickname a view that casts it or leaves it out",
			name, fault);
}

static void tg_columns_check(struct tg_work *work, const struct tg_table *table)
{
	const json_t *column;

	if (!table->column_count)
		tg_work_fail(work, "42815", "the table has no columns");
	tg_each(column, json_object_get(table->definition, "columns")) {
		const char *name = tg_member(column, "name");

		if (json_object_get(column, "refused"))
			tg_work_fail(
				work, "42815",
				"column %s is %s, which cannot arrive exact; give the nickname a view that casts it or leaves it out",
				name, tg_member(column, "refused"));
		if (tg_table_column(table, name) != (int)column_at)
			tg_work_fail(
				work, "42711",
				"column %s differs from another in case alone",
				name);
		if (strncasecmp(name, "tidegate_", 9) == 0)
			tg_work_fail(work, "42939",
				     "column %s has a reserved name", name);
	}
}

/* Returns whether partitions could each read a range of it. */
static bool tg_nickname_describe(struct tg_work *work, json_t *definition)
{
	static const char *const members[] = { "table", "locks", "columns" };
	struct tg_table table;
	const json_t *found;
	json_t *column;

	/* The table's strings are those of a definition that is about to change. */
	tg_table_read(&table, tg_keep(work, json_deep_copy(definition)));
	found = tg_source_describe(work, &table);
	tg_table_free(&table);
	for (size_t i = 0; i < TG_ARRAY_SIZE(members); i++)
		json_object_set(definition, members[i],
				json_object_get(found, members[i]));
	tg_table_read(&table, definition);
	tg_columns_check(work, &table);
	tg_table_free(&table);
	tg_each(column, json_object_get(definition, "columns"))
		tg_column_settle(work, definition, column);
	return json_is_integer(json_object_get(found, "pages"));
}

/* The planner's figures, from the first rows. What repeats there is taken to stay few. */
static void tg_nickname_measure(struct tg_work *work,
				const struct tg_table *table)
{
	json_t *definition = table->definition, *column;
	json_t *fetch = tg_fetch_whole(work, table);
	json_int_t rows;

	json_object_set_new(fetch, "limit", json_integer(TG_PEEK_ROWS));
	tg_nickname_stage(work, definition, fetch);
	tg_table_measure(work, table, TG_STAGE);
	tg_sql(work, "CREATE OR REPLACE TABLE %s AS FROM " TG_STAGE " LIMIT 0",
	       tg_shard_name(work, table, TG_SHARD_SAMPLE));
	if (json_integer_value(json_object_get(definition, "rows")) <
	    TG_PEEK_ROWS)
		return;
	rows = strtoll(tg_nickname_ask(work, definition, "count(*)", "BIGINT"),
		       NULL, 10);
	json_object_set_new(definition, "rows", json_integer(rows));
	tg_each(column, json_object_get(definition, "columns")) {
		json_t *distinct = json_object_get(column, "distinct");

		if (json_integer_value(distinct) > TG_PEEK_ROWS / 2)
			json_integer_set(distinct,
					 json_integer_value(distinct) *
						 (rows / TG_PEEK_ROWS));
	}
}

static const char *tg_source_engine(struct tg_work *work, const char *name)
{
	struct tg_host *host = work->store->source->host;
	const struct tg_lender *lender = host->lender(host, name);

	if (!lender)
		tg_work_fail(work, "42704",
			     "the configuration has no [database %s]", name);
	else if (!tg_is_among(lender->engine->name, "postgres odbc sqlite"))
		tg_work_fail(
			work, "0A000",
			"database %s is %s, and a source must be postgres, odbc or sqlite",
			name, lender->engine->name);
	return lender ? lender->engine->name : "";
}

static void tg_nickname_add(struct tg_work *work, const json_t *request,
			    const struct tg_manifest *manifest)
{
	const char *name = tg_member(request, "name");
	const char *source = tg_member(request, "source");
	const struct tg_table *old = tg_manifest_find(manifest, name);
	json_t *definition = tg_keep(
		work, json_pack("{ssssssssss}", "name", name, "version",
				tg_version_now(work), "source", source,
				"engine", tg_source_engine(work, source),
				"table", tg_member(request, "table")));
	const bool pooled = tg_member(request, "pool")[0];
	struct tg_table table;
	bool spread;

	tg_table_check_name(work, name);
	if (old && !old->source)
		tg_work_fail(work, "42710", "%s is a table", name);
	if (old && !json_is_true(json_object_get(request, "replace")))
		tg_work_fail(work, "42710",
			     "nickname %s exists; --replace makes it anew",
			     name);
	tg_pool_require(work, request);
	if (work->err)
		return;
	spread = tg_nickname_describe(work, definition) && !pooled &&
		 tg_store_is_remote(work->store) &&
		 tg_remote_shares_source(work, source);
	if (work->err)
		return;

	tg_table_read(&table, definition);
	tg_nickname_measure(work, &table);
	tg_sql(work, "DROP VIEW " TG_STAGE);
	json_object_set_new(definition, "spread", json_boolean(spread));
	json_object_set_new(definition, "partitions",
			    tg_partitions_parse(work, ""));
	if (pooled)
		json_object_update_new(
			definition,
			json_pack("{sssO}", "pool", tg_member(request, "pool"),
				  "max_age",
				  json_object_get(request, "max_age")));
	tg_table_record(work, &table, old, tg_table_stand_in(work, &table));
	tg_table_free(&table);
}

void tg_nickname_create(struct tg_work *work, const json_t *request)
{
	tg_tables_change(work, request, tg_nickname_add);
}

static void tg_nickname_remove(struct tg_work *work, const json_t *request,
			       const struct tg_manifest *manifest)
{
	const char *name = tg_member(request, "name");
	const struct tg_table *table = tg_manifest_find(manifest, name);

	if (table && table->source)
		tg_table_forget(work, table);
	else
		tg_work_fail(work, "42704", "there is no nickname %s", name);
}

void tg_nickname_drop(struct tg_work *work, const json_t *request)
{
	tg_tables_change(work, request, tg_nickname_remove);
}

static json_t *tg_nickname_summary(const struct tg_table *table)
{
	const json_t *age = json_object_get(table->definition, "max_age");

	return json_pack(
		"{sssssssIssss?ss?}", "name", table->name, "source",
		table->source, "table", tg_member(table->definition, "table"),
		"rows", (json_int_t)table->rows, "read_by",
		table->key < 0 ? "coordinator" : "partitions", "pool",
		age ? tg_member(table->definition, "pool") : NULL, "max_age",
		age ? tg_format_time(json_integer_value(age)).text : NULL);
}

void tg_nickname_list(struct tg_work *work, const json_t *request)
{
	struct tg_manifest *manifest = tg_manifest_get(work->store);
	json_t *list = tg_keep(work, json_array());

	for (size_t i = 0; i < manifest->count; i++)
		if (manifest->tables[i].source)
			json_array_append_new(
				list,
				tg_nickname_summary(&manifest->tables[i]));
	tg_objects_send(work, "name source table rows read_by pool max_age",
			list);
	tg_manifest_put(work->store, manifest);
}
