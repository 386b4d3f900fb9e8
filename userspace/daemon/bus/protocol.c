// SPDX-License-Identifier: MIT
#include "daemon/bus/protocol.h"

#define TG_MAX_ARGS 4
#define TG_MAX_DIGITS 18

static bool tg_is_blank(char c)
{
	return c <= ' ' && (c == ' ' || c == '\t' || c == '\r');
}

static const char *tg_word_end(const char *at, const char *end)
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

/* Returns the number of words; one more than TG_MAX_ARGS if they do not fit. */
static unsigned int tg_split_args(struct tg_str line, struct tg_str *args)
{
	const char *at = line.data, *end = at + line.len;

	for (unsigned int count = 0;; count++) {
		while (at < end && tg_is_blank(*at))
			at++;
		if (at == end)
			return count;
		if (count == TG_MAX_ARGS)
			return count + 1;
		args[count].data = at;
		at = tg_word_end(at, end);
		args[count].len = at - args[count].data;
	}
}

static bool tg_parse_number(struct tg_str text, uint64_t *number)
{
	uint64_t value = 0;

	for (size_t i = 0; i < text.len; i++) {
		if (text.data[i] < '0' || text.data[i] > '9')
			return false;
		value = value * 10 + (text.data[i] - '0');
	}
	*number = value;
	return text.len <= TG_MAX_DIGITS;
}

/* SUBJECT [REPLY] [HEADER_SIZE] SIZE */
static bool tg_parse_pub(struct tg_op *op, const struct tg_str *args,
			 unsigned int count)
{
	const unsigned int least = op->verb == TG_OP_HPUB ? 3 : 2;

	if (count != least && count != least + 1)
		return false;
	op->subject = args[0];
	op->reply = count > least ? args[1] : TG_STR("");
	op->header_size = 0;
	return tg_parse_number(args[count - 1], &op->size) &&
	       (op->verb == TG_OP_PUB ||
		tg_parse_number(args[count - 2], &op->header_size)) &&
	       op->header_size <= op->size;
}

/* SUBJECT [QUEUE] SID */
static bool tg_parse_sub(struct tg_op *op, const struct tg_str *args,
			 unsigned int count)
{
	if (count != 2 && count != 3)
		return false;
	op->subject = args[0];
	op->queue = count == 3 ? args[1] : TG_STR("");
	op->sid = args[count - 1];
	return true;
}

/* SID [LIMIT]; nats-server takes a limit that is no number for none. */
static bool tg_parse_unsub(struct tg_op *op, const struct tg_str *args,
			   unsigned int count)
{
	if (count != 1 && count != 2)
		return false;
	op->sid = args[0];
	if (count == 1 || !tg_parse_number(args[1], &op->limit))
		op->limit = 0;
	return true;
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
	struct tg_str args[TG_MAX_ARGS];

	switch (op->verb) {
	case TG_OP_PUB:
	case TG_OP_HPUB:
		return tg_parse_pub(op, args, tg_split_args(line, args));
	case TG_OP_SUB:
		return tg_parse_sub(op, args, tg_split_args(line, args));
	case TG_OP_UNSUB:
		return tg_parse_unsub(op, args, tg_split_args(line, args));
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
