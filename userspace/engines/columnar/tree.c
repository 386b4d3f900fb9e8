// SPDX-License-Identifier: MIT
/* Between SQL and DuckDB's syntax tree. */
#include <stdlib.h>

#include "engines/columnar/plan.h"

#define TG_HOLE "tidegate_hole_"

/*
 * Without their places in the text, equal expressions are equal trees. Inside
 * a string, a quote has a backslash, so no string can match.
 */
static const char *tg_tree_text(struct tg_work *work, const char *sql)
{
	static const char place[] = ",\"query_location";
	const char *at = tg_routine(work, TG_PARSE, sql);
	char *text = tg_zalloc(strlen(at) + 1), *end = text;
	const char *found;

	while ((found = strstr(at, place))) {
		const char *value = strchr(found, ':');
		const bool number = value && value[-1] == '"' &&
				    value[1] >= '0' && value[1] <= '9';
		const char *next =
			number ? value + 1 + strspn(value + 1, "0123456789") :
				 found + 1;

		end = mempcpy(end, at, (number ? found : next) - at);
		at = next;
	}
	stpcpy(end, at);
	at = tg_text(work, "%s", text);
	free(text);
	return at;
}

json_t *tg_tree_parse(struct tg_work *work, const char *sql)
{
	json_t *tree = tg_keep(work,
			       json_loads(tg_tree_text(work, sql), 0, NULL));

	if (!tree)
		tg_work_fail(work, "54001", "the statement is too complex");
	else if (tg_member_is(tree, "error_type", "parser"))
		tg_work_fail(work, "42601", "%s",
			     tg_member(tree, "error_message"));
	else if (json_array_size(json_object_get(tree, "statements")) != 1)
		tg_work_fail(work, "0A000",
			     "a columnar database takes one SELECT at a time");
	return work->err ? NULL : tree;
}

static const char *tg_tree_sql(struct tg_work *work, const json_t *tree)
{
	char *text = json_dumps(tree, JSON_COMPACT);
	const char *sql = tg_routine(work, TG_PRINT, text ? text : "");

	free(text);
	return sql;
}

const char *tg_tree_print(struct tg_planner *planner, json_t *tree)
{
	struct tg_work *work = planner->work;
	const char *at = tg_tree_sql(work, tree), *sql = "", *hole;

	while ((hole = strstr(at, TG_HOLE))) {
		char *end;
		const size_t number = strtoul(hole + strlen(TG_HOLE), &end, 10);

		sql = tg_text(work, "%s%.*s%s", sql, (int)(hole - at), at,
			      tg_element(planner->holes, number));
		at = end;
	}
	return tg_text(work, "%s%s", sql, at);
}

bool tg_tree_survives(struct tg_planner *planner, json_t *tree)
{
	struct tg_work *work = planner->work;

	return json_equal(tree, tg_tree_parse(work, tg_tree_sql(work, tree)));
}

const char *tg_tree_name(struct tg_planner *planner, json_t *expression)
{
	struct tg_work *work = planner->work;
	const json_t *tree = tg_keep(
		work, json_pack("{sbs[{s{sss[O]s{ss}}}]}", "error", false,
				"statements", "node", "type", "SELECT_NODE",
				"select_list", expression, "from_table", "type",
				"EMPTY"));
	struct tg_str sql;

	json_object_update_new(tg_tree_root(tree),
			       json_pack("{s{s[]}ss}", "cte_map", "map",
					 "aggregate_handling",
					 "STANDARD_HANDLING"));
	sql = tg_str(tg_tree_sql(work, tree));
	tg_str_skip(&sql, TG_STR("SELECT "));
	return sql.data;
}

static const char *tg_hole_new(struct tg_planner *planner, const char *sql)
{
	json_array_append_new(planner->holes, json_string(sql));
	return tg_text(planner->work, TG_HOLE "%zu",
		       json_array_size(planner->holes) - 1);
}

/* Strings of the old node may still be in use, so its members are kept. */
static void tg_node_become(struct tg_work *work, json_t *node, json_t *other)
{
	tg_keep(work, json_copy(node));
	json_object_clear(node);
	json_object_update_new(node, other);
}

void tg_hole_expression(struct tg_planner *planner, json_t *node,
			const char *sql)
{
	tg_node_become(planner->work, node,
		       json_pack("{sssssss[s]}", "class", "COLUMN_REF", "type",
				 "COLUMN_REF", "alias",
				 tg_member(node, "alias"), "column_names",
				 tg_hole_new(planner, sql)));
}

void tg_hole_table(struct tg_planner *planner, json_t *node, const char *sql)
{
	const char *name = tg_hole_new(planner, sql);

	tg_node_become(planner->work, node,
		       json_pack("{sssss{s[s]}}", "type", "BASE_TABLE",
				 "table_name", name, "qualified_name", "path",
				 name));
}

bool tg_tree_all(json_t *node, bool (*visit)(json_t *child, void *context),
		 void *context)
{
	const char *key;
	json_t *child;

	tg_each(child, node)
		if (!visit(child, context))
			return false;
	json_object_foreach(node, key, child)
		if (!visit(child, context))
			return false;
	return true;
}
