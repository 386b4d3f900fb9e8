// SPDX-License-Identifier: MIT
/*
 * Parameters, as literals. Trino converts no string by itself, so the type that
 * a place expects picks the kind of literal. But a value is never cast to that
 * type, which would round it or cut it short.
 */
#include <stdlib.h>

#include "base/base64.h"
#include "base/number.h"
#include "engines/trino/trino.h"

#define TG_TRINO_MAX_DIGITS 38
/* Trino rounds a decimal to REAL or DOUBLE well if it is tiny, or is "long". */
#define TG_TRINO_TINY_DIGITS 7
#define TG_TRINO_LONG_DIGITS 19
/* ARRAY[] is a Java method, and so has at most 254 arguments. */
#define TG_TRINO_ARRAY_PIECE 250

static const struct tg_trino_scalar {
	const char *name;
	enum tg_sql_type type;
	bool is_text;
} tg_trino_scalars[] = {
	{ "boolean", TG_SQL_BOOLEAN },
	{ "tinyint", TG_SQL_SMALLINT },
	{ "smallint", TG_SQL_SMALLINT },
	{ "integer", TG_SQL_INTEGER },
	{ "int", TG_SQL_INTEGER },
	{ "bigint", TG_SQL_BIGINT },
	{ "decimal", TG_SQL_DECIMAL },
	{ "real", TG_SQL_DOUBLE },
	{ "double", TG_SQL_DOUBLE },
	{ "char", TG_SQL_CHAR, true },
	{ "varchar", TG_SQL_VARCHAR, true },
	{ "date", TG_SQL_DATE },
	{ "time", TG_SQL_TIME },
	{ "timestamp", TG_SQL_TIMESTAMP },
	{ "uuid", TG_SQL_VARCHAR },
	{ "ipaddress", TG_SQL_VARCHAR },
	{ "varbinary", TG_SQL_BLOB },
	{ "json", TG_SQL_JSON },
};

struct tg_trino_hint tg_trino_hint_read(const char *text)
{
	struct tg_trino_hint hint = { 0 };
	struct tg_str word;

	while (word = tg_next_token(&text, TG_TRINO_DIALECT),
	       tg_token_is(word, "array")) {
		hint.dimensions++;
		tg_next_token(&text, TG_TRINO_DIALECT);
	}
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_trino_scalars); i++)
		if (tg_str_equal_nocase(word, tg_str(tg_trino_scalars[i].name)))
			hint.scalar = &tg_trino_scalars[i];
	return hint;
}

static enum tg_sql_type tg_trino_scalar_type(const struct tg_trino_hint *hint)
{
	return hint->scalar ? hint->scalar->type : TG_SQL_ANY;
}

enum tg_sql_type tg_trino_hint_type(const struct tg_trino_hint *hint)
{
	return hint->dimensions ? TG_SQL_JSON : tg_trino_scalar_type(hint);
}

/* Trino's strings have no escape but the doubled quote. */
void tg_trino_quote(struct tg_buf *sql, struct tg_str text)
{
	tg_buf_add_quoted(sql, text, '\'');
}

static void tg_trino_put_typed(struct tg_buf *sql, const char *type,
			       struct tg_str text)
{
	tg_buf_printf(sql, "%s ", type);
	tg_trino_quote(sql, text);
}

/* A number as digits * 10^-scale, with no zero in front. */
struct tg_decimal {
	struct tg_buf digits;
	long scale;
};

static long tg_decimal_precision(const struct tg_decimal *decimal)
{
	const long len = (long)decimal->digits.len;

	return decimal->scale < 0 ? len - decimal->scale :
				    TG_MAX(len, decimal->scale);
}

/* Keeps the zeroes at the end, unless they are what makes it too long. */
static void tg_decimal_read(struct tg_decimal *decimal, const char *number)
{
	struct tg_buf *digits = &decimal->digits;
	bool in_fraction = false;
	long exponent;

	for (; *number && *number != 'e' && *number != 'E'; number++) {
		decimal->scale += in_fraction;
		in_fraction |= *number == '.';
		if (*number > '0' || (*number == '0' && digits->len))
			tg_buf_add_char(digits, *number);
	}
	exponent = *number ? strtol(number + 1, NULL, 10) : 0;
	decimal->scale -= TG_MAX(TG_MIN(exponent, INT32_MAX), INT32_MIN);
	if (!digits->len)
		decimal->scale =
			TG_MAX(TG_MIN(decimal->scale, TG_TRINO_MAX_DIGITS), 0);
	while (tg_decimal_precision(decimal) > TG_TRINO_MAX_DIGITS &&
	       decimal->scale > 0 && digits->data[digits->len - 1] == '0') {
		digits->len--;
		decimal->scale--;
	}
}

static void tg_decimal_put(struct tg_buf *sql, const struct tg_decimal *decimal,
			   bool negative)
{
	const long precision = tg_decimal_precision(decimal);
	const long len = (long)decimal->digits.len;
	const long point = len - decimal->scale;
	const bool widen = precision > TG_TRINO_TINY_DIGITS &&
			   precision < TG_TRINO_LONG_DIGITS;

	tg_buf_printf(sql, "%sDECIMAL '%s%s", widen ? "CAST(" : "",
		      negative ? "-" : "", point > 0 ? "" : "0");
	for (long i = TG_MIN(point, 0); i < TG_MAX(point, len); i++) {
		if (i == point)
			tg_buf_add_char(sql, '.');
		tg_buf_add_char(sql, (char)(i >= 0 && i < len ?
						    decimal->digits.data[i] :
						    '0'));
	}
	tg_buf_add_char(sql, '\'');
	if (widen)
		tg_buf_printf(sql, " AS DECIMAL(%d, %ld))",
			      TG_TRINO_LONG_DIGITS, TG_MAX(decimal->scale, 0));
}

static bool tg_is_bigint(const char *number)
{
	char *end;

	errno = 0;
	strtoll(number, &end, 10);
	return !*end && !errno;
}

/* text is a JSON number. */
static const char *tg_trino_put_number(struct tg_buf *sql, struct tg_str text)
{
	struct tg_decimal decimal = { 0 };
	char *number = tg_str_dup(text);
	const char *fault = NULL;

	tg_decimal_read(&decimal, number);
	if (decimal.digits.failed)
		sql->failed = true;
	else if (tg_is_bigint(number))
		tg_buf_add(sql, text);
	else if (tg_decimal_precision(&decimal) <= TG_TRINO_MAX_DIGITS)
		tg_decimal_put(sql, &decimal, *number == '-');
	else if (tg_double_is_exact(number, strtod(number, NULL)))
		tg_trino_put_typed(sql, "DOUBLE", text);
	else
		fault = "has more digits than Trino's DECIMAL or DOUBLE can hold";
	tg_buf_free(&decimal.digits);
	free(number);
	return fault;
}

static bool tg_is_number(struct tg_str text)
{
	struct tg_error ignored;
	struct tg_json json;

	return !tg_json_parse(text, &json, &ignored) &&
	       json.type == TG_JSON_NUMBER && json.text.len == text.len;
}

static const char *tg_trino_put_text(struct tg_buf *sql,
				     const struct tg_trino_hint *hint,
				     struct tg_str text)
{
	const enum tg_sql_type type = tg_trino_scalar_type(hint);

	if (tg_utf8_count(text) < 0)
		return "is not text in UTF-8";
	if (type >= TG_SQL_SMALLINT && type <= TG_SQL_DOUBLE &&
	    tg_is_number(text))
		return tg_trino_put_number(sql, text);
	if (!hint->scalar || hint->scalar->is_text || type == TG_SQL_JSON) {
		tg_trino_quote(sql, text);
	} else if (type == TG_SQL_BLOB) {
		tg_buf_add(sql, TG_STR("from_base64("));
		tg_trino_quote(sql, text);
		tg_buf_add_char(sql, ')');
	} else {
		tg_trino_put_typed(sql, hint->scalar->name, text);
	}
	return NULL;
}

static const char *tg_trino_put_json(struct tg_buf *sql,
				     struct tg_trino_hint hint,
				     const struct tg_json *json);

static const char *tg_trino_put_array(struct tg_buf *sql,
				      struct tg_trino_hint hint,
				      const struct tg_json *array)
{
	struct tg_json_iter iter = tg_json_members(array);
	const char *fault = NULL;
	struct tg_json element;

	hint.dimensions--;
	tg_buf_add(sql, TG_STR("flatten(ARRAY[ARRAY["));
	for (size_t i = 0; !fault && tg_json_next(&iter, NULL, &element); i++) {
		if (i == (size_t)TG_TRINO_ARRAY_PIECE * TG_TRINO_ARRAY_PIECE)
			return "is an array of more than 62,500 elements";
		if (i)
			tg_buf_add(sql, i % TG_TRINO_ARRAY_PIECE ?
						TG_STR(",") :
						TG_STR("],ARRAY["));
		fault = tg_trino_put_json(sql, hint, &element);
	}
	tg_buf_add(sql, TG_STR("]])"));
	return fault;
}

static const char *tg_trino_put_element(struct tg_buf *sql,
					const struct tg_trino_hint *hint,
					const struct tg_json *json)
{
	struct tg_buf text = { 0 };
	struct tg_value value;
	const char *fault;

	/* Decimals of unlike size may have no type in common. */
	if (json->type == TG_JSON_NUMBER &&
	    tg_trino_scalar_type(hint) == TG_SQL_DOUBLE) {
		tg_trino_put_typed(sql, hint->scalar->name, json->text);
		return NULL;
	}
	value = tg_trino_value(json, &text);
	fault = tg_trino_literal(sql, hint, &value);
	sql->failed |= text.failed;
	tg_buf_free(&text);
	return fault;
}

static const char *tg_trino_put_json(struct tg_buf *sql,
				     struct tg_trino_hint hint,
				     const struct tg_json *json)
{
	if (json->type == TG_JSON_NULL)
		tg_buf_add(sql, TG_STR("NULL"));
	else if (hint.dimensions)
		return json->type == TG_JSON_ARRAY ?
			       tg_trino_put_array(sql, hint, json) :
			       "must be an array";
	else if (tg_trino_scalar_type(&hint) == TG_SQL_JSON)
		tg_trino_put_typed(sql, "JSON", tg_json_source(json));
	else if (json->type == TG_JSON_ARRAY || json->type == TG_JSON_OBJECT)
		return "may hold only strings, numbers, booleans and null";
	else
		return tg_trino_put_element(sql, &hint, json);
	return NULL;
}

const char *tg_trino_literal(struct tg_buf *sql,
			     const struct tg_trino_hint *hint,
			     const struct tg_value *value)
{
	struct tg_error ignored;
	struct tg_json json;

	switch (value->type) {
	case TG_VALUE_BOOL:
		tg_buf_add(sql,
			   value->integer ? TG_STR("true") : TG_STR("false"));
		return NULL;
	case TG_VALUE_NUMBER:
		if (!hint->scalar || !hint->scalar->is_text)
			return tg_trino_put_number(sql, value->bytes);
		tg_trino_quote(sql, value->bytes);
		return NULL;
	case TG_VALUE_TEXT:
		return tg_trino_put_text(sql, hint, value->bytes);
	case TG_VALUE_BYTES:
		tg_buf_add(sql, TG_STR("from_base64('"));
		tg_base64_encode(sql, value->bytes);
		tg_buf_add(sql, TG_STR("')"));
		return NULL;
	case TG_VALUE_JSON:
		return tg_json_parse(value->bytes, &json, &ignored) ?
			       "is not JSON" :
			       tg_trino_put_json(sql, *hint, &json);
	default:
		tg_buf_add(sql, TG_STR("NULL"));
		return NULL;
	}
}
