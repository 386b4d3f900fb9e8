// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/control/order.h"

#define TG_CONTROL_BACKLOG 128
#define TG_CONTROL_RETRY_MS 100

static void tg_order_put(struct tg_order *order)
{
	struct tg_loop *loop = &order->gateway->loop;

	if (--order->refs)
		return;
	tg_control_message_free(&order->message);
	tg_service_put(order->call.service);
	tg_call_reset(&order->call, 0);
	free(order);
	tg_loop_release(loop);
}

static void tg_order_handle_closed(uv_handle_t *handle)
{
	tg_order_put(handle->data);
}

static void tg_order_close(struct tg_order *order)
{
	if (order->closing)
		return;
	order->closing = true;
	tg_call_cancel(&order->call);
	tg_list_remove(&order->link);
	uv_close((uv_handle_t *)&order->hangup, tg_order_handle_closed);
	uv_close((uv_handle_t *)&order->messages, tg_order_handle_closed);
	close(order->unix_fd);
	close(order->pair[0]);
	close(order->pair[1]);
}

/* The client has taken every earlier page, so this never has to wait. */
static void tg_order_send_page(struct tg_order *order)
{
	const struct tg_spool *spool = &order->call.result.spool;
	struct tg_buf page = { 0 };
	int err = 0;

	if (order->status)
		tg_buf_add(&page, tg_str(order->error.text));
	else if (order->sent < tg_spool_len(spool))
		err = tg_spool_read(spool, order->sent, TG_CONTROL_PAGE, &page);
	order->sent += page.len;

	if (err ||
	    tg_control_send(order->pair[0], TG_CONTROL_REPLY,
			    !order->status && order->sent < tg_spool_len(spool),
			    order->status ? TG_ATTR_ERROR : TG_ATTR_DATA,
			    tg_buf_str(&page), MSG_DONTWAIT))
		tg_order_close(order);
	tg_buf_free(&page);
}

/* Gives up the reference that the work had. */
static void tg_order_answer(struct tg_order *order)
{
	if (!order->status && tg_order_out(order)->failed)
		order->status = tg_fail(&order->error, -ENOMEM,
					"no memory for the reply");
	order->answered = true;
	if (!order->closing)
		tg_order_send_page(order);
	tg_order_put(order);
}

static void tg_order_called(struct tg_call *call)
{
	struct tg_order *order = tg_container_of(call, struct tg_order, call);

	order->status = call->run.status;
	order->error = call->run.error;
	tg_order_answer(order);
}

static void tg_order_work(struct tg_job *job)
{
	struct tg_order *order = tg_container_of(job, struct tg_order, job);

	order->status = tg_order_kind(order->message.type)->run(order);
}

static void tg_order_worked(struct tg_job *job)
{
	struct tg_order *order = tg_container_of(job, struct tg_order, job);
	struct tg_call *call = &order->call;

	if (order->status || order->closing ||
	    !tg_order_kind(order->message.type)->calls) {
		tg_order_answer(order);
		return;
	}
	for (int i = 0; i < TG_REGISTERS; i++)
		call->registers[i] = TG_STR("");
	call->registers[TG_REGISTER_APPLNAME] = TG_STR("tidegate");
	call->done = tg_order_called;
	if (tg_call_start(&order->gateway->runner, call))
		tg_order_called(call);
}

static void tg_order_start(struct tg_order *order)
{
	const struct tg_order_kind *kind = tg_order_kind(order->message.type);

	order->started = true;
	order->refs++;
	order->job = (struct tg_job){ .loop = &order->gateway->loop,
				      .work = tg_order_work,
				      .done = tg_order_worked };
	if (!kind) {
		order->status = tg_fail(
			&order->error, -EOPNOTSUPP,
			"the daemon does not know this request; restart it");
		tg_order_answer(order);
	} else if (kind->blocks) {
		tg_lane_submit(&order->gateway->control_chores, &order->job);
	} else {
		tg_order_work(&order->job);
		tg_order_worked(&order->job);
	}
}

static int tg_order_read_request(struct tg_order *order)
{
	const int err = tg_control_receive(order->pair[0], &order->message);

	if (err)
		return err;
	for (int i = 0; i < TG_ATTRS; i++)
		if (order->message.values[i].len > TG_CONTROL_MAX_REQUEST)
			return -E2BIG;
	if (!order->message.more)
		tg_order_start(order);
	return 0;
}

static int tg_order_read_more(struct tg_order *order)
{
	struct tg_control_message message = { 0 };
	const int err = tg_control_receive(order->pair[0], &message);

	tg_control_message_free(&message);
	if (err)
		return err;
	if (!order->answered || message.type != TG_CONTROL_MORE)
		return -EPROTO;
	tg_order_send_page(order);
	return 0;
}

static void tg_order_readable(uv_poll_t *poll, int status, int events)
{
	struct tg_order *order = poll->data;
	int err = status;

	if (poll == &order->hangup)
		err = -ECONNRESET;
	else if (!err)
		err = order->started ? tg_order_read_more(order) :
				       tg_order_read_request(order);
	if (err && err != -EAGAIN)
		tg_order_close(order);
}

static bool tg_control_trusts(int fd)
{
	struct ucred peer;
	socklen_t len = sizeof(peer);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) &&
	       (!peer.uid || peer.uid == geteuid());
}

static bool tg_order_greet(const struct tg_order *order)
{
	union {
		char bytes[CMSG_SPACE(sizeof(int))];
		struct cmsghdr header;
	} rights = { "" };
	unsigned char version = TG_CONTROL_VERSION;
	struct iovec byte = { &version, 1 };
	const struct msghdr greeting = { .msg_iov = &byte,
					 .msg_iovlen = 1,
					 .msg_control = &rights,
					 .msg_controllen = sizeof(rights) };

	rights.header.cmsg_len = CMSG_LEN(sizeof(int));
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&rights.header), &order->pair[1], sizeof(int));
	return sendmsg(order->unix_fd, &greeting, MSG_NOSIGNAL) == 1;
}

static void tg_order_watch(struct tg_order *order, uv_poll_t *poll, int fd)
{
	uv_poll_init(&order->gateway->loop.uv, poll, fd);
	poll->data = order;
	uv_poll_start(poll, UV_READABLE, tg_order_readable);
	order->refs++;
}

static void tg_control_admit(struct tg_control *control, int fd)
{
	struct tg_order *order = tg_zalloc(sizeof(*order));
	const int err = tg_control_trusts(fd) ? tg_control_pair(order->pair) :
						-EACCES;

	if (err) {
		tg_log("refused a control client: %s", strerror(-err));
		close(fd);
		free(order);
		return;
	}
	order->gateway = control->gateway;
	order->unix_fd = fd;
	tg_loop_hold(&control->gateway->loop);
	tg_list_append(&control->orders, &order->link);
	tg_order_watch(order, &order->hangup, fd);
	tg_order_watch(order, &order->messages, order->pair[0]);
	if (!tg_order_greet(order))
		tg_order_close(order);
}

static void tg_control_watch(uv_timer_t *retry);

static void tg_control_accept(uv_poll_t *poll, int status, int events)
{
	struct tg_control *control = tg_container_of(poll, struct tg_control,
						     poll);
	const int fd = accept4(control->fd, NULL, NULL,
			       SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0) {
		tg_control_admit(control, fd);
	} else if (errno != EAGAIN) {
		uv_poll_stop(poll);
		uv_timer_start(&control->retry, tg_control_watch,
			       TG_CONTROL_RETRY_MS, 0);
	}
}

static void tg_control_watch(uv_timer_t *retry)
{
	uv_poll_start(&tg_container_of(retry, struct tg_control, retry)->poll,
		      UV_READABLE, tg_control_accept);
}

int tg_control_start(struct tg_control *control, struct tg_gateway *gateway,
		     struct tg_error *error)
{
	const struct sockaddr_un address = { AF_UNIX, TG_CONTROL_SOCKET };

	control->gateway = gateway;
	tg_list_init(&control->orders);
	/* The lock on the folder says that any socket there is a dead one. */
	unlink(TG_CONTROL_SOCKET);
	control->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (control->fd < 0 ||
	    bind(control->fd, (const struct sockaddr *)&address,
		 sizeof(address)) ||
	    listen(control->fd, TG_CONTROL_BACKLOG))
		return tg_error_set_errno(error,
					  "cannot make the control socket");
	uv_poll_init(&gateway->loop.uv, &control->poll, control->fd);
	uv_timer_init(&gateway->loop.uv, &control->retry);
	tg_control_watch(&control->retry);
	return 0;
}

void tg_control_stop(struct tg_control *control)
{
	if (control->fd < 0)
		return;
	uv_timer_stop(&control->retry);
	uv_close((uv_handle_t *)&control->poll, NULL);
	unlink(TG_CONTROL_SOCKET);
	close(control->fd);
	control->fd = -1;
	while (!tg_list_empty(&control->orders))
		tg_order_close(tg_container_of(control->orders.next,
					       struct tg_order, link));
}
