// SPDX-License-Identifier: MIT
/* The table of control requests, and those that take only a few lines. */
#include "base/units.h"
#include "daemon/control/order.h"
#include "daemon/service/backup.h"

int tg_order_json(struct tg_order *order, enum tg_json_type type,
		  struct tg_json *value)
{
	const int err = tg_json_parse(tg_order_text(order, TG_ATTR_DATA), value,
				      &order->error);

	if (!err && value->type != type)
		return tg_fail(&order->error, -EINVAL, "expected a JSON %s",
			       type == TG_JSON_ARRAY ? "array" : "object");
	return err;
}

static int tg_order_status(struct tg_order *order)
{
	tg_gateway_status(order->gateway, tg_order_out(order));
	return 0;
}

static int tg_order_stats(struct tg_order *order)
{
	tg_gateway_stats(order->gateway, tg_order_out(order));
	return 0;
}

static int tg_order_reload(struct tg_order *order)
{
	return tg_gateway_reload(order->gateway, tg_order_out(order),
				 &order->error);
}

static int tg_order_backup(struct tg_order *order)
{
	return tg_catalog_backup(&order->gateway->catalog, tg_order_out(order),
				 &order->error);
}

static int tg_order_restore(struct tg_order *order)
{
	struct tg_json backup;

	return tg_order_json(order, TG_JSON_OBJECT, &backup) ?:
		       tg_catalog_restore(&order->gateway->catalog, &backup,
					  &order->error);
}

static int tg_order_user_add(struct tg_order *order)
{
	return tg_user_add(&order->gateway->catalog,
			   tg_order_text(order, TG_ATTR_USER),
			   tg_order_get(order, TG_ATTR_PASSWORD),
			   tg_order_get(order, TG_ATTR_ADMIN).data,
			   &order->error);
}

static int tg_order_user_passwd(struct tg_order *order)
{
	return tg_user_set_password(&order->gateway->catalog,
				    tg_order_text(order, TG_ATTR_USER),
				    tg_order_text(order, TG_ATTR_PASSWORD),
				    &order->error);
}

static int tg_order_user_delete(struct tg_order *order)
{
	return tg_user_delete(&order->gateway->catalog,
			      tg_order_text(order, TG_ATTR_USER),
			      &order->error);
}

static int tg_order_user_list(struct tg_order *order)
{
	return tg_user_list(&order->gateway->catalog, tg_order_out(order),
			    &order->error);
}

static int tg_order_query(struct tg_order *order)
{
	struct tg_buf *values = order->message.values;
	struct tg_call *call = &order->call;

	call->script = tg_buf_cstr(&values[TG_ATTR_DATA]);
	if (strlen(call->script) != values[TG_ATTR_DATA].len ||
	    tg_utf8_count(tg_str(call->script)) < 0)
		return tg_fail(&order->error, -EINVAL,
			       "the SQL is not text in UTF-8");
	call->result.form = tg_order_get(order, TG_ATTR_ARRAYS).data ?
				    TG_RESULT_ARRAYS :
				    TG_RESULT_OBJECTS;
	call->target = tg_dispatcher_find(
		&order->gateway->dispatcher,
		values[TG_ATTR_DATABASE].data ?
			tg_buf_cstr(&values[TG_ATTR_DATABASE]) :
			TG_DEFAULT_DATABASE,
		&order->error);
	return call->target ? 0 : -ENOENT;
}

static int tg_order_manage(struct tg_order *order)
{
	const int err = tg_order_query(order);
	const struct tg_database *database;

	if (err)
		return err;
	database = &order->call.target->database;
	if (!database->engine->manage)
		return tg_fail(
			&order->error, -EOPNOTSUPP,
			"database %s is %s, and this needs a columnar one",
			database->source.name, database->engine->name);
	order->call.manages = true;
	return 0;
}

static int tg_order_request_list(struct tg_order *order)
{
	tg_dispatcher_list(&order->gateway->dispatcher, tg_order_out(order));
	return 0;
}

static int tg_order_request_cancel(struct tg_order *order)
{
	const char *text = tg_buf_cstr(&order->message.values[TG_ATTR_DATA]);
	uint64_t id;
	const int err = tg_parse_count(text, 0, INT64_MAX, &id, &order->error);

	if (!err && !tg_dispatcher_cancel(&order->gateway->dispatcher, id))
		return tg_fail(&order->error, -ENOENT,
			       "no request %s is running", text);
	return err;
}

static const struct tg_order_kind tg_order_kinds[TG_CONTROL_TYPES] = {
	[TG_CONTROL_STATUS] = { tg_order_status },
	[TG_CONTROL_STATS] = { tg_order_stats },
	[TG_CONTROL_RELOAD] = { tg_order_reload },
	[TG_CONTROL_BACKUP] = { tg_order_backup, .blocks = true },
	[TG_CONTROL_RESTORE] = { tg_order_restore, .blocks = true },
	[TG_CONTROL_USER_ADD] = { tg_order_user_add, .blocks = true },
	[TG_CONTROL_USER_PASSWD] = { tg_order_user_passwd, .blocks = true },
	[TG_CONTROL_USER_DELETE] = { tg_order_user_delete, .blocks = true },
	[TG_CONTROL_USER_LIST] = { tg_order_user_list, .blocks = true },
	[TG_CONTROL_GRANT] = { tg_order_service_change, .blocks = true },
	[TG_CONTROL_REVOKE] = { tg_order_service_change, .blocks = true },
	[TG_CONTROL_SERVICE_CREATE] = { tg_order_service_create,
					.blocks = true },
	[TG_CONTROL_SERVICE_APPLY] = { tg_order_service_apply, .blocks = true },
	[TG_CONTROL_SERVICE_LIST] = { tg_order_service_list, .blocks = true },
	[TG_CONTROL_SERVICE_SHOW] = { tg_order_service_show, .blocks = true },
	[TG_CONTROL_SERVICE_DROP] = { tg_order_service_change, .blocks = true },
	[TG_CONTROL_SERVICE_START] = { tg_order_service_change,
				       .blocks = true },
	[TG_CONTROL_SERVICE_STOP] = { tg_order_service_change, .blocks = true },
	[TG_CONTROL_SERVICE_DEFAULT] = { tg_order_service_change,
					 .blocks = true },
	[TG_CONTROL_SERVICE_CALL] = { tg_order_service_call, .blocks = true,
				      .calls = true },
	[TG_CONTROL_QUERY] = { tg_order_query, .calls = true },
	[TG_CONTROL_MANAGE] = { tg_order_manage, .calls = true },
	[TG_CONTROL_REQUEST_LIST] = { tg_order_request_list },
	[TG_CONTROL_REQUEST_CANCEL] = { tg_order_request_cancel },
};

const struct tg_order_kind *tg_order_kind(enum tg_control_type type)
{
	return type < TG_CONTROL_TYPES && tg_order_kinds[type].run ?
		       &tg_order_kinds[type] :
		       NULL;
}
