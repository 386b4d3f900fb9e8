/* SPDX-License-Identifier: MIT */
#ifndef TG_VERIFIER_H
#define TG_VERIFIER_H

#include "daemon/auth/jwt.h"
#include "daemon/auth/users.h"
#include "daemon/net/pool.h"

#define TG_DIGEST_SIZE 16
#define TG_MAX_CREDENTIALS 65536 /* in each cache */

enum tg_proof_kind {
	TG_PROOF_PASSWORD,    /* USER:PASSWORD */
	TG_PROOF_BASIC,	      /* the same in base64 */
	TG_PROOF_TOKEN,	      /* a JSON Web Token */
	TG_PROOF_CERTIFICATE, /* a name that TLS has verified */
};

/* The check of one proof, off the loop. It may take two lanes to finish. */
struct tg_check {
	/* Set by the caller. */
	enum tg_proof_kind kind;
	struct tg_buf proof;
	char digest[TG_DIGEST_SIZE]; /* stands for kind and proof */
	bool was_right;		     /* so strangers cannot delay the verdict */

	/* The outcome, unless next names the lane where it goes on. */
	struct tg_lane *next;
	int status;
	struct tg_error error;
	struct tg_user user;
	uint64_t expires_ns;

	bool by_pam;
};

/* Decides who callers are. All loops share it. */
struct tg_verifier {
	const struct tg_auth_config *config;
	struct tg_catalog *catalog;
	unsigned char key[TG_DIGEST_SIZE]; /* of the digests */
	struct tg_password_hash decoy;

	/*
	 * A password takes some 40 ms to check. Those that were right before
	 * have a lane of their own, and strangers get what CPU time is spare.
	 */
	struct tg_pool known_pool;
	struct tg_pool stranger_pool;
	struct tg_lane lookups; /* in the catalog, for callers who are known */
	struct tg_lane newcomers; /* the same for passwords that are new */
	struct tg_lane renewals;
	struct tg_lane pam_renewals; /* apart, since a module may be slow */
	struct tg_lane strangers;
	struct tg_lane new_tokens;

	pthread_mutex_t lock;
	struct tg_cache right;
	struct tg_cache wrong; /* apart, so that they cannot evict the right */
	uint64_t pam_ns;       /* that its latest refusal took */
	uint64_t hashes;       /* passwords checked in full */

	pthread_rwlock_t trust_lock;
	struct tg_jwt_trust trust;
	bool takes_tokens; /* to be read without that lock */
};

/* Takes over trust. */
void tg_verifier_init(struct tg_verifier *verifier,
		      const struct tg_auth_config *config,
		      struct tg_catalog *catalog,
		      const struct tg_jwt_trust *trust, unsigned int cpus);
void tg_verifier_destroy(struct tg_verifier *verifier);

/* Takes over trust, and has every token checked again. */
void tg_verifier_trust(struct tg_verifier *verifier,
		       const struct tg_jwt_trust *trust);

/* Where the first step of check belongs. */
struct tg_lane *tg_verifier_first_lane(struct tg_verifier *verifier,
				       const struct tg_check *check);

/*
 * Does the next step of check, and blocks. Failures are -EPERM, and -EAGAIN if
 * there is no telling.
 */
void tg_verifier_step(struct tg_verifier *verifier, struct tg_check *check);

#endif /* TG_VERIFIER_H */
