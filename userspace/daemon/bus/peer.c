// SPDX-License-Identifier: MIT
/* The life of a connection, from its greeting to its end. */
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "base/log.h"
#include "daemon/bus/uplink.h"

/* A backlog has to wait in the outbox, where the limits can see it. */
#define TG_MAX_UNSENT_IN_SOCKET (128 * 1024)

const char *const tg_parting_names[TG_PARTINGS] = {
	[TG_PARTING_CLOSED] = "closed",
	[TG_PARTING_PROTOCOL] = "protocol_error",
	[TG_PARTING_UNAUTHORIZED] = "unauthorized",
	[TG_PARTING_REVOKED] = "revoked",
	[TG_PARTING_RECONFIGURED] = "reconfigured",
	[TG_PARTING_SERVER_FAULT] = "server_fault",
	[TG_PARTING_CONNECT_TIMEOUT] = "client_connect_timeout",
	[TG_PARTING_KEEP_ALIVE_TIMEOUT] = "client_keep_alive_timeout",
	[TG_PARTING_WRITE_TIMEOUT] = "client_write_timeout",
	[TG_PARTING_CLIENT_MAX_BUFFER] = "client_max_buffer",
	[TG_PARTING_MAX_BUFFERS] = "max_buffers",
	[TG_PARTING_MAX_SUBSCRIPTION_MEMORY] = "max_subscription_memory",
	[TG_PARTING_RETENTION] = "retention",
	[TG_PARTING_STANDBY] = "standby",
};

struct tg_parting_text tg_peer_parting(const struct tg_peer *peer)
{
	struct tg_str name = tg_str(tg_parting_names[peer->parting]);
	const bool server = peer->kind != TG_PEER_CLIENT &&
			    tg_str_skip(&name, TG_STR("client_"));
	struct tg_parting_text result;

	snprintf(result.text, sizeof(result.text), "%s%s",
		 server ? "server_" : "", name.data);
	return result;
}

static struct tg_peer *tg_peer_of(struct tg_conn *conn)
{
	return tg_container_of(conn, struct tg_peer, conn);
}

struct tg_peer *tg_peer_find(const struct tg_bus *bus, uint64_t id)
{
	struct tg_hash_link *link = tg_hash_find(&bus->peers_by_id, id, NULL);

	return link ? tg_container_of(link, struct tg_peer, by_id) : NULL;
}

struct tg_address_text tg_peer_address(const struct tg_peer *peer)
{
	union tg_address address;
	socklen_t len = sizeof(address);

	if (peer->local)
		return (struct tg_address_text){ "local" };
	if (peer->conn.closing ||
	    getpeername(peer->conn.fd, &address.any, &len))
		return (struct tg_address_text){ "" };
	return tg_address_format(&address);
}

void tg_peer_error(struct tg_peer *peer, const char *format, ...)
{
	char text[TG_MAX_CONTROL_LINE / 2];
	struct tg_buf line = { 0 };
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	tg_buf_printf(&line, "-ERR '%s'\r\n", text);
	if (!line.failed)
		tg_peer_send(peer, tg_buf_str(&line));
	tg_buf_free(&line);
}

static void tg_peer_note_parting(struct tg_peer *peer, enum tg_parting why)
{
	if (tg_peer_is_leaving(peer))
		return;
	peer->parting = why;
	/* Strangers are only counted, or they could fill the log. */
	if (peer->kind == TG_PEER_CLIENT && peer->admitted &&
	    why != TG_PARTING_CLOSED)
		tg_log("bus: dropped client %ju '%s' of user '%s' at %s: %s",
		       (uintmax_t)tg_peer_id(peer), tg_peer_name(peer),
		       peer->pass->identity.name, tg_peer_address(peer).text,
		       tg_parting_names[why]);
}

void tg_peer_dismiss(struct tg_peer *peer, enum tg_parting why,
		     const char *error)
{
	if (error)
		tg_peer_error(peer, "%s", error);
	if (tg_peer_is_leaving(peer))
		return;
	tg_peer_note_parting(peer, why);
	tg_conn_finish(&peer->conn);
	tg_timeout_start(&peer->timeout, &peer->bus->lingering);
}

static void tg_peer_keeps_input(struct tg_peer *peer, size_t len)
{
	TG_COUNT(peer->bus->stats.input_bytes, len - peer->input_bytes);
	peer->input_bytes = len;
}

void tg_peer_count_input(struct tg_peer *peer)
{
	const struct tg_conn *conn = &peer->conn;

	if (!conn->closing)
		tg_peer_keeps_input(peer, conn->in.len - conn->in_taken);
}

void tg_peer_cut(struct tg_peer *peer, enum tg_parting why)
{
	tg_peer_note_parting(peer, why);
	tg_conn_close(&peer->conn);
	tg_peer_discard_output(peer);
	tg_peer_keeps_input(peer, 0);
}

void tg_peer_give_up(struct tg_peer *peer, enum tg_parting why,
		     const char *error)
{
	if (peer->kind == TG_PEER_CLIENT)
		tg_peer_dismiss(peer, why, error);
	else
		tg_peer_cut(peer, why);
}

/* What a peer sent before it hung up is obeyed first. */
static void tg_peer_hangup(struct tg_conn *conn)
{
	struct tg_peer *peer = tg_peer_of(conn);

	if (conn->paused || conn->resumed)
		tg_peer_count_input(peer);
	else
		tg_peer_give_up(peer, TG_PARTING_CLOSED, NULL);
}

size_t tg_peer_cut_line(struct tg_peer *peer, struct tg_str input, size_t most,
			struct tg_str *line)
{
	const char *end = memchr(input.data, '\n', TG_MIN(input.len, most));

	if (!end) {
		if (input.len >= most)
			tg_peer_cut(peer, TG_PARTING_PROTOCOL);
		return 0;
	}
	*line = tg_line_trim((struct tg_str){ input.data, end - input.data });
	return end + 1 - input.data;
}

static size_t tg_peer_input(struct tg_conn *conn, struct tg_str bytes)
{
	struct tg_peer *peer = tg_peer_of(conn);
	size_t taken = tg_peer_obey(peer, bytes);

	if (tg_peer_is_leaving(peer))
		taken = bytes.len;
	else if (peer->admitted)
		tg_peer_heard(peer);
	tg_peer_keeps_input(peer, bytes.len - taken);
	if (tg_bus_is_overfull(peer->bus))
		tg_bus_shed(peer->bus);
	return taken;
}

static void tg_peer_end_subs(struct tg_peer *peer)
{
	struct tg_list *link;

	while ((link = tg_list_pop(&peer->subs)))
		tg_sub_end(tg_container_of(link, struct tg_sub, in_peer));
}

static bool tg_peer_output(struct tg_conn *conn)
{
	/* Other servers must not pick a member while it lingers. */
	if (conn->finishing)
		tg_peer_end_subs(tg_peer_of(conn));
	/* Each resumption ends in a flush, and may have used up the input. */
	if (conn->eof)
		tg_peer_hangup(conn);
	return tg_peer_write(tg_peer_of(conn));
}

static void tg_peer_expired(struct tg_conn *conn)
{
	struct tg_peer *peer = tg_peer_of(conn);

	if (!conn->paused && !peer->outbox.pending)
		tg_peer_cut(peer, TG_PARTING_RETENTION);
}

static void tg_peer_closed(struct tg_conn *conn)
{
	struct tg_peer *peer = tg_peer_of(conn);
	struct tg_bus *bus = peer->bus;

	tg_list_remove(&peer->waiting);
	tg_peer_discard_output(peer);
	tg_peer_keeps_input(peer, 0);
	if (peer->kind == TG_PEER_LINK)
		tg_link_closed(tg_link_of(peer));
	else if (peer->kind == TG_PEER_HUB)
		tg_uplink_closed(bus->uplink);
	tg_peer_end_subs(peer);
	if (peer->project) {
		peer->project->peers -= !peer->observer;
		tg_announce_peer(peer, false);
	}
	if (peer->kind == TG_PEER_CLIENT) {
		TG_COUNT(bus->stats.partings[peer->parting], 1);
		tg_listener_leave(peer->local ? &bus->local_listener :
						&bus->listener);
	}

	tg_peer_end_vigil(peer);
	tg_timeout_stop(&peer->timeout);
	tg_list_remove(&peer->link);
	tg_hash_remove(&bus->peers_by_id, &peer->by_id);
	tg_peer_drop_pass(peer);
	free(peer->name);
	free(peer);
}

static const struct tg_conn_ops tg_peer_ops = {
	.input = tg_peer_input,
	.output = tg_peer_output,
	.hangup = tg_peer_hangup,
	.expired = tg_peer_expired,
	.closed = tg_peer_closed,
};

static void tg_client_write_info(const struct tg_peer *peer,
				 struct tg_buf *info)
{
	const struct tg_bus *bus = peer->bus;
	const struct tg_bus_config *config = bus->config;

	tg_buf_add(info, TG_STR("INFO {"));
	tg_json_string(info, "server_id", bus->id);
	tg_json_string(info, "server_name", tg_bus_name(bus));
	tg_json_string(info, "version", TG_NATS_VERSION);
	tg_json_string(info, "tidegate", TG_VERSION);
	tg_json_uint(info, "proto", 1);
	tg_json_bool(info, "headers", true);
	tg_json_uint(info, "max_payload", config->max_payload);
	tg_json_uint(info, "client_id", tg_peer_id(peer));
	if (!config->anonymous && !peer->local)
		tg_json_bool(info, "auth_required", true);
	if (peer->conn.tls)
		tg_json_bool(info, "tls_required", true);
	/* "Lame duck mode", by which clients know to move. */
	if (bus->stopping)
		tg_json_bool(info, "ldm", true);
	if (bus->mesh->urls.len) {
		tg_json_open_array(info, "connect_urls");
		tg_buf_add(info, tg_buf_str(&bus->mesh->urls));
		tg_json_close_array(info);
	}
	tg_buf_add(info, TG_STR("}\r\n"));
}

void tg_client_inform(struct tg_peer *peer)
{
	struct tg_buf info = { 0 };

	if (!peer->outdated || !peer->takes_info || !peer->settled)
		return;
	peer->outdated = false;
	tg_client_write_info(peer, &info);
	if (!info.failed)
		tg_peer_send(peer, tg_buf_str(&info));
	tg_buf_free(&info);
}

void tg_clients_inform(struct tg_bus *bus)
{
	struct tg_peer *peer;

	tg_for_each_peer(peer, bus) {
		peer->outdated = true;
		tg_client_inform(peer);
	}
}

int tg_peer_open(struct tg_peer *peer, struct tg_bus *bus,
		 enum tg_peer_kind kind, int fd, struct tg_tls *tls)
{
	const int most_unsent = TG_MAX_UNSENT_IN_SOCKET;
	const int err = tg_conn_open(&peer->conn, &bus->loop, &tg_peer_ops, fd,
				     tls);

	if (err)
		return err;
	peer->bus = bus;
	peer->kind = kind;
	peer->since_ms = tg_loop_now_ms(&bus->loop);
	tg_list_init(&peer->subs);
	tg_list_init(&peer->waiting);
	tg_list_append(&bus->peers, &peer->link);
	/* Ids count up, so each is as good as its hash. */
	tg_hash_add(&bus->peers_by_id, &peer->by_id, ++bus->last_id);
	tg_timeout_init(&peer->timeout);
	tg_timeout_start(&peer->timeout,
			 &bus->connecting[tg_peer_limits_kind(peer)]);
	if (!peer->local)
		setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent,
			   sizeof(most_unsent));
	return 0;
}

void tg_peer_accept(struct tg_bus *bus, int fd, bool local)
{
	struct tg_peer *peer = tg_zalloc(sizeof(*peer));
	struct tg_buf info = { 0 };

	peer->local = local;
	if (tg_peer_open(peer, bus, TG_PEER_CLIENT, fd,
			 local ? NULL : bus->tls)) {
		tg_listener_leave(local ? &bus->local_listener :
					  &bus->listener);
		free(peer);
		return;
	}
	peer->echo = peer->verbose = peer->pedantic = true;
	if (!local && bus->kernel)
		tg_conn_watch(&peer->conn);

	/* INFO precedes the TLS handshake, and an empty socket always takes it. */
	tg_client_write_info(peer, &info);
	send(fd, info.data, info.len, MSG_NOSIGNAL);
	tg_buf_free(&info);
}
