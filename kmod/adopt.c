// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives a flow and a class to the TCP connections that send nothing: those that
 * are older than the qdisc or a rule, and those that opened while the table was
 * crowded. Their class decides when they end, so it cannot wait for a packet.
 */
#include "adopt.h"

#include <net/pkt_cls.h>

#include "idle.h"
#include "sock.h"
#include "tag.h"

/* A handshake can end this long after its last SYN-ACK, with SYN cookies. */
#define TG_HANDSHAKE_MAX (130 * HZ)

/* The rest after a search of the sockets is this many times as long as that. */
#define TG_REST_FACTOR 50
#define TG_REST_MIN (1UL * HZ)
#define TG_REST_MAX (10UL * HZ)

/* Makes probe the bare headers of a segment of this connection. */
static void tg_probe_fill(struct sk_buff *probe, const struct tg_key *key)
{
	struct tcphdr *tcp;

	skb_reset_mac_header(probe);
	skb_reset_network_header(probe);
	if (tg_key_is_ipv4(key)) {
		struct iphdr *ip = skb_put_zero(probe, sizeof(*ip));

		probe->protocol = htons(ETH_P_IP);
		ip->version = 4;
		ip->ihl = sizeof(*ip) / 4;
		ip->protocol = IPPROTO_TCP;
		ip->saddr = key->local.s6_addr32[3];
		ip->daddr = key->peer.s6_addr32[3];
	} else {
		struct ipv6hdr *ip = skb_put_zero(probe, sizeof(*ip));

		probe->protocol = htons(ETH_P_IPV6);
		ip->version = 6;
		ip->nexthdr = NEXTHDR_TCP;
		ip->saddr = key->local;
		ip->daddr = key->peer;
	}
	tcp = skb_put_zero(probe, sizeof(*tcp));
	tcp->source = key->local_port;
	tcp->dest = key->peer_port;
	tcp->doff = sizeof(*tcp) / 4;
}

/*
 * Only the filter in the tagger's place is asked, since another's actions might
 * send the probe. (An admin can put actions there too, so it is a sound packet.)
 * *alone tells whether it is the only one.
 */
static const struct tcf_proto *tg_own_filter(const struct tg_device *device,
					     bool *alone)
{
	const struct tcf_proto *tp, *own = NULL;
	const struct tg_queue *q;

	*alone = true;
	q = list_first_entry(&device->queues, struct tg_queue, link);
	for (tp = rcu_dereference_bh(q->filters); tp;
	     tp = rcu_dereference_bh(tp->next))
		if (tp->prio == TIDEGATE_FILTER_PRIO << 16 &&
		    !strcmp(tp->ops->kind, "bpf"))
			own = tp;
		else
			*alone = false;
	return own;
}

/* Needs RCU, with softirqs off. Frees the probe, and returns its class. */
static u8 tg_probe_ask(struct tg_net *tn, struct tg_flow *flow,
		       const struct tcf_proto *tp, struct sk_buff *probe)
{
	struct tcf_result result = {};
	int verdict;

	tg_probe_fill(probe, &flow->key);
	spin_lock(&flow->lock);
	tg_show_greeting(probe, flow->greeting);
	spin_unlock(&flow->lock);

	verdict = tp->classify(probe, tp, &result);
	if (verdict != TC_ACT_CONSUMED)
		consume_skb(probe);
	return verdict == TC_ACT_OK ? tg_class_of_result(tn, &result) :
				      TIDEGATE_CLASS_DEFAULT;
}

/* As that, but tags the flow. Returns whether the class is a new one. */
static bool tg_probe_tag(struct tg_net *tn, struct tg_flow *flow,
			 const struct tg_device *device, struct sk_buff *probe)
{
	const struct tcf_proto *tp;
	bool alone, changed;
	u8 class_id;

	/* Another filter may have given the class; the next packet asks all. */
	tp = tg_own_filter(device, &alone);
	if (!tp ||
	    (!alone && data_race(flow->class_id) != TIDEGATE_CLASS_DEFAULT)) {
		consume_skb(probe);
		return false;
	}
	probe->dev = device->dev;
	class_id = tg_probe_ask(tn, flow, tp, probe);

	/* A packet that has come meanwhile knows better. */
	spin_lock(&flow->lock);
	changed = flow->generation != tn->generation &&
		  tg_set_tag(flow, class_id, tn->generation - !alone);
	spin_unlock(&flow->lock);
	return changed;
}

static int tg_tag_by_probe(struct tg_net *tn, struct tg_flow *flow)
{
	const struct tg_device *device;
	struct sk_buff *probe;
	struct sock *sk;
	bool changed;

	device = tg_net_device(tn, data_race(flow->ifindex));
	sk = device ? tg_sock_find(tn->net, flow) : NULL;
	if (!sk)
		return 0;

	/* A filter may leave its packet in any state, so none is used twice. */
	probe = alloc_skb(sizeof(struct ipv6hdr) + sizeof(struct tcphdr),
			  GFP_KERNEL | __GFP_NOWARN);
	if (!probe) {
		sock_gen_put(sk);
		return -ENOMEM;
	}
	probe->sk = sk;
	probe->destructor = sock_edemux;

	rcu_read_lock();
	rcu_read_lock_bh();
	changed = tg_probe_tag(tn, flow, device, probe);
	rcu_read_unlock_bh();
	rcu_read_unlock();

	if (changed) {
		tg_lane_wake_flow(tn, flow);
		tg_idle_review(tn, flow);
	}
	return 0;
}

static void tg_adopt(struct sock *sk, void *context)
{
	struct tg_net *tn = context;
	int ifindex = tg_sock_ifindex(tn, sk);

	if (ifindex && IS_ERR(tg_flow_of_sock(tn, sk, ifindex)))
		tg_adopt_later(tn);
}

static int tg_adopt_all(struct tg_net *tn)
{
	unsigned int chain = 0;
	struct tg_flow *flow;
	unsigned long id;
	int err = 0;

	while (!list_empty(&tn->devices) &&
	       tg_sock_visit_chain(tn->net, chain++, tg_adopt, tn))
		tg_net_yield(tn);
	tg_idle_collect(tn);

	xa_for_each(&tn->flows, id, flow) {
		if (READ_ONCE(flow->generation) != tn->generation)
			err = tg_tag_by_probe(tn, flow) ?: err;
		tg_net_yield(tn);
	}
	return err;
}

int tg_adopt_and_retag(struct tg_net *tn)
{
	/* Pairs with tg_tag_packet_slow(). */
	smp_store_release(&tn->generation, tn->generation + 1);
	return tg_adopt_all(tn);
}

void tg_adopt_later(struct tg_net *tn)
{
	if (READ_ONCE(tn->missed) == jiffies)
		return;
	WRITE_ONCE(tn->missed, jiffies);
	queue_delayed_work(system_unbound_wq, &tn->adopter, TG_REST_MIN);
}

static void tg_adopt_work(struct work_struct *work)
{
	struct tg_net *tn = container_of(work, struct tg_net, adopter.work);
	unsigned long start = jiffies;

	mutex_lock(&tn->mutex);
	tg_adopt_all(tn);
	if (!list_empty(&tn->devices) &&
	    time_before(start, READ_ONCE(tn->missed) + TG_HANDSHAKE_MAX))
		mod_delayed_work(system_unbound_wq, &tn->adopter,
				 clamp(TG_REST_FACTOR * (jiffies - start),
				       TG_REST_MIN, TG_REST_MAX));
	mutex_unlock(&tn->mutex);
}

void tg_adopt_init(struct tg_net *tn)
{
	INIT_DELAYED_WORK(&tn->adopter, tg_adopt_work);
}

/* The devices have gone, so nothing starts it again. */
void tg_adopt_exit(struct tg_net *tn)
{
	cancel_delayed_work_sync(&tn->adopter);
}
