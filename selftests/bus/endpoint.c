// SPDX-License-Identifier: GPL-2.0-only
#include <kselftest_harness.h>

#include "base/endpoint.h"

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

TEST_HARNESS_MAIN
