// SPDX-License-Identifier: GPL-2.0-only
/* The qdisc as tc sees it: its life, its options and its statistics. */
#include "qdisc.h"

#include <linux/module.h>
#include <net/pkt_cls.h>

#include "event.h"
#include "idle.h"
#include "message.h"

/* TCP keeps two or three packets of each connection in a qdisc. */
#define TG_DEFAULT_LIMIT (1U << 20)
#define TG_DEFAULT_FLOW_LIMIT 1024
#define TG_DEFAULT_MEMORY_LIMIT (64U << 20)

static const struct nla_policy tg_qdisc_policy[__TCA_TIDEGATE_COUNT] = {
	[TCA_TIDEGATE_SETTINGS] = { .type = NLA_NESTED },
	[TCA_TIDEGATE_LIMIT] = NLA_POLICY_MIN(NLA_U32, 1),
	[TCA_TIDEGATE_FLOW_LIMIT] = NLA_POLICY_RANGE(NLA_U32, 1, S16_MAX),
	[TCA_TIDEGATE_MEMORY_LIMIT] = NLA_POLICY_MIN(NLA_U32, 1),
};

static void tg_take_u32(u32 *option, const struct nlattr *attr)
{
	if (attr)
		WRITE_ONCE(*option, nla_get_u32(attr));
}

/* A lowered cap drops nothing: it refuses packets until the queue is below. */
static int tg_qdisc_change(struct Qdisc *sch, struct nlattr *options,
			   struct netlink_ext_ack *extack)
{
	struct nlattr *attrs[__TCA_TIDEGATE_COUNT];
	struct tg_queue *q = qdisc_priv(sch);
	struct tg_settings settings;
	int err;

	err = nla_parse_nested_deprecated(attrs, __TCA_TIDEGATE_COUNT - 1,
					  options, tg_qdisc_policy, extack);
	if (err)
		return err;
	err = tg_parse_settings(attrs[TCA_TIDEGATE_SETTINGS],
				TG_BUCKET_SETTINGS, &settings, extack);
	if (err)
		return err;

	mutex_lock(&q->tn->mutex);
	sch_tree_lock(sch);
	if (attrs[TCA_TIDEGATE_SETTINGS] && !settings.given)
		q->settings = settings;
	tg_settings_merge(&q->settings, &settings);
	tg_take_u32(&sch->limit, attrs[TCA_TIDEGATE_LIMIT]);
	tg_take_u32(&q->flow_limit, attrs[TCA_TIDEGATE_FLOW_LIMIT]);
	tg_take_u32(&q->memory_limit, attrs[TCA_TIDEGATE_MEMORY_LIMIT]);
	sch_tree_unlock(sch);
	tg_lane_wake_queue(q);
	mutex_unlock(&q->tn->mutex);
	return 0;
}

/*
 * A classful parent would peek, which spends tokens, and would lock and count
 * in ways that a wake-up from outside the packet path does not expect.
 */
static bool tg_parent_allowed(const struct Qdisc *sch)
{
	const struct Qdisc *root = rtnl_dereference(qdisc_dev(sch)->qdisc);

	/* As net.core.default_qdisc it has no handle, and a queue to itself. */
	if (sch->parent == TC_H_ROOT || !sch->handle)
		return true;
	return !strcmp(root->ops->id, "mq") &&
	       TC_H_MAJ(sch->parent) == root->handle;
}

static int tg_qdisc_join(struct tg_queue *q)
{
	struct tg_device *device;

	mutex_lock(&q->tn->mutex);
	device = tg_net_device(q->tn, q->ifindex);
	if (!device) {
		device = kzalloc(sizeof(*device), GFP_KERNEL_ACCOUNT);
		if (!device)
			goto unlock;
		device->dev = qdisc_dev(q->sch);
		INIT_LIST_HEAD(&device->queues);
		list_add_tail(&device->link, &q->tn->devices);
	}
	q->device = device;
	device->detached = false;
	list_add_tail(&q->link, &device->queues);
unlock:
	mutex_unlock(&q->tn->mutex);
	return device ? 0 : -ENOMEM;
}

static void tg_qdisc_leave(struct tg_queue *q)
{
	mutex_lock(&q->tn->mutex);
	list_del(&q->link);
	if (!q->device->detached)
		tg_event_detached(q->tn, q->device->dev);
	q->device->detached = true;
	if (list_empty(&q->device->queues)) {
		list_del(&q->device->link);
		kfree(q->device);
		/* The flows of this device are now nobody's business. */
		tg_idle_review_all(q->tn, 0);
	}
	mutex_unlock(&q->tn->mutex);
}

static int tg_qdisc_init(struct Qdisc *sch, struct nlattr *options,
			 struct netlink_ext_ack *extack)
{
	struct tg_queue *q = qdisc_priv(sch);
	unsigned int i;
	int err;

	/* What reset() and destroy() need, as they also follow a failure */
	q->sch = sch;
	INIT_LIST_HEAD(&q->ready);
	__skb_queue_head_init(&q->lingering);
	q->linger_ns = TG_NEVER;
	qdisc_watchdog_init(&q->watchdog, sch);

	if (!tg_parent_allowed(sch)) {
		NL_SET_ERR_MSG(extack,
			       "tidegate must be the root or a child of mq");
		return -EOPNOTSUPP;
	}
	sch->limit = TG_DEFAULT_LIMIT;
	q->flow_limit = TG_DEFAULT_FLOW_LIMIT;
	q->memory_limit = TG_DEFAULT_MEMORY_LIMIT;
	q->ifindex = qdisc_dev(sch)->ifindex;
	q->datagrams.seed = get_random_u32();
	for (i = 0; i < TG_SHARED_LANES; i++)
		q->shared[i].queue = q;

	q->tn = tg_net_get(qdisc_net(sch));
	q->wheels = kvcalloc(TG_WHEELS, sizeof(*q->wheels),
			     GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!q->tn || !q->wheels)
		return -ENOMEM;
	tg_wheel_init(&q->wheels[TG_NEAR], TG_NEAR_SHIFT);
	tg_wheel_init(&q->wheels[TG_FAR], TG_FAR_SHIFT);

	err = tcf_block_get(&q->block, &q->filters, sch, extack);
	if (!err && options)
		err = tg_qdisc_change(sch, options, extack);
	return err ?: tg_qdisc_join(q);
}

/* Drops the packets. Flows, buckets and overrides are not this queue's. */
static void tg_qdisc_reset(struct Qdisc *sch)
{
	struct tg_queue *q = qdisc_priv(sch);

	if (q->express) {
		tg_queue_leave(q, q->express);
		rtnl_kfree_skbs(q->express, q->express);
		q->express = NULL;
	}
	while (tg_stage_count(&q->stage)) {
		struct sk_buff *skb = tg_stage_pop(q)->skb;

		rtnl_kfree_skbs(skb, skb);
	}
	__skb_queue_purge(&q->lingering);
	q->linger_ns = TG_NEVER;
	if (q->wheels)
		tg_lane_drop_all(q);
	qdisc_watchdog_cancel(&q->watchdog);

	/* The core has a packet of its own in the counts after a requeue. */
	DEBUG_NET_WARN_ON_ONCE(q->memory);
	DEBUG_NET_WARN_ON_ONCE(skb_queue_empty(&sch->gso_skb) &&
			       skb_queue_empty(&sch->skb_bad_txq) &&
			       (sch->q.qlen || sch->qstats.backlog));
}

static void tg_qdisc_destroy(struct Qdisc *sch)
{
	struct tg_queue *q = qdisc_priv(sch);

	if (q->device)
		tg_qdisc_leave(q);
	qdisc_watchdog_cancel(&q->watchdog);
	tcf_block_put(q->block);
	kvfree(q->wheels);
}

static int tg_qdisc_dump(struct Qdisc *sch, struct sk_buff *skb)
{
	struct nlattr *options = nla_nest_start_noflag(skb, TCA_OPTIONS);
	struct tg_queue *q = qdisc_priv(sch);

	if (!options ||
	    tg_put_settings(skb, TCA_TIDEGATE_SETTINGS, &q->settings, NULL) ||
	    nla_put_u32(skb, TCA_TIDEGATE_LIMIT, READ_ONCE(sch->limit)) ||
	    nla_put_u32(skb, TCA_TIDEGATE_FLOW_LIMIT,
			READ_ONCE(q->flow_limit)) ||
	    nla_put_u32(skb, TCA_TIDEGATE_MEMORY_LIMIT,
			READ_ONCE(q->memory_limit)))
		return -EMSGSIZE;
	return nla_nest_end(skb, options);
}

static int tg_qdisc_dump_stats(struct Qdisc *sch, struct gnet_dump *dump)
{
	struct tg_queue *q = qdisc_priv(sch);
	u64 xstats[__TIDEGATE_XSTAT_COUNT];

	spin_lock_bh(qdisc_lock(sch));
	memcpy(xstats, q->xstats, sizeof(xstats));
	xstats[TIDEGATE_XSTAT_WAITING] = q->wheels[TG_NEAR].count +
					 q->wheels[TG_FAR].count;
	xstats[TIDEGATE_XSTAT_MEMORY] = q->memory;
	spin_unlock_bh(qdisc_lock(sch));
	return gnet_stats_copy_app(dump, xstats, sizeof(xstats));
}

/* It has no tc classes, but a filter can only be added through these. */

static struct Qdisc *tg_qdisc_leaf(struct Qdisc *sch, unsigned long class)
{
	return NULL;
}

static unsigned long tg_qdisc_find(struct Qdisc *sch, u32 classid)
{
	return 0;
}

static void tg_qdisc_walk(struct Qdisc *sch, struct qdisc_walker *walker)
{
}

static struct tcf_block *tg_qdisc_block(struct Qdisc *sch, unsigned long class,
					struct netlink_ext_ack *extack)
{
	struct tg_queue *q = qdisc_priv(sch);

	return class ? NULL : q->block;
}

static unsigned long tg_qdisc_bind(struct Qdisc *sch, unsigned long parent,
				   u32 classid)
{
	return 0;
}

static void tg_qdisc_unbind(struct Qdisc *sch, unsigned long class)
{
}

static const struct Qdisc_class_ops tg_qdisc_class_ops = {
	.leaf = tg_qdisc_leaf,
	.find = tg_qdisc_find,
	.walk = tg_qdisc_walk,
	.tcf_block = tg_qdisc_block,
	.bind_tcf = tg_qdisc_bind,
	.unbind_tcf = tg_qdisc_unbind,
};

struct Qdisc_ops tg_qdisc_ops __read_mostly = {
	.id = "tidegate",
	.cl_ops = &tg_qdisc_class_ops,
	.priv_size = sizeof(struct tg_queue),
	.enqueue = tg_enqueue,
	.dequeue = tg_dequeue,
	.peek = qdisc_peek_dequeued,
	.init = tg_qdisc_init,
	.reset = tg_qdisc_reset,
	.destroy = tg_qdisc_destroy,
	.change = tg_qdisc_change,
	.dump = tg_qdisc_dump,
	.dump_stats = tg_qdisc_dump_stats,
	.owner = THIS_MODULE,
};
