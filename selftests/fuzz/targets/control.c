// SPDX-License-Identifier: GPL-2.0-only
/*
 * Parts, each sent as a datagram over a pair of the control channel's. They yield
 * no more than was sent, and as a value they arrive joined.
 */
#include <sys/socket.h>

#include "fuzz/lib/fuzz.h"
#include "libtidegate/control.h"

static void send_raw(const int pair[2], struct tg_str input)
{
	struct tg_control_message message = { 0 };
	size_t room = input.len;

	while (input.len) {
		const struct tg_str part = fuzz_part(&input);

		if (send(pair[0], part.data, part.len, 0) >= 0)
			require(tg_control_receive(pair[1], &message) !=
				-EAGAIN);
	}
	for (int i = 0; i < TG_ATTRS; i++) {
		require(message.values[i].len <= room);
		room -= message.values[i].len;
	}
	tg_control_message_free(&message);
}

static void send_value(const int pair[2], struct tg_str input)
{
	const enum tg_control_type type = fuzz_byte(&input);
	const enum tg_control_attr attr = fuzz_byte(&input) % TG_ATTRS;
	struct tg_control_message message = { 0 };
	struct tg_buf all = { 0 };

	do {
		const struct tg_str part = fuzz_part(&input);

		tg_buf_add(&all, part);
		require(!tg_control_send(pair[0], type, input.len, attr, part,
					 0));
		require(!tg_control_receive(pair[1], &message));
	} while (message.more);
	require(!input.len && message.type == type);
	for (enum tg_control_attr i = 0; i < TG_ATTRS; i++)
		require(!message.values[i].data == (i != attr));
	require(tg_str_equal(tg_buf_str(&message.values[attr]),
			     tg_buf_str(&all)));
	tg_control_message_free(&message);
	tg_buf_free(&all);
}

void fuzz(struct tg_str input)
{
	static int pair[2];

	if (!pair[1])
		require(!tg_control_pair(pair));
	send_raw(pair, input);
	send_value(pair, input);
}
