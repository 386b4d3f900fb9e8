// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: stalls SKIP_MS MEASURE_MS
 *
 * Prints "stalled MS": for how long the timers of this processor were more than
 * 10 ms late, in all. A virtual machine stands still when its host is busy, and
 * a default bucket makes up for no more than that.
 */
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"

#define NAP_US 4000
#define HARMLESS_NS (10 * TG_NS_PER_MS)

int main(int argc, char **argv)
{
	const struct sched_param first = { .sched_priority = 1 };
	uint64_t last_ns, end_ns, stalled_ns = 0;

	if (argc != 3)
		errx(2, "usage: stalls SKIP_MS MEASURE_MS");
	if (sched_setscheduler(0, SCHED_FIFO, &first))
		err(1, "cannot run ahead of other processes");
	usleep(strtoul(argv[1], NULL, 10) * 1000);

	last_ns = tg_now_ns();
	end_ns = last_ns + strtoul(argv[2], NULL, 10) * TG_NS_PER_MS;
	while (last_ns < end_ns) {
		const uint64_t due_ns = last_ns + NAP_US * TG_NS_PER_US;

		usleep(NAP_US);
		last_ns = tg_now_ns();
		if (last_ns > due_ns + HARMLESS_NS)
			stalled_ns += last_ns - due_ns - HARMLESS_NS;
	}
	printf("stalled %lu\n", (unsigned long)(stalled_ns / TG_NS_PER_MS));
	return 0;
}
