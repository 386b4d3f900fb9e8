// SPDX-License-Identifier: MIT
/*
 * What this server's peers subscribe to, as the other servers are told it. The
 * plain subscribers to a pattern are one interest; each member of a queue group
 * is its own, so that shares are equal wherever the members are.
 *
 *	CHANGES	record...
 *	ASK	restart:1
 *	PAGE	flags:1 record...
 *	record	type:1, as in enum tg_record. A claim is to
 *		hub:1 project:text pattern:text queue:text name:text joined:8 peer:8
 *		denied:text
 *
 * A server that is new, or has missed a frame, fetches all page by page, so that
 * no number of subscriptions can overfill a link. Changes go on meanwhile.
 */
#include <stdlib.h>

#include "daemon/bus/mesh.h"

#define TG_PAGE_BYTES 65536

struct tg_interest {
	struct tg_list link;
	struct tg_list in_weighted;
	struct tg_hash_link by_key;
	const struct tg_sub *member; /* NULL for plain ones */
	uint64_t id;
	uint32_t subs;
	uint32_t behind; /* of those */
	uint32_t backlog;
	uint32_t len;
	char claim[];
};

/* An address is a key of its own, and is turned so that its low bits vary. */
static uint64_t tg_interest_key(const struct tg_sub *sub)
{
	const uint64_t address = sub->queue_len ? (uintptr_t)sub :
						  (uintptr_t)sub->node;

	return address / 8 | (uint64_t)sub->hub << 63;
}

static struct tg_interest *tg_interest_find(const struct tg_sub *sub)
{
	struct tg_hash_link *link =
		tg_hash_find(&sub->peer->bus->mesh->interests_by_key,
			     tg_interest_key(sub), NULL);

	return link ? tg_container_of(link, struct tg_interest, by_key) : NULL;
}

static bool tg_interest_is_behind(const struct tg_interest *interest)
{
	return interest->behind == interest->subs;
}

static void tg_record_write(struct tg_buf *out, enum tg_record type,
			    const struct tg_interest *interest)
{
	tg_write_number(out, type, 1);
	tg_write_number(out, interest->id, 8);
	if (type == TG_RECORD_END)
		return;
	tg_write_number(out, tg_interest_is_behind(interest), 1);
	tg_write_number(out, interest->backlog, 4);
	if (type == TG_RECORD_CLAIM)
		tg_buf_add(out,
			   (struct tg_str){ interest->claim, interest->len });
}

void tg_interests_flush(struct tg_bus *bus)
{
	struct tg_mesh *mesh = bus->mesh;

	if (mesh->changes.len || mesh->changes.failed)
		tg_courier_post(bus, mesh->reachable, TG_FRAME_CHANGES,
				&mesh->changes);
	tg_buf_reset(&mesh->changes, (size_t)2 * TG_PAGE_BYTES);
}

static void tg_interests_publish(struct tg_deferred *deferred)
{
	tg_interests_flush(
		tg_container_of(deferred, struct tg_mesh, publish_changes)->bus);
}

static void tg_interest_tell(struct tg_bus *bus, enum tg_record type,
			     const struct tg_interest *interest)
{
	struct tg_mesh *mesh = bus->mesh;

	if (!mesh->reachable)
		return;
	tg_record_write(&mesh->changes, type, interest);
	tg_loop_defer(&bus->loop, TG_PHASE_WORK, &mesh->publish_changes);
	if (mesh->changes.len >= TG_PAGE_BYTES)
		tg_interests_flush(bus);
}

static void tg_claim_write(struct tg_buf *out, const struct tg_sub *sub)
{
	const struct tg_peer *peer = sub->peer;
	struct tg_buf pattern = { 0 };

	tg_sub_pattern(sub, &pattern);
	out->failed = pattern.failed;
	tg_write_number(out, sub->hub, 1);
	tg_write_text(out, tg_str(sub->system ? "" : peer->project->name));
	tg_write_text(out, tg_buf_str(&pattern));
	tg_write_text(out, tg_sub_queue(sub));
	tg_write_text(out, tg_str(sub->balance == TG_BALANCE_SORTED ?
					  tg_peer_name(peer) :
					  ""));
	tg_write_number(out, tg_peer_joined_ms(peer), 8);
	tg_write_number(out, tg_peer_id(peer), 8);
	/* The origin must not pick a member that may not have the message. */
	tg_write_text(out, tg_str(sub->screened && tg_sub_queue(sub).len ?
					  peer->pass->role->deny_subscribe :
					  ""));
	tg_buf_free(&pattern);
}

static void tg_interest_begin(const struct tg_sub *sub)
{
	struct tg_bus *bus = sub->peer->bus;
	struct tg_mesh *mesh = bus->mesh;
	struct tg_interest *interest;
	struct tg_buf claim = { 0 };

	tg_claim_write(&claim, sub);
	if (claim.failed) {
		tg_peer_cut(sub->peer, TG_PARTING_SERVER_FAULT);
		tg_buf_free(&claim);
		return;
	}
	interest = tg_zalloc(sizeof(*interest) + claim.len);
	interest->id = ++mesh->last_interest;
	interest->subs = 1;
	interest->member = sub->queue_len ? sub : NULL;
	interest->len = claim.len;
	memcpy(interest->claim, claim.data, claim.len);
	tg_buf_free(&claim);

	tg_list_append(&mesh->interests, &interest->link);
	tg_list_init(&interest->in_weighted);
	if (sub->balance == TG_BALANCE_WEIGHTED)
		tg_list_append(&mesh->weighted, &interest->in_weighted);
	tg_hash_add(&mesh->interests_by_key, &interest->by_key,
		    tg_interest_key(sub));
	tg_interest_tell(bus, TG_RECORD_CLAIM, interest);
}

static void tg_interest_end(struct tg_bus *bus, struct tg_interest *interest)
{
	struct tg_mesh *mesh = bus->mesh;

	tg_interest_tell(bus, TG_RECORD_END, interest);
	tg_for_each_slot(slot, mesh->reachable)
		if (mesh->servers[slot]->cursor == &interest->link)
			mesh->servers[slot]->cursor = interest->link.next;
	tg_list_remove(&interest->link);
	tg_list_remove(&interest->in_weighted);
	tg_hash_remove(&mesh->interests_by_key, &interest->by_key);
	free(interest);
}

static void tg_interest_adjust(struct tg_bus *bus, struct tg_interest *interest,
			       int subs, int behind)
{
	const bool was_behind = tg_interest_is_behind(interest);

	interest->subs += subs;
	interest->behind += behind;
	if (!interest->subs)
		tg_interest_end(bus, interest);
	else if (was_behind != tg_interest_is_behind(interest))
		tg_interest_tell(bus, TG_RECORD_STATE, interest);
}

void tg_interest_add(const struct tg_sub *sub)
{
	struct tg_interest *interest = tg_interest_find(sub);

	if (interest)
		tg_interest_adjust(sub->peer->bus, interest, 1, 0);
	else if (sub->peer->bus->mesh->on)
		tg_interest_begin(sub);
}

void tg_interest_remove(const struct tg_sub *sub)
{
	struct tg_interest *interest = tg_interest_find(sub);

	if (interest)
		tg_interest_adjust(sub->peer->bus, interest, -1, -sub->behind);
}

void tg_interest_set_behind(struct tg_sub *sub, bool behind)
{
	struct tg_interest *interest = sub->behind == behind ?
					       NULL :
					       tg_interest_find(sub);

	if (!interest)
		return;
	sub->behind = behind;
	tg_interest_adjust(sub->peer->bus, interest, 0, behind ? 1 : -1);
}

void tg_interests_weigh(struct tg_bus *bus)
{
	struct tg_list *link;

	tg_list_for_each(link, &bus->mesh->weighted) {
		struct tg_interest *interest =
			tg_container_of(link, struct tg_interest, in_weighted);
		const uint32_t backlog = TG_MIN(
			interest->member->peer->outbox.pending, UINT32_MAX);

		if (backlog == interest->backlog)
			continue;
		interest->backlog = backlog;
		tg_interest_tell(bus, TG_RECORD_STATE, interest);
	}
}

bool tg_interests_answer(struct tg_bus *bus, struct tg_server *asker,
			 struct tg_str contents)
{
	const struct tg_list *end = &bus->mesh->interests;
	const bool restart = contents.len && contents.data[0];
	struct tg_buf page = { 0 };

	if (restart)
		asker->cursor = end->next;
	if (!asker->cursor)
		return true;
	tg_write_number(&page, restart ? TG_PAGE_FIRST : 0, 1);
	for (; asker->cursor != end && page.len < TG_PAGE_BYTES;
	     asker->cursor = asker->cursor->next)
		tg_record_write(&page, TG_RECORD_CLAIM,
				tg_container_of(asker->cursor,
						struct tg_interest, link));
	if (asker->cursor == end && !page.failed) {
		page.data[0] |= TG_PAGE_LAST;
		asker->cursor = NULL;
	}
	tg_courier_post(bus, TG_BIT(asker->slot), TG_FRAME_PAGE, &page);
	tg_buf_free(&page);
	return true;
}

void tg_interests_init(struct tg_bus *bus)
{
	tg_list_init(&bus->mesh->interests);
	tg_list_init(&bus->mesh->weighted);
	tg_deferred_init(&bus->mesh->publish_changes, tg_interests_publish);
}
