// SPDX-License-Identifier: GPL-2.0-only
#include <kselftest_harness.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "libtidegate/control.h"

TEST(a_part_that_claims_more_than_it_has_is_refused)
{
	static const uint32_t lengths[] = { NLMSG_HDRLEN + 1, INT32_MAX,
					    1U << 31, UINT32_MAX };
	struct tg_control_message message = { 0 };
	int pair[2];

	ASSERT_EQ(0, tg_control_pair(pair));
	for (size_t i = 0; i < TG_ARRAY_SIZE(lengths); i++) {
		const struct nlmsghdr header = { lengths[i],
						 TG_CONTROL_STATUS };

		ASSERT_LT(0, send(pair[0], &header, sizeof(header), 0));
		EXPECT_EQ(-EPROTO, tg_control_receive(pair[1], &message));
	}
	tg_control_message_free(&message);
}

TEST_HARNESS_MAIN
