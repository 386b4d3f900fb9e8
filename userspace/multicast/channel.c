// SPDX-License-Identifier: MIT
#include <openssl/ssl.h>

#include "base/log.h"
#include "base/number.h"
#include "base/subject.h"
#include "multicast/channel.h"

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

void tg_channel_sync(struct tg_channel *channel)
{
	channel->syncing = true;
	tg_channel_send(channel, TG_STR("PING\r\n"));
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
	    header_size + payload.len > channel->session.max_payload)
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

/* Returns false if the line's body has yet to come. */
static bool tg_channel_obey(struct tg_channel *channel, struct tg_str line,
			    struct tg_str *input)
{
	if (tg_str_skip(&line, TG_STR("MSG ")))
		return tg_channel_take_message(channel, line, 1, input);
	if (tg_str_skip(&line, TG_STR("HMSG ")))
		return tg_channel_take_message(channel, line, 2, input);

	if (tg_str_equal(line, TG_STR("PING"))) {
		tg_channel_send(channel, TG_STR("PONG\r\n"));
	} else if (tg_str_skip(&line, TG_STR("-ERR "))) {
		tg_channel_refused(channel, line);
	} else if (tg_str_equal(line, TG_STR("PONG")) && channel->syncing) {
		channel->syncing = false;
		channel->synced = true;
		channel->logged.text[0] = '\0';
		channel->ops->synced(channel);
	}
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

static void tg_channel_complain(struct tg_channel *channel)
{
	if (strcmp(channel->cause.text, channel->logged.text) != 0)
		tg_log("no channel: %s", channel->cause.text);
	channel->logged = channel->cause;
	channel->state = TG_CHANNEL_DOWN;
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

	channel->state = TG_CHANNEL_DOWN;
	tg_error_prefix(&channel->cause, "%s", channel->session.server.address);
	if (!channel->ending)
		tg_channel_complain(channel);
	channel->ops->closed(channel);
}

static const struct tg_conn_ops tg_channel_conn_ops = {
	.input = tg_channel_input,
	.drained = tg_channel_drained,
	.hangup = tg_channel_hangup,
	.closed = tg_channel_closed,
};

static void tg_channel_dialed(struct tg_job *dial)
{
	struct tg_channel *channel = tg_container_of(dial, struct tg_channel,
						     dial);
	struct tg_error error;

	if (!channel->dial_status &&
	    tg_conn_open(&channel->conn, dial->loop, &tg_channel_conn_ops,
			 channel->session.fd, NULL)) {
		SSL_free(channel->session.tls);
		channel->dial_status = tg_fail(&channel->cause, -ENOMEM,
					       "cannot watch the connection");
	}
	if (channel->dial_status) {
		tg_channel_complain(channel);
		return;
	}
	channel->conn.tls = channel->session.tls;
	channel->state = TG_CHANNEL_UP;
	channel->syncing = channel->synced = false;
	channel->heard_ms = channel->progress_ms = tg_channel_now_ms(channel);
	channel->probe_ms = channel->delivered = 0;
	tg_error_set(&channel->cause, "the connection broke");
	if (channel->ending)
		tg_conn_close(&channel->conn);
	else if (channel->ops->opened(channel, &error))
		tg_channel_drop(channel, error.text);
}

static void *tg_channel_dialer(void *context)
{
	struct tg_channel *channel = context;

	channel->dial_status = tg_session_open(&channel->session,
					       channel->config, channel->keys,
					       &channel->cause);
	tg_loop_post(&channel->dial);
	return NULL;
}

/* The multicast leg has to go on repairing meanwhile, so this takes a thread. */
static void tg_channel_dial(struct tg_channel *channel)
{
	pthread_t thread;

	channel->dialed_ms = tg_channel_now_ms(channel);
	if (!pthread_create(&thread, NULL, tg_channel_dialer, channel)) {
		pthread_detach(thread);
		channel->state = TG_CHANNEL_DIALING;
	}
}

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
		tg_channel_send(channel, TG_STR("PING\r\n"));
		channel->probe_ms = now_ms;
		channel->probe_end = conn->bytes_sent + tg_conn_unsent(conn);
	}
}

void tg_channel_tick(struct tg_channel *channel)
{
	if (channel->ending)
		return;
	if (tg_channel_is_up(channel))
		tg_channel_check_server(channel);
	else if (channel->state == TG_CHANNEL_DOWN &&
		 (!channel->dialed_ms ||
		  tg_channel_waited(channel, channel->dialed_ms,
				    channel->config->reconnect_interval_ns)))
		tg_channel_dial(channel);
}

void tg_channel_end(struct tg_channel *channel)
{
	if (tg_channel_is_up(channel))
		tg_conn_finish(&channel->conn);
	channel->ending = true;
}

int tg_channel_init(struct tg_channel *channel, struct tg_loop *loop,
		    const struct tg_gms_config *config,
		    const struct tg_channel_ops *ops, struct tg_error *error)
{
	*channel = (struct tg_channel){
		.ops = ops,
		.config = config,
		.keys = tg_session_keys(config, error),
		.dial = { .loop = loop, .done = tg_channel_dialed },
	};
	return channel->keys ? 0 : -EINVAL;
}
