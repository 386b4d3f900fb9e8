/* SPDX-License-Identifier: MIT */
#ifndef TG_JSON_READER_H
#define TG_JSON_READER_H

#include "base/buf.h"
#include "base/error.h"

#define TG_JSON_MAX_DEPTH 64

enum tg_json_type {
	TG_JSON_NULL,
	TG_JSON_FALSE,
	TG_JSON_TRUE,
	TG_JSON_NUMBER,
	TG_JSON_STRING,
	TG_JSON_ARRAY,
	TG_JSON_OBJECT,
};

/*
 * A value inside a checked document. Nothing is allocated or converted, so a
 * number keeps every digit.
 */
struct tg_json {
	enum tg_json_type type;
	bool escaped;	    /* a string that needs tg_json_unescape() */
	struct tg_str text; /* as written; a string's has no quotes */
};

/* The members of an array or object that have not been read yet. */
struct tg_json_iter {
	const char *at;
	const char *end;
};

/* Checks all of document by RFC 8259. A byte order mark is skipped. */
tg_must_check int tg_json_parse(struct tg_str document, struct tg_json *value,
				struct tg_error *error);

/* The same, with another limit than TG_JSON_MAX_DEPTH. Depth costs stack. */
tg_must_check int tg_json_parse_deep(struct tg_str document,
				     unsigned int max_depth,
				     struct tg_json *value,
				     struct tg_error *error);

/* What is neither an array nor an object has none. */
struct tg_json_iter tg_json_members(const struct tg_json *container);

/* key is NULL for an array, and only then. Returns false after the last. */
bool tg_json_next(struct tg_json_iter *iter, struct tg_json *key,
		  struct tg_json *value);

/* Finds the first member of object that has this name. */
bool tg_json_get(const struct tg_json *object, const char *name,
		 struct tg_json *value);

/* True of a string that stands for text, however it is escaped. */
bool tg_json_is(const struct tg_json *value, const char *text);

/* The value as it was written, a string's quotes included. */
static inline struct tg_str tg_json_source(const struct tg_json *value)
{
	const size_t quote = value->type == TG_JSON_STRING;

	return (struct tg_str){ value->text.data - quote,
				value->text.len + 2 * quote };
}

/* Appends the text that a string stands for, at most string->text.len bytes. */
void tg_json_unescape(struct tg_buf *out, const struct tg_json *string);

#endif /* TG_JSON_READER_H */
