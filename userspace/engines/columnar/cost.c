// SPDX-License-Identifier: MIT
/*
 * Prices a candidate. The prices are nanoseconds for a row, as DuckDB takes
 * them on two cores; their ratios are what matters.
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
#define TG_PARCEL_NS 40.0	 /* to pack and unpack a row */
#define TG_HASH_NS 30.0		 /* to find a row its partition */
#define TG_EXCHANGE_NS 10e6	 /* for one more round of requests */
#define TG_FETCH_NS 300.0	 /* for a row from a source */
#define TG_SOURCE_MERGE_NS 100.0 /* for one into a grouping there */
#define TG_LEAST_SOURCE_ROWS \
	10000.0 /* it may have grown since it was counted */
#define TG_MEASURE_BYTES 8.0
#define TG_DEFAULT_LINK_RATE 125e6 /* 1gbit */
#define TG_TERM_SELECTIVITY 0.3	   /* of a condition that is not a = b */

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

	if (leaf->table->source)
		leaf->rows = fmax(leaf->rows, TG_LEAST_SOURCE_ROWS) *
			     (leaf->filter[0] ? TG_TERM_SELECTIVITY : 1);
	if (leaf->table->source || !leaf->filter[0] || sampled < 1)
		return;
	rows = tg_sql(block->work, "SELECT count(*) FROM %s t%d WHERE %s",
		      tg_shard_name(block->work, leaf->table, TG_SHARD_SAMPLE),
		      at, leaf->filter);
	leaf->rows *= fmax(strtod(tg_cell(rows), NULL), 0.5) / sampled;
}

void tg_block_estimate(struct tg_block *block)
{
	for (int i = 0; i < block->leaf_count; i++)
		tg_leaf_estimate(block, i);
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

static double tg_row_ship(const struct tg_block *block,
			  const struct tg_flow *flow)
{
	const uint64_t rate = block->work->store->source->columnar.link_rate;

	if (!block->planner->distant)
		return 0;
	return TG_PARCEL_NS +
	       flow->bytes * TG_NS_PER_S /
		       (rate ? (double)rate : TG_DEFAULT_LINK_RATE);
}

/* All of it goes through the coordinator's one link. */
static double tg_flow_gather(const struct tg_block *block,
			     const struct tg_flow *flow)
{
	return flow->rows * tg_row_ship(block, flow);
}

/*
 * Each partition has a link of its own, and the busiest sets the pace. A row
 * goes to one partition in ways; with 1, to all of them.
 */
static double tg_flow_scatter(const struct tg_block *block,
			      const struct tg_flow *flow, uint64_t from,
			      uint64_t to, int ways)
{
	const double share = flow->rows / tg_count_of(from);
	const int receivers = tg_count_of(to) - !(from & ~to);
	const int senders = tg_count_of(from) - !(to & ~from);

	return TG_EXCHANGE_NS + share * (TG_HASH_NS + TG_PARCEL_NS) +
	       share / ways * TG_MAX(senders, receivers) *
		       tg_row_ship(block, flow);
}

static double tg_join_rows(const struct tg_block *block, const double *inputs)
{
	double rows = 1, kept = 0;

	for (int i = 0; i < block->leaf_count; i++) {
		rows *= inputs[i];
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
	return block->has_outer_join ? fmax(rows, kept) : rows;
}

/* The cost of getting a leaf to the join, and in *rows how much of it. */
static double tg_leaf_cost(struct tg_block *block,
			   const struct tg_candidate *candidate, int at,
			   double *rows)
{
	const struct tg_placement *placement = &candidate->placement;
	const struct tg_leaf *leaf = &block->leaves[at];
	struct tg_flow flow =
		tg_flow_of(block, tg_leaf_columns(block, at, candidate->early),
			   leaf->rows);
	const bool spread = leaf->table->key >= 0 && block->planner->distant;
	const int hosts = spread ? tg_count_of(leaf->partitions) : 1;
	double cost = 0;

	if (candidate->early & TG_BIT(at)) {
		cost = tg_flow_group(&flow, hosts) / hosts;
		flow.bytes += block->measure_count * TG_MEASURE_BYTES;
	}
	if (leaf->table->source)
		cost += tg_nickname_groups(block, at, candidate->early) ?
				leaf->rows * TG_SOURCE_MERGE_NS +
					flow.rows * 2 * TG_FETCH_NS :
				leaf->rows * TG_FETCH_NS;
	if (spread && !placement->home)
		cost += tg_flow_gather(block, &flow);
	else if (placement->moved & TG_BIT(at))
		cost += tg_flow_scatter(
			block, &flow, leaf->partitions, placement->home,
			placement->keys[at] < 0 ?
				1 :
				tg_count_of(placement->partitions));
	*rows = flow.rows;
	return cost;
}

/* These rows with the first keys, and the measures. */
static struct tg_flow tg_flow_of_keys(struct tg_block *block, int count,
				      double rows)
{
	json_t *columns = tg_keep(block->work, json_object());
	struct tg_flow flow;

	for (int i = 0; i < count; i++)
		json_object_update(columns, block->keys[i].columns);
	flow = tg_flow_of(block, columns, rows);
	flow.bytes += block->measure_count * TG_MEASURE_BYTES;
	return flow;
}

/* Leaves in *flow what the partitions have after the final step. */
static double tg_finish_cost(struct tg_block *block,
			     const struct tg_candidate *candidate,
			     struct tg_flow *flow)
{
	const uint64_t home = candidate->placement.home;
	const int hosts = tg_count_of(home);
	double cost = 0;

	if (candidate->finish == TG_FINISH_SPREAD)
		cost = tg_flow_scatter(block, flow, home, home, hosts);
	flow->by_key = true;
	cost += tg_flow_group(flow, hosts) / hosts;
	if (!block->tally_count)
		return cost;
	*flow = tg_flow_of_keys(block, block->group_count, flow->rows);
	flow->bytes += block->tally_count * TG_MEASURE_BYTES;
	return cost + tg_flow_group(flow, hosts) / hosts;
}

double tg_candidate_cost(struct tg_block *block,
			 const struct tg_candidate *candidate)
{
	const struct tg_placement *placement = &candidate->placement;
	const int hosts = TG_MAX(tg_count_of(placement->home), 1);
	const bool finishes = candidate->finish != TG_FINISH_HERE;
	double inputs[TG_MAX_LEAVES] = { 0 }, cost = 0, join = 0;
	struct tg_flow flow;

	for (int i = 0; i < block->leaf_count; i++) {
		cost += tg_leaf_cost(block, candidate, i, &inputs[i]);
		join += inputs[i] * TG_PROBE_NS;
	}
	flow = tg_flow_of_keys(block, block->key_count,
			       tg_join_rows(block, inputs));
	if (block->leaf_count > 1)
		cost += (join + flow.rows * TG_MATCH_NS) / hosts;

	if (candidate->partial) {
		flow.by_key = tg_block_is_settled(block, placement);
		cost += tg_flow_group(&flow, hosts) / hosts;
	}
	if (finishes)
		cost += tg_finish_cost(block, candidate, &flow);
	if (placement->home)
		cost += tg_flow_gather(block, &flow);
	if (block->groups && !(finishes && block->only_distinct))
		cost += tg_flow_group(&flow, 1);
	return cost;
}
