// SPDX-License-Identifier: MIT
/* Db2's list of services, and its description of one. */

#include "base/json_writer.h"
#include "daemon/rest/request.h"
#include "daemon/service/inspect.h"
#include "daemon/service/schema.h"

#define TG_PROVIDER "db2service-1.0"

void tg_service_path(struct tg_buf *out, const struct tg_service *service,
		     bool versioned)
{
	tg_buf_add(out, TG_STR(TG_SERVICES_PATH));
	for (int i = 0; i < TG_SERVICE_VERSION + versioned; i++) {
		/* The built-in services have only a name. */
		if (!service->text[i][0])
			continue;
		tg_buf_add_char(out, '/');
		tg_url_encode(out, tg_str(service->text[i]));
	}
}

void tg_json_service_url(struct tg_request *request, const char *key,
			 const struct tg_service *service, bool versioned)
{
	struct tg_buf url = { 0 };

	tg_buf_add(&url, tg_buf_str(&request->base_url));
	tg_service_path(&url, service, versioned);
	tg_json_str(tg_reply_body(request), key, tg_buf_str(&url));
	tg_buf_free(&url);
}

bool tg_request_services(struct tg_request *request, struct tg_list *services)
{
	const struct tg_service_name all = { TG_STR("*"), TG_STR("*") };
	const struct tg_identity *identity = &request->login.identity;
	struct tg_error error;
	struct tg_txn txn;

	tg_txn_begin(&txn, request->server->rest->catalog, false, &error);
	tg_registry_list(&txn, &all, identity->admin ? NULL : identity->name,
			 services);
	if (!tg_txn_end(&txn))
		return true;
	tg_services_put(services);
	tg_reply_describe(request, TG_HTTP_UNAVAILABLE, "%s", error.text);
	return false;
}

static struct tg_service *tg_builtin(bool manager)
{
	struct tg_service *service = tg_service_new();

	service->is_default = true;
	tg_service_set(service, TG_SERVICE_NAME,
		       tg_str(manager ? TG_MANAGER_SERVICE :
					TG_DISCOVER_SERVICE));
	tg_service_set(service, TG_SERVICE_DESCRIPTION,
		       tg_str(manager ? "Creates and drops services" :
					"Lists the services"));
	return service;
}

static const char *tg_or_null(const char *text)
{
	return text[0] ? text : NULL;
}

/* Db2 11 starts these keys with a capital, and has no others. */
static void tg_describe_basics(struct tg_request *request,
			       const struct tg_service *service, bool db2_11)
{
	struct tg_buf *out = tg_reply_body(request);
	char *const *text = service->text;

#define TG_KEY(rest) (db2_11 ? "Service" rest : "service" rest)
	tg_json_string(out, TG_KEY("Name"), text[TG_SERVICE_NAME]);
	tg_json_string(out, TG_KEY("CollectionID"),
		       tg_or_null(text[TG_SERVICE_COLLECTION]));
	tg_json_string(out, TG_KEY("Description"),
		       text[TG_SERVICE_DESCRIPTION]);
	tg_json_string(out, TG_KEY("Provider"), TG_PROVIDER);
	tg_json_service_url(request, TG_KEY("URL"), service, true);
	if (db2_11)
		return;
	tg_json_string(out, "version", tg_or_null(text[TG_SERVICE_VERSION]));
	tg_json_bool(out, "isDefaultVersion", service->is_default);
	tg_json_string(out, "serviceStatus",
		       service->started ? "started" : "stopped");
}

enum tg_http_status tg_list_services(struct tg_request *request)
{
	const bool db2_11 =
		TG_READ_ONCE(request->server->rest->config->db2_11_discovery);
	struct tg_buf *out = tg_reply_body(request);
	struct tg_list services, *link;
	struct tg_json body;

	if (!tg_request_json(request, &body))
		return request->status;
	tg_list_init(&services);
	tg_list_append(&services, &tg_builtin(false)->link);
	tg_list_append(&services, &tg_builtin(true)->link);
	if (!tg_request_services(request, &services))
		return TG_HTTP_UNAVAILABLE;

	tg_json_open_object(out, NULL);
	tg_json_open_array(out, "DB2Services");
	tg_list_for_each(link, &services) {
		tg_json_open_object(out, NULL);
		tg_describe_basics(request, tg_service_at(link), db2_11);
		tg_json_close_object(out);
	}
	tg_json_close_array(out);
	tg_json_close_object(out);
	tg_services_put(&services);
	return TG_HTTP_OK;
}

static void tg_open_schema(struct tg_buf *out, const char *key)
{
	tg_json_open_object(out, key);
	tg_json_string(out, "$schema", TG_SCHEMA_DRAFT);
}

/* Leaves the request's schema open, for the caller to fill. */
static struct tg_buf *tg_detail_begin(struct tg_request *request,
				      const struct tg_service *service)
{
	struct tg_buf *out = tg_reply_body(request);

	tg_json_open_object(out, NULL);
	tg_json_open_object(out, service->text[TG_SERVICE_NAME]);
	tg_describe_basics(request, service, false);
	tg_open_schema(out, "RequestSchema");
	return out;
}

/* The same for the response's. */
static void tg_detail_turn(struct tg_buf *out)
{
	tg_json_close_object(out);
	tg_open_schema(out, "ResponseSchema");
}

static enum tg_http_status tg_detail_end(struct tg_buf *out)
{
	tg_buf_add(out, TG_STR("}}}"));
	return TG_HTTP_OK;
}

enum tg_http_status tg_describe_service(struct tg_request *request)
{
	const struct tg_service *service = request->lookup.service;
	const char *name = service->text[TG_SERVICE_NAME];
	const struct tg_package *package;
	struct tg_inspector inspector;
	enum tg_http_status status;
	struct tg_error error;
	int err;

	tg_inspector_init(&inspector, request->server->rest->dispatcher);
	err = tg_inspect(&inspector, service, &package, &error);
	if (err) {
		status = tg_reply_describe(request, tg_http_status_of(err),
					   "%s", error.text);
	} else {
		struct tg_buf *out = tg_detail_begin(request, service);

		tg_schema_request(out, name, package);
		tg_detail_turn(out);
		tg_schema_response(out, name, package);
		status = tg_detail_end(out);
	}
	tg_inspector_destroy(&inspector);
	return status;
}

enum tg_http_status tg_describe_manager(struct tg_request *request)
{
	struct tg_service *service = tg_builtin(true);
	struct tg_buf *out = tg_detail_begin(request, service);

	tg_service_put(service);
	tg_json_string(out, "type", "object");
	tg_json_open_object(out, "properties");
	tg_json_raw(
		out, "requestType",
		TG_STR("{\"type\":\"string\",\"enum\":[\"createService\",\"dropService\"]}"));
	tg_service_describe_keys(out);
	tg_json_close_object(out);
	tg_json_raw(out, "required",
		    TG_STR("[\"requestType\",\"serviceName\"]"));
	tg_detail_turn(out);
	tg_schema_response(out, TG_MANAGER_SERVICE, NULL);
	return tg_detail_end(out);
}

enum tg_http_status tg_describe_discover(struct tg_request *request)
{
	struct tg_service *service = tg_builtin(false);
	struct tg_buf *out = tg_detail_begin(request, service);

	tg_service_put(service);
	tg_json_string(out, "type", "object");
	tg_json_raw(out, "properties", TG_STR("{}"));
	tg_detail_turn(out);
	tg_json_string(out, "type", "object");
	tg_json_raw(
		out, "properties",
		TG_STR("{\"DB2Services\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}}}"));
	return tg_detail_end(out);
}
