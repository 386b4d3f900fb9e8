/* SPDX-License-Identifier: MIT */
/* What the files of this folder share. */
#ifndef TG_REST_REQUEST_H
#define TG_REST_REQUEST_H

#include "daemon/net/conn.h"
#include "daemon/rest/http.h"
#include "daemon/rest/server.h"

#define TG_SERVICES_PATH "/services"

/* All that an inactive connection costs. */
struct tg_client {
	struct tg_conn conn;
	struct tg_list link;
	struct tg_timeout timeout;
	struct tg_rest_server *server;
	struct tg_request *request; /* NULL between requests */
	uint64_t delivered;	    /* at the last look for progress */
	uint8_t stalls;		    /* looks in a row that saw none */
};

enum tg_request_state {
	TG_REQUEST_ARRIVING,
	TG_REQUEST_WORKING, /* someone else has it, and will answer it */
	TG_REQUEST_CALLING, /* the same, and it can be cancelled */
	TG_REQUEST_STREAMING,
};

struct tg_request {
	struct tg_list link;
	struct tg_rest_server *server;
	struct tg_client *client; /* NULL once that has closed */
	enum tg_request_state state;
	const char *allow;	    /* the methods, for a reply of 405 */
	bool last;		    /* the connection closes after the reply */
	bool cross_origin;	    /* from an origin that is allowed */
	bool admitted;		    /* login has its identity */
	bool called;		    /* call has its registers */
	const struct tg_page *page; /* that it asks for, or NULL */
	uint64_t started_ns;
	uint64_t streamed;

	struct tg_http http;
	struct tg_login login;
	struct tg_lookup lookup;
	struct tg_call call;
	struct tg_buf scratch;

	/* Work that blocks: it fills the reply's body and sets the status. */
	struct tg_job job;
	enum tg_http_status (*chore)(struct tg_request *request);
	enum tg_http_status status;
	struct tg_buf base_url;
};

static inline struct tg_spool *tg_reply_spool(struct tg_request *request)
{
	return &request->call.result.spool;
}

static inline struct tg_buf *tg_reply_body(struct tg_request *request)
{
	return &tg_reply_spool(request)->tail;
}

/* server.c */

/* Sends the body and ends the request. It must not be touched afterwards. */
void tg_reply(struct tg_request *request, enum tg_http_status status);

/* Lets the body of a request come, once its head has been approved. */
void tg_request_continue(struct tg_request *request);

/* The request has become a call, which a client that leaves cancels. */
void tg_request_calling(struct tg_request *request);

/* access_log.c */

void tg_access_log_add(struct tg_request *request, enum tg_http_status status,
		       uint64_t spent_ns);
void tg_access_log_flush(struct tg_deferred *deferred);

/* chore.c: each ends in tg_reply(). */

void tg_chore_start(struct tg_request *request,
		    enum tg_http_status (*chore)(struct tg_request *));

/* For one that asks a database, whose locks must not hold up the others. */
void tg_inspection_start(struct tg_request *request,
			 enum tg_http_status (*chore)(struct tg_request *));

/* cors.c */

/* Sets cross_origin. */
void tg_cors_look_up(struct tg_request *request);

/* Does that too. On failure the reply is described, and status is set. */
tg_must_check bool tg_cors_admits(struct tg_request *request);
void tg_cors_write(const struct tg_request *request, struct tg_buf *out);

/* reply.c */

/* llhttp lets no control character into a value, so it is safe to repeat. */
void tg_reply_echo(struct tg_buf *out, const char *name, struct tg_str value);

void tg_reply_write_head(struct tg_request *request, enum tg_http_status status,
			 struct tg_buf *out);

/* Makes the body Db2's status object, and returns status. */
enum tg_http_status tg_reply_describe(struct tg_request *request,
				      enum tg_http_status status,
				      const char *format, ...) tg_printf(3, 4);

#define tg_reply_error(request, ...) \
	tg_reply(request, tg_reply_describe(request, __VA_ARGS__))

/* The status that fits a negative errno of the other layers. */
enum tg_http_status tg_http_status_of(int err);

/* route.c: each ends in tg_reply() or tg_request_continue(), now or later. */

void tg_route(struct tg_request *request);

/* Its target, without any scheme and host. */
struct tg_str tg_request_path(const struct tg_request *request);

/* Parses the body as an object; on failure the reply is described already. */
tg_must_check bool tg_request_json(struct tg_request *request,
				   struct tg_json *object);

/* Chores, in manager.c, discovery.c and openapi.c */

enum tg_http_status tg_manage(struct tg_request *request);
enum tg_http_status tg_describe_manager(struct tg_request *request);
enum tg_http_status tg_describe_discover(struct tg_request *request);
enum tg_http_status tg_describe_service(struct tg_request *request);
enum tg_http_status tg_list_services(struct tg_request *request);
enum tg_http_status tg_describe_api(struct tg_request *request);

/* Appends /services/COLLECTION/NAME, and the version if it is wanted. */
void tg_service_path(struct tg_buf *out, const struct tg_service *service,
		     bool versioned);

/* Adds a member whose value is the service's absolute URL. */
void tg_json_service_url(struct tg_request *request, const char *key,
			 const struct tg_service *service, bool versioned);

/* Appends those that the caller may call; else describes the failure. */
tg_must_check bool tg_request_services(struct tg_request *request,
				       struct tg_list *services);

#endif /* TG_REST_REQUEST_H */
