// SPDX-License-Identifier: GPL-2.0-only
/*
 * The packet path: a token bucket for each connection.
 *
 * enqueue() finds the packet's flow in the table of the namespace. If nothing
 * is ready to leave and the bucket covers the packet, it is paid for at once
 * and put in the express slot. That is the usual case, and touches two cache
 * lines of the flow and no list. Otherwise the packet joins the flow's lane on
 * this queue. Under heavy load, stage.c delays all this by some packets.
 *
 * dequeue() serves the express slot, then the ready lanes by deficit round
 * robin. A lane pays the bucket as each packet leaves, so a new rate acts on
 * what is queued. One that cannot pay waits in a wheel, under one watchdog.
 */
#include <net/tcp.h>

#include "compat.h"
#include "linger.h"
#include "segment.h"
#include "tag.h"

/* The lanes that one dequeue() looks at before it lets go of the lock */
#define TG_DEQUEUE_BUDGET 256

/* Keeps the 32 bits of qstats.backlog from wrapping. */
#define TG_MAX_BACKLOG (3U << 30)

/* A sender with no socket here learns of the limit only by loss. */
#define TG_MIN_FORWARDED_BACKLOG 65536
#define TG_FORWARDED_BACKLOG_HZ 4

/* A departure time further off than this is taken for a mistake. */
#define TG_HORIZON_NS (10ULL * NSEC_PER_SEC)
#define TG_RETRY_NS (10 * NSEC_PER_MSEC)

/* The flow's limit on this queue, which may be built in room. */
static const struct tg_limit *tg_limit_of(const struct tg_queue *q,
					  const struct tg_flow *flow,
					  struct tg_limit *room)
{
	const struct tg_class *class = tg_class_of(q->tn, flow->class_id);
	struct tg_settings settings;

	if (likely(!flow->override) &&
	    (!q->settings.given || class->id != TIDEGATE_CLASS_DEFAULT))
		return &class->limit;
	tg_flow_settings(q->tn, flow, &q->settings, &settings);
	tg_settings_limit(&settings, room);
	return room;
}

/* Whether its sender, as by TCP's pacing, wants the packet to leave later. */
static bool tg_is_early(const struct tg_queue *q, const struct sk_buff *skb)
{
	u64 departure = tg_skb_departure(skb);

	return departure > q->now_ns && departure - q->now_ns < TG_HORIZON_NS;
}

static void tg_pay(struct tg_queue *q, struct tg_flow *flow,
		   const struct tg_limit *limit, u32 bytes)
{
	if (!bytes)
		return;
	flow->bytes += bytes;
	flow->last_sent = jiffies;
	if (!limit->rate)
		return;
	tg_bucket_charge(&flow->bucket, bytes);
	if (unlikely(bytes > limit->depth))
		tg_queue_count(q, DEBTS);
}

/* Enqueue */

static bool tg_express_is_open(const struct tg_queue *q)
{
	return !q->express && list_empty(&q->ready);
}

static int tg_send_express(struct tg_queue *q, struct sk_buff *skb)
{
	skb_mark_not_on_list(skb);
	q->express = skb;
	tg_queue_enter(q, skb);
	return NET_XMIT_SUCCESS;
}

/* What has to wait for tokens leaves an eighth of each cap to what has not. */
static bool tg_exceeds(u64 amount, u32 cap, bool held)
{
	return amount > cap - (held ? cap / 8 : 0);
}

static bool tg_has_room(struct tg_queue *q, const struct tg_lane *lane,
			const struct sk_buff *skb, bool held)
{
	const struct Qdisc *sch = q->sch;
	u32 memory = tg_cb(skb)->memory;

	if (lane && lane->packets >= q->flow_limit)
		tg_queue_count(q, DROP_FLOW);
	else if (tg_exceeds(sch->q.qlen + 1ULL, sch->limit, held) ||
		 tg_exceeds((u64)sch->qstats.backlog + qdisc_pkt_len(skb),
			    TG_MAX_BACKLOG, held))
		tg_queue_count(q, DROP_LIMIT);
	else if (memory &&
		 tg_exceeds((u64)q->memory + memory, q->memory_limit, held))
		tg_queue_count(q, DROP_MEMORY);
	else
		return true;
	return false;
}

static int tg_enqueue_shared(struct tg_queue *q, struct sk_buff *skb)
{
	struct tg_lane *lane;

	if (tg_express_is_open(q))
		return tg_send_express(q, skb);
	lane = &q->shared[skb_get_hash(skb) % TG_SHARED_LANES];
	if (!tg_has_room(q, lane, skb, false))
		return NET_XMIT_DROP;
	tg_lane_push(lane, skb);
	return NET_XMIT_SUCCESS;
}

/* TCP believes that the ACK on held data has left, so make that true. */
static void tg_acknowledge_ahead(struct tg_queue *q, const struct sk_buff *skb)
{
	struct sk_buff *ack;

	if (!tg_segment_can_cut(skb))
		return;
	ack = tg_segment_cut(skb, 0);
	if (!ack)
		tg_queue_count(q, NO_MEMORY);
	else if (tg_enqueue_shared(q, ack) == NET_XMIT_SUCCESS)
		tg_queue_count(q, ACKS_AHEAD);
	else
		kfree_skb(ack);
}

/* Notes what a TCP packet says. Returns whether it acknowledges new data. */
static bool tg_observe_tcp(struct tg_queue *q, struct tg_flow *flow,
			   const struct tg_packet *packet)
{
	u8 flags = packet->tcp_flags;
	bool advances;

	if (packet->cookie) {
		WRITE_ONCE(flow->cookie, packet->cookie);
		if (packet->cb.payload)
			flow->answered =
				READ_ONCE(tcp_sk(packet->sk)->copied_seq);
	}
	if (unlikely(flags & (TCPHDR_FIN | TCPHDR_RST))) {
		flow->flags |= TG_FLOW_FINISHED;
		tg_flow_poke(q->tn, flow);
	}
	if (!(flags & TCPHDR_ACK))
		return false;
	if (unlikely(flags & TCPHDR_SYN))
		flow->flags |= TG_FLOW_ACCEPTED;

	advances = after(ntohl(packet->ack), ntohl(flow->ack));
	flow->ack = packet->ack;
	flow->window = packet->window;
	return advances;
}

static bool tg_may_pass(const struct sk_buff *skb,
			const struct tg_packet *packet)
{
	return !packet->cb.payload &&
	       !(packet->tcp_flags & (TCPHDR_SYN | TCPHDR_FIN | TCPHDR_RST)) &&
	       tg_segment_is_plain(skb);
}

static bool tg_can_pay_now(struct tg_queue *q, struct tg_flow *flow,
			   const struct tg_limit *limit,
			   const struct sk_buff *skb)
{
	u32 payload = tg_cb(skb)->payload;

	if (!payload)
		return true;
	if (!limit->rate && tg_skb_departure(skb) <= q->now_ns)
		return true;
	tg_read_clock(q);
	if (tg_is_early(q, skb))
		return false;
	return !limit->rate ||
	       (tg_bucket_refill(&flow->bucket, limit, q->now_ns) &&
		payload <= limit->depth &&
		tg_bucket_covers(&flow->bucket, limit, payload));
}

static bool tg_is_bloated(const struct tg_flow *flow,
			  const struct tg_limit *limit)
{
	return flow->backlog >= TG_MIN_FORWARDED_BACKLOG + limit->start +
					limit->rate / TG_FORWARDED_BACKLOG_HZ;
}

static int tg_enqueue_lane(struct tg_queue *q, struct tg_flow *flow,
			   const struct tg_limit *limit, struct sk_buff *skb,
			   bool held)
{
	struct tg_lane *lane = tg_lane_find(flow, q);

	if (held && !skb->sk && tg_is_bloated(flow, limit)) {
		tg_queue_count(q, DROP_FLOW);
		goto drop;
	}
	if (!tg_has_room(q, lane, skb, held))
		goto drop;
	if (!lane)
		lane = tg_lane_open(q, flow);
	if (!lane) {
		tg_queue_count(q, NO_MEMORY);
		goto drop;
	}
	tg_lane_push(lane, skb);
	return NET_XMIT_SUCCESS;

drop:
	flow->drops++;
	return NET_XMIT_DROP;
}

static int tg_enqueue_flow(struct tg_queue *q, struct tg_flow *flow,
			   struct sk_buff *skb, const struct tg_packet *packet)
{
	struct tg_limit room;
	const struct tg_limit *limit = tg_limit_of(q, flow, &room);
	bool acknowledges = false, held;
	int verdict;

	flow->ifindex = q->ifindex;
	if (unlikely(flow->flags & TG_FLOW_WATCHED))
		tg_flow_poke(q->tn, flow);
	if (packet->cb.tcp && !(flow->flags & TG_FLOW_COMMONS))
		acknowledges = tg_observe_tcp(q, flow, packet);

	if (likely(!flow->lanes) && tg_can_pay_now(q, flow, limit, skb)) {
		if (unlikely(!tg_express_is_open(q)))
			return tg_enqueue_lane(q, flow, limit, skb, false);
		tg_pay(q, flow, limit, packet->cb.payload);
		return tg_send_express(q, skb);
	}

	held = limit->rate;
	if (held && tg_may_pass(skb, packet)) {
		tg_queue_count(q, ACKS_AHEAD);
		return tg_enqueue_shared(q, skb);
	}
	verdict = tg_enqueue_lane(q, flow, limit, skb, held);
	if (held && acknowledges && packet->cb.payload &&
	    verdict == NET_XMIT_SUCCESS)
		tg_acknowledge_ahead(q, skb);
	return verdict;
}

static int tg_enqueue_packet(struct tg_queue *q, struct sk_buff *skb,
			     const struct tg_packet *packet)
{
	struct tg_flow *flow;
	int verdict;

	for (;;) {
		verdict = tg_tag_packet(q, skb, packet, &flow);
		if (unlikely(verdict != NET_XMIT_SUCCESS))
			return verdict;
		*tg_cb(skb) = packet->cb;
		if (!flow)
			return tg_enqueue_shared(q, skb);

		spin_lock(&flow->lock);
		if (likely(!(flow->flags & TG_FLOW_RETIRED)))
			break;
		/* It has left the table since the lookup. */
		spin_unlock(&flow->lock);
	}
	verdict = tg_enqueue_flow(q, flow, skb, packet);
	spin_unlock(&flow->lock);
	return verdict;
}

static int tg_admit(struct tg_queue *q, struct sk_buff *skb,
		    const struct tg_packet *packet, struct sk_buff **to_free)
{
	int verdict = tg_enqueue_packet(q, skb, packet);

	if (likely(verdict == NET_XMIT_SUCCESS))
		return verdict;
	if (verdict == NET_XMIT_DROP)
		qdisc_qstats_drop(q->sch);
	__qdisc_drop(skb, to_free);
	return verdict;
}

/* Takes up the staged packets but the newest so many. */
static void tg_admit_staged(struct tg_queue *q, u32 keep,
			    struct sk_buff **to_free)
{
	while (tg_stage_count(&q->stage) > keep) {
		const struct tg_staged *staged = tg_stage_pop(q);

		tg_admit(q, staged->skb, &staged->packet, to_free);
	}
}

int tg_enqueue(struct sk_buff *skb, struct Qdisc *sch, struct sk_buff **to_free)
{
	struct tg_queue *q = qdisc_priv(sch);
	struct tg_packet *packet = &tg_stage_next(&q->stage)->packet;
	int verdict = NET_XMIT_SUCCESS;

	tg_packet_parse(packet, skb, q->tn->net, &q->datagrams);
	packet->cb.memory = skb->sk ? 0 : skb->truesize;

	rcu_read_lock();
	if (tg_stage_is_wanted(q)) {
		tg_stage_push(q, skb);
		tg_admit_staged(q, TG_STAGES - 1, to_free);
	} else {
		tg_admit_staged(q, 0, to_free);
		verdict = tg_admit(q, skb, packet, to_free);
	}
	rcu_read_unlock();
	return verdict;
}

/* Dequeue */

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
	lane->flow->waits++;
	q->sch->qstats.overlimits++;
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
	cb->sent += tg_cb(piece)->payload;
	lane->flow->backlog -= tg_cb(piece)->payload;
	if (cb->sent < cb->payload)
		return piece;

	if (tg_should_linger(lane->head))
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
	    (bytes && limit->rate && tg_should_linger(lane->head) &&
	     tg_segment_can_cut(lane->head)))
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
