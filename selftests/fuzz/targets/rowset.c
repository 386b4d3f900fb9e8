// SPDX-License-Identifier: GPL-2.0-only
/*
 * A byte for a column's type, one for the number of rows, and a source's value.
 * Every other row gets it, and the rest NULL. If it is taken, DuckDB reads from the
 * chunks what its own cast makes of the value.
 */
#include "base/json_reader.h"
#include "fuzz/lib/store.h"

#define ROWS_A_STEP 20

static duckdb_connection get_connection(struct tg_store *store)
{
	static duckdb_connection connection;
	static duckdb_database database;
	duckdb_config config;

	if (connection)
		return connection;
	duckdb_create_config(&config);
	duckdb_set_config(config, "threads", "1");
	duckdb_set_config(config, "autoinstall_known_extensions", "false");
	require(!duckdb_open_ext(NULL, &database, config, NULL));
	duckdb_destroy_config(&config);
	require(!duckdb_connect(database, &connection));
	require(!tg_rows_register(store, connection));
	return connection;
}

/* The others come only by COPY. */
static bool comes_as_value(duckdb_type type)
{
	return type != DUCKDB_TYPE_FLOAT && type != DUCKDB_TYPE_INTERVAL &&
	       type != DUCKDB_TYPE_UUID;
}

static struct tg_value value_of(struct tg_str text, const struct tg_form *form)
{
	struct tg_error error;
	struct tg_json json;

	if (form->type == DUCKDB_TYPE_BLOB)
		return (struct tg_value){ TG_VALUE_BYTES, .bytes = text };
	if (!tg_json_parse(text, &json, &error) && json.type == TG_JSON_NUMBER)
		return (struct tg_value){ TG_VALUE_NUMBER, .bytes = json.text };
	return (struct tg_value){ TG_VALUE_TEXT, .bytes = text };
}

static bool fill(struct tg_rowset *rowset, const struct tg_value *value,
		 int64_t rows)
{
	static const struct tg_value null;
	struct tg_writer writer;
	struct tg_error error;
	int err = 0;

	tg_writer_open(&writer, rowset);
	for (int64_t row = 0; !err && row < rows; row++)
		err = tg_decode_values(&writer, row % 2 ? &null : value,
				       &error);
	err = tg_writer_close(&writer, err, &error);
	require(!err || err == -ERANGE);
	return !err;
}

/* DuckDB's cast gives up on some values that are exact, such as 0e99. */
static void compare(struct tg_work *work, const struct tg_rowset *rowset,
		    const struct tg_value *value, int64_t rows)
{
	const char *sql = tg_text(
		work,
		"SELECT count(*) = %jd AND count(c0) = %jd AND bool_and(c0 = coalesce(TRY_CAST($1 AS %s), c0)) FROM tidegate_rows(%ju)",
		(intmax_t)rows, (intmax_t)(rows + 1) / 2, rowset->forms->name,
		(uintmax_t)rowset->id);
	duckdb_prepared_statement statement;
	duckdb_data_chunk chunk;
	duckdb_result result;

	require(!duckdb_prepare(get_connection(work->store), sql, &statement));
	if (value->type == TG_VALUE_BYTES)
		duckdb_bind_blob(statement, 1, value->bytes.data,
				 value->bytes.len);
	else
		duckdb_bind_varchar_length(statement, 1, value->bytes.data,
					   value->bytes.len);
	require(!duckdb_execute_prepared(statement, &result));
	chunk = duckdb_fetch_chunk(result);
	require(*(bool *)duckdb_vector_get_data(
		duckdb_data_chunk_get_vector(chunk, 0)));
	duckdb_destroy_data_chunk(&chunk);
	duckdb_destroy_result(&result);
	duckdb_destroy_prepare(&statement);
}

void fuzz(struct tg_str input)
{
	const char type = (char)fuzz_byte(&input);
	const int64_t rows = 1 + fuzz_byte(&input) * ROWS_A_STEP;
	struct tg_work work = work_begin(NULL);
	struct tg_rowset *rowset = rowset_of(&work,
					     (struct tg_str){ &type, 1 });
	const struct tg_value value = value_of(input, rowset->forms);

	if (comes_as_value(rowset->forms->type) && fill(rowset, &value, rows))
		compare(&work, rowset, &value, rows);
	tg_work_end(&work);
}
