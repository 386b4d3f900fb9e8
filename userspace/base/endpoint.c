// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/endpoint.h"
#include "base/units.h"

bool tg_skip_field(struct tg_str *text, const char *word)
{
	struct tg_str rest = *text;

	if (!tg_str_equal_nocase(tg_str_cut(&rest, ':'), tg_str(word)))
		return false;
	*text = rest;
	return true;
}

bool tg_skip_scheme(struct tg_str *text, const char *scheme)
{
	struct tg_str rest = *text;

	if (!tg_skip_field(&rest, scheme) || !tg_str_skip(&rest, TG_STR("//")))
		return false;
	*text = rest;
	return true;
}

static struct tg_str tg_cut_host(struct tg_str *text)
{
	struct tg_str host;

	if (!memchr(text->data, ']', text->len) ||
	    !tg_str_skip(text, TG_STR("[")))
		return tg_str_cut(text, ':');
	host = tg_str_cut(text, ']');
	tg_str_skip(text, TG_STR(":"));
	return host;
}

static bool tg_host_is_valid(struct tg_str host)
{
	for (size_t i = 0; i < host.len; i++)
		if (!isalnum((uint8_t)host.data[i]) &&
		    !(host.data[i] && strchr("._-:%", host.data[i])))
			return false;
	return host.len <= TG_MAX_HOST;
}

static bool tg_parse_port(struct tg_str text, uint16_t *port)
{
	char *copy = tg_str_dup(text);
	struct tg_error ignored;
	uint64_t number = 0;
	const bool good = strlen(copy) == text.len &&
			  !tg_parse_count(copy, 1, UINT16_MAX, &number,
					  &ignored);

	free(copy);
	*port = number;
	return good;
}

static bool tg_endpoint_make(struct tg_str host, struct tg_str digits,
			     uint16_t port, struct tg_endpoint *endpoint)
{
	if (!tg_host_is_valid(host) ||
	    (digits.len && !tg_parse_port(digits, &port)))
		return false;

	if (!host.len || tg_str_equal_nocase(host, TG_STR("_node")) ||
	    tg_str_equal_nocase(host, TG_STR("_any")))
		host = TG_STR("127.0.0.1");
	*(char *)mempcpy(endpoint->host, host.data, host.len) = '\0';
	endpoint->port = port;
	snprintf(endpoint->text, sizeof(endpoint->text),
		 strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u",
		 endpoint->host, port);
	return true;
}

bool tg_endpoint_parse_plain(struct tg_str text, uint16_t port,
			     struct tg_endpoint *endpoint)
{
	const struct tg_str host = tg_cut_host(&text);

	return tg_endpoint_make(host, text, port, endpoint);
}

bool tg_endpoint_parse(struct tg_str text, uint16_t port,
		       struct tg_endpoint *endpoint)
{
	if (!tg_skip_field(&text, "local")) {
		if (!tg_skip_scheme(&text, "nats"))
			tg_skip_field(&text, "tcp");
		return tg_endpoint_parse_plain(text, port, endpoint);
	}
	if (!tg_host_is_valid(tg_cut_host(&text)))
		return false;
	/* The address of a local connection was a file's name. */
	if (text.len && !isdigit((uint8_t)text.data[0]))
		text.len = 0;
	return tg_endpoint_make(TG_STR(""), text, port, endpoint);
}
