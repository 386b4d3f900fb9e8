// SPDX-License-Identifier: MIT
/*
 * Parameters. An input is bound by the type of its value, and the server
 * converts it: a type that was described before an ALTER TABLE could make the
 * driver round it.
 */
#include <stdlib.h>

#include "engines/odbc/odbc.h"

#define TG_ODBC_LONG 4000 /* bytes, above which a string is a LONG one */
#define TG_ODBC_SHORT_OUTPUT 128
#define TG_ODBC_MAX_OUTPUT ((size_t)16 * 1024 * 1024)
#define TG_UTF8_MAX 4

struct tg_odbc_binding {
	SQLSMALLINT direction, c_type, sql_type, scale;
	SQLULEN size;
	SQLPOINTER data;
};

static void tg_odbc_choose_number(struct tg_odbc_param *param,
				  struct tg_odbc_binding *binding)
{
	const char *text = tg_buf_cstr(&param->data);
	const char *point = strchr(text, '.');
	char *end;

	errno = 0;
	param->integer = strtoll(text, &end, 10);
	if (!*end && !errno) {
		binding->c_type = SQL_C_SBIGINT;
		binding->sql_type = SQL_BIGINT;
		binding->data = &param->integer;
	} else if (!strpbrk(text, "eE") && param->data.len < TG_ODBC_LONG) {
		binding->sql_type = SQL_DECIMAL;
		binding->size = param->data.len - (*text == '-') - !!point;
		binding->scale = (SQLSMALLINT)(point ? strlen(point + 1) : 0);
	}
}

static void tg_odbc_choose_input(struct tg_odbc_param *param,
				 enum tg_value_type type,
				 struct tg_odbc_binding *binding)
{
	const bool is_long = param->data.len > TG_ODBC_LONG;

	binding->sql_type = is_long ? SQL_LONGVARCHAR : SQL_VARCHAR;
	binding->size = TG_MAX(param->data.len, 1);
	if (type == TG_VALUE_NUMBER || type == TG_VALUE_BOOL) {
		tg_odbc_choose_number(param, binding);
	} else if (type == TG_VALUE_BYTES) {
		binding->c_type = SQL_C_BINARY;
		binding->sql_type = is_long ? SQL_LONGVARBINARY : SQL_VARBINARY;
	} else if (type == TG_VALUE_NULL && param->sql_type) {
		binding->sql_type = param->sql_type;
	}
}

/* The driver writes it in one piece, so there must be room for the longest. */
static size_t tg_odbc_output_room(const struct tg_field *field)
{
	if (field->type != TG_SQL_CHAR && field->type != TG_SQL_VARCHAR &&
	    field->type != TG_SQL_BLOB)
		return TG_ODBC_SHORT_OUTPUT + field->length;
	if (!field->length)
		return TG_ODBC_MAX_OUTPUT;
	return TG_MIN((size_t)field->length * TG_UTF8_MAX, TG_ODBC_MAX_OUTPUT);
}

static void tg_odbc_choose_output(const struct tg_odbc_param *param,
				  const struct tg_field *field,
				  struct tg_odbc_binding *binding)
{
	binding->direction = field->direction == TG_PARAM_OUT ?
				     SQL_PARAM_OUTPUT :
				     SQL_PARAM_INPUT_OUTPUT;
	if (field->type == TG_SQL_BLOB)
		binding->c_type = SQL_C_BINARY;
	binding->sql_type = param->sql_type;
	binding->size = param->size;
	binding->scale = param->scale;
}

static int tg_odbc_bind_one(struct tg_odbc_session *session, struct tg_run *run,
			    unsigned int i)
{
	struct tg_odbc_statement *statement = tg_odbc_statement(run->statement);
	const struct tg_field *field = &statement->base.params[i];
	const struct tg_value *value = &run->params[i];
	struct tg_odbc_param *param = &statement->params[i];
	struct tg_odbc_binding binding = { SQL_PARAM_INPUT, SQL_C_CHAR };
	/* MariaDB's driver loses nulls that way; see tg_mariadb_has_outputs(). */
	const bool output = field->direction != TG_PARAM_IN &&
			    session->family != TG_ODBC_MARIADB;

	param->data.len = 0;
	if (value->type == TG_VALUE_BOOL)
		tg_buf_add_char(&param->data, value->integer ? '1' : '0');
	else if (value->type != TG_VALUE_NULL)
		tg_buf_add(&param->data, value->bytes);
	if (!tg_buf_reserve(&param->data,
			    output ? tg_odbc_output_room(field) : 0) ||
	    param->data.failed)
		return tg_fail(&run->error, -ENOMEM,
			       "no memory for the parameters");

	param->length = value->type == TG_VALUE_NULL ? SQL_NULL_DATA :
						       (SQLLEN)param->data.len;
	binding.data = param->data.data;
	if (output)
		tg_odbc_choose_output(param, field, &binding);
	else
		tg_odbc_choose_input(param, value->type, &binding);
	return tg_odbc_check(
		session, statement->handle,
		SQLBindParameter(statement->handle, i + 1, binding.direction,
				 binding.c_type, binding.sql_type, binding.size,
				 binding.scale, binding.data,
				 (SQLLEN)param->data.size, &param->length),
		&run->error);
}

int tg_odbc_bind(struct tg_odbc_session *session, struct tg_run *run)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < run->statement->param_count; i++)
		err = tg_odbc_bind_one(session, run, i);
	return err;
}

int tg_odbc_deliver_outputs(struct tg_run *run)
{
	struct tg_odbc_statement *statement = tg_odbc_statement(run->statement);

	for (unsigned int i = 0; i < statement->base.param_count; i++) {
		const struct tg_field *field = &statement->base.params[i];
		struct tg_odbc_param *param = &statement->params[i];

		statement->outputs[i].type = TG_VALUE_NULL;
		if (field->direction == TG_PARAM_IN ||
		    param->length == SQL_NULL_DATA)
			continue;
		if ((size_t)param->length >= param->data.size)
			return tg_sql_fail(&run->error, "22001",
					   "output parameter %u is too long",
					   i + 1);
		param->data.len = param->length;
		statement->outputs[i] = tg_odbc_value(field, &param->data);
	}
	return run->sink->outputs(run->sink, statement->outputs, &run->error);
}
