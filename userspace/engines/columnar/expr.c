// SPDX-License-Identifier: MIT
/*
 * Resolves names, and prints the expressions that may be moved, with every
 * parenthesis. What is not listed here stays where the user wrote it.
 */
#include "engines/columnar/plan.h"

#define TG_ARITHMETIC "+ - * / // %"
#define TG_PATTERNS "~~ !~~ ~~* !~~* ||"
#define TG_FUNCTIONS                                                           \
	"abs ceil ceiling floor round trunc sign sqrt ln log10 exp pow power " \
	"greatest least nullif length strlen lower upper trim ltrim rtrim "    \
	"substr substring left right replace concat contains starts_with "     \
	"ends_with prefix suffix strpos regexp_matches regexp_full_match "     \
	"year quarter month week day hour minute second date_part date_trunc " \
	"date_diff strftime to_years to_months to_days to_hours to_minutes "   \
	"to_seconds"
#define TG_CASTS                                                            \
	"BOOLEAN TINYINT SMALLINT INT INTEGER BIGINT HUGEINT FLOAT DOUBLE " \
	"DECIMAL NUMERIC VARCHAR TEXT DATE TIME TIMESTAMP INTERVAL"

#define TG_PLACE_SHIFT 32

/* Operands go between open and close: the first, then after, then the rest. */
static const struct tg_operator {
	const char *type;
	const char *open;
	const char *after;
	const char *between;
	const char *close;
} tg_operators[] = {
	{ "COMPARE_EQUAL", "(", " = ", "", ")" },
	{ "COMPARE_NOTEQUAL", "(", " <> ", "", ")" },
	{ "COMPARE_LESSTHAN", "(", " < ", "", ")" },
	{ "COMPARE_GREATERTHAN", "(", " > ", "", ")" },
	{ "COMPARE_LESSTHANOREQUALTO", "(", " <= ", "", ")" },
	{ "COMPARE_GREATERTHANOREQUALTO", "(", " >= ", "", ")" },
	{ "COMPARE_DISTINCT_FROM", "(", " IS DISTINCT FROM ", "", ")" },
	{ "COMPARE_NOT_DISTINCT_FROM", "(", " IS NOT DISTINCT FROM ", "", ")" },
	{ "COMPARE_BETWEEN", "(", " BETWEEN ", " AND ", ")" },
	{ "COMPARE_IN", "(", " IN (", ", ", "))" },
	{ "COMPARE_NOT_IN", "(", " NOT IN (", ", ", "))" },
	{ "CONJUNCTION_AND", "(", " AND ", " AND ", ")" },
	{ "CONJUNCTION_OR", "(", " OR ", " OR ", ")" },
	{ "OPERATOR_NOT", "(NOT ", "", "", ")" },
	{ "OPERATOR_IS_NULL", "(", "", "", " IS NULL)" },
	{ "OPERATOR_IS_NOT_NULL", "(", "", "", " IS NOT NULL)" },
	{ "OPERATOR_COALESCE", "coalesce(", ", ", ", ", ")" },
};

/* No schema, named argument, ORDER BY or exported state. */
bool tg_function_is_plain(const json_t *node)
{
	const json_t *argument;

	tg_each(argument, json_object_get(node, "arguments"))
		if (tg_member(argument, "name")[0])
			return false;
	return tg_member_is(node, "class", "FUNCTION") &&
	       tg_is_among(tg_member(node, "schema")[0] ?
				   tg_member(node, "schema") :
				   "main",
			   "main") &&
	       !json_is_true(json_object_get(node, "export_state")) &&
	       !json_array_size(json_object_get(
		       json_object_get(node, "order_bys"), "orders"));
}

bool tg_function_is_scalar(const json_t *node)
{
	return tg_function_is_plain(node) &&
	       tg_is_among(tg_member(node, "function_name"),
			   TG_ARITHMETIC " " TG_PATTERNS " " TG_FUNCTIONS);
}

bool tg_resolve(const struct tg_block *block, const json_t *node,
		struct tg_place *place)
{
	const json_t *names = json_object_get(node, "column_names");
	const size_t count = json_array_size(names);
	int found = 0;

	if (!tg_member_is(node, "class", "COLUMN_REF") || count > 2 ||
	    (count == 1 && block->merges_names))
		return false;
	for (int i = 0; i < block->leaf_count; i++) {
		const struct tg_leaf *leaf = &block->leaves[i];
		const int column = tg_table_column(
			leaf->table, tg_element(names, count - 1));

		if (column < 0 ||
		    (count == 2 &&
		     strcasecmp(leaf->alias, tg_element(names, 0)) != 0))
			continue;
		*place = (struct tg_place){ i, column };
		found++;
	}
	return found == 1;
}

bool tg_mentions(const struct tg_block *block, const json_t *node)
{
	const json_t *names = json_object_get(node, "column_names");

	for (size_t at = 0; at < json_array_size(names); at++)
		for (int i = 0; i < block->leaf_count; i++) {
			const struct tg_leaf *leaf = &block->leaves[i];
			const char *name = tg_element(names, at);

			/* In other.name, the name is none of these leaves'. */
			if (strcasecmp(leaf->alias, name) == 0 ||
			    (!at && tg_table_column(leaf->table, name) >= 0))
				return true;
		}
	return false;
}

struct tg_place tg_place_of(const json_t *member)
{
	const json_int_t code = json_integer_value(member);

	return (struct tg_place){ (int)(code >> TG_PLACE_SHIFT),
				  (int)(uint32_t)code };
}

static const char *tg_print(struct tg_block *block, const json_t *node,
			    struct tg_expr *expr);

static const char *tg_print_column(struct tg_block *block, const json_t *node,
				   struct tg_expr *expr)
{
	struct tg_place place;
	const char *sql;

	if (!tg_resolve(block, node, &place))
		return NULL;
	sql = tg_text(block->work, "t%d.%s", place.leaf,
		      tg_quote_name(block->work,
				    tg_place_column(block, place)->name));
	expr->leaves |= TG_BIT(place.leaf);
	json_object_set_new(expr->columns, sql,
			    json_integer((json_int_t)place.leaf
						 << TG_PLACE_SHIFT |
					 place.column));
	return sql;
}

static const char *tg_print_constant(struct tg_work *work, const json_t *node)
{
	const json_t *literal = json_object_get(node, "literal");
	const char *kind = tg_member(literal, "kind");
	const char *text = tg_member(literal, "text");

	if (tg_is_among(kind, "STRING"))
		return tg_quote_text(work, text);
	if (tg_is_among(kind, "NULL_LITERAL"))
		return "NULL";
	if (!tg_is_among(kind, "INTEGER NUMERIC BOOLEAN"))
		return NULL;
	return text[0] == '-' ? tg_text(work, "(%s)", text) : text;
}

static const char *tg_print_list(struct tg_block *block,
				 const struct tg_operator *form,
				 const json_t *operands, struct tg_expr *expr)
{
	const char *sql = form->open;
	const json_t *operand;

	tg_each(operand, operands) {
		const char *text = tg_print(block, operand, expr);
		const char *before = operand_at > 1 ? form->between :
						      form->after;

		if (!text)
			return NULL;
		sql = tg_text(block->work, "%s%s%s", sql,
			      operand_at ? before : "", text);
	}
	return tg_text(block->work, "%s%s", sql, form->close);
}

json_t *tg_operands(struct tg_work *work, const json_t *node)
{
	static const char *const members[] = { "left", "right", "input",
					       "lower", "upper" };
	json_t *operands = tg_keep(work, json_array());

	json_array_extend(operands, json_object_get(node, "children"));
	for (size_t i = 0; i < TG_ARRAY_SIZE(members); i++)
		json_array_append(operands, tg_child(node, members[i]));
	return operands;
}

static const char *tg_print_operator(struct tg_block *block, const json_t *node,
				     struct tg_expr *expr)
{
	const json_t *operands = tg_operands(block->work, node);

	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_operators); i++)
		if (tg_member_is(node, "type", tg_operators[i].type))
			return tg_print_list(block, &tg_operators[i], operands,
					     expr);
	return NULL;
}

static const char *tg_print_function(struct tg_block *block, const json_t *node,
				     struct tg_expr *expr)
{
	const char *name = tg_member(node, "function_name");
	struct tg_operator form = { NULL, "(", ", ", ", ", ")" };
	json_t *operands = tg_keep(block->work, json_array());
	const char *sql;

	if (!tg_function_is_scalar(node))
		return NULL;
	for (size_t i = 0; tg_argument(node, i); i++)
		json_array_append(operands, tg_argument(node, i));
	if (json_array_size(operands) == 2 &&
	    tg_is_among(name, TG_ARITHMETIC " " TG_PATTERNS))
		form.after = tg_text(block->work, " %s ", name);
	else
		form.open = tg_text(block->work, "\"%s\"(", name);
	sql = tg_print_list(block, &form, operands, expr);

	/* A kept plan has fixed types, and these follow an argument's value. */
	if (sql && strchr(sql, '$') &&
	    tg_is_among(name, "round trunc date_part date_trunc"))
		return NULL;
	return sql;
}

static const char *tg_print_cast(struct tg_block *block, const json_t *node,
				 struct tg_expr *expr)
{
	static const struct tg_operator sizes = { NULL, "(", ", ", ", ", ")" };
	const json_t *type = json_object_get(node, "type_expr");
	const json_t *children = json_object_get(type, "children");
	const char *child = tg_print(block, tg_child(node, "child"), expr);
	const char *size = json_array_size(children) ?
				   tg_print_list(block, &sizes, children,
						 expr) :
				   "";

	if (!child || !size ||
	    !tg_is_among(tg_member(type, "type_name"), TG_CASTS))
		return NULL;
	return tg_text(
		block->work, "%sCAST(%s AS %s%s)",
		json_is_true(json_object_get(node, "try_cast")) ? "TRY_" : "",
		child, tg_member(type, "type_name"), size);
}

static const char *tg_print_case(struct tg_block *block, const json_t *node,
				 struct tg_expr *expr)
{
	const char *otherwise = tg_print(block, tg_child(node, "else_expr"),
					 expr);
	const char *sql = "";
	const json_t *check;

	if (!otherwise || !tg_member_is(node, "type", "CASE_EXPR") ||
	    tg_child(node, "case_expr"))
		return NULL;
	tg_each(check, json_object_get(node, "case_checks")) {
		const char *when = tg_print(block, tg_child(check, "when_expr"),
					    expr);
		const char *then = tg_print(block, tg_child(check, "then_expr"),
					    expr);

		if (!when || !then)
			return NULL;
		sql = tg_text(block->work, "%s WHEN %s THEN %s", sql, when,
			      then);
	}
	return tg_text(block->work, "(CASE%s ELSE %s END)", sql, otherwise);
}

static const char *tg_print(struct tg_block *block, const json_t *node,
			    struct tg_expr *expr)
{
	const char *class = tg_member(node, "class");

	if (tg_is_among(class, "COLUMN_REF"))
		return tg_print_column(block, node, expr);
	if (tg_is_among(class, "CONSTANT"))
		return tg_print_constant(block->work, node);
	if (tg_is_among(class, "PARAMETER"))
		return tg_text(block->work, "$%s",
			       tg_member(node, "identifier"));
	if (tg_is_among(class, "FUNCTION"))
		return tg_print_function(block, node, expr);
	if (tg_is_among(class, "CAST"))
		return tg_print_cast(block, node, expr);
	if (tg_is_among(class, "CASE"))
		return tg_print_case(block, node, expr);
	if (tg_is_among(class, "COMPARISON CONJUNCTION OPERATOR BETWEEN"))
		return tg_print_operator(block, node, expr);
	return NULL;
}

static bool tg_is_strict(const json_t *node)
{
	if (tg_member_is(node, "class", "CAST"))
		return tg_is_strict(tg_child(node, "child"));
	if (tg_is_among(tg_member(node, "function_name"), TG_ARITHMETIC))
		return tg_is_strict(tg_argument(node, 0)) ||
		       tg_is_strict(tg_argument(node, 1));
	return tg_member_is(node, "class", "COLUMN_REF");
}

bool tg_expr_read(struct tg_block *block, const json_t *node,
		  struct tg_expr *expr)
{
	*expr = (struct tg_expr){
		.node = node, .columns = tg_keep(block->work, json_object())
	};
	expr->sql = tg_print(block, node, expr);
	expr->strict = expr->sql && tg_is_strict(node);
	return expr->sql;
}
