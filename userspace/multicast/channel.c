// SPDX-License-Identifier: MIT
#include <openssl/ssl.h>

#include "base/log.h"
#include "base/number.h"
#include "base/subject.h"
#include "multicast/channel.h"

#define TG_MAX_SERVER_LINE UINT16_MAX /* so that its words fit a record */
#define TG_MAX_MSG_WORDS 6
#define TG_REFUSAL_LOG_MS 10000
#define TG_HEADERS_START "NATS/1.0"

static struct tg_channel *tg_channel_at(struct tg_conn *conn)
{
	return tg_container_of(conn, struct tg_channel, conn);
}

static uint64_t tg_channel_now_ms(const struct tg_channel *channel)
{
	return tg_loop_now_ms(channel->dial.loop);
}

static void tg_channel_send(struct tg_channel *channel, struct tg_str text)
{
	tg_buf_add(&channel->conn.out, text);
	tg_conn_flush(&channel->conn);
}

void tg_channel_subscribe(struct tg_channel *channel, struct tg_str pattern,
			  const char *queue, char sid)
{
	tg_buf_printf(&channel->conn.out, "SUB %.*s %s %c%u\r\n",
		      (int)pattern.len, pattern.data, queue, sid,
		      channel->subscriptions++);
	tg_conn_flush(&channel->conn);
}

uint64_t tg_channel_ping(struct tg_channel *channel)
{
	tg_channel_send(channel, TG_STR("PING\r\n"));
	return ++channel->pings;
}

void tg_channel_sync(struct tg_channel *channel)
{
	channel->sync_ping = tg_channel_ping(channel);
}

/* It may come from the network, and must not end the line or split it. */
static bool tg_is_word(struct tg_str word)
{
	for (size_t i = 0; i < word.len; i++)
		if ((uint8_t)word.data[i] <= ' ')
			return false;
	return word.len <= TG_MAX_BUS_WORD;
}

/* Where one more line fits into the headers, or 0 if they are malformed. */
static size_t tg_headers_seam(struct tg_str headers)
{
	const char *end = memmem(headers.data, headers.len, "\r\n", 2);
	struct tg_str rest = headers;

	if (!end || !tg_str_skip(&rest, TG_STR(TG_HEADERS_START)))
		return 0;
	return end + strlen("\r\n") - headers.data;
}

static void tg_add_word(struct tg_buf *out, struct tg_str word)
{
	if (!word.len)
		return;
	tg_buf_add_char(out, ' ');
	tg_buf_add(out, word);
}

static void tg_add_size(struct tg_buf *out, size_t size)
{
	char text[TG_NUMBER_ROOM];

	tg_add_word(out,
		    (struct tg_str){ text, tg_put_uint(text, size) - text });
}

bool tg_channel_publish(struct tg_channel *channel,
			const struct tg_record *record, struct tg_str header)
{
	const struct tg_str payload = { record->body.data + record->header_size,
					record->body.len -
						record->header_size };
	struct tg_str headers = { record->body.data, record->header_size };
	struct tg_buf *out = &channel->conn.out;
	size_t seam, header_size;

	if (header.len && !headers.len)
		headers = TG_STR(TG_HEADERS_START "\r\n\r\n");
	seam = tg_headers_seam(headers);
	header_size = headers.len + header.len;
	if ((header_size && !seam) || !tg_is_word(record->subject) ||
	    !tg_is_word(record->reply) ||
	    header_size + payload.len > channel->max_payload)
		return false;

	tg_buf_add(out, header_size ? TG_STR("HPUB") : TG_STR("PUB"));
	tg_add_word(out, record->subject);
	tg_add_word(out, record->reply);
	if (header_size)
		tg_add_size(out, header_size);
	tg_add_size(out, header_size + payload.len);
	tg_buf_add(out, TG_STR("\r\n"));
	tg_buf_add(out, (struct tg_str){ headers.data, seam });
	tg_buf_add(out, header);
	tg_buf_add(out,
		   (struct tg_str){ headers.data + seam, headers.len - seam });
	tg_buf_add(out, payload);
	tg_channel_send(channel, TG_STR("\r\n"));
	return true;
}

void tg_channel_drop(struct tg_channel *channel, const char *cause)
{
	if (!channel->conn.closing)
		tg_error_set(&channel->cause, "%s", cause);
	tg_conn_close(&channel->conn);
}

static bool tg_size_parse(struct tg_str word, size_t *size)
{
	*size = 0;
	for (size_t i = 0; i < word.len; i++) {
		*size = *size * 10 + (word.data[i] - '0');
		if (word.data[i] < '0' || word.data[i] > '9' ||
		    *size > TG_MAX_RECORD_BODY)
			return false;
	}
	return true;
}

/*
 * SUBJECT SID [REPLY] [HEADER_SIZE] SIZE. Takes the body off the input, and
 * returns false if that is not whole yet.
 */
static bool tg_channel_take_message(struct tg_channel *channel,
				    struct tg_str line, size_t sizes,
				    struct tg_str *input)
{
	struct tg_str words[TG_MAX_MSG_WORDS];
	struct tg_record record = { .body.data = input->data };
	size_t count = 0;

	while (line.len && count < TG_MAX_MSG_WORDS) {
		words[count] = tg_str_cut(&line, ' ');
		count += words[count].len > 0;
	}
	if (count < 2 + sizes || count > 3 + sizes ||
	    !tg_size_parse(words[count - 1], &record.body.len) ||
	    (sizes == 2 &&
	     !tg_size_parse(words[count - 2], &record.header_size)) ||
	    record.header_size > record.body.len) {
		tg_channel_drop(channel, "the server sent a malformed message");
		return false;
	}
	if (input->len < record.body.len + strlen("\r\n"))
		return false;
	input->data += record.body.len + strlen("\r\n");
	input->len -= record.body.len + strlen("\r\n");

	record.subject = words[0];
	record.reply = count > 2 + sizes ? words[2] : TG_STR("");
	channel->ops->message(channel, words[1].data[0], &record);
	return true;
}

/* Once it works, one forbidden subject is no reason to stop the others. */
static void tg_channel_refused(struct tg_channel *channel, struct tg_str text)
{
	const uint64_t now_ms = tg_channel_now_ms(channel);
	struct tg_error cause;

	tg_error_set(&cause, "the server says %.*s", TG_STR_ARG(text));
	if (!channel->synced ||
	    !tg_str_skip(&text, TG_STR("'Permissions Violation for Publish"))) {
		tg_channel_drop(channel, cause.text);
	} else if (!channel->refused_ms ||
		   now_ms - channel->refused_ms >= TG_REFUSAL_LOG_MS) {
		channel->refused_ms = now_ms;
		tg_log("%s", cause.text);
	}
}

static void tg_channel_ponged(struct tg_channel *channel)
{
	struct tg_error error;

	if (channel->answered == channel->pings)
		return;
	channel->answered++;
	if (channel->state == TG_CHANNEL_LOGGING_IN) {
		channel->state = TG_CHANNEL_UP;
		if (channel->ops->opened(channel, &error))
			tg_channel_drop(channel, error.text);
	} else if (channel->answered == channel->sync_ping) {
		channel->synced = true;
		channel->tried = channel->names.count;
		channel->logged.text[0] = '\0';
		channel->ops->synced(channel);
	}
}

/* Returns false if the line's body has yet to come. */
static bool tg_channel_obey(struct tg_channel *channel, struct tg_str line,
			    struct tg_str *input)
{
	if (tg_str_skip(&line, TG_STR("MSG ")))
		return tg_channel_take_message(channel, line, 1, input);
	if (tg_str_skip(&line, TG_STR("HMSG ")))
		return tg_channel_take_message(channel, line, 2, input);

	if (tg_str_equal(line, TG_STR("PING")))
		tg_channel_send(channel, TG_STR("PONG\r\n"));
	else if (tg_str_equal(line, TG_STR("PONG")))
		tg_channel_ponged(channel);
	else if (tg_str_skip(&line, TG_STR("-ERR ")))
		tg_channel_refused(channel, line);
	return true;
}

static size_t tg_channel_input(struct tg_conn *conn, struct tg_str bytes)
{
	struct tg_channel *channel = tg_channel_at(conn);
	size_t taken = 0;

	channel->heard_ms = tg_channel_now_ms(channel);
	channel->probe_ms = 0;
	while (taken < bytes.len && !conn->paused && !conn->closing) {
		struct tg_str rest = { bytes.data + taken, bytes.len - taken };
		const size_t left = rest.len;
		struct tg_str line = tg_str_cut(&rest, '\n');

		if (line.len > TG_MAX_SERVER_LINE) {
			tg_channel_drop(channel,
					"the server sent an overlong line");
			break;
		}
		if (line.len == left ||
		    !tg_channel_obey(channel, tg_str_trim(line), &rest))
			break;
		taken = bytes.len - rest.len;
	}
	return taken;
}

/* Only the last failure of a pass is logged, and only if it is news. */
static void tg_channel_go_down(struct tg_channel *channel)
{
	channel->state = TG_CHANNEL_DOWN;
	if (channel->ending || channel->tried < channel->names.count)
		return;
	tg_error_prefix(&channel->cause, "%s", channel->server.text);
	if (strcmp(channel->cause.text, channel->logged.text) != 0)
		tg_log("no channel: %s", channel->cause.text);
	channel->logged = channel->cause;
}

static void tg_channel_drained(struct tg_conn *conn)
{
}

static void tg_channel_hangup(struct tg_conn *conn)
{
	tg_channel_drop(tg_channel_at(conn),
			"the server closed the connection");
}

static void tg_channel_closed(struct tg_conn *conn)
{
	struct tg_channel *channel = tg_channel_at(conn);

	tg_channel_go_down(channel);
	channel->ops->closed(channel);
}

static const struct tg_conn_ops tg_channel_conn_ops = {
	.input = tg_channel_input,
	.drained = tg_channel_drained,
	.hangup = tg_channel_hangup,
	.closed = tg_channel_closed,
};

static int tg_channel_greeted(struct tg_dial *dial, const struct tg_json *info,
			      SSL **tls, struct tg_error *error)
{
	struct tg_channel *channel = tg_container_of(dial, struct tg_channel,
						     dial);
	bool secure = false;
	const int err = tg_login_take_info(
		channel->config, info, &channel->max_payload, &secure, error);

	if (err || !secure)
		return err;
	*tls = SSL_new(channel->keys);
	if (!*tls || !SSL_set1_host(*tls, channel->server.host))
		return tg_fail(error, -ENOMEM, "TLS: %s", tg_tls_reason());
	return 0;
}

static void tg_channel_failed(struct tg_dial *dial, int err, const char *why)
{
	struct tg_channel *channel = tg_container_of(dial, struct tg_channel,
						     dial);

	tg_error_set(&channel->cause, "%s", why);
	tg_channel_go_down(channel);
}

static void tg_channel_connected(struct tg_dial *dial, int fd, SSL *tls)
{
	struct tg_channel *channel = tg_container_of(dial, struct tg_channel,
						     dial);
	const int err = tg_conn_open(&channel->conn, dial->loop,
				     &tg_channel_conn_ops, fd, NULL);

	if (err) {
		SSL_free(tls);
		tg_channel_failed(dial, err, uv_strerror(err));
		return;
	}
	channel->conn.tls = tls;
	channel->state = TG_CHANNEL_LOGGING_IN;
	channel->synced = false;
	channel->answered = channel->pings;
	channel->progress_ms = tg_channel_now_ms(channel);
	channel->delivered = 0;
	tg_error_set(&channel->cause, "the connection broke");
	tg_login_connect(channel->config, &channel->conn.out);
	tg_channel_ping(channel);
}

static const struct tg_dial_ops tg_channel_dial_ops = {
	.greeted = tg_channel_greeted,
	.connected = tg_channel_connected,
	.failed = tg_channel_failed,
};

static bool tg_channel_waited(const struct tg_channel *channel,
			      uint64_t since_ms, uint64_t limit_ns)
{
	return limit_ns &&
	       (tg_channel_now_ms(channel) - since_ms) * TG_NS_PER_MS >=
		       limit_ns;
}

/* Under a rate, the PING may be long on its way; that is not the server's fault. */
static void tg_channel_check_server(struct tg_channel *channel)
{
	const struct tg_gms_config *config = channel->config;
	const struct tg_conn *conn = &channel->conn;
	const uint64_t written = conn->bytes_sent + tg_conn_unsent(conn);
	const uint64_t delivered = tg_conn_delivered(conn);
	const uint64_t now_ms = tg_channel_now_ms(channel);
	const bool moved = delivered != channel->delivered;

	if (conn->paused) {
		channel->heard_ms = now_ms;
		channel->probe_ms = 0;
	}
	if (moved || delivered == written)
		channel->progress_ms = now_ms;
	if (moved && channel->probe_ms &&
	    (int64_t)(channel->probe_end - channel->delivered) > 0)
		channel->probe_ms = now_ms;
	channel->delivered = delivered;

	if (tg_channel_waited(channel,
			      TG_MAX(channel->progress_ms, channel->heard_ms),
			      config->write_timeout_ns)) {
		tg_channel_drop(
			channel,
			"the server took nothing for Server_Write_Timeout");
	} else if (channel->probe_ms) {
		if (tg_channel_waited(channel, channel->probe_ms,
				      config->keep_alive_timeout_ns))
			tg_channel_drop(
				channel,
				"no answer came within Server_Keep_Alive_Timeout");
	} else if (tg_channel_waited(channel, channel->heard_ms,
				     config->read_timeout_ns)) {
		tg_channel_ping(channel);
		channel->probe_ms = now_ms;
		channel->probe_end = conn->bytes_sent + tg_conn_unsent(conn);
	}
}

/* The names are read for each pass, which shuffles those after _random. */
static void tg_channel_redial(struct tg_channel *channel)
{
	const struct tg_gms_config *config = channel->config;
	const struct tg_server_name *name;

	if (channel->tried == channel->names.count) {
		if ((channel->dial.attempts &&
		     !tg_channel_waited(channel, channel->dial.began_ms,
					config->reconnect_interval_ns)) ||
		    tg_server_names_parse(config->server_names, &channel->names,
					  &channel->cause))
			return;
		channel->tried = 0;
	}
	name = &channel->names.list[channel->tried++];
	channel->state = TG_CHANNEL_DIALING;
	if (tg_endpoint_parse_plain(tg_str(name->address), name->port,
				    &channel->server))
		tg_dial_start(&channel->dial, &channel->server);
	else
		tg_channel_failed(&channel->dial, -EINVAL,
				  "it is no host's name");
}

void tg_channel_tick(struct tg_channel *channel)
{
	const uint64_t patience_ns = channel->config->connect_timeout_ns;

	if (channel->state == TG_CHANNEL_DOWN)
		tg_channel_redial(channel);
	else if (channel->state == TG_CHANNEL_DIALING)
		tg_dial_expire(&channel->dial, patience_ns);
	else if (tg_channel_is_up(channel))
		tg_channel_check_server(channel);
	else if (tg_channel_waited(channel, channel->dial.began_ms,
				   patience_ns))
		tg_channel_drop(channel, "server_connect_timeout");
}

void tg_channel_end(struct tg_channel *channel)
{
	if (tg_channel_is_up(channel))
		tg_conn_finish(&channel->conn);
	else if (channel->state == TG_CHANNEL_LOGGING_IN)
		tg_conn_close(&channel->conn);
	tg_dial_stop(&channel->dial);
	channel->ending = true;
}

int tg_channel_init(struct tg_channel *channel, struct tg_loop *loop,
		    const struct tg_gms_config *config,
		    const struct tg_channel_ops *ops, struct tg_error *error)
{
	*channel = (struct tg_channel){
		.ops = ops,
		.config = config,
		.keys = tg_login_keys(config, error),
		.dial = { .loop = loop, .ops = &tg_channel_dial_ops },
	};
	return channel->keys ? 0 : -EINVAL;
}
