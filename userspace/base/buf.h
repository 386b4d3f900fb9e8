/* SPDX-License-Identifier: MIT */
#ifndef TG_BUF_H
#define TG_BUF_H

#include "base/str.h"

/*
 * Bytes that grow at the end. All zeroes is an empty buffer. When memory runs
 * out, failed is set and stays set, so a writer checks once, when it is done.
 */
struct tg_buf {
	char *data;
	size_t len;
	size_t size;
	bool failed;
};

char *tg_buf_grow(struct tg_buf *buf, size_t room);

/* Where room more bytes can be written, or NULL. The caller advances len. */
static inline char *tg_buf_reserve(struct tg_buf *buf, size_t room)
{
	if (tg_unlikely(buf->size - buf->len <= room))
		return tg_buf_grow(buf, room);
	return buf->data + buf->len;
}

static inline void tg_buf_add(struct tg_buf *buf, struct tg_str str)
{
	char *end = tg_buf_reserve(buf, str.len);

	if (end && str.len) {
		memcpy(end, str.data, str.len);
		buf->len += str.len;
	}
}

static inline void tg_buf_add_char(struct tg_buf *buf, char c)
{
	tg_buf_add(buf, (struct tg_str){ &c, 1 });
}

static inline struct tg_str tg_buf_str(const struct tg_buf *buf)
{
	return (struct tg_str){ buf->data ? buf->data : "", buf->len };
}

void tg_buf_printf(struct tg_buf *buf, const char *format, ...) tg_printf(2, 3);

/* Adds text between two quotes, with any quote in it doubled, as SQL and CSV do. */
void tg_buf_add_quoted(struct tg_buf *buf, struct tg_str text, char quote);

/*
 * Adds users' text for a terminal or a log: control characters and bytes that
 * are not UTF-8 become \xNN.
 */
void tg_buf_add_printable(struct tg_buf *buf, struct tg_str text);

/* The contents with a NUL after them, until the next change. */
const char *tg_buf_cstr(struct tg_buf *buf);

/* Empties the buffer; keeps its memory if that is at most keep bytes. */
void tg_buf_reset(struct tg_buf *buf, size_t keep);

/* Leaves an empty buffer, which may be used again. */
void tg_buf_free(struct tg_buf *buf);

#endif /* TG_BUF_H */
