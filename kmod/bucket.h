/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_BUCKET_H
#define TG_BUCKET_H

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/overflow.h>
#include <linux/time64.h>
#include <linux/types.h>

/* The payload of an Ethernet frame. A smaller piece would be mostly header. */
#define TG_MIN_GULP 1460

/* What a bucket allows. Many buckets share one. */
struct tg_limit {
	u64 rate;	 /* bytes a second; 0: no limit, and no bucket */
	u64 depth;	 /* bytes; at least 1 */
	u64 start;	 /* bytes in a new bucket */
	u64 interval_ns; /* the rest after the tokens run out */
	u32 gulp;	 /* the most bytes to wait for, if there is a choice */
	u32 slack_ns;	 /* a wait can be this much longer at no loss; 2^n */
};

/*
 * All zeroes is a new bucket. A token is a billion units of credit, so that
 * a refill is one multiplication and leaves no remainder at any rate.
 */
struct tg_bucket {
	s64 credit;   /* negative in debt */
	u64 stamp_ns; /* the time that credit is true of; ahead while resting */
};

/* The arguments are settings, within the ranges of the UAPI. */
void tg_limit_init(struct tg_limit *limit, u64 rate, u64 max_tokens,
		   u64 interval_ns);

bool tg_bucket_refill_slow(struct tg_bucket *bucket,
			   const struct tg_limit *limit, u64 now_ns);

static inline void tg_bucket_earn(struct tg_bucket *bucket,
				  const struct tg_limit *limit, u64 until_ns)
{
	s64 full = (s64)limit->depth * NSEC_PER_SEC;
	u64 earned;

	if (check_mul_overflow(until_ns - bucket->stamp_ns, limit->rate,
			       &earned) ||
	    bucket->credit >= full || earned >= (u64)(full - bucket->credit))
		bucket->credit = full;
	else
		bucket->credit += (s64)earned;
	bucket->stamp_ns = until_ns;
}

/*
 * Brings the bucket up to date, which comes before any other use. Returns false
 * while it rests. now_ns is not 0, and may lag a little behind an earlier one.
 */
static inline bool tg_bucket_refill(struct tg_bucket *bucket,
				    const struct tg_limit *limit, u64 now_ns)
{
	if (!bucket->stamp_ns || now_ns < bucket->stamp_ns)
		return tg_bucket_refill_slow(bucket, limit, now_ns);
	tg_bucket_earn(bucket, limit, now_ns);
	return true;
}

/* What is larger than the bucket may go when the bucket is full, as debt. */
static inline bool tg_bucket_covers(const struct tg_bucket *bucket,
				    const struct tg_limit *limit, u32 bytes)
{
	return bucket->credit >=
	       (s64)(min_t(u64, bytes, limit->depth) * NSEC_PER_SEC);
}

static inline void tg_bucket_charge(struct tg_bucket *bucket, u32 bytes)
{
	bucket->credit -= (s64)bytes * NSEC_PER_SEC;
}

static inline u64 tg_bucket_tokens(const struct tg_bucket *bucket)
{
	return bucket->credit > 0 ? div_u64(bucket->credit, NSEC_PER_SEC) : 0;
}

/*
 * For a bucket that rests, or does not cover bytes: starts the rest if the
 * limit has one, and returns the time from which bytes will be covered.
 */
u64 tg_bucket_wait(struct tg_bucket *bucket, const struct tg_limit *limit,
		   u64 now_ns, u32 bytes);

#endif /* TG_BUCKET_H */
