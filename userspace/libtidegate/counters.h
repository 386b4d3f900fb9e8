/* SPDX-License-Identifier: MIT */
/* The kernel's counters, for our own programs. */
#ifndef TG_LIB_COUNTERS_H
#define TG_LIB_COUNTERS_H

#include <stdint.h>

#include "uapi/tidegate.h"

static const char *const tg_counter_names[__TIDEGATE_COUNT_COUNT] = {
	[TIDEGATE_COUNT_CREATED] = "created",
	[TIDEGATE_COUNT_EXPIRED] = "expired",
	[TIDEGATE_COUNT_OVERFLOWED] = "overflowed",
	[TIDEGATE_COUNT_CLOSED] = "closed",
	[TIDEGATE_COUNT_RESET] = "reset",
	[TIDEGATE_COUNT_CLOSE_FAILED] = "close_failed",
	[TIDEGATE_COUNT_EVICTED] = "evicted",
	[TIDEGATE_COUNT_EVENTS_LOST] = "events_lost",
	[TIDEGATE_COUNT_DETACHED] = "detached",
};

static const char *const tg_xstat_names[__TIDEGATE_XSTAT_COUNT] = {
	[TIDEGATE_XSTAT_WAITING] = "waiting",
	[TIDEGATE_XSTAT_MEMORY] = "memory_used",
	[TIDEGATE_XSTAT_PIECES] = "pieces",
	[TIDEGATE_XSTAT_DEBTS] = "debts",
	[TIDEGATE_XSTAT_ACKS_AHEAD] = "acks_ahead",
	[TIDEGATE_XSTAT_TABLE_FULL] = "table_full",
	[TIDEGATE_XSTAT_STRAYS] = "strays",
	[TIDEGATE_XSTAT_NO_MEMORY] = "no_memory",
	[TIDEGATE_XSTAT_DROP_LIMIT] = "drop_limit",
	[TIDEGATE_XSTAT_DROP_FLOW] = "drop_flow",
	[TIDEGATE_XSTAT_DROP_MEMORY] = "drop_memory",
	[TIDEGATE_XSTAT_DROP_FILTER] = "drop_filter",
	[TIDEGATE_XSTAT_DROP_ABORTED] = "drop_aborted",
	[TIDEGATE_XSTAT_PREFETCHED] = "prefetched",
};

/* Adds up the xstats of the namespace's qdiscs. Fails as the library does. */
int tg_xstats_sum(uint64_t sums[__TIDEGATE_XSTAT_COUNT]);

#endif /* TG_LIB_COUNTERS_H */
