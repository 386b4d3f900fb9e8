// SPDX-License-Identifier: MIT
/* tidegate stats and reload. */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "cli/daemon.h"

enum tg_stat_kind {
	TG_STAT_HEADING,
	TG_STAT_GAUGE,
	TG_STAT_COUNTER,
	TG_STAT_RATIO,
};

/* The long report uses the labels of Db2's statistics report. */
static const struct tg_stat {
	enum tg_stat_kind kind;
	const char *label;
	const char *group;
	const char *key;
	const char *brief; /* its label in the short report, if it is there */
} tg_stats[] = {
	{ TG_STAT_HEADING, "REST REQUESTS" },
	{ TG_STAT_COUNTER, "REQUESTS", "requests", "total", "requests" },
	{ TG_STAT_COUNTER, "CLIENT ERRORS", "requests", "client_errors",
	  "client errors" },
	{ TG_STAT_COUNTER, "SERVER ERRORS", "requests", "server_errors",
	  "server errors" },
	{ TG_STAT_COUNTER, "SQL CALLS", "requests", "calls" },
	{ TG_STAT_COUNTER, "SQL CALLS ON AN EVENT LOOP", "requests",
	  "on_loop" },
	{ TG_STAT_COUNTER, "SQL CALLS CANCELLED", "requests", "cancelled" },
	{ TG_STAT_GAUGE, "BYTES SPOOLED", "requests", "spooled_bytes" },

	{ TG_STAT_HEADING, "GLOBAL DDF ACTIVITY" },
	{ TG_STAT_GAUGE, "CUR REMOTE CONNECTIONS", "connections", "open",
	  "connections" },
	{ TG_STAT_GAUGE, "CUR INACTIVE CONNS (TYPE 2)", "connections",
	  "inactive", "inactive connections" },
	{ TG_STAT_GAUGE, "HWM TOTL REMOTE CONNECTIONS", "connections", "peak" },
	{ TG_STAT_GAUGE, "CONDBAT", "connections", "limit" },
	{ TG_STAT_COUNTER, "CONN ACCEPTED", "connections", "accepted" },
	{ TG_STAT_COUNTER, "CONN REJECTED-MAX CONNECTED", "connections",
	  "refused" },
	{ TG_STAT_COUNTER, "CONN CLOSED - INACTIVE", "connections", "retired",
	  "retired connections" },
	{ TG_STAT_COUNTER, "CONN CLOSED - STALLED", "connections", "stalled" },
	{ TG_STAT_COUNTER, "CONN CLOSED - MAX QUEUED", "queue",
	  "refused_full" },
	{ TG_STAT_COUNTER, "CONN CLOSED - MAX WAIT", "queue", "refused_wait" },
	{ TG_STAT_COUNTER, "DBAT/CONN QUEUED-MAX ACTIVE", "queue", "waited" },
	{ TG_STAT_GAUGE, "CUR QU INACT CONNS (TYPE 2)", "queue", "length",
	  "queued requests" },
	{ TG_STAT_GAUGE, "HWM QU INACT CONNS (TYPE 2)", "queue", "peak" },
	{ TG_STAT_GAUGE, "MIN QUEUE TIME (US)", "queue", "min_us" },
	{ TG_STAT_GAUGE, "MAX QUEUE TIME (US)", "queue", "max_us" },
	{ TG_STAT_GAUGE, "AVG QUEUE TIME (US)", "queue", "mean_us" },
	{ TG_STAT_GAUGE, "CUR ACTIVE AND DISCON DBATS", "workers", "current",
	  "workers" },
	{ TG_STAT_GAUGE, "HWM ACTIVE AND DISCON DBATS", "workers", "peak" },
	{ TG_STAT_GAUGE, "CUR DISCON DBATS NOT IN USE", "workers", "idle" },
	{ TG_STAT_GAUGE, "MAXDBAT", "workers", "limit" },
	{ TG_STAT_COUNTER, "DBATS CREATED", "workers", "created" },
	{ TG_STAT_COUNTER, "POOL DBATS REUSED", "workers", "reused" },
	{ TG_STAT_RATIO, "DBAT REUSE RATE (%)", "workers", "reuse_rate",
	  "worker reuse (%)" },
	{ TG_STAT_COUNTER, "DBATS TERM POOLINAC LIM EXC", "workers",
	  "retired" },

	{ TG_STAT_HEADING, "EDM POOL" },
	{ TG_STAT_COUNTER, "PT REQUESTS", "packages", "requests" },
	{ TG_STAT_COUNTER, "PT NOT FOUND", "packages", "misses" },
	{ TG_STAT_RATIO, "PT HIT RATIO (%)", "packages", "hit_rate",
	  "package hits (%)" },
	{ TG_STAT_GAUGE, "HELD BY SKPT", "packages", "held" },

	{ TG_STAT_HEADING, "CREDENTIAL CACHE" },
	{ TG_STAT_COUNTER, "AUTHENTICATION REQUESTS", "credential_cache",
	  "requests" },
	{ TG_STAT_COUNTER, "AUTHENTICATION UNSUCC-CACHE", "credential_cache",
	  "misses" },
	{ TG_STAT_RATIO, "AUTHENTICATION HIT RATIO (%)", "credential_cache",
	  "hit_rate", "credential hits (%)" },
	{ TG_STAT_COUNTER, "AUTHENTICATION REFUSED", "credential_cache",
	  "refused" },
	{ TG_STAT_COUNTER, "PASSWORDS HASHED", "credential_cache",
	  "passwords_hashed" },
	{ TG_STAT_GAUGE, "CREDENTIALS HELD", "credential_cache", "entries" },

	{ TG_STAT_HEADING, "AUTHORIZATION CACHE" },
	{ TG_STAT_COUNTER, "PKG-AUTH REQUESTS", "authorization_cache",
	  "requests" },
	{ TG_STAT_COUNTER, "PKG-AUTH SUCC-W/O CATALOG", "authorization_cache",
	  "hits" },
	{ TG_STAT_COUNTER, "PKG-AUTH UNSUCC-CACHE", "authorization_cache",
	  "misses" },
	{ TG_STAT_RATIO, "PKG-AUTH HIT RATIO (%)", "authorization_cache",
	  "hit_rate", "authorization hits (%)" },
	{ TG_STAT_COUNTER, "PKG-AUTH REFUSED", "authorization_cache",
	  "refused" },
	{ TG_STAT_GAUGE, "BYTES HELD", "authorization_cache", "bytes" },
};

/* Negative if it is not there, or null. */
static double tg_stat_number(const struct tg_json *object, const char *key)
{
	struct tg_json value;

	return tg_json_get(object, key, &value) &&
			       value.type == TG_JSON_NUMBER ?
		       strtod(value.text.data, NULL) :
		       -1;
}

static void tg_stat_print(const struct tg_stat *stat,
			  const struct tg_json *report, bool in_full)
{
	const double seconds = tg_stat_number(report, "uptime_ms") / 1000;
	struct tg_json group;
	double value = -1;

	if (tg_json_get(report, stat->group, &group))
		value = tg_stat_number(&group, stat->key);
	printf("%-30s", in_full ? stat->label : stat->brief);
	if (value < 0)
		printf("%14s", "N/C");
	else if (stat->kind == TG_STAT_RATIO)
		printf("%14.3f", 100 * value);
	else
		printf("%14.0f", value);

	if (in_full && stat->kind == TG_STAT_COUNTER && value >= 0 &&
	    seconds > 0)
		printf("%12.2f", value / seconds);
	else if (in_full)
		printf("%12s", "N/A");
	putchar('\n');
}

/* Calls say() for each string of the array that object has under key. */
static void tg_each_string(const struct tg_json *object, const char *key,
			   void (*say)(struct tg_str text))
{
	struct tg_json_iter iter;
	struct tg_json value;

	if (!tg_json_get(object, key, &value))
		return;
	iter = tg_json_members(&value);
	while (tg_json_next(&iter, NULL, &value))
		say(value.text);
}

static void tg_say_hint(struct tg_str text)
{
	printf("\nHint: %.*s\n", (int)text.len, text.data);
}

static void tg_pools_print(const struct tg_json *report)
{
	struct tg_json pools, name, pool;
	struct tg_json_iter iter;

	if (!tg_json_get(report, "buffer_pools", &pools))
		return;
	iter = tg_json_members(&pools);
	while (tg_json_next(&iter, &name, &pool)) {
		printf("\nbuffer pool %.*s\n", TG_STR_ARG(name.text));
		printf("%-30s%14.0f\n", "size (bytes)",
		       tg_stat_number(&pool, "size"));
		printf("%-30s%14.0f\n", "used (bytes)",
		       tg_stat_number(&pool, "used"));
		printf("%-30s%14.0f\n", "filled (%)",
		       tg_stat_number(&pool, "fill_percent"));
		printf("%-30s%14.3f\n", "hit ratio (%)",
		       100 * tg_stat_number(&pool, "hit_ratio"));
	}
}

static void tg_stats_print(const struct tg_cli *cli,
			   const struct tg_json *report)
{
	const bool in_full = cli->options[TG_OPT_LONG];

	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_stats); i++) {
		const struct tg_stat *stat = &tg_stats[i];

		if (stat->kind != TG_STAT_HEADING && (in_full || stat->brief))
			tg_stat_print(stat, report, in_full);
		else if (in_full)
			printf("%s%-30s%14s%12s\n", i ? "\n" : "", stat->label,
			       "QUANTITY", "/SECOND");
	}
	tg_pools_print(report);
	tg_each_string(report, "hints", tg_say_hint);
}

static void tg_say_restart(struct tg_str key)
{
	tg_log("%.*s has changed, which takes a restart", TG_STR_ARG(key));
}

static void tg_reload_print(const struct tg_cli *cli,
			    const struct tg_json *outcome)
{
	tg_each_string(outcome, "needs_restart", tg_say_restart);
}

static enum tg_exit tg_report(struct tg_cli *cli, enum tg_control_type type,
			      void (*print)(const struct tg_cli *,
					    const struct tg_json *))
{
	const struct tg_control_request request = { type };
	enum tg_exit status = TG_EXIT_FAILED;
	struct tg_buf reply = { 0 };
	struct tg_json object;

	if (cli->options[TG_OPT_JSON])
		return tg_cli_order(cli, &request);
	if (!tg_cli_ask(cli, &request, &reply) &&
	    !tg_json_parse(tg_buf_str(&reply), &object, &cli->error)) {
		print(cli, &object);
		status = TG_EXIT_DONE;
	}
	tg_buf_free(&reply);
	return status;
}

static enum tg_exit tg_stats_run(struct tg_cli *cli)
{
	return tg_report(cli, TG_CONTROL_STATS, tg_stats_print);
}

static enum tg_exit tg_reload(struct tg_cli *cli)
{
	return tg_report(cli, TG_CONTROL_RELOAD, tg_reload_print);
}

const struct tg_command tg_stats_commands[] = {
	{
		.name = "stats",
		.synopsis = "[--long] [--json]",
		.summary = "Show the daemon's counters, pools and caches",
		.details =
			"--long prints them all, under the names of Db2's statistics report.",
		.example = "tidegate stats --long",
		.options = TG_TAKES(LONG) | TG_TAKES(JSON),
		.run = tg_stats_run,
	},
	{
		.name = "reload",
		.synopsis = "[--json]",
		.summary = "Have the daemon read its configuration again",
		.details =
			"No connection is dropped. A bad file changes nothing, and a change that takes a\n"
			"restart is named.",
		.example = "tidegate reload",
		.options = TG_TAKES(JSON),
		.run = tg_reload,
	},
	{ 0 },
};
