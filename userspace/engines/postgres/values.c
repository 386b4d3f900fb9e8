// SPDX-License-Identifier: MIT
/* Values in both directions. They travel as text, which keeps every digit. */
#include <limits.h>
#include <stdlib.h>

#include "engines/postgres/postgres.h"

#define TG_PG_BINARY 1

/* Appends a value's text. Returns what is wrong with it, or NULL. */
static const char *tg_pg_encode(struct tg_buf *out,
				const struct tg_pg_codec *codec,
				const struct tg_value *value)
{
	const size_t start = out->len;
	const char *fault = NULL;

	if (value->type == TG_VALUE_BOOL)
		tg_buf_add(out,
			   value->integer ? TG_STR("true") : TG_STR("false"));
	else if (value->type == TG_VALUE_JSON && codec->array)
		fault = tg_pg_array_from_json(out, codec->form, value->bytes);
	else
		tg_buf_add(out, value->bytes);

	if (out->len > start &&
	    memchr(out->data + start, '\0', out->len - start))
		return "holds a NUL, which PostgreSQL's text cannot";
	tg_buf_add_char(out, '\0');
	return fault;
}

int tg_pg_bind(struct tg_pg_session *session, struct tg_run *run)
{
	struct tg_pg_statement *statement = tg_pg_statement(run->statement);
	struct tg_buf *text = &session->text;
	const char *next;

	tg_buf_reset(text, TG_PG_KEPT_BYTES);
	for (unsigned int i = 0; i < statement->params.count; i++) {
		const struct tg_value *value = &run->params[i];
		const char *fault = NULL;

		statement->values[i] = NULL;
		statement->formats[i] = 0;
		if (value->type == TG_VALUE_BYTES) {
			statement->values[i] = value->bytes.data;
			statement->lengths[i] = (int)value->bytes.len;
			statement->formats[i] = TG_PG_BINARY;
			if (value->bytes.len > INT_MAX)
				fault = "is too long";
		} else if (value->type != TG_VALUE_NULL) {
			fault = tg_pg_encode(text, &statement->params.codecs[i],
					     value);
		}
		if (fault)
			return tg_fail(&run->error, -EINVAL, "parameter %u %s",
				       i + 1, fault);
	}
	if (text->failed)
		return tg_fail(&run->error, -ENOMEM,
			       "no memory for the parameters");

	/* Only now has the buffer stopped moving. */
	next = text->data;
	for (unsigned int i = 0; i < statement->params.count; i++) {
		if (run->params[i].type == TG_VALUE_NULL ||
		    statement->formats[i] == TG_PG_BINARY)
			continue;
		statement->values[i] = next;
		next += strlen(next) + 1;
	}
	return 0;
}

static bool tg_pg_decode_bytea(const char *text, struct tg_buf *scratch,
			       struct tg_value *value)
{
	size_t len;
	unsigned char *bytes = PQunescapeBytea((const unsigned char *)text,
					       &len);

	if (!bytes)
		return false;
	tg_buf_reset(scratch, TG_PG_KEPT_BYTES);
	tg_buf_add(scratch, (struct tg_str){ (char *)bytes, len });
	PQfreemem(bytes);
	*value = (struct tg_value){ TG_VALUE_BYTES,
				    .bytes = tg_buf_str(scratch) };
	return !scratch->failed;
}

bool tg_pg_decode_scalar(enum tg_pg_form form, struct tg_str text,
			 struct tg_buf *scratch, struct tg_value *value)
{
	*value = (struct tg_value){ TG_VALUE_TEXT, .bytes = text };
	switch (form) {
	case TG_PG_TEXT:
		break;
	case TG_PG_NUMBER:
		/* NaN and Infinity stay text, since JSON has no such numbers. */
		if (text.len && text.data[text.len - 1] <= '9')
			value->type = TG_VALUE_NUMBER;
		break;
	case TG_PG_INTEGER:
		value->type = TG_VALUE_INT;
		value->integer = strtoll(text.data, NULL, 10);
		break;
	case TG_PG_BOOL:
		value->type = TG_VALUE_BOOL;
		value->integer = text.data[0] == 't';
		break;
	case TG_PG_JSON:
		value->type = TG_VALUE_JSON;
		value->bytes = tg_str_trim(text);
		break;
	case TG_PG_BYTEA:
		return tg_pg_decode_bytea(text.data, scratch, value);
	}
	return true;
}

static bool tg_pg_decode(struct tg_pg_codec *codec, struct tg_str text,
			 struct tg_value *value)
{
	if (!codec->array)
		return tg_pg_decode_scalar(codec->form, text, &codec->scratch,
					   value);
	tg_buf_reset(&codec->scratch, TG_PG_KEPT_BYTES);
	tg_pg_array_to_json(&codec->scratch, codec->form, text.data);
	*value = (struct tg_value){ TG_VALUE_JSON,
				    .bytes = tg_buf_str(&codec->scratch) };
	return !codec->scratch.failed;
}

int tg_pg_decode_row(struct tg_pg_shape *shape, const PGresult *result, int row,
		     struct tg_error *error)
{
	for (int i = 0; i < (int)shape->count; i++) {
		const struct tg_str text = { PQgetvalue(result, row, i),
					     PQgetlength(result, row, i) };

		if (!text.len && PQgetisnull(result, row, i))
			shape->values[i].type = TG_VALUE_NULL;
		else if (!tg_pg_decode(&shape->codecs[i], text,
				       &shape->values[i]))
			return tg_sql_fail(error, "57011", "out of memory");
	}
	return 0;
}
