/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_NET_H
#define TG_NET_H

#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/rhashtable-types.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <net/net_namespace.h>

#include "uapi/tidegate.h"

#define TG_VERSION "0.1.0"
#define TG_CLASS_IDS (TIDEGATE_MAX_CLASSES + 1)

/*
 * What the queues of a network namespace share. It is made on first use and
 * lasts as long as the namespace.
 *
 * The order of locks is RTNL, tg_net.mutex, listeners_mutex, a qdisc's lock,
 * tg_flow.lock. The packet path takes only the last two. The mutex is never held
 * while waiting for a socket's lock, which a user can hold at will.
 */
struct tg_net {
	/* Read for each packet, and written under the mutex */
	struct net *net;
	u32 generation; /* a flow tagged in another one is tagged again */
	struct tg_class __rcu *classes[TG_CLASS_IDS];
	struct tg_flow *commons[TG_CLASS_IDS]; /* see TG_FLOW_COMMONS */
	struct rhashtable table;

	/* Written when a connection starts or ends */
	atomic_t flow_count ____cacheline_aligned_in_smp;
	struct llist_head inbox; /* flows for the worker to look at */
	struct delayed_work worker;
	struct delayed_work adopter;
	unsigned long missed; /* when a TCP connection last found no room */

	/* Under the mutex */
	struct mutex mutex ____cacheline_aligned_in_smp;
	struct xarray flows; /* by id */
	u32 next_flow_id;
	u32 steps;		 /* of walks; see tg_net_yield() */
	struct tg_wheel *agenda; /* each flow, by the worker's next look */
	struct list_head devices;
	struct list_head rules;
	u32 last_rule_id;
	u32 rule_generation;
	u64 counters[__TIDEGATE_COUNT_COUNT];

	/* A lock of their own, as every generic netlink socket's close() looks */
	struct mutex listeners_mutex;
	struct list_head listeners;
};

/* A device that has the qdisc on one or more of its queues. */
struct tg_device {
	struct list_head link;
	struct list_head queues;
	struct net_device *dev; /* outlives its queues, so is not counted */
	bool detached; /* that event has been sent since it last got a queue */
};

/* NULL if there is no memory. May sleep. */
struct tg_net *tg_net_get(struct net *net);

/* NULL if the namespace has never used the module. */
struct tg_net *tg_net_peek(const struct net *net);

/*
 * For each step of a long walk under the mutex, which it lets go of now and
 * then. No pointer to a flow, class or device is good across it.
 */
void tg_net_yield(struct tg_net *tn);

struct tg_device *tg_net_device(const struct tg_net *tn, int ifindex);

/* The attached device that is dev or lies under it. Needs RCU too. */
struct tg_device *tg_net_device_under(const struct tg_net *tn,
				      struct net_device *dev);

int tg_net_module_init(void);
void tg_net_module_exit(void);

#endif /* TG_NET_H */
