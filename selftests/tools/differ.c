// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: differ SEED QUERIES PARTITIONS
 *
 * Runs random queries on the columnar engine and on one plain DuckDB, in the
 * current folder, and compares names, types and values. Prints the queries that
 * differ, and then counts as JSON. PARTITIONS is as in the daemon's file. The
 * link rate changes with each query, so that these small tables get the plans
 * of large ones.
 */
#include <err.h>
#include <stdio.h>

#include "engines/columnar/plan.h"
#include "lib/queries.h"

#define QUERIES_FOR_EACH_LOAD 40

/* With its statistics, DuckDB has the faults that bound.c describes. */
#define ORACLE_SETTINGS \
	"SET threads = 1; SET disabled_optimizers = 'statistics_propagation'"

/* Each has a name, and its words in a plan. */
static const char *const choices[][2] = {
	{ "early aggregation", "early aggregation" },
	{ "early distinct", "early distinct" },
	{ "partial-final distinct", "partial-final distinct" },
	{ "partial-final aggregation", "partial-final aggregation" },
	{ "spread", "spread over" },
	{ "rows first", "redistribute the rows" },
	{ "in place", "on each partition" },
	{ "co-located join", "co-located" },
	{ "broadcast join", "broadcast" },
	{ "redistributed join", " by " },
	{ "limit", "LIMIT" },
};

struct side {
	struct tg_sink sink;
	struct tg_run run;
	json_t *rows;
	struct tg_buf header;
	unsigned int columns;
	unsigned int row_count;
	bool ordered;
	bool rewound;
};

static int side_begin(struct tg_sink *sink, const struct tg_field *columns,
		      unsigned int count, struct tg_error *error)
{
	struct side *side = tg_container_of(sink, struct side, sink);

	side->columns = count;
	for (unsigned int i = 0; i < count; i++)
		tg_buf_printf(&side->header, "%s %d(%u,%u), ", columns[i].name,
			      columns[i].type, columns[i].length,
			      columns[i].scale);
	return 0;
}

/* A DOUBLE counts to 11 digits, since the order of a sum decides the rest. */
static int side_row(struct tg_sink *sink, const struct tg_value *values,
		    struct tg_error *error)
{
	struct side *side = tg_container_of(sink, struct side, sink);
	struct tg_buf row = { 0 };
	json_int_t seen;

	if (side->ordered)
		tg_buf_printf(&row, "%u:", side->row_count++);
	for (const struct tg_value *value = values;
	     value < values + side->columns; value++)
		if (value->type == TG_VALUE_NULL)
			tg_buf_printf(&row, "NULL|");
		else if (value->type == TG_VALUE_REAL)
			tg_buf_printf(&row, "%.11g|", value->real + 0.0);
		else if (value->type <= TG_VALUE_INT)
			tg_buf_printf(&row, "%jd|", (intmax_t)value->integer);
		else
			tg_buf_printf(&row, "'%.*s'|", (int)value->bytes.len,
				      value->bytes.data);
	seen = json_integer_value(
		json_object_get(side->rows, tg_buf_cstr(&row)));
	json_object_set_new(side->rows, row.data, json_integer(seen + 1));
	tg_buf_free(&row);
	return 0;
}

static void side_rewind(struct tg_sink *sink)
{
	struct side *side = tg_container_of(sink, struct side, sink);

	json_object_clear(side->rows);
	side->header.len = 0;
	side->row_count = 0;
	side->rewound = true;
}

static struct tg_run *side_start(struct side *side)
{
	if (!side->rows)
		side->rows = json_object();
	side_rewind(&side->sink);
	side->rewound = false;
	side->sink = (struct tg_sink){ side_begin, side_row, NULL,
				       side_rewind };
	side->run = (struct tg_run){ .sink = &side->sink,
				     .deadline_ns = TG_NO_DEADLINE };
	return &side->run;
}

struct contest {
	struct tg_source source;
	struct tg_session *session;
	duckdb_connection plain;
	struct side ours;
	struct side theirs;
	json_t *counts;
	const char *seed;
};

static void count(struct contest *contest, const char *what, bool happened)
{
	const json_int_t before =
		json_integer_value(json_object_get(contest->counts, what));

	json_object_set_new(contest->counts, what,
			    json_integer(before + happened));
}

static void load_table(struct contest *contest, unsigned int number)
{
	const int partitions =
		((struct tg_store *)contest->source.state)->partition_count;
	const char name[] = { (char)('a' + number), 0 };
	struct tg_work work = { .connection = contest->plain,
				.run = side_start(&contest->theirs) };
	const bool replicated = !roll(6), subset = partitions > 3 && !roll(6);
	struct tg_buf rows = { 0 };

	random_table(&rows);
	tg_sql(&work, "CREATE OR REPLACE TABLE %s AS %s", name,
	       tg_buf_cstr(&rows));
	tg_sql(&work, "COPY %s TO 'incoming/differ/rows' (FORMAT parquet)",
	       name);
	if (work.err)
		errx(1, "%s", work.run->error.text);
	if (tidegate_engine.manage(
		    contest->session,
		    tg_text(&work,
			    "{\"command\":\"load\",\"table\":\"%s\",\"path\":\"incoming/differ/rows\",\"format\":\"parquet\",\"key\":\"%s\",\"replicated\":%s,\"partitions\":\"%s\"}",
			    name, PICK("k", "k", "k", "k", "id", "u", "s"),
			    replicated ? "true" : "false",
			    subset ? PICK("0,2", "1", "1,2,3") : ""),
		    side_start(&contest->ours)))
		errx(1, "%s", contest->ours.run.error.text);
	tg_buf_free(&rows);
	tg_work_end(&work);
}

static bool plan_chose(const json_t *plan, const char *words)
{
	const json_t *note;

	tg_each(note, json_object_get(plan, "notes"))
		if (strncmp(json_string_value(note), "  *", 3) == 0 &&
		    strstr(json_string_value(note), words))
			return true;
	return false;
}

static void side_report(const struct side *side)
{
	fprintf(stderr, "\n  %s%.*s", side->run.error.text,
		(int)side->header.len, side->header.data);
	json_dumpf(side->rows, stderr, JSON_SORT_KEYS);
}

/* Leaves the tables in a folder that has the query's number. */
static void report(const struct contest *contest, struct tg_work *plain,
		   const char *sql, const json_t *plan)
{
	const json_int_t number =
		json_integer_value(json_object_get(contest->counts, "queries"));

	fprintf(stderr, "seed %s, query %lld: %s\n  plan: %s", contest->seed,
		number, sql, tg_member(plan, "sql"));
	side_report(&contest->ours);
	side_report(&contest->theirs);
	fputc('\n', stderr);
	plain->err = 0;
	tg_sql(plain, "EXPORT DATABASE 'query%lld' (FORMAT parquet)", number);
}

static void compare(struct contest *contest, const char *sql)
{
	struct tg_columnar_session *session = tg_container_of(
		contest->session, struct tg_columnar_session, base);
	struct side *ours = &contest->ours, *theirs = &contest->theirs;
	struct tg_work work = { session->store, session->connection,
				side_start(ours), session->routines };
	struct tg_work plain = { NULL, contest->plain, side_start(theirs) };
	struct tg_plan_cache cache = { 0 };
	const struct tg_query query = { sql,
					roll(12) ? TG_REWRITE : TG_PUSH_DOWN,
					.cache = &cache };
	/* Whether these fail depends on the rows that get as far, in DuckDB too. */
	const bool risky = strstr(sql, "::INTEGER") || strstr(sql, ".x * ");
	duckdb_prepared_statement statement;
	const json_t *plan, *columns;
	bool same, fell_back, crashed;

	tg_query_run(&work, &query);
	columns = tg_describe(&plain, sql);
	statement = tg_prepare(&plain,
			       tg_rows_sql(&plain, sql, columns, false));
	tg_rows_send(&plain, statement, columns, false);
	duckdb_destroy_prepare(&statement);
	plan = cache.entries[0].plan;
	same = !work.err == !plain.err &&
	       (plain.err || (json_equal(ours->rows, theirs->rows) &&
			      tg_str_equal(tg_buf_str(&ours->header),
					   tg_buf_str(&theirs->header))));
	count(contest, "queries", true);
	count(contest, "refused_by_both", work.err && plain.err);
	count(contest, "failed_in_one", risky && !work.err != !plain.err);
	for (size_t i = 0; i < TG_ARRAY_SIZE(choices); i++)
		count(contest, choices[i][0], plan_chose(plan, choices[i][1]));
	count(contest, "rewritten", json_object_get(plan, "rewritten"));

	same |= risky && !work.err != !plain.err;
	count(contest, "different", !same);
	/* Running it again as written must not hide a plan that is broken. */
	fell_back = ours->rewound && !risky && !plain.err;
	/* That is DuckDB's own assertion, on SQL that it has accepted. */
	crashed = strstr(ours->run.error.text, "INTERNAL Error");
	count(contest, "broken_plans", fell_back && !crashed);
	count(contest, "duckdb_faults", fell_back && crashed);
	if (!same || fell_back)
		report(contest, &plain, sql, plan);
	tg_plan_cache_clear(&cache);
	tg_work_end(&work);
	tg_work_end(&plain);
}

static void play(struct contest *contest, unsigned long queries)
{
	static const uint64_t rates[] = { 0,   1,    1,	    10,
					  100, 1000, 10000, 12500000 };
	struct tg_buf sql = { 0 };

	for (unsigned int i = 0; i < QUERY_TABLES; i++)
		load_table(contest, i);
	for (unsigned long i = 1; i <= queries; i++) {
		if (!(i % QUERIES_FOR_EACH_LOAD))
			load_table(contest, roll(QUERY_TABLES));
		contest->source.columnar.link_rate =
			rates[roll(TG_ARRAY_SIZE(rates))];
		sql.len = 0;
		contest->ours.ordered = random_query(&sql);
		contest->theirs.ordered = contest->ours.ordered;
		compare(contest, tg_buf_cstr(&sql));
	}
	tg_buf_free(&sql);
}

int main(int argc, char **argv)
{
	static char no_file[] = "";
	struct contest contest = { { "differ", "", "", .ca_file = "" },
				   .counts = json_object() };
	struct tg_run *run = side_start(&contest.ours);
	struct tg_source *source = &contest.source;
	duckdb_database database;

	if (argc != 4)
		errx(2, "usage: differ SEED QUERIES PARTITIONS");
	contest.seed = argv[1];
	srandom(strtoul(contest.seed, NULL, 10));
	source->columnar.partitions = argv[3];
	source->ca_file = no_file;
	if (tidegate_engine.open(source, &run->error) ||
	    tidegate_engine.connect(source, TG_ROLE_WORKER, run,
				    &contest.session))
		errx(1, "%s", run->error.text);
	if (duckdb_open(NULL, &database) ||
	    duckdb_connect(database, &contest.plain) ||
	    duckdb_query(contest.plain, ORACLE_SETTINGS, NULL))
		errx(1, "cannot open DuckDB");

	play(&contest, strtoul(argv[2], NULL, 10));
	json_dumpf(contest.counts, stdout, 0);
	putchar('\n');

	tidegate_engine.disconnect(contest.session);
	tidegate_engine.close(source);
	duckdb_disconnect(&contest.plain);
	duckdb_close(&database);
	return 0;
}
