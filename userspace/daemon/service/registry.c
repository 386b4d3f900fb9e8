// SPDX-License-Identifier: MIT
#include "base/json_writer.h"
#include "base/number.h"
#include "daemon/service/registry.h"

/* The texts first, in the order of enum tg_service_text. */
#define TG_DEFINITION                                             \
	"collection, name, version, description, owner, target, " \
	"statement, qualifier, time_limit_ns, max_reply, tells_identity"
#define TG_SELECT_SERVICES      \
	"SELECT " TG_DEFINITION \
	", is_default, started FROM tidegate_services s "

#define TG_IS_SERVICE "collection = :collection AND name = :name"
#define TG_IS_VERSION TG_IS_SERVICE " AND version = :version"

#define TG_MATCHES(column)                                          \
	"(" column " = :" column " OR :" column " = substr(" column \
	", 1, length(:" column ") - 1) || '*')"
#define TG_MATCHES_PATTERN       \
	TG_MATCHES("collection") \
	" AND " TG_MATCHES("name") " AND :version IN ('', '*', version)"

#define TG_ALLOWS(collection, name)                                                      \
	"(EXISTS (SELECT 1 FROM tidegate_grants g WHERE g.collection = " collection      \
	" AND g.name = " name " AND g.grantee = :user)"                                  \
	" OR EXISTS (SELECT 1 FROM tidegate_services o WHERE o.collection = " collection \
	" AND o.name = " name " AND o.owner = :user))"

static struct tg_str tg_version_arg(const struct tg_service_name *id)
{
	return id->version.len ? id->version : TG_STR("");
}

#define TG_NAME_ARGS(id) (id)->collection, (id)->name, tg_version_arg(id)

static void tg_registry_read(const struct tg_value *values, void *services)
{
	struct tg_service *service = tg_service_new();

	for (int i = 0; i < TG_SERVICE_TEXTS; i++)
		tg_service_set(service, i, tg_value_text(values++));
	service->time_limit_ns = values[0].integer;
	service->max_reply = values[1].integer;
	service->identity = values[2].integer;
	service->is_default = values[3].integer;
	service->started = values[4].integer;
	tg_list_append(services, &service->link);
}

static void tg_registry_fail_missing(struct tg_txn *txn,
				     const struct tg_service_name *id)
{
	if (id->version.len)
		tg_txn_fail(txn, -ENOENT,
			    "the service " TG_SERVICE_FORMAT
			    " does not exist in version %.*s",
			    TG_SERVICE_ARGS(id), TG_STR_ARG(id->version));
	else
		tg_txn_fail(txn, -ENOENT,
			    "the service " TG_SERVICE_FORMAT " does not exist",
			    TG_SERVICE_ARGS(id));
}

struct tg_service *tg_registry_find(struct tg_txn *txn,
				    const struct tg_service_name *id)
{
	struct tg_error ignored;
	struct tg_list found;

	tg_list_init(&found);
	txn->row = tg_registry_read;
	txn->context = &found;
	if (!tg_service_name_check(id, &ignored))
		tg_txn_run(txn,
			   TG_SELECT_SERVICES
			   "WHERE " TG_IS_SERVICE " AND (version = :version"
			   " OR (:version = '' AND is_default = 1))",
			   TG_ARGS(TG_NAME_ARGS(id)));
	txn->context = NULL;
	if (!txn->err && !tg_list_empty(&found))
		return tg_service_at(tg_list_pop(&found));
	tg_services_put(&found);
	tg_registry_fail_missing(txn, id);
	return NULL;
}

void tg_registry_list(struct tg_txn *txn, const struct tg_service_name *pattern,
		      const char *user, struct tg_list *services)
{
	txn->row = tg_registry_read;
	txn->context = services;
	tg_txn_run(txn,
		   TG_SELECT_SERVICES
		   "WHERE " TG_MATCHES_PATTERN " AND (:user = '' OR " TG_ALLOWS(
			   "s.collection",
			   "s.name") ")"
				     " ORDER BY collection, name, version",
		   TG_ARGS(TG_NAME_ARGS(pattern), tg_str(user ? user : "")));
}

bool tg_registry_allows(struct tg_txn *txn, const struct tg_service_name *id,
			const char *user)
{
	return tg_txn_run(txn,
			  "SELECT 1 WHERE " TG_ALLOWS(":collection", ":name"),
			  TG_ARGS(id->collection, id->name, tg_str(user)));
}

static void tg_registry_need_user(struct tg_txn *txn, struct tg_str user)
{
	/* To PostgreSQL, such a name is an error, not a miss. */
	if (tg_utf8_count(user) < 0 ||
	    !tg_txn_run(txn, "SELECT 1 FROM tidegate_users WHERE name = ?",
			TG_ARGS(user)))
		tg_txn_fail(txn, -ENOENT, "the user %.*s does not exist",
			    TG_STR_ARG(user));
}

/* sql takes the columns of TG_DEFINITION, in their order. */
static int64_t tg_registry_write(struct tg_txn *txn, const char *sql,
				 const struct tg_service *service)
{
	const uint64_t numbers[] = { service->time_limit_ns, service->max_reply,
				     service->identity };
	struct tg_str args[TG_SERVICE_TEXTS + TG_ARRAY_SIZE(numbers)];
	char digits[TG_ARRAY_SIZE(numbers)][TG_NUMBER_ROOM];

	for (int i = 0; i < TG_SERVICE_TEXTS; i++)
		args[i] = tg_str(service->text[i]);
	for (size_t i = 0; i < TG_ARRAY_SIZE(numbers); i++)
		args[TG_SERVICE_TEXTS + i] = (struct tg_str){
			digits[i],
			tg_put_uint(digits[i], numbers[i]) - digits[i]
		};

	if (args[TG_SERVICE_OWNER].len)
		tg_registry_need_user(txn, args[TG_SERVICE_OWNER]);
	else
		args[TG_SERVICE_OWNER].data = NULL;
	return tg_txn_run(txn, sql, args);
}

#define TG_INSERT_SERVICE                                                              \
	"INSERT INTO tidegate_services AS s (" TG_DEFINITION                           \
	", is_default, started) VALUES (:collection, :name, ?, ?, ?, ?, ?, "           \
	"?, ?, ?, ?, (SELECT 1 - count(*) FROM tidegate_services WHERE " TG_IS_SERVICE \
	" AND is_default = 1), 1) "                                                    \
	"ON CONFLICT (collection, name, version) "

void tg_registry_add(struct tg_txn *txn, const struct tg_service *service)
{
	const struct tg_service_name id = tg_service_name(service);

	if (!tg_registry_write(txn, TG_INSERT_SERVICE "DO NOTHING", service))
		tg_txn_fail(txn, -EEXIST,
			    "the service " TG_SERVICE_FORMAT
			    " already exists in version %.*s",
			    TG_SERVICE_ARGS(&id), TG_STR_ARG(id.version));
}

#define TG_CHANGEABLE(row)                                        \
	"(" row ".description, coalesce(" row ".owner, ''), " row \
	".target, " row ".statement, " row ".qualifier, " row     \
	".time_limit_ns, " row ".max_reply, " row ".tells_identity)"

#define TG_OR_UPDATE                                         \
	"DO UPDATE SET description = excluded.description,"  \
	" owner = excluded.owner, target = excluded.target," \
	" statement = excluded.statement,"                   \
	" qualifier = excluded.qualifier,"                   \
	" time_limit_ns = excluded.time_limit_ns,"           \
	" max_reply = excluded.max_reply,"                   \
	" tells_identity = excluded.tells_identity"          \
	" WHERE " TG_CHANGEABLE("s") " <> " TG_CHANGEABLE("excluded")

enum tg_registry_change tg_registry_put(struct tg_txn *txn,
					const struct tg_service *service)
{
	if (tg_registry_write(txn, TG_INSERT_SERVICE "DO NOTHING", service))
		return TG_REGISTRY_CREATED;
	return tg_registry_write(txn, TG_INSERT_SERVICE TG_OR_UPDATE, service) ?
		       TG_REGISTRY_UPDATED :
		       TG_REGISTRY_UNCHANGED;
}

void tg_registry_drop(struct tg_txn *txn, const struct tg_service_name *id)
{
	const bool all = tg_str_equal(id->version, TG_STR("*"));
	struct tg_service_name exact = *id;
	struct tg_service *service;

	if (all)
		exact.version.len = 0;
	service = tg_registry_find(txn, &exact);
	if (!service)
		return;
	exact = tg_service_name(service);

	tg_txn_run(txn, "DELETE FROM tidegate_services WHERE " TG_IS_VERSION,
		   TG_ARGS(TG_NAME_ARGS(&exact)));
	if (service->is_default) {
		if (tg_txn_run(
			    txn,
			    "DELETE FROM tidegate_services WHERE " TG_IS_SERVICE,
			    TG_ARGS(id->collection, id->name)) &&
		    !all)
			tg_txn_fail(
				txn, -EINVAL,
				"%.*s is the default version of " TG_SERVICE_FORMAT
				"; drop the others first, or make one of them the default",
				TG_STR_ARG(exact.version), TG_SERVICE_ARGS(id));
		tg_registry_revoke_all(txn, id);
	}
	tg_service_put(service);
}

void tg_registry_set_default(struct tg_txn *txn,
			     const struct tg_service_name *id)
{
	if (!id->version.len)
		tg_txn_fail(txn, -EINVAL, "name the version");
	tg_service_put(tg_registry_find(txn, id));
	tg_txn_run(txn,
		   "UPDATE tidegate_services SET is_default ="
		   " CASE WHEN version = :version THEN 1 ELSE 0 END"
		   " WHERE " TG_IS_SERVICE,
		   TG_ARGS(id->version, id->collection, id->name));
}

void tg_registry_set_started(struct tg_txn *txn,
			     const struct tg_service_name *pattern,
			     bool started)
{
	if (!tg_txn_run(txn,
			"UPDATE tidegate_services SET started = :started"
			" WHERE " TG_MATCHES_PATTERN,
			TG_ARGS(tg_flag_arg(started), TG_NAME_ARGS(pattern))))
		tg_registry_fail_missing(txn, pattern);
}

static void tg_registry_need_grantable(struct tg_txn *txn,
				       const struct tg_service_name *id,
				       struct tg_str user)
{
	if (id->version.len)
		tg_txn_fail(txn, -EINVAL,
			    "a grant covers all versions, so name none");
	tg_service_put(tg_registry_find(txn, id));
	tg_registry_need_user(txn, user);
}

void tg_registry_grant(struct tg_txn *txn, const struct tg_service_name *id,
		       struct tg_str user)
{
	tg_registry_need_grantable(txn, id, user);
	tg_txn_run(txn,
		   "INSERT INTO tidegate_grants VALUES (?, ?, ?)"
		   " ON CONFLICT DO NOTHING",
		   TG_ARGS(id->collection, id->name, user));
}

void tg_registry_revoke(struct tg_txn *txn, const struct tg_service_name *id,
			struct tg_str user)
{
	const struct tg_str *args = TG_ARGS(id->collection, id->name, user);

	tg_registry_need_grantable(txn, id, user);
	/* Else an owner would go on calling after a revoke that succeeded. */
	tg_txn_run(txn,
		   "UPDATE tidegate_services SET owner = NULL"
		   " WHERE " TG_IS_SERVICE " AND owner = :user",
		   args);
	tg_txn_run(txn,
		   "DELETE FROM tidegate_grants"
		   " WHERE " TG_IS_SERVICE " AND grantee = :user",
		   args);
}

void tg_registry_revoke_all(struct tg_txn *txn,
			    const struct tg_service_name *id)
{
	tg_txn_run(txn, "DELETE FROM tidegate_grants WHERE " TG_IS_SERVICE,
		   TG_ARGS(id->collection, id->name));
}

static void tg_registry_read_grantee(const struct tg_value *values, void *out)
{
	tg_json_str(out, NULL, tg_value_text(values));
}

void tg_registry_grantees(struct tg_txn *txn, const struct tg_service_name *id,
			  struct tg_buf *out)
{
	txn->row = tg_registry_read_grantee;
	txn->context = out;
	tg_txn_run(txn,
		   "SELECT grantee FROM tidegate_grants WHERE " TG_IS_SERVICE
		   " ORDER BY grantee",
		   TG_ARGS(id->collection, id->name));
}
