// SPDX-License-Identifier: MIT
/* Takes aggregates apart into measures, and measures apart across a join. */
#include <limits.h>
#include <stdlib.h>

#include "engines/columnar/plan.h"

static const char *const tg_op_names[] = {
	[TG_OP_COUNT] = "count",
	[TG_OP_SUM] = "sum",
	[TG_OP_MIN] = "min",
	[TG_OP_MAX] = "max",
};

bool tg_function_is_mergeable(const json_t *node)
{
	return tg_function_is_plain(node) && !tg_argument(node, 1) &&
	       tg_is_among(tg_member(node, "function_name"),
			   "count_star count sum avg min max");
}

int tg_key_add(struct tg_block *block, const struct tg_expr *expr,
	       const char *name)
{
	int at = 0;

	while (at < block->key_count &&
	       strcmp(block->keys[at].sql, expr->sql) != 0)
		at++;
	if (at == TG_MAX_TERMS)
		return -1;
	if (at == block->key_count) {
		block->keys[block->key_count++] = *expr;
		block->key_names[at] = name;
	}
	return at;
}

const char *tg_key_sql(const struct tg_block *block, int key)
{
	if (key < 0)
		return NULL;
	return tg_text(block->work, TG_BODY ".%s",
		       tg_quote_name(block->work, block->key_names[key]));
}

const char *tg_measure_merge(const struct tg_measure *measure)
{
	return tg_op_names[measure->op == TG_OP_COUNT ? TG_OP_SUM : measure->op];
}

/* Returns the SQL that merges it. */
static const char *tg_measure_add(struct tg_block *block,
				  const struct tg_measure *measure,
				  enum tg_measure_op op)
{
	const int at = block->measure_count++;

	block->measures[at] = *measure;
	block->measures[at].op = op;
	return tg_text(block->work, "%s(" TG_BODY ".tidegate_m%d)",
		       tg_measure_merge(&block->measures[at]), at);
}

const char *tg_expr_type(struct tg_block *block, const struct tg_expr *expr)
{
	const json_t *column = json_object_get(expr->columns, expr->sql);
	struct tg_work *work = block->work;
	const char *from = "";

	if (column)
		return tg_place_column(block, tg_place_of(column))->type;
	tg_each_bit(i, expr->leaves)
		tg_append(work, &from, ", ",
			  tg_text(work, "%s t%d",
				  tg_shard_name(work, block->leaves[i].table,
						TG_SHARD_SAMPLE),
				  i));
	return tg_element(
		json_array_get(tg_describe(work,
					   tg_text(work, "SELECT %s FROM %s",
						   expr->sql, from)),
			       0),
		1);
}

/* The type in which DuckDB sums this one; NULL if it is not a number. */
const char *tg_sum_type(struct tg_work *work, const char *type)
{
	if (tg_type_is_integer(type))
		return "HUGEINT";
	if (tg_is_among(type, "FLOAT DOUBLE"))
		return "DOUBLE";
	if (strncmp(type, "DECIMAL(", 8) == 0 && !strchr(type, '['))
		return tg_text(work, "DECIMAL(38%s", strchr(type, ','));
	return NULL;
}

static const char *tg_count_sql(struct tg_work *work, const char *sum)
{
	return tg_text(work, "CAST(coalesce(%s, 0) AS BIGINT)", sum);
}

static const char *tg_distinct_sql(const struct tg_block *block,
				   const char *name, struct tg_tally keys)
{
	const char *sql = tg_text(block->work, "%s(DISTINCT %s)", name,
				  tg_key_sql(block, keys.value));

	if (keys.filter < 0)
		return sql;
	return tg_text(block->work, "%s FILTER (WHERE %s)", sql,
		       tg_key_sql(block, keys.filter));
}

const char *tg_tally_sql(const struct tg_block *block, int at)
{
	return tg_distinct_sql(block, "count", block->tallies[at]);
}

static int tg_value_add(struct tg_block *block, const struct tg_expr *expr)
{
	return tg_key_add(block, expr,
			  tg_text(block->work, "tidegate_value_%d",
				  block->key_count));
}

/* Its argument is one more key, so that no value is merged away too soon. */
static const char *tg_distinct_split(struct tg_block *block, const char *name,
				     const struct tg_measure *measure)
{
	struct tg_tally keys = { tg_value_add(block, &measure->argument), -1 };
	struct tg_work *work = block->work;

	if (measure->filter.sql)
		keys.filter = tg_value_add(block, &measure->filter);
	if (keys.value < 0 || (measure->filter.sql && keys.filter < 0))
		return NULL;
	if (tg_is_among(name, "count"))
		block->tallies[block->tally_count++] = keys;
	else
		block->can_finish = false;
	if (!block->finished)
		return tg_distinct_sql(block, name, keys);
	return tg_count_sql(work, tg_text(work, "sum(" TG_BODY ".tidegate_d%d)",
					  block->tally_count - 1));
}

/* What makes a decimal whole, so that its average is rounded only once. */
static int tg_decimal_unit(const char *type)
{
	const char *comma = strchr(type, ',');
	int unit = 1;

	for (long scale = comma ? strtol(comma + 1, NULL, 10) : 0;
	     scale && unit <= INT_MAX / 10; scale--)
		unit *= 10;
	return unit;
}

static const char *tg_sum_split(struct tg_block *block, const json_t *argument,
				struct tg_measure *measure, bool averages)
{
	struct tg_work *work = block->work;
	const char *sum;
	int unit;

	measure->sum_type =
		tg_sum_type(work, tg_expr_type(block, &measure->argument));
	if (!measure->sum_type)
		return NULL;
	/* Infinity and rounding keep a product of floats from distributing. */
	if (tg_member_is(argument, "function_name", "*") &&
	    !tg_is_among(measure->sum_type, "DOUBLE"))
		for (int i = 0; i < 2; i++)
			tg_expr_read(block, tg_argument(argument, i),
				     &measure->factors[i]);
	sum = tg_measure_add(block, measure, TG_OP_SUM);
	if (!averages)
		return tg_text(work, "CAST(%s AS %s)", sum, measure->sum_type);
	unit = tg_decimal_unit(measure->sum_type);
	return tg_text(work,
		       "(CAST(%s * %d AS DOUBLE) / CAST(%s * %d AS DOUBLE))",
		       sum, unit, tg_measure_add(block, measure, TG_OP_COUNT),
		       unit);
}

const char *tg_aggregate_split(struct tg_block *block, const json_t *node)
{
	const json_t *argument = tg_argument(node, 0),
		     *filter = tg_child(node, "filter");
	const bool distinct = json_is_true(json_object_get(node, "distinct"));
	const char *name = tg_member(node, "function_name");
	const bool counts = tg_is_among(name, "count count_star");
	struct tg_measure measure = { 0 };

	if (block->measure_count + 2 > TG_MAX_TERMS ||
	    block->tally_count == TG_MAX_TERMS ||
	    (argument && !tg_expr_read(block, argument, &measure.argument)) ||
	    (filter && !(tg_expr_read(block, filter, &measure.filter) &&
			 measure.filter.leaves)) ||
	    (!measure.argument.leaves && (distinct || !counts)))
		return NULL;
	if (tg_is_among(name, "min max"))
		return tg_measure_add(block, &measure,
				      tg_is_among(name, "min") ? TG_OP_MIN :
								 TG_OP_MAX);
	if (distinct)
		return tg_distinct_split(block, name, &measure);
	if (counts)
		return tg_count_sql(block->work, tg_measure_add(block, &measure,
								TG_OP_COUNT));
	return tg_sum_split(block, argument, &measure,
			    tg_is_among(name, "avg"));
}

bool tg_block_counts_rows(const struct tg_block *block)
{
	for (int i = 0; i < block->measure_count; i++)
		if (block->measures[i].op <= TG_OP_SUM)
			return true;
	return false;
}

/*
 * Whether an expression can be aggregated within the early leaf. A row that an
 * outer join makes up never gets there, so it must count for nothing.
 */
static bool tg_goes_below(const struct tg_block *block,
			  const struct tg_expr *expr, uint64_t early)
{
	return early && (!expr->sql || expr->leaves == early) &&
	       (expr->strict ||
		!block->leaves[__builtin_ctzll(early)].nullable);
}

/* The part of a measure that goes below, and in *rest the factor that stays. */
static const struct tg_expr *tg_part_below(const struct tg_block *block,
					   const struct tg_measure *measure,
					   uint64_t early,
					   const struct tg_expr **rest)
{
	*rest = NULL;
	if (tg_goes_below(block, &measure->argument, early))
		return &measure->argument;
	for (int i = 0; i < 2 && measure->op == TG_OP_SUM; i++)
		if (measure->factors[i].sql &&
		    tg_goes_below(block, &measure->factors[i], early) &&
		    !(measure->factors[!i].leaves & early)) {
			*rest = &measure->factors[!i];
			return &measure->factors[i];
		}
	return NULL;
}

/* A row of the join stands for as many as its early leaf had merged. */
static const char *tg_weighted(struct tg_block *block,
			       const struct tg_measure *measure, uint64_t early)
{
	struct tg_work *work = block->work;
	const char *value = measure->argument.sql, *weight = "1";

	if (early)
		weight = tg_text(work, "coalesce(t%d.tidegate_rows, 1)",
				 __builtin_ctzll(early));
	if (measure->op == TG_OP_COUNT)
		return value ? tg_text(work,
				       "(CASE WHEN %s IS NOT NULL THEN %s END)",
				       value, weight) :
			       weight;
	if (measure->op == TG_OP_SUM && early)
		return tg_text(work, "(CAST(%s AS %s) * %s)", value,
			       measure->sum_type, weight);
	return value;
}

struct tg_share tg_measure_share(struct tg_block *block, int at, uint64_t early,
				 json_t *columns)
{
	const struct tg_measure *measure = &block->measures[at];
	const struct tg_expr *filter = &measure->filter, *rest;
	const struct tg_expr *part = NULL;
	struct tg_work *work = block->work;
	struct tg_share share = { 0 };

	if (tg_count_of(early) == 1)
		part = tg_part_below(block, measure, early, &rest);
	if (!part) {
		share.above = tg_weighted(block, measure, early);
		rest = &measure->argument;
	} else {
		share.part = part;
		share.below = tg_text(work, "%s(%s)", tg_op_names[measure->op],
				      part->sql ? part->sql : "*");
		share.above = tg_text(work, "t%d.tidegate_m%d",
				      __builtin_ctzll(early), at);
		if (rest)
			share.above = tg_text(work, "(%s * %s)", share.above,
					      rest->sql);
	}
	if (rest)
		json_object_update(columns, rest->columns);

	if (part && filter->leaves == early) {
		share.filtered = true;
		share.below = tg_text(work, "%s FILTER (WHERE %s)", share.below,
				      filter->sql);
	} else if (filter->sql) {
		share.above = tg_text(work, "(CASE WHEN %s THEN %s END)",
				      filter->sql, share.above);
		json_object_update(columns, filter->columns);
	}
	return share;
}
