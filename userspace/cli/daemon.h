/* SPDX-License-Identifier: MIT */
/* What the commands that talk to the daemon share. */
#ifndef TG_CLI_DAEMON_H
#define TG_CLI_DAEMON_H

#include "cli/print.h"
#include "libtidegate/control.h"

/* Appends the daemon's reply. */
tg_must_check int tg_cli_ask(struct tg_cli *cli,
			     const struct tg_control_request *request,
			     struct tg_buf *reply);

/* Makes a request, and prints its reply if it has one. */
enum tg_exit tg_cli_order(struct tg_cli *cli,
			  const struct tg_control_request *request);

/* Without data if the option is not given, and empty for a flag that is. */
static inline struct tg_str tg_cli_value(const struct tg_cli *cli,
					 enum tg_cli_option option)
{
	return cli->options[option] ? tg_str(cli->options[option]) :
				      (struct tg_str){ 0 };
}

/* As tg_text_file_read(), for a request. A path of "-" is standard input. */
tg_must_check int tg_read_text(const char *path, struct tg_buf *text,
			       struct tg_error *error);

/* The same for an argument, which stands for itself unless it is "-". */
tg_must_check int tg_cli_text(struct tg_cli *cli, const char *argument,
			      struct tg_buf *text);

/* query.c: makes a request of the engine; the reply has rows as objects. */
tg_must_check int tg_query_command(struct tg_cli *cli, struct tg_str request,
				   struct tg_buf *reply);
void tg_query_print_changes(const struct tg_json *reply);

/* Closes and frees such a request, and prints its result. */
enum tg_exit tg_query_manage(struct tg_cli *cli, struct tg_buf *request);

/* apply.c */
enum tg_exit tg_service_apply(struct tg_cli *cli);

/* service.c: adds the members that name a service to its definition. */
void tg_definition_name(struct tg_buf *out, struct tg_str name);

#endif /* TG_CLI_DAEMON_H */
