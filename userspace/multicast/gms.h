/* SPDX-License-Identifier: MIT */
/*
 * One gateway of one group.
 *
 *	server --channel--> sender --leg--> receiver --channel--> server
 *
 * If the two servers are linked, the bus itself carries the messages, and
 * multicast must add neither a copy nor a loop. So whoever could supply a bus with
 * a stream's messages keeps publishing a claim there, as standing.h describes.
 * Whatever a receiver republishes has a mark, which no sender takes.
 */
#ifndef TG_GMS_H
#define TG_GMS_H

#include "multicast/channel.h"
#include "multicast/leg.h"
#include "multicast/limit.h"
#include "multicast/standing.h"

/* Waits are counted in ticks, so that they stand still while the process does. */
#define TG_TICK_MS 100
#define TG_BEAT_TICKS 5 /* between heartbeats, and between claims */
/* After connecting: long enough to hear each claim twice, and to be heard. */
#define TG_SETTLE_TICKS (2 * TG_BEAT_TICKS + 1)

#define TG_MARK "Tidegate-Multicast:"

/* What a subscription is for. */
enum tg_gms_sid {
	TG_SID_DATA = 'd',
	TG_SID_CLAIM = 'c',
	TG_SID_RATE = 'r',
};

struct tg_sender {
	struct tg_packer packer;
	bool beat_due;
};

struct tg_receiver {
	struct tg_list streams;
	unsigned int stream_count;
	uint64_t ticks;	      /* since the channel was first ready */
	uint64_t quiet_until; /* the tick at which a loss is logged again */
	bool started;
	bool overflowing;
	bool crowded; /* a stream was turned away, and the log says so */
	char mark[sizeof(TG_MARK " \r\n") + TG_MAX_BUS_NAME];
	size_t mark_len;
};

struct tg_gms {
	struct tg_gms_config config;
	struct tg_limit limit;
	struct tg_channel channel;
	struct tg_leg leg;
	struct tg_sender sender;
	struct tg_receiver receiver;

	uv_timer_t timer;
	uint64_t ticks;
	unsigned int settling; /* ticks that are left */
	bool ready;	       /* messages pass */
	unsigned int stopping; /* ticks since it was told to */
	unsigned int lingered; /* of those, with all sent */
	struct tg_loop loop;
};

/* gms.c. Does all that needs privilege; nothing is read until the loop runs. */
tg_must_check int tg_gms_open(struct tg_gms *gms, uid_t owner,
			      struct tg_error *error);

/* Sends what is left, within seconds, and then ends the loop. */
void tg_gms_stop(struct tg_gms *gms);
void tg_gms_close(struct tg_gms *gms);

/* The subject _GMS.GROUP.topic */
struct tg_gms_subject {
	char text[TG_MAX_BUS_NAME + 32];
};

struct tg_gms_subject tg_gms_subject(const struct tg_gms *gms,
				     const char *topic);
void tg_gms_publish(struct tg_gms *gms, const char *topic, struct tg_str text);
void tg_gms_claim(struct tg_gms *gms, const struct tg_claim *claim);

/* sender.c */
void tg_sender_subscribe(struct tg_gms *gms);
void tg_sender_take(struct tg_gms *gms, const struct tg_record *record);
size_t tg_sender_fill(struct tg_leg *leg, char frame[TG_FRAME_SIZE]);
void tg_sender_beat(struct tg_gms *gms);
/* Tells the receivers that messages are missed from here on. */
void tg_sender_interrupt(struct tg_gms *gms);

/* receiver.c */
void tg_receiver_init(struct tg_gms *gms);
void tg_receiver_take(struct tg_leg *leg, uint32_t id, struct tg_str frame);
void tg_receiver_hear(struct tg_gms *gms, const struct tg_claim *claim);
void tg_receiver_tick(struct tg_gms *gms);
/* Tells the subscribers the same, now or when there is a channel again. */
void tg_receiver_interrupt(struct tg_gms *gms);
void tg_receiver_free(struct tg_gms *gms);

#endif /* TG_GMS_H */
