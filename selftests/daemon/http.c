// SPDX-License-Identifier: GPL-2.0-only
/* However a stream of requests is cut up, it reads the same. */
#include <kselftest_harness.h>

#include "daemon/rest/http.h"

#define MAX_BODY 20

static const struct {
	const char *wire;
	const char *read;
} cases[] = {
	{ "GET /a HTTP/1.1\r\nHOST:  h \r\nX-Other: o\r\nOrigin:\r\n\r\n"
	  "\r\nPOST /b HTTP/1.0\r\nContent-Length: 2\r\nAuthorization: x y\r\n\r\n{}",
	  "/a h  ;/b  x y {};" },
	{ "POST /c HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n"
	  "1;x=y\r\n{\r\n2\r\n }\r\n0\r\nAuthorization: late\r\n\r\n"
	  "GET /d HTTP/1.1\r\nHost: i\r\n\r\n",
	  "/c h  { };/d i  ;" },
	{ "POST /e HTTP/1.1\r\nHost: h\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n"
	  "Content-Length: 3\r\n\r\n\n {GET /f HTTP/1.1\r\nHost: h\r\n\r\n",
	  "/e h  \n {;/f h  ;" },
	{ "GET /g HTTP/1.1\r\nHost: h\r\nAccess-Control-Request-Headers-And-More: 1\r\n"
	  "Access-Control-Request-Headers-And-More: 2\r\n\r\n",
	  "/g h  ;" },
	{ "GET /h HTTP/1.1\r\nHost: h\r\nX: a\r\n\tb\r\n\r\n", "400" },
	{ "GET /i HTTP/1.1\r\nHost: h\r\nhost: h\r\n\r\n", "400" },
	{ "POST /j HTTP/1.1\r\nHost: h\r\nContent-Length: 21\r\n\r\n", "413" },
	{ "POST /k HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n"
	  "a\r\n0123456789\r\nb\r\n0123456789a\r\n0\r\n\r\n",
	  "413" },
};

/* Returns false once a request is refused. */
static bool feed(struct tg_http *http, struct tg_str piece, struct tg_buf *out)
{
	while (piece.len) {
		const enum tg_http_progress progress = tg_http_read(http,
								    &piece);

		if (progress == TG_HTTP_REFUSED) {
			tg_buf_printf(out, "%d", http->refusal);
			return false;
		}
		if (progress != TG_HTTP_COMPLETE)
			continue;
		tg_buf_printf(
			out, "%.*s %.*s %.*s %s;",
			TG_STR_ARG(tg_http_get(http, TG_HTTP_TARGET)),
			TG_STR_ARG(tg_http_get(http, TG_HTTP_HOST)),
			TG_STR_ARG(tg_http_get(http, TG_HTTP_AUTHORIZATION)),
			tg_buf_cstr(&http->body));
		tg_http_reset(http, 0);
		tg_http_begin(http, MAX_BODY);
	}
	return true;
}

TEST(any_pieces_read_the_same)
{
	srand48(1);
	for (size_t i = 0; i < 2000 * TG_ARRAY_SIZE(cases); i++) {
		const size_t longest = 1 + i / TG_ARRAY_SIZE(cases) % 200;
		struct tg_str rest =
			tg_str(cases[i % TG_ARRAY_SIZE(cases)].wire);
		struct tg_http http = { 0 };
		struct tg_buf out = { 0 };
		bool going = true;

		tg_http_begin(&http, MAX_BODY);
		while (going && rest.len) {
			const size_t wanted = 1 + lrand48() % longest;
			const size_t len = TG_MIN(wanted, rest.len);

			going = feed(&http, (struct tg_str){ rest.data, len },
				     &out);
			rest.data += len;
			rest.len -= len;
		}
		ASSERT_STREQ(tg_buf_cstr(&out),
			     cases[i % TG_ARRAY_SIZE(cases)].read);
		tg_http_reset(&http, 0);
		tg_buf_free(&out);
	}
}

TEST_HARNESS_MAIN
