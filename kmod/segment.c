// SPDX-License-Identifier: GPL-2.0-only
/*
 * What it takes to hold TCP segments without harming TCP.
 *
 * A segment larger than its tokens leaves in pieces. skb_gso_segment() would
 * not do: it cannot go below the MSS, which is 64 KB on lo, and it ends the
 * clone by which TCP knows that the data is still on this host and must not be
 * sent again. So pieces are copies, and the original stays until the last.
 *
 * Pure ACKs pass held data, whose own ACK number then falls behind, and Linux
 * discards a segment whose ACK lags by more than a window. So held data leaves
 * with the newest, and without its SACK blocks, which under that number would
 * read as reports of duplicates.
 */
#include "segment.h"

#include <net/ip.h>
#include <net/tcp.h>

#define TG_TCPOPT_AO 29

/* Fits the length field of either IP header, whatever the options. */
#define TG_MAX_PIECE 49152
/* Keeps the atomic allocation of a copy small. */
#define TG_MAX_COPY 7300

/* The hop-by-hop header that BIG TCP adds for the length of a large packet */
#define TG_JUMBO_LEN 8

/* The first option from there on, or NULL. It may be malformed. */
static u8 *tg_skip_padding(u8 *option, const u8 *end)
{
	while (option < end && *option == TCPOPT_NOP)
		option++;
	return option < end && *option != TCPOPT_EOL ? option : NULL;
}

#define tg_for_each_option(option, start, end)             \
	for (option = tg_skip_padding(start, end); option; \
	     option = tg_skip_padding(option + option[1], end))

bool tg_segment_is_plain(const struct sk_buff *skb)
{
	const struct tg_cb *cb = tg_cb(skb);
	const u8 *end = skb->data + cb->headers;
	u8 *option;

	/* A filter's action may have changed the packet since it was parsed. */
	if (!cb->tcp || cb->headers > skb_headlen(skb) ||
	    cb->headers + cb->payload > skb->len)
		return false;
	tg_for_each_option(option, (u8 *)(tg_tcp_header(skb) + 1), end)
		if (*option == TCPOPT_MD5SIG || *option == TG_TCPOPT_AO ||
		    *option == TCPOPT_MPTCP || end - option < 2 ||
		    option[1] < 2 || option[1] > end - option)
			return false;
	return true;
}

bool tg_segment_can_cut(const struct sk_buff *skb)
{
	if (!tg_segment_is_plain(skb) || skb->encapsulation)
		return false;
	if (tcp_flag_byte(tg_tcp_header(skb)) &
	    (TCPHDR_SYN | TCPHDR_RST | TCPHDR_URG))
		return false;
#ifdef CONFIG_SOCK_VALIDATE_XMIT
	/* A device that does TLS finds its keys through the socket. */
	if (skb->sk && sk_fullsock(skb->sk) && skb->sk->sk_validate_xmit_skb)
		return false;
#endif
	/* To compute a checksum that came from elsewhere could hide damage. */
	return skb->ip_summed == CHECKSUM_PARTIAL &&
	       skb_checksum_start_offset(skb) == tg_cb(skb)->transport;
}

/* Whether the payload is all in pages that need only a reference. */
static bool tg_can_share(const struct sk_buff *skb)
{
	return skb_headlen(skb) == tg_cb(skb)->headers &&
	       !skb_has_frag_list(skb) && !skb->pp_recycle &&
	       !(skb_shinfo(skb)->flags & SKBFL_ZEROCOPY_ENABLE);
}

static void tg_share_pages(struct sk_buff *piece, const struct sk_buff *skb,
			   u32 skip, u32 bytes)
{
	const skb_frag_t *frag = skb_shinfo(skb)->frags;

	skb_shinfo(piece)->flags |= skb_shinfo(skb)->flags & SKBFL_SHARED_FRAG;
	for (; bytes; frag++) {
		u32 size = skb_frag_size(frag);

		if (skip >= size) {
			skip -= size;
			continue;
		}
		size = min(size - skip, bytes);
		get_page(skb_frag_page(frag));
		skb_add_rx_frag(piece, skb_shinfo(piece)->nr_frags,
				skb_frag_page(frag), skb_frag_off(frag) + skip,
				size, size);
		bytes -= size;
		skip = 0;
	}
}

static void tg_remove_jumbo(struct sk_buff *piece)
{
	struct tg_cb *cb = tg_cb(piece);
	struct ipv6hdr *ip = (struct ipv6hdr *)(piece->data + cb->network);

	if (ip->payload_len || ip->nexthdr != NEXTHDR_HOP ||
	    cb->transport != cb->network + sizeof(*ip) + TG_JUMBO_LEN)
		return;
	ip->nexthdr = NEXTHDR_TCP;
	memmove(piece->data + TG_JUMBO_LEN, piece->data,
		cb->network + sizeof(*ip));
	__skb_pull(piece, TG_JUMBO_LEN);
	skb_reset_mac_header(piece);
	piece->network_header += TG_JUMBO_LEN;
	cb->transport -= TG_JUMBO_LEN;
	cb->headers -= TG_JUMBO_LEN;
}

static void tg_fix_ip(struct sk_buff *piece, u32 segments_before)
{
	const struct tg_cb *cb = tg_cb(piece);
	struct ipv6hdr *ip6;
	struct iphdr *ip;

	if (cb->ipv6) {
		tg_remove_jumbo(piece);
		ip6 = (struct ipv6hdr *)(piece->data + cb->network);
		ip6->payload_len =
			htons(piece->len - cb->network - sizeof(*ip6));
		return;
	}
	ip = (struct iphdr *)(piece->data + cb->network);
	ip->tot_len = htons(piece->len - cb->network);
	be16_add_cpu(&ip->id, segments_before);
	ip_send_check(ip);
}

static void tg_fix_tcp(struct sk_buff *piece, const struct sk_buff *skb,
		       u32 bytes)
{
	const struct tg_cb *cb = tg_cb(skb);
	struct tcphdr *tcp = tg_tcp_header(piece);
	u32 header = cb->headers - cb->transport;

	be32_add_cpu(&tcp->seq, cb->sent);
	if (cb->sent || !bytes)
		tcp->cwr = 0;
	if (cb->sent + bytes < cb->payload) {
		tcp->fin = 0;
		tcp->psh = 0;
	}
	/* The field holds the sum of the pseudo-header, which has the length. */
	inet_proto_csum_replace4(&tcp->check, piece,
				 htonl(header + cb->payload),
				 htonl(header + bytes), true);
}

static void tg_fix_gso(struct sk_buff *piece, u32 bytes, u32 mss)
{
	struct skb_shared_info *info = skb_shinfo(piece);
	u32 segments = bytes ? DIV_ROUND_UP(bytes, mss) : 1;

	if (segments > 1)
		info->gso_segs = segments;
	else
		skb_gso_reset(piece);
	qdisc_skb_cb(piece)->pkt_len = segments * tg_cb(piece)->headers + bytes;
}

struct sk_buff *tg_segment_cut(const struct sk_buff *skb, u32 bytes)
{
	const struct tg_cb *cb = tg_cb(skb);
	u32 mss = skb_shinfo(skb)->gso_size ?: max(cb->payload, 1U);
	bool share = tg_can_share(skb);
	struct sk_buff *piece;

	bytes = min_t(u32, bytes, share ? TG_MAX_PIECE : TG_MAX_COPY);
	if (bytes >= cb->payload - cb->sent)
		bytes = cb->payload - cb->sent;
	else if (bytes > mss)
		bytes = rounddown(bytes, mss);

	piece = alloc_skb(skb_headroom(skb) + cb->headers + (share ? 0 : bytes),
			  GFP_ATOMIC | __GFP_NOWARN);
	if (!piece)
		return NULL;
	skb_reserve(piece, skb_headroom(skb));
	skb_put_data(piece, skb->data, cb->headers);
	skb_copy_header(piece, skb);
	piece->mac_len = skb->mac_len;

	if (share) {
		tg_share_pages(piece, skb, cb->sent, bytes);
	} else if (skb_copy_bits(skb, cb->headers + cb->sent,
				 skb_put(piece, bytes), bytes)) {
		kfree_skb(piece);
		return NULL;
	}

	tg_fix_tcp(piece, skb, bytes);
	tg_fix_ip(piece, cb->sent / mss);
	tg_fix_gso(piece, bytes, mss);
	tg_cb(piece)->payload = bytes;
	tg_cb(piece)->sent = 0;
	tg_cb(piece)->memory = 0;
	return piece;
}

/* For a plain segment whose header is writable. */
static void tg_blank_sack(struct sk_buff *skb)
{
	struct tcphdr *tcp = tg_tcp_header(skb);
	const u8 *end = skb->data + tg_cb(skb)->headers;
	__be32 old[MAX_TCP_OPTION_SPACE / 4];
	__be32 *words = (__be32 *)(tcp + 1);
	u32 i, size = end - (u8 *)words;
	u8 *option;

	tg_for_each_option(option, (u8 *)words, end)
		if (*option == TCPOPT_SACK)
			break;
	if (!option)
		return;
	memcpy(old, words, size);
	memset(option, TCPOPT_NOP, option[1]);
	for (i = 0; i < size / 4; i++)
		inet_proto_csum_replace4(&tcp->check, skb, old[i], words[i],
					 false);
}

void tg_segment_refresh(struct sk_buff *skb, __be32 ack, __be16 window)
{
	const struct tg_cb *cb = tg_cb(skb);
	struct tcphdr *tcp;

	if (!cb->tcp || cb->headers > skb_headlen(skb))
		return;
	tcp = tg_tcp_header(skb);
	if (!tcp->ack || tcp->syn || tcp->ack_seq == ack)
		return;
	/*
	 * Forwarded packets can come out of order. Local ones cannot, and a fast
	 * upload can go halfway round the sequence space while one waits.
	 */
	if (!cb->local && before(ntohl(ack), ntohl(tcp->ack_seq)))
		return;
	if (!tg_segment_is_plain(skb) || skb_shared(skb) ||
	    skb_ensure_writable(skb, cb->headers))
		return;

	tcp = tg_tcp_header(skb);
	inet_proto_csum_replace4(&tcp->check, skb, tcp->ack_seq, ack, false);
	inet_proto_csum_replace2(&tcp->check, skb, tcp->window, window, false);
	tcp->ack_seq = ack;
	tcp->window = window;
	tg_blank_sack(skb);
}
