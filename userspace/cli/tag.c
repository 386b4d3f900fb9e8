// SPDX-License-Identifier: MIT
/* tidegate tag */
#include <limits.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "cli/datapath.h"

static enum tg_exit tg_read_rule(struct tg_cli *cli, struct tidegate_rule *rule)
{
	for (int i = 0; i < cli->arg_count; i += 2) {
		const char *name = cli->args[i], *value;

		if (i + 1 == cli->arg_count)
			return tg_fail(&cli->error, TG_EXIT_USAGE,
				       "'%s' has no value", name);
		value = cli->args[i + 1];
		if (strcasecmp(name, "class") != 0) {
			if (tg_cli_parsed(cli, tidegate_rule_parse(rule, name,
								   value)))
				return TG_EXIT_USAGE;
		} else if (*rule->class_name) {
			return tg_fail(&cli->error, TG_EXIT_USAGE,
				       "a rule has one class");
		} else if (strlen(value) >= sizeof(rule->class_name)) {
			return tg_fail(&cli->error, TG_EXIT_USAGE,
				       "'%s' is too long for a class", value);
		} else {
			memcpy(rule->class_name, value, strlen(value) + 1);
		}
	}
	if (!*rule->class_name || cli->arg_count == 2)
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "a rule needs a match and a class");
	return TG_EXIT_DONE;
}

static enum tg_exit tg_tag_add(struct tg_cli *cli)
{
	struct tidegate_rule rule = { 0 };
	int err;

	if (tg_read_rule(cli, &rule))
		return TG_EXIT_USAGE;
	err = tg_cli_call(tidegate_tag_add, &rule,
			  cli->options[TG_OPT_REPLACE] ? TIDEGATE_REPLACE : 0);
	if (err == -EEXIST)
		return tg_fail(&cli->error, TG_EXIT_FAILED,
			       "%s; --replace points it at %s",
			       tidegate_error(), rule.class_name);
	return tg_cli_result(cli, err);
}

static enum tg_exit tg_tag_delete(struct tg_cli *cli)
{
	uint32_t id;

	if (tg_cli_id(cli, &id))
		return TG_EXIT_USAGE;
	return tg_cli_result(cli, tg_cli_call(tidegate_tag_delete, id));
}

static int tg_list_rule(const struct tidegate_rule *rule, void *context)
{
	struct tg_listing *listing = context;
	char match[2 * TIDEGATE_PATH_SIZE];

	tidegate_rule_format(rule, match, sizeof(match));
	tg_json_open_object(&listing->json, NULL);
	tg_json_uint(&listing->json, "id", rule->id);
	tg_json_string(&listing->json, "match", match);
	tg_json_string(&listing->json, "class", rule->class_name);
	tg_json_close_object(&listing->json);

	tg_table_printf(&listing->table, "%u", rule->id);
	tg_table_cell(&listing->table, tg_str(match));
	tg_table_cell(&listing->table, tg_str(rule->class_name));
	tg_table_end_row(&listing->table);
	return 0;
}

static enum tg_exit tg_tag_list(struct tg_cli *cli)
{
	struct tg_listing listing = tg_listing_start(cli, "ID MATCH CLASS");
	const int err = tg_cli_call(tidegate_tag_list, tg_list_rule, &listing);

	return tg_listing_end(cli, &listing, err);
}

const struct tg_command tg_tag_commands[] = {
	{
		.name = "tag add",
		.synopsis = "MATCH... class NAME [--replace]",
		.summary = "Put the connections that match in a class",
		.details =
			"All the matches of a rule must hold, and the first rule wins.\n"
			"  port N[-M]         the local port\n"
			"  peer-port N        the other end's\n"
			"  peer PREFIX        its address, such as 192.0.2.0/24\n"
			"  cgroup PATH        the socket's, such as system.slice/nginx.service\n"
			"  payload http|nats  the first bytes that this host sends\n"
			"--replace changes the class of a rule that has the same matches.",
		.example = "tidegate tag add port 443 class web",
		.options = TG_TAKES(REPLACE),
		.min_args = 1,
		.max_args = INT_MAX,
		.run = tg_tag_add,
	},
	{
		.name = "tag list",
		.synopsis = "[--json]",
		.summary = "List the rules in their order",
		.example = "tidegate tag list",
		.options = TG_TAKES(JSON),
		.run = tg_tag_list,
	},
	{
		.name = "tag delete",
		.synopsis = "ID",
		.summary = "Delete a rule",
		.example = "tidegate tag delete 2",
		.min_args = 1,
		.max_args = 1,
		.run = tg_tag_delete,
	},
	{ 0 },
};
