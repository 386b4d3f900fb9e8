// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives packets their flow and flows their class. The filters are asked a few
 * times in the life of a connection, and never for each packet.
 */
#include "tag.h"

#include <net/pkt_cls.h>

#include "idle.h"
#include "sock.h"

static u8 tg_class_of_result(const struct tg_net *tn,
			     const struct tcf_result *result)
{
	u32 id = TC_H_MIN(result->classid);

	return id < TG_CLASS_IDS ? tg_class_of(tn, id)->id :
				   TIDEGATE_CLASS_DEFAULT;
}

static void tg_show_greeting(struct sk_buff *skb, const u8 *greeting)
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
	case TC_ACT_SHOT:
	case TC_ACT_REDIRECT:
		tg_queue_count(q, DROP_FILTER);
		return NET_XMIT_DROP;
	default:
		*class_id = tg_class_of_result(q->tn, &result);
		return NET_XMIT_SUCCESS;
	}
}

/* Needs flow->lock. Returns whether the class is a new one. */
static bool tg_set_tag(struct tg_flow *flow, u8 class_id, u32 generation)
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
	/* Pairs with tg_tag_all(): this generation's filters are in place. */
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

/* Makes probe the bare headers of a segment of this connection. */
static void tg_probe_fill(struct sk_buff *probe, const struct tg_key *key)
{
	struct tcphdr *tcp;

	skb_reset_mac_header(probe);
	skb_reset_network_header(probe);
	if (tg_key_is_ipv4(key)) {
		struct iphdr *ip = skb_put_zero(probe, sizeof(*ip));

		probe->protocol = htons(ETH_P_IP);
		ip->version = 4;
		ip->ihl = sizeof(*ip) / 4;
		ip->protocol = IPPROTO_TCP;
		ip->saddr = key->local.s6_addr32[3];
		ip->daddr = key->peer.s6_addr32[3];
	} else {
		struct ipv6hdr *ip = skb_put_zero(probe, sizeof(*ip));

		probe->protocol = htons(ETH_P_IPV6);
		ip->version = 6;
		ip->nexthdr = NEXTHDR_TCP;
		ip->saddr = key->local;
		ip->daddr = key->peer;
	}
	tcp = skb_put_zero(probe, sizeof(*tcp));
	tcp->source = key->local_port;
	tcp->dest = key->peer_port;
	tcp->doff = sizeof(*tcp) / 4;
}

/*
 * Only our own filter is asked, since another's actions might send the probe.
 * *alone tells whether it is the only one.
 */
static const struct tcf_proto *tg_own_filter(const struct tg_device *device,
					     bool *alone)
{
	const struct tcf_proto *tp, *own = NULL;
	const struct tg_queue *q;

	*alone = true;
	q = list_first_entry(&device->queues, struct tg_queue, link);
	for (tp = rcu_dereference_bh(q->filters); tp;
	     tp = rcu_dereference_bh(tp->next))
		if (tp->prio == TIDEGATE_FILTER_PRIO << 16 &&
		    !strcmp(tp->ops->kind, "bpf"))
			own = tp;
		else
			*alone = false;
	return own;
}

/* Needs RCU, with softirqs off. Returns whether the class is a new one. */
static bool tg_probe_ask(struct tg_net *tn, struct tg_flow *flow,
			 const struct tg_device *device, struct sk_buff *probe)
{
	struct tcf_result result = {};
	const struct tcf_proto *tp;
	bool alone, changed;

	/* Another filter may have given the class; the next packet asks all. */
	tp = tg_own_filter(device, &alone);
	if (!tp ||
	    (!alone && data_race(flow->class_id) != TIDEGATE_CLASS_DEFAULT))
		return false;

	probe->dev = device->dev;
	tg_probe_fill(probe, &flow->key);
	spin_lock(&flow->lock);
	tg_show_greeting(probe, flow->greeting);
	spin_unlock(&flow->lock);
	if (tp->classify(probe, tp, &result) != TC_ACT_OK)
		result.classid = 0;

	spin_lock(&flow->lock);
	changed = tg_set_tag(flow, tg_class_of_result(tn, &result),
			     alone ? tn->generation : tn->generation - 1);
	spin_unlock(&flow->lock);
	return changed;
}

/* An idle connection sends nothing, and yet its class decides when it ends. */
static int tg_tag_by_probe(struct tg_net *tn, struct tg_flow *flow)
{
	const struct tg_device *device;
	struct sk_buff *probe;
	struct sock *sk;
	bool changed;

	device = tg_net_device(tn, data_race(flow->ifindex));
	sk = device ? tg_sock_find(tn->net, flow) : NULL;
	if (!sk)
		return 0;

	/* A filter may leave its packet in any state, so none is used twice. */
	probe = alloc_skb(sizeof(struct ipv6hdr) + sizeof(struct tcphdr),
			  GFP_KERNEL | __GFP_NOWARN);
	if (!probe) {
		sock_gen_put(sk);
		return -ENOMEM;
	}
	probe->sk = sk;
	probe->destructor = sock_edemux;

	rcu_read_lock();
	rcu_read_lock_bh();
	changed = tg_probe_ask(tn, flow, device, probe);
	rcu_read_unlock_bh();
	rcu_read_unlock();
	consume_skb(probe);

	if (changed) {
		tg_lane_wake_flow(tn, flow);
		tg_idle_review(tn, flow);
	}
	return 0;
}

/* A connection that finds no room is tried again at its next packet. */
static void tg_adopt(struct sock *sk, void *context)
{
	struct tg_net *tn = context;
	int ifindex = tg_sock_ifindex(tn, sk);

	if (ifindex)
		tg_flow_of_sock(tn, sk, ifindex);
}

int tg_tag_all(struct tg_net *tn)
{
	struct tg_flow *flow;
	unsigned long id;
	int err = 0;

	/* Pairs with tg_tag_packet_slow(). */
	smp_store_release(&tn->generation, tn->generation + 1);
	if (!list_empty(&tn->devices))
		tg_sock_for_each(tn->net, tg_adopt, tn);
	tg_idle_collect(tn);

	xa_for_each(&tn->flows, id, flow) {
		err = tg_tag_by_probe(tn, flow) ?: err;
		cond_resched();
	}
	return err;
}
