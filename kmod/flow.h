/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_FLOW_H
#define TG_FLOW_H

#include <linux/jhash.h>
#include <linux/rhashtable.h>

#include "class.h"
#include "packet.h"

enum tg_flow_flag {
	TG_FLOW_RETIRED = BIT(0),  /* out of the table; takes no more packets */
	TG_FLOW_POKED = BIT(1),	   /* in the worker's inbox */
	TG_FLOW_WATCHED = BIT(2),  /* the next packet pokes it */
	TG_FLOW_GREETED = BIT(3),  /* has had payload, so greeting is set */
	TG_FLOW_ENROLLED = BIT(4), /* the rules do not decide its class */
	TG_FLOW_ACCEPTED = BIT(5), /* has sent a SYN-ACK */
	TG_FLOW_FINISHED = BIT(6), /* has sent a FIN or a reset */
	TG_FLOW_OVERFLOW = BIT(7), /* that event has been sent */
	TG_FLOW_EXPIRED = BIT(8),  /* that event was sent at reminded */
	TG_FLOW_ENDING = BIT(9),   /* a work item is ending its socket */
	/*
	 * Stands in for all the connections of a class that cannot have a flow.
	 * They share its bucket, so a full table lifts no limit.
	 */
	TG_FLOW_COMMONS = BIT(10),
};

/*
 * One direction of a connection. Any queue can create it and retire it; only
 * the worker frees it, after a grace period, when it has no lanes. Times are
 * the low 32 bits of jiffies.
 */
struct tg_flow {
	/* First cache line: the lookup */
	struct rhash_head hash;
	struct tg_key key;
	u64 cookie;	 /* of its local TCP socket, or 0; set once */
	spinlock_t lock; /* covers all but the key and the worker's part */
	u16 flags;
	u8 class_id;

	/* Second cache line: each packet */
	struct tg_bucket bucket;
	u64 bytes;		      /* payload sent */
	struct tg_lane *lanes;	      /* one for each queue that holds some */
	struct tg_settings *override; /* or NULL; changes under the mutex too */
	u32 generation;		      /* of its tag */
	u32 last_sent;
	int ifindex;
	u32 answered; /* how far the socket had been read at the last payload */
	__be32 ack;   /* the newest that it has sent */
	__be16 window;

	/* Third cache line: waiting, tagging and the worker */
	u32 backlog; /* payload bytes */
	u32 waits;
	u32 drops;
	u8 greeting[TIDEGATE_GREETING_SIZE];
	struct llist_node inbox;

	/* The worker's part, under the mutex */
	u32 id; /* 0 until the worker has seen it */
	u32 reminded;
	union {
		struct hlist_node agenda;
		struct rcu_head rcu;
	};
};

/* Who asks for room in the table. The first to be refused comes first. */
enum tg_flow_rank {
	TG_RANK_HALF_OPEN, /* known only from a SYN-ACK */
	TG_RANK_NO_SOCKET, /* forwarded, or UDP */
	TG_RANK_SOCKET,
};

static inline u32 tg_key_hash(const void *data, u32 len, u32 seed)
{
	const struct tg_key *key = data;
	const u32 *words = data;

	if (!tg_key_is_ipv4(key))
		return jhash2(words, sizeof(*key) / sizeof(u32), seed);
	return jhash_3words((__force u32)key->local.s6_addr32[3],
			    (__force u32)key->peer.s6_addr32[3],
			    (__force u32)key->local_port << 16 |
				    (__force u32)key->peer_port,
			    seed + key->scope);
}

static inline int tg_key_compare(struct rhashtable_compare_arg *arg,
				 const void *flow)
{
	return !tg_key_equal(&((const struct tg_flow *)flow)->key, arg->key);
}

static const struct rhashtable_params tg_flow_params = {
	.head_offset = offsetof(struct tg_flow, hash),
	.key_offset = offsetof(struct tg_flow, key),
	.key_len = sizeof(struct tg_key),
	.hashfn = tg_key_hash,
	.obj_cmpfn = tg_key_compare,
	.min_size = 256,
	.automatic_shrinking = true,
};

/* Needs RCU, as long as the result is in use. */
static inline struct tg_flow *tg_flow_find(struct tg_net *tn,
					   const struct tg_key *key)
{
	return rhashtable_lookup(&tn->table, key, tg_flow_params);
}

u32 tg_flow_capacity(const struct tg_net *tn);
bool tg_flow_has_room(const struct tg_net *tn, enum tg_flow_rank rank);

/*
 * Adds an untagged flow, or returns the one that another CPU added first. Fails
 * with -ENOSPC or -ENOMEM. Needs RCU; never sleeps.
 */
struct tg_flow *tg_flow_create(struct tg_net *tn, const struct tg_key *key,
			       u64 cookie, int ifindex, enum tg_flow_rank rank);

/*
 * The flow of a local TCP socket. If there is none it is created as above, or
 * with an ifindex of 0, this fails with -ENODEV.
 */
struct tg_flow *tg_flow_of_sock(struct tg_net *tn, struct sock *sk,
				int ifindex);

/* Takes flow->lock. */
void tg_flow_mark(struct tg_flow *flow, enum tg_flow_flag flag, bool on);

/* Has the worker look at it soon. Needs flow->lock. */
void tg_flow_poke(struct tg_net *tn, struct tg_flow *flow);

/* Takes it out of the table, and has the worker free it. Needs RCU. */
void tg_flow_retire(struct tg_net *tn, struct tg_flow *flow);

/* For the worker: retires it, and frees it if nothing else refers to it. */
bool tg_flow_reap(struct tg_net *tn, struct tg_flow *flow);

/*
 * What is in force: its class, under local, the settings of its queue, if that
 * class is the default, under its override. Needs flow->lock and RCU.
 */
void tg_flow_settings(const struct tg_net *tn, const struct tg_flow *flow,
		      const struct tg_settings *local,
		      struct tg_settings *settings);

/* The same, for its bucket alone. */
void tg_flow_limit(const struct tg_net *tn, const struct tg_flow *flow,
		   const struct tg_settings *local, struct tg_limit *limit);

struct tg_flow *tg_flow_alloc_commons(u8 class_id);
void tg_flow_free(struct tg_flow *flow);

int tg_flow_table_init(struct tg_net *tn);
void tg_flow_table_exit(struct tg_net *tn);

int tg_flow_module_init(void);
void tg_flow_module_exit(void);

#endif /* TG_FLOW_H */
