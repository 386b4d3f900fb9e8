// SPDX-License-Identifier: MIT
/* The table function that gives DuckDB a rowset, a batch to a thread at a time. */
#include <stdio.h>
#include <stdlib.h>

#include "engines/columnar/rowset.h"

struct tg_rowset_scan {
	size_t next_batch;
	size_t count;
	idx_t columns[];
};

static struct tg_rowset *tg_rowset_get(struct tg_store *store, uint64_t id)
{
	struct tg_rowset *found = NULL;
	struct tg_list *link;

	pthread_mutex_lock(&store->lock);
	tg_list_for_each(link, &store->rowsets)
		if (tg_container_of(link, struct tg_rowset, link)->id == id)
			found = tg_container_of(link, struct tg_rowset, link);
	if (found)
		found->users++;
	pthread_mutex_unlock(&store->lock);
	return found;
}

static void tg_rows_unbind(void *rowset)
{
	tg_rowset_put(rowset);
}

static void tg_rows_bind(duckdb_bind_info info)
{
	duckdb_value id = duckdb_bind_get_parameter(info, 0);
	struct tg_rowset *rowset =
		duckdb_is_null_value(id) ?
			NULL :
			tg_rowset_get(duckdb_bind_get_extra_info(info),
				      duckdb_get_int64(id));

	duckdb_destroy_value(&id);
	if (!rowset) {
		duckdb_bind_set_error(info, "there are no such rows");
		return;
	}
	for (size_t i = 0; i < rowset->column_count; i++) {
		const struct tg_form *form = &rowset->forms[i];
		duckdb_logical_type type =
			form->type == DUCKDB_TYPE_DECIMAL ?
				duckdb_create_decimal_type(form->digits,
							   form->scale) :
				duckdb_create_logical_type(form->type);
		char name[32];

		snprintf(name, sizeof(name), "c%zu", i);
		duckdb_bind_add_result_column(info, name, type);
		duckdb_destroy_logical_type(&type);
	}
	duckdb_bind_set_cardinality(info, rowset->rows, true);
	duckdb_bind_set_bind_data(info, rowset, tg_rows_unbind);
}

static size_t tg_batch_count(const struct tg_rowset *rowset)
{
	return rowset->index.len / sizeof(struct tg_chunk) /
	       rowset->column_count;
}

static void tg_rows_init(duckdb_init_info info)
{
	const size_t count = duckdb_init_get_column_count(info);
	struct tg_rowset_scan *scan =
		tg_zalloc(sizeof(*scan) + count * sizeof(idx_t));

	for (; scan->count < count; scan->count++)
		scan->columns[scan->count] =
			duckdb_init_get_column_index(info, scan->count);
	duckdb_init_set_max_threads(
		info, tg_batch_count(duckdb_init_get_bind_data(info)) + 1);
	duckdb_init_set_init_data(info, scan, free);
}

static bool tg_texts_read(const struct tg_rowset *rowset,
			  const struct tg_chunk *chunk, duckdb_vector vector)
{
	duckdb_string_t *strings = duckdb_vector_get_data(vector);
	uint32_t *ends = malloc(chunk->len), start = 0;
	const bool good = ends &&
			  tg_chunk_read(rowset, chunk, TG_MASK_BYTES, ends,
					chunk->len - TG_MASK_BYTES);

	for (uint32_t row = 0; good && row < chunk->rows; start = ends[row++]) {
		const char *text = (const char *)(ends + chunk->rows) + start;
		const uint32_t len = ends[row] - start;

		if (len > sizeof(strings->value.inlined.inlined)) {
			duckdb_vector_assign_string_element_len(vector, row,
								text, len);
			continue;
		}
		memset(&strings[row], 0, sizeof(*strings));
		strings[row].value.inlined.length = len;
		memcpy(strings[row].value.inlined.inlined, text, len);
	}
	free(ends);
	return good;
}

static bool tg_vector_read(const struct tg_rowset *rowset,
			   const struct tg_chunk *chunk,
			   const struct tg_form *form, duckdb_vector vector)
{
	uint64_t valid[TG_CHUNK_ROWS / 64], all = UINT64_MAX;

	if (!tg_chunk_read(rowset, chunk, 0, valid, sizeof(valid)))
		return false;
	for (size_t i = 0; i < TG_ARRAY_SIZE(valid); i++)
		all &= valid[i];
	if (all != UINT64_MAX) {
		duckdb_vector_ensure_validity_writable(vector);
		memcpy(duckdb_vector_get_validity(vector), valid,
		       sizeof(valid));
	}
	if (tg_form_is_text(form))
		return tg_texts_read(rowset, chunk, vector);
	return tg_chunk_read(rowset, chunk, TG_MASK_BYTES,
			     duckdb_vector_get_data(vector),
			     chunk->rows * form->width);
}

static void tg_rows_scan(duckdb_function_info info, duckdb_data_chunk output)
{
	const struct tg_rowset *rowset = duckdb_function_get_bind_data(info);
	struct tg_rowset_scan *scan = duckdb_function_get_init_data(info);
	const size_t batch = TG_ATOMIC_ADD(scan->next_batch, 1) - 1;
	const struct tg_chunk *chunks;

	if (batch >= tg_batch_count(rowset)) {
		duckdb_data_chunk_set_size(output, 0);
		return;
	}
	chunks = (const struct tg_chunk *)rowset->index.data +
		 batch * rowset->column_count;
	for (size_t i = 0; i < scan->count; i++) {
		const idx_t column = scan->columns[i];

		/* To count rows, DuckDB may ask for a column that is none. */
		if (column < rowset->column_count &&
		    !tg_vector_read(rowset, &chunks[column],
				    &rowset->forms[column],
				    duckdb_data_chunk_get_vector(output, i))) {
			duckdb_function_set_error(info,
						  "cannot read a chunk back");
			return;
		}
	}
	duckdb_data_chunk_set_size(output, chunks->rows);
}

int tg_rows_register(struct tg_store *store, duckdb_connection connection)
{
	duckdb_logical_type id = duckdb_create_logical_type(DUCKDB_TYPE_BIGINT);
	duckdb_table_function function = duckdb_create_table_function();
	duckdb_state state;

	duckdb_table_function_set_name(function, "tidegate_rows");
	duckdb_table_function_add_parameter(function, id);
	duckdb_table_function_set_extra_info(function, store, NULL);
	duckdb_table_function_supports_projection_pushdown(function, true);
	duckdb_table_function_set_bind(function, tg_rows_bind);
	duckdb_table_function_set_init(function, tg_rows_init);
	duckdb_table_function_set_function(function, tg_rows_scan);
	state = duckdb_register_table_function(connection, function);
	duckdb_destroy_table_function(&function);
	duckdb_destroy_logical_type(&id);
	return state || duckdb_vector_size() < TG_CHUNK_ROWS ? -EIO : 0;
}

void tg_rowset_show(struct tg_work *work, const struct tg_rowset *rowset,
		    const char *view)
{
	const char *list = "";

	for (size_t i = 0; i < rowset->column_count; i++)
		tg_append(
			work, &list, ", ",
			tg_text(work, "c%zu::%s AS %s", i,
				rowset->forms[i].name,
				tg_quote_name(work, rowset->forms[i].column)));
	tg_sql(work,
	       "CREATE OR REPLACE TEMP VIEW %s AS SELECT %s FROM tidegate_rows(%ju)",
	       tg_quote_name(work, view), list, (uintmax_t)rowset->id);
}
