// SPDX-License-Identifier: GPL-2.0-only
/*
 * Local TCP sockets: finding, reading and ending them. A flow holds no
 * reference, which would pin the socket and its namespace; the socket is looked
 * up when it is needed, and only ever in the flow's own namespace.
 */
#include "sock.h"

#include <net/inet6_hashtables.h>
#include <net/inet_hashtables.h>
#include <net/tcp.h>

#include "flow.h"

#define TG_OPEN_STATES (TCPF_ESTABLISHED | TCPF_CLOSE_WAIT)

static struct inet_hashinfo *tg_sockets_of(const struct net *net)
{
	return net->ipv4.tcp_death_row.hashinfo;
}

static struct sock *tg_sock_lookup(struct net *net, const struct tg_key *key)
{
	if (tg_key_is_ipv4(key))
		return __inet_lookup_established(
			net, tg_sockets_of(net), key->peer.s6_addr32[3],
			key->peer_port, key->local.s6_addr32[3],
			ntohs(key->local_port), key->scope, 0);
#if IS_ENABLED(CONFIG_IPV6)
	return __inet6_lookup_established(net, tg_sockets_of(net), &key->peer,
					  key->peer_port, &key->local,
					  ntohs(key->local_port), key->scope,
					  0);
#else
	return NULL;
#endif
}

struct sock *tg_sock_find(struct net *net, const struct tg_flow *flow)
{
	u64 cookie = READ_ONCE(flow->cookie);
	struct sock *sk;

	if (flow->key.scope & (TG_SCOPE_UDP | TG_SCOPE_VLAN))
		return NULL;
	rcu_read_lock();
	sk = tg_sock_lookup(net, &flow->key);
	rcu_read_unlock();
	if (!sk)
		return NULL;
	if (sk->sk_state != TCP_TIME_WAIT &&
	    (!cookie || cookie == atomic64_read(&sk->sk_cookie)))
		return sk;
	sock_gen_put(sk);
	return NULL;
}

static bool tg_sock_is_open(const struct sock *sk)
{
	return BIT(READ_ONCE(sk->sk_state)) & TG_OPEN_STATES;
}

bool tg_sock_visit_chain(struct net *net, unsigned int chain,
			 void (*visit)(struct sock *sk, void *context),
			 void *context)
{
	struct inet_hashinfo *sockets = tg_sockets_of(net);
	struct hlist_nulls_node *node;
	struct sock *sk;

	if (chain > sockets->ehash_mask)
		return false;
	if (hlist_nulls_empty(&sockets->ehash[chain].chain))
		return true;
	rcu_read_lock();
	spin_lock_bh(inet_ehash_lockp(sockets, chain));
	sk_nulls_for_each(sk, node, &sockets->ehash[chain].chain)
		if (net_eq(sock_net(sk), net) && tg_sock_is_open(sk))
			visit(sk, context);
	spin_unlock_bh(inet_ehash_lockp(sockets, chain));
	rcu_read_unlock();
	return true;
}

int tg_sock_ifindex(const struct tg_net *tn, struct sock *sk)
{
	const struct dst_entry *dst = rcu_dereference(sk->sk_dst_cache);
	const struct tg_device *device;

	device = dst ? tg_net_device_under(tn, READ_ONCE(dst->dev)) : NULL;
	return device ? device->dev->ifindex : 0;
}

void tg_sock_read(const struct sock *sk, struct tg_sock_state *state)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	/* Unlike the other stamps, keepalives do not move these two. */
	u32 received = READ_ONCE(inet_csk(sk)->icsk_ack.lrcvtime);
	u32 sent = READ_ONCE(tp->lsndtime);
	u32 now = tcp_jiffies32;
	s32 unread;

	state->write_seq = READ_ONCE(tp->write_seq);
	state->rcv_nxt = READ_ONCE(tp->rcv_nxt);
	state->buffered = max_t(s32, state->write_seq - READ_ONCE(tp->snd_una),
				0);
	state->idle = max_t(s32, min(now - sent, now - received), 0);
	state->open = tg_sock_is_open(sk);

	/* The peer's FIN takes a sequence number. */
	unread = state->rcv_nxt - READ_ONCE(tp->copied_seq);
	state->busy = state->buffered || unread > sock_flag(sk, SOCK_DONE) ||
		      !RB_EMPTY_ROOT(&tp->out_of_order_queue);

	/* A child inherits this from its listener. */
	state->accepted = READ_ONCE(sk->sk_max_ack_backlog);

	/*
	 * Within one jiffy: the last thing that the peer sent was a bare ACK,
	 * too soon to be that of a keepalive.
	 */
	state->answered = data_race(tp->bytes_sent) &&
			  (after(sent, received) ||
			   (sent == received &&
			    READ_ONCE(tp->snd_wl1) == state->rcv_nxt &&
			    READ_ONCE(tp->rcv_tstamp) - sent < HZ / 2));
}

/* Its real owner is kernel code, or keeps state above it, as TLS does. */
static bool tg_sock_is_layered(const struct sock *sk)
{
	return sk->sk_kern_sock || inet_csk(sk)->icsk_ulp_ops;
}

int tg_sock_shutdown(struct sock *sk, const struct tg_sock_state *seen)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	int err = 0;

	lock_sock(sk);
	if (tg_sock_is_layered(sk)) {
		err = -EOPNOTSUPP;
	} else if (!tg_sock_is_open(sk) || tp->write_seq != seen->write_seq ||
		   tp->rcv_nxt != seen->rcv_nxt) {
		err = -EAGAIN;
	} else {
		/*
		 * Both directions, so that a request that crosses the FIN gets
		 * a reset and never reaches a server that could not answer it.
		 */
		WRITE_ONCE(sk->sk_shutdown, SHUTDOWN_MASK);
		sk->sk_prot->shutdown(sk, SHUTDOWN_MASK);
		sk->sk_state_change(sk);
	}
	release_sock(sk);
	return err;
}

int tg_sock_abort(struct sock *sk)
{
	if (sk->sk_kern_sock || !sk->sk_prot->diag_destroy)
		return -EOPNOTSUPP;
	return sk->sk_prot->diag_destroy(sk, ECONNABORTED);
}
