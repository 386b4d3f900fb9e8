// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family. uapi/tidegate.h is its manual. */
#include <linux/file.h>
#include <linux/module.h>

#include "adopt.h"
#include "conn.h"
#include "dump.h"
#include "end.h"
#include "event.h"
#include "idle.h"
#include "message.h"
#include "rule.h"

static const struct nla_policy tg_policy[__TIDEGATE_A_COUNT] = {
	[TIDEGATE_A_CLASS] = { .type = NLA_NUL_STRING,
			       .len = TIDEGATE_NAME_SIZE - 1 },
	[TIDEGATE_A_SETTINGS] = { .type = NLA_NESTED },
	[TIDEGATE_A_DEFAULTS] = { .type = NLA_FLAG },
	[TIDEGATE_A_PID] = NLA_POLICY_MIN(NLA_U32, 1),
	[TIDEGATE_A_ID] = { .type = NLA_U32 },
	[TIDEGATE_A_MATCH] =
		NLA_POLICY_EXACT_LEN(sizeof(struct tidegate_match)),
	[TIDEGATE_A_PATH] = { .type = NLA_NUL_STRING,
			      .len = TIDEGATE_PATH_SIZE - 1 },
	[TIDEGATE_A_REPLACE] = { .type = NLA_FLAG },
	[TIDEGATE_A_PENDING] = { .type = NLA_FLAG },
	[TIDEGATE_A_FD] = { .type = NLA_U32 },
};

/* A command, which runs under the mutex. */
struct tg_request {
	struct tg_net *tn;
	struct genl_info *info;
	struct nlattr **attrs;
	struct tg_caller caller;
};

#define tg_refuse(request, err, reason)                          \
	({                                                       \
		NL_SET_ERR_MSG((request)->info->extack, reason); \
		(err);                                           \
	})

static int tg_check_owner(const struct tg_request *request,
			  const struct tg_class *class)
{
	if (tg_may_manage(&request->caller, class))
		return 0;
	return tg_refuse(request, -EPERM,
			 "this needs CAP_NET_ADMIN, or to own the class");
}

/* The class that the request names, which the caller may manage. */
static int tg_named_class(const struct tg_request *request,
			  struct tg_class **class)
{
	if (GENL_REQ_ATTR_CHECK(request->info, TIDEGATE_A_CLASS))
		return -EINVAL;
	*class = tg_class_find(request->tn,
			       nla_data(request->attrs[TIDEGATE_A_CLASS]));
	if (!*class)
		return tg_refuse(request, -ENOENT, "there is no such class");
	return tg_check_owner(request, *class);
}

static int tg_reply(const struct tg_request *request,
		    int (*put)(struct sk_buff *, const void *),
		    const void *what)
{
	struct sk_buff *skb = genlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *header;

	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, request->info, &tg_family, 0,
				   request->info->genlhdr->cmd);
	if (!header || tg_message_end(skb, header, put(skb, what))) {
		nlmsg_free(skb);
		return -EMSGSIZE;
	}
	return genlmsg_reply(skb, request->info);
}

static int tg_put_status(struct sk_buff *skb, const void *what)
{
	const struct tg_net *tn = what;

	return nla_put_string(skb, TIDEGATE_A_VERSION, TG_VERSION) ||
	       nla_put_u32(skb, TIDEGATE_A_FLOWS,
			   atomic_read(&tn->flow_count)) ||
	       nla_put_u32(skb, TIDEGATE_A_MAX_FLOWS, tg_flow_capacity(tn)) ||
	       nla_put_u32(skb, TIDEGATE_A_FLOW_SIZE, sizeof(struct tg_flow)) ||
	       nla_put_u32(skb, TIDEGATE_A_RULE_GENERATION,
			   tn->rule_generation) ||
	       nla_put_64bit(skb, TIDEGATE_A_COUNTERS, sizeof(tn->counters),
			     tn->counters, TIDEGATE_A_PAD);
}

static int tg_do_status(struct tg_request *request)
{
	return tg_reply(request, tg_put_status, request->tn);
}

static int tg_do_class_set(struct tg_request *request)
{
	const struct tg_class *class;
	struct tg_settings settings;
	const char *name;
	int err;

	if (GENL_REQ_ATTR_CHECK(request->info, TIDEGATE_A_CLASS))
		return -EINVAL;
	name = nla_data(request->attrs[TIDEGATE_A_CLASS]);
	class = tg_class_find(request->tn, name);
	err = tg_check_owner(request, class);
	if (err)
		return err;
	err = tg_parse_settings(request->attrs[TIDEGATE_A_SETTINGS],
				TG_CLASS_SETTINGS, &settings,
				request->info->extack);
	if (err)
		return err;
	if (!request->caller.admin &&
	    settings.given & BIT(TIDEGATE_SET_OWNER) &&
	    settings.value[TIDEGATE_SET_OWNER] !=
		    class->settings.value[TIDEGATE_SET_OWNER])
		return tg_refuse(request, -EPERM,
				 "changing the owner needs CAP_NET_ADMIN");
	return tg_class_set(request->tn, name, &settings,
			    request->attrs[TIDEGATE_A_DEFAULTS],
			    request->info->extack);
}

static int tg_do_class_del(struct tg_request *request)
{
	struct tg_class *class;

	return tg_named_class(request, &class) ?:
		       tg_class_delete(request->tn, class,
				       request->info->extack);
}

static int tg_put_id(struct sk_buff *skb, const void *id)
{
	return nla_put_u32(skb, TIDEGATE_A_ID, *(const u32 *)id);
}

static int tg_do_rule_add(struct tg_request *request)
{
	struct nlattr **attrs = request->attrs;
	struct tg_rule rule = {};
	struct tg_class *class;
	int err;

	if (GENL_REQ_ATTR_CHECK(request->info, TIDEGATE_A_MATCH))
		return -EINVAL;
	err = tg_named_class(request, &class);
	if (err)
		return err;
	rule.class_id = class->id;
	nla_memcpy(&rule.match, attrs[TIDEGATE_A_MATCH], sizeof(rule.match));
	if (attrs[TIDEGATE_A_PATH])
		nla_strscpy(rule.path, attrs[TIDEGATE_A_PATH],
			    sizeof(rule.path));
	err = tg_rule_add(request->tn, &rule, attrs[TIDEGATE_A_REPLACE],
			  request->info->extack);
	return err ?: tg_reply(request, tg_put_id, &rule.id);
}

static int tg_do_rule_del(struct tg_request *request)
{
	if (GENL_REQ_ATTR_CHECK(request->info, TIDEGATE_A_ID))
		return -EINVAL;
	return tg_rule_delete(request->tn,
			      nla_get_u32(request->attrs[TIDEGATE_A_ID]),
			      request->info->extack);
}

static int tg_do_retag(struct tg_request *request)
{
	return tg_adopt_and_retag(request->tn);
}

static int tg_conn_by_id(const struct tg_request *request, struct tg_conn *conn)
{
	struct tg_flow *flow;

	if (GENL_REQ_ATTR_CHECK(request->info, TIDEGATE_A_ID))
		return -EINVAL;
	if (!request->caller.admin)
		return tg_refuse(request, -EPERM, "this needs CAP_NET_ADMIN");
	flow = xa_load(&request->tn->flows,
		       nla_get_u32(request->attrs[TIDEGATE_A_ID]));
	if (flow) {
		tg_conn_get(request->tn, flow, conn);
		if (!conn->gone)
			return 0;
		tg_conn_put(conn);
	}
	return tg_refuse(request, -ENOENT, "there is no such connection");
}

static int tg_conn_by_socket(const struct tg_request *request, struct sock *sk,
			     struct tg_conn *conn)
{
	struct tg_net *tn = request->tn;
	struct tg_flow *flow;

	if (!net_eq(sock_net(sk), tn->net))
		return tg_refuse(request, -EXDEV,
				 "the socket is of another namespace");
	if (!tg_sock_is_connection(sk) || sk->sk_state == TCP_CLOSE)
		return tg_refuse(request, -ENOTCONN,
				 "this is not a connected TCP socket");

	/* Once the mutex is held, no flow that is in the table can be freed. */
	rcu_read_lock();
	flow = tg_flow_of_sock(tn, sk, tg_sock_ifindex(tn, sk));
	rcu_read_unlock();
	if (flow == ERR_PTR(-ENODEV))
		return tg_refuse(request, -ENODEV,
				 "the socket's device is not attached");
	if (IS_ERR(flow))
		return tg_refuse(request, PTR_ERR(flow),
				 "there is no room for the connection");
	tg_idle_collect(tn);
	tg_conn_get(tn, flow, conn);
	return 0;
}

static int tg_conn_by_fd(const struct tg_request *request, struct tg_conn *conn)
{
	struct socket *socket;
	int err;

	/* Finding its flow may make one, which is not for everybody to do. */
	if (!tg_may_manage_any(&request->caller, request->tn))
		return tg_check_owner(request, NULL);
	socket = sockfd_lookup(nla_get_u32(request->attrs[TIDEGATE_A_FD]),
			       &err);
	if (!socket)
		return err;
	err = tg_conn_by_socket(request, socket->sk, conn);
	sockfd_put(socket);
	return err;
}

static int tg_do_conn_set(struct tg_request *request)
{
	struct nlattr **attrs = request->attrs;
	struct tg_class *class = NULL;
	struct tg_settings settings;
	struct tg_conn conn;
	int err;

	err = tg_parse_settings(attrs[TIDEGATE_A_SETTINGS], TG_CONN_SETTINGS,
				&settings, request->info->extack);
	if (!err && attrs[TIDEGATE_A_CLASS])
		err = tg_named_class(request, &class);
	if (err)
		return err;
	err = attrs[TIDEGATE_A_FD] ? tg_conn_by_fd(request, &conn) :
				     tg_conn_by_id(request, &conn);
	if (err)
		return err;

	err = tg_check_owner(request, class ?: conn.class);
	if (!err)
		err = tg_conn_set(request->tn, conn.flow, class, &settings,
				  attrs[TIDEGATE_A_DEFAULTS]);
	tg_conn_put(&conn);
	return err;
}

static int tg_close(const struct tg_request *request, struct tg_conn *conn)
{
	int err;

	if (!conn->sk)
		return tg_refuse(request, -EOPNOTSUPP,
				 "it has no TCP socket in this namespace");
	err = tg_end_now(request->tn, conn,
			 conn->socket.busy || !conn->socket.open);
	if (err == -EAGAIN)
		return tg_refuse(request, err, "it became busy; try again");
	if (err == -EOPNOTSUPP)
		return tg_refuse(request, err,
				 "the kernel has a layer on this socket");
	return err;
}

static int tg_do_conn_close(struct tg_request *request)
{
	struct tg_conn conn;
	int err = tg_conn_by_id(request, &conn);

	if (err)
		return err;
	err = tg_close(request, &conn);
	tg_conn_put(&conn);
	return err;
}

static int tg_do_subscribe(struct tg_request *request)
{
	struct nlattr **attrs = request->attrs;
	struct tg_subscription wish = {
		.portid = request->info->snd_portid,
		.uid = request->caller.uid,
		.admin = request->caller.admin,
	};
	struct tg_class *class = NULL;
	int err;

	if (attrs[TIDEGATE_A_CLASS] || attrs[TIDEGATE_A_PID])
		err = tg_named_class(request, &class);
	else
		err = tg_check_owner(request, NULL);
	if (err)
		return err;
	wish.class_id = class ? class->id : 0;
	if (attrs[TIDEGATE_A_PID])
		wish.pid = nla_get_u32(attrs[TIDEGATE_A_PID]);
	err = tg_event_subscribe(request->tn, &wish);
	if (err == -EBUSY)
		return tg_refuse(request, err, "another process has the class");
	return err;
}

static int (*const tg_commands[__TIDEGATE_CMD_COUNT])(struct tg_request *) = {
	[TIDEGATE_CMD_STATUS] = tg_do_status,
	[TIDEGATE_CMD_CLASS_SET] = tg_do_class_set,
	[TIDEGATE_CMD_CLASS_DEL] = tg_do_class_del,
	[TIDEGATE_CMD_RULE_ADD] = tg_do_rule_add,
	[TIDEGATE_CMD_RULE_DEL] = tg_do_rule_del,
	[TIDEGATE_CMD_RETAG] = tg_do_retag,
	[TIDEGATE_CMD_CONN_SET] = tg_do_conn_set,
	[TIDEGATE_CMD_CONN_CLOSE] = tg_do_conn_close,
	[TIDEGATE_CMD_SUBSCRIBE] = tg_do_subscribe,
};

static int tg_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct tg_request request = {
		.tn = tg_net_get(genl_info_net(info)),
		.info = info,
		.attrs = info->attrs,
		.caller = tg_caller_of(skb),
	};
	int err;

	if (!request.tn)
		return -ENOMEM;
	mutex_lock(&request.tn->mutex);
	err = tg_commands[info->genlhdr->cmd](&request);
	mutex_unlock(&request.tn->mutex);
	return err;
}

#define TG_COMMAND(name, permission)                         \
	{                                                    \
		.cmd = TIDEGATE_CMD_##name, .doit = tg_doit, \
		.flags = permission                          \
	}
#define TG_DUMP(name)                                               \
	{                                                           \
		.cmd = TIDEGATE_CMD_##name, .start = tg_dump_start, \
		.dumpit = tg_dump                                   \
	}

static const struct genl_ops tg_ops[] = {
	TG_COMMAND(STATUS, 0),
	TG_DUMP(QUEUE_GET),
	TG_DUMP(CLASS_GET),
	TG_COMMAND(CLASS_SET, 0),
	TG_COMMAND(CLASS_DEL, GENL_UNS_ADMIN_PERM),
	TG_DUMP(RULE_GET),
	TG_COMMAND(RULE_ADD, GENL_UNS_ADMIN_PERM),
	TG_COMMAND(RULE_DEL, GENL_UNS_ADMIN_PERM),
	TG_COMMAND(RETAG, GENL_UNS_ADMIN_PERM),
	TG_DUMP(CONN_GET),
	TG_COMMAND(CONN_SET, 0),
	TG_COMMAND(CONN_CLOSE, GENL_UNS_ADMIN_PERM),
	TG_COMMAND(SUBSCRIBE, 0),
};

struct genl_family tg_family __ro_after_init = {
	.name = TIDEGATE_GENL_NAME,
	.version = TIDEGATE_GENL_VERSION,
	.maxattr = __TIDEGATE_A_COUNT - 1,
	.policy = tg_policy,
	.netnsok = true,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.ops = tg_ops,
	.n_ops = ARRAY_SIZE(tg_ops),
};
