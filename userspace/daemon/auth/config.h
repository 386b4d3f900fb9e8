/* SPDX-License-Identifier: MIT */
#ifndef TG_AUTH_CONFIG_H
#define TG_AUTH_CONFIG_H

#include "base/option.h"

/* [auth] */
struct tg_auth_config {
	uint64_t credential_cache_ns;
	uint64_t authorization_cache; /* bytes, for all loops together */
	char *pam_service;	      /* empty: no PAM */
	char *pam_folder;	      /* empty: the system's */
	char *jwt_keys;		      /* a file of public keys */
	char *jwt_secret;
	char *jwt_issuer;
	char *jwt_audience;
	char *jwt_user_claim;
};

extern const struct tg_option tg_auth_options[];

#endif /* TG_AUTH_CONFIG_H */
