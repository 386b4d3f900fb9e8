// SPDX-License-Identifier: MIT
#include "base/util.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

uint64_t tg_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * TG_NS_PER_S + (uint64_t)now.tv_nsec;
}

void *tg_zalloc(size_t size)
{
	void *memory = calloc(1, size ? size : 1);

	if (!memory) {
		fputs("out of memory\n", stderr);
		abort();
	}
	return memory;
}
