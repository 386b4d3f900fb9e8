/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_STAGE_H
#define TG_STAGE_H

#include "packet.h"

struct tg_queue;

/* A packet waits for four steps of prefetching, each of a batch at a time. */
#define TG_STAGE_BATCH 3
#define TG_STAGE_STEPS 4
#define TG_STAGES 16

struct tg_staged {
	struct sk_buff *skb;
	u32 bucket; /* of the flow table */
	struct tg_packet packet;
};

/* The packets that have been parsed, and whose flows are on their way. */
struct tg_stage {
	u32 in; /* ring[] is indexed by these, modulo its size */
	u32 out;
	u32 prefetched;	 /* in, as it was at the last batch */
	u32 arrivals;	 /* in this window */
	bool busy;	 /* the last window was filled in time */
	u64 deadline_ns; /* for this one to be */
	struct tg_staged ring[TG_STAGES];
};

/* These need the queue's lock and RCU. */

/* Where the next packet is to be parsed, whether or not it will be staged. */
static inline struct tg_staged *tg_stage_next(struct tg_stage *stage)
{
	return &stage->ring[stage->in % TG_STAGES];
}

static inline u32 tg_stage_count(const struct tg_stage *stage)
{
	return stage->in - stage->out;
}

/* Counts an arrival, and returns whether packets are to be staged. */
bool tg_stage_is_wanted(struct tg_queue *q);

/* Adds the packet that has been parsed at tg_stage_next(). */
void tg_stage_push(struct tg_queue *q, struct sk_buff *skb);

/* Takes out the oldest. It is good until the next packet is parsed. */
struct tg_staged *tg_stage_pop(struct tg_queue *q);

#endif /* TG_STAGE_H */
