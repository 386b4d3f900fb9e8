// SPDX-License-Identifier: MIT
/*
 * Standing watches: subscriptions to $TG.WATCH.TOPIC.PROJECT. News waits for the
 * end of the turn, since it may arise while a message is being delivered.
 */
#include <stdio.h>

#include "base/json_writer.h"
#include "daemon/bus/peer.h"

/* Starts an item of news, unless no one watches. */
static struct tg_buf *tg_news_begin(struct tg_bus *bus, const char *topic,
				    const struct tg_project *project)
{
	char subject[2 * TG_MAX_BUS_NAME];
	struct tg_matches matches;

	if (!bus->watchers.count)
		return NULL;
	snprintf(subject, sizeof(subject), TG_SYSTEM_PREFIX "WATCH.%s.%s",
		 topic, project->name);
	matches = tg_index_match(&bus->watchers, tg_str(subject));
	if (matches.subs + 1 == matches.end)
		return NULL;
	tg_buf_printf(&bus->news, "%s\n", subject);
	tg_loop_defer(&bus->loop, TG_PHASE_WORK, &bus->announce);
	return &bus->news;
}

static struct tg_buf *tg_event_begin(const struct tg_peer *peer,
				     const char *topic, const char *event)
{
	struct tg_buf *out = peer->observer ? NULL :
					      tg_news_begin(peer->bus, topic,
							    peer->project);

	if (out) {
		tg_json_open_object(out, NULL);
		tg_json_string(out, "event", event);
	}
	return out;
}

static void tg_event_end(struct tg_buf *out)
{
	tg_json_close_object(out);
	tg_buf_add(out, TG_STR("\r\n"));
}

void tg_announce_peer(const struct tg_peer *peer, bool came)
{
	struct tg_buf *out = tg_event_begin(peer, "clients",
					    came ? "connect" : "disconnect");

	if (!out)
		return;
	tg_describe_peer(peer, out);
	if (!came)
		tg_json_string(out, "reason", tg_parting_names[peer->parting]);
	tg_event_end(out);
}

void tg_announce_sub(const struct tg_sub *sub, bool came)
{
	struct tg_buf *out;

	if (sub->system)
		return;
	out = tg_event_begin(sub->peer, "subscriptions",
			     came ? "subscribe" : "unsubscribe");
	if (out) {
		tg_describe_sub(sub, out);
		tg_event_end(out);
	}

	if (!tg_sub_is_eldest(sub) || tg_sub_younger(sub))
		return;
	out = tg_event_begin(sub->peer, "subjects", came ? "add" : "remove");
	if (out) {
		tg_describe_subject(sub, out);
		tg_event_end(out);
	}
}

static void tg_watch_announce(struct tg_deferred *announce)
{
	struct tg_bus *bus = tg_container_of(announce, struct tg_bus, announce);
	struct tg_str rest = tg_buf_str(&bus->news);

	while (rest.len && !bus->news.failed) {
		struct tg_message message = { 0 };

		message.subject = tg_str_cut(&rest, '\n');
		message.body = tg_str_cut(&rest, '\n');
		message.body.len++;
		tg_route_notice(bus, NULL, &message);
	}
	tg_buf_free(&bus->news);
}

static void tg_watch_project(struct tg_bus *bus,
			     const struct tg_project *project)
{
	for (const struct tg_topic *topic = tg_topics; topic->name; topic++) {
		struct tg_buf *out = topic->periodic ?
					     tg_news_begin(bus, topic->name,
							   project) :
					     NULL;

		if (!out)
			continue;
		tg_json_open_array(out, NULL);
		topic->report(bus, project, out);
		tg_json_close_array(out);
		tg_buf_add(out, TG_STR("\r\n"));
	}
}

static void tg_watch_bulletin(uv_timer_t *timer)
{
	struct tg_bus *bus = tg_container_of(timer, struct tg_bus, bulletin);
	const struct tg_list *link;

	tg_list_for_each(link, &bus->projects)
		tg_watch_project(bus, tg_container_of(link, struct tg_project,
						      link));
}

void tg_watch_init(struct tg_bus *bus)
{
	tg_deferred_init(&bus->announce, tg_watch_announce);
	uv_timer_init(&bus->loop.uv, &bus->bulletin);
}

void tg_watch_configure(struct tg_bus *bus)
{
	const uint64_t period_ms =
		(bus->config->watch_interval_ns + TG_NS_PER_MS - 1) /
		TG_NS_PER_MS;

	uv_timer_stop(&bus->bulletin);
	if (period_ms)
		uv_timer_start(&bus->bulletin, tg_watch_bulletin, period_ms,
			       period_ms);
}
