/* SPDX-License-Identifier: GPL-2.0-only */
/* Random numbers that a seed repeats, so that a failure does too. */
#ifndef TG_TEST_DICE_H
#define TG_TEST_DICE_H

#include <stdint.h>

/* splitmix64 */
static inline uint64_t dice_roll(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static inline uint64_t dice_below(uint64_t *state, uint64_t limit)
{
	return dice_roll(state) % limit;
}

/* From 1 to most, with each order of magnitude as likely as the next. */
static inline uint64_t dice_scale(uint64_t *state, uint64_t most)
{
	const uint64_t bits = dice_below(state, 64 - __builtin_clzll(most));

	return dice_below(state, most >> bits) + 1;
}

#endif /* TG_TEST_DICE_H */
