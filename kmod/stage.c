// SPDX-License-Identifier: GPL-2.0-only
/*
 * Hides the cache misses of a large flow table.
 *
 * With a hundred thousand flows, finding one takes two or three trips to
 * memory, each of which must wait for the last, and together they cost several
 * times the rest of the packet's path. No layout avoids them, but they can
 * overlap with the work on other packets. So while the table is large and the
 * packets come fast, each waits here for the next fifteen to arrive, and its
 * flow is prefetched step by step meanwhile. If the traffic stops, the watchdog
 * lets the last ones go when the window closes.
 */
#include "stage.h"

#include <linux/module.h>
#include <linux/prefetch.h>

#include "qdisc.h"

#define TG_WINDOW_PACKETS 64

static unsigned int tg_prefetch_flows __read_mostly = 8192;
module_param_named(prefetch_flows, tg_prefetch_flows, uint, 0644);
MODULE_PARM_DESC(prefetch_flows, "Prefetch flows when there are this many");

static unsigned short tg_prefetch_us __read_mostly = 128;
module_param_named(prefetch_us, tg_prefetch_us, ushort, 0644);
MODULE_PARM_DESC(
	prefetch_us,
	"Prefetch flows while 64 packets take less than this; 0: never");

bool tg_stage_is_wanted(struct tg_queue *q)
{
	struct tg_stage *stage = &q->stage;

	if (likely(++stage->arrivals < TG_WINDOW_PACKETS))
		return stage->busy;

	stage->arrivals = 0;
	stage->busy = atomic_read(&q->tn->flow_count) >=
			      READ_ONCE(tg_prefetch_flows) &&
		      tg_read_clock(q) < stage->deadline_ns;
	stage->deadline_ns = q->now_ns +
			     (u64)READ_ONCE(tg_prefetch_us) * NSEC_PER_USEC;
	return stage->busy;
}

/* The table may have been resized since; the prefetch is then only wasted. */
static struct rhash_lock_head __rcu *const *
tg_bucket_of(const struct bucket_table *table, const struct tg_staged *staged)
{
	return rht_bucket(table, staged->bucket & (table->size - 1));
}

static struct rhash_head *tg_chain_of(const struct bucket_table *table,
				      const struct tg_staged *staged)
{
	return rht_ptr_rcu(tg_bucket_of(table, staged));
}

static void tg_prefetch_flow(const struct rhash_head *link)
{
	if (rht_is_a_nulls(link))
		return;
	prefetchw(link);
	prefetchw(&container_of(link, struct tg_flow, hash)->bucket);
}

/* The first flow of the chain has arrived: fetch the next, or its lane. */
static void tg_prefetch_beyond(const struct rhash_head *link,
			       const struct tg_key *key)
{
	const struct tg_flow *flow;
	const struct tg_lane *lane;

	if (rht_is_a_nulls(link))
		return;
	flow = container_of(link, struct tg_flow, hash);
	lane = READ_ONCE(flow->lanes);
	if (!tg_key_equal(&flow->key, key))
		tg_prefetch_flow(rcu_dereference(link->next));
	else if (lane)
		prefetchw(lane);
}

/* The packet is likely to wait, linked to the last one of its lane. */
static void tg_prefetch_tail(struct tg_queue *q, const struct tg_key *key)
{
	struct tg_flow *flow = tg_flow_find(q->tn, key);
	const struct tg_lane *lane;

	if (!flow)
		return;
	prefetchw(&flow->backlog);
	if (!READ_ONCE(flow->lanes))
		return;
	spin_lock(&flow->lock);
	lane = tg_lane_find(flow, q);
	if (lane)
		prefetchw(lane->tail);
	spin_unlock(&flow->lock);
}

/* In batches, since even a prefetch waits for the page tables. */
static void tg_stage_prefetch(struct tg_queue *q,
			      const struct bucket_table *table)
{
	struct tg_stage *stage = &q->stage;
	u32 count = min_t(u32, tg_stage_count(stage),
			  TG_STAGE_STEPS * TG_STAGE_BATCH);
	u32 age;

	q->xstats[TIDEGATE_XSTAT_PREFETCHED] += TG_STAGE_BATCH;
	stage->prefetched = stage->in;
	for (age = 0; age < count; age++) {
		const struct tg_staged *staged =
			&stage->ring[(stage->in - 1 - age) % TG_STAGES];

		if (age < TG_STAGE_BATCH)
			prefetch(tg_bucket_of(table, staged));
		else if (age < 2 * TG_STAGE_BATCH)
			tg_prefetch_flow(tg_chain_of(table, staged));
		else if (age < 3 * TG_STAGE_BATCH)
			tg_prefetch_beyond(tg_chain_of(table, staged),
					   &staged->packet.key);
		else if (q->sch->q.qlen > TG_STAGES)
			tg_prefetch_tail(q, &staged->packet.key);
	}
}

void tg_stage_push(struct tg_queue *q, struct sk_buff *skb)
{
	struct rhashtable *flows = &q->tn->table;
	const struct bucket_table *table = rcu_dereference(flows->tbl);
	struct tg_staged *staged = tg_stage_next(&q->stage);

	staged->skb = skb;
	staged->bucket = rht_key_hashfn(flows, table, &staged->packet.key,
					tg_flow_params);
	tg_cb(skb)->memory = 0;
	tg_queue_enter(q, skb);
	if (++q->stage.in - q->stage.prefetched == TG_STAGE_BATCH)
		tg_stage_prefetch(q, table);
}

struct tg_staged *tg_stage_pop(struct tg_queue *q)
{
	struct tg_staged *staged = &q->stage.ring[q->stage.out++ % TG_STAGES];

	tg_queue_leave(q, staged->skb);
	return staged;
}
