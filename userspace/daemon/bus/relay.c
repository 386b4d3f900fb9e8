// SPDX-License-Identifier: MIT
/*
 * A message on its way to other servers.
 *
 *	MESSAGE	from_hub:1 header_size:4 project:text subject:text reply:text
 *		picks_size:4 {server:8 group:text}... body
 *
 * A watch has no project. The origin picks the server for each queue group, and
 * that server picks the member.
 */
#include "daemon/bus/mesh.h"

#define TG_KEPT_ROOM 65536
#define TG_MAX_PICKS ((TG_MAX_FRAME - TG_MAX_PAYLOAD) / 2)
#define TG_FIXED_PART (1 + 4 + 3 * 2 + 4)

void tg_relay_pick(struct tg_mesh *mesh, const struct tg_sub *sub)
{
	/* A frame past the limit would end the link, for every project. */
	if (mesh->picks.len > TG_MAX_PICKS) {
		TG_COUNT(mesh->bus->stats.denied, 1);
		return;
	}
	tg_write_number(&mesh->picks, sub->claim->server->id, 8);
	tg_write_text(&mesh->picks, tg_sub_queue(sub));
}

static char *tg_put_text(char *at, struct tg_str text)
{
	return tg_put_bytes(tg_put_number(at, text.len, 2), text);
}

void tg_relay_send(struct tg_bus *bus, uint64_t servers,
		   const struct tg_project *project, struct tg_message *message)
{
	const struct tg_str name = project ? tg_str(project->name) : TG_STR("");
	struct tg_mesh *mesh = bus->mesh;
	struct tg_parcel parcel = {
		.type = TG_FRAME_MESSAGE,
		.head.len = TG_FIXED_PART + name.len + message->subject.len +
			    message->reply.len + mesh->picks.len,
		.body = message->body,
		.shared = message->shared,
	};
	char *at = tg_buf_reserve(&mesh->head, parcel.head.len);

	if (at && !mesh->picks.failed) {
		parcel.head.data = at;
		at = tg_put_number(at, message->from_hub, 1);
		at = tg_put_number(at, message->header_size, 4);
		at = tg_put_text(at, name);
		at = tg_put_text(at, message->subject);
		at = tg_put_text(at, message->reply);
		at = tg_put_number(at, mesh->picks.len, 4);
		tg_put_bytes(at, tg_buf_str(&mesh->picks));
		tg_courier_send(bus, servers, &parcel);
		message->shared = parcel.shared;
		tg_for_each_slot(slot, servers)
			tg_window_charge(bus, mesh->servers[slot],
					 parcel.head.len + parcel.body.len);
	} else {
		tg_mesh_fail(bus);
		tg_buf_free(&mesh->head);
	}
	if (mesh->picks.len || mesh->picks.failed)
		tg_buf_reset(&mesh->picks, TG_KEPT_ROOM);
}

/* Gathers the groups that this server is to serve. */
static bool tg_relay_read_picks(struct tg_mesh *mesh, struct tg_str picks)
{
	struct tg_reader reader = { picks };

	if (mesh->groups.len || mesh->groups.failed)
		tg_buf_reset(&mesh->groups, TG_KEPT_ROOM);
	while (reader.rest.len && !reader.bad) {
		const uint64_t server = tg_read_number(&reader, 8);
		const struct tg_str group = tg_read_text(&reader);

		if (server != mesh->servers[TG_SELF]->id)
			continue;
		tg_buf_add(&mesh->groups, group);
		tg_buf_add_char(&mesh->groups, ' ');
	}
	return !reader.bad;
}

bool tg_relay_receive(struct tg_bus *bus, struct tg_server *origin,
		      struct tg_str contents)
{
	struct tg_message message = { .relayed = true };
	struct tg_reader reader = { contents };
	struct tg_str project, picks, groups;

	message.from_hub = tg_read_number(&reader, 1);
	message.header_size = tg_read_number(&reader, 4);
	project = tg_read_text(&reader);
	message.subject = tg_read_text(&reader);
	message.reply = tg_read_text(&reader);
	picks = tg_read_bytes(&reader, tg_read_number(&reader, 4));
	message.body = reader.rest;
	if (reader.bad || !tg_relay_read_picks(bus->mesh, picks) ||
	    message.body.len < message.header_size + strlen("\r\n") ||
	    message.subject.len + message.reply.len > TG_MAX_CONTROL_LINE)
		return false;
	groups = tg_buf_str(&bus->mesh->groups);
	message.groups = &groups;

	if (!project.len) {
		tg_route_notice(bus, NULL, &message);
		return true;
	}
	if (!origin->project ||
	    !tg_str_equal(tg_str(origin->project->name), project))
		origin->project = tg_project_find(bus, project);
	if (origin->project)
		tg_route_relayed(bus, origin->project, &message);
	return true;
}
