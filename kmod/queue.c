// SPDX-License-Identifier: GPL-2.0-only
/*
 * The packet path: a token bucket for each connection.
 *
 * enqueue() finds the packet's flow in the table of the namespace. If nothing
 * is ready to leave and the bucket covers the packet, it is paid for at once
 * and put in the express slot. That is the usual case, and touches two cache
 * lines of the flow and no list. Otherwise the packet joins the flow's lane on
 * this queue.
 *
 * dequeue() serves the express slot, then the ready lanes by deficit round
 * robin. A lane pays the bucket as each packet leaves, so a new rate acts on
 * what is queued. One that cannot pay waits in the wheel, under one watchdog.
 */
#include <net/tcp.h>

#include "compat.h"
#include "qdisc.h"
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

static u64 tg_read_clock(struct tg_queue *q)
{
	q->now_ns = ktime_get_ns();
	return q->now_ns;
}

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

static int tg_enqueue_packet(struct tg_queue *q, struct sk_buff *skb)
{
	struct tg_packet packet;
	struct tg_flow *flow;
	int verdict;

	tg_packet_parse(&packet, skb, q->tn->net, &q->datagrams);
	packet.cb.memory = skb->sk ? 0 : skb->truesize;
	for (;;) {
		verdict = tg_tag_packet(q, skb, &packet, &flow);
		if (unlikely(verdict != NET_XMIT_SUCCESS))
			return verdict;
		*tg_cb(skb) = packet.cb;
		if (!flow)
			return tg_enqueue_shared(q, skb);

		spin_lock(&flow->lock);
		if (likely(!(flow->flags & TG_FLOW_RETIRED)))
			break;
		/* It has left the table since the lookup. */
		spin_unlock(&flow->lock);
	}
	verdict = tg_enqueue_flow(q, flow, skb, &packet);
	spin_unlock(&flow->lock);
	return verdict;
}

int tg_enqueue(struct sk_buff *skb, struct Qdisc *sch, struct sk_buff **to_free)
{
	int verdict;

	rcu_read_lock();
	verdict = tg_enqueue_packet(qdisc_priv(sch), skb);
	rcu_read_unlock();
	if (likely(verdict == NET_XMIT_SUCCESS))
		return verdict;
	if (verdict == NET_XMIT_DROP)
		qdisc_qstats_drop(sch);
	__qdisc_drop(skb, to_free);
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
	if (cb->sent == cb->payload)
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

	skb = bytes == cb->payload ? tg_lane_pop(lane) :
				     tg_take_piece(lane, bytes);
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

static struct sk_buff *tg_dequeue_lanes(struct tg_queue *q)
{
	unsigned int budget = TG_DEQUEUE_BUDGET;
	struct sk_buff *skb;

	tg_read_clock(q);
	while (budget--) {
		tg_lane_wake_due(q);
		if (list_empty(&q->ready)) {
			if (q->wheel->count)
				qdisc_watchdog_schedule_ns(
					&q->watchdog, tg_wheel_next(q->wheel));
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

struct sk_buff *tg_dequeue(struct Qdisc *sch)
{
	struct tg_queue *q = qdisc_priv(sch);
	struct sk_buff *skb = q->express;

	if (skb) {
		q->express = NULL;
		tg_queue_leave(q, skb);
	} else if (sch->q.qlen) {
		skb = tg_dequeue_lanes(q);
	}
	if (skb)
		qdisc_bstats_update(sch, skb);
	return skb;
}
