// SPDX-License-Identifier: GPL-2.0-only
/*
 * A wait for tokens can outlast TCP's retransmission timer. TCP then marks the
 * data as lost, and holds back only because it sees the packet still on this
 * host; once that is freed it retransmits, without waiting for the ACK that is
 * on its way. So such a packet leaves as a copy, and lingers here until then.
 */
#include "linger.h"

#include <net/tcp.h>

#define TG_LINGER_POLL_NS (2 * NSEC_PER_MSEC)
#define TG_LINGER_BUDGET 256

/* After this the copy is taken for lost indeed, and TCP may go ahead. */
#define TG_LINGER_MAX_NS (500 * NSEC_PER_MSEC)

bool tg_should_linger(const struct sk_buff *skb)
{
	return tg_cb(skb)->local && skb->sk &&
	       data_race(inet_csk(skb->sk)->icsk_ca_state == TCP_CA_Loss);
}

void tg_linger(struct tg_queue *q, struct sk_buff *skb)
{
	if (skb_queue_empty(&q->lingering))
		q->linger_ns = q->now_ns + TG_LINGER_POLL_NS;
	skb->tstamp = q->now_ns + TG_LINGER_MAX_NS;
	__skb_queue_tail(&q->lingering, skb);
}

static bool tg_is_acknowledged(const struct sk_buff *skb)
{
	const struct tg_cb *cb = tg_cb(skb);
	const struct tcphdr *tcp = (void *)(skb->data + cb->transport);

	return !before(READ_ONCE(tcp_sk(skb->sk)->snd_una),
		       ntohl(tcp->seq) + cb->payload);
}

void tg_linger_review(struct tg_queue *q)
{
	u32 count = min_t(u32, skb_queue_len(&q->lingering), TG_LINGER_BUDGET);

	while (count--) {
		struct sk_buff *skb = __skb_dequeue(&q->lingering);

		if (tg_is_acknowledged(skb) || q->now_ns >= skb->tstamp)
			consume_skb(skb);
		else
			__skb_queue_tail(&q->lingering, skb);
	}
	q->linger_ns = skb_queue_empty(&q->lingering) ?
			       TG_NEVER :
			       q->now_ns + TG_LINGER_POLL_NS;
}
