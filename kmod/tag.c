// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives packets their flow and flows their class. The filters are asked a few
 * times in the life of a connection, and never for each packet.
 */
#include "tag.h"

#include <net/pkt_cls.h>

#include "adopt.h"

u8 tg_class_of_result(const struct tg_net *tn, const struct tcf_result *result)
{
	u32 id = TC_H_MIN(result->classid);

	return id < TG_CLASS_IDS ? tg_class_of(tn, id)->id :
				   TIDEGATE_CLASS_DEFAULT;
}

void tg_show_greeting(struct sk_buff *skb, const u8 *greeting)
{
	memset(qdisc_skb_cb(skb)->data, 0, QDISC_CB_PRIV_LEN);
	memcpy(qdisc_skb_cb(skb)->data, greeting, TIDEGATE_GREETING_SIZE);
}

static int tg_ask_filters(struct tg_queue *q, struct sk_buff *skb,
			  const u8 *greeting, u8 *class_id)
{
	struct tcf_proto *filters = rcu_dereference_bh(q->filters);
	struct tcf_result result = {};

	*class_id = TIDEGATE_CLASS_DEFAULT;
	if (!filters)
		return NET_XMIT_SUCCESS;

	tg_show_greeting(skb, greeting);
	switch (tcf_classify(skb, NULL, filters, &result, false)) {
	case TC_ACT_UNSPEC:
		return NET_XMIT_SUCCESS;
	case TC_ACT_STOLEN:
	case TC_ACT_QUEUED:
	case TC_ACT_TRAP:
		return NET_XMIT_SUCCESS | __NET_XMIT_STOLEN;
	case TC_ACT_CONSUMED:
		return TG_XMIT_CONSUMED;
	case TC_ACT_SHOT:
	case TC_ACT_REDIRECT:
		tg_queue_count(q, DROP_FILTER);
		return NET_XMIT_DROP;
	default:
		*class_id = tg_class_of_result(q->tn, &result);
		return NET_XMIT_SUCCESS;
	}
}

bool tg_set_tag(struct tg_flow *flow, u8 class_id, u32 generation)
{
	WRITE_ONCE(flow->generation, generation);
	if (flow->class_id == class_id || flow->flags & TG_FLOW_ENROLLED)
		return false;
	flow->class_id = class_id;
	return true;
}

/* Whether the packet is of a later connection on the same addresses and ports. */
static bool tg_is_successor(const struct tg_flow *flow,
			    const struct tg_packet *packet)
{
	u64 cookie = READ_ONCE(flow->cookie);

	if (cookie && packet->cookie)
		return cookie != packet->cookie;
	if (!(packet->tcp_flags & TCPHDR_SYN))
		return false;
	return cookie || data_race(flow->flags) & TG_FLOW_FINISHED ||
	       (data_race(flow->bytes) && !packet->cb.payload);
}

/* The ACKs and resets that follow a connection's end must not bring it back. */
static bool tg_starts_flow(const struct tg_packet *packet)
{
	if (packet->cb.payload || packet->tcp_flags & TCPHDR_SYN)
		return true;
	return packet->cookie && packet->sk->sk_state == TCP_ESTABLISHED;
}

static enum tg_flow_rank tg_rank_of(const struct tg_packet *packet)
{
	if (packet->cookie)
		return TG_RANK_SOCKET;
	return packet->tcp_flags & TCPHDR_SYN ? TG_RANK_HALF_OPEN :
						TG_RANK_NO_SOCKET;
}

static struct tg_flow *tg_new_flow(struct tg_queue *q,
				   const struct tg_packet *packet)
{
	struct tg_flow *flow;

	if (packet->kind != TG_PACKET_FIRST) {
		tg_queue_count(q, STRAYS);
		return NULL;
	}
	flow = tg_flow_create(q->tn, &packet->key, packet->cookie, q->ifindex,
			      tg_rank_of(packet));
	if (!IS_ERR(flow))
		return flow;
	if (PTR_ERR(flow) == -ENOSPC)
		tg_queue_count(q, TABLE_FULL);
	else
		tg_queue_count(q, NO_MEMORY);
	/* The connection may never send another packet. */
	if (packet->sk || packet->tcp_flags & TCPHDR_SYN)
		tg_adopt_later(q->tn);
	return NULL;
}

/* For a packet that cannot have a flow. */
static struct tg_flow *tg_commons(struct tg_queue *q, u8 class_id,
				  const struct tg_packet *packet)
{
	const struct tg_class *class = tg_class_of(q->tn, class_id);

	if (!packet->cb.payload)
		return NULL;
	if (class->limit.rate ||
	    (class->id == TIDEGATE_CLASS_DEFAULT && q->settings.given))
		return q->tn->commons[class->id];
	return NULL;
}

/* Fills in greeting, and returns whether this packet is what brought it. */
static bool tg_find_greeting(struct tg_flow *flow, const struct sk_buff *skb,
			     const struct tg_packet *packet, u8 *greeting)
{
	u32 length = min_t(u32, packet->cb.payload, TIDEGATE_GREETING_SIZE);
	bool known = false;

	if (flow) {
		spin_lock(&flow->lock);
		known = flow->flags & TG_FLOW_GREETED;
		memcpy(greeting, flow->greeting, TIDEGATE_GREETING_SIZE);
		spin_unlock(&flow->lock);
	}
	if (known || !length || packet->kind != TG_PACKET_FIRST)
		return false;
	if (skb_copy_bits(skb, packet->cb.headers, greeting, length))
		memset(greeting, 0, TIDEGATE_GREETING_SIZE);
	return true;
}

int tg_tag_packet_slow(struct tg_queue *q, struct sk_buff *skb,
		       const struct tg_packet *packet, struct tg_flow **result)
{
	/* Pairs with tg_adopt_and_retag(): the filters are in place. */
	u32 generation = smp_load_acquire(&q->tn->generation);
	u8 greeting[TIDEGATE_GREETING_SIZE] = {}, class_id;
	struct tg_flow *flow = *result;
	bool greets;
	int verdict;

	if (flow && tg_is_successor(flow, packet)) {
		tg_flow_retire(q->tn, flow);
		flow = NULL;
		*result = NULL;
	}
	if (!flow && !tg_starts_flow(packet))
		return NET_XMIT_SUCCESS;

	greets = tg_find_greeting(flow, skb, packet, greeting);
	if (flow && !greets &&
	    (READ_ONCE(flow->generation) == generation ||
	     packet->kind != TG_PACKET_FIRST))
		return NET_XMIT_SUCCESS;

	verdict = tg_ask_filters(q, skb, greeting, &class_id);
	if (verdict != NET_XMIT_SUCCESS)
		return verdict;
	if (!flow)
		flow = tg_new_flow(q, packet);
	if (!flow) {
		*result = tg_commons(q, class_id, packet);
		return NET_XMIT_SUCCESS;
	}

	spin_lock(&flow->lock);
	if (greets) {
		memcpy(flow->greeting, greeting, sizeof(greeting));
		flow->flags |= TG_FLOW_GREETED;
	}
	if (tg_set_tag(flow, class_id, generation))
		tg_flow_poke(q->tn, flow);
	spin_unlock(&flow->lock);
	*result = flow;
	return NET_XMIT_SUCCESS;
}
