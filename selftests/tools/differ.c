// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: differ SEED QUERIES PARTITIONS LINK_RATE
 *
 * Runs random queries on the columnar engine and on one plain DuckDB, in the
 * current folder, and compares names, types and values. Prints the queries that
 * differ, and then counts as JSON.
 */
#include <err.h>
#include <stdio.h>

#include "engines/columnar/plan.h"
#include "lib/queries.h"

#define QUERIES_FOR_EACH_DATA 100

struct side {
	struct tg_sink sink;
	struct tg_run run;
	json_t *rows;
	struct tg_buf header;
	unsigned int columns;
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
	struct tg_session *session;
	duckdb_connection plain;
	struct side ours;
	struct side theirs;
	json_t *counts;
};

static void count(struct contest *contest, const char *what, bool happened)
{
	const json_int_t before =
		json_integer_value(json_object_get(contest->counts, what));

	json_object_set_new(contest->counts, what,
			    json_integer(before + happened));
}

static void load_table(struct contest *contest, const char *name,
		       unsigned int partitions)
{
	struct tg_work work = { .connection = contest->plain,
				.run = side_start(&contest->theirs) };
	const bool replicated = !roll(4), subset = partitions > 2 && !roll(6);
	struct tg_buf rows = { 0 };

	random_table(&rows);
	tg_sql(&work, "CREATE OR REPLACE TABLE %s AS %s", name,
	       tg_buf_cstr(&rows));
	tg_sql(&work, "COPY %s TO 'incoming/rows' (FORMAT parquet)", name);
	if (work.err)
		errx(1, "%s", work.run->error.text);
	if (tidegate_engine.manage(
		    contest->session,
		    tg_text(&work,
			    "{\"command\":\"load\",\"table\":\"%s\",\"path\":\"incoming/rows\",\"format\":\"parquet\",\"key\":\"%s\",\"replicated\":%s,\"partitions\":\"%s\"}",
			    name, PICK("k", "k", "k", "k", "id", "s"),
			    replicated ? "true" : "false", subset ? "0,2" : ""),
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

static void compare(struct contest *contest, const char *sql)
{
	const struct tg_columnar_session *session = tg_container_of(
		contest->session, struct tg_columnar_session, base);
	struct side *ours = &contest->ours, *theirs = &contest->theirs;
	struct tg_work work = { session->store, session->connection,
				side_start(ours) };
	struct tg_work plain = { NULL, contest->plain, side_start(theirs) };
	const struct tg_query query = { sql, TG_REWRITE,
					.plans = tg_keep(&work, json_array()) };
	/* Whether these fail depends on the rows that get as far, in DuckDB too. */
	const bool risky = strstr(sql, "::INTEGER") || strstr(sql, ".x * ");
	const json_t *plan;
	bool same;

	tg_query_run(&work, &query);
	tg_rows_send(&plain, sql, tg_describe(&plain, sql), false);
	plan = json_array_get(query.plans, 0);
	same = !work.err == !plain.err &&
	       (plain.err || (json_equal(ours->rows, theirs->rows) &&
			      tg_str_equal(tg_buf_str(&ours->header),
					   tg_buf_str(&theirs->header))));
	count(contest, "queries", true);
	count(contest, "refused_by_both", work.err && plain.err);
	count(contest, "failed_in_one", risky && !work.err != !plain.err);
	count(contest, "early_aggregation",
	      plan_chose(plan, "early aggregation"));
	count(contest, "early_distinct", plan_chose(plan, "early distinct"));
	count(contest, "partial_final_distinct",
	      plan_chose(plan, "partial-final distinct"));
	count(contest, "co_located", plan_chose(plan, "co-located"));
	count(contest, "broadcast", plan_chose(plan, "broadcast"));
	count(contest, "rewritten", json_object_get(plan, "rewritten"));

	same |= risky && !work.err != !plain.err;
	count(contest, "different", !same);
	/* Running it again as written must not hide a plan that is broken. */
	count(contest, "broken_plans", ours->rewound && !risky && !plain.err);
	if (!same || (ours->rewound && !risky && !plain.err))
		fprintf(stderr, "%s: %s\n  plan: %s\n  %s%s\n",
			same ? "broken plan" : "different", sql,
			tg_member(plan, "sql"), ours->run.error.text,
			theirs->run.error.text);
	tg_work_end(&work);
	tg_work_end(&plain);
}

int main(int argc, char **argv)
{
	struct tg_source source = { "differ", "", "" };
	struct contest contest = { .counts = json_object() };
	struct tg_run *run = side_start(&contest.ours);
	struct tg_buf sql = { 0 };
	duckdb_database database;

	if (argc != 5)
		errx(2, "usage: differ SEED QUERIES PARTITIONS LINK_RATE");
	srandom(strtoul(argv[1], NULL, 10));
	source.columnar.partitions = argv[3];
	source.columnar.link_rate = strtoul(argv[4], NULL, 10);
	if (tidegate_engine.open(&source, &run->error) ||
	    tidegate_engine.connect(&source, TG_ROLE_WORKER, run,
				    &contest.session))
		errx(1, "%s", run->error.text);
	if (duckdb_open(NULL, &database) ||
	    duckdb_connect(database, &contest.plain))
		errx(1, "cannot open DuckDB");

	for (unsigned long i = 0; i < strtoul(argv[2], NULL, 10); i++) {
		for (int j = 0;
		     j < QUERY_TABLES && !(i % QUERIES_FOR_EACH_DATA); j++)
			load_table(&contest, (char[]){ (char)('a' + j), 0 },
				   strtoul(argv[3], NULL, 10));
		sql.len = 0;
		random_query(&sql);
		compare(&contest, tg_buf_cstr(&sql));
	}
	json_dumpf(contest.counts, stdout, 0);
	putchar('\n');

	tidegate_engine.disconnect(contest.session);
	tidegate_engine.close(&source);
	duckdb_disconnect(&contest.plain);
	duckdb_close(&database);
	tg_buf_free(&sql);
	return 0;
}
