/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_ADOPT_H
#define TG_ADOPT_H

#include "net.h"

/*
 * Adopts the TCP connections that have no flow yet, tags all of those again at
 * once, and the other flows at their next packet. Needs the mutex, and yields it.
 */
int tg_adopt_and_retag(struct tg_net *tn);

/* For a TCP connection that is left without a flow. Never sleeps. */
void tg_adopt_later(struct tg_net *tn);

void tg_adopt_init(struct tg_net *tn);
void tg_adopt_exit(struct tg_net *tn);

#endif /* TG_ADOPT_H */
