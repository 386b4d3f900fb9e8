/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_CONN_H
#define TG_CONN_H

#include "flow.h"
#include "sock.h"

/* A flow and its socket at one moment. It is good while the mutex is held. */
struct tg_conn {
	struct tg_flow *flow;
	const struct tg_class *class;
	struct tg_settings settings; /* in force */
	struct tidegate_conn_info info;
	u16 flags;	 /* of the flow */
	bool refilling;	 /* a new flow would have more tokens */
	bool indebted;	 /* to forget the flow would forgive a debt */
	bool gone;	 /* nothing is left but the flow */
	bool requested;	 /* the handshake is not complete */
	struct sock *sk; /* a full one, with a reference; or NULL */
	struct tg_sock_state socket;
};

/* All but tg_conn_put() need the mutex. */

void tg_conn_get(struct tg_net *tn, struct tg_flow *flow, struct tg_conn *conn);
void tg_conn_put(struct tg_conn *conn);

static inline u32 tg_conn_retention_ms(const struct tg_conn *conn)
{
	return div_u64(conn->settings.value[TIDEGATE_SET_RETENTION],
		       NSEC_PER_MSEC);
}

/* class may be NULL. With defaults, the earlier override is dropped first. */
int tg_conn_set(struct tg_net *tn, struct tg_flow *flow,
		const struct tg_class *class,
		const struct tg_settings *settings, bool defaults);

#endif /* TG_CONN_H */
