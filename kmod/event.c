// SPDX-License-Identifier: GPL-2.0-only
/*
 * Events, and the sockets that listen to them. They are sent to each listener
 * apart, as a multicast group could not give an owner its own class alone.
 */
#include "event.h"

#include <linux/netdevice.h>

#include "conn.h"
#include "idle.h"
#include "message.h"

struct tg_listener {
	struct list_head link;
	u32 portid;
	kuid_t uid;
	bool admin; /* when it last subscribed */
	bool all;
	bool missed; /* an event, for want of memory, and does not know */
	u32 pid;
	DECLARE_BITMAP(classes, TG_CLASS_IDS);
	DECLARE_BITMAP(claims, TG_CLASS_IDS);
	struct sk_buff *batch;
};

struct tg_event {
	enum tidegate_event_type type;
	const struct tg_class *class; /* NULL: it is for every listener */
	const struct tg_conn *conn;   /* or NULL */
	const struct net_device *dev; /* or NULL */
};

static struct tg_listener *tg_listener_find(const struct tg_net *tn, u32 portid)
{
	struct tg_listener *listener;

	list_for_each_entry(listener, &tn->listeners, link)
		if (listener->portid == portid)
			return listener;
	return NULL;
}

static void tg_listener_free(struct tg_listener *listener)
{
	list_del(&listener->link);
	nlmsg_free(listener->batch);
	kfree(listener);
}

static struct tg_listener *tg_claim_holder(const struct tg_net *tn, u8 class_id)
{
	struct tg_listener *listener;

	list_for_each_entry(listener, &tn->listeners, link)
		if (test_bit(class_id, listener->claims))
			return listener;
	return NULL;
}

u32 tg_event_claimant(struct tg_net *tn, u8 class_id)
{
	const struct tg_listener *holder;
	u32 pid;

	mutex_lock(&tn->listeners_mutex);
	holder = tg_claim_holder(tn, class_id);
	pid = holder ? holder->pid : 0;
	mutex_unlock(&tn->listeners_mutex);
	return pid;
}

static int tg_subscribe(struct tg_net *tn, const struct tg_subscription *wish)
{
	struct tg_listener *listener = tg_listener_find(tn, wish->portid);
	struct tg_listener *holder = tg_claim_holder(tn, wish->class_id);

	if (wish->pid && holder && holder != listener)
		return -EBUSY;
	if (!listener) {
		listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
		if (!listener)
			return -ENOMEM;
		listener->portid = wish->portid;
		list_add_tail(&listener->link, &tn->listeners);
	}
	listener->uid = wish->uid;
	listener->admin = wish->admin;
	listener->all |= !wish->class_id;
	__set_bit(wish->class_id, listener->classes);
	if (wish->pid) {
		listener->pid = wish->pid;
		__set_bit(wish->class_id, listener->claims);
	}
	return 0;
}

int tg_event_subscribe(struct tg_net *tn, const struct tg_subscription *wish)
{
	int err;

	mutex_lock(&tn->listeners_mutex);
	err = tg_subscribe(tn, wish);
	mutex_unlock(&tn->listeners_mutex);
	return err;
}

/* A socket that is full learns of it by ENOBUFS. */
static void tg_listener_send(struct tg_net *tn, struct tg_listener *listener)
{
	if (listener->batch &&
	    genlmsg_unicast(tn->net, listener->batch, listener->portid))
		tn->counters[TIDEGATE_COUNT_EVENTS_LOST]++;
	listener->batch = NULL;
}

static int tg_event_put(struct sk_buff *skb, const struct tg_event *event)
{
	void *header = genlmsg_put(skb, 0, 0, &tg_family, 0,
				   TIDEGATE_CMD_EVENT);
	int err;

	if (!header)
		return -EMSGSIZE;
	err = nla_put_u32(skb, TIDEGATE_A_EVENT, event->type);
	if (!err && event->conn)
		err = tg_put_conn(skb, event->conn);
	else if (!err && event->class)
		err = nla_put_string(skb, TIDEGATE_A_CLASS, event->class->name);
	else if (!err && event->dev)
		err = nla_put_u32(skb, TIDEGATE_A_IFINDEX,
				  event->dev->ifindex) ||
		      nla_put_string(skb, TIDEGATE_A_IFNAME, event->dev->name);
	return tg_message_end(skb, header, err);
}

static void tg_listener_add(struct tg_net *tn, struct tg_listener *listener,
			    const struct tg_event *event)
{
	/* After that one, there is no later chance to say that it was lost. */
	gfp_t gfp = event->type == TIDEGATE_EVENT_UNLOADED ? __GFP_NOFAIL : 0;

	if (listener->batch && !tg_event_put(listener->batch, event))
		return;
	tg_listener_send(tn, listener);
	listener->batch = nlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL | gfp);
	if (listener->batch && !tg_event_put(listener->batch, event))
		return;
	listener->missed = true;
	tn->counters[TIDEGATE_COUNT_EVENTS_LOST]++;
}

static void tg_event_post(struct tg_net *tn, const struct tg_event *event)
{
	struct tg_listener *listener;

	mutex_lock(&tn->listeners_mutex);
	list_for_each_entry(listener, &tn->listeners, link)
		if (listener->all || !event->class ||
		    test_bit(event->class->id, listener->classes))
			tg_listener_add(tn, listener, event);
	mutex_unlock(&tn->listeners_mutex);
}

bool tg_event_flush(struct tg_net *tn)
{
	static const struct tg_event lost = { .type = TIDEGATE_EVENT_LOST };
	struct tg_listener *listener;
	bool told = true;

	mutex_lock(&tn->listeners_mutex);
	list_for_each_entry(listener, &tn->listeners, link) {
		if (listener->missed) {
			listener->missed = false;
			tg_listener_add(tn, listener, &lost);
		}
		tg_listener_send(tn, listener);
		told &= !listener->missed;
	}
	mutex_unlock(&tn->listeners_mutex);
	return told;
}

static void tg_event_send(struct tg_net *tn, const struct tg_event *event)
{
	tg_event_post(tn, event);
	if (!tg_event_flush(tn))
		tg_idle_nudge(tn);
}

void tg_event_conn(struct tg_net *tn, const struct tg_conn *conn,
		   enum tidegate_event_type type)
{
	tg_event_post(tn, &(struct tg_event){ type, conn->class, conn });
}

void tg_event_class(struct tg_net *tn, const struct tg_class *class,
		    enum tidegate_event_type type)
{
	struct tg_listener *listener;

	tg_event_send(tn, &(struct tg_event){ type, class });

	mutex_lock(&tn->listeners_mutex);
	list_for_each_entry(listener, &tn->listeners, link) {
		if (type != TIDEGATE_EVENT_CLASS_DELETED &&
		    (listener->admin ||
		     tg_class_owned_by(class, listener->uid)))
			continue;
		__clear_bit(class->id, listener->classes);
		__clear_bit(class->id, listener->claims);
	}
	mutex_unlock(&tn->listeners_mutex);
}

void tg_event_detached(struct tg_net *tn, const struct net_device *dev)
{
	tn->counters[TIDEGATE_COUNT_DETACHED]++;
	tg_event_send(tn, &(struct tg_event){ TIDEGATE_EVENT_DETACHED,
					      .dev = dev });
}

/* A socket keeps its namespace, so only rmmod finds listeners here. */
void tg_event_exit(struct tg_net *tn)
{
	static const struct tg_event last = { .type = TIDEGATE_EVENT_UNLOADED };
	struct tg_listener *listener, *next;

	list_for_each_entry_safe(listener, next, &tn->listeners, link) {
		tg_listener_add(tn, listener, &last);
		tg_listener_send(tn, listener);
		tg_listener_free(listener);
	}
}

static int tg_socket_released(struct notifier_block *block, unsigned long what,
			      void *data)
{
	const struct netlink_notify *released = data;
	struct tg_listener *listener;
	struct tg_net *tn;

	if (what != NETLINK_URELEASE || released->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;
	tn = tg_net_peek(released->net);
	if (!tn)
		return NOTIFY_DONE;

	mutex_lock(&tn->listeners_mutex);
	listener = tg_listener_find(tn, released->portid);
	if (listener)
		tg_listener_free(listener);
	mutex_unlock(&tn->listeners_mutex);
	return NOTIFY_DONE;
}

static struct notifier_block tg_release_notifier = {
	.notifier_call = tg_socket_released,
};

int __init tg_event_module_init(void)
{
	return netlink_register_notifier(&tg_release_notifier);
}

void tg_event_module_exit(void)
{
	netlink_unregister_notifier(&tg_release_notifier);
}
