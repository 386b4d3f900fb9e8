// SPDX-License-Identifier: MIT
#include <openssl/evp.h>
#include <stdlib.h>

#include "daemon/auth/gate.h"

struct tg_credential {
	struct tg_cache_entry entry;
	char digest[TG_DIGEST_SIZE];
	uint64_t expires_ms;
	struct tg_identity identity;
};

struct tg_pending {
	struct tg_cache_entry entry;
	struct tg_job job;
	struct tg_gate *gate;
	struct tg_list logins;
	bool current; /* the catalog has not been seen to change since */
	struct tg_check check;
};

static void tg_credential_release(struct tg_cache_entry *entry)
{
	free(tg_container_of(entry, struct tg_credential, entry));
}

static void tg_pending_release(struct tg_cache_entry *entry)
{
	tg_container_of(entry, struct tg_pending, entry)->current = false;
}

int tg_gate_init(struct tg_gate *gate, struct tg_verifier *verifier,
		 struct tg_loop *loop, struct tg_error *error)
{
	EVP_MAC *siphash = EVP_MAC_fetch(NULL, "SIPHASH", NULL);

	*gate = (struct tg_gate){ verifier, loop,
				  siphash ? EVP_MAC_CTX_new(siphash) : NULL };
	EVP_MAC_free(siphash);
	tg_cache_init(&gate->known, TG_MAX_CREDENTIALS, tg_credential_release);
	tg_cache_init(&gate->pending, SIZE_MAX, tg_pending_release);
	if (!gate->mac || !EVP_MAC_init(gate->mac, verifier->key,
					sizeof(verifier->key), NULL))
		return tg_fail(error, -ENOSYS, "OpenSSL offers no SipHash");
	return 0;
}

void tg_gate_destroy(struct tg_gate *gate)
{
	tg_cache_clear(&gate->known);
	tg_cache_clear(&gate->pending);
	EVP_MAC_CTX_free(gate->mac);
}

static void tg_gate_digest(struct tg_gate *gate, enum tg_proof_kind kind,
			   struct tg_str proof, char *digest)
{
	size_t len;

	/* None of these can fail once the key is set; a blank would be fatal. */
	if (!EVP_MAC_init(gate->mac, NULL, 0, NULL) ||
	    !EVP_MAC_update(gate->mac, (const unsigned char *)proof.data,
			    proof.len) ||
	    !EVP_MAC_final(gate->mac, (unsigned char *)digest, &len,
			   TG_DIGEST_SIZE))
		abort();
	digest[0] = (char)kind;
}

static void tg_gate_remember(struct tg_gate *gate, const struct tg_check *check)
{
	struct tg_credential *credential = tg_zalloc(sizeof(*credential));

	memcpy(credential->digest, check->digest, TG_DIGEST_SIZE);
	credential->entry.key = (struct tg_str){ credential->digest,
						 TG_DIGEST_SIZE };
	credential->entry.cost = 1;
	credential->expires_ms = check->expires_ns / TG_NS_PER_MS;
	credential->identity = check->user.identity;
	tg_cache_add(&gate->known, &credential->entry);
	tg_cache_trim(&gate->known);
	TG_WRITE_ONCE(gate->stats.entries, gate->known.cost);
}

static void tg_pending_conclude(struct tg_pending *pending)
{
	struct tg_check *check = &pending->check;
	struct tg_gate *gate = pending->gate;
	struct tg_list *link;

	if (pending->current) {
		tg_cache_evict(&gate->pending, &pending->entry);
		if (!check->status)
			tg_gate_remember(gate, check);
	}
	while ((link = tg_list_pop(&pending->logins))) {
		struct tg_login *login = tg_container_of(link, struct tg_login,
							 link);

		if (check->status)
			TG_COUNT(gate->stats.refused, 1);
		else
			login->identity = check->user.identity;
		login->done(login, check->status, &check->error);
	}
	if (check->proof.data)
		explicit_bzero(check->proof.data, check->proof.len);
	tg_buf_free(&check->proof);
	free(pending);
}

static void tg_pending_work(struct tg_job *job)
{
	struct tg_pending *pending = tg_container_of(job, struct tg_pending,
						     job);

	tg_verifier_step(pending->gate->verifier, &pending->check);
}

static void tg_pending_returned(struct tg_job *job)
{
	struct tg_pending *pending = tg_container_of(job, struct tg_pending,
						     job);

	if (pending->check.next)
		tg_lane_submit(pending->check.next, job);
	else
		tg_pending_conclude(pending);
}

static struct tg_pending *tg_gate_check(struct tg_gate *gate, struct tg_str key,
					enum tg_proof_kind kind,
					struct tg_str proof, bool was_right)
{
	struct tg_cache_entry *entry = tg_cache_find(&gate->pending, key);
	struct tg_pending *pending;

	if (entry)
		return tg_container_of(entry, struct tg_pending, entry);

	pending = tg_zalloc(sizeof(*pending));
	pending->gate = gate;
	pending->current = true;
	tg_list_init(&pending->logins);
	pending->check.kind = kind;
	pending->check.was_right = was_right;
	tg_buf_add(&pending->check.proof, proof);
	memcpy(pending->check.digest, key.data, key.len);
	pending->entry.key = (struct tg_str){ pending->check.digest, key.len };
	tg_cache_add(&gate->pending, &pending->entry);

	pending->job = (struct tg_job){ .loop = gate->loop,
					.work = tg_pending_work,
					.done = tg_pending_returned };
	tg_lane_submit(tg_verifier_first_lane(gate->verifier, &pending->check),
		       &pending->job);
	return pending;
}

void tg_gate_login(struct tg_gate *gate, struct tg_login *login,
		   enum tg_proof_kind kind, struct tg_str proof)
{
	const uint64_t generation =
		tg_catalog_generation(gate->verifier->catalog);
	char digest[TG_DIGEST_SIZE];
	const struct tg_str key = { digest, sizeof(digest) };
	const struct tg_cache_entry *entry;
	struct tg_pending *pending;

	if (generation != gate->generation) {
		tg_cache_clear(&gate->known);
		tg_cache_clear(&gate->pending);
		gate->generation = generation;
	}
	TG_COUNT(gate->stats.logins, 1);
	tg_gate_digest(gate, kind, proof, digest);

	entry = tg_cache_find(&gate->known, key);
	if (entry) {
		const struct tg_credential *credential =
			tg_container_of(entry, struct tg_credential, entry);

		if (tg_loop_now_ms(gate->loop) < credential->expires_ms) {
			login->identity = credential->identity;
			login->done(login, 0, NULL);
			return;
		}
	}
	TG_COUNT(gate->stats.misses, 1);
	pending = tg_gate_check(gate, key, kind, proof, login->was_right);
	tg_list_append(&pending->logins, &login->link);
}
