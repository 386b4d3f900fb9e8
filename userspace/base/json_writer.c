// SPDX-License-Identifier: MIT
#include "base/json_writer.h"

#include <math.h>

#include "base/json_scan.h"
#include "base/number.h"

/* Writes the character that starts text; returns the bytes that it took. */
static size_t tg_json_special(struct tg_buf *out, struct tg_str text)
{
	static const char values[] = TG_JSON_ESCAPE_VALUES;
	const unsigned char byte = (unsigned char)text.data[0];
	const char *known;

	if (byte >= 0x80) {
		text.len = tg_utf8_char_len(text);
		tg_buf_add(out, text.len ? text : TG_STR("\xef\xbf\xbd"));
		return TG_MAX(text.len, 1);
	}
	known = memchr(values, byte, sizeof(values) - 1);
	if (known) {
		tg_buf_add_char(out, '\\');
		tg_buf_add_char(out, TG_JSON_ESCAPE_LETTERS[known - values]);
	} else {
		tg_buf_printf(out, "\\u%04x", byte);
	}
	return 1;
}

void tg_json_quote(struct tg_buf *out, struct tg_str text)
{
	tg_buf_add_char(out, '"');
	while (text.len) {
		size_t len = tg_json_plain_len(text.data, text.len);

		if (len)
			tg_buf_add(out, (struct tg_str){ text.data, len });
		else
			len = tg_json_special(out, text);
		text.data += len;
		text.len -= len;
	}
	tg_buf_add_char(out, '"');
}

char *tg_json_put_double(char *out, double value)
{
	if (isfinite(value))
		return tg_put_double(out, value);
	if (isnan(value))
		return stpcpy(out, "null");
	return stpcpy(out, value < 0 ? "-9e999" : "9e999");
}

static void tg_json_start(struct tg_buf *out, const char *key)
{
	if (out->len && !strchr("{[:\n", out->data[out->len - 1]))
		tg_buf_add_char(out, ',');
	if (key) {
		tg_json_quote(out, tg_str(key));
		tg_buf_add_char(out, ':');
	}
}

void tg_json_raw(struct tg_buf *out, const char *key, struct tg_str json)
{
	tg_json_start(out, key);
	tg_buf_add(out, json);
}

void tg_json_open_object(struct tg_buf *out, const char *key)
{
	tg_json_raw(out, key, TG_STR("{"));
}

void tg_json_close_object(struct tg_buf *out)
{
	tg_buf_add_char(out, '}');
}

void tg_json_open_array(struct tg_buf *out, const char *key)
{
	tg_json_raw(out, key, TG_STR("["));
}

void tg_json_close_array(struct tg_buf *out)
{
	tg_buf_add_char(out, ']');
}

void tg_json_null(struct tg_buf *out, const char *key)
{
	tg_json_raw(out, key, TG_STR("null"));
}

void tg_json_bool(struct tg_buf *out, const char *key, bool value)
{
	tg_json_raw(out, key, value ? TG_STR("true") : TG_STR("false"));
}

static void tg_json_number(struct tg_buf *out, const char *key,
			   const char *start, const char *end)
{
	tg_json_raw(out, key, (struct tg_str){ start, (size_t)(end - start) });
}

void tg_json_int(struct tg_buf *out, const char *key, int64_t value)
{
	char text[TG_NUMBER_ROOM];

	tg_json_number(out, key, text, tg_put_int(text, value));
}

void tg_json_uint(struct tg_buf *out, const char *key, uint64_t value)
{
	char text[TG_NUMBER_ROOM];

	tg_json_number(out, key, text, tg_put_uint(text, value));
}

void tg_json_double(struct tg_buf *out, const char *key, double value)
{
	char text[TG_NUMBER_ROOM];

	tg_json_number(out, key, text, tg_json_put_double(text, value));
}

void tg_json_str(struct tg_buf *out, const char *key, struct tg_str value)
{
	tg_json_start(out, key);
	tg_json_quote(out, value);
}

void tg_json_string(struct tg_buf *out, const char *key, const char *value)
{
	if (value)
		tg_json_str(out, key, tg_str(value));
	else
		tg_json_null(out, key);
}
