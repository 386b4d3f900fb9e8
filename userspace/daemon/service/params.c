// SPDX-License-Identifier: MIT
#include "base/base64.h"
#include "daemon/service/params.h"

/* No parameter has this type, so it marks one that has not been given. */
#define TG_VALUE_MISSING TG_VALUE_INT

/* scratch has room for all there is, so what it holds never moves. */
static struct tg_str tg_params_text(struct tg_buf *scratch,
				    const struct tg_json *string)
{
	const size_t start = scratch->len;

	if (!string->escaped)
		return string->text;
	tg_json_unescape(scratch, string);
	return (struct tg_str){ scratch->data + start, scratch->len - start };
}

static const char *tg_params_convert_string(struct tg_buf *scratch,
					    const struct tg_field *field,
					    const struct tg_json *json,
					    struct tg_value *value)
{
	const struct tg_str text = tg_params_text(scratch, json);
	const size_t start = scratch->len;

	if (field->type != TG_SQL_BLOB) {
		*value = (struct tg_value){ TG_VALUE_TEXT, .bytes = text };
		return NULL;
	}
	if (!tg_base64_decode(scratch, text))
		return "is binary, and must be in base64";
	*value = (struct tg_value){ TG_VALUE_BYTES,
				    .bytes = { scratch->data + start,
					       scratch->len - start } };
	return NULL;
}

/* Returns what is wrong with the value, or NULL. */
static const char *tg_params_convert(struct tg_buf *scratch,
				     const struct tg_field *field,
				     const struct tg_json *json,
				     struct tg_value *value)
{
	*value = (struct tg_value){ TG_VALUE_NULL, .bytes = json->text };
	if (json->type == TG_JSON_NULL)
		return NULL;
	if (field->type == TG_SQL_JSON) {
		value->type = TG_VALUE_JSON;
		value->bytes = tg_json_source(json);
		return NULL;
	}

	switch (json->type) {
	case TG_JSON_FALSE:
	case TG_JSON_TRUE:
		value->type = TG_VALUE_BOOL;
		value->integer = json->type == TG_JSON_TRUE;
		return NULL;
	case TG_JSON_NUMBER:
		value->type = TG_VALUE_NUMBER;
		return NULL;
	case TG_JSON_STRING:
		return tg_params_convert_string(scratch, field, json, value);
	default:
		return "must be a string, a number, a boolean or null";
	}
}

/* Keys mostly come in the order of the markers, so look from *next on. */
static const struct tg_marker *
tg_params_find(const struct tg_template *template, struct tg_str name,
	       unsigned int *next)
{
	for (unsigned int i = 0; name.len && i < template->count; i++) {
		const struct tg_marker *marker = &template->markers[*next];

		if (++*next == template->count)
			*next = 0;
		if (tg_str_equal(marker->name, name))
			return &template->markers[marker->first];
	}
	return NULL;
}

static int tg_params_read(struct tg_params *params,
			  const struct tg_template *template,
			  const struct tg_json *body, struct tg_run *run)
{
	struct tg_value *values = (struct tg_value *)params->values.data;
	struct tg_json_iter members = tg_json_members(body);
	struct tg_json key, json;
	unsigned int next = 0;

	while (tg_json_next(&members, &key, &json)) {
		const struct tg_marker *marker = tg_params_find(
			template, tg_params_text(&params->scratch, &key),
			&next);
		const char *fault = "is given twice";

		if (!marker)
			continue;
		if (values[marker->first].type == TG_VALUE_MISSING)
			fault = tg_params_convert(
				&params->scratch,
				&run->statement->params[marker->first], &json,
				&values[marker->first]);
		if (fault)
			return tg_fail(&run->error, -EINVAL,
				       "the parameter %.*s %s",
				       TG_STR_ARG(marker->name), fault);
	}
	return 0;
}

int tg_params_bind(struct tg_params *params, const struct tg_template *template,
		   const struct tg_json *body, const struct tg_str *registers,
		   struct tg_run *run)
{
	struct tg_value *values;
	int err;

	params->scratch.len = 0;
	values = (struct tg_value *)tg_buf_reserve(
		&params->values, template->count * sizeof(*values));
	if (!values ||
	    !tg_buf_reserve(&params->scratch, 2 * body->text.len + 4))
		return tg_fail(&run->error, -ENOMEM,
			       "no memory for the parameters");

	for (unsigned int i = 0; i < template->count; i++)
		values[i].type = TG_VALUE_MISSING;
	err = tg_params_read(params, template, body, run);

	for (unsigned int i = 0; !err && i < template->count; i++) {
		const struct tg_marker *marker = &template->markers[i];

		if (marker->special != TG_REGISTERS)
			values[i] = (struct tg_value){
				TG_VALUE_TEXT,
				.bytes = registers[marker->special]
			};
		else if (values[marker->first].type != TG_VALUE_MISSING)
			values[i] = values[marker->first];
		else if (run->statement->params[i].direction == TG_PARAM_OUT)
			values[i].type = TG_VALUE_NULL;
		else
			err = tg_fail(&run->error, -EINVAL,
				      "the parameter %.*s is missing",
				      TG_STR_ARG(marker->name));
	}
	run->params = values;
	return err;
}

void tg_params_reset(struct tg_params *params, size_t keep)
{
	tg_buf_reset(&params->values, keep);
	tg_buf_reset(&params->scratch, keep);
}
