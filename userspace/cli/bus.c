// SPDX-License-Identifier: MIT
/* tidegate pub, sub and bus. */
#include <stdlib.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "base/subject.h"
#include "base/units.h"
#include "cli/bus_client.h"
#include "cli/bus_routes.h"
#include "cli/print.h"

#define TG_READ_SIZE 65536

static enum tg_exit tg_on_bus(struct tg_cli *cli, bool observer,
			      int (*act)(struct tg_cli *cli,
					 struct tg_bus_client *client))
{
	struct tg_bus_client client;
	int err = tg_bus_client_open(&client, cli, observer);

	if (!err)
		err = act(cli, &client);
	tg_bus_client_close(&client);
	return err ? TG_EXIT_FAILED : TG_EXIT_DONE;
}

static void tg_json_optional(struct tg_buf *out, const char *key,
			     struct tg_str text)
{
	if (text.len)
		tg_json_str(out, key, text);
}

/* A payload reaches a pipe as it is, but is not let drive a terminal. */
static int tg_print_message(struct tg_cli *cli,
			    const struct tg_bus_message *message, bool json)
{
	struct tg_buf line = { 0 };

	if (json) {
		tg_json_open_object(&line, NULL);
		tg_json_str(&line, "subject", message->subject);
		tg_json_optional(&line, "reply", message->reply);
		tg_json_optional(&line, "headers", message->headers);
		tg_json_str(&line, "data", message->payload);
		tg_json_close_object(&line);
	} else if (isatty(STDOUT_FILENO)) {
		tg_buf_add_printable(&line, message->payload);
	} else {
		tg_buf_add(&line, message->payload);
	}
	tg_buf_add_char(&line, '\n');
	if (json)
		tg_print_json(tg_buf_str(&line));
	else
		fwrite(tg_buf_str(&line).data, 1, line.len, stdout);
	tg_buf_free(&line);
	if (fflush(stdout))
		return tg_error_set_errno(&cli->error,
					  "cannot write the output");
	return 0;
}

static int tg_read_payload(struct tg_cli *cli, size_t most,
			   struct tg_buf *payload)
{
	char *end;

	if (cli->arg_count > 1) {
		tg_buf_add(payload, tg_str(cli->args[1]));
		return 0;
	}
	while (payload->len <= most && !feof(stdin)) {
		end = tg_buf_reserve(payload, TG_READ_SIZE);
		if (end)
			payload->len += fread(end, 1, TG_READ_SIZE, stdin);
		if (!end || ferror(stdin))
			return tg_error_set_errno(&cli->error,
						  "cannot read standard input");
	}
	return 0;
}

static int tg_publish(struct tg_cli *cli, struct tg_bus_client *client)
{
	struct tg_buf payload = { 0 };
	struct tg_bus_message reply;
	int err = tg_read_payload(cli, client->max_payload, &payload);

	if (!err && cli->options[TG_OPT_REQUEST]) {
		err = tg_bus_client_request(client, cli->args[0],
					    tg_buf_str(&payload), &reply);
		if (!err)
			err = tg_print_message(cli, &reply, false);
	} else if (!err) {
		err = tg_bus_client_publish(client, cli->args[0],
					    tg_buf_str(&payload));
	}
	tg_buf_free(&payload);
	return err;
}

static enum tg_exit tg_pub(struct tg_cli *cli)
{
	if (tg_bus_check_word(cli->args[0], "subject", &cli->error))
		return TG_EXIT_USAGE;
	return tg_on_bus(cli, false, tg_publish);
}

static int tg_message_limit(struct tg_cli *cli, uint64_t *limit)
{
	const char *text = cli->options[TG_OPT_MESSAGES];

	*limit = INT64_MAX;
	return text ? tg_parse_count(text, 1, INT64_MAX, limit, &cli->error) :
		      0;
}

/* Prints the messages of subscription 1. */
static int tg_print_messages(struct tg_cli *cli, struct tg_bus_client *client,
			     bool json)
{
	struct tg_bus_message message;
	uint64_t left;
	int err = tg_message_limit(cli, &left);

	/* Else a member of a queue group would be sent more than it prints. */
	if (cli->options[TG_OPT_MESSAGES])
		tg_buf_printf(&client->out, "UNSUB 1 %ju\r\n", (uintmax_t)left);
	for (; !err && left; left--) {
		err = tg_bus_client_next(client, &message);
		if (!err)
			err = tg_print_message(cli, &message, json);
	}
	return err;
}

static int tg_subscribe(struct tg_cli *cli, struct tg_bus_client *client)
{
	const char *queue = cli->options[TG_OPT_QUEUE];

	tg_buf_printf(&client->out, "SUB %s %s 1\r\n", cli->args[0],
		      queue ? queue : "");
	return tg_print_messages(cli, client, cli->options[TG_OPT_JSON]);
}

static enum tg_exit tg_sub(struct tg_cli *cli)
{
	const char *queue = cli->options[TG_OPT_QUEUE];
	uint64_t limit;

	if (tg_bus_check_word(cli->args[0], "subject", &cli->error) ||
	    (queue && tg_bus_check_word(queue, "queue", &cli->error)) ||
	    tg_message_limit(cli, &limit))
		return TG_EXIT_USAGE;
	return tg_on_bus(cli, false, tg_subscribe);
}

/* The rows of the other servers have been printed by now. */
static int tg_check_rows(struct tg_cli *cli, const struct tg_json *rows)
{
	struct tg_json_iter iter = tg_json_members(rows);
	struct tg_json row, server, why;

	while (tg_json_next(&iter, NULL, &row))
		if (tg_json_get(&row, "error", &why) &&
		    tg_json_get(&row, "server", &server))
			return tg_fail(&cli->error, -EIO, "server %.*s: %.*s",
				       TG_STR_ARG(server.text),
				       TG_STR_ARG(why.text));
	return 0;
}

/* Asks the server itself, and prints its answer. */
static int tg_ask_bus(struct tg_cli *cli, struct tg_bus_client *client,
		      const char *subject, struct tg_str request)
{
	struct tg_bus_message reply;
	struct tg_buf text = { 0 };
	struct tg_json answer, why;
	int err = tg_bus_client_request(client, subject, request, &reply);

	if (!err)
		err = tg_json_parse(reply.payload, &answer, &cli->error);
	if (err)
		return err;
	if (answer.type == TG_JSON_OBJECT &&
	    tg_json_get(&answer, "error", &why)) {
		tg_json_unescape(&text, &why);
		err = tg_fail(&cli->error, -EINVAL, "%s", tg_buf_cstr(&text));
	} else if (cli->command->options & TG_TAKES(DOT) &&
		   !cli->options[TG_OPT_JSON]) {
		err = tg_print_routes(cli, &answer) == TG_EXIT_DONE ? 0 : -EIO;
	} else {
		tg_buf_add(&text, reply.payload);
		err = tg_cli_print(cli, &text) == TG_EXIT_DONE ? 0 : -EIO;
	}
	if (!err && answer.type == TG_JSON_ARRAY)
		err = tg_check_rows(cli, &answer);
	tg_buf_free(&text);
	return err;
}

static int tg_monitor(struct tg_cli *cli, struct tg_bus_client *client)
{
	const char *topic = strchr(cli->command->name, ' ') + 1;
	const char *project = cli->options[TG_OPT_PROJECT];
	char subject[128];

	if (cli->options[TG_OPT_WATCH]) {
		tg_buf_printf(&client->out, "SUB $TG.WATCH.%s.%s 1\r\n", topic,
			      project ? project : "*");
		return tg_print_messages(cli, client, false);
	}
	snprintf(subject, sizeof(subject), "$TG.POLL.%s%s%s", topic,
		 project ? "." : "", project ? project : "");
	return tg_ask_bus(cli, client, subject, TG_STR(""));
}

static enum tg_exit tg_bus_show(struct tg_cli *cli)
{
	if (cli->options[TG_OPT_DOT] && cli->options[TG_OPT_JSON])
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "give --dot or --json, not both");
	return tg_on_bus(cli, true, tg_monitor);
}

static int tg_set_rate(struct tg_cli *cli, struct tg_bus_client *client)
{
	const bool gateway = strcmp(cli->args[0], "gateway") == 0;
	const char *target = cli->args[1];
	struct tg_buf request = { 0 };
	uint64_t id;
	int err;

	tg_json_open_object(&request, NULL);
	if (gateway || strcmp(cli->args[0], "group") == 0)
		tg_json_string(&request, "group_name", target);
	else if (!tg_parse_count(target, 1, INT64_MAX, &id, &cli->error))
		tg_json_uint(&request, "connection", id);
	else
		tg_json_string(&request, "connection", target);
	for (int i = 2; i < cli->arg_count; i += 2) {
		char *key = tg_str_dup(tg_str(cli->args[i]));

		for (char *dash = key; (dash = strchr(dash, '-'));)
			*dash = '_';
		tg_json_string(&request,
			       strcmp(key, "rate") == 0 ? "token_rate" : key,
			       cli->args[i + 1]);
		free(key);
	}
	tg_json_close_object(&request);
	err = tg_ask_bus(cli, client,
			 gateway ? "$TG.ADMIN.GRP_SET_OUTBOUND_RATE_PARAMS" :
				   "$TG.ADMIN.SET_OUTBOUND_RATE_PARAMS",
			 tg_buf_str(&request));
	tg_buf_free(&request);
	return err;
}

static enum tg_exit tg_bus_set(struct tg_cli *cli)
{
	if (strcmp(cli->args[0], "client") != 0 &&
	    strcmp(cli->args[0], "server") != 0 &&
	    strcmp(cli->args[0], "group") != 0 &&
	    strcmp(cli->args[0], "gateway") != 0)
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "'%s' is not client, server, group or gateway",
			       cli->args[0]);
	if (cli->arg_count % 2)
		return tg_fail(&cli->error, TG_EXIT_USAGE, "%s has no value",
			       cli->args[cli->arg_count - 1]);
	return tg_on_bus(cli, true, tg_set_rate);
}

/* clang-format off */
#define TG_TOPIC_COMMAND(topic, text, news) {				\
	.name = "bus " topic,						\
	.synopsis = "[--project NAME] [--json] [--watch [--count N]]",	\
	.summary = (text),						\
	.details = "--watch prints a line of JSON " news ".",		\
	.example = "tidegate bus " topic,				\
	.options = TG_TAKES(JSON) | TG_TAKES(PROJECT) |			\
		   TG_TAKES(WATCH) | TG_TAKES(MESSAGES),		\
	.run = tg_bus_show,						\
}
/* clang-format on */

const struct tg_command tg_bus_commands[] = {
	{
		.name = "pub",
		.synopsis = "SUBJECT [TEXT] [--request] [--project NAME]",
		.summary = "Publish a message on the bus",
		.details =
			"Without TEXT, the message is all of standard input. --request waits for a\n"
			"reply, and prints it.",
		.example = "tidegate pub prices.eur 1.08",
		.options = TG_TAKES(PROJECT) | TG_TAKES(REQUEST),
		.min_args = 1,
		.max_args = 2,
		.run = tg_pub,
	},
	{
		.name = "sub",
		.synopsis =
			"SUBJECT [--queue GROUP] [--count N] [--project NAME] [--json]",
		.summary = "Print the messages of a subject, a line each",
		.details =
			"In SUBJECT, * is any one token and > is the rest. --json adds each message's\n"
			"subject, reply subject and headers.",
		.example = "tidegate sub 'prices.>'",
		.options = TG_TAKES(JSON) | TG_TAKES(PROJECT) |
			   TG_TAKES(QUEUE) | TG_TAKES(MESSAGES),
		.min_args = 1,
		.max_args = 1,
		.run = tg_sub,
	},
	{
		.name = "bus servers",
		.synopsis = "[--json]",
		.summary = "List the bus's servers, with their load",
		.example = "tidegate bus servers",
		.options = TG_TAKES(JSON),
		.run = tg_bus_show,
	},
	{
		.name = "bus routes",
		.synopsis = "[--json | --dot]",
		.summary =
			"Show how the servers are linked, and the route to each",
		.details =
			"--dot prints a graph for Graphviz, with this server's routes in bold.",
		.example = "tidegate bus routes --dot | dot -Tsvg > bus.svg",
		.options = TG_TAKES(JSON) | TG_TAKES(DOT),
		.run = tg_bus_show,
	},
	{
		.name = "bus links",
		.synopsis = "[--json]",
		.summary =
			"List each server's links, with their traffic or their trouble",
		.example = "tidegate bus links",
		.options = TG_TAKES(JSON),
		.run = tg_bus_show,
	},
	{
		.name = "bus interest",
		.synopsis = "[--project NAME] [--json]",
		.summary =
			"List what each server knows to be wanted at the others",
		.example = "tidegate bus interest",
		.options = TG_TAKES(JSON) | TG_TAKES(PROJECT),
		.run = tg_bus_show,
	},
	TG_TOPIC_COMMAND("projects", "List the projects, with their traffic",
			 "each watch_interval"),
	TG_TOPIC_COMMAND("clients", "List the bus's clients",
			 "for each that comes or goes"),
	TG_TOPIC_COMMAND("subjects", "List the subjects that have subscribers",
			 "for each that comes or goes"),
	TG_TOPIC_COMMAND("subscriptions", "List the subscriptions",
			 "for each that comes or goes"),
	TG_TOPIC_COMMAND("buffers", "Show what waits for each client",
			 "each watch_interval"),
	TG_TOPIC_COMMAND("traffic", "Show what each client sent and was sent",
			 "each watch_interval"),
	{
		.name = "bus set",
		.synopsis =
			"{client ID|NAME | server NAME | {group|gateway} GROUP} SETTING VALUE...",
		.summary =
			"Change the rate of a client, a link or a group as it runs",
		.details =
			"The settings are rate, max-tokens and burst-interval. They last as long as the\n"
			"connection. group limits what the server sends to a group's channels, and\n"
			"gateway what tidegate-gms sends back on them.",
		.example = "tidegate bus set client archiver rate 1MB/s",
		.min_args = 4,
		.max_args = 8,
		.run = tg_bus_set,
	},
	{ 0 },
};
