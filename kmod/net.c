// SPDX-License-Identifier: GPL-2.0-only
/* The state of a network namespace: its birth, its devices and its end. */
#include "net.h"

#include <linux/netdevice.h>
#include <net/netns/generic.h>

#include "adopt.h"
#include "class.h"
#include "event.h"
#include "flow.h"
#include "idle.h"
#include "rule.h"

#define TG_STEPS_PER_YIELD 256

static unsigned int tg_net_id __read_mostly;

static void tg_net_destroy(struct tg_net *tn)
{
	tg_adopt_exit(tn);
	tg_idle_exit(tn);
	tg_event_exit(tn);
	tg_rule_exit(tn);
	tg_class_exit(tn);
	tg_flow_table_exit(tn);
	mutex_destroy(&tn->listeners_mutex);
	mutex_destroy(&tn->mutex);
	kvfree(tn);
}

static struct tg_net *tg_net_create(struct net *net)
{
	struct tg_net *tn = kvzalloc(sizeof(*tn),
				     GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (!tn)
		return NULL;
	tn->net = net;
	mutex_init(&tn->mutex);
	INIT_LIST_HEAD(&tn->devices);
	mutex_init(&tn->listeners_mutex);
	INIT_LIST_HEAD(&tn->listeners);
	INIT_LIST_HEAD(&tn->rules);
	tg_adopt_init(tn);
	if (tg_flow_table_init(tn)) {
		kvfree(tn);
		return NULL;
	}
	if (tg_idle_init(tn) || tg_class_init(tn)) {
		tg_net_destroy(tn);
		return NULL;
	}
	return tn;
}

struct tg_net *tg_net_peek(const struct net *net)
{
	struct tg_net **slot = net_generic(net, tg_net_id);

	/* Pairs with the cmpxchg() that publishes it. */
	return smp_load_acquire(slot);
}

struct tg_net *tg_net_get(struct net *net)
{
	struct tg_net **slot = net_generic(net, tg_net_id);
	struct tg_net *tn = tg_net_peek(net);

	if (tn)
		return tn;
	tn = tg_net_create(net);
	if (tn && cmpxchg(slot, NULL, tn))
		tg_net_destroy(tn);
	return tg_net_peek(net);
}

void tg_net_yield(struct tg_net *tn)
{
	if (++tn->steps % TG_STEPS_PER_YIELD)
		return;
	mutex_unlock(&tn->mutex);
	cond_resched();
	mutex_lock(&tn->mutex);
}

struct tg_device *tg_net_device(const struct tg_net *tn, int ifindex)
{
	struct tg_device *device;

	lockdep_assert_held(&tn->mutex);
	list_for_each_entry(device, &tn->devices, link)
		if (device->dev->ifindex == ifindex)
			return device;
	return NULL;
}

struct tg_device *tg_net_device_under(const struct tg_net *tn,
				      struct net_device *dev)
{
	struct tg_device *device;

	lockdep_assert_held(&tn->mutex);
	list_for_each_entry(device, &tn->devices, link)
		if (device->dev == dev ||
		    netdev_has_upper_dev_all_rcu(device->dev, dev))
			return device;
	return NULL;
}

/* The devices, and so the queues, have gone before this. */
static void __net_exit tg_net_exit(struct net *net)
{
	struct tg_net **slot = net_generic(net, tg_net_id);
	struct tg_net *tn = xchg(slot, NULL);

	if (tn)
		tg_net_destroy(tn);
}

static struct pernet_operations tg_net_ops = {
	.exit = tg_net_exit,
	.id = &tg_net_id,
	.size = sizeof(struct tg_net *),
};

int __init tg_net_module_init(void)
{
	return register_pernet_subsys(&tg_net_ops);
}

void tg_net_module_exit(void)
{
	unregister_pernet_subsys(&tg_net_ops);
}
