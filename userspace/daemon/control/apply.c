// SPDX-License-Identifier: MIT
/*
 * Makes the catalog agree with a folder of files, all at once or not at all.
 * The request is an array of {"file", "definition", "grants"}; the reply is an
 * array of {"service", "action"}.
 */
#include <stdlib.h>

#include "base/json_writer.h"
#include "daemon/control/order.h"
#include "daemon/service/inspect.h"

struct tg_wanted {
	struct tg_service *service;
	struct tg_str file;
	struct tg_json grants;
};

struct tg_application {
	struct tg_order *order;
	struct tg_wanted *wanted; /* in order of their names */
	size_t count;
	struct tg_txn txn;
};

/* V2 comes before V10, since the first version becomes the default. */
static int tg_wanted_compare(const void *a, const void *b)
{
	char *const *left = ((const struct tg_wanted *)a)->service->text;
	char *const *right = ((const struct tg_wanted *)b)->service->text;
	int order = 0;

	for (int i = 0; !order && i <= TG_SERVICE_VERSION; i++)
		order = strverscmp(left[i], right[i]);
	return order;
}

static bool tg_wanted_shares(const struct tg_wanted *wanted,
			     enum tg_service_text last)
{
	for (int i = 0; i <= (int)last; i++)
		if (strcmp(wanted[-1].service->text[i],
			   wanted->service->text[i]) != 0)
			return false;
	return true;
}

static int tg_wanted_read(struct tg_wanted *wanted, const struct tg_json *item,
			  struct tg_inspector *inspector,
			  struct tg_error *error)
{
	struct tg_json file, definition;
	int err;

	wanted->service = tg_service_new();
	if (item->type != TG_JSON_OBJECT || !tg_json_get(item, "file", &file) ||
	    !tg_json_get(item, "definition", &definition) ||
	    !tg_json_get(item, "grants", &wanted->grants) ||
	    definition.type != TG_JSON_OBJECT ||
	    wanted->grants.type != TG_JSON_ARRAY)
		return tg_fail(error, -EINVAL, "the request is malformed");

	wanted->file = file.text;
	err = tg_service_read(wanted->service, &definition, error);
	if (!err)
		err = tg_inspect_new(inspector, wanted->service, error);
	if (err)
		tg_error_prefix(error, "%.*s", TG_STR_ARG(file.text));
	return err;
}

static int tg_application_read(struct tg_application *application,
			       const struct tg_json *items)
{
	struct tg_error *error = &application->order->error;
	struct tg_json_iter iter = tg_json_members(items);
	struct tg_inspector inspector;
	struct tg_wanted *wanted;
	struct tg_json item;
	size_t count = 0;
	int err = 0;

	while (tg_json_next(&iter, NULL, &item))
		count++;
	wanted = application->wanted = tg_zalloc((count + 1) * sizeof(*wanted));

	tg_inspector_init(&inspector, &application->order->gateway->dispatcher);
	iter = tg_json_members(items);
	while (!err && tg_json_next(&iter, NULL, &item))
		err = tg_wanted_read(&wanted[application->count++], &item,
				     &inspector, error);
	tg_inspector_destroy(&inspector);
	if (err)
		return err;

	qsort(wanted, count, sizeof(*wanted), tg_wanted_compare);
	for (size_t i = 1; i < count; i++)
		if (tg_wanted_shares(&wanted[i], TG_SERVICE_VERSION))
			return tg_fail(
				error, -EINVAL,
				"%.*s and %.*s define the same version of one service",
				TG_STR_ARG(wanted[i - 1].file),
				TG_STR_ARG(wanted[i].file));
	return 0;
}

static void tg_application_report(struct tg_application *application,
				  const struct tg_service *service,
				  const char *action)
{
	struct tg_buf *out = tg_order_out(application->order);
	struct tg_buf name = { 0 };

	tg_buf_printf(&name, "%s.%s", service->text[TG_SERVICE_COLLECTION],
		      service->text[TG_SERVICE_NAME]);
	tg_json_open_object(out, NULL);
	tg_json_str(out, "service", tg_buf_str(&name));
	tg_json_string(out, "version", service->text[TG_SERVICE_VERSION]);
	tg_json_string(out, "action", action);
	tg_json_close_object(out);
	tg_buf_free(&name);
}

static void tg_application_grant(struct tg_application *application,
				 const struct tg_wanted *wanted, bool afresh)
{
	struct tg_service_name id = tg_service_name(wanted->service);
	struct tg_json_iter iter = tg_json_members(&wanted->grants);
	struct tg_buf name = { 0 };
	struct tg_json user;

	id.version.len = 0;
	if (afresh)
		tg_registry_revoke_all(&application->txn, &id);
	while (tg_json_next(&iter, NULL, &user)) {
		name.len = 0;
		tg_json_unescape(&name, &user);
		tg_registry_grant(&application->txn, &id, tg_buf_str(&name));
	}
	tg_buf_free(&name);
}

/* Makes the first version that has a file the default, instead of leaving. */
static void tg_application_succeed(struct tg_application *application,
				   const struct tg_service *leaving)
{
	const struct tg_service_name old = tg_service_name(leaving);

	for (size_t i = 0; i < application->count; i++) {
		const struct tg_service_name id =
			tg_service_name(application->wanted[i].service);

		if (tg_str_equal(id.name, old.name) &&
		    tg_str_equal(id.collection, old.collection)) {
			tg_registry_set_default(&application->txn, &id);
			return;
		}
	}
}

/* Drops what the collection has beyond the files, its default versions last. */
static void tg_application_prune(struct tg_application *application,
				 const char *collection)
{
	const struct tg_service_name all = { tg_str(collection), TG_STR("*") };
	struct tg_list services, *link;

	tg_list_init(&services);
	tg_registry_list(&application->txn, &all, NULL, &services);
	for (int defaults = false; defaults <= true; defaults++) {
		tg_list_for_each(link, &services) {
			const struct tg_wanted key = { tg_service_at(link) };
			const struct tg_service_name id =
				tg_service_name(key.service);

			if (key.service->is_default != defaults ||
			    bsearch(&key, application->wanted,
				    application->count, sizeof(key),
				    tg_wanted_compare))
				continue;
			if (defaults)
				tg_application_succeed(application,
						       key.service);
			tg_registry_drop(&application->txn, &id);
			tg_application_report(application, key.service,
					      "dropped");
		}
	}
	tg_services_put(&services);
}

static int tg_application_write(struct tg_application *application)
{
	static const char *const actions[] = {
		[TG_REGISTRY_UNCHANGED] = "unchanged",
		[TG_REGISTRY_UPDATED] = "updated",
		[TG_REGISTRY_CREATED] = "created",
	};
	struct tg_order *order = application->order;
	const bool prune = tg_order_get(order, TG_ATTR_PRUNE).data;
	struct tg_txn *txn = &application->txn;

	tg_txn_begin(txn, &order->gateway->catalog, true, &order->error);
	tg_json_open_array(tg_order_out(order), NULL);
	for (size_t i = 0; !txn->err && i < application->count; i++) {
		const struct tg_wanted *wanted = &application->wanted[i];
		const struct tg_service *service = wanted->service;

		tg_application_report(application, service,
				      actions[tg_registry_put(txn, service)]);
		tg_application_grant(
			application, wanted,
			prune && !(i &&
				   tg_wanted_shares(wanted, TG_SERVICE_NAME)));
		if (txn->err)
			tg_error_prefix(txn->error, "%.*s",
					TG_STR_ARG(wanted->file));
	}
	for (size_t i = 0; prune && i < application->count; i++) {
		const struct tg_wanted *wanted = &application->wanted[i];

		if (!i || !tg_wanted_shares(wanted, TG_SERVICE_COLLECTION))
			tg_application_prune(
				application,
				wanted->service->text[TG_SERVICE_COLLECTION]);
	}
	tg_json_close_array(tg_order_out(order));
	return tg_txn_end(txn);
}

int tg_order_service_apply(struct tg_order *order)
{
	struct tg_application application = { order };
	struct tg_json items;
	int err = tg_order_json(order, TG_JSON_ARRAY, &items);

	if (!err)
		err = tg_application_read(&application, &items);
	if (!err)
		err = tg_application_write(&application);
	for (size_t i = 0; i < application.count; i++)
		tg_service_put(application.wanted[i].service);
	free(application.wanted);
	return err;
}
