// SPDX-License-Identifier: MIT
/* What the bus tells of its links, its routes and others' interests. */
#include <stdlib.h>

#include "base/json_writer.h"
#include "daemon/bus/uplink.h"

static int tg_compare_servers(const void *left, const void *right)
{
	const struct tg_server *a = *(const struct tg_server *const *)left;
	const struct tg_server *b = *(const struct tg_server *const *)right;

	return strcmp(a->advert.name, b->advert.name) ?:
		       (a->id > b->id) - (a->id < b->id);
}

unsigned int tg_servers_by_name(const struct tg_bus *bus,
				const struct tg_server **list)
{
	unsigned int count = 0;

	tg_for_each_slot(slot, bus->mesh->reachable | TG_BIT(TG_SELF))
		list[count++] = bus->mesh->servers[slot];
	qsort(list, count, sizeof(*list), tg_compare_servers);
	return count;
}

/* The servers after from, up to and including to. */
static void tg_describe_path(const struct tg_mesh *mesh,
			     const struct tg_server *from,
			     const struct tg_server *to, struct tg_buf *out)
{
	tg_for_each_slot(slot, from->children) {
		const struct tg_server *next = mesh->servers[slot];

		if (!(next->beyond & TG_BIT(to->slot)))
			continue;
		tg_json_string(out, NULL, next->advert.name);
		tg_describe_path(mesh, next, to, out);
	}
}

void tg_report_routes(struct tg_bus *bus, const struct tg_project *unused,
		      struct tg_buf *out)
{
	const struct tg_server *list[TG_SLOTS];
	const unsigned int count = tg_servers_by_name(bus, list);

	for (unsigned int i = 0; i < count; i++) {
		const struct tg_advert *advert = &list[i]->advert;

		tg_json_open_object(out, NULL);
		tg_json_string(out, "server", advert->name);
		tg_json_uint(out, "hops", list[i]->hops);
		tg_json_open_array(out, "path");
		tg_describe_path(bus->mesh, tg_self(bus), list[i], out);
		tg_json_close_array(out);
		tg_json_open_array(out, "links");
		for (unsigned int j = 0; j < count; j++)
			if (tg_servers_are_linked(list[i], list[j]))
				tg_json_string(out, NULL, list[j]->advert.name);
		tg_json_close_array(out);
		tg_json_string(out, "uplink",
			       advert->uplink == TG_UPLINK_ACTIVE ?
				       advert->uplink_project :
				       NULL);
		tg_json_close_object(out);
	}
}

/* peer is NULL for an address that has no connection. */
static void tg_link_row(const struct tg_bus *bus, const struct tg_peer *peer,
			const char *address, const char *state,
			const char *trouble, struct tg_buf *out)
{
	const struct tg_traffic none = { 0 };

	tg_json_open_object(out, NULL);
	tg_json_string(out, "server", tg_bus_name(bus));
	tg_json_string(out, "to", peer ? peer->name : NULL);
	tg_json_string(out, "address", address);
	tg_json_string(out, "state", state);
	tg_json_bool(out, "tls", peer && peer->conn.tls);
	tg_json_uint(out, "pending", peer ? peer->outbox.pending : 0);
	tg_describe_traffic(peer ? &peer->traffic : &none, out);
	tg_json_string(out, "trouble", trouble[0] ? trouble : NULL);
	tg_json_close_object(out);
}

static void tg_report_uplink(const struct tg_bus *bus, struct tg_buf *out)
{
	const struct tg_uplink *uplink = bus->uplink;
	const char *state = tg_uplink_has_rival(bus) ? "standby" : "down";

	if (uplink->state == TG_UPLINK_ACTIVE)
		state = "uplink";
	if (bus->config->leaf[0])
		tg_link_row(bus, uplink->peer, uplink->hub.endpoint.text, state,
			    uplink->dial.trouble, out);
}

void tg_report_links(struct tg_bus *bus, const struct tg_project *unused,
		     struct tg_buf *out)
{
	const struct tg_list *link;

	tg_for_each_slot(slot, bus->mesh->up) {
		const struct tg_peer *peer = &bus->mesh->links[slot]->peer;

		tg_link_row(bus, peer, tg_peer_address(peer).text,
			    peer->lagging ? "lagging" : "up", "", out);
	}
	tg_list_for_each(link, &bus->mesh->partners) {
		const struct tg_partner *partner =
			tg_container_of(link, struct tg_partner, in_mesh);

		if (!tg_partner_is_needless(partner))
			tg_link_row(bus, NULL, partner->endpoint.text, "down",
				    partner->dial.trouble, out);
	}
	tg_report_uplink(bus, out);
}

struct tg_claim_report {
	const struct tg_bus *bus;
	struct tg_buf *out;
};

static void tg_claim_row(const struct tg_sub *sub, void *context)
{
	const struct tg_claim_report *report = context;
	struct tg_buf *out = report->out;

	tg_json_open_object(out, NULL);
	tg_describe_place(report->bus, sub->claim->project, out);
	tg_describe_pattern(sub, out);
	tg_describe_queue(sub, out);
	tg_json_string(out, "at", sub->claim->server->advert.name);
	tg_json_close_object(out);
}

void tg_report_interest(struct tg_bus *bus, const struct tg_project *project,
			struct tg_buf *out)
{
	struct tg_claim_report report = { .bus = bus, .out = out };

	tg_claims_visit(bus, project, tg_claim_row, &report);
}
