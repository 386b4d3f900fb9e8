// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/endpoint.h"
#include "libtidegate-bus/names.h"

#define TG_DEFAULT_PORT 4222

static bool tg_node_is_this(struct tg_str node)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host));
	return tg_str_equal_nocase(node, tg_str(host)) ||
	       tg_str_equal_nocase(node, TG_STR("localhost")) ||
	       tg_str_equal(node, TG_STR("::1")) ||
	       tg_str_skip(&node, TG_STR("127."));
}

static int tg_server_name_parse(struct tg_str text, struct tg_server_name *name,
				struct tg_error *error)
{
	struct tg_endpoint endpoint;

	name->start = TG_START_NEVER;
	if (tg_skip_field(&text, "start_always"))
		name->start = TG_START_ALWAYS;
	else if (tg_skip_field(&text, "start_on_demand"))
		name->start = TG_START_ON_DEMAND;
	else
		tg_skip_field(&text, "start_never");

	if (!tg_endpoint_parse(text, TG_DEFAULT_PORT, &endpoint))
		return tg_fail(
			error, -EINVAL,
			"write [start_always:|start_on_demand:][tcp:]NODE[:PORT]");

	snprintf(name->address, sizeof(name->address), "%s", endpoint.text);
	name->port = endpoint.port;
	if (name->start && !tg_node_is_this(tg_str(endpoint.host)))
		return tg_fail(error, -EINVAL,
			       "a server can only be started on this node");
	return 0;
}

int tg_server_names_parse(const char *text, struct tg_server_names *names,
			  struct tg_error *error)
{
	unsigned int fixed = TG_MAX_SERVER_NAMES;
	struct tg_str rest = tg_str(text), word;

	names->count = 0;
	while ((word = tg_str_word(&rest)).len) {
		unsigned int place = names->count;
		struct tg_server_name name;

		if (tg_str_equal_nocase(word, TG_STR("_random"))) {
			fixed = TG_MIN(fixed, names->count);
			continue;
		}
		if (names->count == TG_MAX_SERVER_NAMES)
			return tg_fail(error, -E2BIG, "more than %d names",
				       TG_MAX_SERVER_NAMES);
		if (tg_server_name_parse(word, &name, error)) {
			tg_error_prefix(error, "'%.*s'", TG_STR_ARG(word));
			return -EINVAL;
		}
		if (place > fixed)
			place -= arc4random_uniform(place - fixed + 1);
		names->list[names->count++] = names->list[place];
		names->list[place] = name;
	}
	return names->count ? 0 : tg_fail(error, -EINVAL, "there is no name");
}
