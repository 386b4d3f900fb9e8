/* SPDX-License-Identifier: MIT */
#ifndef TG_TLS_H
#define TG_TLS_H

#include <openssl/types.h>
#include <pthread.h>

#include "base/buf.h"
#include "base/option.h"

/* [tls] */
struct tg_tls_config {
	char *certificate; /* with its chain; empty: no TLS */
	char *key;
	char *client_ca; /* empty: clients are not asked for certificates */
	char *client_crl;
	bool require_client_certificate;
};

extern const struct tg_option tg_tls_options[];

/* A server's keys, which can be replaced while threads use them. */
struct tg_tls {
	pthread_mutex_t lock;
	SSL_CTX *context;
};

#define TG_TLS_INIT ((struct tg_tls){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* What a context needs for a tg_conn, on either side. */
void tg_tls_set_basics(SSL_CTX *context);

/* Reads the files. *context is NULL if config asks for no TLS. */
tg_must_check int tg_tls_load(const struct tg_tls_config *config,
			      SSL_CTX **context, struct tg_error *error);

/* Takes over context, which may be NULL. Open connections keep the old one. */
void tg_tls_replace(struct tg_tls *tls, SSL_CTX *context);

/* The server's side of a new connection, or NULL for lack of memory. */
SSL *tg_tls_accept(struct tg_tls *tls, int fd);

/* True if the keys were replaced since the peer showed its certificate. */
bool tg_tls_peer_is_outdated(const struct tg_tls *tls, const SSL *ssl);

/* Checks that certificate against today's issuers and revocations. */
bool tg_tls_peer_still_holds(struct tg_tls *tls, const SSL *ssl);

/* Appends the common name of the peer's verified certificate, if it has one. */
bool tg_tls_peer_name(const SSL *ssl, struct tg_buf *name);

/* The reason for OpenSSL's latest failure on this thread, which it forgets. */
const char *tg_tls_reason(void);

#endif /* TG_TLS_H */
