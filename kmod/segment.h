/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_SEGMENT_H
#define TG_SEGMENT_H

#include "packet.h"

/* Each of these takes a packet whose tg_cb is filled in. */

static inline struct tcphdr *tg_tcp_header(const struct sk_buff *skb)
{
	return (struct tcphdr *)(skb->data + tg_cb(skb)->transport);
}

/* Whether it is a TCP segment whose header nothing signs or depends on. */
bool tg_segment_is_plain(const struct sk_buff *skb);

bool tg_segment_can_cut(const struct sk_buff *skb);

/*
 * A new segment with the start of the payload that has not been sent: at most
 * bytes of it, and a FIN only with the last. tg_cb(piece)->payload says how
 * much it has. skb is not changed. Returns NULL if there is no memory.
 */
struct sk_buff *tg_segment_cut(const struct sk_buff *skb, u32 bytes);

/* Gives a plain segment this ACK number and window, if they are newer. */
void tg_segment_refresh(struct sk_buff *skb, __be32 ack, __be16 window);

#endif /* TG_SEGMENT_H */
