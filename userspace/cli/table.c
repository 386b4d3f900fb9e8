// SPDX-License-Identifier: MIT
/* tidegate load and tidegate table, for columnar databases. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "base/log.h"
#include "cli/daemon.h"
#include "cli/progress.h"

#define TG_COPY_BYTES ((size_t)1024 * 1024)

static const struct tg_format {
	const char *ending;
	const char *name;
} tg_formats[] = {
	{ ".csv", "csv" },	   { ".tsv", "csv" },
	{ ".jsonl", "jsonl" },	   { ".ndjson", "jsonl" },
	{ ".parquet", "parquet" },
};

/* Opens the request. */
static void tg_table_request(struct tg_cli *cli, struct tg_buf *out,
			     const char *command)
{
	tg_json_open_object(out, NULL);
	tg_json_string(out, "command", command);
	tg_json_string(out, "table", cli->arg_count ? cli->args[0] : NULL);
}

/* The commands of this file are named as the engine's are. */
static enum tg_exit tg_table_command(struct tg_cli *cli)
{
	struct tg_buf request = { 0 };

	tg_table_request(cli, &request, strchr(cli->command->name, ' ') + 1);
	return tg_query_manage(cli, &request);
}

static const char *tg_load_format(const struct tg_cli *cli)
{
	const char *ending = strrchr(cli->args[1], '.');

	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_formats); i++)
		if (cli->options[TG_OPT_FORMAT] ?
			    strcasecmp(cli->options[TG_OPT_FORMAT],
				       tg_formats[i].ending + 1) == 0 :
			    ending && strcasecmp(ending,
						 tg_formats[i].ending) == 0)
			return tg_formats[i].name;
	return NULL;
}

static int tg_load_copy(int from, int to, struct tg_bar *bar,
			struct tg_error *error)
{
	char *bytes = tg_zalloc(TG_COPY_BYTES);
	struct stat status = { 0 };
	off_t done = 0;
	ssize_t len;
	int err = 0;

	fstat(from, &status);
	while (!err && (len = read(from, bytes, TG_COPY_BYTES))) {
		errno = len < 0 ? errno : ENOSPC;
		if (len < 0 || write(to, bytes, len) != len)
			err = tg_error_set_errno(
				error, "cannot copy it to the state folder");
		done += len;
		tg_bar_copied(bar, done, status.st_size);
	}
	free(bytes);
	return err;
}

static const char *tg_load_copy_path; /* for the signal handler */

static void tg_load_interrupted(int number)
{
	unlink(tg_load_copy_path);
	signal(number, SIG_DFL);
	raise(number);
}

/* Takes NULL once the copy is gone. */
static void tg_load_guard(const char *path)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGTERM };

	if (path)
		tg_load_copy_path = path;
	for (size_t i = 0; i < TG_ARRAY_SIZE(numbers); i++)
		if (signal(numbers[i], path ? tg_load_interrupted : SIG_DFL) ==
		    SIG_IGN)
			signal(numbers[i], SIG_IGN);
}

/* A command locks its copy, so one without a lock is of one that was killed. */
static void tg_incoming_sweep(DIR *folder)
{
	const struct dirent *entry;

	while ((entry = readdir(folder))) {
		const int fd = openat(dirfd(folder), entry->d_name,
				      O_RDONLY | O_CLOEXEC | O_NOFOLLOW |
					      O_NONBLOCK);

		if (fd < 0)
			continue;
		if (entry->d_name[0] != '.' && !flock(fd, LOCK_EX | LOCK_NB))
			unlinkat(dirfd(folder), entry->d_name, 0);
		close(fd);
	}
}

static const char *tg_load_database(const struct tg_cli *cli)
{
	return cli->options[TG_OPT_DATABASE] ?: "main";
}

/*
 * A database's SQL can read no file but in its folder here, and the daemon may not
 * have the right to read the user's. Returns a new file there, whose path it
 * appends to path.
 */
static int tg_incoming_create(struct tg_cli *cli, struct tg_buf *path)
{
	char *state = tg_state_folder(cli->options[TG_OPT_STATE]);
	const int flags = O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW;
	struct stat owner;
	DIR *folder;
	int all, fd = -1;

	tg_buf_printf(path, "%s/" TG_INCOMING_FOLDER, state);
	all = open(tg_buf_cstr(path), flags);
	folder = fdopendir(openat(all, tg_load_database(cli), flags));
	if (all >= 0)
		close(all);
	tg_buf_printf(path, "/%s", tg_load_database(cli));
	tg_buf_printf(path, "/XXXXXX");
	tg_load_guard(tg_buf_cstr(path));
	if (folder && !flock(dirfd(folder), LOCK_EX)) {
		tg_incoming_sweep(folder);
		fd = mkstemp((char *)tg_buf_cstr(path));
	}
	if (fd < 0 || flock(fd, LOCK_EX) || stat(state, &owner) ||
	    fchown(fd, owner.st_uid, -1)) {
		const int err = tg_error_set_errno(
			&cli->error, "cannot write to %s/" TG_INCOMING_FOLDER,
			state);

		if (fd >= 0)
			close(fd);
		fd = err;
	}
	if (folder)
		closedir(folder);
	free(state);
	return fd;
}

static int tg_load_ask(struct tg_cli *cli, const char *copy, struct tg_bar *bar,
		       struct tg_buf *reply)
{
	const char *const *options = cli->options;
	struct tg_buf request = { 0 }, path = { 0 };
	int err;

	tg_buf_printf(&path, TG_INCOMING_FOLDER "/%s%s", tg_load_database(cli),
		      strrchr(copy, '/'));
	tg_table_request(cli, &request, "load");
	tg_json_str(&request, "path", tg_buf_str(&path));
	tg_json_string(&request, "format", tg_load_format(cli));
	tg_json_string(&request, "key", options[TG_OPT_PARTITION_BY]);
	tg_json_string(&request, "partitions", options[TG_OPT_PARTITIONS]);
	tg_json_string(&request, "pool", options[TG_OPT_POOL]);
	tg_json_bool(&request, "replicated", options[TG_OPT_REPLICATED]);
	tg_json_bool(&request, "append", options[TG_OPT_APPEND]);
	tg_json_close_object(&request);
	tg_bar_follow(bar, tg_buf_str(&path));
	err = tg_query_command(cli, tg_buf_str(&request), reply);
	tg_buf_free(&request);
	tg_buf_free(&path);
	return err;
}

static int tg_load_from(struct tg_cli *cli, int from, struct tg_buf *reply)
{
	struct tg_buf copy = { 0 };
	const int to = tg_incoming_create(cli, &copy);
	struct tg_bar bar;
	int err = to;

	tg_bar_start(&bar, cli);
	if (to >= 0) {
		err = tg_load_copy(from, to, &bar, &cli->error) ?:
			      tg_load_ask(cli, copy.data, &bar, reply);
		close(to);
	}
	tg_bar_end(&bar);
	unlink(tg_buf_cstr(&copy));
	tg_load_guard(NULL);
	tg_buf_free(&copy);
	return err;
}

static int tg_load_file(struct tg_cli *cli, const char *file,
			struct tg_buf *reply)
{
	const int from = strcmp(file, "-") ? open(file, O_RDONLY | O_CLOEXEC) :
					     dup(STDIN_FILENO);
	const int err = from < 0 ? tg_error_set_errno(&cli->error,
						      "cannot open it") :
				   tg_load_from(cli, from, reply);

	if (from >= 0)
		close(from);
	if (err)
		tg_error_prefix(&cli->error, "%s", file);
	return err;
}

static enum tg_exit tg_load_report(struct tg_cli *cli, struct tg_str text)
{
	struct tg_json reply, rows, row, note;
	struct tg_json_iter iter;

	if (tg_json_parse(text, &reply, &cli->error))
		return TG_EXIT_FAILED;
	tg_query_print_changes(&reply);
	if (!tg_json_get(&reply, "rows", &rows))
		return TG_EXIT_DONE;
	for (iter = tg_json_members(&rows); tg_json_next(&iter, NULL, &row) &&
					    tg_json_get(&row, "note", &note);) {
		struct tg_buf words = { 0 };

		tg_json_unescape(&words, &note);
		tg_log("%s", tg_buf_cstr(&words));
		tg_buf_free(&words);
	}
	return TG_EXIT_DONE;
}

static enum tg_exit tg_load(struct tg_cli *cli)
{
	const char *const *options = cli->options;
	enum tg_exit status = TG_EXIT_FAILED;
	struct tg_buf tables = { 0 }, reply = { 0 };

	if (options[TG_OPT_REPLICATED] &&
	    (options[TG_OPT_PARTITION_BY] || options[TG_OPT_PARTITIONS]))
		return tg_fail(
			&cli->error, TG_EXIT_USAGE,
			"a replicated table has no key, and lies on every partition; leave out --partition-by and --partitions");
	if (!tg_load_format(cli))
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "give --format csv, jsonl or parquet for %s",
			       cli->args[1]);
	/* This fails before the copy if the database cannot take it. */
	if (!tg_query_command(cli, TG_STR("{\"command\":\"list\"}"), &tables) &&
	    !tg_load_file(cli, cli->args[1], &reply))
		status = tg_load_report(cli, tg_buf_str(&reply));
	tg_buf_free(&tables);
	tg_buf_free(&reply);
	return status;
}

const struct tg_command tg_table_commands[] = {
	{
		.name = "load",
		.synopsis =
			"--database DB TABLE FILE [--partition-by COLUMN | --replicated] [--partitions LIST] [--append] [--format FORMAT] [--pool POOL]",
		.summary =
			"Load a CSV, JSON Lines or Parquet file into a columnar table",
		.details =
			"The file replaces the table's rows, or with --append adds to them, all at once\n"
			"or not at all. Its ending gives the format; with -, it is on standard input.\n"
			"The key is the first column unless it is named. --partitions 0,2 uses only those.\n"
			"With --pool, that buffer pool keeps what partitions in other daemons send of it.",
		.example =
			"tidegate load --database warehouse sales sales.csv --partition-by id",
		.options = TG_TAKES(DATABASE) | TG_TAKES(PARTITION_BY) |
			   TG_TAKES(REPLICATED) | TG_TAKES(PARTITIONS) |
			   TG_TAKES(APPEND) | TG_TAKES(FORMAT) | TG_TAKES(POOL),
		.min_args = 2,
		.max_args = 2,
		.run = tg_load,
	},
	{
		.name = "table list",
		.synopsis = "--database DB [--json]",
		.summary = "List the tables of a columnar database",
		.example = "tidegate table list --database warehouse",
		.options = TG_TAKES(DATABASE) | TG_TAKES(JSON),
		.run = tg_table_command,
	},
	{
		.name = "table show",
		.synopsis = "--database DB [--json] TABLE",
		.summary = "Show a columnar table's columns",
		.example = "tidegate table show --database warehouse sales",
		.options = TG_TAKES(DATABASE) | TG_TAKES(JSON),
		.min_args = 1,
		.max_args = 1,
		.run = tg_table_command,
	},
	{
		.name = "table drop",
		.synopsis = "--database DB TABLE",
		.summary = "Drop a columnar table",
		.example = "tidegate table drop --database warehouse sales",
		.options = TG_TAKES(DATABASE),
		.min_args = 1,
		.max_args = 1,
		.run = tg_table_command,
	},
	{ 0 },
};
