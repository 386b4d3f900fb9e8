// SPDX-License-Identifier: MIT
/* The life of a connection, from its greeting to its end. */
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "base/log.h"
#include "daemon/bus/peer.h"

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
};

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
	if (peer->project && why != TG_PARTING_CLOSED)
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

/* What a peer sent before it hung up is obeyed first. */
static void tg_peer_hangup(struct tg_conn *conn)
{
	if (conn->paused || conn->resumed)
		tg_peer_count_input(tg_peer_of(conn));
	else
		tg_peer_dismiss(tg_peer_of(conn), TG_PARTING_CLOSED, NULL);
}

static size_t tg_peer_input(struct tg_conn *conn, struct tg_str bytes)
{
	struct tg_peer *peer = tg_peer_of(conn);
	size_t taken = tg_peer_obey(peer, bytes);

	if (tg_peer_is_leaving(peer))
		taken = bytes.len;
	else if (peer->project)
		tg_peer_heard(peer);
	tg_peer_keeps_input(peer, bytes.len - taken);
	if (tg_bus_is_overfull(peer->bus))
		tg_bus_shed(peer->bus);
	return taken;
}

static bool tg_peer_output(struct tg_conn *conn)
{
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
	struct tg_list *link;

	tg_list_remove(&peer->waiting);
	tg_peer_discard_output(peer);
	tg_peer_keeps_input(peer, 0);
	while ((link = tg_list_pop(&peer->subs)))
		tg_sub_end(tg_container_of(link, struct tg_sub, in_peer));
	if (peer->project) {
		peer->project->peers -= !peer->observer;
		tg_announce_peer(peer, false);
	}
	TG_COUNT(bus->stats.partings[peer->parting], 1);

	tg_peer_end_vigil(peer);
	tg_timeout_stop(&peer->timeout);
	tg_list_remove(&peer->link);
	tg_hash_remove(&bus->peers_by_id, &peer->by_id);
	tg_listener_leave(peer->local ? &bus->local_listener : &bus->listener);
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

/* INFO precedes the TLS handshake, and an empty socket always takes it. */
static void tg_peer_greet(const struct tg_peer *peer)
{
	const struct tg_bus *bus = peer->bus;
	const struct tg_bus_config *config = bus->config;
	struct tg_buf info = { 0 };

	tg_buf_add(&info, TG_STR("INFO {"));
	tg_json_string(&info, "server_id", bus->id);
	tg_json_string(&info, "server_name", tg_bus_name(bus));
	tg_json_string(&info, "version", TG_NATS_VERSION);
	tg_json_string(&info, "tidegate", TG_VERSION);
	tg_json_uint(&info, "proto", 1);
	tg_json_bool(&info, "headers", true);
	tg_json_uint(&info, "max_payload", config->max_payload);
	tg_json_uint(&info, "client_id", tg_peer_id(peer));
	if (!config->anonymous && !peer->local)
		tg_json_bool(&info, "auth_required", true);
	if (peer->conn.tls)
		tg_json_bool(&info, "tls_required", true);
	tg_buf_add(&info, TG_STR("}\r\n"));
	send(peer->conn.fd, info.data, info.len, MSG_NOSIGNAL);
	tg_buf_free(&info);
}

void tg_peer_accept(struct tg_bus *bus, int fd, bool local)
{
	const int most_unsent = TG_MAX_UNSENT_IN_SOCKET;
	struct tg_peer *peer = tg_zalloc(sizeof(*peer));

	if (tg_conn_open(&peer->conn, &bus->loop, &tg_peer_ops, fd,
			 local ? NULL : bus->tls)) {
		tg_listener_leave(local ? &bus->local_listener :
					  &bus->listener);
		free(peer);
		return;
	}
	peer->bus = bus;
	peer->local = local;
	peer->echo = peer->verbose = peer->pedantic = true;
	peer->since_ms = tg_loop_now_ms(&bus->loop);
	tg_list_init(&peer->subs);
	tg_list_init(&peer->waiting);
	tg_list_append(&bus->peers, &peer->link);
	/* Ids count up, so each is as good as its hash. */
	tg_hash_add(&bus->peers_by_id, &peer->by_id, ++bus->last_id);
	tg_timeout_init(&peer->timeout);
	tg_timeout_start(&peer->timeout, &bus->connecting);

	if (!local)
		setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent,
			   sizeof(most_unsent));
	if (!local && bus->kernel)
		tg_conn_watch(&peer->conn);
	tg_peer_greet(peer);
}
