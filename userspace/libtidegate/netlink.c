// SPDX-License-Identifier: MIT
#include "libtidegate/netlink.h"

#include <ctype.h>
#include <linux/genetlink.h>
#include <stdlib.h>
#include <string.h>

static bool tg_is_dump(enum tidegate_cmd command)
{
	return command == TIDEGATE_CMD_QUEUE_GET ||
	       command == TIDEGATE_CMD_CLASS_GET ||
	       command == TIDEGATE_CMD_RULE_GET ||
	       command == TIDEGATE_CMD_CONN_GET;
}

static struct nlmsghdr *tg_nl_start(struct tidegate *tg, uint16_t family,
				    uint8_t command, uint16_t flags)
{
	struct nlmsghdr *request;
	struct genlmsghdr *header;

	/* libmnl leaves the padding of attributes as it finds it. */
	memset(tg->request, 0, sizeof(tg->request));
	request = mnl_nlmsg_put_header(tg->request);
	request->nlmsg_type = family;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	header->cmd = command;
	header->version = TIDEGATE_GENL_VERSION;
	return request;
}

struct nlmsghdr *tg_nl_request(struct tidegate *tg, enum tidegate_cmd command)
{
	return tg_nl_start(tg, tg->family, command,
			   tg_is_dump(command) ? NLM_F_DUMP : NLM_F_ACK);
}

int tg_nl_put_class(struct nlmsghdr *request, const char *name)
{
	if (strlen(name) >= TIDEGATE_NAME_SIZE)
		return tg_refuse(-EINVAL,
				 "a class name has at most %d characters",
				 TIDEGATE_NAME_SIZE - 1);
	mnl_attr_put_strz(request, TIDEGATE_A_CLASS, name);
	return 0;
}

void tg_nl_put_settings(struct nlmsghdr *request, uint16_t type,
			const struct tidegate_settings *settings)
{
	struct nlattr *nest = mnl_attr_nest_start(request, type);

	for (size_t i = 0; settings && i < TG_ARRAY_SIZE(settings->value); i++)
		if (settings->given & 1U << i)
			mnl_attr_put_u64(request, i, settings->value[i]);
	mnl_attr_nest_end(request, nest);
}

int tg_nl_send(struct tidegate *tg)
{
	struct nlmsghdr *request = (struct nlmsghdr *)tg->request;

	/* Events have the number 0. */
	tg->sequence = tg->sequence % UINT32_MAX + 1;
	request->nlmsg_seq = tg->sequence;
	if (mnl_socket_sendto(tg->socket, request, request->nlmsg_len) < 0)
		return tg_error_set_errno(tg_last_error(),
					  "cannot send to the kernel");
	return 0;
}

/* The next message of any kind, or NULL with errno set. */
static const struct nlmsghdr *tg_nl_next(struct tidegate *tg)
{
	const struct nlmsghdr *message;

	while (!tg->left || !mnl_nlmsg_ok(tg->next, tg->left)) {
		const ssize_t size = mnl_socket_recvfrom(
			tg->socket, tg->replies, sizeof(tg->replies));

		if (size < 0 && errno != EINTR)
			return NULL;
		tg->next = (const struct nlmsghdr *)tg->replies;
		tg->left = size < 0 ? 0 : (int)size;
	}
	message = tg->next;
	tg->next = mnl_nlmsg_next(message, &tg->left);
	return message;
}

static void tg_nl_index(struct tidegate *tg, const struct nlmsghdr *message,
			size_t header_size)
{
	const struct nlattr *attr;

	memset(tg->attrs, 0, sizeof(tg->attrs));
	mnl_attr_for_each(attr, message, header_size)
		if (mnl_attr_get_type(attr) < TG_ARRAY_SIZE(tg->attrs))
			tg->attrs[mnl_attr_get_type(attr)] = attr;
}

/*
 * Whether a refusal that has no reason means that the family has gone. The
 * module gives one with each -ENOENT, but Linux 6.1 drops that of a dump, and
 * only a dump that names a class can be so refused.
 */
static bool tg_is_unloaded(const struct tidegate *tg, int err)
{
	const struct nlmsghdr *request = (const struct nlmsghdr *)tg->request;
	const struct nlattr *attr;

	if (request->nlmsg_type == GENL_ID_CTRL)
		return false;
	/* It was on its way out when the dump began. */
	if (err == -EPROTONOSUPPORT)
		return true;
	mnl_attr_for_each(attr, request, GENL_HDRLEN)
		if (request->nlmsg_flags & NLM_F_DUMP &&
		    mnl_attr_get_type(attr) == TIDEGATE_A_CLASS)
			return false;
	return err == -ENOENT;
}

static int tg_nl_verdict(struct tidegate *tg, const struct nlmsghdr *message)
{
	char *text = tg_last_error()->text;
	int err;

	memcpy(&err, mnl_nlmsg_get_payload(message), sizeof(err));
	if (err >= 0)
		return 0;
	tg_nl_index(tg, message,
		    message->nlmsg_type == NLMSG_ERROR ?
			    sizeof(struct nlmsgerr) :
			    sizeof(err));
	if (tg->attrs[NLMSGERR_ATTR_MSG])
		tg_error_set(tg_last_error(), "%s",
			     mnl_attr_get_str(tg->attrs[NLMSGERR_ATTR_MSG]));
	else if (tg_is_unloaded(tg, err))
		return tg_refuse(-ESHUTDOWN, "the module has been unloaded");
	else if (err == -EPERM)
		tg_error_set(tg_last_error(), "this needs CAP_NET_ADMIN");
	else
		tg_error_set(tg_last_error(), "%s", strerror(-err));
	*text = (char)tolower((unsigned char)*text);
	return err;
}

static int tg_nl_read_failed(void)
{
	return tg_error_set_errno(tg_last_error(),
				  "cannot read from the kernel");
}

int tg_nl_reply(struct tidegate *tg)
{
	const struct nlmsghdr *message;

	while ((message = tg_nl_next(tg))) {
		tg->skipped |= !message->nlmsg_seq;
		if (message->nlmsg_seq != tg->sequence)
			continue;
		if (message->nlmsg_type < NLMSG_MIN_TYPE)
			return tg_nl_verdict(tg, message);
		tg_nl_index(tg, message, GENL_HDRLEN);
		return 1;
	}
	return tg_nl_read_failed();
}

int tg_nl_event(struct tidegate *tg)
{
	const struct nlmsghdr *message;

	while ((message = tg_nl_next(tg))) {
		if (message->nlmsg_seq || message->nlmsg_type != tg->family)
			continue;
		tg_nl_index(tg, message, GENL_HDRLEN);
		return 1;
	}
	return errno == EAGAIN ? -EAGAIN : tg_nl_read_failed();
}

int tg_nl_call(struct tidegate *tg,
	       int (*read)(struct tidegate *tg, void *context), void *context)
{
	int err = tg_nl_send(tg), result = 0;

	if (err)
		return err;
	/* A socket starts no dump until the last has been read to its end. */
	while ((err = tg_nl_reply(tg)) > 0)
		if (read && !result)
			result = read(tg, context);
	return result ? result : err;
}

void tg_nl_bytes(const struct tidegate *tg, enum tidegate_attr type, void *to,
		 size_t size)
{
	const struct nlattr *attr = tg->attrs[type];

	memset(to, 0, size);
	if (attr)
		memcpy(to, mnl_attr_get_payload(attr),
		       TG_MIN(size, mnl_attr_get_payload_len(attr)));
}

uint32_t tg_nl_u32(const struct tidegate *tg, enum tidegate_attr type)
{
	uint32_t value;

	tg_nl_bytes(tg, type, &value, sizeof(value));
	return value;
}

void tg_nl_string(const struct tidegate *tg, enum tidegate_attr type, char *to,
		  size_t size)
{
	tg_nl_bytes(tg, type, to, size - 1);
	to[size - 1] = '\0';
}

void tg_nl_settings(const struct nlattr *nest, struct tidegate_settings *to)
{
	const struct nlattr *attr;

	memset(to, 0, sizeof(*to));
	if (!nest)
		return;
	mnl_attr_for_each_nested(attr, nest)
		if (tidegate_setting_name(mnl_attr_get_type(attr)))
			tidegate_settings_put(to, mnl_attr_get_type(attr),
					      mnl_attr_get_u64(attr));
}

void tg_nl_conn(const struct tidegate *tg, struct tidegate_conn *conn)
{
	conn->id = tg_nl_u32(tg, TIDEGATE_A_ID);
	tg_nl_string(tg, TIDEGATE_A_CLASS, conn->class_name,
		     sizeof(conn->class_name));
	tg_nl_settings(tg->attrs[TIDEGATE_A_SETTINGS], &conn->override);
	tg_nl_bytes(tg, TIDEGATE_A_CONN, &conn->info, sizeof(conn->info));
}

static int tg_read_family(struct tidegate *tg, void *context)
{
	if (tg->attrs[CTRL_ATTR_FAMILY_ID])
		tg->family = mnl_attr_get_u16(tg->attrs[CTRL_ATTR_FAMILY_ID]);
	return 0;
}

static int tg_connect(struct tidegate *tg)
{
	struct nlmsghdr *request;
	int on = 1, err;

	tg->socket = mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC);
	if (!tg->socket || mnl_socket_bind(tg->socket, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_setsockopt(tg->socket, NETLINK_CAP_ACK, &on,
				  sizeof(on)) ||
	    mnl_socket_setsockopt(tg->socket, NETLINK_EXT_ACK, &on, sizeof(on)))
		return tg_error_set_errno(tg_last_error(),
					  "cannot open a netlink socket");

	request = tg_nl_start(tg, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, TIDEGATE_GENL_NAME);
	err = tg_nl_call(tg, tg_read_family, NULL);
	if (err == -ENOENT)
		return tg_module_missing();
	return err;
}

int tidegate_open(struct tidegate **tg)
{
	int err;

	*tg = calloc(1, sizeof(**tg));
	if (!*tg)
		return tg_refuse(-ENOMEM, "out of memory");
	err = tg_connect(*tg);
	if (err) {
		tidegate_close(*tg);
		*tg = NULL;
	}
	return err;
}

void tidegate_close(struct tidegate *tg)
{
	if (tg && tg->socket)
		mnl_socket_close(tg->socket);
	free(tg);
}

static int tg_read_status(struct tidegate *tg, void *context)
{
	struct tidegate_status *status = context;

	tg_nl_string(tg, TIDEGATE_A_VERSION, status->version,
		     sizeof(status->version));
	status->flows = tg_nl_u32(tg, TIDEGATE_A_FLOWS);
	status->max_flows = tg_nl_u32(tg, TIDEGATE_A_MAX_FLOWS);
	status->flow_size = tg_nl_u32(tg, TIDEGATE_A_FLOW_SIZE);
	status->rule_generation = tg_nl_u32(tg, TIDEGATE_A_RULE_GENERATION);
	tg_nl_bytes(tg, TIDEGATE_A_COUNTERS, status->counters,
		    sizeof(status->counters));
	return 0;
}

int tidegate_status(struct tidegate *tg, struct tidegate_status *status)
{
	tg_nl_request(tg, TIDEGATE_CMD_STATUS);
	return tg_nl_call(tg, tg_read_status, status);
}
