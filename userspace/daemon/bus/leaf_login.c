// SPDX-License-Identifier: MIT
/*
 * How a leaf node and its hub know each other: by TLS, and by a password or a
 * NATS credentials file. Files are read at each attempt, so renewals take effect.
 */
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/base64.h"
#include "base/json_writer.h"
#include "base/text_file.h"
#include "daemon/bus/uplink.h"

#define TG_MAX_CREDENTIALS 65536
/* A seed is, in base 32, two bytes of prefix, an Ed25519 key and a checksum. */
#define TG_SEED_CHARACTERS 58
#define TG_SEED_PREFIX 2
#define TG_KEY_SIZE 32
#define TG_SIGNATURE_SIZE 64

static int tg_leaf_trust(SSL_CTX *context, const struct tg_bus_config *config,
			 struct tg_error *error)
{
	const char *certificate = config->leaf_certificate;
	const char *key = config->leaf_key[0] ? config->leaf_key : certificate;

	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	if (!(config->leaf_ca[0] ?
		      SSL_CTX_load_verify_file(context, config->leaf_ca) :
		      SSL_CTX_set_default_verify_paths(context)))
		return tg_fail(error, -EINVAL, "leaf_ca: %s: %s",
			       config->leaf_ca, tg_tls_reason());
	if (!certificate[0])
		return 0;
	if (!SSL_CTX_use_certificate_chain_file(context, certificate))
		return tg_fail(error, -EINVAL, "leaf_certificate: %s: %s",
			       certificate, tg_tls_reason());
	if (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) ||
	    !SSL_CTX_check_private_key(context))
		return tg_fail(error, -EINVAL, "leaf_key: %s: %s", key,
			       tg_tls_reason());
	return 0;
}

int tg_leaf_tls(const struct tg_bus_config *config, const char *host, SSL **tls,
		struct tg_error *error)
{
	SSL_CTX *context = tg_dial_tls_context();
	const int err = context ? tg_leaf_trust(context, config, error) : 0;

	*tls = context && !err ? SSL_new(context) : NULL;
	SSL_CTX_free(context);
	if (err)
		return err;
	if (!*tls || !SSL_set1_host(*tls, host) ||
	    (!tg_host_is_address(host) &&
	     !SSL_set_tlsext_host_name(*tls, host)))
		return tg_fail(error, -ENOMEM, "TLS: %s", tg_tls_reason());
	return 0;
}

/* The first line after the one that has title. */
static struct tg_str tg_credentials_part(struct tg_str text,
					 struct tg_str title)
{
	const char *found = memmem(text.data, text.len, title.data, title.len);

	if (!found)
		return TG_STR("");
	text = (struct tg_str){ found, text.data + text.len - found };
	tg_str_cut(&text, '\n');
	text = tg_str_trim(text);
	return tg_str_trim(tg_str_cut(&text, '\n'));
}

/* NULL unless seed is that of a user. */
static EVP_PKEY *tg_seed_key(struct tg_str seed)
{
	static const char alphabet[32] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
	unsigned char bytes[TG_SEED_CHARACTERS] = { 0 };
	unsigned int bits = 0, count = 0, len = 0;
	EVP_PKEY *key;

	if (seed.len != TG_SEED_CHARACTERS || memcmp(seed.data, "SU", 2) != 0)
		return NULL;
	for (size_t i = 0; i < seed.len; i++) {
		const char *digit = memchr(alphabet, seed.data[i],
					   sizeof(alphabet));

		if (!digit)
			return NULL;
		bits = bits << 5 | (digit - alphabet);
		count += 5;
		if (count >= 8) {
			count -= 8;
			bytes[len++] = bits >> count;
		}
	}
	key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL,
					   bytes + TG_SEED_PREFIX, TG_KEY_SIZE);
	explicit_bzero(bytes, sizeof(bytes));
	return key;
}

/* The hub takes standard base64 as well as that of URLs. */
static bool tg_add_signature(struct tg_buf *out, EVP_PKEY *key,
			     struct tg_str nonce)
{
	EVP_MD_CTX *signer = EVP_MD_CTX_new();
	unsigned char signature[TG_SIGNATURE_SIZE];
	size_t len = sizeof(signature);
	struct tg_buf text = { 0 };
	const bool good =
		signer && EVP_DigestSignInit(signer, NULL, NULL, NULL, key) &&
		EVP_DigestSign(signer, signature, &len,
			       (const unsigned char *)nonce.data, nonce.len);

	if (good)
		tg_base64_encode(&text,
				 (struct tg_str){ (char *)signature, len });
	tg_json_str(out, "sig", tg_buf_str(&text));
	tg_buf_free(&text);
	EVP_MD_CTX_free(signer);
	return good;
}

static int tg_add_credentials(struct tg_buf *out, const char *path,
			      struct tg_str nonce, struct tg_error *error)
{
	struct tg_buf text = { 0 };
	int err = tg_text_file_read(path, TG_ENCODING_UTF8, TG_MAX_CREDENTIALS,
				    &text, error);
	const struct tg_str jwt = tg_credentials_part(
		tg_buf_str(&text), TG_STR("BEGIN NATS USER JWT"));
	EVP_PKEY *key = tg_seed_key(tg_credentials_part(
		tg_buf_str(&text), TG_STR("BEGIN USER NKEY SEED")));

	tg_json_str(out, "jwt", jwt);
	if (!err && !(jwt.len && key && tg_add_signature(out, key, nonce)))
		err = tg_fail(error, -EINVAL,
			      "%s does not have a user's JWT and NKEY seed",
			      path);
	if (err)
		tg_error_prefix(error, "leaf_credentials");
	EVP_PKEY_free(key);
	if (text.data)
		explicit_bzero(text.data, text.len);
	tg_buf_free(&text);
	return err;
}

int tg_leaf_credentials(const struct tg_bus_config *config,
			const struct tg_hub_url *url, struct tg_str nonce,
			struct tg_buf *out, struct tg_error *error)
{
	if (config->leaf_credentials[0])
		return tg_add_credentials(out, config->leaf_credentials, nonce,
					  error);
	if (url->user[0]) {
		tg_json_string(out, "user", url->user);
		tg_json_string(out, "pass", url->password);
	}
	return 0;
}

int tg_leaf_check_files(const struct tg_bus_config *config,
			struct tg_error *error)
{
	struct tg_buf scratch = { 0 };
	SSL *tls = NULL;
	int err = 0;

	if (config->leaf_ca[0] || config->leaf_certificate[0])
		err = tg_leaf_tls(config, "localhost", &tls, error);
	if (!err && config->leaf_credentials[0])
		err = tg_add_credentials(&scratch, config->leaf_credentials,
					 TG_STR("nonce"), error);
	SSL_free(tls);
	tg_buf_free(&scratch);
	return err;
}
