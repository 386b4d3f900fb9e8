/* SPDX-License-Identifier: MIT */
/*
 * Linked servers.
 *
 * Each floods an advert of its links, so all know the topology (topology.c).
 * Each tells all others what its clients subscribe to (interest.c), and they
 * put that in their indexes as claims (claim.c). So the server that a message
 * starts from knows who wants it, and writes the whole route into the frame
 * (courier.c). Others only follow the route: a frame cannot loop, nor reach a
 * server twice, however far their views differ. Numbers keep the frames from one
 * server to another in order when the route changes (sequence.c).
 */
#ifndef TG_BUS_MESH_H
#define TG_BUS_MESH_H

#include "daemon/bus/dial.h"
#include "daemon/bus/frame.h"
#include "daemon/bus/peer.h"

#define TG_MAX_SERVERS 32
/* Sets of servers and of links are masks of slots. Spares remember the gone. */
#define TG_SLOTS 64
#define TG_SELF 0

#define TG_BIT(slot) (UINT64_C(1) << (slot))

/* Lowest first. mask is read once. */
#define tg_for_each_slot(slot, mask)                               \
	for (uint64_t slot##s = (mask), slot;                      \
	     slot##s && ((slot) = __builtin_ctzll(slot##s), true); \
	     slot##s &= slot##s - 1)

enum tg_uplink_state {
	TG_UPLINK_NONE,
	TG_UPLINK_READY, /* logged in, and waiting to hear of a rival */
	TG_UPLINK_ACTIVE,
};

/* What a server tells all others of itself. Unused bytes are zero. */
struct tg_advert {
	uint64_t version;
	uint64_t losses; /* of links, ever */
	uint64_t neighbours[TG_SLOTS];
	uint8_t neighbour_count;
	uint8_t uplink; /* enum tg_uplink_state */
	char name[TG_MAX_BUS_NAME + 1];
	char uplink_project[TG_MAX_BUS_NAME + 1];
	char url[sizeof(((struct tg_endpoint *)0)->text)]; /* may be empty */
};

/* How far a server's claims are known. */
enum tg_sync {
	TG_SYNC_ASKED,
	TG_SYNC_PAGING,
	TG_SYNC_DONE,
};

/* The bytes of all messages for a server. */
struct tg_window {
	uint64_t sent;
	uint64_t marked;
	uint64_t echoed;
	uint64_t progress_ms;
	uint64_t asked_ms;   /* for a sign of life that has not come; or 0 */
	unsigned int behind; /* its claims that lag */
	bool full;
};

/* One run of a daemon: a restart makes a new one. */
struct tg_server {
	uint64_t id;
	uint8_t slot;

	/* The route to it, while it is reachable. */
	uint8_t hops;
	struct tg_link *via; /* the first link */
	uint64_t children;   /* the servers that come next */
	uint64_t beyond;     /* it, and all that are reached through it */

	uint64_t sent; /* the number of the latest frame for it */
	bool fresh;    /* earlier frames may be lost, and it does not know */
	uint64_t received; /* the number of the latest from it; 0: none */
	struct tg_list early;
	struct tg_hash early_by_number;

	struct tg_window window;
	enum tg_sync sync;
	struct tg_list claims;
	struct tg_list stale;	/* claims that no page has confirmed yet */
	struct tg_list *cursor; /* its next page of our interests, or NULL */
	struct tg_project *project; /* of its latest message */

	uint64_t told;	  /* the links that have had this advert */
	uint64_t gone_ms; /* since when it is out of reach */
	struct tg_advert advert;
};

/* A connection to another server. It is up once its peer is admitted. */
struct tg_link {
	struct tg_peer peer;
	struct tg_partner *partner; /* that dialled it, or NULL */
	bool dialled;
	uint8_t slot;
	uint64_t far_id;
	struct tg_buf transcript; /* of the handshake */
};

/* An address that the configuration names. */
struct tg_partner {
	struct tg_list in_mesh;
	struct tg_bus *bus;
	struct tg_endpoint endpoint;
	struct tg_dial dial;
	struct tg_buf greeting;
	struct tg_link *link;
	uint64_t far_id; /* who answered last; 0: no one */
};

/* Another server's interest: one member of a group, or all plain subscribers. */
struct tg_claim {
	struct tg_server *server;
	uint32_t backlog;   /* of a weighted member */
	uint64_t joined_ms; /* a member's connection, on the wall clock */
	uint64_t peer_id;
	char *name;   /* of that connection; may be NULL */
	char *denied; /* its role's deny_subscribe; may be NULL */

	struct tg_project *project; /* NULL: it is a watch */
	struct tg_hash_link by_id;
	struct tg_list in_server;
	struct tg_sub *sub;
};

struct tg_mesh {
	struct tg_bus *bus;
	bool on; /* there has been a secret, so interests are kept */

	struct tg_server *servers[TG_SLOTS];
	uint64_t known;
	uint64_t reachable; /* this one is not among them */
	struct tg_link *links[TG_SLOTS];
	uint64_t up;
	struct tg_list partners;
	char *secret; /* that the links proved */

	uint64_t losses;
	union tg_address face; /* this host, as another has seen it */
	struct tg_deferred review;
	struct tg_buf urls; /* for clients, as JSON */
	size_t early_bytes;

	struct tg_list interests; /* oldest first */
	struct tg_list weighted;
	struct tg_hash interests_by_key;
	uint64_t last_interest;
	struct tg_buf changes; /* that are not sent yet */
	struct tg_deferred publish_changes;
	struct tg_hash claims_by_id;

	struct tg_buf picks;  /* of the message that is being routed */
	struct tg_buf groups; /* of the one that is being received */
	struct tg_buf head;
	struct tg_list surveys;
	uint64_t last_survey;
};

/* The contents of a routed frame. */
struct tg_parcel {
	enum tg_frame_type type;
	struct tg_str head;
	struct tg_str body;
	struct tg_body *shared; /* a copy of a large body, or NULL */
};

static inline struct tg_server *tg_self(const struct tg_bus *bus)
{
	return bus->mesh->servers[TG_SELF];
}

static inline bool tg_is_reachable(const struct tg_bus *bus,
				   const struct tg_server *server)
{
	return bus->mesh->reachable & TG_BIT(server->slot);
}

static inline struct tg_link *tg_link_of(struct tg_peer *peer)
{
	return tg_container_of(peer, struct tg_link, peer);
}

/* No peer's id has this bit, and each claim's key has. */
#define TG_CLAIM_KEY TG_BIT(63)

/* The connection that its messages leave by. */
static inline const struct tg_peer *tg_sub_outlet(const struct tg_sub *sub)
{
	return sub->remote ? &sub->claim->server->via->peer : sub->peer;
}

static inline bool tg_sub_lags(const struct tg_sub *sub)
{
	return tg_sub_outlet(sub)->lagging ||
	       (sub->remote &&
		(sub->behind || sub->claim->server->window.full));
}

/* mesh.c */
void tg_mesh_init(struct tg_bus *bus, uint64_t id);
void tg_mesh_configure(struct tg_bus *bus);
void tg_mesh_tick(struct tg_bus *bus);
void tg_mesh_free(struct tg_bus *bus);

/* Brings this server's advert up to date now. Not in mid fan-out. */
void tg_mesh_review(struct tg_bus *bus);

/* The same, at the end of the turn. */
static inline void tg_mesh_review_soon(struct tg_bus *bus)
{
	tg_loop_defer(&bus->loop, TG_PHASE_WORK, &bus->mesh->review);
}

/* Loses each link, for want of memory. Others then know that frames are lost. */
void tg_mesh_fail(struct tg_bus *bus);

/* partner.c */
void tg_partners_configure(struct tg_bus *bus);
void tg_partners_tend(struct tg_bus *bus);
void tg_partners_free(struct tg_bus *bus);

/* True if the address is this server's, or that of one which is linked already. */
bool tg_partner_is_needless(const struct tg_partner *partner);

/* link.c */
void tg_link_accept(struct tg_bus *bus, int fd);
void tg_link_dialled(struct tg_partner *partner, int fd, SSL *tls);

/* Checks the version in a greeting or in its answer, and finds the id. */
tg_must_check int tg_link_identify(const struct tg_json *object, uint64_t *id,
				   struct tg_error *error);

/* Obeys one line or frame, and returns its length; 0 if it is not whole. */
size_t tg_link_take(struct tg_link *link, struct tg_str input);
void tg_link_closed(struct tg_link *link);

/* The newest link to that server, or NULL. */
struct tg_link *tg_link_to(const struct tg_mesh *mesh, uint64_t id);

/* topology.c */
struct tg_server *tg_server_find(const struct tg_mesh *mesh, uint64_t id);

/* True if each advertises the other. */
bool tg_servers_are_linked(const struct tg_server *a,
			   const struct tg_server *b);

/* NULL if there is no slot left. */
struct tg_server *tg_server_add(struct tg_bus *bus, uint64_t id);
void tg_server_free(struct tg_bus *bus, struct tg_server *server);

/* Each function that takes a frame returns false if it is malformed. */
tg_must_check bool tg_advert_receive(struct tg_link *link, struct tg_str frame);

/* After a change of an advert. loss: it told of a link that was lost. */
void tg_topology_update(struct tg_bus *bus, bool loss);

/* courier.c */

/* To a set of reachable servers. The caller puts parcel->shared afterwards. */
void tg_courier_send(struct tg_bus *bus, uint64_t servers,
		     struct tg_parcel *parcel);

/* The same, for contents that are in one piece. It copes with a failed buffer. */
void tg_courier_post(struct tg_bus *bus, uint64_t servers,
		     enum tg_frame_type type, const struct tg_buf *contents);
tg_must_check bool tg_courier_receive(struct tg_link *link,
				      enum tg_frame_type type,
				      struct tg_str frame);

/* sequence.c */
tg_must_check bool tg_sequence_admit(struct tg_bus *bus,
				     struct tg_server *origin, uint64_t number,
				     bool fresh,
				     const struct tg_parcel *parcel);

/* Obeys all that came early, and waits for nothing before it. */
void tg_sequence_give_up(struct tg_bus *bus, struct tg_server *origin);

/* window.c */
void tg_window_charge(struct tg_bus *bus, struct tg_server *server,
		      size_t bytes);

/* Asks for a sign of life from each server that has a subscriber who lags. */
void tg_windows_tend(struct tg_bus *bus);

/* What was on its way may be lost, so no echo is awaited. */
void tg_window_clear(struct tg_bus *bus, struct tg_server *server);
tg_must_check bool tg_window_take_mark(struct tg_bus *bus,
				       struct tg_server *server,
				       struct tg_str contents);
tg_must_check bool tg_window_take_echo(struct tg_bus *bus,
				       struct tg_server *server,
				       struct tg_str contents);

/* True if nothing has got through to it for client_drain_timeout. */
bool tg_server_is_stalled(const struct tg_server *server);

/* relay.c */

/* Notes that this claim's server is to give the message to the claim's group. */
void tg_relay_pick(struct tg_mesh *mesh, const struct tg_sub *sub);
void tg_relay_send(struct tg_bus *bus, uint64_t servers,
		   const struct tg_project *project,
		   struct tg_message *message);
tg_must_check bool tg_relay_receive(struct tg_bus *bus,
				    struct tg_server *origin,
				    struct tg_str contents);

/* interest.c */

/* The records of CHANGES and of PAGE. */
enum tg_record {
	TG_RECORD_CLAIM, /* id:8 behind:1 backlog:4, and what it is a claim to */
	TG_RECORD_STATE, /* id:8 behind:1 backlog:4 */
	TG_RECORD_END,	 /* id:8 */
};

#define TG_PAGE_FIRST 0x1
#define TG_PAGE_LAST 0x2

void tg_interests_init(struct tg_bus *bus);
void tg_interest_add(const struct tg_sub *sub);
void tg_interest_remove(const struct tg_sub *sub);
void tg_interest_set_behind(struct tg_sub *sub, bool behind);
void tg_interests_weigh(struct tg_bus *bus);

/* Sends the changes so far. Whatever is sent next then follows them. */
void tg_interests_flush(struct tg_bus *bus);
tg_must_check bool tg_interests_answer(struct tg_bus *bus,
				       struct tg_server *asker,
				       struct tg_str contents);

/* claim.c */

/* Has all of a server's claims sent again; those that we have last till then. */
void tg_claims_ask(struct tg_bus *bus, struct tg_server *server);
void tg_claims_drop(struct tg_bus *bus, struct tg_server *server);
tg_must_check bool tg_claims_change(struct tg_bus *bus,
				    struct tg_server *server,
				    struct tg_str contents);
tg_must_check bool tg_claims_take_page(struct tg_bus *bus,
				       struct tg_server *server,
				       struct tg_str contents);

/* NULL if it has ended. */
const struct tg_claim *tg_claim_by_key(const struct tg_mesh *mesh,
				       uint64_t key);

/* Visits each claim in a project. */
void tg_claims_visit(struct tg_bus *bus, const struct tg_project *project,
		     void (*visit)(const struct tg_sub *sub, void *context),
		     void *context);

/* survey.c */

/* Takes over own_rows. The one who asked is paused until the reply. */
void tg_survey_start(const struct tg_message *request, struct tg_str topic,
		     const struct tg_buf *own_rows);

/* Ends those that have no one left to wait for, or have waited too long. */
void tg_surveys_tend(struct tg_bus *bus);
void tg_surveys_free(struct tg_bus *bus);
tg_must_check bool tg_survey_answer(struct tg_bus *bus, struct tg_server *asker,
				    struct tg_str contents);
tg_must_check bool tg_survey_take_rows(struct tg_bus *bus,
				       struct tg_server *server,
				       struct tg_str contents);

/* mesh_report.c */

/* Fills list with this server and the reachable ones, by name. */
unsigned int tg_servers_by_name(const struct tg_bus *bus,
				const struct tg_server **list);
void tg_report_routes(struct tg_bus *bus, const struct tg_project *unused,
		      struct tg_buf *out);
void tg_report_links(struct tg_bus *bus, const struct tg_project *unused,
		     struct tg_buf *out);
void tg_report_interest(struct tg_bus *bus, const struct tg_project *project,
			struct tg_buf *out);

#endif /* TG_BUS_MESH_H */
