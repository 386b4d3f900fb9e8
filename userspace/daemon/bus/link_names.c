// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>

#include "daemon/bus/link_names.h"

#define TG_LINK_PORT 6222
#define TG_LEAF_PORT 7422
#define TG_MAX_LINK_NAMES 64

static bool tg_unescape(struct tg_str text, char *to, size_t size)
{
	const char *const end = to + size - 1;

	for (size_t i = 0; i < text.len; i++, to++) {
		char digits[3] = "";

		if (to == end)
			return false;
		*to = text.data[i];
		if (*to != '%')
			continue;
		memcpy(digits, text.data + i + 1, TG_MIN(text.len - i - 1, 2));
		if (!isxdigit((uint8_t)digits[0]) ||
		    !isxdigit((uint8_t)digits[1]))
			return false;
		*to = (char)strtol(digits, NULL, 16);
		i += 2;
	}
	*to = '\0';
	return true;
}

bool tg_hub_url_parse(struct tg_str text, struct tg_hub_url *url)
{
	struct tg_str login = TG_STR("");
	const char *at;

	url->tls = tg_skip_scheme(&text, "tls");
	if (!url->tls && !tg_skip_scheme(&text, "nats"))
		tg_skip_scheme(&text, "nats-leaf");
	at = memrchr(text.data, '@', text.len);
	if (at) {
		login = (struct tg_str){ text.data, at - text.data };
		text = (struct tg_str){ at + 1, text.len - login.len - 1 };
	}
	if (text.len && text.data[text.len - 1] == '/')
		text.len--;
	return tg_unescape(tg_str_cut(&login, ':'), url->user,
			   sizeof(url->user)) &&
	       tg_unescape(login, url->password, sizeof(url->password)) &&
	       text.len &&
	       tg_endpoint_parse_plain(text, TG_LEAF_PORT, &url->endpoint);
}

static bool tg_is_random(struct tg_str name)
{
	return tg_str_equal_nocase(name, TG_STR("_random"));
}

/* Routes reach every server, so the prefixes all mean: link to this one. */
bool tg_link_name_parse(struct tg_str text, struct tg_endpoint *endpoint)
{
	static const char *const prefixes[] = { "connect_one", "connect_all",
						"connect_one_stop",
						"connect_all_stop" };

	for (size_t i = 0; i < TG_ARRAY_SIZE(prefixes); i++)
		tg_skip_field(&text, prefixes[i]);
	return !tg_is_random(text) &&
	       tg_endpoint_parse(text, TG_LINK_PORT, endpoint);
}

bool tg_host_is_address(const char *host)
{
	struct in_addr address;

	return strchr(host, ':') || inet_pton(AF_INET, host, &address);
}

int tg_links_check(const char *text, struct tg_error *error)
{
	struct tg_str rest = tg_str(text), name;
	struct tg_endpoint endpoint;

	for (int count = 1; (name = tg_str_word(&rest)).len; count++) {
		if (count > TG_MAX_LINK_NAMES)
			return tg_fail(error, -E2BIG, "more than %d names",
				       TG_MAX_LINK_NAMES);
		if (!tg_is_random(name) && !tg_link_name_parse(name, &endpoint))
			return tg_fail(
				error, -EINVAL,
				"'%.*s' is not a server, such as bus2:6222 or tcp:bus2:6222",
				TG_STR_ARG(name));
	}
	return 0;
}

/* The message leaves the URL out, since it may have a password. */
int tg_hub_urls_check(const char *text, struct tg_error *error)
{
	struct tg_str rest = tg_str(text), word;
	struct tg_hub_url url;
	int count = 0;

	while ((word = tg_str_word(&rest)).len) {
		count++;
		if (!tg_hub_url_parse(word, &url))
			return tg_fail(
				error, -EINVAL,
				"URL %d is not such as nats://hub:7422 or tls://user:password@hub:7422",
				count);
	}
	return count || !text[0] ? 0 :
				   tg_fail(error, -EINVAL, "there is no URL");
}

int tg_advertise_check(const char *text, struct tg_error *error)
{
	struct tg_endpoint endpoint;

	if (!tg_endpoint_parse(tg_str(text), 1, &endpoint))
		return tg_fail(error, -EINVAL,
			       "'%s' is not a host, with or without a port",
			       text);
	return 0;
}
