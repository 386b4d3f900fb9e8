// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/auxv.h>

#include "base/hash.h"

#define TG_HASH_FIRST_SIZE 16

static uint64_t tg_hash_seed[2];

/* The kernel gives each process sixteen random bytes. */
static void __attribute__((constructor)) tg_hash_init(void)
{
	memcpy(tg_hash_seed, (const void *)getauxval(AT_RANDOM),
	       sizeof(tg_hash_seed));
}

static uint64_t tg_hash_mix(uint64_t state, uint64_t word)
{
	const unsigned __int128 product = (unsigned __int128)(state ^ word) *
					  (tg_hash_seed[1] | 1);

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

uint64_t tg_hash_str(struct tg_str str)
{
	uint64_t state = tg_hash_seed[0], word;
	size_t done = 0;

	for (; str.len - done >= sizeof(word); done += sizeof(word)) {
		memcpy(&word, str.data + done, sizeof(word));
		state = tg_hash_mix(state, word);
	}
	for (word = 0; done < str.len; done++)
		word = word << 8 | (unsigned char)str.data[done];
	return tg_hash_mix(tg_hash_mix(state, word), str.len);
}

static void tg_hash_link(struct tg_hash *table, struct tg_hash_link *link)
{
	struct tg_hash_link **chain = &table->chains[link->hash & table->mask];

	link->next = *chain;
	*chain = link;
}

static void tg_hash_grow(struct tg_hash *table)
{
	struct tg_hash_link **old = table->chains;
	const size_t old_size = old ? table->mask + 1 : 0;
	const size_t size = TG_MAX(2 * old_size, TG_HASH_FIRST_SIZE);

	table->chains = tg_zalloc(size * sizeof(*old));
	table->mask = size - 1;
	for (size_t i = 0; i < old_size; i++) {
		while (old[i]) {
			struct tg_hash_link *link = old[i];

			old[i] = link->next;
			tg_hash_link(table, link);
		}
	}
	free(old);
}

void tg_hash_add(struct tg_hash *table, struct tg_hash_link *link,
		 uint64_t hash)
{
	if (table->count >= table->mask)
		tg_hash_grow(table);
	link->hash = hash;
	tg_hash_link(table, link);
	table->count++;
}

void tg_hash_remove(struct tg_hash *table, struct tg_hash_link *link)
{
	struct tg_hash_link **at = &table->chains[link->hash & table->mask];

	while (*at != link)
		at = &(*at)->next;
	*at = link->next;
	table->count--;
}

void tg_hash_free(struct tg_hash *table)
{
	free(table->chains);
	*table = (struct tg_hash){ 0 };
}
