// SPDX-License-Identifier: MIT
/*
 * The life of a REST connection. It has one request at a time, and waits in
 * the queue of timeouts that fits what it is doing:
 *
 *	idle -> arriving -> (none, while it is worked on) -> sending -> idle
 *
 * If the client stops sending while its call runs, it is "abandoned", and after
 * its last reply it is "lingering".
 */
#include <stdlib.h>

#include "base/units.h"
#include "daemon/rest/request.h"

#define TG_SPARE_REQUESTS 256
#define TG_SPARE_BYTES 32768 /* of each buffer of a spare request */
#define TG_STREAM_PIECE ((size_t)128 * 1024)
/* Unsent replies past which the next pipelined request has to wait. */
#define TG_MAX_UNSENT 65536
#define TG_STALL_LOOKS 4
#define TG_LINGER_NS (2 * TG_NS_PER_S)
/* A client may close its own side and still listen; that gets it this long. */
#define TG_ABANDON_NS (500 * TG_NS_PER_MS)
/* A report of expiry is out of date if the connection was used this lately. */
#define TG_EXPIRY_RACE_MS 250

const uint32_t tg_latency_bounds_us[TG_LATENCY_BUCKETS - 1] = {
	100,   250,   500,    1000,   2500,    5000,	10000,
	25000, 50000, 100000, 250000, 1000000, 5000000, 30000000,
};

static struct tg_client *tg_client_of(struct tg_conn *conn)
{
	return tg_container_of(conn, struct tg_client, conn);
}

static struct tg_client *tg_client_at(struct tg_timeout *timeout)
{
	return tg_container_of(timeout, struct tg_client, timeout);
}

static struct tg_request *tg_request_begin(struct tg_client *client)
{
	struct tg_rest_server *server = client->server;
	struct tg_list *spare = tg_list_pop(&server->spare_requests);
	struct tg_request *request =
		spare ? tg_container_of(spare, struct tg_request, link) :
			tg_zalloc(sizeof(*request));

	server->spare_count -= !!spare;
	request->server = server;
	request->client = client;
	request->state = TG_REQUEST_ARRIVING;
	request->started_ns = tg_now_ns();
	request->allow = NULL;
	request->page = NULL;
	request->admitted = request->called = false;
	request->last = request->cross_origin = false;
	request->call.overloaded = false;
	tg_http_begin(&request->http,
		      TG_READ_ONCE(server->rest->config->max_body));
	client->request = request;
	TG_COUNT(server->stats.active, 1);
	return request;
}

static void tg_request_reset(struct tg_request *request, size_t keep)
{
	tg_service_put(request->lookup.service);
	request->lookup.service = NULL;
	tg_http_reset(&request->http, keep);
	tg_call_reset(&request->call, keep);
	tg_buf_reset(&request->scratch, keep);
	tg_buf_reset(&request->base_url, keep);
}

static void tg_request_end(struct tg_request *request)
{
	struct tg_rest_server *server = request->server;
	const bool spare = server->spare_count < TG_SPARE_REQUESTS;

	if (request->client)
		request->client->request = NULL;
	else
		tg_listener_leave(&server->rest->listener);
	TG_COUNT(server->stats.active, -1);
	tg_request_reset(request, spare ? TG_SPARE_BYTES : 0);
	if (!spare) {
		free(request);
		return;
	}
	tg_list_prepend(&server->spare_requests, &request->link);
	server->spare_count++;
}

static void tg_client_await_progress(struct tg_client *client)
{
	client->stalls = 0;
	tg_timeout_start(&client->timeout, &client->server->sending);
}

static void tg_client_finish(struct tg_client *client)
{
	tg_conn_finish(&client->conn);
	tg_timeout_start(&client->timeout, &client->server->lingering);
}

/* The last of a reply is in the connection's buffer. */
static void tg_request_sent(struct tg_request *request)
{
	struct tg_client *client = request->client;
	const bool last = request->last;

	tg_request_end(request);
	if (last) {
		tg_client_finish(client);
		return;
	}
	tg_client_await_progress(client);
	if (tg_conn_unsent(&client->conn) <= TG_MAX_UNSENT)
		tg_conn_resume(&client->conn);
}

static void tg_request_stream(struct tg_request *request)
{
	const struct tg_spool *spool = tg_reply_spool(request);
	struct tg_client *client = request->client;
	struct tg_buf *out = &client->conn.out;
	const size_t before = out->len;

	request->state = TG_REQUEST_STREAMING;
	if (tg_spool_read(spool, request->streamed, TG_STREAM_PIECE, out)) {
		/* The reply falls short of its length, so the client knows. */
		tg_conn_close(&client->conn);
		return;
	}
	request->streamed += out->len - before;
	tg_conn_flush(&client->conn);
	if (request->streamed == tg_spool_len(spool)) {
		tg_request_sent(request);
		return;
	}
	tg_buf_reset(&request->http.body, TG_SPARE_BYTES);
	tg_params_reset(&request->call.params, TG_SPARE_BYTES);
	tg_client_await_progress(client);
}

static void tg_request_account(struct tg_request *request,
			       enum tg_http_status status)
{
	const uint64_t spent_ns = tg_now_ns() - request->started_ns;
	struct tg_rest_stats *stats = &request->server->stats;
	size_t bucket = 0;

	TG_COUNT(stats->requests, 1);
	if (status >= TG_HTTP_FAILED)
		TG_COUNT(stats->server_errors, 1);
	else if (status >= TG_HTTP_BAD_REQUEST)
		TG_COUNT(stats->client_errors, 1);

	while (bucket < TG_ARRAY_SIZE(tg_latency_bounds_us) &&
	       spent_ns > tg_latency_bounds_us[bucket] * TG_NS_PER_US)
		bucket++;
	TG_COUNT(stats->latency[bucket], 1);
	TG_COUNT(stats->latency_ns, spent_ns);
	if (TG_READ_ONCE(request->server->rest->access_log.on))
		tg_access_log_add(request, status, spent_ns);
}

void tg_reply(struct tg_request *request, enum tg_http_status status)
{
	struct tg_rest_server *server = request->server;
	struct tg_client *client = request->client;
	const struct tg_http *http = &request->http;

	if (tg_reply_body(request)->failed)
		status = tg_reply_describe(request, TG_HTTP_UNAVAILABLE,
					   "no memory for the reply");
	tg_request_account(request, status);
	if (!client || client->conn.closing) {
		tg_request_end(request);
		return;
	}

	request->last |= !http->complete || !http->keep_alive ||
			 request->call.overloaded || server->stopping;
	tg_reply_write_head(request, status, &client->conn.out);
	request->streamed = 0;
	if (http->parser.method != HTTP_HEAD &&
	    tg_spool_len(tg_reply_spool(request))) {
		tg_request_stream(request);
		return;
	}
	tg_conn_flush(&client->conn);
	tg_request_sent(request);
}

void tg_request_continue(struct tg_request *request)
{
	struct tg_client *client = request->client;

	if (!client || client->conn.closing) {
		tg_request_end(request);
		return;
	}
	if (tg_http_has(&request->http, TG_HTTP_EXPECT) &&
	    request->http.parser.http_minor) {
		tg_buf_add(&client->conn.out,
			   TG_STR("HTTP/1.1 100 Continue\r\n\r\n"));
		tg_conn_flush(&client->conn);
	}
	request->state = TG_REQUEST_ARRIVING;
	tg_timeout_start(&client->timeout, &client->server->arriving);
	tg_conn_resume(&client->conn);
}

void tg_request_calling(struct tg_request *request)
{
	struct tg_client *client = request->client;

	request->state = TG_REQUEST_CALLING;
	if (!client)
		tg_call_cancel(&request->call);
	else if (client->conn.eof)
		tg_timeout_start(&client->timeout, &client->server->abandoned);
}

static void tg_client_hangup(struct tg_conn *conn)
{
	struct tg_client *client = tg_client_of(conn);
	struct tg_request *request = client->request;

	if (request && request->state == TG_REQUEST_CALLING)
		tg_request_calling(request);
	if ((request && request->state != TG_REQUEST_ARRIVING) ||
	    tg_conn_has_input(conn))
		return;
	if (request && request->http.has_head)
		tg_reply_error(request, TG_HTTP_BAD_REQUEST,
			       "the body ends before its stated length");
	else
		tg_client_finish(client);
}

static size_t tg_client_input(struct tg_conn *conn, struct tg_str bytes)
{
	struct tg_client *client = tg_client_of(conn);
	struct tg_str rest = bytes;

	while (rest.len && !conn->paused && !conn->closing) {
		struct tg_request *request = client->request;
		enum tg_http_progress progress;

		/* Some clients end a body with a line that it does not count. */
		if (!request && (tg_str_skip(&rest, TG_STR("\r")) ||
				 tg_str_skip(&rest, TG_STR("\n"))))
			continue;
		if (!request)
			request = tg_request_begin(client);
		progress = tg_http_read(&request->http, &rest);

		if (progress == TG_HTTP_NEEDS_MORE) {
			tg_timeout_start(&client->timeout,
					 &client->server->arriving);
			break;
		}
		tg_conn_pause(conn);
		tg_timeout_stop(&client->timeout);
		request->state = TG_REQUEST_WORKING;
		if (progress == TG_HTTP_REFUSED) {
			request->http.complete = false;
			if (request->http.refusal == TG_HTTP_BODY_TOO_LARGE)
				tg_cors_look_up(request);
			tg_reply_error(request, request->http.refusal, "%s",
				       request->http.error.text);
		} else {
			tg_route(request);
		}
	}
	return bytes.len - rest.len;
}

static void tg_client_drained(struct tg_conn *conn)
{
	struct tg_client *client = tg_client_of(conn);

	if (client->request) {
		if (client->request->state == TG_REQUEST_STREAMING)
			tg_request_stream(client->request);
	} else if (client->server->stopping ||
		   (conn->eof && !tg_conn_has_input(conn))) {
		tg_client_finish(client);
	} else {
		tg_timeout_start(&client->timeout, &client->server->idle);
		tg_conn_resume(conn);
	}
}

static void tg_client_retire(struct tg_timeout *timeout)
{
	struct tg_client *client = tg_client_at(timeout);

	TG_COUNT(client->server->stats.retired, 1);
	tg_conn_close(&client->conn);
}

/* The socket may still hold the end of a reply, for a client that is slow. */
static void tg_client_idled(struct tg_timeout *timeout)
{
	struct tg_client *client = tg_client_at(timeout);
	const uint64_t delivered = tg_conn_delivered(&client->conn);

	if (delivered == client->conn.bytes_sent ||
	    delivered == client->delivered) {
		tg_client_retire(timeout);
		return;
	}
	client->delivered = delivered;
	tg_timeout_start(timeout, &client->server->idle);
}

static bool tg_client_is_inactive(const struct tg_client *client)
{
	return !client->request && !client->conn.out.len &&
	       !client->conn.finishing && !tg_conn_has_input(&client->conn);
}

/* Only the daemon knows whether a silent connection waits for its answer. */
static void tg_client_expired(struct tg_conn *conn)
{
	struct tg_client *client = tg_client_of(conn);

	if (tg_client_is_inactive(client) &&
	    tg_loop_now_ms(conn->loop) - client->timeout.since_ms >=
		    TG_EXPIRY_RACE_MS)
		tg_client_retire(&client->timeout);
}

static void tg_client_abandoned(struct tg_timeout *timeout)
{
	struct tg_client *client = tg_client_at(timeout);

	TG_COUNT(client->server->stats.hung_up, 1);
	tg_call_cancel(&client->request->call);
}

static void tg_client_closed(struct tg_conn *conn)
{
	struct tg_client *client = tg_client_of(conn);
	struct tg_request *request = client->request;

	if (request && (request->state == TG_REQUEST_ARRIVING ||
			request->state == TG_REQUEST_STREAMING)) {
		tg_request_end(request);
		request = NULL;
	}
	if (request && request->state == TG_REQUEST_CALLING)
		tg_client_abandoned(&client->timeout);

	/* A request that is still at work keeps its connection's place. */
	if (request)
		request->client = NULL;
	else
		tg_listener_leave(&client->server->rest->listener);
	tg_timeout_stop(&client->timeout);
	tg_list_remove(&client->link);
	free(client);
}

static const struct tg_conn_ops tg_client_ops = {
	.input = tg_client_input,
	.drained = tg_client_drained,
	.hangup = tg_client_hangup,
	.expired = tg_client_expired,
	.closed = tg_client_closed,
};

static void tg_client_too_slow(struct tg_timeout *timeout)
{
	struct tg_client *client = tg_client_at(timeout);
	const struct tg_rest_config *config = client->server->rest->config;

	TG_COUNT(client->server->stats.timed_out, 1);
	tg_conn_pause(&client->conn);
	tg_reply_error(
		client->request, TG_HTTP_TIMEOUT,
		"the request stopped arriving for request_timeout (%s)",
		tg_format_time(TG_READ_ONCE(config->request_timeout_ns)).text);
}

/* A throttled socket is seldom writable, so ask what the peer has received. */
static void tg_client_look_for_progress(struct tg_timeout *timeout)
{
	struct tg_client *client = tg_client_at(timeout);
	const uint64_t delivered = tg_conn_delivered(&client->conn);

	if (client->conn.finishing && !client->conn.out.len) {
		tg_conn_close(&client->conn);
		return;
	}
	client->stalls = delivered == client->delivered ? client->stalls + 1 :
							  0;
	client->delivered = delivered;
	if (client->stalls < TG_STALL_LOOKS) {
		tg_timeout_start(timeout, &client->server->sending);
		return;
	}
	TG_COUNT(client->server->stats.stalled, 1);
	tg_conn_close(&client->conn);
}

static void tg_client_lingered(struct tg_timeout *timeout)
{
	struct tg_client *client = tg_client_at(timeout);

	if (client->conn.out.len)
		tg_client_await_progress(client);
	else
		tg_conn_close(&client->conn);
}

static void tg_rest_accepted(struct tg_acceptor *acceptor, int fd)
{
	struct tg_rest_server *server =
		tg_container_of(acceptor, struct tg_rest_server, acceptor);
	struct tg_rest *rest = server->rest;
	struct tg_client *client = tg_zalloc(sizeof(*client));

	if (tg_conn_open(&client->conn, server->loop, &tg_client_ops, fd,
			 rest->tls)) {
		tg_listener_leave(&rest->listener);
		free(client);
		return;
	}
	client->server = server;
	tg_list_append(&server->clients, &client->link);
	tg_timeout_init(&client->timeout);
	tg_timeout_start(&client->timeout, &server->idle);
	if (rest->datapath->kernel)
		tg_conn_watch(&client->conn);
}

void tg_rest_server_start(struct tg_rest_server *server)
{
	struct tg_loop *loop = server->loop;

	tg_list_init(&server->clients);
	tg_list_init(&server->spare_requests);
	tg_timeouts_init(&server->idle, loop, 0, tg_client_idled);
	tg_timeouts_init(&server->arriving, loop, 0, tg_client_too_slow);
	tg_timeouts_init(&server->sending, loop, 0,
			 tg_client_look_for_progress);
	tg_timeouts_init(&server->abandoned, loop, TG_ABANDON_NS,
			 tg_client_abandoned);
	tg_timeouts_init(&server->lingering, loop, TG_LINGER_NS,
			 tg_client_lingered);
	uv_timer_init(&loop->uv, &server->last_call);
	tg_deferred_init(&server->flush_log, tg_access_log_flush);
	tg_acceptor_start(&server->acceptor, &server->rest->listener, loop,
			  tg_rest_accepted);
}

void tg_rest_server_configure(struct tg_rest_server *server,
			      uint64_t retention_ns)
{
	const struct tg_rest_config *config = server->rest->config;
	const struct tg_datapath *datapath = server->rest->datapath;
	const bool kernel_retires = datapath->kernel &&
				    !TG_READ_ONCE(datapath->fault);

	server->retention_ns = retention_ns;
	server->headers_time = 0;
	tg_timeouts_set_period(&server->idle,
			       kernel_retires ? 0 : retention_ns);
	tg_timeouts_set_period(&server->arriving,
			       TG_READ_ONCE(config->request_timeout_ns));
	tg_timeouts_set_period(&server->sending,
			       TG_READ_ONCE(config->stall_timeout_ns) /
				       TG_STALL_LOOKS);
}

static void tg_rest_server_close(struct tg_rest_server *server, bool all)
{
	struct tg_list *link;

	tg_list_for_each(link, &server->clients) {
		struct tg_client *client =
			tg_container_of(link, struct tg_client, link);

		if (all || tg_client_is_inactive(client))
			tg_conn_close(&client->conn);
	}
}

static void tg_rest_server_last_call(uv_timer_t *timer)
{
	tg_rest_server_close(
		tg_container_of(timer, struct tg_rest_server, last_call), true);
}

void tg_rest_server_stop(struct tg_rest_server *server, uint64_t grace_ns)
{
	server->stopping = true;
	tg_acceptor_stop(&server->acceptor);
	tg_rest_server_close(server, false);
	uv_timer_start(&server->last_call, tg_rest_server_last_call,
		       grace_ns / TG_NS_PER_MS, 0);
}

void tg_rest_server_destroy(struct tg_rest_server *server)
{
	struct tg_list *link;

	while ((link = tg_list_pop(&server->spare_requests))) {
		struct tg_request *request =
			tg_container_of(link, struct tg_request, link);

		tg_request_reset(request, 0);
		free(request);
	}
	if (server->log_lines.len)
		tg_access_log_flush(&server->flush_log);
	tg_buf_free(&server->log_lines);
	tg_buf_free(&server->date_header);
	tg_buf_free(&server->keep_alive_headers);
}
