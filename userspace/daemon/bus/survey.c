// SPDX-License-Identifier: MIT
/*
 * A poll that every server answers.
 *
 *	POLL	survey:8 topic
 *	ROWS	survey:8 rows, with commas between them
 */
#include <stdlib.h>

#include "base/json_writer.h"
#include "daemon/bus/mesh.h"

#define TG_SURVEY_NS (3 * TG_NS_PER_S)
#define TG_MAX_ROWS ((size_t)64 * 1024 * 1024)

struct tg_survey {
	struct tg_list link;
	uint64_t id;
	uint64_t asker; /* a peer, which may have left */
	uint64_t began_ms;
	uint64_t waiting; /* for these servers */
	struct tg_buf rows[TG_SLOTS];
	struct tg_buf reply; /* the subject */
};

static struct tg_survey *tg_survey_at(struct tg_list *link)
{
	return tg_container_of(link, struct tg_survey, link);
}

static void tg_add_failure(struct tg_buf *out, const struct tg_server *server,
			   const char *why)
{
	tg_json_open_object(out, NULL);
	tg_json_string(out, "server", server->advert.name);
	tg_json_string(out, "error", why);
	tg_json_close_object(out);
}

static void tg_survey_free(struct tg_survey *survey)
{
	for (int slot = 0; slot < TG_SLOTS; slot++)
		tg_buf_free(&survey->rows[slot]);
	tg_buf_free(&survey->reply);
	tg_list_remove(&survey->link);
	free(survey);
}

static void tg_survey_reply(const struct tg_survey *survey,
			    struct tg_peer *asker)
{
	const struct tg_server *list[TG_SLOTS];
	const unsigned int count = tg_servers_by_name(asker->bus, list);
	struct tg_buf out = { 0 };

	tg_json_open_array(&out, NULL);
	for (unsigned int i = 0; i < count; i++) {
		const struct tg_buf *rows = &survey->rows[list[i]->slot];

		out.failed |= rows->failed;
		if (rows->len)
			tg_json_raw(&out, NULL, tg_buf_str(rows));
	}
	for (unsigned int i = 0; i < count; i++)
		if (survey->waiting & TG_BIT(list[i]->slot))
			tg_add_failure(&out, list[i], "no answer in time");
	tg_json_close_array(&out);
	tg_system_reply(asker, tg_buf_str(&survey->reply), &out);
	tg_peer_resume(asker);
}

void tg_surveys_tend(struct tg_bus *bus)
{
	struct tg_list *link, *next, *surveys = &bus->mesh->surveys;

	for (link = surveys->next; link != surveys; link = next) {
		struct tg_survey *survey = tg_survey_at(link);
		struct tg_peer *asker = tg_peer_find(bus, survey->asker);

		next = link->next;
		survey->waiting &= bus->mesh->reachable;
		if (survey->waiting &&
		    !tg_has_passed(survey->began_ms, tg_loop_now_ms(&bus->loop),
				   TG_SURVEY_NS))
			continue;
		if (asker)
			tg_survey_reply(survey, asker);
		tg_survey_free(survey);
	}
}

void tg_surveys_free(struct tg_bus *bus)
{
	struct tg_list *link;

	while ((link = tg_list_pop(&bus->mesh->surveys)))
		tg_survey_free(tg_survey_at(link));
}

void tg_survey_start(const struct tg_message *request, struct tg_str topic,
		     const struct tg_buf *own_rows)
{
	struct tg_survey *survey = tg_zalloc(sizeof(*survey));
	struct tg_bus *bus = request->from->bus;
	struct tg_buf poll = { 0 };

	survey->id = ++bus->mesh->last_survey;
	survey->asker = tg_peer_id(request->from);
	survey->began_ms = tg_loop_now_ms(&bus->loop);
	survey->waiting = bus->mesh->reachable;
	survey->rows[TG_SELF] = *own_rows;
	tg_buf_add(&survey->reply, request->reply);
	tg_list_append(&bus->mesh->surveys, &survey->link);

	tg_write_number(&poll, survey->id, 8);
	tg_buf_add(&poll, topic);
	tg_courier_post(bus, survey->waiting, TG_FRAME_POLL, &poll);
	tg_buf_free(&poll);
	/* Its next PONG has to follow the reply. */
	tg_conn_pause(&request->from->conn);
}

/* A project that this server does not know has no rows here. */
bool tg_survey_answer(struct tg_bus *bus, struct tg_server *asker,
		      struct tg_str contents)
{
	struct tg_reader reader = { contents };
	struct tg_buf rows = { 0 };
	struct tg_parcel parcel = { .type = TG_FRAME_ROWS,
				    .head = tg_read_bytes(&reader, 8) };
	struct tg_error ignored;

	if (reader.bad)
		return false;
	tg_system_poll(bus, reader.rest, &rows, &ignored);
	if (rows.failed || rows.len > TG_MAX_ROWS) {
		tg_buf_free(&rows);
		tg_add_failure(&rows, tg_self(bus), "more than 64MiB of rows");
	}
	parcel.body = tg_buf_str(&rows);
	tg_courier_send(bus, TG_BIT(asker->slot), &parcel);
	tg_body_put(&bus->store, parcel.shared);
	tg_buf_free(&rows);
	return true;
}

bool tg_survey_take_rows(struct tg_bus *bus, struct tg_server *server,
			 struct tg_str contents)
{
	struct tg_reader reader = { contents };
	const uint64_t id = tg_read_number(&reader, 8);
	struct tg_list *link;

	tg_list_for_each(link, &bus->mesh->surveys) {
		struct tg_survey *survey = tg_survey_at(link);

		if (survey->id != id ||
		    !(survey->waiting & TG_BIT(server->slot)))
			continue;
		survey->waiting &= ~TG_BIT(server->slot);
		tg_buf_add(&survey->rows[server->slot], reader.rest);
	}
	tg_surveys_tend(bus);
	return !reader.bad;
}
