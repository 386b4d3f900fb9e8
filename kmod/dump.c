// SPDX-License-Identifier: GPL-2.0-only
/*
 * The dumps of the netlink family. Each goes on from an id, so what exists all
 * along is listed exactly once, whatever else comes and goes between pages.
 */
#include "dump.h"

#include "conn.h"
#include "event.h"
#include "idle.h"
#include "message.h"
#include "qdisc.h"
#include "rule.h"

/* Lives in netlink_callback.ctx. */
struct tg_dump {
	struct tg_net *tn;
	unsigned long next; /* the least id that is still to come */
	struct tg_caller caller;
	u8 command;
	u8 class_id; /* 0: every class */
	bool pending;
};

static struct tg_dump *tg_dump_of(struct netlink_callback *cb)
{
	BUILD_BUG_ON(sizeof(struct tg_dump) > sizeof(cb->ctx));
	return (struct tg_dump *)cb->ctx;
}

static void *tg_dump_header(struct sk_buff *skb, struct netlink_callback *cb)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
			   &tg_family, NLM_F_MULTI, tg_dump_of(cb)->command);
}

static int tg_put_queue(struct sk_buff *skb, struct netlink_callback *cb,
			const struct tg_queue *q)
{
	void *header = tg_dump_header(skb, cb);

	if (!header)
		return -EMSGSIZE;
	return tg_message_end(
		skb, header,
		nla_put_u32(skb, TIDEGATE_A_IFINDEX, q->ifindex) ||
			nla_put_u32(skb, TIDEGATE_A_HANDLE, q->sch->handle));
}

/* Queues have no id of their own, so this counts them. */
static int tg_dump_queues(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct tg_dump *dump = tg_dump_of(cb);
	const struct tg_device *device;
	const struct tg_queue *q;
	unsigned long index = 0;

	list_for_each_entry(device, &dump->tn->devices, link) {
		list_for_each_entry(q, &device->queues, link) {
			if (index++ < dump->next)
				continue;
			if (tg_put_queue(skb, cb, q))
				return -EMSGSIZE;
			dump->next = index;
		}
	}
	return 0;
}

static int tg_put_class(struct sk_buff *skb, struct netlink_callback *cb,
			const struct tg_class *class)
{
	u32 pid = tg_event_claimant(tg_dump_of(cb)->tn, class->id);
	void *header = tg_dump_header(skb, cb);
	int err;

	if (!header)
		return -EMSGSIZE;
	err = nla_put_string(skb, TIDEGATE_A_CLASS, class->name) ||
	      nla_put_u32(skb, TIDEGATE_A_CLASS_ID, class->id) ||
	      tg_put_settings(skb, TIDEGATE_A_SETTINGS, &class->settings,
			      sk_user_ns(NETLINK_CB(cb->skb).sk)) ||
	      nla_put_u64_64bit(skb, TIDEGATE_A_BUCKET, class->limit.depth,
				TIDEGATE_A_PAD) ||
	      (pid && nla_put_u32(skb, TIDEGATE_A_PID, pid));
	return tg_message_end(skb, header, err);
}

static int tg_dump_classes(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct tg_dump *dump = tg_dump_of(cb);

	for (; dump->next < TG_CLASS_IDS; dump->next++) {
		const struct tg_class *class = tg_class_get(dump->tn,
							    dump->next);

		if (class && tg_put_class(skb, cb, class))
			return -EMSGSIZE;
	}
	return 0;
}

static int tg_put_rule(struct sk_buff *skb, struct netlink_callback *cb,
		       const struct tg_rule *rule)
{
	const struct tg_class *class = tg_class_get(tg_dump_of(cb)->tn,
						    rule->class_id);
	void *header = tg_dump_header(skb, cb);
	int err;

	if (!header)
		return -EMSGSIZE;
	err = nla_put_u32(skb, TIDEGATE_A_ID, rule->id) ||
	      nla_put_string(skb, TIDEGATE_A_CLASS, class->name) ||
	      nla_put_u32(skb, TIDEGATE_A_CLASS_ID, class->id) ||
	      nla_put_64bit(skb, TIDEGATE_A_MATCH, sizeof(rule->match),
			    &rule->match, TIDEGATE_A_PAD) ||
	      (*rule->path && nla_put_string(skb, TIDEGATE_A_PATH, rule->path));
	return tg_message_end(skb, header, err);
}

static int tg_dump_rules(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct tg_dump *dump = tg_dump_of(cb);
	const struct tg_rule *rule;

	list_for_each_entry(rule, &dump->tn->rules, link) {
		if (rule->id <= dump->next)
			continue;
		if (tg_put_rule(skb, cb, rule))
			return -EMSGSIZE;
		dump->next = rule->id;
	}
	return 0;
}

static bool tg_dump_wants_class(const struct tg_dump *dump,
				const struct tg_class *class)
{
	return tg_may_manage(&dump->caller, class) &&
	       (!dump->class_id || dump->class_id == class->id);
}

static bool tg_dump_wants(const struct tg_dump *dump,
			  const struct tg_conn *conn)
{
	if (conn->gone || !tg_dump_wants_class(dump, conn->class))
		return false;
	return !dump->pending || conn->info.state == TIDEGATE_CONN_EXPIRED ||
	       conn->info.flags & TIDEGATE_CONN_F_OVERFLOW;
}

static int tg_dump_flow(struct sk_buff *skb, struct netlink_callback *cb,
			struct tg_flow *flow)
{
	const struct tg_dump *dump = tg_dump_of(cb);
	struct tg_conn conn;
	void *header;
	int err = 0;

	/* Spares the lookup of the socket. */
	if (!tg_dump_wants_class(dump, tg_class_of(dump->tn,
						   data_race(flow->class_id))))
		return 0;
	tg_conn_get(dump->tn, flow, &conn);
	if (tg_dump_wants(dump, &conn)) {
		header = tg_dump_header(skb, cb);
		err = header ? tg_message_end(skb, header,
					      tg_put_conn(skb, &conn)) :
			       -EMSGSIZE;
	}
	tg_conn_put(&conn);
	return err;
}

static int tg_dump_conns(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct tg_dump *dump = tg_dump_of(cb);
	struct tg_flow *flow;
	unsigned long id;

	xa_for_each_start(&dump->tn->flows, id, flow, dump->next) {
		if (tg_dump_flow(skb, cb, flow))
			return -EMSGSIZE;
		dump->next = id + 1;
		tg_net_yield(dump->tn);
	}
	return 0;
}

static int tg_dump_start_conns(struct netlink_callback *cb)
{
	const struct nlattr *name;
	struct tg_dump *dump = tg_dump_of(cb);
	const struct tg_class *class = NULL;

	/* The core has checked the attributes against the policy. */
	name = nlmsg_find_attr(cb->nlh, GENL_HDRLEN, TIDEGATE_A_CLASS);
	if (name) {
		class = tg_class_find(dump->tn, nla_data(name));
		if (!class) {
			NL_SET_ERR_MSG(cb->extack, "there is no such class");
			return -ENOENT;
		}
		dump->class_id = class->id;
	}
	if (class ? !tg_may_manage(&dump->caller, class) :
		    !tg_may_manage_any(&dump->caller, dump->tn)) {
		NL_SET_ERR_MSG(cb->extack,
			       "this needs CAP_NET_ADMIN, or to own the class");
		return -EPERM;
	}
	dump->pending = nlmsg_find_attr(cb->nlh, GENL_HDRLEN,
					TIDEGATE_A_PENDING);
	tg_idle_collect(dump->tn);
	return 0;
}

int tg_dump_start(struct netlink_callback *cb)
{
	const struct genlmsghdr *header = nlmsg_data(cb->nlh);
	struct tg_dump *dump = tg_dump_of(cb);
	int err;

	*dump = (struct tg_dump){
		.tn = tg_net_get(sock_net(cb->skb->sk)),
		.caller = tg_caller_of(cb->skb),
		.command = header->cmd,
	};
	if (!dump->tn)
		return -ENOMEM;
	if (dump->command != TIDEGATE_CMD_CONN_GET)
		return 0;
	mutex_lock(&dump->tn->mutex);
	err = tg_dump_start_conns(cb);
	mutex_unlock(&dump->tn->mutex);
	return err;
}

int tg_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct tg_dump *dump = tg_dump_of(cb);
	int err;

	mutex_lock(&dump->tn->mutex);
	if (dump->command == TIDEGATE_CMD_QUEUE_GET)
		err = tg_dump_queues(skb, cb);
	else if (dump->command == TIDEGATE_CMD_CLASS_GET)
		err = tg_dump_classes(skb, cb);
	else if (dump->command == TIDEGATE_CMD_RULE_GET)
		err = tg_dump_rules(skb, cb);
	else
		err = tg_dump_conns(skb, cb);
	mutex_unlock(&dump->tn->mutex);

	/* A length asks for another page. */
	return err && skb->len ? skb->len : err;
}
