// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/subject.h"
#include "base/units.h"
#include "daemon/bus/config.h"

/* All that a link carries waits behind its backlog, so that has to be short. */
#define TG_LINK_LAG_SHARE 32
#define TG_USUAL_LINK_LAG ((uint64_t)2 * 1024 * 1024)

int tg_bucket_parse(struct tidegate_settings *settings,
		    enum tidegate_setting setting, const char *text,
		    struct tg_error *error)
{
	uint64_t size;

	if (setting == TIDEGATE_SET_MAX_TOKENS &&
	    !tg_parse_size(text, &size, error) && !size)
		text = "unlimited";
	if (tidegate_settings_parse(settings, tidegate_setting_name(setting),
				    text))
		return tg_fail(error, -EINVAL, "%s", tidegate_error());
	return 0;
}

static int tg_bucket_check(enum tidegate_setting setting, const char *text,
			   struct tg_error *error)
{
	struct tidegate_settings scratch = { 0 };

	return text[0] ? tg_bucket_parse(&scratch, setting, text, error) : 0;
}

int tg_rate_check(const char *text, struct tg_error *error)
{
	return tg_bucket_check(TIDEGATE_SET_RATE, text, error);
}

int tg_tokens_check(const char *text, struct tg_error *error)
{
	return tg_bucket_check(TIDEGATE_SET_MAX_TOKENS, text, error);
}

int tg_interval_check(const char *text, struct tg_error *error)
{
	return tg_bucket_check(TIDEGATE_SET_BURST_INTERVAL, text, error);
}

/* Such a name becomes a token of the monitor's subjects. */
int tg_bus_name_check(const char *text, struct tg_error *error)
{
	if (strlen(text) > TG_MAX_BUS_NAME ||
	    text[strspn(text, "abcdefghijklmnopqrstuvwxyz"
			      "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")])
		return tg_fail(
			error, -EINVAL,
			"'%s' is not a name of up to %d letters, digits, _ or -",
			text, TG_MAX_BUS_NAME);
	return 0;
}

static int tg_project_check(const char *text, struct tg_error *error)
{
	return text[0] ? tg_bus_name_check(text, error) :
			 tg_fail(error, -EINVAL, "the name is missing");
}

int tg_patterns_check(const char *text, struct tg_error *error)
{
	struct tg_str rest = tg_str(text), word;

	while ((word = tg_str_word(&rest)).len)
		if (!tg_pattern_is_valid(word))
			return tg_fail(
				error, -EINVAL,
				"'%.*s' is not a subject such as prices.*.eur or orders.>",
				TG_STR_ARG(word));
	return 0;
}

/* clang-format off */
#define TG_AT(member) offsetof(struct tg_bus_config, member)
#define TG_CLIENT(member) TG_AT(limits[TG_LIMITS_CLIENT].member)
#define TG_SERVER(member) TG_AT(limits[TG_LIMITS_SERVER].member)
#define TG_BUCKET_OPTIONS(prefix, class)				\
	{ prefix "_token_rate", TG_OPTION_TEXT,				\
	  TG_AT(buckets[class].token_rate), "", .check = tg_rate_check }, \
	{ prefix "_max_tokens", TG_OPTION_TEXT,				\
	  TG_AT(buckets[class].max_tokens), "", .check = tg_tokens_check }, \
	{ prefix "_burst_interval", TG_OPTION_TEXT,			\
	  TG_AT(buckets[class].burst_interval), "", .check = tg_interval_check }
/* clang-format on */

const struct tg_option tg_bus_options[] = {
	{ "listen", TG_OPTION_TEXT, TG_AT(listen), "127.0.0.1:4222",
	  .check = tg_addresses_check },
	{ "name", TG_OPTION_TEXT, TG_AT(name), "", .check = tg_bus_name_check },
	{ "tls", TG_OPTION_FLAG, TG_AT(tls), "yes" },
	{ "anonymous", TG_OPTION_FLAG, TG_AT(anonymous), "no" },
	{ "max_client_conns", TG_OPTION_COUNT, TG_AT(max_client_conns), "65536",
	  .max = 10000000 },
	{ "max_subscriptions", TG_OPTION_COUNT, TG_AT(max_subscriptions),
	  "1000000", .max = UINT32_MAX },
	{ "max_subscription_memory", TG_OPTION_SIZE,
	  TG_AT(max_subscription_memory), "1GiB" },
	{ "max_payload", TG_OPTION_SIZE, TG_AT(max_payload), "1MiB", .min = 1,
	  .max = TG_MAX_PAYLOAD },
	{ "max_buffers", TG_OPTION_SIZE, TG_AT(max_buffers), "1GiB" },
	{ "client_max_buffer", TG_OPTION_SIZE, TG_CLIENT(max_buffer), "10MB" },
	{ "client_connect_timeout", TG_OPTION_TIME,
	  TG_CLIENT(connect_timeout_ns), "10s" },
	{ "client_read_timeout", TG_OPTION_TIME, TG_CLIENT(read_timeout_ns),
	  "2m" },
	{ "client_keep_alive_timeout", TG_OPTION_TIME,
	  TG_CLIENT(keep_alive_timeout_ns), "2m" },
	{ "client_write_timeout", TG_OPTION_TIME, TG_CLIENT(write_timeout_ns),
	  "2m" },
	{ "client_drain_timeout", TG_OPTION_TIME, TG_AT(drain_timeout_ns),
	  "5s" },
	{ "watch_interval", TG_OPTION_TIME, TG_AT(watch_interval_ns), "1s" },
	{ "link_listen", TG_OPTION_TEXT, TG_AT(link_listen), "off",
	  .check = tg_addresses_check },
	{ "link_secret", TG_OPTION_TEXT, TG_AT(link_secret), "" },
	{ "link_tls", TG_OPTION_FLAG, TG_AT(link_tls), "yes" },
	{ "links", TG_OPTION_TEXT, TG_AT(links), "", .check = tg_links_check },
	{ "server_names", TG_OPTION_TEXT, TG_AT(server_names), "",
	  .check = tg_links_check },
	{ "advertise", TG_OPTION_TEXT, TG_AT(advertise), "",
	  .check = tg_advertise_check },
	{ "server_max_buffer", TG_OPTION_SIZE, TG_SERVER(max_buffer), "64MiB" },
	{ "server_connect_timeout", TG_OPTION_TIME,
	  TG_SERVER(connect_timeout_ns), "10s" },
	{ "server_read_timeout", TG_OPTION_TIME, TG_SERVER(read_timeout_ns),
	  "30s" },
	{ "server_keep_alive_timeout", TG_OPTION_TIME,
	  TG_SERVER(keep_alive_timeout_ns), "15s" },
	{ "server_reconnect_interval", TG_OPTION_TIME,
	  TG_AT(reconnect_interval_ns), "1s" },
	{ "leaf", TG_OPTION_TEXT, TG_AT(leaf), "", .check = tg_hub_urls_check },
	{ "leaf_project", TG_OPTION_TEXT, TG_AT(leaf_project),
	  TG_DEFAULT_PROJECT, .check = tg_project_check },
	{ "leaf_credentials", TG_OPTION_TEXT, TG_AT(leaf_credentials), "" },
	{ "leaf_ca", TG_OPTION_TEXT, TG_AT(leaf_ca), "" },
	{ "leaf_certificate", TG_OPTION_TEXT, TG_AT(leaf_certificate), "" },
	{ "leaf_key", TG_OPTION_TEXT, TG_AT(leaf_key), "" },
	TG_BUCKET_OPTIONS("client", TG_CLASS_CLIENT),
	TG_BUCKET_OPTIONS("server", TG_CLASS_SERVER),
	TG_BUCKET_OPTIONS("group", TG_CLASS_GROUP),
	{ 0 },
};

#undef TG_AT
#define TG_AT(member) offsetof(struct tg_bus_role, member)

const struct tg_option tg_role_options[] = {
	{ "users", TG_OPTION_TEXT, TG_AT(users), "" },
	{ "project", TG_OPTION_TEXT, TG_AT(project), TG_DEFAULT_PROJECT,
	  .check = tg_project_check },
	{ "group", TG_OPTION_TEXT, TG_AT(group), "",
	  .check = tg_bus_name_check },
	{ "publish", TG_OPTION_TEXT, TG_AT(publish), ">",
	  .check = tg_patterns_check },
	{ "subscribe", TG_OPTION_TEXT, TG_AT(subscribe), ">",
	  .check = tg_patterns_check },
	{ "deny_publish", TG_OPTION_TEXT, TG_AT(deny_publish), "",
	  .check = tg_patterns_check },
	{ "deny_subscribe", TG_OPTION_TEXT, TG_AT(deny_subscribe), "",
	  .check = tg_patterns_check },
	{ "monitor", TG_OPTION_FLAG, TG_AT(monitor), "no" },
	{ 0 },
};

struct tg_bus_role *tg_bus_config_role(struct tg_bus_config *config,
				       const char *name)
{
	struct tg_bus_role *role = config->roles;

	for (unsigned int i = 0; i < config->role_count; i++, role++)
		if (strcmp(role->name, name) == 0)
			return role;
	if (config->role_count == TG_MAX_ROLES)
		return NULL;
	config->role_count++;
	role->name = tg_str_dup(tg_str(name));
	tg_options_init(tg_role_options, role);
	return role;
}

static const struct tg_bus_role *
tg_role_naming(const struct tg_bus_config *config, struct tg_str user)
{
	for (unsigned int i = 0; i < config->role_count; i++) {
		struct tg_str rest = tg_str(config->roles[i].users), word;

		while ((word = tg_str_word(&rest)).len)
			if (tg_str_equal(word, user))
				return &config->roles[i];
	}
	return NULL;
}

const struct tg_bus_role *tg_role_of(const struct tg_bus_config *config,
				     const char *user)
{
	const struct tg_bus_role *role =
		user ? tg_role_naming(config, tg_str(user)) : NULL;

	return role ? role : tg_role_naming(config, TG_STR("*"));
}

bool tg_role_equal(const struct tg_bus_role *a, const struct tg_bus_role *b)
{
	for (const struct tg_option *option = tg_role_options; option->name;
	     option++)
		if (option->offset != TG_AT(users) &&
		    !tg_option_equal(option, a, b))
			return false;
	return true;
}

static int tg_role_check(const struct tg_bus_config *config,
			 const struct tg_bus_role *role, struct tg_error *error)
{
	struct tg_str rest = tg_str(role->users), user;

	if (!rest.len)
		return tg_fail(error, -EINVAL,
			       "[bus_role %s] names no users; set users",
			       role->name);
	while ((user = tg_str_word(&rest)).len) {
		const struct tg_bus_role *first = tg_role_naming(config, user);

		if (first != role)
			return tg_fail(
				error, -EINVAL,
				"%.*s is among the users of both [bus_role %s] and [bus_role %s]; keep one",
				TG_STR_ARG(user), first->name, role->name);
	}
	return 0;
}

static int tg_roles_complete(struct tg_bus_config *config,
			     struct tg_error *error)
{
	struct tg_bus_role *others;

	for (unsigned int i = 0; i < config->role_count; i++)
		if (tg_role_check(config, &config->roles[i], error))
			return -EINVAL;
	if (tg_role_of(config, NULL))
		return 0;
	others = tg_bus_config_role(config, "");
	if (!others)
		return tg_fail(error, -E2BIG, "more than %d roles",
			       TG_MAX_ROLES - 1);
	return tg_option_set(tg_role_options, others, "*", error);
}

static int tg_bucket_complete(const struct tg_bucket_config *bucket,
			      const char *name,
			      struct tg_datapath_config *datapath,
			      bool command_file, struct tg_error *error)
{
	const struct {
		enum tidegate_setting setting;
		const char *text, *fallback;
	} parts[] = {
		{ TIDEGATE_SET_RATE, bucket->token_rate, "0" },
		{ TIDEGATE_SET_MAX_TOKENS, bucket->max_tokens, "0" },
		{ TIDEGATE_SET_BURST_INTERVAL, bucket->burst_interval,
		  TG_SMARTSOCKETS_BURST_INTERVAL },
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(parts); i++) {
		const char *text = parts[i].text;
		struct tg_class_config *class;

		if (!text[0] && !command_file)
			continue;
		class = tg_datapath_config_class(datapath, name, error);
		if (!class)
			return -E2BIG;
		if (!text[0] && tg_class_sets(class, parts[i].setting))
			continue;
		if (tg_bucket_parse(&class->settings, parts[i].setting,
				    text[0] ? text : parts[i].fallback, error))
			return -EINVAL;
		if (text == bucket->token_rate && !datapath->devices[0] &&
		    class->settings.value[TIDEGATE_SET_RATE])
			return tg_fail(
				error, -EINVAL,
				"%s_token_rate is a rate, which only the kernel can enforce; set devices in [datapath]",
				name);
	}
	return 0;
}

static void tg_limits_complete(struct tg_limits *limits, unsigned int share,
			       uint64_t unlimited)
{
	limits->lag = limits->max_buffer ? limits->max_buffer / share :
					   unlimited;
}

static int tg_links_complete(const struct tg_bus_config *config,
			     struct tg_error *error)
{
	const bool linked = config->links[0] || config->server_names[0] ||
			    strcasecmp(config->link_listen, "off") != 0;

	if (linked && !config->link_secret[0])
		return tg_fail(
			error, -EINVAL,
			"[bus] needs a link_secret for links, the same on each server");
	if ((linked || config->leaf[0]) &&
	    strcasecmp(config->listen, "off") == 0)
		return tg_fail(
			error, -EINVAL,
			"[bus] has links or a leaf, but listen = off turns the bus off");
	if (config->leaf_key[0] && !config->leaf_certificate[0])
		return tg_fail(error, -EINVAL,
			       "[bus] leaf_key needs a leaf_certificate");
	return 0;
}

int tg_bus_config_complete(struct tg_bus_config *config,
			   struct tg_datapath_config *datapath,
			   bool command_file, struct tg_error *error)
{
	int err = tg_roles_complete(config, error);

	tg_limits_complete(&config->limits[TG_LIMITS_CLIENT], 2, UINT64_MAX);
	tg_limits_complete(&config->limits[TG_LIMITS_SERVER], TG_LINK_LAG_SHARE,
			   TG_USUAL_LINK_LAG);
	if (!err)
		err = tg_links_complete(config, error);
	for (int i = 0; !err && i < TG_BUS_CLASSES; i++)
		err = tg_bucket_complete(&config->buckets[i], tg_bus_classes[i],
					 datapath, command_file, error);
	if (!err && config->max_buffers &&
	    config->max_buffers < 4 * config->max_payload)
		return tg_fail(
			error, -EINVAL,
			"[bus] max_buffers must be at least four times max_payload, which is %s",
			tg_format_size(config->max_payload).text);
	return err;
}

void tg_bus_config_free_roles(struct tg_bus_config *config)
{
	for (unsigned int i = 0; i < config->role_count; i++) {
		tg_options_free(tg_role_options, &config->roles[i]);
		free(config->roles[i].name);
	}
}
