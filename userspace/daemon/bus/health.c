// SPDX-License-Identifier: MIT
/*
 * Finds the peers that have failed. Each waits in one queue of timeouts:
 *
 *	connecting -> listening (anew with each input) -> lingering
 *
 * Silence while listening starts a probe. A peer that is probed, or whose socket
 * is full, also has a vigil, which looks at how far its output has got.
 */
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "daemon/bus/peer.h"

#define TG_VIGIL_NS (200 * TG_NS_PER_MS)
#define TG_LINGER_NS (2 * TG_NS_PER_S)
/* PINGs that are closer together than this are flushes, not keep-alives. */
#define TG_PING_PATIENCE_MS 100
#define TG_VAIN_RETRANSMISSIONS 2

struct tg_vigil {
	struct tg_timeout timeout;
	struct tg_peer *peer;
	uint64_t delivered;	  /* bytes, at the last look */
	uint64_t progress_ms;	  /* when that last grew */
	uint32_t retransmissions; /* by then */
	uint64_t probe_end; /* what delivered will be once the PING is there */
	uint64_t probe_ms;  /* since when its answer is due; 0: no probe */
	uint64_t pong_ms;   /* when a PONG was marked in the outbox */
};

static struct tg_peer *tg_peer_at(struct tg_timeout *timeout)
{
	return tg_container_of(timeout, struct tg_peer, timeout);
}

static uint32_t tg_peer_retransmissions(const struct tg_peer *peer)
{
	struct tcp_info info = { 0 };
	socklen_t len = sizeof(info);

	getsockopt(peer->conn.fd, IPPROTO_TCP, TCP_INFO, &info, &len);
	return info.tcpi_total_retrans;
}

/*
 * True while packets of the peer wait on this host, as they do for tokens,
 * whoever set the rate and however long the burst interval is. They also wait
 * for the ARP reply of a host that is gone; but TCP repeats only what is lost.
 */
static bool tg_vigil_finds_packets_held(const struct tg_vigil *vigil)
{
	const struct tg_peer *peer = vigil->peer;
	uint32_t memory[SK_MEMINFO_VARS] = { 0 };
	socklen_t len = sizeof(memory);

	if (!peer->local)
		getsockopt(peer->conn.fd, SOL_SOCKET, SO_MEMINFO, memory, &len);
	return memory[SK_MEMINFO_WMEM_ALLOC] > 0 &&
	       tg_peer_retransmissions(peer) - vigil->retransmissions <
		       TG_VAIN_RETRANSMISSIONS;
}

void tg_peer_watch_output(struct tg_peer *peer)
{
	struct tg_vigil *vigil;

	if (peer->vigil || peer->conn.closing)
		return;
	peer->vigil = vigil = tg_zalloc(sizeof(*vigil));
	vigil->peer = peer;
	vigil->delivered = tg_conn_delivered(&peer->conn);
	vigil->retransmissions = tg_peer_retransmissions(peer);
	vigil->progress_ms = tg_loop_now_ms(&peer->bus->loop);
	tg_timeout_init(&vigil->timeout);
	tg_timeout_start(&vigil->timeout, &peer->bus->vigils);
}

void tg_peer_end_vigil(struct tg_peer *peer)
{
	if (!peer->vigil)
		return;
	tg_timeout_stop(&peer->vigil->timeout);
	free(peer->vigil);
	peer->vigil = NULL;
	peer->stalled = false;
}

/*
 * Progress counts as life only while something holds the PING or its reader
 * back: the kernel of a frozen process goes on acknowledging a steady trickle.
 */
static void tg_vigil_measure(struct tg_vigil *vigil, uint64_t now_ms)
{
	const struct tg_peer *peer = vigil->peer;
	const uint64_t delivered = tg_conn_delivered(&peer->conn);
	const bool ping_was_underway =
		(int64_t)(vigil->probe_end - vigil->delivered) > 0;
	const bool moving = delivered != vigil->delivered ||
			    tg_vigil_finds_packets_held(vigil);

	if (moving || !peer->outbox.pending)
		vigil->progress_ms = now_ms;
	if (vigil->probe_ms &&
	    (peer->conn.paused ||
	     (moving && (ping_was_underway || peer->conn.blocked))))
		vigil->probe_ms = now_ms;
	if (delivered != vigil->delivered)
		vigil->retransmissions = tg_peer_retransmissions(peer);
	vigil->delivered = delivered;
}

static void tg_vigil_look(struct tg_timeout *timeout)
{
	struct tg_vigil *vigil = tg_container_of(timeout, struct tg_vigil,
						 timeout);
	struct tg_peer *peer = vigil->peer;
	const struct tg_limits *limits = tg_peer_limits(peer);
	const uint64_t now_ms = tg_loop_now_ms(&peer->bus->loop);

	if (tg_peer_is_leaving(peer) ||
	    (!peer->outbox.pending && !vigil->probe_ms)) {
		tg_peer_end_vigil(peer);
		return;
	}
	tg_vigil_measure(vigil, now_ms);
	tg_timeout_start(timeout, &peer->bus->vigils);
	peer->stalled = tg_has_passed(vigil->progress_ms, now_ms,
				      peer->bus->config->drain_timeout_ns);
	tg_peer_review_behind(peer);

	if (tg_has_passed(vigil->progress_ms, now_ms, limits->write_timeout_ns))
		tg_peer_cut(peer, TG_PARTING_WRITE_TIMEOUT);
	else if (vigil->probe_ms &&
		 tg_has_passed(vigil->probe_ms, now_ms,
			       limits->keep_alive_timeout_ns))
		tg_peer_give_up(peer, TG_PARTING_KEEP_ALIVE_TIMEOUT,
				"Stale Connection");
}

void tg_peer_heard(struct tg_peer *peer)
{
	tg_timeout_start(&peer->timeout,
			 &peer->bus->listening[tg_peer_limits_kind(peer)]);
	if (peer->vigil)
		peer->vigil->probe_ms = 0;
}

static void tg_peer_probe(struct tg_timeout *timeout)
{
	struct tg_peer *peer = tg_peer_at(timeout);
	struct tg_bus *bus = peer->bus;

	tg_timeout_start(timeout, &bus->listening[tg_peer_limits_kind(peer)]);
	/* The silence of a paused publisher is of our own making. */
	if (peer->conn.paused || (peer->vigil && peer->vigil->probe_ms))
		return;
	tg_peer_send(peer, TG_STR("PING\r\n"));
	if (!tg_peer_limits(peer)->keep_alive_timeout_ns ||
	    tg_peer_is_leaving(peer))
		return;
	tg_peer_watch_output(peer);
	peer->vigil->probe_ms = tg_loop_now_ms(&bus->loop);
	peer->vigil->probe_end = peer->conn.bytes_sent + peer->outbox.pending;
}

/*
 * A PONG follows all earlier output, since clients flush by it. But a client
 * that pings again while a throttle holds the last PONG is about to give us up
 * for dead, so that older one goes ahead.
 */
void tg_peer_answer_ping(struct tg_peer *peer)
{
	const uint64_t now_ms = tg_loop_now_ms(&peer->bus->loop);
	const struct tg_str pong = TG_STR("PONG\r\n");
	struct tg_vigil *vigil = peer->vigil;

	if (!vigil || !peer->conn.blocked ||
	    now_ms - vigil->pong_ms < TG_PING_PATIENCE_MS ||
	    !tg_vigil_finds_packets_held(vigil)) {
		tg_peer_send(peer, pong);
		return;
	}
	if (!tg_peer_has_room(peer))
		return;
	vigil->pong_ms = now_ms;
	tg_outbox_hurry(&peer->outbox);
	if (!tg_outbox_mark(&peer->outbox, &peer->bus->store, pong))
		tg_peer_cut(peer, TG_PARTING_SERVER_FAULT);
}

static void tg_peer_never_connected(struct tg_timeout *timeout)
{
	struct tg_peer *peer = tg_peer_at(timeout);

	if (peer->conn.tls && !SSL_is_init_finished(peer->conn.tls))
		tg_peer_cut(peer, TG_PARTING_CONNECT_TIMEOUT);
	else
		tg_peer_give_up(peer, TG_PARTING_CONNECT_TIMEOUT,
				"Authentication Timeout");
}

static void tg_peer_lingered(struct tg_timeout *timeout)
{
	tg_peer_cut(tg_peer_at(timeout), TG_PARTING_CLOSED);
}

void tg_health_init(struct tg_bus *bus)
{
	struct tg_loop *loop = &bus->loop;

	for (int kind = 0; kind < TG_LIMITS_KINDS; kind++) {
		tg_timeouts_init(&bus->connecting[kind], loop, 0,
				 tg_peer_never_connected);
		tg_timeouts_init(&bus->listening[kind], loop, 0, tg_peer_probe);
	}
	tg_timeouts_init(&bus->lingering, loop, TG_LINGER_NS, tg_peer_lingered);
	tg_timeouts_init(&bus->vigils, loop, TG_VIGIL_NS, tg_vigil_look);
}

void tg_health_configure(struct tg_bus *bus)
{
	for (int kind = 0; kind < TG_LIMITS_KINDS; kind++) {
		const struct tg_limits *limits = &bus->config->limits[kind];

		tg_timeouts_set_period(&bus->connecting[kind],
				       limits->connect_timeout_ns);
		tg_timeouts_set_period(&bus->listening[kind],
				       limits->read_timeout_ns);
	}
}
