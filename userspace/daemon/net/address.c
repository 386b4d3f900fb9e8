// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "daemon/net/address.h"

/* Changes word. */
static bool tg_address_parse(char *word, union tg_address *address)
{
	char *colon = strrchr(word, ':');
	const char *host = word;
	struct tg_error ignored;
	uint64_t port;

	*address = (union tg_address){ .v6 = { 0 } };
	if (!colon || tg_parse_count(colon + 1, 0, UINT16_MAX, &port, &ignored))
		return false;
	*colon = '\0';

	if (word[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		address->v6.sin6_family = AF_INET6;
		address->v6.sin6_port = htons(port);
		return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr);
	}
	if (strcasecmp(host, "localhost") == 0)
		host = "127.0.0.1";
	address->v4.sin_family = AF_INET;
	address->v4.sin_port = htons(port);
	return inet_pton(AF_INET, host, &address->v4.sin_addr);
}

int tg_addresses_parse(const char *text, struct tg_addresses *addresses,
		       struct tg_error *error)
{
	struct tg_str rest = tg_str(text), word;

	addresses->count = 0;
	if (strcasecmp(text, "off") == 0)
		return 0;

	while ((word = tg_str_word(&rest)).len) {
		char *copy;
		bool good;

		if (addresses->count == TG_MAX_ADDRESSES)
			return tg_fail(error, -E2BIG, "more than %d addresses",
				       TG_MAX_ADDRESSES);
		copy = tg_str_dup(word);
		good = tg_address_parse(copy,
					&addresses->list[addresses->count++]);
		free(copy);
		if (!good)
			return tg_fail(
				error, -EINVAL,
				"'%.*s' is not an address and a port, such as 127.0.0.1:8446 or [::1]:8446",
				TG_STR_ARG(word));
	}
	if (!addresses->count)
		return tg_fail(error, -EINVAL, "give an address, or off");
	return 0;
}

int tg_addresses_check(const char *text, struct tg_error *error)
{
	struct tg_addresses addresses;

	return tg_addresses_parse(text, &addresses, error);
}

struct tg_address_text tg_address_format(const union tg_address *address)
{
	const bool v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN] = "";
	struct tg_address_text result;

	inet_ntop(address->any.sa_family,
		  v6 ? (const void *)&address->v6.sin6_addr :
		       &address->v4.sin_addr,
		  host, sizeof(host));
	snprintf(result.text, sizeof(result.text), "%s%s%s:%u", v6 ? "[" : "",
		 host, v6 ? "]" : "", tg_address_port(address));
	return result;
}
