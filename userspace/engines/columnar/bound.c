// SPDX-License-Identifier: MIT
/*
 * Keeps DuckDB 2.0 from trusting a bound on rows that is too low. Above one, it
 * drops LIMIT, lets sums wrap at 64 bits, and folds comparisons with them.
 *
 * Its statistics bound a join by the product of its sides, which is wrong for an
 * outer join with an empty side and for a full join with a side of one row. They
 * bound grouping sets by their input. And a table function that has no bound can
 * get that of the other side of a join.
 *
 * The setting that turns statistics off is for the whole database, and they are
 * worth much speed. But DuckDB also does without them in a statement whose WITH
 * changes a table, so a query at risk gets one that deletes from an empty table.
 */
#include "engines/columnar/plan.h"

#define TG_NOTHING "tidegate_nothing"

struct tg_verdict {
	const json_t *last; /* a block whose rows go straight to the user */
	enum tg_bounds bounds;
};

static bool tg_bounds_judge(json_t *node, void *context)
{
	const char *function = tg_member(tg_child(node, "function"),
					 "function_name");
	struct tg_verdict *verdict = context;

	if ((json_array_size(json_object_get(node, "group_sets")) > 1 &&
	     node != verdict->last) ||
	    (tg_member_is(node, "type", "TABLE_FUNCTION") &&
	     !tg_is_among(function, "range generate_series"))) {
		verdict->bounds = TG_BOUNDS_UNSAFE;
		return false;
	}
	/* A subquery can become an outer join too. */
	if (tg_child(node, "subquery") ||
	    (tg_member_is(node, "type", "JOIN") &&
	     !tg_member_is(node, "join_type", "INNER")))
		verdict->bounds = TG_BOUNDS_DOUBTFUL;
	return tg_tree_all(node, tg_bounds_judge, verdict);
}

/* Whether nothing in it could use the bound of a grouping. */
static bool tg_only_groups(json_t *node, void *context)
{
	return !tg_is_among(tg_member(node, "class"), "WINDOW SUBQUERY") &&
	       !json_object_get(node, "limit") &&
	       tg_tree_all(node, tg_only_groups, context);
}

/* current_date and its like are parsed as columns. */
static bool tg_is_steady(json_t *node, void *context)
{
	const char *name = tg_element(json_object_get(node, "column_names"), 0);

	if (tg_member_is(node, "class", "PARAMETER") ||
	    strncasecmp(name, "current_", 8) == 0 ||
	    strncasecmp(name, "localtime", 9) == 0 ||
	    (tg_member_is(node, "class", "FUNCTION") &&
	     !tg_function_is_scalar(node) && !tg_function_is_mergeable(node)))
		return false;
	return tg_tree_all(node, tg_is_steady, context);
}

enum tg_bounds tg_bounds_of(json_t *tree)
{
	json_t *root = tg_tree_root(tree);
	struct tg_verdict verdict = { tg_only_groups(root, NULL) ? root :
								   NULL };

	tg_bounds_judge(root, &verdict);
	if (verdict.bounds == TG_BOUNDS_DOUBTFUL && !tg_is_steady(root, NULL))
		return TG_BOUNDS_FICKLE;
	return verdict.bounds;
}

/* Whether they have no full join, and nothing that is known to be empty. */
static bool tg_operators_are_safe(const json_t *operators)
{
	const json_t *node;

	tg_each(node, operators) {
		const json_t *facts = json_object_get(node, "extra_info");
		const bool scans = json_object_get(facts, "Table") ||
				   json_object_get(facts, "Function");

		if (tg_member_is(node, "name", "EMPTY_RESULT") ||
		    tg_member_is(facts, "Join Type", "FULL") ||
		    (scans &&
		     tg_member_is(facts, "Estimated Cardinality", "0")) ||
		    !tg_operators_are_safe(json_object_get(node, "children")))
			return false;
	}
	return json_is_array(operators);
}

static bool tg_plan_is_safe(struct tg_work *work, const char *sql,
			    duckdb_prepared_statement *probe)
{
	const json_t *row;

	if (!*probe)
		*probe = tg_prepare(
			work, tg_text(work, "EXPLAIN (FORMAT json) %s", sql));
	row = json_array_get(tg_statement_rows(work, *probe), 0);
	return tg_operators_are_safe(
		tg_keep(work, json_loads(tg_element(row, 1), 0, NULL)));
}

const char *tg_bounds_guard(struct tg_work *work, enum tg_bounds bounds,
			    const char *sql, duckdb_prepared_statement *probe)
{
	if (bounds == TG_BOUNDS_HOLD ||
	    (bounds != TG_BOUNDS_UNSAFE && tg_plan_is_safe(work, sql, probe)))
		return NULL;
	tg_sql(work, "CREATE TEMP TABLE " TG_NOTHING " (unused BOOLEAN)");
	return tg_text(work,
		       "WITH tidegate_unbounded AS (DELETE FROM " TG_NOTHING
		       ") FROM (%s\n)",
		       sql);
}
