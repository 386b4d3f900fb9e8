// SPDX-License-Identifier: MIT
/*
 * Keeps the kernel's classes as the file has them.
 *
 * Classes outlive the process, and the CLI sets them too. So only a class that
 * the file once named is cleared when the file does not. The state folder has a
 * record of those names, for the next start.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text_file.h"
#include "daemon/datapath/datapath.h"

#define TG_RECORD "classes"
#define TG_RECORD_HEAD "tidegate classes 1\n"
#define TG_RECORD_MAX 65536

/* Without privilege, the daemon can set only the classes that it claimed. */
static bool tg_class_is_ours(const struct tg_datapath_config *first,
			     const struct tg_class_config *class)
{
	const struct tg_class_config *was = tg_class_find(first, class->name);

	return !tg_class_sets(class, TIDEGATE_SET_OWNER) &&
	       (was ? !tg_class_sets(was, TIDEGATE_SET_OWNER) :
		      tg_class_is_served(class->name));
}

bool tg_classes_need_restart(const struct tg_datapath_config *running,
			     const struct tg_datapath_config *wanted)
{
	for (unsigned int i = 0; i < wanted->class_count; i++) {
		const struct tg_class_config *class = &wanted->classes[i];
		const struct tg_class_config *was = tg_class_find(running,
								  class->name);

		if (!tg_class_is_ours(running, class) &&
		    (!was || was->settings.given != class->settings.given ||
		     memcmp(was->settings.value, class->settings.value,
			    sizeof(class->settings.value)) != 0))
			return true;
	}
	return false;
}

static int tg_class_put(struct tg_datapath *datapath, const char *name,
			const struct tidegate_settings *settings)
{
	return tidegate_class_set(datapath->kernel,
				  tg_class_name(datapath, name).text, settings,
				  TIDEGATE_DEFAULTS);
}

/* One that has gone, or has passed to another daemon, is left alone. */
static int tg_class_clear(struct tg_datapath *datapath, const char *name)
{
	const struct tidegate_settings defaults = tg_class_defaults(name);
	struct tidegate_class class;

	if (tidegate_class_get(datapath->kernel,
			       tg_class_name(datapath, name).text, &class) ||
	    (class.claimed_by && class.claimed_by != getpid()))
		return 0;
	return tg_class_put(datapath, name, &defaults);
}

/* Clears the classes that config no longer names, and records those that it does. */
static int tg_classes_follow(struct tg_datapath *datapath,
			     const struct tg_datapath_config *config,
			     struct tg_error *error)
{
	struct tg_buf *record = &datapath->named;
	struct tg_str names = tg_buf_str(record);
	int err = 0;

	if (names.len && !tg_str_skip(&names, TG_STR(TG_RECORD_HEAD)))
		return tg_fail(
			error, -EPROTO,
			"the state folder's file '" TG_RECORD
			"' is damaged, or from a later release; remove it");
	while (!err && names.len) {
		char *name = tg_str_dup(tg_str_cut(&names, '\n'));

		if (!tg_class_find(config, name))
			err = tg_class_clear(datapath, name);
		free(name);
	}
	if (err)
		return tg_kernel_failed(err, error);

	record->len = 0;
	tg_buf_add(record, TG_STR(TG_RECORD_HEAD));
	for (unsigned int i = 0; i < config->class_count; i++)
		if (tg_class_is_ours(datapath->config, &config->classes[i]))
			tg_buf_printf(record, "%s\n", config->classes[i].name);
	return tg_file_replace(TG_RECORD, tg_buf_str(record), error);
}

int tg_classes_set_up(struct tg_datapath *datapath, uid_t owner,
		      struct tg_error *error)
{
	const struct tg_datapath_config *config = datapath->config;
	int err = tg_text_file_read(TG_RECORD, TG_ENCODING_UTF8, TG_RECORD_MAX,
				    &datapath->named, error);

	if (!err || err == -ENOENT)
		err = tg_classes_follow(datapath, config, error);
	if (err)
		return err;

	for (unsigned int i = 0; !err && i < config->class_count; i++) {
		const struct tg_class_config *class = &config->classes[i];

		if (tg_class_is_ours(config, class))
			err = tidegate_events_claim(
				datapath->events,
				tg_class_name(datapath, class->name).text,
				owner);
		if (!err)
			err = tg_class_put(datapath, class->name,
					   &class->settings);
	}
	return tg_kernel_failed(err, error);
}

int tg_classes_reload(struct tg_datapath *datapath,
		      const struct tg_datapath_config *wanted,
		      struct tg_error *error)
{
	int err = tg_classes_follow(datapath, wanted, error);

	for (unsigned int i = 0; !err && i < wanted->class_count; i++) {
		const struct tg_class_config *class = &wanted->classes[i];

		if (tg_class_is_ours(datapath->config, class))
			err = tg_kernel_failed(tg_class_put(datapath,
							    class->name,
							    &class->settings),
					       error);
	}
	return err;
}
