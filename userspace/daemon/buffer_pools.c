// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/buffer_pools.h"
#include "daemon/memory.h"

#define TG_POOLS_PERCENT 90 /* of the memory; the daemon needs the rest */
#define TG_MIN_PAGE_SIZE 4096
/* The start and the first logins have the processors to themselves. */
#define TG_HEAD_START_US 300000
#define TG_READERS_WAIT_US 20000
/* The kernel counts other threads' time only at its ticks. */
#define TG_WATCH_NS (5 * TG_NS_PER_MS)
#define TG_YIELD_US 10000
#define TG_MIB ((uint64_t)1024 * 1024)

static int tg_activation_check(const char *text, struct tg_error *error)
{
	if (strcasecmp(text, "async") == 0 || strcasecmp(text, "sync") == 0)
		return 0;
	return tg_fail(error, -EINVAL, "'%s' is neither async nor sync", text);
}

#define TG_AT(member) offsetof(struct tg_buffer_pool_config, member)

const struct tg_option tg_buffer_pool_options[] = {
	{ "size", TG_OPTION_SIZE, TG_AT(size), "off" },
	{ "page_size", TG_OPTION_SIZE, TG_AT(page_size), "64KiB",
	  .min = TG_MIN_PAGE_SIZE, .max = TG_POOL_STEP },
	{ "activation", TG_OPTION_TEXT, TG_AT(activation), "async",
	  .check = tg_activation_check },
	{ 0 },
};

struct tg_buffer_pool_config *
tg_buffer_pools_section(struct tg_buffer_pools_config *config, const char *name)
{
	struct tg_buffer_pool_config *pool = config->list;

	for (; pool < config->list + config->count; pool++)
		if (strcmp(pool->name, name) == 0)
			return pool;
	if (config->count == TG_MAX_BUFFER_POOLS)
		return NULL;
	config->count++;
	pool->name = tg_str_dup(tg_str(name));
	tg_options_init(tg_buffer_pool_options, pool);
	return pool;
}

int tg_buffer_pools_check(const struct tg_buffer_pools_config *config,
			  struct tg_error *error)
{
	struct tg_memory_limit limit;
	uint64_t room;

	if (!config->count)
		return 0;
	limit = tg_memory_limit();
	room = limit.bytes / 100 * TG_POOLS_PERCENT;
	for (unsigned int i = 0; i < config->count; i++) {
		const struct tg_buffer_pool_config *pool = &config->list[i];

		if (__builtin_popcountll(pool->page_size) != 1)
			return tg_fail(
				error, -EINVAL,
				"[buffer_pool %s] page_size must be a power of two, such as 64KiB",
				pool->name);
		if (pool->size < pool->page_size)
			return tg_fail(
				error, -EINVAL,
				"[buffer_pool %s] needs a size of at least one page",
				pool->name);
		if (pool->size > room)
			return tg_fail(
				error, -ENOMEM,
				"[buffer_pool %s] size is %s, but only %juMiB of memory is left for it: pools may have %d%% of the %juMiB that %s allows",
				pool->name, tg_format_size(pool->size).text,
				(uintmax_t)(room / TG_MIB), TG_POOLS_PERCENT,
				(uintmax_t)(limit.bytes / TG_MIB), limit.owner);
		room -= pool->size;
	}
	return 0;
}

void tg_buffer_pools_config_free(struct tg_buffer_pools_config *config)
{
	for (unsigned int i = 0; i < config->count; i++) {
		tg_options_free(tg_buffer_pool_options, &config->list[i]);
		free(config->list[i].name);
	}
}

static struct tg_named_pool *tg_pool_named(struct tg_buffer_pools *pools,
					   const char *name)
{
	for (unsigned int i = 0; i < TG_READ_ONCE(pools->count); i++)
		if (strcmp(pools->list[i].name, name) == 0)
			return &pools->list[i];
	return NULL;
}

struct tg_buffer_pool *tg_buffer_pools_find(struct tg_buffer_pools *pools,
					    const char *name)
{
	struct tg_named_pool *named = tg_pool_named(pools, name);

	return named && tg_buffer_pool_stats(&named->pool).size ? &named->pool :
								  NULL;
}

uint64_t tg_buffer_pools_spare(struct tg_buffer_pools *pools)
{
	const uint64_t memory = tg_memory_limit().bytes;
	uint64_t taken = 0;

	for (unsigned int i = 0; i < TG_READ_ONCE(pools->count); i++)
		taken += tg_buffer_pool_stats(&pools->list[i].pool).size;
	/* The cgroup's limit may have been lowered since the check. */
	return taken ? memory - TG_MIN(taken, memory / 100 * TG_POOLS_PERCENT) :
		       0;
}

/* Returns 0 if there may be more to do at once, and -EBUSY if there is later. */
static int tg_pools_fill_step(struct tg_buffer_pools *pools)
{
	int outcome = -EALREADY;

	for (unsigned int i = 0; i < TG_READ_ONCE(pools->count); i++) {
		const int err = tg_buffer_pool_fill(&pools->list[i].pool);

		if (!err || (err == -EBUSY && outcome))
			outcome = err;
	}
	return outcome;
}

static int64_t tg_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * (int64_t)TG_NS_PER_S + now.tv_nsec;
}

/* A moment, and the processor time that all other threads have had by then. */
struct tg_load_mark {
	uint64_t now_ns;
	int64_t others_ns;
};

static struct tg_load_mark tg_load_mark(void)
{
	return (struct tg_load_mark){
		tg_now_ns(), tg_clock_ns(CLOCK_PROCESS_CPUTIME_ID) -
				     tg_clock_ns(CLOCK_THREAD_CPUTIME_ID)
	};
}

/* While others keep half a processor busy, each step is followed by a pause. */
static void tg_filler_yield(struct tg_load_mark *mark)
{
	const struct tg_load_mark last = *mark;

	if (tg_now_ns() < last.now_ns + TG_WATCH_NS)
		return;
	*mark = tg_load_mark();
	if (2 * (mark->others_ns - last.others_ns) >
	    (int64_t)(mark->now_ns - last.now_ns))
		usleep(TG_YIELD_US);
}

/* Before Linux 6.4, a low priority would have it wait with the memory map locked. */
static void *tg_pools_filler(void *context)
{
	struct tg_buffer_pools *pools = context;
	struct tg_load_mark mark = tg_load_mark();

	pthread_setname_np(pthread_self(), "filler");
	usleep(TG_HEAD_START_US);
	while (!TG_READ_ONCE(pools->closing)) {
		const int err = tg_pools_fill_step(pools);

		if (err == -EBUSY)
			usleep(TG_READERS_WAIT_US);
		else if (err)
			sem_wait(&pools->wake);
		else
			tg_filler_yield(&mark);
	}
	return NULL;
}

static int tg_pools_wake(struct tg_buffer_pools *pools, struct tg_error *error)
{
	if (pools->has_filler) {
		sem_post(&pools->wake);
	} else if (pools->count) {
		errno = pthread_create(&pools->filler, NULL, tg_pools_filler,
				       pools);
		if (errno)
			return tg_error_set_errno(error,
						  "cannot start a thread");
		pools->has_filler = true;
	}
	return 0;
}

static int tg_pool_add(struct tg_buffer_pools *pools,
		       const struct tg_buffer_pool_config *config,
		       struct tg_error *error)
{
	struct tg_named_pool *named = &pools->list[pools->count];

	if (pools->count == TG_MAX_BUFFER_POOLS)
		return tg_fail(error, -E2BIG, "there have been %d already",
			       TG_MAX_BUFFER_POOLS);
	/* Addresses to grow into cost nothing, unless they are limited too. */
	if (tg_buffer_pool_open(&named->pool, config->page_size,
				tg_memory_limit().bytes, error) &&
	    tg_buffer_pool_open(&named->pool, config->page_size, config->size,
				error))
		return -ENOMEM;
	named->name = tg_str_dup(tg_str(config->name));
	TG_COUNT(pools->count, 1);
	return 0;
}

static int tg_pool_configure(struct tg_buffer_pools *pools,
			     const struct tg_buffer_pool_config *config,
			     bool fills, struct tg_error *error)
{
	struct tg_named_pool *named = tg_pool_named(pools, config->name);
	int err = named ? 0 : tg_pool_add(pools, config, error);

	if (!err) {
		named = tg_pool_named(pools, config->name);
		err = tg_buffer_pool_resize(&named->pool, config->size, error);
	}
	if (!err && fills)
		err = tg_buffer_pool_populate(&named->pool, error);
	if (err)
		tg_error_prefix(error, "buffer pool %s", config->name);
	return err;
}

int tg_buffer_pools_open(struct tg_buffer_pools *pools,
			 const struct tg_buffer_pools_config *config,
			 struct tg_error *error)
{
	sem_init(&pools->wake, 0, 0);
	for (unsigned int i = 0; i < config->count; i++) {
		const struct tg_buffer_pool_config *pool = &config->list[i];
		const int err = tg_pool_configure(
			pools, pool, strcasecmp(pool->activation, "sync") == 0,
			error);

		if (err)
			return err;
	}
	return tg_pools_wake(pools, error);
}

static bool tg_pools_have(const struct tg_buffer_pools_config *config,
			  const char *name)
{
	for (unsigned int i = 0; i < config->count; i++)
		if (strcmp(config->list[i].name, name) == 0)
			return true;
	return false;
}

static void tg_pool_reload(struct tg_buffer_pools *pools,
			   const struct tg_buffer_pool_config *config,
			   struct tg_buf *out)
{
	const char *key = "page_size";
	struct tg_error error;
	char text[64];

	if (tg_pool_configure(pools, config, false, &error)) {
		tg_log("%s", error.text);
		key = "size";
	} else if (tg_pool_named(pools, config->name)->pool.page_size ==
		   config->page_size) {
		return;
	}
	snprintf(text, sizeof(text), "[buffer_pool %s] %s", config->name, key);
	tg_json_string(out, NULL, text);
}

void tg_buffer_pools_reload(struct tg_buffer_pools *pools,
			    const struct tg_buffer_pools_config *config,
			    struct tg_buf *out)
{
	struct tg_error error;

	for (unsigned int i = 0; i < pools->count; i++)
		if (!tg_pools_have(config, pools->list[i].name) &&
		    tg_buffer_pool_resize(&pools->list[i].pool, 0, &error))
			tg_log("%s", error.text);
	for (unsigned int i = 0; i < config->count; i++)
		tg_pool_reload(pools, &config->list[i], out);
	if (tg_pools_wake(pools, &error))
		tg_log("%s", error.text);
}

void tg_buffer_pools_close(struct tg_buffer_pools *pools)
{
	if (pools->has_filler) {
		TG_WRITE_ONCE(pools->closing, true);
		sem_post(&pools->wake);
		pthread_join(pools->filler, NULL);
	}
	for (unsigned int i = 0; i < pools->count; i++) {
		tg_buffer_pool_close(&pools->list[i].pool);
		free(pools->list[i].name);
	}
}

static void tg_pool_report(struct tg_named_pool *named, struct tg_buf *out)
{
	const struct tg_buffer_pool_stats stats =
		tg_buffer_pool_stats(&named->pool);
	const uint64_t requests = stats.hits + stats.misses;

	if (!stats.size)
		return;
	tg_json_open_object(out, named->name);
	tg_json_uint(out, "size", stats.size);
	tg_json_uint(out, "page_size", named->pool.page_size);
	tg_json_uint(out, "filled", stats.filled);
	tg_json_uint(out, "fill_percent",
		     TG_MIN(stats.filled, stats.size) * 100 / stats.size);
	tg_json_uint(out, "used", stats.used);
	tg_json_uint(out, "entries", stats.entries);
	tg_json_uint(out, "hits", stats.hits);
	tg_json_uint(out, "misses", stats.misses);
	tg_json_double(out, "hit_ratio",
		       (double)stats.hits / (double)TG_MAX(requests, 1));
	tg_json_uint(out, "evictions", stats.evictions);
	tg_json_uint(out, "bypassed", stats.bypassed);
	tg_json_close_object(out);
}

void tg_buffer_pools_stats(struct tg_buffer_pools *pools, struct tg_buf *out)
{
	tg_json_open_object(out, "buffer_pools");
	for (unsigned int i = 0; i < TG_READ_ONCE(pools->count); i++)
		tg_pool_report(&pools->list[i], out);
	tg_json_close_object(out);
}
