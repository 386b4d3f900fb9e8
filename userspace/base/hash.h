/* SPDX-License-Identifier: MIT */
#ifndef TG_HASH_H
#define TG_HASH_H

#include "base/str.h"

struct tg_hash_link {
	struct tg_hash_link *next;
	uint64_t hash;
};

/* A table of embedded links, which grows by itself. All zeroes is empty. */
struct tg_hash {
	struct tg_hash_link **chains;
	size_t mask;
	size_t count;
};

/* Differs from one process to the next, so that peers cannot aim at a chain. */
uint64_t tg_hash_str(struct tg_str str);

void tg_hash_add(struct tg_hash *table, struct tg_hash_link *link,
		 uint64_t hash);

/* link must be in the table. */
void tg_hash_remove(struct tg_hash *table, struct tg_hash_link *link);

/* Frees the chains, not the entries. */
void tg_hash_free(struct tg_hash *table);

/* The first link with this hash after the given one, or after NULL. */
static inline struct tg_hash_link *
tg_hash_find(const struct tg_hash *table, uint64_t hash,
	     const struct tg_hash_link *after)
{
	struct tg_hash_link *link;

	if (!table->count)
		return NULL;
	link = after ? after->next : table->chains[hash & table->mask];
	while (link && link->hash != hash)
		link = link->next;
	return link;
}

#endif /* TG_HASH_H */
