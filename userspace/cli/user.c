// SPDX-License-Identifier: MIT
/* tidegate user, grant and revoke. */
#include <stdio.h>
#include <unistd.h>

#include "cli/daemon.h"

static int tg_ask_password(struct tg_cli *cli, struct tg_buf *password)
{
	const char *typed = getpass("Password: ");

	if (typed) {
		tg_buf_add(password, tg_str(typed));
		typed = getpass("Again: ");
	}
	if (!typed || !tg_str_equal(tg_str(typed), tg_buf_str(password)))
		return tg_fail(&cli->error, -EINVAL,
			       "the passwords differ; try again");
	return 0;
}

static int tg_read_password(struct tg_cli *cli, struct tg_buf *password)
{
	const int err = isatty(STDIN_FILENO) ?
				tg_ask_password(cli, password) :
				tg_read_text("-", password, &cli->error);
	struct tg_str rest;

	if (err)
		return err;
	rest = tg_buf_str(password);
	password->len = tg_str_cut(&rest, '\n').len;
	if (!password->len || tg_str_trim(rest).len)
		return tg_fail(
			&cli->error, -EINVAL,
			"give the password on standard input, as one line");
	/* Else a space that no one sees would lock the user out. */
	if (tg_str_trim(tg_buf_str(password)).len != password->len)
		return tg_fail(
			&cli->error, -EINVAL,
			"the password starts or ends with white space; remove that");
	return 0;
}

static enum tg_exit tg_user_set(struct tg_cli *cli, enum tg_control_type type)
{
	struct tg_control_request request = {
		type,
		{ [TG_ATTR_USER] = tg_str(cli->args[0]),
		  [TG_ATTR_ADMIN] = tg_cli_value(cli, TG_OPT_ADMIN) },
	};
	enum tg_exit status = TG_EXIT_FAILED;
	struct tg_buf password = { 0 };

	if (cli->options[TG_OPT_EXTERNAL])
		return tg_cli_order(cli, &request);
	if (!tg_read_password(cli, &password)) {
		request.values[TG_ATTR_PASSWORD] = tg_buf_str(&password);
		status = tg_cli_order(cli, &request);
	}
	tg_buf_free(&password);
	return status;
}

static enum tg_exit tg_user_add(struct tg_cli *cli)
{
	return tg_user_set(cli, TG_CONTROL_USER_ADD);
}

static enum tg_exit tg_user_passwd(struct tg_cli *cli)
{
	return tg_user_set(cli, TG_CONTROL_USER_PASSWD);
}

static enum tg_exit tg_user_delete(struct tg_cli *cli)
{
	const struct tg_control_request request = {
		TG_CONTROL_USER_DELETE,
		{ [TG_ATTR_USER] = tg_str(cli->args[0]) },
	};

	return tg_cli_order(cli, &request);
}

static enum tg_exit tg_user_list(struct tg_cli *cli)
{
	const struct tg_control_request request = { TG_CONTROL_USER_LIST };

	return tg_cli_order(cli, &request);
}

static enum tg_exit tg_grant_change(struct tg_cli *cli,
				    enum tg_control_type type)
{
	const struct tg_control_request request = {
		type,
		{ [TG_ATTR_SERVICE] = tg_str(cli->args[0]),
		  [TG_ATTR_USER] = tg_str(cli->args[1]) },
	};

	return tg_cli_order(cli, &request);
}

static enum tg_exit tg_grant(struct tg_cli *cli)
{
	return tg_grant_change(cli, TG_CONTROL_GRANT);
}

static enum tg_exit tg_revoke(struct tg_cli *cli)
{
	return tg_grant_change(cli, TG_CONTROL_REVOKE);
}

const struct tg_command tg_user_commands[] = {
	{
		.name = "user add",
		.synopsis = "NAME [--admin] [--external]",
		.summary = "Add a user, whose password is on standard input",
		.details =
			"An administrator creates services and calls any of them. An external user has\n"
			"no password here: PAM, a token or a client certificate vouches for them.",
		.example = "tidegate user add app < app.password",
		.options = TG_TAKES(ADMIN) | TG_TAKES(EXTERNAL),
		.min_args = 1,
		.max_args = 1,
		.run = tg_user_add,
	},
	{
		.name = "user passwd",
		.synopsis = "NAME",
		.summary = "Change a password to the one on standard input",
		.example = "tidegate user passwd app < app.password",
		.min_args = 1,
		.max_args = 1,
		.run = tg_user_passwd,
	},
	{
		.name = "user delete",
		.synopsis = "NAME",
		.summary = "Delete a user, with their grants",
		.example = "tidegate user delete app",
		.min_args = 1,
		.max_args = 1,
		.run = tg_user_delete,
	},
	{
		.name = "user list",
		.synopsis = "[--json]",
		.summary = "List the users",
		.example = "tidegate user list",
		.options = TG_TAKES(JSON),
		.run = tg_user_list,
	},
	{
		.name = "grant",
		.synopsis = "COLLECTION.NAME USER",
		.summary = "Let a user call every version of a service",
		.example = "tidegate grant shop.product app",
		.min_args = 2,
		.max_args = 2,
		.run = tg_grant,
	},
	{
		.name = "revoke",
		.synopsis = "COLLECTION.NAME USER",
		.summary = "Take a grant back, at once",
		.details = "A user who owns the service stops owning it.",
		.example = "tidegate revoke shop.product app",
		.min_args = 2,
		.max_args = 2,
		.run = tg_revoke,
	},
	{ 0 },
};
