// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/base64.h"
#include "daemon/auth/pam.h"
#include "daemon/auth/verifier.h"

#define TG_STRANGER_NICENESS 10
#define TG_THREAD_IDLE_NS (60 * TG_NS_PER_S)
#define TG_WRONG_MEMORY_NS (2 * TG_NS_PER_S)
/* With PAM, every refusal takes as long as PAM's latest, within these. */
#define TG_MIN_REFUSAL_NS (250 * TG_NS_PER_MS)
#define TG_MAX_REFUSAL_NS (5 * TG_NS_PER_S)
#define TG_MAX_STRANGERS 256 /* some ten seconds of hashing */

#define TG_AT(member) offsetof(struct tg_auth_config, member)

const struct tg_option tg_auth_options[] = {
	{ "credential_cache", TG_OPTION_TIME, TG_AT(credential_cache_ns), "3m",
	  .live = true },
	{ "authorization_cache", TG_OPTION_SIZE, TG_AT(authorization_cache),
	  "10MiB" },
	{ "pam_service", TG_OPTION_TEXT, TG_AT(pam_service), "" },
	{ "pam_folder", TG_OPTION_TEXT, TG_AT(pam_folder), "" },
	{ "jwt_keys", TG_OPTION_TEXT, TG_AT(jwt_keys), "" },
	{ "jwt_secret", TG_OPTION_TEXT, TG_AT(jwt_secret), "" },
	{ "jwt_issuer", TG_OPTION_TEXT, TG_AT(jwt_issuer), "" },
	{ "jwt_audience", TG_OPTION_TEXT, TG_AT(jwt_audience), "" },
	{ "jwt_user_claim", TG_OPTION_TEXT, TG_AT(jwt_user_claim), "sub" },
	{ 0 },
};

/*
 * What a password came to, against the hash that was stored then. It outlasts
 * changes to the catalog, so that one of those costs no one a new hashing.
 */
struct tg_verdict {
	struct tg_cache_entry entry;
	char digest[TG_DIGEST_SIZE];
	uint64_t made_ns;
	uint64_t expires_ns;
	char against[];
};

static void tg_verdict_release(struct tg_cache_entry *entry)
{
	free(tg_container_of(entry, struct tg_verdict, entry));
}

/* When the verdict expires or expired; 0 if there is none. */
static uint64_t tg_verdict_find(struct tg_verifier *verifier,
				struct tg_cache *cache,
				const struct tg_check *check)
{
	/* A reload may have shortened it. */
	const uint64_t life_ns =
		TG_READ_ONCE(verifier->config->credential_cache_ns);
	const struct tg_cache_entry *entry;
	uint64_t expires_ns = 0;

	pthread_mutex_lock(&verifier->lock);
	entry = tg_cache_find(cache,
			      (struct tg_str){ check->digest, TG_DIGEST_SIZE });
	if (entry) {
		const struct tg_verdict *verdict =
			tg_container_of(entry, struct tg_verdict, entry);

		if (strcmp(verdict->against, check->user.password.text) == 0)
			expires_ns = TG_MIN(verdict->expires_ns,
					    verdict->made_ns + life_ns);
	}
	pthread_mutex_unlock(&verifier->lock);
	return expires_ns;
}

static void tg_verdict_record(struct tg_verifier *verifier,
			      const struct tg_check *check, bool right)
{
	const size_t size = strlen(check->user.password.text) + 1;
	struct tg_verdict *verdict = tg_zalloc(sizeof(*verdict) + size);
	struct tg_cache *cache = right ? &verifier->right : &verifier->wrong;
	struct tg_cache_entry *old;

	memcpy(verdict->digest, check->digest, TG_DIGEST_SIZE);
	memcpy(verdict->against, check->user.password.text, size);
	verdict->entry.key = (struct tg_str){ verdict->digest, TG_DIGEST_SIZE };
	verdict->entry.cost = 1;
	verdict->made_ns = tg_now_ns();
	verdict->expires_ns = right ? check->expires_ns :
				      verdict->made_ns + TG_WRONG_MEMORY_NS;

	pthread_mutex_lock(&verifier->lock);
	old = tg_cache_find(&verifier->right, verdict->entry.key);
	if (old)
		tg_cache_evict(&verifier->right, old);
	tg_cache_add(cache, &verdict->entry);
	tg_cache_trim(cache);
	TG_COUNT(verifier->hashes, check->kind != TG_PROOF_TOKEN);
	pthread_mutex_unlock(&verifier->lock);
}

static int tg_check_refuse(struct tg_check *check)
{
	return tg_fail(&check->error, -EPERM,
		       "the user name or the password is wrong");
}

/* Answers from an earlier verdict, or chooses the lane that will. */
static int tg_check_recall(struct tg_verifier *verifier, struct tg_check *check)
{
	const uint64_t right_ns = tg_verdict_find(verifier, &verifier->right,
						  check);
	const uint64_t now_ns = tg_now_ns();

	check->next = NULL;
	if (right_ns > now_ns) {
		check->expires_ns = right_ns;
		return 0;
	}
	if (tg_verdict_find(verifier, &verifier->wrong, check) > now_ns)
		return tg_check_refuse(check);
	check->was_right |= right_ns;
	if (!check->was_right)
		check->next = &verifier->strangers;
	else
		check->next = check->by_pam ? &verifier->pam_renewals :
					      &verifier->renewals;
	return 0;
}

/* So that the time does not tell PAM's users from the others. */
static void tg_check_pad_refusal(struct tg_verifier *verifier,
				 const struct tg_check *check,
				 uint64_t spent_ns)
{
	uint64_t due_ns;

	if (check->by_pam)
		TG_WRITE_ONCE(verifier->pam_ns,
			      TG_MIN(spent_ns, TG_MAX_REFUSAL_NS));
	due_ns = TG_MAX(TG_READ_ONCE(verifier->pam_ns), TG_MIN_REFUSAL_NS);
	if (spent_ns < due_ns)
		usleep((due_ns - spent_ns) / TG_NS_PER_US);
}

static int tg_check_hash(struct tg_verifier *verifier, struct tg_check *check)
{
	const char *password = strchr(tg_buf_cstr(&check->proof), ':') + 1;
	const struct tg_auth_config *config = verifier->config;
	const uint64_t start_ns = tg_now_ns();
	int err = tg_check_recall(verifier, check);

	/* Another loop may have asked the same while this one waited. */
	if (!check->next)
		return err;
	check->next = NULL;

	err = check->by_pam ?
		      tg_pam_check(config, check->user.identity.name,
				   password) :
		      tg_password_check(password, &check->user.password);
	check->expires_ns = tg_now_ns() +
			    TG_READ_ONCE(config->credential_cache_ns);
	/* A stranger must not learn that only some users cannot be checked. */
	if (err == -EAGAIN && (check->was_right || !check->by_pam))
		return tg_fail(&check->error, err,
			       "the password cannot be checked just now");
	if (err && config->pam_service[0])
		tg_check_pad_refusal(verifier, check, tg_now_ns() - start_ns);
	tg_verdict_record(verifier, check, !err);
	return err ? tg_check_refuse(check) : 0;
}

static bool tg_check_decode(struct tg_check *check)
{
	struct tg_buf plain = { 0 };
	const bool good = tg_base64_decode(&plain, tg_buf_str(&check->proof));

	if (check->proof.data)
		explicit_bzero(check->proof.data, check->proof.len);
	tg_buf_free(&check->proof);
	check->proof = plain;
	return good;
}

static int tg_check_password(struct tg_verifier *verifier,
			     struct tg_check *check)
{
	const char *text, *colon;
	int err;

	if (check->kind == TG_PROOF_BASIC && !tg_check_decode(check))
		return tg_fail(&check->error, -EPERM,
			       "the Basic credentials are not in base64");
	text = tg_buf_cstr(&check->proof);
	colon = strchr(text, ':');
	if (!colon || strlen(text) != check->proof.len)
		return tg_fail(&check->error, -EPERM,
			       "the credentials are not USER:PASSWORD");

	err = tg_user_find(verifier->catalog,
			   (struct tg_str){ text, colon - text }, &check->user,
			   &check->error);
	if (err && err != -ENOENT)
		return err;
	/* One who does not exist takes the same steps as one who does. */
	if (!check->user.password.text[0]) {
		check->by_pam = !err && verifier->config->pam_service[0];
		if (!check->by_pam)
			check->user.password = verifier->decoy;
	}
	err = tg_check_recall(verifier, check);
	if (check->next != &verifier->strangers ||
	    tg_lane_queued(check->next) < TG_MAX_STRANGERS)
		return err;
	check->next = NULL;
	return tg_fail(&check->error, -EAGAIN,
		       "too many new passwords wait to be checked");
}

/* For one whom an issuer vouches for, and who may know the reason. */
static int tg_check_name(struct tg_verifier *verifier, struct tg_check *check,
			 struct tg_str name)
{
	const int err = tg_user_find(verifier->catalog, name, &check->user,
				     &check->error);

	check->expires_ns = tg_now_ns() +
			    TG_READ_ONCE(verifier->config->credential_cache_ns);
	return err == -ENOENT ? -EPERM : err;
}

static int tg_check_token(struct tg_verifier *verifier, struct tg_check *check)
{
	const uint64_t now_ns = tg_now_ns();
	struct tg_buf name = { 0 };
	double now_s, expires_s;
	struct timespec now;
	int err;

	clock_gettime(CLOCK_REALTIME, &now);
	now_s = (double)now.tv_sec + (double)now.tv_nsec / TG_NS_PER_S;
	pthread_rwlock_rdlock(&verifier->trust_lock);
	err = tg_jwt_verify(&verifier->trust, tg_buf_str(&check->proof), now_s,
			    &name, &expires_s, &check->error);
	pthread_rwlock_unlock(&verifier->trust_lock);

	if (!err)
		err = tg_check_name(verifier, check, tg_buf_str(&name));
	if (!err) {
		const double left_ns = (expires_s - now_s) * TG_NS_PER_S;

		if (left_ns < (double)(check->expires_ns - now_ns))
			check->expires_ns = now_ns + (uint64_t)left_ns;
		check->user.password.text[0] = '\0';
		tg_verdict_record(verifier, check, true);
	}
	tg_buf_free(&name);
	return err;
}

struct tg_lane *tg_verifier_first_lane(struct tg_verifier *verifier,
				       const struct tg_check *check)
{
	const struct tg_str digest = { check->digest, TG_DIGEST_SIZE };
	bool known = check->was_right || check->kind == TG_PROOF_CERTIFICATE;

	pthread_mutex_lock(&verifier->lock);
	known = known || tg_cache_find(&verifier->right, digest);
	pthread_mutex_unlock(&verifier->lock);
	if (known)
		return &verifier->lookups;
	return check->kind == TG_PROOF_TOKEN ? &verifier->new_tokens :
					       &verifier->newcomers;
}

void tg_verifier_step(struct tg_verifier *verifier, struct tg_check *check)
{
	if (check->kind == TG_PROOF_TOKEN)
		check->status = tg_check_token(verifier, check);
	else if (check->next)
		check->status = tg_check_hash(verifier, check);
	else if (check->kind == TG_PROOF_CERTIFICATE)
		check->status = tg_check_name(verifier, check,
					      tg_buf_str(&check->proof));
	else
		check->status = tg_check_password(verifier, check);
}

void tg_verifier_init(struct tg_verifier *verifier,
		      const struct tg_auth_config *config,
		      struct tg_catalog *catalog,
		      const struct tg_jwt_trust *trust, unsigned int cpus)
{
	const unsigned int hashers = TG_MAX(cpus / 2, 1);

	*verifier = (struct tg_verifier){
		.config = config,
		.catalog = catalog,
		.known_pool = { "auth", hashers + 3, TG_THREAD_IDLE_NS },
		.stranger_pool = { "stranger", hashers + 1, TG_THREAD_IDLE_NS,
				   TG_STRANGER_NICENESS },
		.lookups = { .max_running = 1, .max_batch = 16 },
		.newcomers = { .max_running = 1, .max_batch = 16 },
		.pam_renewals = { .max_running = 1, .max_batch = 1 },
		.renewals = { .max_running = hashers, .max_batch = 1 },
		.strangers = { .max_running = hashers, .max_batch = 1 },
		.new_tokens = { .max_running = 1, .max_batch = 16 },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.trust_lock = PTHREAD_RWLOCK_INITIALIZER,
		.trust = *trust,
		.takes_tokens = trust->key_count,
	};
	arc4random_buf(verifier->key, sizeof(verifier->key));
	tg_password_decoy(&verifier->decoy);
	tg_cache_init(&verifier->right, TG_MAX_CREDENTIALS, tg_verdict_release);
	tg_cache_init(&verifier->wrong, TG_MAX_CREDENTIALS / 16,
		      tg_verdict_release);
	tg_pool_init(&verifier->known_pool);
	tg_pool_init(&verifier->stranger_pool);
	tg_pool_add_lane(&verifier->known_pool, &verifier->lookups);
	/* Not among the strangers: it takes the catalog's lock. */
	tg_pool_add_lane(&verifier->known_pool, &verifier->newcomers);
	tg_pool_add_lane(&verifier->known_pool, &verifier->renewals);
	tg_pool_add_lane(&verifier->known_pool, &verifier->pam_renewals);
	tg_pool_add_lane(&verifier->stranger_pool, &verifier->strangers);
	tg_pool_add_lane(&verifier->stranger_pool, &verifier->new_tokens);
}

void tg_verifier_destroy(struct tg_verifier *verifier)
{
	tg_pool_destroy(&verifier->known_pool);
	tg_pool_destroy(&verifier->stranger_pool);
	tg_cache_clear(&verifier->right);
	tg_cache_clear(&verifier->wrong);
	tg_jwt_trust_free(&verifier->trust);
}

void tg_verifier_trust(struct tg_verifier *verifier,
		       const struct tg_jwt_trust *trust)
{
	pthread_rwlock_wrlock(&verifier->trust_lock);
	tg_jwt_trust_free(&verifier->trust);
	verifier->trust = *trust;
	TG_WRITE_ONCE(verifier->takes_tokens, trust->key_count != 0);
	pthread_rwlock_unlock(&verifier->trust_lock);
	tg_catalog_invalidate(verifier->catalog);
}
