// SPDX-License-Identifier: MIT
/* Runs a query on one version of every table, and explains how. */
#include "engines/columnar/nickname.h"
#include "engines/columnar/plan.h"
#include "engines/columnar/remote.h"
#include "engines/lexer.h"

const char *tg_query_check(struct tg_work *work, const char *sql)
{
	const struct tg_dialect *dialect = &tidegate_engine.dialect;
	const struct tg_str first = tg_first_word(sql, dialect);
	const char *verb = tg_text(work, "%.*s", TG_STR_ARG(first));
	const char *at = sql, *end = sql;
	struct tg_str token;

	if (tg_is_among(verb, "INSERT UPDATE DELETE MERGE TRUNCATE"))
		tg_work_fail(
			work, "42807",
			"%s is refused: a columnar table changes only through tidegate load",
			verb);
	while ((token = tg_next_token(&at, dialect)).len)
		if (!tg_token_is(token, ";"))
			end = at;
	return tg_text(work,
		       tg_is_among(verb, "DESCRIBE DESC SHOW SUMMARIZE") ?
			       "SELECT * FROM (%.*s)" :
			       "%.*s",
		       (int)(end - sql), sql);
}

static struct tg_manifest *tg_snapshot_take(struct tg_work *work)
{
	struct tg_manifest *manifest;

	pthread_rwlock_rdlock(&work->store->switch_lock);
	tg_routine(work, TG_BEGIN_READING, NULL);
	tg_routine(work, TG_TAKE_SNAPSHOT, NULL);
	manifest = tg_manifest_get(work->store);
	pthread_rwlock_unlock(&work->store->switch_lock);
	return manifest;
}

/* The views go with the transaction. Returns steps and fetches, with their figures. */
static json_t *tg_inputs_fetch(struct tg_work *work,
			       const struct tg_manifest *manifest,
			       const json_t *plan)
{
	json_t *steps = tg_keep(work,
				json_deep_copy(json_object_get(plan, "steps")));
	json_t *fetches =
		tg_keep(work, json_deep_copy(json_object_get(plan, "fetches")));
	struct tg_tap *taps = tg_taps_open(work, manifest, fetches, steps);
	const char *name;
	json_t *item;

	tg_steps_choose_pools(manifest, steps);
	tg_steps_run(work, steps);
	tg_taps_close(taps);
	json_object_foreach(json_object_get(plan, "gather"), name, item)
		tg_sql(work, "CREATE TEMP VIEW %s AS %s",
		       tg_quote_name(work, name),
		       tg_remote_gather(work,
					tg_manifest_find(manifest, name)));
	return tg_keep(work, json_pack("{sO*sO*}", "steps", steps, "fetches",
				       fetches));
}

static void tg_line_add(json_t *lines, const char *text)
{
	json_array_append_new(lines, json_pack("{ss}", "plan", text));
}

static void tg_explain(struct tg_work *work, const json_t *plan,
		       const json_t *inputs, const char *last,
		       const char *setback)
{
	json_t *lines = tg_keep(work, json_array()), *item;
	const char *name;

	if (setback)
		tg_line_add(lines,
			    tg_text(work,
				    "as written, since the plan failed: %s",
				    setback));
	tg_each(item, json_object_get(plan, "notes"))
		tg_line_add(lines, json_string_value(item));
	tg_fetches_explain(work, json_object_get(inputs, "fetches"), lines);
	tg_each(item, json_object_get(inputs, "steps"))
		tg_line_add(
			lines,
			json_object_get(item, "cached") ?
				tg_text(work, "step %zu: cached", item_at) :
				tg_text(work,
					"step %zu on partition %lld: %lld rows shipped%s in %lld bytes, %.1f ms",
					item_at,
					json_integer_value(json_object_get(
						item, "partition")),
					json_integer_value(
						json_object_get(item, "rows")),
					json_object_get(item, "targets") ?
						" to other partitions" :
						"",
					json_integer_value(
						json_object_get(item, "bytes")),
					json_real_value(
						json_object_get(item, "ms"))));
	json_object_foreach(json_object_get(plan, "gather"), name, item)
		tg_line_add(lines, tg_text(work, "gather all of %s", name));
	tg_line_add(lines, last);
	tg_objects_send(work, "plan", lines);
}

static void tg_ready_plan_unprepare(struct tg_ready_plan *ready)
{
	duckdb_destroy_prepare(&ready->last_step);
	duckdb_destroy_prepare(&ready->probe);
}

static void tg_ready_plan_free(struct tg_ready_plan *ready)
{
	tg_ready_plan_unprepare(ready);
	json_decref(ready->plan);
	ready->plan = NULL;
}

void tg_plan_cache_clear(struct tg_plan_cache *cache)
{
	for (int i = 0; i < TG_MAX_PLANS; i++)
		tg_ready_plan_free(&cache->entries[i]);
}

/* Its plan is NULL if none could be made. */
static struct tg_ready_plan *tg_plan_get(struct tg_work *work,
					 const struct tg_manifest *manifest,
					 const struct tg_query *query,
					 struct tg_plan_cache *cache)
{
	struct tg_ready_plan *ready;

	for (ready = cache->entries; ready < cache->entries + TG_MAX_PLANS;
	     ready++)
		if (ready->plan && !tg_plan_is_current(manifest, ready->plan))
			tg_ready_plan_free(ready);
		else if (ready->plan &&
			 tg_plan_fits(work, manifest, ready->plan))
			return ready;
	ready = &cache->entries[cache->next++ % TG_MAX_PLANS];
	tg_ready_plan_free(ready);
	ready->plan = json_incref(
		tg_plan_make(work, manifest, query->sql, query->effort));
	return ready;
}

/* Whether the last step may give other types than were described for it. */
static bool tg_types_are_in_doubt(const struct tg_work *work,
				  const struct tg_query *query,
				  const json_t *plan)
{
	/* A type can follow a parameter's value, which a kept plan does not. */
	return json_object_get(plan, "rewritten") ||
	       (query->cache && json_array_size(work->params));
}

/* Returns whether it is guarded, and so serves for this run alone. */
static bool tg_last_step_prepare(struct tg_work *work,
				 const struct tg_query *query,
				 struct tg_ready_plan *ready)
{
	const json_t *plan = ready->plan;
	const enum tg_bounds bounds =
		json_integer_value(json_object_get(plan, "bounds"));
	const char *sql, *guarded;

	if (ready->last_step && bounds != TG_BOUNDS_FICKLE)
		return false;
	sql = tg_rows_sql(work, tg_member(plan, "sql"),
			  json_object_get(plan, "columns"),
			  tg_types_are_in_doubt(work, query, plan));
	guarded = tg_bounds_guard(work, bounds, sql, &ready->probe);
	if (guarded)
		duckdb_destroy_prepare(&ready->last_step);
	if (!ready->last_step)
		ready->last_step = tg_prepare(work, guarded ?: sql);
	return guarded;
}

/* Returns its line for --explain. */
static const char *tg_last_step_run(struct tg_work *work,
				    const struct tg_query *query,
				    struct tg_ready_plan *ready)
{
	const uint64_t start_ns = tg_now_ns();
	const json_t *plan = ready->plan;
	const json_int_t bits =
		json_integer_value(json_object_get(plan, "group_bits"));
	uint64_t rows;
	bool guarded;

	if (bits)
		tg_sql(work, "SET SESSION perfect_ht_threshold = %lld", bits);
	guarded = tg_last_step_prepare(work, query, ready);
	rows = tg_rows_send(work, ready->last_step,
			    json_object_get(plan, "columns"), query->explain);
	if (guarded || json_array_size(json_object_get(plan, "steps")) ||
	    json_array_size(json_object_get(plan, "fetches")) ||
	    json_object_size(json_object_get(plan, "gather")))
		tg_ready_plan_unprepare(ready);
	return tg_text(work, "last step: %ju rows, %.1f ms%s", (uintmax_t)rows,
		       (double)(tg_now_ns() - start_ns) / TG_NS_PER_MS,
		       guarded ? ", without DuckDB's statistics" : "");
}

/* Returns whether the outcome, if it is a failure, may be the plan's doing. */
static bool tg_query_attempt(struct tg_work *work, const struct tg_query *query,
			     const char *setback)
{
	struct tg_plan_cache once = { 0 };
	struct tg_manifest *manifest = tg_snapshot_take(work);
	struct tg_ready_plan *ready = tg_plan_get(work, manifest, query,
						  query->cache ?: &once);
	const json_t *plan = ready->plan;
	const bool suspect = plan && (work->err ||
				      tg_types_are_in_doubt(work, query, plan));
	const json_t *inputs = tg_inputs_fetch(work, manifest, plan);
	const char *last = tg_last_step_run(work, query, ready);

	if (query->explain)
		tg_explain(work, plan, inputs, last, setback);
	tg_transaction_end(work, false);
	if (json_object_get(plan, "group_bits"))
		duckdb_query(work->connection,
			     "RESET SESSION perfect_ht_threshold", NULL);
	if (work->err || !query->cache)
		tg_ready_plan_free(ready);
	tg_manifest_put(work->store, manifest);
	return suspect;
}

/*
 * A filter that is pushed down sees rows that a join would have kept from it,
 * and can fail on them. So an error counts only if the query as written has it.
 */
void tg_query_run(struct tg_work *work, const struct tg_query *query)
{
	const struct tg_query plain = { query->sql, TG_AS_WRITTEN,
					query->explain };
	struct tg_error setback;

	if (work->err || !tg_query_attempt(work, query, NULL) ||
	    work->err != -EIO || work->past_limit)
		return;
	setback = work->run->error;
	work->err = 0;
	work->run->sink->rewind(work->run->sink);
	tg_query_attempt(work, &plain, setback.text);
}
