// SPDX-License-Identifier: MIT
#include <string.h>

#include "libtidegate/netlink.h"

struct tg_class_walk {
	int (*visit)(const struct tidegate_class *, void *);
	void *context;
};

struct tg_class_search {
	const char *name;
	struct tidegate_class *result;
};

int tidegate_class_set(struct tidegate *tg, const char *name,
		       const struct tidegate_settings *settings,
		       unsigned int flags)
{
	struct nlmsghdr *request = tg_nl_request(tg, TIDEGATE_CMD_CLASS_SET);
	int err = tg_nl_put_class(request, name);

	tg_nl_put_settings(request, TIDEGATE_A_SETTINGS, settings);
	if (flags & TIDEGATE_DEFAULTS)
		mnl_attr_put(request, TIDEGATE_A_DEFAULTS, 0, "");
	if (!err)
		err = tg_nl_call(tg, NULL, NULL);
	return tg_blame(err, "class %s", name);
}

int tidegate_class_delete(struct tidegate *tg, const char *name)
{
	struct nlmsghdr *request = tg_nl_request(tg, TIDEGATE_CMD_CLASS_DEL);
	int err = tg_nl_put_class(request, name);

	if (!err)
		err = tg_nl_call(tg, NULL, NULL);
	return tg_blame(err, "class %s", name);
}

static int tg_read_class(struct tidegate *tg, void *context)
{
	const struct tg_class_walk *walk = context;
	struct tidegate_class class;

	tg_nl_string(tg, TIDEGATE_A_CLASS, class.name, sizeof(class.name));
	class.id = tg_nl_u32(tg, TIDEGATE_A_CLASS_ID);
	class.claimed_by = (pid_t)tg_nl_u32(tg, TIDEGATE_A_PID);
	tg_nl_bytes(tg, TIDEGATE_A_BUCKET, &class.bucket, sizeof(class.bucket));
	tg_nl_settings(tg->attrs[TIDEGATE_A_SETTINGS], &class.settings);
	return walk->visit(&class, walk->context);
}

int tidegate_class_list(struct tidegate *tg,
			int (*visit)(const struct tidegate_class *, void *),
			void *context)
{
	struct tg_class_walk walk = { visit, context };

	tg_nl_request(tg, TIDEGATE_CMD_CLASS_GET);
	return tg_nl_call(tg, tg_read_class, &walk);
}

static int tg_keep_if_named(const struct tidegate_class *class, void *context)
{
	const struct tg_class_search *search = context;

	if (strcmp(class->name, search->name) != 0)
		return 0;
	*search->result = *class;
	return 1;
}

int tidegate_class_get(struct tidegate *tg, const char *name,
		       struct tidegate_class *result)
{
	struct tg_class_search search = { name, result };
	const int found = tidegate_class_list(tg, tg_keep_if_named, &search);

	if (!found)
		return tg_refuse(-ENOENT, "class %s: there is no such class",
				 name);
	return found < 0 ? found : 0;
}
