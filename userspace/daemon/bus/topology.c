// SPDX-License-Identifier: MIT
/*
 * Who is linked to whom, and the shortest paths from here.
 *
 *	ADVERT	id:8 version:8 losses:8 uplink:1
 *		name:text url:text uplink_project:text neighbour:8...
 *
 * Only the adverts of reachable servers are passed on, so those of the dead do
 * not go round for ever.
 */
#include <stdlib.h>

#include "base/json_writer.h"
#include "daemon/bus/uplink.h"

struct tg_server *tg_server_find(const struct tg_mesh *mesh, uint64_t id)
{
	tg_for_each_slot(slot, mesh->known)
		if (mesh->servers[slot]->id == id)
			return mesh->servers[slot];
	return NULL;
}

void tg_server_free(struct tg_bus *bus, struct tg_server *server)
{
	tg_sequence_give_up(bus, server);
	tg_hash_free(&server->early_by_number);
	bus->mesh->known &= ~TG_BIT(server->slot);
	free(server);
}

static void tg_mesh_forget_longest_gone(struct tg_bus *bus)
{
	const struct tg_mesh *mesh = bus->mesh;
	struct tg_server *oldest = NULL;

	tg_for_each_slot(slot, ~(mesh->reachable | TG_BIT(TG_SELF)))
		if (!oldest || mesh->servers[slot]->gone_ms < oldest->gone_ms)
			oldest = mesh->servers[slot];
	if (oldest)
		tg_server_free(bus, oldest);
}

struct tg_server *tg_server_add(struct tg_bus *bus, uint64_t id)
{
	struct tg_mesh *mesh = bus->mesh;
	struct tg_server *server;

	if (mesh->known == UINT64_MAX)
		tg_mesh_forget_longest_gone(bus);
	if (mesh->known == UINT64_MAX)
		return NULL;
	server = tg_zalloc(sizeof(*server));
	server->id = id;
	server->slot = __builtin_ctzll(~mesh->known);
	/* It may remember numbers of ours that we have forgotten. */
	server->sent = tg_now_ns();
	server->gone_ms = tg_loop_now_ms(&bus->loop);
	tg_list_init(&server->early);
	tg_list_init(&server->claims);
	tg_list_init(&server->stale);
	mesh->servers[server->slot] = server;
	mesh->known |= TG_BIT(server->slot);
	return server;
}

static void tg_advert_send(struct tg_link *link, const struct tg_server *server)
{
	const struct tg_advert *advert = &server->advert;
	struct tg_buf frame = { 0 };

	tg_write_number(&frame, TG_FRAME_ADVERT, TG_FRAME_HEAD);
	tg_write_number(&frame, server->id, 8);
	tg_write_number(&frame, advert->version, 8);
	tg_write_number(&frame, advert->losses, 8);
	tg_write_number(&frame, advert->uplink, 1);
	tg_write_text(&frame, tg_str(advert->name));
	tg_write_text(&frame, tg_str(advert->url));
	tg_write_text(&frame, tg_str(advert->uplink_project));
	for (unsigned int i = 0; i < advert->neighbour_count; i++)
		tg_write_number(&frame, advert->neighbours[i], 8);
	if (frame.failed) {
		tg_peer_cut(&link->peer, TG_PARTING_SERVER_FAULT);
	} else {
		tg_put_number(frame.data + 1, frame.len - TG_FRAME_HEAD, 4);
		tg_peer_send(&link->peer, tg_buf_str(&frame));
	}
	tg_buf_free(&frame);
}

/* to is all zeroes. */
static void tg_read_string(struct tg_reader *reader, char *to, size_t size)
{
	const struct tg_str text = tg_read_text(reader);

	if (text.len < size)
		memcpy(to, text.data, text.len);
	else
		reader->bad = true;
}

static bool tg_advert_read(struct tg_reader *reader, struct tg_advert *advert)
{
	advert->version = tg_read_number(reader, 8);
	advert->losses = tg_read_number(reader, 8);
	advert->uplink = tg_read_number(reader, 1);
	tg_read_string(reader, advert->name, sizeof(advert->name));
	tg_read_string(reader, advert->url, sizeof(advert->url));
	tg_read_string(reader, advert->uplink_project,
		       sizeof(advert->uplink_project));
	while (reader->rest.len && advert->neighbour_count < TG_SLOTS)
		advert->neighbours[advert->neighbour_count++] =
			tg_read_number(reader, 8);
	return !reader->bad && !reader->rest.len &&
	       advert->uplink <= TG_UPLINK_ACTIVE;
}

bool tg_advert_receive(struct tg_link *link, struct tg_str frame)
{
	struct tg_bus *bus = link->peer.bus;
	struct tg_reader reader = { frame };
	const uint64_t id = tg_read_number(&reader, 8);
	struct tg_server *server = tg_server_find(bus->mesh, id);
	struct tg_advert advert = { 0 };
	bool loss;

	if (!tg_advert_read(&reader, &advert))
		return false;
	if (!server)
		server = tg_server_add(bus, id);
	if (!server)
		return false;
	if (server == tg_self(bus) || advert.version <= server->advert.version)
		return true;
	loss = server->advert.version && advert.losses != server->advert.losses;
	server->advert = advert;
	server->told = 0;
	tg_topology_update(bus, loss);
	return true;
}

static bool tg_advert_names(const struct tg_advert *advert, uint64_t neighbour)
{
	for (unsigned int i = 0; i < advert->neighbour_count; i++)
		if (advert->neighbours[i] == neighbour)
			return true;
	return false;
}

bool tg_servers_are_linked(const struct tg_server *a, const struct tg_server *b)
{
	return tg_advert_names(&a->advert, b->id) &&
	       tg_advert_names(&b->advert, a->id);
}

static void tg_route_extend(const struct tg_mesh *mesh,
			    struct tg_server *parent, struct tg_server *child)
{
	parent->children |= TG_BIT(child->slot);
	child->hops = parent->hops + 1;
	child->via = parent->hops ? parent->via : tg_link_to(mesh, child->id);
}

/*
 * Breadth first, in the order of the slots, so that a route changes only for a
 * break in it or for a better one. Fills order, nearest first, and returns its length.
 */
static unsigned int tg_routes_find(struct tg_mesh *mesh,
				   struct tg_server **order)
{
	uint64_t found = TG_BIT(TG_SELF);
	unsigned int count = 0;

	order[count++] = mesh->servers[TG_SELF];
	for (unsigned int i = 0; i < count; i++) {
		order[i]->children = 0;
		tg_for_each_slot(slot, mesh->known & ~found) {
			if (!tg_servers_are_linked(order[i],
						   mesh->servers[slot]))
				continue;
			tg_route_extend(mesh, order[i], mesh->servers[slot]);
			order[count++] = mesh->servers[slot];
			found |= TG_BIT(slot);
		}
	}
	for (unsigned int i = count; i--;) {
		order[i]->beyond = TG_BIT(order[i]->slot);
		tg_for_each_slot(slot, order[i]->children)
			order[i]->beyond |= mesh->servers[slot]->beyond;
	}
	mesh->reachable = found & ~TG_BIT(TG_SELF);
	return count;
}

static void tg_mesh_list_urls(struct tg_bus *bus)
{
	const struct tg_server *list[TG_SLOTS];
	const unsigned int count = tg_servers_by_name(bus, list);
	struct tg_buf urls = { 0 };

	for (unsigned int i = 0; count > 1 && i < count; i++)
		if (list[i]->advert.url[0])
			tg_json_string(&urls, NULL, list[i]->advert.url);
	if (urls.failed ||
	    tg_str_equal(tg_buf_str(&urls), tg_buf_str(&bus->mesh->urls))) {
		tg_buf_free(&urls);
		return;
	}
	tg_buf_free(&bus->mesh->urls);
	bus->mesh->urls = urls;
	tg_clients_inform(bus);
}

static void tg_server_leave(struct tg_bus *bus, struct tg_server *server)
{
	tg_claims_drop(bus, server);
	tg_window_clear(bus, server);
	/* It is sent no changes from now on, which this gap will tell it. */
	server->sent++;
	server->cursor = NULL;
	server->via = NULL;
	server->told = 0;
	server->gone_ms = tg_loop_now_ms(&bus->loop);
}

/*
 * Frames are lost only with a link. So after a loss, each server is told at once
 * not to wait for any; if it missed some, it then asks for our interests anew.
 */
static void tg_mesh_resume(struct tg_bus *bus, uint64_t servers, uint64_t came)
{
	const struct tg_buf nothing = { 0 };

	tg_for_each_slot(slot, servers)
		bus->mesh->servers[slot]->fresh = true;
	tg_courier_post(bus, servers, TG_FRAME_CHANGES, &nothing);
	tg_for_each_slot(slot, servers) {
		struct tg_server *server = bus->mesh->servers[slot];

		tg_window_clear(bus, server);
		if (came & TG_BIT(slot) || server->sync != TG_SYNC_DONE)
			tg_claims_ask(bus, server);
	}
}

void tg_topology_update(struct tg_bus *bus, bool loss)
{
	struct tg_mesh *mesh = bus->mesh;
	const uint64_t before = mesh->reachable;
	struct tg_server *order[TG_SLOTS];
	const unsigned int count = tg_routes_find(mesh, order);
	const uint64_t came = mesh->reachable & ~before;
	const uint64_t gone = before & ~mesh->reachable;

	/* A frame never overtakes the adverts that its route rests on. */
	for (unsigned int i = 0; i < count; i++) {
		tg_for_each_slot(slot, mesh->up & ~order[i]->told)
			tg_advert_send(mesh->links[slot], order[i]);
		order[i]->told = mesh->up;
	}
	tg_for_each_slot(slot, gone)
		tg_server_leave(bus, mesh->servers[slot]);
	tg_mesh_resume(bus, loss ? mesh->reachable : came, came);
	tg_for_each_slot(slot, gone)
		tg_sequence_give_up(bus, mesh->servers[slot]);

	tg_mesh_list_urls(bus);
	tg_surveys_tend(bus);
	tg_uplink_tend(bus);
}
