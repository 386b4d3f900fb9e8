// SPDX-License-Identifier: MIT
/* Writes the body of a block as SQL, and the steps that partitions run. */
#include "engines/columnar/plan.h"

json_t *tg_leaf_columns(struct tg_block *block, int leaf, uint64_t early)
{
	json_t *columns = tg_keep(block->work, json_object()), *member;
	const char *sql;
	void *next;

	for (int i = 0; i < block->condition_count; i++)
		json_object_update(columns, block->conditions[i].expr.columns);
	for (int i = 0; i < block->key_count; i++)
		json_object_update(columns, block->keys[i].columns);
	for (int i = 0; i < block->measure_count; i++)
		tg_measure_share(block, i, early, columns);
	json_object_foreach_safe(columns, next, sql, member)
		if (tg_place_of(member).leaf != leaf)
			json_object_del(columns, sql);
	return columns;
}

/* Has a partition run sql, and returns the query for its result. */
static const char *tg_step(struct tg_planner *planner, int partition,
			   const char *sql, json_t *inputs)
{
	json_t *steps = json_object_get(planner->plan, "steps");

	if (!tg_store_is_remote(planner->work->store))
		return sql;
	json_array_append_new(steps,
			      json_pack("{sisssO*}", "partition", partition,
					"sql", sql, "inputs", inputs));
	return tg_text(planner->work, "FROM " TG_STEP_VIEW,
		       json_array_size(steps) - 1);
}

/* What a leaf is to give. */
struct tg_scan {
	int leaf;
	const char *list;
	const char *tail;
};

static struct tg_scan tg_scan_plan(struct tg_block *block, int leaf,
				   uint64_t early)
{
	json_t *columns = tg_leaf_columns(block, leaf, early), *member;
	struct tg_scan scan = { leaf, "", "" };
	struct tg_work *work = block->work;
	const char *sql;

	json_object_foreach(columns, sql, member)
		tg_append(work, &scan.list, ", ", sql);
	if (!(early & TG_BIT(leaf)))
		return scan;

	scan.tail = tg_text(work, " GROUP BY %s", scan.list);
	if (tg_block_counts_rows(block))
		tg_append(work, &scan.list, ", ", "count(*) AS tidegate_rows");
	for (int i = 0; i < block->measure_count; i++) {
		sql = tg_measure_share(block, i, early,
				       tg_keep(work, json_object()))
			      .below;
		if (sql)
			tg_append(work, &scan.list, ", ",
				  tg_text(work, "%s AS tidegate_m%d", sql, i));
	}
	return scan;
}

static const char *tg_scan_sql(struct tg_block *block,
			       const struct tg_scan *scan, const char *source)
{
	const char *filter = block->leaves[scan->leaf].filter;

	return tg_text(block->work, "SELECT %s FROM %s t%d%s%s%s",
		       scan->list[0] ? scan->list : "true AS tidegate_row",
		       source, scan->leaf, filter[0] ? " WHERE " : "", filter,
		       scan->tail);
}

static const char *tg_scan_gather(struct tg_block *block,
				  const struct tg_scan *scan)
{
	const struct tg_leaf *leaf = &block->leaves[scan->leaf];
	struct tg_planner *planner = block->planner;
	struct tg_work *work = block->work;
	const char *all = "";

	if (leaf->table->key < 0)
		return tg_scan_sql(block, scan,
				   tg_shard_name(work, leaf->table,
						 TG_SHARD_COPY));
	tg_each_bit(i, leaf->partitions) {
		const char *shard = tg_shard_name(work, leaf->table, i);

		tg_append(work, &all, " UNION ALL ",
			  planner->distant ?
				  tg_step(planner, i,
					  tg_scan_sql(block, scan, shard),
					  NULL) :
				  tg_text(work, "FROM %s", shard));
	}
	return planner->distant ?
		       all :
		       tg_scan_sql(block, scan, tg_text(work, "(%s)", all));
}

const char *tg_leaf_gather(struct tg_block *block, int leaf,
			   const char *columns)
{
	const struct tg_scan scan = { leaf, columns, "" };

	return tg_scan_gather(block, &scan);
}

static const char *tg_conditions_sql(struct tg_block *block, const json_t *join)
{
	const char *sql = "";

	for (int i = 0; i < block->condition_count; i++)
		if (block->conditions[i].join == join)
			tg_append(block->work, &sql, " AND ",
				  block->conditions[i].expr.sql);
	return sql[0] ? sql : "true";
}

static const char *tg_from_sql(struct tg_block *block, const json_t *node,
			       const char *const *sources)
{
	const char *type = tg_member(node, "join_type"), *left, *right;

	if (!tg_member_is(node, "type", "JOIN")) {
		const int leaf = __builtin_ctzll(tg_leaves_under(block, node));

		return tg_text(block->work, "(%s) t%d", sources[leaf], leaf);
	}
	left = tg_from_sql(block, tg_child(node, "left"), sources);
	right = tg_from_sql(block, tg_child(node, "right"), sources);
	if (!tg_child(node, "condition"))
		return tg_text(block->work, "(%s CROSS JOIN %s)", left, right);
	return tg_text(block->work, "(%s %s JOIN %s ON %s)", left,
		       tg_is_among(type, "OUTER") ? "FULL" : type, right,
		       tg_conditions_sql(block, node));
}

/* The body over one query for each leaf. */
static const char *tg_body_over(struct tg_block *block,
				const struct tg_candidate *candidate,
				const char *const *sources)
{
	static const char *const merges[] = {
		[TG_OP_COUNT] = "sum",
		[TG_OP_SUM] = "sum",
		[TG_OP_MIN] = "min",
		[TG_OP_MAX] = "max",
	};
	struct tg_work *work = block->work;
	json_t *unused = tg_keep(work, json_object());
	const char *list = "", *groups = "";

	for (int i = 0; i < block->key_count; i++) {
		tg_append(work, &list, ", ",
			  tg_text(work, "%s AS %s", block->keys[i].sql,
				  tg_quote_name(work, block->key_names[i])));
		if (candidate->partial)
			groups = tg_text(work, "%s%s%d", groups,
					 i ? ", " : " GROUP BY ", i + 1);
	}
	for (int i = 0; i < block->measure_count; i++)
		tg_append(work, &list, ", ",
			  tg_text(work, "%s(%s) AS tidegate_m%d",
				  candidate->partial ?
					  merges[block->measures[i].op] :
					  "",
				  tg_measure_share(block, i, candidate->early,
						   unused)
					  .above,
				  i));
	return tg_text(work, "SELECT %s FROM %s WHERE %s%s",
		       list[0] ? list : "true AS tidegate_row",
		       tg_from_sql(block, tg_child(block->node, "from_table"),
				   sources),
		       tg_conditions_sql(block, NULL), groups);
}

/* Returns what a partition reads the leaf as. */
static const char *tg_broadcast(struct tg_block *block,
				const struct tg_scan *scan, json_t *inputs)
{
	const char *sql = tg_scan_gather(block, scan), *name;

	if (!tg_store_is_remote(block->work->store))
		return sql;
	name = tg_text(block->work, "tidegate_input_%d", scan->leaf);
	json_object_set_new(inputs, name, json_string(sql));
	return tg_text(block->work, "FROM %s", name);
}

const char *tg_body_sql(struct tg_block *block,
			const struct tg_candidate *candidate)
{
	const uint64_t home = candidate->on_partitions ?
				      tg_block_home(block,
						    candidate->broadcast) :
				      0;
	const char *sources[TG_MAX_LEAVES] = { 0 }, *all = "";
	struct tg_scan scans[TG_MAX_LEAVES] = { 0 };
	struct tg_work *work = block->work;
	json_t *inputs = candidate->broadcast ? tg_keep(work, json_object()) :
						NULL;

	for (int i = 0; i < block->leaf_count; i++) {
		scans[i] = tg_scan_plan(block, i, candidate->early);
		if (!home)
			sources[i] = tg_scan_gather(block, &scans[i]);
		else if (candidate->broadcast & TG_BIT(i))
			sources[i] = tg_broadcast(block, &scans[i], inputs);
	}
	if (!home)
		return tg_body_over(block, candidate, sources);

	tg_each_bit(partition, home) {
		for (int i = 0; i < block->leaf_count; i++)
			if (!(candidate->broadcast & TG_BIT(i)))
				sources[i] = tg_scan_sql(
					block, &scans[i],
					tg_shard_name(work,
						      block->leaves[i].table,
						      partition));
		tg_append(work, &all, " UNION ALL ",
			  tg_step(block->planner, partition,
				  tg_body_over(block, candidate, sources),
				  inputs));
	}
	return all;
}
