// SPDX-License-Identifier: MIT
/* Takes a frame to a set of servers, with one copy on each link of their routes. */
#include "daemon/bus/mesh.h"

/* A stop, by offsets. One that the frame only passes through has the number 0. */
#define TG_STOP_NUMBER 8
#define TG_STOP_BELOW 16
#define TG_STOP_FRESH 17
#define TG_STOP_SIZE ((size_t)18)
#define TG_ORIGIN_SIZE 8

/* The bytes of a stop and of those below it. */
static size_t tg_branch_size(const char *stop)
{
	return (1 + (uint8_t)stop[TG_STOP_BELOW]) * TG_STOP_SIZE;
}

/* Writes the part of the tree from server on that leads to any of servers. */
static char *tg_put_branch(char *stop, const struct tg_mesh *mesh,
			   struct tg_server *server, uint64_t servers)
{
	const bool wanted = servers & TG_BIT(server->slot);
	char *end = stop + TG_STOP_SIZE;

	tg_put_number(stop, server->id, 8);
	tg_put_number(stop + TG_STOP_NUMBER, wanted ? ++server->sent : 0, 8);
	stop[TG_STOP_FRESH] = (char)server->fresh;
	server->fresh &= !wanted;
	tg_for_each_slot(slot, server->children)
		if (mesh->servers[slot]->beyond & servers)
			end = tg_put_branch(end, mesh, mesh->servers[slot],
					    servers);
	stop[TG_STOP_BELOW] = (char)((end - stop) / TG_STOP_SIZE - 1);
	return end;
}

static void tg_link_count(struct tg_volume *volume, enum tg_frame_type type,
			  size_t len)
{
	volume->messages += type == TG_FRAME_MESSAGE;
	volume->bytes += TG_FRAME_HEAD + len;
}

static void tg_link_carry(struct tg_link *link, uint64_t origin,
			  struct tg_str branch, struct tg_parcel *parcel)
{
	const size_t len = TG_ORIGIN_SIZE + branch.len + parcel->head.len +
			   parcel->body.len;
	struct tg_peer *peer = &link->peer;
	char *at = tg_peer_claim(peer,
				 TG_FRAME_HEAD + TG_ORIGIN_SIZE + branch.len);

	if (!at)
		return;
	at = tg_put_number(at, parcel->type, 1);
	at = tg_put_number(at, len, 4);
	at = tg_put_number(at, origin, TG_ORIGIN_SIZE);
	tg_outbox_commit(&peer->outbox, mempcpy(at, branch.data, branch.len));
	tg_peer_append(peer, parcel->head, NULL);
	tg_peer_append(peer, parcel->body, &parcel->shared);
	tg_link_count(&peer->traffic.out, parcel->type, len);
}

void tg_courier_send(struct tg_bus *bus, uint64_t servers,
		     struct tg_parcel *parcel)
{
	const struct tg_mesh *mesh = bus->mesh;
	const struct tg_server *self = tg_self(bus);
	char stops[TG_SLOTS * TG_STOP_SIZE];

	/* A reply has to find the subscription that preceded its request. */
	if (tg_unlikely(mesh->changes.len) && parcel->type != TG_FRAME_CHANGES)
		tg_interests_flush(bus);
	tg_for_each_slot(slot, self->children) {
		struct tg_server *next = mesh->servers[slot];
		struct tg_str branch = { stops };

		if (!(next->beyond & servers))
			continue;
		branch.len = tg_put_branch(stops, mesh, next, servers) - stops;
		tg_link_carry(next->via, self->id, branch, parcel);
	}
}

void tg_courier_post(struct tg_bus *bus, uint64_t servers,
		     enum tg_frame_type type, const struct tg_buf *contents)
{
	struct tg_parcel parcel = { .type = type,
				    .body = tg_buf_str(contents) };

	if (contents->failed)
		tg_mesh_fail(bus);
	else
		tg_courier_send(bus, servers, &parcel);
	tg_body_put(&bus->store, parcel.shared);
}

/* If the next link is gone, so is the frame; our advert tells its origin. */
static bool tg_courier_forward(struct tg_bus *bus, uint64_t origin,
			       struct tg_reader *below,
			       struct tg_parcel *parcel)
{
	while (below->rest.len && !below->bad) {
		const struct tg_str branch =
			tg_read_bytes(below, tg_branch_size(below->rest.data));
		struct tg_link *link =
			below->bad ? NULL :
				     tg_link_to(bus->mesh,
						tg_get_number(branch.data, 8));

		if (link)
			tg_link_carry(link, origin, branch, parcel);
	}
	tg_body_put(&bus->store, parcel->shared);
	return !below->bad;
}

bool tg_courier_receive(struct tg_link *link, enum tg_frame_type type,
			struct tg_str frame)
{
	struct tg_bus *bus = link->peer.bus;
	struct tg_reader reader = { frame }, below = { 0 };
	const uint64_t origin_id = tg_read_number(&reader, TG_ORIGIN_SIZE);
	const char *stop = tg_read_bytes(&reader, TG_STOP_SIZE).data;
	struct tg_parcel parcel = { .type = type };
	struct tg_server *origin;
	uint64_t number;

	if (reader.bad || !type || tg_get_number(stop, 8) != tg_self(bus)->id ||
	    origin_id == tg_self(bus)->id)
		return false;
	below.rest = tg_read_bytes(&reader,
				   tg_branch_size(stop) - TG_STOP_SIZE);
	parcel.body = reader.rest;
	if (reader.bad ||
	    (below.rest.len &&
	     !tg_courier_forward(bus, origin_id, &below, &parcel)))
		return false;
	tg_link_count(&link->peer.traffic.in, type, frame.len);

	number = tg_get_number(stop + TG_STOP_NUMBER, 8);
	origin = number ? tg_server_find(bus->mesh, origin_id) : NULL;
	return !origin || tg_sequence_admit(bus, origin, number,
					    stop[TG_STOP_FRESH], &parcel);
}
