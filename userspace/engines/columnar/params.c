// SPDX-License-Identifier: MIT
/*
 * Parameters, in a form that can travel to a partition. A number gets the type
 * that it would have as a literal, so that no digit is lost.
 */
#include <stdlib.h>

#include "engines/columnar/work.h"

#define TG_MAX_DIGITS 38

static json_t *tg_number_kind(const char *text)
{
	const char *point = strchr(text, '.');
	const size_t digits = strlen(text) - (text[0] == '-') - !!point;
	long long value;

	if (strpbrk(text, "eE") || digits > TG_MAX_DIGITS)
		return json_string("DOUBLE");
	if (point)
		return json_sprintf("DECIMAL(%zu,%zu)", digits,
				    strlen(point + 1));
	errno = 0;
	value = strtoll(text, NULL, 10);
	if (errno)
		return json_string("HUGEINT");
	return json_string(value == (int32_t)value ? "INTEGER" : "BIGINT");
}

static json_t *tg_param_pack(const struct tg_value *value)
{
	json_t *text;

	if (!value || value->type == TG_VALUE_NULL)
		return json_pack("[ss]", "NULL", "");
	if (value->type == TG_VALUE_BOOL)
		return json_pack("[ss]", "BOOLEAN",
				 value->integer ? "true" : "false");
	/* Partitions are pruned by a number's text, so it must have but one. */
	if (value->type == TG_VALUE_NUMBER &&
	    tg_str_equal(value->bytes, TG_STR("-0")))
		return json_pack("[ss]", "INTEGER", "0");
	text = json_stringn_nocheck(value->bytes.len ? value->bytes.data : "",
				    value->bytes.len);
	if (value->type == TG_VALUE_NUMBER)
		return json_pack("[oo]",
				 tg_number_kind(json_string_value(text)), text);
	return json_pack("[so]", "VARCHAR", text);
}

json_t *tg_params_pack(const struct tg_value *values, unsigned int count)
{
	json_t *params = json_array();

	for (unsigned int i = 0; i < count; i++)
		json_array_append_new(
			params, tg_param_pack(values ? &values[i] : NULL));
	return params;
}

static duckdb_decimal tg_decimal_parse(const char *text)
{
	duckdb_decimal decimal = { 0 };
	unsigned __int128 value = 0;
	bool fraction = false;

	for (const char *at = text + (*text == '-'); *at; at++) {
		if (*at == '.') {
			fraction = true;
			continue;
		}
		value = value * 10 + (*at - '0');
		decimal.width++;
		decimal.scale += fraction;
	}
	if (*text == '-')
		value = -value;
	decimal.value = (duckdb_hugeint){ (uint64_t)value,
					  (int64_t)(value >> 64) };
	return decimal;
}

static duckdb_state tg_param_bind(duckdb_prepared_statement statement, idx_t at,
				  const json_t *param)
{
	const char *kind = tg_element(param, 0), *text = tg_element(param, 1);

	if (tg_is_among(kind, "VARCHAR"))
		return duckdb_bind_varchar_length(
			statement, at, text,
			json_string_length(json_array_get(param, 1)));
	if (tg_is_among(kind, "NULL"))
		return duckdb_bind_null(statement, at);
	if (tg_is_among(kind, "BOOLEAN"))
		return duckdb_bind_boolean(statement, at, text[0] == 't');
	if (tg_is_among(kind, "INTEGER"))
		return duckdb_bind_int32(statement, at,
					 (int32_t)strtol(text, NULL, 10));
	if (tg_is_among(kind, "BIGINT"))
		return duckdb_bind_int64(statement, at,
					 strtoll(text, NULL, 10));
	if (tg_is_among(kind, "DOUBLE"))
		return duckdb_bind_double(statement, at, strtod(text, NULL));
	if (tg_is_among(kind, "HUGEINT"))
		return duckdb_bind_hugeint(statement, at,
					   tg_decimal_parse(text).value);
	return duckdb_bind_decimal(statement, at, tg_decimal_parse(text));
}

/* A piece of a query has only some of the parameters, so this goes by name. */
void tg_params_apply(struct tg_work *work, duckdb_prepared_statement statement)
{
	for (idx_t at = 1; statement && at <= duckdb_nparams(statement); at++) {
		const char *name = duckdb_parameter_name(statement, at);
		const size_t number = name ? strtoul(name, NULL, 10) : at;
		const json_t *param = json_array_get(work->params, number - 1);

		if (param && tg_param_bind(statement, at, param))
			tg_work_fail(work, "22000",
				     "parameter %zu cannot be used", number);
		else if (!param)
			tg_work_fail(work, "42P02",
				     "the parameter $%s has no value",
				     name ? name : "");
		duckdb_free((void *)name);
	}
}

const char *tg_params_signature(struct tg_work *work)
{
	const char *signature = "";
	const json_t *param;

	tg_each(param, work->params)
		tg_append(work, &signature, " ", tg_element(param, 0));
	return signature;
}
