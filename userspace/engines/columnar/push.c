// SPDX-License-Identifier: MIT
/* Decides what each scan of a nickname fetches: its groups, some rows, or all. */
#include <stdlib.h>

#include "engines/columnar/push.h"

struct tg_census {
	const struct tg_planner *planner;
	const struct tg_table *table;
	int count;
};

static bool tg_is_named_once(json_t *node, void *context)
{
	struct tg_census *census = context;

	census->count += tg_table_named(census->planner, node) == census->table;
	return census->count < 2 && tg_tree_all(node, tg_is_named_once, census);
}

/* A table that takes half of its pool or less goes there whole, for any query. */
static bool tg_fits_pool(struct tg_work *work, const struct tg_table *table)
{
	struct tg_buffer_pool *pool = tg_table_pool(work, table);
	const double seen = (double)TG_READ_ONCE(table->largest_fetch);
	double bytes = 0;

	for (int i = 0; i < table->column_count; i++)
		bytes += table->columns[i].bytes * table->rows;
	return pool && 2 * TG_MAX(bytes, seen) <=
			       (double)tg_buffer_pool_stats(pool).size;
}

bool tg_nicknames_still_fit(struct tg_work *work,
			    const struct tg_manifest *manifest,
			    const json_t *plan)
{
	const json_t *name;

	tg_each(name, json_object_get(plan, "pooled"))
		if (!tg_fits_pool(work,
				  tg_manifest_find(manifest,
						   json_string_value(name))))
			return false;
	return true;
}

/* One fetch also serves all of a query's scans, if two could see different rows. */
static bool tg_is_fetched_whole(const struct tg_planner *planner,
				const struct tg_table *table)
{
	struct tg_census census = { planner, table };

	if ((json_object_get(table->definition, "pool") ||
	     !tg_member_is(table->definition, "engine", "postgres")) &&
	    !tg_is_named_once(planner->written, &census))
		return true;
	if (!tg_fits_pool(planner->work, table))
		return false;
	json_array_append_new(json_object_get(planner->plan, "pooled"),
			      json_string(table->name));
	return true;
}

static json_t *tg_fetch_new(struct tg_work *work, const struct tg_table *table,
			    const char *where)
{
	return tg_keep(work, json_pack("{sss[]ssss}", "nickname", table->name,
				       "columns", "list", "", "where", where));
}

static void tg_fetch_add(struct tg_work *work, json_t *fetch, const char *sql,
			 const char *name, const char *type)
{
	const char *list = tg_member(fetch, "list");

	tg_append(work, &list, ", ", sql);
	json_object_set_new(fetch, "list", json_string(list));
	json_array_append_new(json_object_get(fetch, "columns"),
			      json_pack("[ss]", name, type));
}

static void tg_fetch_add_column(struct tg_work *work, json_t *fetch,
				const json_t *column)
{
	tg_fetch_add(work, fetch, tg_read_sql(work, column),
		     tg_member(column, "name"), tg_member(column, "type"));
}

json_t *tg_fetch_whole(struct tg_work *work, const struct tg_table *table)
{
	json_t *fetch = tg_fetch_new(work, table, "");

	for (int i = 0; i < table->column_count; i++)
		tg_fetch_add_column(work, fetch, tg_column_at(table, i));
	return fetch;
}

/* No sum may overflow. SQLite has no type wide enough, so it only counts. */
static bool tg_measure_push(const struct tg_push *push, json_t *fetch, int at,
			    const struct tg_share *share)
{
	const struct tg_measure *measure = &push->block->measures[at];
	const json_t *column = tg_sure_column(push, share->part->node);
	const char *name = tg_measure_merge(measure), *value = "1", *filter;
	const char *type = tg_member(column, "type");
	struct tg_work *work = push->work;
	bool narrow = false;

	if (column)
		value = tg_read_sql(work, column);
	else if (share->part->sql)
		return false;
	if (measure->op == TG_OP_COUNT) {
		name = "count";
		/* So written, PostgreSQL counts once for all who ask. */
		if (!column && !share->filtered)
			value = "*";
		type = "BIGINT";
	} else if (push->sqlite || !tg_member_is(column, "compares", "order")) {
		return false;
	} else if (measure->op == TG_OP_SUM) {
		narrow = push->postgres &&
			 tg_is_among(type, "SMALLINT INTEGER");
		if (!push->postgres)
			value = tg_text(work, "CAST(%s AS DECIMAL(31,0))",
					value);
		type = tg_sum_type(work, type);
	}
	if (share->filtered) {
		filter = tg_term_sql(push, measure->filter.node);
		if (!filter || push->sqlite)
			return false;
		value = tg_text(work, "CASE WHEN %s THEN %s END", filter,
				value);
	}
	value = tg_text(work, "%s(%s)", name, value);
	/* Past this many rows its bigint could wrap, so no HUGEINT may result. */
	if (narrow)
		value = tg_text(
			work,
			"CASE WHEN count(*) < 4294967296 THEN %s ELSE 1e100 END",
			value);
	tg_fetch_add(work, fetch, value, tg_text(work, "tidegate_m%d", at),
		     type);
	return true;
}

/*
 * The terms whose columns must arrive. An INTEGER column of SQLite's can hold
 * text, which passes "> 5" there, and only its arrival shows that.
 */
static const char *tg_terms_to_see(const struct tg_push *push)
{
	return push->sqlite ? push->leaf->filter : push->rest;
}

/* The fetch that gives what an early leaf must, or NULL. */
static json_t *tg_groups_push(const struct tg_push *push, int at,
			      uint64_t early)
{
	struct tg_block *block = push->block;
	struct tg_work *work = push->work;
	json_t *fetch = tg_fetch_new(work, push->leaf->table, push->where);
	json_t *keys = tg_leaf_columns(block, at, early), *member;
	double groups = 1;
	const char *sql;

	if (!(early & TG_BIT(at)) || tg_terms_to_see(push)[0])
		return NULL;
	json_object_foreach(keys, sql, member) {
		const json_t *column = tg_column_at(push->leaf->table,
						    tg_place_of(member).column);

		if (!tg_member(column, "compares")[0])
			return NULL;
		tg_fetch_add_column(work, fetch, column);
		groups *= tg_place_column(block, tg_place_of(member))->distinct;
	}
	json_object_set_new(fetch, "groups",
			    json_real(TG_MIN(groups, push->leaf->table->rows)));
	if (json_object_size(keys))
		json_object_set_new(fetch, "tail",
				    json_sprintf(" GROUP BY %s",
						 tg_member(fetch, "list")));
	if (tg_block_counts_rows(block))
		tg_fetch_add(work, fetch, "count(*)", "tidegate_rows",
			     "BIGINT");
	for (int i = 0; i < block->measure_count; i++) {
		const struct tg_share share = tg_measure_share(
			block, i, early, tg_keep(work, json_object()));

		if (share.below && !tg_measure_push(push, fetch, i, &share))
			return NULL;
	}
	return fetch;
}

/* Goes by the columns' names in the SQL, so it errs on the side of use. */
static json_t *tg_rows_push(const struct tg_push *push,
			    const struct tg_scan *scan)
{
	const struct tg_table *table = push->leaf->table;
	struct tg_block *block = push->block;
	struct tg_work *work = push->work;
	json_t *fetch = tg_fetch_new(work, table, push->where);
	struct tg_str limit = tg_str(tg_block_limit(block));

	for (int i = 0; i < table->column_count; i++) {
		const char *name = tg_quote_name(work, table->columns[i].name);

		if (strstr(scan->list, name) ||
		    strstr(tg_terms_to_see(push), name))
			tg_fetch_add_column(work, fetch,
					    tg_column_at(table, i));
	}
	if (!tg_member(fetch, "list")[0])
		tg_fetch_add(work, fetch, "1", "tidegate_row", "INTEGER");
	if (block->leaf_count == 1 && !block->condition_count &&
	    !push->rest[0] && tg_str_skip(&limit, TG_STR(" LIMIT ")))
		json_object_set_new(
			fetch, "limit",
			json_integer(strtoll(limit.data, NULL, 10)));
	return fetch;
}

/* Returns the view. Scans that ask the same share one fetch. */
static const char *tg_fetch_plan(struct tg_planner *planner, json_t *fetch,
				 int partition)
{
	json_t *fetches = json_object_get(planner->plan, "fetches");
	const char *view;

	json_object_set_new(fetch, "spread", json_boolean(partition >= 0));
	for (size_t at = 0;; at++) {
		view = tg_text(planner->work, "tidegate_fetch_%zu", at);
		json_object_set_new(fetch, "view", json_string(view));
		if (at == json_array_size(fetches))
			json_array_append(fetches, fetch);
		if (json_equal(fetch, json_array_get(fetches, at)))
			break;
	}
	return partition < 0 ?
		       view :
		       tg_text(planner->work, TG_SHARE_VIEW, view, partition);
}

bool tg_nickname_groups(struct tg_block *block, int leaf, uint64_t early)
{
	struct tg_push push;

	if (!(early & TG_BIT(leaf)) ||
	    tg_is_fetched_whole(block->planner, block->leaves[leaf].table))
		return false;
	push = tg_push_filter(block, leaf);
	return tg_groups_push(&push, leaf, early);
}

const char *tg_nickname_scan(struct tg_block *block, const struct tg_scan *scan,
			     int partition)
{
	const struct tg_leaf *leaf = &block->leaves[scan->leaf];
	struct tg_planner *planner = block->planner;
	struct tg_push push;
	json_t *fetch;

	if (tg_is_fetched_whole(block->planner, leaf->table))
		return tg_scan_over(
			block, scan,
			tg_fetch_plan(planner,
				      tg_fetch_whole(block->work, leaf->table),
				      partition),
			leaf->filter);
	push = tg_push_filter(block, scan->leaf);
	fetch = tg_groups_push(&push, scan->leaf, scan->early);
	if (fetch)
		return tg_text(block->work, "FROM %s t%d",
			       tg_fetch_plan(planner, fetch, partition),
			       scan->leaf);
	return tg_scan_over(block, scan,
			    tg_fetch_plan(planner, tg_rows_push(&push, scan),
					  partition),
			    push.rest);
}

void tg_nickname_gather(struct tg_planner *planner,
			const struct tg_table *table)
{
	json_t *fetches = json_object_get(planner->plan, "fetches"), *fetch;
	const char *view;

	tg_each(fetch, fetches)
		if (tg_member_is(fetch, "alias", table->name))
			return;
	view = tg_fetch_plan(planner, tg_fetch_whole(planner->work, table), -1);
	tg_each(fetch, fetches)
		if (tg_member_is(fetch, "view", view))
			json_object_set_new(fetch, "alias",
					    json_string(table->name));
}
