// SPDX-License-Identifier: MIT
/* The kernel's buckets for single connections: their class, and overrides. */
#include <stdlib.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/units.h"
#include "daemon/bus/peer.h"

/* SmartSockets' T_MT_ADMIN_SET_OUTBOUND_RATE_PARAMS. */
struct tg_rate_request {
	struct tg_buf target;
	enum {
		TG_BY_NOTHING,
		TG_BY_ID,
		TG_BY_NAME,
		TG_BY_GROUP
	} by;
	uint64_t id;
	struct tidegate_settings settings;
};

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

static int tg_rate_request_aim(struct tg_rate_request *request, bool group,
			       const struct tg_json *value,
			       struct tg_error *error)
{
	const bool number = !group && value->type == TG_JSON_NUMBER;

	if (request->by)
		return tg_fail(error, -EINVAL,
			       "name one connection or one group, not more");
	if ((value->type != TG_JSON_STRING && !number) || !value->text.len)
		return tg_fail(error, -EINVAL, "expected a name%s",
			       group ? "" : " or an id");
	tg_json_unescape(&request->target, value);
	request->by = group ? TG_BY_GROUP : number ? TG_BY_ID : TG_BY_NAME;
	return number ? tg_parse_count(tg_buf_cstr(&request->target), 1,
				       INT64_MAX, &request->id, error) :
			0;
}

static int tg_rate_request_set(struct tg_rate_request *request,
			       enum tidegate_setting setting,
			       const struct tg_json *value,
			       struct tg_error *error)
{
	char *text = tg_str_dup(value->text), *end;
	int err = 0;

	if (strtod(text, &end) != -1 || *end)
		err = tg_bucket_parse(&request->settings, setting, text, error);
	free(text);
	return err;
}

static int tg_rate_request_take(struct tg_rate_request *request,
				struct tg_str key, const struct tg_json *value,
				struct tg_error *error)
{
	if (tg_str_equal(key, TG_STR("connection")))
		return tg_rate_request_aim(request, false, value, error);
	if (tg_str_equal(key, TG_STR("group_name")))
		return tg_rate_request_aim(request, true, value, error);
	if (tg_str_equal(key, TG_STR("token_rate")))
		return tg_rate_request_set(request, TIDEGATE_SET_RATE, value,
					   error);
	if (tg_str_equal(key, TG_STR("max_tokens")))
		return tg_rate_request_set(request, TIDEGATE_SET_MAX_TOKENS,
					   value, error);
	if (tg_str_equal(key, TG_STR("burst_interval")))
		return tg_rate_request_set(request, TIDEGATE_SET_BURST_INTERVAL,
					   value, error);
	return tg_fail(
		error, -EINVAL,
		"not one of connection, group_name, token_rate, max_tokens and burst_interval");
}

static int tg_rate_request_parse(struct tg_rate_request *request,
				 struct tg_str text, struct tg_error *error)
{
	struct tg_json object, key, value;
	struct tg_json_iter iter;

	if (tg_json_parse(text, &object, error))
		return -EINVAL;
	if (object.type != TG_JSON_OBJECT)
		return tg_fail(error, -EINVAL, "expected a JSON object");
	iter = tg_json_members(&object);
	while (tg_json_next(&iter, &key, &value)) {
		if (tg_rate_request_take(request, key.text, &value, error)) {
			tg_error_prefix(error, "%.*s", TG_STR_ARG(key.text));
			return -EINVAL;
		}
	}
	return request->by ? 0 :
			     tg_fail(error, -EINVAL,
				     "give a connection or a group_name");
}

static bool tg_rate_request_hits(const struct tg_rate_request *request,
				 const struct tg_peer *peer)
{
	if (!peer->project || peer->local || tg_peer_is_leaving(peer))
		return false;
	if (request->by == TG_BY_ID)
		return tg_peer_id(peer) == request->id;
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
