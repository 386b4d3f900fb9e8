// SPDX-License-Identifier: MIT
/* tidegate nickname: other databases' tables in a columnar one. */
#include "base/json_writer.h"
#include "base/units.h"
#include "cli/daemon.h"

/* Far from where a time on the clock would overflow. */
#define TG_LONGEST_AGE_NS (INT64_MAX / 2)

/* Opens the request. The engine's commands are named as these are. */
static void tg_nickname_request(struct tg_cli *cli, struct tg_buf *out)
{
	tg_json_open_object(out, NULL);
	tg_json_string(out, "command", cli->command->name);
	tg_json_string(out, "name", cli->arg_count ? cli->args[0] : NULL);
}

static enum tg_exit tg_nickname_command(struct tg_cli *cli)
{
	struct tg_buf request = { 0 };

	tg_nickname_request(cli, &request);
	return tg_query_manage(cli, &request);
}

static enum tg_exit tg_nickname_create(struct tg_cli *cli)
{
	const char *const *options = cli->options;
	struct tg_buf request = { 0 };
	uint64_t age_ns = 0;

	if (!options[TG_OPT_SOURCE] || !options[TG_OPT_TABLE])
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "give --source and --table");
	if (options[TG_OPT_MAX_AGE] &&
	    tg_parse_time(options[TG_OPT_MAX_AGE], &age_ns, &cli->error)) {
		tg_error_prefix(&cli->error, "--max-age");
		return TG_EXIT_USAGE;
	}
	if (!options[TG_OPT_POOL] != !age_ns)
		return tg_fail(
			&cli->error, TG_EXIT_USAGE,
			"--pool and a --max-age above 0 go together; without them, the nickname is live");
	tg_nickname_request(cli, &request);
	tg_json_string(&request, "source", options[TG_OPT_SOURCE]);
	tg_json_string(&request, "table", options[TG_OPT_TABLE]);
	tg_json_string(&request, "pool", options[TG_OPT_POOL]);
	tg_json_uint(&request, "max_age", TG_MIN(age_ns, TG_LONGEST_AGE_NS));
	tg_json_bool(&request, "replace", options[TG_OPT_REPLACE]);
	return tg_query_manage(cli, &request);
}

const struct tg_command tg_nickname_commands[] = {
	{
		.name = "nickname create",
		.synopsis =
			"NAME --database DB --source OTHER_DB --table REMOTE [--pool POOL --max-age TIME] [--replace]",
		.summary = "Show another database's table in a columnar one",
		.details =
			"REMOTE is a table or view, written as in the source's own SQL. Each query reads\n"
			"it anew, unless a buffer pool may keep its rows for --max-age.",
		.example =
			"tidegate nickname create orders --database warehouse --source shop --table public.orders",
		.options = TG_TAKES(DATABASE) | TG_TAKES(SOURCE) |
			   TG_TAKES(TABLE) | TG_TAKES(POOL) |
			   TG_TAKES(MAX_AGE) | TG_TAKES(REPLACE),
		.min_args = 1,
		.max_args = 1,
		.run = tg_nickname_create,
	},
	{
		.name = "nickname list",
		.synopsis = "--database DB [--json]",
		.summary = "List the nicknames of a columnar database",
		.example = "tidegate nickname list --database warehouse",
		.options = TG_TAKES(DATABASE) | TG_TAKES(JSON),
		.run = tg_nickname_command,
	},
	{
		.name = "nickname drop",
		.synopsis = "--database DB NAME",
		.summary = "Drop a nickname, and leave its source as it is",
		.example = "tidegate nickname drop --database warehouse orders",
		.options = TG_TAKES(DATABASE),
		.min_args = 1,
		.max_args = 1,
		.run = tg_nickname_command,
	},
	{ 0 },
};
