/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_SOCK_H
#define TG_SOCK_H

#include <linux/sock_diag.h>
#include <net/sock.h>

struct tg_flow;
struct tg_net;

/* A TCP socket at one moment, read without its lock. */
struct tg_sock_state {
	u32 write_seq;
	u32 rcv_nxt;
	u32 buffered;  /* bytes written and not acknowledged */
	u32 idle;      /* jiffies since payload moved */
	bool open;     /* past the handshake, and not closed from this side */
	bool busy;     /* has payload that is unacknowledged or unread */
	bool accepted; /* is surely the child of a listener */
	bool answered; /* a guess that the last payload was outbound */
};

static inline bool tg_sock_is_connection(const struct sock *sk)
{
	return sk_fullsock(sk) && sk_is_tcp(sk) && sk->sk_state != TCP_LISTEN;
}

/* What SO_COOKIE gives. */
static inline u64 tg_sock_cookie(struct sock *sk)
{
	u32 halves[2];

	if (unlikely(!atomic64_read(&sk->sk_cookie)))
		sock_diag_save_cookie(sk, halves);
	return atomic64_read(&sk->sk_cookie);
}

/*
 * The flow's socket in this namespace, or a request that may become it; or
 * NULL. The caller gives it back with sock_gen_put().
 */
struct sock *tg_sock_find(struct net *net, const struct tg_flow *flow);

/*
 * Calls visit(), in atomic context and under RCU, for each open connection in
 * that chain of TCP's table. Returns false if it is past the last.
 */
bool tg_sock_visit_chain(struct net *net, unsigned int chain,
			 void (*visit)(struct sock *sk, void *context),
			 void *context);

/* The attached device that its route leads to, or 0. Needs RCU and the mutex. */
int tg_sock_ifindex(const struct tg_net *tn, struct sock *sk);

void tg_sock_read(const struct sock *sk, struct tg_sock_state *state);

/* These two wait for the socket's lock. */

/* Ends it with a FIN. Fails with -EAGAIN if payload has moved since seen. */
int tg_sock_shutdown(struct sock *sk, const struct tg_sock_state *seen);

/* Ends it with a reset. */
int tg_sock_abort(struct sock *sk);

#endif /* TG_SOCK_H */
