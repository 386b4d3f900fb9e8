// SPDX-License-Identifier: MIT
/* tidegate backup and restore. */
#include "base/file.h"
#include "cli/daemon.h"

static enum tg_exit tg_backup(struct tg_cli *cli)
{
	const struct tg_control_request request = { TG_CONTROL_BACKUP };
	const char *path = cli->args[0];
	struct tg_buf backup = { 0 };
	int err = tg_cli_ask(cli, &request, &backup);

	if (!err && strcmp(path, "-") == 0)
		tg_print_json(tg_buf_str(&backup));
	else if (!err)
		err = tg_file_replace(path, tg_buf_str(&backup), &cli->error);
	tg_buf_free(&backup);
	return err ? TG_EXIT_FAILED : TG_EXIT_DONE;
}

static enum tg_exit tg_restore(struct tg_cli *cli)
{
	struct tg_control_request request = { TG_CONTROL_RESTORE };
	enum tg_exit status = TG_EXIT_FAILED;
	struct tg_buf backup = { 0 };

	if (!tg_read_text(cli->args[0], &backup, &cli->error)) {
		request.values[TG_ATTR_DATA] = tg_buf_str(&backup);
		status = tg_cli_order(cli, &request);
		if (status != TG_EXIT_DONE)
			tg_error_prefix(&cli->error, "cannot restore %s",
					cli->args[0]);
	}
	tg_buf_free(&backup);
	return status;
}

const struct tg_command tg_backup_commands[] = {
	{
		.name = "backup",
		.synopsis = "FILE",
		.summary = "Write the users, services and grants to a file",
		.details =
			"The file has the password hashes, so only you may read it. It has none of the\n"
			"databases' own data. - is standard output.",
		.example = "tidegate backup catalog.json",
		.min_args = 1,
		.max_args = 1,
		.run = tg_backup,
	},
	{
		.name = "restore",
		.synopsis = "FILE",
		.summary =
			"Replace the users, services and grants by a backup's",
		.details =
			"It acts at once, and wholly or not at all. What it replaces is kept in the state\n"
			"folder, as before-restore.json. - is standard input.",
		.example = "tidegate restore catalog.json",
		.min_args = 1,
		.max_args = 1,
		.run = tg_restore,
	},
	{ 0 },
};
