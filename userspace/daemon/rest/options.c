// SPDX-License-Identifier: MIT
#include "daemon/rest/http.h"
#include "daemon/rest/server.h"

static bool tg_is_url(struct tg_str text)
{
	return tg_url_skip_scheme(&text) && text.len &&
	       text.data[text.len - 1] != '/';
}

static int tg_base_url_check(const char *text, struct tg_error *error)
{
	if (text[0] && !tg_is_url(tg_str(text)))
		return tg_fail(
			error, -EINVAL,
			"'%s' is not a URL such as https://api.example.com, with no slash at the end",
			text);
	return 0;
}

static int tg_origins_check(const char *text, struct tg_error *error)
{
	struct tg_str rest = tg_str(text), word;

	while (strcmp(text, "*") != 0 && (word = tg_str_word(&rest)).len)
		if (!tg_is_url(word))
			return tg_fail(
				error, -EINVAL,
				"'%.*s' is not an origin such as https://app.example.com, with no slash at the end",
				TG_STR_ARG(word));
	return 0;
}

#define TG_AT(member) offsetof(struct tg_rest_config, member)

const struct tg_option tg_rest_options[] = {
	{ "listen", TG_OPTION_TEXT, TG_AT(listen), "127.0.0.1:8446",
	  .check = tg_addresses_check },
	{ "base_url", TG_OPTION_TEXT, TG_AT(base_url), "",
	  .check = tg_base_url_check, .live = true },
	{ "cors_origins", TG_OPTION_TEXT, TG_AT(cors_origins), "",
	  .check = tg_origins_check, .live = true },
	{ "max_connections", TG_OPTION_COUNT, TG_AT(max_connections), "150000",
	  .min = 1, .max = 10000000, .live = true },
	{ "max_body", TG_OPTION_SIZE, TG_AT(max_body), "1MiB", .min = 1,
	  .max = 1U << 30, .live = true },
	{ "request_timeout", TG_OPTION_TIME, TG_AT(request_timeout_ns), "10s",
	  .live = true },
	{ "stall_timeout", TG_OPTION_TIME, TG_AT(stall_timeout_ns), "120s",
	  .live = true },
	{ "db2_11_discovery", TG_OPTION_FLAG, TG_AT(db2_11_discovery), "no",
	  .live = true },
	{ "access_log", TG_OPTION_TEXT, TG_AT(access_log), "off",
	  .live = true },
	{ "max_workers", TG_OPTION_COUNT, TG_AT(dispatch.max_workers), "200",
	  .min = 1, .max = 19999, .live = true },
	{ "worker_idle", TG_OPTION_TIME, TG_AT(dispatch.worker_idle_ns), "120s",
	  .live = true },
	{ "max_queue", TG_OPTION_COUNT, TG_AT(dispatch.max_queue), "off",
	  .live = true },
	{ "max_wait", TG_OPTION_TIME, TG_AT(dispatch.max_wait_ns), "off",
	  .live = true },
	{ "package_cache", TG_OPTION_COUNT, TG_AT(dispatch.package_cache),
	  "1000" },
	{ "time_limit", TG_OPTION_TIME, TG_AT(dispatch.time_limit_ns), "10m",
	  .live = true },
	{ "max_reply", TG_OPTION_SIZE, TG_AT(dispatch.max_reply), "4GiB",
	  .live = true },
	{ "max_spool", TG_OPTION_SIZE, TG_AT(dispatch.max_spool), "16GiB",
	  .live = true },
	{ 0 },
};
