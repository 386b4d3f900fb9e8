// SPDX-License-Identifier: GPL-2.0-only
#include <kselftest_harness.h>

#include "daemon/bus/link_names.h"

/* A hub names its nodes in JSON, which can spell one. */
TEST(no_part_of_a_name_may_have_a_nul)
{
	struct tg_endpoint endpoint;

	ASSERT_TRUE(tg_endpoint_parse(TG_STR("hub:74"), 1, &endpoint));
	EXPECT_STREQ("hub:74", endpoint.text);
	EXPECT_FALSE(tg_endpoint_parse(TG_STR("\0hub:74"), 1, &endpoint));
	EXPECT_FALSE(tg_endpoint_parse(TG_STR("hub\0x:74"), 1, &endpoint));
	EXPECT_FALSE(tg_endpoint_parse(TG_STR("hub:74\0x"), 1, &endpoint));
}

TEST(a_host_may_have_the_name_of_a_protocol)
{
	static const struct {
		const char *given, *as_link, *as_hub; /* "": refused */
	} cases[] = {
		{ "nats", "nats:6222", "nats:7422" },
		{ "nats:74", "nats:74", "nats:74" },
		{ "nats://nats", "nats:6222", "nats:7422" },
		{ "nats://nats:74", "nats:74", "nats:74" },
		{ "NATS://local:74", "local:74", "local:74" },
		{ "tls://tcp:74", "", "tcp:74" },
		{ "nats:secret@hub", "", "hub:7422" },
		{ "tcp:nats:74", "nats:74", "" },
		{ "local:_node:74", "127.0.0.1:74", "" },
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(cases); i++) {
		const struct tg_str given = tg_str(cases[i].given);
		struct tg_endpoint link;
		struct tg_hub_url hub;

		if (!tg_link_name_parse(given, &link))
			link.text[0] = '\0';
		if (!tg_hub_url_parse(given, &hub))
			hub.endpoint.text[0] = '\0';
		EXPECT_STREQ(cases[i].as_link, link.text);
		EXPECT_STREQ(cases[i].as_hub, hub.endpoint.text);
	}
}

TEST_HARNESS_MAIN
