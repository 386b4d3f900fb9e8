// SPDX-License-Identifier: MIT
/* The matches of a tag rule, to and from text. */
#include "libtidegate/match.h"

#include <arpa/inet.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/buf.h"
#include "base/option.h"
#include "base/units.h"
#include "libtidegate/error.h"
#include "libtidegate/tidegate.h"

#define TG_CGROUP_ROOT "/sys/fs/cgroup"
#define TG_MAPPED_BITS 96

static const char *const tg_payloads[] = {
	[TIDEGATE_PAYLOAD_HTTP] = "http",
	[TIDEGATE_PAYLOAD_NATS] = "nats",
};

/* Copies text up to the separator, and returns what follows it, or NULL. */
static const char *tg_split(const char *text, char separator, char *head,
			    size_t size)
{
	const char *rest = strchrnul(text, separator);

	snprintf(head, size, "%.*s", (int)(rest - text), text);
	return *rest ? rest + 1 : NULL;
}

static int tg_parse_one_port(const char *text, __u16 *port)
{
	uint64_t number;
	const int err = tg_parse_count(text, 1, UINT16_MAX, &number,
				       tg_last_error());

	if (!err)
		*port = (__u16)number;
	return err;
}

static int tg_parse_ports(struct tidegate_rule *rule, const char *text)
{
	struct tidegate_match *match = &rule->match;
	char first[64];
	const char *last = tg_split(text, '-', first, sizeof(first));
	int err = tg_parse_one_port(first, &match->port_min);

	if (!err)
		err = tg_parse_one_port(last ? last : first, &match->port_max);
	if (!err && match->port_min > match->port_max)
		return tg_refuse(-EINVAL, "the range '%s' runs backwards",
				 text);
	return err;
}

static int tg_parse_peer_port(struct tidegate_rule *rule, const char *text)
{
	return tg_parse_one_port(text, &rule->match.peer_port);
}

void tg_prefix_mask(__u32 *mask, unsigned int bits)
{
	for (int i = 0; i < 4; i++) {
		const unsigned int here = TG_MIN(bits, 32);

		mask[i] = here ? htonl(UINT32_MAX << (32 - here)) : 0;
		bits -= here;
	}
}

static int tg_parse_peer(struct tidegate_rule *rule, const char *text)
{
	struct tidegate_match *match = &rule->match;
	char address[INET6_ADDRSTRLEN + 1];
	const char *length = tg_split(text, '/', address, sizeof(address));
	unsigned int skipped = 0;
	uint64_t bits = 128;
	__u32 mask[4];

	if (inet_pton(AF_INET, address, &match->peer[3]) == 1) {
		match->peer[2] = htonl(0xffff);
		skipped = TG_MAPPED_BITS;
		bits = 32;
	} else if (inet_pton(AF_INET6, address, match->peer) != 1) {
		return tg_refuse(
			-EINVAL,
			"'%s' is not an IPv4 or IPv6 address or prefix", text);
	}
	if (length && tg_parse_count(length, 0, bits, &bits, tg_last_error()))
		return -EINVAL;

	match->peer_bits = (__u8)(skipped + bits);
	tg_prefix_mask(mask, match->peer_bits);
	for (int i = 0; i < 4; i++)
		match->peer[i] &= mask[i];
	return 0;
}

int tg_cgroup_id(const char *path, __u64 *id)
{
	struct statfs system;
	struct stat folder;

	if (statfs(path, &system) || stat(path, &folder))
		return tg_error_set_errno(tg_last_error(), "%s", path);
	if (system.f_type != CGROUP2_SUPER_MAGIC || !S_ISDIR(folder.st_mode))
		return tg_refuse(-EINVAL, "%s is not a cgroup of version 2",
				 path);
	*id = folder.st_ino;
	return 0;
}

/* Takes the folder, or the name that /proc/PID/cgroup and systemd give. */
static int tg_parse_cgroup(struct tidegate_rule *rule, const char *text)
{
	const char *root = TG_CGROUP_ROOT;

	if (*text == '/' && !tg_cgroup_id(text, &rule->match.cgroup))
		root = "";
	if (strncmp(text, TG_CGROUP_ROOT, strlen(TG_CGROUP_ROOT)) == 0)
		root = "";
	if (!*text ||
	    snprintf(rule->cgroup, sizeof(rule->cgroup), "%s/%s", root,
		     text + (*text == '/')) >= (int)sizeof(rule->cgroup))
		return tg_refuse(-EINVAL, "the path is empty or too long");
	return tg_cgroup_id(rule->cgroup, &rule->match.cgroup);
}

static int tg_parse_payload(struct tidegate_rule *rule, const char *text)
{
	for (size_t i = 1; i < TG_ARRAY_SIZE(tg_payloads); i++) {
		if (strcasecmp(text, tg_payloads[i]) == 0) {
			rule->match.payload = (__u8)i;
			return 0;
		}
	}
	return tg_refuse(-EINVAL, "'%s' is neither http nor nats", text);
}

int tidegate_rule_parse(struct tidegate_rule *rule, const char *name,
			const char *value)
{
	const struct {
		const char *name;
		int (*parse)(struct tidegate_rule *rule, const char *text);
		bool given;
	} matches[] = {
		{ "port", tg_parse_ports, rule->match.port_max },
		{ "peer-port", tg_parse_peer_port, rule->match.peer_port },
		{ "peer", tg_parse_peer, rule->match.peer_bits },
		{ "cgroup", tg_parse_cgroup, rule->match.cgroup },
		{ "payload", tg_parse_payload, rule->match.payload },
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(matches); i++) {
		struct tidegate_rule changed = *rule;
		int err;

		if (!tg_option_name_equal(name, matches[i].name))
			continue;
		if (matches[i].given)
			return tg_refuse(
				-EINVAL,
				"a rule has one %s; add a rule for each", name);
		err = matches[i].parse(&changed, value);
		if (!err)
			*rule = changed;
		return tg_blame(err, "%s", name);
	}
	return tg_refuse(
		-ENOENT,
		"unknown match '%s'; there are port, peer-port, peer, cgroup and payload",
		name);
}

static void tg_format_peer(struct tg_buf *out,
			   const struct tidegate_match *match)
{
	const bool ipv4 = match->peer_bits >= TG_MAPPED_BITS &&
			  !match->peer[0] && !match->peer[1] &&
			  match->peer[2] == htonl(0xffff);
	char address[INET6_ADDRSTRLEN];

	inet_ntop(ipv4 ? AF_INET : AF_INET6, &match->peer[ipv4 ? 3 : 0],
		  address, sizeof(address));
	tg_buf_printf(out, " peer %s/%d", address,
		      match->peer_bits - (ipv4 ? TG_MAPPED_BITS : 0));
}

const char *tidegate_rule_format(const struct tidegate_rule *rule, char *text,
				 size_t size)
{
	const struct tidegate_match *match = &rule->match;
	struct tg_buf out = { 0 };

	if (match->port_max)
		tg_buf_printf(&out, " port %u", match->port_min);
	if (match->port_max != match->port_min)
		tg_buf_printf(&out, "-%u", match->port_max);
	if (match->peer_port)
		tg_buf_printf(&out, " peer-port %u", match->peer_port);
	if (match->peer_bits)
		tg_format_peer(&out, match);
	if (match->cgroup)
		tg_buf_printf(&out, " cgroup %s", rule->cgroup);
	if (match->payload && match->payload < TG_ARRAY_SIZE(tg_payloads))
		tg_buf_printf(&out, " payload %s", tg_payloads[match->payload]);

	snprintf(text, size, "%s",
		 out.len && !out.failed ? tg_buf_cstr(&out) + 1 : "peer ::/0");
	tg_buf_free(&out);
	return text;
}
