// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: garble SEED COUNT
 *
 * Sends the module random requests, from the well-formed to the senseless, and
 * prints how many it accepted and refused. Each must get a verdict.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/dice.h"
#include "libtidegate/netlink.h"

static uint64_t dice;

static uint64_t any_number(void)
{
	switch (dice_below(&dice, 4)) {
	case 0:
		return dice_below(&dice, 12);
	case 1:
		return -dice_below(&dice, 3);
	default:
		return dice_scale(&dice, 1ULL << 42);
	}
}

static void put_noise(struct nlmsghdr *request, uint16_t type, size_t size)
{
	uint8_t bytes[64];

	for (size_t i = 0; i < size; i++)
		bytes[i] = dice_below(&dice, 3) ? 0 : dice_roll(&dice);
	mnl_attr_put(request, type, size, bytes);
}

static void put_settings(struct nlmsghdr *request)
{
	struct nlattr *nest = mnl_attr_nest_start(request, TIDEGATE_A_SETTINGS);

	for (uint64_t left = dice_below(&dice, 4); left; left--)
		mnl_attr_put_u64(request,
				 dice_below(&dice, __TIDEGATE_SET_COUNT),
				 any_number());
	mnl_attr_nest_end(request, nest);
}

static void put_attribute(struct nlmsghdr *request)
{
	static const char *const names[] = { "default", "rest", "client", "a",
					     "b",	"",	"\xff" };
	static const uint16_t numbers[] = { TIDEGATE_A_ID, TIDEGATE_A_ID,
					    TIDEGATE_A_FD, TIDEGATE_A_PID };
	static const uint16_t flags[] = { TIDEGATE_A_DEFAULTS,
					  TIDEGATE_A_REPLACE,
					  TIDEGATE_A_PENDING };
	const uint64_t which = dice_below(&dice, 14);

	if (which < 4)
		mnl_attr_put_strz(
			request, TIDEGATE_A_CLASS,
			names[dice_below(&dice, TG_ARRAY_SIZE(names))]);
	else if (which < 8)
		mnl_attr_put_u32(request, numbers[which - 4], any_number());
	else if (which < 11)
		put_settings(request);
	else if (which == 11)
		mnl_attr_put(request, flags[dice_below(&dice, 3)], 0, "");
	else if (which == 12)
		put_noise(request, TIDEGATE_A_MATCH,
			  sizeof(struct tidegate_match));
	else
		put_noise(request, dice_below(&dice, __TIDEGATE_A_COUNT + 2),
			  dice_below(&dice, 64));
}

static int send_one(struct tidegate *tg)
{
	struct nlmsghdr *request =
		tg_nl_request(tg, dice_below(&dice, __TIDEGATE_CMD_COUNT + 1));
	const uint32_t headers = request->nlmsg_len;

	for (uint64_t left = dice_below(&dice, 5); left; left--)
		put_attribute(request);
	if (request->nlmsg_len > headers && !dice_below(&dice, 8))
		tg->request[headers +
			    dice_below(&dice, request->nlmsg_len - headers)] =
			(char)dice_roll(&dice);
	return tg_nl_call(tg, NULL, NULL);
}

int main(int argc, char **argv)
{
	struct tidegate *tg = NULL;
	long count, refused = 0;

	if (argc != 3)
		errx(2, "usage: garble SEED COUNT");
	dice = strtoull(argv[1], NULL, 10);
	count = strtol(argv[2], NULL, 10);
	for (long i = 0; i < count; i++) {
		/* A new socket now and then ends the subscriptions. */
		if (i % 50 == 0) {
			tidegate_close(tg);
			if (tidegate_open(&tg))
				errx(1, "%s", tidegate_error());
		}
		refused += send_one(tg) != 0;
	}
	tidegate_close(tg);
	printf("accepted %ld\nrefused %ld\n", count - refused, refused);
	return 0;
}
