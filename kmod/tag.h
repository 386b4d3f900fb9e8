/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_TAG_H
#define TG_TAG_H

#include <net/tcp.h>

#include "qdisc.h"

/* A verdict: an action has kept the packet, which must not be touched again. */
#define TG_XMIT_CONSUMED (-1)

int tg_tag_packet_slow(struct tg_queue *q, struct sk_buff *skb,
		       const struct tg_packet *packet, struct tg_flow **flow);

/*
 * Finds the packet's flow, which it creates or tags if need be, or leaves NULL
 * in *flow for a packet that no limit applies to. Returns NET_XMIT_SUCCESS, or
 * another verdict when a filter has refused or taken the packet.
 */
static inline int tg_tag_packet(struct tg_queue *q, struct sk_buff *skb,
				const struct tg_packet *packet,
				struct tg_flow **flow)
{
	struct tg_flow *found;

	*flow = NULL;
	if (packet->kind == TG_PACKET_OTHER)
		return NET_XMIT_SUCCESS;

	found = tg_flow_find(q->tn, &packet->key);
	*flow = found;
	if (likely(found &&
		   READ_ONCE(found->generation) ==
			   READ_ONCE(q->tn->generation) &&
		   READ_ONCE(found->cookie) == packet->cookie &&
		   !(packet->tcp_flags & TCPHDR_SYN) &&
		   (data_race(found->flags) & TG_FLOW_GREETED ||
		    !packet->cb.payload)))
		return NET_XMIT_SUCCESS;
	return tg_tag_packet_slow(q, skb, packet, flow);
}

/* Puts a connection's first bytes where the tagger looks for them. */
void tg_show_greeting(struct sk_buff *skb, const u8 *greeting);

/* The id of the class that the filters chose. Needs RCU. */
u8 tg_class_of_result(const struct tg_net *tn, const struct tcf_result *result);

/* Needs flow->lock. Returns whether the class is a new one. */
bool tg_set_tag(struct tg_flow *flow, u8 class_id, u32 generation);

#endif /* TG_TAG_H */
