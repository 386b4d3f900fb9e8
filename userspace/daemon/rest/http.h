/* SPDX-License-Identifier: MIT */
#ifndef TG_HTTP_H
#define TG_HTTP_H

#include <llhttp.h>

#include "base/buf.h"
#include "base/error.h"

#define TG_HTTP_MAX_HEAD 32768

enum tg_http_status {
	TG_HTTP_OK = 200,
	TG_HTTP_CREATED = 201,
	TG_HTTP_NO_CONTENT = 204,
	TG_HTTP_BAD_REQUEST = 400,
	TG_HTTP_UNAUTHORIZED = 401,
	TG_HTTP_FORBIDDEN = 403,
	TG_HTTP_NOT_FOUND = 404,
	TG_HTTP_BAD_METHOD = 405,
	TG_HTTP_TIMEOUT = 408,
	TG_HTTP_BODY_TOO_LARGE = 413,
	TG_HTTP_BAD_MEDIA_TYPE = 415,
	TG_HTTP_HEAD_TOO_LARGE = 431,
	TG_HTTP_FAILED = 500,
	TG_HTTP_UNAVAILABLE = 503,
};

/* The parts of a request's head that are kept. */
enum tg_http_field {
	TG_HTTP_HOST,
	TG_HTTP_AUTHORIZATION,
	TG_HTTP_CONTENT_TYPE,
	TG_HTTP_CONTENT_ENCODING,
	TG_HTTP_EXPECT,
	TG_HTTP_ORIGIN,
	TG_HTTP_CORS_HEADERS,
	TG_HTTP_ACCTNG,
	TG_HTTP_APPLNAME,
	TG_HTTP_CORR_TOKEN,
	TG_HTTP_USERID,
	TG_HTTP_WRKSTNNAME,
	TG_HTTP_CORRELATION_ID,
	TG_HTTP_TARGET,
	TG_HTTP_FIELDS,
};

enum tg_http_progress {
	TG_HTTP_NEEDS_MORE,
	TG_HTTP_HAS_HEAD, /* and a body that is large, or waits to be invited */
	TG_HTTP_COMPLETE,
	TG_HTTP_REFUSED, /* see refusal and error */
};

struct tg_http_span {
	uint16_t start;
	uint16_t len;
};

/* A request as it arrives. All zeroes needs tg_http_begin(). */
struct tg_http {
	llhttp_t parser;
	struct tg_buf head; /* the text of the fields */
	struct tg_buf body;
	struct tg_http_span fields[TG_HTTP_FIELDS];
	uint32_t seen; /* a bit for each field */
	uint64_t max_body;
	uint64_t bytes; /* taken so far */

	char name[32]; /* of the header that is being read */
	uint8_t name_len;
	uint8_t field; /* where its value goes; TG_HTTP_FIELDS: nowhere */
	char last_byte;
	bool has_head;
	bool complete;
	bool keep_alive;

	enum tg_http_status refusal;
	struct tg_error error;
};

/* Gets ready for the next request. */
void tg_http_begin(struct tg_http *http, uint64_t max_body);

/* Takes bytes off the front of *input, never past the end of the request. */
enum tg_http_progress tg_http_read(struct tg_http *http, struct tg_str *input);

/* Frees its buffers, but for those of up to keep bytes. */
void tg_http_reset(struct tg_http *http, size_t keep);

static inline bool tg_http_has(const struct tg_http *http,
			       enum tg_http_field field)
{
	return http->seen & 1U << field;
}

/* Empty if the request does not have it. */
static inline struct tg_str tg_http_get(const struct tg_http *http,
					enum tg_http_field field)
{
	const struct tg_http_span span = http->fields[field];
	struct tg_str text = TG_STR("");

	if (span.len && !http->head.failed)
		text = (struct tg_str){ http->head.data + span.start,
					span.len };
	while (text.len && (text.data[text.len - 1] == ' ' ||
			    text.data[text.len - 1] == '\t'))
		text.len--;
	return text;
}

static inline enum tg_http_field
tg_http_correlation_field(const struct tg_http *http)
{
	return tg_http_has(http, TG_HTTP_CORR_TOKEN) ? TG_HTTP_CORR_TOKEN :
						       TG_HTTP_CORRELATION_ID;
}

/* As it is spelled in a request. */
const char *tg_http_field_name(enum tg_http_field field);

/* "HTTP/1.1 200 OK\r\n" */
struct tg_str tg_http_status_line(enum tg_http_status status);

/* Removes http:// or https:// from the front of *url, if it is there. */
bool tg_url_skip_scheme(struct tg_str *url);

/* Appends a piece of a URL's path, without or with its %XX. */
tg_must_check bool tg_url_decode(struct tg_buf *out, struct tg_str text);
void tg_url_encode(struct tg_buf *out, struct tg_str text);

/* Without its parameters; empty if the request names none. */
static inline struct tg_str tg_http_media_type(const struct tg_http *http)
{
	struct tg_str type = tg_http_get(http, TG_HTTP_CONTENT_TYPE);

	return tg_str_trim(tg_str_cut(&type, ';'));
}

#endif /* TG_HTTP_H */
