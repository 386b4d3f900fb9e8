// SPDX-License-Identifier: MIT
/* From the channel to the multicast leg. */
#include <stdio.h>

#include "multicast/gms.h"

/* Past this the channel is not read, and the server's back-pressure takes over. */
#define TG_MAX_BACKLOG ((size_t)128 * 1024)

/* In a sorted queue group, a second sender on the same bus is a standby. */
void tg_sender_subscribe(struct tg_gms *gms)
{
	struct tg_str rest = tg_str(gms->config.send_subjects), pattern;
	char queue[TG_MAX_BUS_NAME + 16];

	snprintf(queue, sizeof(queue), "sorted:gms-%s", gms->config.group);
	while ((pattern = tg_str_word(&rest)).len)
		tg_channel_subscribe(&gms->channel, pattern, queue,
				     TG_SID_DATA);
}

static bool tg_record_is_marked(const struct tg_record *record)
{
	const struct tg_str mark = TG_STR("\n" TG_MARK);

	return memmem(record->body.data, record->header_size, mark.data,
		      mark.len);
}

void tg_sender_take(struct tg_gms *gms, const struct tg_record *record)
{
	struct tg_packer *packer = &gms->sender.packer;

	if (tg_subject_is_reserved(record->subject) ||
	    tg_record_is_marked(record))
		return;
	if (!tg_packer_add(packer, record))
		tg_channel_drop(&gms->channel, "out of memory");
	else if (tg_packer_backlog(packer) > TG_MAX_BACKLOG)
		tg_conn_pause(&gms->channel.conn);
	tg_leg_wake(&gms->leg);
}

size_t tg_sender_fill(struct tg_leg *leg, char frame[TG_FRAME_SIZE])
{
	struct tg_gms *gms = tg_container_of(leg, struct tg_gms, leg);
	const size_t backlog = tg_packer_backlog(&gms->sender.packer);
	struct tg_conn *conn = &gms->channel.conn;

	if (conn->paused && backlog < TG_MAX_BACKLOG / 2 &&
	    tg_channel_is_up(&gms->channel)) {
		tg_conn_resume(conn);
		tg_conn_flush(conn);
	}
	if (!backlog && !gms->sender.beat_due)
		return 0;
	gms->sender.beat_due = false;
	return tg_packer_cut(&gms->sender.packer, frame);
}

void tg_sender_beat(struct tg_gms *gms)
{
	if (!gms->leg.sends)
		return;
	gms->sender.beat_due = true;
	tg_leg_wake(&gms->leg);
	tg_gms_claim(gms, &(struct tg_claim){ gms->leg.stream, TG_SENDER_RANK,
					      ">" });
}

void tg_sender_interrupt(struct tg_gms *gms)
{
	static const struct tg_record gap;

	if (gms->leg.sends && tg_packer_add(&gms->sender.packer, &gap))
		tg_leg_wake(&gms->leg);
}
