// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/units.h"
#include "cli/bus_client.h"
#include "libtidegate/control.h"

#define TG_REPLY_PATIENCE_S 10
#define TG_MAX_MSG_WORDS 6

static int tg_bus_client_lost(const struct tg_bus_client *client)
{
	if (ferror(client->in) && errno == EAGAIN)
		return tg_fail(client->error, -ETIMEDOUT,
			       "no reply came in %d s", TG_REPLY_PATIENCE_S);
	return tg_fail(client->error, -ECONNRESET,
		       "the daemon closed the connection; its log says why");
}

static int tg_bus_client_send(struct tg_bus_client *client)
{
	struct tg_buf *out = &client->out;

	if (out->failed)
		return tg_fail(client->error, -ENOMEM, "out of memory");
	/* What the daemon said before it closed is read next. */
	if (out->len)
		send(fileno(client->in), out->data, out->len, MSG_NOSIGNAL);
	out->len = 0;
	return 0;
}

/* The next line that is neither PING nor an error. */
static int tg_bus_client_line(struct tg_bus_client *client, struct tg_str *line)
{
	for (;;) {
		const int err = tg_bus_client_send(client);
		ssize_t len;

		if (err)
			return err;
		len = getline(&client->line, &client->line_size, client->in);
		if (len < 0)
			return tg_bus_client_lost(client);
		*line = tg_str_trim((struct tg_str){ client->line, len });
		if (tg_str_skip(line, TG_STR("-ERR ")))
			return tg_fail(client->error, -EPROTO,
				       "the bus refused: %.*s",
				       TG_STR_ARG(*line));
		if (!tg_str_equal(*line, TG_STR("PING")))
			return 0;
		tg_buf_add(&client->out, TG_STR("PONG\r\n"));
	}
}

static int tg_bus_client_sync(struct tg_bus_client *client)
{
	struct tg_str line;

	tg_buf_add(&client->out, TG_STR("PING\r\n"));
	return tg_bus_client_line(client, &line);
}

static int tg_bus_client_greet(struct tg_bus_client *client,
			       const struct tg_cli *cli)
{
	struct tg_buf *out = &client->out;
	struct tg_json info, limit;
	struct tg_str line;
	int err = tg_bus_client_line(client, &line);

	if (err)
		return err;
	if (!tg_str_skip(&line, TG_STR("INFO ")) ||
	    tg_json_parse(line, &info, client->error) ||
	    !tg_json_get(&info, "max_payload", &limit))
		return tg_fail(client->error, -EPROTO,
			       "the bus's greeting makes no sense");
	client->max_payload = strtoull(limit.text.data, NULL, 10);

	tg_buf_add(out, TG_STR("CONNECT {"));
	tg_json_string(out, "name", "tidegate");
	tg_json_string(out, "project", cli->options[TG_OPT_PROJECT]);
	tg_json_bool(out, "observer", client->observer);
	tg_json_bool(out, "verbose", false);
	tg_json_bool(out, "headers", true);
	tg_json_bool(out, "no_responders", true);
	tg_buf_add(out, TG_STR("}\r\n"));
	return tg_bus_client_sync(client);
}

int tg_bus_client_open(struct tg_bus_client *client, struct tg_cli *cli,
		       bool observer)
{
	char *state = tg_state_folder(cli->options[TG_OPT_STATE]);
	int err = tg_state_connect(state, TG_BUS_SOCKET);

	*client = (struct tg_bus_client){ .error = &cli->error,
					  .observer = observer };
	if (err == -ENOENT || err == -ECONNREFUSED)
		tg_error_set(
			&cli->error,
			"no daemon runs on %s, or its bus is off; start tidegated, or pick another with --state",
			state);
	else if (err < 0)
		tg_error_set(&cli->error, "cannot reach the bus on %s: %s",
			     state, strerror(-err));
	free(state);
	if (err < 0)
		return err;
	client->in = fdopen(err, "r");
	if (!client->in)
		return tg_error_set_errno(&cli->error, "cannot read the bus");
	return tg_bus_client_greet(client, cli);
}

void tg_bus_client_close(struct tg_bus_client *client)
{
	if (client->in)
		fclose(client->in);
	free(client->line);
	tg_buf_free(&client->out);
	tg_buf_free(&client->body);
}

static int tg_bus_client_put(struct tg_bus_client *client, const char *subject,
			     const char *reply, struct tg_str payload)
{
	if (payload.len > client->max_payload)
		return tg_fail(client->error, -E2BIG,
			       "the message is larger than max_payload, %s",
			       tg_format_size(client->max_payload).text);
	tg_buf_printf(&client->out, "PUB %s %s %zu\r\n", subject, reply,
		      payload.len);
	tg_buf_add(&client->out, payload);
	tg_buf_add(&client->out, TG_STR("\r\n"));
	return 0;
}

int tg_bus_client_publish(struct tg_bus_client *client, const char *subject,
			  struct tg_str payload)
{
	const int err = tg_bus_client_put(client, subject, "", payload);

	return err ? err : tg_bus_client_sync(client);
}

int tg_bus_client_request(struct tg_bus_client *client, const char *subject,
			  struct tg_str payload, struct tg_bus_message *reply)
{
	const struct timeval patience = { .tv_sec = TG_REPLY_PATIENCE_S };
	char inbox[64];
	int err;

	setsockopt(fileno(client->in), SOL_SOCKET, SO_RCVTIMEO, &patience,
		   sizeof(patience));
	snprintf(inbox, sizeof(inbox), "%s.%x-%jx",
		 client->observer ? "$TG.INBOX" : "_INBOX", getpid(),
		 (uintmax_t)tg_now_ns());
	tg_buf_printf(&client->out, "SUB %s 1\r\n", inbox);
	err = tg_bus_client_put(client, subject, inbox, payload);
	if (!err)
		err = tg_bus_client_next(client, reply);
	if (!err &&
	    tg_str_equal(tg_str_trim(reply->headers), TG_STR("NATS/1.0 503")))
		return tg_fail(client->error, -ENOENT,
			       "no one is subscribed to %s", subject);
	return err;
}

/* [H]MSG SUBJECT SID [REPLY] [HEADER_SIZE] SIZE */
int tg_bus_client_next(struct tg_bus_client *client,
		       struct tg_bus_message *message)
{
	struct tg_str line, words[TG_MAX_MSG_WORDS];
	size_t count = 0, sizes, size, header_size;
	const int err = tg_bus_client_line(client, &line);
	char *body;

	if (err)
		return err;
	sizes = line.len && line.data[0] == 'H' ? 2 : 1;
	while (line.len && count < TG_MAX_MSG_WORDS)
		words[count++] = tg_str_cut(&line, ' ');
	if (count < 3 + sizes)
		return tg_fail(client->error, -EPROTO,
			       "the bus sent what is no message");
	size = strtoull(words[count - 1].data, NULL, 10);
	header_size = sizes == 2 ? strtoull(words[count - 2].data, NULL, 10) :
				   0;

	body = tg_buf_reserve(&client->body, size + 2);
	if (!body)
		return tg_fail(client->error, -ENOMEM, "out of memory");
	if (!fread(body, size + 2, 1, client->in))
		return tg_bus_client_lost(client);
	*message = (struct tg_bus_message){
		.subject = words[1],
		.reply = count > 3 + sizes ? words[3] : TG_STR(""),
		.headers = { body, header_size },
		.payload = { body + header_size, size - header_size },
	};
	return 0;
}
