// SPDX-License-Identifier: MIT
/*
 * Keeps what partitions ship in buffer pools. A step's SQL names the version of
 * each table that it reads, and versions never change, so no entry goes stale.
 */
#include <fcntl.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <unistd.h>

#include "engines/columnar/nickname.h"
#include "engines/columnar/remote.h"

static struct tg_buffer_pool *tg_pool_of(struct tg_work *work,
					 const json_t *owner)
{
	struct tg_host *host = work->store->source->host;
	const char *name = tg_member(owner, "pool");

	return name[0] ? host->pool(host, name) : NULL;
}

struct tg_buffer_pool *tg_table_pool(struct tg_work *work,
				     const struct tg_table *table)
{
	return tg_pool_of(work, table->definition);
}

void tg_pool_require(struct tg_work *work, const json_t *request)
{
	if (tg_member(request, "pool")[0] && !tg_pool_of(work, request))
		tg_work_fail(work, "42704",
			     "the configuration has no [buffer_pool %s]",
			     tg_member(request, "pool"));
}

struct tg_pool_key tg_pool_key_of(struct tg_work *work, json_t *request)
{
	char *text = json_dumps(request, JSON_COMPACT);
	struct tg_pool_key key = { 0 };

	if (!text ||
	    !SHA256((const unsigned char *)text, strlen(text), key.bytes))
		tg_work_fail(work, "22021", "a parameter is not text in UTF-8");
	free(text);
	json_decref(request);
	return key;
}

void tg_steps_choose_pools(const struct tg_manifest *manifest, json_t *steps)
{
	json_t *step;

	tg_each(step, steps)
		for (size_t i = 0; i < manifest->count; i++) {
			const struct tg_table *table = &manifest->tables[i];
			json_t *pool = json_object_get(table->definition,
						       "pool");

			if (pool &&
			    strstr(tg_member(step, "sql"), table->version))
				json_object_set_new(step, "pool",
						    json_copy(pool));
		}
}

/* NULL if the step's rows depend on more than its SQL, or go elsewhere. */
static struct tg_buffer_pool *
tg_step_pool(struct tg_work *work, const json_t *step, struct tg_pool_key *key)
{
	struct tg_buffer_pool *pool = tg_pool_of(work, step);

	if (!pool || json_object_get(step, "targets") ||
	    json_object_get(step, "shares") ||
	    json_object_size(json_object_get(step, "inputs")))
		return NULL;
	*key = tg_pool_key_of(
		work, json_pack("[OsO?]", json_object_get(step, "partition"),
				tg_member(step, "sql"), work->params));
	return work->err ? NULL : pool;
}

/* DuckDB reads a parcel only from a file. */
static void tg_step_restore(struct tg_work *work, json_t *step,
			    const struct tg_buffer_pool *pool,
			    const struct tg_pool_entry *entry)
{
	const char *path = tg_scratch_file(work);
	const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	char *unpack = tg_zalloc(entry->head_len + 1);
	size_t at = entry->head_len;

	while (fd >= 0 && at < entry->len) {
		const struct tg_str piece = tg_pool_entry_at(pool, entry, at);
		const ssize_t len = write(fd, piece.data, piece.len);

		if (len <= 0)
			break;
		at += len;
	}
	if (at < entry->len)
		tg_file_fail(work, path);
	if (fd >= 0)
		close(fd);
	tg_pool_entry_read(pool, entry, 0, unpack, entry->head_len);
	json_object_update_new(
		step, json_pack("{sssb}", "query",
				tg_parcels_query(work, unpack,
						 tg_quote_text(work, path)),
				"cached", true));
	free(unpack);
}

json_t *tg_steps_recall(struct tg_work *work, json_t *steps)
{
	json_t *missing = tg_keep(work, json_array()), *step;

	tg_each(step, steps) {
		struct tg_pool_key key;
		struct tg_buffer_pool *pool = tg_step_pool(work, step, &key);
		struct tg_pool_entry *entry =
			pool ? tg_buffer_pool_find(pool, &key, tg_now_ns()) :
			       NULL;

		if (!entry) {
			json_array_append(missing, step);
			continue;
		}
		tg_step_restore(work, step, pool, entry);
		tg_buffer_pool_release(pool, entry);
	}
	return missing;
}

void tg_step_keep(struct tg_work *work, const json_t *step, const char *path)
{
	struct tg_pool_content content = { tg_str(tg_member(step, "unpack")),
					   .expires_ns = UINT64_MAX };
	struct tg_pool_key key;
	struct tg_buffer_pool *pool = tg_step_pool(work, step, &key);

	content.fd = pool ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (content.fd < 0)
		return;
	tg_buffer_pool_put(pool, &key, &content, tg_now_ns());
	close(content.fd);
}
