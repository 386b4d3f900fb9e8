// SPDX-License-Identifier: MIT
/*
 * Lists the candidates for a block, and prices them. The prices are
 * nanoseconds for a row, as DuckDB takes them on two cores; their ratios are
 * what matters.
 */
#include <math.h>
#include <stdlib.h>

#include "engines/columnar/plan.h"

#define TG_PROBE_NS 2.0	       /* for a row into a join */
#define TG_MATCH_NS 2.0	       /* for a row out of one */
#define TG_MERGE_NS 3.0	       /* for a row into a grouping */
#define TG_GROUP_NS 8.0	       /* for a group, while they fit the cache */
#define TG_LARGE_GROUP_NS 80.0 /* and for each one beyond that */
#define TG_CACHED_GROUPS 30000.0
#define TG_PARCEL_NS 40.0 /* to pack and unpack a row */
#define TG_MEASURE_BYTES 8.0
#define TG_DEFAULT_LINK_RATE 125e6 /* 1gbit */
#define TG_TERM_SELECTIVITY 0.3	   /* of a condition that is not a = b */

/* Estimates are rough, so grouping early must promise this much. */
#define TG_EARLY_GAIN 1.25

/* A flow of rows, and the different values that some columns can have in it. */
struct tg_flow {
	double rows;
	double values;
	double bytes;
	bool by_key; /* equal values are on one partition */
};

static void tg_leaf_estimate(struct tg_block *block, int at)
{
	struct tg_leaf *leaf = &block->leaves[at];
	const double sampled = fmin(leaf->table->rows, TG_SAMPLE_ROWS);
	const json_t *rows;

	if (!leaf->filter[0] || sampled < 1)
		return;
	rows = tg_sql(block->work, "SELECT count(*) FROM %s t%d WHERE %s",
		      tg_shard_name(block->work, leaf->table, TG_SHARD_SAMPLE),
		      at, leaf->filter);
	leaf->rows *= fmax(strtod(tg_element(json_array_get(rows, 0), 0), NULL),
			   0.5) /
		      sampled;
}

/* Takes columns to be independent, which overrates the groups, if anything. */
static struct tg_flow tg_flow_of(const struct tg_block *block, json_t *columns,
				 double rows)
{
	struct tg_flow flow = { rows, 1 };
	const char *sql;
	json_t *member;

	json_object_foreach(columns, sql, member) {
		const struct tg_place place = tg_place_of(member);
		const struct tg_column *column = tg_place_column(block, place);

		flow.values *= fmax(column->distinct, 1);
		flow.bytes += column->bytes;
		flow.by_key |= block->leaves[place.leaf].table->key ==
			       place.column;
		/* Every row has its own value, which chance would not give. */
		if (column->distinct >
			    0.9 * block->leaves[place.leaf].table->rows &&
		    rows <= block->leaves[place.leaf].table->rows)
			flow.values *= 100;
	}
	return flow;
}

/* Groups the flow in this many pieces, and returns the cost. */
static double tg_flow_group(struct tg_flow *flow, int pieces)
{
	const double values = flow->values * (flow->by_key ? 1 : pieces);
	const double in = flow->rows;

	flow->rows = -values * expm1(-in / values);
	return in * TG_MERGE_NS + flow->rows * TG_GROUP_NS +
	       fmax(flow->rows - TG_CACHED_GROUPS * pieces, 0) *
		       TG_LARGE_GROUP_NS;
}

static double tg_flow_ship(const struct tg_block *block,
			   const struct tg_flow *flow)
{
	const uint64_t rate = block->work->store->source->columnar.link_rate;

	if (!block->planner->distant)
		return 0;
	return flow->rows *
	       (TG_PARCEL_NS +
		flow->bytes * TG_NS_PER_S /
			(rate ? (double)rate : TG_DEFAULT_LINK_RATE));
}

/* Partitions in this process share its processors. */
static double tg_hosts(const struct tg_block *block, uint64_t partitions)
{
	return tg_store_is_remote(block->work->store) ?
		       __builtin_popcountll(partitions) :
		       1;
}

static double tg_join_rows(const struct tg_block *block, const double *inputs)
{
	double rows = 1, kept = 0;
	bool outer = false;

	for (int i = 0; i < block->leaf_count; i++) {
		rows *= inputs[i];
		outer |= block->leaves[i].nullable;
		if (!block->leaves[i].nullable)
			kept = fmax(kept, inputs[i]);
	}
	for (int i = 0; i < block->condition_count; i++) {
		const struct tg_condition *condition = &block->conditions[i];

		if (condition->equates)
			rows /= fmax(
				fmax(tg_place_column(block, condition->left)
					     ->distinct,
				     tg_place_column(block, condition->right)
					     ->distinct),
				1);
		else
			rows *= TG_TERM_SELECTIVITY;
	}
	return outer ? fmax(rows, kept) : rows;
}

/* The cost of getting a leaf to the join, and in *rows how much of it. */
static double tg_leaf_cost(struct tg_block *block,
			   const struct tg_candidate *candidate, int at,
			   double *rows)
{
	const struct tg_leaf *leaf = &block->leaves[at];
	struct tg_flow flow =
		tg_flow_of(block, tg_leaf_columns(block, at, candidate->early),
			   leaf->rows);
	const bool spread = leaf->table->key >= 0 && block->planner->distant;
	const uint64_t partitions = spread ? leaf->partitions : 1;
	double cost = 0;

	if (candidate->early & TG_BIT(at)) {
		cost = tg_flow_group(&flow, __builtin_popcountll(partitions)) /
		       tg_hosts(block, partitions);
		flow.bytes += block->measure_count * TG_MEASURE_BYTES;
	}
	if (spread && !candidate->on_partitions)
		cost += tg_flow_ship(block, &flow);
	else if (candidate->broadcast & TG_BIT(at))
		cost += tg_flow_ship(block, &flow) *
			(1 + __builtin_popcountll(tg_block_home(
				     block, candidate->broadcast)));
	*rows = flow.rows;
	return cost;
}

static double tg_candidate_cost(struct tg_block *block,
				const struct tg_candidate *candidate)
{
	const uint64_t home = candidate->on_partitions ?
				      tg_block_home(block,
						    candidate->broadcast) :
				      1;
	json_t *keys = tg_keep(block->work, json_object());
	double inputs[TG_MAX_LEAVES] = { 0 }, leaves = 0, join = 0, top = 0;
	struct tg_flow flow;

	for (int i = 0; i < block->leaf_count; i++) {
		leaves += tg_leaf_cost(block, candidate, i, &inputs[i]);
		join += inputs[i] * TG_PROBE_NS;
	}
	for (int i = 0; i < block->key_count; i++)
		json_object_update(keys, block->keys[i].columns);
	flow = tg_flow_of(block, keys, tg_join_rows(block, inputs));
	flow.bytes += block->measure_count * TG_MEASURE_BYTES;
	join = block->leaf_count > 1 ? join + flow.rows * TG_MATCH_NS : 0;

	if (candidate->partial)
		join += tg_flow_group(&flow, __builtin_popcountll(home));
	if (candidate->on_partitions)
		top = tg_flow_ship(block, &flow);
	if (block->groups)
		top += tg_flow_group(&flow, 1);
	return leaves + join / tg_hosts(block, home) + top;
}

static const char *tg_candidate_name(struct tg_block *block,
				     const struct tg_candidate *candidate)
{
	const char *what = tg_block_counts_rows(block) ? "aggregation" :
							 "distinct";
	struct tg_work *work = block->work;
	const char *name = "", *leaves = "";

	tg_each_bit(i, candidate->early)
		tg_append(work, &leaves, " and ", block->leaves[i].alias);
	if (candidate->early)
		name = tg_text(work, "early %s of %s", what, leaves);
	tg_each_bit(i, candidate->broadcast)
		tg_append(work, &name, ", ",
			  tg_text(work, "broadcast %s",
				  block->leaves[i].alias));
	if (candidate->on_partitions && !candidate->broadcast &&
	    block->leaf_count > 1)
		tg_append(work, &name, ", ", "co-located join");
	if (candidate->partial)
		tg_append(work, &name, ", ",
			  tg_text(work, "partial-final %s", what));
	else if (block->planner->distant)
		tg_append(work, &name, ", ",
			  candidate->on_partitions ? "ship the rows" :
						     "gather the tables");
	return name[0] ? name : "as written";
}

/* Grouping must merge no values that an expression can tell apart. */
static bool tg_leaf_can_group(struct tg_block *block, int at, uint64_t early)
{
	json_t *columns = tg_leaf_columns(block, at, early), *member;
	const char *sql;

	json_object_foreach(columns, sql, member)
		if (!tg_type_can_be_key(
			    tg_place_column(block, tg_place_of(member))->type))
			return false;
	/* With no key, an empty leaf would give one row. */
	return json_object_size(columns);
}

/* None; each leaf alone; and where duplicates do not count, all at once. */
static int tg_early_sets(struct tg_block *block, uint64_t *sets)
{
	uint64_t all = 0;
	int count = 1;

	sets[0] = 0;
	if (!block->groups || block->leaf_count == 1)
		return count;
	for (int i = 0; i < block->leaf_count; i++) {
		if (tg_leaf_can_group(block, i, TG_BIT(i)))
			sets[count++] = TG_BIT(i);
		if (tg_leaf_can_group(block, i, 0))
			all |= TG_BIT(i);
	}
	if (!tg_block_counts_rows(block) && __builtin_popcountll(all) > 1)
		sets[count++] = all;
	return count;
}

static double tg_handicapped(const struct tg_candidate *candidate)
{
	return candidate->cost * (candidate->early ? TG_EARLY_GAIN : 1);
}

/* Unless the join is co-located: every hashed leaf but the largest. */
static uint64_t tg_broadcast_set(struct tg_block *block)
{
	uint64_t hashed = 0;
	int largest = 0;

	for (int i = 0; i < block->leaf_count; i++) {
		if (block->leaves[i].table->key < 0)
			continue;
		if (!hashed ||
		    block->leaves[i].rows > block->leaves[largest].rows)
			largest = i;
		hashed |= TG_BIT(i);
	}
	return tg_block_home(block, 0) ? 0 : hashed & ~TG_BIT(largest);
}

struct tg_candidate tg_block_choose(struct tg_block *block)
{
	struct tg_candidate all[3 * (TG_MAX_LEAVES + 2)] = { 0 }, *best = all;
	uint64_t sets[TG_MAX_LEAVES + 2] = { 0 };
	int count, places = 1;
	uint64_t broadcast;

	for (int i = 0; i < block->leaf_count; i++)
		tg_leaf_estimate(block, i);
	broadcast = tg_broadcast_set(block);
	/* The body runs here, on the partitions, or on them and grouped. */
	if (block->planner->distant && tg_block_home(block, broadcast))
		places = 2 + block->groups;
	count = places * tg_early_sets(block, sets);

	for (int i = 0; i < count; i++) {
		all[i] = (struct tg_candidate){
			.on_partitions = i % places > 0,
			.broadcast = i % places ? broadcast : 0,
			.partial = i % places > 1,
			.early = sets[i / places],
		};
		all[i].cost = tg_candidate_cost(block, &all[i]);
		if (tg_handicapped(&all[i]) < tg_handicapped(best))
			best = &all[i];
	}
	for (int i = 0; i < count; i++)
		tg_note(block->planner,
			tg_text(block->work, "  %c %14.0f  %s",
				&all[i] == best ? '*' : ' ', all[i].cost,
				tg_candidate_name(block, &all[i])));
	return *best;
}
