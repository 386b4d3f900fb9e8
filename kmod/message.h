/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_MESSAGE_H
#define TG_MESSAGE_H

#include <net/genetlink.h>

#include "class.h"

struct tg_conn;

extern struct genl_family tg_family;

/* Who sent a request. */
struct tg_caller {
	kuid_t uid; /* invalid if it cannot be trusted */
	bool admin;
};

/* Only in the context of the sender. */
struct tg_caller tg_caller_of(const struct sk_buff *request);

/* class may be NULL, which only an admin manages. */
bool tg_may_manage(const struct tg_caller *caller,
		   const struct tg_class *class);

/* Needs the mutex. */
bool tg_may_manage_any(const struct tg_caller *caller, const struct tg_net *tn);

/* Reads a nest of settings, or NULL. allowed has a bit for each that may be. */
int tg_parse_settings(const struct nlattr *nest, u32 allowed,
		      struct tg_settings *settings,
		      struct netlink_ext_ack *extack);

/* An owner is shown as user_ns sees it. settings may be NULL. */
int tg_put_settings(struct sk_buff *skb, int type,
		    const struct tg_settings *settings,
		    struct user_namespace *user_ns);

int tg_put_conn(struct sk_buff *skb, const struct tg_conn *conn);

/* Ends the message, or with err, takes it back and returns -EMSGSIZE. */
int tg_message_end(struct sk_buff *skb, void *header, int err);

#endif /* TG_MESSAGE_H */
