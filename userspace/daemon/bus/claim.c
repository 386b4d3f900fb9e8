// SPDX-License-Identifier: MIT
/*
 * The interests of other servers, in the records that interest.c describes. Each
 * is a subscription in the same index as those of clients, so that one match finds
 * both.
 */
#include <stdlib.h>

#include "base/subject.h"
#include "daemon/bus/uplink.h"

/* What a record says a claim is to. */
struct tg_terms {
	bool hub;
	struct tg_str project;
	struct tg_str pattern;
	struct tg_str queue;
	struct tg_str name;
	uint64_t joined_ms;
	uint64_t peer_id;
	struct tg_str denied;
};

static struct tg_claim *tg_claim_at(const struct tg_list *link)
{
	return tg_container_of(link, struct tg_claim, in_server);
}

static uint64_t tg_claim_key(const struct tg_server *server, uint64_t id)
{
	return (server->id + id) | TG_CLAIM_KEY;
}

const struct tg_claim *tg_claim_by_key(const struct tg_mesh *mesh, uint64_t key)
{
	const struct tg_hash_link *link = tg_hash_find(&mesh->claims_by_id, key,
						       NULL);

	return link ? tg_container_of(link, struct tg_claim, by_id) : NULL;
}

static struct tg_claim *tg_claim_find(const struct tg_mesh *mesh,
				      const struct tg_server *server,
				      uint64_t id)
{
	struct tg_hash_link *link = NULL;

	while ((link = tg_hash_find(&mesh->claims_by_id,
				    tg_claim_key(server, id), link))) {
		struct tg_claim *claim = tg_container_of(link, struct tg_claim,
							 by_id);

		if (claim->server == server)
			return claim;
	}
	return NULL;
}

static struct tg_index *tg_claim_index(struct tg_bus *bus,
				       const struct tg_claim *claim)
{
	return claim->project ? &claim->project->index : &bus->watchers;
}

static void tg_claim_set_behind(struct tg_bus *bus, struct tg_claim *claim,
				bool behind)
{
	if (claim->sub->behind == behind)
		return;
	claim->sub->behind = behind;
	claim->server->window.behind += behind ? 1 : -1;
	tg_bus_count_lagging(bus, behind);
}

static void tg_claim_end(struct tg_bus *bus, struct tg_claim *claim)
{
	tg_claim_set_behind(bus, claim, false);
	tg_uplink_count(bus, claim->project, claim->sub, -1);
	tg_index_remove(tg_claim_index(bus, claim), claim->sub);
	tg_hash_remove(&bus->mesh->claims_by_id, &claim->by_id);
	tg_list_remove(&claim->in_server);
	free(claim->sub);
	free(claim->name);
	free(claim->denied);
	free(claim);
}

static struct tg_claim *tg_claim_begin(struct tg_bus *bus,
				       struct tg_server *server, uint64_t id,
				       const struct tg_terms *terms)
{
	struct tg_sub *sub = tg_sub_new(TG_STR(""), terms->queue);
	struct tg_claim *claim = tg_zalloc(sizeof(*claim));

	sub->remote = true;
	sub->hub = terms->hub;
	sub->claim = claim;
	*claim = (struct tg_claim){
		.server = server,
		.joined_ms = terms->joined_ms,
		.peer_id = terms->peer_id,
		.name = terms->name.len ? tg_str_dup(terms->name) : NULL,
		.denied = terms->denied.len ? tg_str_dup(terms->denied) : NULL,
		.project = terms->project.len ?
				   tg_project_ensure(bus, terms->project) :
				   NULL,
		.sub = sub,
	};
	tg_list_init(&claim->in_server);
	tg_hash_add(&bus->mesh->claims_by_id, &claim->by_id,
		    tg_claim_key(server, id));
	tg_index_add(tg_claim_index(bus, claim), sub, terms->pattern);
	tg_uplink_count(bus, claim->project, sub, 1);
	return claim;
}

static void tg_terms_read(struct tg_reader *reader, struct tg_terms *terms)
{
	terms->hub = tg_read_number(reader, 1);
	terms->project = tg_read_text(reader);
	terms->pattern = tg_read_text(reader);
	terms->queue = tg_read_text(reader);
	terms->name = tg_read_text(reader);
	terms->joined_ms = tg_read_number(reader, 8);
	terms->peer_id = tg_read_number(reader, 8);
	terms->denied = tg_read_text(reader);
	if (terms->project.len > TG_MAX_BUS_NAME ||
	    memchr(terms->project.data, '\0', terms->project.len) ||
	    !tg_sub_is_possible(terms->pattern, terms->queue))
		reader->bad = true;
}

/* A record may tell of what is known already, or of what is not known yet. */
static void tg_record_obey(struct tg_bus *bus, struct tg_server *server,
			   struct tg_reader *reader)
{
	const uint64_t type = tg_read_number(reader, 1);
	const uint64_t id = tg_read_number(reader, 8);
	const bool behind = type != TG_RECORD_END && tg_read_number(reader, 1);
	const uint32_t backlog = type != TG_RECORD_END ?
					 tg_read_number(reader, 4) :
					 0;
	struct tg_claim *claim = tg_claim_find(bus->mesh, server, id);
	struct tg_terms terms;

	reader->bad |= type > TG_RECORD_END;
	if (type == TG_RECORD_CLAIM) {
		tg_terms_read(reader, &terms);
		if (!claim && !reader->bad)
			claim = tg_claim_begin(bus, server, id, &terms);
	}
	if (!claim || reader->bad)
		return;
	if (type == TG_RECORD_END) {
		tg_claim_end(bus, claim);
		return;
	}
	tg_claim_set_behind(bus, claim, behind);
	claim->backlog = backlog;
	tg_list_remove(&claim->in_server);
	tg_list_append(&server->claims, &claim->in_server);
}

bool tg_claims_change(struct tg_bus *bus, struct tg_server *server,
		      struct tg_str contents)
{
	struct tg_reader reader = { contents };

	while (reader.rest.len && !reader.bad)
		tg_record_obey(bus, server, &reader);
	return !reader.bad;
}

static void tg_claims_request(struct tg_bus *bus,
			      const struct tg_server *server, bool restart)
{
	const char flag = (char)restart;
	struct tg_parcel parcel = { .type = TG_FRAME_ASK,
				    .body = { &flag, 1 } };

	tg_courier_send(bus, TG_BIT(server->slot), &parcel);
}

void tg_claims_ask(struct tg_bus *bus, struct tg_server *server)
{
	server->sync = TG_SYNC_ASKED;
	tg_claims_request(bus, server, true);
}

static void tg_claims_sweep(struct tg_bus *bus, struct tg_server *server)
{
	struct tg_list *link;

	while ((link = tg_list_pop(&server->stale)))
		tg_claim_end(bus, tg_claim_at(link));
}

void tg_claims_drop(struct tg_bus *bus, struct tg_server *server)
{
	tg_list_splice(&server->stale, &server->claims);
	tg_claims_sweep(bus, server);
	server->sync = TG_SYNC_ASKED;
}

/* Only a run of pages with no gap since the first can tell what is stale. */
bool tg_claims_take_page(struct tg_bus *bus, struct tg_server *server,
			 struct tg_str contents)
{
	struct tg_reader reader = { contents };
	const uint64_t flags = tg_read_number(&reader, 1);

	if (flags & TG_PAGE_FIRST) {
		server->sync = TG_SYNC_PAGING;
		tg_list_splice(&server->stale, &server->claims);
	}
	if (reader.bad || !tg_claims_change(bus, server, reader.rest))
		return false;
	if (server->sync != TG_SYNC_PAGING)
		return true;
	if (flags & TG_PAGE_LAST) {
		server->sync = TG_SYNC_DONE;
		tg_claims_sweep(bus, server);
	} else {
		tg_claims_request(bus, server, false);
	}
	return true;
}

void tg_claims_visit(struct tg_bus *bus, const struct tg_project *project,
		     void (*visit)(const struct tg_sub *sub, void *context),
		     void *context)
{
	tg_for_each_slot(slot, bus->mesh->reachable) {
		const struct tg_server *server = bus->mesh->servers[slot];
		const struct tg_list *const lists[] = { &server->claims,
							&server->stale };
		const struct tg_list *link;

		for (size_t i = 0; i < TG_ARRAY_SIZE(lists); i++)
			tg_list_for_each(link, lists[i])
				if (tg_claim_at(link)->project == project)
					visit(tg_claim_at(link)->sub, context);
	}
}
