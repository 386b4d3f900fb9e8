// SPDX-License-Identifier: GPL-2.0-only
#include "lib/judge.h"

#include "base/json_writer.h"

void rewrite_json(struct tg_buf *out, const char *key,
		  const struct tg_json *value)
{
	const bool object = value->type == TG_JSON_OBJECT;
	struct tg_json name, member;
	struct tg_buf text = { 0 };
	struct tg_json_iter iter;

	if (value->type == TG_JSON_STRING) {
		tg_json_unescape(&text, value);
		tg_json_str(out, key, tg_buf_str(&text));
	} else if (!object && value->type != TG_JSON_ARRAY) {
		tg_json_raw(out, key, value->text);
	} else {
		(object ? tg_json_open_object : tg_json_open_array)(out, key);
		iter = tg_json_members(value);
		while (tg_json_next(&iter, object ? &name : NULL, &member)) {
			text.len = 0;
			if (object)
				tg_json_unescape(&text, &name);
			rewrite_json(out, object ? tg_buf_cstr(&text) : NULL,
				     &member);
		}
		(object ? tg_json_close_object : tg_json_close_array)(out);
	}
	tg_buf_free(&text);
}

json_t *judge(struct tg_str text, json_error_t *error)
{
	return json_loadb(text.data, text.len,
			  JSON_DECODE_ANY | JSON_ALLOW_NUL |
				  JSON_DECODE_INT_AS_REAL,
			  error);
}

bool judge_is_past_its_limits(const json_error_t *error)
{
	return json_error_code(error) == json_error_numeric_overflow ||
	       json_error_code(error) == json_error_null_byte_in_key;
}
