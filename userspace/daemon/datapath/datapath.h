/* SPDX-License-Identifier: MIT */
#ifndef TG_DATAPATH_H
#define TG_DATAPATH_H

#include "base/option.h"
#include "daemon/net/address.h"
#include "daemon/net/loop.h"
#include "libtidegate/tidegate.h"

#define TG_MAX_CLASSES 64
#define TG_MAX_TAGS 256
#define TG_REST_CLASS "rest"

enum tg_bus_class {
	TG_CLASS_CLIENT,
	TG_CLASS_SERVER,
	TG_CLASS_GROUP,
	TG_BUS_CLASSES,
};

extern const char *const tg_bus_classes[TG_BUS_CLASSES];

/* [class NAME] */
struct tg_class_config {
	char name[TIDEGATE_NAME_SIZE];
	struct tidegate_settings settings;
};

static inline bool tg_class_sets(const struct tg_class_config *class,
				 enum tidegate_setting setting)
{
	return class->settings.given & 1U << setting;
}

/* [tag NAME] */
struct tg_tag_config {
	char name[TIDEGATE_NAME_SIZE];
	struct tidegate_rule rule; /* its class has no prefix yet */
};

/* [datapath], with the classes and tags. */
struct tg_datapath_config {
	char *devices; /* empty: the kernel takes no part */
	char *prefix;
	struct tg_class_config classes[TG_MAX_CLASSES];
	unsigned int class_count;
	struct tg_tag_config tags[TG_MAX_TAGS];
	unsigned int tag_count;
};

extern const struct tg_option tg_datapath_options[];

/* The daemon's side of the kernel's data path. One loop's thread uses it. */
struct tg_datapath {
	/* Set before tg_datapath_open(), if the current folder is its own. */
	bool keeps_records;

	/* Set by its owner, before tg_datapath_start(). */
	void (*expired)(struct tg_datapath *datapath, const uint64_t *cookies,
			unsigned int count);
	void (*changed)(struct tg_datapath *datapath); /* retention or fault */

	uint64_t retention_ns; /* of REST connections; 0: for ever */
	const struct tg_datapath_config *config;
	struct tidegate *kernel; /* NULL without devices */
	struct tidegate_events *events;
	uv_poll_t poll;
	uv_timer_t recheck;
	struct tg_buf named; /* the classes that the file has set, a line each */

	/* Any thread may read these. */
	const char *fault; /* why rates are not enforced as set up, or NULL */
	bool unloaded;
};

static inline int tg_kernel_failed(int err, struct tg_error *error)
{
	return err < 0 ? tg_fail(error, err, "%s", tidegate_error()) : 0;
}

struct tg_class_name {
	char text[2 * TIDEGATE_NAME_SIZE];
};

/* With the prefix: as the kernel knows it. Any thread may ask. */
struct tg_class_name tg_class_name(const struct tg_datapath *datapath,
				   const char *name);

/* Finds or adds the class; NULL if there are too many. */
struct tg_class_config *
tg_datapath_config_class(struct tg_datapath_config *config, const char *name,
			 struct tg_error *error);
tg_must_check int tg_datapath_config_set(struct tg_datapath_config *config,
					 const char *class_name,
					 const char *key, const char *value,
					 struct tg_error *error);
tg_must_check int tg_datapath_config_tag(struct tg_datapath_config *config,
					 const char *name, const char *key,
					 const char *value,
					 struct tg_error *error);
tg_must_check int
tg_datapath_config_check(const struct tg_datapath_config *config,
			 struct tg_error *error);

/*
 * Does all that needs privilege: attaches the devices, tags the listeners'
 * ports, and makes owner the owner of the classes. Needs tg_datapath_close()
 * even if it fails.
 */
tg_must_check int tg_datapath_open(struct tg_datapath *datapath,
				   const struct tg_datapath_config *config,
				   const struct tg_addresses *rest,
				   const struct tg_addresses *bus, uid_t owner,
				   struct tg_error *error);

/* Fails unless each device that has this local address is attached. */
tg_must_check int tg_datapath_check_cover(struct tg_datapath *datapath,
					  const union tg_address *listener,
					  struct tg_error *error);

void tg_datapath_start(struct tg_datapath *datapath, struct tg_loop *loop);
void tg_datapath_stop(struct tg_datapath *datapath);

bool tg_tags_differ(const struct tg_datapath_config *a,
		    const struct tg_datapath_config *b);

/* True if wanted has a change of classes that needs privilege. */
bool tg_classes_need_restart(const struct tg_datapath_config *running,
			     const struct tg_datapath_config *wanted);

/* Sets the other classes back to what wanted says, or has stopped saying. */
tg_must_check int tg_datapath_reload(struct tg_datapath *datapath,
				     const struct tg_datapath_config *wanted,
				     struct tg_error *error);

/* The devices stay attached: without privilege, nothing can be undone. */
void tg_datapath_close(struct tg_datapath *datapath);

/* Any thread may call these two. Without a data path, they add nothing. */

/* Adds the kernel's counters, as "datapath", to an open JSON object. */
void tg_datapath_stats(const struct tg_datapath *datapath, struct tg_buf *out);

/* Adds the busiest connections of its classes to an open JSON array. */
void tg_datapath_busiest(const struct tg_datapath *datapath,
			 struct tg_buf *out);

/* What the files of this folder share. */

#define TG_CLASSES_RECORD "classes"
#define TG_TAGS_RECORD "tags"

/* NULL if the file does not name it. */
const struct tg_class_config *
tg_class_find(const struct tg_datapath_config *config, const char *name);

struct tidegate_settings tg_class_defaults(const char *name);

/* True for the classes of the daemon's own connections. */
bool tg_class_is_served(const char *name);

/* Stops at the first failure of act(), and returns it. lo comes last. */
int tg_datapath_each_device(struct tg_datapath *datapath,
			    int (*act)(struct tg_datapath *, const char *));

/* config is for when there is no kernel to ask. */
void tg_datapath_read_retention(struct tg_datapath *datapath,
				const struct tg_datapath_config *config);

/* Clears what the last run's file set and this one's does not. */
tg_must_check int tg_classes_clear_former(struct tg_datapath *datapath,
					  struct tg_error *error);
tg_must_check int tg_classes_set_up(struct tg_datapath *datapath, uid_t owner,
				    struct tg_error *error);
tg_must_check int tg_classes_reload(struct tg_datapath *datapath,
				    const struct tg_datapath_config *wanted,
				    struct tg_error *error);

tg_must_check int tg_tags_check(const struct tg_datapath_config *config,
				struct tg_error *error);
/* Removes the recorded rules unless they are those wanted, and records those. */
tg_must_check int tg_tags_follow(struct tidegate *kernel,
				 const struct tg_buf *wanted,
				 struct tg_error *error);
tg_must_check int tg_tags_set_up(struct tg_datapath *datapath,
				 const struct tg_addresses *rest,
				 const struct tg_addresses *bus,
				 struct tg_error *error);

#endif /* TG_DATAPATH_H */
