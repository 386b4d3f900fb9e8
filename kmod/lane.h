/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_LANE_H
#define TG_LANE_H

#include "flow.h"
#include "wheel.h"

struct tg_queue;

/*
 * Short waits go in a wheel with a tick of 66 us, and long ones in another with
 * a tick of 1 ms. That spans 4 s, so few lanes have to go round twice.
 */
enum {
	TG_NEAR,
	TG_FAR,
	TG_WHEELS
};

#define TG_NEAR_SHIFT 16
#define TG_FAR_SHIFT 20

/* The bytes that a lane gains in each round of the round robin */
#define TG_QUANTUM 8192

/*
 * The packets that one queue holds for one flow, under that queue's lock. It
 * exists only while it has some, so an idle connection costs no queue anything.
 * It is then in the queue's ready list, or in one of its wheels.
 */
struct tg_lane {
	union {
		struct list_head turn;
		struct hlist_node slot;
	};
	struct sk_buff *head;
	struct sk_buff *tail;
	struct tg_flow *flow; /* NULL in a shared lane, which is never freed */
	struct tg_queue *queue;
	struct tg_lane *sibling; /* in flow->lanes, under flow->lock */
	u32 deficit;		 /* bytes that it may send in its turn */
	u16 packets;
	bool waiting;
	u8 wheel; /* the one that it waits in */
};

/* These need the queue's lock, and that of the flow if there is one. */

static inline struct tg_lane *tg_lane_find(const struct tg_flow *flow,
					   const struct tg_queue *q)
{
	struct tg_lane *lane = flow->lanes;

	while (lane && lane->queue != q)
		lane = lane->sibling;
	return lane;
}

/* An empty lane, which must get a packet at once; NULL without memory. */
struct tg_lane *tg_lane_open(struct tg_queue *q, struct tg_flow *flow);

void tg_lane_push(struct tg_lane *lane, struct sk_buff *skb);

/* Takes the first packet of a ready lane, which may end the lane. */
struct sk_buff *tg_lane_pop(struct tg_lane *lane);

/* These need only the queue's lock. */

void tg_lane_park(struct tg_lane *lane, u64 due_ns);

/* Makes the next lane of each wheel ready, if its time has come. */
void tg_lane_wake_due(struct tg_queue *q);

/* Drops every packet in a lane. Needs RTNL. */
void tg_lane_drop_all(struct tg_queue *q);

/* These need the mutex, and take the other locks. */

/* After a change of settings: has waiting lanes ask their bucket again. */
void tg_lane_wake_flow(struct tg_net *tn, struct tg_flow *flow);
void tg_lane_wake_queue(struct tg_queue *q);
void tg_lane_wake_net(struct tg_net *tn);

/* Drops the flow's data, so that its reset need not wait behind it. */
void tg_lane_drop_payload(struct tg_net *tn, struct tg_flow *flow);

int tg_lane_module_init(void);
void tg_lane_module_exit(void);

#endif /* TG_LANE_H */
