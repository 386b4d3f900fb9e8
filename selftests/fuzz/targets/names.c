// SPDX-License-Identifier: GPL-2.0-only
/* Any text, as the name of a server and as base64. Each survives being written. */
#include "base/base64.h"
#include "daemon/bus/link_names.h"
#include "fuzz/lib/fuzz.h"
#include "libtidegate-bus/names.h"

static void check_endpoint(const struct tg_endpoint *endpoint)
{
	struct tg_endpoint again;

	require(endpoint->host[0] && endpoint->port);
	require(tg_endpoint_parse_plain(tg_str(endpoint->text), 1, &again));
	require(again.port == endpoint->port);
	require(strcmp(again.host, endpoint->host) == 0);
}

static void check_base64(struct tg_str bytes)
{
	struct tg_buf text = { 0 }, again = { 0 };

	tg_base64_encode(&text, bytes);
	require(tg_base64_decode(&again, tg_buf_str(&text)));
	require(tg_str_equal(tg_buf_str(&again), bytes));
	again.len = 0;
	if (tg_base64_decode(&again, bytes))
		require(again.len <= bytes.len * 3 / 4);
	tg_buf_free(&text);
	tg_buf_free(&again);
}

void fuzz(struct tg_str input)
{
	char *text = tg_str_dup(input);
	struct tg_server_names names;
	struct tg_endpoint endpoint;
	struct tg_hub_url url;
	struct tg_error error;

	check_base64(input);
	if (tg_link_name_parse(input, &endpoint))
		check_endpoint(&endpoint);
	if (tg_hub_url_parse(input, &url))
		check_endpoint(&url.endpoint);
	if (!tg_server_names_parse(text, &names, &error))
		require(names.count && names.count <= TG_MAX_SERVER_NAMES);
	free(text);
}
