/* SPDX-License-Identifier: MIT */
#ifndef TG_SERVICE_H
#define TG_SERVICE_H

#include "base/cache.h"
#include "base/json_reader.h"
#include "engines/engine.h"

#define TG_DEFAULT_COLLECTION "SYSIBMSERVICE"
#define TG_DEFAULT_VERSION "V1"
#define TG_MANAGER_SERVICE "DB2ServiceManager"
#define TG_DISCOVER_SERVICE "DB2ServiceDiscover"
#define TG_MAX_NAME 128 /* characters */
#define TG_MAX_VERSION 64
#define TG_MAX_DESCRIPTION 250

/* Without a version, it means the default one. */
struct tg_service_name {
	struct tg_str collection;
	struct tg_str name;
	struct tg_str version;
};

#define TG_SERVICE_FORMAT "%.*s.%.*s"
#define TG_SERVICE_ARGS(id) TG_STR_ARG((id)->collection), TG_STR_ARG((id)->name)

enum tg_service_text {
	TG_SERVICE_COLLECTION,
	TG_SERVICE_NAME,
	TG_SERVICE_VERSION,
	TG_SERVICE_DESCRIPTION,
	TG_SERVICE_OWNER,
	TG_SERVICE_DATABASE,
	TG_SERVICE_SQL,
	TG_SERVICE_QUALIFIER,
	TG_SERVICE_TEXTS,
};

/* One version of a service. Only the thread that has it may change it. */
struct tg_service {
	char *text[TG_SERVICE_TEXTS]; /* never NULL */
	uint64_t time_limit_ns;	      /* 0: the daemon's */
	uint64_t max_reply;	      /* 0: the daemon's */
	bool identity;		      /* the database is told who calls */
	bool is_default;
	bool started;

	unsigned int refs;
	struct tg_list link; /* for lists of them */

	struct tg_str package_key; /* the SQL, a NUL and the qualifier */

	/* What an event loop learns about it; see dispatch.c. */
	struct tg_target *target;
	unsigned int quick_runs;
	bool writes;
};

/* A started service with one reference, and every text empty. */
struct tg_service *tg_service_new(void);
void tg_service_put(struct tg_service *service);

/* Puts every service of a list. */
void tg_services_put(struct tg_list *services);

void tg_service_set(struct tg_service *service, enum tg_service_text which,
		    struct tg_str text);

static inline struct tg_service *tg_service_at(const struct tg_list *link)
{
	return tg_container_of(link, struct tg_service, link);
}

static inline struct tg_service_name
tg_service_name(const struct tg_service *service)
{
	return (struct tg_service_name){
		tg_str(service->text[TG_SERVICE_COLLECTION]),
		tg_str(service->text[TG_SERVICE_NAME]),
		tg_str(service->text[TG_SERVICE_VERSION]),
	};
}

/* Splits COLLECTION.NAME.VERSION, COLLECTION.NAME or NAME. */
struct tg_service_name tg_service_name_parse(struct tg_str text);

/* Checks the spelling of each part that is there. */
tg_must_check int tg_service_name_check(const struct tg_service_name *id,
					struct tg_error *error);

/* Gives run the service's settings, and returns the key of its package. */
struct tg_str tg_service_setup(const struct tg_service *service,
			       struct tg_run *run);

/*
 * Reads a request of the service manager into service, whose name is then
 * known to be good. Its requestType is left to the caller.
 */
tg_must_check int tg_service_read(struct tg_service *service,
				  const struct tg_json *request,
				  struct tg_error *error);

/* The members of such a request's JSON Schema, one for each key. */
void tg_service_describe_keys(struct tg_buf *out);

#endif /* TG_SERVICE_H */
