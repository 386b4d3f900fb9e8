/* SPDX-License-Identifier: MIT */
/* This server as a leaf node of a NATS cluster, which is called the hub. */
#ifndef TG_BUS_UPLINK_H
#define TG_BUS_UPLINK_H

#include "daemon/bus/mesh.h"

/* Lists of patterns; an empty allow is everything. */
struct tg_permission {
	struct tg_buf allow;
	struct tg_buf deny;
};

struct tg_uplink {
	struct tg_bus *bus;
	enum tg_uplink_state state;
	struct tg_project *project;
	struct tg_peer *peer;
	uint64_t ready_ms;
	bool stopped;

	struct tg_dial dial;
	struct tg_buf settings;	  /* that the connection was made with */
	struct tg_hub_url hub;	  /* the latest that was tried */
	struct tg_buf known;	  /* other nodes that the hub has named */
	struct tg_hub_url teller; /* the URL of ours that led to them */
	bool learned;		  /* hub is one of those, with teller's login */
	unsigned int next;	  /* the place of the URL to try */
	unsigned int untried;	  /* in this pass over them */
	struct tg_buf login;	  /* the CONNECT line */

	/* What the hub has told of itself. */
	bool headers;
	uint64_t max_payload;
	struct tg_permission import;
	struct tg_permission export;

	struct tg_hash tallies_by_key;
	struct tg_list tallies;
	struct tg_buf groups; /* of the message that is being routed */
	struct tg_buf line;
};

/* uplink.c */
void tg_uplink_init(struct tg_bus *bus);
void tg_uplink_configure(struct tg_bus *bus);

/* Dials, stands by or takes over, as the other servers' adverts call for. */
void tg_uplink_tend(struct tg_bus *bus);
bool tg_uplink_has_rival(const struct tg_bus *bus);

/* For an INFO after the first, and for an -ERR. */
void tg_uplink_informed(struct tg_uplink *uplink, const struct tg_json *info);
void tg_uplink_refused(struct tg_uplink *uplink, const char *why);
void tg_uplink_closed(struct tg_uplink *uplink);
void tg_uplink_stop(struct tg_bus *bus);
void tg_uplink_free(struct tg_bus *bus);

/* leaf.c */

/* Obeys one command of the hub, and returns its length; 0 if it is not whole. */
size_t tg_leaf_take(struct tg_uplink *uplink, struct tg_str input);

/* Sends a message, for the hub's plain subscribers and for uplink->groups. */
void tg_leaf_send(struct tg_uplink *uplink, struct tg_message *message);

/* Tells the hub of every subscription in the project, on any server. */
void tg_leaf_begin(struct tg_uplink *uplink);
void tg_leaf_end(struct tg_uplink *uplink);

/* A subscription or a claim came (1), or is going (-1). */
void tg_uplink_count(struct tg_bus *bus, const struct tg_project *project,
		     const struct tg_sub *sub, int change);

/* leaf_login.c */

/* Reads the files that the options name. */
tg_must_check int tg_leaf_check_files(const struct tg_bus_config *config,
				      struct tg_error *error);

/* It will accept only a certificate for host. */
tg_must_check int tg_leaf_tls(const struct tg_bus_config *config,
			      const char *host, SSL **tls,
			      struct tg_error *error);

/* Adds the members of CONNECT that say who we are. */
tg_must_check int tg_leaf_credentials(const struct tg_bus_config *config,
				      const struct tg_hub_url *url,
				      struct tg_str nonce, struct tg_buf *out,
				      struct tg_error *error);

#endif /* TG_BUS_UPLINK_H */
