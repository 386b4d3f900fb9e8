// SPDX-License-Identifier: MIT
/* Between PostgreSQL's array literals, such as {1,NULL,"a b"}, and JSON. */
#include "base/base64.h"
#include "base/json_reader.h"
#include "base/json_writer.h"
#include "engines/postgres/postgres.h"

/* Copies an element without its quotes, and returns what follows it. */
static const char *tg_pg_read_element(const char *at, struct tg_buf *element)
{
	element->len = 0;
	if (*at != '"') {
		const struct tg_str text = { at, strcspn(at, ",}") };

		tg_buf_add(element, text);
		return at + text.len;
	}
	for (at++; *at && *at != '"'; at++) {
		at += at[0] == '\\' && at[1];
		tg_buf_add_char(element, *at);
	}
	return *at ? at + 1 : at;
}

static void tg_pg_element_to_json(struct tg_buf *out, enum tg_pg_form form,
				  struct tg_buf *element)
{
	const struct tg_str text = tg_str(tg_buf_cstr(element));
	struct tg_buf scratch = { 0 };
	struct tg_value value;

	if (element->failed ||
	    !tg_pg_decode_scalar(form, text, &scratch, &value)) {
		out->failed = true;
	} else if (value.type == TG_VALUE_TEXT) {
		tg_json_str(out, NULL, text);
	} else if (value.type == TG_VALUE_BOOL) {
		tg_json_bool(out, NULL, value.integer);
	} else if (value.type == TG_VALUE_BYTES) {
		tg_json_raw(out, NULL, TG_STR("\""));
		tg_base64_encode(out, value.bytes);
		tg_buf_add_char(out, '"');
	} else {
		tg_json_raw(out, NULL, tg_str_trim(text));
	}
	tg_buf_free(&scratch);
}

void tg_pg_array_to_json(struct tg_buf *out, enum tg_pg_form form,
			 const char *literal)
{
	/* Bounds other than the usual come first, as [0:2]=. */
	const char *at = literal + strcspn(literal, "{");
	struct tg_buf element = { 0 };

	while (*at) {
		const char *start = at++;

		if (*start == '{') {
			tg_json_open_array(out, NULL);
		} else if (*start == '}') {
			tg_json_close_array(out);
		} else if (*start != ',') {
			at = tg_pg_read_element(start, &element);
			if (tg_str_equal((struct tg_str){ start, at - start },
					 TG_STR("NULL")))
				tg_json_null(out, NULL);
			else
				tg_pg_element_to_json(out, form, &element);
		}
	}
	tg_buf_free(&element);
}

/* Leaves the element's text in element. False if it is not base64. */
static bool tg_pg_spell_bytea(struct tg_buf *element)
{
	struct tg_buf bytes = { 0 };
	const bool good = tg_base64_decode(&bytes, tg_buf_str(element));

	element->len = 0;
	element->failed |= bytes.failed;
	tg_buf_add(element, TG_STR("\\x"));
	for (size_t i = 0; i < bytes.len; i++) {
		const unsigned char byte = bytes.data[i];

		tg_buf_add_char(element, "0123456789abcdef"[byte >> 4]);
		tg_buf_add_char(element, "0123456789abcdef"[byte & 0xf]);
	}
	tg_buf_free(&bytes);
	return good;
}

static const char *tg_pg_element_from_json(struct tg_buf *out,
					   enum tg_pg_form form,
					   const struct tg_json *json)
{
	struct tg_buf element = { 0 };
	const char *fault = NULL;

	if (json->type != TG_JSON_STRING || form == TG_PG_JSON)
		tg_buf_add(&element, tg_json_source(json));
	else
		tg_json_unescape(&element, json);
	if (form == TG_PG_BYTEA && !tg_pg_spell_bytea(&element))
		fault = "is an array of binaries, which must be in base64";

	tg_buf_add_char(out, '"');
	for (size_t i = 0; i < element.len; i++) {
		if (element.data[i] == '"' || element.data[i] == '\\')
			tg_buf_add_char(out, '\\');
		tg_buf_add_char(out, element.data[i]);
	}
	tg_buf_add_char(out, '"');
	out->failed |= element.failed;
	tg_buf_free(&element);
	return fault;
}

static const char *tg_pg_members_from_json(struct tg_buf *out,
					   enum tg_pg_form form,
					   const struct tg_json *array)
{
	struct tg_json_iter members = tg_json_members(array);
	const char *fault = NULL;
	struct tg_json member;

	tg_buf_add_char(out, '{');
	for (bool first = true; !fault && tg_json_next(&members, NULL, &member);
	     first = false) {
		if (!first)
			tg_buf_add_char(out, ',');
		if (member.type == TG_JSON_NULL)
			tg_buf_add(out, TG_STR("NULL"));
		else if (member.type == TG_JSON_ARRAY && form != TG_PG_JSON)
			fault = tg_pg_members_from_json(out, form, &member);
		else if (member.type == TG_JSON_OBJECT && form != TG_PG_JSON)
			fault = "is an array that cannot hold objects";
		else
			fault = tg_pg_element_from_json(out, form, &member);
	}
	tg_buf_add_char(out, '}');
	return fault;
}

const char *tg_pg_array_from_json(struct tg_buf *out, enum tg_pg_form form,
				  struct tg_str json)
{
	struct tg_error ignored;
	struct tg_json array;

	if (tg_json_parse(json, &array, &ignored) ||
	    array.type != TG_JSON_ARRAY)
		return "must be an array";
	return tg_pg_members_from_json(out, form, &array);
}
