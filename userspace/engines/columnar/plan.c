// SPDX-License-Identifier: MIT
/* Plans a query, block by block from the outside in. */
#include <math.h>
#include <stdlib.h>

#include "engines/columnar/plan.h"

#define TG_GROUP_BITS 12
#define TG_MAX_GROUP_BITS 18
#define TG_ROWS_FOR_EACH_SLOT 4

void tg_note(struct tg_planner *planner, const char *line)
{
	json_array_append_new(json_object_get(planner->plan, "notes"),
			      json_string(line));
}

static bool tg_ctes_collect(json_t *node, void *context)
{
	const json_t *cte;

	tg_each(cte, json_object_get(json_object_get(node, "cte_map"), "map"))
		json_array_append(context, json_object_get(cte, "key"));
	return tg_tree_all(node, tg_ctes_collect, context);
}

/* A search for any use of one column of a leaf. */
struct tg_search {
	const char *alias;
	const char *column;
	bool nested;
};

/* By name alone, so it errs on the side of use. */
static bool tg_column_is_unused(json_t *node, void *context)
{
	struct tg_search search = *(struct tg_search *)context;
	const json_t *names = json_object_get(node, "column_names");
	const char *star = tg_member(node, "relation_name");

	if (json_is_string(node))
		return strcasecmp(json_string_value(node), search.column) != 0;
	if (strcasecmp(tg_element(names, json_array_size(names) - 1),
		       search.alias) == 0 ||
	    strcasecmp(tg_member(node, "schema"), search.alias) == 0 ||
	    tg_member_is(node, "ref_type", "NATURAL"))
		return false;
	if (tg_is_among(tg_member(node, "class"),
			"STAR POSITIONAL_REFERENCE") &&
	    (star[0] || !search.nested))
		return false;
	/* What is compared with a subquery is not inside it. */
	if (tg_member_is(node, "class", "SUBQUERY") &&
	    !tg_column_is_unused(tg_child(node, "child"), &search))
		return false;
	search.nested |= !!json_object_get(node, "subquery");
	return tg_tree_all(node, tg_column_is_unused, &search);
}

/* Puts a query in a leaf's place, and leaves the rest of the block as it is. */
static void tg_leaf_push_down(struct tg_block *block, int at)
{
	const struct tg_leaf *leaf = &block->leaves[at];
	const struct tg_table *table = leaf->table;
	struct tg_work *work = block->work;
	const char *columns = "";

	if (!table->source &&
	    (table->key < 0 || (!block->planner->distant &&
				leaf->partitions == table->partitions)))
		return;
	for (int i = 0; i < table->column_count; i++) {
		struct tg_search search = { leaf->alias,
					    table->columns[i].name };

		if (!tg_column_is_unused(block->node, &search))
			tg_append(work, &columns, ", ",
				  tg_quote_name(work, search.column));
	}
	if (block->planner->distant)
		tg_note(block->planner,
			tg_text(work, "  * gather %s", table->name));
	tg_hole_table(block->planner, leaf->node,
		      tg_text(work, "(%s) AS %s",
			      tg_leaf_gather(block, at, columns),
			      tg_quote_name(work, leaf->alias)));
	json_object_set_new(block->planner->plan, "rewritten", json_true());
}

/* What reads this block must find its columns under the same names. */
static void tg_top_keep_names(struct tg_block *block, bool outermost)
{
	const json_t *items = json_object_get(block->top, "select_list");
	struct tg_place place;
	json_t *item;

	tg_each(item, json_object_get(block->node, "select_list")) {
		const char *name;

		if (tg_member(item, "alias")[0] ||
		    json_equal(item, json_array_get(items, item_at)))
			continue;
		if (tg_resolve(block, item, &place))
			name = tg_place_column(block, place)->name;
		else if (outermost)
			continue;
		else
			name = tg_tree_name(block->planner, item);
		json_object_set_new(json_array_get(items, item_at), "alias",
				    json_string(name));
	}
}

static void tg_block_note(struct tg_block *block)
{
	struct tg_work *work = block->work;

	tg_note(block->planner, "select from");
	for (int i = 0; i < block->leaf_count; i++) {
		const struct tg_leaf *leaf = &block->leaves[i];
		const char *where = "";

		tg_each_bit(partition, leaf->partitions)
			tg_append(work, &where, ",",
				  tg_text(work, "%d", partition));
		tg_note(block->planner,
			tg_text(work, "  t%d: %s, %.0f rows, %s%s%s%s", i,
				leaf->table->name, leaf->table->rows,
				leaf->table->key < 0 ?
					(leaf->table->source ? "nickname" :
							       "replicated") :
					"partitions ",
				leaf->table->key < 0 ? "" : where,
				leaf->filter[0] ? ", where " : "",
				leaf->filter));
	}
}

/*
 * DuckDB groups by small integers in an array, several times as fast as by
 * hashing, but only up to 12 bits of them. Many rows repay a larger array.
 */
static void tg_plan_expect_grouping(json_t *plan, double rows)
{
	const int bits = TG_MIN(ilogb(rows / TG_ROWS_FOR_EACH_SLOT + 1),
				TG_MAX_GROUP_BITS);

	if (bits >
	    TG_MAX(json_integer_value(json_object_get(plan, "group_bits")),
		   TG_GROUP_BITS))
		json_object_set_new(plan, "group_bits", json_integer(bits));
}

/* Returns whether the block now has a new body. */
static bool tg_block_rewrite(struct tg_block *block, bool outermost)
{
	struct tg_planner *planner = block->planner;
	struct tg_candidate choice;
	bool ships = false;

	for (int i = 0; i < block->leaf_count; i++)
		ships |= block->leaves[i].table->source ||
			 (planner->distant && block->leaves[i].table->key >= 0);
	if ((!ships && block->leaf_count == 1) || !tg_block_split(block) ||
	    (!ships && !block->groups))
		return false;
	choice = tg_block_choose(block);
	if (!ships && !choice.early)
		return false;
	tg_each_bit(i, choice.early)
		if (!block->leaves[i].table->source ||
		    !tg_nickname_groups(block, i, choice.early))
			tg_plan_expect_grouping(planner->plan,
						block->leaves[i].rows);
	block->finished = choice.finish != TG_FINISH_HERE;
	if (block->finished)
		tg_block_split(block);

	tg_top_keep_names(block, outermost);
	tg_hole_table(planner, tg_child(block->top, "from_table"),
		      tg_text(block->work, "(%s) AS " TG_BODY,
			      tg_body_sql(block, &choice)));
	json_object_update(block->node, block->top);
	json_object_set_new(planner->plan, "rewritten", json_true());
	return true;
}

static void tg_block_plan(struct tg_planner *planner, json_t *node,
			  bool outermost)
{
	struct tg_block *block = tg_block_new(planner, node);

	if (block->leaf_count) {
		tg_block_read_conditions(block);
		tg_block_note(block);
		if (!tg_block_rewrite(block, outermost))
			for (int i = 0; i < block->leaf_count; i++)
				tg_leaf_push_down(block, i);
	}
	free(block);
}

static bool tg_has_no_subquery(json_t *node, void *context)
{
	return !tg_member_is(node, "class", "SUBQUERY") &&
	       tg_tree_all(node, tg_has_no_subquery, context);
}

/* Whether COLUMNS() does not make several items of it. */
static bool tg_is_one_item(json_t *node, void *context)
{
	if (tg_member_is(node, "class", "SUBQUERY"))
		return tg_is_one_item(tg_child(node, "child"), context);
	return !json_is_true(json_object_get(node, "columns")) &&
	       tg_tree_all(node, tg_is_one_item, context);
}

/* A column without an alias is named by its text, which may yet change. */
static void tg_subqueries_keep_names(struct tg_planner *planner, json_t *node)
{
	json_t *item;

	tg_each(item, json_object_get(node, "select_list"))
		if (!tg_member(item, "alias")[0] &&
		    !tg_member_is(item, "class", "STAR") &&
		    !tg_has_no_subquery(item, NULL) &&
		    tg_is_one_item(item, NULL))
			json_object_set_new(
				item, "alias",
				json_string(tg_tree_name(planner, item)));
}

static bool tg_blocks_plan(json_t *node, void *context)
{
	if (tg_member_is(node, "type", "SELECT_NODE")) {
		tg_subqueries_keep_names(context, node);
		tg_block_plan(context, node, false);
	}
	return tg_tree_all(node, tg_blocks_plan, context);
}

/* Lists the nicknames and remote tables that the tree still names. */
static bool tg_tables_gather(json_t *node, void *context)
{
	struct tg_planner *planner = context;
	const struct tg_table *table = tg_table_named(planner, node);

	/* The stand-in has all that this asks. */
	if (tg_member_is(node, "show_type", "DESCRIBE"))
		return true;
	if (table && table->source)
		tg_nickname_gather(planner, table);
	else if (table && table->key >= 0 &&
		 tg_store_is_remote(planner->work->store))
		json_object_set_new(json_object_get(planner->plan, "gather"),
				    table->name, json_true());
	return tg_tree_all(node, tg_tables_gather, context);
}

static bool tg_tables_keep_order(json_t *node, void *context)
{
	const struct tg_table *table = tg_table_named(context, node);

	if (table && table->key >= 0 && tg_count_of(table->partitions) > 1)
		return false;
	return tg_tree_all(node, tg_tables_keep_order, context);
}

static bool tg_side_is_sorted(const json_t *side)
{
	const json_t *query = tg_child(tg_child(side, "subquery"), "node");
	const json_t *modifier;

	tg_each(modifier, json_object_get(query, "modifiers"))
		if (tg_member_is(modifier, "type", "ORDER_MODIFIER"))
			return true;
	return tg_member_is(side, "ref_type", "POSITIONAL");
}

static bool tg_positions_are_sorted(json_t *node, void *context)
{
	if (tg_member_is(node, "ref_type", "POSITIONAL") &&
	    !(tg_side_is_sorted(tg_child(node, "left")) &&
	      tg_side_is_sorted(tg_child(node, "right"))))
		return false;
	return tg_tree_all(node, tg_positions_are_sorted, context);
}

/* Those that the planner makes up. */
static bool tg_names_are_free(json_t *node, void *context)
{
	if (json_is_string(node))
		return !strcasestr(json_string_value(node), "tidegate_");
	return tg_tree_all(node, tg_names_are_free, context);
}

static json_t *tg_plan_new(struct tg_work *work,
			   const struct tg_manifest *manifest, const char *sql,
			   json_t *columns)
{
	return tg_keep(work,
		       json_pack("{sssOs[]s[]s{}s[]s[]s[]sIss}", "sql", sql,
				 "columns", columns, "steps", "fetches",
				 "gather", "notes", "pins", "pooled",
				 "generation", (json_int_t)manifest->generation,
				 "signature", tg_params_signature(work)));
}

/* Returns the tree that the plan's SQL now has. */
static json_t *tg_plan_rewrite(struct tg_planner *planner, const char *sql,
			       json_t *original)
{
	struct tg_work *work = planner->work;
	json_t *tree = tg_keep(work, json_deep_copy(original));
	json_t *root = tg_tree_root(tree);

	tg_ctes_collect(root, planner->ctes);
	if (tg_member_is(root, "type", "SELECT_NODE"))
		tg_block_plan(planner, root, true);
	tg_tree_all(root, tg_blocks_plan, planner);
	if (!json_object_get(planner->plan, "rewritten"))
		return original;
	if (tg_tree_survives(planner, original)) {
		json_object_set_new(planner->plan, "sql",
				    json_string(tg_tree_print(planner, tree)));
		return tree;
	}
	planner->plan = tg_plan_new(work, planner->manifest, sql,
				    json_object_get(planner->plan, "columns"));
	tg_note(planner,
		"as written: DuckDB does not print this query as it reads it");
	return original;
}

json_t *tg_plan_make(struct tg_work *work, const struct tg_manifest *manifest,
		     const char *sql, enum tg_effort effort)
{
	const bool remote = tg_store_is_remote(work->store);
	json_t *tree = tg_tree_parse(work, sql);
	json_t *columns = tg_describe(work, sql);
	struct tg_planner planner = {
		.work = work,
		.manifest = manifest,
		.effort = effort,
		.written = tree,
		.distant = remote || work->store->source->columnar.link_rate,
		.ctes = tg_keep(work, json_array()),
		.holes = tg_keep(work, json_array()),
	};

	if (!tg_positions_are_sorted(tree, NULL) &&
	    !tg_tables_keep_order(tree, &planner))
		tg_work_fail(
			work, "0A000",
			"a partitioned table has no order of rows, so each side of a POSITIONAL JOIN must be a subquery with ORDER BY");
	if (work->err)
		return NULL;
	planner.plan = tg_plan_new(work, manifest, sql, columns);
	if (effort != TG_AS_WRITTEN && tg_names_are_free(tree, NULL))
		tree = tg_plan_rewrite(&planner, sql, tree);
	tg_tables_gather(tree, &planner);
	json_object_set_new(planner.plan, "bounds",
			    json_integer(tg_bounds_of(planner.written)));
	return planner.plan;
}

bool tg_plan_is_current(const struct tg_manifest *manifest, const json_t *plan)
{
	return json_integer_value(json_object_get(plan, "generation")) ==
	       (json_int_t)manifest->generation;
}

bool tg_plan_fits(struct tg_work *work, const struct tg_manifest *manifest,
		  const json_t *plan)
{
	const json_t *pin;

	if (!tg_member_is(plan, "signature", tg_params_signature(work)) ||
	    !tg_nicknames_still_fit(work, manifest, plan))
		return false;
	/* Each is a parameter, a table, and the partition that it pruned that to. */
	tg_each(pin, json_object_get(plan, "pins")) {
		const json_t *value = json_array_get(
			json_array_get(
				work->params,
				json_integer_value(json_array_get(pin, 0))),
			1);

		if (tg_table_partition_of(
			    tg_manifest_find(manifest, tg_element(pin, 1)),
			    (struct tg_str){ json_string_value(value),
					     json_string_length(value) }) !=
		    json_integer_value(json_array_get(pin, 2)))
			return false;
	}
	return true;
}
