// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "libtidegate/describe.h"

static void tg_json_setting(struct tg_buf *out, enum tidegate_setting setting,
			    uint64_t value)
{
	char key[32], text[64];

	snprintf(key, sizeof(key), "%s", tidegate_setting_name(setting));
	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	tidegate_setting_format(setting, value, text, sizeof(text));

	if (setting == TIDEGATE_SET_BURST_INTERVAL ||
	    setting == TIDEGATE_SET_RETENTION)
		tg_json_double(out, key, (double)value / TG_NS_PER_S);
	else if (setting == TIDEGATE_SET_OWNER)
		tg_json_string(out, key,
			       value == TIDEGATE_NO_OWNER ? NULL : text);
	else if (setting == TIDEGATE_SET_ON_OVERFLOW ||
		 setting == TIDEGATE_SET_ON_EXPIRY ||
		 value == TIDEGATE_UNLIMITED)
		tg_json_string(out, key, text);
	else
		tg_json_uint(out, key, value);
}

void tg_json_settings(struct tg_buf *out,
		      const struct tidegate_settings *settings)
{
	for (int i = TIDEGATE_SET_RATE; tidegate_setting_name(i); i++)
		if (settings->given & 1U << i)
			tg_json_setting(out, i, settings->value[i]);
}

static struct tg_conn_end tg_conn_end(const __u32 *address, uint16_t port)
{
	const bool ipv4 = !address[0] && !address[1] &&
			  address[2] == htonl(0xffff);
	char text[INET6_ADDRSTRLEN];
	struct tg_conn_end endpoint;

	inet_ntop(ipv4 ? AF_INET : AF_INET6, &address[ipv4 ? 3 : 0], text,
		  sizeof(text));
	snprintf(endpoint.text, sizeof(endpoint.text),
		 ipv4 ? "%s:%u" : "[%s]:%u", text, port);
	return endpoint;
}

struct tg_conn_end tg_conn_local(const struct tidegate_conn *conn)
{
	return tg_conn_end(conn->info.local, conn->info.local_port);
}

struct tg_conn_end tg_conn_peer(const struct tidegate_conn *conn)
{
	return tg_conn_end(conn->info.peer, conn->info.peer_port);
}

const char *tg_conn_state(const struct tidegate_conn *conn)
{
	if (conn->info.state == TIDEGATE_CONN_ACTIVE)
		return "active";
	return conn->info.state == TIDEGATE_CONN_EXPIRED ? "expired" :
							   "inactive";
}

const char *tg_conn_protocol(const struct tidegate_conn *conn)
{
	return conn->info.protocol == IPPROTO_TCP ? "tcp" : "udp";
}

void tg_json_conn(struct tg_buf *out, const struct tidegate_conn *conn)
{
	const struct tidegate_conn_info *info = &conn->info;

	tg_json_uint(out, "id", conn->id);
	tg_json_string(out, "protocol", tg_conn_protocol(conn));
	tg_json_string(out, "local", tg_conn_local(conn).text);
	tg_json_string(out, "peer", tg_conn_peer(conn).text);
	tg_json_string(out, "class", conn->class_name);
	tg_json_string(out, "state", tg_conn_state(conn));
	tg_json_uint(out, "limit", info->rate);
	tg_json_uint(out, "max_tokens", info->max_tokens);
	tg_json_uint(out, "bytes", info->bytes);
	tg_json_uint(out, "backlog", info->backlog);
	tg_json_uint(out, "buffered", info->buffered);
	tg_json_double(out, "idle", info->idle_ms / 1000.0);
	tg_json_uint(out, "waits", info->waits);
	tg_json_uint(out, "drops", info->drops);
	tg_json_uint(out, "ifindex", info->ifindex);
	tg_json_uint(out, "cookie", info->cookie);
	tg_json_bool(out, "answered", info->flags & TIDEGATE_CONN_F_ANSWERED);
	tg_json_bool(out, "overflow", info->flags & TIDEGATE_CONN_F_OVERFLOW);
	tg_json_bool(out, "enrolled", info->flags & TIDEGATE_CONN_F_ENROLLED);
	tg_json_open_object(out, "override");
	tg_json_settings(out, &conn->override);
	tg_json_close_object(out);
}
