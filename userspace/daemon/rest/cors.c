// SPDX-License-Identifier: MIT
/* Which web pages may call. A browser sends its saved logins for any of them. */
#include "daemon/rest/request.h"

static const char *tg_cors_origins(const struct tg_request *request)
{
	return TG_READ_ONCE(request->server->rest->config->cors_origins);
}

static bool tg_cors_is_open(const struct tg_request *request)
{
	return strcmp(tg_cors_origins(request), "*") == 0;
}

void tg_cors_look_up(struct tg_request *request)
{
	struct tg_str listed = tg_str(tg_cors_origins(request)), word;
	struct tg_str origin;

	if (!tg_http_has(&request->http, TG_HTTP_ORIGIN))
		return;
	origin = tg_http_get(&request->http, TG_HTTP_ORIGIN);
	request->cross_origin = tg_cors_is_open(request);
	while ((word = tg_str_word(&listed)).len)
		request->cross_origin |= tg_str_equal_nocase(word, origin);
}

/* Without TLS of its own, the gateway may still be behind a proxy that has it. */
static bool tg_cors_is_own(const struct tg_request *request,
			   struct tg_str origin)
{
	return (tg_str_skip(&origin, TG_STR("https://")) ||
		(!request->server->rest->tls &&
		 tg_str_skip(&origin, TG_STR("http://")))) &&
	       tg_str_equal_nocase(origin,
				   tg_http_get(&request->http, TG_HTTP_HOST));
}

/* Such a POST needs no preflight, so it can come with the browser's login. */
static bool tg_cors_is_blind_post(const struct tg_request *request)
{
	return request->http.parser.method == HTTP_POST &&
	       tg_cors_is_open(request) &&
	       !tg_str_equal_nocase(tg_http_media_type(&request->http),
				    TG_STR("application/json"));
}

bool tg_cors_admits(struct tg_request *request)
{
	struct tg_str origin;

	if (!tg_http_has(&request->http, TG_HTTP_ORIGIN))
		return true;
	origin = tg_http_get(&request->http, TG_HTTP_ORIGIN);
	tg_cors_look_up(request);
	if (!request->cross_origin && !tg_cors_is_own(request, origin))
		request->status = tg_reply_describe(
			request, TG_HTTP_FORBIDDEN,
			"the origin %.*s is not in cors_origins",
			TG_STR_ARG(origin));
	else if (tg_cors_is_blind_post(request))
		request->status = tg_reply_describe(
			request, TG_HTTP_BAD_MEDIA_TYPE,
			"a POST from another origin must have the Content-Type application/json");
	else
		return true;
	return false;
}

void tg_cors_write(const struct tg_request *request, struct tg_buf *out)
{
	const struct tg_http *http = &request->http;

	/* What is open to every page never gets the browser's own logins. */
	if (tg_cors_is_open(request)) {
		tg_buf_add(out, TG_STR("Access-Control-Allow-Origin: *\r\n"));
	} else {
		tg_reply_echo(out, "Access-Control-Allow-Origin",
			      tg_http_get(http, TG_HTTP_ORIGIN));
		tg_buf_add(
			out,
			TG_STR("Access-Control-Allow-Credentials: true\r\n"));
	}
	tg_buf_add(out, TG_STR("Vary: Origin\r\n"));
	if (http->parser.method != HTTP_OPTIONS)
		return;
	tg_buf_add(out, TG_STR("Access-Control-Allow-Methods: GET, POST\r\n"
			       "Access-Control-Max-Age: 600\r\n"));
	tg_reply_echo(out, "Access-Control-Allow-Headers",
		      tg_http_get(http, TG_HTTP_CORS_HEADERS));
}
