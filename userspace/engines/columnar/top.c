// SPDX-License-Identifier: MIT
/*
 * Makes the top of a block: a copy of its node that reads the body instead of
 * the leaves. The tree is unbound, so wherever a name could mean two things,
 * this gives up.
 */
#include <stdlib.h>

#include "engines/columnar/plan.h"

/* The blocks between a name in a subquery and the block that is being split. */
struct tg_scope {
	const struct tg_scope *outer;
	struct tg_block *block;
};

/* Whether a subquery is sure not to look at the outermost scope. */
static bool tg_stands_alone(json_t *node, void *context)
{
	const struct tg_scope *scope = context;
	struct tg_scope inner = { scope };
	struct tg_place place;
	const char *key;
	bool alone = true;
	json_t *child;

	if (tg_member_is(node, "class", "COLUMN_REF")) {
		/* Other joins can hide a leaf's columns, as SEMI does. */
		for (; scope->outer; scope = scope->outer)
			if (scope->block->regular &&
			    tg_resolve(scope->block, node, &place))
				return true;
		return !tg_mentions(scope->block, node);
	}
	if (tg_member(node, "relation_name")[0] || tg_member(node, "schema")[0])
		return false;
	if (!tg_member_is(node, "type", "SELECT_NODE"))
		return tg_tree_all(node, tg_stands_alone, context);

	inner.block = tg_block_new(scope->block->planner, node);
	json_object_foreach(node, key, child)
		alone = alone &&
			tg_stands_alone(child,
					tg_is_among(key, "cte_map from_table") ?
						context :
						&inner);
	free(inner.block);
	return alone;
}

static bool tg_subquery_convert(struct tg_block *block, json_t *node,
				bool (*convert)(json_t *node, void *context))
{
	struct tg_scope scope = { NULL, block };

	return tg_stands_alone(tg_child(node, "subquery"), &scope) &&
	       convert(tg_child(node, "child"), block);
}

json_t *tg_aliased_item(const struct tg_block *block, const json_t *node)
{
	const json_t *names = json_object_get(node, "column_names");
	json_t *item, *found = NULL;

	if (json_array_size(names) != 1)
		return NULL;
	tg_each(item, json_object_get(block->node, "select_list"))
		if (strcasecmp(tg_member(item, "alias"),
			       tg_element(names, 0)) == 0)
			found = item;
	return found;
}

/* Whether no name outside an aggregate is both a column and another's alias. */
static bool tg_is_unambiguous(json_t *node, void *context)
{
	const struct tg_block *block = context;
	const json_t *item = tg_aliased_item(block, node);
	struct tg_place named, aliased;

	if (tg_function_is_mergeable(node))
		return true;
	if (!item || !tg_resolve(block, node, &named))
		return tg_tree_all(node, tg_is_unambiguous, context);
	return tg_resolve(block, item, &aliased) &&
	       named.leaf == aliased.leaf && named.column == aliased.column;
}

static const char *tg_group_key(struct tg_block *block, const json_t *node)
{
	struct tg_expr expr;

	if (!tg_expr_read(block, node, &expr))
		return NULL;
	for (int i = 0; i < block->group_count; i++)
		if (strcmp(block->keys[i].sql, expr.sql) == 0)
			return tg_key_sql(block, i);
	return NULL;
}

static bool tg_convert_grouped(json_t *node, void *context)
{
	const char *class = tg_member(node, "class"), *sql;
	struct tg_block *block = context;

	if (!class[0])
		return tg_tree_all(node, tg_convert_grouped, block);
	sql = tg_function_is_mergeable(node) ? tg_aggregate_split(block, node) :
					       tg_group_key(block, node);
	if (sql) {
		tg_hole_expression(block->planner, node, sql);
		return true;
	}
	if (tg_is_among(class, "COLUMN_REF"))
		return !tg_mentions(block, node);
	if (tg_is_among(class, "SUBQUERY"))
		return tg_subquery_convert(block, node, tg_convert_grouped);
	/* A function that is not listed may be an aggregate. */
	return (tg_function_is_scalar(node) ||
		tg_is_among(class,
			    "CONSTANT PARAMETER CAST TYPE CASE COMPARISON "
			    "CONJUNCTION OPERATOR BETWEEN WINDOW COLLATE")) &&
	       tg_tree_all(node, tg_convert_grouped, block);
}

/* A column keeps its name in the body, unless another leaf has one like it. */
static bool tg_convert_column(struct tg_block *block, json_t *node)
{
	const char *name, *sql;
	struct tg_place place;
	struct tg_expr expr;

	if (!tg_resolve(block, node, &place))
		return !tg_mentions(block, node);
	name = tg_place_column(block, place)->name;
	for (int i = 0; i < block->leaf_count; i++)
		if (i != place.leaf &&
		    tg_table_column(block->leaves[i].table, name) >= 0)
			name = tg_text(block->work, "tidegate_%d_%d",
				       place.leaf, place.column);
	tg_expr_read(block, node, &expr);
	sql = tg_key_sql(block, tg_key_add(block, &expr, name));
	if (sql && json_array_size(json_object_get(node, "column_names")) > 1)
		tg_hole_expression(block->planner, node, sql);
	return sql;
}

/* Whether a function's value has the name of a column, which the body may change. */
static bool tg_function_reads_names(const json_t *node)
{
	const json_t *argument;

	if (!tg_is_among(
		    tg_member(node, "function_name"),
		    "alias row struct_pack struct_insert struct_update union_value"))
		return false;
	tg_each(argument, json_object_get(node, "arguments"))
		if (!tg_member(argument, "name")[0])
			return true;
	return false;
}

static bool tg_convert_rows(json_t *node, void *context)
{
	const char *class = tg_member(node, "class");
	struct tg_block *block = context;

	if (tg_is_among(class, "COLUMN_REF"))
		return tg_convert_column(block, node);
	if (tg_is_among(class, "SUBQUERY"))
		return tg_subquery_convert(block, node, tg_convert_rows);
	/* In x.lower(), what looks like a schema is a column. */
	if (tg_is_among(class, "STAR LAMBDA POSITIONAL_REFERENCE") ||
	    tg_function_reads_names(node) ||
	    (tg_member(node, "schema")[0] && !tg_function_is_scalar(node)))
		return false;
	return tg_tree_all(node, tg_convert_rows, block);
}

/* ORDER BY ALL, and a bare alias there, name columns of the result. */
static bool tg_orders_result(const struct tg_block *block, const json_t *node)
{
	return tg_aliased_item(block, node) ||
	       (json_is_true(json_object_get(node, "columns")) &&
		!tg_child(node, "expr") &&
		!json_array_size(json_object_get(node, "exclude_list")) &&
		!json_array_size(json_object_get(node, "replace_list")));
}

/* Applies convert() to the clauses that follow the select list. */
static bool tg_clauses_convert(struct tg_block *block,
			       bool (*convert)(json_t *node, void *context))
{
	json_t *modifier, *order;

	tg_each(modifier, json_object_get(block->top, "modifiers")) {
		if (!tg_member_is(modifier, "type", "ORDER_MODIFIER") &&
		    !convert(modifier, block))
			return false;
		tg_each(order, json_object_get(modifier, "orders"))
			if (!tg_orders_result(block,
					      tg_child(order, "expression")) &&
			    !convert(order, block))
				return false;
	}
	return convert(tg_child(block->top, "group_expressions"), block) &&
	       convert(tg_child(block->top, "having"), block) &&
	       convert(tg_child(block->top, "qualify"), block);
}

static bool tg_group_key_add(struct tg_block *block, const json_t *node)
{
	struct tg_expr expr;

	return tg_expr_read(block, node, &expr) && expr.leaves &&
	       tg_key_add(block, &expr,
			  tg_text(block->work, "tidegate_group_%d",
				  block->key_count)) >= 0;
}

/*
 * A grouping set makes some keys NULL, so it matters which of them DuckDB takes
 * an expression for. That is plain only if none is part of another.
 */
static bool tg_keys_stand_apart(const struct tg_block *block)
{
	if (json_array_size(json_object_get(block->node, "group_sets")) <= 1)
		return true;
	for (int i = 0; i < block->key_count; i++)
		for (int j = 0; j < block->key_count; j++)
			if (i != j &&
			    strcasestr(block->keys[i].sql, block->keys[j].sql))
				return false;
	return (size_t)block->key_count ==
	       json_array_size(
		       json_object_get(block->node, "group_expressions"));
}

static bool tg_group_by_read(struct tg_block *block)
{
	const json_t *items = json_object_get(block->node, "select_list"),
		     *node;
	struct tg_place place;

	tg_each(node, json_object_get(block->node, "group_expressions")) {
		const json_t *literal = json_object_get(node, "literal");
		const json_t *key = node;

		if (tg_member_is(literal, "kind", "INTEGER"))
			key = json_array_get(items,
					     strtoul(tg_member(literal, "text"),
						     NULL, 10) -
						     1);
		else if (!tg_resolve(block, node, &place) &&
			 tg_aliased_item(block, node))
			key = tg_aliased_item(block, node);
		if (!tg_group_key_add(block, key))
			return false;
	}
	return tg_keys_stand_apart(block);
}

static bool tg_has_no_window(json_t *node, void *context)
{
	return !tg_member_is(node, "class", "WINDOW") &&
	       tg_tree_all(node, tg_has_no_window, context);
}

static bool tg_has_no_aggregate(json_t *node, void *context)
{
	return tg_member_is(node, "class", "SUBQUERY") ||
	       (!tg_function_is_mergeable(node) &&
		tg_tree_all(node, tg_has_no_aggregate, context));
}

/* Which modifier is a plain DISTINCT; -1 if none. */
static int tg_distinct_at(const json_t *node)
{
	const json_t *modifier;

	tg_each(modifier, json_object_get(node, "modifiers"))
		if (tg_member_is(modifier, "type", "DISTINCT_MODIFIER") &&
		    !json_array_size(
			    json_object_get(modifier, "distinct_on_targets")))
			return (int)modifier_at;
	return -1;
}

static bool tg_split_grouped(struct tg_block *block)
{
	json_t *items = json_object_get(block->top, "select_list"), *item;
	const bool by_all = tg_member_is(block->node, "aggregate_handling",
					 "FORCE_AGGREGATES");
	const bool aggregates = json_array_size(json_object_get(
					block->node, "group_expressions")) ||
				!tg_has_no_aggregate(items, NULL);

	if (json_array_size(block->residue) || !tg_group_by_read(block) ||
	    !tg_clauses_convert(block, tg_is_unambiguous))
		return false;
	if (!aggregates && !((by_all || tg_distinct_at(block->node) >= 0) &&
			     tg_has_no_window(block->node, NULL)))
		return false;
	if (by_all || !aggregates)
		tg_each(item, items)
			if (tg_has_no_aggregate(item, NULL) &&
			    !tg_group_key_add(block, item))
				return false;
	block->group_count = block->key_count;
	/* Counts of distinct values do not add up to those of a coarser group. */
	block->can_finish = json_array_size(json_object_get(block->node,
							    "group_sets")) <= 1;
	block->only_distinct = !aggregates && !by_all &&
			       !tg_child(block->node, "having") &&
			       tg_has_no_aggregate(block->node, NULL);
	if (block->finished && block->only_distinct)
		json_array_remove(json_object_get(block->top, "modifiers"),
				  tg_distinct_at(block->node));
	return tg_convert_grouped(items, block) &&
	       tg_clauses_convert(block, tg_convert_grouped);
}

static bool tg_split_rows(struct tg_block *block)
{
	json_t *terms = tg_keep(block->work, json_deep_copy(block->residue));

	if (json_array_size(terms) == 1)
		json_object_set(block->top, "where_clause",
				json_array_get(terms, 0));
	else if (json_array_size(terms))
		json_object_set_new(
			block->top, "where_clause",
			json_pack("{sssssO}", "class", "CONJUNCTION", "type",
				  "CONJUNCTION_AND", "children", terms));
	return tg_convert_rows(terms, block) &&
	       tg_convert_rows(tg_child(block->top, "select_list"), block) &&
	       tg_clauses_convert(block, tg_convert_rows);
}

static bool tg_split_as(struct tg_block *block, bool groups)
{
	block->top = tg_keep(block->work, json_deep_copy(block->node));
	block->groups = groups;
	block->key_count = 0;
	block->measure_count = 0;
	block->tally_count = 0;
	block->can_finish = false;
	json_object_set_new(block->top, "where_clause", json_null());
	return groups ? tg_split_grouped(block) : tg_split_rows(block);
}

bool tg_block_split(struct tg_block *block)
{
	return block->regular &&
	       (tg_split_as(block, true) || tg_split_as(block, false));
}
