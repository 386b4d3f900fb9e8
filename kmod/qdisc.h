/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_QDISC_H
#define TG_QDISC_H

#include <net/pkt_sched.h>

#include "lane.h"
#include "stage.h"

#define TG_SHARED_LANES 64

/* One instance of the qdisc, which is under its lock. */
struct tg_queue {
	/* Each packet */
	struct Qdisc *sch;
	struct tg_net *tn;
	struct sk_buff *express; /* paid for, and next to leave */
	struct list_head ready;	 /* lanes, in the order of their turns */
	struct tg_wheel *wheels; /* TG_WHEELS, of lanes that wait */
	u64 now_ns;		 /* when the clock was last read */
	u32 flow_limit;		 /* packets */
	u32 memory_limit;	 /* bytes */
	u32 memory;		 /* of the packets that are not local TCP */
	int ifindex;
	struct tg_settings settings; /* over the default class; mutex too */

	struct tg_stage stage;

	struct sk_buff_head lingering; /* not counted as queued */
	u64 linger_ns;		       /* when to look at those next */
	struct qdisc_watchdog watchdog;
	u64 alarm_ns; /* what it is set for, if it is */
	struct tcf_proto __rcu *filters;
	struct tcf_block *block;
	u64 xstats[__TIDEGATE_XSTAT_COUNT];

	/* For what has no flow, and ACKs that pass theirs. Never limited. */
	struct tg_lane shared[TG_SHARED_LANES];
	struct tg_datagrams datagrams;

	/* Under the mutex */
	struct tg_device *device;
	struct list_head link;
};

#define tg_queue_count(q, what) ((q)->xstats[TIDEGATE_XSTAT_##what]++)

static inline u64 tg_read_clock(struct tg_queue *q)
{
	q->now_ns = ktime_get_ns();
	return q->now_ns;
}

/* Every packet that is queued anywhere passes these two. */
static inline void tg_queue_enter(struct tg_queue *q, struct sk_buff *skb)
{
	q->sch->q.qlen++;
	q->memory += tg_cb(skb)->memory;
	qdisc_qstats_backlog_inc(q->sch, skb);
}

static inline void tg_queue_leave(struct tg_queue *q, struct sk_buff *skb)
{
	q->sch->q.qlen--;
	q->memory -= tg_cb(skb)->memory;
	qdisc_qstats_backlog_dec(q->sch, skb);
}

/* Takes up the staged packets but the newest so many. Needs RCU. */
void tg_admit_staged(struct tg_queue *q, u32 keep, struct sk_buff **to_free);

int tg_enqueue(struct sk_buff *skb, struct Qdisc *sch,
	       struct sk_buff **to_free);
struct sk_buff *tg_dequeue(struct Qdisc *sch);

extern struct Qdisc_ops tg_qdisc_ops;

#endif /* TG_QDISC_H */
