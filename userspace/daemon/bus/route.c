// SPDX-License-Identifier: MIT
/* Takes a message to each plain subscription, and to one of each queue group. */
#include "base/subject.h"
#include "daemon/bus/peer.h"

/* A smaller body is cheaper to copy for each recipient than to share. */
#define TG_MIN_SHARED 8192
/* Two sizes and CRLF; a message with headers is smaller than a gigabyte. */
#define TG_MAX_SIZES 24
/* All of a message's line but its subjects and its sid. */
#define TG_LINE_ROOM (sizeof("HMSG     \r\n") + TG_MAX_SIZES)

_Static_assert(2 * TG_MAX_CONTROL_LINE + TG_LINE_ROOM + TG_MIN_SHARED <=
		       TG_MAX_CLAIM,
	       "a message that is copied has to fit one piece");

struct tg_fan_out {
	size_t deliveries;
	const struct tg_peer *keeping_up; /* a recipient that does not lag */
};

static inline bool tg_sub_wants(const struct tg_sub *sub,
				const struct tg_message *message)
{
	const struct tg_peer *peer = sub->peer;

	if (tg_peer_is_leaving(peer) || peer->conn.broken ||
	    (peer == message->from && !peer->echo))
		return false;
	if (tg_unlikely(message->only && message->only != peer))
		return false;
	return !sub->screened ||
	       !tg_patterns_relate(peer->pass->role->deny_subscribe, TG_MATCHES,
				   message->subject);
}

/* By name, then by age; a peer without a name is the last resort. */
static bool tg_peer_sorts_before(const struct tg_peer *a,
				 const struct tg_peer *b)
{
	const int order = a->name && b->name ? strcmp(a->name, b->name) :
					       !a->name - !b->name;

	return order ? order < 0 : tg_peer_id(a) < tg_peer_id(b);
}

/*
 * Round robin takes whoever has waited longest. Unlike a cursor, that stays
 * fair as members come and go, and when their patterns differ.
 */
static inline bool tg_member_is_better(const struct tg_sub *a,
				       const struct tg_sub *b)
{
	const struct tg_peer *x = a->peer, *y = b->peer;

	if (a->balance == TG_BALANCE_SORTED)
		return tg_peer_sorts_before(x, y);
	if (x->lagging != y->lagging)
		return y->lagging;
	if (x->lagging && x->stalled != y->stalled)
		return y->stalled;
	if (a->balance == TG_BALANCE_WEIGHTED &&
	    x->outbox.pending != y->outbox.pending)
		return x->outbox.pending < y->outbox.pending;
	return a->turn < b->turn;
}

/* Goes through the recipients among some matches. */
struct tg_recipients {
	struct tg_matches rest;
	struct tg_sub *const *group; /* the latest; NULL among plain ones */
};

/* Each subscription is looked at once, so a recipient may be ended meanwhile. */
static __always_inline struct tg_sub *
tg_next_recipient(struct tg_recipients *walk, const struct tg_message *message)
{
	struct tg_sub *best = NULL;

	if (walk->group)
		walk->group = walk->rest.subs;
	while (walk->rest.subs < walk->rest.end) {
		struct tg_sub *sub = *walk->rest.subs++;

		if (!sub) {
			if (best)
				break;
			walk->group = walk->rest.subs;
		} else if (!tg_sub_wants(sub, message)) {
			continue;
		} else if (!walk->group) {
			return sub;
		} else if (!best || tg_member_is_better(sub, best)) {
			best = sub;
		}
	}
	return best;
}

/* Most words are too short to be worth a call of memcpy(). */
static inline char *tg_put_word(char *at, struct tg_str word)
{
	const size_t len = word.len;

	if (len > 16) {
		memcpy(at, word.data, len);
	} else if (len >= 8) {
		memcpy(at, word.data, 8);
		memcpy(at + len - 8, word.data + len - 8, 8);
	} else if (len >= 4) {
		memcpy(at, word.data, 4);
		memcpy(at + len - 4, word.data + len - 4, 4);
	} else {
		for (size_t i = 0; i < len; i++)
			at[i] = word.data[i];
	}
	at[len] = ' ';
	return at + len + 1;
}

static void tg_sizes_format(struct tg_sizes *sizes, size_t header_size,
			    size_t size)
{
	char *at = sizes->text;

	sizes->header_size = header_size;
	sizes->size = size;
	if (header_size) {
		at = tg_put_uint(at, header_size);
		*at++ = ' ';
	}
	at = mempcpy(tg_put_uint(at, size), "\r\n", 2);
	sizes->len = at - sizes->text;
}

static char *tg_put_line(char *at, const struct tg_sub *sub,
			 const struct tg_message *message, bool headers,
			 const struct tg_sizes *sizes)
{
	if (headers)
		*at++ = 'H';
	at = tg_put_word(at, TG_STR("MSG"));
	at = tg_put_word(at, message->subject);
	at = tg_put_word(at, tg_sub_sid(sub));
	if (message->reply.len)
		at = tg_put_word(at, message->reply);
	memcpy(at, sizes->text, TG_MAX_SIZES);
	return at + sizes->len;
}

/* The headers are left out for a peer that knows of none. */
static bool tg_sub_enqueue(const struct tg_sub *sub, struct tg_message *message)
{
	const bool headers = message->header_size && sub->peer->headers;
	const size_t skip = headers ? 0 : message->header_size;
	const size_t len = message->body.len - skip;
	const bool share = len >= TG_MIN_SHARED;
	struct tg_sizes *sizes = &sub->peer->bus->sizes[headers];
	struct tg_outbox *outbox = &sub->peer->outbox;
	struct tg_store *store = &sub->peer->bus->store;
	char *at = tg_outbox_claim(outbox, store,
				   TG_LINE_ROOM + message->subject.len +
					   sub->sid_len + message->reply.len +
					   (share ? 0 : len));

	if (!at)
		return false;
	if (!sizes->len || sizes->size != len - strlen("\r\n") ||
	    sizes->header_size != message->header_size - skip)
		tg_sizes_format(sizes, message->header_size - skip,
				len - strlen("\r\n"));
	at = tg_put_line(at, sub, message, headers, sizes);
	if (!share) {
		tg_outbox_commit(outbox,
				 mempcpy(at, message->body.data + skip, len));
		return true;
	}

	tg_outbox_commit(outbox, at);
	if (!message->shared)
		message->shared = tg_body_new(store, message->body);
	return message->shared &&
	       tg_outbox_share(outbox, store, message->shared, skip);
}

static void tg_volume_add(struct tg_volume *volume, struct tg_volume more)
{
	volume->messages += more.messages;
	volume->bytes += more.bytes;
}

/* For the totals, which other threads read. */
static void tg_volume_count(struct tg_volume *volume, struct tg_volume more)
{
	TG_COUNT(volume->messages, more.messages);
	TG_COUNT(volume->bytes, more.bytes);
}

static struct tg_volume tg_message_volume(const struct tg_message *message)
{
	return (struct tg_volume){ 1, message->body.len - strlen("\r\n") };
}

/* False if the peer had to be cut instead. */
static bool tg_sub_deliver(struct tg_sub *sub, struct tg_message *message,
			   struct tg_fan_out *fan_out)
{
	struct tg_peer *peer = sub->peer;

	if (!tg_peer_has_room(peer) || peer->conn.broken)
		return false;
	if (!tg_sub_enqueue(sub, message)) {
		tg_peer_cut(peer, TG_PARTING_SERVER_FAULT);
		return false;
	}
	tg_conn_flush(&peer->conn);
	tg_volume_add(&peer->traffic.out, tg_message_volume(message));
	fan_out->deliveries++;
	if (!peer->lagging && peer != message->from)
		fan_out->keeping_up = peer;

	if (sub->queue_len)
		sub->turn = ++peer->bus->turns;
	if (++sub->delivered == sub->limit)
		tg_sub_end(sub);
	return true;
}

static void tg_fan_out(struct tg_bus *bus, struct tg_index *index,
		       struct tg_message *message, struct tg_fan_out *fan_out)
{
	struct tg_recipients walk = { tg_index_match(index, message->subject) };
	struct tg_sub *sub;

	while ((sub = tg_next_recipient(&walk, message))) {
		if (!tg_sub_deliver(sub, message, fan_out) && walk.group)
			walk.rest.subs = walk.group;
		/* No cut could free a body that is still ours too. */
		if (tg_unlikely(tg_bus_is_overfull(bus)) && !message->shared)
			tg_bus_shed(bus);
	}
	if (!message->shared)
		return;
	tg_body_put(&bus->store, message->shared);
	if (tg_bus_is_overfull(bus))
		tg_bus_shed(bus);
}

void tg_route_notice(struct tg_bus *bus, struct tg_index *index,
		     struct tg_message *message)
{
	struct tg_fan_out fan_out = { 0 };

	tg_fan_out(bus, index, message, &fan_out);
}

static void tg_tell_no_responders(const struct tg_message *request)
{
	struct tg_peer *peer = request->from;
	struct tg_message status = {
		.only = peer,
		.subject = request->reply,
		.body = TG_STR("NATS/1.0 503\r\n\r\n\r\n"),
	};

	status.header_size = status.body.len - strlen("\r\n");
	tg_route_notice(peer->bus, &peer->project->index, &status);
}

void tg_route_publish(struct tg_message *message)
{
	struct tg_peer *peer = message->from;
	struct tg_project *project = peer->project;
	struct tg_traffic *total = &peer->bus->stats.traffic;
	struct tg_volume volume = tg_message_volume(message);
	struct tg_fan_out fan_out = { 0 };

	tg_fan_out(peer->bus, &project->index, message, &fan_out);
	tg_volume_add(&peer->traffic.in, volume);
	tg_volume_add(&project->traffic.in, volume);
	tg_volume_count(&total->in, volume);
	volume.messages = fan_out.deliveries;
	volume.bytes *= fan_out.deliveries;
	tg_volume_add(&project->traffic.out, volume);
	tg_volume_count(&total->out, volume);

	if (fan_out.keeping_up)
		tg_peer_note_audience(peer, fan_out.keeping_up);
	if (!fan_out.deliveries && message->reply.len && peer->no_responders)
		tg_tell_no_responders(message);
}

bool tg_route_must_wait(const struct tg_message *message)
{
	struct tg_peer *peer = message->from;
	struct tg_recipients walk = { 0 };
	const struct tg_sub *sub;
	bool draining = false;

	if (!peer->bus->lagging || !peer->bus->config->drain_timeout_ns)
		return false;
	walk.rest = tg_index_match(&peer->project->index, message->subject);
	while ((sub = tg_next_recipient(&walk, message))) {
		if (!sub->peer->lagging)
			return false;
		draining |= !sub->peer->stalled;
	}
	return draining && !tg_peer_spend_credit(peer, message->body.len);
}
