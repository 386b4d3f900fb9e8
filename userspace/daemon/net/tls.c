// SPDX-License-Identifier: MIT
#include <openssl/err.h>
#include <openssl/proverr.h>
#include <openssl/ssl.h>

#include "daemon/net/tls.h"

#define TG_AT(member) offsetof(struct tg_tls_config, member)

const struct tg_option tg_tls_options[] = {
	{ "certificate", TG_OPTION_TEXT, TG_AT(certificate), "" },
	{ "key", TG_OPTION_TEXT, TG_AT(key), "" },
	{ "client_ca", TG_OPTION_TEXT, TG_AT(client_ca), "" },
	{ "client_crl", TG_OPTION_TEXT, TG_AT(client_crl), "" },
	{ "require_client_certificate", TG_OPTION_FLAG,
	  TG_AT(require_client_certificate), "no" },
	{ 0 },
};

const char *tg_tls_reason(void)
{
	const unsigned long code = ERR_get_error();
	const char *reason = ERR_SYSTEM_ERROR(code) ?
				     strerror(ERR_GET_REASON(code)) :
				     ERR_reason_error_string(code);

	ERR_clear_error();
	/* OpenSSL's own words for these are "no start line" and "unsupported". */
	if ((ERR_GET_LIB(code) == ERR_LIB_PEM &&
	     ERR_GET_REASON(code) == PEM_R_NO_START_LINE) ||
	    ERR_GET_LIB(code) == ERR_LIB_OSSL_DECODER)
		return "it has none in PEM; convert it, and end its lines in LF or CRLF";
	if (ERR_GET_LIB(code) == ERR_LIB_PROV &&
	    ERR_GET_REASON(code) == PROV_R_BAD_DECRYPT)
		return "it is encrypted; remove its passphrase with openssl pkey";
	return reason ? reason : "not valid";
}

static int tg_tls_fail(struct tg_error *error, const char *key,
		       const char *path)
{
	return tg_fail(error, -EINVAL, "[tls] %s: %s: %s", key, path,
		       tg_tls_reason());
}

/* A certificate in that file must not become an issuer. */
static bool tg_tls_load_revocations(X509_STORE *store, const char *path)
{
	X509_LOOKUP *files = X509_STORE_add_lookup(store, X509_LOOKUP_file());

	X509_STORE_set_flags(store,
			     X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
	return files && X509_load_crl_file(files, path, X509_FILETYPE_PEM);
}

static int tg_tls_trust_clients(SSL_CTX *context,
				const struct tg_tls_config *config,
				struct tg_error *error)
{
	X509_STORE *store = SSL_CTX_get_cert_store(context);
	int mode = SSL_VERIFY_PEER;

	if (!X509_STORE_load_file(store, config->client_ca))
		return tg_tls_fail(error, "client_ca", config->client_ca);
	if (config->client_crl[0] &&
	    !tg_tls_load_revocations(store, config->client_crl))
		return tg_tls_fail(error, "client_crl", config->client_crl);
	if (config->require_client_certificate)
		mode |= SSL_VERIFY_FAIL_IF_NO_PEER_CERT;

	SSL_CTX_set_client_CA_list(context,
				   SSL_load_client_CA_file(config->client_ca));
	SSL_CTX_set_verify(context, mode, NULL);
	/* A resumed session lacks the chain that a reload must check again. */
	SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
	SSL_CTX_set_num_tickets(context, 0);
	return 0;
}

void tg_tls_set_basics(SSL_CTX *context)
{
	static char no_passphrase[] = "";

	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION |
					     SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE |
					  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_RELEASE_BUFFERS);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 1);
	/* Else an encrypted key would have OpenSSL ask at the terminal. */
	SSL_CTX_set_default_passwd_cb_userdata(context, no_passphrase);
}

static int tg_tls_configure(SSL_CTX *context,
			    const struct tg_tls_config *config,
			    struct tg_error *error)
{
	const char *key = config->key[0] ? config->key : config->certificate;

	tg_tls_set_basics(context);
	if (!SSL_CTX_use_certificate_chain_file(context, config->certificate))
		return tg_tls_fail(error, "certificate", config->certificate);
	if (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) ||
	    !SSL_CTX_check_private_key(context))
		return tg_tls_fail(error, "key", key);
	return config->client_ca[0] ?
		       tg_tls_trust_clients(context, config, error) :
		       0;
}

int tg_tls_load(const struct tg_tls_config *config, SSL_CTX **context,
		struct tg_error *error)
{
	int err;

	*context = NULL;
	if (!config->client_ca[0] &&
	    (config->client_crl[0] || config->require_client_certificate))
		return tg_fail(error, -EINVAL, "[tls] needs a client_ca");
	if (!config->certificate[0])
		return config->key[0] || config->client_ca[0] ?
			       tg_fail(error, -EINVAL,
				       "[tls] needs a certificate") :
			       0;

	*context = SSL_CTX_new(TLS_server_method());
	if (!*context)
		return tg_fail(error, -ENOMEM, "TLS: %s", tg_tls_reason());
	err = tg_tls_configure(*context, config, error);
	if (err) {
		SSL_CTX_free(*context);
		*context = NULL;
	}
	return err;
}

void tg_tls_replace(struct tg_tls *tls, SSL_CTX *context)
{
	pthread_mutex_lock(&tls->lock);
	SSL_CTX_free(tls->context);
	TG_WRITE_ONCE(tls->context, context);
	pthread_mutex_unlock(&tls->lock);
}

SSL *tg_tls_accept(struct tg_tls *tls, int fd)
{
	SSL *ssl;

	pthread_mutex_lock(&tls->lock);
	ssl = SSL_new(tls->context);
	pthread_mutex_unlock(&tls->lock);
	if (!ssl || !SSL_set_fd(ssl, fd)) {
		SSL_free(ssl);
		ERR_clear_error();
		return NULL;
	}
	SSL_set_accept_state(ssl);
	return ssl;
}

bool tg_tls_peer_is_outdated(const struct tg_tls *tls, const SSL *ssl)
{
	return SSL_get_SSL_CTX(ssl) != TG_READ_ONCE(tls->context) &&
	       SSL_get0_peer_certificate(ssl);
}

bool tg_tls_peer_still_holds(struct tg_tls *tls, const SSL *ssl)
{
	X509_STORE_CTX *check = X509_STORE_CTX_new();
	bool holds;

	pthread_mutex_lock(&tls->lock);
	holds = check &&
		X509_STORE_CTX_init(check, SSL_CTX_get_cert_store(tls->context),
				    SSL_get0_peer_certificate(ssl),
				    SSL_get_peer_cert_chain(ssl)) &&
		X509_STORE_CTX_set_default(check, "ssl_client") &&
		X509_verify_cert(check) == 1;
	X509_STORE_CTX_free(check);
	pthread_mutex_unlock(&tls->lock);
	ERR_clear_error();
	return holds;
}

bool tg_tls_peer_name(const SSL *ssl, struct tg_buf *name)
{
	const X509 *peer = SSL_get0_peer_certificate(ssl);
	const X509_NAME *subject;
	unsigned char *text;
	int index, len;

	if (!peer || SSL_get_verify_result(ssl) != X509_V_OK ||
	    X509_cmp_current_time(X509_get0_notAfter(peer)) <= 0)
		return false;

	/* With two names, there is no telling which one the issuer checked. */
	subject = X509_get_subject_name(peer);
	index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
	if (index < 0 ||
	    X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0)
		return false;

	len = ASN1_STRING_to_UTF8(
		&text,
		X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
	if (len < 0)
		return false;
	tg_buf_add(name, (struct tg_str){ (const char *)text, len });
	OPENSSL_free(text);
	return true;
}
