// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/command_file.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "daemon/config.h"
#include "daemon/config_file.h"

#define TG_MAX_SECTION_NAME 31

#define TG_AT(member) offsetof(struct tg_daemon_config, member)

static const struct tg_option tg_daemon_options[] = {
	{ "threads", TG_OPTION_COUNT, TG_AT(threads), "0",
	  .max = TG_MAX_THREADS },
	{ "user", TG_OPTION_TEXT, TG_AT(user), "" },
	{ "stop_timeout", TG_OPTION_TIME, TG_AT(stop_timeout_ns), "10s",
	  .live = true },
	{ 0 },
};

static const struct tg_option tg_catalog_options[] = {
	{ "url", TG_OPTION_TEXT, offsetof(struct tg_database_config, url), "" },
	{ 0 },
};

/* The sections that take no name. */
static const struct tg_section {
	const char *name;
	const struct tg_option *options;
	size_t offset;
} tg_sections[] = {
	{ "daemon", tg_daemon_options, offsetof(struct tg_config, daemon) },
	{ "datapath", tg_datapath_options,
	  offsetof(struct tg_config, datapath) },
	{ "rest", tg_rest_options, offsetof(struct tg_config, rest) },
	{ "bus", tg_bus_options, offsetof(struct tg_config, bus) },
	{ "tls", tg_tls_options, offsetof(struct tg_config, tls) },
	{ "auth", tg_auth_options, offsetof(struct tg_config, auth) },
	{ "catalog", tg_catalog_options, offsetof(struct tg_config, catalog) },
};

static void *tg_section_settings(const struct tg_config *config,
				 const struct tg_section *section)
{
	return (char *)config + section->offset;
}

static struct tg_database_config *tg_config_database(struct tg_config *config,
						     const char *name)
{
	struct tg_database_config *database = config->databases;

	for (unsigned int i = 0; i < config->database_count; i++, database++)
		if (strcmp(database->name, name) == 0)
			return database;
	if (config->database_count == TG_MAX_DATABASES)
		return NULL;
	config->database_count++;
	database->name = tg_str_dup(tg_str(name));
	tg_options_init(tg_database_options, database);
	return database;
}

/* Without a key, a section has only been opened. */
static int tg_config_set_option(const struct tg_option *options, void *settings,
				const char *key, const char *value,
				struct tg_error *error)
{
	const struct tg_option *option;
	int err;

	if (!key)
		return 0;
	option = tg_option_find(options, key, error);
	if (!option)
		return -EINVAL;
	err = tg_option_set(option, settings, value, error);
	if (err)
		tg_error_prefix(error, "%s", option->name);
	return err;
}

static int tg_config_set_class(struct tg_config *config, const char *name,
			       const char *key, const char *value,
			       struct tg_error *error)
{
	return tg_datapath_config_set(&config->datapath, name, key, value,
				      error);
}

static int tg_config_set_tag(struct tg_config *config, const char *name,
			     const char *key, const char *value,
			     struct tg_error *error)
{
	return tg_datapath_config_tag(&config->datapath, name, key, value,
				      error);
}

static int tg_config_set_database(struct tg_config *config, const char *name,
				  const char *key, const char *value,
				  struct tg_error *error)
{
	struct tg_database_config *database = tg_config_database(config, name);

	if (!database)
		return tg_fail(error, -E2BIG, "more than %d databases",
			       TG_MAX_DATABASES);
	return tg_config_set_option(tg_database_options, database, key, value,
				    error);
}

static int tg_config_set_role(struct tg_config *config, const char *name,
			      const char *key, const char *value,
			      struct tg_error *error)
{
	struct tg_bus_role *role = tg_bus_config_role(&config->bus, name);

	if (!role)
		return tg_fail(error, -E2BIG, "more than %d roles",
			       TG_MAX_ROLES);
	return tg_config_set_option(tg_role_options, role, key, value, error);
}

static int tg_config_set_pool(struct tg_config *config, const char *name,
			      const char *key, const char *value,
			      struct tg_error *error)
{
	struct tg_buffer_pool_config *pool =
		tg_buffer_pools_section(&config->pools, name);

	if (!pool)
		return tg_fail(error, -E2BIG, "more than %d buffer pools",
			       TG_MAX_BUFFER_POOLS);
	return tg_config_set_option(tg_buffer_pool_options, pool, key, value,
				    error);
}

/* The sections that take a name. */
static const struct tg_named_section {
	const char *kind;
	int (*set)(struct tg_config *config, const char *name, const char *key,
		   const char *value, struct tg_error *error);
	bool needs_no_key; /* its line alone makes one, with the defaults */
} tg_named_sections[] = {
	{ "class", tg_config_set_class },
	{ "tag", tg_config_set_tag },
	{ "database", tg_config_set_database, true },
	{ "bus_role", tg_config_set_role },
	{ "buffer_pool", tg_config_set_pool },
};

static int tg_config_check_name(const char *kind, const char *name,
				struct tg_error *error)
{
	if (!name[0] || strlen(name) > TG_MAX_SECTION_NAME ||
	    name[strspn(name, "abcdefghijklmnopqrstuvwxyz"
			      "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")])
		return tg_fail(
			error, -EINVAL,
			"write [%s NAME], with a name of 1 to %d letters, digits, _ or -",
			kind, TG_MAX_SECTION_NAME);
	return 0;
}

static const char *tg_nearer(const char *word, const char *a, const char *b)
{
	return tg_edit_distance(word, b) < tg_edit_distance(word, a) ? b : a;
}

static int tg_config_set(void *context, const struct tg_config_entry *entry,
			 struct tg_error *error)
{
	const char *kind = entry->kind, *name = entry->name;
	const char *nearest = tg_sections[0].name;
	struct tg_config *config = context;

	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_named_sections); i++) {
		const struct tg_named_section *section = &tg_named_sections[i];

		nearest = tg_nearer(kind, nearest, section->kind);
		if (strcmp(kind, section->kind) != 0)
			continue;
		if (tg_config_check_name(kind, name, error))
			return -EINVAL;
		if (!entry->key && !section->needs_no_key)
			return 0;
		return section->set(config, name, entry->key, entry->value,
				    error);
	}
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_sections); i++) {
		const struct tg_section *section = &tg_sections[i];

		nearest = tg_nearer(kind, nearest, section->name);
		if (strcmp(kind, section->name) != 0)
			continue;
		if (name[0])
			return tg_fail(error, -EINVAL, "[%s] takes no name",
				       kind);
		return tg_config_set_option(
			section->options, tg_section_settings(config, section),
			entry->key, entry->value, error);
	}
	return tg_fail(error, -EINVAL,
		       "unknown section [%s]; the nearest is [%s]", kind,
		       nearest);
}

static void tg_config_complete_database(struct tg_database_config *database)
{
	for (char *at = database->engine; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (!database->path[0] &&
	    strcmp(database->engine, tg_sqlite_engine.name) == 0) {
		free(database->path);
		database->path =
			tg_zalloc(strlen(database->name) + sizeof(".db"));
		stpcpy(stpcpy(database->path, database->name), ".db");
	}
}

static int tg_config_complete(struct tg_config *config, struct tg_error *error)
{
	struct tg_database_config *catalog = &config->catalog;

	catalog->name = tg_str_dup(TG_STR("catalog"));
	catalog->engine =
		tg_str_dup(tg_str(catalog->url[0] ? "postgres" : "sqlite"));
	catalog->path = tg_str_dup(TG_STR(""));
	tg_config_complete_database(catalog);

	for (unsigned int i = 0; i < config->database_count; i++)
		tg_config_complete_database(&config->databases[i]);
	return tg_buffer_pools_check(&config->pools, error) ?:
		       tg_datapath_config_check(&config->datapath, error);
}

static int tg_config_read_commands(struct tg_config *config, const char *path,
				   struct tg_error *error)
{
	struct tg_buf notes = { 0 };
	const int err = tg_command_file_read(path, tg_bus_options, &config->bus,
					     &notes, error);

	for (struct tg_str rest = tg_buf_str(&notes); !err && rest.len;) {
		const struct tg_str note = tg_str_cut(&rest, '\n');

		tg_log("%.*s", (int)note.len, note.data);
	}
	tg_buf_free(&notes);
	return err;
}

struct tg_config *tg_config_load(const struct tg_config_source *source,
				 struct tg_error *error)
{
	const char *path = source->path;
	struct tg_config *config = tg_zalloc(sizeof(*config));
	int err;

	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_sections); i++)
		tg_options_init(tg_sections[i].options,
				tg_section_settings(config, &tg_sections[i]));
	tg_config_database(config, TG_DEFAULT_DATABASE);

	err = path ? tg_config_file_read(path, tg_config_set, config, error) :
		     0;
	if (!err && source->command_path)
		err = tg_config_read_commands(config, source->command_path,
					      error);
	if (!err && source->bus_listen)
		err = tg_config_set_option(tg_bus_options, &config->bus,
					   "listen", source->bus_listen, error);
	if (!err) {
		err = tg_bus_config_complete(&config->bus, &config->datapath,
					     source->command_path, error);
		if (!err)
			err = tg_config_complete(config, error);
		if (err && path)
			tg_error_prefix(error, "%s", path);
	}
	if (!err)
		return config;
	tg_config_free(config);
	return NULL;
}

void tg_config_free(struct tg_config *config)
{
	if (!config)
		return;
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_sections); i++)
		tg_options_free(tg_sections[i].options,
				tg_section_settings(config, &tg_sections[i]));
	for (unsigned int i = 0; i < config->database_count; i++) {
		tg_options_free(tg_database_options, &config->databases[i]);
		free(config->databases[i].name);
	}
	tg_bus_config_free_roles(&config->bus);
	tg_buffer_pools_config_free(&config->pools);
	for (size_t i = 0; i < config->retired.len / sizeof(char *); i++)
		free(((char **)config->retired.data)[i]);
	tg_buf_free(&config->retired);
	free(config->catalog.name);
	free(config->catalog.engine);
	free(config->catalog.path);
	free(config);
}

static bool tg_option_reloads(const struct tg_section *section,
			      const struct tg_option *option)
{
	if (section->options == tg_bus_options)
		return strcmp(option->name, "listen") != 0 &&
		       strcmp(option->name, "tls") != 0 &&
		       strcmp(option->name, "link_listen") != 0 &&
		       strcmp(option->name, "link_tls") != 0;
	return section->options == tg_tls_options ||
	       strncmp(option->name, "jwt_", 4) == 0;
}

static bool tg_databases_differ(const struct tg_config *a,
				const struct tg_config *b)
{
	bool differ = a->database_count != b->database_count;

	for (unsigned int i = 0; !differ && i < a->database_count; i++) {
		differ = strcmp(a->databases[i].name, b->databases[i].name) !=
			 0;
		for (const struct tg_option *option = tg_database_options;
		     option->name; option++)
			differ |= !tg_option_equal(option, &a->databases[i],
						   &b->databases[i]);
	}
	return differ;
}

void tg_config_adopt(struct tg_config *running, const struct tg_config *wanted)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_sections); i++)
		tg_options_adopt(tg_sections[i].options,
				 tg_section_settings(running, &tg_sections[i]),
				 tg_section_settings(wanted, &tg_sections[i]),
				 &running->retired);
}

void tg_config_compare(const struct tg_config *running,
		       const struct tg_config *wanted, struct tg_buf *out)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_sections); i++) {
		const struct tg_section *section = &tg_sections[i];

		for (const struct tg_option *option = section->options;
		     option->name; option++) {
			char text[64];

			if (tg_option_reloads(section, option) ||
			    tg_option_equal(
				    option,
				    tg_section_settings(running, section),
				    tg_section_settings(wanted, section)))
				continue;
			snprintf(text, sizeof(text), "[%s] %s", section->name,
				 option->name);
			tg_json_string(out, NULL, text);
		}
	}
	if (tg_classes_need_restart(&running->datapath, &wanted->datapath))
		tg_json_string(out, NULL, "[class]");
	if (tg_tags_differ(&running->datapath, &wanted->datapath))
		tg_json_string(out, NULL, "[tag]");
	if (tg_databases_differ(running, wanted))
		tg_json_string(out, NULL, "[database]");
}
