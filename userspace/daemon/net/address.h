/* SPDX-License-Identifier: MIT */
#ifndef TG_ADDRESS_H
#define TG_ADDRESS_H

#include <netinet/in.h>

#include "base/error.h"
#include "base/str.h"

#define TG_MAX_ADDRESSES 8

union tg_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct tg_addresses {
	union tg_address list[TG_MAX_ADDRESSES];
	unsigned int count;
};

struct tg_address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* Reads "127.0.0.1:8446 [::1]:8446", or "off" for none. */
tg_must_check int tg_addresses_parse(const char *text,
				     struct tg_addresses *addresses,
				     struct tg_error *error);

/* The same, as an option's check. */
int tg_addresses_check(const char *text, struct tg_error *error);

struct tg_address_text tg_address_format(const union tg_address *address);

static inline uint16_t tg_address_port(const union tg_address *address)
{
	return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port :
							 address->v6.sin6_port);
}

#endif /* TG_ADDRESS_H */
