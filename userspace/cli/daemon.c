// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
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

static void tg_read_lines(FILE *file, struct tg_buf *text)
{
	char *line = NULL;
	size_t room = 0;
	ssize_t len;

	while (text->len <= TG_CONTROL_MAX_REQUEST &&
	       (len = getline(&line, &room, file)) > 0) {
		struct tg_str rest = { line, len };

		if (len > 1 && line[len - 2] == '\r' && line[len - 1] == '\n')
			line[--rest.len - 1] = '\n';
		if (!text->len)
			tg_str_skip(&rest, TG_STR("\xef\xbb\xbf"));
		tg_buf_add(text, rest);
	}
	free(line);
}

int tg_read_text(const char *path, struct tg_buf *text, struct tg_error *error)
{
	const bool standard = strcmp(path, "-") == 0;
	FILE *file = standard ? stdin : fopen(path, "re");
	int err = 0;

	if (!file)
		return tg_error_set_errno(error, "cannot open %s", path);
	if (standard)
		path = "standard input";

	tg_read_lines(file, text);
	if (ferror(file))
		err = tg_error_set_errno(error, "cannot read %s", path);
	else if (text->failed || text->len > TG_CONTROL_MAX_REQUEST)
		err = tg_fail(error, -E2BIG, "%s is larger than %s", path,
			      tg_format_size(TG_CONTROL_MAX_REQUEST).text);
	else if (strlen(tg_buf_cstr(text)) != text->len ||
		 tg_utf8_count(tg_buf_str(text)) < 0)
		err = tg_fail(
			error, -EILSEQ,
			"%s is not text in UTF-8; save it in that encoding",
			path);
	else if (memchr(text->data, '\r', text->len) &&
		 !memchr(text->data, '\n', text->len))
		err = tg_fail(
			error, -EILSEQ,
			"%s has lines that end in CR alone; save it with LF or CRLF",
			path);
	if (!standard)
		fclose(file);
	return err;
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
