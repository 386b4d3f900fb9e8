/* SPDX-License-Identifier: MIT */
#ifndef TG_POOL_H
#define TG_POOL_H

#include "daemon/net/loop.h"

#define TG_LANE_MAX_BATCH 256

/* Jobs of one kind, which wait in order for a thread of their pool. */
struct tg_lane {
	/* Set by its owner, before tg_pool_add_lane(). */
	unsigned int max_running; /* batches at once */
	unsigned int max_batch;	  /* jobs that one thread takes together */
	/* NULL calls each job's work(). */
	void (*run)(struct tg_lane *lane, struct tg_job *const *jobs,
		    unsigned int count);

	struct tg_pool *pool;
	struct tg_list link;
	struct tg_list queue;
	unsigned int queued;
	unsigned int running;
};

struct tg_pool_stats {
	uint64_t threads;
	uint64_t threads_peak;
	uint64_t idle;
	uint64_t created;
	uint64_t retired;
	uint64_t jobs; /* started */
	uint64_t queued;
	uint64_t queued_peak;
	uint64_t waited; /* jobs that found no thread to be had */
	uint64_t wait_total_ns;
	uint64_t wait_min_ns;
	uint64_t wait_max_ns;
};

/*
 * Threads that start on demand and end when idle. Of the lanes that may run,
 * the one whose first job has waited longest goes next.
 */
struct tg_pool {
	/* Set by its owner, before tg_pool_init(). */
	const char *name;
	unsigned int max_threads;
	uint64_t idle_ns; /* 0: threads never end */
	int nice;

	pthread_mutex_t lock;
	pthread_cond_t empty;
	struct tg_list lanes;
	struct tg_list running;	 /* jobs */
	struct tg_list sleepers; /* latest first, so that the others age */
	unsigned int seekers;	 /* threads that are about to look for work */
	bool starved;		 /* the latest thread could not be started */
	bool stopping;
	struct tg_pool_stats stats;
};

void tg_pool_init(struct tg_pool *pool);

/* Finishes the jobs that it has, and waits for its threads to end. */
void tg_pool_destroy(struct tg_pool *pool);

/* Threads past the new limit end once their work is done. */
void tg_pool_resize(struct tg_pool *pool, unsigned int max_threads,
		    uint64_t idle_ns);

/* Starts a thread that the system has refused. Call it now and then. */
void tg_pool_retry(struct tg_pool *pool);

void tg_pool_add_lane(struct tg_pool *pool, struct tg_lane *lane);

/* Called on job->loop, where job->done is called after the work. */
void tg_lane_submit_all(struct tg_lane *lane, struct tg_job *const *jobs,
			unsigned int count);

static inline void tg_lane_submit(struct tg_lane *lane, struct tg_job *job)
{
	tg_lane_submit_all(lane, &job, 1);
}

/* As of a moment ago. */
unsigned int tg_lane_queued(const struct tg_lane *lane);
uint64_t tg_pool_queued(const struct tg_pool *pool);

/*
 * Shows each job to visit(), under the pool's lock. A job that is not running
 * yet is done without its work, if visit() returns true.
 */
void tg_pool_visit(struct tg_pool *pool,
		   bool (*visit)(struct tg_job *job, bool running,
				 void *context),
		   void *context);

/*
 * If more than max jobs have no thread coming for them, takes out the one that
 * has waited longest, for the caller to post.
 */
struct tg_job *tg_pool_take_excess(struct tg_pool *pool, uint64_t max);

struct tg_pool_stats tg_pool_stats(struct tg_pool *pool);

#endif /* TG_POOL_H */
