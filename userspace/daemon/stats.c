// SPDX-License-Identifier: MIT
/* What the daemon tells of itself. The counters run from its start. */
#include <unistd.h>

#include "base/json_writer.h"
#include "daemon/gateway.h"

/* A ratio says little before there have been this many requests. */
#define TG_HINT_MIN_REQUESTS 10000

/* Adds up one counter of all shards. */
#define TG_SUM(gateway, member) \
	tg_sum(gateway, offsetof(struct tg_shard, member))
#define TG_SUM_RUNNERS(gateway, member)         \
	(TG_SUM(gateway, runner.stats.member) + \
	 TG_READ_ONCE((gateway)->runner.stats.member))

struct tg_report {
	struct tg_gateway *gateway;
	struct tg_buf *out;
	struct tg_buf hints;
};

static uint64_t tg_sum(const struct tg_gateway *gateway, size_t offset)
{
	uint64_t sum = 0;

	for (unsigned int i = 0; i < gateway->shard_count; i++)
		sum += TG_READ_ONCE(
			*(uint64_t *)((char *)&gateway->shards[i] + offset));
	return sum;
}

/* Counters are read one after another, so the part may pass the whole. */
static uint64_t tg_rest_of(uint64_t whole, uint64_t part)
{
	return whole > part ? whole - part : 0;
}

/* Adds the share of total that did not miss, and hint if that is too small. */
static void tg_report_ratio(struct tg_report *report, const char *key,
			    uint64_t total, uint64_t misses, double healthy,
			    const char *hint)
{
	const double ratio = (double)tg_rest_of(total, misses) /
			     (double)TG_MAX(total, 1);

	if (total)
		tg_json_double(report->out, key, ratio);
	else
		tg_json_null(report->out, key);
	if (total >= TG_HINT_MIN_REQUESTS && ratio < healthy)
		tg_json_string(&report->hints, NULL, hint);
}

static void tg_report_connections(struct tg_report *report)
{
	const struct tg_gateway *gateway = report->gateway;
	const struct tg_listener *listener = &gateway->rest.listener;
	const uint64_t open = TG_READ_ONCE(listener->connections);
	const uint64_t refused = TG_READ_ONCE(listener->refused);
	struct tg_buf *out = report->out;

	tg_json_open_object(out, "connections");
	tg_json_uint(out, "open", open);
	tg_json_uint(out, "inactive",
		     tg_rest_of(open, TG_SUM(gateway, rest.stats.active)));
	tg_json_uint(out, "peak", TG_READ_ONCE(listener->connections_peak));
	tg_json_uint(out, "limit", TG_READ_ONCE(listener->max_connections));
	tg_json_uint(out, "accepted", TG_READ_ONCE(listener->accepted));
	tg_json_uint(out, "refused", refused);
	tg_json_uint(out, "retired", TG_SUM(gateway, rest.stats.retired));
	tg_json_uint(out, "timed_out", TG_SUM(gateway, rest.stats.timed_out));
	tg_json_uint(out, "stalled", TG_SUM(gateway, rest.stats.stalled));
	tg_json_close_object(out);
	if (refused)
		tg_json_string(
			&report->hints, NULL,
			"Connections were refused: raise max_connections and the limit on open files, or shorten the retention.");
}

static void tg_report_requests(struct tg_report *report)
{
	const struct tg_gateway *gateway = report->gateway;
	struct tg_buf *out = report->out;

	tg_json_open_object(out, "requests");
	tg_json_uint(out, "total", TG_SUM(gateway, rest.stats.requests));
	tg_json_uint(out, "client_errors",
		     TG_SUM(gateway, rest.stats.client_errors));
	tg_json_uint(out, "server_errors",
		     TG_SUM(gateway, rest.stats.server_errors));
	tg_json_uint(out, "calls", TG_SUM_RUNNERS(gateway, calls));
	tg_json_uint(out, "on_loop", TG_SUM_RUNNERS(gateway, calls_on_loop));
	tg_json_uint(out, "failed", TG_SUM_RUNNERS(gateway, failed));
	tg_json_uint(out, "cancelled", TG_SUM_RUNNERS(gateway, cancelled));
	tg_json_uint(out, "hung_up", TG_SUM(gateway, rest.stats.hung_up));
	tg_json_uint(out, "spooled_bytes",
		     TG_READ_ONCE(gateway->dispatcher.space.bytes));
	tg_json_uint(out, "log_lost_bytes",
		     TG_READ_ONCE(gateway->rest.access_log.lost_bytes));
	tg_json_close_object(out);
}

static void tg_report_latency(struct tg_report *report)
{
	const size_t first = offsetof(struct tg_shard, rest.stats.latency);
	struct tg_buf *out = report->out;

	tg_json_open_object(out, "latency");
	tg_json_open_array(out, "bounds_us");
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_latency_bounds_us); i++)
		tg_json_uint(out, NULL, tg_latency_bounds_us[i]);
	tg_json_close_array(out);
	tg_json_open_array(out, "counts");
	for (size_t i = 0; i < TG_LATENCY_BUCKETS; i++)
		tg_json_uint(out, NULL,
			     tg_sum(report->gateway,
				    first + i * sizeof(uint64_t)));
	tg_json_close_array(out);
	tg_json_uint(out, "total_us",
		     TG_SUM(report->gateway, rest.stats.latency_ns) /
			     TG_NS_PER_US);
	tg_json_close_object(out);
}

static void tg_report_queue(struct tg_report *report,
			    const struct tg_pool_stats *pool)
{
	const struct tg_gateway *gateway = report->gateway;
	struct tg_buf *out = report->out;

	tg_json_open_object(out, "queue");
	tg_json_uint(out, "length", pool->queued);
	tg_json_uint(out, "peak", pool->queued_peak);
	tg_json_uint(out, "waited", pool->waited);
	tg_json_uint(out, "refused_full",
		     TG_SUM_RUNNERS(gateway, refused_queue_full));
	tg_json_uint(out, "refused_wait",
		     TG_SUM_RUNNERS(gateway, refused_wait));
	tg_json_uint(out, "min_us", pool->wait_min_ns / TG_NS_PER_US);
	tg_json_uint(out, "max_us", pool->wait_max_ns / TG_NS_PER_US);
	tg_json_uint(out, "mean_us",
		     pool->wait_total_ns / TG_MAX(pool->jobs, 1) /
			     TG_NS_PER_US);
	tg_json_close_object(out);
}

/* A loop that runs a call itself is a worker that was there already. */
static void tg_report_workers(struct tg_report *report)
{
	struct tg_gateway *gateway = report->gateway;
	const struct tg_pool_stats pool =
		tg_pool_stats(&gateway->dispatcher.workers);
	const uint64_t uses = pool.jobs +
			      TG_SUM_RUNNERS(gateway, calls_on_loop);
	struct tg_buf *out = report->out;

	tg_json_open_object(out, "workers");
	tg_json_uint(out, "current", pool.threads);
	tg_json_uint(out, "idle", pool.idle);
	tg_json_uint(out, "peak", pool.threads_peak);
	tg_json_uint(out, "limit",
		     TG_READ_ONCE(gateway->dispatcher.workers.max_threads));
	tg_json_uint(out, "created", pool.created);
	tg_json_uint(out, "reused", tg_rest_of(uses, pool.created));
	tg_report_ratio(
		report, "reuse_rate", uses, pool.created, 0.999,
		"Workers are reused less than 99.9% of the time: if that lasts, raise worker_idle.");
	tg_json_uint(out, "retired", pool.retired);
	tg_json_close_object(out);
	tg_report_queue(report, &pool);
}

static void tg_report_databases(struct tg_report *report)
{
	struct tg_dispatcher *dispatcher = &report->gateway->dispatcher;
	uint64_t held = 0, requests = 0, misses = 0;
	struct tg_buf *out = report->out;

	tg_json_open_object(out, "databases");
	for (unsigned int i = 0; i < dispatcher->target_count; i++) {
		struct tg_database *database = &dispatcher->targets[i].database;
		const struct tg_database_stats *stats = &database->stats;

		tg_json_open_object(out, database->source.name);
		tg_json_string(out, "engine", database->engine->name);
		tg_json_bool(out, "up", !tg_database_is_down(database));
		tg_json_uint(out, "sessions", TG_READ_ONCE(stats->sessions));
		tg_json_uint(out, "connects", TG_READ_ONCE(stats->connects));
		tg_json_uint(out, "connect_failures",
			     TG_READ_ONCE(stats->connect_failures));
		tg_json_close_object(out);
		held += TG_READ_ONCE(stats->packages);
		requests += TG_READ_ONCE(stats->package_requests);
		misses += TG_READ_ONCE(stats->package_misses);
	}
	tg_json_close_object(out);

	tg_json_open_object(out, "packages");
	tg_json_uint(out, "held", held);
	tg_json_uint(out, "requests", requests);
	tg_json_uint(out, "misses", misses);
	tg_report_ratio(
		report, "hit_rate", requests, misses, 0.999,
		"More than one statement in 1,000 has to be prepared: if that lasts, raise package_cache or worker_idle.");
	tg_json_close_object(out);
}

static void tg_report_security(struct tg_report *report)
{
	const struct tg_gateway *gateway = report->gateway;
	uint64_t requests = TG_SUM(gateway, gate.stats.logins);
	uint64_t misses = TG_SUM(gateway, gate.stats.misses);
	struct tg_buf *out = report->out;

	tg_json_open_object(out, "credential_cache");
	tg_json_uint(out, "entries", TG_SUM(gateway, gate.stats.entries));
	tg_json_uint(out, "requests", requests);
	tg_json_uint(out, "misses", misses);
	tg_report_ratio(
		report, "hit_rate", requests, misses, 0.9,
		"Many credentials are not cached: look for a client with a wrong password, or raise credential_cache.");
	tg_json_uint(out, "refused", TG_SUM(gateway, gate.stats.refused));
	tg_json_uint(out, "passwords_hashed",
		     TG_READ_ONCE(gateway->verifier.hashes));
	tg_json_close_object(out);

	requests = TG_SUM(gateway, directory.stats.checks);
	misses = TG_SUM(gateway, directory.stats.misses);
	tg_json_open_object(out, "authorization_cache");
	tg_json_uint(out, "bytes", TG_SUM(gateway, directory.stats.bytes));
	tg_json_uint(out, "requests", requests);
	tg_json_uint(out, "hits", tg_rest_of(requests, misses));
	tg_json_uint(out, "misses", misses);
	tg_report_ratio(
		report, "hit_rate", requests, misses, 0.9,
		"Many grants are read from the catalog: change it less often, or raise authorization_cache.");
	tg_json_uint(out, "refused", TG_SUM(gateway, directory.stats.denied));
	tg_json_close_object(out);
}

static bool tg_gateway_is_ready(const struct tg_gateway *gateway)
{
	return !TG_READ_ONCE(gateway->stopping) &&
	       !tg_rest_fault(&gateway->rest);
}

void tg_gateway_stats(struct tg_gateway *gateway, struct tg_buf *out)
{
	struct tg_report report = { gateway, out };

	tg_json_open_object(out, NULL);
	tg_json_uint(out, "uptime_ms",
		     (tg_now_ns() - gateway->started_ns) / TG_NS_PER_MS);
	tg_json_bool(out, "ready", tg_gateway_is_ready(gateway));
	tg_report_connections(&report);
	tg_report_requests(&report);
	tg_report_latency(&report);
	tg_report_workers(&report);
	tg_report_databases(&report);
	tg_report_security(&report);
	tg_buffer_pools_stats(&gateway->host.pools, out);
	tg_bus_stats(&gateway->bus, out);
	tg_datapath_stats(&gateway->datapath, out);
	tg_json_open_array(out, "hints");
	tg_buf_add(out, tg_buf_str(&report.hints));
	tg_json_close_array(out);
	tg_json_close_object(out);
	tg_buf_free(&report.hints);
}

static void tg_json_addresses(struct tg_buf *out, const char *key,
			      const struct tg_addresses *addresses)
{
	tg_json_open_array(out, key);
	for (unsigned int i = 0; i < addresses->count; i++)
		tg_json_string(out, NULL,
			       tg_address_format(&addresses->list[i]).text);
	tg_json_close_array(out);
}

void tg_gateway_status(const struct tg_gateway *gateway, struct tg_buf *out)
{
	tg_json_open_object(out, NULL);
	tg_json_bool(out, "ready", tg_gateway_is_ready(gateway));
	tg_json_string(out, "fault", tg_rest_fault(&gateway->rest));
	tg_json_string(out, "version", TG_VERSION);
	tg_json_int(out, "pid", getpid());
	tg_json_addresses(out, "rest", &gateway->rest.listener.addresses);
	tg_json_addresses(out, "bus", &gateway->bus.listener.addresses);
	tg_json_bool(out, "tls", gateway->rest.tls);
	tg_json_string(
		out, "datapath",
		gateway->datapath.kernel ?
			"kernel" :
			"none: no rate is enforced, and the daemon retires idle connections itself");
	tg_json_close_object(out);
}
