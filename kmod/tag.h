/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_TAG_H
#define TG_TAG_H

#include <net/tcp.h>

#include "qdisc.h"

int tg_tag_packet_slow(struct tg_queue *q, struct sk_buff *skb,
		       const struct tg_packet *packet, struct tg_flow **flow);

/*
 * Finds the packet's flow, which it creates or tags if need be, or leaves NULL
 * in *flow for a packet that no limit applies to. Returns NET_XMIT_SUCCESS, or
 * what enqueue() is to return when a filter has refused or taken the packet.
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

/*
 * Adopts the TCP connections that have no flow yet, tags all of those again at
 * once, and the other flows at their next packet. Needs the mutex.
 */
int tg_tag_all(struct tg_net *tn);

#endif /* TG_TAG_H */
