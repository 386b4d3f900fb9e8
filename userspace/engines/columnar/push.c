// SPDX-License-Identifier: MIT
/*
 * Decides what a source does of a nickname's scan: only that for which it is
 * sure to give DuckDB's answer. So no arithmetic, function or pattern goes, and
 * no order of text. DuckDB computes each constant, and writes it as a literal.
 *
 * Text for the source is kept as the inside of a DuckDB string; see nickname.h.
 */
#include <stdlib.h>

#include "engines/columnar/nickname.h"
#include "engines/columnar/plan.h"

#define TG_EXACT "exact"
#define TG_ZONED "TIMESTAMP WITH TIME ZONE"

struct tg_push {
	struct tg_block *block;
	struct tg_work *work;
	const struct tg_leaf *leaf;
	bool postgres;
	const char *where; /* the terms that the source applies */
	const char *rest;  /* and those that DuckDB does, in its own SQL */
};

static const struct tg_comparison {
	const char *type;
	bool orders;
	const char *after; /* the first operand */
	const char *between;
	const char *close;
} tg_comparisons[] = {
	{ "COMPARE_EQUAL", false, " = ", "", "" },
	{ "COMPARE_NOTEQUAL", false, " <> ", "", "" },
	{ "COMPARE_LESSTHAN", true, " < ", "", "" },
	{ "COMPARE_GREATERTHAN", true, " > ", "", "" },
	{ "COMPARE_LESSTHANOREQUALTO", true, " <= ", "", "" },
	{ "COMPARE_GREATERTHANOREQUALTO", true, " >= ", "", "" },
	{ "COMPARE_BETWEEN", true, " BETWEEN ", " AND ", "" },
	{ "COMPARE_IN", false, " IN (", ", ", ")" },
	{ "COMPARE_NOT_IN", false, " NOT IN (", ", ", ")" },
	{ "OPERATOR_IS_NULL", false, "", "", " IS NULL" },
	{ "OPERATOR_IS_NOT_NULL", false, "", "", " IS NOT NULL" },
};

const char *tg_inside(struct tg_work *work, const char *text)
{
	const char *quoted = tg_quote_text(work, text);

	return quoted[0] ? tg_text(work, "%.*s", (int)strlen(quoted) - 2,
				   quoted + 1) :
			   "";
}

static const json_t *tg_column_at(const struct tg_table *table, int at)
{
	return json_array_get(json_object_get(table->definition, "columns"),
			      at);
}

/* NULL unless node is a column that the source compares as DuckDB does. */
static const json_t *tg_sure_column(const struct tg_push *push,
				    const json_t *node)
{
	const json_t *column;
	struct tg_place place;

	if (!tg_resolve(push->block, node, &place) ||
	    &push->block->leaves[place.leaf] != push->leaf)
		return NULL;
	column = tg_column_at(push->leaf->table, place.column);
	return tg_member(column, "compares")[0] ? column : NULL;
}

static const char *tg_read_sql(struct tg_work *work, const json_t *column)
{
	return tg_inside(work, tg_member(column, "read"));
}

/* Types of one family compare without rounding. */
static const char *tg_family(const char *type)
{
	return tg_type_is_integer(type) || strncmp(type, "DECIMAL(", 8) == 0 ?
		       TG_EXACT :
		       type;
}

/* The family in which DuckDB compares a column with a constant, or NULL. */
static const char *tg_common_family(const struct tg_push *push,
				    const char *column, const char *type,
				    const json_t *node)
{
	const char *family = tg_family(type);

	if (!push->postgres && !tg_is_among(type, "INTEGER BIGINT VARCHAR"))
		return NULL;
	if (strcmp(column, family) == 0)
		return column;
	if (!push->postgres)
		return NULL;
	if (tg_is_among(type, "VARCHAR") &&
	    tg_is_among(tg_member(node, "class"), "CONSTANT PARAMETER") &&
	    (tg_is_among(column, "DATE TIMESTAMP UUID") ||
	     strcmp(column, TG_ZONED) == 0))
		return column;
	if (tg_is_among(column, "DOUBLE") && strcmp(family, TG_EXACT) == 0)
		return column;
	if (tg_is_among(column, "DATE TIMESTAMP") &&
	    tg_is_among(type, "DATE TIMESTAMP"))
		return "TIMESTAMP";
	return NULL;
}

/* A NUL would end the source's statement, so the query then runs as written. */
static const char *tg_literal_sql(struct tg_work *work, const char *value,
				  const char *family)
{
	const char *text;

	if (strcmp(family, TG_EXACT) == 0)
		text = tg_text(work, "(%s)::VARCHAR", value);
	else if (tg_is_among(family, "VARCHAR"))
		text = tg_text(
			work,
			"CASE WHEN contains(%s, chr(0)) THEN error('a source takes no NUL') ELSE '''' || replace(%s, '''', '''''') || '''' END",
			value, value);
	else
		text = tg_text(
			work, "'%s ''' || CAST(%s AS %s)::VARCHAR || ''''",
			tg_is_among(family, "DOUBLE") ? "float8" : family,
			value, family);
	return tg_text(work, "(' || coalesce(%s, 'NULL') || ')", text);
}

/* An operand beside that column. All of a list must agree on *family. */
static const char *tg_operand_sql(const struct tg_push *push,
				  const json_t *anchor, const json_t *node,
				  const char **family)
{
	const char *own = tg_family(tg_member(anchor, "type")), *common;
	const json_t *column = tg_sure_column(push, node);
	struct tg_work *work = push->work;
	struct tg_expr expr;

	/* Two columns of text may differ in their collations. */
	if (column)
		return column == anchor || (tg_member_is(column, "compares",
							 "order") &&
					    strcmp(tg_family(tg_member(column,
								       "type")),
						   own) == 0) ?
			       tg_read_sql(work, column) :
			       NULL;
	if (!tg_expr_read(push->block, node, &expr) || expr.leaves)
		return NULL;
	common = tg_common_family(
		push, own,
		tg_element(json_array_get(tg_describe(work,
						      tg_text(work, "SELECT %s",
							      expr.sql)),
					  0),
			   1),
		node);
	if (!common || (*family && strcmp(*family, common) != 0))
		return NULL;
	*family = common;
	return tg_literal_sql(work, expr.sql, common);
}

static const char *tg_comparison_sql(const struct tg_push *push,
				     const struct tg_comparison *form,
				     const json_t *operands)
{
	const json_t *anchor = NULL, *operand;
	const char *sql = "", *family = NULL;

	tg_each(operand, operands)
		anchor = anchor ?: tg_sure_column(push, operand);
	if (!anchor ||
	    (form->orders && !tg_member_is(anchor, "compares", "order")))
		return NULL;
	tg_each(operand, operands) {
		const char *text = tg_operand_sql(push, anchor, operand,
						  &family);

		if (!text)
			return NULL;
		tg_append(push->work, &sql,
			  operand_at > 1 ? form->between : form->after, text);
	}
	return tg_text(push->work, "(%s%s)", sql, form->close);
}

/* NULL if the source must not judge it. */
static const char *tg_term_sql(const struct tg_push *push, const json_t *node)
{
	const json_t *operands = tg_operands(push->work, node), *operand;
	const json_t *column = tg_sure_column(push, node);
	const char *type = tg_member(node, "type"), *sql = "";

	if (column)
		return tg_member_is(column, "type", "BOOLEAN") ?
			       tg_read_sql(push->work, column) :
			       NULL;
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_comparisons); i++)
		if (strcmp(type, tg_comparisons[i].type) == 0)
			return tg_comparison_sql(push, &tg_comparisons[i],
						 operands);
	if (!tg_is_among(type, "CONJUNCTION_AND CONJUNCTION_OR OPERATOR_NOT"))
		return NULL;
	tg_each(operand, operands) {
		const char *text = tg_term_sql(push, operand);

		if (!text)
			return NULL;
		tg_append(push->work, &sql,
			  tg_is_among(type, "CONJUNCTION_OR") ? " OR " :
								" AND ",
			  text);
	}
	return tg_text(push->work, "(%s%s)",
		       tg_is_among(type, "OPERATOR_NOT") ? "NOT " : "", sql);
}

struct tg_census {
	const struct tg_planner *planner;
	const struct tg_table *table;
	int count;
};

static bool tg_is_named_once(json_t *node, void *context)
{
	struct tg_census *census = context;

	census->count += tg_table_named(census->planner, node) == census->table;
	return census->count < 2 && tg_tree_all(node, tg_is_named_once, census);
}

/*
 * A table that takes half of its pool or less goes there whole, for any query.
 * And one fetch serves all of a query's scans, if two could see different rows.
 */
static bool tg_is_fetched_whole(const struct tg_planner *planner,
				const struct tg_table *table)
{
	struct tg_buffer_pool *pool = tg_table_pool(planner->work, table);
	struct tg_census census = { planner, table };
	double bytes = 0;

	for (int i = 0; i < table->column_count; i++)
		bytes += table->columns[i].bytes * table->rows;
	if (pool && 2 * bytes <= (double)tg_buffer_pool_stats(pool).size)
		return true;
	return (json_object_get(table->definition, "pool") ||
		!tg_member_is(table->definition, "engine", "postgres")) &&
	       !tg_is_named_once(planner->written, &census);
}

static struct tg_push tg_push_filter(struct tg_block *block, int at)
{
	const struct tg_leaf *leaf = &block->leaves[at];
	struct tg_push push = {
		block,
		block->work,
		leaf,
		tg_member_is(leaf->table->definition, "engine", "postgres"),
		"",
		""
	};
	const json_t *term;

	tg_each(term, leaf->terms) {
		const char *sql = tg_term_sql(&push, term);
		struct tg_expr expr;

		if (sql)
			tg_append(push.work, &push.where, " AND ", sql);
		else if (tg_expr_read(block, term, &expr))
			tg_append(push.work, &push.rest, " AND ", expr.sql);
	}
	return push;
}

static json_t *tg_fetch_new(struct tg_work *work, const struct tg_table *table,
			    const char *where)
{
	return tg_keep(work, json_pack("{sss[]ssss}", "nickname", table->name,
				       "columns", "list", "", "where", where));
}

static void tg_fetch_add(struct tg_work *work, json_t *fetch, const char *sql,
			 const char *name, const char *type)
{
	const char *list = tg_member(fetch, "list");

	tg_append(work, &list, ", ", sql);
	json_object_set_new(fetch, "list", json_string(list));
	json_array_append_new(json_object_get(fetch, "columns"),
			      json_pack("[ss]", name, type));
}

static void tg_fetch_add_column(struct tg_work *work, json_t *fetch,
				const json_t *column)
{
	tg_fetch_add(work, fetch, tg_read_sql(work, column),
		     tg_member(column, "name"), tg_member(column, "type"));
}

json_t *tg_fetch_whole(struct tg_work *work, const struct tg_table *table)
{
	json_t *fetch = tg_fetch_new(work, table, "");

	for (int i = 0; i < table->column_count; i++)
		tg_fetch_add_column(work, fetch, tg_column_at(table, i));
	return fetch;
}

/* No sum may overflow. SQLite has no type wide enough, so it only counts. */
static bool tg_measure_push(const struct tg_push *push, json_t *fetch, int at,
			    const struct tg_share *share)
{
	const struct tg_measure *measure = &push->block->measures[at];
	const json_t *column = tg_sure_column(push, share->part->node);
	const char *name = tg_measure_merge(measure), *value = "1", *filter;
	const char *type = tg_member(column, "type");
	struct tg_work *work = push->work;
	bool narrow = false;

	if (column)
		value = tg_read_sql(work, column);
	else if (share->part->sql)
		return false;
	if (measure->op == TG_OP_COUNT) {
		name = "count";
		/* So written, PostgreSQL counts once for all who ask. */
		if (!column && !share->filtered)
			value = "*";
		type = "BIGINT";
	} else if (!tg_member_is(column, "compares", "order") ||
		   tg_member_is(push->leaf->table->definition, "engine",
				"sqlite")) {
		return false;
	} else if (measure->op == TG_OP_SUM) {
		narrow = push->postgres &&
			 tg_is_among(type, "SMALLINT INTEGER");
		if (!push->postgres)
			value = tg_text(work, "CAST(%s AS DECIMAL(31,0))",
					value);
		type = tg_sum_type(work, type);
	}
	if (share->filtered) {
		filter = tg_term_sql(push, measure->filter.node);
		if (!filter)
			return false;
		value = tg_text(work, "CASE WHEN %s THEN %s END", filter,
				value);
	}
	value = tg_text(work, "%s(%s)", name, value);
	/* Past this many rows its bigint could wrap, so no HUGEINT may result. */
	if (narrow)
		value = tg_text(
			work,
			"CASE WHEN count(*) < 4294967296 THEN %s ELSE 1e100 END",
			value);
	tg_fetch_add(work, fetch, value, tg_text(work, "tidegate_m%d", at),
		     type);
	return true;
}

/* The fetch that gives what an early leaf must, or NULL. */
static json_t *tg_groups_push(const struct tg_push *push, int at,
			      uint64_t early)
{
	struct tg_block *block = push->block;
	struct tg_work *work = push->work;
	json_t *fetch = tg_fetch_new(work, push->leaf->table, push->where);
	json_t *keys = tg_leaf_columns(block, at, early), *member;
	const char *sql;

	if (!(early & TG_BIT(at)) || push->rest[0])
		return NULL;
	json_object_foreach(keys, sql, member) {
		const json_t *column = tg_column_at(push->leaf->table,
						    tg_place_of(member).column);

		if (!tg_member(column, "compares")[0])
			return NULL;
		tg_fetch_add_column(work, fetch, column);
	}
	if (json_object_size(keys))
		json_object_set_new(fetch, "tail",
				    json_sprintf(" GROUP BY %s",
						 tg_member(fetch, "list")));
	if (tg_block_counts_rows(block))
		tg_fetch_add(work, fetch, "count(*)", "tidegate_rows",
			     "BIGINT");
	for (int i = 0; i < block->measure_count; i++) {
		const struct tg_share share = tg_measure_share(
			block, i, early, tg_keep(work, json_object()));

		if (share.below && !tg_measure_push(push, fetch, i, &share))
			return NULL;
	}
	return fetch;
}

/* Goes by the columns' names in the SQL, so it errs on the side of use. */
static json_t *tg_rows_push(const struct tg_push *push,
			    const struct tg_scan *scan)
{
	const struct tg_table *table = push->leaf->table;
	struct tg_block *block = push->block;
	struct tg_work *work = push->work;
	json_t *fetch = tg_fetch_new(work, table, push->where);
	struct tg_str limit = tg_str(tg_block_limit(block));

	for (int i = 0; i < table->column_count; i++) {
		const char *name = tg_quote_name(work, table->columns[i].name);

		if (strstr(scan->list, name) || strstr(push->rest, name))
			tg_fetch_add_column(work, fetch,
					    tg_column_at(table, i));
	}
	if (!tg_member(fetch, "list")[0])
		tg_fetch_add(work, fetch, "1", "tidegate_row", "INTEGER");
	if (block->leaf_count == 1 && !block->condition_count &&
	    !push->rest[0] && tg_str_skip(&limit, TG_STR(" LIMIT ")))
		json_object_set_new(
			fetch, "limit",
			json_integer(strtoll(limit.data, NULL, 10)));
	return fetch;
}

/* Returns the view. Scans that ask the same share one fetch. */
static const char *tg_fetch_plan(struct tg_planner *planner, json_t *fetch,
				 int partition)
{
	json_t *fetches = json_object_get(planner->plan, "fetches");
	const char *view;

	json_object_set_new(fetch, "spread", json_boolean(partition >= 0));
	for (size_t at = 0;; at++) {
		view = tg_text(planner->work, "tidegate_fetch_%zu", at);
		json_object_set_new(fetch, "view", json_string(view));
		if (at == json_array_size(fetches))
			json_array_append(fetches, fetch);
		if (json_equal(fetch, json_array_get(fetches, at)))
			break;
	}
	return partition < 0 ?
		       view :
		       tg_text(planner->work, TG_SHARE_VIEW, view, partition);
}

bool tg_nickname_groups(struct tg_block *block, int leaf, uint64_t early)
{
	struct tg_push push;

	if (!(early & TG_BIT(leaf)) ||
	    tg_is_fetched_whole(block->planner, block->leaves[leaf].table))
		return false;
	push = tg_push_filter(block, leaf);
	return tg_groups_push(&push, leaf, early);
}

const char *tg_nickname_scan(struct tg_block *block, const struct tg_scan *scan,
			     int partition)
{
	const struct tg_leaf *leaf = &block->leaves[scan->leaf];
	struct tg_planner *planner = block->planner;
	struct tg_push push;
	json_t *fetch;

	if (tg_is_fetched_whole(block->planner, leaf->table))
		return tg_scan_over(
			block, scan,
			tg_fetch_plan(planner,
				      tg_fetch_whole(block->work, leaf->table),
				      partition),
			leaf->filter);
	push = tg_push_filter(block, scan->leaf);
	fetch = tg_groups_push(&push, scan->leaf, scan->early);
	if (fetch)
		return tg_text(block->work, "FROM %s t%d",
			       tg_fetch_plan(planner, fetch, partition),
			       scan->leaf);
	return tg_scan_over(block, scan,
			    tg_fetch_plan(planner, tg_rows_push(&push, scan),
					  partition),
			    push.rest);
}

void tg_nickname_gather(struct tg_planner *planner,
			const struct tg_table *table)
{
	json_t *fetches = json_object_get(planner->plan, "fetches"), *fetch;
	const char *view;

	tg_each(fetch, fetches)
		if (tg_member_is(fetch, "alias", table->name))
			return;
	view = tg_fetch_plan(planner, tg_fetch_whole(planner->work, table), -1);
	tg_each(fetch, fetches)
		if (tg_member_is(fetch, "view", view))
			json_object_set_new(fetch, "alias",
					    json_string(table->name));
}
