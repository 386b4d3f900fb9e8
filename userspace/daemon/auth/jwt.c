// SPDX-License-Identifier: MIT
/* Signed JSON Web Tokens: RFC 7515 and RFC 7519. */
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>

#include "base/base64.h"
#include "base/json_reader.h"
#include "base/text_file.h"
#include "daemon/auth/jwt.h"

#define TG_JWT_MIN_SECRET 32 /* bytes: RFC 7518, 3.2 */
#define TG_JWT_MAX_FILE ((size_t)1024 * 1024)
#define TG_JWT_MIN_RSA_BITS 2048
/* An issuer's clock may be ahead; an expiry gets no such allowance. */
#define TG_JWT_EARLY_S 30

/* Each goes with one kind of key, so a token cannot pick a weaker check. */
static const struct tg_jwt_algorithm {
	const char *name;
	int key_type;
	int key_bits; /* 0: any */
	const char *digest;
} tg_jwt_algorithms[] = {
	{ "HS256", EVP_PKEY_HMAC, 0, "SHA256" },
	{ "HS384", EVP_PKEY_HMAC, 0, "SHA384" },
	{ "HS512", EVP_PKEY_HMAC, 0, "SHA512" },
	{ "RS256", EVP_PKEY_RSA, 0, "SHA256" },
	{ "RS384", EVP_PKEY_RSA, 0, "SHA384" },
	{ "RS512", EVP_PKEY_RSA, 0, "SHA512" },
	{ "ES256", EVP_PKEY_EC, 256, "SHA256" },
	{ "ES384", EVP_PKEY_EC, 384, "SHA384" },
	{ "EdDSA", EVP_PKEY_ED25519, 0, NULL },
};

static bool tg_jwt_suits(const struct tg_jwt_algorithm *algorithm,
			 const EVP_PKEY *key)
{
	const int type = EVP_PKEY_is_a(key, "HMAC") ? EVP_PKEY_HMAC :
						      EVP_PKEY_get_base_id(key);

	return type == algorithm->key_type &&
	       (!algorithm->key_bits ||
		algorithm->key_bits == EVP_PKEY_get_bits(key)) &&
	       (type != EVP_PKEY_RSA ||
		EVP_PKEY_get_bits(key) >= TG_JWT_MIN_RSA_BITS);
}

static int tg_jwt_add_key(struct tg_jwt_trust *trust, EVP_PKEY *key,
			  struct tg_error *error)
{
	bool usable = false;

	for (size_t i = 0; key && i < TG_ARRAY_SIZE(tg_jwt_algorithms); i++)
		usable |= tg_jwt_suits(&tg_jwt_algorithms[i], key);
	if (usable && trust->key_count < TG_JWT_MAX_KEYS) {
		trust->keys[trust->key_count++] = key;
		return 0;
	}
	EVP_PKEY_free(key);
	if (usable)
		return tg_fail(error, -E2BIG, "more than %d keys",
			       TG_JWT_MAX_KEYS);
	return tg_fail(
		error, -EINVAL,
		"a key must be RSA of at least %d bits, P-256, P-384 or Ed25519",
		TG_JWT_MIN_RSA_BITS);
}

static unsigned int tg_jwt_count_keys(const char *pem)
{
	unsigned int count = 0;

	for (; (pem = strstr(pem, "BEGIN PUBLIC KEY")); pem++)
		count++;
	return count;
}

/* OpenSSL passes over a key that it cannot read, as if the file had ended. */
static int tg_jwt_parse_keys(struct tg_jwt_trust *trust, const char *pem,
			     struct tg_error *error)
{
	BIO *text = BIO_new_mem_buf(pem, -1);
	EVP_PKEY *key;
	int err = text ? 0 : tg_fail(error, -ENOMEM, "out of memory");

	while (!err &&
	       (key = PEM_read_bio_PUBKEY(text, NULL, NULL, (char *)"")))
		err = tg_jwt_add_key(trust, key, error);
	BIO_free(text);
	ERR_clear_error();
	if (!err && trust->key_count < tg_jwt_count_keys(pem))
		return tg_fail(
			error, -EINVAL,
			"one of its keys is damaged or indented; copy it again");
	if (!err && !trust->key_count)
		return tg_fail(
			error, -EINVAL,
			"it has no PUBLIC KEY in PEM; openssl pkey -pubout writes one");
	return err;
}

static int tg_jwt_read_keys(struct tg_jwt_trust *trust, const char *path,
			    struct tg_error *error)
{
	struct tg_buf pem = { 0 };
	int err = tg_text_file_read(path, TG_ENCODING_ANY_8BIT, TG_JWT_MAX_FILE,
				    &pem, error);

	if (!err) {
		err = tg_jwt_parse_keys(trust, tg_buf_cstr(&pem), error);
		if (err)
			tg_error_prefix(error, "%s", path);
	}
	tg_buf_free(&pem);
	return err;
}

int tg_jwt_trust_load(struct tg_jwt_trust *trust,
		      const struct tg_auth_config *config,
		      struct tg_error *error)
{
	const size_t secret_len = strlen(config->jwt_secret);
	int err = 0;

	*trust = (struct tg_jwt_trust){
		.issuer = tg_str_dup(tg_str(config->jwt_issuer)),
		.audience = tg_str_dup(tg_str(config->jwt_audience)),
		.user_claim = tg_str_dup(tg_str(config->jwt_user_claim)),
	};
	if (config->jwt_keys[0])
		err = tg_jwt_read_keys(trust, config->jwt_keys, error);
	if (err)
		tg_error_prefix(error, "[auth] jwt_keys");
	if (err || !secret_len)
		return err;

	if (secret_len < TG_JWT_MIN_SECRET)
		return tg_fail(
			error, -EINVAL,
			"[auth] jwt_secret must have at least %d bytes; openssl rand -hex 32 makes one",
			TG_JWT_MIN_SECRET);
	return tg_jwt_add_key(trust,
			      EVP_PKEY_new_raw_private_key(
				      EVP_PKEY_HMAC, NULL,
				      (const unsigned char *)config->jwt_secret,
				      secret_len),
			      error);
}

void tg_jwt_trust_free(struct tg_jwt_trust *trust)
{
	for (unsigned int i = 0; i < trust->key_count; i++)
		EVP_PKEY_free(trust->keys[i]);
	free(trust->issuer);
	free(trust->audience);
	free(trust->user_claim);
}

static const unsigned char *tg_bytes(struct tg_str str)
{
	return (const unsigned char *)str.data;
}

static bool tg_jwt_mac_holds(EVP_MD_CTX *context, const char *digest,
			     EVP_PKEY *key, struct tg_str text,
			     struct tg_str signature)
{
	unsigned char mac[EVP_MAX_MD_SIZE];
	size_t len = sizeof(mac);

	return EVP_DigestSignInit_ex(context, NULL, digest, NULL, NULL, key,
				     NULL) == 1 &&
	       EVP_DigestSign(context, mac, &len, tg_bytes(text), text.len) ==
		       1 &&
	       len == signature.len && !CRYPTO_memcmp(mac, signature.data, len);
}

/* A token has R and S side by side, where OpenSSL wants them in DER. */
static int tg_jwt_ecdsa_to_der(struct tg_str signature, unsigned char **der)
{
	const int half = (int)signature.len / 2;
	ECDSA_SIG *pair = ECDSA_SIG_new();
	BIGNUM *r = BN_bin2bn(tg_bytes(signature), half, NULL);
	BIGNUM *s = BN_bin2bn(tg_bytes(signature) + half, half, NULL);
	int len = 0;

	if (pair && ECDSA_SIG_set0(pair, r, s)) {
		len = i2d_ECDSA_SIG(pair, der);
	} else {
		BN_free(r);
		BN_free(s);
	}
	ECDSA_SIG_free(pair);
	return TG_MAX(len, 0);
}

static bool tg_jwt_signature_holds(const struct tg_jwt_algorithm *algorithm,
				   EVP_PKEY *key, struct tg_str text,
				   struct tg_str signature)
{
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	unsigned char *der = NULL;
	bool good = context;

	if (algorithm->key_type == EVP_PKEY_EC) {
		good &= signature.len == (size_t)algorithm->key_bits / 4;
		signature.len = tg_jwt_ecdsa_to_der(signature, &der);
		signature.data = (const char *)der;
	}
	if (good && algorithm->key_type == EVP_PKEY_HMAC)
		good = tg_jwt_mac_holds(context, algorithm->digest, key, text,
					signature);
	else if (good)
		good = EVP_DigestVerifyInit_ex(context, NULL, algorithm->digest,
					       NULL, NULL, key, NULL) == 1 &&
		       EVP_DigestVerify(context, tg_bytes(signature),
					signature.len, tg_bytes(text),
					text.len) == 1;
	OPENSSL_free(der);
	EVP_MD_CTX_free(context);
	ERR_clear_error();
	return good;
}

/* Of members with one name, both RFCs allow only the last to count. */
static bool tg_jwt_get(const struct tg_json *object, const char *name,
		       struct tg_json *value)
{
	struct tg_json_iter members = tg_json_members(object);
	struct tg_json key, member;
	bool found = false;

	while (tg_json_next(&members, &key, &member)) {
		if (!tg_json_is(&key, name))
			continue;
		*value = member;
		found = true;
	}
	return found;
}

/* These return what is wrong with the token, or NULL. */
static const char *tg_jwt_check_signature(const struct tg_jwt_trust *trust,
					  const struct tg_json *header,
					  struct tg_str text,
					  struct tg_str signature)
{
	const struct tg_jwt_algorithm *algorithm = NULL;
	struct tg_json value;

	if (tg_jwt_get(header, "crit", &value))
		return "has a critical extension";
	if (tg_jwt_get(header, "alg", &value))
		for (size_t i = 0; i < TG_ARRAY_SIZE(tg_jwt_algorithms); i++)
			if (tg_json_is(&value, tg_jwt_algorithms[i].name))
				algorithm = &tg_jwt_algorithms[i];
	if (!algorithm)
		return "names an algorithm that is not accepted";

	for (unsigned int i = 0; i < trust->key_count; i++)
		if (tg_jwt_suits(algorithm, trust->keys[i]) &&
		    tg_jwt_signature_holds(algorithm, trust->keys[i], text,
					   signature))
			return NULL;
	return "is not signed by a trusted key";
}

static bool tg_jwt_is_for(const struct tg_json *claims, const char *audience)
{
	struct tg_json_iter members;
	struct tg_json value;

	if (!tg_jwt_get(claims, "aud", &value))
		return !audience[0];
	if (value.type != TG_JSON_ARRAY)
		return tg_json_is(&value, audience);
	members = tg_json_members(&value);
	while (tg_json_next(&members, NULL, &value))
		if (tg_json_is(&value, audience))
			return true;
	return false;
}

/* Inside an object, something that is not a digit always follows a number. */
static const char *tg_jwt_check_claims(const struct tg_jwt_trust *trust,
				       const struct tg_json *claims,
				       double now_s, struct tg_buf *user,
				       double *expires_s)
{
	struct tg_json value;

	if (!tg_jwt_get(claims, "exp", &value) || value.type != TG_JSON_NUMBER)
		return "has no expiry";
	*expires_s = strtod(value.text.data, NULL);
	if (*expires_s <= now_s)
		return "has expired";
	if (tg_jwt_get(claims, "nbf", &value) &&
	    (value.type != TG_JSON_NUMBER ||
	     strtod(value.text.data, NULL) > now_s + TG_JWT_EARLY_S))
		return "is not valid yet";
	if (trust->issuer[0] && !(tg_jwt_get(claims, "iss", &value) &&
				  tg_json_is(&value, trust->issuer)))
		return "is from another issuer";
	if (!tg_jwt_is_for(claims, trust->audience))
		return "is meant for another audience";
	if (!tg_jwt_get(claims, trust->user_claim, &value) ||
	    value.type != TG_JSON_STRING)
		return "names no user";
	tg_json_unescape(user, &value);
	return NULL;
}

static bool tg_jwt_read_object(struct tg_str encoded, struct tg_buf *text,
			       struct tg_json *object)
{
	struct tg_error ignored;

	return tg_base64_decode(text, encoded) &&
	       !tg_json_parse(tg_buf_str(text), object, &ignored) &&
	       object->type == TG_JSON_OBJECT;
}

int tg_jwt_verify(const struct tg_jwt_trust *trust, struct tg_str token,
		  double now_s, struct tg_buf *user, double *expires_s,
		  struct tg_error *error)
{
	const struct tg_str first = tg_str_cut(&token, '.');
	const struct tg_str second = tg_str_cut(&token, '.');
	const struct tg_str text = { first.data, first.len + 1 + second.len };
	const char *fault = "is not a JSON Web Token";
	struct tg_buf parts[3] = { 0 };
	struct tg_json header, claims;

	if (!trust->key_count)
		return tg_fail(error, -EPERM,
			       "this gateway takes no bearer tokens");
	if (tg_jwt_read_object(first, &parts[0], &header) &&
	    tg_jwt_read_object(second, &parts[1], &claims) &&
	    tg_base64_decode(&parts[2], token))
		fault = tg_jwt_check_signature(trust, &header, text,
					       tg_buf_str(&parts[2]));
	if (!fault)
		fault = tg_jwt_check_claims(trust, &claims, now_s, user,
					    expires_s);
	for (size_t i = 0; i < TG_ARRAY_SIZE(parts); i++)
		tg_buf_free(&parts[i]);
	return fault ? tg_fail(error, -EPERM, "the token %s", fault) : 0;
}
