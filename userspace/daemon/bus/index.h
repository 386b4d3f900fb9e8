/* SPDX-License-Identifier: MIT */
#ifndef TG_BUS_INDEX_H
#define TG_BUS_INDEX_H

#include "base/buf.h"
#include "base/hash.h"
#include "base/list.h"

struct tg_node;

/* How a queue group picks the member that gets a message. */
enum tg_balance {
	TG_BALANCE_ROUND_ROBIN,
	TG_BALANCE_WEIGHTED,
	TG_BALANCE_SORTED,
};

struct tg_sub {
	/* The index's. */
	struct tg_list in_node;
	struct tg_node *node;

	struct tg_hash_link by_sid;
	struct tg_list in_peer;
	union {
		struct tg_peer *peer;
		struct tg_claim *claim; /* if it is remote */
	};
	uint64_t delivered;
	uint64_t limit; /* of delivered; 0: none */
	uint64_t turn;	/* when its group last picked it */
	uint16_t sid_len;
	uint16_t queue_len; /* 0: it is in no group */
	uint8_t balance;    /* enum tg_balance */
	bool screened : 1;  /* its pattern reaches subjects that are denied */
	bool system : 1;    /* it is in the bus's own index, not a project's */
	bool remote : 1;    /* it stands for subscribers on another server */
	bool hub : 1;	    /* for those beyond an uplink, here or there */
	bool behind : 1;    /* other servers' publishers are to wait for it */
	char names[];	    /* the sid, then the queue */
};

static inline struct tg_str tg_sub_sid(const struct tg_sub *sub)
{
	return (struct tg_str){ sub->names, sub->sid_len };
}

static inline struct tg_str tg_sub_queue(const struct tg_sub *sub)
{
	return (struct tg_str){ sub->names + sub->sid_len, sub->queue_len };
}

/* The order of the groups among matches. Linked servers rely on it. */
static inline int tg_queue_order(struct tg_str a, struct tg_str b)
{
	return a.len != b.len ? (int)a.len - (int)b.len :
				memcmp(a.data, b.data, a.len);
}

/*
 * The subscriptions that match a subject: first the plain ones, then each
 * queue group, whichever patterns its members have. A NULL ends each run.
 */
struct tg_matches {
	struct tg_sub *const *subs;
	struct tg_sub *const *end;
};

/* Subscriptions by pattern: a tree of tokens. All zeroes is empty. */
struct tg_index {
	struct tg_node *root;
	struct tg_hash literals; /* nodes, by parent and token */
	uint64_t generation;
	size_t count;
	size_t remote;		/* of those */
	struct tg_memo *memos;	/* of recent matches */
	struct tg_memo *latest; /* tried before any hashing */
	struct tg_memo *large;	/* the one that may hold much memory */
	struct tg_buf members;
};

/* pattern must be valid. */
void tg_index_add(struct tg_index *index, struct tg_sub *sub,
		  struct tg_str pattern);
void tg_index_remove(struct tg_index *index, struct tg_sub *sub);

/*
 * The result lasts until the next match in this index, even if subscriptions
 * are removed. An invalid subject matches nothing.
 */
struct tg_matches tg_index_match(struct tg_index *index, struct tg_str subject);

/* It must have no subscription left. */
void tg_index_free(struct tg_index *index);

/* The memory that it would take if it shared no node with another. */
size_t tg_sub_cost(const struct tg_sub *sub);

/* Appends the pattern, which only the tree knows. */
void tg_sub_pattern(const struct tg_sub *sub, struct tg_buf *out);

/* For stepping through the local subscriptions of one pattern, oldest first. */
bool tg_sub_is_eldest(const struct tg_sub *sub);
const struct tg_sub *tg_sub_younger(const struct tg_sub *sub);

#endif /* TG_BUS_INDEX_H */
