/* SPDX-License-Identifier: MIT */
#ifndef TG_DATAPATH_H
#define TG_DATAPATH_H

#include "base/option.h"
#include "daemon/net/address.h"
#include "daemon/net/loop.h"
#include "libtidegate/tidegate.h"

#define TG_MAX_CLASSES 64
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

/* [datapath], and the classes. */
struct tg_datapath_config {
	char *devices; /* empty: the kernel takes no part */
	char *prefix;
	struct tg_class_config classes[TG_MAX_CLASSES];
	unsigned int class_count;
};

extern const struct tg_option tg_datapath_options[];

/* The daemon's side of the kernel's data path. One loop's thread uses it. */
struct tg_datapath {
	/* Set by its owner, before tg_datapath_start(). */
	void (*expired)(struct tg_datapath *datapath, const uint64_t *cookies,
			unsigned int count);
	void (*retention_changed)(struct tg_datapath *datapath);

	uint64_t retention_ns; /* of REST connections; 0: for ever */
	const struct tg_datapath_config *config;
	struct tidegate *kernel; /* NULL without devices */
	struct tidegate_events *events;
	uv_poll_t poll;
};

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

/* Sets the classes that wanted names back to what it says. */
tg_must_check int tg_datapath_reload(struct tg_datapath *datapath,
				     const struct tg_datapath_config *wanted,
				     struct tg_error *error);

/* The devices stay attached: without privilege, nothing can be undone. */
void tg_datapath_close(struct tg_datapath *datapath);

#endif /* TG_DATAPATH_H */
