// SPDX-License-Identifier: MIT
/* Columns and their values. Exact numbers come as text, with every digit. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_reader.h"
#include "engines/odbc/odbc.h"

/* Db2's own types, from its sqlcli1.h. */
#define TG_DB2_BOOLEAN 16
#define TG_DB2_GRAPHIC (-95)
#define TG_DB2_BLOB (-98)
#define TG_DB2_DECFLOAT (-360)

#define TG_ODBC_FIRST_PIECE 256
#define TG_ODBC_MAX_PIECE ((size_t)16 * 1024 * 1024)
#define TG_ODBC_NAME_SIZE 1024
#define TG_ODBC_UINT64_DIGITS 20
#define TG_FLOAT_SAFE_DIGITS 6
#define TG_FLOAT_MOST_DIGITS 9

/* Any other travels as its text. */
static const struct tg_odbc_type {
	int sql_type;
	enum tg_sql_type type;
	bool sized;
} tg_odbc_types[] = {
	{ SQL_BIT, TG_SQL_BOOLEAN },
	{ TG_DB2_BOOLEAN, TG_SQL_BOOLEAN },
	{ SQL_TINYINT, TG_SQL_SMALLINT },
	{ SQL_SMALLINT, TG_SQL_SMALLINT },
	{ SQL_INTEGER, TG_SQL_INTEGER },
	{ SQL_BIGINT, TG_SQL_BIGINT },
	{ SQL_DECIMAL, TG_SQL_DECIMAL, true },
	{ SQL_NUMERIC, TG_SQL_DECIMAL, true },
	{ TG_DB2_DECFLOAT, TG_SQL_DECIMAL },
	{ SQL_REAL, TG_SQL_DOUBLE },
	{ SQL_FLOAT, TG_SQL_DOUBLE },
	{ SQL_DOUBLE, TG_SQL_DOUBLE },
	{ SQL_CHAR, TG_SQL_CHAR, true },
	{ SQL_WCHAR, TG_SQL_CHAR, true },
	{ TG_DB2_GRAPHIC, TG_SQL_CHAR, true },
	{ SQL_VARCHAR, TG_SQL_VARCHAR, true },
	{ SQL_WVARCHAR, TG_SQL_VARCHAR, true },
	{ SQL_TYPE_DATE, TG_SQL_DATE },
	{ SQL_TYPE_TIME, TG_SQL_TIME },
	{ SQL_TYPE_TIMESTAMP, TG_SQL_TIMESTAMP },
	{ SQL_BINARY, TG_SQL_BLOB },
	{ SQL_VARBINARY, TG_SQL_BLOB },
	{ SQL_LONGVARBINARY, TG_SQL_BLOB },
	{ TG_DB2_BLOB, TG_SQL_BLOB },
};

void tg_odbc_describe(struct tg_field *field, SQLSMALLINT sql_type,
		      SQLULEN size, SQLSMALLINT scale)
{
	field->type = TG_SQL_VARCHAR;
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_odbc_types); i++) {
		if (tg_odbc_types[i].sql_type != sql_type)
			continue;
		field->type = tg_odbc_types[i].type;
		if (tg_odbc_types[i].sized && size <= INT32_MAX) {
			field->length = size;
			field->scale = TG_MAX(scale, 0);
		}
	}
}

/* An unsigned integer needs the bounds of the next larger type. */
static void tg_odbc_widen(SQLHSTMT handle, SQLUSMALLINT column,
			  struct tg_field *field)
{
	SQLLEN is_unsigned = SQL_FALSE;
	char name[32] = "";

	if (field->type != TG_SQL_SMALLINT && field->type != TG_SQL_INTEGER &&
	    field->type != TG_SQL_BIGINT)
		return;
	SQLColAttribute(handle, column, SQL_DESC_TYPE_NAME, name, sizeof(name),
			NULL, NULL);
	field->plain_integer = strcasestr(name, "int");
	SQLColAttribute(handle, column, SQL_DESC_UNSIGNED, NULL, 0, NULL,
			&is_unsigned);
	if (!is_unsigned)
		return;
	if (field->type == TG_SQL_BIGINT) {
		field->type = TG_SQL_DECIMAL;
		field->length = TG_ODBC_UINT64_DIGITS;
	} else {
		field->type = field->type == TG_SQL_SMALLINT ? TG_SQL_INTEGER :
							       TG_SQL_BIGINT;
	}
}

static SQLRETURN tg_odbc_read_column(SQLHSTMT handle, SQLUSMALLINT column,
				     struct tg_field *field,
				     struct tg_odbc_cell *cell)
{
	SQLSMALLINT len, sql_type = 0, scale = 0, nullable = SQL_NULLABLE;
	char name[TG_ODBC_NAME_SIZE];
	SQLULEN size = 0;
	SQLRETURN code;

	name[0] = '\0';
	code = SQLDescribeCol(handle, column, (SQLCHAR *)name, sizeof(name),
			      &len, &sql_type, &size, &scale, &nullable);
	field->name = tg_str_dup(tg_str(name));
	field->not_null = nullable == SQL_NO_NULLS;
	tg_odbc_describe(field, sql_type, size, scale);
	if (SQL_SUCCEEDED(code))
		tg_odbc_widen(handle, column, field);

	cell->c_type = SQL_C_CHAR;
	if (field->type == TG_SQL_BLOB)
		cell->c_type = SQL_C_BINARY;
	/* As text, drivers round it. */
	else if (field->type == TG_SQL_DOUBLE)
		cell->c_type = sql_type == SQL_REAL ? SQL_C_FLOAT :
						      SQL_C_DOUBLE;
	return code;
}

int tg_odbc_shape_read(struct tg_odbc_session *session, SQLHSTMT handle,
		       struct tg_odbc_shape *shape, struct tg_error *error)
{
	SQLSMALLINT count = 0;
	SQLRETURN code = SQLNumResultCols(handle, &count);

	shape->count = count;
	shape->fields = tg_zalloc(count * sizeof(*shape->fields));
	shape->values = tg_zalloc(count * sizeof(*shape->values));
	shape->cells = tg_zalloc(count * sizeof(*shape->cells));
	for (int i = 0; SQL_SUCCEEDED(code) && i < count; i++)
		code = tg_odbc_read_column(handle, i + 1, &shape->fields[i],
					   &shape->cells[i]);
	return tg_odbc_check(session, handle, code, error);
}

void tg_odbc_shape_free(struct tg_odbc_shape *shape)
{
	for (unsigned int i = 0; i < shape->count; i++)
		tg_buf_free(&shape->cells[i].data);
	if (shape->fields)
		tg_fields_free(shape->fields, shape->count);
	free(shape->values);
	free(shape->cells);
}

/* JSON has no +1, 007, .5 or 5., all of which drivers write. */
static struct tg_str tg_odbc_tidy_number(struct tg_buf *data)
{
	struct tg_str digits;
	bool negative;
	char *start;

	/* Makes room in front, for a zero. */
	if (!tg_buf_reserve(data, 1))
		return tg_buf_str(data);
	memmove(data->data + 1, data->data, data->len);
	digits = tg_str_trim((struct tg_str){ data->data + 1, data->len++ });

	negative = tg_str_skip(&digits, TG_STR("-"));
	tg_str_skip(&digits, TG_STR("+"));
	while (digits.len > 1 && digits.data[0] == '0' &&
	       isdigit((unsigned char)digits.data[1]))
		tg_str_skip(&digits, TG_STR("0"));
	if (digits.len && digits.data[digits.len - 1] == '.')
		digits.len--;

	start = data->data + (digits.data - data->data);
	if (digits.len && *start == '.')
		*--start = '0';
	if (negative)
		*--start = '-';
	return (struct tg_str){ start, digits.data + digits.len - start };
}

struct tg_value tg_odbc_value(const struct tg_field *field, struct tg_buf *data)
{
	struct tg_value value = { TG_VALUE_TEXT, .bytes = tg_buf_str(data) };
	struct tg_error ignored;
	struct tg_json json;

	switch (field->type) {
	case TG_SQL_BLOB:
		value.type = TG_VALUE_BYTES;
		break;
	case TG_SQL_BOOLEAN:
		value.type = TG_VALUE_BOOL;
		value.integer = data->len && !strchr("0fF", data->data[0]);
		break;
	case TG_SQL_SMALLINT:
	case TG_SQL_INTEGER:
	case TG_SQL_BIGINT:
	case TG_SQL_DECIMAL:
	case TG_SQL_DOUBLE:
		/* NaN and Infinity stay text. */
		value.bytes = tg_odbc_tidy_number(data);
		if (!tg_json_parse(value.bytes, &json, &ignored) &&
		    json.type == TG_JSON_NUMBER)
			value.type = TG_VALUE_NUMBER;
		break;
	default:
		break;
	}
	return value;
}

/* *left is SQL_NULL_DATA for a null. */
static SQLRETURN tg_odbc_read_pieces(SQLHSTMT handle, SQLUSMALLINT column,
				     struct tg_odbc_cell *cell, SQLLEN *left)
{
	const SQLLEN nul = cell->c_type == SQL_C_CHAR;
	struct tg_buf *data = &cell->data;
	SQLLEN piece = TG_ODBC_FIRST_PIECE;

	tg_buf_reset(data, TG_ODBC_KEPT_BYTES);
	for (;;) {
		char *end = tg_buf_reserve(data, piece + nul);
		SQLRETURN code;

		if (!end)
			return SQL_SUCCESS;
		code = SQLGetData(handle, column, cell->c_type, end,
				  piece + nul, left);
		/* Where more was promised, even SQL_NO_DATA is a failure. */
		if (!SQL_SUCCEEDED(code))
			return SQL_ERROR;
		if (*left == SQL_NULL_DATA)
			return code;
		if (*left != SQL_NO_TOTAL && *left <= piece) {
			data->len += *left;
			return code;
		}
		data->len += piece;
		piece = *left == SQL_NO_TOTAL ? 2 * piece : *left - piece;
		piece = TG_MIN(piece, (SQLLEN)TG_ODBC_MAX_PIECE);
	}
}

/* 0.1, where a cast would give 0.10000000149011612. */
static double tg_odbc_shortest(float single)
{
	char text[32];

	for (int digits = TG_FLOAT_SAFE_DIGITS; digits <= TG_FLOAT_MOST_DIGITS;
	     digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, single);
		if (strtof(text, NULL) == single)
			break;
	}
	return strtod(text, NULL);
}

static SQLRETURN tg_odbc_read_cell(SQLHSTMT handle, struct tg_odbc_shape *shape,
				   unsigned int i)
{
	struct tg_odbc_cell *cell = &shape->cells[i];
	struct tg_value *value = &shape->values[i];
	SQLLEN left = 0;
	SQLRETURN code;

	if (cell->c_type == SQL_C_DOUBLE) {
		value->type = TG_VALUE_REAL;
		code = SQLGetData(handle, i + 1, SQL_C_DOUBLE, &value->real,
				  sizeof(value->real), &left);
	} else if (cell->c_type == SQL_C_FLOAT) {
		float single = 0;

		code = SQLGetData(handle, i + 1, SQL_C_FLOAT, &single,
				  sizeof(single), &left);
		*value = (struct tg_value){ TG_VALUE_REAL,
					    .real = tg_odbc_shortest(single) };
	} else {
		code = tg_odbc_read_pieces(handle, i + 1, cell, &left);
		*value = tg_odbc_value(&shape->fields[i], &cell->data);
	}
	if (left == SQL_NULL_DATA)
		value->type = TG_VALUE_NULL;
	return code;
}

int tg_odbc_read_row(struct tg_odbc_session *session, SQLHSTMT handle,
		     struct tg_odbc_shape *shape, struct tg_error *error)
{
	for (unsigned int i = 0; i < shape->count; i++) {
		if (!SQL_SUCCEEDED(tg_odbc_read_cell(handle, shape, i)))
			return tg_odbc_fail(session, SQL_HANDLE_STMT, handle,
					    error);
		if (shape->cells[i].data.failed)
			return tg_sql_fail(error, "57011", "out of memory");
	}
	return 0;
}
