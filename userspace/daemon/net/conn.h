/* SPDX-License-Identifier: MIT */
#ifndef TG_CONN_H
#define TG_CONN_H

#include <sys/uio.h>

#include "daemon/net/loop.h"
#include "daemon/net/tls.h"

struct tg_conn;

/* What a connection tells its protocol. None is called from inside another. */
struct tg_conn_ops {
	/*
	 * Returns how much it took. The rest is offered again together with
	 * the next bytes, or after tg_conn_resume().
	 */
	size_t (*input)(struct tg_conn *conn, struct tg_str bytes);
	/*
	 * For a protocol that queues its output itself, and not in out: sends
	 * it by tg_conn_write_vectors(), and returns true once nothing is left.
	 * Such a protocol is also offered the input that came before a reset.
	 */
	bool (*output)(struct tg_conn *conn);
	/* The socket has taken all the output. */
	void (*drained)(struct tg_conn *conn);
	/* The peer will send no more. What it sent may still be offered. */
	void (*hangup)(struct tg_conn *conn);
	/* The kernel found the connection idle for its class's retention. */
	void (*expired)(struct tg_conn *conn);
	/* The last call, at the end of the turn: the memory may be freed. */
	void (*closed)(struct tg_conn *conn);
};

/* A stream socket, plain or TLS. It has no buffer while it is idle. */
struct tg_conn {
	uv_poll_t poll;
	const struct tg_conn_ops *ops;
	struct tg_loop *loop;
	SSL *tls;
	struct tg_buf in;
	struct tg_buf out; /* the protocol appends, then calls tg_conn_flush() */
	size_t in_taken;
	size_t out_sent;
	uint64_t bytes_sent; /* ever */
	struct tg_deferred service;
	struct tg_hash_link by_cookie;
	int fd;
	uint8_t events; /* what libuv watches for */
	bool paused : 1;
	bool resumed : 1; /* kept input is to be offered */
	bool blocked : 1; /* the socket takes no more output for now */
	bool eof : 1;
	bool broken : 1; /* it was reset; output is discarded */
	bool finishing : 1;
	bool closing : 1;
};

/* Takes over fd, even if it fails. tls is NULL for a plain connection. */
tg_must_check int tg_conn_open(struct tg_conn *conn, struct tg_loop *loop,
			       const struct tg_conn_ops *ops, int fd,
			       struct tg_tls *tls);

/* Lets tg_conn_report_expiry() find the connection. */
void tg_conn_watch(struct tg_conn *conn);

/* Calls expired() if the socket with this SO_COOKIE is one of loop's. */
void tg_conn_report_expiry(struct tg_loop *loop, uint64_t cookie);

/* Sends the output at the end of the turn, so that writes are merged. */
static inline void tg_conn_flush(struct tg_conn *conn)
{
	if (!conn->closing)
		tg_loop_defer(conn->loop, TG_PHASE_FLUSH, &conn->service);
}

/*
 * Returns how much the socket took; after 0, conn is blocked, broken or closing. The
 * next call has to start with the bytes that were not taken.
 */
size_t tg_conn_write_vectors(struct tg_conn *conn, struct iovec *vectors,
			     int count);

static inline size_t tg_conn_unsent(const struct tg_conn *conn)
{
	return conn->out.len - conn->out_sent;
}

static inline bool tg_conn_has_input(const struct tg_conn *conn)
{
	return conn->in.len > conn->in_taken;
}

/* The bytes that the peer has acknowledged, ever: a measure of progress. */
uint64_t tg_conn_delivered(const struct tg_conn *conn);

/* While paused, input is kept up to a bound, and a hangup is still noticed. */
static inline void tg_conn_pause(struct tg_conn *conn)
{
	conn->paused = true;
}

void tg_conn_resume(struct tg_conn *conn);

/*
 * Sends what is left, then discards input until the peer closes: to close with
 * input unread would reset the connection and could destroy the last reply.
 * The caller limits how long this may take.
 */
void tg_conn_finish(struct tg_conn *conn);

/* Drops what is unsent. Calling it twice is harmless. */
void tg_conn_close(struct tg_conn *conn);

#endif /* TG_CONN_H */
