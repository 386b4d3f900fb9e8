// SPDX-License-Identifier: MIT
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/datapath/datapath.h"

#define TG_REST_RETENTION_NS (15 * TG_NS_PER_S)

#define TG_AT(member) offsetof(struct tg_datapath_config, member)

const struct tg_option tg_datapath_options[] = {
	{ "devices", TG_OPTION_TEXT, TG_AT(devices), "" },
	{ "prefix", TG_OPTION_TEXT, TG_AT(prefix), "" },
	{ 0 },
};

const char *const tg_bus_classes[TG_BUS_CLASSES] = {
	[TG_CLASS_CLIENT] = "client",
	[TG_CLASS_SERVER] = "server",
	[TG_CLASS_GROUP] = "group",
};

/* Untagged traffic is everyone's, so its class takes no prefix. */
struct tg_class_name tg_class_name(const struct tg_datapath *datapath,
				   const char *name)
{
	struct tg_class_name full;

	snprintf(full.text, sizeof(full.text), "%s%s",
		 strcmp(name, "default") != 0 ? datapath->config->prefix : "",
		 name);
	return full;
}

struct tidegate_settings tg_class_defaults(const char *name)
{
	struct tidegate_settings settings = { 0 };

	if (strcmp(name, TG_REST_CLASS) == 0)
		tidegate_settings_put(&settings, TIDEGATE_SET_RETENTION,
				      TG_REST_RETENTION_NS);
	return settings;
}

const struct tg_class_config *
tg_class_find(const struct tg_datapath_config *config, const char *name)
{
	for (unsigned int i = 0; i < config->class_count; i++)
		if (strcmp(config->classes[i].name, name) == 0)
			return &config->classes[i];
	return NULL;
}

bool tg_class_is_served(const char *name)
{
	for (int i = 0; i < TG_BUS_CLASSES; i++)
		if (strcmp(name, tg_bus_classes[i]) == 0)
			return true;
	return strcmp(name, TG_REST_CLASS) == 0;
}

struct tg_class_config *
tg_datapath_config_class(struct tg_datapath_config *config, const char *name,
			 struct tg_error *error)
{
	const struct tg_class_config *found = tg_class_find(config, name);
	struct tg_class_config *entry = &config->classes[config->class_count];

	if (found)
		return &config->classes[found - config->classes];
	if (config->class_count == TG_MAX_CLASSES)
		return tg_fail(error, NULL, "more than %d classes",
			       TG_MAX_CLASSES);
	config->class_count++;
	snprintf(entry->name, sizeof(entry->name), "%s", name);
	entry->settings = tg_class_defaults(name);
	return entry;
}

int tg_datapath_config_set(struct tg_datapath_config *config,
			   const char *class_name, const char *key,
			   const char *value, struct tg_error *error)
{
	struct tg_class_config *class =
		tg_datapath_config_class(config, class_name, error);

	if (!class)
		return -E2BIG;
	return tg_kernel_failed(
		tidegate_settings_parse(&class->settings, key, value), error);
}

int tg_datapath_config_check(const struct tg_datapath_config *config,
			     struct tg_error *error)
{
	static const enum tidegate_setting enforced[] = {
		TIDEGATE_SET_RATE, TIDEGATE_SET_MAX_BUFFER
	};

	for (unsigned int i = 0; i < config->class_count; i++) {
		const struct tg_class_config *class = &config->classes[i];

		if (tg_class_is_served(class->name) &&
		    tg_class_sets(class, TIDEGATE_SET_OWNER))
			return tg_fail(
				error, -EINVAL,
				"[class %s] takes no owner, since the daemon owns it",
				class->name);
		for (size_t j = 0; j < TG_ARRAY_SIZE(enforced); j++)
			if (!config->devices[0] &&
			    class->settings.value[enforced[j]])
				return tg_fail(
					error, -EINVAL,
					"[class %s] has a %s, which only the kernel can enforce; set devices in [datapath]",
					class->name,
					tidegate_setting_name(enforced[j]));
	}
	return tg_tags_check(config, error);
}

int tg_datapath_each_device(struct tg_datapath *datapath,
			    int (*act)(struct tg_datapath *, const char *))
{
	struct tg_str rest = tg_str(datapath->config->devices), word;
	int err = 0;

	while (!err && (word = tg_str_word(&rest)).len) {
		char *device = tg_str_dup(word);

		err = act(datapath, device);
		free(device);
	}
	return err ?: act(datapath, "lo");
}

static int tg_device_attach(struct tg_datapath *datapath, const char *device)
{
	return tidegate_attach(datapath->kernel, device, 0);
}

static bool tg_address_is_on(const union tg_address *listener,
			     const struct ifaddrs *interface)
{
	const union tg_address *own = (union tg_address *)interface->ifa_addr;

	if (!own || own->any.sa_family != listener->any.sa_family ||
	    !(interface->ifa_flags & IFF_UP))
		return false;
	if (own->any.sa_family == AF_INET)
		return !listener->v4.sin_addr.s_addr ||
		       listener->v4.sin_addr.s_addr == own->v4.sin_addr.s_addr;
	return IN6_IS_ADDR_UNSPECIFIED(&listener->v6.sin6_addr) ||
	       IN6_ARE_ADDR_EQUAL(&listener->v6.sin6_addr, &own->v6.sin6_addr);
}

/* A connection that the qdisc never sees would be neither limited nor retired. */
int tg_datapath_check_cover(struct tg_datapath *datapath,
			    const union tg_address *listener,
			    struct tg_error *error)
{
	struct ifaddrs *interfaces;
	int err = 0;

	if (getifaddrs(&interfaces))
		return tg_error_set_errno(error, "cannot list the addresses");
	for (struct ifaddrs *at = interfaces; at && !err; at = at->ifa_next) {
		/* An address with a label is listed as DEVICE:LABEL. */
		at->ifa_name[strcspn(at->ifa_name, ":")] = '\0';
		if (tg_address_is_on(listener, at) &&
		    tidegate_is_attached(datapath->kernel, at->ifa_name) != 1)
			err = tg_fail(
				error, -EINVAL,
				"%s can be reached through %s, which is not among the devices of [datapath]; add it, or listen on one address",
				tg_address_format(listener).text, at->ifa_name);
	}
	freeifaddrs(interfaces);
	return err;
}

static int tg_datapath_claim_rest(struct tg_datapath *datapath, uid_t owner)
{
	const struct tg_class_name name = tg_class_name(datapath,
							TG_REST_CLASS);
	struct tidegate_settings first = { 0 };
	struct tidegate_class class;
	int err;

	if (tidegate_class_get(datapath->kernel, name.text, &class))
		first = tg_class_defaults(TG_REST_CLASS);
	err = tidegate_events_claim(datapath->events, name.text, owner);
	return err ? err :
		     tidegate_class_set(datapath->kernel, name.text, &first, 0);
}

static int tg_datapath_set_up(struct tg_datapath *datapath,
			      const struct tg_addresses *rest,
			      const struct tg_addresses *bus, uid_t owner,
			      struct tg_error *error)
{
	int err = tidegate_open(&datapath->kernel);

	if (!err)
		err = tidegate_events_open(&datapath->events);
	if (!err && rest->count)
		err = tg_datapath_claim_rest(datapath, owner);
	for (int i = 0; !err && bus->count && i < TG_BUS_CLASSES; i++)
		err = tidegate_events_claim(
			datapath->events,
			tg_class_name(datapath, tg_bus_classes[i]).text, owner);
	err = tg_kernel_failed(err, error);
	if (!err)
		err = tg_classes_set_up(datapath, owner, error);
	if (!err)
		err = tg_kernel_failed(
			tg_datapath_each_device(datapath, tg_device_attach),
			error);
	return err ?: tg_tags_set_up(datapath, rest, bus, error);
}

/* The kernel has the last word, since the CLI can change a class too. */
void tg_datapath_read_retention(struct tg_datapath *datapath,
				const struct tg_datapath_config *config)
{
	const struct tg_class_config *rest;
	struct tidegate_class class;

	if (datapath->kernel) {
		if (!tidegate_class_get(
			    datapath->kernel,
			    tg_class_name(datapath, TG_REST_CLASS).text,
			    &class))
			datapath->retention_ns =
				class.settings.value[TIDEGATE_SET_RETENTION];
		return;
	}
	rest = tg_class_find(config, TG_REST_CLASS);
	datapath->retention_ns =
		rest ? rest->settings.value[TIDEGATE_SET_RETENTION] :
		       TG_REST_RETENTION_NS;
}

/* A file that has lost its devices must not leave the last run's limits on. */
static int tg_datapath_withdraw(struct tg_datapath *datapath,
				struct tg_error *error)
{
	const struct tg_buf no_rules = { 0 };
	int err;

	if (!datapath->keeps_records)
		return 0;
	/* They went with the module, which asking would load again. */
	if (access("/sys/module/sch_tidegate", F_OK)) {
		unlink(TG_TAGS_RECORD);
		unlink(TG_CLASSES_RECORD);
	}
	if (access(TG_TAGS_RECORD, F_OK) && access(TG_CLASSES_RECORD, F_OK))
		return 0;

	err = tg_kernel_failed(tidegate_open(&datapath->kernel), error)	 ?:
		      tg_tags_follow(datapath->kernel, &no_rules, error) ?:
		      tg_classes_clear_former(datapath, error);
	tidegate_close(datapath->kernel);
	datapath->kernel = NULL;
	return err;
}

static void tg_datapath_advise(int err, struct tg_error *error)
{
	const struct tg_error cause = *error;
	const char *step = NULL;

	if (err == -EPERM)
		step = "start it as root, or as its service";
	else if (err == -ENODEV)
		step = "ip link shows them";
	else if (strstr(cause.text, "in use by process"))
		step = "stop that, or give each daemon a prefix in [datapath]";
	if (step)
		tg_error_set(error, "%s; %s", cause.text, step);
}

int tg_datapath_open(struct tg_datapath *datapath,
		     const struct tg_datapath_config *config,
		     const struct tg_addresses *rest,
		     const struct tg_addresses *bus, uid_t owner,
		     struct tg_error *error)
{
	const bool wanted = config->devices[0];
	int err;

	datapath->config = config;
	err = wanted ? tg_datapath_set_up(datapath, rest, bus, owner, error) :
		       tg_datapath_withdraw(datapath, error);
	if (err) {
		tg_datapath_advise(err, error);
		tg_error_prefix(error, "cannot %s",
				wanted ? "set up the data path" :
					 "lift the limits of the last run");
		return err;
	}
	tg_datapath_read_retention(datapath, config);
	return 0;
}

int tg_datapath_reload(struct tg_datapath *datapath,
		       const struct tg_datapath_config *wanted,
		       struct tg_error *error)
{
	int err = 0;

	if (!datapath->kernel != !wanted->devices[0])
		return tg_fail(
			error, -EINVAL,
			"turning the data path on or off needs a restart");
	if (datapath->kernel && !datapath->unloaded)
		err = tg_classes_reload(datapath, wanted, error);
	tg_datapath_read_retention(datapath, wanted);
	return err;
}

void tg_datapath_close(struct tg_datapath *datapath)
{
	tg_buf_free(&datapath->named);
	if (datapath->events)
		tidegate_events_close(datapath->events);
	if (datapath->kernel)
		tidegate_close(datapath->kernel);
}
