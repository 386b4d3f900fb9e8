// SPDX-License-Identifier: GPL-2.0-only
/*
 * Parts, as frames from the network. All that the receiver says to its server is
 * whole messages on its own subjects. As records, the parts survive the packing.
 */
#include "base/subject.h"
#include "daemon/bus/protocol.h"
#include "fuzz/lib/fuzz.h"
#include "multicast/gms.h"

#define MAX_PAYLOAD 2000

static void require_harmless(struct tg_str said)
{
	while (said.len) {
		struct tg_op op;
		const size_t line = tg_op_parse(said, &op);

		require(line && op.verb <= TG_OP_HPUB);
		require(op.size <= MAX_PAYLOAD && op.size <= said.len - line);
		said = (struct tg_str){ said.data + line + op.size,
					said.len - line - op.size };
		require(tg_str_skip(&said, TG_STR("\r\n")));
		if (tg_str_equal(op.subject, TG_STR("_GMS.east.LOSS")))
			continue;
		require(op.header_size && !tg_subject_is_reserved(op.reply));
		require(tg_subject_is_valid(op.subject) &&
			tg_str_skip(&op.subject, TG_STR("a.")));
	}
}

static void receive(struct tg_str input)
{
	static struct tg_gms gms;
	struct tg_conn *conn = &gms.channel.conn;

	gms = (struct tg_gms){
		.config = { .group = (char *)"east",
			    .receive_subjects = (char *)"a.>",
			    .timeout_ns = TG_NS_PER_S },
		.channel = { .state = TG_CHANNEL_UP,
			     .max_payload = MAX_PAYLOAD,
			     .conn.loop = &gms.loop },
		.receiver.started = true,
		.ready = true,
	};
	tg_list_init(&gms.loop.deferred[TG_PHASE_FLUSH]);
	tg_deferred_init(&conn->service, NULL);
	tg_receiver_init(&gms);
	while (input.len) {
		const struct tg_str frame = fuzz_copy(fuzz_part(&input));

		tg_receiver_take(&gms.leg, 1, frame);
		fuzz_free(frame);
	}
	require_harmless(tg_buf_str(&conn->out));
	tg_receiver_free(&gms);
	tg_buf_free(&conn->out);
}

static void pack(struct tg_str input)
{
	struct tg_unpacker unpacker = { 0 };
	struct tg_packer packer = { 0 };
	struct tg_str rest = input;
	char frame[TG_FRAME_SIZE];
	struct tg_record record;

	while (rest.len) {
		record = (struct tg_record){ .body = fuzz_part(&rest) };
		require(tg_packer_add(&packer, &record));
	}
	while (tg_packer_backlog(&packer)) {
		const size_t len = tg_packer_cut(&packer, frame);

		require(!tg_unpacker_feed(&unpacker,
					  (struct tg_str){ frame, len }));
		while (tg_unpacker_next(&unpacker, &record))
			require(tg_str_equal(record.body, fuzz_part(&input)));
	}
	require(!input.len && unpacker.number == packer.number);
	tg_buf_free(&packer.queue);
	tg_buf_free(&unpacker.queue);
}

void fuzz(struct tg_str input)
{
	receive(input);
	pack(input);
}
