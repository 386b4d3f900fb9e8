// SPDX-License-Identifier: MIT
/* tidegate class */
#include <limits.h>

#include "base/json_writer.h"
#include "cli/datapath.h"

static enum tg_exit tg_class_set(struct tg_cli *cli)
{
	struct tidegate_settings settings;

	if (tg_cli_settings(cli, &settings))
		return TG_EXIT_USAGE;
	return tg_cli_result(cli, tg_cli_call(tidegate_class_set, cli->args[0],
					      &settings, 0));
}

static enum tg_exit tg_class_delete(struct tg_cli *cli)
{
	const int err = tg_cli_call(tidegate_class_delete, cli->args[0]);

	return tg_cli_result(cli, err);
}

/* The highest rate that a bucket too small for its interval can reach. */
static uint64_t tg_ceiling(const struct tidegate_class *class)
{
	const uint64_t *value = class->settings.value;
	const uint64_t interval_ns = value[TIDEGATE_SET_BURST_INTERVAL];

	if (!interval_ns)
		return value[TIDEGATE_SET_RATE];
	return TG_MIN(value[TIDEGATE_SET_RATE],
		      class->bucket * TG_NS_PER_S / interval_ns);
}

static void tg_class_json(struct tg_buf *out,
			  const struct tidegate_class *class,
			  const struct tidegate_settings *settings)
{
	tg_json_open_object(out, NULL);
	tg_json_string(out, "name", class->name);
	tg_json_uint(out, "id", class->id);
	tg_json_settings(out, settings);
	tg_json_uint(out, "ceiling", tg_ceiling(class));
	if (class->claimed_by)
		tg_json_int(out, "claimed_by", class->claimed_by);
	else
		tg_json_null(out, "claimed_by");
	tg_json_close_object(out);
}

static void tg_class_row(struct tg_table *table,
			 const struct tidegate_class *class,
			 const struct tidegate_settings *settings)
{
	char text[64], ceiling[64];

	tg_table_cell(table, tg_str(class->name));
	tidegate_setting_format(TIDEGATE_SET_RATE, tg_ceiling(class), ceiling,
				sizeof(ceiling));
	for (int i = TIDEGATE_SET_RATE; tidegate_setting_name(i); i++) {
		tidegate_setting_format(i, settings->value[i], text,
					sizeof(text));
		if (i == TIDEGATE_SET_RATE && strcmp(text, ceiling) != 0)
			tg_table_printf(table, "%s (reaches %s)", text,
					ceiling);
		else if (i == TIDEGATE_SET_OWNER && class->claimed_by)
			tg_table_printf(table, "%s (process %d)", text,
					class->claimed_by);
		else
			tg_table_cell(table, tg_str(text));
	}
	tg_table_end_row(table);
}

static int tg_list_class(const struct tidegate_class *class, void *context)
{
	struct tidegate_settings shown = class->settings;
	struct tg_listing *listing = context;

	if (shown.value[TIDEGATE_SET_RATE] &&
	    !shown.value[TIDEGATE_SET_MAX_TOKENS])
		shown.value[TIDEGATE_SET_MAX_TOKENS] = class->bucket;
	if (listing->as_json)
		tg_class_json(&listing->json, class, &shown);
	else
		tg_class_row(&listing->table, class, &shown);
	return 0;
}

static enum tg_exit tg_class_list(struct tg_cli *cli)
{
	struct tg_listing listing = tg_listing_start(
		cli,
		"NAME RATE MAX-TOKENS BURST-INTERVAL MAX-BUFFER ON-OVERFLOW RETENTION ON-EXPIRY OWNER");
	const int err = tg_cli_call(tidegate_class_list, tg_list_class,
				    &listing);

	return tg_listing_end(cli, &listing, err);
}

const struct tg_command tg_class_commands[] = {
	{
		.name = "class set",
		.synopsis = "NAME [SETTING VALUE]...",
		.summary = "Create a class of connections, or change it",
		.details =
			"Each setting applies to each connection apart, and at once.\n"
			"  rate            payload sent a second, such as 1MB/s or 8mbit; or off\n"
			"  max-tokens      the most that it may save up; auto or unlimited\n"
			"  burst-interval  the wait after the tokens run out\n"
			"  max-buffer      unacknowledged bytes past which the peer has failed\n"
			"  on-overflow     notify or reset\n"
			"  retention       how long it may be idle; or off\n"
			"  on-expiry       notify or close\n"
			"  owner           a user who may manage the class; or none",
		.example = "tidegate class set web rate 1MB/s retention 60s",
		.min_args = 1,
		.max_args = INT_MAX,
		.run = tg_class_set,
	},
	{
		.name = "class list",
		.synopsis = "[--json]",
		.summary = "List the classes and their settings",
		.example = "tidegate class list",
		.options = TG_TAKES(JSON),
		.run = tg_class_list,
	},
	{
		.name = "class delete",
		.synopsis = "NAME",
		.summary = "Delete a class that no rule names",
		.example = "tidegate class delete web",
		.min_args = 1,
		.max_args = 1,
		.run = tg_class_delete,
	},
	{ 0 },
};
