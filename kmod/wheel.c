// SPDX-License-Identifier: GPL-2.0-only
/* The timing wheel. It knows no packets, so it is also tested in user space. */
#include "wheel.h"

#include <linux/bitops.h>
#include <linux/minmax.h>

void tg_wheel_init(struct tg_wheel *wheel, unsigned int shift)
{
	wheel->shift = shift;
}

void tg_wheel_add(struct tg_wheel *wheel, struct hlist_node *node, u64 due_ns,
		  u64 now_ns)
{
	u64 tick = due_ns ? ((due_ns - 1) >> wheel->shift) + 1 : 0;
	unsigned int slot;

	if (!wheel->count++)
		wheel->cursor = now_ns >> wheel->shift;
	tick = clamp_t(u64, tick, wheel->cursor,
		       wheel->cursor + TG_WHEEL_SLOTS - 1);
	slot = tick % TG_WHEEL_SLOTS;

	hlist_add_head(node, &wheel->slots[slot]);
	wheel->occupied[slot / 64] |= BIT_ULL(slot % 64);
	wheel->words |= BIT_ULL(slot / 64);
}

void tg_wheel_del(struct tg_wheel *wheel, struct hlist_node *node)
{
	/* The first node of a slot points back into the array. */
	size_t slot = ((uintptr_t)node->pprev - (uintptr_t)wheel->slots) /
		      sizeof(wheel->slots[0]);

	if (!node->next && slot < TG_WHEEL_SLOTS) {
		wheel->occupied[slot / 64] &= ~BIT_ULL(slot % 64);
		if (!wheel->occupied[slot / 64])
			wheel->words &= ~BIT_ULL(slot / 64);
	}
	hlist_del_init(node);
	wheel->count--;
}

/* The first occupied tick of a wheel that is not empty. */
static u64 tg_wheel_first(const struct tg_wheel *wheel)
{
	unsigned int from = wheel->cursor % TG_WHEEL_SLOTS;
	unsigned int word = from / 64, slot;
	u64 bits = wheel->occupied[word] >> (from % 64);
	u64 later;

	if (bits)
		return wheel->cursor + __ffs64(bits);

	later = wheel->words & (~1ULL << word);
	word = __ffs64(later ?: wheel->words);
	slot = word * 64 + __ffs64(wheel->occupied[word]);
	return wheel->cursor + (slot - from) % TG_WHEEL_SLOTS;
}

u64 tg_wheel_next(const struct tg_wheel *wheel)
{
	if (!wheel->count)
		return TG_NEVER;
	return tg_wheel_first(wheel) << wheel->shift;
}

struct hlist_node *tg_wheel_pop_slot(struct tg_wheel *wheel, unsigned int slot)
{
	struct hlist_node *node = wheel->slots[slot].first;

	if (node)
		tg_wheel_del(wheel, node);
	return node;
}

struct hlist_node *tg_wheel_pop(struct tg_wheel *wheel, u64 now_ns)
{
	u64 now = now_ns >> wheel->shift, first;

	if (!wheel->count || now < wheel->cursor)
		return NULL;
	first = tg_wheel_first(wheel);
	wheel->cursor = min(first, now);
	if (first > now)
		return NULL;
	return tg_wheel_pop_slot(wheel, first % TG_WHEEL_SLOTS);
}
