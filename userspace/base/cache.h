/* SPDX-License-Identifier: MIT */
#ifndef TG_CACHE_H
#define TG_CACHE_H

#include "base/hash.h"
#include "base/list.h"

/* Embedded in what is cached. Its owner sets key and cost, and keeps key. */
struct tg_cache_entry {
	struct tg_hash_link by_key;
	struct tg_list by_use;
	struct tg_str key;
	size_t cost;
};

/* Keeps the entries used last, up to a total cost. It has no lock. */
struct tg_cache {
	struct tg_hash table;
	struct tg_list by_use; /* oldest first */
	size_t cost;
	size_t max_cost;
	void (*release)(struct tg_cache_entry *entry);
};

void tg_cache_init(struct tg_cache *cache, size_t max_cost,
		   void (*release)(struct tg_cache_entry *entry));

/* Counts as a use. */
struct tg_cache_entry *tg_cache_find(struct tg_cache *cache, struct tg_str key);

/*
 * Releases the entry that had this key, and no other: the rest stay valid
 * until the caller is ready for tg_cache_trim().
 */
void tg_cache_add(struct tg_cache *cache, struct tg_cache_entry *entry);

/* Releases the oldest entries until the rest fit. */
void tg_cache_trim(struct tg_cache *cache);

void tg_cache_evict(struct tg_cache *cache, struct tg_cache_entry *entry);

/* Releases everything. The cache may be used again. */
void tg_cache_clear(struct tg_cache *cache);

#endif /* TG_CACHE_H */
