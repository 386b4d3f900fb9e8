// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "engines/columnar/rowset.h"

/* A batch ends early at this much text, so an offset always fits 32 bits. */
#define TG_BATCH_TEXT_BYTES ((size_t)4 * 1024 * 1024)

/* Any other type comes as text. */
static const struct tg_form tg_forms[] = {
	{ NULL, "BOOLEAN", DUCKDB_TYPE_BOOLEAN, 1 },
	{ NULL, "SMALLINT", DUCKDB_TYPE_SMALLINT, 2 },
	{ NULL, "INTEGER", DUCKDB_TYPE_INTEGER, 4 },
	{ NULL, "BIGINT", DUCKDB_TYPE_BIGINT, 8 },
	{ NULL, "HUGEINT", DUCKDB_TYPE_HUGEINT, 16, TG_DECIMAL_DIGITS },
	{ NULL, "FLOAT", DUCKDB_TYPE_FLOAT, 4 },
	{ NULL, "DOUBLE", DUCKDB_TYPE_DOUBLE, 8 },
	{ NULL, "DATE", DUCKDB_TYPE_DATE, 4 },
	{ NULL, "TIME", DUCKDB_TYPE_TIME, 8 },
	{ NULL, "TIMESTAMP", DUCKDB_TYPE_TIMESTAMP, 8 },
	{ NULL, "TIMESTAMP WITH TIME ZONE", DUCKDB_TYPE_TIMESTAMP_TZ, 8 },
	{ NULL, "INTERVAL", DUCKDB_TYPE_INTERVAL, 16 },
	{ NULL, "UUID", DUCKDB_TYPE_UUID, 16 },
	{ NULL, "BLOB", DUCKDB_TYPE_BLOB, sizeof(uint32_t) },
};

/* DuckDB holds a DECIMAL in the smallest integer that has its digits. */
static size_t tg_decimal_width(int digits)
{
	if (digits <= 9)
		return digits <= 4 ? 2 : 4;
	return digits <= 18 ? 8 : 16;
}

static struct tg_form tg_form_of(const json_t *column)
{
	struct tg_form form = { .type = DUCKDB_TYPE_VARCHAR,
				.width = sizeof(uint32_t) };
	const char *name = tg_element(column, 1);
	struct tg_str sizes = tg_str(name);
	char *end;

	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_forms); i++)
		if (strcmp(tg_forms[i].name, name) == 0)
			form = tg_forms[i];
	if (tg_str_skip(&sizes, TG_STR("DECIMAL("))) {
		form.type = DUCKDB_TYPE_DECIMAL;
		form.digits = (int)strtol(sizes.data, &end, 10);
		form.scale = (int)strtol(end + !!*end, NULL, 10);
		form.width = tg_decimal_width(form.digits);
	}
	form.bound = 1;
	for (int i = 0; i < TG_MIN(form.digits, TG_DECIMAL_DIGITS); i++)
		form.bound *= 10;
	form.column = tg_element(column, 0);
	form.name = name;
	return form;
}

struct tg_rowset *tg_rowset_new(struct tg_work *work, json_t *columns)
{
	struct tg_rowset *rowset = tg_zalloc(sizeof(*rowset));
	const char *path = tg_scratch_file(work);
	struct tg_store *store = work->store;
	const json_t *column;

	*rowset = (struct tg_rowset){
		.next = work->rowsets,
		.store = store,
		.id = tg_random_id() >> 1,
		.users = 1,
		.columns = json_deep_copy(columns),
		.forms = tg_zalloc((json_array_size(columns) + 1) *
				   sizeof(struct tg_form)),
		.column_count = json_array_size(columns),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
	};
	if (rowset->fd < 0)
		tg_file_fail(work, path);
	unlink(path);
	tg_each(column, rowset->columns)
		rowset->forms[column_at] = tg_form_of(column);
	work->rowsets = rowset;
	pthread_mutex_lock(&store->lock);
	tg_list_append(&store->rowsets, &rowset->link);
	pthread_mutex_unlock(&store->lock);
	return rowset;
}

void tg_rowset_put(struct tg_rowset *rowset)
{
	bool unused;

	pthread_mutex_lock(&rowset->store->lock);
	unused = !--rowset->users;
	if (unused)
		tg_list_remove(&rowset->link);
	pthread_mutex_unlock(&rowset->store->lock);
	if (!unused)
		return;
	if (rowset->entry)
		tg_buffer_pool_release(rowset->pool, rowset->entry);
	else
		TG_ATOMIC_SUB(rowset->store->fetched, rowset->bytes);
	if (rowset->fd >= 0)
		close(rowset->fd);
	tg_buf_free(&rowset->index);
	json_decref(rowset->columns);
	free(rowset->forms);
	free(rowset);
}

void tg_rowsets_drop(struct tg_work *work)
{
	while (work->rowsets) {
		struct tg_rowset *rowset = work->rowsets;

		work->rowsets = rowset->next;
		tg_rowset_put(rowset);
	}
}

bool tg_rowset_recall(struct tg_rowset *rowset, struct tg_buffer_pool *pool,
		      const struct tg_pool_key *key)
{
	struct tg_pool_entry *entry = tg_buffer_pool_find(pool, key,
							  tg_now_ns());
	const struct tg_chunk *chunks;

	if (!entry)
		return false;
	rowset->pool = pool;
	rowset->entry = entry;
	rowset->index = (struct tg_buf){ tg_zalloc(entry->head_len + 1),
					 entry->head_len, entry->head_len + 1 };
	tg_pool_entry_read(pool, entry, 0, rowset->index.data, entry->head_len);
	chunks = (const struct tg_chunk *)rowset->index.data;
	for (size_t i = 0; i < entry->head_len / sizeof(*chunks);
	     i += rowset->column_count)
		rowset->rows += chunks[i].rows;
	rowset->bytes = entry->len - entry->head_len;
	return true;
}

void tg_rowset_keep(const struct tg_rowset *rowset, struct tg_buffer_pool *pool,
		    const struct tg_pool_key *key, uint64_t expires_ns)
{
	const struct tg_pool_content content = { tg_buf_str(&rowset->index),
						 rowset->fd, expires_ns };

	tg_buffer_pool_put(pool, key, &content, tg_now_ns());
}

bool tg_chunk_read(const struct tg_rowset *rowset, const struct tg_chunk *chunk,
		   size_t offset, void *out, size_t len)
{
	offset += chunk->offset;
	if (!rowset->entry)
		return pread(rowset->fd, out, len, (off_t)offset) ==
		       (ssize_t)len;
	tg_pool_entry_read(rowset->pool, rowset->entry,
			   rowset->entry->head_len + offset, out, len);
	return true;
}

static void tg_writer_clear(struct tg_writer *writer)
{
	for (size_t i = 0; i < writer->rowset->column_count; i++) {
		memset(writer->drafts[i].valid, 0xff, TG_MASK_BYTES);
		writer->drafts[i].text.len = 0;
	}
	writer->out.len = 0;
	writer->text_bytes = 0;
	writer->rows = 0;
}

void tg_writer_open(struct tg_writer *writer, struct tg_rowset *rowset)
{
	*writer = (struct tg_writer){
		rowset,
		tg_zalloc((rowset->column_count + 1) * sizeof(struct tg_draft)),
	};
	for (size_t i = 0; i < rowset->column_count; i++)
		writer->drafts[i].values =
			tg_zalloc(TG_CHUNK_ROWS * rowset->forms[i].width);
	tg_writer_clear(writer);
}

void tg_writer_text(struct tg_writer *writer, size_t column, struct tg_str text)
{
	struct tg_buf *all = &writer->drafts[column].text;

	tg_buf_add(all, text);
	writer->text_bytes += text.len;
	*(uint32_t *)tg_writer_value(writer, column) = all->len;
}

void tg_writer_null(struct tg_writer *writer, size_t column)
{
	const struct tg_form *form = &writer->rowset->forms[column];

	writer->drafts[column].valid[writer->rows / 64] &=
		~TG_BIT(writer->rows % 64);
	if (tg_form_is_text(form))
		tg_writer_text(writer, column, TG_STR(""));
	else
		memset(tg_writer_value(writer, column), 0, form->width);
}

static size_t tg_values_len(const struct tg_writer *writer, size_t column)
{
	return writer->rows * writer->rowset->forms[column].width;
}

/* Gives the batch its place in the file. Returns -1 if memory has run out. */
static off_t tg_batch_place(const struct tg_writer *writer)
{
	struct tg_rowset *rowset = writer->rowset;
	off_t start;

	pthread_mutex_lock(&rowset->lock);
	start = (off_t)rowset->bytes;
	for (size_t i = 0; i < rowset->column_count; i++) {
		const struct tg_chunk chunk = {
			rowset->bytes,
			TG_MASK_BYTES + tg_values_len(writer, i) +
				writer->drafts[i].text.len,
			writer->rows,
		};

		tg_buf_add(&rowset->index,
			   (struct tg_str){ (const char *)&chunk,
					    sizeof(chunk) });
		rowset->bytes += chunk.len;
	}
	TG_ATOMIC_ADD(rowset->store->fetched, rowset->bytes - start);
	rowset->rows += writer->rows;
	if (rowset->index.failed)
		start = -1;
	pthread_mutex_unlock(&rowset->lock);
	return start;
}

/* The disk may have the catalog too, so fetches leave as much as they take. */
static int tg_disk_check(const struct tg_rowset *rowset, struct tg_error *error)
{
	const uint64_t fetched = TG_READ_ONCE(rowset->store->fetched);
	struct statvfs disk;

	if (fstatvfs(rowset->fd, &disk) || !disk.f_blocks ||
	    fetched <= (uint64_t)disk.f_bavail * disk.f_frsize)
		return 0;
	return tg_sql_fail(
		error, "57011",
		"the rows that are being fetched, %ju bytes so far, need more than half of the free space in %s",
		(uintmax_t)fetched, rowset->store->scratch);
}

static int tg_writer_flush(struct tg_writer *writer, struct tg_error *error)
{
	const off_t start = tg_batch_place(writer);
	struct tg_buf *out = &writer->out;

	for (size_t i = 0; i < writer->rowset->column_count; i++) {
		const struct tg_draft *draft = &writer->drafts[i];

		tg_buf_add(out, (struct tg_str){ (const char *)draft->valid,
						 TG_MASK_BYTES });
		tg_buf_add(out, (struct tg_str){ draft->values,
						 tg_values_len(writer, i) });
		tg_buf_add(out, tg_buf_str(&draft->text));
		out->failed |= draft->text.failed;
	}
	if (start < 0 || out->failed)
		return tg_sql_fail(error, "53200", "out of memory");
	if (tg_disk_check(writer->rowset, error))
		return -EIO;
	errno = ENOSPC;
	if (pwrite(writer->rowset->fd, out->data, out->len, start) !=
	    (ssize_t)out->len)
		return tg_sql_fail(error, "58030", "cannot write to %s: %s",
				   writer->rowset->store->scratch,
				   strerror(errno));
	tg_writer_clear(writer);
	return 0;
}

int tg_writer_end_row(struct tg_writer *writer, struct tg_error *error)
{
	if (++writer->rows < TG_CHUNK_ROWS &&
	    writer->text_bytes < TG_BATCH_TEXT_BYTES)
		return 0;
	return tg_writer_flush(writer, error);
}

int tg_writer_close(struct tg_writer *writer, int err, struct tg_error *error)
{
	if (!err && writer->rows)
		err = tg_writer_flush(writer, error);
	for (size_t i = 0; i < writer->rowset->column_count; i++) {
		free(writer->drafts[i].values);
		tg_buf_free(&writer->drafts[i].text);
	}
	free(writer->drafts);
	tg_buf_free(&writer->out);
	return err;
}
