/* SPDX-License-Identifier: MIT */
#ifndef TG_JWT_H
#define TG_JWT_H

#include <openssl/types.h>

#include "base/buf.h"
#include "daemon/auth/config.h"

#define TG_JWT_MAX_KEYS 16

/* What tokens are checked against. It has no pointer into the configuration. */
struct tg_jwt_trust {
	EVP_PKEY *keys[TG_JWT_MAX_KEYS];
	unsigned int key_count; /* 0: no token is accepted */
	char *issuer;
	char *audience;
	char *user_claim;
};

/* Needs tg_jwt_trust_free() even if it fails. */
tg_must_check int tg_jwt_trust_load(struct tg_jwt_trust *trust,
				    const struct tg_auth_config *config,
				    struct tg_error *error);
void tg_jwt_trust_free(struct tg_jwt_trust *trust);

/*
 * Checks a token as of now_s, since 1970. Appends the user's name, and sets
 * *expires_s to when the token stops being good. Fails with -EPERM.
 */
tg_must_check int tg_jwt_verify(const struct tg_jwt_trust *trust,
				struct tg_str token, double now_s,
				struct tg_buf *user, double *expires_s,
				struct tg_error *error);

#endif /* TG_JWT_H */
