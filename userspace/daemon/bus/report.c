// SPDX-License-Identifier: MIT
/* What the bus tells of itself, as rows of JSON. */
#include "base/json_writer.h"
#include "daemon/bus/mesh.h"

void tg_describe_traffic(const struct tg_traffic *traffic, struct tg_buf *out)
{
	tg_json_uint(out, "messages_in", TG_READ_ONCE(traffic->in.messages));
	tg_json_uint(out, "bytes_in", TG_READ_ONCE(traffic->in.bytes));
	tg_json_uint(out, "messages_out", TG_READ_ONCE(traffic->out.messages));
	tg_json_uint(out, "bytes_out", TG_READ_ONCE(traffic->out.bytes));
}

void tg_describe_place(const struct tg_bus *bus,
		       const struct tg_project *project, struct tg_buf *out)
{
	tg_json_string(out, "server", tg_bus_name(bus));
	tg_json_string(out, "project", project->name);
}

static void tg_identify_peer(const struct tg_peer *peer, struct tg_buf *out)
{
	tg_describe_place(peer->bus, peer->project, out);
	tg_json_uint(out, "id", tg_peer_id(peer));
	tg_json_string(out, "name", peer->name);
}

static void tg_json_name(struct tg_buf *out, const char *key, const char *name)
{
	tg_json_string(out, key, name[0] ? name : NULL);
}

void tg_describe_peer(const struct tg_peer *peer, struct tg_buf *out)
{
	tg_identify_peer(peer, out);
	tg_json_name(out, "user", peer->pass->identity.name);
	tg_json_name(out, "address", tg_peer_address(peer).text);
	tg_json_string(out, "class",
		       peer->local ? NULL :
				     tg_bus_classes[tg_peer_class(peer)]);
	tg_json_name(out, "group", peer->pass->role->group);
	tg_json_bool(out, "tls", peer->conn.tls);
	tg_json_uint(out, "subscriptions", peer->sub_count);
	tg_json_uint(out, "age_ms",
		     tg_loop_now_ms(&peer->bus->loop) - peer->since_ms);
}

static void tg_describe_buffer(const struct tg_peer *peer, struct tg_buf *out)
{
	const char *state = "keeping_up";

	if (peer->stalled)
		state = "stalled";
	else if (peer->lagging)
		state = "lagging";
	tg_identify_peer(peer, out);
	tg_json_uint(out, "pending", peer->outbox.pending);
	tg_json_uint(out, "limit", tg_peer_limits(peer)->max_buffer);
	tg_json_string(out, "state", state);
	tg_json_bool(out, "paused", peer->conn.paused);
}

static void tg_describe_peer_traffic(const struct tg_peer *peer,
				     struct tg_buf *out)
{
	tg_identify_peer(peer, out);
	tg_describe_traffic(&peer->traffic, out);
}

void tg_describe_pattern(const struct tg_sub *sub, struct tg_buf *out)
{
	struct tg_buf pattern = { 0 };

	tg_sub_pattern(sub, &pattern);
	tg_json_str(out, "subject", tg_buf_str(&pattern));
	tg_buf_free(&pattern);
}

void tg_describe_queue(const struct tg_sub *sub, struct tg_buf *out)
{
	if (sub->queue_len)
		tg_json_str(out, "queue", tg_sub_queue(sub));
	else
		tg_json_null(out, "queue");
}

void tg_describe_subject(const struct tg_sub *sub, struct tg_buf *out)
{
	tg_describe_place(sub->peer->bus, sub->peer->project, out);
	tg_describe_pattern(sub, out);
}

void tg_describe_sub(const struct tg_sub *sub, struct tg_buf *out)
{
	tg_describe_subject(sub, out);
	tg_describe_queue(sub, out);
	tg_json_uint(out, "client", tg_peer_id(sub->peer));
	tg_json_str(out, "sid", tg_sub_sid(sub));
	tg_json_uint(out, "delivered", sub->delivered);
}

static void
tg_report_peers(struct tg_bus *bus, const struct tg_project *project,
		void (*describe)(const struct tg_peer *, struct tg_buf *),
		struct tg_buf *out)
{
	const struct tg_peer *peer;

	tg_for_each_peer(peer, bus) {
		if (peer->project != project || peer->observer ||
		    tg_peer_is_leaving(peer))
			continue;
		tg_json_open_object(out, NULL);
		describe(peer, out);
		tg_json_close_object(out);
	}
}

static void tg_report_clients(struct tg_bus *bus,
			      const struct tg_project *project,
			      struct tg_buf *out)
{
	tg_report_peers(bus, project, tg_describe_peer, out);
}

static void tg_report_buffers(struct tg_bus *bus,
			      const struct tg_project *project,
			      struct tg_buf *out)
{
	tg_report_peers(bus, project, tg_describe_buffer, out);
}

static void tg_report_traffic(struct tg_bus *bus,
			      const struct tg_project *project,
			      struct tg_buf *out)
{
	tg_report_peers(bus, project, tg_describe_peer_traffic, out);
}

static void tg_report_subs(struct tg_bus *bus, const struct tg_project *project,
			   void (*row)(const struct tg_sub *, struct tg_buf *),
			   struct tg_buf *out)
{
	const struct tg_peer *peer;
	const struct tg_list *link;

	tg_for_each_peer(peer, bus) {
		if (peer->project != project)
			continue;
		tg_list_for_each(link, &peer->subs) {
			const struct tg_sub *sub =
				tg_container_of(link, struct tg_sub, in_peer);

			if (!sub->system)
				row(sub, out);
		}
	}
}

static void tg_sub_row(const struct tg_sub *sub, struct tg_buf *out)
{
	tg_json_open_object(out, NULL);
	tg_describe_sub(sub, out);
	tg_json_close_object(out);
}

/* The eldest subscription to a subject speaks for all. */
static void tg_subject_row(const struct tg_sub *sub, struct tg_buf *out)
{
	uint64_t count = 0, delivered = 0;

	if (!tg_sub_is_eldest(sub))
		return;
	tg_json_open_object(out, NULL);
	tg_describe_subject(sub, out);
	for (; sub; sub = tg_sub_younger(sub), count++)
		delivered += sub->delivered;
	tg_json_uint(out, "subscriptions", count);
	tg_json_uint(out, "delivered", delivered);
	tg_json_close_object(out);
}

static void tg_report_subscriptions(struct tg_bus *bus,
				    const struct tg_project *project,
				    struct tg_buf *out)
{
	tg_report_subs(bus, project, tg_sub_row, out);
}

static void tg_report_subjects(struct tg_bus *bus,
			       const struct tg_project *project,
			       struct tg_buf *out)
{
	tg_report_subs(bus, project, tg_subject_row, out);
}

static void tg_report_project(struct tg_bus *bus,
			      const struct tg_project *project,
			      struct tg_buf *out)
{
	tg_json_open_object(out, NULL);
	tg_describe_place(bus, project, out);
	tg_json_uint(out, "clients", project->peers);
	tg_json_uint(out, "subscriptions",
		     project->index.count - project->index.remote);
	tg_describe_traffic(&project->traffic, out);
	tg_json_close_object(out);
}

static void tg_describe_load(const struct tg_bus *bus, struct tg_buf *out)
{
	const struct tg_bus_stats *stats = &bus->stats;

	tg_json_uint(out, "clients", TG_READ_ONCE(bus->listener.connections));
	tg_json_uint(out, "subscriptions", TG_READ_ONCE(stats->subscriptions));
	tg_json_uint(out, "buffered",
		     TG_READ_ONCE(bus->store.used) +
			     TG_READ_ONCE(stats->input_bytes));
	tg_describe_traffic(&stats->traffic, out);
}

static void tg_report_server(struct tg_bus *bus,
			     const struct tg_project *unused,
			     struct tg_buf *out)
{
	tg_json_open_object(out, NULL);
	tg_json_string(out, "name", tg_bus_name(bus));
	tg_json_string(out, "address",
		       tg_address_format(bus->listener.addresses.list).text);
	tg_json_uint(out, "uptime_ms",
		     tg_loop_now_ms(&bus->loop) - bus->started_ms);
	tg_describe_load(bus, out);
	tg_json_close_object(out);
}

const struct tg_topic tg_topics[] = {
	{ "projects", tg_report_project, .periodic = true },
	{ "clients", tg_report_clients },
	{ "subjects", tg_report_subjects },
	{ "subscriptions", tg_report_subscriptions },
	{ "buffers", tg_report_buffers, .periodic = true },
	{ "traffic", tg_report_traffic, .periodic = true },
	{ "interest", tg_report_interest },
	{ "servers", tg_report_server, .whole = true },
	{ "links", tg_report_links, .whole = true },
	{ "routes", tg_report_routes, .whole = true, .own = true },
	{ 0 },
};

void tg_bus_stats(const struct tg_bus *bus, struct tg_buf *out)
{
	const struct tg_bus_stats *stats = &bus->stats;

	if (!tg_bus_is_on(bus))
		return;
	tg_json_open_object(out, "bus");
	tg_describe_load(bus, out);
	tg_json_uint(out, "subscription_memory",
		     TG_READ_ONCE(stats->subscription_bytes));
	tg_json_uint(out, "refused", TG_READ_ONCE(bus->listener.refused));
	tg_json_uint(out, "denied", TG_READ_ONCE(stats->denied));
	tg_json_uint(out, "pauses", TG_READ_ONCE(stats->pauses));
	tg_json_uint(out, "links_lost", TG_READ_ONCE(stats->links_lost));
	tg_json_uint(out, "gaps", TG_READ_ONCE(stats->gaps));
	tg_json_uint(out, "kept_from_hub", TG_READ_ONCE(stats->kept_from_hub));
	tg_json_open_object(out, "ended");
	for (int why = 0; why < TG_PARTING_STANDBY; why++)
		tg_json_uint(out, tg_parting_names[why],
			     TG_READ_ONCE(stats->partings[why]));
	tg_json_close_object(out);
	tg_json_close_object(out);
}
