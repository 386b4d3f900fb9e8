// SPDX-License-Identifier: MIT
/* tidegate: finds the command, checks its usage and reports its failure. */
#include <ctype.h>
#include <getopt.h>
#include <stdio.h>

#include "base/log.h"
#include "cli/cli.h"

static const struct tg_command *const tg_groups[] = {
	tg_device_commands, tg_class_commands,	  tg_tag_commands,
	tg_conn_commands,   tg_watch_commands,	  tg_top_commands,
	tg_user_commands,   tg_service_commands,  tg_query_commands,
	tg_table_commands,  tg_nickname_commands, tg_stats_commands,
	tg_backup_commands, tg_bus_commands,	  NULL,
};

static const struct option tg_options[TG_OPT_COUNT + 1] = {
	[TG_OPT_STATE] = { "state", required_argument, NULL, 0 },
	[TG_OPT_HELP] = { "help", no_argument, NULL, 0 },
	[TG_OPT_JSON] = { "json", no_argument, NULL, 0 },
	[TG_OPT_REPLACE] = { "replace", no_argument, NULL, 0 },
	[TG_OPT_ADMIN] = { "admin", no_argument, NULL, 0 },
	[TG_OPT_CSV] = { "csv", no_argument, NULL, 0 },
	[TG_OPT_DATABASE] = { "database", required_argument, NULL, 0 },
	[TG_OPT_DESCRIPTION] = { "description", required_argument, NULL, 0 },
	[TG_OPT_SQL] = { "sql", required_argument, NULL, 0 },
	[TG_OPT_VERSION] = { "version", required_argument, NULL, 0 },
	[TG_OPT_ALL] = { "all", no_argument, NULL, 0 },
	[TG_OPT_EXTERNAL] = { "external", no_argument, NULL, 0 },
	[TG_OPT_IDENTITY] = { "identity", no_argument, NULL, 0 },
	[TG_OPT_LONG] = { "long", no_argument, NULL, 0 },
	[TG_OPT_MAX_REPLY] = { "max-reply", required_argument, NULL, 0 },
	[TG_OPT_PRUNE] = { "prune", no_argument, NULL, 0 },
	[TG_OPT_QUALIFIER] = { "qualifier", required_argument, NULL, 0 },
	[TG_OPT_TIME_LIMIT] = { "time-limit", required_argument, NULL, 0 },
	[TG_OPT_MESSAGES] = { "count", required_argument, NULL, 0 },
	[TG_OPT_PROJECT] = { "project", required_argument, NULL, 0 },
	[TG_OPT_QUEUE] = { "queue", required_argument, NULL, 0 },
	[TG_OPT_REQUEST] = { "request", no_argument, NULL, 0 },
	[TG_OPT_APPEND] = { "append", no_argument, NULL, 0 },
	[TG_OPT_EXPLAIN] = { "explain", no_argument, NULL, 0 },
	[TG_OPT_FORMAT] = { "format", required_argument, NULL, 0 },
	[TG_OPT_MAX_AGE] = { "max-age", required_argument, NULL, 0 },
	[TG_OPT_POOL] = { "pool", required_argument, NULL, 0 },
	[TG_OPT_SOURCE] = { "source", required_argument, NULL, 0 },
	[TG_OPT_TABLE] = { "table", required_argument, NULL, 0 },
	[TG_OPT_NO_REWRITE] = { "no-rewrite", no_argument, NULL, 0 },
	[TG_OPT_PARTITION_BY] = { "partition-by", required_argument, NULL, 0 },
	[TG_OPT_PARTITIONS] = { "partitions", required_argument, NULL, 0 },
	[TG_OPT_REPLICATED] = { "replicated", no_argument, NULL, 0 },
	[TG_OPT_DOT] = { "dot", no_argument, NULL, 0 },
	[TG_OPT_WATCH] = { "watch", no_argument, NULL, 0 },
};

/* Steps through every command; start with *group at 0 and command NULL. */
static const struct tg_command *
tg_next_command(const struct tg_command *command, size_t *group)
{
	if (!command)
		return tg_groups[*group];
	return command[1].name ? command + 1 : tg_groups[++*group];
}

static bool tg_in_group(const struct tg_command *command, const char *word)
{
	struct tg_str name = tg_str(command->name);

	return tg_str_equal(tg_str_cut(&name, ' '), tg_str(word));
}

/* Takes the command's name off the arguments. */
static const struct tg_command *tg_find_command(struct tg_cli *cli)
{
	const struct tg_command *command = NULL;
	size_t group = 0;

	while (cli->arg_count && (command = tg_next_command(command, &group))) {
		const char *verb = strchr(command->name, ' ');
		const int words = verb ? 2 : 1;

		if (cli->arg_count < words ||
		    !tg_in_group(command, cli->args[0]) ||
		    (verb && strcmp(verb + 1, cli->args[1]) != 0))
			continue;
		cli->args += words;
		cli->arg_count -= words;
		return command;
	}
	return NULL;
}

/* Lists the commands that start with word, or all; false if there is none. */
static bool tg_list_commands(FILE *out, const char *word)
{
	const struct tg_command *command = NULL, *first = NULL;
	size_t group = 0;

	while ((command = tg_next_command(command, &group))) {
		if (word && !tg_in_group(command, word))
			continue;
		if (!first)
			fputs("usage: tidegate [--state DIR] COMMAND [--help]\n\n",
			      out);
		fprintf(out, "  %-19s%s\n", command->name, command->summary);
		first = first ?: command;
	}
	if (first)
		fprintf(out, "\nExample: %s\n", first->example);
	return first;
}

static enum tg_exit tg_no_command(const struct tg_cli *cli)
{
	const char *word = cli->arg_count ? cli->args[0] : NULL;
	const bool asked = cli->options[TG_OPT_HELP];

	if (tg_list_commands(asked ? stdout : stderr, word))
		return asked ? TG_EXIT_DONE : TG_EXIT_USAGE;
	tg_log("unknown command '%s'; tidegate --help lists them", word);
	return TG_EXIT_USAGE;
}

static void tg_print_usage(FILE *out, const struct tg_command *command)
{
	fprintf(out, "usage: tidegate %s %s\n", command->name,
		command->synopsis);
}

static void tg_print_help(const struct tg_command *command)
{
	tg_print_usage(stdout, command);
	printf("\n%s.\n", command->summary);
	if (command->details)
		printf("\n%s\n", command->details);
	printf("\nExample:\n  %s\n", command->example);
}

/*
 * SQL may open with a comment, which getopt would take for an option. No
 * option has white space in its name, so a space in front sets it apart.
 */
static void tg_shield_sql(int argc, char **argv)
{
	static char *shielded;
	bool is_query = false;

	for (int i = 1; i < argc && !shielded; i++)
		if (strcmp(argv[i], "query") == 0)
			is_query = true;
		else if (is_query && strncmp(argv[i], "--", 2) == 0 &&
			 isspace((unsigned char)argv[i][strcspn(argv[i],
								" \t\r\n=")]) &&
			 asprintf(&shielded, " %s", argv[i]) > 0)
			argv[i] = shielded;
}

static bool tg_read_options(struct tg_cli *cli, int argc, char **argv)
{
	int index, found;

	while ((found = getopt_long(argc, argv, "h", tg_options, &index)) >=
	       0) {
		if (found == '?')
			return false;
		if (found == 'h')
			index = TG_OPT_HELP;
		cli->options[index] = optarg ? optarg : "";
	}
	cli->args = argv + optind;
	cli->arg_count = argc - optind;
	if (cli->arg_count && strcmp(cli->args[0], "help") == 0) {
		cli->options[TG_OPT_HELP] = "";
		cli->args++;
		cli->arg_count--;
	}
	return true;
}

static enum tg_exit tg_run(struct tg_cli *cli)
{
	const struct tg_command *command = cli->command;
	const uint64_t allowed = command->options | TG_TAKES(STATE);
	enum tg_exit status;

	for (int i = 0; i < TG_OPT_COUNT; i++)
		if (cli->options[i] && !(allowed >> i & 1))
			return tg_fail(&cli->error, TG_EXIT_USAGE,
				       "%s does not take --%s", command->name,
				       tg_options[i].name);
	if (cli->arg_count < command->min_args)
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "an argument is missing");
	if (cli->arg_count > command->max_args)
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "unexpected argument '%s'",
			       cli->args[command->max_args]);

	status = command->run(cli);
	if (status == TG_EXIT_DONE && (fflush(stdout) || ferror(stdout))) {
		tg_error_set_errno(&cli->error, "cannot write the output");
		return TG_EXIT_FAILED;
	}
	return status;
}

static void tg_report_failure(const char *cause)
{
	const char *step = tg_advice_for(cause);

	tg_log("%s%s%s", cause, step ? "; " : "", step ? step : "");
}

int main(int argc, char **argv)
{
	struct tg_cli cli = { 0 };
	enum tg_exit status;

	/* After a command, the option names a version of a service. */
	if (argc == 2 && strcmp(argv[1], "--version") == 0) {
		puts("tidegate " TG_VERSION);
		return TG_EXIT_DONE;
	}
	tg_shield_sql(argc, argv);
	if (!tg_read_options(&cli, argc, argv)) {
		tg_log("COMMAND --help lists the options; put -- before an argument that starts with a dash");
		return TG_EXIT_USAGE;
	}
	cli.command = tg_find_command(&cli);
	if (!cli.command)
		return tg_no_command(&cli);
	if (cli.options[TG_OPT_HELP]) {
		tg_print_help(cli.command);
		return TG_EXIT_DONE;
	}

	status = tg_run(&cli);
	if (status != TG_EXIT_DONE)
		tg_report_failure(cli.error.text);
	if (status == TG_EXIT_USAGE)
		tg_print_usage(stderr, cli.command);
	return status;
}
