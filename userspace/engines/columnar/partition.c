// SPDX-License-Identifier: MIT
/* What a daemon does as another's partition. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "engines/columnar/nickname.h"
#include "engines/columnar/plan.h"
#include "engines/columnar/remote.h"

#define TG_OUTPUT "tidegate_output"
#define TG_UPLOAD "upload_"
/* An upload that has waited this long is of a coordinator that was killed. */
#define TG_UPLOAD_LIFE_S 3600

static void tg_part_send(struct tg_work *work, struct tg_str text)
{
	const struct tg_value value = { TG_VALUE_TEXT, .bytes = text };
	struct tg_run *run = work->run;

	if (!work->err)
		work->err = run->sink->row(run->sink, &value, &run->error);
}

/* Frees head. */
static void tg_reply_begin(struct tg_work *work, json_t *head)
{
	static char name[] = "part";
	static const struct tg_field field = { name, TG_SQL_VARCHAR };
	char *text = json_dumps(tg_keep(work, head), JSON_COMPACT);
	struct tg_run *run = work->run;

	if (!work->err)
		work->err = run->sink->begin(run->sink, &field, 1, &run->error);
	tg_part_send(work, tg_str(text ? text : ""));
	free(text);
}

/* A name from the coordinator becomes part of a path or of a statement. */
static const char *tg_plain_name(struct tg_work *work, const char *name)
{
	if (name[0] && !name[strspn(name, "0123456789abcdefs_")])
		return name;
	tg_work_fail(work, "08P01", "the request has a name that is not valid");
	return "invalid";
}

static const char *tg_upload_path(struct tg_work *work, const char *name)
{
	return tg_text(work, "%s/" TG_UPLOAD "%s", work->store->scratch,
		       tg_plain_name(work, name));
}

/* Removes those whose names start so, and any that are past their life. */
static void tg_uploads_remove(struct tg_work *work, const char *start)
{
	DIR *folder = opendir(work->store->scratch);
	const struct dirent *entry;
	struct stat status;

	if (!folder)
		return;
	while ((entry = readdir(folder))) {
		struct tg_str name = tg_str(entry->d_name);

		if (tg_str_skip(&name, TG_STR(TG_UPLOAD)) &&
		    ((start && tg_str_skip(&name, tg_str(start))) ||
		     (!fstatat(dirfd(folder), entry->d_name, &status, 0) &&
		      status.st_mtime < time(NULL) - TG_UPLOAD_LIFE_S)))
			unlinkat(dirfd(folder), entry->d_name, 0);
	}
	closedir(folder);
}

/* The query for an input, whose uploads are removed at the end of this request. */
static const char *tg_input_take(struct tg_work *work, const json_t *input)
{
	const json_t *uploads = json_object_get(input, "uploads");
	const char *paths = "";

	for (size_t i = 0; i < json_array_size(uploads); i++) {
		const char *path = tg_upload_path(work, tg_element(uploads, i));

		tg_work_own_file(work, path);
		tg_append(work, &paths, ", ", tg_quote_text(work, path));
	}
	return tg_parcels_query(work, tg_member(input, "unpack"), paths);
}

/*
 * Starts the request's transaction, and returns the query for its rows. If they
 * are to be kept, that reads TG_OUTPUT.
 */
static const char *tg_step_begin(struct tg_work *work, const json_t *request,
				 bool keep)
{
	const char *sql = tg_member(request, "sql"), *guarded, *view;
	const bool outer = json_is_true(json_object_get(request, "outer_join"));
	duckdb_prepared_statement probe = NULL;
	json_t *input;

	work->params = json_object_get(request, "params");
	tg_routine(work, TG_BEGIN_READING, NULL);
	json_object_foreach(json_object_get(request, "inputs"), view, input)
		tg_sql(work, "CREATE TEMP VIEW %s AS %s",
		       tg_quote_name(work, view), tg_input_take(work, input));
	tg_shares_read(work, json_object_get(request, "shares"));
	guarded = tg_bounds_guard(
		work, outer ? TG_BOUNDS_DOUBTFUL : TG_BOUNDS_HOLD, sql, &probe);
	duckdb_destroy_prepare(&probe);
	if (!guarded && !keep)
		return sql;
	tg_sql(work, "CREATE TEMP TABLE " TG_OUTPUT " AS %s", guarded ?: sql);
	return "FROM " TG_OUTPUT;
}

static void tg_serve_fetch(struct tg_work *work, const json_t *request)
{
	const char *sql = tg_step_begin(work, request, false);
	const struct tg_parcel parcel = tg_parcel_pack(work, sql,
						       tg_describe(work, sql));
	struct tg_buf piece = { 0 };

	tg_transaction_end(work, false);
	tg_reply_begin(work, json_pack("{sIss}", "rows", parcel.rows, "unpack",
				       parcel.unpack));
	for (long offset = 0; tg_piece_read(work, parcel.path, offset, &piece);
	     offset += (long)TG_PIECE_BYTES)
		tg_part_send(work, tg_buf_str(&piece));
	tg_buf_free(&piece);
}

static void tg_serve_scatter(struct tg_work *work, const json_t *request)
{
	const json_t *targets = json_object_get(request, "targets"), *target;
	struct tg_upload *uploads =
		tg_zalloc((json_array_size(targets) + 1) * sizeof(*uploads));
	struct tg_parcel parcel = { .unpack = "" };
	const json_t *columns;
	json_int_t rows = 0;
	size_t count = 0;

	tg_uploads_remove(work, NULL);
	columns = tg_describe(work, tg_step_begin(work, request, true));
	tg_each(target, targets) {
		const json_int_t rank =
			json_integer_value(json_object_get(target, "rank"));
		const char *name = tg_member(target, "upload");

		if (rank != TG_EVERY_RANK)
			parcel = tg_parcel_pack(work,
						tg_text(work,
							"FROM " TG_OUTPUT
							" WHERE " TG_RANK
							" = %lld",
							rank),
						columns);
		else if (!parcel.path)
			parcel = tg_parcel_pack(work, "FROM " TG_OUTPUT,
						columns);
		if (json_object_get(target, "url")) {
			rows += parcel.rows;
			uploads[count++] = (struct tg_upload){
				(int)json_integer_value(
					json_object_get(target, "partition")),
				tg_member(target, "url"), name, parcel.path
			};
		} else if (!work->err &&
			   link(parcel.path, tg_upload_path(work, name))) {
			tg_file_fail(work, parcel.path);
		}
	}
	tg_transaction_end(work, false);
	tg_reply_begin(work, json_pack("{sIsssI}", "rows", rows, "unpack",
				       parcel.unpack, "bytes",
				       tg_uploads_send(work, uploads, count)));
	free(uploads);
}

static void tg_serve_put(struct tg_work *work, const json_t *request)
{
	tg_piece_write(
		work, tg_upload_path(work, tg_member(request, "upload")),
		(long)json_integer_value(json_object_get(request, "offset")),
		tg_str(tg_member(request, "data")));
}

static void tg_serve_create(struct tg_work *work, const json_t *request)
{
	tg_sql(work, "CREATE TABLE shards.%s AS %s",
	       tg_plain_name(work, tg_member(request, "shard")),
	       tg_input_take(work, json_object_get(request, "input")));
}

static void tg_serve_offer(struct tg_work *work, const json_t *request)
{
	tg_reply_begin(work,
		       json_pack("{sssb}", "unpack", "*", "shared",
				 tg_source_is_shared(
					 work, tg_member(request, "source"))));
}

static void tg_serve_discard(struct tg_work *work, const json_t *request)
{
	tg_uploads_remove(work,
			  tg_plain_name(work, tg_member(request, "upload")));
}

static void tg_serve_sweep(struct tg_work *work, const json_t *request)
{
	const char *start = tg_text(
		work, "s%s_", tg_plain_name(work, tg_member(request, "store")));
	const json_t *shards = tg_sql(
		work,
		"SELECT table_name, regexp_replace(table_name, '_[^_]*$', '') FROM duckdb_tables() WHERE schema_name = 'shards' AND starts_with(table_name, '%s')",
		start);
	const json_t *keep = json_object_get(request, "keep"), *shard;

	tg_uploads_remove(work, start);
	tg_each(shard, shards)
		if (!json_object_get(keep, tg_element(shard, 1)) &&
		    strcmp(tg_element(shard, 1), tg_member(request, "before")) <
			    0)
			tg_sql(work, "DROP TABLE IF EXISTS shards.%s",
			       tg_element(shard, 0));
}

void tg_partition_serve(struct tg_work *work, struct tg_str text)
{
	static const struct tg_verb ops[] = {
		{ "fetch", tg_serve_fetch }, { "scatter", tg_serve_scatter },
		{ "put", tg_serve_put },     { "create", tg_serve_create },
		{ "offer", tg_serve_offer }, { "discard", tg_serve_discard },
		{ "sweep", tg_serve_sweep }, { 0 },
	};
	const json_t *request = tg_keep(work, json_loadb(text.data, text.len,
							 JSON_ALLOW_NUL, NULL));

	if (json_integer_value(json_object_get(request, "protocol")) !=
	    TG_PARTITION_PROTOCOL)
		tg_work_fail(work, "08P01",
			     "this partition speaks protocol %d alone",
			     TG_PARTITION_PROTOCOL);
	else
		tg_verb_serve(work, ops, "op", request);
}
