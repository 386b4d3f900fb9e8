/* SPDX-License-Identifier: MIT */
#ifndef TG_LISTENER_H
#define TG_LISTENER_H

#include "daemon/net/address.h"
#include "daemon/net/loop.h"

/* The listening sockets of one protocol: each address has one for each loop. */
struct tg_listener {
	/* Set by its owner, before tg_listener_bind(). */
	struct tg_addresses addresses; /* a port of 0 becomes the one chosen */
	uint64_t max_connections;
	struct tg_str refusal; /* sent to a connection past that number */
	/* May be NULL: another that draws on the same descriptors. */
	const struct tg_listener *sibling;
	uint64_t max_together;

	int (*fds)[TG_MAX_ADDRESSES];
	unsigned int loop_count;
	uint64_t connections;
	uint64_t connections_peak;
	uint64_t accepted;
	uint64_t refused;
};

/* One loop's share of a listener. */
struct tg_acceptor {
	struct tg_listener *listener;
	/* Takes over fd, and calls tg_listener_leave() when that is closed. */
	void (*accepted)(struct tg_acceptor *acceptor, int fd);
	uv_poll_t polls[TG_MAX_ADDRESSES];
	uv_timer_t retry;
	int *fds;
};

tg_must_check int tg_listener_bind(struct tg_listener *listener,
				   unsigned int loop_count,
				   struct tg_error *error);

/* Makes it a Unix socket instead, for one loop. It replaces what is at path. */
tg_must_check int tg_listener_bind_path(struct tg_listener *listener,
					const char *path,
					struct tg_error *error);

/* Also after a failure to bind. */
void tg_listener_destroy(struct tg_listener *listener);

void tg_listener_leave(struct tg_listener *listener);

void tg_acceptor_start(struct tg_acceptor *acceptor,
		       struct tg_listener *listener, struct tg_loop *loop,
		       void (*accepted)(struct tg_acceptor *acceptor, int fd));

/* Closes its sockets. Calling it twice is harmless. */
void tg_acceptor_stop(struct tg_acceptor *acceptor);

#endif /* TG_LISTENER_H */
