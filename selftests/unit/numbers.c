// SPDX-License-Identifier: GPL-2.0-only
/* Numbers and quantities as text, against the C library and read back. */
#include <inttypes.h>
#include <kselftest_harness.h>
#include <math.h>

#include "base/number.h"
#include "base/units.h"

/* As often small as large. */
static uint64_t any_number(void)
{
	return ((uint64_t)mrand48() << 32 ^ (uint32_t)mrand48()) >>
	       lrand48() % 64;
}

TEST(integers_match_printf)
{
	srand48(1);
	for (int i = 0; i < 100000; i++) {
		const int64_t value = i ? (int64_t)(i % 2 ? any_number() :
							    -any_number()) :
					  INT64_MIN;
		char ours[TG_NUMBER_ROOM + 1], theirs[TG_NUMBER_ROOM];

		*tg_put_int(ours, value) = '\0';
		snprintf(theirs, sizeof(theirs), "%" PRId64, value);
		ASSERT_STREQ(ours, theirs);
	}
}

TEST(doubles_read_back)
{
	srand48(2);
	for (int i = 0; i < 300000; i++) {
		const uint64_t bits = any_number() << lrand48() % 16;
		char text[TG_NUMBER_ROOM + 1];
		double value = (double)bits / pow(10, i % 20);

		if (i % 3 == 0)
			memcpy(&value, &bits, sizeof(value));
		if (!isfinite(value))
			continue;
		*tg_put_double(text, value) = '\0';
		ASSERT_TRUE(strtod(text, NULL) == value)
		TH_LOG("%s is not %a", text, value);
	}
}

TEST(prices_come_out_as_they_were_written)
{
	for (int cents = -100001; cents < 100000; cents += 10) {
		char ours[TG_NUMBER_ROOM + 1], theirs[TG_NUMBER_ROOM];

		*tg_put_double(ours, cents / 100.0) = '\0';
		snprintf(theirs, sizeof(theirs), "%.2f", cents / 100.0);
		ASSERT_STREQ(ours, theirs);
	}
}

TEST(quantities_read_back)
{
	srand48(3);
	for (int i = 0; i < 30000; i++) {
		const uint64_t value = (any_number() >> 32) *
				       (i % 2 ? 1024 : 1000) *
				       (i % 3 ? 1 : 1000000);
		struct tg_error error;
		uint64_t rate = 1, size = 1, time = 1;

		ASSERT_EQ(tg_parse_rate(tg_format_rate(value).text, &rate,
					&error),
			  0);
		ASSERT_EQ(tg_parse_size(tg_format_size(value).text, &size,
					&error),
			  0);
		ASSERT_EQ(tg_parse_time(tg_format_time(value).text, &time,
					&error),
			  0);
		ASSERT_TRUE(rate == value && size == value && time == value);
	}
}

TEST(rates_as_people_write_them)
{
	static const struct {
		const char *text;
		int64_t rate; /* -1: refused */
	} cases[] = {
		{ "8000", 8000 },     { "1.5 MB/s", 1500000 },
		{ "64KiB/s", 65536 }, { "8Mbit", 1000000 },
		{ "OFF", 0 },	      { "0.0001", -1 },
		{ "1mbps", -1 },      { "1Mb/s", -1 },
		{ "1,5MB/s", -1 },    { "-1", -1 },
		{ "", -1 },	      { "99999999999GB/s", -1 },
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(cases); i++) {
		struct tg_error error;
		uint64_t rate;

		if (tg_parse_rate(cases[i].text, &rate, &error))
			rate = -1;
		EXPECT_EQ((int64_t)rate, cases[i].rate)
		TH_LOG("%s", cases[i].text);
	}
}

TEST_HARNESS_MAIN
