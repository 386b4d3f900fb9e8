// SPDX-License-Identifier: MIT
#include "daemon/net/timeout.h"

static void tg_timeouts_expire(uv_timer_t *timer)
{
	struct tg_timeouts *queue = tg_container_of(timer, struct tg_timeouts,
						    timer);
	const uint64_t now_ms = uv_now(timer->loop);

	while (queue->period_ms && !tg_list_empty(&queue->waiting)) {
		struct tg_timeout *first = tg_container_of(
			queue->waiting.next, struct tg_timeout, link);
		const uint64_t due_ms = first->since_ms + queue->period_ms;

		if (due_ms > now_ms) {
			uv_timer_start(timer, tg_timeouts_expire,
				       due_ms - now_ms, 0);
			return;
		}
		tg_timeout_stop(first);
		queue->expired(first);
	}
}

void tg_timeouts_init(struct tg_timeouts *queue, struct tg_loop *loop,
		      uint64_t period_ns,
		      void (*expired)(struct tg_timeout *timeout))
{
	uv_timer_init(&loop->uv, &queue->timer);
	tg_list_init(&queue->waiting);
	queue->expired = expired;
	tg_timeouts_set_period(queue, period_ns);
}

void tg_timeouts_set_period(struct tg_timeouts *queue, uint64_t period_ns)
{
	queue->period_ms = (period_ns + TG_NS_PER_MS - 1) / TG_NS_PER_MS;
	uv_timer_start(&queue->timer, tg_timeouts_expire, 0, 0);
}

void tg_timeout_start(struct tg_timeout *timeout, struct tg_timeouts *queue)
{
	tg_list_remove(&timeout->link);
	tg_list_append(&queue->waiting, &timeout->link);
	timeout->since_ms = uv_now(queue->timer.loop);
	if (queue->period_ms && !uv_is_active((uv_handle_t *)&queue->timer))
		uv_timer_start(&queue->timer, tg_timeouts_expire,
			       queue->period_ms, 0);
}
