// SPDX-License-Identifier: GPL-2.0-only
#include <kselftest_harness.h>

#include "lib/dice.h"
#include "multicast/frame.h"

#define RECORDS 400
#define MAX_BODY 20000

static char noise[MAX_BODY + RECORDS];

static struct tg_record record_of(uint64_t seed, uint64_t number)
{
	uint64_t dice = seed * RECORDS + number;
	struct tg_record record = {
		{ noise + number, dice_scale(&dice, 2000) - 1 },
		{ noise + 1, dice_scale(&dice, 100) - 1 },
		{ noise + number, dice_scale(&dice, MAX_BODY) - 1 },
	};

	record.header_size = dice_below(&dice, record.body.len + 1);
	return record;
}

static bool records_equal(struct tg_record a, struct tg_record b)
{
	return tg_str_equal(a.subject, b.subject) &&
	       tg_str_equal(a.reply, b.reply) && tg_str_equal(a.body, b.body) &&
	       a.header_size == b.header_size;
}

/*
 * Whichever frames are lost, each record comes whole or is counted in its place,
 * and one is lost only if a lost frame had a part of it.
 */
TEST(each_record_comes_or_is_counted)
{
	uint64_t dice = 1;

	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (char)dice_roll(&dice);
	for (uint64_t seed = 0; seed < 300; seed++) {
		const uint64_t loss_percent = seed % 3 ? dice_scale(&dice, 90) :
							 0;
		struct tg_unpacker unpacker = { 0 };
		struct tg_packer packer = { 0 };
		uint64_t added = 0, next = 0;
		bool hit[RECORDS] = { 0 };

		while (next < RECORDS) {
			struct tg_record record;
			char frame[TG_FRAME_SIZE];
			uint64_t first;
			int64_t lost;
			size_t len;

			for (int i = 0;
			     added < RECORDS && i < 8 && dice_below(&dice, 2);
			     i++) {
				record = record_of(seed, added++);
				ASSERT_TRUE(tg_packer_add(&packer, &record));
			}
			first = packer.number - (packer.tail > 0);
			len = tg_packer_cut(&packer, frame);
			if (dice_below(&dice, 100) < loss_percent) {
				while (first < packer.number)
					hit[first++] = true;
				continue;
			}

			lost = tg_unpacker_feed(&unpacker,
						(struct tg_str){ frame, len });
			ASSERT_LE(0, lost);
			ASSERT_LE(next + lost, added);
			for (; lost; lost--)
				ASSERT_TRUE(hit[next++]);
			while (tg_unpacker_next(&unpacker, &record))
				ASSERT_TRUE(records_equal(
					record, record_of(seed, next++)));
		}
		tg_buf_free(&packer.queue);
		tg_buf_free(&unpacker.queue);
	}
}

#define HEAD(version, tail, number, offset) \
	"\0" version "\0" tail "\0\0\0\0\0\0\0" number "\0\0\0\0\0\0\0" offset
/* The subject a, no reply, and the body hbb, of which h is the headers. */
#define RECORD                     \
	"\0\1\0\0\0\0\0\1\0\0\0\3" \
	"ahbb"

TEST(the_format_is_version_1)
{
	const struct tg_record record = { TG_STR("a"), TG_STR(""),
					  TG_STR("hbb"), 1 };
	struct tg_packer packer = { 0 };
	char frame[TG_FRAME_SIZE];
	struct tg_str cut = { frame };

	ASSERT_TRUE(tg_packer_add(&packer, &record));
	cut.len = tg_packer_cut(&packer, frame);
	EXPECT_TRUE(
		tg_str_equal(cut, TG_STR(HEAD("\1", "\0", "\0", "\0") RECORD)));
	cut.len = tg_packer_cut(&packer, frame);
	EXPECT_TRUE(tg_str_equal(cut, TG_STR(HEAD("\1", "\0", "\1", "\20"))));
	tg_buf_free(&packer.queue);
}

TEST(what_cannot_come_next_is_refused)
{
	const struct tg_str first = TG_STR(HEAD("\1", "\0", "\0", "\0") RECORD);
	const struct tg_str bad[] = {
		first,
		TG_STR(""),
		TG_STR(HEAD("\2", "\0", "\1", "\20") RECORD),
		TG_STR(HEAD("\1", "\21", "\1", "\20") RECORD),
	};
	struct tg_unpacker unpacker = { 0 };
	struct tg_record record;

	EXPECT_EQ(0, tg_unpacker_feed(&unpacker, first));
	EXPECT_TRUE(tg_unpacker_next(&unpacker, &record));
	for (size_t i = 0; i < TG_ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-1, tg_unpacker_feed(&unpacker, bad[i]));

	/* A record of 4 GB is not waited for, but counted. */
	EXPECT_EQ(0,
		  tg_unpacker_feed(
			  &unpacker,
			  TG_STR(HEAD(
				  "\1", "\0", "\1",
				  "\20") "\0\1\0\0\0\0\0\0\377\377\377\377")));
	EXPECT_FALSE(tg_unpacker_next(&unpacker, &record));
	EXPECT_EQ(1, tg_unpacker_feed(&unpacker, TG_STR(HEAD("\1", "\0", "\2",
							     "\34") RECORD)));
	EXPECT_TRUE(tg_unpacker_next(&unpacker, &record));
	tg_buf_free(&unpacker.queue);
}

TEST_HARNESS_MAIN
