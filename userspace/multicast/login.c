// SPDX-License-Identifier: MIT
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "daemon/bus/dial.h"
#include "daemon/net/tls.h"
#include "multicast/login.h"

SSL_CTX *tg_login_keys(const struct tg_gms_config *config,
		       struct tg_error *error)
{
	const char *ca = config->tls_ca, *own = config->tls_certificate;
	SSL_CTX *keys = tg_dial_tls_context();

	if (!keys)
		return tg_fail(error, NULL, "TLS: %s", tg_tls_reason());
	SSL_CTX_set_verify(keys, SSL_VERIFY_PEER, NULL);
	if (ca[0] ? !SSL_CTX_load_verify_file(keys, ca) :
		    !SSL_CTX_set_default_verify_paths(keys))
		tg_error_set(error, "Tls_Ca: %s: %s", ca, tg_tls_reason());
	else if (own[0] &&
		 (!SSL_CTX_use_certificate_chain_file(keys, own) ||
		  !SSL_CTX_use_PrivateKey_file(keys, own, SSL_FILETYPE_PEM)))
		tg_error_set(error, "Tls_Certificate: %s: %s", own,
			     tg_tls_reason());
	else
		return keys;
	SSL_CTX_free(keys);
	return NULL;
}

static bool tg_info_says(const struct tg_json *info, const char *key)
{
	struct tg_json value;

	return tg_json_get(info, key, &value) && value.type == TG_JSON_TRUE;
}

int tg_login_take_info(const struct tg_gms_config *config,
		       const struct tg_json *info, uint64_t *max_payload,
		       bool *secure, struct tg_error *error)
{
	const bool required = tg_info_says(info, "tls_required");
	struct tg_json limit;

	if (!tg_json_get(info, "max_payload", &limit) ||
	    !tg_info_says(info, "headers"))
		return tg_fail(error, -EPROTO,
			       "it is no NATS server that knows headers");
	*max_payload = strtoull(limit.text.data, NULL, 10);
	*secure = required || config->tls_ca[0] || config->tls_certificate[0];
	if (*secure && !required && !tg_info_says(info, "tls_available"))
		return tg_fail(
			error, -EPROTO,
			"the server offers no TLS; turn it on there, or unset Tls_Ca and Tls_Certificate");
	return 0;
}

void tg_login_connect(const struct tg_gms_config *config, struct tg_buf *out)
{
	tg_buf_add(out, TG_STR("CONNECT {"));
	tg_json_string(out, "name", config->unique_subject);
	tg_json_bool(out, "verbose", false);
	tg_json_bool(out, "pedantic", false);
	tg_json_bool(out, "echo", false);
	tg_json_bool(out, "headers", true);
	tg_json_uint(out, "protocol", 1);
	tg_json_string(out, "user", config->user);
	tg_json_string(out, "pass", config->password);
	tg_json_string(out, "auth_token", config->token);
	tg_buf_add(out, TG_STR("}\r\n"));
}
