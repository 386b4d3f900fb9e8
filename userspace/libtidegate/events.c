// SPDX-License-Identifier: MIT
/*
 * Events. The kernel drops those that a socket has no room for, so after a loss
 * this reads the socket dry and then makes up for them from a dump.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libtidegate/netlink.h"

/* Room for some ten thousand events */
#define TG_EVENT_BUFFER (2 << 20)

/* A socket that is full loses the reply to a request too. */
#define TG_SUBSCRIBE_TRIES 8

struct tidegate_events {
	struct tidegate *listener;
	struct tidegate *asker;

	bool all;
	size_t class_count;
	char classes[TIDEGATE_MAX_CLASSES][TIDEGATE_NAME_SIZE];

	size_t doubtful; /* the first so many classes may have changed */
	bool stale;	 /* a dump is needed */
	bool dumping;

	uint64_t detachments; /* the module's count, when it was last asked */
	bool unsure;	      /* it may have grown unheard */
	bool unloaded;
};

static void tg_note_loss(struct tidegate_events *events)
{
	events->doubtful = events->class_count;
	events->unsure = true;
	events->stale = true;
}

int tidegate_events_fd(const struct tidegate_events *events)
{
	return mnl_socket_get_fd(events->listener->socket);
}

static int tg_prepare_listener(int fd)
{
	const int size = TG_EVENT_BUFFER;

	if ((setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) &&
	     setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size))) ||
	    fcntl(fd, F_SETFL, O_NONBLOCK))
		return tg_error_set_errno(
			tg_last_error(), "cannot set up the socket for events");
	return 0;
}

/* Returns whether a device has been detached since the last call. */
static int tg_count_detachments(struct tidegate_events *events)
{
	const uint64_t known = events->detachments;
	struct tidegate_status status;
	const int err = tidegate_status(events->asker, &status);

	if (err)
		return err;
	events->detachments = status.counters[TIDEGATE_COUNT_DETACHED];
	return events->detachments != known;
}

int tidegate_events_open(struct tidegate_events **result)
{
	struct tidegate_events *events = calloc(1, sizeof(*events));
	int err;

	*result = NULL;
	if (!events)
		return tg_refuse(-ENOMEM, "out of memory");
	err = tidegate_open(&events->listener);
	if (!err)
		err = tidegate_open(&events->asker);
	if (!err)
		err = tg_prepare_listener(tidegate_events_fd(events));
	if (!err)
		err = tg_count_detachments(events);
	if (err < 0)
		tidegate_events_close(events);
	else
		*result = events;
	return TG_MIN(err, 0);
}

void tidegate_events_close(struct tidegate_events *events)
{
	if (!events)
		return;
	tidegate_close(events->listener);
	tidegate_close(events->asker);
	free(events);
}

/* The index of the class, or class_count. */
static size_t tg_find_class(const struct tidegate_events *events,
			    const char *name)
{
	size_t i = 0;

	while (i < events->class_count && strcmp(events->classes[i], name) != 0)
		i++;
	return i;
}

static void tg_remember_class(struct tidegate_events *events, const char *name)
{
	const size_t i = tg_find_class(events, name);

	if (i < events->class_count || i == TG_ARRAY_SIZE(events->classes))
		return;
	memcpy(events->classes[i], name, strlen(name) + 1);
	events->class_count++;
}

static void tg_forget_class(struct tidegate_events *events, const char *name)
{
	const size_t i = tg_find_class(events, name);

	if (i == events->class_count)
		return;
	events->class_count--;
	memmove(events->classes[i], events->classes[i + 1],
		(events->class_count - i) * sizeof(events->classes[0]));
	events->doubtful -= i < events->doubtful;
}

/* The asker may be in the middle of a dump, which starts again afterwards. */
static void tg_abandon_dump(struct tidegate_events *events)
{
	while (events->dumping) {
		events->dumping = tg_nl_reply(events->asker) > 0;
		events->stale = true;
	}
}

static int tg_subscribe(struct tidegate_events *events, const char *name,
			bool claim)
{
	struct tidegate *tg = events->listener;
	struct nlmsghdr *request = tg_nl_request(tg, TIDEGATE_CMD_SUBSCRIBE);
	int err = name ? tg_nl_put_class(request, name) : 0;

	if (err)
		return err;
	if (claim)
		mnl_attr_put_u32(request, TIDEGATE_A_PID, getpid());
	for (int i = 0; i < TG_SUBSCRIBE_TRIES; i++) {
		err = tg_nl_call(tg, NULL, NULL);
		if (err != -ENOBUFS && err != -EAGAIN)
			break;
		tg->skipped = true;
	}
	if (tg->skipped)
		tg_note_loss(events);
	tg->skipped = false;
	if (err)
		return err;

	if (name)
		tg_remember_class(events, name);
	events->all |= !name;
	/* Some may have expired before anyone listened. */
	events->stale = true;
	return 0;
}

int tidegate_events_subscribe(struct tidegate_events *events,
			      const char *class_name)
{
	const int err = tg_subscribe(events, class_name, false);

	return class_name ? tg_blame(err, "class %s", class_name) : err;
}

int tidegate_events_claim(struct tidegate_events *events,
			  const char *class_name, uid_t owner)
{
	struct tidegate_settings settings = { 0 };
	struct tidegate_class class;
	int err;

	tg_abandon_dump(events);
	err = tidegate_class_set(events->asker, class_name, NULL, 0);
	if (err)
		return err;
	err = tg_subscribe(events, class_name, true);
	if (err == -EBUSY &&
	    !tidegate_class_get(events->asker, class_name, &class))
		return tg_refuse(err, "class %s is in use by process %d",
				 class_name, class.claimed_by);
	if (err)
		return tg_blame(err, "class %s", class_name);

	tidegate_settings_put(&settings, TIDEGATE_SET_OWNER, owner);
	return tidegate_class_set(events->asker, class_name, &settings, 0);
}

/* Each of these returns 1 with an event, or 0 when it has no more. */

static int tg_read_socket(struct tidegate_events *events,
			  struct tidegate_event *event)
{
	for (;;) {
		const int err = tg_nl_event(events->listener);

		if (err < 0 && err != -ENOBUFS)
			return err == -EAGAIN ? 0 : err;
		event->type = tg_nl_u32(events->listener, TIDEGATE_A_EVENT);
		if (err > 0 && event->type != TIDEGATE_EVENT_LOST)
			break;
		tg_note_loss(events);
	}
	tg_nl_conn(events->listener, &event->conn);
	tg_nl_string(events->listener, TIDEGATE_A_IFNAME, event->device,
		     sizeof(event->device));
	event->ifindex = tg_nl_u32(events->listener, TIDEGATE_A_IFINDEX);
	return 1;
}

static int tg_recheck_devices(struct tidegate_events *events,
			      struct tidegate_event *event)
{
	int found;

	if (!events->unsure || events->dumping)
		return 0;
	found = tg_count_detachments(events);
	events->unsure = found < 0;
	event->type = TIDEGATE_EVENT_DETACHED;
	return found;
}

static int tg_recheck_class(struct tidegate_events *events,
			    struct tidegate_event *event)
{
	struct tidegate_class class;
	const char *name;
	int err;

	if (!events->doubtful || events->dumping)
		return 0;
	name = events->classes[events->doubtful - 1];
	err = tidegate_class_get(events->asker, name, &class);
	if (err && err != -ENOENT)
		return err;
	events->doubtful--;
	event->type = err ? TIDEGATE_EVENT_CLASS_DELETED :
			    TIDEGATE_EVENT_CLASS_CHANGED;
	memcpy(event->conn.class_name, name, TIDEGATE_NAME_SIZE);
	return 1;
}

static int tg_read_dump(struct tidegate_events *events,
			struct tidegate_event *event)
{
	struct tidegate *tg = events->asker;
	struct tidegate_conn *conn = &event->conn;
	int err;

	if (!events->dumping) {
		mnl_attr_put(tg_nl_request(tg, TIDEGATE_CMD_CONN_GET),
			     TIDEGATE_A_PENDING, 0, "");
		err = tg_nl_send(tg);
		if (err)
			return err;
		events->stale = false;
		events->dumping = true;
	}
	while ((err = tg_nl_reply(tg)) > 0) {
		tg_nl_conn(tg, conn);
		event->type = conn->info.state == TIDEGATE_CONN_EXPIRED ?
				      TIDEGATE_EVENT_EXPIRED :
				      TIDEGATE_EVENT_OVERFLOW;
		if (events->all || tg_find_class(events, conn->class_name) <
					   events->class_count)
			return 1;
	}
	events->dumping = false;
	/* A user who no longer owns any class has missed nothing. */
	return err == -EPERM ? 0 : err;
}

static int tg_read_next(struct tidegate_events *events,
			struct tidegate_event *event)
{
	int found;

	do {
		memset(event, 0, sizeof(*event));
		found = tg_read_socket(events, event);
		if (!found)
			found = tg_recheck_devices(events, event);
		if (!found)
			found = tg_recheck_class(events, event);
		if (!found && (events->stale || events->dumping))
			found = tg_read_dump(events, event);
	} while (!found &&
		 (events->stale || events->doubtful || events->unsure));
	return found;
}

int tidegate_events_read(struct tidegate_events *events,
			 struct tidegate_event *event)
{
	int found;

	if (events->unloaded) {
		/* What is left unread would keep the descriptor ready. */
		while ((found = tg_read_socket(events, event)) > 0)
			continue;
		return found;
	}

	found = tg_read_next(events, event);
	if (found == -ESHUTDOWN) {
		*event = (struct tidegate_event){
			.type = TIDEGATE_EVENT_UNLOADED,
		};
		found = 1;
	}
	if (found <= 0)
		return found;
	if (event->type == TIDEGATE_EVENT_CLASS_DELETED)
		tg_forget_class(events, event->conn.class_name);
	events->unloaded = event->type == TIDEGATE_EVENT_UNLOADED;
	return found;
}
