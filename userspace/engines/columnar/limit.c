// SPDX-License-Identifier: MIT
/* The first n rows of a result are among the first n of each partition. */
#include <stdlib.h>

#include "engines/columnar/plan.h"

#define TG_MAX_LIMIT_DIGITS 9

/* -1 unless it is a whole number as it stands. */
static long tg_limit_number(const json_t *node)
{
	const json_t *literal = json_object_get(node, "literal");
	const char *text = tg_member(literal, "text");

	if (!tg_member_is(literal, "kind", "INTEGER") ||
	    text[strspn(text, "0123456789")] ||
	    strlen(text) > TG_MAX_LIMIT_DIGITS)
		return -1;
	return strtol(text, NULL, 10);
}

/* Whether each row of the join is one row of the result. */
static bool tg_block_keeps_rows(struct tg_block *block)
{
	const json_t *node = block->node, *item;
	struct tg_expr expr;

	tg_each(item, json_object_get(node, "select_list"))
		if (!tg_expr_read(block, item, &expr) &&
		    (!tg_member_is(item, "class", "STAR") ||
		     tg_child(item, "expr") ||
		     json_array_size(json_object_get(item, "replace_list")) ||
		     json_array_size(json_object_get(item, "rename_list"))))
			return false;
	return block->regular && !json_array_size(block->residue) &&
	       tg_member_is(node, "aggregate_handling", "STANDARD_HANDLING") &&
	       !json_array_size(json_object_get(node, "group_sets")) &&
	       !tg_child(node, "having") && !tg_child(node, "qualify");
}

/* NULL unless it sorts by columns alone, none of which is also an alias. */
static const char *tg_order_sql(struct tg_block *block, const json_t *modifier)
{
	const json_t *order;
	const char *sql = "";

	tg_each(order, json_object_get(modifier, "orders")) {
		const json_t *node = tg_child(order, "expression");
		struct tg_place place;
		struct tg_expr expr;

		if (tg_aliased_item(block, node) ||
		    !tg_resolve(block, node, &place) ||
		    !tg_expr_read(block, node, &expr))
			return NULL;
		sql = tg_text(
			block->work, "%s%s%s%s%s", sql,
			order_at ? ", " : " ORDER BY ", expr.sql,
			strstr(tg_member(order, "type"), "DESC") ? " DESC" : "",
			strstr(tg_member(order, "null_order"), "FIRST") ?
				" NULLS FIRST" :
				"");
	}
	return sql;
}

const char *tg_block_limit(struct tg_block *block)
{
	const json_t *modifiers = json_object_get(block->node, "modifiers");
	const size_t count = json_array_size(modifiers);
	const json_t *first = json_array_get(modifiers, 0);
	const json_t *last = json_array_get(modifiers, count - 1);
	const long rows = tg_limit_number(tg_child(last, "limit"));
	const long skipped = tg_child(last, "offset") ?
				     tg_limit_number(tg_child(last, "offset")) :
				     0;
	const char *order = "";

	if (!(block->planner->distant || block->leaves->table->source) ||
	    count > 2 || rows < 0 || skipped < 0 ||
	    !tg_member_is(last, "type", "LIMIT_MODIFIER") ||
	    strstr(tg_member(last, "limit_type"), "PERCENT") ||
	    !tg_block_keeps_rows(block))
		return "";
	if (count == 2)
		order = tg_member_is(first, "type", "ORDER_MODIFIER") ?
				tg_order_sql(block, first) :
				NULL;
	return order ? tg_text(block->work, "%s LIMIT %ld", order,
			       rows + skipped) :
		       "";
}
