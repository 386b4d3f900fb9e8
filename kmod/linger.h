/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_LINGER_H
#define TG_LINGER_H

#include "qdisc.h"

/* These need the queue's lock. */

/* Whether TCP might repeat this packet, for having waited, once it was freed. */
bool tg_should_linger(const struct tg_queue *q, struct sk_buff *skb);

/* Keeps a packet, all of whose payload has left in pieces, for a while. */
void tg_linger(struct tg_queue *q, struct sk_buff *skb);

/* Frees those that have served. Call it when q->linger_ns has come. */
void tg_linger_review(struct tg_queue *q);

#endif /* TG_LINGER_H */
