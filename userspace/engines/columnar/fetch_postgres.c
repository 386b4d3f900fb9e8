// SPDX-License-Identifier: MIT
/*
 * Reads PostgreSQL with binary COPY, a range of a table's pages to each reader.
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

#define TG_PG_BEGIN                                          \
	"BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; " \
	"SET LOCAL jit = off; "
#define TG_PG_BINARY " TO STDOUT (FORMAT binary)"
/* The signature, no flags and no extension. */
#define TG_PG_HEADER "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0"
#define TG_PG_TRAILER "\377\377"
#define TG_PG_FIELD_START 6 /* after the count of fields and the length */
/* A smaller range does not repay its connection. */
#define TG_PG_RANGE_PAGES 32

struct tg_pg_sink {
	struct tg_copy_sink base;
	struct tg_writer writer;
	json_t *answer; /* without a writer, the one value */
	bool begun;
	bool ended;
};

/* A thread that reads the same range of each of a tap's fetches. */
struct tg_stream {
	struct tg_tap *tap;
	size_t range;
	struct tg_loan loan;
	struct tg_run run;
	pthread_t thread;
	bool joined; /* it has had the snapshot */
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
	err = tap->lender->engine->copy(
		tap->leader.session,
		tg_text(work, "%sCOPY (SELECT to_json(ARRAY[%s]))" TG_PG_BINARY,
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

/* The last range is open, so the ranges cover the table whatever its size. */
static const char *tg_range_sql(struct tg_work *work,
				const struct tg_fetch *fetch, json_int_t pages,
				unsigned int at, unsigned int count)
{
	const char *where = tg_text(work, "ctid >= '(%lld,0)'",
				    pages * at / count);

	if (at + 1 < count)
		tg_append(work, &where, " AND ",
			  tg_text(work, "ctid < '(%lld,0)'",
				  pages * (at + 1) / count));
	if (fetch->where[0])
		tg_append(work, &where, " AND ", fetch->where);
	return tg_text(work, "SELECT %s FROM ONLY %s WHERE %s%s", fetch->list,
		       tg_member(fetch->table->definition, "table"), where,
		       fetch->tail);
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

static void tg_fetch_split(struct tg_work *work, struct tg_fetch *fetch,
			   unsigned int count)
{
	const json_t *limit = json_object_get(fetch->plan, "limit");
	const char *sql = tg_member(fetch->plan, "sql");

	if (limit)
		sql = tg_text(work, "%s LIMIT %lld", sql,
			      json_integer_value(limit));
	fetch->ranges = tg_keep(work, json_array());
	for (unsigned int i = 0; i < count; i++) {
		if (count > 1)
			sql = tg_range_sql(work, fetch, tg_fetch_pages(fetch),
					   i, count);
		/* For a range, the server's workers would scan the whole table. */
		json_array_append_new(
			fetch->ranges,
			json_sprintf(
				"SET LOCAL max_parallel_workers_per_gather TO %s; COPY (%s)" TG_PG_BINARY
				"; %s",
				count > 1 ? "0" : "DEFAULT", sql,
				tg_guard_sql(work, fetch)));
	}
}

static void tg_shares_deal(const struct tg_tap *tap,
			   const struct tg_fetch *fetch, json_t *steps)
{
	json_t *step;

	json_object_set_new(
		fetch->plan, "streams",
		json_integer((json_int_t)json_array_size(fetch->ranges)));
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
			  size_t range, struct tg_run *run)
{
	int err = 0;

	for (size_t i = 0; !err && i < tap->count; i++) {
		const struct tg_fetch *fetch = &tap->fetches[i];

		if (fetch->rows && range < json_array_size(fetch->ranges))
			err = tg_pg_copy_rows(tap, loan,
					      tg_element(fetch->ranges, range),
					      fetch->rows, run);
	}
	return err;
}

static void *tg_stream_run(void *context)
{
	struct tg_stream *stream = context;
	struct tg_tap *tap = stream->tap;

	pthread_setname_np(pthread_self(), "stream");
	stream->joined = !stream->range ||
			 !tg_reader_join(tap, tap->join, &stream->loan,
					 &stream->run);
	if (stream->joined)
		TG_WRITE_ONCE(stream->run.status,
			      tg_ranges_read(tap,
					     stream->range ? &stream->loan :
							     &tap->leader,
					     stream->range, &stream->run));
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

/* The leader reads the range of any stream that could not join it. */
static int tg_streams_run(struct tg_tap *tap, size_t count)
{
	struct tg_stream *streams = tg_zalloc(count * sizeof(*streams));
	size_t started = 0;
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
	for (size_t i = 0; !err && i < count; i++)
		if (!streams[i].joined)
			err = tg_ranges_read(tap, &tap->leader, i,
					     tap->work->run);
	free(streams);
	return err;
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
	size_t streams = 0;

	for (size_t i = 0; i < tap->count; i++) {
		struct tg_fetch *fetch = &tap->fetches[i];
		const unsigned int each = fetch->rows ? 1 : rounds;
		unsigned int count = tg_fetch_readers(
			fetch,
			tg_readers_wanted(tap->work->store, fetch->rows));

		tg_tap_widen(tap, count * each);
		count = tg_fetch_readers(fetch,
					 TG_MIN(count, tap->streams / each));
		tg_fetch_split(tap->work, fetch, count);
		if (fetch->rows)
			streams = TG_MAX(streams, count);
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
