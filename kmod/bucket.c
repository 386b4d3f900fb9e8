// SPDX-License-Identifier: GPL-2.0-only
/* The token bucket. It knows no packets, so it is also tested in user space. */
#include "bucket.h"

#include "uapi/tidegate.h"

/* How late a timer may be before a bucket of the default depth spills. */
#define TG_LATENESS_NS (20 * NSEC_PER_MSEC)
#define TG_MIN_DEPTH 3000
#define TG_MAX_GULP (1U << 20)
#define TG_MAX_SLACK_NS (1U << 20)

/* A CPU may have read the clock this long before the last one that refilled. */
#define TG_SKEW_NS (10 * NSEC_PER_MSEC)

static u64 tg_bytes_in(u64 rate, u64 ns)
{
	return mul_u64_u64_div_u64(rate, ns, NSEC_PER_SEC);
}

void tg_limit_init(struct tg_limit *limit, u64 rate, u64 max_tokens,
		   u64 interval_ns)
{
	u64 usual = tg_bytes_in(rate, interval_ns + TG_LATENESS_NS);
	u64 least = TG_MIN_GULP, spare, spare_ns;

	usual = clamp_t(u64, usual, TG_MIN_DEPTH, TIDEGATE_MAX_TOKENS);
	limit->rate = rate;
	limit->interval_ns = interval_ns;
	limit->depth = min_t(u64, max_tokens ?: usual, TIDEGATE_MAX_TOKENS);
	limit->start = max_tokens == TIDEGATE_UNLIMITED ? usual : limit->depth;

	/*
	 * Tokens that arrive at a full bucket are lost to the rate. So a flow
	 * waits for a third of the room that a rest leaves, and most of the
	 * remainder is there for the timer to be late in.
	 */
	spare = min(limit->depth, usual);
	spare -= min(spare, tg_bytes_in(rate, interval_ns));
	/* What is unspent when a rest begins has to fit in that room too. */
	if (interval_ns)
		least = clamp_t(u64, tg_bytes_in(rate, TG_LATENESS_NS / 4), 1,
				TG_MIN_GULP);
	limit->gulp = clamp_t(u64, div_u64(spare, 3), least, TG_MAX_GULP);

	spare -= min_t(u64, spare, limit->gulp);
	spare_ns = rate ? div64_u64(spare * NSEC_PER_SEC, rate) : 0;
	limit->slack_ns = TG_MAX_SLACK_NS;
	while (limit->slack_ns > 1 && limit->slack_ns > spare_ns / 8)
		limit->slack_ns /= 2;
}

bool tg_bucket_refill_slow(struct tg_bucket *bucket,
			   const struct tg_limit *limit, u64 now_ns)
{
	if (!bucket->stamp_ns) {
		bucket->credit = (s64)(limit->start * NSEC_PER_SEC);
		bucket->stamp_ns = now_ns;
	}
	/* A rest that began under a longer interval is over. */
	if (bucket->stamp_ns - now_ns > limit->interval_ns + TG_SKEW_NS)
		bucket->stamp_ns = now_ns;

	/* The depth may have been lowered. */
	tg_bucket_earn(bucket, limit, bucket->stamp_ns);
	return !limit->interval_ns || bucket->stamp_ns == now_ns;
}

u64 tg_bucket_wait(struct tg_bucket *bucket, const struct tg_limit *limit,
		   u64 now_ns, u32 bytes)
{
	u64 lack;

	if (bucket->stamp_ns <= now_ns)
		tg_bucket_earn(bucket, limit, now_ns + limit->interval_ns);
	if (tg_bucket_covers(bucket, limit, bytes))
		return bucket->stamp_ns;

	lack = min_t(u64, bytes, limit->depth) * NSEC_PER_SEC - bucket->credit;
	return bucket->stamp_ns +
	       div64_u64(lack + limit->rate - 1, limit->rate);
}
