// SPDX-License-Identifier: MIT
/*
 * How much is on its way to each server, in whichever sockets and outboxes. Past
 * a window the server lags, as a client does, and publishers may wait for it. So
 * no link is ever paused, and what waits on one stays short.
 *
 *	MARK	bytes:8, of all messages so far
 *	ECHO	the same, sent back once those have been obeyed
 */
#include "daemon/bus/mesh.h"

#define TG_MARK_BYTES 65536

static uint64_t tg_window_size(const struct tg_bus *bus)
{
	return TG_MAX(bus->config->limits[TG_LIMITS_SERVER].lag, TG_MARK_BYTES);
}

static void tg_window_review(struct tg_bus *bus, struct tg_window *window)
{
	const bool full = window->sent - window->echoed > tg_window_size(bus);

	if (full == window->full)
		return;
	window->full = full;
	window->progress_ms = tg_loop_now_ms(&bus->loop);
	tg_bus_count_lagging(bus, full);
}

static void tg_window_tell(struct tg_bus *bus, const struct tg_server *server,
			   enum tg_frame_type type, uint64_t bytes)
{
	char text[8];
	struct tg_parcel parcel = { .type = type,
				    .body = { text, sizeof(text) } };

	tg_put_number(text, bytes, sizeof(text));
	tg_courier_send(bus, TG_BIT(server->slot), &parcel);
}

void tg_window_charge(struct tg_bus *bus, struct tg_server *server,
		      size_t bytes)
{
	struct tg_window *window = &server->window;

	window->sent += bytes;
	if (window->sent - window->marked < TG_MARK_BYTES)
		return;
	window->marked = window->sent;
	tg_window_tell(bus, server, TG_FRAME_MARK, window->marked);
	tg_window_review(bus, window);
}

/* Publishers that wait for a server's subscriber send nothing that it could echo. */
void tg_windows_tend(struct tg_bus *bus)
{
	tg_for_each_slot(slot, bus->mesh->reachable) {
		struct tg_server *server = bus->mesh->servers[slot];
		struct tg_window *window = &server->window;

		if (!window->behind || window->asked_ms)
			continue;
		window->asked_ms = tg_loop_now_ms(&bus->loop);
		tg_window_tell(bus, server, TG_FRAME_MARK, window->marked);
	}
}

void tg_window_clear(struct tg_bus *bus, struct tg_server *server)
{
	server->window.echoed = server->window.sent;
	server->window.asked_ms = 0;
	tg_window_review(bus, &server->window);
}

bool tg_window_take_mark(struct tg_bus *bus, struct tg_server *server,
			 struct tg_str contents)
{
	struct tg_reader reader = { contents };

	tg_window_tell(bus, server, TG_FRAME_ECHO, tg_read_number(&reader, 8));
	return !reader.bad;
}

bool tg_window_take_echo(struct tg_bus *bus, struct tg_server *server,
			 struct tg_str contents)
{
	struct tg_window *window = &server->window;
	struct tg_reader reader = { contents };
	const uint64_t bytes = tg_read_number(&reader, 8);

	if (bytes > window->echoed && bytes <= window->sent)
		window->echoed = bytes;
	window->asked_ms = 0;
	window->progress_ms = tg_loop_now_ms(&bus->loop);
	tg_window_review(bus, window);
	return !reader.bad;
}

/* Echoes are far apart on a link that waits for tokens, but that one still drains. */
bool tg_server_is_stalled(const struct tg_server *server)
{
	const struct tg_window *window = &server->window;
	const struct tg_peer *first = &server->via->peer;

	if (first->vigil && first->outbox.pending)
		return first->stalled;
	return (window->full || window->asked_ms) &&
	       tg_has_passed(window->full ? window->progress_ms :
					    window->asked_ms,
			     tg_loop_now_ms(&first->bus->loop),
			     first->bus->config->drain_timeout_ns);
}
