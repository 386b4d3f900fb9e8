// SPDX-License-Identifier: MIT
/* Takes a message to each plain subscription, and to one of each queue group. */
#include "base/subject.h"
#include "daemon/bus/uplink.h"

/* Two sizes and CRLF; a message with headers is smaller than a gigabyte. */
#define TG_MAX_SIZES 24
/* All of a message's line but its subjects and its sid. */
#define TG_LINE_ROOM (sizeof("HMSG     \r\n") + TG_MAX_SIZES)

_Static_assert(2 * TG_MAX_CONTROL_LINE + TG_LINE_ROOM + TG_MIN_SHARED <=
		       TG_MAX_CLAIM,
	       "a message that is copied has to fit one piece");

struct tg_fan_out {
	size_t deliveries;
	uint64_t keeping_up; /* the audience id of one that does not lag, or 0 */
	uint64_t servers;    /* that are to have it */
	bool hub;
};

/* What orders the members of a sorted group, on every server alike. */
struct tg_seniority {
	const char *name;
	uint64_t joined_ms;
	uint64_t server;
	uint64_t peer;
};

static inline bool tg_sub_wants(const struct tg_sub *sub,
				const struct tg_message *message)
{
	const struct tg_peer *peer = sub->peer;

	if (tg_unlikely(sub->hub) && message->from_hub)
		return false;
	if (sub->remote)
		return !message->relayed && !message->only &&
		       !(sub->claim->denied &&
			 tg_patterns_relate(sub->claim->denied, TG_MATCHES,
					    message->subject));
	if (tg_peer_is_leaving(peer) || peer->conn.broken ||
	    (peer == message->from && !peer->echo))
		return false;
	if (tg_unlikely(message->only && message->only != peer))
		return false;
	return !sub->screened ||
	       !tg_patterns_relate(peer->pass->role->deny_subscribe, TG_MATCHES,
				   message->subject);
}

static inline bool tg_sub_is_stalled(const struct tg_sub *sub)
{
	return sub->remote ? tg_server_is_stalled(sub->claim->server) :
			     sub->peer->stalled;
}

static inline uint64_t tg_sub_backlog(const struct tg_sub *sub)
{
	return tg_sub_outlet(sub)->outbox.pending +
	       (sub->remote ? sub->claim->backlog : 0);
}

static struct tg_seniority tg_sub_seniority(const struct tg_sub *sub)
{
	const struct tg_claim *claim = sub->claim;
	const struct tg_peer *peer = sub->peer;

	if (sub->remote)
		return (struct tg_seniority){
			.name = claim->name,
			.joined_ms = claim->joined_ms,
			.server = claim->server->id,
			.peer = claim->peer_id,
		};
	return (struct tg_seniority){
		.name = peer->name,
		.joined_ms = tg_peer_joined_ms(peer),
		.server = tg_self(peer->bus)->id,
		.peer = tg_peer_id(peer),
	};
}

/* By name, then by age; a peer without a name is the last resort. */
static bool tg_sub_sorts_before(const struct tg_sub *left,
				const struct tg_sub *right)
{
	const struct tg_seniority a = tg_sub_seniority(left);
	const struct tg_seniority b = tg_sub_seniority(right);
	const int order = a.name && b.name ? strcmp(a.name, b.name) :
					     !a.name - !b.name;

	if (order)
		return order < 0;
	if (a.joined_ms != b.joined_ms)
		return a.joined_ms < b.joined_ms;
	return a.server != b.server ? a.server < b.server : a.peer < b.peer;
}

/*
 * Round robin takes whoever has waited longest. Unlike a cursor, that stays
 * fair as members come and go, and when their patterns differ.
 */
static inline bool tg_member_is_better(const struct tg_sub *a,
				       const struct tg_sub *b)
{
	const bool lags = tg_sub_lags(a);

	if (a->hub != b->hub)
		return b->hub;
	if (a->balance == TG_BALANCE_SORTED)
		return tg_sub_sorts_before(a, b);
	if (lags != tg_sub_lags(b))
		return !lags;
	if (lags && tg_sub_is_stalled(a) != tg_sub_is_stalled(b))
		return tg_sub_is_stalled(b);
	if (a->balance == TG_BALANCE_WEIGHTED &&
	    tg_sub_backlog(a) != tg_sub_backlog(b))
		return tg_sub_backlog(a) < tg_sub_backlog(b);
	return a->turn < b->turn;
}

/* Goes through the recipients among some matches. */
struct tg_recipients {
	struct tg_matches rest;
	struct tg_sub *const *group; /* the latest; NULL among plain ones */
	size_t names_passed;	     /* bytes of the message's groups */
};

/*
 * Where a message starts, it is decided which server serves each group. One of
 * ours names them in the order of the walk, so its list is read only once.
 */
static bool tg_group_is_named(struct tg_recipients *walk,
			      const struct tg_sub *member,
			      const struct tg_message *message)
{
	const struct tg_str all = *message->groups;
	const struct tg_str queue = tg_sub_queue(member);
	struct tg_str rest = { all.data + walk->names_passed,
			       all.len - walk->names_passed };

	while (rest.len) {
		const int order = tg_queue_order(tg_str_cut(&rest, ' '), queue);

		if (!order || (order > 0 && message->relayed))
			return !order;
		if (message->relayed)
			walk->names_passed = all.len - rest.len;
	}
	return false;
}

static struct tg_sub *tg_group_search(struct tg_sub *const *members,
				      const struct tg_message *message)
{
	struct tg_sub *best = NULL;

	for (; *members; members++)
		if (tg_sub_wants(*members, message) &&
		    (!best || tg_member_is_better(*members, best)))
			best = *members;
	return best;
}

/* Takes a group off the walk. As a rule, it is enough to see whose turn it is. */
static inline struct tg_sub *tg_group_pick(struct tg_recipients *walk,
					   const struct tg_message *message)
{
	struct tg_sub *const *member = walk->rest.subs;
	struct tg_sub *next = *member;
	uint64_t least = next->turn;

	walk->group = member;
	while (*++member) {
		const uint64_t turn = (*member)->turn;

		next = turn < least ? *member : next;
		least = TG_MIN(turn, least);
	}
	walk->rest.subs = member + 1;
	if (message->groups && !tg_group_is_named(walk, next, message))
		return NULL;
	if (next->balance == TG_BALANCE_ROUND_ROBIN && !next->hub &&
	    tg_sub_wants(next, message) && !tg_sub_lags(next))
		return next;
	return tg_group_search(walk->group, message);
}

/* No subscription is looked at after its delivery, which may have ended it. */
static __always_inline struct tg_sub *
tg_next_recipient(struct tg_recipients *walk, const struct tg_message *message)
{
	struct tg_sub *sub;

	while (!walk->group) {
		sub = *walk->rest.subs++;
		if (!sub)
			walk->group = walk->rest.subs;
		else if (tg_sub_wants(sub, message))
			return sub;
	}
	while (walk->rest.subs < walk->rest.end) {
		sub = tg_group_pick(walk, message);
		if (sub)
			return sub;
	}
	return NULL;
}

static inline char *tg_put_word(char *at, struct tg_str word)
{
	at = tg_put_bytes(at, word);
	*at = ' ';
	return at + 1;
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
		fan_out->keeping_up = tg_peer_id(peer);

	if (++sub->delivered == sub->limit)
		tg_sub_end(sub);
	return true;
}

/* Another server, or the hub, gets one copy for all that it wants it for. */
static void tg_sub_note(struct tg_bus *bus, struct tg_sub *sub,
			struct tg_fan_out *fan_out)
{
	sub->delivered++;
	if (!tg_sub_lags(sub))
		fan_out->keeping_up = sub->remote ? sub->claim->by_id.hash :
						    tg_peer_id(sub->peer);
	if (sub->remote)
		fan_out->servers |= TG_BIT(sub->claim->server->slot);
	else
		fan_out->hub = true;

	if (sub->queue_len && sub->remote) {
		tg_relay_pick(bus->mesh, sub);
	} else if (sub->queue_len) {
		tg_buf_add(&bus->uplink->groups, tg_sub_queue(sub));
		tg_buf_add_char(&bus->uplink->groups, ' ');
	}
}

/* project is NULL for the server's own subjects. */
static void tg_fan_out(struct tg_bus *bus, struct tg_project *project,
		       struct tg_message *message, struct tg_fan_out *fan_out)
{
	struct tg_index *index = project ? &project->index : &bus->watchers;
	struct tg_recipients walk = { tg_index_match(index, message->subject) };
	struct tg_sub *sub;

	while ((sub = tg_next_recipient(&walk, message))) {
		if (walk.group)
			sub->turn = ++bus->turns;
		if (message->relayed && tg_peer_is_behind(sub->peer)) {
			sub->peer->behind = true;
			tg_interest_set_behind(sub, true);
		}
		if (sub->remote || sub->hub)
			tg_sub_note(bus, sub, fan_out);
		else if (!tg_sub_deliver(sub, message, fan_out) && walk.group)
			walk.rest.subs = walk.group;
		/* No cut could free a body that is still ours too. */
		if (tg_unlikely(tg_bus_is_overfull(bus)) && !message->shared)
			tg_bus_shed(bus);
	}
	if (fan_out->servers)
		tg_relay_send(bus, fan_out->servers, project, message);
	if (fan_out->hub)
		tg_leaf_send(bus->uplink, message);
	if (!message->shared)
		return;
	tg_body_put(&bus->store, message->shared);
	if (tg_bus_is_overfull(bus))
		tg_bus_shed(bus);
}

void tg_route_notice(struct tg_bus *bus, struct tg_project *project,
		     struct tg_message *message)
{
	struct tg_fan_out fan_out = { 0 };

	tg_fan_out(bus, project, message, &fan_out);
}

static inline void tg_route_in_project(struct tg_bus *bus,
				       struct tg_project *project,
				       struct tg_message *message,
				       struct tg_fan_out *fan_out)
{
	struct tg_volume volume = tg_message_volume(message);

	tg_fan_out(bus, project, message, fan_out);
	volume.messages = fan_out->deliveries;
	volume.bytes *= fan_out->deliveries;
	tg_volume_add(&project->traffic.out, volume);
	tg_volume_count(&bus->stats.traffic.out, volume);
}

void tg_route_relayed(struct tg_bus *bus, struct tg_project *project,
		      struct tg_message *message)
{
	struct tg_fan_out fan_out = { 0 };

	tg_route_in_project(bus, project, message, &fan_out);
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
	tg_route_notice(peer->bus, peer->project, &status);
}

bool tg_route_publish(struct tg_message *message)
{
	const struct tg_volume volume = tg_message_volume(message);
	struct tg_peer *peer = message->from;
	struct tg_fan_out fan_out = { 0 };

	tg_volume_add(&peer->traffic.in, volume);
	tg_volume_add(&peer->project->traffic.in, volume);
	tg_volume_count(&peer->bus->stats.traffic.in, volume);
	tg_route_in_project(peer->bus, peer->project, message, &fan_out);

	if (fan_out.keeping_up)
		tg_peer_note_audience(peer, fan_out.keeping_up);
	if (message->reply.len && peer->no_responders && !fan_out.deliveries &&
	    !fan_out.servers && !fan_out.hub)
		tg_tell_no_responders(message);
	return fan_out.keeping_up;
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
		if (!tg_sub_lags(sub))
			return false;
		draining |= !tg_sub_is_stalled(sub);
	}
	return draining && !tg_peer_spend_credit(peer, message->body.len);
}
