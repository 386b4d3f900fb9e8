// SPDX-License-Identifier: MIT
/* HTTP/1.1 requests, by llhttp, within limits and stricter than it is. */
#include <ctype.h>
#include <stdlib.h>

#include "base/units.h"
#include "daemon/rest/http.h"

/* A body up to this size is read before its sender is known. */
#define TG_HTTP_SMALL_BODY 16384
/* Chunks of one byte take six on the wire. */
#define TG_HTTP_CHUNK_FACTOR 6

#define TG_NAME(text)                  \
	{                              \
		text, sizeof(text) - 1 \
	}

static const struct tg_str tg_http_names[TG_HTTP_TARGET] = {
	[TG_HTTP_HOST] = TG_NAME("Host"),
	[TG_HTTP_AUTHORIZATION] = TG_NAME("Authorization"),
	[TG_HTTP_CONTENT_TYPE] = TG_NAME("Content-Type"),
	[TG_HTTP_CONTENT_ENCODING] = TG_NAME("Content-Encoding"),
	[TG_HTTP_EXPECT] = TG_NAME("Expect"),
	[TG_HTTP_ORIGIN] = TG_NAME("Origin"),
	[TG_HTTP_CORS_HEADERS] = TG_NAME("Access-Control-Request-Headers"),
	[TG_HTTP_ACCTNG] = TG_NAME("Db2-Client-Acctng"),
	[TG_HTTP_APPLNAME] = TG_NAME("Db2-Client-ApplName"),
	[TG_HTTP_CORR_TOKEN] = TG_NAME("Db2-Client-Corr-Token"),
	[TG_HTTP_USERID] = TG_NAME("Db2-Client-UserID"),
	[TG_HTTP_WRKSTNNAME] = TG_NAME("Db2-Client-WrkStnName"),
	[TG_HTTP_CORRELATION_ID] = TG_NAME("X-Correlation-ID"),
};

const char *tg_http_field_name(enum tg_http_field field)
{
	return tg_http_names[field].data;
}

struct tg_str tg_http_status_line(enum tg_http_status status)
{
#define TG_LINE(text) TG_STR("HTTP/1.1 " text "\r\n")
	switch (status) {
	case TG_HTTP_OK:
		return TG_LINE("200 OK");
	case TG_HTTP_CREATED:
		return TG_LINE("201 Created");
	case TG_HTTP_NO_CONTENT:
		return TG_LINE("204 No Content");
	case TG_HTTP_BAD_REQUEST:
		return TG_LINE("400 Bad Request");
	case TG_HTTP_UNAUTHORIZED:
		return TG_LINE("401 Unauthorized");
	case TG_HTTP_FORBIDDEN:
		return TG_LINE("403 Forbidden");
	case TG_HTTP_NOT_FOUND:
		return TG_LINE("404 Not Found");
	case TG_HTTP_BAD_METHOD:
		return TG_LINE("405 Method Not Allowed");
	case TG_HTTP_TIMEOUT:
		return TG_LINE("408 Request Timeout");
	case TG_HTTP_BODY_TOO_LARGE:
		return TG_LINE("413 Content Too Large");
	case TG_HTTP_BAD_MEDIA_TYPE:
		return TG_LINE("415 Unsupported Media Type");
	case TG_HTTP_HEAD_TOO_LARGE:
		return TG_LINE("431 Request Header Fields Too Large");
	case TG_HTTP_UNAVAILABLE:
		return TG_LINE("503 Service Unavailable");
	case TG_HTTP_FAILED:
		break;
	}
	return TG_LINE("500 Internal Server Error");
}

static struct tg_http *tg_http_of(llhttp_t *parser)
{
	return tg_container_of(parser, struct tg_http, parser);
}

/* Yields -1, which is also how a callback stops llhttp. */
#define tg_http_refuse(http, status, ...) \
	((http)->refusal = (status), tg_fail(&(http)->error, -1, __VA_ARGS__))

static int tg_http_refuse_body(struct tg_http *http)
{
	return tg_http_refuse(http, TG_HTTP_BODY_TOO_LARGE,
			      "the body is larger than max_body (%s)",
			      tg_format_size(http->max_body).text);
}

static int tg_http_on_value(llhttp_t *parser, const char *at, size_t len)
{
	struct tg_http *http = tg_http_of(parser);

	if (http->field == TG_HTTP_FIELDS)
		return 0;
	tg_buf_add(&http->head, (struct tg_str){ at, len });
	http->fields[http->field].len += len;
	return 0;
}

static int tg_http_on_name(llhttp_t *parser, const char *at, size_t len)
{
	struct tg_http *http = tg_http_of(parser);

	/* A name that fills the array is too long to be one of ours. */
	len = TG_MIN(len, sizeof(http->name) - http->name_len);
	memcpy(http->name + http->name_len, at, len);
	http->name_len += len;
	return 0;
}

static int tg_http_on_name_end(llhttp_t *parser)
{
	struct tg_http *http = tg_http_of(parser);
	const struct tg_str name = { http->name, http->name_len };

	http->name_len = 0;
	http->field = TG_HTTP_FIELDS;
	if (http->has_head)
		return 0; /* a trailer */

	for (int field = 0; field < TG_HTTP_TARGET; field++) {
		if (!tg_str_equal_nocase(name, tg_http_names[field]))
			continue;
		if (tg_http_has(http, field))
			return tg_http_refuse(http, TG_HTTP_BAD_REQUEST,
					      "the header %s is given twice",
					      tg_http_names[field].data);
		http->field = field;
		http->seen |= 1U << field;
		http->fields[field].start = http->head.len;
		break;
	}
	return 0;
}

static int tg_http_on_head(llhttp_t *parser)
{
	struct tg_http *http = tg_http_of(parser);

	http->has_head = true;
	http->keep_alive = llhttp_should_keep_alive(parser);
	return HPE_PAUSED;
}

static int tg_http_on_body(llhttp_t *parser, const char *at, size_t len)
{
	struct tg_http *http = tg_http_of(parser);

	if (http->body.len + len > http->max_body)
		return tg_http_refuse_body(http);
	tg_buf_add(&http->body, (struct tg_str){ at, len });
	return 0;
}

static int tg_http_on_end(llhttp_t *parser)
{
	tg_http_of(parser)->complete = true;
	return HPE_PAUSED;
}

static const llhttp_settings_t tg_http_callbacks = {
	.on_url = tg_http_on_value,
	.on_header_field = tg_http_on_name,
	.on_header_field_complete = tg_http_on_name_end,
	.on_header_value = tg_http_on_value,
	.on_headers_complete = tg_http_on_head,
	.on_body = tg_http_on_body,
	.on_message_complete = tg_http_on_end,
};

void tg_http_begin(struct tg_http *http, uint64_t max_body)
{
	llhttp_init(&http->parser, HTTP_REQUEST, &tg_http_callbacks);
	memset(http->fields, 0, sizeof(http->fields));
	http->seen = 0;
	http->max_body = max_body;
	http->bytes = 0;
	http->name_len = 0;
	http->field = TG_HTTP_TARGET;
	http->last_byte = '\0';
	http->has_head = http->complete = http->keep_alive = false;
	http->refusal = 0;
}

void tg_http_reset(struct tg_http *http, size_t keep)
{
	/* It has held a password. */
	if (http->head.data)
		explicit_bzero(http->head.data, http->head.len);
	tg_buf_reset(&http->head, keep);
	tg_buf_reset(&http->body, keep);
}

/* llhttp 8 accepts a folded header, which a proxy may have read otherwise. */
static bool tg_http_is_folded(struct tg_http *http, struct tg_str bytes)
{
	const char *end = bytes.data + bytes.len;
	const char *at = bytes.data;

	if (!bytes.len)
		return false;
	if (http->last_byte == '\n' && isblank((unsigned char)*at))
		return true;
	while ((at = memchr(at, '\n', end - at)) && ++at < end)
		if (*at == ' ' || *at == '\t')
			return true;
	http->last_byte = end[-1];
	return false;
}

/* Runs llhttp over at most max bytes, until it pauses. */
static int tg_http_feed(struct tg_http *http, struct tg_str *input, size_t max)
{
	struct tg_str taken = { input->data, TG_MIN(input->len, max) };
	const bool in_head = !http->has_head;
	const llhttp_errno_t code = llhttp_execute(&http->parser, taken.data,
						   taken.len);

	if (http->refusal)
		return -1;
	if (code == HPE_PAUSED) {
		taken.len = llhttp_get_error_pos(&http->parser) - taken.data;
		llhttp_resume(&http->parser);
	} else if (code != HPE_OK) {
		return tg_http_refuse(http, TG_HTTP_BAD_REQUEST,
				      "the request is not valid HTTP: %s",
				      llhttp_get_error_reason(&http->parser));
	}
	input->data += taken.len;
	input->len -= taken.len;
	http->bytes += taken.len;

	if (in_head && tg_http_is_folded(http, taken))
		return tg_http_refuse(http, TG_HTTP_BAD_REQUEST,
				      "a header is folded over several lines");
	if (http->head.failed || http->body.failed)
		return tg_http_refuse(http, TG_HTTP_UNAVAILABLE,
				      "no memory for the request");
	return 0;
}

static int tg_http_read_head(struct tg_http *http, struct tg_str *input)
{
	const llhttp_t *parser = &http->parser;

	if (tg_http_feed(http, input, TG_HTTP_MAX_HEAD - http->bytes))
		return -1;
	if (!http->has_head)
		return http->bytes < TG_HTTP_MAX_HEAD ?
			       0 :
			       tg_http_refuse(
				       http, TG_HTTP_HEAD_TOO_LARGE,
				       "the URL and headers are larger than %s",
				       tg_format_size(TG_HTTP_MAX_HEAD).text);

	if (parser->http_major != 1)
		return tg_http_refuse(http, TG_HTTP_BAD_REQUEST,
				      "only HTTP/1.0 and HTTP/1.1 are served");
	if (parser->http_minor && !tg_http_has(http, TG_HTTP_HOST))
		return tg_http_refuse(http, TG_HTTP_BAD_REQUEST,
				      "the header Host is missing");
	if (parser->content_length > http->max_body)
		return tg_http_refuse_body(http);
	return 0;
}

static bool tg_http_body_needs_leave(const struct tg_http *http)
{
	return http->parser.flags & F_CHUNKED ||
	       http->parser.content_length > TG_HTTP_SMALL_BODY ||
	       (http->parser.content_length &&
		tg_http_has(http, TG_HTTP_EXPECT));
}

enum tg_http_progress tg_http_read(struct tg_http *http, struct tg_str *input)
{
	if (!http->has_head) {
		if (tg_http_read_head(http, input))
			return TG_HTTP_REFUSED;
		if (!http->has_head)
			return TG_HTTP_NEEDS_MORE;
		if (tg_http_body_needs_leave(http))
			return TG_HTTP_HAS_HEAD;
	}

	if (tg_http_feed(http, input, SIZE_MAX))
		return TG_HTTP_REFUSED;
	if (http->bytes >
	    2 * TG_HTTP_MAX_HEAD + TG_HTTP_CHUNK_FACTOR * http->max_body) {
		(void)tg_http_refuse_body(http);
		return TG_HTTP_REFUSED;
	}
	return http->complete ? TG_HTTP_COMPLETE : TG_HTTP_NEEDS_MORE;
}

bool tg_url_skip_scheme(struct tg_str *url)
{
	return tg_str_skip(url, TG_STR("http://")) ||
	       tg_str_skip(url, TG_STR("https://"));
}

bool tg_url_decode(struct tg_buf *out, struct tg_str text)
{
	for (size_t i = 0; i < text.len; i++) {
		char digits[3] = "";

		if (text.data[i] != '%') {
			tg_buf_add_char(out, text.data[i]);
			continue;
		}
		if (text.len - i < 3 ||
		    !isxdigit((unsigned char)text.data[i + 1]) ||
		    !isxdigit((unsigned char)text.data[i + 2]))
			return false;
		memcpy(digits, text.data + i + 1, 2);
		tg_buf_add_char(out, (char)strtoul(digits, NULL, 16));
		i += 2;
	}
	return !out->failed;
}

void tg_url_encode(struct tg_buf *out, struct tg_str text)
{
	for (size_t i = 0; i < text.len; i++) {
		const unsigned char c = text.data[i];

		if (isalnum(c) || (c && strchr("-._~@$", c)))
			tg_buf_add_char(out, (char)c);
		else
			tg_buf_printf(out, "%%%02X", c);
	}
}
