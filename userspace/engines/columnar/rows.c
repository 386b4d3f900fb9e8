// SPDX-License-Identifier: MIT
/* Turns DuckDB's columns into the daemon's rows. */
#include <stdio.h>
#include <stdlib.h>

#include "engines/columnar/work.h"

#define TG_NESTED_TYPES "STRUCT MAP UNION TUPLE VARIANT"

/*
 * A type that is not read in place is cast by DuckDB: to the type in cast, or
 * through to_json() if that is "JSON".
 */
static const struct tg_type {
	const char *names;
	enum tg_sql_type sql;
	enum tg_value_type value;
	const char *cast;
} tg_types[] = {
	{ "BOOLEAN", TG_SQL_BOOLEAN, TG_VALUE_BOOL, NULL },
	{ "TINYINT UTINYINT SMALLINT", TG_SQL_SMALLINT, TG_VALUE_INT,
	  "BIGINT" },
	{ "USMALLINT INTEGER", TG_SQL_INTEGER, TG_VALUE_INT, "BIGINT" },
	{ "UINTEGER", TG_SQL_BIGINT, TG_VALUE_INT, "BIGINT" },
	{ "BIGINT", TG_SQL_BIGINT, TG_VALUE_INT, NULL },
	{ "UBIGINT HUGEINT UHUGEINT BIGNUM DECIMAL", TG_SQL_DECIMAL,
	  TG_VALUE_NUMBER, "VARCHAR" },
	{ "DOUBLE", TG_SQL_DOUBLE, TG_VALUE_REAL, NULL },
	/* By way of its text, 0.1 does not become 0.10000000149. */
	{ "FLOAT", TG_SQL_DOUBLE, TG_VALUE_REAL, "VARCHAR::DOUBLE" },
	{ "VARCHAR", TG_SQL_VARCHAR, TG_VALUE_TEXT, NULL },
	{ "BLOB", TG_SQL_BLOB, TG_VALUE_BYTES, NULL },
	{ "DATE", TG_SQL_DATE, TG_VALUE_TEXT, "VARCHAR" },
	{ "TIME", TG_SQL_TIME, TG_VALUE_TEXT, "VARCHAR" },
	{ "TIMESTAMP", TG_SQL_TIMESTAMP, TG_VALUE_TEXT, "VARCHAR" },
	{ "JSON LIST " TG_NESTED_TYPES, TG_SQL_JSON, TG_VALUE_JSON, "JSON" },
	{ NULL, TG_SQL_VARCHAR, TG_VALUE_TEXT, "VARCHAR" },
};

bool tg_type_is_integer(const char *type)
{
	return tg_is_among(type, "TINYINT SMALLINT INTEGER BIGINT HUGEINT "
				 "UTINYINT USMALLINT UINTEGER UBIGINT");
}

static const struct tg_type *tg_type_find(const char *text)
{
	const struct tg_type *type = tg_types;
	char name[32] = "LIST";

	if (text[0] && text[strlen(text) - 1] != ']')
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(text, "("),
			 text);
	while (type->names && !tg_is_among(name, type->names))
		type++;
	return type;
}

struct tg_field *tg_fields_of(const json_t *columns)
{
	struct tg_field *fields =
		tg_zalloc((json_array_size(columns) + 1) * sizeof(*fields));
	const json_t *column;

	tg_each(column, columns) {
		struct tg_field *field = &fields[column_at];
		struct tg_str type = tg_str(tg_element(column, 1));
		char *comma;

		field->name = tg_str_dup(tg_str(tg_element(column, 0)));
		field->type = tg_type_find(type.data)->sql;
		if (field->type != TG_SQL_DECIMAL ||
		    !tg_str_skip(&type, TG_STR("DECIMAL(")))
			continue;
		field->length = strtoul(type.data, &comma, 10);
		field->scale = strtoul(comma + 1, NULL, 10);
	}
	return fields;
}

const char *tg_rows_sql(struct tg_work *work, const char *sql,
			const json_t *columns, bool checks)
{
	const char *list = "", *found = "", *wanted = "";
	const json_t *column;
	bool casts = false;

	tg_each(column, columns) {
		const struct tg_type *type =
			tg_type_find(tg_element(column, 1));
		const char *item = tg_text(work, "#%zu", column_at + 1);

		if (type->value == TG_VALUE_JSON)
			item = tg_text(work, "to_json(%s)::VARCHAR", item);
		else if (type->cast)
			item = tg_text(work, "%s::%s", item, type->cast);
		casts |= !!type->cast;
		tg_append(work, &list, ", ", item);
		tg_append(work, &found, " || ",
			  tg_text(work, "typeof(#%zu)", column_at + 1));
		tg_append(work, &wanted, "", tg_element(column, 1));
	}
	/* DuckDB settles this as it plans, which is cheaper than DESCRIBE. */
	if (checks)
		return tg_text(
			work,
			"SELECT %s FROM (%s\n) WHERE CASE WHEN %s = %s THEN true ELSE error('the plan changes the types of the result') END",
			list, sql, found, tg_quote_text(work, wanted));
	return casts ? tg_text(work, "SELECT %s FROM (%s\n)", list, sql) : sql;
}

struct tg_reader {
	enum tg_value_type type;
	duckdb_vector vector;
	const uint64_t *validity;
	const void *data;
	struct tg_buf mended;
};

/* DuckDB writes NaN and Infinity into JSON, where no reader takes them. */
static struct tg_str tg_json_mend(struct tg_buf *out, struct tg_str json)
{
	bool quoted = false;

	out->len = 0;
	while (json.len) {
		const size_t len = quoted && json.data[0] == '\\' ? 2 : 1;

		if (!quoted && (tg_str_skip(&json, TG_STR("NaN")) ||
				tg_str_skip(&json, TG_STR("-NaN")))) {
			tg_buf_add(out, TG_STR("null"));
		} else if (!quoted && tg_str_skip(&json, TG_STR("Infinity"))) {
			tg_buf_add(out, TG_STR("9e999"));
		} else {
			quoted ^= json.data[0] == '"';
			tg_buf_add(out, (struct tg_str){ json.data, len });
			json.data += len;
			json.len -= TG_MIN(len, json.len);
		}
	}
	return tg_buf_str(out);
}

/* A decimal with no whole digits comes as .5, which is not JSON. */
static struct tg_str tg_number_mend(struct tg_buf *out, struct tg_str text)
{
	struct tg_str rest = text;
	const bool negative = tg_str_skip(&rest, TG_STR("-"));

	if (rest.data[0] != '.')
		return text;
	out->len = 0;
	tg_buf_add(out, negative ? TG_STR("-0") : TG_STR("0"));
	tg_buf_add(out, rest);
	return tg_buf_str(out);
}

static struct tg_value tg_reader_value(struct tg_reader *reader, idx_t row)
{
	struct tg_value value = { reader->type };

	if (reader->validity && !(reader->validity[row / 64] >> row % 64 & 1))
		value.type = TG_VALUE_NULL;
	else if (value.type == TG_VALUE_BOOL)
		value.integer = ((const bool *)reader->data)[row];
	else if (value.type == TG_VALUE_INT)
		value.integer = ((const int64_t *)reader->data)[row];
	else if (value.type == TG_VALUE_REAL)
		value.real = ((const double *)reader->data)[row];
	else
		value.bytes = tg_string_at(reader->vector, row);

	if (value.type == TG_VALUE_JSON)
		value.bytes = tg_json_mend(&reader->mended, value.bytes);
	else if (value.type == TG_VALUE_NUMBER)
		value.bytes = tg_number_mend(&reader->mended, value.bytes);
	return value;
}

/* Values are read in place, so the types must be those that were described. */
static bool tg_readers_fit(const struct tg_reader *readers, size_t count,
			   duckdb_result *result)
{
	static const duckdb_type wanted[] = {
		[TG_VALUE_BOOL] = DUCKDB_TYPE_BOOLEAN,
		[TG_VALUE_INT] = DUCKDB_TYPE_BIGINT,
		[TG_VALUE_REAL] = DUCKDB_TYPE_DOUBLE,
		[TG_VALUE_NUMBER] = DUCKDB_TYPE_VARCHAR,
		[TG_VALUE_TEXT] = DUCKDB_TYPE_VARCHAR,
		[TG_VALUE_BYTES] = DUCKDB_TYPE_BLOB,
		[TG_VALUE_JSON] = DUCKDB_TYPE_VARCHAR,
	};

	if (duckdb_column_count(result) != count)
		return false;
	for (size_t i = 0; i < count; i++)
		if (duckdb_column_type(result, i) != wanted[readers[i].type])
			return false;
	return true;
}

static void tg_chunk_send(struct tg_work *work, duckdb_data_chunk chunk,
			  struct tg_reader *readers, size_t count)
{
	struct tg_value *values = tg_zalloc(count * sizeof(*values));
	const idx_t rows = duckdb_data_chunk_get_size(chunk);
	struct tg_run *run = work->run;

	for (size_t i = 0; i < count; i++) {
		duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, i);

		readers[i].vector = vector;
		readers[i].validity = duckdb_vector_get_validity(vector);
		readers[i].data = duckdb_vector_get_data(vector);
	}
	for (idx_t row = 0; row < rows && !work->err; row++) {
		for (size_t i = 0; i < count; i++) {
			values[i] = tg_reader_value(&readers[i], row);
			if (readers[i].mended.failed)
				tg_work_fail(work, "53200", "out of memory");
		}
		if (!work->err)
			work->err = run->sink->row(run->sink, values,
						   &run->error);
	}
	free(values);
}

uint64_t tg_rows_send(struct tg_work *work, duckdb_prepared_statement statement,
		      const json_t *columns, bool discard)
{
	const size_t count = json_array_size(columns);
	struct tg_run *run = work->run;
	struct tg_reader *readers;
	struct tg_field *fields;
	duckdb_data_chunk chunk;
	duckdb_result result;
	uint64_t rows = 0;

	tg_params_apply(work, statement);
	if (!tg_execute(work, statement, true, &result))
		return 0;
	fields = tg_fields_of(columns);
	readers = tg_zalloc(count * sizeof(*readers));
	for (size_t i = 0; i < count; i++)
		readers[i].type =
			tg_type_find(tg_element(json_array_get(columns, i), 1))
				->value;
	if (!tg_readers_fit(readers, count, &result))
		tg_work_fail(work, "58004",
			     "the result does not have the types described");
	else if (!discard)
		work->err = run->sink->begin(run->sink, fields, count,
					     &run->error);

	while (!work->err && (chunk = duckdb_fetch_chunk(result))) {
		rows += duckdb_data_chunk_get_size(chunk);
		if (!discard)
			tg_chunk_send(work, chunk, readers, count);
		duckdb_destroy_data_chunk(&chunk);
	}
	tg_result_check(work, &result);
	duckdb_destroy_result(&result);
	for (size_t i = 0; i < count; i++)
		tg_buf_free(&readers[i].mended);
	free(readers);
	tg_fields_free(fields, count);
	return rows;
}

static struct tg_value tg_json_value(const json_t *json)
{
	if (json_is_integer(json))
		return (struct tg_value){ TG_VALUE_INT,
					  .integer = json_integer_value(json) };
	if (!json_is_string(json))
		return (struct tg_value){ TG_VALUE_NULL };
	return (struct tg_value){ TG_VALUE_TEXT,
				  .bytes = tg_str(json_string_value(json)) };
}

void tg_objects_send(struct tg_work *work, const char *names,
		     const json_t *objects)
{
	struct tg_field *fields = tg_zalloc(strlen(names) * sizeof(*fields));
	struct tg_value *values = tg_zalloc(strlen(names) * sizeof(*values));
	struct tg_str rest = tg_str(names);
	struct tg_run *run = work->run;
	unsigned int count = 0;
	const json_t *object;

	while (rest.len)
		fields[count++].name = tg_str_dup(tg_str_cut(&rest, ' '));
	if (!work->err)
		work->err = run->sink->begin(run->sink, fields, count,
					     &run->error);
	tg_each(object, objects) {
		for (unsigned int i = 0; i < count; i++)
			values[i] = tg_json_value(
				json_object_get(object, fields[i].name));
		if (!work->err)
			work->err = run->sink->row(run->sink, values,
						   &run->error);
	}
	tg_fields_free(fields, count);
	free(values);
}
