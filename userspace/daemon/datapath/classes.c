// SPDX-License-Identifier: MIT
/*
 * Keeps the kernel's classes as the file has them.
 *
 * The CLI sets classes too, so only one that the file once named is cleared
 * when the file does not. The record has a line for each: its name in the file,
 * a space, and its name in the kernel.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/datapath/datapath.h"
#include "daemon/datapath/record.h"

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

static int tg_class_put(struct tg_datapath *datapath,
			const struct tg_class_config *class)
{
	return tidegate_class_set(datapath->kernel,
				  tg_class_name(datapath, class->name).text,
				  &class->settings, TIDEGATE_DEFAULTS);
}

/* One that has gone, or has passed to another daemon, is left alone. */
static int tg_class_clear(struct tidegate *kernel, struct tg_str line)
{
	char *name = tg_str_dup(tg_str_cut(&line, ' '));
	char *full_name = tg_str_dup(line);
	const struct tidegate_settings defaults = tg_class_defaults(name);
	struct tidegate_class class;
	int err = 0;

	if (!tidegate_class_get(kernel, full_name, &class) &&
	    (!class.claimed_by || class.claimed_by == getpid()))
		err = tidegate_class_set(kernel, full_name, &defaults,
					 TIDEGATE_DEFAULTS);
	free(name);
	free(full_name);
	return err;
}

/* Clears the classes that config no longer names, and records those that it does. */
static int tg_classes_follow(struct tg_datapath *datapath,
			     const struct tg_datapath_config *config,
			     struct tg_error *error)
{
	struct tg_str former = tg_buf_str(&datapath->named);
	struct tg_buf named = { 0 };
	int err = 0;

	for (unsigned int i = 0; i < config->class_count; i++) {
		const struct tg_class_config *class = &config->classes[i];

		if (config->devices[0] &&
		    tg_class_is_ours(datapath->config, class))
			tg_buf_printf(
				&named, "%s %s\n", class->name,
				tg_class_name(datapath, class->name).text);
	}
	while (!err && former.len) {
		const struct tg_str line = tg_str_cut(&former, '\n');

		if (!tg_record_has(&named, line))
			err = tg_class_clear(datapath->kernel, line);
	}
	err = tg_kernel_failed(err, error) ?:
		      tg_record_write(TG_CLASSES_RECORD, &named, error);
	if (err) {
		tg_buf_free(&named);
		return err;
	}
	tg_buf_free(&datapath->named);
	datapath->named = named;
	return 0;
}

int tg_classes_clear_former(struct tg_datapath *datapath,
			    struct tg_error *error)
{
	if (!datapath->keeps_records)
		return 0;
	return tg_record_read(TG_CLASSES_RECORD, &datapath->named, error) ?:
		       tg_classes_follow(datapath, datapath->config, error);
}

int tg_classes_set_up(struct tg_datapath *datapath, uid_t owner,
		      struct tg_error *error)
{
	const struct tg_datapath_config *config = datapath->config;
	int err = tg_classes_clear_former(datapath, error);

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
			err = tg_class_put(datapath, class);
	}
	return tg_kernel_failed(err, error);
}

static int tg_class_save(const struct tidegate_class *class, void *context)
{
	struct tg_buf *saved = context;

	if (class->claimed_by == getpid())
		tg_buf_add(saved, (struct tg_str){ (const char *)class,
						   sizeof(*class) });
	return 0;
}

static void tg_classes_put_back(struct tidegate *kernel,
				const struct tg_buf *saved)
{
	struct tidegate_class *classes = (struct tidegate_class *)saved->data;

	for (size_t i = 0; i < saved->len / sizeof(*classes); i++) {
		classes[i].settings.given &= ~(1U << TIDEGATE_SET_OWNER);
		if (tidegate_class_set(kernel, classes[i].name,
				       &classes[i].settings, TIDEGATE_DEFAULTS))
			tg_log_error("cannot undo the reload: %s",
				     tidegate_error());
	}
}

/* The kernel takes a class at a time, so a failure has the others to undo. */
int tg_classes_reload(struct tg_datapath *datapath,
		      const struct tg_datapath_config *wanted,
		      struct tg_error *error)
{
	struct tg_buf saved = { 0 };
	int err = tidegate_class_list(datapath->kernel, tg_class_save, &saved);

	for (unsigned int i = 0; !err && i < wanted->class_count; i++)
		if (tg_class_is_ours(datapath->config, &wanted->classes[i]))
			err = tg_class_put(datapath, &wanted->classes[i]);
	if (err)
		tg_error_set(error, "%s; restart the daemon to set it up",
			     tidegate_error());
	else
		err = tg_classes_follow(datapath, wanted, error);
	if (err)
		tg_classes_put_back(datapath->kernel, &saved);
	tg_buf_free(&saved);
	return err;
}
