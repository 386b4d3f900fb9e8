// SPDX-License-Identifier: GPL-2.0-only
/* Classes: named settings that apply to each of their connections apart. */
#include "class.h"

#include <linux/ctype.h>
#include <linux/netlink.h>

#include "event.h"
#include "flow.h"
#include "idle.h"
#include "lane.h"
#include "rule.h"

static const struct {
	const char *name;
	u64 retention_ns;
} tg_builtins[] = {
	[TIDEGATE_CLASS_DEFAULT] = { "default", 0 },
	{ "rest", 15ULL * NSEC_PER_SEC },
	{ "client", 0 },
	{ "server", 0 },
	{ "group", 0 },
};

void tg_settings_merge(struct tg_settings *to, const struct tg_settings *from)
{
	unsigned long given = from ? from->given : 0;
	unsigned int i;

	for_each_set_bit(i, &given, ARRAY_SIZE(to->value))
		to->value[i] = from->value[i];
	to->given |= given;
}

void tg_settings_limit(const struct tg_settings *settings,
		       struct tg_limit *limit)
{
	tg_limit_init(limit, settings->value[TIDEGATE_SET_RATE],
		      settings->value[TIDEGATE_SET_MAX_TOKENS],
		      settings->value[TIDEGATE_SET_BURST_INTERVAL]);
}

struct tg_class *tg_class_find(const struct tg_net *tn, const char *name)
{
	unsigned int id;

	for (id = TIDEGATE_CLASS_DEFAULT; id < TG_CLASS_IDS; id++) {
		struct tg_class *class = tg_class_get(tn, id);

		if (class && !strcmp(class->name, name))
			return class;
	}
	return NULL;
}

/* A class with the default settings, not yet published. */
static struct tg_class *tg_class_alloc(struct tg_net *tn, unsigned int id,
				       const char *name)
{
	struct tg_class *class;

	/* It stays when the class goes, as its packets may still be queued. */
	if (!tn->commons[id])
		tn->commons[id] = tg_flow_alloc_commons(id);
	if (!tn->commons[id])
		return NULL;

	class = kzalloc(sizeof(*class), GFP_KERNEL_ACCOUNT);
	if (!class)
		return NULL;
	class->id = id;
	strscpy(class->name, name, sizeof(class->name));
	class->settings.given = TG_CLASS_SETTINGS;
	class->settings.value[TIDEGATE_SET_OWNER] = TIDEGATE_NO_OWNER;
	if (id < ARRAY_SIZE(tg_builtins))
		class->settings.value[TIDEGATE_SET_RETENTION] =
			tg_builtins[id].retention_ns;
	return class;
}

static void tg_class_publish(struct tg_net *tn, struct tg_class *class)
{
	tg_settings_limit(&class->settings, &class->limit);
	rcu_assign_pointer(tn->classes[class->id], class);
}

static bool tg_class_name_valid(const char *name)
{
	const char *c;

	for (c = name; *c; c++)
		if (!isascii(*c) || !(isalnum(*c) || strchr("._-", *c)))
			return false;
	return isalnum(*name);
}

static int tg_class_new_id(const struct tg_net *tn, const char *name,
			   struct netlink_ext_ack *extack)
{
	int id;

	if (!tg_class_name_valid(name)) {
		NL_SET_ERR_MSG(
			extack,
			"a class name has letters and digits, and after the first also . _ -");
		return -EINVAL;
	}
	for (id = TIDEGATE_CLASS_DEFAULT; id < TG_CLASS_IDS; id++)
		if (!tg_class_get(tn, id))
			return id;
	NL_SET_ERR_MSG(extack, "there are too many classes");
	return -ENOSPC;
}

int tg_class_set(struct tg_net *tn, const char *name,
		 const struct tg_settings *settings, bool defaults,
		 struct netlink_ext_ack *extack)
{
	struct tg_class *class, *old = tg_class_find(tn, name);
	int id = old ? old->id : tg_class_new_id(tn, name, extack);

	if (id < 0)
		return id;
	class = tg_class_alloc(tn, id, name);
	if (!class)
		return -ENOMEM;
	if (old && defaults)
		class->settings.value[TIDEGATE_SET_OWNER] =
			old->settings.value[TIDEGATE_SET_OWNER];
	else if (old)
		class->settings = old->settings;
	tg_settings_merge(&class->settings, settings);

	if (old && !memcmp(class->settings.value, old->settings.value,
			   sizeof(old->settings.value))) {
		kfree(class);
		return 0;
	}
	tg_class_publish(tn, class);
	tg_event_class(tn, class, TIDEGATE_EVENT_CLASS_CHANGED);
	if (old) {
		kfree_rcu(old, rcu);
		tg_lane_wake_net(tn);
		tg_idle_review_all(tn, id);
	}
	return 0;
}

/* The id will be used again, so no flow may keep it. */
static void tg_class_disband(struct tg_net *tn, u8 class_id)
{
	struct tg_flow *flow;
	unsigned long id;

	tg_idle_collect(tn);
	xa_for_each(&tn->flows, id, flow) {
		spin_lock_bh(&flow->lock);
		if (flow->class_id == class_id) {
			flow->class_id = TIDEGATE_CLASS_DEFAULT;
			flow->flags &= ~TG_FLOW_ENROLLED;
			tg_flow_poke(tn, flow);
		}
		spin_unlock_bh(&flow->lock);
		cond_resched();
	}
	WRITE_ONCE(tn->generation, tn->generation + 1);
	tg_lane_wake_net(tn);
}

int tg_class_delete(struct tg_net *tn, struct tg_class *class,
		    struct netlink_ext_ack *extack)
{
	if (class->id < ARRAY_SIZE(tg_builtins)) {
		NL_SET_ERR_MSG(extack, "the class is built in");
		return -EINVAL;
	}
	if (tg_rule_names_class(tn, class->id)) {
		NL_SET_ERR_MSG(extack, "a tag rule still names the class");
		return -EBUSY;
	}
	RCU_INIT_POINTER(tn->classes[class->id], NULL);
	tg_class_disband(tn, class->id);
	tg_event_class(tn, class, TIDEGATE_EVENT_CLASS_DELETED);
	kfree_rcu(class, rcu);
	return 0;
}

int tg_class_init(struct tg_net *tn)
{
	unsigned int id;

	for (id = TIDEGATE_CLASS_DEFAULT; id < ARRAY_SIZE(tg_builtins); id++) {
		struct tg_class *class;

		class = tg_class_alloc(tn, id, tg_builtins[id].name);
		if (!class)
			return -ENOMEM;
		tg_class_publish(tn, class);
	}
	return 0;
}

void tg_class_exit(struct tg_net *tn)
{
	unsigned int id;

	for (id = 0; id < TG_CLASS_IDS; id++) {
		kfree(rcu_dereference_protected(tn->classes[id], true));
		if (tn->commons[id])
			tg_flow_free(tn->commons[id]);
	}
}
