/* SPDX-License-Identifier: MIT */
/* What the files of this folder share. */
#ifndef TG_CONTROL_ORDER_H
#define TG_CONTROL_ORDER_H

#include "daemon/control/server.h"
#include "libtidegate/control.h"

/* One client of the control channel, with its one request. */
struct tg_order {
	struct tg_gateway *gateway;
	struct tg_control_message message;
	struct tg_call call; /* its spool has the reply, whatever the order */
	struct tg_error error;
	int status;

	struct tg_list link;
	struct tg_job job;
	uv_poll_t hangup;
	uv_poll_t messages;
	int unix_fd;
	int pair[2]; /* the client's end too, so that no one else gets its port */
	uint64_t sent;
	unsigned int refs;
	bool started;
	bool answered;
	bool closing;
};

/* How the daemon serves one type of request. */
struct tg_order_kind {
	int (*run)(struct tg_order *order);
	bool blocks; /* run() is for a thread, not for the loop */
	bool calls;  /* it fills in the call, which then runs */
};

/* NULL for an unknown type. */
const struct tg_order_kind *tg_order_kind(enum tg_control_type type);

static inline struct tg_buf *tg_order_out(struct tg_order *order)
{
	return &order->call.result.spool.tail;
}

/* Without data, if the request does not have it. */
static inline struct tg_str tg_order_get(const struct tg_order *order,
					 enum tg_control_attr attr)
{
	const struct tg_buf *value = &order->message.values[attr];

	return (struct tg_str){ value->data, value->len };
}

/* Empty, if the request does not have it. */
static inline struct tg_str tg_order_text(const struct tg_order *order,
					  enum tg_control_attr attr)
{
	return tg_buf_str(&order->message.values[attr]);
}

/* Parses the request's data, which must be of this type. */
tg_must_check int tg_order_json(struct tg_order *order, enum tg_json_type type,
				struct tg_json *value);

/* services.c */
int tg_order_service_create(struct tg_order *order);
int tg_order_service_change(struct tg_order *order);
int tg_order_service_list(struct tg_order *order);
int tg_order_service_show(struct tg_order *order);
int tg_order_service_call(struct tg_order *order);

/* apply.c */
int tg_order_service_apply(struct tg_order *order);

#endif /* TG_CONTROL_ORDER_H */
