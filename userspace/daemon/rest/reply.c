// SPDX-License-Identifier: MIT
/* The wording of replies: their headers, and the body of a failure. */
#include <stdarg.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "daemon/rest/request.h"

#define TG_JSON_TYPE "Content-Type: application/json; charset=UTF-8\r\n"
#define TG_RETRY "Retry-After: 1\r\n"
#define TG_CLOSE "Connection: close\r\n"

#define TG_REFUSAL_BODY                              \
	"{\"StatusCode\":503,\"StatusDescription\":" \
	"\"the gateway has reached max_connections\"}"
#define TG_REFUSAL                                                            \
	"HTTP/1.1 503 Service Unavailable\r\n" TG_JSON_TYPE TG_RETRY TG_CLOSE \
	"Content-Length: 80\r\n\r\n" TG_REFUSAL_BODY

_Static_assert(sizeof(TG_REFUSAL_BODY) - 1 == 80, "wrong Content-Length");

const struct tg_str tg_rest_refusal = { TG_REFUSAL, sizeof(TG_REFUSAL) - 1 };

enum tg_http_status tg_http_status_of(int err)
{
	switch (-err) {
	case EINVAL:
	case EEXIST:
		return TG_HTTP_BAD_REQUEST;
	case EPERM:
		return TG_HTTP_UNAUTHORIZED;
	case EACCES:
		return TG_HTTP_FORBIDDEN;
	case ENOENT:
		return TG_HTTP_NOT_FOUND;
	case EAGAIN:
	case EMFILE:
	case ENOSPC:
		return TG_HTTP_UNAVAILABLE;
	default:
		return TG_HTTP_FAILED;
	}
}

enum tg_http_status tg_reply_describe(struct tg_request *request,
				      enum tg_http_status status,
				      const char *format, ...)
{
	struct tg_buf *out = tg_reply_body(request);
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	tg_spool_reset(tg_reply_spool(request), TG_SPOOL_MEMORY);
	tg_json_open_object(out, NULL);
	tg_json_uint(out, "StatusCode", status);
	tg_json_string(out, "StatusDescription", text);
	tg_json_close_object(out);
	return status;
}

static void tg_reply_refresh_headers(struct tg_rest_server *server)
{
	struct tg_buf *keep_alive = &server->keep_alive_headers;
	const time_t now = time(NULL);
	char date[64];
	struct tm utc;

	if (now == server->headers_time)
		return;
	server->headers_time = now;
	strftime(date, sizeof(date), "Date: %a, %d %b %Y %T GMT\r\n",
		 gmtime_r(&now, &utc));
	tg_buf_reset(&server->date_header, SIZE_MAX);
	tg_buf_add(&server->date_header, tg_str(date));

	tg_buf_reset(keep_alive, SIZE_MAX);
	tg_buf_add(keep_alive, TG_STR("Connection: keep-alive\r\n"));
	if (server->retention_ns)
		tg_buf_printf(keep_alive, "Keep-Alive: timeout=%ju\r\n",
			      (uintmax_t)(server->retention_ns / TG_NS_PER_S));
}

void tg_reply_echo(struct tg_buf *out, const char *name, struct tg_str value)
{
	if (value.len)
		tg_buf_printf(out, "%s: %.*s\r\n", name, (int)value.len,
			      value.data);
}

static void tg_reply_write_challenge(const struct tg_request *request,
				     struct tg_buf *out)
{
	tg_buf_add(
		out,
		TG_STR("WWW-Authenticate: Basic realm=\"Tidegate\", charset=\"UTF-8\"\r\n"));
	if (TG_READ_ONCE(request->server->gate->verifier->takes_tokens))
		tg_buf_add(
			out,
			TG_STR("WWW-Authenticate: Bearer realm=\"Tidegate\"\r\n"));
}

void tg_reply_write_head(struct tg_request *request, enum tg_http_status status,
			 struct tg_buf *out)
{
	struct tg_rest_server *server = request->server;
	const uint64_t len = tg_spool_len(tg_reply_spool(request));
	char digits[TG_NUMBER_ROOM];

	/* One allocation for the head and the body together. */
	tg_buf_reserve(out, 256 + TG_MIN(len, TG_SPOOL_MEMORY));
	tg_reply_refresh_headers(server);
	tg_buf_add(out, tg_http_status_line(status));
	tg_buf_add(out, tg_buf_str(&server->date_header));
	tg_buf_add(out, request->last ?
				TG_STR(TG_CLOSE) :
				tg_buf_str(&server->keep_alive_headers));

	if (request->cross_origin)
		tg_cors_write(request, out);
	if (request->allow)
		tg_reply_echo(out, "Allow", tg_str(request->allow));
	if (status == TG_HTTP_UNAUTHORIZED)
		tg_reply_write_challenge(request, out);
	if (status == TG_HTTP_UNAVAILABLE)
		tg_buf_add(out, TG_STR(TG_RETRY));

	if (status != TG_HTTP_NO_CONTENT) {
		tg_buf_add(out, request->page && status == TG_HTTP_OK ?
					tg_str(request->page->headers) :
					TG_STR(TG_JSON_TYPE));
		tg_buf_add(out, TG_STR("Content-Length: "));
		tg_buf_add(out,
			   (struct tg_str){ digits, tg_put_uint(digits, len) -
							    digits });
		tg_buf_add(out, TG_STR("\r\n"));
	}
	tg_buf_add(out, TG_STR("\r\n"));
}
