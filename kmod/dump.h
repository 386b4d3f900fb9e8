/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_DUMP_H
#define TG_DUMP_H

#include <linux/netlink.h>

/* These serve every dump of the family. */
int tg_dump_start(struct netlink_callback *cb);
int tg_dump(struct sk_buff *skb, struct netlink_callback *cb);

#endif /* TG_DUMP_H */
