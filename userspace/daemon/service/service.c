// SPDX-License-Identifier: MIT
/* A service's definition: its names, and how a request spells it. */
#include <ctype.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "base/option.h"
#include "daemon/service/service.h"

#define TG_MAX_SQL ((size_t)2 * 1024 * 1024) /* characters, as in Db2 */

/* Db2's own keys keep their case, while those of bind options have none. */
static const struct tg_service_key {
	const char *name;
	const char *description;
	size_t max_chars;
	bool bind_option;
} tg_service_keys[TG_SERVICE_TEXTS] = {
	[TG_SERVICE_COLLECTION] = { "collectionID", "The service's collection",
				    TG_MAX_NAME },
	[TG_SERVICE_NAME] = { "serviceName", "The service's name",
			      TG_MAX_NAME },
	[TG_SERVICE_VERSION] = { "version", "The service's version",
				 TG_MAX_VERSION },
	[TG_SERVICE_DESCRIPTION] = { "description", "What the service does",
				     TG_MAX_DESCRIPTION },
	[TG_SERVICE_OWNER] = { "owner", "A user who needs no grant",
			       TG_MAX_NAME, true },
	[TG_SERVICE_DATABASE] = { "database", "The database that runs it",
				  TG_MAX_NAME, true },
	[TG_SERVICE_SQL] = { "sqlStmt", "One SQL statement", TG_MAX_SQL },
	[TG_SERVICE_QUALIFIER] = { "qualifier",
				   "The schema of unqualified names",
				   TG_MAX_NAME, true },
};

#define TG_AT(member) offsetof(struct tg_service, member)

static const struct tg_option tg_service_options[] = {
	{ "timeLimit", TG_OPTION_TIME, TG_AT(time_limit_ns), "0" },
	{ "maxReply", TG_OPTION_SIZE, TG_AT(max_reply), "0" },
	{ "identity", TG_OPTION_FLAG, TG_AT(identity), "no" },
	{ 0 },
};

struct tg_service *tg_service_new(void)
{
	struct tg_service *service = tg_zalloc(sizeof(*service));

	for (int i = 0; i < TG_SERVICE_TEXTS; i++)
		service->text[i] = tg_str_dup(TG_STR(""));
	service->started = true;
	service->refs = 1;
	tg_list_init(&service->link);
	return service;
}

void tg_service_put(struct tg_service *service)
{
	if (!service || --service->refs)
		return;
	for (int i = 0; i < TG_SERVICE_TEXTS; i++)
		free(service->text[i]);
	free((char *)service->package_key.data);
	free(service);
}

void tg_services_put(struct tg_list *services)
{
	struct tg_list *link;

	while ((link = tg_list_pop(services)))
		tg_service_put(tg_service_at(link));
}

static void tg_service_make_key(struct tg_service *service)
{
	const char *sql = service->text[TG_SERVICE_SQL];
	const char *qualifier = service->text[TG_SERVICE_QUALIFIER];
	const size_t len = strlen(sql) + 1 + strlen(qualifier);
	char *key = tg_zalloc(len + 1);

	stpcpy(stpcpy(key, sql) + 1, qualifier);
	free((char *)service->package_key.data);
	service->package_key = (struct tg_str){ key, len };
}

void tg_service_set(struct tg_service *service, enum tg_service_text which,
		    struct tg_str text)
{
	free(service->text[which]);
	service->text[which] = tg_str_dup(text);
	if (which == TG_SERVICE_SQL || which == TG_SERVICE_QUALIFIER)
		tg_service_make_key(service);
}

struct tg_str tg_service_setup(const struct tg_service *service,
			       struct tg_run *run)
{
	const char *qualifier = service->text[TG_SERVICE_QUALIFIER];

	run->schema = qualifier[0] ? qualifier : NULL;
	return service->package_key;
}

struct tg_service_name tg_service_name_parse(struct tg_str text)
{
	struct tg_service_name id = { TG_STR(TG_DEFAULT_COLLECTION) };

	if (memchr(text.data, '.', text.len))
		id.collection = tg_str_cut(&text, '.');
	id.name = tg_str_cut(&text, '.');
	id.version = text;
	return id;
}

/* A dot or a star would confuse the CLI, and a slash the URL. */
static int tg_name_check(const char *what, struct tg_str name,
			 struct tg_error *error)
{
	const ptrdiff_t chars = tg_utf8_count(name);

	if (chars < 1 || chars > TG_MAX_NAME)
		return tg_fail(error, -EINVAL,
			       "the %s must be 1 to %d characters of UTF-8",
			       what, TG_MAX_NAME);
	for (size_t i = 0; i < name.len; i++)
		if ((unsigned char)name.data[i] <= ' ' ||
		    strchr("./*\\\x7f", name.data[i]))
			return tg_fail(
				error, -EINVAL,
				"the %s '%.*s' may hold no space, control character, dot, slash or star",
				what, TG_STR_ARG(name));
	return 0;
}

int tg_service_name_check(const struct tg_service_name *id,
			  struct tg_error *error)
{
	const struct tg_str version = id->version;
	int err = tg_name_check("collection", id->collection, error);

	if (!err)
		err = tg_name_check("service's name", id->name, error);
	for (size_t i = 0; !err && i < version.len; i++)
		if (i == TG_MAX_VERSION || !version.data[i] ||
		    !(isalnum((unsigned char)version.data[i]) ||
		      strchr("_@#$", version.data[i])))
			err = tg_fail(
				error, -EINVAL,
				"the version '%.*s' must be at most %d letters, digits, _, @, # or $",
				TG_STR_ARG(version), TG_MAX_VERSION);
	return err;
}

static int tg_service_read_text(struct tg_service *service,
				enum tg_service_text which,
				const struct tg_json *value, struct tg_str text,
				struct tg_error *error)
{
	const struct tg_service_key *key = &tg_service_keys[which];

	if (value->type != TG_JSON_STRING)
		return tg_fail(error, -EINVAL, "%s must be a string",
			       key->name);
	if (memchr(text.data, '\0', text.len))
		return tg_fail(error, -EINVAL, "%s holds a NUL", key->name);
	if ((size_t)tg_utf8_count(text) > key->max_chars)
		return tg_fail(error, -EINVAL,
			       "%s is longer than %zu characters", key->name,
			       key->max_chars);
	if (service->text[which][0])
		return tg_fail(error, -EINVAL, "%s is given twice", key->name);
	tg_service_set(service, which, text);
	return 0;
}

static int tg_service_read_member(struct tg_service *service, const char *name,
				  const struct tg_json *value,
				  struct tg_buf *text, struct tg_error *error)
{
	const struct tg_option *option;
	int err;

	for (int i = 0; i < TG_SERVICE_TEXTS; i++) {
		const struct tg_service_key *key = &tg_service_keys[i];

		if (strcasecmp(name, key->name) != 0)
			continue;
		if (!key->bind_option && strcmp(name, key->name) != 0)
			return tg_fail(error, -EINVAL, "%s must be spelled %s",
				       name, key->name);
		return tg_service_read_text(service, i, value, tg_buf_str(text),
					    error);
	}

	option = tg_option_find(tg_service_options, name, error);
	if (!option)
		return tg_fail(
			error, -EINVAL,
			"%s is neither a key nor a bind option that applies here",
			name);
	err = tg_option_set(option, service, tg_buf_cstr(text), error);
	if (err)
		tg_error_prefix(error, "%s", option->name);
	return err ? -EINVAL : 0;
}

int tg_service_read(struct tg_service *service, const struct tg_json *request,
		    struct tg_error *error)
{
	struct tg_json_iter members = tg_json_members(request);
	struct tg_buf name = { 0 }, text = { 0 };
	struct tg_service_name id;
	struct tg_json key, value;
	int err = 0;

	while (!err && tg_json_next(&members, &key, &value)) {
		name.len = text.len = 0;
		tg_json_unescape(&name, &key);
		if (value.type == TG_JSON_STRING)
			tg_json_unescape(&text, &value);
		else
			tg_buf_add(&text, value.text);

		if (name.failed || text.failed)
			err = tg_fail(error, -ENOMEM, "out of memory");
		else if (value.type != TG_JSON_NULL &&
			 strcmp(tg_buf_cstr(&name), "requestType") != 0)
			err = tg_service_read_member(service, name.data, &value,
						     &text, error);
	}
	tg_buf_free(&name);
	tg_buf_free(&text);
	if (err)
		return err;

	if (!service->text[TG_SERVICE_NAME][0])
		return tg_fail(error, -EINVAL, "serviceName is missing");
	if (!service->text[TG_SERVICE_COLLECTION][0])
		tg_service_set(service, TG_SERVICE_COLLECTION,
			       TG_STR(TG_DEFAULT_COLLECTION));
	id = tg_service_name(service);
	return tg_service_name_check(&id, error);
}

void tg_service_describe_keys(struct tg_buf *out)
{
	for (int i = 0; i < TG_SERVICE_TEXTS; i++) {
		const struct tg_service_key *key = &tg_service_keys[i];

		tg_json_open_object(out, key->name);
		tg_json_string(out, "type", "string");
		tg_json_uint(out, "maxLength", key->max_chars);
		tg_json_string(out, "description", key->description);
		tg_json_close_object(out);
	}
	for (const struct tg_option *option = tg_service_options; option->name;
	     option++) {
		tg_json_open_object(out, option->name);
		tg_json_string(out, "type", "string");
		if (option->type == TG_OPTION_FLAG)
			tg_json_raw(out, "enum", TG_STR("[\"NO\",\"YES\"]"));
		tg_json_close_object(out);
	}
}
