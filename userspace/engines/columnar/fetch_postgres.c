// SPDX-License-Identifier: MIT
/*
 * Reads PostgreSQL with binary COPY, in ranges of a table's pages.
 *
 * The leader locks the tables before it takes its snapshot, since a snapshot
 * does not hide a TRUNCATE or a rewrite. Each other reader locks them too, and
 * then imports that snapshot. It does not wait for the lock: whoever is ahead of
 * it waits for the leader, which waits for the reader.
 */
#include <sched.h>
#include <stdlib.h>

#include "engines/columnar/nickname.h"
#include "engines/errand.h"

#define TG_PG_BEGIN "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; "
#define TG_PG_BINARY " TO STDOUT (FORMAT binary)"
/* The signature, no flags and no extension. */
#define TG_PG_HEADER "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"
#define TG_PG_TRAILER "\377\377"
#define TG_PG_FIELD_START 6 /* after the count of fields and the length */
/* A smaller range does not repay its connection. */
#define TG_PG_RANGE_PAGES 32
/* Nor does a further range repay its statement, or sending its groups again. */
#define TG_PG_FURTHER_PAGES 512
#define TG_PG_ROWS_FOR_EACH_GROUP 20

struct tg_pg_sink {
	struct tg_copy_sink base;
	struct tg_writer writer;
	json_t *answer; /* without a writer, the one value */
	bool begun;
	bool ended;
};

/* A thread that reads ranges of a tap's fetches, until none is left. */
struct tg_stream {
	struct tg_tap *tap;
	unsigned int number; /* 0 has the leader's session */
	struct tg_loan loan;
	struct tg_run run;
	pthread_t thread;
};

static int tg_pg_take(struct tg_copy_sink *base, struct tg_str message,
		      struct tg_error *error)
{
	struct tg_pg_sink *sink = tg_container_of(base, struct tg_pg_sink,
						  base);

	if (!sink->begun && !tg_str_skip(&message, TG_STR(TG_PG_HEADER)))
		return tg_sql_fail(error, "08P01",
				   "COPY has an unknown format");
	sink->begun = true;
	sink->ended = tg_str_equal(message, TG_STR(TG_PG_TRAILER));
	if (sink->ended || !message.len)
		return 0;
	if (sink->writer.rowset)
		return tg_decode_tuple(&sink->writer, message, error);
	if (!sink->answer && message.len > TG_PG_FIELD_START)
		sink->answer = json_loadb(message.data + TG_PG_FIELD_START,
					  message.len - TG_PG_FIELD_START, 0,
					  NULL);
	return 0;
}

static int tg_pg_copy_rows(const struct tg_tap *tap, const struct tg_loan *loan,
			   const char *sql, struct tg_rowset *rows,
			   struct tg_run *run)
{
	struct tg_pg_sink sink = { { tg_pg_take } };
	int err;

	tg_writer_open(&sink.writer, rows);
	err = tap->lender->engine->copy(loan->session, sql, run, &sink.base);
	if (!err && !sink.ended)
		err = tg_sql_fail(&run->error, "08P01", "COPY ended early");
	return tg_writer_close(&sink.writer, err, &run->error);
}

static bool tg_fetch_splits(const struct tg_fetch *fetch)
{
	return json_is_integer(json_object_get(fetch->found, "pages")) &&
	       !json_object_get(fetch->plan, "limit");
}

/* For the leader, or else for the readers that follow it. */
static const char *tg_locks_sql(const struct tg_tap *tap, bool leads)
{
	const char *sql = TG_PG_BEGIN;

	for (size_t i = 0; i < tap->count; i++) {
		const struct tg_fetch *fetch = &tap->fetches[i];
		const json_t *definition = fetch->table->definition;

		if (json_is_true(json_object_get(definition, "locks")))
			sql = tg_text(tap->work,
				      "%sLOCK %s IN ACCESS SHARE MODE%s; ", sql,
				      tg_member(definition, "table"),
				      leads ? "" : " NOWAIT");
	}
	return sql;
}

static int tg_postgres_describe(struct tg_tap *tap)
{
	struct tg_pg_sink sink = { { tg_pg_take } };
	struct tg_work *work = tap->work;
	const char *list = "to_json(pg_export_snapshot())";
	int err;

	for (size_t i = 0; i < tap->count; i++)
		tg_append(work, &list, ", ",
			  tg_postgres_description_sql(
				  work,
				  tg_member(tap->fetches[i].table->definition,
					    "table")));
	/* The planner takes this for work that is worth compiling. */
	err = tap->lender->engine->copy(
		tap->leader.session,
		tg_text(work,
			"%sSET LOCAL jit = off; COPY (SELECT to_json(ARRAY[%s]))" TG_PG_BINARY
			"; SET LOCAL jit TO DEFAULT",
			tg_locks_sql(tap, true), list),
		work->run, &sink.base);
	tg_keep(work, sink.answer);
	for (size_t i = 0; !err && i < tap->count; i++) {
		tap->fetches[i].found = json_array_get(sink.answer, i + 1);
		tg_postgres_description_read(work, tap->fetches[i].found);
	}
	tap->join = tg_text(work, "%sSET TRANSACTION SNAPSHOT %s",
			    tg_locks_sql(tap, false),
			    tg_quote_text(work, tg_element(sink.answer, 0)));
	return err;
}

/* A lock does not keep a schema from being renamed, nor a partition's url right. */
static const char *tg_guard_sql(struct tg_work *work,
				const struct tg_fetch *fetch)
{
	return tg_text(
		work,
		"SELECT (CASE WHEN %s::regclass::oid::int8 = %lld AND current_user::text = %s THEN '0' ELSE 'a reader has another table or role' END)::int",
		tg_quote_text(work,
			      tg_member(fetch->table->definition, "table")),
		json_integer_value(json_object_get(fetch->found, "oid")),
		tg_quote_text(work, tg_member(fetch->found, "role")));
}

static json_int_t tg_fetch_pages(const struct tg_fetch *fetch)
{
	return json_integer_value(json_object_get(fetch->found, "pages"));
}

static unsigned int tg_fetch_readers(const struct tg_fetch *fetch,
				     unsigned int most)
{
	const json_int_t ranges = tg_fetch_pages(fetch) / TG_PG_RANGE_PAGES;

	return tg_fetch_splits(fetch) ? TG_MAX(TG_MIN(ranges, most), 1) : 1;
}

/* For a range, the server's workers would scan the whole table. */
static void tg_range_add(struct tg_work *work, struct tg_fetch *fetch,
			 const char *sql)
{
	json_array_append_new(
		fetch->ranges,
		json_sprintf(
			"SET LOCAL max_parallel_workers_per_gather TO %s; COPY (%s)" TG_PG_BINARY
			"; %s",
			fetch->readers > 1 ? "0" : "DEFAULT", sql,
			tg_guard_sql(work, fetch)));
}

/* The last range is open, so the ranges cover the table whatever its size. */
static const char *tg_range_sql(struct tg_work *work,
				const struct tg_fetch *fetch, json_int_t first,
				json_int_t end)
{
	const char *where = tg_text(work, "ctid >= '(%lld,0)'", first);

	if (end < tg_fetch_pages(fetch))
		tg_append(work, &where, " AND ",
			  tg_text(work, "ctid < '(%lld,0)'", end));
	if (fetch->where[0])
		tg_append(work, &where, " AND ", fetch->where);
	return tg_text(work, "SELECT %s FROM ONLY %s WHERE %s%s", fetch->list,
		       tg_member(fetch->table->definition, "table"), where,
		       fetch->tail);
}

/* Whether so many pages are worth one more range for each stream. */
static bool tg_round_repays(const struct tg_fetch *fetch, json_int_t pages)
{
	const double groups =
		json_number_value(json_object_get(fetch->plan, "groups"));
	const json_int_t each = pages / fetch->readers;

	return fetch->rows && each >= TG_PG_FURTHER_PAGES &&
	       fetch->table->rows * (double)each /
			       (double)tg_fetch_pages(fetch) >=
		       groups * TG_PG_ROWS_FOR_EACH_GROUP;
}

/*
 * A partition gets one range. Streams differ in speed, and ranges in their rows,
 * so each round of those keeps a quarter back for whoever finishes first.
 */
static void tg_fetch_split(struct tg_work *work, struct tg_fetch *fetch)
{
	const json_t *limit = json_object_get(fetch->plan, "limit");
	const json_int_t pages = tg_fetch_pages(fetch), count = fetch->readers;
	const char *sql = tg_member(fetch->plan, "sql");

	fetch->ranges = tg_keep(work, json_array());
	if (limit)
		sql = tg_text(work, "%s LIMIT %lld", sql,
			      json_integer_value(limit));
	if (count == 1) {
		tg_range_add(work, fetch, sql);
		return;
	}
	for (json_int_t first = 0, size; first < pages; first += size) {
		size = pages - first;
		if (tg_round_repays(fetch, size / 4))
			size -= size / 4;
		for (json_int_t i = 0; i < count; i++)
			tg_range_add(
				work, fetch,
				tg_range_sql(work, fetch,
					     first + size * i / count,
					     first + size * (i + 1) / count));
	}
}

static void tg_shares_deal(const struct tg_tap *tap,
			   const struct tg_fetch *fetch, json_t *steps)
{
	json_t *step;

	json_object_set_new(fetch->plan, "streams",
			    json_integer(fetch->readers));
	tg_each(step, steps) {
		const int partition = (int)json_integer_value(
			json_object_get(step, "partition"));
		const char *view = tg_fetch_view(tap->work, fetch, partition);

		if (!strstr(tg_member(step, "sql"), view))
			continue;
		if (!json_object_get(step, "shares"))
			json_object_set_new(step, "shares", json_array());
		json_array_append_new(
			json_object_get(step, "shares"),
			json_pack("{sssssssssO}", "source", tap->source, "view",
				  view, "join", tap->join, "sql",
				  tg_element(fetch->ranges, partition),
				  "columns",
				  json_object_get(fetch->plan, "columns")));
	}
}

/* Gets a session that has the leader's snapshot. */
static int tg_reader_join(const struct tg_tap *tap, const char *join,
			  struct tg_loan *loan, struct tg_run *run)
{
	struct tg_host *host = tap->work->store->source->host;
	struct tg_pg_sink sink = { { tg_pg_take } };
	int err;

	do {
		host->give_back(loan);
		err = host->borrow(tap->lender, run, loan) ?:
			      tap->lender->engine->copy(loan->session, join,
							run, &sink.base);
	} while (err == -ECONNRESET && loan->was_idle);
	json_decref(sink.answer);
	return err;
}

static void tg_reader_leave(const struct tg_tap *tap, struct tg_loan *loan)
{
	if (loan->session)
		tap->lender->engine->copy_end(loan->session);
	tap->work->store->source->host->give_back(loan);
}

static int tg_ranges_read(const struct tg_tap *tap, const struct tg_loan *loan,
			  struct tg_fetch *fetch, struct tg_run *run)
{
	const json_t *sql;
	int err = 0;

	while (!err && (sql = json_array_get(
				fetch->ranges,
				TG_ATOMIC_ADD(fetch->ranges_taken, 1) - 1)))
		err = tg_run_overdue(run) ?
			      -ECANCELED :
			      tg_pg_copy_rows(tap, loan, json_string_value(sql),
					      fetch->rows, run);
	return err;
}

/* One that cannot join the leader leaves its ranges to the others. */
static void *tg_stream_run(void *context)
{
	struct tg_stream *stream = context;
	const struct tg_tap *tap = stream->tap;
	const struct tg_loan *loan = stream->number ? &stream->loan :
						      &tap->leader;
	int err = 0;

	pthread_setname_np(pthread_self(), "stream");
	if (!stream->number ||
	    !tg_reader_join(tap, tap->join, &stream->loan, &stream->run))
		for (size_t i = 0; !err && i < tap->count; i++)
			if (tap->fetches[i].rows &&
			    stream->number < tap->fetches[i].readers)
				err = tg_ranges_read(tap, loan,
						     &tap->fetches[i],
						     &stream->run);
	TG_WRITE_ONCE(stream->run.status, err);
	tg_reader_leave(tap, &stream->loan);
	return NULL;
}

/* The first failure, or a cancel, ends all streams. */
static int tg_streams_check(struct tg_stream *streams, size_t count, int err)
{
	struct tg_run *run = streams->tap->work->run;

	for (size_t i = 0; !err && i < count; i++) {
		err = TG_READ_ONCE(streams[i].run.status);
		if (err)
			run->error = streams[i].run.error;
	}
	if (!err && tg_run_overdue(run))
		err = -ECANCELED;
	for (size_t i = 0; err && i < count; i++)
		TG_WRITE_ONCE(streams[i].run.deadline_ns, 0);
	return err;
}

static int tg_streams_run(struct tg_tap *tap, unsigned int count)
{
	struct tg_stream *streams = tg_zalloc(count * sizeof(*streams));
	unsigned int started = 0;
	int err = 0;

	for (; started < count; started++) {
		struct tg_stream *stream = &streams[started];

		*stream = (struct tg_stream){
			tap, started, .run.deadline_ns = TG_NO_DEADLINE
		};
		if (pthread_create(&stream->thread, NULL, tg_stream_run,
				   stream))
			break;
	}
	for (size_t i = 0; i < started;) {
		const struct timespec next = tg_poll_time();

		if (!pthread_clockjoin_np(streams[i].thread, NULL,
					  CLOCK_MONOTONIC, &next))
			i++;
		err = tg_streams_check(streams, started, err);
	}
	free(streams);
	return started ? err :
			 tg_sql_fail(&tap->work->run->error, "57011",
				     "cannot start a thread");
}

/* In this process, a reader for each partition, and for each processor. */
static unsigned int tg_readers_wanted(const struct tg_store *store, bool here)
{
	cpu_set_t processors;

	if (!here || sched_getaffinity(0, sizeof(processors), &processors))
		return store->partition_count;
	return TG_MAX(store->partition_count, CPU_COUNT(&processors));
}

static int tg_postgres_read(struct tg_tap *tap, json_t *steps)
{
	const unsigned int rounds = TG_MAX(tg_tap_steps(tap, steps), 1);
	unsigned int streams = 0;

	for (size_t i = 0; i < tap->count; i++) {
		struct tg_fetch *fetch = &tap->fetches[i];
		const unsigned int each = fetch->rows ? 1 : rounds;
		const unsigned int count = tg_fetch_readers(
			fetch,
			tg_readers_wanted(tap->work->store, fetch->rows));

		tg_tap_widen(tap, count * each);
		fetch->readers = tg_fetch_readers(
			fetch, TG_MIN(count, tap->streams / each));
		tg_fetch_split(tap->work, fetch);
		if (fetch->rows)
			streams = TG_MAX(streams, fetch->readers);
		else
			tg_shares_deal(tap, fetch, steps);
	}
	return streams ? tg_streams_run(tap, streams) : 0;
}

const struct tg_driver tg_postgres_driver = { tg_postgres_describe,
					      tg_postgres_read };

int tg_postgres_read_share(struct tg_tap *tap, const json_t *share,
			   struct tg_rowset *rows)
{
	struct tg_run *run = tap->work->run;
	struct tg_loan loan = { 0 };
	int err = tg_reader_join(tap, tg_member(share, "join"), &loan, run);

	/* After an SQL error of this class, the coordinator reads it all itself. */
	if (err && err != -ECANCELED) {
		const struct tg_error cause = run->error;
		const char *words = strstr(cause.text, ", ");

		err = tg_sql_fail(&run->error, "08001",
				  "cannot share the coordinator's snapshot: %s",
				  err == -EIO && words ? words + 2 :
							 cause.text);
	}
	if (!err)
		err = tg_pg_copy_rows(tap, &loan, tg_member(share, "sql"), rows,
				      run);
	tg_reader_leave(tap, &loan);
	return err;
}
