/* SPDX-License-Identifier: MIT */
#ifndef TG_GMS_CONFIG_H
#define TG_GMS_CONFIG_H

#include "base/buf.h"
#include "daemon/bus/config.h"

/* The gateways' own subjects start so. */
#define TG_GMS_PREFIX "_GMS."

/* rtgms.cm. A limit or a timeout of 0 is none. */
struct tg_gms_config {
	char *group;
	char *send_subjects;
	char *receive_subjects;
	char *run_as;

	/* The group channel */
	char *server_names;
	char *unique_subject;
	char *user;
	char *password;
	char *token;
	char *tls_ca;
	char *tls_certificate;
	uint64_t connect_timeout_ns;
	uint64_t reconnect_interval_ns;
	uint64_t read_timeout_ns;
	uint64_t keep_alive_timeout_ns;
	uint64_t write_timeout_ns;
	uint64_t max_buffer;
	char *devices;
	struct tg_bucket_config bucket_text;

	/* The multicast leg */
	char *address_text;
	char *interface;
	char *rate_text;
	uint64_t rate_bits; /* 0: rate_text holds */
	uint64_t hops;
	uint64_t window; /* packets */
	uint64_t timeout_ns;

	/* What the texts above stand for */
	struct tidegate_settings bucket;
	union tg_address address;
	uint64_t rate; /* bytes a second */
};

extern const struct tg_option tg_gms_options[];

/*
 * Logs the lines that do not apply. config starts as all zeroes, and needs
 * tg_options_free() even after a failure.
 */
tg_must_check int tg_gms_config_read(struct tg_gms_config *config,
				     const char *path, struct tg_error *error);

/* True of the servers' subjects and the gateways', which are never carried. */
static inline bool tg_subject_is_reserved(struct tg_str subject)
{
	return tg_str_skip(&subject, TG_STR("$")) ||
	       tg_str_skip(&subject, TG_STR(TG_GMS_PREFIX));
}

#endif /* TG_GMS_CONFIG_H */
