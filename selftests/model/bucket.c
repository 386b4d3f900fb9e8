// SPDX-License-Identifier: GPL-2.0-only
/* Properties of the token bucket, over the whole range of its settings. */
#include <kselftest_harness.h>

#include "bucket.h"
#include "lib/dice.h"
#include "uapi/tidegate.h"

#define TRIALS 3000
#define PACKETS 300
#define MAX_PACKET (1 << 20)

static struct tg_limit random_limit(uint64_t *dice)
{
	const u64 depths[] = { 0, TIDEGATE_UNLIMITED,
			       dice_scale(dice, TIDEGATE_MAX_TOKENS) };
	const u64 interval_ns = dice_scale(dice, TIDEGATE_MAX_BURST_INTERVAL);
	const u64 rate = dice_scale(dice, TIDEGATE_MAX_RATE);
	const u64 depth = depths[dice_below(dice, 3)];
	struct tg_limit limit;

	tg_limit_init(&limit, rate, depth, dice_below(dice, 2) * interval_ns);
	return limit;
}

static bool may_send(struct tg_bucket *bucket, const struct tg_limit *limit,
		     u64 now_ns, u32 bytes)
{
	return tg_bucket_refill(bucket, limit, now_ns) &&
	       tg_bucket_covers(bucket, limit, bytes);
}

/* Sends as the qdisc does, with a timer so late. Returns when it left. */
static u64 send_packet(struct tg_bucket *bucket, const struct tg_limit *limit,
		       u64 now_ns, u32 bytes, u64 late_ns)
{
	while (!may_send(bucket, limit, now_ns, bytes))
		now_ns = tg_bucket_wait(bucket, limit, now_ns, bytes) + late_ns;
	tg_bucket_charge(bucket, bytes);
	return now_ns;
}

TEST(no_window_exceeds_depth_plus_rate)
{
	uint64_t dice = 1;

	for (int trial = 0; trial < TRIALS; trial++) {
		const struct tg_limit limit = random_limit(&dice);
		const u64 largest = min(limit.depth, MAX_PACKET);
		struct tg_bucket bucket = { 0 };
		__int128_t level = 0; /* the worst window that ends now */
		u64 now_ns = 1;

		for (int i = 0; i < PACKETS; i++) {
			const u32 bytes = dice_scale(&dice, largest);
			const u64 last_ns = now_ns;

			if (!dice_below(&dice, 8))
				now_ns += dice_scale(&dice, 1ULL << 50);
			now_ns = send_packet(&bucket, &limit, now_ns, bytes, 0);
			level -= (__int128_t)(now_ns - last_ns) * limit.rate;
			level = (level < 0 ? 0 : level) + bytes * NSEC_PER_SEC;
			ASSERT_TRUE(level <=
				    (__int128_t)limit.depth * NSEC_PER_SEC);
		}
	}
}

TEST(a_wait_ends_exactly_when_the_tokens_are_there)
{
	unsigned int waits = 0;
	uint64_t dice = 2;

	for (int trial = 0; trial < TRIALS; trial++) {
		const struct tg_limit limit = random_limit(&dice);
		struct tg_bucket bucket = { 0 }, copy;
		u64 now_ns = 1, due_ns;

		for (int i = 0; i < PACKETS; i++) {
			const u32 bytes = dice_scale(&dice, MAX_PACKET);

			if (!may_send(&bucket, &limit, now_ns, bytes)) {
				due_ns = tg_bucket_wait(&bucket, &limit, now_ns,
							bytes);
				ASSERT_GT(due_ns, now_ns);
				ASSERT_GE(due_ns, now_ns + limit.interval_ns);
				copy = bucket;
				ASSERT_FALSE(may_send(&copy, &limit, due_ns - 1,
						      bytes));
				ASSERT_TRUE(may_send(&bucket, &limit, due_ns,
						     bytes));
				now_ns = due_ns;
				waits++;
			}
			tg_bucket_charge(&bucket, bytes);
		}
	}
	EXPECT_GT(waits, TRIALS);
}

TEST(default_depth_loses_nothing_to_a_timer_10_ms_late)
{
	uint64_t dice = 3;

	for (int trial = 0; trial < TRIALS; trial++) {
		const u64 rate = dice_scale(&dice, 50 * NSEC_PER_SEC);
		struct tg_bucket bucket = { 0 };
		u64 now_ns = 1, sent = 0;
		struct tg_limit limit;

		tg_limit_init(&limit, rate, 0, 0);
		for (int i = 0; i < PACKETS; i++) {
			const u32 bytes = dice_scale(&dice, limit.gulp);

			now_ns = send_packet(&bucket, &limit, now_ns, bytes,
					     dice_below(&dice,
							10 * NSEC_PER_MSEC));
			sent += bytes;
		}
		ASSERT_TRUE((__int128_t)sent * NSEC_PER_SEC + bucket.credit ==
			    (__int128_t)limit.start * NSEC_PER_SEC +
				    (__int128_t)(now_ns - 1) * rate);
	}
}

TEST(default_depths)
{
	struct tg_limit limit;

	tg_limit_init(&limit, 1000, 0, 0);
	EXPECT_EQ(3000, limit.depth);
	tg_limit_init(&limit, 1000000, 0, 80 * NSEC_PER_MSEC);
	EXPECT_EQ(100000, limit.depth);
	tg_limit_init(&limit, 1000000, TIDEGATE_UNLIMITED, 0);
	EXPECT_EQ(20000, limit.start);
	EXPECT_EQ(TIDEGATE_MAX_TOKENS, limit.depth);
}

TEST(debt_is_paid_back)
{
	struct tg_bucket bucket = { 0 };
	struct tg_limit limit;

	tg_limit_init(&limit, 1000, 3000, 0);
	EXPECT_EQ(1, send_packet(&bucket, &limit, 1, 65000, 0));
	EXPECT_EQ(1 + 63 * NSEC_PER_SEC,
		  send_packet(&bucket, &limit, 1, 1000, 0));
}

TEST(a_lagging_clock_earns_nothing)
{
	struct tg_bucket bucket = { 0 };
	struct tg_limit limit;

	tg_limit_init(&limit, NSEC_PER_SEC, 1000, 0);
	send_packet(&bucket, &limit, NSEC_PER_SEC, 1000, 0);
	for (int i = 0; i < 10; i++) {
		EXPECT_FALSE(may_send(&bucket, &limit, NSEC_PER_SEC - 5000, 1));
		EXPECT_FALSE(may_send(&bucket, &limit, NSEC_PER_SEC, 1));
	}
}

TEST(new_settings_act_on_a_resting_bucket)
{
	struct tg_bucket bucket = { 0 };
	struct tg_limit limit;

	tg_limit_init(&limit, 1000, 0, 60 * NSEC_PER_SEC);
	send_packet(&bucket, &limit, 1, limit.depth, 0);
	EXPECT_EQ(1 + 60 * NSEC_PER_SEC,
		  tg_bucket_wait(&bucket, &limit, 1, 10));
	EXPECT_FALSE(may_send(&bucket, &limit, 2, 10));

	tg_limit_init(&limit, 1000, 500, 0);
	EXPECT_TRUE(may_send(&bucket, &limit, 3, 10));
	EXPECT_EQ(500, tg_bucket_tokens(&bucket));
}

TEST_HARNESS_MAIN
