// SPDX-License-Identifier: MIT
/*
 * Who a peer is. A connection may last for months, so its proof is kept and
 * checked again: a deleted user, a changed password and an expired token then
 * end it by the rules that REST follows.
 */
#include <stdlib.h>

#include "base/log.h"
#include "daemon/bus/peer.h"

#define TG_MAX_PEER_NAME 255

static struct tg_pass *tg_pass_new(struct tg_bus *bus, struct tg_str proof)
{
	struct tg_pass *pass = tg_zalloc(sizeof(*pass) + proof.len);

	pass->bus = bus;
	tg_list_init(&pass->link);
	tg_list_init(&pass->peers);
	tg_list_init(&pass->waiting);
	pass->proof_len = proof.len;
	memcpy(pass->proof, proof.data, proof.len);
	return pass;
}

static struct tg_str tg_pass_proof(const struct tg_pass *pass)
{
	return (struct tg_str){ pass->proof, pass->proof_len };
}

static struct tg_pass *tg_pass_find(struct tg_bus *bus, enum tg_proof_kind kind,
				    struct tg_str proof)
{
	const uint64_t hash = tg_hash_str(proof);
	struct tg_hash_link *link = NULL;
	struct tg_pass *pass;

	while ((link = tg_hash_find(&bus->passes_by_proof, hash, link))) {
		pass = tg_container_of(link, struct tg_pass, by_proof);
		if (pass->kind == kind &&
		    tg_str_equal(tg_pass_proof(pass), proof))
			return pass;
	}
	pass = tg_pass_new(bus, proof);
	pass->kind = kind;
	tg_list_append(&bus->passes, &pass->link);
	tg_hash_add(&bus->passes_by_proof, &pass->by_proof, hash);
	return pass;
}

static void tg_pass_put(struct tg_pass *pass)
{
	if (--pass->refs)
		return;
	tg_list_remove(&pass->link);
	tg_hash_remove(&pass->bus->passes_by_proof, &pass->by_proof);
	explicit_bzero(pass->proof, pass->proof_len);
	free(pass);
}

static void tg_peer_take_pass(struct tg_peer *peer, struct tg_pass *pass)
{
	peer->pass = pass;
	pass->refs++;
	tg_list_append(&pass->peers, &peer->in_pass);
}

void tg_peer_drop_pass(struct tg_peer *peer)
{
	if (!peer->pass)
		return;
	tg_list_remove(&peer->in_pass);
	tg_pass_put(peer->pass);
}

static void tg_peer_turn_away(struct tg_peer *peer)
{
	tg_peer_dismiss(peer, TG_PARTING_UNAUTHORIZED,
			"Authorization Violation");
}

static void tg_peer_admit(struct tg_peer *peer, struct tg_str project)
{
	struct tg_error error;

	if (tg_peer_enrol(peer, &error)) {
		tg_log("bus: %s", error.text);
		tg_peer_cut(peer, TG_PARTING_SERVER_FAULT);
		return;
	}
	peer->project = tg_project_find(peer->bus, project);
	if (!peer->project) {
		tg_peer_dismiss(peer, TG_PARTING_PROTOCOL,
				"there is no such project");
		return;
	}
	peer->admitted = true;
	peer->project->peers += !peer->observer;
	tg_peer_heard(peer);
	tg_announce_peer(peer, true);
}

/* The hub's commands are not a client's, so the pass gives it no privilege. */
void tg_peer_admit_hub(struct tg_peer *peer, const struct tg_project *project)
{
	tg_peer_take_pass(peer, peer->bus->local);
	tg_peer_admit(peer, tg_str(project->name));
}

static void tg_peer_welcome(struct tg_peer *peer, struct tg_str project)
{
	tg_peer_admit(peer, project);
	tg_peer_acknowledge(peer);
}

static void tg_pass_end_peers(const struct tg_pass *pass, enum tg_parting why)
{
	struct tg_list *link;

	tg_list_for_each(link, &pass->peers) {
		struct tg_peer *peer = tg_container_of(link, struct tg_peer,
						       in_pass);

		if (!peer->project)
			continue;
		/* A backlog is no longer theirs to read. */
		if (why == TG_PARTING_REVOKED && !peer->outbox.pending)
			tg_peer_dismiss(peer, why,
					"User Authentication Revoked");
		else
			tg_peer_cut(peer, why);
	}
}

static void tg_pass_answer(struct tg_peer *peer, int status)
{
	if (tg_peer_is_leaving(peer))
		return;
	if (!status)
		tg_peer_welcome(peer, tg_str(peer->pass->role->project));
	else if (status == -EPERM)
		tg_peer_turn_away(peer);
	else /* without an error, so that the client tries again */
		tg_peer_cut(peer, TG_PARTING_SERVER_FAULT);

	tg_peer_resume(peer);
}

static bool tg_pass_is_revoked(const struct tg_pass *pass, int status)
{
	const struct tg_identity *now = &pass->login.identity;

	if (status)
		return status == -EPERM;
	return now->admin != pass->identity.admin ||
	       strcmp(now->name, pass->identity.name) != 0;
}

/* While the catalog cannot be read, those who are in stay in. */
static void tg_pass_checked(struct tg_login *login, int status,
			    const struct tg_error *error)
{
	struct tg_pass *pass = tg_container_of(login, struct tg_pass, login);
	struct tg_list *link;

	if (pass->valid && tg_pass_is_revoked(pass, status)) {
		pass->valid = false;
		tg_pass_end_peers(pass, TG_PARTING_REVOKED);
	}
	if (!status) {
		pass->valid = true;
		pass->identity = login->identity;
		pass->role = tg_role_of(pass->bus->config, pass->identity.name);
	}
	while ((link = tg_list_pop(&pass->waiting)))
		tg_pass_answer(tg_container_of(link, struct tg_peer, waiting),
			       status);

	/* It sat out a round of checks, so the next tick starts another. */
	if (pass->generation < pass->bus->catalog_generation)
		pass->bus->catalog_generation = pass->generation;
	pass->checking = false;
	tg_pass_put(pass);
}

static void tg_pass_check(struct tg_pass *pass)
{
	struct tg_gate *gate = &pass->bus->gate;

	if (pass->checking)
		return;
	pass->checking = true;
	pass->refs++;
	pass->generation = tg_catalog_generation(gate->verifier->catalog);
	pass->login.was_right = pass->valid;
	pass->login.done = tg_pass_checked;
	tg_gate_login(gate, &pass->login, pass->kind, tg_pass_proof(pass));
}

void tg_passes_check(struct tg_bus *bus)
{
	struct tg_list *link, *next;

	for (link = bus->passes.next; link != &bus->passes; link = next) {
		struct tg_pass *pass = tg_container_of(link, struct tg_pass,
						       link);

		next = link->next;
		if (pass->valid)
			tg_pass_check(pass);
	}
}

static void tg_pass_recast(struct tg_pass *pass, const char *user)
{
	const struct tg_bus_role *role = tg_role_of(pass->bus->config, user);

	if (pass->role && !tg_role_equal(pass->role, role))
		tg_pass_end_peers(pass, TG_PARTING_RECONFIGURED);
	pass->role = role;
}

void tg_passes_recast(struct tg_bus *bus)
{
	struct tg_list *link;

	tg_list_for_each(link, &bus->passes) {
		struct tg_pass *pass = tg_container_of(link, struct tg_pass,
						       link);

		tg_pass_recast(pass, pass->identity.name);
	}
	tg_pass_recast(bus->anonymous, NULL);
	if (!bus->config->anonymous)
		tg_pass_end_peers(bus->anonymous, TG_PARTING_RECONFIGURED);
}

void tg_passes_init(struct tg_bus *bus)
{
	tg_list_init(&bus->passes);
	bus->anonymous = tg_pass_new(bus, TG_STR(""));
	bus->anonymous->refs = 1;

	/* Whoever can open the local socket can add administrators anyway. */
	tg_options_init(tg_role_options, &bus->local_role);
	bus->local = tg_pass_new(bus, TG_STR(""));
	bus->local->refs = 1;
	bus->local->identity.admin = true;
	bus->local->role = &bus->local_role;
}

void tg_passes_free(struct tg_bus *bus)
{
	free(bus->anonymous);
	free(bus->local);
	tg_options_free(tg_role_options, &bus->local_role);
	tg_hash_free(&bus->passes_by_proof);
}

static bool tg_peer_find_proof(const struct tg_peer *peer,
			       const struct tg_json *options,
			       enum tg_proof_kind *kind, struct tg_buf *proof)
{
	*kind = TG_PROOF_PASSWORD;
	if (tg_option_text(options, "user", proof)) {
		tg_buf_add_char(proof, ':');
		tg_option_text(options, "pass", proof);
		return true;
	}
	*kind = TG_PROOF_TOKEN;
	if (tg_option_text(options, "auth_token", proof))
		return true;
	*kind = TG_PROOF_CERTIFICATE;
	return peer->conn.tls && tg_tls_peer_name(peer->conn.tls, proof);
}

/* The pass of a peer that gives no proof, or NULL. */
static struct tg_pass *tg_peer_free_pass(const struct tg_peer *peer)
{
	const struct tg_bus *bus = peer->bus;

	if (peer->local)
		return bus->local;
	return bus->config->anonymous ? bus->anonymous : NULL;
}

static void tg_peer_log_in(struct tg_peer *peer, const struct tg_json *options)
{
	struct tg_pass *pass = tg_peer_free_pass(peer);
	struct tg_buf text = { 0 };
	enum tg_proof_kind kind;

	if (!peer->local && tg_peer_find_proof(peer, options, &kind, &text)) {
		pass = tg_pass_find(peer->bus, kind, tg_buf_str(&text));
		tg_peer_take_pass(peer, pass);
		tg_list_append(&pass->waiting, &peer->waiting);
		tg_timeout_stop(&peer->timeout);
		tg_conn_pause(&peer->conn);
		tg_pass_check(pass);
	} else if (pass) {
		tg_peer_take_pass(peer, pass);
		if (!peer->local || !tg_option_text(options, "project", &text))
			tg_buf_add(&text, tg_str(pass->role->project));
		tg_peer_welcome(peer, tg_buf_str(&text));
	} else {
		tg_peer_turn_away(peer);
	}
	if (text.data)
		explicit_bzero(text.data, text.len);
	tg_buf_free(&text);
}

static void tg_peer_set_options(struct tg_peer *peer,
				const struct tg_json *options)
{
	struct tg_buf name = { 0 };

	peer->verbose = tg_option_flag(options, "verbose", peer->verbose);
	peer->pedantic = tg_option_flag(options, "pedantic", peer->pedantic);
	peer->echo = tg_option_flag(options, "echo", peer->echo);
	peer->headers = tg_option_flag(options, "headers", peer->headers);
	peer->no_responders = tg_option_flag(options, "no_responders",
					     peer->no_responders);
	peer->takes_info |= tg_option_number(options, "protocol") > 0;
	if (peer->local && !peer->project)
		peer->observer = tg_option_flag(options, "observer", false);
	if (!peer->name && tg_option_text(options, "name", &name)) {
		name.len = TG_MIN(name.len, TG_MAX_PEER_NAME);
		peer->name = tg_str_dup(tg_buf_str(&name));
	}
	tg_buf_free(&name);
}

/* A second CONNECT may change the options, but not the user. */
void tg_peer_connect(struct tg_peer *peer, struct tg_str text)
{
	struct tg_json options;
	struct tg_error error;

	if (tg_json_parse(text, &options, &error) ||
	    options.type != TG_JSON_OBJECT) {
		tg_peer_dismiss(peer, TG_PARTING_PROTOCOL, NULL);
		return;
	}
	tg_peer_set_options(peer, &options);
	if (peer->no_responders && !peer->headers)
		tg_peer_dismiss(peer, TG_PARTING_PROTOCOL,
				"no responders requires headers support");
	else if (!peer->project)
		tg_peer_log_in(peer, &options);
	else
		tg_peer_acknowledge(peer);
}

bool tg_peer_skip_connect(struct tg_peer *peer)
{
	struct tg_pass *pass = tg_peer_free_pass(peer);

	if (!pass) {
		tg_peer_turn_away(peer);
		return false;
	}
	tg_peer_take_pass(peer, pass);
	tg_peer_admit(peer, tg_str(pass->role->project));
	return peer->project;
}
