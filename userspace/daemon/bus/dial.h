/* SPDX-License-Identifier: MIT */
#ifndef TG_BUS_DIAL_H
#define TG_BUS_DIAL_H

#include <openssl/types.h>

#include "base/endpoint.h"
#include "base/json_reader.h"
#include "daemon/net/loop.h"

struct tg_dial;

/* An attempt ends in one call of connected() or failed(), unless it is stopped. */
struct tg_dial_ops {
	/* Is shown the server's INFO. Sets *tls if a handshake is to follow. */
	int (*greeted)(struct tg_dial *dial, const struct tg_json *info,
		       SSL **tls, struct tg_error *error);
	/* Takes over fd, and tls if there is one. */
	void (*connected)(struct tg_dial *dial, int fd, SSL *tls);
	void (*failed)(struct tg_dial *dial, int err, const char *why);
};

/* Connects to a server that speaks first, with INFO, and then may start TLS. */
struct tg_dial {
	const struct tg_dial_ops *ops;
	struct tg_loop *loop;
	struct tg_attempt *attempt; /* NULL between attempts */
	uint64_t began_ms;	    /* of the latest */
	unsigned int attempts;
	char trouble[128]; /* why the latest failed; empty if it did not */
};

void tg_dial_start(struct tg_dial *dial, const struct tg_endpoint *to);

/* Harmless between attempts. */
void tg_dial_stop(struct tg_dial *dial);

/* Fails an attempt that has taken longer than limit_ns, unless that is 0. */
void tg_dial_expire(struct tg_dial *dial, uint64_t limit_ns);

/* Records a failure, and logs it unless it was the last one too. */
void tg_dial_complain(struct tg_dial *dial, const struct tg_endpoint *to,
		      const char *why);

/* For the client's side of connections; NULL for lack of memory. */
SSL_CTX *tg_dial_tls_context(void);

#endif /* TG_BUS_DIAL_H */
