// SPDX-License-Identifier: MIT
/* libnl keeps a qdisc's xstats to itself, so this asks with libmnl. */
#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>

#include "libtidegate/counters.h"
#include "libtidegate/netlink.h"

static int tg_xstats_add(const struct nlmsghdr *message, void *context)
{
	uint64_t values[__TIDEGATE_XSTAT_COUNT] = { 0 };
	const struct nlattr *attr;
	uint64_t *sums = context;
	bool ours = false;

	mnl_attr_for_each(attr, message, sizeof(struct tcmsg)) {
		if (mnl_attr_get_type(attr) == TCA_KIND)
			ours = strcmp(mnl_attr_get_str(attr), "tidegate") == 0;
		else if (mnl_attr_get_type(attr) == TCA_XSTATS)
			memcpy(values, mnl_attr_get_payload(attr),
			       TG_MIN(sizeof(values),
				      mnl_attr_get_payload_len(attr)));
	}
	for (size_t i = 0; ours && i < TG_ARRAY_SIZE(values); i++)
		sums[i] += values[i];
	return MNL_CB_OK;
}

static ssize_t tg_xstats_dump(struct mnl_socket *socket, char *page,
			      uint64_t *sums)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(page);
	ssize_t result;

	request->nlmsg_type = RTM_GETQDISC;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	mnl_nlmsg_put_extra_header(request, sizeof(struct tcmsg));
	result = mnl_socket_sendto(socket, request, request->nlmsg_len);
	while (result > 0 &&
	       (result = mnl_socket_recvfrom(socket, page, TG_REPLY_ROOM)) > 0)
		result = mnl_cb_run(page, result, 0, 0, tg_xstats_add, sums);
	return result;
}

int tg_xstats_sum(uint64_t sums[__TIDEGATE_XSTAT_COUNT])
{
	struct mnl_socket *socket = mnl_socket_open2(NETLINK_ROUTE,
						     SOCK_CLOEXEC);
	char *page = malloc(TG_REPLY_ROOM);
	int err = 0;

	memset(sums, 0, __TIDEGATE_XSTAT_COUNT * sizeof(*sums));
	if (!socket || !page ||
	    mnl_socket_bind(socket, 0, MNL_SOCKET_AUTOPID) ||
	    tg_xstats_dump(socket, page, sums) < 0)
		err = tg_error_set_errno(tg_last_error(),
					 "cannot list the qdiscs");
	if (socket)
		mnl_socket_close(socket);
	free(page);
	return err;
}
