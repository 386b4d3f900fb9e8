// SPDX-License-Identifier: MIT
#include <limits.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/net/listener.h"

#define TG_ACCEPTS_PER_TURN 64
#define TG_ACCEPT_RETRY_MS 100

static int tg_socket_enable(int fd, int level, int option)
{
	const int on = 1;

	return setsockopt(fd, level, option, &on, sizeof(on));
}

/*
 * The first socket asks to share its port only once it has it, so that a
 * second daemon is refused instead of being given half of the connections.
 */
static int tg_listener_open(union tg_address *address, bool first, int *fd)
{
	const int family = address->any.sa_family;
	socklen_t len = sizeof(*address);

	*fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return *fd < 0 || tg_socket_enable(*fd, SOL_SOCKET, SO_REUSEADDR) ||
	       tg_socket_enable(*fd, IPPROTO_TCP, TCP_NODELAY) ||
	       (family == AF_INET6 &&
		tg_socket_enable(*fd, IPPROTO_IPV6, IPV6_V6ONLY)) ||
	       (!first && tg_socket_enable(*fd, SOL_SOCKET, SO_REUSEPORT)) ||
	       bind(*fd, &address->any, len) ||
	       tg_socket_enable(*fd, SOL_SOCKET, SO_REUSEPORT) ||
	       listen(*fd, INT_MAX) || getsockname(*fd, &address->any, &len);
}

static void tg_listener_allocate(struct tg_listener *listener,
				 unsigned int loop_count)
{
	const size_t size = loop_count * sizeof(*listener->fds);

	listener->fds = memset(tg_zalloc(size), -1, size);
	listener->loop_count = loop_count;
}

int tg_listener_bind_path(struct tg_listener *listener, const char *path,
			  struct tg_error *error)
{
	struct sockaddr_un address = { AF_UNIX };
	const int fd = socket(AF_UNIX,
			      SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	tg_listener_allocate(listener, 1);
	listener->addresses.count = 1;
	listener->fds[0][0] = fd;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (fd < 0 || (unlink(path) && errno != ENOENT) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(fd, INT_MAX))
		return tg_error_set_errno(error, "cannot make the socket %s",
					  path);
	return 0;
}

static int tg_listener_refused(const char *address, struct tg_error *error)
{
	const int code = errno;
	const char *step = "";

	if (code == EADDRINUSE)
		step = "; ss -ltnp shows who has it";
	else if (code == EADDRNOTAVAIL)
		step = "; ip address shows this host's";
	else if (code == EACCES)
		step = "; start as root, or pick a port from 1024 up";
	return tg_fail(error, -code, "cannot listen on %s: %s%s", address,
		       strerror(code), step);
}

int tg_listener_bind(struct tg_listener *listener, unsigned int loop_count,
		     struct tg_error *error)
{
	tg_listener_allocate(listener, loop_count);
	for (unsigned int i = 0; i < listener->addresses.count; i++) {
		union tg_address *address = &listener->addresses.list[i];
		const struct tg_address_text name = tg_address_format(address);

		for (unsigned int loop = 0; loop < loop_count; loop++)
			if (tg_listener_open(address, !loop,
					     &listener->fds[loop][i]))
				return tg_listener_refused(name.text, error);
	}
	return 0;
}

void tg_listener_destroy(struct tg_listener *listener)
{
	for (unsigned int loop = 0; loop < listener->loop_count; loop++)
		for (unsigned int i = 0; i < listener->addresses.count; i++)
			if (listener->fds[loop][i] >= 0)
				close(listener->fds[loop][i]);
	free(listener->fds);
}

void tg_listener_leave(struct tg_listener *listener)
{
	TG_ATOMIC_SUB(listener->connections, 1);
}

static void tg_acceptor_admit(struct tg_acceptor *acceptor, int fd)
{
	struct tg_listener *listener = acceptor->listener;
	const uint64_t count = TG_ATOMIC_ADD(listener->connections, 1);

	if (count > TG_READ_ONCE(listener->max_connections) ||
	    (listener->sibling &&
	     count + TG_READ_ONCE(listener->sibling->connections) >
		     TG_READ_ONCE(listener->max_together))) {
		/* Unread input would turn the close into a reset. */
		recv(fd, NULL, INT_MAX, MSG_TRUNC);
		send(fd, listener->refusal.data, listener->refusal.len,
		     MSG_NOSIGNAL);
		close(fd);
		tg_listener_leave(listener);
		TG_ATOMIC_ADD(listener->refused, 1);
		return;
	}
	if (count > TG_READ_ONCE(listener->connections_peak))
		TG_WRITE_ONCE(listener->connections_peak, count);
	TG_ATOMIC_ADD(listener->accepted, 1);
	acceptor->accepted(acceptor, fd);
}

static void tg_acceptor_watch(uv_timer_t *retry);

static void tg_acceptor_ready(uv_poll_t *poll, int status, int events)
{
	struct tg_acceptor *acceptor = poll->data;
	const int listening = acceptor->fds[poll - acceptor->polls];

	for (int i = 0; i < TG_ACCEPTS_PER_TURN; i++) {
		const int fd = accept4(listening, NULL, NULL,
				       SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			tg_acceptor_admit(acceptor, fd);
			continue;
		}
		/* Out of descriptors or memory, the socket stays readable. */
		if (errno != EAGAIN && errno != ECONNABORTED) {
			uv_poll_stop(poll);
			uv_timer_start(&acceptor->retry, tg_acceptor_watch,
				       TG_ACCEPT_RETRY_MS, 0);
		}
		return;
	}
}

static void tg_acceptor_watch(uv_timer_t *retry)
{
	struct tg_acceptor *acceptor =
		tg_container_of(retry, struct tg_acceptor, retry);

	for (unsigned int i = 0; i < acceptor->listener->addresses.count; i++)
		uv_poll_start(&acceptor->polls[i], UV_READABLE,
			      tg_acceptor_ready);
}

void tg_acceptor_start(struct tg_acceptor *acceptor,
		       struct tg_listener *listener, struct tg_loop *loop,
		       void (*accepted)(struct tg_acceptor *acceptor, int fd))
{
	acceptor->listener = listener;
	acceptor->accepted = accepted;
	acceptor->fds = listener->fds[loop->index];
	uv_timer_init(&loop->uv, &acceptor->retry);
	for (unsigned int i = 0; i < listener->addresses.count; i++) {
		uv_poll_init(&loop->uv, &acceptor->polls[i], acceptor->fds[i]);
		acceptor->polls[i].data = acceptor;
	}
	tg_acceptor_watch(&acceptor->retry);
}

void tg_acceptor_stop(struct tg_acceptor *acceptor)
{
	uv_timer_stop(&acceptor->retry);
	for (unsigned int i = 0; i < acceptor->listener->addresses.count; i++) {
		if (acceptor->fds[i] < 0)
			continue;
		uv_close((uv_handle_t *)&acceptor->polls[i], NULL);
		close(acceptor->fds[i]);
		acceptor->fds[i] = -1;
	}
}
