// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/base64.h"
#include "base/json_writer.h"
#include "base/number.h"
#include "base/units.h"
#include "daemon/service/result.h"

/* Most keys are this short, and a copy of a fixed size is a single move. */
#define TG_SHORT_KEY 16

struct tg_layout_column {
	char *name;
	struct tg_buf key; /* with the comma before it and the colon after it */
};

static struct tg_result *tg_result(struct tg_sink *sink)
{
	return tg_container_of(sink, struct tg_result, sink);
}

int tg_columns_check(const struct tg_field *columns, unsigned int count,
		     struct tg_error *error)
{
	for (unsigned int i = 0; i < count; i++)
		for (unsigned int j = 0; j < i; j++)
			if (strcmp(columns[i].name, columns[j].name) == 0)
				return tg_sql_fail(
					error, "42702",
					"two columns are named %s; rename one with AS",
					columns[i].name);
	return 0;
}

void tg_layout_free(struct tg_layout *layout)
{
	for (unsigned int i = 0; i < layout->count; i++) {
		free(layout->columns[i].name);
		tg_buf_free(&layout->columns[i].key);
	}
	free(layout->columns);
	*layout = (struct tg_layout){ 0 };
}

static bool tg_layout_fits(const struct tg_layout *layout,
			   const struct tg_field *columns, unsigned int count)
{
	if (layout->count != count)
		return false;
	for (unsigned int i = 0; i < count; i++)
		if (strcmp(layout->columns[i].name, columns[i].name) != 0)
			return false;
	return true;
}

static int tg_layout_build(struct tg_layout *layout,
			   const struct tg_field *columns, unsigned int count,
			   bool keyed, struct tg_error *error)
{
	const int err = keyed ? tg_columns_check(columns, count, error) : 0;

	tg_layout_free(layout);
	if (err)
		return err;
	layout->columns = tg_zalloc((count + 1) * sizeof(*layout->columns));
	for (unsigned int i = 0; i < count; i++) {
		struct tg_layout_column *column = &layout->columns[i];

		layout->count++;
		column->name = tg_str_dup(tg_str(columns[i].name));
		if (i)
			tg_buf_add_char(&column->key, ',');
		if (keyed) {
			tg_json_quote(&column->key, tg_str(column->name));
			tg_buf_add_char(&column->key, ':');
		}
		if (!tg_buf_reserve(&column->key, TG_SHORT_KEY)) {
			tg_layout_free(layout);
			return tg_fail(error, -ENOMEM, "no memory for a name");
		}
	}
	return 0;
}

/* An engine that stores DECIMAL(9,2) as a binary number forgets the zeroes. */
static char *tg_put_scale(const char *start, char *end, unsigned int scale)
{
	const char *point = memchr(start, '.', end - start);
	size_t digits = point ? end - point - 1 : 0;

	if (memchr(start, 'e', end - start) || *start == 'n')
		return end;
	if (!point)
		*end++ = '.';
	for (; digits < scale; digits++)
		*end++ = '0';
	return end;
}

static void tg_result_add_number(struct tg_buf *out,
				 const struct tg_value *value,
				 const struct tg_field *field)
{
	char *start = tg_buf_reserve(out, TG_NUMBER_ROOM + 1 + field->scale);
	char *end;

	if (!start)
		return;
	end = value->type == TG_VALUE_INT ?
		      tg_put_int(start, value->integer) :
		      tg_json_put_double(start, value->real);
	if (field->scale && field->type == TG_SQL_DECIMAL)
		end = tg_put_scale(start, end, field->scale);
	out->len += end - start;
}

static void tg_result_add_value(struct tg_buf *out,
				const struct tg_value *value,
				const struct tg_field *field)
{
	switch (value->type) {
	case TG_VALUE_NULL:
		tg_buf_add(out, TG_STR("null"));
		break;
	case TG_VALUE_BOOL:
		tg_buf_add(out,
			   value->integer ? TG_STR("true") : TG_STR("false"));
		break;
	case TG_VALUE_INT:
	case TG_VALUE_REAL:
		tg_result_add_number(out, value, field);
		break;
	case TG_VALUE_NUMBER:
	case TG_VALUE_JSON:
		tg_buf_add(out, value->bytes);
		break;
	case TG_VALUE_TEXT:
		tg_json_quote(out, value->bytes);
		break;
	case TG_VALUE_BYTES:
		tg_buf_add_char(out, '"');
		tg_base64_encode(out, value->bytes);
		tg_buf_add_char(out, '"');
		break;
	}
}

static void tg_result_add_key(struct tg_buf *out, const struct tg_buf *key)
{
	char *end = tg_buf_reserve(out, key->len + TG_SHORT_KEY);

	if (!end)
		return;
	if (key->len <= TG_SHORT_KEY)
		memcpy(end, key->data, TG_SHORT_KEY);
	else
		memcpy(end, key->data, key->len);
	out->len += key->len;
}

/* Checked as the rows come, so that a change is still rolled back. */
static int tg_result_settle(struct tg_result *result, struct tg_error *error)
{
	const struct tg_buf *tail = &result->spool.tail;

	if (result->max_bytes &&
	    tg_spool_len(&result->spool) > result->max_bytes)
		return tg_sql_fail(error, "57011",
				   "the result is larger than its limit of %s",
				   tg_format_size(result->max_bytes).text);
	if (tail->len > TG_SPOOL_MEMORY || tail->failed)
		return tg_spool_spill(&result->spool, result->space, error);
	return 0;
}

static int tg_result_row(struct tg_sink *sink, const struct tg_value *values,
			 struct tg_error *error)
{
	struct tg_result *result = tg_result(sink);
	const struct tg_layout *layout = result->layout;
	const bool array = result->form == TG_RESULT_ARRAYS;
	struct tg_buf *out = &result->spool.tail;

	(array ? tg_json_open_array : tg_json_open_object)(out, NULL);
	for (unsigned int i = 0; i < layout->count; i++) {
		tg_result_add_key(out, &layout->columns[i].key);
		tg_result_add_value(out, &values[i], &result->columns[i]);
	}
	tg_buf_add_char(out, array ? ']' : '}');
	return tg_result_settle(result, error);
}

static void tg_result_end_set(struct tg_result *result)
{
	if (result->in_set)
		tg_json_close_array(&result->spool.tail);
	result->in_set = false;
}

static void tg_result_open_set(struct tg_result *result)
{
	struct tg_buf *out = &result->spool.tail;

	if (result->form != TG_RESULT_SERVICE) {
		tg_json_open_array(out, "columns");
		for (unsigned int i = 0; i < result->layout->count; i++)
			tg_json_string(out, NULL, result->columns[i].name);
		tg_json_close_array(out);
		tg_json_open_array(out, "rows");
	} else if (result->template->verb == TG_VERB_CALL) {
		tg_buf_printf(out, "%s\"ResultSet %u Output\":[",
			      tg_spool_len(&result->spool) > 1 ? "," : "",
			      result->sets);
	} else {
		tg_buf_add(out, TG_STR("\"ResultSet Output\":["));
	}
	result->in_set = true;
}

static int tg_result_begin(struct tg_sink *sink, const struct tg_field *columns,
			   unsigned int count, struct tg_error *error)
{
	struct tg_result *result = tg_result(sink);
	int err = 0;

	if (result->sets++ &&
	    !(result->template && result->template->verb == TG_VERB_CALL))
		return tg_sql_fail(
			error, "21000",
			"only one of the statements may return rows");
	if (!tg_layout_fits(result->layout, columns, count))
		err = tg_layout_build(result->layout, columns, count,
				      result->form != TG_RESULT_ARRAYS, error);
	if (err)
		return err;
	result->columns = columns;
	tg_result_end_set(result);
	tg_result_open_set(result);
	return 0;
}

static int tg_result_outputs(struct tg_sink *sink,
			     const struct tg_value *values,
			     struct tg_error *error)
{
	struct tg_result *result = tg_result(sink);
	const struct tg_template *template = result->template;
	struct tg_buf *out = &result->spool.tail;

	tg_result_end_set(result);
	tg_json_open_object(out, "Output Parameters");
	for (unsigned int i = 0; i < template->count; i++) {
		const struct tg_field *field = &result->statement->params[i];

		if (field->direction == TG_PARAM_IN)
			continue;
		tg_json_raw(out, template->markers[i].name.data, TG_STR(""));
		tg_result_add_value(out, &values[i], field);
	}
	tg_json_close_object(out);
	return tg_result_settle(result, error);
}

static void tg_result_rewind(struct tg_sink *sink)
{
	struct tg_result *result = tg_result(sink);

	tg_spool_reset(&result->spool, TG_SPOOL_MEMORY);
	tg_buf_add_char(&result->spool.tail, '{');
	result->sets = 0;
	result->in_set = false;
}

void tg_result_start(struct tg_result *result, struct tg_run *run,
		     const struct tg_template *template,
		     struct tg_layout *layout)
{
	result->sink = (struct tg_sink){ .begin = tg_result_begin,
					 .row = tg_result_row,
					 .outputs = tg_result_outputs,
					 .rewind = tg_result_rewind };
	result->template = template;
	result->statement = run->statement;
	result->layout = layout;
	tg_result_rewind(&result->sink);
	run->sink = &result->sink;
	run->changes = -1;
}

int tg_result_finish(struct tg_result *result, struct tg_run *run)
{
	const bool service = result->form == TG_RESULT_SERVICE;
	struct tg_buf *out = &result->spool.tail;

	tg_result_end_set(result);
	if (run->changes >= 0)
		tg_json_int(out, service ? "Update Count" : "changes",
			    run->changes);
	if (service) {
		if (tg_spool_len(&result->spool) > 1)
			tg_buf_add_char(out, ',');
		tg_buf_add(
			out,
			TG_STR("\"StatusCode\":200,\"StatusDescription\":\"Execution Successful\""));
	}
	tg_json_close_object(out);
	return out->failed ?
		       tg_fail(&run->error, -ENOMEM,
			       "the statement ran, but there is no memory for its reply") :
		       0;
}
