// SPDX-License-Identifier: MIT
/* From a source's values to DuckDB's: each arrives exact, or not at all. */
#include <ctype.h>
#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/number.h"
#include "engines/columnar/rowset.h"

#define TG_S_PER_DAY INT64_C(86400)
#define TG_US_PER_S INT64_C(1000000)
/* PostgreSQL counts from 2000, and DuckDB from 1970. */
#define TG_PG_EPOCH_DAYS 10957
#define TG_PG_EPOCH_US (TG_PG_EPOCH_DAYS * TG_S_PER_DAY * TG_US_PER_S)
#define TG_PG_NEGATIVE 0x4000
#define TG_PG_NUMERIC_HEAD 8
#define TG_PG_GROUP_DIGITS 4
#define TG_EXACT_IN_DOUBLE (INT64_C(1) << 53)

static const unsigned int tg_tens[] = { 1, 10, 100, 1000, 10000 };

static int tg_misfit(const struct tg_form *form, struct tg_error *error)
{
	tg_sql_fail(error, "22018",
		    "column %s has a value that %s cannot hold exactly",
		    form->column, form->name);
	return -ERANGE;
}

/* False if the value needs more bytes than that. */
static bool tg_integer_store(void *out, size_t width, __int128 value)
{
	switch (width) {
	case sizeof(int16_t):
		return !__builtin_add_overflow(value, 0, (int16_t *)out);
	case sizeof(int32_t):
		return !__builtin_add_overflow(value, 0, (int32_t *)out);
	case sizeof(int64_t):
		return !__builtin_add_overflow(value, 0, (int64_t *)out);
	default:
		*(duckdb_hugeint *)out = (duckdb_hugeint){
			(uint64_t)value, (int64_t)(value >> 64)
		};
		return true;
	}
}

static bool tg_digits_push(unsigned __int128 *value, unsigned int base,
			   unsigned int digit)
{
	return !__builtin_mul_overflow(*value, base, value) &&
	       !__builtin_add_overflow(*value, digit, value);
}

/* Stores value times 10 to the power of shift. */
static bool tg_exact_store(void *out, const struct tg_form *form, bool negative,
			   unsigned __int128 value, long shift)
{
	for (; value && shift > 0; shift--)
		if (!tg_digits_push(&value, 10, 0))
			return false;
	return (form->digits ? value < form->bound : !(value >> 64)) &&
	       tg_integer_store(out, form->width,
				negative ? -(__int128)value : (__int128)value);
}

static int16_t tg_be16(const char *at)
{
	uint16_t word;

	memcpy(&word, at, sizeof(word));
	return (int16_t)be16toh(word);
}

static int32_t tg_be32(const char *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return (int32_t)be32toh(word);
}

static int64_t tg_be64(const char *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return (int64_t)be64toh(word);
}

/* A count, a weight, a sign and a scale, and then digits in base 10,000. */
static bool tg_pg_numeric(void *out, const struct tg_form *form,
			  struct tg_str field)
{
	unsigned __int128 value = 0;
	long count, places;
	int sign;

	if (field.len < TG_PG_NUMERIC_HEAD)
		return false;
	count = tg_be16(field.data);
	sign = tg_be16(field.data + 4);
	if (field.len != (size_t)(TG_PG_NUMERIC_HEAD + 2 * count) ||
	    (sign && sign != TG_PG_NEGATIVE))
		return false;
	/* Decimal places from the first digit down to the last that is kept. */
	places = TG_PG_GROUP_DIGITS * (tg_be16(field.data + 2) + 1L) +
		 form->scale;
	for (long i = 0; i < count; i++) {
		unsigned int group =
			tg_be16(field.data + TG_PG_NUMERIC_HEAD + 2 * i);
		const long kept = TG_MAX(TG_MIN(places, TG_PG_GROUP_DIGITS), 0);

		if (kept < TG_PG_GROUP_DIGITS) {
			if (group % tg_tens[TG_PG_GROUP_DIGITS - kept])
				return false;
			group /= tg_tens[TG_PG_GROUP_DIGITS - kept];
		}
		if (!tg_digits_push(&value, tg_tens[kept], group))
			return false;
		places -= kept;
	}
	return tg_exact_store(out, form, sign, value, places);
}

/* The ends of the range are the infinities, but for the one below -max. */
static bool tg_pg_moment(void *out, size_t width, int64_t value, int64_t max,
			 int64_t epoch)
{
	if (value == max || value == -max - 1)
		return tg_integer_store(out, width, value < 0 ? -max : max);
	return value < max - epoch &&
	       tg_integer_store(out, width, value + epoch);
}

static bool tg_pg_fixed(void *out, const struct tg_form *form, const char *at)
{
	switch (form->type) {
	case DUCKDB_TYPE_BOOLEAN:
		*(bool *)out = *at;
		return true;
	case DUCKDB_TYPE_SMALLINT:
		*(int16_t *)out = tg_be16(at);
		return true;
	case DUCKDB_TYPE_INTEGER:
	case DUCKDB_TYPE_FLOAT:
		*(int32_t *)out = tg_be32(at);
		return true;
	case DUCKDB_TYPE_DATE:
		return tg_pg_moment(out, form->width, tg_be32(at), INT32_MAX,
				    TG_PG_EPOCH_DAYS);
	case DUCKDB_TYPE_TIMESTAMP:
	case DUCKDB_TYPE_TIMESTAMP_TZ:
		return tg_pg_moment(out, form->width, tg_be64(at), INT64_MAX,
				    TG_PG_EPOCH_US);
	case DUCKDB_TYPE_INTERVAL:
		*(duckdb_interval *)out = (duckdb_interval){ tg_be32(at + 12),
							     tg_be32(at + 8),
							     tg_be64(at) };
		/* Since PostgreSQL 17, these are infinite. */
		return tg_be64(at) != INT64_MAX && tg_be64(at) != INT64_MIN;
	case DUCKDB_TYPE_UUID:
		/* DuckDB flips the top bit, to sort them as signed numbers. */
		*(duckdb_hugeint *)out = (duckdb_hugeint){
			tg_be64(at + 8), tg_be64(at) ^ INT64_MIN
		};
		return true;
	default:
		*(int64_t *)out = tg_be64(at);
		return true;
	}
}

/* The server has checked that its text is UTF-8. */
static bool tg_pg_field(struct tg_writer *writer, size_t column,
			struct tg_str field)
{
	const struct tg_form *form = &writer->rowset->forms[column];

	if (tg_form_is_text(form)) {
		tg_writer_text(writer, column, field);
		return true;
	}
	if (form->digits)
		return tg_pg_numeric(tg_writer_value(writer, column), form,
				     field);
	return field.len == form->width &&
	       tg_pg_fixed(tg_writer_value(writer, column), form, field.data);
}

int tg_decode_tuple(struct tg_writer *writer, struct tg_str tuple,
		    struct tg_error *error)
{
	const size_t count = writer->rowset->column_count;
	const char *at = tuple.data + 2, *end = tuple.data + tuple.len;
	size_t i = 0;

	for (; i < count && end - at >= 4; i++) {
		const int32_t len = tg_be32(at);

		at += 4;
		if (len > end - at)
			break;
		if (len < 0)
			tg_writer_null(writer, i);
		else if (!tg_pg_field(writer, i, (struct tg_str){ at, len }))
			return tg_misfit(&writer->rowset->forms[i], error);
		at += TG_MAX(len, 0);
	}
	if (i < count || at != end || (size_t)tg_be16(tuple.data) != count)
		return tg_sql_fail(error, "08P01", "a row of COPY is damaged");
	return tg_writer_end_row(writer, error);
}

/* Takes a number as JSON spells it. */
static bool tg_number_parse(void *out, const struct tg_form *form,
			    struct tg_str text)
{
	const bool negative = tg_str_skip(&text, TG_STR("-"));
	long places = form->scale;
	unsigned __int128 value = 0;
	size_t len = 0;

	while (len < text.len && isdigit((unsigned char)text.data[len]))
		len++;
	places += (long)len;
	while (len < text.len && tolower((unsigned char)text.data[len]) != 'e')
		len++;
	if (len < text.len) {
		char *exponent = tg_str_dup((struct tg_str){
			text.data + len + 1, text.len - len - 1 });

		places += (long)fmax(fmin(strtod(exponent, NULL), INT32_MAX),
				     INT32_MIN);
		free(exponent);
	}
	for (size_t i = 0; i < len; i++) {
		const unsigned int digit = text.data[i] - '0';

		if (text.data[i] != '.' &&
		    (places-- > 0 ? !tg_digits_push(&value, 10, digit) : digit))
			return false;
	}
	return tg_exact_store(out, form, negative, value, places);
}

/* A double stands for the shortest decimal that gives it. */
static bool tg_value_exact(void *out, const struct tg_form *form,
			   const struct tg_value *value)
{
	char text[TG_NUMBER_ROOM];

	if (value->type == TG_VALUE_NUMBER)
		return tg_number_parse(out, form, value->bytes);
	if (value->type == TG_VALUE_INT)
		return tg_exact_store(out, form, value->integer < 0,
				      value->integer < 0 ?
					      -(__int128)value->integer :
					      value->integer,
				      form->scale);
	return value->type == TG_VALUE_REAL && isfinite(value->real) &&
	       tg_number_parse(
		       out, form,
		       (struct tg_str){ text, tg_put_double(text, value->real) -
						      text });
}

/* Takes one of the separators, if any are given, and then that many digits. */
static int tg_digits_take(struct tg_str *text, const char *separators,
			  size_t count)
{
	const size_t start = !!separators[0];
	int value = 0;

	if (text->len < start + count ||
	    (start && (!text->data[0] || !strchr(separators, text->data[0]))))
		return -1;
	for (size_t i = start; i < start + count; i++) {
		if (!isdigit((unsigned char)text->data[i]))
			return -1;
		value = value * 10 + (text->data[i] - '0');
	}
	*text = (struct tg_str){ text->data + start + count,
				 text->len - start - count };
	return value;
}

/* All of the text, as microseconds since midnight; or -1. */
static int64_t tg_time_parse(struct tg_str text, const char *separators)
{
	const int hour = tg_digits_take(&text, separators, 2);
	const int minute = tg_digits_take(&text, ":", 2);
	const int second = text.len && text.data[0] == ':' ?
				   tg_digits_take(&text, ":", 2) :
				   0;
	int64_t us = ((hour * INT64_C(60) + minute) * 60 + second) *
		     TG_US_PER_S;
	int digit = tg_digits_take(&text, ".", 1);

	for (int64_t unit = TG_US_PER_S / 10; digit >= 0; unit /= 10) {
		if (digit && !unit)
			return -1;
		us += digit * unit;
		digit = tg_digits_take(&text, "", 1);
	}
	tg_str_skip(&text, TG_STR("Z"));
	if (text.len || hour < 0 || hour > 23 || minute < 0 || minute > 59 ||
	    second < 0 || second > 59)
		return -1;
	return us;
}

/* DuckDB's own casts would drop a time, a zone or the last digits. */
static bool tg_moment_parse(void *out, const struct tg_form *form,
			    struct tg_str text)
{
	const int year = tg_digits_take(&text, "", 4);
	const int month = tg_digits_take(&text, "-", 2);
	const int day = tg_digits_take(&text, "-", 2);
	const int64_t us = text.len ? tg_time_parse(text, " T") : 0;
	struct tm date = { .tm_year = year - 1900,
			   .tm_mon = month - 1,
			   .tm_mday = day };
	const int64_t seconds = timegm(&date);

	if (year < 1 || date.tm_mon != month - 1 || date.tm_mday != day ||
	    us < 0)
		return false;
	if (form->type == DUCKDB_TYPE_DATE)
		return !us && tg_integer_store(out, form->width,
					       seconds / TG_S_PER_DAY);
	return tg_integer_store(out, form->width, seconds * TG_US_PER_S + us);
}

static bool tg_value_store(struct tg_writer *writer, size_t column,
			   const struct tg_value *value)
{
	const struct tg_form *form = &writer->rowset->forms[column];
	const bool is_text = value->type == TG_VALUE_TEXT;
	void *out = tg_writer_value(writer, column);

	switch (form->type) {
	case DUCKDB_TYPE_VARCHAR:
	case DUCKDB_TYPE_BLOB:
		if (form->type == DUCKDB_TYPE_BLOB ?
			    value->type != TG_VALUE_BYTES :
			    !is_text || tg_utf8_count(value->bytes) < 0)
			return false;
		tg_writer_text(writer, column, value->bytes);
		return true;
	case DUCKDB_TYPE_BOOLEAN:
		*(bool *)out = value->integer;
		return value->type == TG_VALUE_BOOL;
	case DUCKDB_TYPE_DOUBLE:
		if (value->type != TG_VALUE_INT) {
			*(double *)out = value->real;
			return value->type == TG_VALUE_REAL;
		}
		*(double *)out = (double)value->integer;
		return value->integer >= -TG_EXACT_IN_DOUBLE &&
		       value->integer <= TG_EXACT_IN_DOUBLE;
	case DUCKDB_TYPE_TIME:
		*(int64_t *)out = is_text ? tg_time_parse(value->bytes, "") :
					    -1;
		return *(int64_t *)out >= 0;
	case DUCKDB_TYPE_DATE:
	case DUCKDB_TYPE_TIMESTAMP:
		return is_text && tg_moment_parse(out, form, value->bytes);
	default:
		return tg_value_exact(out, form, value);
	}
}

int tg_decode_values(struct tg_writer *writer, const struct tg_value *values,
		     struct tg_error *error)
{
	for (size_t i = 0; i < writer->rowset->column_count; i++)
		if (values[i].type == TG_VALUE_NULL)
			tg_writer_null(writer, i);
		else if (!tg_value_store(writer, i, &values[i]))
			return tg_misfit(&writer->rowset->forms[i], error);
	return tg_writer_end_row(writer, error);
}
