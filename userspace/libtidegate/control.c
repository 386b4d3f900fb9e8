// SPDX-License-Identifier: MIT
/* The messages of the control channel, for both of its ends. */
#include <libmnl/libmnl.h>
#include <stdlib.h>
#include <unistd.h>

#include "libtidegate/control.h"

#define TG_SYSTEM_STATE "/var/lib/tidegate"

union tg_control_part {
	struct nlmsghdr header;
	char bytes[TG_CONTROL_PAGE + 64];
};

char *tg_state_folder(const char *option)
{
	const char *chosen = option ? option : getenv("TIDEGATE_STATE");
	const char *xdg = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	struct tg_buf path = { 0 };
	char *copy;

	if (chosen && chosen[0])
		tg_buf_add(&path, tg_str(chosen));
	else if (geteuid() && xdg && xdg[0] == '/')
		tg_buf_printf(&path, "%s/tidegate", xdg);
	else if (geteuid() && home && home[0] == '/')
		tg_buf_printf(&path, "%s/.local/state/tidegate", home);
	else
		tg_buf_add(&path, TG_STR(TG_SYSTEM_STATE));
	copy = tg_str_dup(tg_buf_str(&path));
	tg_buf_free(&path);
	return copy;
}

static int tg_control_join(const int fds[2])
{
	struct sockaddr_nl ends[2] = { { .nl_family = AF_NETLINK },
				       { .nl_family = AF_NETLINK } };
	socklen_t len = sizeof(ends[0]);

	for (int i = 0; i < 2; i++)
		if (fds[i] < 0 ||
		    bind(fds[i], (struct sockaddr *)&ends[i], len) ||
		    getsockname(fds[i], (struct sockaddr *)&ends[i], &len))
			return -errno;
	for (int i = 0; i < 2; i++) {
		if (connect(fds[i], (struct sockaddr *)&ends[!i], len))
			return -errno;
		/* Until a moment ago, any local user could send to it. */
		if (recv(fds[i], NULL, 0, MSG_DONTWAIT) >= 0 || errno != EAGAIN)
			return -EPROTO;
	}
	return 0;
}

int tg_control_pair(int fds[2])
{
	int err;

	for (int i = 0; i < 2; i++)
		fds[i] = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC,
				NETLINK_USERSOCK);
	err = tg_control_join(fds);
	for (int i = 0; err && i < 2; i++)
		if (fds[i] >= 0)
			close(fds[i]);
	return err;
}

int tg_control_send(int fd, enum tg_control_type type, bool more,
		    enum tg_control_attr attr, struct tg_str value, int flags)
{
	union tg_control_part part;
	struct nlmsghdr *header = mnl_nlmsg_put_header(&part);

	header->nlmsg_type = type;
	header->nlmsg_flags = more ? NLM_F_MULTI : 0;
	if (value.data)
		mnl_attr_put(header, attr, value.len, value.data);
	return send(fd, header, header->nlmsg_len, flags) < 0 ? -errno : 0;
}

static int tg_control_add_attr(const struct nlattr *attr, void *context)
{
	struct tg_control_message *message = context;
	const struct tg_str piece = { mnl_attr_get_payload(attr),
				      mnl_attr_get_payload_len(attr) };
	struct tg_buf *value;

	if (mnl_attr_get_type(attr) >= TG_ATTRS)
		return MNL_CB_ERROR;
	value = &message->values[mnl_attr_get_type(attr)];
	tg_buf_add(value, piece);
	return value->failed ? MNL_CB_ERROR : MNL_CB_OK;
}

/* A message that was on its way while the pair was joined has another sender. */
static bool tg_control_is_from_peer(int fd, const struct sockaddr_nl *from)
{
	struct sockaddr_nl peer = { 0 };
	socklen_t len = sizeof(peer);

	return !getpeername(fd, (struct sockaddr *)&peer, &len) &&
	       peer.nl_pid == from->nl_pid;
}

int tg_control_receive(int fd, struct tg_control_message *message)
{
	struct sockaddr_nl from = { 0 };
	socklen_t from_len = sizeof(from);
	union tg_control_part part;
	const ssize_t len = recvfrom(fd, &part, sizeof(part), MSG_DONTWAIT,
				     (struct sockaddr *)&from, &from_len);

	if (len < 0)
		return -errno;
	/* To mnl_nlmsg_ok(), a length from 2 GiB on is negative, and so fits. */
	if (!tg_control_is_from_peer(fd, &from) ||
	    !mnl_nlmsg_ok(&part.header, (int)len) ||
	    part.header.nlmsg_len > len ||
	    mnl_attr_parse(&part.header, 0, tg_control_add_attr, message) < 0)
		return -EPROTO;
	message->type = part.header.nlmsg_type;
	message->more = part.header.nlmsg_flags & NLM_F_MULTI;
	return 0;
}

void tg_control_message_free(struct tg_control_message *message)
{
	struct tg_buf *password = &message->values[TG_ATTR_PASSWORD];

	if (password->data)
		explicit_bzero(password->data, password->len);
	for (int i = 0; i < TG_ATTRS; i++)
		tg_buf_free(&message->values[i]);
}
