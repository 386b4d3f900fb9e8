/* SPDX-License-Identifier: MIT */
/* How a gateway and its server know each other. */
#ifndef TG_GMS_LOGIN_H
#define TG_GMS_LOGIN_H

#include <openssl/types.h>

#include "base/json_reader.h"
#include "multicast/config.h"

/* Reads the files that config names. NULL after a failure. */
SSL_CTX *tg_login_keys(const struct tg_gms_config *config,
		       struct tg_error *error);

/* Judges a server's INFO. Sets *secure if TLS has to follow. */
tg_must_check int tg_login_take_info(const struct tg_gms_config *config,
				     const struct tg_json *info,
				     uint64_t *max_payload, bool *secure,
				     struct tg_error *error);

/* Appends the line CONNECT. */
void tg_login_connect(const struct tg_gms_config *config, struct tg_buf *out);

#endif /* TG_GMS_LOGIN_H */
