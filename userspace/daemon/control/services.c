// SPDX-License-Identifier: MIT
/* Control requests about one service, or about those that a pattern selects. */
#include "base/json_writer.h"
#include "base/units.h"
#include "daemon/control/order.h"
#include "daemon/service/inspect.h"

static struct tg_service_name tg_order_service(const struct tg_order *order)
{
	struct tg_service_name id =
		tg_service_name_parse(tg_order_text(order, TG_ATTR_SERVICE));

	if (tg_order_get(order, TG_ATTR_VERSION).data)
		id.version = tg_order_text(order, TG_ATTR_VERSION);
	return id;
}

int tg_order_service_create(struct tg_order *order)
{
	struct tg_gateway *gateway = order->gateway;
	struct tg_service *service = tg_service_new();
	struct tg_json definition;
	int err = tg_order_json(order, TG_JSON_OBJECT, &definition);

	if (!err)
		err = tg_service_read(service, &definition, &order->error);
	if (!err)
		err = tg_service_create(&gateway->dispatcher, &gateway->catalog,
					service, &order->error);
	tg_service_put(service);
	return err;
}

int tg_order_service_change(struct tg_order *order)
{
	const struct tg_str user = tg_order_text(order, TG_ATTR_USER);
	const struct tg_service_name id = tg_order_service(order);
	const enum tg_control_type type = order->message.type;
	struct tg_txn txn;

	tg_txn_begin(&txn, &order->gateway->catalog, true, &order->error);
	if (type == TG_CONTROL_GRANT)
		tg_registry_grant(&txn, &id, user);
	else if (type == TG_CONTROL_REVOKE)
		tg_registry_revoke(&txn, &id, user);
	else if (type == TG_CONTROL_SERVICE_DROP)
		tg_registry_drop(&txn, &id);
	else if (type == TG_CONTROL_SERVICE_DEFAULT)
		tg_registry_set_default(&txn, &id);
	else
		tg_registry_set_started(&txn, &id,
					type == TG_CONTROL_SERVICE_START);
	return tg_txn_end(&txn);
}

static void tg_json_optional(struct tg_buf *out, const char *key,
			     const char *text)
{
	tg_json_string(out, key, text[0] ? text : NULL);
}

static void tg_service_summary(struct tg_buf *out,
			       const struct tg_service *service)
{
	char *const *text = service->text;

	tg_json_string(out, "collection", text[TG_SERVICE_COLLECTION]);
	tg_json_string(out, "name", text[TG_SERVICE_NAME]);
	tg_json_string(out, "version", text[TG_SERVICE_VERSION]);
	tg_json_bool(out, "default", service->is_default);
	tg_json_string(out, "status", service->started ? "started" : "stopped");
	tg_json_string(out, "database", text[TG_SERVICE_DATABASE]);
	tg_json_optional(out, "description", text[TG_SERVICE_DESCRIPTION]);
}

int tg_order_service_list(struct tg_order *order)
{
	const struct tg_service_name pattern = tg_order_service(order);
	struct tg_buf *out = tg_order_out(order);
	struct tg_list services, *link;
	struct tg_txn txn;
	int err;

	tg_list_init(&services);
	tg_txn_begin(&txn, &order->gateway->catalog, false, &order->error);
	tg_registry_list(&txn, &pattern, NULL, &services);
	err = tg_txn_end(&txn);

	tg_json_open_array(out, NULL);
	tg_list_for_each(link, &services) {
		tg_json_open_object(out, NULL);
		tg_service_summary(out, tg_service_at(link));
		tg_json_close_object(out);
	}
	tg_json_close_array(out);
	tg_services_put(&services);
	return err;
}

static void tg_service_details(struct tg_buf *out,
			       const struct tg_service *service)
{
	tg_json_optional(out, "owner", service->text[TG_SERVICE_OWNER]);
	tg_json_optional(out, "qualifier", service->text[TG_SERVICE_QUALIFIER]);
	tg_json_bool(out, "identity", service->identity);
	tg_json_string(out, "time_limit",
		       service->time_limit_ns ?
			       tg_format_time(service->time_limit_ns).text :
			       NULL);
	tg_json_string(out, "max_reply",
		       service->max_reply ?
			       tg_format_size(service->max_reply).text :
			       NULL);
	tg_json_string(out, "sql", service->text[TG_SERVICE_SQL]);
}

int tg_order_service_show(struct tg_order *order)
{
	const struct tg_service_name id = tg_order_service(order);
	struct tg_buf *out = tg_order_out(order);
	struct tg_service *service;
	struct tg_txn txn;

	tg_txn_begin(&txn, &order->gateway->catalog, false, &order->error);
	service = tg_registry_find(&txn, &id);
	if (service) {
		tg_json_open_object(out, NULL);
		tg_service_summary(out, service);
		tg_service_details(out, service);
		tg_json_open_array(out, "grants");
		tg_registry_grantees(&txn, &id, out);
		tg_json_close_array(out);
		tg_json_close_object(out);
	}
	tg_service_put(service);
	return tg_txn_end(&txn);
}

int tg_order_service_call(struct tg_order *order)
{
	const struct tg_service_name id = tg_order_service(order);
	struct tg_call *call = &order->call;
	struct tg_txn txn;
	int err;

	tg_txn_begin(&txn, &order->gateway->catalog, false, &order->error);
	call->service = tg_registry_find(&txn, &id);
	if (call->service && !call->service->started)
		tg_txn_fail(&txn, -EAGAIN,
			    "the service " TG_SERVICE_FORMAT " is stopped",
			    TG_SERVICE_ARGS(&id));
	err = tg_txn_end(&txn);
	return err ? err : tg_order_json(order, TG_JSON_OBJECT, &call->body);
}
