/* SPDX-License-Identifier: MIT */
#ifndef TG_BUS_CONFIG_H
#define TG_BUS_CONFIG_H

#include "daemon/bus/link_names.h"
#include "daemon/datapath/datapath.h"

#define TG_MAX_ROLES 256
#define TG_MAX_BUS_NAME 63
#define TG_MAX_PAYLOAD (64U << 20)
#define TG_DEFAULT_PROJECT "default"
#define TG_SMARTSOCKETS_BURST_INTERVAL "0.5"

/* [bus_role NAME]: where some users are, and what they may do there. */
struct tg_bus_role {
	char *name;
	char *users; /* "*": those of no other role, and anonymous clients */
	char *project;
	char *group; /* not empty: their connections are its channels */
	char *publish;
	char *subscribe;
	char *deny_publish;
	char *deny_subscribe;
	bool monitor; /* they may monitor their own project */
};

/* SmartSockets' names for a class's settings, as written; empty: not given. */
struct tg_bucket_config {
	char *token_rate;
	char *max_tokens;
	char *burst_interval;
};

enum tg_limits_kind {
	TG_LIMITS_CLIENT,
	TG_LIMITS_SERVER, /* for links and the uplink */
	TG_LIMITS_KINDS,
};

/* When a connection counts as failed. */
struct tg_limits {
	uint64_t max_buffer;
	uint64_t lag; /* bytes that wait, past which it lags */
	uint64_t connect_timeout_ns;
	uint64_t read_timeout_ns;
	uint64_t keep_alive_timeout_ns;
	uint64_t write_timeout_ns;
};

/* [bus], and the roles. A limit or a timeout of 0 is none. */
struct tg_bus_config {
	char *listen;
	char *name;
	bool tls; /* if [tls] has a certificate */
	bool anonymous;
	uint64_t max_client_conns;
	uint64_t max_subscriptions; /* of one client */
	uint64_t max_subscription_memory;
	uint64_t max_payload;
	uint64_t max_buffers;
	struct tg_limits limits[TG_LIMITS_KINDS];
	uint64_t drain_timeout_ns;
	uint64_t watch_interval_ns;
	struct tg_bucket_config buckets[TG_BUS_CLASSES];

	char *link_listen;
	char *link_secret;
	bool link_tls;
	char *links;
	char *server_names; /* more links */
	char *advertise;
	uint64_t reconnect_interval_ns;

	char *leaf;
	char *leaf_project;
	char *leaf_credentials;
	char *leaf_ca;
	char *leaf_certificate;
	char *leaf_key;

	struct tg_bus_role roles[TG_MAX_ROLES];
	unsigned int role_count;
};

extern const struct tg_option tg_bus_options[];
extern const struct tg_option tg_role_options[];

/* Finds or adds the role; NULL if there are too many. */
struct tg_bus_role *tg_bus_config_role(struct tg_bus_config *config,
				       const char *name);

/*
 * Checks the roles against each other, and puts the buckets in their classes.
 * With a command file, what neither gives has SmartSockets' default.
 */
tg_must_check int tg_bus_config_complete(struct tg_bus_config *config,
					 struct tg_datapath_config *datapath,
					 bool command_file,
					 struct tg_error *error);

void tg_bus_config_free_roles(struct tg_bus_config *config);

/* user is NULL for an anonymous client. There is always a role. */
const struct tg_bus_role *tg_role_of(const struct tg_bus_config *config,
				     const char *user);

/* True if both give their users the same. */
bool tg_role_equal(const struct tg_bus_role *a, const struct tg_bus_role *b);

/* Adds the setting that one member of a tg_bucket_config stands for. */
tg_must_check int tg_bucket_parse(struct tidegate_settings *settings,
				  enum tidegate_setting setting,
				  const char *text, struct tg_error *error);

/* Checks of options, which tidegate-gms has too. */
int tg_rate_check(const char *text, struct tg_error *error);
int tg_tokens_check(const char *text, struct tg_error *error);
int tg_interval_check(const char *text, struct tg_error *error);
int tg_bus_name_check(const char *text, struct tg_error *error);
int tg_patterns_check(const char *text, struct tg_error *error);

#endif /* TG_BUS_CONFIG_H */
