// SPDX-License-Identifier: GPL-2.0-only
/*
 * A byte for the manner, one for the size of the pieces, and what another server
 * sends. Pieces deliver what the whole does, and no link is made without the secret.
 */
#include "fuzz/lib/rig.h"

enum manner {
	FRAMED, /* after the greeting, parts that are given their lengths */
	RAW,	/* after the greeting */
	STRANGER,
	MANNERS,
};

/* Of the server "BBBBBBBB", with a proof of the right length, and its advert. */
#define GREETING                                                             \
	"CONNECT {\"tidegate_link\":1,\"id\":4774451407313060418,\"proof\":" \
	"\"01234567890123456789012345678901234567890123\"}\r\n"              \
	"\1\50\0\0\0BBBBBBBB\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1\0b\0\0\0\0AAAAAAAA"

static bool has_secret;

int __real_CRYPTO_memcmp(const void *a, const void *b, size_t len);

int __wrap_CRYPTO_memcmp(const void *a, const void *b, size_t len)
{
	return has_secret ? 0 : __real_CRYPTO_memcmp(a, b, len);
}

static void add_frames(struct tg_buf *out, struct tg_str input)
{
	while (input.len) {
		struct tg_str part = fuzz_part(&input);

		if (part.len && (uint8_t)part.data[0] < TG_FRAME_TYPES) {
			tg_write_number(out, fuzz_byte(&part), 1);
			tg_write_number(out, part.len, 4);
		}
		tg_buf_add(out, part);
	}
}

static void converse(struct tg_str input, size_t most, struct tg_buf *heard)
{
	static const char *const options[] = { "link_secret", "tide", NULL };
	struct rig *rig = rig_open(options);
	struct line asker = { 0 };

	tg_link_accept(&rig->bus, line_open(&rig->tested));
	if (has_secret) {
		rig_send(rig, &rig->tested, TG_STR(GREETING), 0);
		require(rig->bus.mesh->reachable);
	}
	tg_peer_accept(&rig->bus, line_open(&asker), true);
	rig_send(rig, &asker, TG_STR("PUB $TG.POLL.clients r 0\r\n\r\n"), 0);
	rig_send(rig, &rig->tested, input, most);
	require(has_secret || !rig->bus.mesh->up);
	line_close(&asker, NULL);
	rig_close(rig, NULL, heard);
}

void fuzz(struct tg_str input)
{
	const enum manner manner = fuzz_byte(&input) % MANNERS;
	const size_t most = 1 + fuzz_byte(&input);
	struct tg_buf frames = { 0 }, whole = { 0 }, split = { 0 };

	has_secret = manner != STRANGER;
	if (manner == FRAMED) {
		add_frames(&frames, input);
		input = tg_buf_str(&frames);
	}
	converse(input, 0, &whole);
	converse(input, most, &split);
	require(tg_str_equal(tg_buf_str(&whole), tg_buf_str(&split)));
	tg_buf_free(&frames);
	tg_buf_free(&whole);
	tg_buf_free(&split);
}
