// SPDX-License-Identifier: MIT
/* tidegate conn */
#include <limits.h>

#include "base/json_writer.h"
#include "cli/datapath.h"

static void tg_conn_row(struct tg_table *table,
			const struct tidegate_conn *conn)
{
	char limit[64];

	tidegate_setting_format(TIDEGATE_SET_RATE, conn->info.rate, limit,
				sizeof(limit));
	tg_table_printf(table, "%u", conn->id);
	tg_table_cell(table, tg_str(tg_conn_protocol(conn)));
	tg_table_printf(table, "%s", tg_conn_local(conn).text);
	tg_table_printf(table, "%s", tg_conn_peer(conn).text);
	tg_table_cell(table, tg_str(conn->class_name));
	tg_table_cell(table, tg_str(tg_conn_state(conn)));
	tg_table_printf(table, "%s%s", limit, conn->override.given ? "*" : "");
	tg_table_printf(table, "%llu", conn->info.bytes);
	tg_table_printf(table, "%u", conn->info.backlog);
	tg_table_printf(table, "%us", conn->info.idle_ms / 1000);
	tg_table_end_row(table);
}

static int tg_list_conn(const struct tidegate_conn *conn, void *context)
{
	struct tg_listing *listing = context;

	if (!listing->as_json) {
		tg_conn_row(&listing->table, conn);
		return 0;
	}
	tg_json_open_object(&listing->json, NULL);
	tg_json_conn(&listing->json, conn);
	tg_json_close_object(&listing->json);
	return 0;
}

static enum tg_exit tg_conn_list(struct tg_cli *cli)
{
	struct tg_listing listing;
	const char *class_name;
	int err;

	if (tg_cli_class(cli, &class_name))
		return TG_EXIT_USAGE;
	listing = tg_listing_start(
		cli,
		"ID PROTO LOCAL PEER CLASS STATE LIMIT BYTES BACKLOG IDLE");
	err = tg_cli_call(tidegate_conn_list, class_name, tg_list_conn,
			  &listing);
	return tg_listing_end(cli, &listing, err);
}

static enum tg_exit tg_override(struct tg_cli *cli,
				const struct tidegate_settings *settings)
{
	uint32_t id;

	if (tg_cli_id(cli, &id))
		return TG_EXIT_USAGE;
	return tg_cli_result(cli, tg_cli_call(tidegate_conn_set, id, settings));
}

static enum tg_exit tg_conn_set(struct tg_cli *cli)
{
	struct tidegate_settings settings;

	if (tg_cli_settings(cli, &settings))
		return TG_EXIT_USAGE;
	return tg_override(cli, &settings);
}

static enum tg_exit tg_conn_unset(struct tg_cli *cli)
{
	return tg_override(cli, NULL);
}

static enum tg_exit tg_conn_close(struct tg_cli *cli)
{
	uint32_t id;

	if (tg_cli_id(cli, &id))
		return TG_EXIT_USAGE;
	return tg_cli_result(cli, tg_cli_call(tidegate_conn_close, id));
}

const struct tg_command tg_conn_commands[] = {
	{
		.name = "conn list",
		.synopsis = "[class NAME] [--json]",
		.summary = "List the connections",
		.details =
			"A star after the limit marks one that has an override.",
		.example = "tidegate conn list class rest",
		.options = TG_TAKES(JSON),
		.max_args = 2,
		.run = tg_conn_list,
	},
	{
		.name = "conn set",
		.synopsis = "ID [SETTING VALUE]...",
		.summary = "Override the class's settings for one connection",
		.details =
			"It takes the settings of class set, but for owner. They act at once, also on\n"
			"what is queued, and last as long as the connection.",
		.example = "tidegate conn set 17 rate 64KB/s",
		.min_args = 1,
		.max_args = INT_MAX,
		.run = tg_conn_set,
	},
	{
		.name = "conn unset",
		.synopsis = "ID",
		.summary = "Return a connection to its class's settings",
		.example = "tidegate conn unset 17",
		.min_args = 1,
		.max_args = 1,
		.run = tg_conn_unset,
	},
	{
		.name = "conn close",
		.synopsis = "ID",
		.summary = "End a TCP connection of this host",
		.details =
			"An idle one ends with a FIN, and one that has data waiting with a reset.",
		.example = "tidegate conn close 17",
		.min_args = 1,
		.max_args = 1,
		.run = tg_conn_close,
	},
	{ 0 },
};
