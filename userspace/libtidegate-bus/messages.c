// SPDX-License-Identifier: MIT
/*
 * Subscriptions and messages, which outlast any one line. A call of libnats may
 * block on a full socket, even with the lock held, so the keeper breaks a failed
 * line before it asks for the lock.
 */
#include <limits.h>
#include <stdlib.h>

#include "base/subject.h"
#include "libtidegate-bus/client.h"
#include "libtidegate-bus/inbox.h"

struct tidegate_bus_sub {
	struct tidegate_bus *bus;
	struct tg_list link;
	size_t refs; /* the program's, and one for each deliverer */
	struct tg_inbox inbox;
	uint64_t quiet_until_ns; /* of a full inbox */
	natsSubscription *nats;	 /* on the current line, or NULL */
	tidegate_bus_handler *handler;
	void *context;
	char *subject;
	char *queue; /* may be NULL */
};

/* With a reference; NULL while warm. The caller holds the lock. */
static struct tg_line *tg_bus_get_line(struct tidegate_bus *bus)
{
	if (bus->line)
		TG_ATOMIC_ADD(bus->line->refs, 1);
	return bus->line;
}

/* The server's refusal would make libnats close, on each new line again. */
static int tg_check_pattern(const char *pattern)
{
	const int err = tg_bus_check_word(pattern, "subject",
					  tg_bus_last_error());

	if (err || tg_pattern_is_valid(tg_str(pattern)))
		return err;
	return tg_bus_refuse(-EINVAL,
			     "'%s' has an empty token, or > before its end",
			     pattern);
}

static void tg_sub_put(struct tidegate_bus_sub *sub)
{
	if (--sub->refs)
		return;
	tg_inbox_destroy(&sub->inbox);
	free(sub->subject);
	free(sub->queue);
	free(sub);
}

static void tg_sub_deliver(natsConnection *nats, natsSubscription *subscription,
			   natsMsg *message, void *context)
{
	struct tidegate_bus_sub *sub = context;
	struct tidegate_bus *bus = sub->bus;

	if (tg_inbox_put(&sub->inbox, message, bus->options.inbox_max_buffer))
		return;
	natsMsg_Destroy(message);
	TG_ATOMIC_ADD(bus->dropped, 1);
	if (tg_now_ns() < TG_READ_ONCE(sub->quiet_until_ns))
		return;
	TG_WRITE_ONCE(sub->quiet_until_ns, tg_now_ns() + TG_NS_PER_S);
	tg_bus_report(bus, -ENOBUFS,
		      "%s: Inbox_Max_Buffer is full, so messages are dropped",
		      sub->subject);
}

static void tg_sub_deliverer_ended(void *context)
{
	struct tidegate_bus_sub *sub = context;
	struct tidegate_bus *bus = sub->bus;

	pthread_mutex_lock(&bus->lock);
	tg_sub_put(sub);
	bus->deliverers--;
	pthread_cond_broadcast(&bus->changed);
	pthread_mutex_unlock(&bus->lock);
}

static void *tg_sub_handle(void *context)
{
	struct tidegate_bus_sub *sub = context;
	natsMsg *message;

	while ((message = tg_inbox_take(&sub->inbox))) {
		sub->handler(message, sub->context);
		natsMsg_Destroy(message);
	}
	nats_ReleaseThreadMemory();
	tg_sub_deliverer_ended(sub);
	return NULL;
}

/* Takes over the program's reference, if it fails. The caller holds the lock. */
static int tg_sub_begin(struct tidegate_bus_sub *sub)
{
	struct tidegate_bus *bus = sub->bus;
	pthread_t thread;

	tg_inbox_init(&sub->inbox);
	if (tg_thread_start(&thread, tg_sub_handle, sub)) {
		tg_sub_put(sub);
		return -EAGAIN;
	}
	pthread_detach(thread);
	sub->refs++;
	bus->deliverers++;
	tg_list_append(&bus->subs, &sub->link);
	return 0;
}

static int tg_sub_attach(struct tidegate_bus_sub *sub, struct tg_line *line)
{
	const natsStatus status =
		sub->queue ?
			natsConnection_QueueSubscribe(&sub->nats, line->nats,
						      sub->subject, sub->queue,
						      tg_sub_deliver, sub) :
			natsConnection_Subscribe(&sub->nats, line->nats,
						 sub->subject, tg_sub_deliver,
						 sub);

	if (status)
		return tg_nats_result(status, sub->subject);
	/* The inbox has the limit, since it counts what it drops. */
	natsSubscription_SetPendingLimits(sub->nats, -1, -1);
	/* If the line has just closed, no end is told, so the reference stays. */
	sub->refs++;
	if (!natsSubscription_SetOnCompleteCB(sub->nats, tg_sub_deliverer_ended,
					      sub))
		sub->bus->deliverers++;
	return 0;
}

static void tg_sub_detach(struct tidegate_bus_sub *sub)
{
	natsSubscription_Destroy(sub->nats);
	sub->nats = NULL;
}

static void tg_sub_end(struct tidegate_bus_sub *sub)
{
	tg_inbox_close(&sub->inbox);
	tg_sub_detach(sub);
	tg_list_remove(&sub->link);
	tg_sub_put(sub);
}

static struct tidegate_bus_sub *tg_sub_at(struct tg_list *link)
{
	return tg_container_of(link, struct tidegate_bus_sub, link);
}

void tg_bus_detach_subs(struct tidegate_bus *bus)
{
	struct tg_list *link;

	tg_list_for_each(link, &bus->subs)
		tg_sub_detach(tg_sub_at(link));
}

void tg_bus_end_subs(struct tidegate_bus *bus)
{
	struct tg_list *link;

	while ((link = tg_list_pop(&bus->subs)))
		tg_sub_end(tg_sub_at(link));
}

int tidegate_bus_subscribe(struct tidegate_bus *bus, const char *subject,
			   const char *queue, tidegate_bus_handler *handler,
			   void *context, struct tidegate_bus_sub **result)
{
	struct tidegate_bus_sub *sub;
	char *pattern = subject ? tg_str_dup(tg_str(subject)) :
				  tg_bus_unique_subject(bus);
	int err = tg_check_pattern(pattern);

	if (!err && queue)
		err = tg_bus_check_word(queue, "queue", tg_bus_last_error());
	if (!err)
		err = tg_bus_ensure(bus);
	if (err) {
		free(pattern);
		return err;
	}

	sub = tg_zalloc(sizeof(*sub));
	*sub = (struct tidegate_bus_sub){
		.bus = bus,
		.refs = 1,
		.handler = handler,
		.context = context,
		.subject = pattern,
		.queue = queue ? tg_str_dup(tg_str(queue)) : NULL,
	};
	pthread_mutex_lock(&bus->lock);
	err = tg_sub_begin(sub);
	if (!err && result)
		*result = sub;
	/* If this line refuses it, the next will have it. */
	if (!err && bus->line && tg_sub_attach(sub, bus->line))
		tg_line_break(bus->line);
	pthread_mutex_unlock(&bus->lock);
	return err;
}

void tidegate_bus_unsubscribe(struct tidegate_bus_sub *sub)
{
	struct tidegate_bus *bus = sub->bus;

	pthread_mutex_lock(&bus->lock);
	tg_sub_end(sub);
	pthread_mutex_unlock(&bus->lock);
}

static int tg_bus_keep(struct tidegate_bus *bus, const char *subject,
		       struct tg_str data)
{
	const uint64_t most = bus->options.warm_max_buffer;
	const size_t size = sizeof(data.len) + strlen(subject) + 1 + data.len;
	char *at = most && bus->kept.len + size > most ?
			   NULL :
			   tg_buf_reserve(&bus->kept, size);

	if (!at)
		return tg_bus_refuse(
			-ENOBUFS,
			"there is no server, and Warm_Max_Buffer is full");
	at = stpcpy(mempcpy(at, &data.len, sizeof(data.len)), subject);
	if (data.len)
		memcpy(at + 1, data.data, data.len);
	bus->kept.len += size;
	bus->kept_count++;
	return 0;
}

/* A message that this server finds too large is dropped, or none could follow. */
static int tg_bus_send_kept(struct tidegate_bus *bus, struct tg_line *line)
{
	while (bus->kept_sent < bus->kept.len) {
		const char *at = bus->kept.data + bus->kept_sent;
		const char *subject = at + sizeof(size_t);
		const char *data = subject + strlen(subject) + 1;
		natsStatus status;
		size_t len;

		memcpy(&len, at, sizeof(len));
		status = natsConnection_Publish(line->nats, subject, data,
						(int)len);
		if (status == NATS_MAX_PAYLOAD) {
			TG_ATOMIC_ADD(bus->dropped, 1);
			tg_bus_report(
				bus, -E2BIG,
				"%s: a kept message is larger than the server's max_payload",
				subject);
		} else if (status) {
			return tg_nats_result(status, subject);
		}
		bus->kept_count--;
		bus->kept_sent += data + len - at;
	}
	tg_buf_free(&bus->kept);
	bus->kept_sent = 0;
	return 0;
}

int tg_bus_restore(struct tidegate_bus *bus, struct tg_line *line)
{
	struct tg_list *link;

	tg_list_for_each(link, &bus->subs)
		if (tg_sub_attach(tg_sub_at(link), line))
			return -ENOTCONN;
	return tg_bus_send_kept(bus, line);
}

static int tg_bus_prepare(struct tidegate_bus *bus, const char *subject,
			  size_t len)
{
	const int err = tg_bus_check_word(subject, "subject",
					  tg_bus_last_error());

	if (!err && len > INT_MAX)
		return tg_nats_result(NATS_MAX_PAYLOAD, subject);
	return err ? err : tg_bus_ensure(bus);
}

int tidegate_bus_publish(struct tidegate_bus *bus, const char *subject,
			 const void *data, size_t len, unsigned int flags)
{
	struct tg_line *line = NULL, *failed = NULL;
	int err = tg_bus_prepare(bus, subject, len);

	/* It goes round again only for a line that fails under it. */
	for (; !err; failed = line) {
		natsStatus status;

		pthread_mutex_lock(&bus->lock);
		line = NULL;
		if (bus->options.msg_send || flags & TIDEGATE_BUS_ALWAYS) {
			if (bus->line != failed)
				line = tg_bus_get_line(bus);
			if (!line)
				err = tg_bus_keep(bus, subject,
						  (struct tg_str){ data, len });
		}
		pthread_mutex_unlock(&bus->lock);
		if (failed)
			tg_line_put(failed);
		if (!line)
			break;

		status = natsConnection_Publish(line->nats, subject, data,
						(int)len);
		if (!status || status == NATS_MAX_PAYLOAD) {
			tg_line_put(line);
			return tg_nats_result(status, subject);
		}
		tg_line_break(line);
	}
	return err;
}

static int tg_bus_borrow_line(struct tidegate_bus *bus, bool sends,
			      struct tg_line **line)
{
	int err = 0;

	pthread_mutex_lock(&bus->lock);
	if (sends && !bus->options.msg_send)
		err = tg_bus_refuse(-EPERM, "Server_Msg_Send is off");
	else if (!bus->line)
		err = tg_bus_refuse(-ENOTCONN, "there is no server for now");
	else
		*line = tg_bus_get_line(bus);
	pthread_mutex_unlock(&bus->lock);
	return err;
}

int tidegate_bus_request(struct tidegate_bus *bus, const char *subject,
			 const void *data, size_t len, int timeout_ms,
			 natsMsg **reply)
{
	struct tg_line *line = NULL;
	int err = tg_bus_prepare(bus, subject, len);

	if (!err)
		err = tg_bus_borrow_line(bus, true, &line);
	if (err)
		return err;
	err = tg_nats_result(natsConnection_Request(reply, line->nats, subject,
						    data, (int)len, timeout_ms),
			     subject);
	tg_line_put(line);
	return err;
}

int tidegate_bus_flush(struct tidegate_bus *bus, int timeout_ms)
{
	struct tg_line *line = NULL;
	int err = tg_bus_borrow_line(bus, false, &line);

	if (err)
		return err;
	err = tg_nats_result(
		natsConnection_FlushTimeout(line->nats, timeout_ms), "flush");
	tg_line_put(line);
	return err;
}
