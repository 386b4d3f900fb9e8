/* SPDX-License-Identifier: MIT */
/* What the daemon shows of itself over HTTP. */
#ifndef TG_MONITOR_H
#define TG_MONITOR_H

#include "daemon/rest/server.h"

/* Their context is the gateway. */
extern const struct tg_page tg_monitor_pages[];

/* Appends the figures of tg_gateway_stats() in Prometheus's text format. */
void tg_metrics_write(const struct tg_json *stats, struct tg_buf *out);

#endif /* TG_MONITOR_H */
