// SPDX-License-Identifier: MIT
/* Reads FROM and WHERE: leaves, their filters and partitions, and the joins. */
#include <stdlib.h>

#include "engines/columnar/plan.h"

const struct tg_table *tg_table_named(const struct tg_planner *planner,
				      const json_t *node)
{
	if (!tg_member_is(node, "type", "BASE_TABLE"))
		return NULL;
	return tg_manifest_find(planner->manifest,
				tg_member(node, "table_name"));
}

static bool tg_leaf_add(struct tg_block *block, json_t *node, bool nullable)
{
	const struct tg_table *table = tg_table_named(block->planner, node);
	const char *alias = tg_member(node, "alias");
	const json_t *ctes = block->planner->ctes;

	if (!table || block->leaf_count == TG_MAX_LEAVES ||
	    tg_member(node, "schema_name")[0] || tg_child(node, "sample") ||
	    tg_child(node, "at_clause") ||
	    json_array_size(json_object_get(node, "column_name_alias")))
		return false;
	for (size_t i = 0; i < json_array_size(ctes); i++)
		if (strcasecmp(tg_element(ctes, i), table->name) == 0)
			return false;
	block->has_outer_join |= nullable;
	block->leaves[block->leaf_count++] = (struct tg_leaf){
		.node = node,
		.table = table,
		.alias = alias[0] ? alias : table->name,
		.nullable = nullable,
		.filter = "",
		.terms = tg_keep(block->work, json_array()),
		.partitions = table->partitions,
		.rows = table->rows,
	};
	return true;
}

static bool tg_join_is_regular(const json_t *node)
{
	return tg_is_among(tg_member(node, "join_type"),
			   "INNER LEFT RIGHT FULL OUTER") &&
	       tg_is_among(tg_member(node, "ref_type"), "REGULAR CROSS") &&
	       !json_array_size(json_object_get(node, "using_columns")) &&
	       !tg_member(node, "alias")[0] && !tg_child(node, "sample");
}

bool tg_join_keeps(const json_t *join, const char *side)
{
	const char *type = tg_member(join, "join_type");

	return tg_is_among(type, "FULL OUTER") || tg_is_among(type, side);
}

/* Below a join of another kind, nothing is pushed, as if it were outer. */
static void tg_from_read(struct tg_block *block, json_t *node, bool nullable)
{
	if (!tg_member_is(node, "type", "JOIN")) {
		block->regular &= tg_leaf_add(block, node, nullable);
		return;
	}
	if (!tg_join_is_regular(node)) {
		block->regular = false;
		block->merges_names |=
			json_array_size(
				json_object_get(node, "using_columns")) ||
			tg_member_is(node, "ref_type", "NATURAL");
		nullable = true;
	}
	if (tg_member(node, "alias")[0])
		return;
	tg_from_read(block, tg_child(node, "left"),
		     nullable || tg_join_keeps(node, "right"));
	tg_from_read(block, tg_child(node, "right"),
		     nullable || tg_join_keeps(node, "left"));
}

struct tg_block *tg_block_new(struct tg_planner *planner, json_t *node)
{
	struct tg_block *block = tg_zalloc(sizeof(*block));

	block->planner = planner;
	block->work = planner->work;
	block->node = node;
	block->regular = !tg_child(node, "sample");
	tg_from_read(block, tg_child(node, "from_table"), !block->regular);
	return block;
}

uint64_t tg_leaves_under(const struct tg_block *block, const json_t *from)
{
	if (tg_member_is(from, "type", "JOIN"))
		return tg_leaves_under(block, tg_child(from, "left")) |
		       tg_leaves_under(block, tg_child(from, "right"));
	for (int i = 0; i < block->leaf_count; i++)
		if (block->leaves[i].node == from)
			return TG_BIT(i);
	return 0;
}

/* Whether a value of this kind is spelled as the key that it equals. */
static bool tg_spells_key(const char *type, const char *kind, const char *text)
{
	const char *digits = text + (text[0] == '-');

	if (tg_is_among(kind, "STRING VARCHAR"))
		return tg_is_among(type, "VARCHAR");
	return tg_type_is_integer(type) &&
	       tg_is_among(kind, "INTEGER BIGINT") &&
	       !digits[strspn(digits, "0123456789")] &&
	       (digits[0] != '0' || !text[1]);
}

/* The partitions where the key can equal node. */
static uint64_t tg_partitions_for(struct tg_block *block,
				  const struct tg_table *table,
				  const json_t *node)
{
	const json_t *literal = json_object_get(node, "literal");
	const size_t number = strtoul(tg_member(node, "identifier"), NULL, 10);
	const json_t *param = json_array_get(block->work->params, number - 1);
	const json_t *value = param ? json_array_get(param, 1) :
				      json_object_get(literal, "text");
	int partition;

	if (!json_is_string(value) ||
	    !tg_spells_key(table->columns[table->key].type,
			   param ? tg_element(param, 0) :
				   tg_member(literal, "kind"),
			   json_string_value(value)))
		return table->partitions;
	partition = tg_table_partition_of(
		table, (struct tg_str){ json_string_value(value),
					json_string_length(value) });
	if (param)
		json_array_append_new(json_object_get(block->planner->plan,
						      "pins"),
				      json_pack("[Isi]", (json_int_t)number - 1,
						table->name, partition));
	return TG_BIT(partition);
}

static bool tg_is_key(const struct tg_block *block, const json_t *node)
{
	struct tg_place place;

	return tg_resolve(block, node, &place) &&
	       block->leaves[place.leaf].table->key == place.column;
}

/* The partitions that may have rows which pass a filter of one leaf. */
static uint64_t tg_prune(struct tg_block *block, const struct tg_table *table,
			 const json_t *node)
{
	const json_t *children = json_object_get(node, "children"), *child;
	const json_t *left = tg_child(node, "left"),
		     *right = tg_child(node, "right");
	uint64_t set = 0;

	if (tg_member_is(node, "type", "COMPARE_EQUAL") &&
	    tg_is_key(block, left))
		return tg_partitions_for(block, table, right);
	if (tg_member_is(node, "type", "COMPARE_EQUAL") &&
	    tg_is_key(block, right))
		return tg_partitions_for(block, table, left);
	if (tg_member_is(node, "type", "CONJUNCTION_OR")) {
		tg_each(child, children)
			set |= tg_prune(block, table, child);
	} else if (tg_member_is(node, "type", "COMPARE_IN") &&
		   tg_is_key(block, json_array_get(children, 0))) {
		tg_each(child, children)
			if (child_at)
				set |= tg_partitions_for(block, table, child);
	}
	return set ? set : table->partitions;
}

/* The leaf that can apply a term as it is read, or NULL. */
static struct tg_leaf *tg_term_owner(struct tg_block *block, const json_t *join,
				     const struct tg_expr *expr)
{
	struct tg_leaf *leaf;

	if (tg_count_of(expr->leaves) != 1)
		return NULL;
	leaf = &block->leaves[__builtin_ctzll(expr->leaves)];
	if (!join || tg_member_is(join, "join_type", "INNER"))
		return leaf->nullable ? NULL : leaf;
	if ((leaf->node == tg_child(join, "right") &&
	     !tg_join_keeps(join, "right")) ||
	    (leaf->node == tg_child(join, "left") &&
	     !tg_join_keeps(join, "left")))
		return leaf;
	return NULL;
}

static void tg_term_read(struct tg_block *block, const json_t *join,
			 json_t *node)
{
	struct tg_condition condition = { join };
	struct tg_leaf *leaf;
	uint64_t left;
	json_t *child;

	if (tg_member_is(node, "type", "CONJUNCTION_AND")) {
		tg_each(child, json_object_get(node, "children"))
			tg_term_read(block, join, child);
		return;
	}
	if (block->condition_count == TG_MAX_TERMS ||
	    !tg_expr_read(block, node, &condition.expr) ||
	    (join && condition.expr.leaves & ~tg_leaves_under(block, join))) {
		json_array_append(block->residue, node);
		block->regular &= !join;
		return;
	}
	leaf = tg_term_owner(block, join, &condition.expr);
	if (!leaf) {
		condition.equates = tg_member_is(node, "type",
						 "COMPARE_EQUAL") &&
				    tg_resolve(block, tg_child(node, "left"),
					       &condition.left) &&
				    tg_resolve(block, tg_child(node, "right"),
					       &condition.right);
		block->conditions[block->condition_count++] = condition;
		return;
	}
	tg_append(block->work, &leaf->filter, " AND ", condition.expr.sql);
	json_array_append(leaf->terms, node);
	/* If none is left, any one of them says so. */
	left = leaf->partitions & tg_prune(block, leaf->table, node);
	leaf->partitions = left ? left : tg_first_of(leaf->partitions);
}

static void tg_joins_read(struct tg_block *block, const json_t *node)
{
	if (!tg_member_is(node, "type", "JOIN") || !tg_join_is_regular(node))
		return;
	tg_joins_read(block, tg_child(node, "left"));
	tg_joins_read(block, tg_child(node, "right"));
	if (tg_child(node, "condition"))
		tg_term_read(block, node, tg_child(node, "condition"));
}

void tg_block_read_conditions(struct tg_block *block)
{
	block->residue = tg_keep(block->work, json_array());
	tg_joins_read(block, tg_child(block->node, "from_table"));
	if (tg_child(block->node, "where_clause"))
		tg_term_read(block, NULL,
			     tg_child(block->node, "where_clause"));
}
