// SPDX-License-Identifier: MIT
/*
 * The rows of a page. They are JSON already, so a number passes as its text.
 * But Trino wraps decimals and JSON in strings, and sends a ROW as an array.
 */
#include <stdlib.h>

#include "base/json_writer.h"
#include "engines/trino/trino.h"

enum tg_trino_form {
	TG_TRINO_PLAIN,
	TG_TRINO_WRAPPED,
	TG_TRINO_ARRAY,
	TG_TRINO_MAP,
	TG_TRINO_ROW,
};

struct tg_trino_type {
	enum tg_trino_form form;
	char *name; /* as a field of a ROW; may be empty */
	struct tg_trino_type *parts;
	unsigned int count;
	bool keyed; /* each part has a name of its own */
};

struct tg_trino_column {
	struct tg_trino_type type;
	struct tg_buf text; /* the value, if it is not the page's own bytes */
};

/* A member of that type, or else null. object may be of any type. */
static struct tg_json tg_trino_member(const struct tg_json *object,
				      const char *name, enum tg_json_type type)
{
	struct tg_json member;

	if (object->type == TG_JSON_OBJECT &&
	    tg_json_get(object, name, &member) && member.type == type)
		return member;
	return (struct tg_json){ TG_JSON_NULL };
}

char *tg_trino_text(const struct tg_json *string)
{
	struct tg_buf text = { 0 };
	char *copy;

	if (string->type == TG_JSON_STRING)
		tg_json_unescape(&text, string);
	copy = tg_str_dup(tg_buf_str(&text));
	tg_buf_free(&text);
	return copy;
}

char *tg_trino_text_of(const struct tg_json *object, const char *name)
{
	const struct tg_json member = tg_trino_member(object, name,
						      TG_JSON_STRING);

	return tg_trino_text(&member);
}

static unsigned int tg_json_count(const struct tg_json *array)
{
	struct tg_json_iter iter = tg_json_members(array);
	struct tg_json member;
	unsigned int count = 0;

	while (tg_json_next(&iter, NULL, &member))
		count++;
	return count;
}

static enum tg_trino_form tg_trino_form_of(struct tg_str name)
{
	if (tg_token_is(name, "decimal") || tg_token_is(name, "json"))
		return TG_TRINO_WRAPPED;
	if (tg_token_is(name, "array"))
		return TG_TRINO_ARRAY;
	if (tg_token_is(name, "map"))
		return TG_TRINO_MAP;
	return tg_token_is(name, "row") ? TG_TRINO_ROW : TG_TRINO_PLAIN;
}

static bool tg_trino_is_keyed(const struct tg_trino_type *row)
{
	for (unsigned int i = 0; i < row->count; i++) {
		if (!row->parts[i].name[0])
			return false;
		for (unsigned int j = 0; j < i; j++)
			if (strcmp(row->parts[i].name, row->parts[j].name) == 0)
				return false;
	}
	return true;
}

/* holder is a column, a ROW's field, or itself the signature of a type. */
static void tg_trino_type_read(struct tg_trino_type *type,
			       const struct tg_json *holder)
{
	const struct tg_json field = tg_trino_member(holder, "fieldName",
						     TG_JSON_OBJECT);
	struct tg_json signature = tg_trino_member(holder, "typeSignature",
						   TG_JSON_OBJECT);
	struct tg_json arguments, argument;
	struct tg_json_iter iter;

	if (!signature.type)
		signature = *holder;
	type->name = tg_trino_text_of(&field, "name");
	type->form = tg_trino_form_of(
		tg_trino_member(&signature, "rawType", TG_JSON_STRING).text);
	arguments = tg_trino_member(&signature, "arguments", TG_JSON_ARRAY);
	if (type->form < TG_TRINO_ARRAY || !arguments.type)
		return;

	type->parts =
		tg_zalloc(tg_json_count(&arguments) * sizeof(*type->parts));
	iter = tg_json_members(&arguments);
	while (tg_json_next(&iter, NULL, &argument)) {
		argument = tg_trino_member(&argument, "value", TG_JSON_OBJECT);
		tg_trino_type_read(&type->parts[type->count++], &argument);
	}
	type->keyed = tg_trino_is_keyed(type);
}

static void tg_trino_type_free(struct tg_trino_type *type)
{
	for (unsigned int i = 0; i < type->count; i++)
		tg_trino_type_free(&type->parts[i]);
	free(type->parts);
	free(type->name);
}

void tg_trino_shape_read(struct tg_trino_shape *shape,
			 const struct tg_json *columns)
{
	const unsigned int count = tg_json_count(columns);
	struct tg_json_iter iter = tg_json_members(columns);
	struct tg_json column;

	if (!count)
		return;
	shape->count = count;
	shape->fields = tg_zalloc(count * sizeof(*shape->fields));
	shape->columns = tg_zalloc(count * sizeof(*shape->columns));
	shape->values = tg_zalloc(count * sizeof(*shape->values));
	for (unsigned int i = 0; tg_json_next(&iter, NULL, &column); i++) {
		shape->fields[i].name = tg_trino_text_of(&column, "name");
		tg_trino_type_read(&shape->columns[i].type, &column);
	}
}

void tg_trino_shape_free(struct tg_trino_shape *shape)
{
	for (unsigned int i = 0; i < shape->count; i++) {
		tg_trino_type_free(&shape->columns[i].type);
		tg_buf_free(&shape->columns[i].text);
	}
	tg_fields_free(shape->fields, shape->count);
	free(shape->columns);
	free(shape->values);
	tg_buf_free(&shape->scratch);
}

/* What the string stands for, which may be in scratch. */
static struct tg_str tg_trino_unescape(struct tg_buf *scratch,
				       const struct tg_json *string)
{
	if (!string->escaped)
		return string->text;
	scratch->len = 0;
	tg_json_unescape(scratch, string);
	return tg_buf_str(scratch);
}

/* What is not valid JSON stays a string, so that it cannot spoil the reply. */
static struct tg_value tg_trino_string(const struct tg_trino_type *type,
				       const struct tg_json *string,
				       struct tg_buf *scratch)
{
	const struct tg_str text = tg_trino_unescape(scratch, string);
	struct tg_error ignored;
	struct tg_json inner;

	if (type->form != TG_TRINO_WRAPPED ||
	    tg_json_parse(text, &inner, &ignored))
		return (struct tg_value){ TG_VALUE_TEXT, .bytes = text };
	return (struct tg_value){ inner.type == TG_JSON_NUMBER ?
					  TG_VALUE_NUMBER :
					  TG_VALUE_JSON,
				  .bytes = tg_json_source(&inner) };
}

/* Appends a value of any type to out, as JSON. */
static void tg_trino_put(struct tg_buf *out, const char *name,
			 const struct tg_trino_type *type,
			 const struct tg_json *json, struct tg_buf *scratch);

static void tg_trino_put_map(struct tg_buf *out, const char *name,
			     const struct tg_trino_type *type,
			     const struct tg_json *json, struct tg_buf *scratch)
{
	struct tg_json_iter iter = tg_json_members(json);
	struct tg_json key, member;

	tg_json_open_object(out, name);
	while (tg_json_next(&iter, &key, &member)) {
		tg_json_str(out, NULL, tg_trino_unescape(scratch, &key));
		tg_buf_add_char(out, ':');
		tg_trino_put(out, NULL, &type->parts[1], &member, scratch);
	}
	tg_json_close_object(out);
}

/* An ARRAY or a ROW. */
static void tg_trino_put_list(struct tg_buf *out, const char *name,
			      const struct tg_trino_type *type,
			      const struct tg_json *json,
			      struct tg_buf *scratch)
{
	const struct tg_trino_type *part = type->parts;
	struct tg_json_iter iter = tg_json_members(json);
	struct tg_json member;

	(type->keyed ? tg_json_open_object : tg_json_open_array)(out, name);
	while (tg_json_next(&iter, NULL, &member)) {
		tg_trino_put(out, type->keyed ? part->name : NULL, part,
			     &member, scratch);
		if (part + 1 < type->parts + type->count)
			part++;
	}
	(type->keyed ? tg_json_close_object : tg_json_close_array)(out);
}

static void tg_trino_put(struct tg_buf *out, const char *name,
			 const struct tg_trino_type *type,
			 const struct tg_json *json, struct tg_buf *scratch)
{
	struct tg_value value = { TG_VALUE_JSON, .bytes = json->text };

	if (json->type == TG_JSON_OBJECT && type->form == TG_TRINO_MAP &&
	    type->count == 2) {
		tg_trino_put_map(out, name, type, json, scratch);
		return;
	}
	if (json->type == TG_JSON_ARRAY && type->count) {
		tg_trino_put_list(out, name, type, json, scratch);
		return;
	}
	if (json->type == TG_JSON_STRING)
		value = tg_trino_string(type, json, scratch);
	(value.type == TG_VALUE_TEXT ? tg_json_str : tg_json_raw)(out, name,
								  value.bytes);
}

struct tg_value tg_trino_value(const struct tg_json *json,
			       struct tg_buf *scratch)
{
	switch (json->type) {
	case TG_JSON_FALSE:
	case TG_JSON_TRUE:
		return (struct tg_value){
			TG_VALUE_BOOL, .integer = json->type == TG_JSON_TRUE
		};
	case TG_JSON_NUMBER:
		return (struct tg_value){ TG_VALUE_NUMBER,
					  .bytes = json->text };
	case TG_JSON_STRING:
		return (struct tg_value){
			TG_VALUE_TEXT, .bytes = tg_trino_unescape(scratch, json)
		};
	default:
		return (struct tg_value){ TG_VALUE_NULL };
	}
}

static struct tg_value tg_trino_cell(struct tg_trino_column *column,
				     const struct tg_json *json,
				     struct tg_buf *scratch)
{
	if (json->type == TG_JSON_STRING)
		return tg_trino_string(&column->type, json, &column->text);
	if (json->type != TG_JSON_ARRAY && json->type != TG_JSON_OBJECT)
		return tg_trino_value(json, scratch);
	column->text.len = 0;
	tg_trino_put(&column->text, NULL, &column->type, json, scratch);
	return (struct tg_value){ TG_VALUE_JSON,
				  .bytes = tg_buf_str(&column->text) };
}

static int tg_trino_read_row(struct tg_trino_shape *shape,
			     const struct tg_json *row, struct tg_error *error)
{
	struct tg_json_iter cells;
	unsigned int count = 0;
	struct tg_json cell;

	if (row->type != TG_JSON_ARRAY)
		return tg_sql_fail(error, "58004", "a row is not an array");
	cells = tg_json_members(row);
	for (; count < shape->count && tg_json_next(&cells, NULL, &cell);
	     count++) {
		struct tg_trino_column *column = &shape->columns[count];

		shape->values[count] = tg_trino_cell(column, &cell,
						     &shape->scratch);
		if (column->text.failed || shape->scratch.failed)
			return tg_sql_fail(error, "57011", "out of memory");
	}
	if (!count || count < shape->count || tg_json_next(&cells, NULL, &cell))
		return tg_sql_fail(error, "58004",
				   "a row does not fit the result's columns");
	return 0;
}

int tg_trino_pour(struct tg_trino_shape *shape, const struct tg_json *data,
		  struct tg_sink *sink, struct tg_error *error)
{
	struct tg_json_iter rows = tg_json_members(data);
	struct tg_json row;
	int err = 0;

	while (!err && tg_json_next(&rows, NULL, &row)) {
		err = tg_trino_read_row(shape, &row, error);
		if (!err)
			err = sink->row(sink, shape->values, error);
	}
	return err;
}
