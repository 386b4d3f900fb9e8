/* SPDX-License-Identifier: MIT */
#ifndef TG_REST_SERVER_H
#define TG_REST_SERVER_H

#include "daemon/auth/gate.h"
#include "daemon/datapath/datapath.h"
#include "daemon/net/listener.h"
#include "daemon/net/timeout.h"
#include "daemon/net/tls.h"
#include "daemon/rest/access_log.h"
#include "daemon/service/directory.h"
#include "daemon/service/dispatch.h"

/* [rest]. A reload changes all but listen and package_cache. */
struct tg_rest_config {
	char *listen;
	char *base_url;	    /* empty: as the request names this host */
	char *cors_origins; /* empty: none */
	char *access_log;
	uint64_t max_connections;
	uint64_t max_body;
	uint64_t request_timeout_ns;
	uint64_t stall_timeout_ns;
	bool db2_11_discovery;
	struct tg_dispatch_config dispatch;
};

extern const struct tg_option tg_rest_options[];

/* A URL that is not a service. A table of them ends with one without a path. */
struct tg_page {
	const char *path;
	const char *headers; /* its Content-Type and any more, each with CRLF */
	bool for_admins;
	void (*write)(void *context, struct tg_buf *out); /* it may block */
};

/* What the loops that serve REST share. Its owner fills it in. */
struct tg_rest {
	const struct tg_rest_config *config;
	struct tg_listener listener;
	struct tg_tls *tls; /* NULL: plain HTTP */
	struct tg_catalog *catalog;
	struct tg_dispatcher *dispatcher;
	struct tg_lane *chores;
	struct tg_lane *inspections; /* those that describe services */
	const struct tg_datapath *datapath;
	const struct tg_page *pages;
	void *page_context;
	struct tg_access_log access_log;
};

#define TG_LATENCY_BUCKETS 15

/* The longest time in each bucket but the last, which has no end. */
extern const uint32_t tg_latency_bounds_us[TG_LATENCY_BUCKETS - 1];

struct tg_rest_stats {
	uint64_t requests;
	uint64_t client_errors;
	uint64_t server_errors;
	uint64_t active; /* connections that have a request */
	uint64_t retired;
	uint64_t timed_out;
	uint64_t stalled;
	uint64_t hung_up;
	/* From a request's first byte until its reply is ready. */
	uint64_t latency[TG_LATENCY_BUCKETS];
	uint64_t latency_ns; /* of all together */
};

/* One loop's part. */
struct tg_rest_server {
	/* Set by its owner, before tg_rest_server_start(). */
	struct tg_rest *rest;
	struct tg_loop *loop;
	struct tg_gate *gate;
	struct tg_directory *directory;
	struct tg_runner *runner;

	struct tg_acceptor acceptor;
	struct tg_list clients;
	struct tg_list spare_requests;
	unsigned int spare_count;
	bool stopping;

	struct tg_timeouts idle;
	struct tg_timeouts arriving;
	struct tg_timeouts sending;
	struct tg_timeouts abandoned;
	struct tg_timeouts lingering;
	uv_timer_t last_call;
	uint64_t retention_ns;

	/* The headers that every reply of one second has in common. */
	time_t headers_time;
	struct tg_buf date_header;
	struct tg_buf keep_alive_headers;

	struct tg_buf log_lines; /* of this turn */
	struct tg_deferred flush_log;

	struct tg_rest_stats stats;
};

/* What a connection past max_connections is told, if it speaks no TLS. */
extern const struct tg_str tg_rest_refusal;

/* Why the gateway is not ready, or NULL. */
const char *tg_rest_fault(const struct tg_rest *rest);

void tg_rest_server_start(struct tg_rest_server *server);

/*
 * Follows a change of the config or the data path. An inactive connection is
 * kept for retention_ns; 0 is for ever.
 */
void tg_rest_server_configure(struct tg_rest_server *server,
			      uint64_t retention_ns);

/* Accepts no more, and gives the requests that it has this long to finish. */
void tg_rest_server_stop(struct tg_rest_server *server, uint64_t grace_ns);

/* Once its loop has ended. */
void tg_rest_server_destroy(struct tg_rest_server *server);

#endif /* TG_REST_SERVER_H */
