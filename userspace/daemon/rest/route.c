// SPDX-License-Identifier: MIT
/* From a request to its answer: who asks, for what, and with which values. */
#include "daemon/rest/request.h"

/* Db2's limits on the client information, and where each part comes from. */
static const struct tg_client_info {
	enum tg_http_field field;
	size_t max_len;
} tg_client_info[TG_REGISTERS] = {
	[TG_REGISTER_ACCTNG] = { TG_HTTP_ACCTNG, 255 },
	[TG_REGISTER_APPLNAME] = { TG_HTTP_APPLNAME, 128 },
	[TG_REGISTER_CORR_TOKEN] = { TG_HTTP_CORR_TOKEN, 128 },
	[TG_REGISTER_USERID] = { TG_HTTP_USERID, 128 },
	[TG_REGISTER_WRKSTNNAME] = { TG_HTTP_WRKSTNNAME, 255 },
};

static bool tg_request_is(const struct tg_request *request,
			  llhttp_method_t method)
{
	return request->http.parser.method == method;
}

static bool tg_request_reads(const struct tg_request *request)
{
	return tg_request_is(request, HTTP_GET) ||
	       tg_request_is(request, HTTP_HEAD);
}

static void tg_refuse_method(struct tg_request *request, const char *allow)
{
	request->allow = allow;
	tg_reply_error(request, TG_HTTP_BAD_METHOD,
		       "this URL does not take %s, only %s",
		       llhttp_method_name(request->http.parser.method), allow);
}

static bool tg_request_has_json_type(struct tg_request *request)
{
	const struct tg_str type = tg_http_media_type(&request->http);
	const struct tg_str coding = tg_http_get(&request->http,
						 TG_HTTP_CONTENT_ENCODING);

	if (type.len && !tg_str_equal_nocase(type, TG_STR("application/json")))
		tg_reply_describe(
			request, TG_HTTP_BAD_MEDIA_TYPE,
			"Content-Type must be application/json, not %.*s",
			TG_STR_ARG(type));
	else if (coding.len && !tg_str_equal_nocase(coding, TG_STR("identity")))
		tg_reply_describe(request, TG_HTTP_BAD_MEDIA_TYPE,
				  "Content-Encoding %.*s is not supported",
				  TG_STR_ARG(coding));
	else
		return true;
	return false;
}

bool tg_request_json(struct tg_request *request, struct tg_json *object)
{
	struct tg_str text = tg_buf_str(&request->http.body);
	struct tg_error *error = &request->http.error;

	request->status = TG_HTTP_BAD_MEDIA_TYPE;
	if (!tg_str_trim(text).len)
		text = TG_STR("{}");
	else if (!tg_request_has_json_type(request))
		return false;

	request->status = TG_HTTP_BAD_REQUEST;
	if (tg_json_parse(text, object, error))
		tg_reply_describe(request, request->status, "the body has %s",
				  error->text);
	else if (object->type != TG_JSON_OBJECT)
		tg_reply_describe(request, request->status,
				  "the body must be a JSON object");
	else
		return true;
	return false;
}

static void tg_call_answered(struct tg_call *call)
{
	struct tg_request *request = tg_container_of(call, struct tg_request,
						     call);
	char *const *text = call->service->text;
	const int err = call->run.status;

	if (!err)
		tg_reply(request, TG_HTTP_OK);
	else if (err == -EIO)
		tg_reply_error(
			request, TG_HTTP_FAILED,
			"Service %s.%s.(%s) execution failed due to %s Error Location:%s:1",
			text[TG_SERVICE_COLLECTION], text[TG_SERVICE_NAME],
			text[TG_SERVICE_VERSION], call->run.error.text,
			call->target->database.engine->name);
	else
		tg_reply_error(request, tg_http_status_of(err), "%s",
			       call->run.error.text);
}

static bool tg_is_printable_ascii(struct tg_str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.data[i] < ' ' || text.data[i] > '~')
			return false;
	return true;
}

static void tg_default_client_info(struct tg_request *request)
{
	const struct tg_service_name id =
		tg_service_name(request->lookup.service);
	struct tg_str *registers = request->call.registers;
	struct tg_buf *acctng = &request->scratch;

	/* The lookup is over, so the names that it had here are not needed. */
	acctng->len = 0;
	tg_buf_add(acctng, TG_STR("POST "));
	tg_buf_add(acctng, id.collection);
	tg_buf_add_char(acctng, '.');
	tg_buf_add(acctng, id.name);

	registers[TG_REGISTER_SQLID] = tg_str(request->login.identity.name);
	registers[TG_REGISTER_ACCTNG] = tg_buf_str(acctng);
	registers[TG_REGISTER_APPLNAME] = id.name;
	registers[TG_REGISTER_CORR_TOKEN] = TG_STR("");
	registers[TG_REGISTER_USERID] = registers[TG_REGISTER_SQLID];
	registers[TG_REGISTER_WRKSTNNAME] = TG_STR("");
}

static bool tg_read_client_info(struct tg_request *request)
{
	const struct tg_http *http = &request->http;

	tg_default_client_info(request);
	for (int i = TG_REGISTER_ACCTNG; i < TG_REGISTERS; i++) {
		enum tg_http_field field = tg_client_info[i].field;
		struct tg_str text;

		if (field == TG_HTTP_CORR_TOKEN)
			field = tg_http_correlation_field(http);
		if (!tg_http_has(http, field))
			continue;
		text = tg_http_get(http, field);
		if (text.len > tg_client_info[i].max_len ||
		    !tg_is_printable_ascii(text)) {
			tg_reply_describe(
				request, TG_HTTP_BAD_REQUEST,
				"the header %s must be at most %zu printable ASCII characters",
				tg_http_field_name(field),
				tg_client_info[i].max_len);
			return false;
		}
		request->call.registers[i] = text;
	}
	return true;
}

static void tg_route_call(struct tg_request *request)
{
	struct tg_call *call = &request->call;

	if (!tg_request_json(request, &call->body)) {
		tg_reply(request, request->status);
		return;
	}
	if (!tg_read_client_info(request)) {
		tg_reply(request, TG_HTTP_BAD_REQUEST);
		return;
	}
	call->service = request->lookup.service;
	call->done = tg_call_answered;
	request->called = true;
	if (tg_call_start(request->server->runner, call))
		tg_call_answered(call);
	else
		tg_request_calling(request);
}

static void tg_service_found(struct tg_lookup *lookup)
{
	struct tg_request *request = tg_container_of(lookup, struct tg_request,
						     lookup);

	if (lookup->status)
		tg_reply_error(request, tg_http_status_of(lookup->status), "%s",
			       lookup->error.text);
	else if (tg_request_reads(request))
		tg_inspection_start(request, tg_describe_service);
	else
		tg_route_call(request);
}

/* Reads [COLLECTION/]NAME[/VERSION]. */
static bool tg_parse_service_path(struct tg_request *request,
				  struct tg_str path,
				  struct tg_service_name *id)
{
	struct tg_buf *scratch = &request->scratch;
	struct tg_str parts[3] = { 0 };
	size_t count = 0;

	/* With room for it all, the parts do not move as it fills. */
	if (memchr(path.data, '%', path.len) &&
	    !tg_buf_reserve(scratch, path.len))
		return false;
	for (; path.len && count < TG_ARRAY_SIZE(parts); count++) {
		const size_t start = scratch->len;
		struct tg_str *part = &parts[count];

		*part = tg_str_cut(&path, '/');
		if (!part->len)
			return false;
		if (!memchr(part->data, '%', part->len))
			continue;
		if (!tg_url_decode(scratch, *part))
			return false;
		*part = (struct tg_str){ scratch->data + start,
					 scratch->len - start };
	}
	if (count == 1)
		*id = (struct tg_service_name){ TG_STR(TG_DEFAULT_COLLECTION),
						parts[0] };
	else
		*id = (struct tg_service_name){ parts[0], parts[1], parts[2] };
	return !path.len;
}

static void tg_route_service(struct tg_request *request, struct tg_str path)
{
	const struct tg_identity *identity = &request->login.identity;
	struct tg_lookup *lookup = &request->lookup;

	if (!tg_parse_service_path(request, path, &lookup->id)) {
		tg_reply_error(
			request, TG_HTTP_NOT_FOUND,
			"%.*s does not name a service as COLLECTION/NAME or COLLECTION/NAME/VERSION",
			TG_STR_ARG(path));
		return;
	}
	lookup->user = identity->admin ? NULL : identity->name;
	lookup->done = tg_service_found;
	tg_directory_find(request->server->directory, lookup);
}

/* path is what follows /services/. */
static void tg_route_services(struct tg_request *request, struct tg_str path)
{
	const bool reads = tg_request_reads(request);

	if (path.len && path.data[path.len - 1] == '/')
		path.len--;
	if (!path.len && !reads)
		tg_refuse_method(request, "GET, HEAD");
	else if (!reads && !tg_request_is(request, HTTP_POST))
		tg_refuse_method(request, "GET, HEAD, POST");
	else if (!path.len)
		tg_chore_start(request, tg_list_services);
	else if (tg_str_equal(path, TG_STR(TG_DISCOVER_SERVICE)))
		tg_chore_start(request,
			       reads ? tg_describe_discover : tg_list_services);
	else if (tg_str_equal(path, TG_STR(TG_MANAGER_SERVICE)))
		tg_chore_start(request,
			       reads ? tg_describe_manager : tg_manage);
	else
		tg_route_service(request, path);
}

struct tg_str tg_request_path(const struct tg_request *request)
{
	struct tg_str path = tg_http_get(&request->http, TG_HTTP_TARGET);

	if (path.data[0] != '/' && tg_url_skip_scheme(&path))
		while (path.len && path.data[0] != '/')
			path = (struct tg_str){ path.data + 1, path.len - 1 };
	return path;
}

static enum tg_http_status tg_write_page(struct tg_request *request)
{
	request->page->write(request->server->rest->page_context,
			     tg_reply_body(request));
	return TG_HTTP_OK;
}

static void tg_route_document(struct tg_request *request, struct tg_str path)
{
	const struct tg_page *page = request->server->rest->pages;

	while (page->path && !tg_str_equal(path, tg_str(page->path)))
		page++;
	request->page = page->path ? page : NULL;

	if (!page->path && !tg_str_equal(path, TG_STR("/openapi.json")))
		tg_reply_error(request, TG_HTTP_NOT_FOUND,
			       "there is nothing at %.*s; GET " TG_SERVICES_PATH
			       " lists the services",
			       TG_STR_ARG(path));
	else if (!tg_request_reads(request))
		tg_refuse_method(request, "GET, HEAD");
	else if (page->for_admins && !request->login.identity.admin)
		tg_reply_error(request, TG_HTTP_FORBIDDEN,
			       "%s is for administrators; log in as one",
			       page->path);
	else if (page->path)
		tg_chore_start(request, tg_write_page);
	else
		tg_inspection_start(request, tg_describe_api);
}

static void tg_route_known_caller(struct tg_request *request)
{
	struct tg_str path = tg_request_path(request);

	if (memchr(path.data, '?', path.len))
		tg_reply_error(
			request, TG_HTTP_BAD_REQUEST,
			"a URL takes no query string; send parameters as JSON, in the body of a POST");
	else if (!request->http.complete)
		tg_request_continue(request);
	else if (tg_str_skip(&path, TG_STR(TG_SERVICES_PATH "/")))
		tg_route_services(request, path);
	else if (tg_str_equal(path, TG_STR(TG_SERVICES_PATH)))
		tg_route_services(request, TG_STR(""));
	else
		tg_route_document(request, path);
}

static void tg_logged_in(struct tg_login *login, int status,
			 const struct tg_error *error)
{
	struct tg_request *request = tg_container_of(login, struct tg_request,
						     login);

	request->admitted = !status;
	if (status)
		tg_reply_error(request, tg_http_status_of(status), "%s",
			       error->text);
	else
		tg_route_known_caller(request);
}

static void tg_authenticate(struct tg_request *request)
{
	struct tg_str proof = tg_http_get(&request->http,
					  TG_HTTP_AUTHORIZATION);
	const struct tg_str scheme = tg_str_cut(&proof, ' ');
	const SSL *tls = request->client->conn.tls;
	enum tg_proof_kind kind;

	proof = tg_str_trim(proof);
	request->scratch.len = 0;
	if (tg_str_equal_nocase(scheme, TG_STR("Basic"))) {
		kind = TG_PROOF_BASIC;
	} else if (tg_str_equal_nocase(scheme, TG_STR("Bearer"))) {
		kind = TG_PROOF_TOKEN;
	} else if (!scheme.len && tls &&
		   tg_tls_peer_name(tls, &request->scratch)) {
		kind = TG_PROOF_CERTIFICATE;
		proof = tg_buf_str(&request->scratch);
	} else {
		tg_reply_error(request, TG_HTTP_UNAUTHORIZED, "%s",
			       scheme.len ?
				       "Authorization must be Basic or Bearer" :
				       "the request has no credentials");
		return;
	}
	request->login.done = tg_logged_in;
	tg_gate_login(request->server->gate, &request->login, kind, proof);
}

const char *tg_rest_fault(const struct tg_rest *rest)
{
	if (!tg_catalog_is_fresh(rest->catalog))
		return "the catalog is not available";
	if (!tg_dispatcher_is_ready(rest->dispatcher))
		return "a database is not available";
	return TG_READ_ONCE(rest->datapath->fault);
}

static void tg_route_probe(struct tg_request *request, bool readiness)
{
	const struct tg_rest_server *server = request->server;
	const char *fault = server->stopping ? "the gateway is stopping" :
					       tg_rest_fault(server->rest);

	if (!tg_request_reads(request))
		tg_refuse_method(request, "GET, HEAD");
	else if (readiness && fault)
		tg_reply_error(request, TG_HTTP_UNAVAILABLE, "%s", fault);
	else
		tg_reply_error(request, TG_HTTP_OK, "%s",
			       readiness ? "ready" : "alive");
}

/* After a reload, a client with a certificate has to shake hands again. */
static bool tg_certificate_has_lapsed(struct tg_request *request)
{
	const SSL *ssl = request->client->conn.tls;
	struct tg_tls *tls = request->server->rest->tls;

	if (!ssl || !tg_tls_peer_is_outdated(tls, ssl))
		return false;
	request->last = true;
	return !tg_tls_peer_still_holds(tls, ssl);
}

void tg_route(struct tg_request *request)
{
	struct tg_str target = tg_request_path(request);
	const struct tg_str path = tg_str_cut(&target, '?');
	const bool readiness = tg_str_equal(path, TG_STR("/readyz"));

	if (!tg_cors_admits(request))
		tg_reply(request, request->status);
	else if (tg_certificate_has_lapsed(request))
		tg_reply_error(request, TG_HTTP_UNAUTHORIZED,
			       "the client certificate is no longer trusted");
	else if (request->cross_origin && tg_request_is(request, HTTP_OPTIONS))
		tg_reply(request, TG_HTTP_NO_CONTENT);
	else if (readiness || tg_str_equal(path, TG_STR("/healthz")))
		tg_route_probe(request, readiness);
	else
		tg_authenticate(request);
}
