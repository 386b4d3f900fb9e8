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

static struct tg_scan tg_scan_plan(struct tg_block *block, int leaf,
				   uint64_t early)
{
	json_t *columns = tg_leaf_columns(block, leaf, early), *member;
	struct tg_scan scan = { leaf, "", "", early };
	struct tg_work *work = block->work;
	const char *sql;

	json_object_foreach(columns, sql, member)
		tg_append(work, &scan.list, ", ", sql);
	if (!(early & TG_BIT(leaf)))
		return scan;

	if (scan.list[0])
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

const char *tg_scan_over(struct tg_block *block, const struct tg_scan *scan,
			 const char *source, const char *filter)
{
	return tg_text(block->work, "SELECT %s FROM %s t%d%s%s%s",
		       scan->list[0] ? scan->list : "true AS tidegate_row",
		       source, scan->leaf, filter[0] ? " WHERE " : "", filter,
		       scan->tail);
}

/* partition may be TG_SHARD_COPY. */
static const char *tg_scan_sql(struct tg_block *block,
			       const struct tg_scan *scan, int partition)
{
	const struct tg_leaf *leaf = &block->leaves[scan->leaf];

	if (leaf->table->source)
		return tg_nickname_scan(block, scan, partition);
	return tg_scan_over(block, scan,
			    tg_shard_name(block->work, leaf->table, partition),
			    leaf->filter);
}

static struct tg_stage tg_scan_stage(struct tg_block *block,
				     const struct tg_scan *scan)
{
	const struct tg_leaf *leaf = &block->leaves[scan->leaf];
	struct tg_stage stage = { leaf->partitions };

	tg_each_bit(i, leaf->partitions)
		stage.sql[i] = tg_scan_sql(block, scan, i);
	return stage;
}

/* For a stage whose rows are those of the whole FROM and WHERE. */
static void tg_stage_limit(struct tg_block *block, struct tg_stage *stage)
{
	const char *limit = tg_block_limit(block);

	if (!limit[0])
		return;
	tg_note(block->planner, tg_text(block->work, "  * each:%s", limit));
	tg_each_bit(i, stage->partitions)
		stage->sql[i] = tg_text(block->work, "(%s%s)", stage->sql[i],
					limit);
}

static const char *tg_scan_gather(struct tg_block *block,
				  const struct tg_scan *scan)
{
	const struct tg_leaf *leaf = &block->leaves[scan->leaf];
	struct tg_work *work = block->work;
	struct tg_stage stage;
	const char *all = "";

	if (leaf->table->key < 0)
		return tg_scan_sql(block, scan, TG_SHARD_COPY);
	if (block->planner->distant) {
		stage = tg_scan_stage(block, scan);
		if (block->leaf_count == 1 && !block->condition_count)
			tg_stage_limit(block, &stage);
		return tg_stage_gather(block->planner, &stage);
	}
	tg_each_bit(i, leaf->partitions)
		tg_append(work, &all, " UNION ALL ",
			  tg_text(work, "FROM %s",
				  tg_shard_name(work, leaf->table, i)));
	return tg_scan_over(block, scan, tg_text(work, "(%s)", all),
			    leaf->filter);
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

static const char *tg_group_by(struct tg_work *work, int count)
{
	const char *sql = "";

	for (int i = 0; i < count; i++)
		sql = tg_text(work, "%s%s%d", sql, i ? ", " : " GROUP BY ",
			      i + 1);
	return sql;
}

/* The body over one query for each leaf. */
static const char *tg_body_over(struct tg_block *block,
				const struct tg_candidate *candidate,
				const char *const *sources)
{
	struct tg_work *work = block->work;
	json_t *unused = tg_keep(work, json_object());
	const char *list = "";

	for (int i = 0; i < block->key_count; i++)
		tg_append(work, &list, ", ",
			  tg_text(work, "%s AS %s", block->keys[i].sql,
				  tg_quote_name(work, block->key_names[i])));
	for (int i = 0; i < block->measure_count; i++)
		tg_append(
			work, &list, ", ",
			tg_text(work, "%s(%s) AS tidegate_m%d",
				candidate->partial ?
					tg_measure_merge(&block->measures[i]) :
					"",
				tg_measure_share(block, i, candidate->early,
						 unused)
					.above,
				i));
	return tg_text(work, "SELECT %s FROM %s WHERE %s%s",
		       list[0] ? list : "true AS tidegate_row",
		       tg_from_sql(block, tg_child(block->node, "from_table"),
				   sources),
		       tg_conditions_sql(block, NULL),
		       tg_group_by(work,
				   candidate->partial ? block->key_count : 0));
}

/* The last grouping, of rows that no other partition has the like of. */
static const char *tg_final_over(struct tg_block *block, const char *source)
{
	struct tg_work *work = block->work;
	const char *list = "";

	for (int i = 0; i < block->group_count; i++)
		tg_append(work, &list, ", ", tg_key_sql(block, i));
	for (int i = 0; i < block->measure_count; i++)
		tg_append(work, &list, ", ",
			  tg_text(work, "%s(tidegate_m%d) AS tidegate_m%d",
				  tg_measure_merge(&block->measures[i]), i, i));
	for (int i = 0; i < block->tally_count; i++)
		tg_append(work, &list, ", ",
			  tg_text(work, "%s AS tidegate_d%d",
				  tg_tally_sql(block, i), i));
	return tg_text(work, "SELECT %s FROM (%s) " TG_BODY "%s", list, source,
		       tg_group_by(work, block->group_count));
}

/* Sends a leaf to the partitions that join it, and names the exchange. */
static const char *tg_leaf_move(struct tg_block *block,
				const struct tg_placement *placement,
				const struct tg_scan *scan, struct tg_stage *to)
{
	const struct tg_place key = { scan->leaf, placement->keys[scan->leaf] };
	const struct tg_stage from = tg_scan_stage(block, scan);
	const char *hash = NULL;

	if (key.column >= 0)
		hash = tg_hash_sql(block->work,
				   tg_place_column(block, key)->name);
	return tg_stage_scatter(block->planner, &from, to, hash,
				placement->partitions);
}

static struct tg_stage tg_join_stage(struct tg_block *block,
				     const struct tg_candidate *candidate,
				     const struct tg_scan *scans, int count)
{
	const struct tg_placement *placement = &candidate->placement;
	const char *exchanges[TG_MAX_LEAVES] = { 0 };
	const char *sources[TG_MAX_LEAVES] = { 0 };
	struct tg_stage stage = { placement->home,
				  .has_outer_join = block->has_outer_join };
	struct tg_work *work = block->work;

	for (int i = 0; i < count; i++)
		if (placement->moved & TG_BIT(i))
			exchanges[i] = tg_leaf_move(block, placement, &scans[i],
						    &stage);
	tg_each_bit(partition, stage.partitions) {
		for (int i = 0; i < count; i++)
			if (!exchanges[i])
				sources[i] = tg_scan_sql(block, &scans[i],
							 partition);
			else if (placement->keys[i] < 0)
				sources[i] = tg_text(work, "FROM %s",
						     exchanges[i]);
			else
				sources[i] = tg_exchange_share(
					work, exchanges[i],
					placement->partitions, partition);
		stage.sql[partition] = tg_body_over(block, candidate, sources);
	}
	return stage;
}

static struct tg_stage tg_stage_spread(struct tg_block *block,
				       const struct tg_stage *from,
				       const char *hash)
{
	struct tg_stage stage = { from->partitions };
	const char *exchange = tg_stage_scatter(block->planner, from, &stage,
						hash, stage.partitions);

	tg_each_bit(i, stage.partitions)
		stage.sql[i] = tg_exchange_share(block->work, exchange,
						 stage.partitions, i);
	return stage;
}

const char *tg_body_sql(struct tg_block *block,
			const struct tg_candidate *candidate)
{
	const char *sources[TG_MAX_LEAVES] = { 0 };
	struct tg_scan scans[TG_MAX_LEAVES] = { 0 };
	const int count = block->leaf_count;
	struct tg_stage stage;

	for (int i = 0; i < count; i++)
		scans[i] = tg_scan_plan(block, i, candidate->early);
	if (!candidate->placement.home) {
		for (int i = 0; i < count; i++)
			sources[i] = tg_scan_gather(block, &scans[i]);
		return tg_body_over(block, candidate, sources);
	}

	stage = tg_join_stage(block, candidate, scans, count);
	tg_stage_limit(block, &stage);
	if (candidate->finish == TG_FINISH_SPREAD)
		stage = tg_stage_spread(block, &stage, candidate->hash);
	if (candidate->finish != TG_FINISH_HERE)
		tg_each_bit(i, stage.partitions)
			stage.sql[i] = tg_final_over(block, stage.sql[i]);
	return tg_stage_gather(block->planner, &stage);
}
