// SPDX-License-Identifier: MIT
/* A peer's subscriptions: who may have which, and how they come and go. */
#include <stdlib.h>

#include "base/subject.h"
#include "daemon/bus/uplink.h"

/* Each costs a node of the index, and perhaps a call in matching. */
#define TG_MAX_TOKENS 128

/* Clients all number their subscriptions from 1, so the peer has to spread them. */
static uint64_t tg_sid_hash(const struct tg_peer *peer, struct tg_str sid)
{
	return tg_hash_str(sid) + tg_peer_id(peer);
}

struct tg_sub *tg_sub_find(const struct tg_peer *peer, struct tg_str sid)
{
	const uint64_t hash = tg_sid_hash(peer, sid);
	struct tg_hash_link *link = NULL;

	while ((link = tg_hash_find(&peer->bus->subs_by_sid, hash, link))) {
		struct tg_sub *sub = tg_container_of(link, struct tg_sub,
						     by_sid);

		if (sub->peer == peer && tg_str_equal(tg_sub_sid(sub), sid))
			return sub;
	}
	return NULL;
}

static struct tg_index *tg_sub_index(const struct tg_sub *sub)
{
	return sub->system ? &sub->peer->bus->watchers :
			     &sub->peer->project->index;
}

/* The mode is part of the group's name, so every client can choose it. */
static enum tg_balance tg_queue_balance(struct tg_str queue)
{
	if (tg_str_skip(&queue, TG_STR("weighted:")))
		return TG_BALANCE_WEIGHTED;
	if (tg_str_skip(&queue, TG_STR("sorted:")))
		return TG_BALANCE_SORTED;
	return TG_BALANCE_ROUND_ROBIN;
}

static bool tg_is_too_deep(struct tg_str pattern)
{
	for (int i = 0; i < TG_MAX_TOKENS && pattern.len; i++)
		tg_str_cut(&pattern, '.');
	return pattern.len;
}

static bool tg_may_subscribe(const struct tg_peer *peer, struct tg_str pattern)
{
	const struct tg_bus_role *role = peer->pass->role;

	if (tg_is_system_subject(pattern))
		return tg_may_use_system(peer, pattern);
	return tg_patterns_relate(role->subscribe, TG_COVERS, pattern) &&
	       !tg_patterns_relate(role->deny_subscribe, TG_COVERS, pattern);
}

static void tg_sub_charge(const struct tg_sub *sub, int sign)
{
	const int64_t bytes = sign * (int64_t)tg_sub_cost(sub);
	struct tg_peer *peer = sub->peer;

	peer->sub_count += sign;
	peer->sub_bytes += bytes;
	TG_COUNT(peer->bus->stats.subscriptions, sign);
	TG_COUNT(peer->bus->stats.subscription_bytes, bytes);
}

/* Past the cap, whoever holds most has to go, so that the others can subscribe. */
static void tg_subs_shed(struct tg_peer *subscriber)
{
	struct tg_bus *bus = subscriber->bus;
	const uint64_t most = bus->config->max_subscription_memory;
	uint64_t staying = bus->stats.subscription_bytes;
	struct tg_peer *peer, *greatest = subscriber;

	if (!most || staying <= most)
		return;
	tg_for_each_peer(peer, bus) {
		if (tg_peer_is_leaving(peer))
			staying -= peer->sub_bytes;
		else if (peer->sub_bytes > greatest->sub_bytes)
			greatest = peer;
	}
	if (staying > most)
		tg_peer_cut(greatest, TG_PARTING_MAX_SUBSCRIPTION_MEMORY);
}

bool tg_sub_is_possible(struct tg_str pattern, struct tg_str queue)
{
	return pattern.len + queue.len <= TG_MAX_CONTROL_LINE &&
	       tg_pattern_is_valid(pattern) && !tg_is_too_deep(pattern);
}

struct tg_sub *tg_sub_new(struct tg_str sid, struct tg_str queue)
{
	struct tg_sub *sub = tg_zalloc(sizeof(*sub) + sid.len + queue.len);

	sub->sid_len = sid.len;
	sub->queue_len = queue.len;
	tg_put_bytes(tg_put_bytes(sub->names, sid), queue);
	sub->balance = tg_queue_balance(queue);
	return sub;
}

void tg_sub_begin(struct tg_peer *peer, const struct tg_op *op)
{
	struct tg_sub *sub = tg_sub_new(op->sid, op->queue);
	struct tg_bus *bus = peer->bus;

	sub->peer = peer;
	sub->hub = peer->kind == TG_PEER_HUB;
	sub->system = tg_is_system_subject(op->subject);
	sub->screened = !sub->system &&
			tg_patterns_relate(peer->pass->role->deny_subscribe,
					   TG_OVERLAPS, op->subject);

	tg_index_add(tg_sub_index(sub), sub, op->subject);
	tg_hash_add(&bus->subs_by_sid, &sub->by_sid,
		    tg_sid_hash(peer, op->sid));
	tg_list_append(&peer->subs, &sub->in_peer);
	tg_sub_charge(sub, 1);
	tg_interest_add(sub);
	tg_uplink_count(bus, peer->project, sub, 1);
	tg_announce_sub(sub, true);
	tg_subs_shed(peer);
}

void tg_sub_end(struct tg_sub *sub)
{
	struct tg_bus *bus = sub->peer->bus;

	tg_announce_sub(sub, false);
	tg_uplink_count(bus, sub->peer->project, sub, -1);
	tg_interest_remove(sub);
	tg_sub_charge(sub, -1);
	tg_index_remove(tg_sub_index(sub), sub);
	tg_hash_remove(&bus->subs_by_sid, &sub->by_sid);
	tg_list_remove(&sub->in_peer);
	free(sub);
}

bool tg_peer_subscribe(struct tg_peer *peer, const struct tg_op *op)
{
	const uint64_t most = peer->bus->config->max_subscriptions;

	if (!tg_pattern_is_valid(op->subject)) {
		tg_peer_error(peer, "Invalid Subject");
		return false;
	}
	if (tg_is_too_deep(op->subject) ||
	    !tg_may_subscribe(peer, op->subject)) {
		TG_COUNT(peer->bus->stats.denied, 1);
		tg_peer_error(
			peer,
			"Permissions Violation for Subscription to \"%.*s\"%s",
			(int)op->subject.len, op->subject.data,
			tg_is_too_deep(op->subject) ? ", too many tokens" : "");
		return false;
	}
	if (tg_sub_find(peer, op->sid))
		return true;
	if (most && peer->sub_count >= most) {
		tg_peer_error(peer, "maximum subscriptions exceeded");
		return false;
	}
	tg_sub_begin(peer, op);
	return true;
}

void tg_peer_unsubscribe(struct tg_peer *peer, const struct tg_op *op)
{
	struct tg_sub *sub = tg_sub_find(peer, op->sid);

	if (sub && op->limit > sub->delivered)
		sub->limit = op->limit;
	else if (sub)
		tg_sub_end(sub);
}
