// SPDX-License-Identifier: MIT
/* Requests whose answers block, and so are made on another thread. */
#include "daemon/rest/request.h"

#define TG_CHORE_MAX_WAIT_NS (10 * TG_NS_PER_S)

static void tg_chore_work(struct tg_job *job)
{
	struct tg_request *request = tg_container_of(job, struct tg_request,
						     job);

	if (tg_now_ns() - job->queued_ns < TG_CHORE_MAX_WAIT_NS)
		request->status = request->chore(request);
	else
		request->status = tg_reply_describe(
			request, TG_HTTP_UNAVAILABLE,
			"earlier requests of this kind wait for a database");
}

static void tg_chore_done(struct tg_job *job)
{
	struct tg_request *request = tg_container_of(job, struct tg_request,
						     job);

	tg_reply(request, request->status);
}

static void tg_chore_submit(struct tg_request *request, struct tg_lane *lane,
			    enum tg_http_status (*chore)(struct tg_request *))
{
	const struct tg_rest *rest = request->server->rest;
	const char *base_url = TG_READ_ONCE(rest->config->base_url);
	struct tg_str host = tg_http_get(&request->http, TG_HTTP_HOST);
	const struct tg_address_text own =
		tg_address_format(&rest->listener.addresses.list[0]);

	if (!host.len)
		host = tg_str(own.text);
	if (base_url[0])
		tg_buf_add(&request->base_url, tg_str(base_url));
	else
		tg_buf_printf(&request->base_url, "http%s://%.*s",
			      rest->tls ? "s" : "", (int)host.len, host.data);

	request->chore = chore;
	request->job = (struct tg_job){ .loop = request->server->loop,
					.work = tg_chore_work,
					.done = tg_chore_done };
	tg_lane_submit(lane, &request->job);
}

void tg_chore_start(struct tg_request *request,
		    enum tg_http_status (*chore)(struct tg_request *))
{
	tg_chore_submit(request, request->server->rest->chores, chore);
}

void tg_inspection_start(struct tg_request *request,
			 enum tg_http_status (*chore)(struct tg_request *))
{
	tg_chore_submit(request, request->server->rest->inspections, chore);
}
