/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_RULE_H
#define TG_RULE_H

#include "net.h"

struct netlink_ext_ack;

/* In tg_net.rules, which is in order of id. */
struct tg_rule {
	struct list_head link;
	u32 id;
	u8 class_id;
	struct tidegate_match match;
	char path[TIDEGATE_PATH_SIZE];
};

/* These need the mutex. */

/* Adds a copy of rule, or finds one with its match, and sets rule->id. */
int tg_rule_add(struct tg_net *tn, struct tg_rule *rule, bool replace,
		struct netlink_ext_ack *extack);
int tg_rule_delete(struct tg_net *tn, u32 id, struct netlink_ext_ack *extack);
bool tg_rule_names_class(const struct tg_net *tn, u8 class_id);

void tg_rule_exit(struct tg_net *tn);

#endif /* TG_RULE_H */
