/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_END_H
#define TG_END_H

#include "conn.h"

/* Each ends a connection that has a socket, and needs the mutex. */

/* Lets go of the mutex meanwhile, so only tg_conn_put() may follow. */
int tg_end_now(struct tg_net *tn, const struct tg_conn *conn, bool reset);

/* Does not wait. Does nothing while an earlier call for the flow is at work. */
void tg_end_soon(struct tg_net *tn, const struct tg_conn *conn, bool reset);

int tg_end_module_init(void);
void tg_end_module_exit(void);

#endif /* TG_END_H */
