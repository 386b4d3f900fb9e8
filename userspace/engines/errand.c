// SPDX-License-Identifier: MIT
#include <pthread.h>

#include "engines/errand.h"

void tg_errand_leave(struct tg_errand *errand)
{
	if (TG_ATOMIC_SUB(errand->users, 1))
		return;
	sem_destroy(&errand->done);
	errand->discard(errand);
}

static void *tg_errand_thread(void *context)
{
	struct tg_errand *errand = context;

	errand->work(errand);
	sem_post(&errand->done);
	tg_errand_leave(errand);
	return NULL;
}

int tg_errand_start(struct tg_errand *errand, struct tg_error *error)
{
	pthread_t thread;
	int err;

	errand->users = 2;
	sem_init(&errand->done, 0, 0);
	err = pthread_create(&thread, NULL, tg_errand_thread, errand);
	if (!err) {
		pthread_detach(thread);
		return 0;
	}
	errand->discard(errand);
	return tg_fail(error, -EAGAIN, "cannot start a thread: %s",
		       strerror(err));
}

int tg_errand_wait(struct tg_errand *errand, const struct tg_run *run)
{
	while (!tg_run_overdue(run)) {
		const struct timespec until = tg_poll_time();

		if (!sem_clockwait(&errand->done, CLOCK_MONOTONIC, &until))
			return 0;
	}
	return -ECANCELED;
}
