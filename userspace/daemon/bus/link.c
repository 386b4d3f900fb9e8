// SPDX-License-Identifier: MIT
/*
 * A connection between two servers. Each proves that it has the secret, without
 * sending it; the one that listens does so last, so a stranger learns nothing.
 *
 *	listener	INFO {version, id, nonce, tls_required}, then perhaps TLS
 *	dialler		CONNECT {version, id, nonce, name, proof}
 *	listener	CONNECT {version, id, name, proof}, or -ERR
 */
#include <openssl/hmac.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/base64.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "daemon/bus/mesh.h"

#define TG_VERSION_KEY "tidegate_link"
#define TG_EXPORTER_LABEL "EXPORTER-tidegate-link"
#define TG_NONCE_SIZE 18

struct tg_link *tg_link_to(const struct tg_mesh *mesh, uint64_t id)
{
	struct tg_link *newest = NULL;

	tg_for_each_slot(slot, mesh->up) {
		struct tg_link *link = mesh->links[slot];

		if (link->far_id == id &&
		    (!newest ||
		     tg_peer_id(&link->peer) > tg_peer_id(&newest->peer)))
			newest = link;
	}
	return newest;
}

int tg_link_identify(const struct tg_json *object, uint64_t *id,
		     struct tg_error *error)
{
	const uint64_t version = tg_option_number(object, TG_VERSION_KEY);

	if (!version)
		return tg_fail(
			error, -EPROTO,
			"one side is not the link_listen of a Tidegate server");
	if (version != TG_LINK_VERSION)
		return tg_fail(
			error, -EPROTO,
			"the two sides have versions %d and %ju of the link protocol; upgrade the older",
			TG_LINK_VERSION, (uintmax_t)version);
	*id = tg_option_number(object, "id");
	return *id ? 0 : tg_fail(error, -EPROTO, "a server has no id");
}

static void tg_link_introduce(const struct tg_link *link, struct tg_buf *out)
{
	tg_json_uint(out, TG_VERSION_KEY, TG_LINK_VERSION);
	tg_json_uint(out, "id", tg_self(link->peer.bus)->id);
}

static void tg_nonce_make(struct tg_buf *nonce)
{
	char bytes[TG_NONCE_SIZE];

	arc4random_buf(bytes, sizeof(bytes));
	tg_base64_encode(nonce, (struct tg_str){ bytes, sizeof(bytes) });
}

/* After the greeting, the proofs cover the dialler, and the TLS session if any. */
static void tg_link_transcribe(struct tg_link *link, uint64_t id,
			       struct tg_str nonce)
{
	unsigned char session[32] = { 0 };
	SSL *tls = link->peer.conn.tls;

	if (tls && SSL_export_keying_material(
			   tls, session, sizeof(session), TG_EXPORTER_LABEL,
			   strlen(TG_EXPORTER_LABEL), NULL, 0, 0) != 1)
		link->transcript.failed = true;
	tg_write_number(&link->transcript, id, 8);
	tg_write_text(&link->transcript, nonce);
	tg_buf_add(&link->transcript,
		   (struct tg_str){ (char *)session, sizeof(session) });
}

/* The two sides' proofs differ, so that neither can be sent back. */
static void tg_link_prove(struct tg_link *link, bool dialler,
			  struct tg_buf *proof)
{
	const char *secret = link->peer.bus->mesh->secret;
	struct tg_buf *transcript = &link->transcript;
	unsigned char digest[EVP_MAX_MD_SIZE];
	unsigned int len;

	tg_buf_add_char(transcript, dialler ? 'D' : 'L');
	if (transcript->failed || !secret[0] ||
	    !HMAC(EVP_sha256(), secret, (int)strlen(secret),
		  (unsigned char *)transcript->data, transcript->len--, digest,
		  &len))
		proof->failed = true;
	else
		tg_base64_encode(proof, (struct tg_str){ (char *)digest, len });
}

static void tg_link_send_proof(struct tg_link *link, struct tg_str nonce)
{
	struct tg_buf line = { 0 }, proof = { 0 };

	tg_link_prove(link, link->dialled, &proof);
	tg_buf_add(&line, TG_STR("CONNECT {"));
	tg_link_introduce(link, &line);
	if (nonce.len)
		tg_json_str(&line, "nonce", nonce);
	tg_json_string(&line, "name", tg_bus_name(link->peer.bus));
	tg_json_str(&line, "proof", tg_buf_str(&proof));
	tg_buf_add(&line, TG_STR("}\r\n"));
	tg_peer_send(&link->peer, tg_buf_str(&line));
	tg_buf_free(&proof);
	tg_buf_free(&line);
}

static bool tg_link_check_proof(struct tg_link *link,
				const struct tg_json *object)
{
	struct tg_buf given = { 0 }, right = { 0 };
	bool good;

	tg_link_prove(link, !link->dialled, &right);
	good = tg_option_text(object, "proof", &given) && !right.failed &&
	       given.len == right.len &&
	       !CRYPTO_memcmp(given.data, right.data, right.len);
	tg_buf_free(&given);
	tg_buf_free(&right);
	return good;
}

static int tg_link_check_room(const struct tg_link *link,
			      struct tg_error *error)
{
	const struct tg_bus *bus = link->peer.bus;
	const struct tg_server *known = tg_server_find(bus->mesh, link->far_id);

	if (known == tg_self(bus))
		return tg_fail(error, -ELOOP, "a server cannot link to itself");
	if (bus->mesh->up == UINT64_MAX)
		return tg_fail(error, -E2BIG, "a server has at most %d links",
			       TG_SLOTS);
	if (__builtin_popcountll(bus->mesh->reachable) + 1 >= TG_MAX_SERVERS &&
	    !(known && tg_is_reachable(bus, known)))
		return tg_fail(
			error, -E2BIG,
			"at most %d servers can be linked; join a NATS cluster for more",
			TG_MAX_SERVERS);
	return 0;
}

static int tg_link_vet(struct tg_link *link, struct tg_str text,
		       struct tg_error *error)
{
	struct tg_buf nonce = { 0 }, name = { 0 };
	struct tg_json object;
	uint64_t id;

	if (!tg_str_skip(&text, TG_STR("CONNECT ")) ||
	    tg_json_parse(text, &object, error) ||
	    object.type != TG_JSON_OBJECT)
		return tg_fail(error, -EPERM, "Authorization Violation");
	if (tg_link_identify(&object, &id, error))
		return -EPROTO;
	if (!link->dialled) {
		link->far_id = id;
		tg_option_text(&object, "nonce", &nonce);
		tg_link_transcribe(link, id, tg_buf_str(&nonce));
		tg_buf_free(&nonce);
	}
	if (!tg_link_check_proof(link, &object))
		return tg_fail(error, -EPERM,
			       "the two sides differ in link_secret");

	tg_option_text(&object, "name", &name);
	link->peer.name = tg_str_dup(tg_buf_str(&name));
	tg_buf_free(&name);
	return tg_link_check_room(link, error) ?:
		       tg_peer_enrol(&link->peer, error);
}

static void tg_link_raise(struct tg_link *link)
{
	struct tg_bus *bus = link->peer.bus;
	struct tg_mesh *mesh = bus->mesh;

	if (!link->dialled)
		tg_link_send_proof(link, TG_STR(""));
	if (link->partner)
		link->partner->dial.trouble[0] = '\0';
	tg_buf_free(&link->transcript);
	link->peer.admitted = true;
	link->slot = __builtin_ctzll(~mesh->up);
	mesh->links[link->slot] = link;
	mesh->up |= TG_BIT(link->slot);
	tg_for_each_slot(slot, mesh->known)
		mesh->servers[slot]->told &= ~TG_BIT(link->slot);
	tg_log("bus: linked to '%s' at %s", tg_peer_name(&link->peer),
	       tg_peer_address(&link->peer).text);
	tg_mesh_review(bus);
}

/* Only the side that dialled logs it, or strangers could fill the log. */
static void tg_link_refuse(struct tg_link *link, const char *why)
{
	struct tg_partner *partner = link->partner;

	if (partner) {
		tg_dial_complain(&partner->dial, &partner->endpoint, why);
		partner->link = NULL;
		link->partner = NULL;
	}
	tg_peer_dismiss(&link->peer, TG_PARTING_UNAUTHORIZED,
			link->dialled ? NULL : why);
}

static void tg_link_shake_hands(struct tg_link *link, struct tg_str line)
{
	struct tg_error error;

	if ((link->dialled && tg_is_error_line(line, &error)) ||
	    tg_link_vet(link, line, &error))
		tg_link_refuse(link, error.text);
	else
		tg_link_raise(link);
}

static size_t tg_link_take_line(struct tg_link *link, struct tg_str input)
{
	struct tg_str line;
	const size_t len = tg_peer_cut_line(&link->peer, input,
					    TG_MAX_CONTROL_LINE, &line);

	if (!len)
		return 0;
	if (!link->peer.admitted)
		tg_link_shake_hands(link, line);
	else if (tg_str_equal(line, TG_STR("PING")))
		tg_peer_send(&link->peer, TG_STR("PONG\r\n"));
	else if (!tg_str_equal(line, TG_STR("PONG")))
		tg_peer_cut(&link->peer, TG_PARTING_PROTOCOL);
	return len;
}

static size_t tg_link_take_frame(struct tg_link *link, struct tg_str input)
{
	const enum tg_frame_type type = (uint8_t)input.data[0];
	struct tg_str frame;

	if (input.len < TG_FRAME_HEAD)
		return 0;
	frame.data = input.data + TG_FRAME_HEAD;
	frame.len = tg_get_number(input.data + 1, 4);
	if (frame.len <= TG_MAX_FRAME && input.len - TG_FRAME_HEAD < frame.len)
		return 0;
	if (frame.len > TG_MAX_FRAME ||
	    !(type == TG_FRAME_ADVERT ?
		      tg_advert_receive(link, frame) :
		      tg_courier_receive(link, type, frame))) {
		tg_peer_cut(&link->peer, TG_PARTING_PROTOCOL);
		return 0;
	}
	return TG_FRAME_HEAD + frame.len;
}

size_t tg_link_take(struct tg_link *link, struct tg_str input)
{
	if (link->peer.admitted && (uint8_t)input.data[0] < TG_FRAME_TYPES)
		return tg_link_take_frame(link, input);
	return tg_link_take_line(link, input);
}

void tg_link_closed(struct tg_link *link)
{
	struct tg_partner *partner = link->partner;
	struct tg_bus *bus = link->peer.bus;

	tg_buf_free(&link->transcript);
	if (!link->dialled)
		tg_listener_leave(&bus->link_listener);
	if (partner)
		partner->link = NULL;
	if (partner && !link->peer.admitted)
		tg_dial_complain(&partner->dial, &partner->endpoint,
				 tg_peer_parting(&link->peer).text);
	if (!link->peer.admitted)
		return;

	tg_log("bus: lost the link to '%s': %s", tg_peer_name(&link->peer),
	       tg_peer_parting(&link->peer).text);
	TG_COUNT(bus->stats.links_lost, 1);
	bus->mesh->up &= ~TG_BIT(link->slot);
	bus->mesh->losses++;
	tg_mesh_review(bus);
	tg_partners_tend(bus);
}

void tg_link_dialled(struct tg_partner *partner, int fd, SSL *tls)
{
	struct tg_link *link = tg_zalloc(sizeof(*link));
	struct tg_buf nonce = { 0 };

	if (tg_peer_open(&link->peer, partner->bus, TG_PEER_LINK, fd, NULL)) {
		SSL_free(tls);
		free(link);
		return;
	}
	link->peer.conn.tls = tls;
	link->dialled = true;
	link->far_id = partner->far_id;
	link->partner = partner;
	partner->link = link;

	tg_nonce_make(&nonce);
	tg_buf_add(&link->transcript, tg_buf_str(&partner->greeting));
	tg_link_transcribe(link, tg_self(partner->bus)->id, tg_buf_str(&nonce));
	tg_link_send_proof(link, tg_buf_str(&nonce));
	tg_buf_free(&nonce);
}

void tg_link_accept(struct tg_bus *bus, int fd)
{
	struct tg_link *link = tg_zalloc(sizeof(*link));
	struct tg_buf *info = &link->transcript;
	struct tg_buf text = { 0 };

	if (tg_peer_open(&link->peer, bus, TG_PEER_LINK, fd, bus->link_tls)) {
		tg_listener_leave(&bus->link_listener);
		free(link);
		return;
	}
	/* What [tls] asks of clients is not asked of servers. */
	if (bus->link_tls)
		SSL_set_verify(link->peer.conn.tls, SSL_VERIFY_NONE, NULL);

	tg_nonce_make(&text);
	tg_json_open_object(info, NULL);
	tg_link_introduce(link, info);
	tg_json_str(info, "nonce", tg_buf_str(&text));
	tg_json_bool(info, "tls_required", bus->link_tls);
	tg_json_close_object(info);

	text.len = 0;
	tg_buf_printf(&text, "INFO %s\r\n", tg_buf_cstr(info));
	send(fd, text.data, text.len, MSG_NOSIGNAL);
	tg_buf_free(&text);
}
