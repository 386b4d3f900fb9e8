// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/str.h"
#include "base/units.h"
#include "libtidegate-bus/names.h"

#define TG_DEFAULT_PORT 4222
#define TG_MAX_NODE 255

/* Removes the next field if it is word. */
static bool tg_skip_field(struct tg_str *text, const char *word)
{
	struct tg_str rest = *text;

	if (!tg_str_equal_nocase(tg_str_cut(&rest, ':'), tg_str(word)))
		return false;
	*text = rest;
	return true;
}

static struct tg_str tg_cut_node(struct tg_str *text)
{
	const char *end = text->len && text->data[0] == '[' ?
				  memchr(text->data, ']', text->len) :
				  NULL;
	struct tg_str node = { text->data };

	if (!end)
		return tg_str_cut(text, ':');
	node.len = end + 1 - node.data;
	tg_str_skip(text, node);
	tg_str_skip(text, TG_STR(":"));
	return node;
}

static bool tg_node_is_this(struct tg_str node)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host));
	return tg_str_equal_nocase(node, tg_str(host)) ||
	       tg_str_equal_nocase(node, TG_STR("localhost")) ||
	       tg_str_equal(node, TG_STR("[::1]")) ||
	       tg_str_skip(&node, TG_STR("127."));
}

static int tg_parse_port(struct tg_str text, uint16_t *port,
			 struct tg_error *error)
{
	char *copy = tg_str_dup(text);
	uint64_t number = TG_DEFAULT_PORT;
	const int err = text.len ? tg_parse_count(copy, 1, UINT16_MAX, &number,
						  error) :
				   0;

	free(copy);
	*port = number;
	return err;
}

static int tg_server_name_parse(struct tg_str text, struct tg_server_name *name,
				struct tg_error *error)
{
	struct tg_str node;
	bool local;

	name->start = TG_START_NEVER;
	if (tg_skip_field(&text, "start_always"))
		name->start = TG_START_ALWAYS;
	else if (tg_skip_field(&text, "start_on_demand"))
		name->start = TG_START_ON_DEMAND;
	else
		tg_skip_field(&text, "start_never");

	local = tg_skip_field(&text, "local");
	if (!local && !tg_skip_field(&text, "tcp") &&
	    tg_skip_field(&text, "nats"))
		tg_str_skip(&text, TG_STR("//"));
	node = tg_cut_node(&text);
	/* The address of a local connection was a file's name. */
	if (local && text.len && (text.data[0] < '0' || text.data[0] > '9'))
		text.len = 0;
	if (node.len > TG_MAX_NODE || tg_parse_port(text, &name->port, error))
		return tg_fail(
			error, -EINVAL,
			"write [start_always:|start_on_demand:][tcp:]NODE[:PORT]");

	if (local || !node.len || tg_str_equal_nocase(node, TG_STR("_node")) ||
	    tg_str_equal_nocase(node, TG_STR("_any")))
		node = TG_STR("127.0.0.1");
	snprintf(name->address, sizeof(name->address), "%.*s:%u", (int)node.len,
		 node.data, name->port);
	if (name->start && !tg_node_is_this(node))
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
