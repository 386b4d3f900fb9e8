// SPDX-License-Identifier: MIT
/* What a daemon does as another's partition, and the parcels between them. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/base64.h"
#include "engines/columnar/remote.h"

/* Parquet would round or rename these, so they travel as text. */
static bool tg_type_is_fragile(const char *type)
{
	static const char *const words[] = { "HUGEINT", "INTERVAL", "TIME WITH",
					     "BIGNUM", "BIT" };

	for (size_t i = 0; i < TG_ARRAY_SIZE(words); i++)
		if (strstr(type, words[i]))
			return true;
	return false;
}

struct tg_parcel tg_parcel_pack(struct tg_work *work, const char *sql)
{
	struct tg_parcel parcel = { tg_scratch_file(work), "" };
	const json_t *columns = tg_describe(work, sql), *column;
	const char *pack = "";

	tg_each(column, columns) {
		const char *type = tg_element(column, 1);

		tg_append(work, &pack, ", ",
			  tg_text(work, "#%zu%s AS c%zu", column_at + 1,
				  tg_type_is_fragile(type) ? "::VARCHAR" : "",
				  column_at));
		tg_append(work, &parcel.unpack, ", ",
			  tg_text(work, "c%zu::%s AS %s", column_at, type,
				  tg_quote_name(work, tg_element(column, 0))));
	}
	parcel.rows = tg_element(
		json_array_get(
			tg_sql(work,
			       "COPY (SELECT %s FROM (%s)) TO %s (FORMAT parquet)",
			       pack, sql, tg_quote_text(work, parcel.path)),
			0),
		0);
	return parcel;
}

const char *tg_parcel_query(struct tg_work *work,
			    const struct tg_parcel *parcel)
{
	return tg_text(work, "SELECT %s FROM read_parquet(%s)", parcel->unpack,
		       tg_quote_text(work, parcel->path));
}

static void tg_file_fail(struct tg_work *work, const char *path)
{
	tg_work_fail(work, "58030", "%s: %s", path, strerror(errno));
}

void tg_parcel_split(struct tg_work *work, const struct tg_parcel *parcel,
		     void (*take)(struct tg_work *work, const char *piece,
				  long offset, void *context),
		     void *context)
{
	FILE *file = work->err ? NULL : fopen(parcel->path, "re");
	struct tg_buf piece = { 0 };
	long offset = 0;
	char *bytes;
	size_t len;

	if (!file) {
		tg_file_fail(work, parcel->path);
		return;
	}
	bytes = tg_zalloc(TG_PIECE_BYTES);
	while (!work->err && (len = fread(bytes, 1, TG_PIECE_BYTES, file))) {
		piece.len = 0;
		tg_base64_encode(&piece, (struct tg_str){ bytes, len });
		take(work, tg_buf_cstr(&piece), offset, context);
		offset += (long)len;
	}
	if (ferror(file) || piece.failed)
		tg_file_fail(work, parcel->path);
	fclose(file);
	free(bytes);
	tg_buf_free(&piece);
}

void tg_piece_write(struct tg_work *work, const char *path, long offset,
		    struct tg_str piece)
{
	struct tg_buf bytes = { 0 };
	int fd;

	if (work->err)
		return;
	fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (!tg_base64_decode(&bytes, piece))
		tg_work_fail(work, "08P01", "a piece of a parcel is damaged");
	else if (fd < 0 || pwrite(fd, bytes.data, bytes.len, offset) !=
				   (ssize_t)bytes.len)
		tg_file_fail(work, path);
	if (fd >= 0)
		close(fd);
	tg_buf_free(&bytes);
}

static void tg_part_send(struct tg_work *work, const char *text, long offset,
			 void *context)
{
	const struct tg_value value = { TG_VALUE_TEXT, .bytes = tg_str(text) };
	struct tg_run *run = work->run;

	if (!work->err)
		work->err = run->sink->row(run->sink, &value, &run->error);
}

/* A name from the coordinator becomes part of a path or of a statement. */
static const char *tg_plain_name(struct tg_work *work, const json_t *request,
				 const char *key)
{
	const char *name = tg_member(request, key);

	if (!name[0] || name[strspn(name, "0123456789abcdefs_")])
		tg_work_fail(work, "08P01", "the request has no valid %s", key);
	return name;
}

static const char *tg_upload_path(struct tg_work *work, const json_t *request)
{
	return tg_text(work, "%s/%s", work->store->scratch,
		       tg_plain_name(work, request, "shard"));
}

static void tg_serve_put(struct tg_work *work, const json_t *request)
{
	tg_piece_write(
		work, tg_upload_path(work, request),
		(long)json_integer_value(json_object_get(request, "offset")),
		tg_str(tg_member(request, "data")));
}

/* The query for an upload, which is removed at the end of this request. */
static const char *tg_upload_take(struct tg_work *work, const json_t *upload)
{
	const struct tg_parcel parcel = { tg_upload_path(work, upload),
					  tg_member(upload, "unpack") };

	if (!work->err)
		tg_work_own_file(work, parcel.path);
	return tg_parcel_query(work, &parcel);
}

static void tg_serve_fetch(struct tg_work *work, const json_t *request)
{
	static char name[] = "part";
	static const struct tg_field field = { name, TG_SQL_VARCHAR };
	struct tg_run *run = work->run;
	struct tg_parcel parcel;
	const char *view;
	json_t *input;

	work->params = json_object_get(request, "params");
	tg_sql(work, "BEGIN TRANSACTION READ ONLY");
	json_object_foreach(json_object_get(request, "inputs"), view, input)
		tg_sql(work, "CREATE TEMP VIEW %s AS %s",
		       tg_quote_name(work, view), tg_upload_take(work, input));
	parcel = tg_parcel_pack(work, tg_member(request, "sql"));
	tg_transaction_end(work, false);
	if (!work->err)
		work->err = run->sink->begin(run->sink, &field, 1, &run->error);
	tg_part_send(work, parcel.rows, 0, NULL);
	tg_part_send(work, parcel.unpack, 0, NULL);
	tg_parcel_split(work, &parcel, tg_part_send, NULL);
}

static void tg_serve_create(struct tg_work *work, const json_t *request)
{
	tg_sql(work, "CREATE TABLE shards.%s AS %s",
	       tg_member(request, "shard"), tg_upload_take(work, request));
}

static void tg_serve_sweep(struct tg_work *work, const json_t *request)
{
	const json_t *shards = tg_sql(
		work,
		"SELECT table_name, regexp_replace(table_name, '_[^_]*$', '') FROM duckdb_tables() WHERE schema_name = 'shards' AND starts_with(table_name, 's%s_')",
		tg_plain_name(work, request, "store"));
	const json_t *keep = json_object_get(request, "keep"), *shard;

	tg_each(shard, shards)
		if (!json_object_get(keep, tg_element(shard, 1)))
			tg_sql(work, "DROP TABLE IF EXISTS shards.%s",
			       tg_element(shard, 0));
}

void tg_partition_serve(struct tg_work *work, struct tg_str text)
{
	const json_t *request = tg_keep(work, json_loadb(text.data, text.len,
							 JSON_ALLOW_NUL, NULL));

	if (json_integer_value(json_object_get(request, "protocol")) !=
	    TG_PARTITION_PROTOCOL)
		tg_work_fail(work, "08P01",
			     "this partition speaks protocol %d alone",
			     TG_PARTITION_PROTOCOL);
	else if (tg_member_is(request, "op", "fetch"))
		tg_serve_fetch(work, request);
	else if (tg_member_is(request, "op", "put"))
		tg_serve_put(work, request);
	else if (tg_member_is(request, "op", "create"))
		tg_serve_create(work, request);
	else if (tg_member_is(request, "op", "sweep"))
		tg_serve_sweep(work, request);
	else
		tg_work_fail(work, "08P01", "a partition has no op '%s'",
			     tg_member(request, "op"));
}
