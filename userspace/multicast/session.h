/* SPDX-License-Identifier: MIT */
#ifndef TG_SESSION_H
#define TG_SESSION_H

#include <openssl/types.h>

#include "libtidegate-bus/names.h"
#include "multicast/config.h"

#define TG_MAX_SERVER_LINE UINT16_MAX

/* A connection that a server has admitted. */
struct tg_session {
	struct tg_server_name server;
	int fd;	  /* it does not block */
	SSL *tls; /* or NULL */
	uint64_t max_payload;
};

/* Reads the files that config names. NULL after a failure. */
SSL_CTX *tg_session_keys(const struct tg_gms_config *config,
			 struct tg_error *error);

/* Tries each of Server_Names once. It blocks. */
tg_must_check int tg_session_open(struct tg_session *session,
				  const struct tg_gms_config *config,
				  SSL_CTX *keys, struct tg_error *error);

void tg_session_close(struct tg_session *session);

#endif /* TG_SESSION_H */
