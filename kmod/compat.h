/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_COMPAT_H
#define TG_COMPAT_H

#include <net/pkt_sched.h>

#ifndef MODULE_ALIAS_NET_SCH
#define MODULE_ALIAS_NET_SCH(id) MODULE_ALIAS("sch_" id)
#endif

/* When the sender wants the packet to leave, or 0 if it has not said. */
static inline u64 tg_skb_departure(const struct sk_buff *skb)
{
#ifdef TG_HAVE_TSTAMP_TYPE
	return skb->tstamp_type == SKB_CLOCK_MONOTONIC ? skb->tstamp : 0;
#else
	return skb->mono_delivery_time ? skb->tstamp : 0;
#endif
}

#endif /* TG_COMPAT_H */
