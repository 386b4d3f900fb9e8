/* SPDX-License-Identifier: MIT */
/* What the files of this folder share. All of it is for the bus's thread. */
#ifndef TG_BUS_PEER_H
#define TG_BUS_PEER_H

#include "daemon/bus/bus.h"
#include "daemon/bus/protocol.h"
#include "daemon/bus/words.h"
#include "daemon/net/conn.h"

/* Clients choose features by it: this one added headers and status 503. */
#define TG_NATS_VERSION "2.2.0"

/* Subjects under this are the server's own, and belong to no project. */
#define TG_SYSTEM_PREFIX "$TG."

/* One proof of identity, which all the peers that gave it share. */
struct tg_pass {
	struct tg_identity identity; /* anonymous clients have no name */
	const struct tg_bus_role *role;
	bool valid; /* at the latest check that came to a verdict */

	struct tg_bus *bus;
	struct tg_list link;
	struct tg_hash_link by_proof;
	size_t refs;
	struct tg_login login;
	bool checking;
	uint64_t generation; /* of the catalog, as the check began */
	struct tg_list peers;
	struct tg_list waiting; /* those of them that wait for the check */
	enum tg_proof_kind kind;
	size_t proof_len;
	char proof[];
};

/* A recipient that a publisher reached lately, and that kept up at the time. */
struct tg_audience {
	uint64_t id; /* a peer's, or the key of a claim */
	uint32_t when_ms;
	uint32_t credit;
};

enum tg_peer_kind {
	TG_PEER_CLIENT,
	TG_PEER_LINK, /* it is in a tg_link, and in no project */
	TG_PEER_HUB,
};

/* A connection. Its size is most of what an idle client costs. */
struct tg_peer {
	struct tg_conn conn;

	/* What a delivery touches. */
	struct tg_bus *bus;
	struct tg_outbox outbox;
	struct tg_traffic traffic;
	bool lagging : 1; /* its outbox is past the lag of its limits */
	bool stalled : 1; /* it took nothing for client_drain_timeout */
	bool headers : 1;
	bool echo : 1;
	bool verbose : 1;
	bool pedantic : 1;
	bool no_responders : 1;
	bool local : 1;
	bool observer : 1; /* the CLI as it monitors, which is not reported */
	bool admitted : 1;
	bool behind : 1;     /* a subscription of its may be */
	bool takes_info : 1; /* it asked to be told of other servers */
	bool settled : 1;  /* it has had a PONG, so INFO will not confuse it */
	bool outdated : 1; /* the list of servers has changed since its INFO */
	uint8_t kind;	   /* enum tg_peer_kind */
	uint8_t parting;   /* enum tg_parting */

	uint64_t sub_bytes;
	uint32_t sub_count;
	uint32_t input_bytes;		/* that it has the connection keep */
	struct tg_audience audience[2]; /* latest first */
	struct tg_project *project;	/* NULL until it is admitted */
	struct tg_pass *pass;
	char *name; /* may be NULL */
	uint64_t since_ms;
	struct tg_list subs;
	struct tg_list link;
	struct tg_list in_pass;
	struct tg_list waiting; /* on its pass, or as a paused publisher */
	struct tg_hash_link by_id;
	struct tg_timeout timeout;
	struct tg_vigil *vigil; /* while it has a backlog or is probed */
};

struct tg_message {
	struct tg_peer *from;	    /* NULL: the server */
	const struct tg_peer *only; /* NULL: for every subscriber */
	struct tg_str subject;
	struct tg_str reply;
	struct tg_str body;	     /* headers, payload and CRLF */
	struct tg_body *shared;	     /* route.c's copy of a large body */
	const struct tg_str *groups; /* to serve, a space apart; NULL: all */
	uint32_t header_size;
	bool relayed; /* by another server, so it goes to no more */
	bool from_hub;
};

#define tg_for_each_peer(peer, bus)                                            \
	for ((peer) =                                                          \
		     tg_container_of((bus)->peers.next, struct tg_peer, link); \
	     &(peer)->link != &(bus)->peers;                                   \
	     (peer) =                                                          \
		     tg_container_of((peer)->link.next, struct tg_peer, link))

static inline uint64_t tg_peer_id(const struct tg_peer *peer)
{
	return peer->by_id.hash;
}

/*
 * A peer that leaves stays in every table until the end of the turn at least,
 * so it may be ended in mid fan-out, or in a walk over all peers.
 */
static inline bool tg_peer_is_leaving(const struct tg_peer *peer)
{
	return peer->conn.closing || peer->conn.finishing;
}

static inline const char *tg_peer_name(const struct tg_peer *peer)
{
	return peer->name ? peer->name : "";
}

/* Of an admitted peer. */
static inline enum tg_bus_class tg_peer_class(const struct tg_peer *peer)
{
	if (peer->kind != TG_PEER_CLIENT)
		return TG_CLASS_SERVER;
	return peer->pass->role->group[0] ? TG_CLASS_GROUP : TG_CLASS_CLIENT;
}

static inline enum tg_limits_kind
tg_peer_limits_kind(const struct tg_peer *peer)
{
	return peer->kind == TG_PEER_CLIENT ? TG_LIMITS_CLIENT :
					      TG_LIMITS_SERVER;
}

static inline const struct tg_limits *tg_peer_limits(const struct tg_peer *peer)
{
	return &peer->bus->config->limits[tg_peer_limits_kind(peer)];
}

/* On the wall clock, so that servers can compare. */
static inline uint64_t tg_peer_joined_ms(const struct tg_peer *peer)
{
	return peer->bus->epoch_ms + peer->since_ms;
}

/* A limit of 0 is none. */
static inline bool tg_has_passed(uint64_t since_ms, uint64_t now_ms,
				 uint64_t limit_ns)
{
	return limit_ns && (now_ms - since_ms) * TG_NS_PER_MS >= limit_ns;
}

static inline bool tg_is_system_subject(struct tg_str subject)
{
	return subject.len >= strlen(TG_SYSTEM_PREFIX) &&
	       memcmp(subject.data, TG_SYSTEM_PREFIX,
		      strlen(TG_SYSTEM_PREFIX)) == 0;
}

static inline const char *tg_bus_name(const struct tg_bus *bus)
{
	return bus->config->name[0] ? bus->config->name : bus->short_id;
}

/* bus.c */
struct tg_project *tg_project_find(struct tg_bus *bus, struct tg_str name);

/* name has at most TG_MAX_BUS_NAME bytes. */
struct tg_project *tg_project_ensure(struct tg_bus *bus, struct tg_str name);

/* peer.c */
extern const char *const tg_parting_names[TG_PARTINGS];

struct tg_parting_text {
	char text[32];
};

/* Why it left, in the words of the options for its kind. */
struct tg_parting_text tg_peer_parting(const struct tg_peer *peer);

/* peer is from tg_zalloc(), and is freed when it closes. Takes over fd, even if it fails. */
tg_must_check int tg_peer_open(struct tg_peer *peer, struct tg_bus *bus,
			       enum tg_peer_kind kind, int fd,
			       struct tg_tls *tls);
void tg_peer_accept(struct tg_bus *bus, int fd, bool local);
struct tg_peer *tg_peer_find(const struct tg_bus *bus, uint64_t id);
struct tg_address_text tg_peer_address(const struct tg_peer *peer);

/* A paused peer is not offered its input, so no one else has counted it. */
void tg_peer_count_input(struct tg_peer *peer);

/* Sends INFO again, if the servers have changed and the client can take it. */
void tg_client_inform(struct tg_peer *peer);
void tg_clients_inform(struct tg_bus *bus);

/*
 * Finds the first line of a server's input, and returns its length with its end;
 * 0 if it is not whole. One that is longer than most has the peer cut.
 */
size_t tg_peer_cut_line(struct tg_peer *peer, struct tg_str input, size_t most,
			struct tg_str *line);

/* Sends -ERR. Clients act on its words, so they must be nats-server's. */
void tg_peer_error(struct tg_peer *peer, const char *format, ...)
	tg_printf(2, 3);

/* Sends what waits, then error unless that is NULL, and closes. */
void tg_peer_dismiss(struct tg_peer *peer, enum tg_parting why,
		     const char *error);

/* Closes at once, without a word: libnats would not come back after one. */
void tg_peer_cut(struct tg_peer *peer, enum tg_parting why);

/* Dismisses a client, but cuts a server, since its routes have to move at once. */
void tg_peer_give_up(struct tg_peer *peer, enum tg_parting why,
		     const char *error);

/* command.c: returns how much of input it has obeyed. */
size_t tg_peer_obey(struct tg_peer *peer, struct tg_str input);

/* Sends +OK to a peer that asked for it. */
void tg_peer_acknowledge(struct tg_peer *peer);

/* login.c */
void tg_passes_init(struct tg_bus *bus);
void tg_passes_free(struct tg_bus *bus);

/* Handles CONNECT. The peer is then admitted, leaving, or paused for a check. */
void tg_peer_connect(struct tg_peer *peer, struct tg_str text);

/* For a peer that starts without CONNECT. False: it was turned away. */
bool tg_peer_skip_connect(struct tg_peer *peer);
void tg_peer_admit_hub(struct tg_peer *peer, const struct tg_project *project);
void tg_peer_drop_pass(struct tg_peer *peer);

/* Checks every proof again, and ends the peers whose proof no longer holds. */
void tg_passes_check(struct tg_bus *bus);

/* After a change of bus->config: ends the peers whose role is not the same. */
void tg_passes_recast(struct tg_bus *bus);

/* subscription.c; false: the peer was sent an error. */
bool tg_peer_subscribe(struct tg_peer *peer, const struct tg_op *op);
void tg_peer_unsubscribe(struct tg_peer *peer, const struct tg_op *op);
struct tg_sub *tg_sub_find(const struct tg_peer *peer, struct tg_str sid);
void tg_sub_begin(struct tg_peer *peer, const struct tg_op *op);
void tg_sub_end(struct tg_sub *sub);

/* It is in no table yet, and free() ends it. */
struct tg_sub *tg_sub_new(struct tg_str sid, struct tg_str queue);

/* For what another server asks: a client of ours could have asked it too. */
bool tg_sub_is_possible(struct tg_str pattern, struct tg_str queue);

/* route.c */
bool tg_route_must_wait(const struct tg_message *message);

/* Returns true if it reached someone who keeps up. */
bool tg_route_publish(struct tg_message *message);
void tg_route_relayed(struct tg_bus *bus, struct tg_project *project,
		      struct tg_message *message);

/* Sends a message of the server's own; project is NULL for its own subjects. */
void tg_route_notice(struct tg_bus *bus, struct tg_project *project,
		     struct tg_message *message);

/* flow.c */

/* A smaller body is cheaper to copy for each recipient than to share. */
#define TG_MIN_SHARED 8192

/* Queues a line of the protocol. */
void tg_peer_send(struct tg_peer *peer, struct tg_str line);

/* Writes what the socket takes. Returns true once nothing is left. */
bool tg_peer_write(struct tg_peer *peer);
void tg_peer_discard_output(struct tg_peer *peer);
bool tg_peer_relieve(struct tg_peer *peer);

/*
 * Call it before queueing anything. False means that the peer has left, perhaps
 * just now, for being too far behind.
 */
static inline bool tg_peer_has_room(struct tg_peer *peer)
{
	const struct tg_limits *limits = tg_peer_limits(peer);
	const size_t pending = peer->outbox.pending;

	/* For one that is known to lag, there is nothing to do until it is full. */
	if (tg_unlikely(pending > limits->lag) &&
	    !(peer->lagging && peer->conn.blocked &&
	      pending <= limits->max_buffer))
		return tg_peer_relieve(peer);
	return !tg_peer_is_leaving(peer);
}

/* Starts a message, as tg_outbox_claim() does; NULL if the peer has left. */
static inline char *tg_peer_claim(struct tg_peer *peer, size_t len)
{
	char *at;

	if (!tg_peer_has_room(peer))
		return NULL;
	at = tg_outbox_claim(&peer->outbox, &peer->bus->store, len);
	if (tg_unlikely(!at))
		tg_peer_cut(peer, TG_PARTING_SERVER_FAULT);
	tg_conn_flush(&peer->conn);
	return at;
}

/*
 * Adds any number of bytes to a message for a server. Unless shared is NULL, many
 * are kept there, for other peers too, and the caller puts that afterwards.
 */
void tg_peer_append(struct tg_peer *peer, struct tg_str bytes,
		    struct tg_body **shared);

/*
 * True if other servers' publishers should wait for it. That is well before it
 * lags, since much is on its way by the time that they hear of it.
 */
static inline bool tg_peer_is_behind(const struct tg_peer *peer)
{
	return peer->conn.blocked && !peer->stalled &&
	       peer->outbox.pending > tg_peer_limits(peer)->lag / 8;
}

/* Lets those publishers go on, unless it is still behind. */
void tg_peer_review_behind(struct tg_peer *peer);

/* One more of what a publisher may have to wait for, or one less. */
void tg_bus_count_lagging(struct tg_bus *bus, bool more);

/* True if, for the sake of its other recipients, this message must not wait. */
bool tg_peer_spend_credit(struct tg_peer *publisher, size_t size);
void tg_peer_note_audience(struct tg_peer *publisher, uint64_t id);
void tg_peer_pause(struct tg_peer *publisher);
void tg_peer_resume(struct tg_peer *peer);

/* Pauses it until the next turn of the loop. */
void tg_peer_yield(struct tg_peer *publisher);

/* Has each paused publisher try again. */
void tg_bus_wake(struct tg_bus *bus);

/* Pings the paused publishers, whose own PINGs are stuck behind their data. */
void tg_bus_reassure(struct tg_bus *bus);

/* Holds the input of the paused publishers to max_buffers too. */
void tg_bus_count_paused(struct tg_bus *bus);
void tg_bus_shed(struct tg_bus *bus);

static inline bool tg_bus_is_overfull(const struct tg_bus *bus)
{
	return bus->config->max_buffers &&
	       bus->store.used + bus->stats.input_bytes >
		       bus->config->max_buffers;
}

/* health.c */
void tg_health_init(struct tg_bus *bus);
void tg_health_configure(struct tg_bus *bus);

/* The peer has sent something. */
void tg_peer_heard(struct tg_peer *peer);

/* Watches the progress of its output, until there is none left. */
void tg_peer_watch_output(struct tg_peer *peer);
void tg_peer_end_vigil(struct tg_peer *peer);
void tg_peer_answer_ping(struct tg_peer *peer);

/* system.c */
bool tg_may_use_system(const struct tg_peer *peer, struct tg_str subject);
void tg_system_serve(const struct tg_message *request);

/* Appends this server's rows for TOPIC[.PROJECT]; NULL if there are none such. */
const struct tg_topic *tg_system_poll(struct tg_bus *bus, struct tg_str subject,
				      struct tg_buf *out,
				      struct tg_error *error);

/* Sends answer, which it frees. */
void tg_system_reply(struct tg_peer *peer, struct tg_str subject,
		     struct tg_buf *answer);

/* admin.c: appends the reply to a request. */
tg_must_check int tg_admin_set_rate(struct tg_bus *bus, struct tg_str request,
				    struct tg_buf *out, struct tg_error *error);

/* The same for what a multicast gateway sends. body ends in CRLF. */
tg_must_check int tg_admin_set_gateway_rate(struct tg_bus *bus,
					    struct tg_str body,
					    struct tg_buf *out,
					    struct tg_error *error);

/* Puts a newly admitted peer in its class. */
tg_must_check int tg_peer_enrol(struct tg_peer *peer, struct tg_error *error);

/* report.c */
struct tg_topic {
	const char *name;
	/* Appends its rows of one project to a JSON array. */
	void (*report)(struct tg_bus *bus, const struct tg_project *project,
		       struct tg_buf *out);
	bool periodic; /* a watch gets the report, not events */
	bool whole;    /* it is of the server, and its project is NULL */
	bool own;      /* other servers are not asked */
};

extern const struct tg_topic tg_topics[]; /* the last has no name */

/* Each adds members to an open JSON object. */
void tg_describe_place(const struct tg_bus *bus,
		       const struct tg_project *project, struct tg_buf *out);
void tg_describe_pattern(const struct tg_sub *sub, struct tg_buf *out);
void tg_describe_queue(const struct tg_sub *sub, struct tg_buf *out);
void tg_describe_traffic(const struct tg_traffic *traffic, struct tg_buf *out);
void tg_describe_peer(const struct tg_peer *peer, struct tg_buf *out);
void tg_describe_sub(const struct tg_sub *sub, struct tg_buf *out);
void tg_describe_subject(const struct tg_sub *sub, struct tg_buf *out);

/* watch.c */
void tg_watch_init(struct tg_bus *bus);
void tg_watch_configure(struct tg_bus *bus);

/* Tell the watchers, at the end of the turn, of something that came or goes. */
void tg_announce_peer(const struct tg_peer *peer, bool came);
void tg_announce_sub(const struct tg_sub *sub, bool came);

#endif /* TG_BUS_PEER_H */
