// SPDX-License-Identifier: MIT
#include "libtidegate/netlink.h"

struct tg_conn_walk {
	int (*visit)(const struct tidegate_conn *, void *);
	void *context;
};

static int tg_read_conn(struct tidegate *tg, void *context)
{
	const struct tg_conn_walk *walk = context;
	struct tidegate_conn conn;

	tg_nl_conn(tg, &conn);
	return walk->visit(&conn, walk->context);
}

int tidegate_conn_list(struct tidegate *tg, const char *class_name,
		       int (*visit)(const struct tidegate_conn *, void *),
		       void *context)
{
	struct nlmsghdr *request = tg_nl_request(tg, TIDEGATE_CMD_CONN_GET);
	struct tg_conn_walk walk = { visit, context };
	int err = class_name ? tg_nl_put_class(request, class_name) : 0;

	if (!err)
		err = tg_nl_call(tg, tg_read_conn, &walk);
	/* Linux 6.1 does not pass on why a dump was refused. */
	if (err == -ENOENT)
		tg_error_set(tg_last_error(), "there is no such class");
	return class_name ? tg_blame(err, "class %s", class_name) : err;
}

/* which is TIDEGATE_A_ID or TIDEGATE_A_FD. */
static int tg_override(struct tidegate *tg, enum tidegate_attr which,
		       uint32_t number,
		       const struct tidegate_settings *settings)
{
	struct nlmsghdr *request = tg_nl_request(tg, TIDEGATE_CMD_CONN_SET);

	mnl_attr_put_u32(request, which, number);
	if (settings)
		tg_nl_put_settings(request, TIDEGATE_A_SETTINGS, settings);
	else
		mnl_attr_put(request, TIDEGATE_A_DEFAULTS, 0, "");
	return tg_nl_call(tg, NULL, NULL);
}

int tidegate_conn_set(struct tidegate *tg, uint32_t id,
		      const struct tidegate_settings *settings)
{
	return tg_blame(tg_override(tg, TIDEGATE_A_ID, id, settings),
			"connection %u", id);
}

int tidegate_conn_close(struct tidegate *tg, uint32_t id)
{
	mnl_attr_put_u32(tg_nl_request(tg, TIDEGATE_CMD_CONN_CLOSE),
			 TIDEGATE_A_ID, id);
	return tg_blame(tg_nl_call(tg, NULL, NULL), "connection %u", id);
}

int tidegate_socket_enrol(struct tidegate *tg, int fd, const char *class_name)
{
	struct nlmsghdr *request = tg_nl_request(tg, TIDEGATE_CMD_CONN_SET);
	int err = tg_nl_put_class(request, class_name);

	mnl_attr_put_u32(request, TIDEGATE_A_FD, fd);
	if (!err)
		err = tg_nl_call(tg, NULL, NULL);
	return tg_blame(err, "cannot put the socket in class %s", class_name);
}

int tidegate_socket_set(struct tidegate *tg, int fd,
			const struct tidegate_settings *settings)
{
	return tg_override(tg, TIDEGATE_A_FD, fd, settings);
}
