/* SPDX-License-Identifier: MIT */
/*
 * The planner rewrites SQL to SQL. It takes each SELECT of DuckDB's syntax tree
 * as a block, and splits that into
 *
 *	the top		what it does not understand, which stays in the tree
 *	the body	joins, filters, keys and measures, which it writes anew
 *
 * The body yields keys and measures that the top merges by sum, min or max.
 * Merging is the same however often the rows were grouped before, so the top
 * does not depend on where the body runs or on what is grouped early. It changes
 * only if the partitions finish removing duplicates. New SQL goes into the tree
 * as holes, which are filled once DuckDB has printed it.
 */
#ifndef TG_COLUMNAR_PLAN_H
#define TG_COLUMNAR_PLAN_H

#include "engines/columnar/store.h"

/* A block with more than this runs as written. */
#define TG_MAX_LEAVES 16
#define TG_MAX_TERMS 96

#define TG_BODY "tidegate_body"

enum tg_effort {
	TG_AS_WRITTEN,
	TG_PUSH_DOWN, /* filters, columns, joins and redistribution */
	TG_REWRITE,   /* and the three strategies */
};

struct tg_planner {
	struct tg_work *work;
	const struct tg_manifest *manifest;
	enum tg_effort effort;
	bool distant;	 /* rows cost something to move */
	json_t *written; /* the tree, before any change */
	json_t *ctes;	 /* names that may hide a table */
	json_t *holes;
	int exchange_count;
	json_t *plan;
};

/*
 * An expression that gives the same value wherever and however often it runs.
 * A set of columns is an object: each one's SQL, and where it is.
 */
struct tg_expr {
	const char *sql; /* NULL: there is none */
	const json_t *node;
	json_t *columns;
	uint64_t leaves;
	bool strict; /* NULL if all its columns are */
};

struct tg_place {
	int leaf;
	int column;
};

/* A table in FROM. The body calls it t and its number. */
struct tg_leaf {
	json_t *node;
	const struct tg_table *table;
	const char *alias;
	bool nullable;	     /* an outer join can make up rows of it */
	const char *filter;  /* applied as it is read; may be "" */
	json_t *terms;	     /* the nodes of the filter */
	uint64_t partitions; /* those that the filter leaves */
	double rows;	     /* after the filter */
};

/* A term of WHERE or ON that is more than one leaf's filter. */
struct tg_condition {
	const json_t *join; /* NULL for WHERE */
	struct tg_expr expr;
	bool equates; /* it is left = right */
	struct tg_place left;
	struct tg_place right;
};

enum tg_measure_op {
	TG_OP_COUNT,
	TG_OP_SUM,
	TG_OP_MIN,
	TG_OP_MAX,
};

struct tg_measure {
	enum tg_measure_op op;
	struct tg_expr argument;
	struct tg_expr filter;
	struct tg_expr factors[2]; /* of an exact product that is summed */
	const char *sum_type;
};

/* A COUNT(DISTINCT), as numbers of keys. */
struct tg_tally {
	int value;
	int filter; /* -1: none */
};

struct tg_block {
	struct tg_planner *planner;
	struct tg_work *work;
	json_t *node;

	struct tg_leaf leaves[TG_MAX_LEAVES];
	int leaf_count;
	struct tg_condition conditions[TG_MAX_TERMS];
	int condition_count;
	json_t *residue; /* the terms of WHERE that stay in the top */
	bool has_outer_join;
	bool merges_names; /* so a bare name may be of no leaf that has it */
	bool regular;	   /* the body can say all of FROM */

	json_t *top;
	bool groups; /* the top merges, so the body may group */
	struct tg_expr keys[TG_MAX_TERMS];
	const char *key_names[TG_MAX_TERMS];
	int key_count;
	int group_count; /* the first keys; the rest are of DISTINCT aggregates */
	struct tg_measure measures[TG_MAX_TERMS];
	int measure_count;
	struct tg_tally tallies[TG_MAX_TERMS];
	int tally_count;
	bool only_distinct; /* SELECT DISTINCT, with no aggregate */
	bool can_finish;    /* the top can do without the DISTINCT values */
	bool finished;	    /* and does */
};

/* Where the rows of each leaf are while the partitions join them. */
struct tg_placement {
	uint64_t partitions;	 /* that keys are hashed over */
	uint64_t home;		 /* those of them that can have a result */
	uint64_t moved;		 /* the leaves that must be sent there */
	int keys[TG_MAX_LEAVES]; /* a column; -1: each partition has all rows */
};

/* Where the last duplicates go. */
enum tg_finish {
	TG_FINISH_HERE,
	TG_FINISH_IN_PLACE, /* equal rows are on one partition as it is */
	TG_FINISH_SPREAD,   /* on the partitions, after a redistribution */
};

struct tg_candidate {
	struct tg_placement placement; /* no home: the leaves are gathered */
	bool partial; /* each partition groups before it ships */
	enum tg_finish finish;
	const char *hash; /* of a row of the body, for TG_FINISH_SPREAD */
	uint64_t early;	  /* the leaves that are grouped before the join */
	double cost;	  /* roughly, in nanoseconds */
};

static inline const struct tg_column *
tg_place_column(const struct tg_block *block, struct tg_place place)
{
	return &block->leaves[place.leaf].table->columns[place.column];
}

/* tree.c */
json_t *tg_tree_parse(struct tg_work *work, const char *sql);
const char *tg_tree_print(struct tg_planner *planner, json_t *tree);

/* Whether DuckDB prints the tree as SQL that has the same tree. */
bool tg_tree_survives(struct tg_planner *planner, json_t *tree);

/* The name of the column that an expression without an alias makes. */
const char *tg_tree_name(struct tg_planner *planner, json_t *expression);

/* Turns a node into a stand-in for this SQL. */
void tg_hole_expression(struct tg_planner *planner, json_t *node,
			const char *sql);
void tg_hole_table(struct tg_planner *planner, json_t *node, const char *sql);

/* Calls visit() for each member or element, until it returns false. */
bool tg_tree_all(json_t *node, bool (*visit)(json_t *child, void *context),
		 void *context);

static inline json_t *tg_argument(const json_t *function, size_t at)
{
	return json_object_get(
		json_array_get(json_object_get(function, "arguments"), at),
		"expression");
}

/* NULL for null too. */
static inline json_t *tg_child(const json_t *node, const char *key)
{
	json_t *child = json_object_get(node, key);

	return json_is_null(child) ? NULL : child;
}

static inline json_t *tg_tree_root(const json_t *tree)
{
	return tg_child(json_array_get(json_object_get(tree, "statements"), 0),
			"node");
}

/* expr.c */
bool tg_function_is_plain(const json_t *node);
bool tg_function_is_scalar(const json_t *node);

/* False unless node is a reference to one column of one leaf. */
bool tg_resolve(const struct tg_block *block, const json_t *node,
		struct tg_place *place);

/* Whether a column reference could have to do with any leaf. */
bool tg_mentions(const struct tg_block *block, const json_t *node);
bool tg_expr_read(struct tg_block *block, const json_t *node,
		  struct tg_expr *expr);
struct tg_place tg_place_of(const json_t *member);
json_t *tg_operands(struct tg_work *work, const json_t *node);

/* block.c */
const struct tg_table *tg_table_named(const struct tg_planner *planner,
				      const json_t *node);

/* Finds the leaves, and no more. The caller frees the block. */
struct tg_block *tg_block_new(struct tg_planner *planner, json_t *node);
void tg_block_read_conditions(struct tg_block *block);
uint64_t tg_leaves_under(const struct tg_block *block, const json_t *from);

/* Whether a join keeps the rows of that side that have no match. */
bool tg_join_keeps(const json_t *join, const char *side);

/* placement.c: those that let each partition join by itself. Returns how many. */
#define TG_MAX_PLACEMENTS (2 * TG_MAX_LEAVES + TG_MAX_TERMS)
int tg_block_placements(const struct tg_block *block,
			struct tg_placement *placements);

/* Whether the rows that the top must see together are on one partition. */
bool tg_block_is_settled(const struct tg_block *block,
			 const struct tg_placement *placement);

/* SQL for a hash of the body's rows that brings them together, or NULL. */
const char *tg_block_hash(struct tg_block *block);

/* top.c: false if the block cannot be split. */
bool tg_block_split(struct tg_block *block);

/* The item of the select list that has node's name as its alias, or NULL. */
json_t *tg_aliased_item(const struct tg_block *block, const json_t *node);

/* limit.c: ORDER BY and LIMIT that each partition can apply too, or "". */
const char *tg_block_limit(struct tg_block *block);

/* measure.c: SQL that merges an aggregate, or NULL if it cannot be merged. */
bool tg_function_is_mergeable(const json_t *node);
const char *tg_aggregate_split(struct tg_block *block, const json_t *node);

/* Returns the key's number, or -1 if there are too many. */
int tg_key_add(struct tg_block *block, const struct tg_expr *expr,
	       const char *name);

/* How the top names a key; NULL for -1. */
const char *tg_key_sql(const struct tg_block *block, int key);
const char *tg_tally_sql(const struct tg_block *block, int at);
const char *tg_expr_type(struct tg_block *block, const struct tg_expr *expr);
const char *tg_sum_type(struct tg_work *work, const char *type);
const char *tg_measure_merge(const struct tg_measure *measure);
bool tg_block_counts_rows(const struct tg_block *block);

/* A measure, when the leaves in early are grouped before the join. */
struct tg_share {
	const char *below;	    /* an aggregate for that leaf, or NULL */
	const char *above;	    /* what each row of the join contributes */
	const struct tg_expr *part; /* what below aggregates */
	bool filtered;		    /* below has the FILTER */
};

/* Adds the columns that above needs to the set. */
struct tg_share tg_measure_share(struct tg_block *block, int at, uint64_t early,
				 json_t *columns);

/* body.c: the columns of a leaf that the join and what follows it need. */
json_t *tg_leaf_columns(struct tg_block *block, int leaf, uint64_t early);
const char *tg_body_sql(struct tg_block *block,
			const struct tg_candidate *candidate);

/* A query for these columns of a leaf's rows, from all its partitions. */
const char *tg_leaf_gather(struct tg_block *block, int leaf,
			   const char *columns);

/* What a leaf is to give. */
struct tg_scan {
	int leaf;
	const char *list;
	const char *tail;
	uint64_t early;
};

const char *tg_scan_over(struct tg_block *block, const struct tg_scan *scan,
			 const char *source, const char *filter);

/* push.c: a nickname's scan on one partition, or with -1 on the coordinator. */
const char *tg_nickname_scan(struct tg_block *block, const struct tg_scan *scan,
			     int partition);

/* Whether the source itself would group a leaf. */
bool tg_nickname_groups(struct tg_block *block, int leaf, uint64_t early);

/* Whether those that a plan fetches whole for their pools have not outgrown them. */
bool tg_nicknames_still_fit(struct tg_work *work,
			    const struct tg_manifest *manifest,
			    const json_t *plan);

/* Has all of it fetched, into a view of its own name. */
void tg_nickname_gather(struct tg_planner *planner,
			const struct tg_table *table);

/* What some partitions each run. */
struct tg_stage {
	uint64_t partitions;
	const char *sql[TG_MAX_PARTITIONS];
	json_t *inputs; /* the exchanges that it reads, by name; or NULL */
	bool has_outer_join;
};

/* stage.c: returns the query that reads all of a stage's rows here. */
const char *tg_stage_gather(struct tg_planner *planner,
			    const struct tg_stage *stage);

/*
 * Sends a stage's rows to the partitions of another: each to the one that its
 * hash picks from over, or to all if hash is NULL. Returns the exchange's name.
 */
const char *tg_stage_scatter(struct tg_planner *planner,
			     const struct tg_stage *from, struct tg_stage *to,
			     const char *hash, uint64_t over);

/* The query for a partition's share of an exchange that had a hash. */
const char *tg_exchange_share(struct tg_work *work, const char *name,
			      uint64_t over, int partition);

/* cost.c: the first finds how many rows each leaf's filter leaves. */
void tg_block_estimate(struct tg_block *block);
double tg_candidate_cost(struct tg_block *block,
			 const struct tg_candidate *candidate);

/* How far DuckDB's bounds on the rows of a query can be trusted. */
enum tg_bounds {
	TG_BOUNDS_HOLD,
	TG_BOUNDS_DOUBTFUL, /* its plan will tell, once and for all */
	TG_BOUNDS_FICKLE, /* the same, but a parameter or the time may change it */
	TG_BOUNDS_UNSAFE,
};

/* bound.c */
enum tg_bounds tg_bounds_of(json_t *tree);

/*
 * NULL if DuckDB can be trusted with sql, under the work's parameters. Else a
 * query to run in its place, which cannot be nested and needs this transaction,
 * which must be rolled back. *probe starts as NULL, serves again for the same
 * sql, and is the caller's to destroy.
 */
const char *tg_bounds_guard(struct tg_work *work, enum tg_bounds bounds,
			    const char *sql, duckdb_prepared_statement *probe);

/* choice.c */
struct tg_candidate tg_block_choose(struct tg_block *block);

/* plan.c: adds a line to what --explain shows. */
void tg_note(struct tg_planner *planner, const char *line);

/*
 * A plan is an object:
 *
 * sql		the last step, which runs here
 * columns	what DuckDB describes the query as written to give
 * steps	for tg_steps_run(), which makes the views that sql reads
 * fetches	for tg_taps_open(), which makes views of nicknames
 * gather	the names of remote tables that sql reads whole
 * bounds	for tg_bounds_guard()
 * notes	for --explain
 * group_bits	if there, DuckDB's perfect_ht_threshold for sql
 * rewritten	there unless sql is the query as written
 *
 * and what tg_plan_fits() needs. It lasts as long as the work.
 */
json_t *tg_plan_make(struct tg_work *work, const struct tg_manifest *manifest,
		     const char *sql, enum tg_effort effort);

/* Whether the plan is for these versions of the tables. */
bool tg_plan_is_current(const struct tg_manifest *manifest, const json_t *plan);

/* Whether such a plan holds for the work's parameters. */
bool tg_plan_fits(struct tg_work *work, const struct tg_manifest *manifest,
		  const json_t *plan);

/* For a service: one for each set of parameter types and pruned partitions. */
#define TG_MAX_PLANS 32

struct tg_ready_plan {
	json_t *plan;
	duckdb_prepared_statement last_step; /* NULL if it needs views */
	duckdb_prepared_statement probe; /* for tg_bounds_guard(); the same */
};

/* One session's, for one query. All zeroes is empty. */
struct tg_plan_cache {
	struct tg_ready_plan entries[TG_MAX_PLANS];
	unsigned int next; /* to be replaced */
};

/* query.c */
void tg_plan_cache_clear(struct tg_plan_cache *cache);

struct tg_query {
	const char *sql;
	enum tg_effort effort;
	bool explain;
	struct tg_plan_cache *cache; /* may be NULL */
};

/* Refuses all but one SELECT, and returns that in a form that can be nested. */
const char *tg_query_check(struct tg_work *work, const char *sql);
void tg_query_run(struct tg_work *work, const struct tg_query *query);

#endif /* TG_COLUMNAR_PLAN_H */
