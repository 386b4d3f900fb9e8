/* SPDX-License-Identifier: MIT */
/* Services and grants in the catalog. Each call is a step of txn. */
#ifndef TG_REGISTRY_H
#define TG_REGISTRY_H

#include "daemon/service/catalog.h"
#include "daemon/service/service.h"

/* Fails txn with -ENOENT, and returns NULL, if there is no such service. */
struct tg_service *tg_registry_find(struct tg_txn *txn,
				    const struct tg_service_name *id);

/*
 * Appends to services those that pattern selects, in order. Its collection and
 * name may end in a star, and without a version it selects them all. If user
 * is not NULL, only those that user may call.
 */
void tg_registry_list(struct tg_txn *txn, const struct tg_service_name *pattern,
		      const char *user, struct tg_list *services);

/* True if user owns a version of the service, or has a grant. */
bool tg_registry_allows(struct tg_txn *txn, const struct tg_service_name *id,
			const char *user);

/* The first version becomes the default. Fails with -EEXIST. */
void tg_registry_add(struct tg_txn *txn, const struct tg_service *service);

enum tg_registry_change {
	TG_REGISTRY_UNCHANGED,
	TG_REGISTRY_UPDATED,
	TG_REGISTRY_CREATED,
};

/* The same, but a version that exists takes the new definition. */
enum tg_registry_change tg_registry_put(struct tg_txn *txn,
					const struct tg_service *service);

/*
 * The default version can only go last, and the grants go with it. A version
 * that is a star drops them all.
 */
void tg_registry_drop(struct tg_txn *txn, const struct tg_service_name *id);

void tg_registry_set_default(struct tg_txn *txn,
			     const struct tg_service_name *id);
void tg_registry_set_started(struct tg_txn *txn,
			     const struct tg_service_name *pattern,
			     bool started);

/* A grant covers all versions. To give it twice is harmless. */
void tg_registry_grant(struct tg_txn *txn, const struct tg_service_name *id,
		       struct tg_str user);
void tg_registry_revoke(struct tg_txn *txn, const struct tg_service_name *id,
			struct tg_str user);
void tg_registry_revoke_all(struct tg_txn *txn,
			    const struct tg_service_name *id);

/* Appends the users who have a grant to a JSON array. */
void tg_registry_grantees(struct tg_txn *txn, const struct tg_service_name *id,
			  struct tg_buf *out);

#endif /* TG_REGISTRY_H */
