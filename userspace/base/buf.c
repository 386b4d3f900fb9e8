// SPDX-License-Identifier: MIT
#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define TG_BUF_FIRST_SIZE 128

char *tg_buf_grow(struct tg_buf *buf, size_t room)
{
	size_t size = TG_MAX(buf->size * 2, TG_BUF_FIRST_SIZE);
	char *data = NULL;

	if (!buf->failed && room < PTRDIFF_MAX - buf->len) {
		size = TG_MAX(size, buf->len + room + 1);
		data = realloc(buf->data, size);
	}
	if (!data) {
		buf->failed = true;
		return NULL;
	}
	buf->data = data;
	buf->size = size;
	return data + buf->len;
}

void tg_buf_printf(struct tg_buf *buf, const char *format, ...)
{
	va_list args;
	char *end;
	int len;

	va_start(args, format);
	len = vsnprintf(NULL, 0, format, args);
	va_end(args);

	end = tg_buf_reserve(buf, (size_t)len);
	if (!end)
		return;
	va_start(args, format);
	buf->len += (size_t)vsnprintf(end, (size_t)len + 1, format, args);
	va_end(args);
}

static bool tg_is_control(const unsigned char *bytes)
{
	return bytes[0] < 0x20 || bytes[0] == 0x7f ||
	       (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

void tg_buf_add_printable(struct tg_buf *buf, struct tg_str text)
{
	while (text.len) {
		const unsigned char *bytes = (const unsigned char *)text.data;
		size_t len = tg_utf8_char_len(text);

		if (len && !tg_is_control(bytes)) {
			tg_buf_add(buf, (struct tg_str){ text.data, len });
		} else {
			tg_buf_printf(buf, "\\x%02x", bytes[0]);
			len = 1;
		}
		text.data += len;
		text.len -= len;
	}
}

void tg_buf_add_quoted(struct tg_buf *buf, struct tg_str text, char quote)
{
	tg_buf_add_char(buf, quote);
	for (size_t i = 0; i < text.len; i++) {
		if (text.data[i] == quote)
			tg_buf_add_char(buf, quote);
		tg_buf_add_char(buf, text.data[i]);
	}
	tg_buf_add_char(buf, quote);
}

const char *tg_buf_cstr(struct tg_buf *buf)
{
	char *end = tg_buf_reserve(buf, 0);

	if (!end)
		return "";
	*end = '\0';
	return buf->data;
}

void tg_buf_reset(struct tg_buf *buf, size_t keep)
{
	if (buf->size > keep)
		tg_buf_free(buf);
	buf->len = 0;
	buf->failed = false;
}

void tg_buf_free(struct tg_buf *buf)
{
	free(buf->data);
	*buf = (struct tg_buf){ 0 };
}
