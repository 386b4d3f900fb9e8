// SPDX-License-Identifier: MIT
/*
 * Loads, drops and lists tables. Shards in other daemons are written first, and
 * mean nothing until the one transaction here commits; a sweep removes those
 * that no manifest names.
 */
#include <stdlib.h>

#include "base/units.h"
#include "engines/columnar/nickname.h"
#include "engines/columnar/remote.h"
#include "libtidegate/control.h"

static const struct tg_table *
tg_table_require(struct tg_work *work, const struct tg_manifest *manifest,
		 const char *name)
{
	const struct tg_table *table = tg_manifest_find(manifest, name);

	if (!table)
		tg_work_fail(work, "42704", "there is no table %s", name);
	return table;
}

void tg_table_forget(struct tg_work *work, const struct tg_table *table)
{
	const json_t *shards = tg_sql(
		work,
		"SELECT table_name FROM duckdb_tables() WHERE schema_name = 'shards' AND starts_with(table_name, '%s')",
		table->version);
	const json_t *shard;

	tg_sql(work, "DROP VIEW main.%s", tg_quote_name(work, table->name));
	tg_each(shard, shards)
		tg_sql(work, "DROP TABLE shards.%s", tg_element(shard, 0));
	tg_sql(work, "DELETE FROM tidegate.manifest WHERE name = %s",
	       tg_quote_text(work, table->name));
}

json_t *tg_partitions_parse(struct tg_work *work, const char *text)
{
	const int count = work->store->partition_count;
	struct tg_str rest = tg_str(text), word;
	json_t *list = json_array();
	uint64_t set = 0, number;

	while (!work->err && (word = tg_str_word(&rest)).len) {
		struct tg_error error;

		if (tg_parse_count(tg_text(work, "%.*s", TG_STR_ARG(word)), 0,
				   count - 1, &number, &error))
			tg_work_fail(work, "22023", "partitions: %s",
				     error.text);
		else
			set |= TG_BIT(number);
	}
	for (int i = 0; i < count; i++)
		if (!set || set & TG_BIT(i))
			json_array_append_new(list, json_integer(i));
	return list;
}

/* As in Db2, the key is the first column that can be one, unless it is named. */
static const char *tg_key_choose(struct tg_work *work, const json_t *columns,
				 const char *wanted)
{
	const json_t *column;

	tg_each(column, columns) {
		const char *name = tg_member(column, "name");
		const char *type = tg_member(column, "type");

		if (wanted[0] && strcasecmp(name, wanted) != 0)
			continue;
		if (tg_type_can_be_key(type))
			return name;
		if (wanted[0])
			tg_work_fail(work, "42997",
				     "column %s is %s, which cannot be a key",
				     name, type);
	}
	if (wanted[0])
		tg_work_fail(work, "42703", "there is no column %s", wanted);
	return "";
}

static json_t *tg_definition_new(struct tg_work *work, const json_t *request)
{
	const json_t *found = tg_describe(work, TG_STAGE), *item;
	const char *key = "";
	json_t *columns = json_array();

	tg_each(item, found)
		json_array_append_new(columns,
				      json_pack("{ssss}", "name",
						tg_element(item, 0), "type",
						tg_element(item, 1)));
	if (!json_is_true(json_object_get(request, "replicated")))
		key = tg_key_choose(work, columns, tg_member(request, "key"));
	return json_pack(
		"{sssssoso}", "name", tg_member(request, "table"), "key", key,
		"columns", columns, "partitions",
		tg_partitions_parse(
			work, key[0] ? tg_member(request, "partitions") : ""));
}

/* The table's rows as they are, for a load that appends. */
static const char *tg_table_rows(struct tg_work *work,
				 const struct tg_table *table)
{
	if (tg_store_is_remote(work->store) && table->key >= 0)
		return tg_remote_gather(work, table);
	return tg_text(work, "FROM main.%s", tg_quote_name(work, table->name));
}

void tg_table_measure(struct tg_work *work, const struct tg_table *table,
		      const char *rows)
{
	const json_t *columns = json_object_get(table->definition, "columns");
	const char *list = "count(*)";
	const json_t *figures;
	json_t *column;

	for (int i = 0; i < table->column_count; i++) {
		const char *name = tg_quote_name(work, table->columns[i].name);
		const char *bytes = "8";

		if (tg_is_among(table->columns[i].type, "VARCHAR"))
			bytes = tg_text(work, "4 + avg(strlen(%s))::BIGINT",
					name);
		tg_append(
			work, &list, ", ",
			tg_text(work,
				"least(approx_count_distinct(%s), count(*)), %s",
				name, bytes));
	}
	figures = json_array_get(tg_sql(work, "SELECT %s FROM %s", list, rows),
				 0);
	for (size_t i = 0; i < json_array_size(figures); i++) {
		const char *key = i % 2 ? "distinct" : "bytes";

		column = i ? json_array_get(columns, (i - 1) / 2) :
			     table->definition;
		json_object_set_new(column, i ? key : "rows",
				    json_integer(strtoll(tg_element(figures, i),
							 NULL, 10)));
	}
	tg_sql(work,
	       "CREATE TABLE %s AS FROM %s USING SAMPLE %d ROWS (reservoir, 1)",
	       tg_shard_name(work, table, TG_SHARD_SAMPLE), rows,
	       TG_SAMPLE_ROWS);
}

/* Returns the query for the table's view. */
static const char *tg_shards_write(struct tg_work *work,
				   const struct tg_table *table,
				   const char *rows)
{
	const bool remote = tg_store_is_remote(work->store);
	const char *view = "";

	tg_each_bit(i, table->partitions) {
		const char *shard = tg_shard_name(work, table, i);
		const char *share = tg_text(work, "FROM %s", rows);

		tg_store_progress(
			work->store, "partitioning",
			TG_COUNTED_PERCENT +
				(100 - TG_COUNTED_PERCENT) *
					tg_rank_of(i, table->partitions) /
					tg_count_of(table->partitions));
		if (table->key >= 0)
			share = tg_text(
				work, "%s WHERE %s = %d", share,
				tg_rank_sql(
					work,
					tg_hash_sql(
						work,
						table->columns[table->key].name),
					table->partitions),
				tg_rank_of(i, table->partitions));
		if (remote) {
			tg_remote_create(work, i, shard, share);
		} else if (table->key >= 0) {
			tg_sql(work, "CREATE TABLE %s AS %s", shard, share);
			tg_append(work, &view, " UNION ALL ",
				  tg_text(work, "FROM %s", shard));
		}
	}
	if (table->key < 0) {
		view = tg_shard_name(work, table, TG_SHARD_COPY);
		tg_sql(work, "CREATE TABLE %s AS FROM %s", view, rows);
		return tg_text(work, "FROM %s", view);
	}
	return remote ? tg_table_stand_in(work, table) : view;
}

/* This binds, but must not pass for the rows if a plan overlooks it. */
const char *tg_table_stand_in(struct tg_work *work,
			      const struct tg_table *table)
{
	return tg_text(
		work,
		"FROM (FROM %s LIMIT 0) RIGHT JOIN (SELECT 1 AS \"tidegate row\") ON true SELECT * EXCLUDE (\"tidegate row\") WHERE error('a nickname, or a table in other daemons, must be named in FROM') LIMIT 1",
		tg_shard_name(work, table, TG_SHARD_SAMPLE));
}

void tg_table_record(struct tg_work *work, const struct tg_table *table,
		     const struct tg_table *old, const char *view)
{
	char *text = json_dumps(table->definition, JSON_COMPACT);

	if (old)
		tg_table_forget(work, old);
	tg_sql(work, "CREATE VIEW main.%s AS %s",
	       tg_quote_name(work, table->name), view);
	tg_sql(work, "INSERT INTO tidegate.manifest VALUES (%s, %s, '%s')",
	       tg_quote_text(work, table->name), tg_quote_text(work, text),
	       tg_store_layout(work));
	free(text);
}

static void tg_table_write(struct tg_work *work, const json_t *request,
			   const struct tg_table *old, bool append)
{
	const char *rows = TG_STAGE, *view;
	struct tg_table table;
	json_t *definition;

	definition = tg_keep(work, append ? json_deep_copy(old->definition) :
					    tg_definition_new(work, request));
	json_object_set_new(definition, "version",
			    json_string(tg_version_now(work)));
	if (tg_member(request, "pool")[0])
		json_object_set(definition, "pool",
				json_object_get(request, "pool"));
	if (append)
		rows = tg_text(work, "(%s UNION ALL FROM " TG_STAGE ")",
			       tg_table_rows(work, old));
	if (work->err)
		return;

	tg_table_read(&table, definition);
	tg_store_progress(work->store, "counting", TG_TYPED_PERCENT);
	tg_table_measure(work, &table, rows);
	view = tg_shards_write(work, &table, rows);
	tg_table_record(work, &table, old, view);
	work->run->changes =
		json_integer_value(json_object_get(definition, "rows")) -
		(append ? (int64_t)old->rows : 0);
	tg_table_free(&table);
}

void tg_table_check_name(struct tg_work *work, const char *name)
{
	if (!name[0] || strncasecmp(name, "tidegate_", 9) == 0)
		tg_work_fail(
			work, "42939",
			"a table's name may be neither empty nor start with tidegate_");
}

static void tg_load(struct tg_work *work, const json_t *request,
		    const struct tg_manifest *manifest)
{
	const char *name = tg_member(request, "table");
	const struct tg_table *old = tg_manifest_find(manifest, name);
	const bool append = old &&
			    json_is_true(json_object_get(request, "append"));
	const char *key = tg_member(request, "key");

	tg_table_check_name(work, name);
	tg_pool_require(work, request);
	if (old && old->source)
		tg_work_fail(work, "42809", "%s is a nickname", name);
	if (append && ((key[0] && strcasecmp(key, tg_member(old->definition,
							    "key")) != 0) ||
		       (old->key >= 0 &&
			json_is_true(json_object_get(request, "replicated"))) ||
		       tg_member(request, "partitions")[0]))
		tg_work_fail(work, "42997",
			     "appending cannot change how %s is partitioned",
			     name);
	if (work->err)
		return;
	tg_source_stage(work, tg_member(request, "path"),
			tg_member(request, "format"), append ? old : NULL);
	tg_table_write(work, request, old, append);
	tg_source_unstage(work);
}

static void tg_drop(struct tg_work *work, const json_t *request,
		    const struct tg_manifest *manifest)
{
	const struct tg_table *table =
		tg_table_require(work, manifest, tg_member(request, "table"));

	if (table)
		tg_table_forget(work, table);
}

static void tg_progress_reset(struct tg_store *store, const char *path)
{
	pthread_mutex_lock(&store->lock);
	store->progress = (struct tg_progress){ path, "reading" };
	pthread_mutex_unlock(&store->lock);
}

void tg_table_progress(struct tg_work *work, const json_t *request)
{
	struct tg_progress progress = { NULL, "waiting for its turn" };
	struct tg_store *store = work->store;

	pthread_mutex_lock(&store->lock);
	if (store->progress.path &&
	    tg_member_is(request, "path", store->progress.path))
		progress = store->progress;
	pthread_mutex_unlock(&store->lock);
	tg_objects_send(work, "phase percent",
			tg_keep(work,
				json_pack("[{sssi}]", "phase", progress.phase,
					  "percent", progress.percent)));
}

void tg_tables_change(struct tg_work *work, const json_t *request,
		      void (*change)(struct tg_work *work,
				     const json_t *request,
				     const struct tg_manifest *manifest))
{
	struct tg_store *store = work->store;
	struct tg_manifest *manifest;

	if (!tg_turn_wait(work, &store->change_turn))
		return;
	tg_progress_reset(store, tg_member(request, "path"));
	manifest = tg_manifest_get(store);
	tg_sql(work, "BEGIN");
	change(work, request, manifest);
	tg_manifest_commit(work);
	tg_manifest_put(store, manifest);
	if (tg_store_is_remote(store) && !store->in_doubt)
		tg_remote_sweep(work);
	tg_progress_reset(store, NULL);
	sem_post(&store->change_turn);
}

void tg_table_load(struct tg_work *work, const json_t *request)
{
	const char *path = tg_member(request, "path");
	struct tg_str name = tg_str(path);

	/* The command that left the file may be killed before it can remove it. */
	if (tg_str_skip(&name, tg_str(work->store->inbox)) &&
	    !strchr(name.data, '/'))
		tg_work_own_file(work, path);
	else
		tg_work_fail(work, "42501", "a file to load must be in %s",
			     work->store->inbox);
	tg_tables_change(work, request, tg_load);
}

void tg_table_drop(struct tg_work *work, const json_t *request)
{
	tg_tables_change(work, request, tg_drop);
}

static json_t *tg_table_summary(struct tg_work *work,
				const struct tg_table *table)
{
	const char *partitions = "";

	tg_each_bit(i, table->partitions)
		tg_append(work, &partitions, ",", tg_text(work, "%d", i));
	return json_pack(
		"{sssIsiss?sssO?}", "name", table->name, "rows",
		(json_int_t)table->rows, "columns", table->column_count, "key",
		table->key < 0 ? NULL : table->columns[table->key].name,
		"partitions", table->key < 0 ? "replicated" : partitions,
		"pool", json_object_get(table->definition, "pool"));
}

void tg_table_list(struct tg_work *work, const json_t *request)
{
	struct tg_manifest *manifest = tg_manifest_get(work->store);
	json_t *list = tg_keep(work, json_array());

	for (size_t i = 0; i < manifest->count; i++)
		if (!manifest->tables[i].source)
			json_array_append_new(
				list,
				tg_table_summary(work, &manifest->tables[i]));
	tg_objects_send(work, "name rows columns key partitions pool", list);
	tg_manifest_put(work->store, manifest);
}

void tg_table_show(struct tg_work *work, const json_t *request)
{
	struct tg_manifest *manifest = tg_manifest_get(work->store);
	const struct tg_table *table =
		tg_table_require(work, manifest, tg_member(request, "table"));

	if (table)
		tg_objects_send(work, "name type distinct",
				json_object_get(table->definition, "columns"));
	tg_manifest_put(work->store, manifest);
}
