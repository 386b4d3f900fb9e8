// SPDX-License-Identifier: MIT
#include <sched.h>
#include <unistd.h>

#include "daemon/net/loop.h"

#define TG_LOAD_WINDOW_MS 50
/* Deferred calls in each millisecond, about two a request, of a busy loop. */
#define TG_BUSY_CALLS_PER_MS 16

void tg_thread_set_patient(bool patient)
{
	const struct sched_param none = { 0 };

	/* Any other policy is the administrator's choice. */
	if (gettid() != getpid() && sched_getscheduler(getpid()) == SCHED_OTHER)
		sched_setscheduler(0, patient ? SCHED_BATCH : SCHED_OTHER,
				   &none);
}

/* A quiet loop stays impatient, for the sake of each request's latency. */
static void tg_loop_weigh_load(struct tg_loop *loop)
{
	const uint64_t spent_ms = tg_loop_now_ms(loop) - loop->window_ms;
	bool busy;

	if (spent_ms < TG_LOAD_WINDOW_MS)
		return;
	busy = loop->window_calls >= spent_ms * TG_BUSY_CALLS_PER_MS;
	if (busy != loop->busy)
		tg_thread_set_patient(busy);
	loop->busy = busy;
	loop->window_ms += spent_ms;
	loop->window_calls = 0;
}

static void tg_loop_run_deferred(struct tg_loop *loop)
{
	struct tg_list *link;

	while ((link = tg_list_pop(&loop->deferred[TG_PHASE_WORK])) ||
	       (link = tg_list_pop(&loop->deferred[TG_PHASE_FLUSH]))) {
		struct tg_deferred *deferred =
			tg_container_of(link, struct tg_deferred, link);

		deferred->run(deferred);
		loop->window_calls++;
	}
}

static void tg_loop_before_poll(uv_prepare_t *handle)
{
	struct tg_loop *loop = tg_container_of(handle, struct tg_loop,
					       before_poll);

	tg_loop_run_deferred(loop);
	tg_loop_weigh_load(loop);
}

static void tg_loop_after_poll(uv_check_t *handle)
{
	tg_loop_run_deferred(
		tg_container_of(handle, struct tg_loop, after_poll));
}

static void tg_loop_read_mailbox(uv_async_t *doorbell)
{
	struct tg_loop *loop = tg_container_of(doorbell, struct tg_loop,
					       doorbell);
	struct tg_list jobs, *link;

	tg_list_init(&jobs);
	pthread_mutex_lock(&loop->mailbox_lock);
	tg_list_splice(&jobs, &loop->mailbox);
	pthread_mutex_unlock(&loop->mailbox_lock);

	while ((link = tg_list_pop(&jobs))) {
		struct tg_job *job = tg_container_of(link, struct tg_job, link);
		const bool held = job->holds_loop;

		job->holds_loop = false;
		job->done(job);
		if (held)
			tg_loop_release(loop);
	}
}

/* Posts the jobs that are for this loop, and takes them out of the array. */
static unsigned int tg_loop_post_own(struct tg_loop *loop, struct tg_job **jobs,
				     unsigned int count)
{
	unsigned int left = 0;
	bool first;

	pthread_mutex_lock(&loop->mailbox_lock);
	first = tg_list_empty(&loop->mailbox);
	for (unsigned int i = 0; i < count; i++)
		if (jobs[i]->loop == loop)
			tg_list_append(&loop->mailbox, &jobs[i]->link);
		else
			jobs[left++] = jobs[i];
	pthread_mutex_unlock(&loop->mailbox_lock);
	if (first)
		uv_async_send(&loop->doorbell);
	return left;
}

void tg_loop_post_all(struct tg_job **jobs, unsigned int count)
{
	while (count)
		count = tg_loop_post_own(jobs[0]->loop, jobs, count);
}

int tg_loop_init(struct tg_loop *loop, unsigned int index,
		 struct tg_error *error)
{
	int err = uv_loop_init(&loop->uv);

	if (!err)
		err = uv_async_init(&loop->uv, &loop->doorbell,
				    tg_loop_read_mailbox);
	if (err)
		return tg_fail(error, err, "cannot make an event loop: %s",
			       uv_strerror(err));

	loop->index = index;
	loop->holds = 1;
	for (int phase = 0; phase < TG_PHASES; phase++)
		tg_list_init(&loop->deferred[phase]);
	pthread_mutex_init(&loop->mailbox_lock, NULL);
	tg_list_init(&loop->mailbox);
	uv_prepare_init(&loop->uv, &loop->before_poll);
	uv_prepare_start(&loop->before_poll, tg_loop_before_poll);
	uv_check_init(&loop->uv, &loop->after_poll);
	uv_check_start(&loop->after_poll, tg_loop_after_poll);
	return 0;
}

void tg_loop_run(struct tg_loop *loop)
{
	uv_run(&loop->uv, UV_RUN_DEFAULT);
}

void tg_loop_release(struct tg_loop *loop)
{
	if (!--loop->holds)
		uv_stop(&loop->uv);
}

static void tg_loop_close_handle(uv_handle_t *handle, void *unused)
{
	if (!uv_is_closing(handle))
		uv_close(handle, NULL);
}

void tg_loop_destroy(struct tg_loop *loop)
{
	tg_loop_hold(loop);
	tg_loop_read_mailbox(&loop->doorbell);
	uv_walk(&loop->uv, tg_loop_close_handle, NULL);
	while (uv_run(&loop->uv, UV_RUN_DEFAULT))
		;
	uv_loop_close(&loop->uv);
	tg_hash_free(&loop->conns_by_cookie);
	pthread_mutex_destroy(&loop->mailbox_lock);
}
