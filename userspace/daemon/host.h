/* SPDX-License-Identifier: MIT */
#ifndef TG_DAEMON_HOST_H
#define TG_DAEMON_HOST_H

#include "daemon/buffer_pools.h"
#include "daemon/service/dispatch.h"

/* The daemon, as its engines see it. */
struct tg_daemon_host {
	struct tg_host base;
	struct tg_dispatcher *dispatcher;
	struct tg_buffer_pools pools;
};

/* Offers the host to each of the dispatcher's databases, and opens the pools. */
tg_must_check int tg_host_open(struct tg_daemon_host *host,
			       struct tg_dispatcher *dispatcher,
			       const struct tg_buffer_pools_config *pools,
			       struct tg_error *error);

#endif /* TG_DAEMON_HOST_H */
