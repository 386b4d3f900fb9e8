/* SPDX-License-Identifier: MIT */
/* What the commands of the kernel data path share. */
#ifndef TG_CLI_DATAPATH_H
#define TG_CLI_DATAPATH_H

#include "cli/print.h"
#include "libtidegate/describe.h"

/* A listing: JSON with --json, and otherwise a table for people. */
struct tg_listing {
	bool as_json;
	struct tg_buf json;
	struct tg_table table;
};

/* heading has the names of the columns, with a space between them. */
struct tg_listing tg_listing_start(const struct tg_cli *cli,
				   const char *heading);

/* Prints the listing, unless err is a failure of the library, and frees it. */
enum tg_exit tg_listing_end(struct tg_cli *cli, struct tg_listing *listing,
			    int err);

void tg_table_printf(struct tg_table *table, const char *format, ...)
	tg_printf(2, 3);

/* Calls a function of the library with a handle that lasts for that call. */
#define tg_cli_call(function, ...)                                       \
	({                                                               \
		struct tidegate *handle_;                                \
		const int err_ = tidegate_open(&handle_) ?:              \
					 function(handle_, __VA_ARGS__); \
                                                                         \
		tidegate_close(handle_);                                 \
		err_;                                                    \
	})

/* The exit status for what a call of the library returned. */
enum tg_exit tg_cli_result(struct tg_cli *cli, int err);

/* The same for a call that parsed an argument. */
enum tg_exit tg_cli_parsed(struct tg_cli *cli, int err);

/* Reads the pairs SETTING VALUE that follow the first argument. */
enum tg_exit tg_cli_settings(struct tg_cli *cli,
			     struct tidegate_settings *settings);

/* Reads the first argument as the id of a rule or a connection. */
enum tg_exit tg_cli_id(struct tg_cli *cli, uint32_t *id);

/* Reads the arguments as "class NAME", or with none, gives NULL. */
enum tg_exit tg_cli_class(struct tg_cli *cli, const char **name);

#endif /* TG_CLI_DATAPATH_H */
