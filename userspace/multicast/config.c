// SPDX-License-Identifier: MIT
#include <limits.h>

#include "base/command_file.h"
#include "base/log.h"
#include "base/subject.h"
#include "base/units.h"
#include "libtidegate-bus/names.h"
#include "multicast/config.h"

/* The session's own packets need some room, and libpgm counts in an int. */
#define TG_MIN_MULTICAST_RATE 10000
#define TG_MAX_MULTICAST_RATE INT_MAX
#define TG_MAX_SUBJECTS_TEXT 65536

static int tg_servers_check(const char *text, struct tg_error *error)
{
	struct tg_server_names names;
	const int err = tg_server_names_parse(text, &names, error);

	for (unsigned int i = 0; !err && i < names.count; i++)
		if (names.list[i].start != TG_START_NEVER)
			return tg_fail(
				error, -EINVAL,
				"a gateway does not start servers; leave out the start prefix");
	return err;
}

static int tg_subjects_check(const char *text, struct tg_error *error)
{
	struct tg_str rest = tg_str(text), word;

	if (rest.len > TG_MAX_SUBJECTS_TEXT)
		return tg_fail(error, -E2BIG, "the list is longer than %s",
			       tg_format_size(TG_MAX_SUBJECTS_TEXT).text);
	if (tg_patterns_check(text, error))
		return -EINVAL;
	while ((word = tg_str_word(&rest)).len) {
		if (tg_subject_is_reserved(word))
			return tg_fail(
				error, -EINVAL,
				"'%.*s' is reserved, as are all subjects that start with $ or " TG_GMS_PREFIX,
				TG_STR_ARG(word));
		/* The server would deliver a message once for each. */
		if (tg_patterns_relate(rest.len ? rest.data : "", TG_OVERLAPS,
				       word))
			return tg_fail(
				error, -EINVAL,
				"'%.*s' overlaps a later subject of the list",
				TG_STR_ARG(word));
	}
	return 0;
}

static int tg_group_address_parse(const char *text, union tg_address *address,
				  struct tg_error *error)
{
	struct tg_addresses all;

	if (tg_addresses_parse(text, &all, error) || all.count != 1 ||
	    all.list->any.sa_family != AF_INET ||
	    !IN_MULTICAST(ntohl(all.list->v4.sin_addr.s_addr)) ||
	    !tg_address_port(all.list))
		return tg_fail(
			error, -EINVAL,
			"'%s' is not an IPv4 multicast address and a port, such as 239.192.0.1:5202",
			text);
	*address = all.list[0];
	return 0;
}

static int tg_group_address_check(const char *text, struct tg_error *error)
{
	union tg_address address;

	return text[0] ? tg_group_address_parse(text, &address, error) : 0;
}

static int tg_multicast_rate_check(const char *text, struct tg_error *error)
{
	uint64_t rate;

	return tg_parse_rate(text, &rate, error);
}

#define TG_AT(member) offsetof(struct tg_gms_config, member)

const struct tg_option tg_gms_options[] = {
	{ "group_name", TG_OPTION_TEXT, TG_AT(group), "",
	  .check = tg_bus_name_check },
	{ "send_subjects", TG_OPTION_TEXT, TG_AT(send_subjects), "",
	  .check = tg_subjects_check },
	{ "receive_subjects", TG_OPTION_TEXT, TG_AT(receive_subjects), "",
	  .check = tg_subjects_check },
	{ "run_as", TG_OPTION_TEXT, TG_AT(run_as), "" },

	{ "server_names", TG_OPTION_TEXT, TG_AT(server_names), "_node",
	  .check = tg_servers_check },
	{ "unique_subject", TG_OPTION_TEXT, TG_AT(unique_subject),
	  "tidegate-gms" },
	{ "user", TG_OPTION_TEXT, TG_AT(user), "" },
	{ "password", TG_OPTION_TEXT, TG_AT(password), "" },
	{ "token", TG_OPTION_TEXT, TG_AT(token), "" },
	{ "tls_ca", TG_OPTION_TEXT, TG_AT(tls_ca), "" },
	{ "tls_certificate", TG_OPTION_TEXT, TG_AT(tls_certificate), "" },
	{ "server_connect_timeout", TG_OPTION_TIME, TG_AT(connect_timeout_ns),
	  "10s" },
	{ "server_reconnect_interval", TG_OPTION_TIME,
	  TG_AT(reconnect_interval_ns), "1s", .min = 100 * TG_NS_PER_MS },
	{ "server_read_timeout", TG_OPTION_TIME, TG_AT(read_timeout_ns),
	  "30s" },
	{ "server_keep_alive_timeout", TG_OPTION_TIME,
	  TG_AT(keep_alive_timeout_ns), "15s" },
	{ "server_write_timeout", TG_OPTION_TIME, TG_AT(write_timeout_ns),
	  "30s" },
	{ "group_max_buffer", TG_OPTION_SIZE, TG_AT(max_buffer), "64MiB" },
	{ "devices", TG_OPTION_TEXT, TG_AT(devices), "" },
	{ "group_token_rate", TG_OPTION_TEXT, TG_AT(bucket_text.token_rate),
	  "0", .check = tg_rate_check },
	{ "group_max_tokens", TG_OPTION_TEXT, TG_AT(bucket_text.max_tokens),
	  "0", .check = tg_tokens_check },
	{ "group_burst_interval", TG_OPTION_TEXT,
	  TG_AT(bucket_text.burst_interval), TG_SMARTSOCKETS_BURST_INTERVAL,
	  .check = tg_interval_check },

	{ "multicast_address", TG_OPTION_TEXT, TG_AT(address_text), "",
	  .check = tg_group_address_check },
	{ "multicast_interface", TG_OPTION_TEXT, TG_AT(interface), "" },
	{ "multicast_rate", TG_OPTION_TEXT, TG_AT(rate_text), "100mbit",
	  .check = tg_multicast_rate_check },
	{ "pgm_source_max_trans_rate", TG_OPTION_COUNT, TG_AT(rate_bits), "0" },
	{ "multicast_hops", TG_OPTION_COUNT, TG_AT(hops), "1", .min = 1,
	  .max = UINT8_MAX },
	{ "multicast_window", TG_OPTION_COUNT, TG_AT(window), "32768",
	  .min = 64, .max = 1U << 20 },
	{ "multicast_timeout", TG_OPTION_TIME, TG_AT(timeout_ns), "10s",
	  .min = 2 * TG_NS_PER_S, .max = 25 * TG_NS_PER_S },
	{ 0 },
};

static int tg_gms_config_complete_leg(struct tg_gms_config *config,
				      struct tg_error *error)
{
	if (!config->address_text[0])
		return tg_fail(
			error, -EINVAL,
			"Multicast_Address is not set; add a line such as setopt Multicast_Address 239.192.0.1:5202");
	if (!config->interface[0])
		return tg_fail(
			error, -EINVAL,
			"Multicast_Interface is not set; add a line such as setopt Multicast_Interface eth0");
	/* libpgm's ring would lose its order when the sequence numbers wrap. */
	if (config->window & (config->window - 1))
		return tg_fail(error, -EINVAL,
			       "Multicast_Window must be a power of two");
	if (tg_group_address_parse(config->address_text, &config->address,
				   error) ||
	    tg_parse_rate(config->rate_text, &config->rate, error))
		return -EINVAL;

	if (config->rate_bits)
		config->rate = (config->rate_bits + CHAR_BIT - 1) / CHAR_BIT;
	if (config->rate && (config->rate < TG_MIN_MULTICAST_RATE ||
			     config->rate > TG_MAX_MULTICAST_RATE))
		return tg_fail(
			error, -ERANGE,
			"the multicast rate is %s; it must be from %s to %s, or off",
			tg_format_rate(config->rate).text,
			tg_format_rate(TG_MIN_MULTICAST_RATE).text,
			tg_format_rate(TG_MAX_MULTICAST_RATE).text);
	return 0;
}

static int tg_gms_config_complete(struct tg_gms_config *config,
				  struct tg_error *error)
{
	const struct tg_bucket_config *text = &config->bucket_text;
	struct tidegate_settings *bucket = &config->bucket;

	if (!config->group[0])
		return tg_fail(
			error, -EINVAL,
			"Group_Name is not set; add a line such as setopt Group_Name east");
	if (!config->send_subjects[0] && !config->receive_subjects[0])
		return tg_fail(error, -EINVAL,
			       "set Send_Subjects, Receive_Subjects or both");
	if (tg_bucket_parse(bucket, TIDEGATE_SET_RATE, text->token_rate,
			    error) ||
	    tg_bucket_parse(bucket, TIDEGATE_SET_MAX_TOKENS, text->max_tokens,
			    error) ||
	    tg_bucket_parse(bucket, TIDEGATE_SET_BURST_INTERVAL,
			    text->burst_interval, error))
		return -EINVAL;
	if (bucket->value[TIDEGATE_SET_RATE] && !config->devices[0])
		return tg_fail(
			error, -EINVAL,
			"Group_Token_Rate is a rate, which only the kernel can enforce; set Devices");
	return tg_gms_config_complete_leg(config, error);
}

int tg_gms_config_read(struct tg_gms_config *config, const char *path,
		       struct tg_error *error)
{
	struct tg_buf notes = { 0 };
	int err;

	tg_options_init(tg_gms_options, config);
	err = tg_command_file_read(path, tg_gms_options, config, &notes, error);
	for (struct tg_str rest = tg_buf_str(&notes); rest.len;) {
		const struct tg_str line = tg_str_cut(&rest, '\n');

		tg_log("%.*s", (int)line.len, line.data);
	}
	tg_buf_free(&notes);
	if (err)
		return err;
	err = tg_gms_config_complete(config, error);
	if (err)
		tg_error_prefix(error, "%s", path);
	return err;
}
