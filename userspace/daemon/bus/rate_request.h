/* SPDX-License-Identifier: MIT */
#ifndef TG_BUS_RATE_REQUEST_H
#define TG_BUS_RATE_REQUEST_H

#include "base/buf.h"
#include "daemon/bus/config.h"

/* With its group's name after it: where a gateway hears of such requests. */
#define TG_GATEWAY_RATE_PREFIX "$TG.GROUP."

/* SmartSockets' T_MT_ADMIN_SET_OUTBOUND_RATE_PARAMS, and its GRP form. */
struct tg_rate_request {
	struct tg_buf target;
	enum {
		TG_BY_NOTHING,
		TG_BY_ID,
		TG_BY_NAME,
		TG_BY_GROUP
	} by;
	uint64_t id;
	struct tidegate_settings settings;
};

/* request starts as all zeroes. Its target is to be freed even after a failure. */
tg_must_check int tg_rate_request_parse(struct tg_rate_request *request,
					struct tg_str text,
					struct tg_error *error);

#endif /* TG_BUS_RATE_REQUEST_H */
