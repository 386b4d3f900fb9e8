// SPDX-License-Identifier: GPL-2.0-only
/*
 * A byte for the size of the pieces, a line with the JSON of a hub's greeting, and
 * what it sends then. Pieces deliver what the whole does, and a client can read that.
 */
#include <openssl/ssl.h>

#include "fuzz/lib/rig.h"

static void converse(const struct tg_json *info, struct tg_str input,
		     size_t most, struct tg_buf *heard)
{
	static const char *const options[] = { "leaf", "nats://u:p@hub", NULL };
	struct rig *rig = rig_open(options);
	struct tg_dial *dial = &rig->bus.uplink->dial;
	struct tg_error error;
	SSL *tls = NULL;

	if (!dial->ops->greeted(dial, info, &tls, &error) && !tls) {
		dial->ops->connected(dial, line_open(&rig->tested), NULL);
		rig_send(rig, &rig->tested, input, most);
	}
	SSL_free(tls);
	rig_close(rig, NULL, heard);
	require_readable(tg_buf_str(heard));
}

void fuzz(struct tg_str input)
{
	const size_t most = 1 + fuzz_byte(&input);
	struct tg_buf whole = { 0 }, split = { 0 };
	struct tg_error error;
	struct tg_json info;

	if (tg_json_parse(tg_str_cut(&input, '\n'), &info, &error) ||
	    info.type != TG_JSON_OBJECT)
		return;
	converse(&info, input, 0, &whole);
	converse(&info, input, most, &split);
	require(tg_str_equal(tg_buf_str(&whole), tg_buf_str(&split)));
	tg_buf_free(&whole);
	tg_buf_free(&split);
}
