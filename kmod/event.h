/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_EVENT_H
#define TG_EVENT_H

#include "net.h"

struct net_device;
struct tg_class;
struct tg_conn;

/* What a socket asks to hear of. */
struct tg_subscription {
	u32 portid;
	kuid_t uid;
	bool admin;
	u8 class_id; /* 0: every class */
	u32 pid;     /* not 0: claims the class */
};

/* These need the mutex. */

/* Fails with -EBUSY if another socket has the claim. */
int tg_event_subscribe(struct tg_net *tn, const struct tg_subscription *wish);

/* The pid that was given with the claim on the class, or 0. */
u32 tg_event_claimant(struct tg_net *tn, u8 class_id);

/* Sent at once. Those who no longer own the class hear no more after this. */
void tg_event_class(struct tg_net *tn, const struct tg_class *class,
		    enum tidegate_event_type type);

/* Sent at once, to every listener. Needs RTNL too. */
void tg_event_detached(struct tg_net *tn, const struct net_device *dev);

/* Batched until tg_event_flush(). */
void tg_event_conn(struct tg_net *tn, const struct tg_conn *conn,
		   enum tidegate_event_type type);

/* Returns false if a listener has yet to be told that it missed some. */
bool tg_event_flush(struct tg_net *tn);

void tg_event_exit(struct tg_net *tn);

int tg_event_module_init(void);
void tg_event_module_exit(void);

#endif /* TG_EVENT_H */
