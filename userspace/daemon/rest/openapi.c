// SPDX-License-Identifier: MIT
/* /openapi.json: the services that the caller may call, in OpenAPI 3.1. */
#include "base/json_writer.h"
#include "daemon/rest/request.h"
#include "daemon/service/inspect.h"
#include "daemon/service/schema.h"

/* package is NULL for the reply of a failure. */
static void tg_api_body(struct tg_buf *out, const char *name,
			const struct tg_package *package,
			void (*schema)(struct tg_buf *, const char *,
				       const struct tg_package *))
{
	tg_json_open_object(out, "content");
	tg_json_open_object(out, "application/json");
	tg_json_open_object(out, "schema");
	schema(out, name, package);
	tg_buf_add(out, TG_STR("}}}"));
}

static void tg_api_names(struct tg_buf *out, const struct tg_service *service,
			 bool versioned)
{
	char *const *text = service->text;
	struct tg_buf id = { 0 };

	tg_buf_printf(&id, "%s.%s%s%s", text[TG_SERVICE_COLLECTION],
		      text[TG_SERVICE_NAME], versioned ? "." : "",
		      versioned ? text[TG_SERVICE_VERSION] : "");
	tg_json_str(out, "operationId", tg_buf_str(&id));
	tg_buf_free(&id);
	tg_json_string(out, "summary", text[TG_SERVICE_DESCRIPTION]);
	tg_json_open_array(out, "tags");
	tg_json_string(out, NULL, text[TG_SERVICE_COLLECTION]);
	tg_json_close_array(out);
}

/* One service that no longer compiles must not hide the others. */
static void tg_api_operation(struct tg_buf *out, struct tg_inspector *inspector,
			     const struct tg_service *service)
{
	const char *name = service->text[TG_SERVICE_NAME];
	const struct tg_package *package;
	struct tg_error error;
	const int err = tg_inspect(inspector, service, &package, &error);

	if (err) {
		tg_json_string(out, "description", error.text);
	} else {
		tg_json_open_object(out, "requestBody");
		tg_api_body(out, name, package, tg_schema_request);
		tg_json_close_object(out);
	}

	tg_json_open_object(out, "responses");
	if (!err) {
		tg_json_open_object(out, "200");
		tg_json_string(out, "description", "Execution Successful");
		tg_api_body(out, name, package, tg_schema_response);
		tg_json_close_object(out);
	}
	tg_json_raw(out, "default",
		    TG_STR("{\"$ref\":\"#/components/responses/Failure\"}"));
	tg_json_close_object(out);
}

static void tg_api_path(struct tg_buf *out, struct tg_inspector *inspector,
			const struct tg_service *service)
{
	struct tg_buf path = { 0 };

	tg_service_path(&path, service, !service->is_default);
	tg_json_open_object(out, tg_buf_cstr(&path));
	tg_buf_free(&path);
	tg_json_open_object(out, "post");
	tg_api_names(out, service, !service->is_default);
	tg_api_operation(out, inspector, service);
	tg_buf_add(out, TG_STR("}}"));
}

static void tg_api_preamble(struct tg_buf *out, struct tg_str base_url)
{
	tg_json_string(out, "openapi", "3.1.0");
	tg_json_raw(
		out, "info",
		TG_STR("{\"title\":\"Tidegate services\",\"version\":\"" TG_VERSION
		       "\"}"));
	tg_json_open_array(out, "servers");
	tg_json_open_object(out, NULL);
	tg_json_str(out, "url", base_url);
	tg_buf_add(out, TG_STR("}]"));
	tg_json_raw(out, "security",
		    TG_STR("[{\"basic\":[]},{\"bearer\":[]}]"));

	tg_json_open_object(out, "components");
	tg_json_raw(
		out, "securitySchemes",
		TG_STR("{\"basic\":{\"type\":\"http\",\"scheme\":\"basic\"},"
		       "\"bearer\":{\"type\":\"http\",\"scheme\":\"bearer\",\"bearerFormat\":\"JWT\"}}"));
	tg_json_open_object(out, "responses");
	tg_json_open_object(out, "Failure");
	tg_json_string(out, "description", "StatusDescription names the cause");
	tg_api_body(out, "failure", NULL, tg_schema_response);
	tg_buf_add(out, TG_STR("}}}"));
}

enum tg_http_status tg_describe_api(struct tg_request *request)
{
	struct tg_dispatcher *dispatcher = request->server->rest->dispatcher;
	struct tg_buf *out = tg_reply_body(request);
	struct tg_list services, *link;
	struct tg_inspector inspector;

	tg_list_init(&services);
	if (!tg_request_services(request, &services))
		return TG_HTTP_UNAVAILABLE;

	tg_json_open_object(out, NULL);
	tg_api_preamble(out, tg_buf_str(&request->base_url));
	tg_json_open_object(out, "paths");
	tg_inspector_init(&inspector, dispatcher);
	tg_list_for_each(link, &services)
		if (tg_service_at(link)->started)
			tg_api_path(out, &inspector, tg_service_at(link));
	tg_inspector_destroy(&inspector);
	tg_buf_add(out, TG_STR("}}"));
	tg_services_put(&services);
	return TG_HTTP_OK;
}
