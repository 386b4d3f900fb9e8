// SPDX-License-Identifier: MIT
/*
 * ODBC's calls block, and only SQLCancel() from another thread ends one early.
 * It could hit a later statement, so a session that has had one is broken.
 */
#include "engines/errand.h"
#include "engines/odbc/odbc.h"

#define TG_ODBC_POLLS_PER_CANCEL 10

static void *tg_odbc_watch_thread(void *context)
{
	struct tg_odbc_watch *watch = context;
	unsigned int overdue_polls = 0;

	pthread_setname_np(pthread_self(), "odbc-watch");
	pthread_mutex_lock(&watch->lock);
	while (watch->running) {
		const struct timespec until = tg_poll_time();
		const uint64_t calls = watch->calls;

		pthread_cond_clockwait(&watch->wake, &watch->lock,
				       CLOCK_MONOTONIC, &until);
		/*
		 * Leave a young call alone: before a driver has begun to wait,
		 * it takes a cancel for an order to close the statement.
		 */
		if (watch->calls != calls)
			continue;
		if (!watch->run) {
			watch->asleep = true;
			while (watch->asleep && watch->running)
				pthread_cond_wait(&watch->wake, &watch->lock);
		} else if (tg_run_overdue(watch->run) &&
			   overdue_polls++ % TG_ODBC_POLLS_PER_CANCEL == 0) {
			watch->fired = true;
			SQLCancel(watch->handle);
		}
	}
	pthread_mutex_unlock(&watch->lock);
	return NULL;
}

int tg_odbc_watch_start(struct tg_odbc_watch *watch, struct tg_error *error)
{
	int err;

	*watch = (struct tg_odbc_watch){ .lock = PTHREAD_MUTEX_INITIALIZER,
					 .wake = PTHREAD_COND_INITIALIZER,
					 .running = true };
	err = pthread_create(&watch->thread, NULL, tg_odbc_watch_thread, watch);
	if (!err)
		return 0;
	watch->running = false;
	return tg_fail(error, -EAGAIN, "cannot start a thread: %s",
		       strerror(err));
}

void tg_odbc_watch_stop(struct tg_odbc_watch *watch)
{
	if (!watch->running)
		return;
	pthread_mutex_lock(&watch->lock);
	watch->running = false;
	pthread_cond_signal(&watch->wake);
	pthread_mutex_unlock(&watch->lock);
	pthread_join(watch->thread, NULL);
}

void tg_odbc_enter(struct tg_odbc_session *session, SQLHSTMT handle,
		   const struct tg_run *run)
{
	struct tg_odbc_watch *watch = &session->watch;

	pthread_mutex_lock(&watch->lock);
	watch->run = run;
	watch->handle = handle;
	watch->calls++;
	if (watch->asleep)
		pthread_cond_signal(&watch->wake);
	watch->asleep = false;
	pthread_mutex_unlock(&watch->lock);
}

int tg_odbc_leave(struct tg_odbc_session *session, SQLRETURN code,
		  struct tg_run *run)
{
	struct tg_odbc_watch *watch = &session->watch;

	pthread_mutex_lock(&watch->lock);
	watch->run = NULL;
	session->base.broken |= watch->fired;
	pthread_mutex_unlock(&watch->lock);

	/* A statement that was cut short may well report success. */
	if (tg_run_overdue(run))
		return -ECANCELED;
	return tg_odbc_check(session, watch->handle, code, &run->error);
}
