// SPDX-License-Identifier: MIT
/* The names and meanings that Prometheus gets for the daemon's figures. */
#include <stdlib.h>

#include "daemon/monitor/monitor.h"

/*
 * name follows "tidegate_", and makes it a counter if it ends in "_total". path
 * leads to the figure in the statistics; there, {LABEL} stands for each member.
 */
static const struct tg_metric {
	const char *name;
	const char *path;
	const char *help;
	unsigned int per_second; /* for a time: how many of its units; else 0 */
} tg_metrics[] = {
	/* clang-format off */
	{ "ready", "ready", "1 if /readyz answers 200" },
	{ "uptime_seconds", "uptime_ms", "Time since the start", 1000 },

	{ "rest_connections", "connections.open", "Open connections" },
	{ "rest_connections_inactive", "connections.inactive", "Connections without a request" },
	{ "rest_connections_limit", "connections.limit", "The max_connections in force" },
	{ "rest_connections_accepted_total", "connections.accepted", "Connections accepted" },
	{ "rest_connections_refused_total", "connections.refused", "Connections past the limit" },
	{ "rest_connections_retired_total", "connections.retired", "Idle connections closed" },
	{ "rest_connections_timed_out_total", "connections.timed_out", "Requests that stopped arriving" },
	{ "rest_connections_stalled_total", "connections.stalled", "Clients that stopped reading" },
	{ "rest_requests_total", "requests.total", "Requests answered" },
	{ "rest_client_errors_total", "requests.client_errors", "Replies of 400 to 499" },
	{ "rest_server_errors_total", "requests.server_errors", "Replies of 500 and above" },
	{ "rest_hung_up_total", "requests.hung_up", "Clients that left during a call" },
	{ "rest_spooled_bytes", "requests.spooled_bytes", "Replies that wait on disk" },
	{ "rest_log_lost_bytes_total", "requests.log_lost_bytes", "What the access log could not write" },

	{ "calls_total", "requests.calls", "SQL calls started" },
	{ "calls_on_loop_total", "requests.on_loop", "Calls that needed no worker" },
	{ "calls_failed_total", "requests.failed", "Calls that failed" },
	{ "calls_cancelled_total", "requests.cancelled", "Calls cancelled, or past their time limit" },
	{ "workers", "workers.current", "Worker threads" },
	{ "workers_idle", "workers.idle", "Workers without work" },
	{ "workers_limit", "workers.limit", "The max_workers in force" },
	{ "workers_created_total", "workers.created", "Workers started" },
	{ "workers_reused_total", "workers.reused", "Calls that needed no new worker" },
	{ "workers_retired_total", "workers.retired", "Idle workers ended" },
	{ "queue_length", "queue.length", "Calls that wait for a worker" },
	{ "queue_waited_total", "queue.waited", "Calls that found no worker free" },
	{ "queue_refused_full_total", "queue.refused_full", "Calls refused at max_queue" },
	{ "queue_refused_wait_total", "queue.refused_wait", "Calls refused at max_wait" },

	{ "database_up", "databases.{database}.up", "0 after a failure to connect" },
	{ "database_sessions", "databases.{database}.sessions", "Open sessions" },
	{ "database_connects_total", "databases.{database}.connects", "Sessions opened" },
	{ "database_connect_failures_total", "databases.{database}.connect_failures", "Failures to connect" },
	{ "packages", "packages.held", "Prepared statements" },
	{ "package_requests_total", "packages.requests", "Statements wanted" },
	{ "package_misses_total", "packages.misses", "Statements that had to be prepared" },

	{ "credential_cache_entries", "credential_cache.entries", "Credentials held" },
	{ "credential_cache_requests_total", "credential_cache.requests", "Logins" },
	{ "credential_cache_misses_total", "credential_cache.misses", "Logins that were not cached" },
	{ "logins_refused_total", "credential_cache.refused", "Logins refused" },
	{ "passwords_hashed_total", "credential_cache.passwords_hashed", "Passwords hashed" },
	{ "authorization_cache_bytes", "authorization_cache.bytes", "Grants and services held" },
	{ "authorization_cache_requests_total", "authorization_cache.requests", "Grants checked" },
	{ "authorization_cache_misses_total", "authorization_cache.misses", "Grants read from the catalog" },
	{ "authorizations_refused_total", "authorization_cache.refused", "Calls without a grant" },

	{ "buffer_pool_size_bytes", "buffer_pools.{pool}.size", "The size asked for" },
	{ "buffer_pool_filled_bytes", "buffer_pools.{pool}.filled", "Memory that the pool has so far" },
	{ "buffer_pool_used_bytes", "buffer_pools.{pool}.used", "Memory that holds chunks" },
	{ "buffer_pool_hits_total", "buffer_pools.{pool}.hits", "Chunks found" },
	{ "buffer_pool_misses_total", "buffer_pools.{pool}.misses", "Chunks that had to be fetched" },
	{ "buffer_pool_evictions_total", "buffer_pools.{pool}.evictions", "Chunks that made room" },
	{ "buffer_pool_bypassed_total", "buffer_pools.{pool}.bypassed", "Chunks that were not kept" },

	{ "bus_clients", "bus.clients", "Connected clients" },
	{ "bus_subscriptions", "bus.subscriptions", "Subscriptions" },
	{ "bus_subscription_bytes", "bus.subscription_memory", "Memory of subscriptions" },
	{ "bus_buffered_bytes", "bus.buffered", "Input and output that waits" },
	{ "bus_received_messages_total", "bus.messages_in", "Messages published" },
	{ "bus_received_bytes_total", "bus.bytes_in", "Bodies published" },
	{ "bus_sent_messages_total", "bus.messages_out", "Messages delivered" },
	{ "bus_sent_bytes_total", "bus.bytes_out", "Bodies delivered" },
	{ "bus_clients_refused_total", "bus.refused", "Clients past the limit" },
	{ "bus_denied_total", "bus.denied", "Commands without permission" },
	{ "bus_pauses_total", "bus.pauses", "Times that a publisher was paused" },
	{ "bus_clients_ended_total", "bus.ended.{reason}", "Connections that ended" },
	{ "bus_links_lost_total", "bus.links_lost", "Links to other servers that ended" },
	{ "bus_gaps_total", "bus.gaps", "Gaps in the messages from other servers" },
	{ "bus_kept_from_hub_total", "bus.kept_from_hub", "Messages that the uplink could not take" },

	{ "kernel_up", "datapath.up", "0 if the data path has gone from under the daemon" },
	{ "kernel_flows", "datapath.flows", "Flows in the namespace" },
	{ "kernel_flows_limit", "datapath.max_flows", "The most flows" },
	{ "kernel_flows_waiting", "datapath.waiting", "Flows that wait for tokens" },
	{ "kernel_queued_bytes", "datapath.memory_used", "Memory of held packets that have no socket" },
	{ "kernel_events_total", "datapath.events.{event}", "What happened to flows" },
	{ "kernel_packets_total", "datapath.packets.{path}", "Packets on the qdiscs' unusual paths" },
	/* clang-format on */
};

struct tg_sampler {
	const struct tg_metric *metric;
	struct tg_buf *out;
	struct tg_str label; /* empty: none */
	struct tg_str label_value;
	bool announced;
};

static void tg_metric_announce(struct tg_buf *out, const char *name,
			       const char *help, const char *type)
{
	tg_buf_printf(out, "# HELP tidegate_%s %s.\n# TYPE tidegate_%s %s\n",
		      name, help, name, type);
}

static void tg_sample_write(struct tg_sampler *sampler,
			    const struct tg_json *value)
{
	const struct tg_metric *metric = sampler->metric;
	const char *suffix = strrchr(metric->name, '_');
	struct tg_buf *out = sampler->out;

	if (!sampler->announced)
		tg_metric_announce(out, metric->name, metric->help,
				   suffix && strcmp(suffix, "_total") == 0 ?
					   "counter" :
					   "gauge");
	sampler->announced = true;
	tg_buf_printf(out, "tidegate_%s", metric->name);
	/* The values are names of ours or of sections, which need no escape. */
	if (sampler->label.len)
		tg_buf_printf(out, "{%.*s=\"%.*s\"}",
			      TG_STR_ARG(sampler->label),
			      TG_STR_ARG(sampler->label_value));
	if (value->type != TG_JSON_NUMBER)
		tg_buf_printf(out, " %d\n", value->type == TG_JSON_TRUE);
	else if (metric->per_second)
		tg_buf_printf(out, " %.6f\n",
			      strtod(value->text.data, NULL) /
				      metric->per_second);
	else
		tg_buf_printf(out, " %.*s\n", TG_STR_ARG(value->text));
}

static void tg_sample_find(struct tg_sampler *sampler,
			   const struct tg_json *value, struct tg_str path)
{
	struct tg_str step = tg_str_cut(&path, '.');
	const bool each = tg_str_skip(&step, TG_STR("{"));
	struct tg_json key, member;
	struct tg_json_iter iter;

	if (!step.len) {
		tg_sample_write(sampler, value);
		return;
	}
	iter = tg_json_members(value);
	while (tg_json_next(&iter, &key, &member)) {
		if (each) {
			sampler->label = (struct tg_str){ step.data,
							  step.len - 1 };
			sampler->label_value = key.text;
		}
		if (each || tg_str_equal(key.text, step))
			tg_sample_find(sampler, &member, path);
	}
}

static uint64_t tg_json_count(const struct tg_json *number)
{
	return strtoull(number->text.data, NULL, 10);
}

static void tg_metrics_write_latency(const struct tg_json *stats,
				     struct tg_buf *out)
{
#define TG_HISTOGRAM "rest_request_duration_seconds"
	struct tg_json latency, counts, value;
	struct tg_json_iter iter;
	uint64_t total = 0;

	tg_json_get(stats, "latency", &latency);
	tg_json_get(&latency, "counts", &counts);
	tg_metric_announce(
		out, TG_HISTOGRAM,
		"From a request's first byte until its reply is ready",
		"histogram");
	iter = tg_json_members(&counts);
	for (size_t i = 0; tg_json_next(&iter, NULL, &value); i++) {
		total += tg_json_count(&value);
		tg_buf_add(out,
			   TG_STR("tidegate_" TG_HISTOGRAM "_bucket{le=\""));
		if (i < TG_ARRAY_SIZE(tg_latency_bounds_us))
			tg_buf_printf(out, "%g", tg_latency_bounds_us[i] / 1e6);
		else
			tg_buf_add(out, TG_STR("+Inf"));
		tg_buf_printf(out, "\"} %ju\n", (uintmax_t)total);
	}
	tg_json_get(&latency, "total_us", &value);
	tg_buf_printf(out,
		      "tidegate_" TG_HISTOGRAM "_sum %.6f\n"
		      "tidegate_" TG_HISTOGRAM "_count %ju\n",
		      (double)tg_json_count(&value) / 1e6, (uintmax_t)total);
}

void tg_metrics_write(const struct tg_json *stats, struct tg_buf *out)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_metrics); i++) {
		struct tg_sampler sampler = { &tg_metrics[i], out };

		tg_sample_find(&sampler, stats, tg_str(tg_metrics[i].path));
	}
	tg_metrics_write_latency(stats, out);
}
