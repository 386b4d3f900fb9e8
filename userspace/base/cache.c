// SPDX-License-Identifier: MIT
#include "base/cache.h"

void tg_cache_init(struct tg_cache *cache, size_t max_cost,
		   void (*release)(struct tg_cache_entry *entry))
{
	*cache = (struct tg_cache){ .max_cost = max_cost, .release = release };
	tg_list_init(&cache->by_use);
}

struct tg_cache_entry *tg_cache_find(struct tg_cache *cache, struct tg_str key)
{
	const uint64_t hash = tg_hash_str(key);
	struct tg_hash_link *link = NULL;

	while ((link = tg_hash_find(&cache->table, hash, link))) {
		struct tg_cache_entry *entry =
			tg_container_of(link, struct tg_cache_entry, by_key);

		if (tg_str_equal(entry->key, key)) {
			tg_list_remove(&entry->by_use);
			tg_list_append(&cache->by_use, &entry->by_use);
			return entry;
		}
	}
	return NULL;
}

void tg_cache_add(struct tg_cache *cache, struct tg_cache_entry *entry)
{
	struct tg_cache_entry *old = tg_cache_find(cache, entry->key);

	if (old)
		tg_cache_evict(cache, old);
	tg_hash_add(&cache->table, &entry->by_key, tg_hash_str(entry->key));
	tg_list_append(&cache->by_use, &entry->by_use);
	cache->cost += entry->cost;
}

void tg_cache_evict(struct tg_cache *cache, struct tg_cache_entry *entry)
{
	tg_hash_remove(&cache->table, &entry->by_key);
	tg_list_remove(&entry->by_use);
	cache->cost -= entry->cost;
	cache->release(entry);
}

static void tg_cache_evict_oldest(struct tg_cache *cache)
{
	tg_cache_evict(cache, tg_container_of(cache->by_use.next,
					      struct tg_cache_entry, by_use));
}

void tg_cache_trim(struct tg_cache *cache)
{
	while (cache->cost > cache->max_cost)
		tg_cache_evict_oldest(cache);
}

void tg_cache_clear(struct tg_cache *cache)
{
	while (!tg_list_empty(&cache->by_use))
		tg_cache_evict_oldest(cache);
	tg_hash_free(&cache->table);
}
