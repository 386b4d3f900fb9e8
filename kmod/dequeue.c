// SPDX-License-Identifier: GPL-2.0-only
/*
 * The packet path, on the way out.
 *
 * dequeue() serves the express slot, then the ready lanes by deficit round
 * robin. A lane pays the bucket as each packet leaves, so a new rate acts on
 * what is queued. One that cannot pay waits in a wheel, under one watchdog.
 */
#include "linger.h"
#include "segment.h"
#include "toll.h"

/* The lanes that one dequeue() looks at before it lets go of the lock */
#define TG_DEQUEUE_BUDGET 256

/* The wait for memory */
#define TG_RETRY_NS (10 * NSEC_PER_MSEC)

/*
 * How much of the lane's first packet its bucket allows now. If that is none,
 * the lane is parked.
 */
static u32 tg_allowance(struct tg_lane *lane, const struct tg_limit *limit,
			u32 left)
{
	struct tg_bucket *bucket = &lane->flow->bucket;
	struct tg_queue *q = lane->queue;
	bool awake = tg_bucket_refill(bucket, limit, q->now_ns);
	u32 least = left;
	u64 due_ns;

	if (left > limit->gulp && tg_segment_can_cut(lane->head))
		least = limit->gulp;
	if (awake && tg_bucket_covers(bucket, limit, least))
		return clamp_t(u64, tg_bucket_tokens(bucket), least, left);

	/* Rounding lets lanes share a timer interrupt. */
	due_ns = tg_bucket_wait(bucket, limit, q->now_ns, least);
	tg_lane_park(lane, ALIGN(due_ns, (u64)limit->slack_ns));
	if (!tg_cb(lane->head)->starved) {
		tg_cb(lane->head)->starved = true;
		lane->flow->waits++;
		q->sch->qstats.overlimits++;
	}
	return 0;
}

static struct sk_buff *tg_take_piece(struct tg_lane *lane, u32 bytes)
{
	struct sk_buff *piece = tg_segment_cut(lane->head, bytes);
	struct tg_cb *cb = tg_cb(lane->head);
	struct tg_queue *q = lane->queue;

	if (!piece) {
		tg_queue_count(q, NO_MEMORY);
		tg_lane_park(lane, q->now_ns + TG_RETRY_NS);
		return NULL;
	}
	tg_queue_count(q, PIECES);
	cb->starved = false;
	cb->sent += tg_cb(piece)->payload;
	lane->flow->backlog -= tg_cb(piece)->payload;
	if (cb->sent < cb->payload)
		return piece;

	if (tg_should_linger(q, lane->head))
		tg_linger(q, tg_lane_pop(lane));
	else
		consume_skb(tg_lane_pop(lane));
	return piece;
}

/* The next packet of a flow's lane, or NULL if the lane now waits. */
static struct sk_buff *tg_take(struct tg_queue *q, struct tg_lane *lane)
{
	const struct tg_cb *cb = tg_cb(lane->head);
	u32 bytes = cb->payload - cb->sent;
	struct tg_flow *flow = lane->flow;
	const struct tg_limit *limit;
	struct tg_limit room;
	struct sk_buff *skb;

	if (bytes && tg_is_early(q, lane->head)) {
		tg_lane_park(lane, tg_skb_departure(lane->head));
		return NULL;
	}
	limit = tg_limit_of(q, flow, &room);
	if (bytes && limit->rate) {
		bytes = tg_allowance(lane, limit, bytes);
		if (!bytes)
			return NULL;
	}

	if (bytes < cb->payload ||
	    (limit->rate && tg_should_linger(q, lane->head)))
		skb = tg_take_piece(lane, bytes);
	else
		skb = tg_lane_pop(lane);
	if (!skb)
		return NULL;
	tg_pay(q, flow, limit, tg_cb(skb)->payload);
	if (tg_cb(skb)->tcp && !(flow->flags & TG_FLOW_COMMONS))
		tg_segment_refresh(skb, flow->ack, flow->window);
	return skb;
}

/* Deficit round robin. A packet is counted whole, when it comes first. */
static bool tg_has_turn(struct tg_queue *q, struct tg_lane *lane)
{
	u32 length = qdisc_pkt_len(lane->head);
	struct tg_cb *cb = tg_cb(lane->head);

	if (cb->has_turn || list_is_singular(&q->ready))
		return true;
	if (lane->deficit < length) {
		lane->deficit += TG_QUANTUM;
		list_move_tail(&lane->turn, &q->ready);
		return false;
	}
	lane->deficit -= length;
	cb->has_turn = true;
	return true;
}

static struct sk_buff *tg_serve(struct tg_queue *q, struct tg_lane *lane)
{
	struct tg_flow *flow = lane->flow;
	struct sk_buff *skb;

	if (!tg_has_turn(q, lane))
		return NULL;
	if (!flow)
		return tg_lane_pop(lane);

	rcu_read_lock();
	spin_lock(&flow->lock);
	skb = tg_take(q, lane);
	spin_unlock(&flow->lock);
	rcu_read_unlock();
	return skb;
}

/* When there will be something to do, if no lane is ready. */
static u64 tg_next_event(const struct tg_queue *q)
{
	u64 next_ns = min3(tg_wheel_next(&q->wheels[TG_NEAR]),
			   tg_wheel_next(&q->wheels[TG_FAR]), q->linger_ns);

	if (tg_stage_count(&q->stage))
		next_ns = min(next_ns, q->stage.deadline_ns);
	return next_ns;
}

/*
 * Whether the watchdog will call in time for next_ns. One that is early stays
 * as it is, since a wasted call costs less than moving it for each packet.
 */
static bool tg_alarm_covers(struct tg_queue *q, u64 next_ns)
{
	return next_ns == TG_NEVER || (q->alarm_ns <= next_ns &&
				       hrtimer_is_queued(&q->watchdog.timer));
}

static void tg_set_alarm(struct tg_queue *q)
{
	u64 next_ns = tg_next_event(q);

	if (tg_alarm_covers(q, next_ns))
		return;
	q->alarm_ns = next_ns;
	qdisc_watchdog_schedule_ns(&q->watchdog, next_ns);
}

static struct sk_buff *tg_dequeue_lanes(struct tg_queue *q)
{
	unsigned int budget = TG_DEQUEUE_BUDGET;
	struct sk_buff *skb;

	/* No faster than they are served, or their prefetch would be wasted. */
	tg_lane_wake_due(q);
	while (budget--) {
		if (list_empty(&q->ready))
			tg_lane_wake_due(q);
		if (list_empty(&q->ready)) {
			tg_set_alarm(q);
			return NULL;
		}
		skb = tg_serve(q, list_first_entry(&q->ready, struct tg_lane,
						   turn));
		if (skb)
			return skb;
	}
	__netif_schedule(q->sch);
	return NULL;
}

static struct sk_buff *tg_dequeue_express(struct tg_queue *q)
{
	struct sk_buff *skb = q->express;

	if (skb) {
		q->express = NULL;
		tg_queue_leave(q, skb);
	}
	return skb;
}

/* The window has closed on the staged packets. */
static void tg_end_staging(struct tg_queue *q)
{
	struct sk_buff *dropped = NULL;

	q->stage.busy = false;
	rcu_read_lock();
	tg_admit_staged(q, 0, &dropped);
	rcu_read_unlock();
	kfree_skb_list(dropped);
}

static struct sk_buff *tg_dequeue_timed(struct tg_queue *q)
{
	/* The core asks once more after each packet; spare that the clock. */
	if (list_empty(&q->ready)) {
		u64 next_ns = tg_next_event(q);

		if (q->now_ns < next_ns && tg_alarm_covers(q, next_ns))
			return NULL;
	}

	tg_read_clock(q);
	if (unlikely(q->now_ns >= q->linger_ns))
		tg_linger_review(q);
	if (tg_stage_count(&q->stage) && q->now_ns >= q->stage.deadline_ns)
		tg_end_staging(q);
	return tg_dequeue_express(q) ?: tg_dequeue_lanes(q);
}

struct sk_buff *tg_dequeue(struct Qdisc *sch)
{
	struct tg_queue *q = qdisc_priv(sch);
	struct sk_buff *skb = tg_dequeue_express(q) ?: tg_dequeue_timed(q);

	if (skb)
		qdisc_bstats_update(sch, skb);
	return skb;
}
