// SPDX-License-Identifier: GPL-2.0-only
/*
 * TCP's timers run while a packet waits for tokens. TCP sends nothing again
 * that it sees still on this host, but once the packet is freed, a timer that
 * fires before the ACK is back repeats it, as does one that has fired already.
 * So a packet that a timer would pick leaves as a copy, and lingers here.
 *
 * No other does, since a packet that lingers takes one of the few places that
 * TCP Small Queues gives its socket.
 */
#include "linger.h"

#include <net/tcp.h>

#include "compat.h"
#include "segment.h"

#define TG_LINGER_POLL_NS (2 * NSEC_PER_MSEC)
#define TG_LINGER_BUDGET 256

/* After this the copy is taken for lost indeed, and TCP may go ahead. */
#define TG_LINGER_MAX_NS (500 * NSEC_PER_MSEC)

/* Half of the least that the retransmission timer allows beyond a round trip */
#define TG_LONG_WAIT_NS (100 * NSEC_PER_MSEC)

/* A loss probe repeats the last segment, unless there is new data to send. */
static bool tg_probe_would_repeat(const struct tcp_sock *tp, u32 end)
{
	u32 unsent = READ_ONCE(tp->write_seq) - end;
	u32 room = data_race(tcp_wnd_end(tp)) - end;

	return !before(end, READ_ONCE(tp->snd_nxt)) &&
	       (!unsent || room < min(unsent, READ_ONCE(tp->mss_cache)));
}

/* The socket is read without its lock; a mistake costs one copy or one repeat. */
static bool tg_is_exposed(const struct sk_buff *skb)
{
	const struct tg_cb *cb = tg_cb(skb);
	const struct tcphdr *tcp = tg_tcp_header(skb);
	const struct tcp_sock *tp = tcp_sk(skb->sk);
	u32 end = ntohl(tcp->seq) + cb->payload + tcp->fin;

	if (!before(READ_ONCE(tp->snd_una), end))
		return false;
	return cb->overdue || tg_probe_would_repeat(tp, end) ||
	       data_race(inet_csk(skb->sk)->icsk_ca_state == TCP_CA_Loss);
}

bool tg_should_linger(const struct tg_queue *q, struct sk_buff *skb)
{
	struct tg_cb *cb = tg_cb(skb);

	if (!cb->local || !skb->sk || !tg_segment_can_cut(skb) ||
	    !(cb->payload || tg_tcp_header(skb)->fin))
		return false;
	/* A timeout repeats the first segment that is unacknowledged. */
	cb->overdue = q->now_ns > tg_skb_departure(skb) + TG_LONG_WAIT_NS &&
		      !after(ntohl(tg_tcp_header(skb)->seq),
			     READ_ONCE(tcp_sk(skb->sk)->snd_una));
	return tg_is_exposed(skb);
}

void tg_linger(struct tg_queue *q, struct sk_buff *skb)
{
	if (skb_queue_empty(&q->lingering))
		q->linger_ns = q->now_ns + TG_LINGER_POLL_NS;
	skb->tstamp = q->now_ns + TG_LINGER_MAX_NS;
	__skb_queue_tail(&q->lingering, skb);
}

void tg_linger_review(struct tg_queue *q)
{
	u32 count = min_t(u32, skb_queue_len(&q->lingering), TG_LINGER_BUDGET);

	while (count--) {
		struct sk_buff *skb = __skb_dequeue(&q->lingering);

		if (q->now_ns < skb->tstamp && tg_is_exposed(skb))
			__skb_queue_tail(&q->lingering, skb);
		else
			consume_skb(skb);
	}
	q->linger_ns = skb_queue_empty(&q->lingering) ?
			       TG_NEVER :
			       q->now_ns + TG_LINGER_POLL_NS;
}
