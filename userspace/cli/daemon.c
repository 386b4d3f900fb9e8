// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/text_file.h"
#include "cli/daemon.h"

int tg_cli_ask(struct tg_cli *cli, const struct tg_control_request *request,
	       struct tg_buf *reply)
{
	char *state = tg_state_folder(cli->options[TG_OPT_STATE]);
	const int err = tg_control_ask(state, request, reply, &cli->error);

	free(state);
	return err;
}

enum tg_exit tg_cli_order(struct tg_cli *cli,
			  const struct tg_control_request *request)
{
	enum tg_exit status = TG_EXIT_FAILED;
	struct tg_buf reply = { 0 };

	if (!tg_cli_ask(cli, request, &reply))
		status = reply.len ? tg_cli_print(cli, &reply) : TG_EXIT_DONE;
	tg_buf_free(&reply);
	return status;
}

int tg_cli_daemon_status(struct tg_cli *cli, struct tg_buf *out)
{
	const struct tg_control_request request = { TG_CONTROL_STATUS };

	return tg_cli_ask(cli, &request, out);
}

int tg_read_text(const char *path, struct tg_buf *text, struct tg_error *error)
{
	return tg_text_file_read(strcmp(path, "-") == 0 ? NULL : path,
				 TG_ENCODING_UTF8, TG_CONTROL_MAX_REQUEST, text,
				 error);
}

int tg_cli_text(struct tg_cli *cli, const char *argument, struct tg_buf *text)
{
	if (strcmp(argument, "-") == 0)
		return tg_read_text(argument, text, &cli->error);
	if (tg_utf8_count(tg_str(argument)) < 0)
		return tg_fail(&cli->error, -EILSEQ,
			       "the argument is not text in UTF-8");
	tg_buf_add(text, tg_str(argument));
	return 0;
}
