// SPDX-License-Identifier: MIT
/*
 * Output, and what happens when it piles up.
 *
 * A peer lags while more than half of client_max_buffer waits for it, and is
 * cut past the whole. Pausing the publisher would save it, but at the cost of
 * everyone else who listens to that publisher. So a publisher waits only when
 * it has no one else: every recipient of its message lags, one of them still
 * drains, and no fair share of its other messages goes to a peer that keeps up.
 */
#include "daemon/bus/mesh.h"

#define TG_WRITE_VECTORS 128

/*
 * Each message for a peer that keeps up earns credit for some that reach only
 * laggards. A gap wipes it out, so that a heartbeat cannot save it up.
 */
#define TG_CREDIT_EARNED 8
#define TG_CREDIT_MOST 8192
#define TG_CREDIT_BYTES 16384 /* that cost as much as one more message */
#define TG_CREDIT_GAP_MS 100
#define TG_AUDIENCE_MS 500

void tg_bus_count_lagging(struct tg_bus *bus, bool more)
{
	if (more) {
		bus->lagging++;
	} else {
		bus->lagging--;
		tg_bus_wake(bus);
	}
}

static void tg_peer_set_lagging(struct tg_peer *peer)
{
	const bool lagging = peer->outbox.pending > tg_peer_limits(peer)->lag;

	if (lagging == peer->lagging)
		return;
	peer->lagging = lagging;
	tg_bus_count_lagging(peer->bus, lagging);
}

void tg_peer_review_behind(struct tg_peer *peer)
{
	struct tg_list *link;

	if (!peer->behind || tg_peer_is_behind(peer))
		return;
	peer->behind = false;
	tg_list_for_each(link, &peer->subs)
		tg_interest_set_behind(
			tg_container_of(link, struct tg_sub, in_peer), false);
}

void tg_peer_discard_output(struct tg_peer *peer)
{
	tg_outbox_drop(&peer->outbox, &peer->bus->store, peer->outbox.pending);
	tg_peer_set_lagging(peer);
}

bool tg_peer_write(struct tg_peer *peer)
{
	struct tg_outbox *outbox = &peer->outbox;
	struct iovec vectors[TG_WRITE_VECTORS];

	while (outbox->pending && !peer->conn.broken) {
		const size_t sent = tg_conn_write_vectors(
			&peer->conn, vectors,
			tg_outbox_peek(outbox, vectors, TG_WRITE_VECTORS));

		if (!sent)
			break;
		tg_outbox_drop(outbox, &peer->bus->store, sent);
		peer->stalled = false;
	}
	if (peer->conn.broken)
		tg_peer_discard_output(peer);
	tg_peer_set_lagging(peer);
	tg_peer_review_behind(peer);
	if (outbox->pending)
		tg_peer_watch_output(peer);
	return !outbox->pending;
}

/*
 * The limit is on what waits already, so one message may be larger than it.
 * What the socket would take does not count.
 */
bool tg_peer_relieve(struct tg_peer *peer)
{
	const uint64_t most = tg_peer_limits(peer)->max_buffer;

	if (tg_peer_is_leaving(peer))
		return false;
	if (!peer->conn.blocked)
		tg_peer_write(peer);
	tg_peer_set_lagging(peer);
	if (most && tg_outbox_backlog(&peer->outbox) > most)
		tg_peer_cut(peer, TG_PARTING_CLIENT_MAX_BUFFER);
	return !tg_peer_is_leaving(peer);
}

void tg_peer_send(struct tg_peer *peer, struct tg_str line)
{
	char *at = tg_peer_claim(peer, line.len);

	if (at)
		tg_outbox_commit(&peer->outbox,
				 mempcpy(at, line.data, line.len));
}

static bool tg_peer_copy(struct tg_peer *peer, struct tg_str bytes)
{
	while (bytes.len) {
		const size_t len = TG_MIN(bytes.len, TG_MAX_CLAIM);
		char *at = tg_outbox_claim(&peer->outbox, &peer->bus->store,
					   len);

		if (!at)
			return false;
		tg_outbox_commit(&peer->outbox, mempcpy(at, bytes.data, len));
		bytes = (struct tg_str){ bytes.data + len, bytes.len - len };
	}
	return true;
}

void tg_peer_append(struct tg_peer *peer, struct tg_str bytes,
		    struct tg_body **shared)
{
	struct tg_store *store = &peer->bus->store;
	bool good;

	if (peer->conn.closing)
		return;
	if (shared && bytes.len >= TG_MIN_SHARED) {
		if (!*shared)
			*shared = tg_body_new(store, bytes);
		good = *shared &&
		       tg_outbox_share(&peer->outbox, store, *shared, 0);
	} else {
		good = tg_peer_copy(peer, bytes);
	}
	if (!good)
		tg_peer_cut(peer, TG_PARTING_SERVER_FAULT);
	tg_conn_flush(&peer->conn);
}

/* Two are kept, since the latest is often the one that lags now. */
void tg_peer_note_audience(struct tg_peer *publisher, uint64_t id)
{
	const uint32_t now_ms = tg_loop_now_ms(&publisher->bus->loop);
	struct tg_audience *audience = publisher->audience;

	if (audience->id != id) {
		const struct tg_audience other = audience[1];

		audience[1] = audience[0];
		*audience = other.id == id ? other : (struct tg_audience){ id };
	}
	if (now_ms - audience->when_ms >= TG_CREDIT_GAP_MS)
		audience->credit = 0;
	if (audience->credit < TG_CREDIT_MOST)
		audience->credit += TG_CREDIT_EARNED;
	audience->when_ms = now_ms;
}

static bool tg_audience_keeps_up(const struct tg_bus *bus, uint64_t id)
{
	const struct tg_claim *claim;
	const struct tg_peer *peer;

	if (id & TG_CLAIM_KEY) {
		claim = tg_claim_by_key(bus->mesh, id);
		return claim && !tg_sub_lags(claim->sub);
	}
	peer = tg_peer_find(bus, id);
	return peer && !peer->lagging && !tg_peer_is_leaving(peer);
}

bool tg_peer_spend_credit(struct tg_peer *publisher, size_t size)
{
	const struct tg_bus *bus = publisher->bus;
	const uint32_t now_ms = tg_loop_now_ms(&bus->loop);
	const uint32_t cost = 1 + size / TG_CREDIT_BYTES;

	for (size_t i = 0; i < TG_ARRAY_SIZE(publisher->audience); i++) {
		struct tg_audience *audience = &publisher->audience[i];

		if (tg_audience_keeps_up(bus, audience->id) &&
		    now_ms - audience->when_ms < TG_AUDIENCE_MS &&
		    audience->credit >= cost) {
			audience->credit -= cost;
			return true;
		}
	}
	return false;
}

void tg_peer_pause(struct tg_peer *publisher)
{
	struct tg_bus *bus = publisher->bus;

	tg_conn_pause(&publisher->conn);
	tg_list_append(&bus->paused, &publisher->waiting);
}

static void tg_bus_next_turn(uv_timer_t *timer)
{
	tg_bus_wake(tg_container_of(timer, struct tg_bus, next_turn));
}

void tg_peer_yield(struct tg_peer *publisher)
{
	tg_peer_pause(publisher);
	uv_timer_start(&publisher->bus->next_turn, tg_bus_next_turn, 0, 0);
}

/* The flush is where a hangup that came meanwhile is noticed. */
void tg_peer_resume(struct tg_peer *peer)
{
	tg_conn_resume(&peer->conn);
	tg_conn_flush(&peer->conn);
}

void tg_bus_wake(struct tg_bus *bus)
{
	struct tg_list *link = tg_list_pop(&bus->paused);

	/* The first may take all the room that there is, so they take turns. */
	if (link)
		tg_list_append(&bus->paused, link);
	while ((link = tg_list_pop(&bus->paused)))
		tg_peer_resume(tg_container_of(link, struct tg_peer, waiting));
}

void tg_bus_reassure(struct tg_bus *bus)
{
	struct tg_peer *peer;

	tg_for_each_peer(peer, bus)
		if (peer->project && peer->conn.paused && !peer->outbox.pending)
			tg_peer_send(peer, TG_STR("PING\r\n"));
}

static size_t tg_peer_holding(const struct tg_peer *peer)
{
	return peer->outbox.pending + peer->input_bytes;
}

/* Cuts those who hold most, many in one pass, until the rest fit. */
void tg_bus_shed(struct tg_bus *bus)
{
	struct tg_peer *peer;
	size_t most;

	tg_for_each_peer(peer, bus)
		if (!peer->conn.blocked && !peer->conn.closing)
			tg_peer_write(peer);
	do {
		most = 0;
		tg_for_each_peer(peer, bus)
			most = TG_MAX(most, tg_peer_holding(peer));
		tg_for_each_peer(peer, bus)
			if (most && tg_bus_is_overfull(bus) &&
			    tg_peer_holding(peer) >= most - most / 8)
				tg_peer_cut(peer, TG_PARTING_MAX_BUFFERS);
	} while (most && tg_bus_is_overfull(bus));
}

void tg_bus_count_paused(struct tg_bus *bus)
{
	struct tg_list *link;

	tg_list_for_each(link, &bus->paused)
		tg_peer_count_input(
			tg_container_of(link, struct tg_peer, waiting));
	if (tg_bus_is_overfull(bus))
		tg_bus_shed(bus);
}
