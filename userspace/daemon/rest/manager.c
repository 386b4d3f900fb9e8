// SPDX-License-Identifier: MIT
/* DB2ServiceManager, which creates and drops services. */
#include "base/json_writer.h"
#include "daemon/rest/request.h"
#include "daemon/service/inspect.h"

static int tg_manager_create(const struct tg_rest *rest,
			     struct tg_service *service, const char *creator,
			     struct tg_error *error)
{
	if (!service->text[TG_SERVICE_OWNER][0])
		tg_service_set(service, TG_SERVICE_OWNER, tg_str(creator));
	return tg_service_create(rest->dispatcher, rest->catalog, service,
				 error);
}

static int tg_manager_drop(const struct tg_rest *rest,
			   const struct tg_service *service,
			   struct tg_error *error)
{
	const struct tg_service_name id = tg_service_name(service);
	struct tg_txn txn;

	tg_txn_begin(&txn, rest->catalog, true, error);
	tg_registry_drop(&txn, &id);
	return tg_txn_end(&txn);
}

static enum tg_http_status tg_manager_serve(struct tg_request *request,
					    const struct tg_json *body,
					    bool creates,
					    struct tg_service *service)
{
	const struct tg_rest *rest = request->server->rest;
	const enum tg_http_status status = creates ? TG_HTTP_CREATED :
						     TG_HTTP_OK;
	struct tg_buf *out = tg_reply_body(request);
	struct tg_error error;
	int err = tg_service_read(service, body, &error);
	const bool versioned = service->text[TG_SERVICE_VERSION][0];

	if (!err && creates)
		err = tg_manager_create(rest, service,
					request->login.identity.name, &error);
	else if (!err)
		err = tg_manager_drop(rest, service, &error);
	if (err)
		return tg_reply_describe(request,
					 err == -EAGAIN ? TG_HTTP_UNAVAILABLE :
							  TG_HTTP_BAD_REQUEST,
					 "%s", error.text);

	tg_reply_describe(request, status,
			  "DB2 Rest Service %s was %s successfully.",
			  service->text[TG_SERVICE_NAME],
			  creates ? "created" : "dropped");
	if (creates && out->len) {
		out->len--; /* opens the object again */
		tg_json_service_url(request, "URL", service, versioned);
		tg_json_close_object(out);
	}
	return status;
}

enum tg_http_status tg_manage(struct tg_request *request)
{
	struct tg_json body, type = { .text = TG_STR("") };
	struct tg_service *service;
	enum tg_http_status status;
	bool creates;

	if (!request->login.identity.admin)
		return tg_reply_describe(
			request, TG_HTTP_FORBIDDEN,
			"only an administrator may create or drop services");
	if (!tg_request_json(request, &body))
		return request->status;

	creates = tg_json_get(&body, "requestType", &type) &&
		  tg_str_equal(type.text, TG_STR("createService"));
	if (!creates && !tg_str_equal(type.text, TG_STR("dropService")))
		return tg_reply_describe(
			request, TG_HTTP_BAD_REQUEST,
			"requestType must be createService or dropService");

	service = tg_service_new();
	status = tg_manager_serve(request, &body, creates, service);
	tg_service_put(service);
	return status;
}
