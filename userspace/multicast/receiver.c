// SPDX-License-Identifier: MIT
/*
 * From the multicast leg to the channel. Nothing can hold multicast back, so what
 * cannot be passed on is counted, and a notice takes its place among the messages.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "base/log.h"
#include "base/subject.h"
#include "multicast/gms.h"

#define TG_NOTICE_VERSION 1
#define TG_MAX_STREAMS 256
#define TG_CLAIM_TICKS (10 * TG_BEAT_TICKS)
/* By then every sender that was there before the receiver has been heard. */
#define TG_NEWCOMER_TICKS (4 * TG_BEAT_TICKS)
#define TG_UNCOUNTED UINT64_MAX

enum tg_loss {
	TG_LOSS_NETWORK,
	TG_LOSS_SILENCE,
	TG_LOSS_SENDER,
	TG_LOSS_RECEIVER,
	TG_LOSS_BUFFER,
	TG_LOSS_REFUSED,
	TG_LOSS_TAKEOVER,
	TG_LOSSES,
};

static const char *const tg_loss_names[TG_LOSSES] = {
	[TG_LOSS_NETWORK] = "network",	 [TG_LOSS_SILENCE] = "silence",
	[TG_LOSS_SENDER] = "sender",	 [TG_LOSS_RECEIVER] = "receiver",
	[TG_LOSS_BUFFER] = "buffer",	 [TG_LOSS_REFUSED] = "refused",
	[TG_LOSS_TAKEOVER] = "takeover",
};

/* What one sending process multicasts. */
struct tg_stream {
	struct tg_list link; /* the latest heard is last */
	uint32_t id;
	struct tg_unpacker unpacker;
	bool known;	   /* a frame has come, ever */
	bool stopped;	   /* a gap was announced, and no heartbeat followed */
	unsigned int life; /* ticks until it counts as silent */
	struct tg_standing standing;
	bool published;	  /* since the PING below */
	uint64_t receipt; /* the PING that followed its last message or notice */
	bool has_losses;
	uint64_t lost[TG_LOSSES]; /* messages, not yet reported */
};

static struct tg_stream *tg_stream_at(struct tg_list *link)
{
	return tg_container_of(link, struct tg_stream, link);
}

static void tg_stream_free(struct tg_receiver *receiver,
			   struct tg_stream *stream)
{
	tg_list_remove(&stream->link);
	receiver->stream_count--;
	tg_buf_free(&stream->unpacker.queue);
	tg_standing_free(&stream->standing);
	free(stream);
}

/* A silent stream is kept while there is room, so that its return is counted. */
static bool tg_receiver_make_room(struct tg_receiver *receiver)
{
	struct tg_list *link;

	if (receiver->stream_count < TG_MAX_STREAMS)
		return true;
	tg_list_for_each(link, &receiver->streams) {
		struct tg_stream *stream = tg_stream_at(link);

		if (!stream->life && !stream->standing.senior_count) {
			tg_stream_free(receiver, stream);
			receiver->crowded = false;
			return true;
		}
	}
	if (!receiver->crowded)
		tg_log("the group has more than %d senders; the others are ignored",
		       TG_MAX_STREAMS);
	receiver->crowded = true;
	return false;
}

/* Finds or adds it; NULL if there are too many. */
static struct tg_stream *tg_stream_get(struct tg_gms *gms, uint32_t id)
{
	struct tg_receiver *receiver = &gms->receiver;
	struct tg_list *link = receiver->streams.prev;
	struct tg_stream *stream;

	while (link != &receiver->streams && tg_stream_at(link)->id != id)
		link = link->prev;
	if (link != &receiver->streams) {
		stream = tg_stream_at(link);
		tg_list_remove(link);
	} else if (tg_receiver_make_room(receiver)) {
		stream = tg_zalloc(sizeof(*stream));
		stream->id = id;
		tg_standing_init(&stream->standing,
				 gms->config.receive_subjects, gms->leg.stream);
		receiver->stream_count++;
	} else {
		return NULL;
	}
	tg_list_append(&receiver->streams, &stream->link);
	return stream;
}

/* No one misses what precedes the first channel, or what another supplies. */
static void tg_stream_lose(const struct tg_gms *gms, struct tg_stream *stream,
			   enum tg_loss cause, uint64_t count)
{
	if (!count || !gms->receiver.started || stream->standing.covered)
		return;
	if (__builtin_add_overflow(stream->lost[cause], count,
				   &stream->lost[cause]))
		stream->lost[cause] = TG_UNCOUNTED;
	stream->has_losses = true;
}

static void tg_stream_notify(struct tg_gms *gms, const struct tg_stream *stream,
			     enum tg_loss cause)
{
	struct tg_buf notice = { 0 };
	char sender[sizeof("ffffffff")];

	snprintf(sender, sizeof(sender), "%08x", stream->id);
	tg_json_open_object(&notice, NULL);
	tg_json_uint(&notice, "version", TG_NOTICE_VERSION);
	tg_json_string(&notice, "group", gms->config.group);
	tg_json_string(&notice, "sender", sender);
	tg_json_string(&notice, "cause", tg_loss_names[cause]);
	if (stream->lost[cause] == TG_UNCOUNTED)
		tg_json_null(&notice, "messages");
	else
		tg_json_uint(&notice, "messages", stream->lost[cause]);
	tg_json_close_object(&notice);
	tg_gms_publish(gms, "LOSS", tg_buf_str(&notice));
	/* A long outage is many losses in a row, which must not flood the log. */
	if (gms->ticks >= gms->receiver.quiet_until) {
		gms->receiver.quiet_until = gms->ticks + 1000 / TG_TICK_MS;
		tg_log("loss: %s", tg_buf_cstr(&notice));
	}
	tg_buf_free(&notice);
}

static void tg_stream_report(struct tg_gms *gms, struct tg_stream *stream)
{
	if (!stream->has_losses || !gms->ready ||
	    !tg_channel_is_up(&gms->channel))
		return;
	for (enum tg_loss cause = 0; cause < TG_LOSSES; cause++) {
		if (stream->lost[cause])
			tg_stream_notify(gms, stream, cause);
		stream->lost[cause] = 0;
	}
	stream->has_losses = false;
	stream->published = true;
}

/* It stays full until half has gone, or every other message would be a notice. */
static bool tg_receiver_is_full(struct tg_gms *gms)
{
	const uint64_t most = gms->config.max_buffer;
	bool *full = &gms->receiver.overflowing;

	*full = most && tg_channel_is_up(&gms->channel) &&
		tg_conn_unsent(&gms->channel.conn) > (*full ? most / 2 : most);
	return *full;
}

/* Anyone on the network can have written the record. */
static bool tg_stream_wants(const struct tg_stream *stream,
			    const struct tg_record *record)
{
	const struct tg_standing *standing = &stream->standing;

	return !standing->covered && tg_subject_is_valid(record->subject) &&
	       !tg_subject_is_reserved(record->subject) &&
	       tg_patterns_relate(standing->subjects, TG_MATCHES,
				  record->subject) &&
	       !tg_standing_yields(standing, record->subject);
}

static void tg_stream_pass_on(struct tg_gms *gms, struct tg_stream *stream,
			      const struct tg_record *record)
{
	const struct tg_str mark = { gms->receiver.mark,
				     gms->receiver.mark_len };

	if (!gms->ready || !tg_channel_is_up(&gms->channel)) {
		tg_stream_lose(gms, stream, TG_LOSS_RECEIVER, TG_UNCOUNTED);
	} else if (tg_receiver_is_full(gms)) {
		tg_stream_lose(gms, stream, TG_LOSS_BUFFER, 1);
	} else {
		tg_stream_report(gms, stream);
		stream->published = true;
		if (tg_subject_is_reserved(record->reply) ||
		    !tg_channel_publish(&gms->channel, record, mark))
			tg_stream_lose(gms, stream, TG_LOSS_REFUSED, 1);
	}
}

void tg_receiver_take(struct tg_leg *leg, uint32_t id, struct tg_str frame)
{
	struct tg_gms *gms = tg_container_of(leg, struct tg_gms, leg);
	struct tg_stream *stream = tg_stream_get(gms, id);
	const int64_t lost =
		stream ? tg_unpacker_feed(&stream->unpacker, frame) : -1;
	struct tg_record record;

	if (lost < 0)
		return;
	if (!stream->life)
		tg_log("hearing sender %08x", id);
	stream->life = gms->config.timeout_ns / TG_NS_PER_MS / TG_TICK_MS;
	if (stream->known || gms->receiver.ticks > TG_NEWCOMER_TICKS)
		tg_stream_lose(gms, stream, TG_LOSS_NETWORK, lost);
	stream->known = true;
	stream->stopped = false;

	while (tg_unpacker_next(&stream->unpacker, &record)) {
		stream->stopped = !record.subject.len;
		if (stream->stopped)
			tg_stream_lose(gms, stream, TG_LOSS_SENDER,
				       TG_UNCOUNTED);
		else if (tg_stream_wants(stream, &record))
			tg_stream_pass_on(gms, stream, &record);
	}
}

void tg_receiver_hear(struct tg_gms *gms, const struct tg_claim *claim)
{
	struct tg_stream *stream = tg_stream_get(gms, claim->stream);
	bool covered;

	if (!stream)
		return;
	if (!gms->ready || !stream->life)
		tg_standing_fall_behind(&stream->standing, claim);
	covered = stream->standing.covered;
	if (tg_standing_hear(&stream->standing, claim, TG_CLAIM_TICKS) &&
	    !covered)
		tg_log("standing by for sender %08x, %s of whose messages reach this server through %s",
		       stream->id, stream->standing.covered ? "all" : "some",
		       claim->rank == TG_SENDER_RANK ? "the bus" :
						       "another receiver");
}

static void tg_stream_tick(struct tg_gms *gms, struct tg_stream *stream)
{
	const bool connected = gms->ready && tg_channel_is_up(&gms->channel);
	struct tg_standing *standing = &stream->standing;

	/* While the channel is not read, neither are claims. */
	if (!(connected && gms->channel.conn.paused) &&
	    tg_standing_tick(standing) && !standing->covered && stream->life &&
	    !stream->stopped) {
		tg_log("taking over for sender %08x", stream->id);
		tg_stream_lose(gms, stream, TG_LOSS_TAKEOVER, TG_UNCOUNTED);
	}
	if (stream->life && !--stream->life && !stream->stopped)
		tg_stream_lose(gms, stream, TG_LOSS_SILENCE, TG_UNCOUNTED);

	if (!tg_receiver_is_full(gms))
		tg_stream_report(gms, stream);
	if (!connected)
		return;
	if (stream->life && gms->ticks % TG_BEAT_TICKS == 0)
		tg_gms_claim(gms,
			     &(struct tg_claim){ stream->id, standing->rank,
						 standing->subjects });
	if (!stream->life && stream->published) {
		stream->receipt = tg_channel_ping(&gms->channel);
		stream->published = false;
	}
}

void tg_receiver_tick(struct tg_gms *gms)
{
	struct tg_list *link;

	gms->receiver.ticks += gms->receiver.started;
	tg_list_for_each(link, &gms->receiver.streams)
		tg_stream_tick(gms, tg_stream_at(link));
}

void tg_receiver_interrupt(struct tg_gms *gms)
{
	struct tg_list *link;

	tg_list_for_each(link, &gms->receiver.streams) {
		struct tg_stream *stream = tg_stream_at(link);

		/* A sender that is gone may have messages on their way still. */
		if (stream->life || stream->published ||
		    stream->receipt > gms->channel.answered)
			tg_stream_lose(gms, stream, TG_LOSS_RECEIVER,
				       TG_UNCOUNTED);
		tg_stream_report(gms, stream);
	}
}

void tg_receiver_init(struct tg_gms *gms)
{
	struct tg_receiver *receiver = &gms->receiver;

	tg_list_init(&receiver->streams);
	receiver->mark_len = snprintf(receiver->mark, sizeof(receiver->mark),
				      TG_MARK " %s\r\n", gms->config.group);
}

void tg_receiver_free(struct tg_gms *gms)
{
	struct tg_list *link;

	while ((link = tg_list_pop(&gms->receiver.streams)))
		tg_stream_free(&gms->receiver, tg_stream_at(link));
}
