/* SPDX-License-Identifier: MIT */
#ifndef TG_CLI_BUS_ROUTES_H
#define TG_CLI_BUS_ROUTES_H

#include "base/json_reader.h"
#include "cli/cli.h"

/* Prints the answer to $TG.POLL.routes as a table, or with --dot as a graph. */
enum tg_exit tg_print_routes(struct tg_cli *cli, const struct tg_json *rows);

#endif /* TG_CLI_BUS_ROUTES_H */
