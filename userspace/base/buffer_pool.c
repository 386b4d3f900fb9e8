// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer_pool.h"

#define TG_WORD_BITS 64
/* For each entry that a sweep left, so that sweeps seldom hold the lock. */
#define TG_SWEEP_PAUSE_NS (10 * TG_NS_PER_US)

static size_t tg_round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

int tg_buffer_pool_open(struct tg_buffer_pool *pool, size_t page_size,
			size_t ceiling, struct tg_error *error)
{
	*pool = (struct tg_buffer_pool){
		.page_size = page_size,
		.ceiling = tg_round_up(TG_MIN(ceiling, page_size * INT32_MAX),
				       TG_POOL_STEP),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	pool->mapping = mmap(NULL, pool->ceiling + TG_POOL_STEP, PROT_NONE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pool->mapping == MAP_FAILED)
		return tg_error_set_errno(error, "cannot reserve addresses");
	pool->memory = (char *)pool->mapping +
		       -(uintptr_t)pool->mapping % TG_POOL_STEP;
	madvise(pool->memory, pool->ceiling, MADV_HUGEPAGE);
	madvise(pool->memory, pool->ceiling, MADV_DONTDUMP);
	madvise(pool->memory, pool->ceiling, MADV_DONTFORK);
	pool->taken = tg_zalloc((pool->ceiling / page_size / TG_WORD_BITS + 1) *
				sizeof(*pool->taken));
	tg_list_init(&pool->new_entries);
	tg_list_init(&pool->hot_entries);
	return 0;
}

static uint64_t tg_page_bit(size_t page)
{
	return UINT64_C(1) << page % TG_WORD_BITS;
}

/* The lowest, which is the first to be filled and the last to be cut off. */
static uint32_t tg_page_take(struct tg_buffer_pool *pool)
{
	size_t word = pool->first_free / TG_WORD_BITS, page;

	while (pool->taken[word] == UINT64_MAX)
		word++;
	page = word * TG_WORD_BITS + __builtin_ctzll(~pool->taken[word]);
	pool->taken[word] |= tg_page_bit(page);
	pool->first_free = page + 1;
	pool->free_count--;
	pool->extent =
		TG_MAX(pool->extent,
		       tg_round_up((page + 1) * pool->page_size, TG_POOL_STEP));
	return page;
}

static void tg_page_give(struct tg_buffer_pool *pool, size_t page)
{
	pool->taken[page / TG_WORD_BITS] &= ~tg_page_bit(page);
	pool->first_free = TG_MIN(pool->first_free, page);
	if (page < pool->page_count)
		pool->free_count++;
	else
		pool->stray_count--;
}

static struct tg_pool_entry *tg_entry_of(struct tg_list *link)
{
	return tg_container_of(link, struct tg_pool_entry, link);
}

static void tg_entry_put(struct tg_buffer_pool *pool,
			 struct tg_pool_entry *entry)
{
	if (--entry->users)
		return;
	for (size_t i = 0; i < entry->page_count; i++)
		tg_page_give(pool, entry->pages[i]);
	free(entry);
}

static void tg_entry_remove(struct tg_buffer_pool *pool,
			    struct tg_pool_entry *entry)
{
	tg_hash_remove(&pool->entries, &entry->chain);
	tg_list_remove(&entry->link);
	tg_entry_put(pool, entry);
}

/* Pages are taken in rising order, so an entry's last is its highest. */
static void tg_entries_cut(struct tg_buffer_pool *pool, struct tg_list *list,
			   size_t end)
{
	for (struct tg_list *link = list->next; link != list;) {
		struct tg_pool_entry *entry = tg_entry_of(link);

		link = link->next;
		if (entry->pages[entry->page_count - 1] >= end) {
			tg_entry_remove(pool, entry);
			pool->stats.evictions++;
		}
	}
}

void tg_buffer_pool_close(struct tg_buffer_pool *pool)
{
	tg_entries_cut(pool, &pool->new_entries, 0);
	tg_entries_cut(pool, &pool->hot_entries, 0);
	tg_hash_free(&pool->entries);
	free(pool->taken);
	munmap(pool->mapping, pool->ceiling + TG_POOL_STEP);
}

static size_t tg_pages_taken(const struct tg_buffer_pool *pool, size_t end)
{
	size_t count = __builtin_popcountll(pool->taken[end / TG_WORD_BITS] &
					    (tg_page_bit(end) - 1));

	for (size_t word = 0; word < end / TG_WORD_BITS; word++)
		count += __builtin_popcountll(pool->taken[word]);
	return count;
}

int tg_buffer_pool_resize(struct tg_buffer_pool *pool, size_t size,
			  struct tg_error *error)
{
	const size_t count = size / pool->page_size;
	size_t taken;

	if (size > pool->ceiling)
		return tg_fail(
			error, -ENOMEM,
			"it cannot grow beyond %zu bytes without a restart",
			pool->ceiling);
	if (mprotect(pool->memory, tg_round_up(size, TG_POOL_STEP),
		     PROT_READ | PROT_WRITE))
		return tg_error_set_errno(error, "cannot reserve its memory");

	pthread_mutex_lock(&pool->lock);
	tg_entries_cut(pool, &pool->new_entries, count);
	tg_entries_cut(pool, &pool->hot_entries, count);
	taken = pool->page_count - pool->free_count + pool->stray_count;
	pool->page_count = count;
	pool->free_count = count - tg_pages_taken(pool, count);
	pool->stray_count = taken - (count - pool->free_count);
	pthread_mutex_unlock(&pool->lock);
	return 0;
}

int tg_buffer_pool_populate(struct tg_buffer_pool *pool, struct tg_error *error)
{
	const size_t size = tg_round_up(pool->page_count * pool->page_size,
					TG_POOL_STEP);

	if (madvise(pool->memory, size, MADV_POPULATE_WRITE))
		return tg_error_set_errno(error, "cannot fill it");
	pool->stats.filled = size;
	pool->extent = size;
	return 0;
}

/*
 * madvise() would hold the memory map's lock, and so stall each mmap() of other
 * threads. Since Linux 6.4, a fault does not. This changes no byte, so entries
 * may be written meanwhile.
 */
static void tg_step_touch(const struct tg_buffer_pool *pool, size_t start)
{
	volatile char *step = pool->memory + start;
	const size_t stride = sysconf(_SC_PAGESIZE);

	for (size_t at = 0; at < TG_POOL_STEP; at += stride)
		__atomic_fetch_add(step + at, 0, __ATOMIC_RELAXED);
}

int tg_buffer_pool_fill(struct tg_buffer_pool *pool)
{
	size_t wanted, at;
	int err = 0;

	pthread_mutex_lock(&pool->lock);
	wanted = pool->page_count * pool->page_size;
	at = pool->stats.filled;
	if (at < wanted) {
		pthread_mutex_unlock(&pool->lock);
		tg_step_touch(pool, at);
		pthread_mutex_lock(&pool->lock);
		pool->stats.filled += TG_POOL_STEP;
		pool->extent = TG_MAX(pool->extent, pool->stats.filled);
	} else if (pool->extent <= tg_round_up(wanted, TG_POOL_STEP)) {
		err = -EALREADY;
	} else if (pool->stray_count) {
		err = -EBUSY;
	} else {
		pool->extent -= TG_POOL_STEP;
		pool->stats.filled = TG_MIN(at, pool->extent);
		madvise(pool->memory + pool->extent, TG_POOL_STEP,
			MADV_DONTNEED);
	}
	pthread_mutex_unlock(&pool->lock);
	return err;
}

struct tg_buffer_pool_stats tg_buffer_pool_stats(struct tg_buffer_pool *pool)
{
	struct tg_buffer_pool_stats stats;

	pthread_mutex_lock(&pool->lock);
	stats = pool->stats;
	stats.size = pool->page_count * pool->page_size;
	stats.used = (pool->page_count - pool->free_count) * pool->page_size;
	stats.entries = pool->entries.count;
	pthread_mutex_unlock(&pool->lock);
	if (stats.filled == tg_round_up(stats.size, TG_POOL_STEP))
		stats.filled = stats.size;
	return stats;
}

static uint64_t tg_key_hash(const struct tg_pool_key *key)
{
	uint64_t hash;

	memcpy(&hash, key->bytes, sizeof(hash));
	return hash;
}

static struct tg_pool_entry *tg_entry_find(const struct tg_buffer_pool *pool,
					   const struct tg_pool_key *key)
{
	struct tg_hash_link *link = NULL;

	while ((link = tg_hash_find(&pool->entries, tg_key_hash(key), link))) {
		struct tg_pool_entry *entry =
			tg_container_of(link, struct tg_pool_entry, chain);

		if (!memcmp(&entry->key, key, sizeof(*key)))
			return entry;
	}
	return NULL;
}

static void tg_entries_expire(struct tg_buffer_pool *pool, struct tg_list *list,
			      uint64_t now_ns)
{
	for (struct tg_list *link = list->next; link != list;) {
		struct tg_pool_entry *entry = tg_entry_of(link);

		link = link->next;
		if (now_ns >= entry->expires_ns)
			tg_entry_remove(pool, entry);
	}
}

/* What has expired goes before anything that could still be found. */
static void tg_pool_sweep(struct tg_buffer_pool *pool, uint64_t now_ns)
{
	tg_entries_expire(pool, &pool->new_entries, now_ns);
	tg_entries_expire(pool, &pool->hot_entries, now_ns);
	pool->next_sweep_ns = now_ns + pool->entries.count * TG_SWEEP_PAUSE_NS;
}

/* Counts the pages of entries that may go, and evicts them if it is told to. */
static size_t tg_entries_yield(struct tg_buffer_pool *pool,
			       struct tg_list *list, size_t wanted,
			       uint64_t now_ns, bool evicts)
{
	struct tg_list *link = list->next;
	size_t found = 0;

	while (found < wanted && link != list) {
		struct tg_pool_entry *entry = tg_entry_of(link);

		link = link->next;
		if (entry->hot && now_ns < entry->used_ns + TG_POOL_HOT_NS)
			break;
		if (entry->users > 1)
			continue;
		found += entry->page_count;
		if (evicts) {
			tg_entry_remove(pool, entry);
			pool->stats.evictions++;
		}
	}
	return found;
}

static bool tg_room_find(struct tg_buffer_pool *pool, size_t wanted,
			 uint64_t now_ns, bool evicts)
{
	size_t found = pool->free_count;

	if (found < wanted)
		found += tg_entries_yield(pool, &pool->hot_entries,
					  wanted - found, now_ns, evicts);
	if (found < wanted)
		found += tg_entries_yield(pool, &pool->new_entries,
					  wanted - found, now_ns, evicts);
	return found >= wanted;
}

/* Evicts nothing for an entry that would not fit even so. */
static struct tg_pool_entry *tg_entry_new(struct tg_buffer_pool *pool,
					  size_t len, uint64_t now_ns)
{
	const size_t count = tg_round_up(len ?: 1, pool->page_size) /
			     pool->page_size;
	struct tg_pool_entry *entry = NULL;

	pthread_mutex_lock(&pool->lock);
	if (pool->free_count < count && now_ns >= pool->next_sweep_ns)
		tg_pool_sweep(pool, now_ns);
	if (tg_room_find(pool, count, now_ns, false)) {
		tg_room_find(pool, count, now_ns, true);
		entry = tg_zalloc(sizeof(*entry) + count * sizeof(uint32_t));
		entry->users = 1;
		entry->len = len;
		while (entry->page_count < count)
			entry->pages[entry->page_count++] = tg_page_take(pool);
	} else {
		pool->stats.bypassed++;
	}
	pthread_mutex_unlock(&pool->lock);
	return entry;
}

struct tg_str tg_pool_entry_at(const struct tg_buffer_pool *pool,
			       const struct tg_pool_entry *entry, size_t offset)
{
	const size_t within = offset % pool->page_size;
	const size_t page = entry->pages[offset / pool->page_size];

	return (struct tg_str){
		pool->memory + page * pool->page_size + within,
		TG_MIN(pool->page_size - within, entry->len - offset),
	};
}

void tg_pool_entry_read(const struct tg_buffer_pool *pool,
			const struct tg_pool_entry *entry, size_t offset,
			void *out, size_t len)
{
	for (const size_t end = offset + len; offset < end;) {
		const struct tg_str piece = tg_pool_entry_at(pool, entry,
							     offset);
		const size_t part = TG_MIN(piece.len, end - offset);

		out = mempcpy(out, piece.data, part);
		offset += part;
	}
}

static bool tg_entry_write(const struct tg_buffer_pool *pool,
			   const struct tg_pool_entry *entry,
			   const struct tg_pool_content *content)
{
	const struct tg_str head = content->head;

	for (size_t at = 0; at < entry->len;) {
		const struct tg_str room = tg_pool_entry_at(pool, entry, at);
		ssize_t len;

		if (at < head.len) {
			len = (ssize_t)TG_MIN(room.len, head.len - at);
			memcpy((char *)room.data, head.data + at, len);
		} else {
			len = pread(content->fd, (char *)room.data, room.len,
				    (off_t)(at - head.len));
		}
		if (len <= 0)
			return false;
		at += len;
	}
	return true;
}

bool tg_buffer_pool_put(struct tg_buffer_pool *pool,
			const struct tg_pool_key *key,
			const struct tg_pool_content *content, uint64_t now_ns)
{
	struct tg_pool_entry *entry, *old;
	struct stat file;
	bool whole;

	if (fstat(content->fd, &file))
		return false;
	entry = tg_entry_new(pool, content->head.len + file.st_size, now_ns);
	if (!entry)
		return false;
	entry->key = *key;
	entry->head_len = content->head.len;
	entry->expires_ns = content->expires_ns;
	whole = tg_entry_write(pool, entry, content);

	pthread_mutex_lock(&pool->lock);
	/* The pool may have shrunk meanwhile. */
	whole &= entry->pages[entry->page_count - 1] < pool->page_count;
	if (whole) {
		old = tg_entry_find(pool, key);
		if (old)
			tg_entry_remove(pool, old);
		tg_hash_add(&pool->entries, &entry->chain, tg_key_hash(key));
		tg_list_append(&pool->new_entries, &entry->link);
	} else {
		tg_entry_put(pool, entry);
	}
	pthread_mutex_unlock(&pool->lock);
	return whole;
}

struct tg_pool_entry *tg_buffer_pool_find(struct tg_buffer_pool *pool,
					  const struct tg_pool_key *key,
					  uint64_t now_ns)
{
	struct tg_pool_entry *entry;

	pthread_mutex_lock(&pool->lock);
	entry = tg_entry_find(pool, key);
	if (entry && now_ns >= entry->expires_ns) {
		tg_entry_remove(pool, entry);
		entry = NULL;
	}
	if (entry) {
		entry->users++;
		entry->hot = true;
		entry->used_ns = now_ns;
		tg_list_remove(&entry->link);
		tg_list_append(&pool->hot_entries, &entry->link);
		pool->stats.hits++;
	} else {
		pool->stats.misses++;
	}
	pthread_mutex_unlock(&pool->lock);
	return entry;
}

void tg_buffer_pool_release(struct tg_buffer_pool *pool,
			    struct tg_pool_entry *entry)
{
	pthread_mutex_lock(&pool->lock);
	tg_entry_put(pool, entry);
	pthread_mutex_unlock(&pool->lock);
}
