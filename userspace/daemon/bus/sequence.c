// SPDX-License-Identifier: MIT
/*
 * Keeps the frames from one server in their order.
 *
 * When a shorter route opens, frames on it overtake those on the old one. They
 * are kept until the gap is filled, so nothing is lost. When a link is lost, the
 * origin marks its next frame as fresh: nothing before that is waited for, and
 * what still comes is dropped.
 */
#include <stdlib.h>

#include "daemon/bus/mesh.h"

struct tg_early {
	struct tg_list link;
	struct tg_hash_link by_number;
	enum tg_frame_type type;
	size_t len;
	char contents[];
};

static bool tg_frame_obey(struct tg_bus *bus, struct tg_server *origin,
			  enum tg_frame_type type, struct tg_str contents)
{
	static bool (*const handlers[])(struct tg_bus *, struct tg_server *,
					struct tg_str) = {
		[TG_FRAME_MARK] = tg_window_take_mark,
		[TG_FRAME_ECHO] = tg_window_take_echo,
		[TG_FRAME_CHANGES] = tg_claims_change,
		[TG_FRAME_ASK] = tg_interests_answer,
		[TG_FRAME_PAGE] = tg_claims_take_page,
		[TG_FRAME_POLL] = tg_survey_answer,
		[TG_FRAME_ROWS] = tg_survey_take_rows,
	};

	if (type == TG_FRAME_MESSAGE)
		return tg_relay_receive(bus, origin, contents);
	return !tg_is_reachable(bus, origin) ||
	       handlers[type](bus, origin, contents);
}

/* Obeys the early frames whose turn has come. */
static void tg_sequence_catch_up(struct tg_bus *bus, struct tg_server *origin)
{
	struct tg_hash_link *link;

	while ((link = tg_hash_find(&origin->early_by_number,
				    origin->received + 1, NULL))) {
		struct tg_early *early = tg_container_of(link, struct tg_early,
							 by_number);
		const struct tg_str contents = { early->contents, early->len };

		origin->received++;
		tg_hash_remove(&origin->early_by_number, link);
		tg_list_remove(&early->link);
		/* The link that it came by is not known any more. */
		if (!tg_frame_obey(bus, origin, early->type, contents))
			TG_COUNT(bus->stats.gaps, 1);
		bus->mesh->early_bytes -= sizeof(*early) + early->len;
		free(early);
	}
}

/* What is missing may have been a change of interest. */
static void tg_sequence_skip(struct tg_bus *bus, struct tg_server *origin,
			     uint64_t next)
{
	if (next == origin->received + 1)
		return;
	origin->received = next - 1;
	TG_COUNT(bus->stats.gaps, 1);
	if (tg_is_reachable(bus, origin))
		tg_claims_ask(bus, origin);
}

/* Obeys the early frames that precede limit. */
static void tg_sequence_release(struct tg_bus *bus, struct tg_server *origin,
				uint64_t limit)
{
	for (;;) {
		const struct tg_list *link;
		uint64_t first = limit;

		tg_list_for_each(link, &origin->early)
			first = TG_MIN(first,
				       tg_container_of(link, struct tg_early,
						       link)
					       ->by_number.hash);
		if (first == limit)
			return;
		tg_sequence_skip(bus, origin, first);
		tg_sequence_catch_up(bus, origin);
	}
}

void tg_sequence_give_up(struct tg_bus *bus, struct tg_server *origin)
{
	tg_sequence_release(bus, origin, UINT64_MAX);
}

static bool tg_sequence_keep(struct tg_bus *bus, struct tg_server *origin,
			     uint64_t number, const struct tg_parcel *parcel)
{
	const uint64_t most = bus->config->limits[TG_LIMITS_SERVER].max_buffer;
	const size_t size = sizeof(struct tg_early) + parcel->body.len;
	struct tg_early *early = most && bus->mesh->early_bytes > most ?
					 NULL :
					 malloc(size);

	if (!early)
		return false;
	early->type = parcel->type;
	early->len = parcel->body.len;
	memcpy(early->contents, parcel->body.data, early->len);
	tg_list_append(&origin->early, &early->link);
	/* Numbers count up, so each is as good as its hash. */
	tg_hash_add(&origin->early_by_number, &early->by_number, number);
	bus->mesh->early_bytes += size;
	return true;
}

bool tg_sequence_admit(struct tg_bus *bus, struct tg_server *origin,
		       uint64_t number, bool fresh,
		       const struct tg_parcel *parcel)
{
	bool good;

	if (tg_unlikely(number != origin->received + 1) && origin->received) {
		/* Only a request for interests holds however late it is. */
		if (number <= origin->received)
			return parcel->type != TG_FRAME_ASK ||
			       tg_frame_obey(bus, origin, parcel->type,
					     parcel->body);
		if (number == UINT64_MAX ||
		    tg_hash_find(&origin->early_by_number, number, NULL))
			return false;
		if (!fresh && tg_is_reachable(bus, origin) &&
		    tg_sequence_keep(bus, origin, number, parcel))
			return true;
		tg_sequence_release(bus, origin, number);
		tg_sequence_skip(bus, origin, number);
	}
	/* The very first frame is fresh, so this one has overtaken some. */
	if (tg_unlikely(!origin->received) && !fresh)
		tg_sequence_skip(bus, origin, number);
	origin->received = number;
	good = tg_frame_obey(bus, origin, parcel->type, parcel->body);
	if (tg_unlikely(origin->early_by_number.count))
		tg_sequence_catch_up(bus, origin);
	return good;
}
