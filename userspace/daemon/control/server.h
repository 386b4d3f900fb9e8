/* SPDX-License-Identifier: MIT */
#ifndef TG_CONTROL_SERVER_H
#define TG_CONTROL_SERVER_H

#include "daemon/gateway.h"

/* The daemon's end of libtidegate/control.h, on the main loop. */
struct tg_control {
	struct tg_gateway *gateway;
	struct tg_list orders;
	uv_poll_t poll;
	uv_timer_t retry;
	int fd;
};

/* Listens in the current folder. */
tg_must_check int tg_control_start(struct tg_control *control,
				   struct tg_gateway *gateway,
				   struct tg_error *error);

/* Hangs up on every client, which cancels their queries. */
void tg_control_stop(struct tg_control *control);

#endif /* TG_CONTROL_SERVER_H */
