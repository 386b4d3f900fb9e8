/* SPDX-License-Identifier: MIT */
#ifndef TG_INSPECT_H
#define TG_INSPECT_H

#include "daemon/service/dispatch.h"
#include "daemon/service/registry.h"

/*
 * Asks databases what services would take and give, without running them. It
 * blocks, and has sessions of its own, so it always sees today's tables.
 */
struct tg_inspector {
	struct tg_dispatcher *dispatcher;
	struct tg_db_session **sessions; /* one for each target */
};

void tg_inspector_init(struct tg_inspector *inspector,
		       struct tg_dispatcher *dispatcher);
void tg_inspector_destroy(struct tg_inspector *inspector);

/* *package lasts until the next call. */
tg_must_check int tg_inspect(struct tg_inspector *inspector,
			     const struct tg_service *service,
			     const struct tg_package **package,
			     struct tg_error *error);

/* Gives a new service its defaults, and checks that it can run. */
tg_must_check int tg_inspect_new(struct tg_inspector *inspector,
				 struct tg_service *service,
				 struct tg_error *error);

/* Does that for one service, and adds it to the catalog. */
tg_must_check int tg_service_create(struct tg_dispatcher *dispatcher,
				    struct tg_catalog *catalog,
				    struct tg_service *service,
				    struct tg_error *error);

#endif /* TG_INSPECT_H */
