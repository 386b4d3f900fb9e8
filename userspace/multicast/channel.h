/* SPDX-License-Identifier: MIT */
#ifndef TG_CHANNEL_H
#define TG_CHANNEL_H

#include "daemon/bus/dial.h"
#include "daemon/net/conn.h"
#include "libtidegate-bus/names.h"
#include "multicast/frame.h"
#include "multicast/login.h"

struct tg_channel;

struct tg_channel_ops {
	/* A server has admitted it. A failure drops the connection. */
	int (*opened)(struct tg_channel *channel, struct tg_error *error);
	/* sid is what tg_channel_subscribe() was given. */
	void (*message)(struct tg_channel *channel, char sid,
			const struct tg_record *record);
	/* The server has obeyed all that preceded tg_channel_sync(). */
	void (*synced)(struct tg_channel *channel);
	void (*closed)(struct tg_channel *channel);
};

enum tg_channel_state {
	TG_CHANNEL_DOWN,
	TG_CHANNEL_DIALING,
	TG_CHANNEL_LOGGING_IN, /* there is a conn from here on */
	TG_CHANNEL_UP,
};

/*
 * The group channel: a NATS client that keeps itself connected. libnats would
 * not do, as it drops what its user cannot take instead of ceasing to read.
 */
struct tg_channel {
	const struct tg_channel_ops *ops;
	const struct tg_gms_config *config;
	SSL_CTX *keys;
	enum tg_channel_state state;
	struct tg_server_names names;
	unsigned int tried; /* of the names, in this pass */
	struct tg_endpoint server;
	struct tg_dial dial;
	uint64_t max_payload;
	struct tg_conn conn;
	struct tg_error cause;	/* of the connection's end */
	struct tg_error logged; /* the latest complaint, which is not repeated */
	unsigned int subscriptions;
	uint64_t pings;	   /* ever */
	uint64_t answered; /* the latest of them; or, after a loss, given up */
	uint64_t sync_ping;
	bool synced; /* ever, on this connection */
	bool ending;

	uint64_t heard_ms;
	uint64_t refused_ms;
	uint64_t delivered;   /* bytes, at the last tick */
	uint64_t progress_ms; /* when that last grew, or nothing waited */
	uint64_t probe_end; /* what delivered will be once the PING is there */
	uint64_t probe_ms;  /* since when its answer is due; 0: no probe */
};

/* Reads the keys. It connects at the first tick. */
tg_must_check int tg_channel_init(struct tg_channel *channel,
				  struct tg_loop *loop,
				  const struct tg_gms_config *config,
				  const struct tg_channel_ops *ops,
				  struct tg_error *error);

/* Connects and probes, when that is due. */
void tg_channel_tick(struct tg_channel *channel);

static inline bool tg_channel_is_up(const struct tg_channel *channel)
{
	return channel->state == TG_CHANNEL_UP && !channel->conn.closing &&
	       !channel->ending;
}

/* The channel has to be up for all that follows. */

/* queue may be empty. */
void tg_channel_subscribe(struct tg_channel *channel, struct tg_str pattern,
			  const char *queue, char sid);

/* Returns what channel->answered is once the server has obeyed all so far. */
uint64_t tg_channel_ping(struct tg_channel *channel);

void tg_channel_sync(struct tg_channel *channel);

/*
 * Publishes the record, with header as one more line of its headers unless that
 * is empty. Returns false, having sent nothing, if the server would not take it.
 */
bool tg_channel_publish(struct tg_channel *channel,
			const struct tg_record *record, struct tg_str header);

/* Closes it, and connects again. */
void tg_channel_drop(struct tg_channel *channel, const char *cause);

/* In any state: sends what is left, and closes. No tick may follow. */
void tg_channel_end(struct tg_channel *channel);

#endif /* TG_CHANNEL_H */
