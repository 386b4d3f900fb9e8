/* SPDX-License-Identifier: MIT */
/*
 * A server of the NATS client protocol. It has one thread, since a message
 * costs less than handing it to another would; that also keeps each
 * publisher's order without a lock.
 */
#ifndef TG_BUS_H
#define TG_BUS_H

#include "base/number.h"
#include "daemon/auth/gate.h"
#include "daemon/bus/config.h"
#include "daemon/bus/index.h"
#include "daemon/bus/outbox.h"
#include "daemon/net/listener.h"
#include "daemon/net/timeout.h"
#include "daemon/net/tls.h"

/* Why a connection ended. */
enum tg_parting {
	TG_PARTING_CLOSED, /* by the peer, or as the server stops */
	TG_PARTING_PROTOCOL,
	TG_PARTING_UNAUTHORIZED,
	TG_PARTING_REVOKED,
	TG_PARTING_RECONFIGURED,
	TG_PARTING_SERVER_FAULT,
	TG_PARTING_CONNECT_TIMEOUT,
	TG_PARTING_KEEP_ALIVE_TIMEOUT,
	TG_PARTING_WRITE_TIMEOUT,
	TG_PARTING_CLIENT_MAX_BUFFER,
	TG_PARTING_MAX_BUFFERS,
	TG_PARTING_MAX_SUBSCRIPTION_MEMORY,
	TG_PARTING_RETENTION,
	TG_PARTING_STANDBY, /* another server has the uplink */
	TG_PARTINGS,
};

/* Messages, and the bytes of their bodies. */
struct tg_volume {
	uint64_t messages;
	uint64_t bytes;
};

struct tg_traffic {
	struct tg_volume in;
	struct tg_volume out;
};

/* Other threads read these. */
struct tg_bus_stats {
	struct tg_traffic traffic;
	uint64_t subscriptions;
	uint64_t subscription_bytes;
	uint64_t input_bytes; /* received, and not yet obeyed */
	uint64_t pauses;
	uint64_t denied;
	uint64_t partings[TG_PARTINGS]; /* of clients */
	uint64_t links_lost;
	uint64_t gaps; /* in the frames from other servers */
	uint64_t kept_from_hub;
};

/* How the line of the latest message ended, which the next may use again. */
struct tg_sizes {
	size_t header_size;
	size_t size;
	size_t len;
	char text[2 * TG_NUMBER_ROOM];
};

/* A space of subjects. It lasts as long as the bus. */
struct tg_project {
	struct tg_list link;
	struct tg_index index;
	struct tg_traffic traffic;
	uint64_t peers;
	char name[TG_MAX_BUS_NAME + 1];
};

struct tg_bus {
	/* Set by its owner, before tg_bus_listen(). */
	const struct tg_bus_config *config;
	struct tg_tls *tls; /* NULL: plain */
	struct tg_tls *link_tls;
	struct tg_listener listener;

	struct tg_listener link_listener;
	struct tg_acceptor link_acceptor;
	struct tg_listener local_listener; /* in the state folder, for the CLI */
	struct tg_acceptor acceptor;
	struct tg_acceptor local_acceptor;
	const struct tg_datapath *datapath;
	struct tidegate *kernel; /* NULL without a data path */
	struct tg_bus_config *reloaded;
	char id[33];
	char short_id[9];
	uint64_t started_ms;
	uint64_t epoch_ms; /* the wall clock, less the monotonic one */
	pthread_t thread;
	bool stopping;

	struct tg_list peers;
	struct tg_hash peers_by_id;
	uint64_t last_id;
	struct tg_list projects;
	struct tg_hash subs_by_sid;
	uint64_t turns;
	struct tg_mesh *mesh;
	struct tg_uplink *uplink;

	struct tg_store store;
	struct tg_sizes sizes[2]; /* without headers, and with them */
	uint64_t lagging;	  /* peers, claims and windows */
	struct tg_list paused;	  /* publishers */
	uv_timer_t next_turn;

	struct tg_gate gate;
	struct tg_list passes;
	struct tg_hash passes_by_proof;
	uint64_t catalog_generation; /* that the passes were checked for */
	struct tg_pass *anonymous;
	struct tg_pass *local;
	struct tg_bus_role local_role;

	struct tg_timeouts connecting[TG_LIMITS_KINDS];
	struct tg_timeouts listening[TG_LIMITS_KINDS];
	struct tg_timeouts lingering;
	struct tg_timeouts vigils;
	uv_timer_t tick;
	unsigned int ticks;

	struct tg_index watchers;
	struct tg_buf news; /* for them: a subject, then JSON, a line each */
	struct tg_deferred announce;
	uv_timer_t bulletin;

	pthread_mutex_t routes_lock;
	struct tg_buf routes; /* their report, for other threads */

	struct tg_bus_stats stats;
	struct tg_loop loop;
};

/* False with "listen = off". The other calls then do nothing. */
static inline bool tg_bus_is_on(const struct tg_bus *bus)
{
	return bus->listener.addresses.count;
}

/* Binds its ports, which may need privilege. */
tg_must_check int tg_bus_listen(struct tg_bus *bus, struct tg_error *error);

/* Starts its thread. Call it in the state folder, once privilege is dropped. */
tg_must_check int tg_bus_start(struct tg_bus *bus, struct tg_verifier *verifier,
			       struct tg_datapath *datapath,
			       struct tg_error *error);

/* All of that but the thread, for a caller that turns the loop itself. */
tg_must_check int tg_bus_prepare(struct tg_bus *bus,
				 struct tg_verifier *verifier,
				 struct tg_datapath *datapath,
				 struct tg_error *error);

/* Takes over what config holds. The caller still frees it as usual. */
void tg_bus_reload(struct tg_bus *bus, struct tg_bus_config *config);

/* Closes those of its connections that the kernel found idle. */
void tg_bus_expire(struct tg_bus *bus, const uint64_t *cookies,
		   unsigned int count);

void tg_bus_stop(struct tg_bus *bus);

/* After tg_bus_stop(): waits for its thread. */
void tg_bus_join(struct tg_bus *bus);

/* Once no thread of the verifier is left either. */
void tg_bus_close(struct tg_bus *bus);

/* Adds its counters, as "bus", to an open JSON object. Any thread may call it. */
void tg_bus_stats(const struct tg_bus *bus, struct tg_buf *out);

/* Likewise adds its routes, as of a second ago, to an open JSON array. */
void tg_bus_routes(struct tg_bus *bus, struct tg_buf *out);

#endif /* TG_BUS_H */
