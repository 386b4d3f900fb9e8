// SPDX-License-Identifier: GPL-2.0-only
/* A buffer pool gives back what was put or nothing, whatever else goes on. */
#include <kselftest_harness.h>
#include <sys/mman.h>

#include "base/buffer_pool.h"

#define PAGE ((size_t)256 * 1024)
#define PAGES 32
#define KEYS 24

static unsigned char bytes[(PAGES + 2) * PAGE];

static struct tg_pool_key key_of(int number)
{
	/* The hash is of the first bytes, so many keys share one. */
	return (struct tg_pool_key){ { [0] = number % 3, [31] = number } };
}

/* Each entry is its own window onto the same random bytes. */
static bool put(struct tg_buffer_pool *pool, int number, size_t len,
		uint64_t now_ns, uint64_t expires_ns)
{
	const struct tg_pool_key key = key_of(number);
	const struct tg_pool_content content = {
		{ (char *)bytes + number, len / 3 },
		memfd_create("content", 0),
		expires_ns,
	};
	const size_t rest = len - content.head.len;
	const bool taken = write(content.fd, content.head.data + len / 3,
				 rest) == (ssize_t)rest &&
			   tg_buffer_pool_put(pool, &key, &content, now_ns);

	close(content.fd);
	return taken;
}

static bool is_intact(struct tg_buffer_pool *pool,
		      const struct tg_pool_entry *entry, int number)
{
	static unsigned char found[sizeof(bytes)];

	tg_pool_entry_read(pool, entry, 0, found, entry->len);
	return !memcmp(found, bytes + number, entry->len);
}

static bool has(struct tg_buffer_pool *pool, int number, uint64_t now_ns)
{
	const struct tg_pool_key key = key_of(number);
	struct tg_pool_entry *entry = tg_buffer_pool_find(pool, &key, now_ns);
	const bool intact = entry && is_intact(pool, entry, number);

	if (entry)
		tg_buffer_pool_release(pool, entry);
	return intact;
}

FIXTURE(pool)
{
	struct tg_buffer_pool pool;
	struct tg_error error;
};

FIXTURE_SETUP(pool)
{
	srand48(1);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = lrand48();
	ASSERT_EQ(0, tg_buffer_pool_open(&self->pool, PAGE, PAGES * PAGE,
					 &self->error));
	ASSERT_EQ(0, tg_buffer_pool_resize(&self->pool, PAGES * PAGE,
					   &self->error));
}

FIXTURE_TEARDOWN(pool)
{
	tg_buffer_pool_close(&self->pool);
}

TEST_F(pool, a_scan_leaves_what_is_hot)
{
	struct tg_buffer_pool *pool = &self->pool;

	ASSERT_TRUE(put(pool, 0, 20 * PAGE, 1, UINT64_MAX));
	ASSERT_TRUE(has(pool, 0, 2));
	for (int i = 1; i < KEYS; i++)
		EXPECT_TRUE(put(pool, i, 4 * PAGE, 3, UINT64_MAX));
	EXPECT_FALSE(put(pool, 1, 13 * PAGE, 4, UINT64_MAX));
	EXPECT_EQ(4, tg_buffer_pool_stats(pool).entries);
	EXPECT_TRUE(has(pool, 0, 5));

	EXPECT_TRUE(put(pool, 1, 13 * PAGE, 5 + TG_POOL_HOT_NS, UINT64_MAX));
	EXPECT_FALSE(has(pool, 0, 5 + TG_POOL_HOT_NS));
}

TEST_F(pool, entries_expire)
{
	ASSERT_TRUE(put(&self->pool, 0, 10, 1, 100));
	EXPECT_TRUE(has(&self->pool, 0, 99));
	EXPECT_FALSE(has(&self->pool, 0, 100));
	EXPECT_EQ(0, tg_buffer_pool_stats(&self->pool).used);
}

TEST_F(pool, what_has_expired_gives_way_however_hot)
{
	struct tg_buffer_pool *pool = &self->pool;

	ASSERT_TRUE(put(pool, 0, PAGE, 1, UINT64_MAX));
	ASSERT_TRUE(has(pool, 0, 2));
	for (int i = 1; i < KEYS; i++) {
		const uint64_t now_ns = i * TG_NS_PER_S;

		ASSERT_TRUE(put(pool, i, 10 * PAGE, now_ns,
				now_ns + 3 * TG_NS_PER_S));
		EXPECT_TRUE(has(pool, i, now_ns));
	}
	EXPECT_TRUE(has(pool, 0, KEYS * TG_NS_PER_S));
}

TEST_F(pool, readers_outlast_evictions_and_resizes)
{
	struct tg_pool_entry *held[KEYS] = { 0 };
	struct tg_buffer_pool *pool = &self->pool;
	uint64_t now_ns = 0;

	for (int turn = 0; turn < 3000; turn++) {
		const int number = (int)(lrand48() % KEYS);
		const struct tg_pool_key key = key_of(number);

		now_ns += TG_POOL_HOT_NS / 50;
		if (held[number]) {
			ASSERT_TRUE(is_intact(pool, held[number], number));
			tg_buffer_pool_release(pool, held[number]);
			held[number] = NULL;
		} else if (lrand48() % 2) {
			held[number] = tg_buffer_pool_find(pool, &key, now_ns);
		} else {
			put(pool, number, lrand48() % (3 * PAGE), now_ns,
			    UINT64_MAX);
		}
		if (turn % 40 == 0)
			ASSERT_EQ(0, tg_buffer_pool_resize(
					     pool, lrand48() % PAGES * PAGE,
					     &self->error));
		tg_buffer_pool_fill(pool);
	}
	EXPECT_LT(100, tg_buffer_pool_stats(pool).hits);
	for (int i = 0; i < KEYS; i++)
		if (held[i])
			tg_buffer_pool_release(pool, held[i]);

	ASSERT_EQ(0, tg_buffer_pool_resize(pool, 0, &self->error));
	while (!tg_buffer_pool_fill(pool))
		;
	EXPECT_EQ(0, tg_buffer_pool_stats(pool).filled);
	ASSERT_EQ(0, tg_buffer_pool_resize(pool, PAGES * PAGE, &self->error));
	EXPECT_TRUE(put(pool, 0, PAGES * PAGE, now_ns, UINT64_MAX));
}

TEST_HARNESS_MAIN
