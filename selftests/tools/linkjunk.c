// SPDX-License-Identifier: GPL-2.0-only
/*
 * A linked server with a fault: it has the secret, and sends frames that are
 * right but for a few bytes, or that end early. It links again after each few.
 */
#include <err.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/base64.h"
#include "daemon/bus/frame.h"
#include "lib/dice.h"
#include "lib/wire.h"

#define FRAMES_A_LINK 8

struct junk {
	int fd;
	uint64_t id, far_id, number, dice;
};

static void shake_hands(struct junk *junk, const char *secret)
{
	static const char session[32];
	struct tg_buf text = { 0 }, proof = { 0 };
	unsigned char digest[EVP_MAX_MD_SIZE];
	char info[256] = "";
	const ssize_t len = recv(junk->fd, info, sizeof(info) - 1, 0);
	const char *id = strstr(info, "\"id\":");
	unsigned int digest_len;

	if (!id)
		errx(1, "no greeting");
	junk->far_id = strtoull(id + strlen("\"id\":"), NULL, 10);
	tg_buf_add(&text, tg_str_trim((struct tg_str){ info + strlen("INFO"),
						       len - strlen("INFO") }));
	tg_write_number(&text, junk->id, 8);
	tg_write_text(&text, TG_STR("n"));
	tg_buf_add(&text, (struct tg_str){ session, sizeof(session) });
	tg_buf_add_char(&text, 'D');
	HMAC(EVP_sha256(), secret, (int)strlen(secret),
	     (unsigned char *)text.data, text.len, digest, &digest_len);
	tg_base64_encode(&proof, (struct tg_str){ (char *)digest, digest_len });
	dprintf(junk->fd,
		"CONNECT {\"tidegate_link\":%d,\"id\":%ju,\"nonce\":\"n\",\"proof\":\"%s\"}\r\n",
		TG_LINK_VERSION, (uintmax_t)junk->id, tg_buf_cstr(&proof));
	wire_await(junk->fd, "proof");
	tg_buf_free(&text);
	tg_buf_free(&proof);
}

static void write_advert(struct junk *junk, struct tg_buf *out)
{
	tg_write_number(out, junk->id, 8);
	tg_write_number(out, junk->number + 1, 8);
	tg_write_number(out, dice_below(&junk->dice, 2), 8);
	tg_write_number(out, dice_below(&junk->dice, 3), 1);
	tg_write_text(out, TG_STR("junk"));
	tg_write_text(out, TG_STR(""));
	tg_write_text(out, TG_STR("default"));
	tg_write_number(out, junk->far_id, 8);
}

/* One stop for the server, and one that leads back to us. */
static void write_route(struct junk *junk, struct tg_buf *out)
{
	tg_write_number(out, junk->id, 8);
	tg_write_number(out, junk->far_id, 8);
	tg_write_number(out, junk->number += 1 + !dice_below(&junk->dice, 8),
			8);
	tg_write_number(out, 1, 1);
	tg_write_number(out, dice_below(&junk->dice, 2), 1);
	tg_write_number(out, junk->id, 8);
	tg_write_number(out, 0, 8);
	tg_write_number(out, 0, 2);
}

static void write_contents(struct junk *junk, enum tg_frame_type type,
			   struct tg_buf *out)
{
	if (type == TG_FRAME_MESSAGE) {
		tg_buf_add(
			out,
			TG_STR("\0\0\0\0\0\7\0default\3\0a.b\1\0r\13\0\0\0"));
		tg_write_number(out, junk->far_id, 8);
		tg_buf_add(out, TG_STR("\1\0qbody\r\n"));
	} else if (type == TG_FRAME_CHANGES || type == TG_FRAME_PAGE) {
		if (type == TG_FRAME_PAGE)
			tg_write_number(out, dice_below(&junk->dice, 4), 1);
		tg_write_number(out, 0, 1);
		tg_write_number(out, dice_below(&junk->dice, 4), 8);
		tg_buf_add(
			out,
			TG_STR("\1\0\0\0\0\0\7\0default\3\0a.*\1\0q\1\0n0123456789abcdef"));
	} else {
		tg_write_number(out, dice_below(&junk->dice, 3), 8);
		tg_buf_add(out, TG_STR("interest"));
	}
}

static void send_frame(struct junk *junk, enum tg_frame_type type, bool spoil)
{
	struct tg_buf out = { 0 };

	tg_write_number(&out, type, TG_FRAME_HEAD);
	if (type == TG_FRAME_ADVERT) {
		write_advert(junk, &out);
	} else {
		write_route(junk, &out);
		write_contents(junk, type, &out);
	}
	if (spoil && dice_below(&junk->dice, 2))
		out.len = TG_FRAME_HEAD +
			  dice_below(&junk->dice, out.len - TG_FRAME_HEAD);
	else if (spoil)
		out.data[dice_below(&junk->dice, out.len)] =
			(char)dice_scale(&junk->dice, 256);
	tg_put_number(out.data + 1, out.len - TG_FRAME_HEAD, 4);
	send(junk->fd, out.data, out.len, MSG_NOSIGNAL);
	tg_buf_free(&out);
}

int main(int argc, char **argv)
{
	struct junk junk = { .dice = 1 };
	char scratch[4096];

	if (argc != 4)
		errx(2, "usage: linkjunk PORT SECRET LINKS");
	for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
		junk.id++;
		junk.fd = wire_dial(strtol(argv[1], NULL, 10));
		shake_hands(&junk, argv[2]);
		send_frame(&junk, TG_FRAME_ADVERT, false);
		for (int i = 0; i < FRAMES_A_LINK; i++)
			send_frame(&junk,
				   dice_below(&junk.dice, TG_FRAME_TYPES),
				   !dice_below(&junk.dice, 3));
		shutdown(junk.fd, SHUT_WR);
		while (recv(junk.fd, scratch, sizeof(scratch), 0) > 0)
			;
		close(junk.fd);
	}
	return 0;
}
