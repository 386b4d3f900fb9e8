// SPDX-License-Identifier: GPL-2.0-only
#include <kselftest_harness.h>

#include "base/buf.h"
#include "daemon/bus/outbox.h"
#include "lib/dice.h"

/* A message is a letter repeated, then a newline. A marked line is "!". */
static void add_message(struct tg_outbox *outbox, struct tg_store *store,
			uint64_t *seed, struct tg_buf *model)
{
	const size_t len = dice_scale(seed, TG_MAX_CLAIM - 1) + 1;
	const size_t head = dice_below(seed, 3) ? len : 1;
	char *text = tg_buf_reserve(model, len);
	struct tg_body *body;

	memset(text, 'a' + (int)dice_below(seed, 26), len);
	text[len - 1] = '\n';
	model->len += len;
	tg_outbox_commit(outbox, mempcpy(tg_outbox_claim(outbox, store, head),
					 text, head));
	if (head == len)
		return;
	body = tg_body_new(store, (struct tg_str){ text, len });
	if (!tg_outbox_share(outbox, store, body, head))
		abort();
	tg_body_put(store, body);
}

static void send_some(struct tg_outbox *outbox, struct tg_store *store,
		      size_t most, struct tg_buf *sent)
{
	const size_t before = sent->len;
	struct iovec vectors[4];
	const int count = tg_outbox_peek(outbox, vectors, 4);

	for (int i = 0; i < count; i++)
		tg_buf_add(sent, (struct tg_str){ vectors[i].iov_base,
						  vectors[i].iov_len });
	sent->len = TG_MIN(sent->len, before + most);
	tg_outbox_drop(outbox, store, sent->len - before);
}

TEST(messages_stay_whole_and_marks_only_move_ahead)
{
	struct tg_buf model = { 0 }, sent = { 0 };
	size_t due[1000], marks = 0, seen = 0, early = 0, at = 0;
	struct tg_outbox outbox = { 0 };
	struct tg_store store = { 0 };
	uint64_t seed = 1;

	while (marks < TG_ARRAY_SIZE(due)) {
		const uint64_t choice = dice_below(&seed, 10);

		if (choice < 5) {
			add_message(&outbox, &store, &seed, &model);
		} else if (choice < 9) {
			send_some(&outbox, &store, dice_scale(&seed, 1 << 18),
				  &sent);
		} else {
			tg_outbox_hurry(&outbox);
			ASSERT_TRUE(
				tg_outbox_mark(&outbox, &store, TG_STR("!")));
			due[marks++] = model.len;
		}
		ASSERT_EQ(model.len + marks, sent.len + outbox.pending);
	}
	while (outbox.pending)
		send_some(&outbox, &store, 1 << 20, &sent);

	for (size_t i = 0; i < sent.len; i++) {
		if (sent.data[i] != '!') {
			ASSERT_EQ(model.data[at], sent.data[i]);
			at++;
			continue;
		}
		ASSERT_TRUE(!at || model.data[at - 1] == '\n');
		ASSERT_LE(at, due[seen]);
		early += at < due[seen++];
		/* The newest always follows all that was queued before it. */
		ASSERT_TRUE(seen < marks || at == model.len);
	}
	EXPECT_LT(100, early);
	EXPECT_EQ(0, store.used);
	EXPECT_EQ(NULL, outbox.tail);
	tg_store_free(&store);
	tg_buf_free(&model);
	tg_buf_free(&sent);
}

TEST_HARNESS_MAIN
