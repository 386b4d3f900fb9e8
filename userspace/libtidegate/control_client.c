// SPDX-License-Identifier: MIT
/* The CLI's end of the control channel. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/units.h"
#include "libtidegate/control.h"

#define TG_CONTROL_PATIENCE_S 10

struct tg_channel {
	int unix_fd;
	int netlink_fd;
};

/* By way of the folder's descriptor, since its path may not fit an address. */
int tg_state_connect(const char *state, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const int folder = open(state, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd, err = 0;

	if (folder < 0)
		return -errno;
	snprintf(address.sun_path, sizeof(address.sun_path),
		 "/proc/self/fd/%d/%s", folder, name);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)))
		err = -errno;
	if (err && fd >= 0)
		close(fd);
	close(folder);
	return err ? err : fd;
}

static int tg_channel_connect(struct tg_channel *channel, const char *state)
{
	channel->unix_fd = tg_state_connect(state, TG_CONTROL_SOCKET);
	return TG_MIN(channel->unix_fd, 0);
}

static int tg_be_patient(int fd, int option)
{
	const struct timeval patience = { .tv_sec = TG_CONTROL_PATIENCE_S };

	return setsockopt(fd, SOL_SOCKET, option, &patience, sizeof(patience));
}

static int tg_channel_greet(struct tg_channel *channel, struct tg_error *error)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} rights;
	unsigned char version = 0;
	struct iovec byte = { &version, 1 };
	struct msghdr greeting = { .msg_iov = &byte,
				   .msg_iovlen = 1,
				   .msg_control = &rights,
				   .msg_controllen = sizeof(rights) };

	if (tg_be_patient(channel->unix_fd, SO_RCVTIMEO) ||
	    recvmsg(channel->unix_fd, &greeting, MSG_CMSG_CLOEXEC) < 0)
		return tg_error_set_errno(error, "the daemon does not answer");
	if (!CMSG_FIRSTHDR(&greeting))
		return tg_fail(
			error, -EACCES,
			"the daemon refused; it talks only to root and to its own user");
	memcpy(&channel->netlink_fd, CMSG_DATA(&rights.header), sizeof(int));
	if (version != TG_CONTROL_VERSION)
		return tg_fail(error, -EPROTO,
			       "the daemon is of another release; restart it");
	if (tg_be_patient(channel->netlink_fd, SO_SNDTIMEO))
		return tg_error_set_errno(error, "cannot set a timeout");
	return 0;
}

static int tg_channel_open(struct tg_channel *channel, const char *state,
			   struct tg_error *error)
{
	const int err = tg_channel_connect(channel, state);

	if (err == -ENOENT || err == -ECONNREFUSED)
		return tg_fail(
			error, -ENOENT,
			"no daemon runs on %s; start tidegated, or pick another with --state%s",
			state,
			geteuid() ? "; for the system's, run it as root" : "");
	if (err)
		return tg_fail(error, err, "cannot reach the daemon on %s: %s",
			       state, strerror(-err));
	return tg_channel_greet(channel, error);
}

static int tg_channel_send(const struct tg_channel *channel,
			   const struct tg_control_request *request)
{
	for (int attr = 0; attr < TG_ATTRS; attr++) {
		struct tg_str rest = request->values[attr];

		while (rest.data) {
			const size_t len = TG_MIN(rest.len, TG_CONTROL_PAGE);
			const int err = tg_control_send(
				channel->netlink_fd, request->type, true, attr,
				(struct tg_str){ rest.data, len }, 0);

			if (err)
				return err;
			rest.len -= len;
			rest.data = rest.len ? rest.data + len : NULL;
		}
	}
	return tg_control_send(channel->netlink_fd, request->type, false,
			       TG_ATTR_UNSPEC, (struct tg_str){ 0 }, 0);
}

static int tg_channel_receive(const struct tg_channel *channel,
			      struct tg_control_message *reply)
{
	const struct tg_control_request more = { TG_CONTROL_MORE };
	int err;

	do {
		struct pollfd fds[] = { { channel->netlink_fd, POLLIN },
					{ channel->unix_fd, POLLIN } };

		if (poll(fds, TG_ARRAY_SIZE(fds), -1) < 0)
			return -errno;
		/* The Unix socket wakes this only by closing. */
		err = fds[0].revents ?
			      tg_control_receive(channel->netlink_fd, reply) :
			      -ECONNRESET;
		if (!err && reply->more)
			err = tg_channel_send(channel, &more);
	} while (!err && reply->more);
	return err;
}

static int tg_channel_exchange(const struct tg_channel *channel,
			       const struct tg_control_request *request,
			       struct tg_buf *out, struct tg_error *error)
{
	struct tg_control_message reply = { .values[TG_ATTR_DATA] = *out };
	struct tg_buf *failure = &reply.values[TG_ATTR_ERROR];
	int err = tg_channel_send(channel, request);

	if (!err)
		err = tg_channel_receive(channel, &reply);
	if (err)
		tg_error_set(error, "lost the daemon before it answered: %s",
			     strerror(-err));
	else if (failure->data)
		err = tg_fail(error, -EIO, "%s", tg_buf_cstr(failure));

	*out = reply.values[TG_ATTR_DATA];
	reply.values[TG_ATTR_DATA] = (struct tg_buf){ 0 };
	tg_control_message_free(&reply);
	return err;
}

int tg_control_ask(const char *state, const struct tg_control_request *request,
		   struct tg_buf *reply, struct tg_error *error)
{
	struct tg_channel channel = { -1, -1 };
	int err;

	for (int attr = 0; attr < TG_ATTRS; attr++)
		if (request->values[attr].len > TG_CONTROL_MAX_REQUEST)
			return tg_fail(
				error, -E2BIG, "the request is larger than %s",
				tg_format_size(TG_CONTROL_MAX_REQUEST).text);

	err = tg_channel_open(&channel, state, error);
	if (!err)
		err = tg_channel_exchange(&channel, request, reply, error);
	if (channel.netlink_fd >= 0)
		close(channel.netlink_fd);
	if (channel.unix_fd >= 0)
		close(channel.unix_fd);
	return err;
}
