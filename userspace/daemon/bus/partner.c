// SPDX-License-Identifier: MIT
/* Dials the servers that the configuration names, and again when a link is lost. */
#include <openssl/ssl.h>
#include <stdlib.h>

#include "daemon/bus/mesh.h"

/* An address that needs no link is tried at every so many intervals. */
#define TG_RECHECK_INTERVALS 30
#define TG_MAX_RECHECK_NS (30 * TG_NS_PER_S)

static struct tg_partner *tg_partner_of(struct tg_dial *dial)
{
	return tg_container_of(dial, struct tg_partner, dial);
}

static struct tg_partner *tg_partner_at(struct tg_list *link)
{
	return tg_container_of(link, struct tg_partner, in_mesh);
}

bool tg_partner_is_needless(const struct tg_partner *partner)
{
	return partner->far_id == tg_self(partner->bus)->id ||
	       tg_link_to(partner->bus->mesh, partner->far_id);
}

/* No certificate is checked: the proofs of the secret cover the TLS session. */
static int tg_partner_greeted(struct tg_dial *dial, const struct tg_json *info,
			      SSL **tls, struct tg_error *error)
{
	struct tg_partner *partner = tg_partner_of(dial);
	SSL_CTX *context;

	if (tg_link_identify(info, &partner->far_id, error))
		return -EPROTO;
	if (tg_partner_is_needless(partner))
		return tg_fail(error, -EALREADY, "no link is needed");
	partner->greeting.len = 0;
	tg_buf_add(&partner->greeting, info->text);

	if (!tg_option_flag(info, "tls_required", false))
		return !partner->bus->link_tls ?
			       0 :
			       tg_fail(error, -EPROTO,
				       "it offers no TLS, which link_tls asks for here");
	context = tg_dial_tls_context();
	*tls = context ? SSL_new(context) : NULL;
	SSL_CTX_free(context);
	return *tls ? 0 : tg_fail(error, -ENOMEM, "TLS: %s", tg_tls_reason());
}

static void tg_partner_connected(struct tg_dial *dial, int fd, SSL *tls)
{
	tg_link_dialled(tg_partner_of(dial), fd, tls);
}

static void tg_partner_failed(struct tg_dial *dial, int err, const char *why)
{
	struct tg_partner *partner = tg_partner_of(dial);

	if (err == -EALREADY) {
		dial->trouble[0] = '\0';
		return;
	}
	partner->far_id = 0;
	tg_dial_complain(dial, &partner->endpoint, why);
}

static const struct tg_dial_ops tg_partner_ops = {
	.greeted = tg_partner_greeted,
	.connected = tg_partner_connected,
	.failed = tg_partner_failed,
};

/* That no link is needed came from a greeting, which proves nothing and may not last. */
static uint64_t tg_partner_interval_ns(const struct tg_partner *partner)
{
	const uint64_t interval_ns =
		partner->bus->config->reconnect_interval_ns;

	if (!tg_partner_is_needless(partner))
		return interval_ns;
	return TG_MIN(TG_RECHECK_INTERVALS * interval_ns,
		      TG_MAX(TG_MAX_RECHECK_NS, interval_ns));
}

/* The interval runs from the last attempt, so a lasting link is redialled at once. */
static void tg_partner_tend(struct tg_partner *partner)
{
	const struct tg_bus_config *config = partner->bus->config;
	struct tg_dial *dial = &partner->dial;

	tg_dial_expire(dial,
		       config->limits[TG_LIMITS_SERVER].connect_timeout_ns);
	if (dial->attempt || partner->link)
		return;
	if (!dial->attempts ||
	    tg_has_passed(dial->began_ms, tg_loop_now_ms(dial->loop),
			  tg_partner_interval_ns(partner)))
		tg_dial_start(dial, &partner->endpoint);
}

void tg_partners_tend(struct tg_bus *bus)
{
	struct tg_list *link;

	tg_list_for_each(link, &bus->mesh->partners)
		tg_partner_tend(tg_partner_at(link));
}

static void tg_partners_end(struct tg_list *partners, enum tg_parting why)
{
	struct tg_list *link = partners->next;

	while (link != partners) {
		struct tg_partner *partner = tg_partner_at(link);

		link = link->next;
		if (partner->link) {
			partner->link->partner = NULL;
			if (why != TG_PARTING_CLOSED)
				tg_peer_cut(&partner->link->peer, why);
		}
		tg_dial_stop(&partner->dial);
		tg_buf_free(&partner->greeting);
		free(partner);
	}
	tg_list_init(partners);
}

void tg_partners_free(struct tg_bus *bus)
{
	tg_partners_end(&bus->mesh->partners, TG_PARTING_CLOSED);
}

static struct tg_partner *tg_partner_find(struct tg_list *partners,
					  const struct tg_endpoint *endpoint)
{
	struct tg_list *link;

	tg_list_for_each(link, partners)
		if (strcmp(tg_partner_at(link)->endpoint.text,
			   endpoint->text) == 0)
			return tg_partner_at(link);
	return NULL;
}

/* Takes those that it has already out of old. */
static void tg_partners_add(struct tg_bus *bus, const char *names,
			    struct tg_list *old)
{
	struct tg_list *partners = &bus->mesh->partners;
	struct tg_str rest = tg_str(names), name;
	struct tg_endpoint endpoint;

	while ((name = tg_str_word(&rest)).len) {
		struct tg_partner *partner;

		if (!tg_link_name_parse(name, &endpoint) ||
		    tg_partner_find(partners, &endpoint))
			continue;
		partner = tg_partner_find(old, &endpoint);
		if (partner) {
			tg_list_remove(&partner->in_mesh);
		} else {
			partner = tg_zalloc(sizeof(*partner));
			partner->bus = bus;
			partner->endpoint = endpoint;
			partner->dial.ops = &tg_partner_ops;
			partner->dial.loop = &bus->loop;
		}
		tg_list_append(partners, &partner->in_mesh);
	}
}

void tg_partners_configure(struct tg_bus *bus)
{
	struct tg_list old;

	tg_list_init(&old);
	tg_list_splice(&old, &bus->mesh->partners);
	tg_partners_add(bus, bus->config->links, &old);
	tg_partners_add(bus, bus->config->server_names, &old);
	tg_partners_end(&old, TG_PARTING_RECONFIGURED);
	tg_partners_tend(bus);
}
