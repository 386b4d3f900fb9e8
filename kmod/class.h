/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TG_CLASS_H
#define TG_CLASS_H

#include "bucket.h"
#include "net.h"

struct netlink_ext_ack;

/* Values by enum tidegate_setting. The owner is the value of a kuid_t. */
struct tg_settings {
	u32 given; /* BIT(setting) of each */
	u64 value[TIDEGATE_SET_PAD];
};

#define TG_BUCKET_SETTINGS                                       \
	(BIT(TIDEGATE_SET_RATE) | BIT(TIDEGATE_SET_MAX_TOKENS) | \
	 BIT(TIDEGATE_SET_BURST_INTERVAL))
#define TG_CONN_SETTINGS GENMASK(TIDEGATE_SET_ON_EXPIRY, TIDEGATE_SET_RATE)
#define TG_CLASS_SETTINGS (TG_CONN_SETTINGS | BIT(TIDEGATE_SET_OWNER))

/* Never changed, only replaced, under RCU. */
struct tg_class {
	struct tg_limit limit;
	u32 id;
	struct tg_settings settings;
	char name[TIDEGATE_NAME_SIZE];
	struct rcu_head rcu;
};

/* Copies the settings that are given. from may be NULL. */
void tg_settings_merge(struct tg_settings *to, const struct tg_settings *from);

void tg_settings_limit(const struct tg_settings *settings,
		       struct tg_limit *limit);

/* NULL if there is none. Needs RCU or the mutex. */
static inline struct tg_class *tg_class_get(const struct tg_net *tn, u8 id)
{
	return rcu_dereference_check(tn->classes[id],
				     lockdep_is_held(&tn->mutex));
}

/* The class that a flow with this id is in: the default, if it has gone. */
static inline struct tg_class *tg_class_of(const struct tg_net *tn, u8 id)
{
	return tg_class_get(tn, id) ?: tg_class_get(tn, TIDEGATE_CLASS_DEFAULT);
}

static inline bool tg_class_owned_by(const struct tg_class *class, kuid_t uid)
{
	return class->settings.value[TIDEGATE_SET_OWNER] == __kuid_val(uid);
}

/* These need the mutex. */
struct tg_class *tg_class_find(const struct tg_net *tn, const char *name);
int tg_class_set(struct tg_net *tn, const char *name,
		 const struct tg_settings *settings, bool defaults,
		 struct netlink_ext_ack *extack);
int tg_class_delete(struct tg_net *tn, struct tg_class *class,
		    struct netlink_ext_ack *extack);

int tg_class_init(struct tg_net *tn);
void tg_class_exit(struct tg_net *tn);

#endif /* TG_CLASS_H */
