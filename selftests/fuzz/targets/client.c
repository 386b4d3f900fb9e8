// SPDX-License-Identifier: GPL-2.0-only
/*
 * A byte for who the client is, one for the size of the pieces, and what it sends.
 * Pieces give what the whole gives, every client can read what it is sent, and a
 * stranger reaches no one.
 */
#include "fuzz/lib/rig.h"

enum role {
	STRANGER,
	ANONYMOUS,
	ADMINISTRATOR,
	ROLES
};

static void converse(enum role role, struct tg_str input, size_t most,
		     struct tg_buf *heard)
{
	const char *const options[] = { "anonymous",
					role == ANONYMOUS ? "yes" : "no",
					"max_payload", "9000", NULL };
	struct rig *rig = rig_open(options);

	tg_peer_accept(&rig->bus, line_open(&rig->tested),
		       role == ADMINISTRATOR);
	rig_send(rig, &rig->tested, input, most);
	require(role != STRANGER || rig->logged_in ||
		(!rig->witness.heard.len && rig->bus.stats.subscriptions == 2));
	rig_close(rig, heard, heard);
	require_readable(tg_buf_str(heard));
}

void fuzz(struct tg_str input)
{
	const enum role role = fuzz_byte(&input) % ROLES;
	const size_t most = 1 + fuzz_byte(&input);
	struct tg_buf whole = { 0 }, split = { 0 };

	converse(role, input, 0, &whole);
	/* Reports have times and the sizes of buffers. */
	if (role != ADMINISTRATOR) {
		converse(role, input, most, &split);
		require(tg_str_equal(tg_buf_str(&whole), tg_buf_str(&split)));
	}
	tg_buf_free(&whole);
	tg_buf_free(&split);
}
