// SPDX-License-Identifier: MIT
/* tidegate service. */
#include "base/json_writer.h"
#include "cli/daemon.h"

/* The options that become keys of a definition. */
static const struct tg_definition_key {
	enum tg_cli_option option;
	const char *key;
} tg_definition_keys[] = {
	{ TG_OPT_DATABASE, "database" },
	{ TG_OPT_DESCRIPTION, "description" },
	{ TG_OPT_VERSION, "version" },
	{ TG_OPT_QUALIFIER, "qualifier" },
	{ TG_OPT_TIME_LIMIT, "timeLimit" },
	{ TG_OPT_MAX_REPLY, "maxReply" },
};

void tg_definition_name(struct tg_buf *out, struct tg_str name)
{
	if (memchr(name.data, '.', name.len))
		tg_json_str(out, "collectionID", tg_str_cut(&name, '.'));
	tg_json_str(out, "serviceName", tg_str_cut(&name, '.'));
	if (name.len)
		tg_json_str(out, "version", name);
}

static void tg_definition_write(const struct tg_cli *cli, struct tg_str sql,
				struct tg_buf *out)
{
	tg_json_open_object(out, NULL);
	tg_definition_name(out, tg_str(cli->args[0]));
	tg_json_str(out, "sqlStmt", sql);
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_definition_keys); i++)
		tg_json_string(out, tg_definition_keys[i].key,
			       cli->options[tg_definition_keys[i].option]);
	tg_json_bool(out, "identity", cli->options[TG_OPT_IDENTITY]);
	tg_json_close_object(out);
}

static enum tg_exit tg_service_create(struct tg_cli *cli)
{
	struct tg_control_request request = { TG_CONTROL_SERVICE_CREATE };
	struct tg_buf sql = { 0 }, definition = { 0 };
	enum tg_exit status = TG_EXIT_FAILED;

	if (!cli->options[TG_OPT_SQL])
		return tg_fail(&cli->error, TG_EXIT_USAGE, "--sql is missing");
	if (!tg_cli_text(cli, cli->options[TG_OPT_SQL], &sql)) {
		tg_definition_write(cli, tg_buf_str(&sql), &definition);
		request.values[TG_ATTR_DATA] = tg_buf_str(&definition);
		status = tg_cli_order(cli, &request);
	}
	tg_buf_free(&sql);
	tg_buf_free(&definition);
	return status;
}

/* For a command whose first argument and --version name the service. */
static enum tg_exit tg_service_order(struct tg_cli *cli,
				     enum tg_control_type type,
				     struct tg_str data)
{
	const char *version = cli->options[TG_OPT_ALL] ?
				      "*" :
				      cli->options[TG_OPT_VERSION];
	const char *given = cli->arg_count ? cli->args[0] : "*";
	struct tg_control_request request = { type };

	if (cli->options[TG_OPT_ALL] && cli->options[TG_OPT_VERSION])
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "give --all or --version, not both");
	request.values[TG_ATTR_SERVICE] =
		tg_str(strcmp(given, "*") == 0 ? "*.*" : given);
	if (version)
		request.values[TG_ATTR_VERSION] = tg_str(version);
	request.values[TG_ATTR_DATA] = data;
	return tg_cli_order(cli, &request);
}

static enum tg_exit tg_service_list(struct tg_cli *cli)
{
	return tg_service_order(cli, TG_CONTROL_SERVICE_LIST, TG_STR(""));
}

static enum tg_exit tg_service_show(struct tg_cli *cli)
{
	return tg_service_order(cli, TG_CONTROL_SERVICE_SHOW, TG_STR(""));
}

static enum tg_exit tg_service_drop(struct tg_cli *cli)
{
	return tg_service_order(cli, TG_CONTROL_SERVICE_DROP, TG_STR(""));
}

static enum tg_exit tg_service_start(struct tg_cli *cli)
{
	return tg_service_order(cli, TG_CONTROL_SERVICE_START, TG_STR(""));
}

static enum tg_exit tg_service_stop(struct tg_cli *cli)
{
	return tg_service_order(cli, TG_CONTROL_SERVICE_STOP, TG_STR(""));
}

static enum tg_exit tg_service_default(struct tg_cli *cli)
{
	return tg_service_order(cli, TG_CONTROL_SERVICE_DEFAULT, TG_STR(""));
}

static enum tg_exit tg_service_call(struct tg_cli *cli)
{
	enum tg_exit status = TG_EXIT_FAILED;
	struct tg_buf body = { 0 };

	cli->options[TG_OPT_JSON] = "";
	if (!tg_cli_text(cli, cli->arg_count > 1 ? cli->args[1] : "{}", &body))
		status = tg_service_order(cli, TG_CONTROL_SERVICE_CALL,
					  tg_buf_str(&body));
	tg_buf_free(&body);
	return status;
}

#define TG_PATTERN_HELP                                                         \
	"PATTERN is COLLECTION.NAME, where either part may end in a star. It\n" \
	"selects every version, unless it ends in .VERSION."

const struct tg_command tg_service_commands[] = {
	{
		.name = "service create",
		.synopsis = "COLLECTION.NAME --sql SQL [OPTION]...",
		.summary = "Publish one SQL statement as a REST service",
		.details =
			"Parameters are :name or ?. With --sql -, the statement is on standard input.\n"
			"\n"
			"  --database DB       where it runs (main)\n"
			"  --version V         its version (V1); the first is the default\n"
			"  --description TEXT  for discovery and OpenAPI\n"
			"  --time-limit TIME   instead of the daemon's time_limit\n"
			"  --max-reply SIZE    instead of the daemon's max_reply\n"
			"  --qualifier SCHEMA  PostgreSQL: the schema of unqualified names\n"
			"  --identity          PostgreSQL: set tidegate.user to the caller",
		.example =
			"tidegate service create shop.product --sql 'SELECT * FROM products WHERE id = :id'",
		.options = TG_TAKES(SQL) | TG_TAKES(DATABASE) |
			   TG_TAKES(VERSION) | TG_TAKES(DESCRIPTION) |
			   TG_TAKES(TIME_LIMIT) | TG_TAKES(MAX_REPLY) |
			   TG_TAKES(QUALIFIER) | TG_TAKES(IDENTITY),
		.min_args = 1,
		.max_args = 1,
		.run = tg_service_create,
	},
	{
		.name = "service apply",
		.synopsis = "DIR [--prune] [--json]",
		.summary =
			"Create or update a service for each .sql file, all or none",
		.details =
			"A file is DIR/COLLECTION/NAME.sql or DIR/COLLECTION.NAME.sql, with .VERSION\n"
			"before .sql if it is not V1. Comments such as \"-- @database orders\" and\n"
			"\"-- @grant app\" at its top set options. --prune also drops the services and\n"
			"grants of those collections that no file names.",
		.example = "tidegate service apply services/",
		.options = TG_TAKES(PRUNE) | TG_TAKES(JSON),
		.min_args = 1,
		.max_args = 1,
		.run = tg_service_apply,
	},
	{
		.name = "service list",
		.synopsis = "[PATTERN] [--json]",
		.summary = "List services",
		.details = TG_PATTERN_HELP,
		.example = "tidegate service list 'shop.*'",
		.options = TG_TAKES(JSON),
		.max_args = 1,
		.run = tg_service_list,
	},
	{
		.name = "service show",
		.synopsis = "COLLECTION.NAME [--version V] [--json]",
		.summary = "Show a service's SQL, options and grants",
		.example = "tidegate service show shop.product",
		.options = TG_TAKES(VERSION) | TG_TAKES(JSON),
		.min_args = 1,
		.max_args = 1,
		.run = tg_service_show,
	},
	{
		.name = "service call",
		.synopsis = "COLLECTION.NAME [JSON] [--version V]",
		.summary = "Run a service, and print what REST would reply",
		.details =
			"JSON has the parameters; - reads them from standard input.",
		.example = "tidegate service call shop.product '{\"id\": 7}'",
		.options = TG_TAKES(VERSION) | TG_TAKES(JSON),
		.min_args = 1,
		.max_args = 2,
		.run = tg_service_call,
	},
	{
		.name = "service default",
		.synopsis = "COLLECTION.NAME --version V",
		.summary = "Choose the version that a URL without one runs",
		.example = "tidegate service default shop.product --version V2",
		.options = TG_TAKES(VERSION),
		.min_args = 1,
		.max_args = 1,
		.run = tg_service_default,
	},
	{
		.name = "service stop",
		.synopsis = "PATTERN [--version V]",
		.summary =
			"Refuse new requests for services, also after a restart",
		.details = TG_PATTERN_HELP,
		.example = "tidegate service stop 'shop.*'",
		.options = TG_TAKES(VERSION),
		.min_args = 1,
		.max_args = 1,
		.run = tg_service_stop,
	},
	{
		.name = "service start",
		.synopsis = "PATTERN [--version V]",
		.summary = "Serve stopped services again",
		.details = TG_PATTERN_HELP,
		.example = "tidegate service start 'shop.*'",
		.options = TG_TAKES(VERSION),
		.min_args = 1,
		.max_args = 1,
		.run = tg_service_start,
	},
	{
		.name = "service drop",
		.synopsis = "COLLECTION.NAME [--version V | --all]",
		.summary = "Drop a service, or one version of it",
		.details =
			"The default version goes last, and takes the grants with it.",
		.example = "tidegate service drop shop.product",
		.options = TG_TAKES(VERSION) | TG_TAKES(ALL),
		.min_args = 1,
		.max_args = 1,
		.run = tg_service_drop,
	},
	{ 0 },
};
