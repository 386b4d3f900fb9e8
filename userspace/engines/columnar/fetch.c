// SPDX-License-Identifier: MIT
/* Gets a query the rows of its nicknames, from pools or from their sources. */
#include <stdlib.h>
#include <unistd.h>

#include "engines/columnar/nickname.h"

#define TG_STREAM_WAIT_US 2000

static struct tg_host *tg_host_of(const struct tg_work *work)
{
	return work->store->source->host;
}

static const struct tg_driver *tg_tap_driver(const struct tg_tap *tap)
{
	return tap->lender->engine->copy ? &tg_postgres_driver :
					   &tg_plain_driver;
}

/* Only what the pushed SQL may have caused is worth another plan. */
static void tg_tap_fail(struct tg_tap *tap, int err)
{
	struct tg_work *work = tap->work;
	struct tg_error *error = &work->run->error;

	if (!err || work->err)
		return;
	work->past_limit |= err != -EIO || !strstr(error->text, "SQLSTATE=22");
	if (err == -ECONNRESET)
		work->err = -EAGAIN;
	else
		work->err = err == -EAGAIN || err == -ECANCELED ? err : -EIO;
	if (work->err == -EIO) {
		const struct tg_error cause = *error;

		tg_error_set(error, "%s (in source %s)", cause.text,
			     tap->source);
	} else {
		tg_error_prefix(error, "source %s", tap->source);
	}
}

/* Takes from least to most more streams, or none. */
static bool tg_streams_take(struct tg_tap *tap, unsigned int least,
			    unsigned int most)
{
	struct tg_lender *lender = tap->lender;
	unsigned int used = TG_READ_ONCE(lender->streams), count;

	do {
		count = TG_MIN(most, lender->max_streams - used);
		if (count < least)
			return false;
	} while (!__atomic_compare_exchange_n(
		&lender->streams, &used, used + count, false, __ATOMIC_ACQ_REL,
		__ATOMIC_ACQUIRE));
	tap->streams += count;
	return true;
}

void tg_tap_widen(struct tg_tap *tap, unsigned int streams)
{
	if (streams > tap->streams)
		tg_streams_take(tap, 1, streams - tap->streams);
}

const char *tg_fetch_view(struct tg_work *work, const struct tg_fetch *fetch,
			  int partition)
{
	return tg_text(work, TG_SHARE_VIEW, tg_member(fetch->plan, "view"),
		       partition);
}

unsigned int tg_tap_steps(const struct tg_tap *tap, const json_t *steps)
{
	unsigned int count = 0;
	const json_t *step;

	tg_each(step, steps) {
		bool reads = false;

		for (size_t i = 0; i < tap->count; i++)
			reads |= !tap->fetches[i].rows &&
				 strstr(tg_member(step, "sql"),
					tg_fetch_view(tap->work,
						      &tap->fetches[i], 0));
		count += reads;
	}
	return count;
}

/* False if the configuration has no such source. */
static bool tg_tap_find(struct tg_tap *tap, const char *engine)
{
	struct tg_work *work = tap->work;

	tap->lender = tg_host_of(work)->lender(tg_host_of(work), tap->source);
	if (!tap->lender)
		tg_work_fail(work, "42704",
			     "the configuration has no [database %s]",
			     tap->source);
	else if (strcmp(tap->lender->engine->name, engine) != 0)
		tg_work_fail(work, "42704",
			     "source %s is %s, and the nickname needs %s",
			     tap->source, tap->lender->engine->name, engine);
	return !work->err;
}

/* Leaves the leader with a session that has described the tables. */
static void tg_tap_start(struct tg_tap *tap, unsigned int streams)
{
	struct tg_work *work = tap->work;
	struct tg_host *host = tg_host_of(work);
	int err;

	if (!tg_tap_find(tap,
			 tg_member(tap->fetches->table->definition, "engine")))
		return;
	streams = TG_MIN(streams, tap->lender->max_streams);
	while (tg_work_goes_on(work) && !tg_streams_take(tap, streams, streams))
		usleep(TG_STREAM_WAIT_US);
	if (work->err)
		return;
	do {
		host->give_back(&tap->leader);
		err = host->borrow(tap->lender, work->run, &tap->leader) ?:
			      tg_tap_driver(tap)->describe(tap);
	} while (err == -ECONNRESET && tap->leader.was_idle &&
		 tap->leader.session->broken);
	tg_tap_fail(tap, err);
}

static void tg_tap_end(struct tg_tap *tap)
{
	if (tap->leader.session && tap->lender->engine->copy_end)
		tap->lender->engine->copy_end(tap->leader.session);
	tg_host_of(tap->work)->give_back(&tap->leader);
	if (tap->streams)
		TG_ATOMIC_SUB(tap->lender->streams, tap->streams);
	tap->streams = 0;
}

json_t *tg_source_column(const char *name, const char *type, const char *read,
			 const char *compares)
{
	return json_pack("{ssssssssss++}", "name", name, "type", type, "read",
			 read, "compares", compares, "found", type, compares,
			 read);
}

json_t *tg_source_describe(struct tg_work *work, const struct tg_table *table)
{
	struct tg_fetch fetch = { .table = table };
	struct tg_tap tap = { .work = work,
			      .source = table->source,
			      .count = 1,
			      .fetches = &fetch };

	tg_tap_start(&tap, 1);
	tg_tap_end(&tap);
	return fetch.found;
}

/* The bytes of another type could pass for values of the old one. */
static void tg_fetch_check_columns(struct tg_work *work,
				   const struct tg_fetch *fetch)
{
	json_t *found = tg_keep(work, json_object());
	const json_t *column;

	tg_each(column, json_object_get(fetch->found, "columns"))
		json_object_set_new(found, tg_member(column, "found"),
				    json_true());
	tg_each(column, json_object_get(fetch->table->definition, "columns")) {
		if (work->err ||
		    json_object_get(found, tg_member(column, "found")))
			continue;
		work->past_limit = true;
		tg_work_fail(
			work, "42703",
			"column %s of nickname %s has changed or gone in source %s; create the nickname again, with --replace",
			tg_member(column, "name"), fetch->table->name,
			fetch->table->source);
	}
}

static void tg_fetch_finish(struct tg_work *work, const struct tg_fetch *fetch)
{
	json_object_update_new(
		fetch->plan,
		json_pack("{sIsI}", "rows", (json_int_t)fetch->rows->rows,
			  "streams", (json_int_t)fetch->readers));
	tg_rowset_show(work, fetch->rows, tg_member(fetch->plan, "view"));
	if (json_object_get(fetch->plan, "alias"))
		tg_rowset_show(work, fetch->rows,
			       tg_member(fetch->plan, "alias"));
}

/* Even a fetch that failed shows that its table has at least so much. */
static void tg_fetch_note_size(const struct tg_fetch *fetch)
{
	if (fetch->rows && fetch->rows->bytes > TG_READ_ONCE(*fetch->largest))
		TG_WRITE_ONCE(*fetch->largest, fetch->rows->bytes);
}

/* A pool gets rows only once all of them are here. */
static void tg_tap_read(struct tg_tap *tap, json_t *steps)
{
	const unsigned int readers = tg_tap_steps(tap, steps);
	const uint64_t start_ns = tg_now_ns();
	struct tg_work *work = tap->work;

	tg_tap_start(tap, TG_MAX(readers, 1));
	for (size_t i = 0; i < tap->count; i++)
		tg_fetch_check_columns(work, &tap->fetches[i]);
	if (!work->err)
		tg_tap_fail(tap, tg_tap_driver(tap)->read(tap, steps));
	if (!readers)
		tg_tap_end(tap);
	for (size_t i = 0; i < tap->count; i++) {
		const struct tg_fetch *fetch = &tap->fetches[i];

		tg_fetch_note_size(fetch);
		if (!fetch->rows || work->err)
			continue;
		if (fetch->pool)
			tg_rowset_keep(
				fetch->rows, fetch->pool, &fetch->key,
				start_ns + json_integer_value(json_object_get(
						   fetch->table->definition,
						   "max_age")));
		json_object_set_new(fetch->plan, "ms",
				    json_real((double)(tg_now_ns() - start_ns) /
					      TG_NS_PER_MS));
		tg_fetch_finish(work, fetch);
	}
}

/* Splices the parameters in. Returns false if its pool has the rows. */
static bool tg_fetch_prepare(struct tg_work *work, struct tg_fetch *fetch)
{
	const json_t *parts = json_array_get(
		tg_sql(work, "SELECT concat('%s'), concat('%s'), concat('%s')",
		       tg_member(fetch->plan, "list"),
		       tg_member(fetch->plan, "where"),
		       tg_member(fetch->plan, "tail")),
		0);
	json_t *columns = json_object_get(fetch->plan, "columns");

	fetch->list = tg_element(parts, 0);
	fetch->where = tg_element(parts, 1);
	fetch->tail = tg_element(parts, 2);
	json_object_set_new(
		fetch->plan, "sql",
		json_sprintf("SELECT %s FROM %s%s%s%s", fetch->list,
			     tg_member(fetch->table->definition, "table"),
			     fetch->where[0] ? " WHERE " : "", fetch->where,
			     fetch->tail));
	if (work->err || json_is_true(json_object_get(fetch->plan, "spread")))
		return true;
	fetch->rows = tg_rowset_new(work, columns);
	fetch->pool = tg_table_pool(work, fetch->table);
	if (!fetch->pool)
		return true;
	fetch->key = tg_pool_key_of(
		work, json_pack("[ssOO?]", fetch->table->version,
				tg_member(fetch->plan, "sql"), columns,
				json_object_get(fetch->plan, "limit")));
	return work->err ||
	       !tg_rowset_recall(fetch->rows, fetch->pool, &fetch->key);
}

/* Queries wait for streams in the order of the names, so never for each other. */
static struct tg_tap *tg_tap_for(struct tg_work *work, struct tg_tap **link,
				 const char *source, size_t room)
{
	struct tg_tap *tap;

	while (*link && strcmp((*link)->source, source) < 0)
		link = &(*link)->next;
	if (*link && strcmp((*link)->source, source) == 0)
		return *link;
	tap = tg_zalloc(sizeof(*tap));
	*tap = (struct tg_tap){ *link, work, source,
				.fetches = tg_zalloc(room *
						     sizeof(struct tg_fetch)) };
	*link = tap;
	return tap;
}

struct tg_tap *tg_taps_open(struct tg_work *work,
			    const struct tg_manifest *manifest, json_t *fetches,
			    json_t *steps)
{
	struct tg_tap *taps = NULL, *tap;
	json_t *plan;

	tg_each(plan, fetches) {
		const ptrdiff_t at =
			tg_manifest_find(manifest,
					 tg_member(plan, "nickname")) -
			manifest->tables;
		struct tg_table *table = &manifest->tables[at];
		struct tg_fetch fetch = { plan, table, &table->largest_fetch };

		if (!tg_fetch_prepare(work, &fetch)) {
			tg_fetch_finish(work, &fetch);
			continue;
		}
		tap = tg_tap_for(work, &taps, fetch.table->source,
				 json_array_size(fetches));
		tap->fetches[tap->count++] = fetch;
	}
	for (tap = taps; tap && !work->err; tap = tap->next)
		tg_tap_read(tap, steps);
	return taps;
}

void tg_taps_close(struct tg_tap *taps)
{
	while (taps) {
		struct tg_tap *tap = taps;

		taps = tap->next;
		tg_tap_end(tap);
		free(tap->fetches);
		free(tap);
	}
}

bool tg_source_is_shared(struct tg_work *work, const char *source)
{
	struct tg_str rest = tg_str(work->store->source->columnar.sources),
		      word;

	while ((word = tg_str_word(&rest)).len)
		if (tg_str_equal(word, tg_str(source)))
			return true;
	return false;
}

/* The coordinator has counted these streams against its own max_streams. */
void tg_shares_read(struct tg_work *work, const json_t *shares)
{
	const json_t *share;

	tg_each(share, shares) {
		struct tg_tap tap = { .work = work,
				      .source = tg_member(share, "source") };
		struct tg_rowset *rows =
			tg_rowset_new(work, json_object_get(share, "columns"));

		if (!rows->column_count)
			tg_work_fail(work, "08P01", "a share has no columns");
		if (!tg_source_is_shared(work, tap.source))
			tg_work_fail(work, "42501",
				     "%s is not among this partition's sources",
				     tap.source);
		if (tg_tap_find(&tap, "postgres") && tg_member(share, "sql")[0])
			tg_tap_fail(&tap,
				    tg_postgres_read_share(&tap, share, rows));
		tg_rowset_show(work, rows, tg_member(share, "view"));
	}
}

void tg_fetches_explain(struct tg_work *work, const json_t *fetches,
			json_t *lines)
{
	const json_t *fetch;

	tg_each(fetch, fetches) {
		const json_int_t rows =
			json_integer_value(json_object_get(fetch, "rows"));
		const json_int_t streams =
			json_integer_value(json_object_get(fetch, "streams"));
		const char *how = tg_text(work, "%lld rows cached", rows);

		if (json_is_true(json_object_get(fetch, "spread")))
			how = tg_text(work, "on %lld partitions", streams);
		else if (streams)
			how = tg_text(
				work, "%lld rows in %lld streams, %.1f ms",
				rows, streams,
				json_real_value(json_object_get(fetch, "ms")));
		json_array_append_new(
			lines,
			json_pack("{ss}", "plan",
				  tg_text(work, "fetch %s, %s: %s",
					  tg_member(fetch, "nickname"), how,
					  tg_member(fetch, "sql"))));
	}
}
