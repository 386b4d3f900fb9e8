// SPDX-License-Identifier: MIT
/* This server's part in the mesh, and what it advertises of itself. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/bus/uplink.h"

/* Is it this address of IPv4, or that one of IPv6? */
static bool tg_address_is(const union tg_address *address, in_addr_t v4,
			  in_addr_t v4_mask, const struct in6_addr *v6)
{
	if (address->any.sa_family == AF_INET)
		return (ntohl(address->v4.sin_addr.s_addr) & v4_mask) ==
		       (v4 & v4_mask);
	return memcmp(&address->v6.sin6_addr, v6, sizeof(*v6)) == 0;
}

static bool tg_is_loopback(const union tg_address *address)
{
	return tg_address_is(address, INADDR_LOOPBACK, IN_CLASSA_NET,
			     &in6addr_loopback);
}

static void tg_mesh_note_face(struct tg_mesh *mesh, const struct tg_link *link)
{
	socklen_t len = sizeof(mesh->face);

	if (!link->peer.conn.closing &&
	    (!mesh->face.any.sa_family || tg_is_loopback(&mesh->face)))
		getsockname(link->peer.conn.fd, &mesh->face.any, &len);
}

/* Clients on other hosts must not be sent to their own loopback. */
static void tg_advert_set_url(struct tg_advert *advert,
			      const struct tg_bus *bus)
{
	const struct tg_addresses *listeners = &bus->listener.addresses;
	const union tg_address *face = &bus->mesh->face;
	struct tg_endpoint given;

	if (bus->config->advertise[0] &&
	    tg_endpoint_parse(tg_str(bus->config->advertise),
			      tg_address_port(listeners->list), &given))
		snprintf(advert->url, sizeof(advert->url), "%s", given.text);

	for (unsigned int i = 0; !advert->url[0] && i < listeners->count; i++) {
		union tg_address address = listeners->list[i];

		if (tg_address_is(&address, INADDR_ANY, INADDR_BROADCAST,
				  &in6addr_any)) {
			if (address.any.sa_family != face->any.sa_family)
				continue;
			address = *face;
			/* Both families have the port in the same place. */
			address.v4.sin_port = listeners->list[i].v4.sin_port;
		}
		if (!tg_is_loopback(&address) || tg_is_loopback(face))
			snprintf(advert->url, sizeof(advert->url), "%s",
				 tg_address_format(&address).text);
	}
}

static void tg_advert_set_neighbours(struct tg_advert *advert,
				     struct tg_mesh *mesh)
{
	tg_for_each_slot(slot, mesh->up) {
		const struct tg_link *link = mesh->links[slot];

		tg_mesh_note_face(mesh, link);
		if (link == tg_link_to(mesh, link->far_id))
			advert->neighbours[advert->neighbour_count++] =
				link->far_id;
	}
}

static bool tg_advert_equal(const struct tg_advert *a,
			    const struct tg_advert *b)
{
	return a->losses == b->losses && a->uplink == b->uplink &&
	       memcmp(a->neighbours, b->neighbours, sizeof(a->neighbours)) ==
		       0 &&
	       strcmp(a->name, b->name) == 0 && strcmp(a->url, b->url) == 0 &&
	       strcmp(a->uplink_project, b->uplink_project) == 0;
}

/* Returns true if the advert has changed. */
static bool tg_mesh_advertise(struct tg_bus *bus)
{
	struct tg_server *self = tg_self(bus);
	struct tg_advert advert = {
		.version = self->advert.version + 1,
		.losses = bus->mesh->losses,
		.uplink = bus->uplink->state,
	};

	snprintf(advert.name, sizeof(advert.name), "%s", tg_bus_name(bus));
	if (advert.uplink)
		snprintf(advert.uplink_project, sizeof(advert.uplink_project),
			 "%s", bus->uplink->project->name);
	tg_advert_set_neighbours(&advert, bus->mesh);
	tg_advert_set_url(&advert, bus);
	if (tg_advert_equal(&advert, &self->advert))
		return false;
	self->advert = advert;
	self->told = 0;
	return true;
}

void tg_mesh_review(struct tg_bus *bus)
{
	const bool loss = bus->mesh->losses != tg_self(bus)->advert.losses;

	tg_mesh_advertise(bus);
	tg_topology_update(bus, loss);
}

static void tg_mesh_review_now(struct tg_deferred *review)
{
	struct tg_bus *bus =
		tg_container_of(review, struct tg_mesh, review)->bus;

	if (tg_mesh_advertise(bus))
		tg_topology_update(bus, false);
}

static void tg_mesh_cut_links(struct tg_bus *bus, enum tg_parting why)
{
	struct tg_peer *peer;

	tg_for_each_peer(peer, bus)
		if (peer->kind == TG_PEER_LINK)
			tg_peer_cut(peer, why);
}

void tg_mesh_fail(struct tg_bus *bus)
{
	tg_mesh_cut_links(bus, TG_PARTING_SERVER_FAULT);
}

void tg_mesh_init(struct tg_bus *bus, uint64_t id)
{
	struct tg_mesh *mesh = tg_zalloc(sizeof(*mesh));

	bus->mesh = mesh;
	mesh->bus = bus;
	mesh->secret = tg_str_dup(TG_STR(""));
	tg_list_init(&mesh->partners);
	tg_list_init(&mesh->surveys);
	tg_deferred_init(&mesh->review, tg_mesh_review_now);
	tg_interests_init(bus);
	tg_server_add(bus, id);
}

static void tg_mesh_switch_on(struct tg_bus *bus)
{
	const struct tg_list *link;
	const struct tg_peer *peer;

	bus->mesh->on = true;
	tg_for_each_peer(peer, bus)
		tg_list_for_each(link, &peer->subs)
			tg_interest_add(
				tg_container_of(link, struct tg_sub, in_peer));
}

void tg_mesh_configure(struct tg_bus *bus)
{
	const char *secret = bus->config->link_secret;
	struct tg_mesh *mesh = bus->mesh;

	if (strcmp(secret, mesh->secret) != 0) {
		free(mesh->secret);
		mesh->secret = tg_str_dup(tg_str(secret));
		tg_mesh_cut_links(bus, TG_PARTING_RECONFIGURED);
	}
	if (secret[0] && !mesh->on)
		tg_mesh_switch_on(bus);
	tg_partners_configure(bus);
	tg_mesh_review(bus);
}

void tg_mesh_tick(struct tg_bus *bus)
{
	if (!bus->mesh->on)
		return;
	tg_partners_tend(bus);
	tg_interests_weigh(bus);
	tg_windows_tend(bus);
	tg_surveys_tend(bus);
}

void tg_mesh_free(struct tg_bus *bus)
{
	struct tg_mesh *mesh = bus->mesh;

	tg_surveys_free(bus);
	tg_for_each_slot(slot, mesh->known)
		tg_server_free(bus, mesh->servers[slot]);
	tg_hash_free(&mesh->interests_by_key);
	tg_hash_free(&mesh->claims_by_id);
	tg_buf_free(&mesh->urls);
	tg_buf_free(&mesh->changes);
	tg_buf_free(&mesh->picks);
	tg_buf_free(&mesh->groups);
	tg_buf_free(&mesh->head);
	free(mesh->secret);
	free(mesh);
}
