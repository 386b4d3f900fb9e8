/* SPDX-License-Identifier: MIT */
/* How the configuration names other servers. */
#ifndef TG_BUS_LINK_NAMES_H
#define TG_BUS_LINK_NAMES_H

#include "base/endpoint.h"

/* [nats://|tls://][USER:PASSWORD@]HOST[:PORT], with %XX in the login. */
struct tg_hub_url {
	struct tg_endpoint endpoint;
	bool tls;
	char user[256];
	char password[256];
};

tg_must_check bool tg_hub_url_parse(struct tg_str text, struct tg_hub_url *url);

/* HOST[:PORT], or a logical connection name. False for _random too. */
tg_must_check bool tg_link_name_parse(struct tg_str text,
				      struct tg_endpoint *endpoint);

bool tg_host_is_address(const char *host);

/* Checks of options. */
int tg_links_check(const char *text, struct tg_error *error);
int tg_hub_urls_check(const char *text, struct tg_error *error);
int tg_advertise_check(const char *text, struct tg_error *error);

#endif /* TG_BUS_LINK_NAMES_H */
