// SPDX-License-Identifier: MIT
/*
 * One request, and its retries. Any request may be sent twice: Trino starts a
 * statement not at its POST but at the GET that follows, and answers a repeated
 * GET with the same page.
 */
#include "base/units.h"
#include "engines/errand.h"
#include "engines/trino/trino.h"

/* The protocol asks for a pause of 50 to 100 ms. */
#define TG_TRINO_PAUSE_NS (50 * TG_NS_PER_MS)
#define TG_TRINO_LONGEST_PAUSE_S 86400

enum tg_http_status {
	TG_HTTP_OK = 200,
	TG_HTTP_UNAUTHORIZED = 401,
	TG_HTTP_FORBIDDEN = 403,
	TG_HTTP_NOT_FOUND = 404,
	TG_HTTP_GONE = 410,
	TG_HTTP_TOO_MANY_REQUESTS = 429,
	TG_HTTP_BAD_GATEWAY = 502,
	TG_HTTP_UNAVAILABLE = 503,
	TG_HTTP_GATEWAY_TIMEOUT = 504,
};

static void tg_trino_aim(CURL *curl, const struct tg_trino_request *request)
{
	curl_easy_setopt(curl, CURLOPT_URL, request->url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, request->headers);
	curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST,
			 request->cancels ? "DELETE" : NULL);
	if (request->sql.len) {
		curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
				 (curl_off_t)request->sql.len);
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->sql.data);
	} else {
		curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
	}
}

/* Returns 0 if the transfer has ended, however it did. */
static int tg_trino_transfer(struct tg_trino_session *session,
			     struct tg_run *run)
{
	struct tg_transfer *http = &session->http;
	bool ended;

	tg_buf_reset(&http->reply, http->max_reply);
	ended = !curl_multi_add_handle(session->multi, http->curl) &&
		tg_transfer_await(session->multi, run);
	curl_multi_remove_handle(session->multi, http->curl);
	if (ended)
		return 0;
	return tg_run_overdue(run) ?
		       -ECANCELED :
		       tg_sql_fail(&run->error, "58004", "libcurl failed");
}

static bool tg_trino_is_busy(long status)
{
	return status == TG_HTTP_TOO_MANY_REQUESTS ||
	       status == TG_HTTP_BAD_GATEWAY || status == TG_HTTP_UNAVAILABLE ||
	       status == TG_HTTP_GATEWAY_TIMEOUT;
}

/*
 * A POST that finds no server has lost nothing, so it is left to the daemon,
 * which knows how to fail fast. Silence has used up all the patience already.
 */
static bool tg_trino_may_repeat(const struct tg_transfer *http,
				const struct tg_trino_request *request)
{
	if (!http->result)
		return tg_trino_is_busy(http->status);
	return !request->sql.len && http->result != CURLE_WRITE_ERROR &&
	       http->result != CURLE_OPERATION_TIMEDOUT;
}

static uint64_t tg_trino_pause_ns(const struct tg_transfer *http)
{
	/* The clock's low digits keep many callers from returning together. */
	const uint64_t least_ns = TG_TRINO_PAUSE_NS +
				  tg_now_ns() % TG_TRINO_PAUSE_NS;
	curl_off_t asked_s = 0;

	curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &asked_s);
	if (http->result || asked_s <= 0)
		return least_ns;
	return TG_MIN(asked_s, TG_TRINO_LONGEST_PAUSE_S) * TG_NS_PER_S;
}

static void tg_trino_sleep(uint64_t until_ns, const struct tg_run *run)
{
	while (tg_now_ns() < until_ns && !tg_run_overdue(run)) {
		const struct timespec next = tg_poll_time();

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
}

/* Trino gives its reason as plain text. That of a 401 may quote the token. */
static void tg_trino_word_status(const struct tg_transfer *http,
				 struct tg_error *error)
{
	struct tg_str body = tg_buf_str(&http->reply), reason = TG_STR("");
	char *type = NULL;

	curl_easy_getinfo(http->curl, CURLINFO_CONTENT_TYPE, &type);
	if (http->status == TG_HTTP_UNAUTHORIZED)
		reason = TG_STR("the credentials are missing or wrong");
	else if (type && strcasestr(type, "text/plain"))
		reason = tg_str_trim(tg_str_cut(&body, '\n'));
	tg_error_set(error, "Trino answers with status %ld%s%.*s", http->status,
		     reason.len ? ": " : "", TG_STR_ARG(reason));
}

static int tg_trino_lose(struct tg_trino_session *session)
{
	session->base.broken = true;
	return -ECONNRESET;
}

static int tg_trino_judge(struct tg_trino_session *session,
			  struct tg_error *error)
{
	const struct tg_transfer *http = &session->http;
	struct tg_error cause;

	if (http->result == CURLE_WRITE_ERROR)
		return tg_sql_fail(
			error, "57011",
			"a page of the result is larger than %s, or than free memory",
			tg_format_size(http->max_reply).text);
	if (http->result)
		return tg_fail(error, tg_trino_lose(session), "%s",
			       session->problem[0] ?
				       session->problem :
				       curl_easy_strerror(http->result));
	if (http->status == TG_HTTP_OK)
		return 0;

	tg_trino_word_status(http, &cause);
	*error = cause;
	if (tg_trino_is_busy(http->status))
		return -EAGAIN;
	/* A new session reads the secret again; a restart forgets queries. */
	if (http->status == TG_HTTP_UNAUTHORIZED ||
	    http->status == TG_HTTP_NOT_FOUND || http->status == TG_HTTP_GONE)
		return tg_trino_lose(session);
	return tg_sql_fail(
		error, http->status == TG_HTTP_FORBIDDEN ? "42501" : "58004",
		"%s", cause.text);
}

int tg_trino_send(struct tg_trino_session *session,
		  const struct tg_trino_request *request, struct tg_run *run)
{
	uint64_t give_up_ns = 0, again_ns;
	int err;

	tg_trino_aim(session->http.curl, request);
	while (!(err = tg_trino_transfer(session, run)) &&
	       tg_trino_may_repeat(&session->http, request)) {
		if (!give_up_ns)
			give_up_ns = tg_now_ns() + request->patience_ns;
		again_ns = tg_now_ns() + tg_trino_pause_ns(&session->http);
		if (again_ns > give_up_ns)
			break;
		tg_trino_sleep(again_ns, run);
	}
	/* Trino has nothing to say to a DELETE. */
	return err || request->cancels ? err :
					 tg_trino_judge(session, &run->error);
}
