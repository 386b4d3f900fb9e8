/* SPDX-License-Identifier: MIT */
#ifndef TG_LIMIT_H
#define TG_LIMIT_H

#include "multicast/config.h"

/*
 * The kernel's bucket for what a gateway sends on its channel. Without Devices
 * there is none, and these calls do nothing.
 */
struct tg_limit {
	struct tg_datapath_config config;
	struct tg_datapath datapath;
};

/* Does all that needs privilege, and gives the class to owner. */
tg_must_check int tg_limit_open(struct tg_limit *limit,
				const struct tg_gms_config *config, uid_t owner,
				struct tg_error *error);

static inline bool tg_limit_exists(const struct tg_limit *limit)
{
	return limit->datapath.kernel;
}

/* Puts a new connection under it. */
tg_must_check int tg_limit_enrol(struct tg_limit *limit, int fd,
				 struct tg_error *error);

/* For this connection and later ones. */
tg_must_check int tg_limit_set(struct tg_limit *limit,
			       const struct tidegate_settings *bucket,
			       struct tg_error *error);

/* Obeys an administrator's request, for as long as the connection lasts. */
tg_must_check int tg_limit_override(struct tg_limit *limit, int fd,
				    struct tg_str text, struct tg_error *error);

#endif /* TG_LIMIT_H */
