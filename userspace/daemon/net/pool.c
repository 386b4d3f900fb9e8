// SPDX-License-Identifier: MIT
/*
 * One thread at a time is woken. If work is left once it has taken its own,
 * it wakes the next, so a burst of short jobs does not wake a thread for each.
 */
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/net/pool.h"

#define TG_LANE_MIN_SHARE 12

struct tg_sleeper {
	struct tg_list link;
	pthread_cond_t wake;
};

static struct tg_job *tg_lane_first(const struct tg_lane *lane)
{
	return tg_container_of(lane->queue.next, struct tg_job, link);
}

/* Both have jobs, but a may be NULL. */
static struct tg_lane *tg_lane_older(struct tg_lane *a, struct tg_lane *b)
{
	return a && tg_lane_first(a)->queued_ns <= tg_lane_first(b)->queued_ns ?
		       a :
		       b;
}

static struct tg_lane *tg_pool_next_lane(const struct tg_pool *pool)
{
	struct tg_lane *next = NULL;
	struct tg_list *link;

	tg_list_for_each(link, &pool->lanes) {
		struct tg_lane *lane = tg_container_of(link, struct tg_lane,
						       link);

		if (lane->queued && lane->running < lane->max_running)
			next = tg_lane_older(next, lane);
	}
	return next;
}

static void tg_lane_unqueue(struct tg_lane *lane, struct tg_job *job)
{
	tg_list_remove(&job->link);
	TG_COUNT(lane->queued, -1);
	TG_COUNT(lane->pool->stats.queued, -1);
}

static unsigned int tg_lane_take(struct tg_lane *lane, struct tg_job **jobs)
{
	struct tg_pool_stats *stats = &lane->pool->stats;
	/* Else a crowd moves as one, and each stage idles during the others. */
	const unsigned int share =
		TG_MIN(lane->max_batch, TG_MAX(lane->queued / lane->max_running,
					       TG_LANE_MIN_SHARE));
	const uint64_t now_ns = tg_now_ns();
	unsigned int count = 0;

	do {
		struct tg_job *job = tg_lane_first(lane);
		const uint64_t wait_ns = now_ns - job->queued_ns;

		tg_lane_unqueue(lane, job);
		tg_list_append(&lane->pool->running, &job->link);
		jobs[count++] = job;

		if (!stats->jobs++ || wait_ns < stats->wait_min_ns)
			stats->wait_min_ns = wait_ns;
		stats->wait_max_ns = TG_MAX(stats->wait_max_ns, wait_ns);
		stats->wait_total_ns += wait_ns;
	} while (lane->queued && count < share && !jobs[0]->solo &&
		 !tg_lane_first(lane)->solo);
	lane->running++;
	return count;
}

static void *tg_pool_thread(void *context);

static void tg_pool_spawn(struct tg_pool *pool)
{
	struct tg_pool_stats *stats = &pool->stats;
	pthread_t thread;
	const int err = pthread_create(&thread, NULL, tg_pool_thread, pool);

	/* Another thread, or tg_pool_retry(), will get to the job. */
	if (err && !pool->starved)
		tg_log("cannot start a thread: %s; raise the limit on tasks",
		       strerror(err));
	TG_WRITE_ONCE(pool->starved, err != 0);
	if (err)
		return;
	pthread_detach(thread);
	pool->seekers++;
	stats->created++;
	stats->threads++;
	stats->threads_peak = TG_MAX(stats->threads_peak, stats->threads);
}

static void tg_pool_rouse(struct tg_pool *pool)
{
	struct tg_list *link = tg_list_pop(&pool->sleepers);

	pool->stats.idle--;
	pool->seekers++;
	pthread_cond_signal(
		&tg_container_of(link, struct tg_sleeper, link)->wake);
}

/* Sees to it that some thread will look for work, if one can be had. */
static void tg_pool_summon(struct tg_pool *pool)
{
	if (pool->seekers)
		return;
	if (pool->stats.idle)
		tg_pool_rouse(pool);
	else if (pool->stats.threads < pool->max_threads)
		tg_pool_spawn(pool);
}

/* Returns false if no work came in time. */
static bool tg_pool_sleep(struct tg_pool *pool, struct tg_sleeper *self)
{
	const uint64_t until_ns = pool->idle_ns ? tg_now_ns() + pool->idle_ns :
						  INT64_MAX;
	const struct timespec until = { (time_t)(until_ns / TG_NS_PER_S),
					(long)(until_ns % TG_NS_PER_S) };

	tg_list_prepend(&pool->sleepers, &self->link);
	pool->stats.idle++;
	while (!tg_list_empty(&self->link) &&
	       !pthread_cond_clockwait(&self->wake, &pool->lock,
				       CLOCK_MONOTONIC, &until))
		;
	if (tg_list_empty(&self->link))
		return true;
	tg_list_remove(&self->link);
	pool->stats.idle--;
	pool->stats.retired++;
	return false;
}

/* Called, and returns, with the lock held. */
static void tg_pool_serve(struct tg_pool *pool, struct tg_lane *lane)
{
	struct tg_job *jobs[TG_LANE_MAX_BATCH];
	const unsigned int count = tg_lane_take(lane, jobs);

	if (tg_pool_next_lane(pool))
		tg_pool_summon(pool);
	pthread_mutex_unlock(&pool->lock);

	if (lane->run)
		lane->run(lane, jobs, count);
	else
		for (unsigned int i = 0; i < count; i++)
			jobs[i]->work(jobs[i]);

	/* Free for more before anyone learns that this is done. */
	pthread_mutex_lock(&pool->lock);
	for (unsigned int i = 0; i < count; i++)
		tg_list_remove(&jobs[i]->link);
	lane->running--;
	pool->seekers++;
	pthread_mutex_unlock(&pool->lock);

	tg_loop_post_all(jobs, count);
	pthread_mutex_lock(&pool->lock);
}

static void *tg_pool_thread(void *context)
{
	struct tg_sleeper self = { .wake = PTHREAD_COND_INITIALIZER };
	struct tg_pool *pool = context;

	pthread_setname_np(pthread_self(), pool->name);
	tg_thread_set_patient(false);
	if (pool->nice)
		setpriority(PRIO_PROCESS, gettid(),
			    getpriority(PRIO_PROCESS, getpid()) + pool->nice);

	pthread_mutex_lock(&pool->lock);
	for (;;) {
		struct tg_lane *lane = tg_pool_next_lane(pool);

		pool->seekers--;
		if (pool->stats.threads > pool->max_threads)
			break;
		if (lane)
			tg_pool_serve(pool, lane);
		else if (pool->stopping || !tg_pool_sleep(pool, &self))
			break;
	}
	if (!--pool->stats.threads)
		pthread_cond_signal(&pool->empty);
	if (tg_pool_next_lane(pool))
		tg_pool_summon(pool);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

void tg_pool_init(struct tg_pool *pool)
{
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->empty, NULL);
	tg_list_init(&pool->lanes);
	tg_list_init(&pool->running);
	tg_list_init(&pool->sleepers);
}

void tg_pool_destroy(struct tg_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	while (pool->stats.idle)
		tg_pool_rouse(pool);
	while (pool->stats.threads)
		pthread_cond_wait(&pool->empty, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
}

void tg_pool_resize(struct tg_pool *pool, unsigned int max_threads,
		    uint64_t idle_ns)
{
	pthread_mutex_lock(&pool->lock);
	TG_WRITE_ONCE(pool->max_threads, max_threads);
	pool->idle_ns = idle_ns;
	while (pool->stats.idle)
		tg_pool_rouse(pool);
	if (tg_pool_next_lane(pool))
		tg_pool_summon(pool);
	pthread_mutex_unlock(&pool->lock);
}

void tg_pool_retry(struct tg_pool *pool)
{
	if (!TG_READ_ONCE(pool->starved))
		return;
	pthread_mutex_lock(&pool->lock);
	if (tg_pool_next_lane(pool))
		tg_pool_summon(pool);
	pthread_mutex_unlock(&pool->lock);
}

void tg_pool_add_lane(struct tg_pool *pool, struct tg_lane *lane)
{
	lane->pool = pool;
	tg_list_init(&lane->queue);
	pthread_mutex_lock(&pool->lock);
	tg_list_append(&pool->lanes, &lane->link);
	pthread_mutex_unlock(&pool->lock);
}

static void tg_lane_queue(struct tg_lane *lane, struct tg_job *job,
			  uint64_t now_ns)
{
	struct tg_pool *pool = lane->pool;
	struct tg_pool_stats *stats = &pool->stats;
	const bool batched = lane->max_batch > 1;

	tg_loop_hold(job->loop);
	job->holds_loop = true;
	job->queued_ns = now_ns;

	if ((!batched && lane->running >= lane->max_running) ||
	    (stats->threads >= pool->max_threads && !stats->idle &&
	     !pool->seekers))
		stats->waited++;
	tg_list_append(&lane->queue, &job->link);
	TG_COUNT(lane->queued, 1);
	TG_COUNT(stats->queued, 1);
	stats->queued_peak = TG_MAX(stats->queued_peak, stats->queued);
}

void tg_lane_submit_all(struct tg_lane *lane, struct tg_job *const *jobs,
			unsigned int count)
{
	const uint64_t now_ns = tg_now_ns();

	pthread_mutex_lock(&lane->pool->lock);
	for (unsigned int i = 0; i < count; i++)
		tg_lane_queue(lane, jobs[i], now_ns);
	if (lane->running < lane->max_running)
		tg_pool_summon(lane->pool);
	pthread_mutex_unlock(&lane->pool->lock);
}

unsigned int tg_lane_queued(const struct tg_lane *lane)
{
	return TG_READ_ONCE(lane->queued);
}

uint64_t tg_pool_queued(const struct tg_pool *pool)
{
	return TG_READ_ONCE(pool->stats.queued);
}

void tg_pool_visit(struct tg_pool *pool,
		   bool (*visit)(struct tg_job *job, bool running,
				 void *context),
		   void *context)
{
	struct tg_list *link;

	pthread_mutex_lock(&pool->lock);
	tg_list_for_each(link, &pool->running)
		visit(tg_container_of(link, struct tg_job, link), true,
		      context);

	tg_list_for_each(link, &pool->lanes) {
		struct tg_lane *lane = tg_container_of(link, struct tg_lane,
						       link);

		for (struct tg_list *at = lane->queue.next;
		     at != &lane->queue;) {
			struct tg_job *job = tg_container_of(at, struct tg_job,
							     link);

			at = at->next;
			if (visit(job, false, context)) {
				tg_lane_unqueue(lane, job);
				tg_loop_post(job);
			}
		}
	}
	pthread_mutex_unlock(&pool->lock);
}

struct tg_job *tg_pool_take_excess(struct tg_pool *pool, uint64_t max)
{
	struct tg_lane *oldest = NULL;
	struct tg_job *job = NULL;
	uint64_t spare, excess = 0;
	struct tg_list *link;

	pthread_mutex_lock(&pool->lock);
	spare = pool->max_threads -
		TG_MIN(pool->stats.threads, pool->max_threads) +
		pool->stats.idle + pool->seekers;
	tg_list_for_each(link, &pool->lanes) {
		struct tg_lane *lane = tg_container_of(link, struct tg_lane,
						       link);
		const uint64_t threads = TG_MIN(
			TG_MIN(spare, lane->max_running - lane->running),
			(lane->queued + lane->max_batch - 1) / lane->max_batch);
		/* What gathers for the next batch lacks no thread. */
		const bool gathers = lane->running && lane->max_batch > 1;
		const uint64_t served = (threads + gathers) * lane->max_batch;

		spare -= threads;
		if (lane->queued <= served)
			continue;
		excess += lane->queued - served;
		oldest = tg_lane_older(oldest, lane);
	}
	if (oldest && excess > max) {
		job = tg_lane_first(oldest);
		tg_lane_unqueue(oldest, job);
	}
	pthread_mutex_unlock(&pool->lock);
	return job;
}

struct tg_pool_stats tg_pool_stats(struct tg_pool *pool)
{
	struct tg_pool_stats stats;

	pthread_mutex_lock(&pool->lock);
	stats = pool->stats;
	pthread_mutex_unlock(&pool->lock);
	return stats;
}
