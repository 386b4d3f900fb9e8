// SPDX-License-Identifier: MIT
/*
 * Finds a node of the hub, and stays connected to one.
 *
 * Of linked servers, only one may have a project's uplink, or each message of
 * the hub would come twice. So a server that has logged in says so in its advert
 * and waits a moment; it yields to one that is active, or that has a lower id.
 * When a partition heals with one active on each side, both start over.
 */
#include <limits.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "base/log.h"
#include "daemon/bus/uplink.h"

#define TG_ELECTION_NS (500 * TG_NS_PER_MS)

/* An attempt that fails at once starts the next from within itself. */
#define TG_MAX_HUB_NODES 256

/* That of the nats-server whose protocol we speak, for a hub's min_version. */
#define TG_LEAF_VERSION "2.9.0"

static struct tg_uplink *tg_uplink_of(struct tg_dial *dial)
{
	return tg_container_of(dial, struct tg_uplink, dial);
}

/* Replaces list with the strings of an array, with a space after each. */
static void tg_list_strings(struct tg_buf *list, const struct tg_json *object,
			    const char *key)
{
	struct tg_json array, value;
	struct tg_json_iter iter;

	if (!tg_json_get(object, key, &array) || array.type != TG_JSON_ARRAY)
		return;
	list->len = 0;
	iter = tg_json_members(&array);
	while (tg_json_next(&iter, NULL, &value)) {
		if (value.type == TG_JSON_STRING)
			tg_json_unescape(list, &value);
		tg_buf_add_char(list, ' ');
	}
}

/* The word at *place, or else none, with *place less their number. */
static struct tg_str tg_word_at(struct tg_str words, unsigned int *place)
{
	struct tg_str word;

	while ((word = tg_str_word(&words)).len && *place)
		--*place;
	return word;
}

/* The surplus goes now, since each attempt reads the whole list. */
static void tg_nodes_read(struct tg_buf *nodes, const struct tg_json *info)
{
	unsigned int place = TG_MAX_HUB_NODES;
	struct tg_str surplus;

	tg_list_strings(nodes, info, "leafnode_urls");
	surplus = tg_word_at(tg_buf_str(nodes), &place);
	if (surplus.len)
		nodes->len = surplus.data - nodes->data;
}

static void tg_permission_read(struct tg_permission *permission,
			       const struct tg_json *info, const char *key)
{
	struct tg_json object;

	if (!tg_json_get(info, key, &object) || object.type != TG_JSON_OBJECT)
		return;
	tg_list_strings(&permission->allow, &object, "allow");
	tg_list_strings(&permission->deny, &object, "deny");
}

static void tg_permission_free(struct tg_permission *permission)
{
	tg_buf_free(&permission->allow);
	tg_buf_free(&permission->deny);
}

static const struct tg_hub_url *tg_uplink_login(const struct tg_uplink *uplink)
{
	return uplink->learned ? &uplink->teller : &uplink->hub;
}

/* A hub names its nodes by address, though their certificate may have a name. */
static const char *tg_uplink_certified_host(const struct tg_uplink *uplink)
{
	const char *own = uplink->hub.endpoint.host;
	const char *configured = tg_uplink_login(uplink)->endpoint.host;

	return tg_host_is_address(own) && !tg_host_is_address(configured) ?
		       configured :
		       own;
}

static int tg_uplink_write_login(struct tg_uplink *uplink,
				 const struct tg_json *info, bool tls,
				 struct tg_error *error)
{
	const struct tg_bus *bus = uplink->bus;
	struct tg_buf *out = &uplink->login, nonce = { 0 };
	int err;

	tg_buf_free(out);
	tg_buf_add(out, TG_STR("CONNECT {"));
	tg_json_string(out, "server_id", bus->id);
	tg_json_string(out, "name", tg_bus_name(bus));
	tg_json_string(out, "version", TG_LEAF_VERSION);
	tg_json_bool(out, "headers", true);
	tg_json_bool(out, "tls_required", tls);
	tg_option_text(info, "nonce", &nonce);
	err = tg_leaf_credentials(bus->config, tg_uplink_login(uplink),
				  tg_buf_str(&nonce), out, error);
	tg_buf_add(out, TG_STR("}\r\n"));
	tg_buf_free(&nonce);
	return err;
}

static int tg_uplink_greeted(struct tg_dial *dial, const struct tg_json *info,
			     SSL **tls, struct tg_error *error)
{
	struct tg_uplink *uplink = tg_uplink_of(dial);
	const struct tg_bus_config *config = uplink->bus->config;
	const struct tg_hub_url *login = tg_uplink_login(uplink);
	const bool secure = tg_option_flag(info, "tls_required", false);
	struct tg_json unused;

	if (!tg_json_get(info, "leafnode_urls", &unused) &&
	    !tg_json_get(info, "nonce", &unused))
		return tg_fail(error, -EPROTO,
			       "it is not the leafnodes port of a NATS server");
	if (!secure &&
	    (login->tls || config->leaf_ca[0] || config->leaf_certificate[0]))
		return tg_fail(error, -EPROTO, "it offers no TLS");
	uplink->headers = tg_option_flag(info, "headers", false);
	uplink->max_payload = tg_option_number(info, "max_payload");
	if (secure &&
	    tg_leaf_tls(config, tg_uplink_certified_host(uplink), tls, error))
		return -EINVAL;
	return tg_uplink_write_login(uplink, info, secure, error);
}

static void tg_uplink_connected(struct tg_dial *dial, int fd, SSL *tls)
{
	struct tg_uplink *uplink = tg_uplink_of(dial);
	struct tg_peer *peer = tg_zalloc(sizeof(*peer));

	if (tg_peer_open(peer, uplink->bus, TG_PEER_HUB, fd, NULL)) {
		SSL_free(tls);
		free(peer);
		return;
	}
	peer->conn.tls = tls;
	uplink->peer = peer;
	if (tg_peer_has_room(peer))
		tg_peer_append(peer, tg_buf_str(&uplink->login), NULL);
	tg_buf_free(&uplink->login);
}

static void tg_uplink_failed(struct tg_dial *dial, int err, const char *why)
{
	struct tg_uplink *uplink = tg_uplink_of(dial);

	tg_dial_complain(dial, &uplink->hub.endpoint, why);
	tg_uplink_tend(uplink->bus);
}

static const struct tg_dial_ops tg_uplink_ops = {
	.greeted = tg_uplink_greeted,
	.connected = tg_uplink_connected,
	.failed = tg_uplink_failed,
};

static void tg_uplink_set_state(struct tg_uplink *uplink,
				enum tg_uplink_state state)
{
	uplink->state = state;
	tg_mesh_review_soon(uplink->bus);
}

/* The second INFO is the only sign that the login was accepted. */
void tg_uplink_informed(struct tg_uplink *uplink, const struct tg_json *info)
{
	struct tg_peer *peer = uplink->peer;
	struct tg_buf name = { 0 };

	tg_nodes_read(&uplink->known, info);
	if (!uplink->learned)
		uplink->teller = uplink->hub;
	tg_permission_read(&uplink->import, info, "import");
	tg_permission_read(&uplink->export, info, "export");
	if (uplink->state != TG_UPLINK_NONE)
		return;

	tg_option_text(info, "server_name", &name);
	peer->name = tg_str_dup(tg_buf_str(&name));
	tg_buf_free(&name);
	uplink->dial.trouble[0] = '\0';
	uplink->untried = 0;
	uplink->ready_ms = tg_loop_now_ms(&uplink->bus->loop);
	tg_uplink_set_state(uplink, TG_UPLINK_READY);
	tg_timeout_stop(&peer->timeout);
	tg_conn_pause(&peer->conn);
}

void tg_uplink_refused(struct tg_uplink *uplink, const char *why)
{
	tg_dial_complain(&uplink->dial, &uplink->hub.endpoint, why);
	tg_peer_cut(uplink->peer, TG_PARTING_UNAUTHORIZED);
}

static void tg_uplink_activate(struct tg_uplink *uplink)
{
	struct tg_peer *peer = uplink->peer;

	tg_peer_admit_hub(peer, uplink->project);
	if (tg_peer_is_leaving(peer))
		return;
	tg_log("bus: joined '%s' at %s as a leaf node", tg_peer_name(peer),
	       uplink->hub.endpoint.text);
	tg_uplink_set_state(uplink, TG_UPLINK_ACTIVE);
	tg_leaf_begin(uplink);
	tg_peer_resume(peer);
}

void tg_uplink_closed(struct tg_uplink *uplink)
{
	const struct tg_peer *peer = uplink->peer;

	if (uplink->state == TG_UPLINK_ACTIVE) {
		tg_log("bus: lost the uplink to '%s': %s", tg_peer_name(peer),
		       tg_peer_parting(peer).text);
		TG_COUNT(uplink->bus->stats.links_lost, 1);
	} else if (peer->parting != TG_PARTING_UNAUTHORIZED &&
		   peer->parting != TG_PARTING_STANDBY) {
		tg_dial_complain(&uplink->dial, &uplink->hub.endpoint,
				 tg_peer_parting(peer).text);
	}
	uplink->peer = NULL;
	tg_leaf_end(uplink);
	tg_permission_free(&uplink->import);
	tg_permission_free(&uplink->export);
	tg_uplink_set_state(uplink, TG_UPLINK_NONE);
	tg_uplink_tend(uplink->bus);
}

bool tg_uplink_has_rival(const struct tg_bus *bus)
{
	const struct tg_uplink *uplink = bus->uplink;

	tg_for_each_slot(slot, bus->mesh->reachable) {
		const struct tg_server *server = bus->mesh->servers[slot];
		const enum tg_uplink_state theirs = server->advert.uplink;

		if (!theirs || strcmp(server->advert.uplink_project,
				      uplink->project->name) != 0)
			continue;
		if (theirs == TG_UPLINK_ACTIVE || theirs > uplink->state ||
		    (theirs == uplink->state && server->id < tg_self(bus)->id))
			return true;
	}
	return false;
}

/* Goes round our own URLs, and then the nodes that the hub has named. */
static void tg_uplink_dial(struct tg_uplink *uplink)
{
	const struct tg_str own = tg_str(uplink->bus->config->leaf);
	const struct tg_str known = tg_buf_str(&uplink->known);
	unsigned int place = UINT_MAX, count;
	struct tg_str url;

	tg_word_at(own, &place);
	tg_word_at(known, &place);
	count = UINT_MAX - place;
	if (!count)
		return;
	uplink->untried = (uplink->untried ? uplink->untried : count) - 1;
	place = uplink->next++ % count;
	url = tg_word_at(own, &place);
	uplink->learned = !url.len;
	if (uplink->learned)
		url = tg_word_at(known, &place);
	if (tg_hub_url_parse(url, &uplink->hub))
		tg_dial_start(&uplink->dial, &uplink->hub.endpoint);
}

void tg_uplink_tend(struct tg_bus *bus)
{
	const struct tg_bus_config *config = bus->config;
	const uint64_t now_ms = tg_loop_now_ms(&bus->loop);
	struct tg_uplink *uplink = bus->uplink;
	struct tg_dial *dial = &uplink->dial;

	if (!config->leaf[0] || uplink->stopped)
		return;
	if (tg_uplink_has_rival(bus)) {
		tg_dial_stop(dial);
		dial->attempts = uplink->untried = 0;
		if (uplink->peer)
			tg_peer_cut(uplink->peer, TG_PARTING_STANDBY);
	} else if (uplink->state == TG_UPLINK_READY) {
		if (!tg_peer_is_leaving(uplink->peer) &&
		    (!bus->mesh->on ||
		     tg_has_passed(uplink->ready_ms, now_ms, TG_ELECTION_NS)))
			tg_uplink_activate(uplink);
	} else if (dial->attempt) {
		tg_dial_expire(
			dial,
			config->limits[TG_LIMITS_SERVER].connect_timeout_ns);
	} else if (!uplink->peer &&
		   (!dial->attempts || uplink->untried ||
		    tg_has_passed(dial->began_ms, now_ms,
				  config->reconnect_interval_ns))) {
		tg_uplink_dial(uplink);
	}
}

void tg_uplink_configure(struct tg_bus *bus)
{
	const struct tg_bus_config *config = bus->config;
	struct tg_uplink *uplink = bus->uplink;
	struct tg_buf settings = { 0 };

	tg_buf_printf(&settings, "%s\n%s\n%s\n%s\n%s\n%s", config->leaf,
		      config->leaf_project, config->leaf_credentials,
		      config->leaf_ca, config->leaf_certificate,
		      config->leaf_key);
	if (!tg_str_equal(tg_buf_str(&settings),
			  tg_buf_str(&uplink->settings))) {
		if (uplink->peer)
			tg_peer_cut(uplink->peer, TG_PARTING_RECONFIGURED);
		tg_dial_stop(&uplink->dial);
		uplink->dial.attempts = uplink->untried = uplink->next = 0;
		uplink->known.len = 0;
		uplink->project =
			tg_project_ensure(bus, tg_str(config->leaf_project));
	}
	tg_buf_free(&uplink->settings);
	uplink->settings = settings;
}

void tg_uplink_init(struct tg_bus *bus)
{
	struct tg_uplink *uplink = tg_zalloc(sizeof(*uplink));

	bus->uplink = uplink;
	uplink->bus = bus;
	uplink->dial.ops = &tg_uplink_ops;
	uplink->dial.loop = &bus->loop;
	tg_list_init(&uplink->tallies);
}

void tg_uplink_stop(struct tg_bus *bus)
{
	bus->uplink->stopped = true;
	tg_dial_stop(&bus->uplink->dial);
}

void tg_uplink_free(struct tg_bus *bus)
{
	struct tg_uplink *uplink = bus->uplink;

	tg_buf_free(&uplink->settings);
	tg_buf_free(&uplink->known);
	tg_buf_free(&uplink->login);
	tg_buf_free(&uplink->groups);
	tg_buf_free(&uplink->line);
	free(uplink);
}
