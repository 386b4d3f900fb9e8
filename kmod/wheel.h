/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_WHEEL_H
#define TG_WHEEL_H

#include <linux/list.h>
#include <linux/types.h>

#define TG_WHEEL_WORDS 64
#define TG_WHEEL_SLOTS (TG_WHEEL_WORDS * 64)
#define TG_NEVER (~0ULL)

/*
 * A ring of slots, one for each tick, under two levels of bitmap: every
 * operation takes constant time, however many nodes wait. The caller locks.
 */
struct tg_wheel {
	u64 cursor;	    /* no node is in an earlier tick */
	u64 words;	    /* which of occupied[] are not 0 */
	unsigned int shift; /* a tick is 2^shift ns */
	unsigned int count; /* of nodes */
	u64 occupied[TG_WHEEL_WORDS];
	struct hlist_head slots[TG_WHEEL_SLOTS];
};

/* The wheel must be zeroed. */
void tg_wheel_init(struct tg_wheel *wheel, unsigned int shift);

/*
 * The node comes out in the first tick that starts at or after due_ns. If that
 * is beyond the last slot, it comes out of that one, for the caller to add
 * again.
 */
void tg_wheel_add(struct tg_wheel *wheel, struct hlist_node *node, u64 due_ns,
		  u64 now_ns);

/* The node must be in the wheel. It is left unhashed. */
void tg_wheel_del(struct tg_wheel *wheel, struct hlist_node *node);

/* When the next node comes out, or TG_NEVER. */
u64 tg_wheel_next(const struct tg_wheel *wheel);

/* Takes out a node of the earliest tick, if that has come by now_ns. */
struct hlist_node *tg_wheel_pop(struct tg_wheel *wheel, u64 now_ns);

/* After a pop: the node that comes next in the same tick, or NULL. */
static inline struct hlist_node *tg_wheel_peek(const struct tg_wheel *wheel)
{
	return wheel->slots[wheel->cursor % TG_WHEEL_SLOTS].first;
}

/* Takes out a node of the given slot, whenever it is due. */
struct hlist_node *tg_wheel_pop_slot(struct tg_wheel *wheel, unsigned int slot);

#endif /* TG_WHEEL_H */
