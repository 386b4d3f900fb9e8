// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "daemon/bus/protocol.h"

#define TG_MAX_DIGITS 18

static bool tg_is_blank(char c)
{
	return c <= ' ' && (c == ' ' || c == '\t' || c == '\r');
}

static inline const char *tg_word_end(const char *at, const char *end)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	uint64_t word;

	/* Eight at a time, while none is as low as a space. */
	for (; end - at >= 8; at += 8) {
		memcpy(&word, at, 8);
		if ((word - ones * 0x21) & ~word & ones * 0x80)
			break;
	}
	while (at < end && !tg_is_blank(*at))
		at++;
	return at;
}

/* Takes the next word off the line; it is empty after the last. */
static __always_inline struct tg_str tg_take_word(struct tg_str *line)
{
	const char *start = line->data, *const end = start + line->len;

	while (start < end && tg_is_blank(*start))
		start++;
	line->data = tg_word_end(start, end);
	line->len = end - line->data;
	return (struct tg_str){ start, line->data - start };
}

static inline bool tg_parse_number(struct tg_str text, uint64_t *number)
{
	uint64_t value = 0;

	for (size_t i = 0; i < text.len; i++) {
		if (text.data[i] < '0' || text.data[i] > '9')
			return false;
		value = value * 10 + (text.data[i] - '0');
	}
	*number = value;
	return text.len && text.len <= TG_MAX_DIGITS;
}

/* Takes the last word off the line, as a number. */
static __always_inline bool tg_take_size(struct tg_str *line, uint64_t *size)
{
	const char *end = line->data + line->len, *start;

	while (end > line->data && tg_is_blank(end[-1]))
		end--;
	for (start = end; start > line->data && !tg_is_blank(start[-1]);)
		start--;
	line->len = start - line->data;
	return tg_parse_number((struct tg_str){ start, end - start }, size);
}

struct tg_str tg_line_trim(struct tg_str line)
{
	while (line.len && tg_is_blank(line.data[line.len - 1]))
		line.len--;
	return line;
}

bool tg_is_one_word(struct tg_str text)
{
	const char *end = text.data + text.len;

	return tg_word_end(text.data, end) == end;
}

bool tg_line_take_size(struct tg_str *line, uint64_t *size)
{
	const bool good = tg_take_size(line, size);

	*line = tg_line_trim(*line);
	return good;
}

/* SUBJECT [REPLY] [HEADER_SIZE] SIZE */
static inline bool tg_parse_pub(struct tg_op *op, struct tg_str line)
{
	op->header_size = 0;
	if (!tg_take_size(&line, &op->size) ||
	    (op->verb == TG_OP_HPUB && !tg_take_size(&line, &op->header_size)))
		return false;
	op->subject = tg_take_word(&line);
	op->reply = tg_take_word(&line);
	return op->subject.len && !tg_take_word(&line).len &&
	       op->header_size <= op->size;
}

/* SUBJECT [QUEUE] SID */
static bool tg_parse_sub(struct tg_op *op, struct tg_str line)
{
	op->subject = tg_take_word(&line);
	op->queue = tg_take_word(&line);
	op->sid = tg_take_word(&line);
	if (!op->sid.len) {
		op->sid = op->queue;
		op->queue.len = 0;
	}
	return op->sid.len && !tg_take_word(&line).len;
}

/* SID [LIMIT]; nats-server takes a limit that is no number for none. */
static bool tg_parse_unsub(struct tg_op *op, struct tg_str line)
{
	op->sid = tg_take_word(&line);
	if (!tg_parse_number(tg_take_word(&line), &op->limit))
		op->limit = 0;
	return op->sid.len && !tg_take_word(&line).len;
}

/* Takes the verb, which is letters in either case, off the line. */
static enum tg_op_verb tg_take_verb(struct tg_str *line)
{
	static const char names[][8] = {
		[TG_OP_PUB] = "pub",	     [TG_OP_HPUB] = "hpub",
		[TG_OP_SUB] = "sub",	     [TG_OP_UNSUB] = "unsub",
		[TG_OP_PING] = "ping",	     [TG_OP_PONG] = "pong",
		[TG_OP_CONNECT] = "connect",
	};

	if (line->len > 4 && memcmp(line->data, "PUB ", 4) == 0) {
		*line = (struct tg_str){ line->data + 4, line->len - 4 };
		return TG_OP_PUB;
	}
	for (enum tg_op_verb verb = 0; verb < TG_ARRAY_SIZE(names); verb++) {
		const char *name = names[verb];
		size_t len = 0;

		while (len < line->len && (line->data[len] | 0x20) == name[len])
			len++;
		if (name[len])
			continue;
		line->data += len;
		line->len -= len;
		if (verb < TG_OP_PING &&
		    (!line->len || !tg_is_blank(line->data[0])))
			break;
		return verb;
	}
	return TG_OP_UNKNOWN;
}

static bool tg_parse_args(struct tg_op *op, struct tg_str line)
{
	switch (op->verb) {
	case TG_OP_PUB:
	case TG_OP_HPUB:
		return tg_parse_pub(op, line);
	case TG_OP_SUB:
		return tg_parse_sub(op, line);
	case TG_OP_UNSUB:
		return tg_parse_unsub(op, line);
	default:
		op->options = line;
		return true;
	}
}

size_t tg_op_parse(struct tg_str input, struct tg_op *op)
{
	const size_t most = TG_MAX_CONTROL_LINE + strlen("\r\n");
	const char *end = memchr(input.data, '\n', TG_MIN(input.len, most));
	struct tg_str line = input;

	if (!end) {
		op->verb = TG_OP_TOO_LONG;
		return input.len < most ? 0 : most;
	}
	line.len = end - input.data;
	if (line.len && end[-1] == '\r')
		line.len--;
	op->verb = tg_take_verb(&line);
	if (!tg_parse_args(op, line))
		op->verb = TG_OP_MALFORMED;
	return end + 1 - input.data;
}

bool tg_is_error_line(struct tg_str line, struct tg_error *error)
{
	if (!tg_str_skip(&line, TG_STR("-ERR ")))
		return false;
	if (tg_str_skip(&line, TG_STR("'")) && line.len)
		line.len--;
	tg_error_set(error, "%.*s", TG_STR_ARG(line));
	return true;
}

bool tg_option_text(const struct tg_json *options, const char *key,
		    struct tg_buf *out)
{
	struct tg_json value;

	if (!tg_json_get(options, key, &value) ||
	    value.type != TG_JSON_STRING || !value.text.len)
		return false;
	tg_json_unescape(out, &value);
	return true;
}

bool tg_option_flag(const struct tg_json *options, const char *key,
		    bool fallback)
{
	struct tg_json value;

	if (!tg_json_get(options, key, &value) || value.type == TG_JSON_NULL)
		return fallback;
	return value.type == TG_JSON_TRUE;
}

uint64_t tg_option_number(const struct tg_json *options, const char *key)
{
	struct tg_json value;

	if (!tg_json_get(options, key, &value) || value.type != TG_JSON_NUMBER)
		return 0;
	return strtoull(value.text.data, NULL, 10);
}
