/* SPDX-License-Identifier: MIT */
#ifndef TG_JSON_WRITER_H
#define TG_JSON_WRITER_H

#include "base/buf.h"

/*
 * Appends JSON to a buffer. The writer has no state: it adds a comma unless
 * the buffer is empty or ends in '{', '[', ':' or a newline. key names the
 * member of an object, and is NULL inside an array and at the top.
 */
void tg_json_open_object(struct tg_buf *out, const char *key);
void tg_json_close_object(struct tg_buf *out);
void tg_json_open_array(struct tg_buf *out, const char *key);
void tg_json_close_array(struct tg_buf *out);

void tg_json_null(struct tg_buf *out, const char *key);
void tg_json_bool(struct tg_buf *out, const char *key, bool value);
void tg_json_int(struct tg_buf *out, const char *key, int64_t value);
void tg_json_uint(struct tg_buf *out, const char *key, uint64_t value);
void tg_json_double(struct tg_buf *out, const char *key, double value);
void tg_json_str(struct tg_buf *out, const char *key, struct tg_str value);

/* A NULL value is written as null. */
void tg_json_string(struct tg_buf *out, const char *key, const char *value);

/* json must be one valid value already. */
void tg_json_raw(struct tg_buf *out, const char *key, struct tg_str json);

/* A bare string, with no comma. A byte that is not UTF-8 becomes U+FFFD. */
void tg_json_quote(struct tg_buf *out, struct tg_str text);

/*
 * A bare number, as in base/number.h. JSON has no infinity or NaN, so they
 * are written as 9e999, -9e999 and null.
 */
char *tg_json_put_double(char *out, double value);

#endif /* TG_JSON_WRITER_H */
