// SPDX-License-Identifier: MIT
/* The tables' definitions, and who still uses which version. */
#include <stdlib.h>
#include <time.h>

#include "engines/columnar/store.h"

static double tg_figure(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

int tg_table_column(const struct tg_table *table, const char *name)
{
	for (int i = 0; i < table->column_count; i++)
		if (strcasecmp(table->columns[i].name, name) == 0)
			return i;
	return -1;
}

void tg_table_read(struct tg_table *table, json_t *definition)
{
	const json_t *columns = json_object_get(definition, "columns");
	const json_t *item;

	*table = (struct tg_table){
		.definition = json_incref(definition),
		.name = tg_member(definition, "name"),
		.version = tg_member(definition, "version"),
		.rows = tg_figure(definition, "rows"),
		.column_count = (int)json_array_size(columns),
		.columns = tg_zalloc((json_array_size(columns) + 1) *
				     sizeof(*table->columns)),
	};
	tg_each(item, columns)
		table->columns[item_at] = (struct tg_column){
			tg_member(item, "name"), tg_member(item, "type"),
			tg_figure(item, "distinct"), tg_figure(item, "bytes")
		};
	tg_each(item, json_object_get(definition, "partitions"))
		table->partitions |= TG_BIT(json_integer_value(item));
	table->key = tg_table_column(table, tg_member(definition, "key"));
	table->source =
		json_string_value(json_object_get(definition, "source"));
	/* Ranges of a source lie on the partitions by a key that no query has. */
	if (json_is_true(json_object_get(definition, "spread")))
		table->key = table->column_count;
}

void tg_table_free(struct tg_table *table)
{
	json_decref(table->definition);
	free(table->columns);
}

const char *tg_version_now(struct tg_work *work)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return tg_text(work, "s%s_%016jx", work->store->id,
		       (uintmax_t)now.tv_sec * TG_NS_PER_S + now.tv_nsec);
}

const char *tg_shard_name(struct tg_work *work, const struct tg_table *table,
			  int partition)
{
	if (partition == TG_SHARD_SAMPLE)
		return tg_text(work, "shards.%s_sample", table->version);
	if (partition == TG_SHARD_COPY ||
	    (table->key < 0 && !tg_store_is_remote(work->store)))
		return tg_text(work, "shards.%s_copy", table->version);
	return tg_text(work, "shards.%s_%d", table->version, partition);
}

const struct tg_table *tg_manifest_find(const struct tg_manifest *manifest,
					const char *name)
{
	for (size_t i = 0; i < manifest->count; i++)
		if (strcasecmp(manifest->tables[i].name, name) == 0)
			return &manifest->tables[i];
	return NULL;
}

struct tg_manifest *tg_manifest_read(struct tg_work *work)
{
	const json_t *rows = tg_sql(
		work, "SELECT definition FROM tidegate.manifest ORDER BY name");
	struct tg_manifest *manifest;
	const json_t *row;

	if (!rows)
		return NULL;
	manifest = tg_zalloc(sizeof(*manifest));
	manifest->tables = tg_zalloc((json_array_size(rows) + 1) *
				     sizeof(*manifest->tables));
	manifest->users = 1;
	manifest->generation = tg_random_id();
	tg_list_init(&manifest->link);
	tg_each(row, rows)
		tg_table_read(&manifest->tables[manifest->count++],
			      tg_keep(work,
				      json_loads(tg_element(row, 0), 0, NULL)));
	return manifest;
}

struct tg_manifest *tg_manifest_get(struct tg_store *store)
{
	struct tg_manifest *manifest;

	pthread_mutex_lock(&store->lock);
	manifest = tg_container_of(store->manifests.next, struct tg_manifest,
				   link);
	manifest->users++;
	pthread_mutex_unlock(&store->lock);
	return manifest;
}

void tg_manifest_put(struct tg_store *store, struct tg_manifest *manifest)
{
	bool unused;

	pthread_mutex_lock(&store->lock);
	unused = !--manifest->users;
	if (unused)
		tg_list_remove(&manifest->link);
	pthread_mutex_unlock(&store->lock);
	if (!unused)
		return;
	for (size_t i = 0; i < manifest->count; i++)
		tg_table_free(&manifest->tables[i]);
	free(manifest->tables);
	free(manifest);
}

void tg_manifest_commit(struct tg_work *work)
{
	struct tg_manifest *manifest = tg_manifest_read(work),
			   *unused = manifest;
	struct tg_store *store = work->store;

	pthread_rwlock_wrlock(&store->switch_lock);
	tg_transaction_end(work, true);
	/* A COMMIT can fail after it is durable, in the checkpoint. */
	if (manifest)
		store->in_doubt = work->err;
	if (manifest && !work->err) {
		pthread_mutex_lock(&store->lock);
		unused = tg_container_of(store->manifests.next,
					 struct tg_manifest, link);
		tg_list_prepend(&store->manifests, &manifest->link);
		pthread_mutex_unlock(&store->lock);
	}
	pthread_rwlock_unlock(&store->switch_lock);
	if (unused)
		tg_manifest_put(store, unused);
}

json_t *tg_manifest_versions(struct tg_work *work)
{
	json_t *versions = tg_keep(work, json_object());
	struct tg_store *store = work->store;
	struct tg_list *link;

	pthread_mutex_lock(&store->lock);
	tg_list_for_each(link, &store->manifests) {
		const struct tg_manifest *manifest =
			tg_container_of(link, struct tg_manifest, link);

		for (size_t i = 0; i < manifest->count; i++)
			json_object_set_new(versions,
					    manifest->tables[i].version,
					    json_true());
	}
	pthread_mutex_unlock(&store->lock);
	return versions;
}
