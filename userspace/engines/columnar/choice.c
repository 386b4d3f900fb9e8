// SPDX-License-Identifier: MIT
/* Lists the candidates for a block, and takes the cheapest. */
#include <stdlib.h>

#include "engines/columnar/plan.h"

/* The placements that are combined with every strategy. */
#define TG_BEST_PLACEMENTS 3
/* For each: the rows as they are or grouped, and finished here or there. */
#define TG_MAX_ROUTES (1 + 4 * TG_BEST_PLACEMENTS)
#define TG_MAX_EARLY_SETS (TG_MAX_LEAVES + 2)

/* Estimates are rough, so grouping early must promise this much. */
#define TG_EARLY_GAIN 1.25

static const char *tg_join_name(struct tg_block *block,
				const struct tg_placement *placement)
{
	struct tg_work *work = block->work;
	const char *name = "";

	tg_each_bit(i, placement->moved) {
		const struct tg_place key = { i, placement->keys[i] };
		const char *alias = block->leaves[i].alias;

		tg_append(work, &name, ", ",
			  key.column < 0 ?
				  tg_text(work, "broadcast %s", alias) :
				  tg_text(work, "redistribute %s by %s", alias,
					  tg_place_column(block, key)->name));
	}
	return name[0] ? name : "co-located join";
}

static const char *tg_route_name(struct tg_block *block,
				 const struct tg_candidate *candidate,
				 const char *what)
{
	const char *tables = "";

	if (candidate->finish == TG_FINISH_IN_PLACE)
		return tg_text(block->work, "%s on each partition", what);
	if (candidate->partial)
		return tg_text(block->work, "partial-final %s%s", what,
			       candidate->finish == TG_FINISH_SPREAD ?
				       ", spread over the partitions" :
				       "");
	if (candidate->finish == TG_FINISH_SPREAD)
		return tg_text(block->work, "redistribute the rows, then %s",
			       what);
	if (candidate->placement.home)
		return "ship the rows";
	for (int i = 0; i < block->leaf_count; i++)
		if (block->leaves[i].table->key >= 0)
			tg_append(block->work, &tables, " and ",
				  block->leaves[i].table->name);
	return tables[0] ? tg_text(block->work, "gather %s", tables) :
			   "join here";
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
	if (candidate->placement.home && block->leaf_count > 1)
		tg_append(work, &name, ", ",
			  tg_join_name(block, &candidate->placement));
	if (block->planner->distant)
		tg_append(work, &name, ", ",
			  tg_route_name(block, candidate, what));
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
	/* With no key, an empty leaf gives one row, as only a total may. */
	return json_object_size(columns) ||
	       (block->leaf_count == 1 && !block->key_count &&
		block->measure_count);
}

/* None; each leaf alone; and where duplicates do not count, all at once. */
static int tg_early_sets(struct tg_block *block, uint64_t *sets)
{
	uint64_t all = 0;
	int count = 1;

	sets[0] = 0;
	if (!block->groups ||
	    (block->leaf_count == 1 && !block->leaves->table->source) ||
	    block->planner->effort != TG_REWRITE)
		return count;
	for (int i = 0; i < block->leaf_count; i++) {
		if (tg_leaf_can_group(block, i, TG_BIT(i)))
			sets[count++] = TG_BIT(i);
		if (tg_leaf_can_group(block, i, 0))
			all |= TG_BIT(i);
	}
	if (!tg_block_counts_rows(block) && tg_count_of(all) > 1)
		sets[count++] = all;
	return count;
}

static double tg_handicapped(const struct tg_candidate *candidate)
{
	return candidate->cost * (candidate->early ? TG_EARLY_GAIN : 1);
}

static int tg_candidate_compare(const void *left, const void *right)
{
	const struct tg_candidate *a = left, *b = right;

	return (a->cost > b->cost) - (a->cost < b->cost);
}

/* Adds what can follow a join on the partitions, and returns the new end. */
static struct tg_candidate *tg_routes_add(struct tg_block *block,
					  struct tg_candidate *end,
					  struct tg_candidate route)
{
	const bool partial = block->groups &&
			     block->planner->effort == TG_REWRITE;
	const bool settled = block->can_finish &&
			     tg_block_is_settled(block, &route.placement);

	*end++ = route;
	if (partial && !settled) {
		*end = route;
		end++->partial = true;
	}
	if (!settled && !route.hash)
		return end;
	route.finish = settled ? TG_FINISH_IN_PLACE : TG_FINISH_SPREAD;
	*end++ = route;
	if (partial && !settled) {
		*end = route;
		end++->partial = true;
	}
	return end;
}

/* Every way but for early grouping; the first joins here. Returns how many. */
static int tg_routes_list(struct tg_block *block, struct tg_candidate *routes)
{
	struct tg_placement placements[TG_MAX_PLACEMENTS];
	struct tg_candidate *joins, *end = routes + 1;
	const char *hash = NULL;
	int count;

	if (!block->planner->distant)
		return 1;
	/* Unlike a replicated table, such a nickname is on the coordinator alone. */
	for (int i = 0; i < block->leaf_count; i++)
		if (block->leaves[i].table->source &&
		    block->leaves[i].table->key < 0)
			return 1;
	count = tg_block_placements(block, placements);
	if (count && block->can_finish)
		hash = tg_block_hash(block);
	joins = tg_zalloc((count + 1) * sizeof(*joins));
	for (int i = 0; i < count; i++) {
		joins[i] = (struct tg_candidate){ placements[i], .hash = hash };
		joins[i].cost = tg_candidate_cost(block, &joins[i]);
	}
	qsort(joins, count, sizeof(*joins), tg_candidate_compare);
	for (int i = 0; i < TG_MIN(count, TG_BEST_PLACEMENTS); i++)
		end = tg_routes_add(block, end, joins[i]);
	free(joins);
	return (int)(end - routes);
}

struct tg_candidate tg_block_choose(struct tg_block *block)
{
	struct tg_candidate all[TG_MAX_ROUTES * TG_MAX_EARLY_SETS] = { 0 };
	uint64_t sets[TG_MAX_EARLY_SETS] = { 0 };
	const struct tg_candidate *best = all;
	int routes, count;

	tg_block_estimate(block);
	routes = tg_routes_list(block, all);
	count = routes * tg_early_sets(block, sets);
	for (int i = 0; i < count; i++) {
		all[i] = all[i % routes];
		all[i].early = sets[i / routes];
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
