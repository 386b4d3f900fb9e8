/* SPDX-License-Identifier: MIT */
#ifndef TG_ENDPOINT_H
#define TG_ENDPOINT_H

#include "base/error.h"
#include "base/str.h"

#define TG_MAX_HOST 255

/* Where a server is to be found. */
struct tg_endpoint {
	char host[TG_MAX_HOST + 1]; /* a name, or an address without brackets */
	uint16_t port;
	char text[TG_MAX_HOST + sizeof("[]:65535")];
};

/*
 * Reads HOST:PORT, nats://HOST:PORT or SmartSockets' [PROTOCOL:][NODE][:PORT].
 * port is for a text that gives none.
 */
tg_must_check bool tg_endpoint_parse(struct tg_str text, uint16_t port,
				     struct tg_endpoint *endpoint);

/* Reads only HOST[:PORT], so the host may have the name of a protocol. */
tg_must_check bool tg_endpoint_parse_plain(struct tg_str text, uint16_t port,
					   struct tg_endpoint *endpoint);

/* Removes what precedes the first colon of a name, if that is word. */
bool tg_skip_field(struct tg_str *text, const char *word);

/* Removes SCHEME://, if the text starts so. */
bool tg_skip_scheme(struct tg_str *text, const char *scheme);

#endif /* TG_ENDPOINT_H */
