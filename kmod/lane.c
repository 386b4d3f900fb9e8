// SPDX-License-Identifier: GPL-2.0-only
/*
 * Lanes, and their moves between the ready list and the wheels. No drop here
 * calls qdisc_tree_reduce_backlog(): the only parent allowed keeps no count.
 */
#include "lane.h"

#include <linux/prefetch.h>
#include <linux/rtnetlink.h>

#include "qdisc.h"

/* The lanes that a change wakes before it lets go of the queue's lock */
#define TG_WAKE_BATCH 256

#define TG_NEAR_SPAN_NS ((u64)(TG_WHEEL_SLOTS - 1) << TG_NEAR_SHIFT)

static struct kmem_cache *tg_lane_cache __read_mostly;

struct tg_lane *tg_lane_open(struct tg_queue *q, struct tg_flow *flow)
{
	struct tg_lane *lane;

	lane = kmem_cache_alloc(tg_lane_cache, GFP_ATOMIC | __GFP_NOWARN);
	if (!lane)
		return NULL;
	*lane = (struct tg_lane){
		.flow = flow,
		.queue = q,
		.sibling = flow->lanes,
	};
	WRITE_ONCE(flow->lanes, lane);
	return lane;
}

static void tg_lane_close(struct tg_lane *lane)
{
	struct tg_lane **link;

	list_del(&lane->turn);
	if (!lane->flow)
		return;
	for (link = &lane->flow->lanes; *link != lane;)
		link = &(*link)->sibling;
	WRITE_ONCE(*link, lane->sibling);
	kmem_cache_free(tg_lane_cache, lane);
}

void tg_lane_push(struct tg_lane *lane, struct sk_buff *skb)
{
	skb_mark_not_on_list(skb);
	if (lane->packets++) {
		lane->tail->next = skb;
	} else {
		lane->head = skb;
		lane->deficit = TG_QUANTUM;
		list_add_tail(&lane->turn, &lane->queue->ready);
	}
	lane->tail = skb;
	if (lane->flow)
		lane->flow->backlog += tg_cb(skb)->payload;
	tg_queue_enter(lane->queue, skb);
}

struct sk_buff *tg_lane_pop(struct tg_lane *lane)
{
	struct sk_buff *skb = lane->head;

	lane->head = skb->next;
	skb_mark_not_on_list(skb);
	if (lane->flow)
		lane->flow->backlog -= tg_cb(skb)->payload - tg_cb(skb)->sent;
	tg_queue_leave(lane->queue, skb);
	if (!--lane->packets)
		tg_lane_close(lane);
	return skb;
}

void tg_lane_park(struct tg_lane *lane, u64 due_ns)
{
	struct tg_queue *q = lane->queue;

	list_del(&lane->turn);
	lane->waiting = true;
	lane->wheel = due_ns - q->now_ns < TG_NEAR_SPAN_NS ? TG_NEAR : TG_FAR;
	tg_wheel_add(&q->wheels[lane->wheel], &lane->slot, due_ns, q->now_ns);
}

/* For a node that has just left the wheel, or NULL. */
static bool tg_lane_ready(struct hlist_node *node)
{
	struct tg_lane *lane;

	if (!node)
		return false;
	lane = container_of(node, struct tg_lane, slot);
	lane->waiting = false;
	list_add_tail(&lane->turn, &lane->queue->ready);
	return true;
}

static void tg_prefetch_object(const void *object, size_t size)
{
	size_t offset;

	for (offset = 0; offset < size; offset += L1_CACHE_BYTES)
		prefetchw(object + offset);
	/* Where that is GCC's builtin, a caller that does no more is dropped. */
	barrier();
}

/*
 * A lane that has waited has left the cache, as has all that it points to. Each
 * call takes the next three of a slot one pointer further.
 */
static void tg_lane_prefetch(const struct hlist_node *next)
{
	const struct tg_lane *lane;

	lane = hlist_entry_safe(next, struct tg_lane, slot);
	if (!lane)
		return;
	prefetch(&skb_shinfo(lane->head)->gso_size);
	if (lane->head->next)
		tg_prefetch_object(lane->head->next, sizeof(*lane->head));

	lane = hlist_entry_safe(lane->slot.next, struct tg_lane, slot);
	if (!lane)
		return;
	tg_prefetch_object(lane->flow, sizeof(*lane->flow));
	tg_prefetch_object(lane->head, sizeof(*lane->head));
	prefetchw(lane->slot.next);
}

void tg_lane_wake_due(struct tg_queue *q)
{
	struct tg_wheel *wheel;

	for (wheel = q->wheels; wheel < q->wheels + TG_WHEELS; wheel++)
		if (tg_lane_ready(tg_wheel_pop(wheel, q->now_ns)))
			tg_lane_prefetch(tg_wheel_peek(wheel));
}

/* Empties that slot of each wheel, and returns how many lanes it woke. */
static unsigned int tg_lane_wake_slot(struct tg_queue *q, unsigned int slot)
{
	struct tg_wheel *wheel;
	unsigned int count = 0;

	for (wheel = q->wheels; wheel < q->wheels + TG_WHEELS; wheel++)
		while (tg_lane_ready(tg_wheel_pop_slot(wheel, slot)))
			count++;
	return count;
}

static void tg_lane_wake(struct tg_lane *lane)
{
	if (!lane->waiting)
		return;
	tg_wheel_del(&lane->queue->wheels[lane->wheel], &lane->slot);
	tg_lane_ready(&lane->slot);
}

static void tg_lane_drop(struct tg_lane *lane)
{
	unsigned int packets = lane->packets;

	while (packets--) {
		struct sk_buff *skb = tg_lane_pop(lane);

		rtnl_kfree_skbs(skb, skb);
	}
}

void tg_lane_drop_all(struct tg_queue *q)
{
	struct tg_lane *lane, *next;
	unsigned int slot;

	for (slot = 0; slot < TG_WHEEL_SLOTS; slot++)
		tg_lane_wake_slot(q, slot);
	list_for_each_entry_safe(lane, next, &q->ready, turn) {
		struct tg_flow *flow = lane->flow;

		if (!flow) {
			tg_lane_drop(lane);
			continue;
		}
		spin_lock_bh(&flow->lock);
		tg_lane_drop(lane);
		spin_unlock_bh(&flow->lock);
	}
}

/*
 * Needs the queue's lock. A queue that is being deactivated was reset under that
 * lock, so it has nothing ready and is not scheduled behind the core's back.
 */
static void tg_lane_restart(struct tg_queue *q)
{
	if (!list_empty(&q->ready))
		__netif_schedule(q->sch);
}

/* Takes out the packets with payload that lead a ready lane, as a list. */
static struct sk_buff *tg_lane_strip(struct tg_lane *lane)
{
	unsigned int packets = lane->packets;
	struct tg_queue *q = lane->queue;
	struct sk_buff *list = NULL;

	while (packets-- && tg_cb(lane->head)->payload) {
		__qdisc_drop(tg_lane_pop(lane), &list);
		qdisc_qstats_drop(q->sch);
		tg_queue_count(q, DROP_ABORTED);
	}
	return list;
}

/* Wakes the flow's lane on q, and with drop, drops its payload. */
static void tg_lane_visit(struct tg_queue *q, struct tg_flow *flow, bool drop)
{
	struct sk_buff *dropped = NULL;
	struct tg_lane *lane;

	spin_lock_bh(qdisc_lock(q->sch));
	spin_lock(&flow->lock);
	lane = tg_lane_find(flow, q);
	if (lane) {
		tg_lane_wake(lane);
		if (drop)
			dropped = tg_lane_strip(lane);
	}
	spin_unlock(&flow->lock);
	tg_lane_restart(q);
	spin_unlock_bh(qdisc_lock(q->sch));
	kfree_skb_list(dropped);
}

static void tg_lane_visit_all(struct tg_net *tn, struct tg_flow *flow,
			      bool drop)
{
	struct tg_device *device;
	struct tg_queue *q;

	lockdep_assert_held(&tn->mutex);
	list_for_each_entry(device, &tn->devices, link)
		list_for_each_entry(q, &device->queues, link)
			if (READ_ONCE(flow->lanes))
				tg_lane_visit(q, flow, drop);
}

void tg_lane_wake_flow(struct tg_net *tn, struct tg_flow *flow)
{
	tg_lane_visit_all(tn, flow, false);
}

void tg_lane_drop_payload(struct tg_net *tn, struct tg_flow *flow)
{
	tg_lane_visit_all(tn, flow, true);
}

void tg_lane_wake_queue(struct tg_queue *q)
{
	unsigned int slot = 0, budget;

	while (slot < TG_WHEEL_SLOTS) {
		spin_lock_bh(qdisc_lock(q->sch));
		/*
		 * A slot goes as a whole, as those woken may come back to it
		 * once the lock is free. Moving a lane touches no packet.
		 */
		for (budget = 0;
		     budget < TG_WAKE_BATCH && slot < TG_WHEEL_SLOTS; slot++)
			budget += tg_lane_wake_slot(q, slot);
		tg_lane_restart(q);
		spin_unlock_bh(qdisc_lock(q->sch));
		cond_resched();
	}
}

void tg_lane_wake_net(struct tg_net *tn)
{
	struct tg_device *device;
	struct tg_queue *q;

	lockdep_assert_held(&tn->mutex);
	list_for_each_entry(device, &tn->devices, link)
		list_for_each_entry(q, &device->queues, link)
			tg_lane_wake_queue(q);
}

int __init tg_lane_module_init(void)
{
	tg_lane_cache = KMEM_CACHE(tg_lane, SLAB_HWCACHE_ALIGN);
	return tg_lane_cache ? 0 : -ENOMEM;
}

void tg_lane_module_exit(void)
{
	kmem_cache_destroy(tg_lane_cache);
}
