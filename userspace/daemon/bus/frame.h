/* SPDX-License-Identifier: MIT */
/*
 * What linked servers send each other, after a handshake in lines of text.
 * PING and PONG stay lines; all else is a frame, whose first byte is no letter.
 *
 *	frame	type:1 length:4, and that many bytes
 *	routed	origin:8 stop... contents
 *	stop	server:8 number:8 below:1 fresh:1
 *	text	length:2, and that many bytes
 *
 * Numbers are little-endian. The stops are a tree, depth first, whose root is
 * the server that receives the frame. The contents of each type are described
 * where they are written.
 */
#ifndef TG_BUS_FRAME_H
#define TG_BUS_FRAME_H

#include <endian.h>

#include "base/buf.h"

#define TG_LINK_VERSION 1

#define TG_FRAME_HEAD 5
#define TG_MAX_FRAME ((size_t)80 * 1024 * 1024)

enum tg_frame_type {
	TG_FRAME_ADVERT = 1, /* for the neighbour; the others are routed */
	TG_FRAME_MESSAGE,
	TG_FRAME_MARK,
	TG_FRAME_ECHO,
	TG_FRAME_CHANGES,
	TG_FRAME_ASK,
	TG_FRAME_PAGE,
	TG_FRAME_POLL,
	TG_FRAME_ROWS,
	TG_FRAME_TYPES,
};

/* Past the end, it gives zeroes and sets bad, so a caller checks once. */
struct tg_reader {
	struct tg_str rest;
	bool bad;
};

static inline struct tg_str tg_read_bytes(struct tg_reader *reader, size_t len)
{
	const char *start = reader->rest.data;

	if (tg_unlikely(len > reader->rest.len)) {
		reader->bad = true;
		return TG_STR("");
	}
	reader->rest.data += len;
	reader->rest.len -= len;
	return (struct tg_str){ start, len };
}

static inline uint64_t tg_get_number(const char *at, size_t size)
{
	uint64_t number = 0;

	memcpy(&number, at, size);
	return le64toh(number);
}

static inline uint64_t tg_read_number(struct tg_reader *reader, size_t size)
{
	const struct tg_str bytes = tg_read_bytes(reader, size);

	return bytes.len ? tg_get_number(bytes.data, size) : 0;
}

static inline struct tg_str tg_read_text(struct tg_reader *reader)
{
	return tg_read_bytes(reader, tg_read_number(reader, 2));
}

static inline char *tg_put_number(char *at, uint64_t number, size_t size)
{
	number = htole64(number);
	return (char *)memcpy(at, &number, size) + size;
}

static inline void tg_write_number(struct tg_buf *out, uint64_t number,
				   size_t size)
{
	char *at = tg_buf_reserve(out, size);

	if (at)
		out->len = tg_put_number(at, number, size) - out->data;
}

static inline void tg_write_text(struct tg_buf *out, struct tg_str text)
{
	tg_write_number(out, text.len, 2);
	tg_buf_add(out, text);
}

#endif /* TG_BUS_FRAME_H */
