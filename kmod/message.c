// SPDX-License-Identifier: GPL-2.0-only
/* What commands, dumps, events and the qdisc's options have in common. */
#include "message.h"

#include "conn.h"

static const struct nla_policy tg_settings_policy[__TIDEGATE_SET_COUNT] = {
	[TIDEGATE_SET_RATE... TIDEGATE_SET_OWNER] = { .type = NLA_U64 },
};

struct tg_caller tg_caller_of(const struct sk_buff *request)
{
	/* A set-uid program can be tricked into write(), but not sendto(). */
	bool deliberate = NETLINK_CB(request).flags & NETLINK_SKB_DST;

	return (struct tg_caller){
		.uid = deliberate ? current_euid() : INVALID_UID,
		.admin = netlink_net_capable(request, CAP_NET_ADMIN),
	};
}

bool tg_may_manage(const struct tg_caller *caller, const struct tg_class *class)
{
	return caller->admin ||
	       (class && tg_class_owned_by(class, caller->uid));
}

bool tg_may_manage_any(const struct tg_caller *caller, const struct tg_net *tn)
{
	unsigned int id;

	for (id = TIDEGATE_CLASS_DEFAULT; id < TG_CLASS_IDS; id++)
		if (tg_may_manage(caller, tg_class_get(tn, id)))
			return true;
	return false;
}

static bool tg_setting_valid(enum tidegate_setting setting, u64 value)
{
	switch (setting) {
	case TIDEGATE_SET_RATE:
		return value <= TIDEGATE_MAX_RATE;
	case TIDEGATE_SET_MAX_TOKENS:
		return value <= TIDEGATE_MAX_TOKENS ||
		       value == TIDEGATE_UNLIMITED;
	case TIDEGATE_SET_BURST_INTERVAL:
		return value <= TIDEGATE_MAX_BURST_INTERVAL;
	case TIDEGATE_SET_MAX_BUFFER:
		return value <= TIDEGATE_MAX_BUFFER;
	case TIDEGATE_SET_RETENTION:
		return !value || (value >= TIDEGATE_MIN_RETENTION &&
				  value <= TIDEGATE_MAX_RETENTION);
	case TIDEGATE_SET_OWNER:
		return value == TIDEGATE_NO_OWNER ||
		       (value <= U32_MAX &&
			uid_valid(make_kuid(current_user_ns(), value)));
	default:
		return value <= 1;
	}
}

int tg_parse_settings(const struct nlattr *nest, u32 allowed,
		      struct tg_settings *settings,
		      struct netlink_ext_ack *extack)
{
	struct nlattr *attrs[__TIDEGATE_SET_COUNT];
	int err, i;

	memset(settings, 0, sizeof(*settings));
	if (!nest)
		return 0;
	err = nla_parse_nested(attrs, __TIDEGATE_SET_COUNT - 1, nest,
			       tg_settings_policy, extack);
	if (err)
		return err;

	for (i = TIDEGATE_SET_RATE; i <= TIDEGATE_SET_OWNER; i++) {
		u64 value;

		if (!attrs[i])
			continue;
		value = nla_get_u64(attrs[i]);
		if (!(allowed & BIT(i))) {
			NL_SET_ERR_MSG_ATTR(extack, attrs[i],
					    "only a class has this setting");
			return -EINVAL;
		}
		if (!tg_setting_valid(i, value)) {
			NL_SET_ERR_MSG_ATTR(extack, attrs[i],
					    "a setting is out of range");
			return -ERANGE;
		}
		if (i == TIDEGATE_SET_OWNER && value != TIDEGATE_NO_OWNER)
			value = __kuid_val(make_kuid(current_user_ns(), value));
		settings->value[i] = value;
		settings->given |= BIT(i);
	}
	return 0;
}

int tg_put_settings(struct sk_buff *skb, int type,
		    const struct tg_settings *settings,
		    struct user_namespace *user_ns)
{
	unsigned long given = settings ? settings->given : 0;
	struct nlattr *nest = nla_nest_start(skb, type);
	unsigned int i;

	if (!nest)
		return -EMSGSIZE;
	for_each_set_bit(i, &given, ARRAY_SIZE(settings->value)) {
		u64 value = settings->value[i];

		if (i == TIDEGATE_SET_OWNER && value != TIDEGATE_NO_OWNER)
			value = from_kuid_munged(user_ns, KUIDT_INIT(value));
		if (nla_put_u64_64bit(skb, i, value, TIDEGATE_SET_PAD))
			return -EMSGSIZE;
	}
	nla_nest_end(skb, nest);
	return 0;
}

int tg_put_conn(struct sk_buff *skb, const struct tg_conn *conn)
{
	if (nla_put_u32(skb, TIDEGATE_A_ID, conn->flow->id) ||
	    nla_put_string(skb, TIDEGATE_A_CLASS, conn->class->name) ||
	    nla_put_64bit(skb, TIDEGATE_A_CONN, sizeof(conn->info), &conn->info,
			  TIDEGATE_A_PAD))
		return -EMSGSIZE;
	return tg_put_settings(skb, TIDEGATE_A_SETTINGS, conn->flow->override,
			       &init_user_ns);
}

int tg_message_end(struct sk_buff *skb, void *header, int err)
{
	if (err) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}
