/* SPDX-License-Identifier: MIT */
#ifndef TG_TIMEOUT_H
#define TG_TIMEOUT_H

#include "daemon/net/loop.h"

/* Embedded in what may time out. It waits in one queue at a time. */
struct tg_timeout {
	struct tg_list link;
	uint64_t since_ms;
};

/*
 * Timeouts of one length. They fall due in the order they were started, so a
 * list and one timer serve any number of them.
 */
struct tg_timeouts {
	uv_timer_t timer;
	struct tg_list waiting;
	uint64_t period_ms; /* 0: they never fall due */
	void (*expired)(struct tg_timeout *timeout);
};

void tg_timeouts_init(struct tg_timeouts *queue, struct tg_loop *loop,
		      uint64_t period_ns,
		      void (*expired)(struct tg_timeout *timeout));

/* Applies to those that wait already, too. */
void tg_timeouts_set_period(struct tg_timeouts *queue, uint64_t period_ns);

/* Starts it anew, whichever queue it was in. */
void tg_timeout_start(struct tg_timeout *timeout, struct tg_timeouts *queue);

static inline void tg_timeout_init(struct tg_timeout *timeout)
{
	tg_list_init(&timeout->link);
}

static inline void tg_timeout_stop(struct tg_timeout *timeout)
{
	tg_list_remove(&timeout->link);
}

#endif /* TG_TIMEOUT_H */
