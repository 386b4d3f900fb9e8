// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "base/json_writer.h"
#include "daemon/service/schema.h"

#define TG_SCHEMA_MAX_DIGITS 38

static const struct tg_schema_type {
	const char *sql;
	const char *json;  /* NULL: any */
	const char *rules; /* more members */
} tg_schema_types[] = {
	[TG_SQL_ANY] = { "ANY", NULL,
			 "\"type\":[\"null\",\"boolean\",\"number\",\"string\"]" },
	[TG_SQL_BOOLEAN] = { "BOOLEAN", "boolean" },
	[TG_SQL_SMALLINT] = { "SMALLINT", "integer",
			      "\"multipleOf\":1,\"minimum\":-32768,\"maximum\":32767" },
	[TG_SQL_INTEGER] = { "INTEGER", "integer",
			     "\"multipleOf\":1,\"minimum\":-2147483648,\"maximum\":2147483647" },
	[TG_SQL_BIGINT] = { "BIGINT", "integer",
			    "\"multipleOf\":1,\"minimum\":-9223372036854775808,\"maximum\":9223372036854775807" },
	[TG_SQL_DECIMAL] = { "DECIMAL", "number" },
	[TG_SQL_DOUBLE] = { "DOUBLE", "number" },
	[TG_SQL_CHAR] = { "CHAR", "string" },
	[TG_SQL_VARCHAR] = { "VARCHAR", "string" },
	[TG_SQL_DATE] = { "DATE yyyy-[m]m-[d]d", "string",
			  "\"minLength\":8,\"maxLength\":10,\"pattern\":\"^[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}$\"" },
	[TG_SQL_TIME] = { "TIME", "string" },
	[TG_SQL_TIMESTAMP] = { "TIMESTAMP", "string" },
	[TG_SQL_BLOB] = { "BLOB in base64", "string" },
	[TG_SQL_JSON] = { "JSON" },
};

static void tg_schema_decimal(struct tg_buf *out, const struct tg_field *field)
{
	static const char nines[] = "99999999999999999999999999999999999999";
	const int scale = field->scale, whole = (int)field->length - scale;

	if (field->length > TG_SCHEMA_MAX_DIGITS || whole < 0)
		return;
	tg_buf_printf(out, ",\"multipleOf\":%s%0*d", scale ? "0." : "", scale,
		      1);
	for (int sign = 0; sign < 2; sign++)
		tg_buf_printf(out, ",%s%s%.*s%s%.*s",
			      sign ? "\"maximum\":" : "\"minimum\":-",
			      whole ? "" : "0", whole, nines, scale ? "." : "",
			      scale, nines);
}

static void tg_schema_field(struct tg_buf *out, const char *name,
			    const struct tg_field *field)
{
	const struct tg_schema_type *type = &tg_schema_types[field->type];
	const bool text = field->type == TG_SQL_CHAR ||
			  field->type == TG_SQL_VARCHAR;
	char sizes[32] = "";

	tg_json_open_object(out, name);
	if (type->json && field->not_null)
		tg_json_string(out, "type", type->json);
	else if (type->json)
		tg_buf_printf(out, "\"type\":[\"null\",\"%s\"]", type->json);
	if (type->rules)
		tg_json_raw(out, NULL, tg_str(type->rules));

	if (text && field->length) {
		tg_json_uint(out, "maxLength", field->length);
		snprintf(sizes, sizeof(sizes), "(%u)", field->length);
	} else if (field->type == TG_SQL_DECIMAL && field->length) {
		tg_schema_decimal(out, field);
		snprintf(sizes, sizeof(sizes), "(%u,%u)", field->length,
			 field->scale);
	}
	tg_json_raw(out, "description", TG_STR(""));
	tg_buf_printf(out, "\"%s%s%s\"", field->not_null ? "" : "Nullable ",
		      type->sql, sizes);
	tg_json_close_object(out);
}

/* An object's members, which are all required. */
struct tg_schema_object {
	struct tg_buf *out;
	struct tg_buf required;
};

static struct tg_schema_object tg_schema_begin(struct tg_buf *out)
{
	tg_json_string(out, "type", "object");
	tg_json_open_object(out, "properties");
	return (struct tg_schema_object){ .out = out };
}

/* Returns name. */
static const char *tg_schema_require(struct tg_schema_object *object,
				     const char *name)
{
	tg_json_string(&object->required, NULL, name);
	return name;
}

static void tg_schema_end(struct tg_schema_object *object)
{
	tg_json_close_object(object->out);
	/* Draft 4 forbids an empty list. */
	if (object->required.len) {
		tg_json_open_array(object->out, "required");
		tg_buf_add(object->out, tg_buf_str(&object->required));
		tg_json_close_array(object->out);
	}
	object->out->failed |= object->required.failed;
	tg_buf_free(&object->required);
}

/* The parameters that do not go in this one direction. */
static void tg_schema_params(struct tg_buf *out,
			     const struct tg_package *package,
			     enum tg_direction except)
{
	struct tg_schema_object object = tg_schema_begin(out);

	for (unsigned int i = 0; i < package->template.count; i++) {
		const struct tg_marker *marker = &package->template.markers[i];
		const struct tg_field *field = &package->statement->params[i];

		if (marker->name.len && marker->first == i &&
		    field->direction != except)
			tg_schema_field(out,
					tg_schema_require(&object,
							  marker->name.data),
					field);
	}
	tg_schema_end(&object);
}

static void tg_schema_describe(struct tg_buf *out, const char *service,
			       const char *message)
{
	struct tg_buf text = { 0 };

	tg_buf_printf(&text, "Service %s invocation HTTP %s body", service,
		      message);
	tg_json_str(out, "description", tg_buf_str(&text));
	tg_buf_free(&text);
}

void tg_schema_request(struct tg_buf *out, const char *service,
		       const struct tg_package *package)
{
	tg_schema_params(out, package, TG_PARAM_OUT);
	tg_schema_describe(out, service, "request");
}

static void tg_schema_rows(struct tg_buf *out,
			   const struct tg_statement *statement)
{
	struct tg_schema_object row;

	tg_json_string(out, "type", "array");
	tg_json_open_object(out, "items");
	tg_json_string(out, "description", "ResultSet Row");
	row = tg_schema_begin(out);
	for (unsigned int i = 0; i < statement->column_count; i++)
		tg_schema_field(out,
				tg_schema_require(&row,
						  statement->columns[i].name),
				&statement->columns[i]);
	tg_schema_end(&row);
	tg_json_close_object(out);
}

static void tg_schema_results(struct tg_schema_object *reply,
			      const struct tg_package *package)
{
	const struct tg_statement *statement = package->statement;
	const enum tg_verb verb = package->template.verb;
	struct tg_buf *out = reply->out;

	if (verb == TG_VERB_CALL) {
		tg_json_open_object(
			out, tg_schema_require(reply, "Output Parameters"));
		tg_schema_params(out, package, TG_PARAM_IN);
		tg_json_close_object(out);
		tg_json_raw(
			out, "Anonymous ResultSets",
			TG_STR("{\"type\":\"integer\",\"minimum\":0,\"description\":\"Each comes as an array named ResultSet N Output\"}"));
		return;
	}
	if (statement->column_count) {
		tg_json_open_object(out, tg_schema_require(reply,
							   "ResultSet Output"));
		tg_schema_rows(out, statement);
		tg_json_close_object(out);
	}
	if (verb == TG_VERB_CHANGE ||
	    (verb == TG_VERB_WITH && !statement->column_count))
		tg_json_raw(
			out, tg_schema_require(reply, "Update Count"),
			TG_STR("{\"type\":\"integer\",\"multipleOf\":1,\"minimum\":0,\"description\":\"Rows changed\"}"));
}

void tg_schema_response(struct tg_buf *out, const char *service,
			const struct tg_package *package)
{
	struct tg_schema_object reply = tg_schema_begin(out);

	if (package)
		tg_schema_results(&reply, package);
	tg_json_raw(
		out, tg_schema_require(&reply, "StatusDescription"),
		TG_STR("{\"type\":\"string\",\"description\":\"Service invocation status description\"}"));
	tg_json_raw(
		out, tg_schema_require(&reply, "StatusCode"),
		TG_STR("{\"type\":\"integer\",\"multipleOf\":1,\"minimum\":100,\"maximum\":600,\"description\":\"Service invocation HTTP status code\"}"));
	tg_schema_end(&reply);
	tg_schema_describe(out, service, "response");
}
