/* SPDX-License-Identifier: MIT */
#ifndef TG_GATE_H
#define TG_GATE_H

#include "daemon/auth/verifier.h"

struct tg_gate_stats {
	uint64_t logins;
	uint64_t misses;
	uint64_t refused;
	uint64_t entries;
};

/* One loop's cache of credentials, which holds keyed digests of them only. */
struct tg_gate {
	struct tg_verifier *verifier;
	struct tg_loop *loop;
	EVP_MAC_CTX *mac;
	uint64_t generation;
	struct tg_cache known;
	struct tg_cache pending; /* checks that equal proofs may join */
	struct tg_gate_stats stats;
};

struct tg_login {
	/* Set by the caller. status is 0, -EPERM or -EAGAIN. */
	void (*done)(struct tg_login *login, int status,
		     const struct tg_error *error);
	bool was_right; /* so strangers cannot delay the verdict */

	struct tg_identity identity; /* the outcome */
	struct tg_list link;
};

/* Needs tg_gate_destroy() even if it fails. */
tg_must_check int tg_gate_init(struct tg_gate *gate,
			       struct tg_verifier *verifier,
			       struct tg_loop *loop, struct tg_error *error);
void tg_gate_destroy(struct tg_gate *gate);

/* Calls login->done(), at once if the proof is known. It keeps no pointer to that. */
void tg_gate_login(struct tg_gate *gate, struct tg_login *login,
		   enum tg_proof_kind kind, struct tg_str proof);

#endif /* TG_GATE_H */
