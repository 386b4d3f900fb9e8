// SPDX-License-Identifier: GPL-2.0-only
/*
 * Not a part of the module. Kbuild compiles this with one TG_PROBE_X at a time,
 * and defines TG_HAVE_X for compat.h if that succeeds.
 */
#include <linux/skbuff.h>

static inline bool tg_probe(const struct sk_buff *skb)
{
#ifdef TG_PROBE_TSTAMP_TYPE
	return skb->tstamp_type == SKB_CLOCK_MONOTONIC;
#endif
}
