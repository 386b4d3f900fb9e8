/* SPDX-License-Identifier: MIT */
#ifndef TG_CLI_H
#define TG_CLI_H

#include "base/buf.h"
#include "base/error.h"

enum tg_exit {
	TG_EXIT_DONE,
	TG_EXIT_FAILED,
	TG_EXIT_USAGE,
};

/* Every option of the program. Each command names those that it takes. */
enum tg_cli_option {
	TG_OPT_STATE,
	TG_OPT_HELP,
	TG_OPT_JSON,
	TG_OPT_REPLACE,
	TG_OPT_ADMIN,
	TG_OPT_CSV,
	TG_OPT_DATABASE,
	TG_OPT_DESCRIPTION,
	TG_OPT_SQL,
	TG_OPT_VERSION,
	TG_OPT_ALL,
	TG_OPT_EXTERNAL,
	TG_OPT_IDENTITY,
	TG_OPT_LONG,
	TG_OPT_MAX_REPLY,
	TG_OPT_PRUNE,
	TG_OPT_QUALIFIER,
	TG_OPT_TIME_LIMIT,
	TG_OPT_MESSAGES,
	TG_OPT_PROJECT,
	TG_OPT_QUEUE,
	TG_OPT_REQUEST,
	TG_OPT_WATCH,
	TG_OPT_DOT,
	TG_OPT_APPEND,
	TG_OPT_EXPLAIN,
	TG_OPT_FORMAT,
	TG_OPT_NO_REWRITE,
	TG_OPT_PARTITION_BY,
	TG_OPT_PARTITIONS,
	TG_OPT_REPLICATED,
	TG_OPT_MAX_AGE,
	TG_OPT_POOL,
	TG_OPT_SOURCE,
	TG_OPT_TABLE,
	TG_OPT_COUNT,
};

#define TG_TAKES(name) (UINT64_C(1) << TG_OPT_##name)

/* One run of a command. */
struct tg_cli {
	const struct tg_command *command;
	const char *options[TG_OPT_COUNT]; /* NULL: absent; "" for a flag */
	char *const *args; /* what follows the command's name, less options */
	int arg_count;
	struct tg_error error; /* main() prints it unless the command is done */
};

struct tg_command {
	const char *name;     /* one word or two: "class set" */
	const char *synopsis; /* what follows the name */
	const char *summary;  /* one line */
	const char *details;  /* for --help; may be NULL */
	const char *example;  /* a whole command line */
	uint64_t options;     /* TG_TAKES() of each */
	int min_args;
	int max_args;
	enum tg_exit (*run)(struct tg_cli *cli);
};

/* Each group's file has a table, which ends with an entry that has no name. */
extern const struct tg_command tg_device_commands[];
extern const struct tg_command tg_class_commands[];
extern const struct tg_command tg_tag_commands[];
extern const struct tg_command tg_conn_commands[];
extern const struct tg_command tg_watch_commands[];
extern const struct tg_command tg_top_commands[];
extern const struct tg_command tg_user_commands[];
extern const struct tg_command tg_service_commands[];
extern const struct tg_command tg_query_commands[];
extern const struct tg_command tg_table_commands[];
extern const struct tg_command tg_nickname_commands[];
extern const struct tg_command tg_stats_commands[];
extern const struct tg_command tg_backup_commands[];
extern const struct tg_command tg_bus_commands[];

/* What to do about a failure; NULL if its cause makes that plain. */
const char *tg_advice_for(const char *cause);

/*
 * Asks the daemon how it is and appends its answer, a JSON object, to out.
 * Returns -ENOENT if no daemon runs on the state folder.
 */
tg_must_check int tg_cli_daemon_status(struct tg_cli *cli, struct tg_buf *out);

#endif /* TG_CLI_H */
