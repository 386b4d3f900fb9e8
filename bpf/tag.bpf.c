// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The tagger: gives a connection the class of the first rule that matches.
 *
 * The rules are constants, so the verifier drops every test that no rule needs,
 * and a change is a new program that takes the old one's place in one step.
 * The qdisc remembers the answer, so this does not run for each packet.
 */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>
#include <stdbool.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "tag.h"

#define TG_AF_INET6 10
#define TG_MAX_VLAN_TAGS 2
#define TG_MAX_EXTENSIONS 8
#define TG_MAX_CGROUP_DEPTH 16
#define TG_IPV4_OFFSET_MASK 0x1fff

const volatile struct tg_tag_rule rules[TIDEGATE_MAX_RULES];
const volatile __u32 rule_count;

/* What rules can ask about. */
struct tg_facts {
	__u64 cgroups[TG_MAX_CGROUP_DEPTH]; /* by level; 0 below its own */
	__be32 peer[4];
	__u16 port; /* 0 in a later fragment, as is peer_port */
	__u16 peer_port;
	__u8 protocol;
	__u8 payload;
};

/* Reads at an offset from the IP header, which follows any tags in the frame. */
static __always_inline long tg_load(struct __sk_buff *skb, __u32 tags,
				    __u32 offset, void *to, __u32 size)
{
	if (tags)
		return bpf_skb_load_bytes(skb, ETH_HLEN + 4 * tags + offset, to,
					  size);
	return bpf_skb_load_bytes_relative(skb, offset, to, size,
					   BPF_HDR_START_NET);
}

static __always_inline void tg_map_ipv4(__be32 *to, __be32 address)
{
	to[0] = 0;
	to[1] = 0;
	to[2] = bpf_htonl(0xffff);
	to[3] = address;
}

/* These two return the offset of the transport header, or 0 without one. */

static __always_inline __u32 tg_read_ipv4(struct __sk_buff *skb, __u32 tags,
					  struct tg_facts *facts)
{
	struct iphdr ip;

	if (tg_load(skb, tags, 0, &ip, sizeof(ip)))
		return 0;
	tg_map_ipv4(facts->peer, ip.daddr);
	facts->protocol = ip.protocol;
	return ip.frag_off & bpf_htons(TG_IPV4_OFFSET_MASK) ? 0 : ip.ihl * 4;
}

static __always_inline __u32 tg_read_ipv6(struct __sk_buff *skb, __u32 tags,
					  struct tg_facts *facts)
{
	struct {
		__u8 next;
		__u8 length;
		__be16 fragment;
	} extension;
	struct ipv6hdr ip;
	__u32 offset = sizeof(ip);

	if (tg_load(skb, tags, 0, &ip, sizeof(ip)))
		return 0;
	__builtin_memcpy(facts->peer, &ip.daddr, sizeof(facts->peer));
	facts->protocol = ip.nexthdr;
	for (int i = 0; i < TG_MAX_EXTENSIONS; i++) {
		const bool fragment = facts->protocol == IPPROTO_FRAGMENT;

		if (facts->protocol == IPPROTO_TCP ||
		    facts->protocol == IPPROTO_UDP)
			break;
		if (tg_load(skb, tags, offset, &extension, sizeof(extension)) ||
		    (fragment && bpf_ntohs(extension.fragment) >> 3))
			return 0;
		offset += fragment ? 8 : 8 * (extension.length + 1);
		facts->protocol = extension.next;
	}
	return offset;
}

static __always_inline void tg_read_packet(struct __sk_buff *skb,
					   struct tg_facts *facts)
{
	__be16 type = (__be16)skb->protocol, ports[2];
	__u32 tags = 0, offset = 0;

	while (tags < TG_MAX_VLAN_TAGS && (type == bpf_htons(ETH_P_8021Q) ||
					   type == bpf_htons(ETH_P_8021AD)))
		if (bpf_skb_load_bytes(skb, ETH_HLEN + 4 * tags++ + 2, &type,
				       sizeof(type)))
			return;

	if (type == bpf_htons(ETH_P_IP))
		offset = tg_read_ipv4(skb, tags, facts);
	else if (type == bpf_htons(ETH_P_IPV6))
		offset = tg_read_ipv6(skb, tags, facts);
	if (!offset || tg_load(skb, tags, offset, ports, sizeof(ports)))
		return;
	facts->port = bpf_ntohs(ports[0]);
	facts->peer_port = bpf_ntohs(ports[1]);
}

/* Rules speak of the ports that a local server uses, whatever NAT has done. */
static __always_inline void tg_read_socket(struct __sk_buff *skb,
					   struct tg_facts *facts)
{
	const volatile struct bpf_sock *sk = skb->sk;
	__u16 port, peer_port;

	if (!sk || facts->protocol != IPPROTO_TCP)
		return;
	port = sk->src_port;
	peer_port = bpf_ntohs(sk->dst_port);
	if (!port || !peer_port ||
	    (port != facts->port && peer_port != facts->peer_port))
		return;

	facts->port = port;
	facts->peer_port = peer_port;
	if (sk->family == TG_AF_INET6) {
		facts->peer[0] = sk->dst_ip6[0];
		facts->peer[1] = sk->dst_ip6[1];
		facts->peer[2] = sk->dst_ip6[2];
		facts->peer[3] = sk->dst_ip6[3];
	} else {
		tg_map_ipv4(facts->peer, sk->dst_ip4);
	}
}

#define tg_word(text)                                               \
	bpf_htonl((__u32)(text)[0] << 24 | (__u32)(text)[1] << 16 | \
		  (__u32)(text)[2] << 8 | (__u32)(text)[3])

/* The qdisc leaves the first bytes of the connection in cb. */
static __always_inline __u8 tg_read_greeting(const struct __sk_buff *skb)
{
	const __u32 first = skb->cb[0], second = skb->cb[1], third = skb->cb[2];
	const __u32 two = bpf_htonl(0xffff0000), one = bpf_htonl(0xff000000);

	if (first == tg_word("INFO") && (second & two) == tg_word(" {\0\0"))
		return TIDEGATE_PAYLOAD_NATS;
	if (first == tg_word("CONN") && second == tg_word("ECT "))
		return (third & one) == tg_word("{\0\0\0") ?
			       TIDEGATE_PAYLOAD_NATS :
			       TIDEGATE_PAYLOAD_HTTP;
	if (first == tg_word("HTTP") || first == tg_word("GET ") ||
	    first == tg_word("PUT ") || first == tg_word("POST") ||
	    first == tg_word("HEAD") ||
	    (first == tg_word("DELE") && (second & two) == tg_word("TE\0\0")) ||
	    (first == tg_word("PATC") && (second & two) == tg_word("H \0\0")) ||
	    (first == tg_word("OPTI") && second == tg_word("ONS ")))
		return TIDEGATE_PAYLOAD_HTTP;
	return TIDEGATE_PAYLOAD_ANY;
}

/* Without a branch, as the verifier follows each one for each rule. */
static __always_inline bool tg_in_cgroup(const volatile struct tg_facts *facts,
					 __u64 cgroup)
{
	__u64 all_differ = ~0ULL; /* in the top bit */

#pragma unroll
	for (int level = 0; level < TG_MAX_CGROUP_DEPTH; level++) {
		const __u64 difference = facts->cgroups[level] ^ cgroup;

		all_differ &= difference | -difference;
	}
	return !(all_differ >> 63);
}

static __always_inline bool tg_matches(const volatile struct tg_tag_rule *rule,
				       const volatile struct tg_facts *facts)
{
	__u32 differs = 0;

	if (rule->port_max && (__u16)(facts->port - rule->port_min) >
				      rule->port_max - rule->port_min)
		return false;
	if (rule->peer_port && facts->peer_port != rule->peer_port)
		return false;
	if (rule->payload && facts->payload != rule->payload)
		return false;
	for (int i = 0; i < 4; i++)
		differs |= (facts->peer[i] & rule->mask[i]) ^ rule->peer[i];
	return !differs && (!rule->cgroup || tg_in_cgroup(facts, rule->cgroup));
}

SEC("tc")
int tidegate_tag(struct __sk_buff *skb)
{
	struct tg_facts facts = {};

	tg_read_packet(skb, &facts);
	tg_read_socket(skb, &facts);
	facts.payload = tg_read_greeting(skb);
#pragma unroll
	for (int level = 0; level < TG_MAX_CGROUP_DEPTH; level++)
		facts.cgroups[level] = bpf_skb_ancestor_cgroup_id(skb, level);

	for (__u32 i = 0; i < rule_count && i < TIDEGATE_MAX_RULES; i++) {
		if (tg_matches(&rules[i], &facts)) {
			skb->tc_classid = rules[i].class_id;
			return TC_ACT_OK;
		}
	}
	return TC_ACT_UNSPEC;
}

char tg_license[] SEC("license") = "Dual MIT/GPL";
