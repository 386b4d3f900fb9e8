// SPDX-License-Identifier: MIT
#include "cli/datapath.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "base/units.h"

struct tg_listing tg_listing_start(const struct tg_cli *cli,
				   const char *heading)
{
	struct tg_listing listing = { .as_json = cli->options[TG_OPT_JSON] };
	struct tg_str names = tg_str(heading);

	tg_json_open_array(&listing.json, NULL);
	while (names.len)
		tg_table_cell(&listing.table, tg_str_cut(&names, ' '));
	tg_table_end_row(&listing.table);
	return listing;
}

enum tg_exit tg_listing_end(struct tg_cli *cli, struct tg_listing *listing,
			    int err)
{
	enum tg_exit status = tg_cli_result(cli, err);

	tg_json_close_array(&listing->json);
	if (status == TG_EXIT_DONE)
		status = listing->as_json ?
				 tg_cli_print(cli, &listing->json) :
				 tg_table_print(cli, &listing->table);
	tg_buf_free(&listing->json);
	tg_buf_free(&listing->table.cells);
	return status;
}

void tg_table_printf(struct tg_table *table, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	tg_table_cell(table, tg_str(text));
}

enum tg_exit tg_cli_result(struct tg_cli *cli, int err)
{
	if (err >= 0)
		return TG_EXIT_DONE;
	return tg_fail(&cli->error, TG_EXIT_FAILED, "%s%s", tidegate_error(),
		       err == -EPERM ? "; run it as root" : "");
}

enum tg_exit tg_cli_parsed(struct tg_cli *cli, int err)
{
	return tg_cli_result(cli, err) == TG_EXIT_DONE ? TG_EXIT_DONE :
							 TG_EXIT_USAGE;
}

enum tg_exit tg_cli_settings(struct tg_cli *cli,
			     struct tidegate_settings *settings)
{
	int err = 0;

	*settings = (struct tidegate_settings){ 0 };
	for (int i = 1; !err && i < cli->arg_count; i += 2) {
		if (i + 1 == cli->arg_count)
			return tg_fail(&cli->error, TG_EXIT_USAGE,
				       "'%s' has no value", cli->args[i]);
		err = tidegate_settings_parse(settings, cli->args[i],
					      cli->args[i + 1]);
	}
	return tg_cli_parsed(cli, err);
}

enum tg_exit tg_cli_id(struct tg_cli *cli, uint32_t *id)
{
	uint64_t number;

	if (tg_parse_count(cli->args[0], 1, UINT32_MAX, &number, &cli->error))
		return TG_EXIT_USAGE;
	*id = (uint32_t)number;
	return TG_EXIT_DONE;
}

enum tg_exit tg_cli_class(struct tg_cli *cli, const char **name)
{
	*name = cli->arg_count == 2 ? cli->args[1] : NULL;
	if (cli->arg_count && (!*name || strcmp(cli->args[0], "class") != 0))
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "only 'class NAME' can follow");
	return TG_EXIT_DONE;
}
