// SPDX-License-Identifier: GPL-2.0-only
/* The timing wheel, against a plain array of deadlines. */
#include <kselftest_harness.h>

#include "base/util.h"
#include "lib/dice.h"
#include "wheel.h"

#define SHIFT 4
#define TICK (1ULL << SHIFT)
#define SPAN (TG_WHEEL_SLOTS * TICK)
#define TIMERS 200
#define STEPS 300000

struct timer {
	struct hlist_node node;
	u64 due_ns;
};

FIXTURE(wheel)
{
	struct tg_wheel wheel;
	struct timer timers[TIMERS];
	uint64_t dice;
	u64 now_ns;
};

FIXTURE_VARIANT(wheel)
{
	u64 longest_wait_ns;
	u64 longest_step_ns;
};

/* clang-format off */
FIXTURE_VARIANT_ADD(wheel, dense) { 40 * TICK, 2 * TICK };
FIXTURE_VARIANT_ADD(wheel, whole_span) { SPAN - 2 * TICK, SPAN / 16 };
FIXTURE_VARIANT_ADD(wheel, beyond_the_span) { 20 * SPAN, 3 * SPAN };
/* clang-format on */

FIXTURE_SETUP(wheel)
{
	tg_wheel_init(&self->wheel, SHIFT);
	self->dice = 1;
	self->now_ns = 1ULL << 62;
}

FIXTURE_TEARDOWN(wheel)
{
}

static u64 tick_after(u64 ns)
{
	return (ns + TICK - 1) / TICK * TICK;
}

/* Adds a timer that is not set, or now and then cancels one that is. */
static void stir(FIXTURE_DATA(wheel) * self, u64 longest_wait_ns)
{
	struct timer *timer = &self->timers[dice_below(&self->dice, TIMERS)];

	if (!timer->node.pprev) {
		timer->due_ns = self->now_ns +
				dice_scale(&self->dice, longest_wait_ns);
		tg_wheel_add(&self->wheel, &timer->node, timer->due_ns,
			     self->now_ns);
	} else if (!dice_below(&self->dice, 4)) {
		tg_wheel_del(&self->wheel, &timer->node);
	}
}

static u64 earliest(const struct timer *timers, unsigned int *count)
{
	u64 first_ns = TG_NEVER;

	*count = 0;
	for (int i = 0; i < TIMERS; i++) {
		if (!timers[i].node.pprev)
			continue;
		first_ns = min(first_ns, tick_after(timers[i].due_ns));
		++*count;
	}
	return first_ns;
}

TEST_F(wheel, each_timer_comes_out_in_its_tick)
{
	const bool in_span = variant->longest_wait_ns < SPAN;
	unsigned int fired = 0, count;
	struct hlist_node *node;

	for (int step = 0; step < STEPS; step++) {
		u64 first_ns;

		stir(self, variant->longest_wait_ns);
		self->now_ns += dice_scale(&self->dice,
					   variant->longest_step_ns);
		while ((node = tg_wheel_pop(&self->wheel, self->now_ns))) {
			const struct timer *timer =
				tg_container_of(node, struct timer, node);

			fired += timer->due_ns <= self->now_ns;
			if (timer->due_ns <= self->now_ns)
				continue;
			ASSERT_FALSE(in_span);
			tg_wheel_add(&self->wheel, node, timer->due_ns,
				     self->now_ns);
		}

		first_ns = earliest(self->timers, &count);
		ASSERT_EQ(count, self->wheel.count);
		ASSERT_GT(first_ns, self->now_ns);
		ASSERT_GT(tg_wheel_next(&self->wheel), self->now_ns);
		ASSERT_LE(tg_wheel_next(&self->wheel), first_ns);
		ASSERT_TRUE(!in_span ||
			    tg_wheel_next(&self->wheel) == first_ns);
	}
	EXPECT_GT(fired, STEPS / 4);
}

TEST_F(wheel, the_slots_hold_every_timer)
{
	unsigned int count, taken = 0;

	for (int step = 0; step < TIMERS; step++)
		stir(self, variant->longest_wait_ns);
	earliest(self->timers, &count);
	for (unsigned int slot = 0; slot < TG_WHEEL_SLOTS; slot++)
		while (tg_wheel_pop_slot(&self->wheel, slot))
			taken++;
	EXPECT_EQ(count, taken);
	EXPECT_EQ(0, self->wheel.words);
	EXPECT_EQ(TG_NEVER, tg_wheel_next(&self->wheel));
}

TEST_HARNESS_MAIN
