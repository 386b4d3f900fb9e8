// SPDX-License-Identifier: MIT
/* Joins the channel to the sender and the receiver, and keeps their time. */
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "daemon/bus/rate_request.h"
#include "multicast/gms.h"

#define TG_CLAIM_VERSION "1 "
/* A sender that stops stays for repairs of its last frames. */
#define TG_LINGER_TICKS 10
#define TG_MAX_STOP_TICKS 50

static struct tg_gms *tg_gms_at(struct tg_channel *channel)
{
	return tg_container_of(channel, struct tg_gms, channel);
}

struct tg_gms_subject tg_gms_subject(const struct tg_gms *gms,
				     const char *topic)
{
	struct tg_gms_subject subject;

	snprintf(subject.text, sizeof(subject.text), TG_GMS_PREFIX "%s.%s",
		 gms->config.group, topic);
	return subject;
}

void tg_gms_publish(struct tg_gms *gms, const char *topic, struct tg_str text)
{
	const struct tg_gms_subject subject = tg_gms_subject(gms, topic);
	const struct tg_record record = { tg_str(subject.text), .body = text };

	if (tg_channel_is_up(&gms->channel) &&
	    !tg_channel_publish(&gms->channel, &record, TG_STR("")))
		tg_channel_drop(&gms->channel,
				"its max_payload is too small for a gateway");
}

/* VERSION STREAM RANK SUBJECTS, with the numbers in hexadecimal */
void tg_gms_claim(struct tg_gms *gms, const struct tg_claim *claim)
{
	struct tg_buf text = { 0 };

	tg_buf_printf(&text, TG_CLAIM_VERSION "%08x %016jx %s", claim->stream,
		      (uintmax_t)claim->rank, claim->subjects);
	tg_gms_publish(gms, "CLAIM", tg_buf_str(&text));
	tg_buf_free(&text);
}

static void tg_gms_hear_claim(struct tg_gms *gms, struct tg_str body)
{
	struct tg_claim claim;
	struct tg_error error;
	char *text, *at;

	if (!tg_str_skip(&body, TG_STR(TG_CLAIM_VERSION)))
		return;
	text = tg_str_dup(body);
	claim.stream = strtoul(text, &at, 16);
	claim.rank = strtoull(at, &at, 16);
	claim.subjects = at;
	if (*at == ' ' && !tg_patterns_check(at, &error))
		tg_receiver_hear(gms, &claim);
	free(text);
}

static void tg_gms_set_rate(struct tg_gms *gms, struct tg_str request)
{
	struct tg_error error;

	if (tg_limit_override(&gms->limit, gms->channel.conn.fd, request,
			      &error))
		tg_log("cannot change the channel's bucket: %s", error.text);
	else
		tg_log("the channel's bucket was changed");
}

static void tg_gms_message(struct tg_channel *channel, char sid,
			   const struct tg_record *record)
{
	struct tg_gms *gms = tg_gms_at(channel);

	if (sid == TG_SID_DATA)
		tg_sender_take(gms, record);
	else if (sid == TG_SID_CLAIM)
		tg_gms_hear_claim(gms, record->body);
	else if (sid == TG_SID_RATE)
		tg_gms_set_rate(gms, record->body);
}

static int tg_gms_opened(struct tg_channel *channel, struct tg_error *error)
{
	struct tg_gms *gms = tg_gms_at(channel);
	char orders[sizeof(TG_GATEWAY_RATE_PREFIX) + TG_MAX_BUS_NAME];
	const int err = tg_limit_enrol(&gms->limit, channel->conn.fd, error);

	if (err)
		return err;
	stpcpy(stpcpy(orders, TG_GATEWAY_RATE_PREFIX), gms->config.group);
	if (tg_limit_exists(&gms->limit))
		tg_channel_subscribe(channel, tg_str(orders), "", TG_SID_RATE);
	if (gms->config.receive_subjects[0])
		tg_channel_subscribe(channel,
				     tg_str(tg_gms_subject(gms, "CLAIM").text),
				     "", TG_SID_CLAIM);
	/* It claims nothing, but shows at once whether the role allows claims. */
	tg_gms_publish(gms, "CLAIM", TG_STR(""));
	gms->settling = TG_SETTLE_TICKS;
	return 0;
}

static void tg_gms_synced(struct tg_channel *channel)
{
	struct tg_gms *gms = tg_gms_at(channel);

	gms->ready = true;
	gms->receiver.started = true;
	tg_log("ready: group %s, as %08x, between %s and %s", gms->config.group,
	       gms->leg.stream, channel->server.text, gms->config.address_text);
}

static void tg_gms_interrupt(struct tg_gms *gms)
{
	if (gms->ready) {
		tg_sender_interrupt(gms);
		tg_receiver_interrupt(gms);
	}
	gms->ready = false;
	gms->settling = 0;
}

static void tg_gms_closed(struct tg_channel *channel)
{
	tg_gms_interrupt(tg_gms_at(channel));
}

static const struct tg_channel_ops tg_gms_channel_ops = {
	.opened = tg_gms_opened,
	.message = tg_gms_message,
	.synced = tg_gms_synced,
	.closed = tg_gms_closed,
};

static void tg_gms_wind_down(struct tg_gms *gms)
{
	const bool up = gms->channel.state == TG_CHANNEL_UP;

	if (!up && !tg_packer_backlog(&gms->sender.packer))
		gms->lingered++;
	if (gms->lingered <= (gms->leg.sends ? TG_LINGER_TICKS : 0) &&
	    gms->stopping++ < TG_MAX_STOP_TICKS)
		return;
	if (up)
		tg_conn_close(&gms->channel.conn);
	uv_timer_stop(&gms->timer);
	tg_loop_release(&gms->loop);
}

static void tg_gms_tick(uv_timer_t *timer)
{
	struct tg_gms *gms = tg_container_of(timer, struct tg_gms, timer);

	if (gms->stopping) {
		tg_gms_wind_down(gms);
		return;
	}
	tg_channel_tick(&gms->channel);
	if (gms->settling && tg_channel_is_up(&gms->channel) &&
	    !--gms->settling) {
		tg_sender_subscribe(gms);
		tg_channel_sync(&gms->channel);
	}
	if (gms->ticks % TG_BEAT_TICKS == 0)
		tg_sender_beat(gms);
	tg_receiver_tick(gms);
	gms->ticks++;
}

int tg_gms_open(struct tg_gms *gms, uid_t owner, struct tg_error *error)
{
	int err = tg_loop_init(&gms->loop, 0, error);

	tg_receiver_init(gms);
	gms->leg.received = tg_receiver_take;
	gms->leg.fill = tg_sender_fill;
	if (!err)
		err = tg_channel_init(&gms->channel, &gms->loop, &gms->config,
				      &tg_gms_channel_ops, error);
	if (!err)
		err = tg_leg_open(&gms->leg, &gms->loop, &gms->config, error);
	if (!err)
		err = tg_limit_open(&gms->limit, &gms->config, owner, error);
	if (err)
		return err;
	uv_timer_init(&gms->loop.uv, &gms->timer);
	uv_timer_start(&gms->timer, tg_gms_tick, 0, TG_TICK_MS);
	return 0;
}

void tg_gms_stop(struct tg_gms *gms)
{
	if (gms->stopping)
		return;
	gms->stopping = 1;
	tg_gms_interrupt(gms);
	tg_channel_end(&gms->channel);
}

void tg_gms_close(struct tg_gms *gms)
{
	tg_loop_destroy(&gms->loop);
	tg_leg_close(&gms->leg);
	tg_datapath_close(&gms->limit.datapath);
	SSL_CTX_free(gms->channel.keys);
	tg_buf_free(&gms->sender.packer.queue);
	tg_receiver_free(gms);
}
