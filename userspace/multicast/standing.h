/* SPDX-License-Identifier: MIT */
/*
 * Where a receiver stands among those who could supply its bus with one stream.
 * Each has a rank and keeps claiming its subjects, whether it serves or not. A
 * message is left to any senior that claims it, so exactly one supplies it, and
 * the successor is known before a senior ends.
 */
#ifndef TG_STANDING_H
#define TG_STANDING_H

#include "base/list.h"
#include "base/str.h"

/* A sender's own bus has its messages before any receiver. */
#define TG_SENDER_RANK 0

/* "Of this stream, I see to these subjects on this bus." */
struct tg_claim {
	uint32_t stream;
	uint64_t rank; /* the lower is senior */
	const char *subjects;
};

struct tg_standing {
	const char *subjects;
	uint64_t rank; /* a generation, and below it the gateway's id */
	struct tg_list seniors;
	unsigned int senior_count;
	bool covered; /* one of them claims all of the subjects */
};

/* subjects has to outlast it. id is not 0. */
void tg_standing_init(struct tg_standing *standing, const char *subjects,
		      uint32_t id);
void tg_standing_free(struct tg_standing *standing);

/* For one that could not serve now: it will not displace the claimant later. */
void tg_standing_fall_behind(struct tg_standing *standing,
			     const struct tg_claim *claim);

/* The claim holds for so many ticks. Returns true if it is a new senior's. */
bool tg_standing_hear(struct tg_standing *standing,
		      const struct tg_claim *claim, unsigned int ticks);

/* Returns true if a claim has lapsed. */
bool tg_standing_tick(struct tg_standing *standing);

/* True if a senior claims the subject. */
bool tg_standing_yields(const struct tg_standing *standing,
			struct tg_str subject);

#endif /* TG_STANDING_H */
