// SPDX-License-Identifier: MIT
/*
 * Writes a filter in a source's SQL, as far as the source is sure to give
 * DuckDB's answer. So no arithmetic, function or pattern goes, and no order of
 * text. DuckDB computes each constant, and writes it as a literal.
 */
#include "engines/columnar/push.h"

#define TG_EXACT "exact"
#define TG_ZONED "TIMESTAMP WITH TIME ZONE"
#define TG_BIGINT_DIGITS 18 /* any number of so many fits */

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

const json_t *tg_sure_column(const struct tg_push *push, const json_t *node)
{
	const json_t *column;
	struct tg_place place;

	if (!tg_resolve(push->block, node, &place) ||
	    &push->block->leaves[place.leaf] != push->leaf)
		return NULL;
	column = tg_column_at(push->leaf->table, place.column);
	return tg_member(column, "compares")[0] ? column : NULL;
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
	if (!tg_is_among(type, "DATE TIMESTAMP"))
		return NULL;
	if (strcmp(column, TG_ZONED) == 0)
		return column;
	return tg_is_among(column, "DATE TIMESTAMP") ? "TIMESTAMP" : NULL;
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
	return tg_text(work, "(', coalesce(%s, 'NULL'), ')", text);
}

/* Lists can be long, so DuckDB is not asked about the usual literals. */
static const char *tg_constant_type(struct tg_work *work,
				    const struct tg_expr *expr)
{
	const json_t *literal = json_object_get(expr->node, "literal");
	const size_t digits = strspn(expr->sql, "0123456789");

	if (tg_member_is(literal, "kind", "STRING"))
		return "VARCHAR";
	if (!expr->sql[digits] && digits <= TG_BIGINT_DIGITS)
		return "BIGINT";
	return tg_element(
		json_array_get(tg_describe(work, tg_text(work, "SELECT %s",
							 expr->sql)),
			       0),
		1);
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
	common = tg_common_family(push, own, tg_constant_type(work, &expr),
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
	const char *text = NULL, *family = NULL;
	struct tg_buf sql = { 0 };

	tg_each(operand, operands)
		anchor = anchor ?: tg_sure_column(push, operand);
	if (!anchor ||
	    (form->orders && !tg_member_is(anchor, "compares", "order")))
		return NULL;
	tg_each(operand, operands) {
		text = tg_operand_sql(push, anchor, operand, &family);
		if (!text)
			break;
		if (operand_at)
			tg_buf_add(&sql, tg_str(operand_at > 1 ? form->between :
								 form->after));
		tg_buf_add(&sql, tg_str(text));
	}
	if (text)
		text = tg_text(push->work, "(%s%s)", tg_buf_cstr(&sql),
			       form->close);
	if (sql.failed)
		text = NULL;
	tg_buf_free(&sql);
	return text;
}

const char *tg_term_sql(const struct tg_push *push, const json_t *node)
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

struct tg_push tg_push_filter(struct tg_block *block, int leaf)
{
	const json_t *definition = block->leaves[leaf].table->definition, *term;
	struct tg_push push = {
		.block = block,
		.work = block->work,
		.leaf = &block->leaves[leaf],
		.postgres = tg_member_is(definition, "engine", "postgres"),
		.sqlite = tg_member_is(definition, "engine", "sqlite"),
		.where = "",
		.rest = "",
	};

	tg_each(term, push.leaf->terms) {
		const char *sql = tg_term_sql(&push, term);
		struct tg_expr expr;

		if (sql)
			tg_append(push.work, &push.where, " AND ", sql);
		else if (tg_expr_read(block, term, &expr))
			tg_append(push.work, &push.rest, " AND ", expr.sql);
	}
	return push;
}
