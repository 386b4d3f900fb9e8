/* SPDX-License-Identifier: GPL-2.0-only */
/* What both halves of the packet path need, to let a packet leave. */
#ifndef TG_TOLL_H
#define TG_TOLL_H

#include "compat.h"
#include "qdisc.h"

/* A departure time further off than this is taken for a mistake. */
#define TG_HORIZON_NS (10ULL * NSEC_PER_SEC)

/* The flow's limit on this queue, which may be built in room. */
static inline const struct tg_limit *tg_limit_of(const struct tg_queue *q,
						 const struct tg_flow *flow,
						 struct tg_limit *room)
{
	const struct tg_class *class = tg_class_of(q->tn, flow->class_id);

	if (likely(!flow->override) &&
	    (!q->settings.given || class->id != TIDEGATE_CLASS_DEFAULT))
		return &class->limit;
	tg_flow_limit(q->tn, flow, &q->settings, room);
	return room;
}

/* Whether its sender, as by TCP's pacing, wants the packet to leave later. */
static inline bool tg_is_early(const struct tg_queue *q,
			       const struct sk_buff *skb)
{
	u64 departure = tg_skb_departure(skb);

	return departure > q->now_ns && departure - q->now_ns < TG_HORIZON_NS;
}

static inline void tg_pay(struct tg_queue *q, struct tg_flow *flow,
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

#endif /* TG_TOLL_H */
