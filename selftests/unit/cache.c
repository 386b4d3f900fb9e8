// SPDX-License-Identifier: GPL-2.0-only
/* The cache, against a model that notes when each key was used. */
#include <kselftest_harness.h>

#include "base/cache.h"

#define KEYS 300
#define ROOM 400

static struct item {
	struct tg_cache_entry entry;
	char key[16];
	bool held;
	long used; /* the model's; 0: not held */
} items[KEYS];

static void release(struct tg_cache_entry *entry)
{
	tg_container_of(entry, struct item, entry)->held = false;
}

static void trim_model(void)
{
	for (;;) {
		struct item *oldest = NULL;
		size_t cost = 0;

		for (struct item *item = items; item < items + KEYS; item++) {
			if (!item->used)
				continue;
			cost += item->entry.cost;
			if (!oldest || item->used < oldest->used)
				oldest = item;
		}
		if (cost <= ROOM)
			return;
		oldest->used = 0;
	}
}

TEST(keeps_what_was_used_last)
{
	struct tg_cache cache;

	srand48(1);
	tg_cache_init(&cache, ROOM, release);
	for (long now = 1; now < 50000; now++) {
		struct item *item = &items[lrand48() % KEYS];
		struct tg_cache_entry *found;

		snprintf(item->key, sizeof(item->key), "key %td", item - items);
		found = tg_cache_find(&cache, tg_str(item->key));
		ASSERT_TRUE(found == (item->used ? &item->entry : NULL));
		ASSERT_EQ(item->held, found != NULL);

		item->used = now;
		if (!found) {
			item->held = true;
			item->entry.key = tg_str(item->key);
			item->entry.cost = 1 + lrand48() % 5;
			tg_cache_add(&cache, &item->entry);
			tg_cache_trim(&cache);
			trim_model();
		} else if (now % 7 == 0) {
			tg_cache_evict(&cache, found);
			item->used = 0;
		}
	}
	tg_cache_clear(&cache);
	for (int i = 0; i < KEYS; i++)
		EXPECT_FALSE(items[i].held);
}

TEST_HARNESS_MAIN
