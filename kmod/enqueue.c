// SPDX-License-Identifier: GPL-2.0-only
/*
 * The packet path, on the way in.
 *
 * enqueue() finds the packet's flow in the table of the namespace. If nothing
 * is ready to leave and the bucket covers the packet, it is paid for at once
 * and put in the express slot. That is the usual case, and touches two cache
 * lines of the flow and no list. Otherwise the packet joins the flow's lane on
 * this queue. Under heavy load, stage.c delays all this by some packets.
 */
#include <net/tcp.h>

#include "segment.h"
#include "tag.h"
#include "toll.h"

/* Keeps the 32 bits of qstats.backlog from wrapping. */
#define TG_MAX_BACKLOG (3U << 30)

/* A sender with no socket here learns of the limit only by loss. */
#define TG_MIN_FORWARDED_BACKLOG 65536
#define TG_FORWARDED_BACKLOG_HZ 4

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
	if (verdict == TG_XMIT_CONSUMED)
		return NET_XMIT_SUCCESS | __NET_XMIT_STOLEN;
	if (verdict == NET_XMIT_DROP)
		qdisc_qstats_drop(q->sch);
	__qdisc_drop(skb, to_free);
	return verdict;
}

void tg_admit_staged(struct tg_queue *q, u32 keep, struct sk_buff **to_free)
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
	/* TCP has a budget of its own. Another socket's ends when it closes. */
	packet->cb.memory = packet->sk ? 0 : skb->truesize;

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
