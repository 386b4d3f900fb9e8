// SPDX-License-Identifier: MIT
/* Finds where rows must be for each partition to join, or to group, by itself. */
#include "engines/columnar/plan.h"

/* Whether a condition is a = b, and equal values have the same hash. */
static bool tg_condition_hashes(const struct tg_block *block,
				const struct tg_condition *condition)
{
	const char *left, *right;

	if (!condition->equates ||
	    condition->left.leaf == condition->right.leaf ||
	    block->leaves[condition->left.leaf].table->key < 0 ||
	    block->leaves[condition->right.leaf].table->key < 0)
		return false;
	left = tg_place_column(block, condition->left)->type;
	right = tg_place_column(block, condition->right)->type;
	return (strcmp(left, right) == 0 && tg_type_can_be_key(left)) ||
	       (tg_type_is_integer(left) && tg_type_is_integer(right));
}

static bool tg_is_placed_by(const struct tg_placement *placement,
			    struct tg_place place)
{
	return placement->keys[place.leaf] == place.column;
}

/* Whether the rows that a condition matches are on the same partition. */
static bool tg_condition_collocates(const struct tg_block *block,
				    const struct tg_placement *placement,
				    const struct tg_condition *condition)
{
	return tg_condition_hashes(block, condition) &&
	       tg_is_placed_by(placement, condition->left) &&
	       tg_is_placed_by(placement, condition->right);
}

/* The leaves that such conditions, of this join or else of any, link to some. */
static uint64_t tg_leaves_linked(const struct tg_block *block,
				 const struct tg_placement *placement,
				 const json_t *join, uint64_t reached)
{
	for (uint64_t before = 0; before != reached;) {
		before = reached;
		for (int i = 0; i < block->condition_count; i++) {
			const struct tg_condition *condition =
				&block->conditions[i];

			if ((!join || condition->join == join) &&
			    condition->expr.leaves & reached &&
			    tg_condition_collocates(block, placement,
						    condition))
				reached |= condition->expr.leaves;
		}
	}
	return reached;
}

/*
 * With outer joins, each join must hold up by itself. A partition cannot tell
 * that a replicated row has no match on any other.
 */
static bool tg_join_collocated(const struct tg_block *block,
			       const struct tg_placement *placement,
			       const json_t *join, uint64_t hashed)
{
	const json_t *left = tg_child(join, "left"),
		     *right = tg_child(join, "right");
	uint64_t on_left, on_right;

	if (!tg_member_is(join, "type", "JOIN"))
		return true;
	if (!tg_join_collocated(block, placement, left, hashed) ||
	    !tg_join_collocated(block, placement, right, hashed))
		return false;
	on_left = tg_leaves_under(block, left) & hashed;
	on_right = tg_leaves_under(block, right) & hashed;
	if (on_left && on_right)
		return tg_leaves_linked(block, placement, join, on_left) &
		       on_right;
	if (!on_left && !on_right)
		return true;
	return !tg_join_keeps(join, on_left ? "right" : "left");
}

/* Whether a leaf is stored as if it had been hashed by that column. */
static bool tg_lies_by(const struct tg_block *block,
		       const struct tg_placement *placement,
		       struct tg_place place)
{
	const struct tg_table *table = block->leaves[place.leaf].table;

	return table->partitions == placement->partitions &&
	       (table->key == place.column ||
		tg_count_of(table->partitions) == 1);
}

/* Gives a key to each leaf that is joined to one, if it lies so or may move. */
static void tg_placement_grow(const struct tg_block *block,
			      struct tg_placement *placement, bool moves)
{
	for (int i = 0; i < 2 * block->condition_count; i++) {
		const struct tg_condition *condition =
			&block->conditions[i / 2];
		const struct tg_place from = i % 2 ? condition->left :
						     condition->right;
		const struct tg_place to = i % 2 ? condition->right :
						   condition->left;

		if (!tg_condition_hashes(block, condition) ||
		    !tg_is_placed_by(placement, from) ||
		    placement->keys[to.leaf] >= 0 ||
		    !(moves || tg_lies_by(block, placement, to)))
			continue;
		placement->keys[to.leaf] = to.column;
		tg_placement_grow(block, placement, false);
		i = -1;
	}
}

/* Fills in home and moved, and returns whether the join is right there. */
static bool tg_placement_close(const struct tg_block *block,
			       struct tg_placement *placement)
{
	uint64_t hashed = 0, home = placement->partitions;

	for (int i = 0; i < block->leaf_count; i++) {
		const struct tg_leaf *leaf = &block->leaves[i];
		const struct tg_place key = { i, placement->keys[i] };

		if (leaf->table->key < 0)
			continue;
		if (key.column >= 0)
			hashed |= TG_BIT(i);
		if (!tg_lies_by(block, placement, key))
			placement->moved |= TG_BIT(i);
		else if (!leaf->nullable)
			home &= leaf->partitions;
	}
	/* If none is left, any one of them says so. */
	placement->home = home ? home : tg_first_of(placement->partitions);
	if (tg_count_of(placement->partitions) == 1)
		return true;
	if (block->has_outer_join)
		return tg_join_collocated(block, placement,
					  tg_child(block->node, "from_table"),
					  hashed);
	return tg_leaves_linked(block, placement, NULL, tg_first_of(hashed)) ==
	       hashed;
}

/* Adds the placement that grows from one column, if it is new and right. */
static int tg_placement_try(const struct tg_block *block,
			    struct tg_placement *all, int count,
			    struct tg_place seed, uint64_t partitions,
			    bool moves)
{
	struct tg_placement *placement = &all[count];

	*placement = (struct tg_placement){ partitions };
	for (int i = 0; i < TG_MAX_LEAVES; i++)
		placement->keys[i] = i == seed.leaf ? seed.column : -1;
	tg_placement_grow(block, placement, false);
	tg_placement_grow(block, placement, moves);
	if (!tg_placement_close(block, placement))
		return count;
	for (int i = 0; i < count; i++)
		if (memcmp(&all[i], placement, sizeof(*placement)) == 0)
			return count;
	return count + 1;
}

int tg_block_placements(const struct tg_block *block,
			struct tg_placement *placements)
{
	int count = 0;

	/* One table stays, and the others are broadcast or come to match it. */
	for (int i = 0; i < 2 * block->leaf_count; i++) {
		const struct tg_table *table = block->leaves[i / 2].table;

		if (table->key >= 0)
			count = tg_placement_try(
				block, placements, count,
				(struct tg_place){ i / 2, table->key },
				table->partitions, i % 2);
	}
	for (int i = 0; i < block->condition_count; i++)
		if (tg_condition_hashes(block, &block->conditions[i]))
			count = tg_placement_try(
				block, placements, count,
				block->conditions[i].left,
				tg_store_partitions(block->work->store), true);
	return count;
}

/* Whether rows that differ in a key may be grouped on different partitions. */
static bool tg_key_separates(const struct tg_block *block, int key)
{
	if (key < block->group_count)
		return true;
	for (int i = 0; i < block->tally_count; i++)
		if (block->tallies[i].value != key)
			return false;
	return true;
}

bool tg_block_is_settled(const struct tg_block *block,
			 const struct tg_placement *placement)
{
	for (int i = 0; i < block->key_count; i++) {
		const json_t *column = json_object_get(block->keys[i].columns,
						       block->keys[i].sql);

		/* An outer join makes up its NULLs on every partition. */
		if (column && tg_key_separates(block, i) &&
		    tg_is_placed_by(placement, tg_place_of(column)) &&
		    !block->leaves[tg_place_of(column).leaf].nullable)
			return true;
	}
	return tg_count_of(placement->home) == 1;
}

const char *tg_block_hash(struct tg_block *block)
{
	struct tg_work *work = block->work;
	const char *sum = "";

	for (int i = 0; i < block->key_count; i++)
		if (tg_key_separates(block, i) &&
		    tg_type_can_be_key(tg_expr_type(block, &block->keys[i])))
			tg_append(work, &sum, "::BIGINT + ",
				  tg_hash_sql(work, block->key_names[i]));
	return sum[0] ? sum : NULL;
}
