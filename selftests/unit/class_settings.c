// SPDX-License-Identifier: GPL-2.0-only
#include <kselftest_harness.h>

#include "base/util.h"
#include "libtidegate/tidegate.h"

TEST(values_parse_and_read_back)
{
	static const struct {
		const char *name, *text;
		enum tidegate_setting setting;
		uint64_t value;
	} cases[] = {
		{ "rate", "1.5MB/s", TIDEGATE_SET_RATE, 1500000 },
		{ "rate", "400gbit", TIDEGATE_SET_RATE, 50000000000 },
		{ "rate", "off", TIDEGATE_SET_RATE, 0 },
		{ "max-tokens", "64KiB", TIDEGATE_SET_MAX_TOKENS, 65536 },
		{ "max_tokens", "auto", TIDEGATE_SET_MAX_TOKENS, 0 },
		{ "max_tokens", "Unlimited", TIDEGATE_SET_MAX_TOKENS, ~0ULL },
		{ "burst_interval", "5us", TIDEGATE_SET_BURST_INTERVAL, 5000 },
		{ "max-buffer", "1MB", TIDEGATE_SET_MAX_BUFFER, 1000000 },
		{ "on-overflow", "reset", TIDEGATE_SET_ON_OVERFLOW, 1 },
		{ "retention", "15", TIDEGATE_SET_RETENTION, 15000000000 },
		{ "on-expiry", "notify", TIDEGATE_SET_ON_EXPIRY, 0 },
		{ "owner", "root", TIDEGATE_SET_OWNER, 0 },
		{ "owner", "54321", TIDEGATE_SET_OWNER, 54321 },
		{ "owner", "none", TIDEGATE_SET_OWNER, TIDEGATE_NO_OWNER },
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(cases); i++) {
		struct tidegate_settings first = { 0 }, second = { 0 };
		const enum tidegate_setting setting = cases[i].setting;
		char text[64];

		ASSERT_EQ(0, tidegate_settings_parse(&first, cases[i].name,
						     cases[i].text));
		EXPECT_EQ(1U << setting, first.given);
		EXPECT_EQ(cases[i].value, first.value[setting]);

		tidegate_setting_format(setting, cases[i].value, text,
					sizeof(text));
		ASSERT_EQ(0, tidegate_settings_parse(&second, cases[i].name,
						     text));
		EXPECT_EQ(cases[i].value, second.value[setting]);
	}
}

TEST(refusals_name_the_cause)
{
	static const struct {
		const char *name, *text, *cause;
	} cases[] = {
		{ "max-token", "1KB", "the nearest is max-tokens" },
		{ "rate", "10mbps", "bits or bytes" },
		{ "rate", "2000GB/s", "more than the most, 1000GB/s" },
		{ "max-tokens", "0", "auto or unlimited" },
		{ "retention", "1ms", "less than the least, 100ms" },
		{ "on-expiry", "reset", "neither notify nor close" },
		{ "owner", "no such user", "there is no user" },
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(cases); i++) {
		struct tidegate_settings settings = { 0 };

		EXPECT_GT(0, tidegate_settings_parse(&settings, cases[i].name,
						     cases[i].text));
		EXPECT_EQ(0, settings.given);
		EXPECT_NE(NULL, strstr(tidegate_error(), cases[i].cause));
	}
}

TEST_HARNESS_MAIN
