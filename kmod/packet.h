/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_PACKET_H
#define TG_PACKET_H

#include <net/ipv6.h>
#include <net/sch_generic.h>

/*
 * One direction of a connection. For a local TCP socket it is the socket's
 * tuple, which NAT and VLANs do not change; otherwise it is the packet's.
 */
struct tg_key {
	struct in6_addr local; /* IPv4 is mapped */
	struct in6_addr peer;
	__be16 local_port;
	__be16 peer_port;
	u32 scope; /* the flags below, and VLAN ids or the bound ifindex */
} __aligned(8);

#define TG_SCOPE_UDP BIT(31)
#define TG_SCOPE_VLAN BIT(30)

/* What dequeue needs to know of a packet. Offsets are from skb->data. */
struct tg_cb {
	u32 payload; /* bytes */
	u32 sent;    /* of the payload, in pieces */
	u32 memory;  /* charged to memory_limit */
	u16 network;
	u16 transport;
	u16 headers; /* where the payload starts */
	u8 tcp : 1;  /* a whole segment, not a fragment */
	u8 ipv6 : 1;
	u8 local : 1;	 /* skb->sk is its own, full TCP socket */
	u8 has_turn : 1; /* its lane has paid for it in the round robin */
	u8 starved : 1;	 /* its flow's waits count the wait that it is in */
	u8 overdue : 1;	 /* TCP's retransmission timer is near, and for it */
};

static inline struct tg_cb *tg_cb(const struct sk_buff *skb)
{
	qdisc_cb_private_validate(skb, sizeof(struct tg_cb));
	return (struct tg_cb *)qdisc_skb_cb(skb)->data;
}

enum tg_packet_kind {
	TG_PACKET_OTHER,    /* neither TCP nor UDP, or malformed */
	TG_PACKET_FIRST,    /* has its transport header */
	TG_PACKET_FRAGMENT, /* a later one, with the ports of its first */
	TG_PACKET_STRAY,    /* a later one whose first was not seen */
};

/* What enqueue learns of a packet. The filters use skb->cb, so it is here. */
struct tg_packet {
	struct tg_key key;
	struct tg_cb cb;
	enum tg_packet_kind kind;
	struct sock *sk; /* its own TCP socket in this namespace; or a request */
	u64 cookie;	 /* of sk, if that is a full socket; else 0 */
	__be32 ack;
	__be16 window;
	u8 tcp_flags;
};

#define TG_DATAGRAMS 256

/* The ports of recent fragmented datagrams. In a ring, two cannot collide. */
struct tg_datagrams {
	u32 seed;
	u32 newest;
	struct {
		u32 hash;
		__be16 ports[2];
	} recent[TG_DATAGRAMS];
};

void tg_packet_parse(struct tg_packet *packet, const struct sk_buff *skb,
		     const struct net *net, struct tg_datagrams *datagrams);

/* The key of a TCP socket or request. */
void tg_key_of_sock(struct tg_key *key, const struct sock *sk);

static inline bool tg_key_equal(const struct tg_key *x, const struct tg_key *y)
{
	const u64 *a = (const u64 *)x, *b = (const u64 *)y;

	BUILD_BUG_ON(sizeof(*x) != 5 * sizeof(*a));
	return !((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) |
		 (a[4] ^ b[4]));
}

static inline bool tg_key_is_ipv4(const struct tg_key *key)
{
	return ipv6_addr_v4mapped(&key->peer);
}

#endif /* TG_PACKET_H */
