// SPDX-License-Identifier: GPL-2.0-only
/*
 * A byte for the size of the pieces, and what a server sends to a multicast
 * gateway. Pieces give what the whole gives.
 */
#include <unistd.h>

#include "fuzz/lib/fuzz.h"
#include "multicast/channel.h"

static struct tg_buf *events;

static int on_opened(struct tg_channel *channel, struct tg_error *error)
{
	tg_buf_add(events, TG_STR("opened\n"));
	tg_channel_sync(channel);
	return 0;
}

static void on_message(struct tg_channel *channel, char sid,
		       const struct tg_record *record)
{
	require(record->subject.len && record->header_size <= record->body.len);
	tg_buf_printf(events, "%c %zu %zu %zu ", sid, record->subject.len,
		      record->reply.len, record->header_size);
	tg_buf_add(events, record->subject);
	tg_buf_add(events, record->reply);
	tg_buf_add(events, record->body);
}

static void on_synced(struct tg_channel *channel)
{
	tg_buf_add(events, TG_STR("synced\n"));
}

static void on_closed(struct tg_channel *channel)
{
}

static struct tg_channel *get_channel(void)
{
	static const struct tg_channel_ops ops = { on_opened, on_message,
						   on_synced, on_closed };
	static struct tg_gms_config config;
	static struct tg_channel channel;
	static struct tg_loop loop;
	struct tg_error error;

	if (channel.ops)
		return &channel;
	tg_options_init(tg_gms_options, &config);
	require(!tg_loop_init(&loop, 0, &error));
	require(!tg_channel_init(&channel, &loop, &config, &ops, &error));
	return &channel;
}

static void converse(struct tg_str input, size_t most, struct tg_buf *heard)
{
	struct tg_channel *channel = get_channel();
	uv_loop_t *loop = &channel->dial.loop->uv;
	uint64_t dice = input.len;
	int ends[2];

	events = heard;
	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	channel->dial.ops->connected(&channel->dial, ends[1], NULL);
	while (input.len && !channel->conn.closing) {
		const struct tg_str piece = fuzz_piece(&input, most, &dice);

		require(send(ends[0], piece.data, piece.len, MSG_NOSIGNAL) > 0);
		uv_run(loop, UV_RUN_NOWAIT);
	}
	tg_conn_close(&channel->conn);
	uv_run(loop, UV_RUN_NOWAIT);
	close(ends[0]);
	tg_buf_add(heard, tg_str(channel->cause.text));
}

void fuzz(struct tg_str input)
{
	const size_t most = 1 + fuzz_byte(&input);
	struct tg_buf whole = { 0 }, split = { 0 };

	converse(input, 0, &whole);
	converse(input, most, &split);
	require(tg_str_equal(tg_buf_str(&whole), tg_buf_str(&split)));
	tg_buf_free(&whole);
	tg_buf_free(&split);
}
