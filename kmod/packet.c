// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds a packet's connection and its payload. The flow dissector does not
 * serve: it looks into tunnels, gives neither the payload's length nor the
 * ports of a fragment, and would cost more than the rest of the qdisc.
 */
#include "packet.h"

#include <linux/if_vlan.h>
#include <linux/jhash.h>
#include <net/ip.h>
#include <net/tcp.h>

#include "sock.h"

#define TG_MAX_VLAN_TAGS 2
#define TG_MAX_EXTENSIONS 8

/* Where the parser stands. */
struct tg_cursor {
	const struct sk_buff *skb;
	unsigned int offset;
	unsigned int end; /* of the IP packet, before any padding */
	u8 protocol;
	bool fragment;
	bool later; /* a fragment, and not the first */
	u32 datagram_id;
};

#define tg_header(at, copy) \
	skb_header_pointer((at)->skb, (at)->offset, sizeof(*(copy)), copy)

/* Returns the EtherType behind the tags, which go into the scope. */
static __be16 tg_parse_vlans(struct tg_cursor *at, struct tg_key *key)
{
	__be16 type = at->skb->protocol;
	unsigned int tags = 0;
	u32 ids = 0;

	if (skb_vlan_tag_present(at->skb))
		ids = skb_vlan_tag_get_id(at->skb);
	at->offset = eth_type_vlan(type) ? ETH_HLEN :
					   skb_network_offset(at->skb);
	while (eth_type_vlan(type) && tags++ < TG_MAX_VLAN_TAGS) {
		struct vlan_hdr copy;
		const struct vlan_hdr *tag = tg_header(at, &copy);

		if (!tag)
			return 0;
		ids = ids << 12 | (ntohs(tag->h_vlan_TCI) & VLAN_VID_MASK);
		type = tag->h_vlan_encapsulated_proto;
		at->offset += VLAN_HLEN;
	}
	key->scope = ids ? TG_SCOPE_VLAN | (ids & (TG_SCOPE_VLAN - 1)) : 0;
	return type;
}

/* Only a frame of the least size is padded, so a longer one is all payload. */
static void tg_set_end(struct tg_cursor *at, unsigned int length)
{
	at->end = at->skb->len;
	if (at->end <= ETH_ZLEN + TG_MAX_VLAN_TAGS * VLAN_HLEN)
		at->end = min(at->end, at->offset + length);
}

static bool tg_parse_ipv4(struct tg_cursor *at, struct tg_key *key)
{
	struct iphdr copy;
	const struct iphdr *ip = tg_header(at, &copy);

	if (!ip || ip->ihl < 5)
		return false;
	ipv6_addr_set_v4mapped(ip->saddr, &key->local);
	ipv6_addr_set_v4mapped(ip->daddr, &key->peer);
	tg_set_end(at, ntohs(ip->tot_len));
	at->offset += ip->ihl * 4;
	at->protocol = ip->protocol;
	at->fragment = ip_is_fragment(ip);
	at->later = ip->frag_off & htons(IP_OFFSET);
	at->datagram_id = (__force u16)ip->id;
	return true;
}

static bool tg_parse_extension(struct tg_cursor *at)
{
	/* Every extension header has 8 bytes, and starts as this one does. */
	struct frag_hdr copy;
	const struct frag_hdr *header = tg_header(at, &copy);

	if (!header)
		return false;
	if (at->protocol == NEXTHDR_FRAGMENT) {
		at->fragment = true;
		at->later = header->frag_off & htons(IP6_OFFSET);
		at->datagram_id = (__force u32)header->identification;
		at->offset += sizeof(*header);
	} else {
		at->offset += ipv6_optlen((const struct ipv6_opt_hdr *)header);
	}
	at->protocol = header->nexthdr;
	return true;
}

static bool tg_is_extension(u8 protocol)
{
	return protocol == NEXTHDR_HOP || protocol == NEXTHDR_ROUTING ||
	       protocol == NEXTHDR_FRAGMENT || protocol == NEXTHDR_DEST;
}

static bool tg_parse_ipv6(struct tg_cursor *at, struct tg_key *key)
{
	struct ipv6hdr copy;
	const struct ipv6hdr *ip = tg_header(at, &copy);
	unsigned int count = 0;

	if (!ip)
		return false;
	key->local = ip->saddr;
	key->peer = ip->daddr;
	at->offset += sizeof(*ip);
	tg_set_end(at, ntohs(ip->payload_len));
	at->protocol = ip->nexthdr;
	while (tg_is_extension(at->protocol) && !at->later)
		if (count++ == TG_MAX_EXTENSIONS || !tg_parse_extension(at))
			return false;
	return true;
}

static bool tg_parse_tcp(struct tg_cursor *at, struct tg_packet *packet)
{
	struct tcphdr copy;
	const struct tcphdr *tcp = tg_header(at, &copy);

	if (!tcp || tcp->doff < 5)
		return false;
	packet->key.local_port = tcp->source;
	packet->key.peer_port = tcp->dest;
	packet->ack = tcp->ack_seq;
	packet->window = tcp->window;
	packet->tcp_flags = tcp_flag_byte(tcp);
	packet->cb.tcp = !at->fragment;
	at->offset += tcp->doff * 4;
	return true;
}

static bool tg_parse_udp(struct tg_cursor *at, struct tg_packet *packet)
{
	struct udphdr copy;
	const struct udphdr *udp = tg_header(at, &copy);

	if (!udp)
		return false;
	packet->key.local_port = udp->source;
	packet->key.peer_port = udp->dest;
	at->offset += sizeof(*udp);
	return true;
}

/* Notes the ports of a first fragment, and recalls them for a later one. */
static void tg_follow_datagram(struct tg_packet *packet, u32 id, bool later,
			       struct tg_datagrams *datagrams)
{
	struct tg_key *key = &packet->key;
	u32 hash = jhash(key, offsetof(struct tg_key, local_port),
			 jhash_2words(id, key->scope, datagrams->seed));
	typeof(&datagrams->recent[0]) slot;
	unsigned int age;

	if (!later) {
		slot = &datagrams->recent[++datagrams->newest % TG_DATAGRAMS];
		slot->hash = hash;
		slot->ports[0] = key->local_port;
		slot->ports[1] = key->peer_port;
		return;
	}

	/* Fragments follow their first closely, so the search is short. */
	for (age = 0; age < TG_DATAGRAMS; age++) {
		slot = &datagrams->recent[(datagrams->newest - age) %
					  TG_DATAGRAMS];
		if (slot->hash != hash)
			continue;
		key->local_port = slot->ports[0];
		key->peer_port = slot->ports[1];
		packet->kind = TG_PACKET_FRAGMENT;
		return;
	}
	key->local_port = 0;
	key->peer_port = 0;
	packet->kind = TG_PACKET_STRAY;
}

void tg_key_of_sock(struct tg_key *key, const struct sock *sk)
{
	ipv6_addr_set_v4mapped(sk->sk_rcv_saddr, &key->local);
	ipv6_addr_set_v4mapped(sk->sk_daddr, &key->peer);
#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6 &&
	    !ipv6_addr_v4mapped(&sk->sk_v6_daddr)) {
		key->local = sk->sk_v6_rcv_saddr;
		key->peer = sk->sk_v6_daddr;
	}
#endif
	/* A socket gives up sk_num before it sends its last reset. */
	key->local_port = sk_fullsock(sk) ? inet_sk(sk)->inet_sport :
					    htons(sk->sk_num);
	key->peer_port = sk->sk_dport;
	key->scope = READ_ONCE(sk->sk_bound_dev_if) & (TG_SCOPE_VLAN - 1);
}

/* NAT may have changed one end. A tunnel's packet shares neither. */
static bool tg_keys_share_an_end(const struct tg_key *a, const struct tg_key *b)
{
	return (a->peer_port == b->peer_port &&
		ipv6_addr_equal(&a->peer, &b->peer)) ||
	       (a->local_port == b->local_port &&
		ipv6_addr_equal(&a->local, &b->local));
}

static void tg_find_socket(struct tg_packet *packet, struct sock *sk,
			   const struct net *net)
{
	struct tg_key key;

	if (!net_eq(sock_net(sk), net))
		return;
	if (sk->sk_state != TCP_NEW_SYN_RECV && !tg_sock_is_connection(sk))
		return;
	tg_key_of_sock(&key, sk);
	if (!tg_keys_share_an_end(&key, &packet->key))
		return;
	packet->key = key;
	packet->sk = sk;
	packet->cb.local = sk_fullsock(sk);
	if (packet->cb.local)
		packet->cookie = tg_sock_cookie(sk);
}

static bool tg_parse_headers(struct tg_cursor *at, struct tg_packet *packet)
{
	__be16 type = tg_parse_vlans(at, &packet->key);

	/* The network header may not have been set. */
	if (at->offset > U16_MAX)
		return false;
	packet->cb.network = at->offset;
	if (type == htons(ETH_P_IP)) {
		if (!tg_parse_ipv4(at, &packet->key))
			return false;
	} else if (type == htons(ETH_P_IPV6)) {
		if (!tg_parse_ipv6(at, &packet->key))
			return false;
		packet->cb.ipv6 = true;
	} else {
		return false;
	}

	packet->cb.transport = at->offset;
	if (at->protocol == IPPROTO_UDP) {
		packet->key.scope |= TG_SCOPE_UDP;
		return at->later || tg_parse_udp(at, packet);
	}
	return at->protocol == IPPROTO_TCP &&
	       (at->later || tg_parse_tcp(at, packet));
}

void tg_packet_parse(struct tg_packet *packet, const struct sk_buff *skb,
		     const struct net *net, struct tg_datagrams *datagrams)
{
	struct tg_cursor at = { .skb = skb };

	packet->cb = (struct tg_cb){};
	packet->kind = TG_PACKET_OTHER;
	packet->sk = NULL;
	packet->cookie = 0;
	packet->tcp_flags = 0;
	if (!tg_parse_headers(&at, packet) || at.offset > at.end ||
	    at.offset > U16_MAX) {
		packet->cb.tcp = false;
		return;
	}

	packet->kind = TG_PACKET_FIRST;
	packet->cb.headers = at.offset;
	packet->cb.payload = at.end - at.offset;
	if (unlikely(at.fragment))
		tg_follow_datagram(packet, at.datagram_id, at.later, datagrams);
	if (at.protocol == IPPROTO_TCP && skb->sk)
		tg_find_socket(packet, skb->sk, net);
}
