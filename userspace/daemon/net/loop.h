/* SPDX-License-Identifier: MIT */
#ifndef TG_LOOP_H
#define TG_LOOP_H

#include <pthread.h>
#include <uv.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/list.h"

#define TG_LOOP_READ_SIZE 65536

/* Work that leaves its loop for another thread, and comes back. */
struct tg_job {
	struct tg_list link;
	struct tg_loop *loop;
	void (*work)(struct tg_job *job); /* on the other thread */
	void (*done)(struct tg_job *job); /* on the loop */
	uint64_t queued_ns;
	bool solo;	 /* never in a batch with others */
	bool holds_loop; /* until done has been called */
};

/* A call that waits for the end of the turn. Asking twice runs it once. */
struct tg_deferred {
	struct tg_list link;
	void (*run)(struct tg_deferred *deferred);
};

enum tg_phase {
	TG_PHASE_WORK,	/* once the turn's input has been read */
	TG_PHASE_FLUSH, /* once no such work is left */
	TG_PHASES,
};

/* One thread's events. Only tg_loop_post() may be called by another. */
struct tg_loop {
	uv_loop_t uv;
	unsigned int index;
	size_t holds;
	struct tg_list deferred[TG_PHASES];
	struct tg_hash conns_by_cookie;
	uv_prepare_t before_poll;
	uv_check_t after_poll;

	uint64_t window_ms; /* when window_calls was 0 */
	uint64_t window_calls;
	bool busy;

	pthread_mutex_t mailbox_lock;
	struct tg_list mailbox;
	uv_async_t doorbell;

	char input[TG_LOOP_READ_SIZE]; /* shared by all its connections */
};

/*
 * A patient thread that is woken lets the running task have its turn. That is
 * often the very client or database that has more work to hand over. A new
 * thread is as its parent was.
 */
void tg_thread_set_patient(bool patient);

/* The new loop has one hold, which is the caller's to release. */
tg_must_check int tg_loop_init(struct tg_loop *loop, unsigned int index,
			       struct tg_error *error);

/* Returns once the last hold is released. */
void tg_loop_run(struct tg_loop *loop);

/* Closes the handles that are left; their memory must last until it returns. */
void tg_loop_destroy(struct tg_loop *loop);

/* Whatever must be finished before the loop may end holds it. */
static inline void tg_loop_hold(struct tg_loop *loop)
{
	loop->holds++;
}

void tg_loop_release(struct tg_loop *loop);

/* Wakes each loop once, and overwrites the array. */
void tg_loop_post_all(struct tg_job **jobs, unsigned int count);

/*
 * Has job->loop call job->done. If the loop has ended, tg_loop_destroy() makes
 * the call.
 */
static inline void tg_loop_post(struct tg_job *job)
{
	tg_loop_post_all(&job, 1);
}

static inline void tg_deferred_init(struct tg_deferred *deferred,
				    void (*run)(struct tg_deferred *deferred))
{
	tg_list_init(&deferred->link);
	deferred->run = run;
}

static inline void tg_loop_defer(struct tg_loop *loop, enum tg_phase phase,
				 struct tg_deferred *deferred)
{
	if (tg_list_empty(&deferred->link))
		tg_list_append(&loop->deferred[phase], &deferred->link);
}

/* Monotonic, as of the start of the turn. */
static inline uint64_t tg_loop_now_ms(const struct tg_loop *loop)
{
	return uv_now(&loop->uv);
}

#endif /* TG_LOOP_H */
