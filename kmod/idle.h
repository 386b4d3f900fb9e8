/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_IDLE_H
#define TG_IDLE_H

#include "flow.h"

/* Puts a flow, whose TG_FLOW_POKED the caller has set, in the inbox. */
void tg_idle_post(struct tg_net *tn, struct tg_flow *flow);

/* These need the mutex. */

/* Empties the inbox, so that every flow made until now is in tn->flows. */
void tg_idle_collect(struct tg_net *tn);

/* After a change: has the worker look at once. */
void tg_idle_review(struct tg_net *tn, struct tg_flow *flow);

/* The same for a class, or with 0 for every class. It yields the mutex. */
void tg_idle_review_all(struct tg_net *tn, u8 class_id);

/* Has the worker run soon, though no flow may be due. */
void tg_idle_nudge(struct tg_net *tn);

int tg_idle_init(struct tg_net *tn);
void tg_idle_exit(struct tg_net *tn);

#endif /* TG_IDLE_H */
