// SPDX-License-Identifier: MIT
/* The kernel's buckets for single connections: their class, and overrides. */
#include "base/json_writer.h"
#include "base/log.h"
#include "daemon/bus/peer.h"
#include "daemon/bus/rate_request.h"

/* The rule for the port has put every connection in the class of clients. */
int tg_peer_enrol(struct tg_peer *peer, struct tg_error *error)
{
	const enum tg_bus_class class = tg_peer_class(peer);
	const struct tg_bus *bus = peer->bus;

	if (!bus->kernel || class == TG_CLASS_CLIENT ||
	    !tidegate_socket_enrol(
		    bus->kernel, peer->conn.fd,
		    tg_class_name(bus->datapath, tg_bus_classes[class]).text))
		return 0;
	return tg_fail(error, -EIO, "%s", tidegate_error());
}

static bool tg_rate_request_hits(const struct tg_rate_request *request,
				 const struct tg_peer *peer)
{
	if (!peer->admitted || peer->local || tg_peer_is_leaving(peer))
		return false;
	if (request->by == TG_BY_ID)
		return tg_peer_id(peer) == request->id;
	if (request->by == TG_BY_GROUP && peer->kind != TG_PEER_CLIENT)
		return false;
	return tg_str_equal(tg_buf_str(&request->target),
			    tg_str(request->by == TG_BY_GROUP ?
					   peer->pass->role->group :
					   tg_peer_name(peer)));
}

static int tg_rate_request_apply(struct tg_rate_request *request,
				 struct tg_bus *bus, struct tg_buf *out,
				 struct tg_error *error)
{
	const char *kind = request->by == TG_BY_GROUP ? "group" : "connection";
	const char *target = tg_buf_cstr(&request->target);
	const struct tg_peer *peer;
	size_t count = 0;

	if (!bus->kernel)
		return tg_fail(
			error, -EOPNOTSUPP,
			"only the kernel can enforce a rate; set devices in [datapath]");

	tg_json_open_object(out, NULL);
	tg_json_open_array(out, "changed");
	tg_for_each_peer(peer, bus) {
		if (!tg_rate_request_hits(request, peer))
			continue;
		if (tidegate_socket_set(bus->kernel, peer->conn.fd,
					&request->settings))
			return tg_fail(error, -EIO, "connection %ju: %s",
				       (uintmax_t)tg_peer_id(peer),
				       tidegate_error());
		tg_json_uint(out, NULL, tg_peer_id(peer));
		count++;
	}
	tg_json_close_array(out);
	tg_json_close_object(out);
	if (!count)
		return tg_fail(error, -ENOENT, "no %s '%s' is connected", kind,
			       target);
	tg_log("bus: the bucket of %s '%s' was changed", kind, target);
	return 0;
}

int tg_admin_set_rate(struct tg_bus *bus, struct tg_str text,
		      struct tg_buf *out, struct tg_error *error)
{
	struct tg_rate_request request = { 0 };
	int err = tg_rate_request_parse(&request, text, error);

	if (!err)
		err = tg_rate_request_apply(&request, bus, out, error);
	tg_buf_free(&request.target);
	return err;
}

/* Returns false unless the peer is a gateway that listens for it. */
static bool tg_rate_request_relay(struct tg_peer *peer, struct tg_str body)
{
	const uint64_t before = peer->traffic.out.messages;
	struct tg_message order = { .only = peer, .body = body };
	char subject[sizeof(TG_GATEWAY_RATE_PREFIX) + TG_MAX_BUS_NAME];

	if (tg_peer_class(peer) != TG_CLASS_GROUP)
		return false;
	stpcpy(stpcpy(subject, TG_GATEWAY_RATE_PREFIX),
	       peer->pass->role->group);
	order.subject = tg_str(subject);
	tg_route_notice(peer->bus, NULL, &order);
	return peer->traffic.out.messages != before;
}

/* Only the server knows who is an administrator, so it passes the request on. */
int tg_admin_set_gateway_rate(struct tg_bus *bus, struct tg_str body,
			      struct tg_buf *out, struct tg_error *error)
{
	struct tg_rate_request request = { 0 };
	int err = tg_rate_request_parse(&request, body, error);
	struct tg_peer *peer;
	size_t count = 0;

	tg_json_open_object(out, NULL);
	tg_json_open_array(out, "told");
	tg_for_each_peer(peer, bus) {
		if (err || !tg_rate_request_hits(&request, peer) ||
		    !tg_rate_request_relay(peer, body))
			continue;
		tg_json_uint(out, NULL, tg_peer_id(peer));
		count++;
	}
	tg_json_close_array(out);
	tg_json_close_object(out);
	if (!err && !count)
		err = tg_fail(
			error, -ENOENT,
			"no gateway of '%s' is connected that has Devices in its command file",
			tg_buf_cstr(&request.target));
	tg_buf_free(&request.target);
	return err;
}
