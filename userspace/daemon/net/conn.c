// SPDX-License-Identifier: MIT
/*
 * libuv only says when the socket is ready. Doing the reads and writes here
 * keeps an idle connection small, and puts TLS behind two functions.
 */
#include <linux/sockios.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/net/conn.h"

/* Input kept for a paused protocol, past which the peer has to wait. */
#define TG_CONN_MAX_KEPT 16384
/* Input taken in one turn: the more, the fewer writes and wake-ups it causes. */
#define TG_CONN_MAX_TURN ((size_t)8 * TG_LOOP_READ_SIZE)

/* Turns the result of an SSL call that moved nothing into that of recv(). */
static ssize_t tg_conn_tls_result(struct tg_conn *conn, int result)
{
	switch (SSL_get_error(conn->tls, result)) {
	case SSL_ERROR_WANT_WRITE:
		conn->blocked = true;
		return -EAGAIN;
	case SSL_ERROR_WANT_READ:
		return -EAGAIN;
	case SSL_ERROR_ZERO_RETURN:
		return 0;
	default:
		ERR_clear_error();
		SSL_set_quiet_shutdown(conn->tls, true);
		return -EPROTO;
	}
}

static ssize_t tg_conn_recv(struct tg_conn *conn, char *to, size_t size)
{
	ssize_t len;

	if (conn->tls) {
		len = SSL_read(conn->tls, to, (int)size);
		return len > 0 ? len : tg_conn_tls_result(conn, (int)len);
	}
	len = recv(conn->fd, to, size, 0);
	return len < 0 ? -errno : len;
}

static ssize_t tg_conn_send(struct tg_conn *conn, const char *from, size_t size)
{
	ssize_t len;

	if (conn->tls) {
		len = SSL_write(conn->tls, from, (int)TG_MIN(size, INT32_MAX));
		return len > 0 ? len : tg_conn_tls_result(conn, (int)len);
	}
	len = send(conn->fd, from, size, MSG_NOSIGNAL);
	return len < 0 ? -errno : len;
}

static void tg_conn_ready(uv_poll_t *poll, int status, int events);

static void tg_conn_update_events(struct tg_conn *conn)
{
	const bool full = conn->paused && !conn->finishing &&
			  conn->in.len - conn->in_taken >= TG_CONN_MAX_KEPT;
	const uint8_t events = (conn->eof ? 0 :
				full	  ? UV_DISCONNECT :
					    UV_READABLE) |
			       (conn->blocked ? UV_WRITABLE : 0);

	if (events == conn->events || conn->closing || conn->broken)
		return;
	conn->events = events;
	/* With no event to wait for, libuv would not report a reset either. */
	uv_poll_start(&conn->poll, events | UV_PRIORITIZED, tg_conn_ready);
}

/* This may be in the middle of any input, so the rest is read later. */
static void tg_conn_fail(struct tg_conn *conn)
{
	if (!conn->ops->output || conn->finishing) {
		tg_conn_close(conn);
		return;
	}
	conn->broken = true;
	conn->blocked = false;
	conn->events = 0;
	uv_poll_stop(&conn->poll);
	tg_conn_flush(conn);
}

static void tg_conn_offer_kept(struct tg_conn *conn)
{
	const struct tg_str all = tg_buf_str(&conn->in);
	const struct tg_str kept = { all.data + conn->in_taken,
				     all.len - conn->in_taken };

	if (kept.len && !conn->paused && !conn->finishing)
		conn->in_taken += conn->ops->input(conn, kept);
	if (!tg_conn_has_input(conn)) {
		tg_buf_free(&conn->in);
		conn->in_taken = 0;
	}
}

static void tg_conn_keep(struct tg_conn *conn, struct tg_str bytes)
{
	struct tg_buf *in = &conn->in;

	if (conn->in_taken) {
		in->len -= conn->in_taken;
		memmove(in->data, in->data + conn->in_taken, in->len);
		conn->in_taken = 0;
	}
	tg_buf_add(in, bytes);
	if (in->failed)
		tg_conn_close(conn);
}

static void tg_conn_deliver(struct tg_conn *conn, struct tg_str bytes)
{
	size_t taken;

	if (conn->paused || conn->in.len) {
		tg_conn_keep(conn, bytes);
		if (!conn->closing)
			tg_conn_offer_kept(conn);
		return;
	}
	taken = conn->ops->input(conn, bytes);
	if (taken < bytes.len)
		tg_conn_keep(conn, (struct tg_str){ bytes.data + taken,
						    bytes.len - taken });
}

static void tg_conn_read(struct tg_conn *conn)
{
	char *input = conn->loop->input;
	/* The buffer takes a whole TLS record, so OpenSSL keeps nothing back. */
	const ssize_t full = conn->tls ? SSL3_RT_MAX_PLAIN_LENGTH :
					 TG_LOOP_READ_SIZE;
	size_t total = 0;
	ssize_t len;

	while ((len = tg_conn_recv(conn, input, TG_LOOP_READ_SIZE)) > 0) {
		if (!conn->finishing)
			tg_conn_deliver(conn, (struct tg_str){ input, len });
		total += len;
		if (len < full || total >= TG_CONN_MAX_TURN || conn->paused ||
		    conn->closing)
			return;
	}
	if (len == -EAGAIN || len == -EINTR)
		return;

	conn->eof = true;
	if (len)
		tg_conn_fail(conn);
	else if (conn->finishing && !conn->out.len)
		tg_conn_close(conn);
	else if (!conn->finishing)
		conn->ops->hangup(conn);
}

/* A socket that was reset still gives what it had received. */
static void tg_conn_salvage(struct tg_conn *conn)
{
	char *input = conn->loop->input;
	ssize_t len;

	while (!conn->closing &&
	       (len = tg_conn_recv(conn, input, TG_LOOP_READ_SIZE)) > 0)
		tg_conn_keep(conn, (struct tg_str){ input, len });
	conn->eof = true;
	if (!conn->paused)
		tg_conn_resume(conn);
}

static void tg_conn_end_output(struct tg_conn *conn)
{
	if (conn->tls && SSL_is_init_finished(conn->tls) &&
	    !(SSL_get_shutdown(conn->tls) & SSL_SENT_SHUTDOWN)) {
		SSL_shutdown(conn->tls);
		ERR_clear_error();
	}
}

/* Returns true once nothing is left. */
static bool tg_conn_write(struct tg_conn *conn)
{
	struct tg_buf *out = &conn->out;
	ssize_t len = out->failed ? -ENOMEM : 1;

	while (len > 0 && tg_conn_unsent(conn)) {
		len = tg_conn_send(conn, out->data + conn->out_sent,
				   tg_conn_unsent(conn));
		conn->out_sent += TG_MAX(len, 0);
		conn->bytes_sent += TG_MAX(len, 0);
	}
	if (len > 0) {
		tg_buf_free(out);
		conn->out_sent = 0;
		return true;
	}

	if (len != -EAGAIN && len != -EINTR) {
		tg_conn_close(conn);
		return false;
	}
	conn->blocked = true;
	/* A writer that never quite catches up must not grow the buffer. */
	if (conn->out_sent > out->len / 2) {
		out->len -= conn->out_sent;
		memmove(out->data, out->data + conn->out_sent, out->len);
		conn->out_sent = 0;
	}
	return false;
}

size_t tg_conn_write_vectors(struct tg_conn *conn, struct iovec *vectors,
			     int count)
{
	const struct msghdr message = { .msg_iov = vectors,
					.msg_iovlen = count };
	ssize_t len;

	if (conn->tls || count == 1) {
		len = tg_conn_send(conn, vectors->iov_base, vectors->iov_len);
	} else {
		len = sendmsg(conn->fd, &message, MSG_NOSIGNAL);
		len = len < 0 ? -errno : len;
	}
	if (len > 0) {
		conn->bytes_sent += len;
		return len;
	}
	if (len == -EAGAIN || len == -EINTR)
		conn->blocked = true;
	else
		tg_conn_fail(conn);
	return 0;
}

static void tg_conn_send_output(struct tg_conn *conn)
{
	const bool had_output = conn->out.len;

	if (conn->blocked ||
	    !(conn->ops->output ? conn->ops->output : tg_conn_write)(conn))
		return;
	if (!conn->finishing) {
		if (had_output)
			conn->ops->drained(conn);
		/* A stream gets one helping a turn, however fast its reader. */
		conn->blocked = conn->out.len;
	} else if (conn->eof) {
		tg_conn_close(conn);
	} else {
		tg_conn_end_output(conn);
		shutdown(conn->fd, SHUT_WR);
	}
}

/*
 * Kept input goes first, and the output waits for what comes of it: the
 * replies to pipelined requests then leave together.
 */
static void tg_conn_service(struct tg_deferred *service)
{
	struct tg_conn *conn = tg_container_of(service, struct tg_conn,
					       service);

	if (conn->resumed) {
		conn->resumed = false;
		tg_conn_offer_kept(conn);
		tg_conn_flush(conn);
		return;
	}
	if (conn->broken && !conn->eof)
		tg_conn_salvage(conn);
	if (!conn->closing)
		tg_conn_send_output(conn);
	tg_conn_update_events(conn);
}

static void tg_conn_ready(uv_poll_t *poll, int status, int events)
{
	struct tg_conn *conn = tg_container_of(poll, struct tg_conn, poll);

	/* No protocol here has urgent data: this is a reset, or an abuse. */
	if (status < 0 || events == UV_PRIORITIZED) {
		tg_conn_fail(conn);
		return;
	}
	if (events & UV_WRITABLE) {
		conn->blocked = false;
		tg_conn_flush(conn);
		if (conn->tls && !SSL_is_init_finished(conn->tls))
			events |= UV_READABLE;
	}
	/* Once the peer has closed, what is left to read is bounded. */
	if (events & (UV_READABLE | UV_DISCONNECT))
		tg_conn_read(conn);
	tg_conn_update_events(conn);
}

int tg_conn_open(struct tg_conn *conn, struct tg_loop *loop,
		 const struct tg_conn_ops *ops, int fd, struct tg_tls *tls)
{
	int err;

	*conn = (struct tg_conn){ .ops = ops, .loop = loop, .fd = fd };
	conn->tls = tls ? tg_tls_accept(tls, fd) : NULL;
	err = tls && !conn->tls ? -ENOMEM :
				  uv_poll_init(&loop->uv, &conn->poll, fd);
	if (err) {
		SSL_free(conn->tls);
		close(fd);
		return err;
	}
	tg_deferred_init(&conn->service, tg_conn_service);
	tg_conn_update_events(conn);
	tg_loop_hold(loop);
	return 0;
}

void tg_conn_watch(struct tg_conn *conn)
{
	socklen_t len = sizeof(uint64_t);
	uint64_t cookie;

	/* Cookies count up from 1, so each is as good as its hash. */
	if (!getsockopt(conn->fd, SOL_SOCKET, SO_COOKIE, &cookie, &len))
		tg_hash_add(&conn->loop->conns_by_cookie, &conn->by_cookie,
			    cookie);
}

void tg_conn_report_expiry(struct tg_loop *loop, uint64_t cookie)
{
	struct tg_hash_link *link = tg_hash_find(&loop->conns_by_cookie, cookie,
						 NULL);
	struct tg_conn *conn;

	if (!link)
		return;
	/* A request may have come since the kernel looked. */
	conn = tg_container_of(link, struct tg_conn, by_cookie);
	if (conn->events & UV_READABLE)
		tg_conn_ready(&conn->poll, 0, UV_READABLE);
	if (!conn->closing)
		conn->ops->expired(conn);
}

uint64_t tg_conn_delivered(const struct tg_conn *conn)
{
	int waiting = 0;

	ioctl(conn->fd, SIOCOUTQ, &waiting);
	return conn->bytes_sent - waiting;
}

void tg_conn_resume(struct tg_conn *conn)
{
	conn->paused = false;
	if (tg_conn_has_input(conn) && !conn->closing) {
		conn->resumed = true;
		tg_list_remove(&conn->service.link);
		tg_loop_defer(conn->loop, TG_PHASE_WORK, &conn->service);
	}
}

void tg_conn_finish(struct tg_conn *conn)
{
	conn->finishing = true;
	tg_conn_flush(conn);
}

static void tg_conn_closed(uv_handle_t *handle)
{
	struct tg_conn *conn = tg_container_of((uv_poll_t *)handle,
					       struct tg_conn, poll);
	struct tg_loop *loop = conn->loop;

	tg_buf_free(&conn->in);
	tg_buf_free(&conn->out);
	SSL_free(conn->tls);
	conn->ops->closed(conn);
	tg_loop_release(loop);
}

void tg_conn_close(struct tg_conn *conn)
{
	if (conn->closing)
		return;
	conn->closing = true;
	tg_list_remove(&conn->service.link);
	if (conn->by_cookie.hash)
		tg_hash_remove(&conn->loop->conns_by_cookie, &conn->by_cookie);
	if (!conn->out.len)
		tg_conn_end_output(conn);
	uv_close((uv_handle_t *)&conn->poll, tg_conn_closed);
	close(conn->fd);
}
