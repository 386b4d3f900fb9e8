/* SPDX-License-Identifier: MIT */
/*
 * A library call that nothing can interrupt, such as connecting. It gets a
 * thread of its own, so that its caller can leave when a deadline passes.
 */
#ifndef TG_ERRAND_H
#define TG_ERRAND_H

#include <semaphore.h>
#include <time.h>

#include "engines/engine.h"

/* How often a waiting engine looks at its deadline. */
#define TG_DEADLINE_POLL_MS 25

/* When to look next, on the monotonic clock. */
static inline struct timespec tg_poll_time(void)
{
	const uint64_t ns = tg_now_ns() + TG_DEADLINE_POLL_MS * TG_NS_PER_MS;

	return (struct timespec){ (time_t)(ns / TG_NS_PER_S),
				  (long)(ns % TG_NS_PER_S) };
}

/* Embedded in an object that holds all that work() needs. */
struct tg_errand {
	void (*work)(struct tg_errand *errand);
	/* Frees the object, once the work is over and nobody waits for it. */
	void (*discard)(struct tg_errand *errand);

	sem_t done;
	unsigned int users;
};

/* Unless this fails, tg_errand_leave() must follow. If it does, discards. */
tg_must_check int tg_errand_start(struct tg_errand *errand,
				  struct tg_error *error);

/* Returns 0 once the work is over, or -ECANCELED once run is overdue. */
tg_must_check int tg_errand_wait(struct tg_errand *errand,
				 const struct tg_run *run);

void tg_errand_leave(struct tg_errand *errand);

#endif /* TG_ERRAND_H */
