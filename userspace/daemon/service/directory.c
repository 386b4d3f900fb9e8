// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "daemon/service/directory.h"

#define TG_SERVICE_CACHE_BYTES ((size_t)32 * 1024 * 1024)
#define TG_KEY_SIZE (4 * 4 * TG_MAX_NAME)

/* An entry of either cache. */
struct tg_known {
	struct tg_cache_entry entry;
	struct tg_service *service;
	bool allowed;
	char key[];
};

/* "USER\0COLLECTION\0NAME\0VERSION", of which each cache uses three parts. */
struct tg_cache_keys {
	struct tg_str grant;
	struct tg_str service;
	char text[TG_KEY_SIZE];
};

static char *tg_cache_keys_add(char *end, struct tg_str part)
{
	end = part.len ? mempcpy(end, part.data, part.len) : end;
	*end = '\0';
	return end + 1;
}

/* False if the names are longer than any service's. */
static bool tg_cache_keys_make(struct tg_cache_keys *keys,
			       const struct tg_lookup *lookup)
{
	const struct tg_str user = tg_str(lookup->user ? lookup->user : "");
	const struct tg_service_name *id = &lookup->id;
	char *start, *end;

	if (user.len + id->collection.len + id->name.len + id->version.len + 4 >
	    sizeof(keys->text))
		return false;
	start = tg_cache_keys_add(keys->text, user);
	end = tg_cache_keys_add(tg_cache_keys_add(start, id->collection),
				id->name);
	keys->grant = (struct tg_str){ keys->text, end - keys->text };
	end = tg_cache_keys_add(end, id->version);
	keys->service = (struct tg_str){ start, end - start };
	return true;
}

static void tg_known_release(struct tg_cache_entry *entry)
{
	struct tg_known *known = tg_container_of(entry, struct tg_known, entry);

	tg_service_put(known->service);
	free(known);
}

static struct tg_known *tg_known_find(struct tg_cache *cache, struct tg_str key)
{
	struct tg_cache_entry *entry = tg_cache_find(cache, key);

	return entry ? tg_container_of(entry, struct tg_known, entry) : NULL;
}

static struct tg_known *tg_known_add(struct tg_cache *cache, struct tg_str key,
				     size_t more_bytes)
{
	struct tg_known *known = tg_zalloc(sizeof(*known) + key.len);

	known->entry.key = (struct tg_str){
		memcpy(known->key, key.data, key.len), key.len
	};
	known->entry.cost = sizeof(*known) + key.len + more_bytes;
	tg_cache_add(cache, &known->entry);
	return known;
}

void tg_directory_init(struct tg_directory *directory,
		       struct tg_catalog *catalog, struct tg_lane *lane,
		       struct tg_loop *loop, size_t grant_bytes)
{
	*directory = (struct tg_directory){ catalog, lane, loop };
	tg_cache_init(&directory->services, TG_SERVICE_CACHE_BYTES,
		      tg_known_release);
	tg_cache_init(&directory->grants, grant_bytes, tg_known_release);
}

void tg_directory_destroy(struct tg_directory *directory)
{
	tg_cache_clear(&directory->services);
	tg_cache_clear(&directory->grants);
	TG_WRITE_ONCE(directory->stats.bytes, 0);
}

static void tg_lookup_conclude(struct tg_lookup *lookup)
{
	const struct tg_service *service = lookup->service;

	if (service && !lookup->allowed) {
		TG_COUNT(lookup->directory->stats.denied, 1);
		lookup->status = tg_fail(
			&lookup->error, -EACCES,
			"SQLCODE=-551 SQLSTATE=42501, %s has no grant to call " TG_SERVICE_FORMAT,
			lookup->user, TG_SERVICE_ARGS(&lookup->id));
	} else if (service && !service->started) {
		lookup->status = tg_fail(&lookup->error, -EAGAIN,
					 "the service " TG_SERVICE_FORMAT
					 " is stopped",
					 TG_SERVICE_ARGS(&lookup->id));
	}
	if (lookup->status) {
		tg_service_put(lookup->service);
		lookup->service = NULL;
	}
	lookup->done(lookup);
}

static void tg_lookup_read(struct tg_job *job)
{
	struct tg_lookup *lookup = tg_container_of(job, struct tg_lookup, job);
	struct tg_txn txn;

	tg_txn_begin(&txn, lookup->directory->catalog, false, &lookup->error);
	lookup->service = tg_registry_find(&txn, &lookup->id);
	lookup->allowed = !lookup->user ||
			  tg_registry_allows(&txn, &lookup->id, lookup->user);
	lookup->status = tg_txn_end(&txn);
	if (lookup->status) {
		tg_service_put(lookup->service);
		lookup->service = NULL;
	}
}

static void tg_directory_remember(struct tg_directory *directory,
				  struct tg_lookup *lookup,
				  const struct tg_cache_keys *keys)
{
	struct tg_service *service = lookup->service;

	/* One that is there already has what the loop has learnt about it. */
	if (!tg_known_find(&directory->services, keys->service)) {
		const size_t bytes = 2 *
				     (sizeof(*service) +
				      strlen(service->text[TG_SERVICE_SQL]));

		tg_known_add(&directory->services, keys->service, bytes)
			->service = service;
		service->refs++;
		tg_cache_trim(&directory->services);
	}
	if (lookup->user) {
		tg_known_add(&directory->grants, keys->grant, 0)->allowed =
			lookup->allowed;
		tg_cache_trim(&directory->grants);
		TG_WRITE_ONCE(directory->stats.bytes, directory->grants.cost);
	}
}

static void tg_lookup_returned(struct tg_job *job)
{
	struct tg_lookup *lookup = tg_container_of(job, struct tg_lookup, job);
	struct tg_directory *directory = lookup->directory;
	struct tg_cache_keys keys;

	if (lookup->service && lookup->generation == directory->generation &&
	    tg_cache_keys_make(&keys, lookup))
		tg_directory_remember(directory, lookup, &keys);
	tg_lookup_conclude(lookup);
}

static bool tg_directory_recall(struct tg_directory *directory,
				struct tg_lookup *lookup)
{
	const struct tg_known *service, *grant = NULL;
	struct tg_cache_keys keys;

	if (!tg_cache_keys_make(&keys, lookup))
		return false;
	service = tg_known_find(&directory->services, keys.service);
	if (lookup->user)
		grant = tg_known_find(&directory->grants, keys.grant);
	if (!service || (lookup->user && !grant))
		return false;

	lookup->service = service->service;
	lookup->service->refs++;
	lookup->allowed = !grant || grant->allowed;
	return true;
}

void tg_directory_find(struct tg_directory *directory, struct tg_lookup *lookup)
{
	lookup->directory = directory;
	lookup->status = 0;
	lookup->generation = tg_catalog_generation(directory->catalog);
	if (lookup->generation != directory->generation) {
		tg_directory_destroy(directory);
		directory->generation = lookup->generation;
	}

	TG_COUNT(directory->stats.checks, !!lookup->user);
	if (tg_directory_recall(directory, lookup)) {
		tg_lookup_conclude(lookup);
		return;
	}
	TG_COUNT(directory->stats.misses, !!lookup->user);
	lookup->job = (struct tg_job){ .loop = directory->loop,
				       .work = tg_lookup_read,
				       .done = tg_lookup_returned };
	tg_lane_submit(directory->lane, &lookup->job);
}
