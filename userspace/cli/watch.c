// SPDX-License-Identifier: MIT
/* tidegate watch */
#include <poll.h>
#include <stdio.h>
#include <time.h>

#include "base/json_writer.h"
#include "cli/datapath.h"

static const char *const tg_event_names[] = {
	[TIDEGATE_EVENT_EXPIRED] = "expired",
	[TIDEGATE_EVENT_OVERFLOW] = "overflow",
	[TIDEGATE_EVENT_CLASS_CHANGED] = "class_changed",
	[TIDEGATE_EVENT_CLASS_DELETED] = "class_deleted",
	[TIDEGATE_EVENT_DETACHED] = "detached",
	[TIDEGATE_EVENT_UNLOADED] = "unloaded",
};

static void tg_event_json(struct tg_buf *out,
			  const struct tidegate_event *event)
{
	tg_json_open_object(out, NULL);
	tg_json_string(out, "event", tg_event_names[event->type]);
	if (event->conn.info.protocol)
		tg_json_conn(out, &event->conn);
	else if (*event->conn.class_name)
		tg_json_string(out, "class", event->conn.class_name);
	else if (*event->device)
		tg_json_string(out, "device", event->device);
	tg_json_close_object(out);
}

static void tg_event_text(struct tg_buf *out,
			  const struct tidegate_event *event)
{
	const struct tidegate_conn *conn = &event->conn;
	const time_t now = time(NULL);
	char clock[16];
	struct tm local;

	strftime(clock, sizeof(clock), "%T", localtime_r(&now, &local));
	tg_buf_printf(out, "%s %s", clock, tg_event_names[event->type]);
	if (*event->device)
		tg_buf_printf(out, " device %s", event->device);
	if (*conn->class_name)
		tg_buf_printf(out, " class %s", conn->class_name);
	if (conn->info.protocol)
		tg_buf_printf(out, " id %u %s %s -> %s idle %.1fs buffered %u",
			      conn->id, tg_conn_protocol(conn),
			      tg_conn_local(conn).text, tg_conn_peer(conn).text,
			      conn->info.idle_ms / 1000.0, conn->info.buffered);
}

static enum tg_exit tg_print_events(struct tg_cli *cli,
				    struct tidegate_events *events)
{
	const bool as_json = cli->options[TG_OPT_JSON];
	struct tidegate_event event;
	struct tg_buf line = { 0 };
	bool unloaded = false;
	int err;

	while ((err = tidegate_events_read(events, &event)) > 0) {
		if (event.type >= TG_ARRAY_SIZE(tg_event_names))
			continue;
		line.len = 0;
		(as_json ? tg_event_json : tg_event_text)(&line, &event);
		puts(tg_buf_cstr(&line));
		unloaded = event.type == TIDEGATE_EVENT_UNLOADED;
	}
	tg_buf_free(&line);
	if (unloaded)
		return tg_fail(&cli->error, TG_EXIT_FAILED,
			       "the module has been unloaded");
	return tg_cli_result(cli, err);
}

static enum tg_exit tg_watch(struct tg_cli *cli)
{
	struct tidegate_events *events;
	const char *class_name;
	enum tg_exit status;

	if (tg_cli_class(cli, &class_name))
		return TG_EXIT_USAGE;
	status = tg_cli_result(
		cli, tidegate_events_open(&events) ?:
			     tidegate_events_subscribe(events, class_name));
	while (status == TG_EXIT_DONE) {
		struct pollfd wait = { tidegate_events_fd(events), POLLIN, 0 };

		status = tg_print_events(cli, events);
		if (fflush(stdout) || status != TG_EXIT_DONE)
			break;
		poll(&wait, 1, -1);
	}
	tidegate_events_close(events);
	return status;
}

const struct tg_command tg_watch_commands[] = {
	{
		.name = "watch",
		.synopsis = "[class NAME] [--json]",
		.summary = "Print the data path's events as they happen",
		.details =
			"It starts with the connections that are expired or overflowing already,\n"
			"and ends with a failure if the module is unloaded.",
		.example = "tidegate watch --json",
		.options = TG_TAKES(JSON),
		.max_args = 2,
		.run = tg_watch,
	},
	{ 0 },
};
