/* SPDX-License-Identifier: MIT */
/* The control lines that a NATS client sends. */
#ifndef TG_BUS_PROTOCOL_H
#define TG_BUS_PROTOCOL_H

#include "base/json_reader.h"

#define TG_MAX_CONTROL_LINE 4096 /* without its line end */

enum tg_op_verb {
	TG_OP_PUB,
	TG_OP_HPUB,
	TG_OP_SUB,
	TG_OP_UNSUB,
	TG_OP_PING,
	TG_OP_PONG,
	TG_OP_CONNECT,

	/* Each of these ends the connection. */
	TG_OP_UNKNOWN,
	TG_OP_MALFORMED, /* a known verb, with the wrong arguments */
	TG_OP_TOO_LONG,
};

/* A line, in pieces of the input. Only the members of its verb are set. */
struct tg_op {
	enum tg_op_verb verb;
	struct tg_str subject; /* PUB, HPUB, SUB */
	struct tg_str reply;   /* PUB, HPUB; may be empty */
	uint64_t size;	       /* PUB, HPUB: of the body, with its headers */
	uint64_t header_size;  /* PUB, HPUB */
	struct tg_str queue;   /* SUB; may be empty */
	struct tg_str sid;     /* SUB, UNSUB */
	uint64_t limit;	       /* UNSUB; 0: at once */
	struct tg_str options; /* CONNECT */
};

/*
 * Reads the first line of input and returns its length, or 0 if it is not
 * whole yet. It keeps no state, so it cannot matter how the input was split.
 */
size_t tg_op_parse(struct tg_str input, struct tg_op *op);

/* Without the blanks at its end. Other white space may be part of a subject. */
struct tg_str tg_line_trim(struct tg_str line);

/* True unless it has a blank. */
bool tg_is_one_word(struct tg_str text);

/* Takes the last word off the line, as a number, with the blanks before it. */
tg_must_check bool tg_line_take_size(struct tg_str *line, uint64_t *size);

/* If the line is an -ERR, puts its text in error. */
bool tg_is_error_line(struct tg_str line, struct tg_error *error);

/* Appends a member of CONNECT or INFO; false if it is not there, or is empty. */
bool tg_option_text(const struct tg_json *options, const char *key,
		    struct tg_buf *out);
bool tg_option_flag(const struct tg_json *options, const char *key,
		    bool fallback);

/* 0 if it is not there. */
uint64_t tg_option_number(const struct tg_json *options, const char *key);

#endif /* TG_BUS_PROTOCOL_H */
