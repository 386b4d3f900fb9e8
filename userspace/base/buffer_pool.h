/* SPDX-License-Identifier: MIT */
/*
 * Memory of a set size that holds entries in pages. Any thread may use it.
 *
 * An entry is whole from the moment it can be found, and never changes. It is
 * new until it is found, and then hot until it goes unused for TG_POOL_HOT_NS.
 * Nothing that is put displaces a hot entry before it expires, so no scan can
 * flush the pool.
 */
#ifndef TG_BUFFER_POOL_H
#define TG_BUFFER_POOL_H

#include <pthread.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/list.h"

#define TG_POOL_HOT_NS (300 * TG_NS_PER_S)
/* One huge page. */
#define TG_POOL_STEP ((size_t)2 * 1024 * 1024)

/* A digest of whatever decides the entry's content. */
struct tg_pool_key {
	unsigned char bytes[32];
};

struct tg_pool_entry {
	struct tg_hash_link chain;
	struct tg_list link;
	struct tg_pool_key key;
	uint64_t used_ns;
	uint64_t expires_ns;
	unsigned int users; /* the pool is one, while it can be found */
	bool hot;
	size_t head_len;
	size_t len; /* with the head */
	size_t page_count;
	uint32_t pages[];
};

struct tg_buffer_pool_stats {
	uint64_t size;	 /* bytes, as are the next two */
	uint64_t filled; /* backed by memory; above size until a shrink is done */
	uint64_t used;
	uint64_t entries;
	uint64_t hits;
	uint64_t misses;
	uint64_t evictions;
	uint64_t bypassed; /* entries for which there was no room */
};

struct tg_buffer_pool {
	size_t page_size;
	size_t ceiling; /* bytes of address space; the pool never moves */
	void *mapping;
	char *memory;

	pthread_mutex_t lock;
	size_t page_count;
	uint64_t *taken;   /* a bit for each page */
	size_t first_free; /* no page before it is */
	size_t free_count;
	size_t stray_count; /* taken pages that a shrink left beyond the end */
	size_t extent;	    /* bytes that may have been touched */
	struct tg_hash entries;
	struct tg_list new_entries; /* both with the least recently used first */
	struct tg_list hot_entries;
	uint64_t next_sweep_ns; /* for expired entries, if room is short */
	struct tg_buffer_pool_stats stats;
};

/* Starts with a size of 0. page_size is a power of two, up to TG_POOL_STEP. */
tg_must_check int tg_buffer_pool_open(struct tg_buffer_pool *pool,
				      size_t page_size, size_t ceiling,
				      struct tg_error *error);
void tg_buffer_pool_close(struct tg_buffer_pool *pool);

/* Holds at once. A shrink drops the entries that reach beyond the new end. */
tg_must_check int tg_buffer_pool_resize(struct tg_buffer_pool *pool,
					size_t size, struct tg_error *error);

/* Gets all of its memory in one call, before any other thread uses the pool. */
tg_must_check int tg_buffer_pool_populate(struct tg_buffer_pool *pool,
					  struct tg_error *error);

/*
 * Gets or gives back one step of memory, for one thread at a time. Returns
 * -EALREADY if the pool has what it should, and -EBUSY if readers are in the way.
 */
int tg_buffer_pool_fill(struct tg_buffer_pool *pool);

struct tg_buffer_pool_stats tg_buffer_pool_stats(struct tg_buffer_pool *pool);

/* What to put: head, and then all of a file. */
struct tg_pool_content {
	struct tg_str head;
	int fd;
	uint64_t expires_ns;
};

/* Replaces any entry with that key. Returns false if it is not taken. */
bool tg_buffer_pool_put(struct tg_buffer_pool *pool,
			const struct tg_pool_key *key,
			const struct tg_pool_content *content, uint64_t now_ns);

/* Returns NULL, or an entry that stays readable until it is released. */
struct tg_pool_entry *tg_buffer_pool_find(struct tg_buffer_pool *pool,
					  const struct tg_pool_key *key,
					  uint64_t now_ns);
void tg_buffer_pool_release(struct tg_buffer_pool *pool,
			    struct tg_pool_entry *entry);

/* The bytes from offset to the end of their page, or of the entry. */
struct tg_str tg_pool_entry_at(const struct tg_buffer_pool *pool,
			       const struct tg_pool_entry *entry,
			       size_t offset);

/* The range must lie within the entry. */
void tg_pool_entry_read(const struct tg_buffer_pool *pool,
			const struct tg_pool_entry *entry, size_t offset,
			void *out, size_t len);

#endif /* TG_BUFFER_POOL_H */
