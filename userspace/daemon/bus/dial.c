// SPDX-License-Identifier: MIT
/* Each step is taken when the socket is ready: connect, read INFO, shake hands. */
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/bus/dial.h"
#include "daemon/net/tls.h"

#define TG_MAX_GREETING 65536

/* It outlives its dial until the resolver has answered. */
struct tg_attempt {
	uv_getaddrinfo_t lookup;
	struct tg_dial *dial; /* NULL once it is stopped */
	bool resolving;
	unsigned int addresses;
	unsigned int tried;
	uv_poll_t *poll;
	int fd;
	struct tg_buf greeting;
	SSL *tls;
};

static void tg_handle_free(uv_handle_t *handle)
{
	free(handle);
}

/* Returns the socket, or -1. */
static int tg_attempt_release(struct tg_attempt *attempt)
{
	const int fd = attempt->fd;

	if (attempt->poll)
		uv_close((uv_handle_t *)attempt->poll, tg_handle_free);
	attempt->poll = NULL;
	attempt->fd = -1;
	return fd;
}

static void tg_attempt_hang_up(struct tg_attempt *attempt)
{
	const int fd = tg_attempt_release(attempt);

	if (fd >= 0)
		close(fd);
}

static void tg_attempt_free(struct tg_attempt *attempt)
{
	tg_attempt_hang_up(attempt);
	uv_freeaddrinfo(attempt->lookup.addrinfo);
	SSL_free(attempt->tls);
	tg_buf_free(&attempt->greeting);
	free(attempt);
}

void tg_dial_stop(struct tg_dial *dial)
{
	struct tg_attempt *attempt = dial->attempt;

	if (!attempt)
		return;
	dial->attempt = NULL;
	attempt->dial = NULL;
	if (attempt->resolving)
		uv_cancel((uv_req_t *)&attempt->lookup);
	else
		tg_attempt_free(attempt);
}

static void tg_dial_fail(struct tg_dial *dial, int err, const char *why)
{
	tg_dial_stop(dial);
	dial->ops->failed(dial, err, why);
}

static void tg_attempt_succeed(struct tg_attempt *attempt)
{
	const int fd = tg_attempt_release(attempt);
	struct tg_dial *dial = attempt->dial;
	SSL *tls = attempt->tls;

	attempt->tls = NULL;
	tg_dial_stop(dial);
	dial->ops->connected(dial, fd, tls);
}

static void tg_attempt_shake_hands(uv_poll_t *poll, int status, int events)
{
	struct tg_attempt *attempt = poll->data;
	const int result = SSL_get_error(attempt->tls,
					 SSL_connect(attempt->tls));
	const long verdict = SSL_get_verify_mode(attempt->tls) ?
				     SSL_get_verify_result(attempt->tls) :
				     X509_V_OK;
	struct tg_error error;

	if (result == SSL_ERROR_NONE) {
		tg_attempt_succeed(attempt);
	} else if (result == SSL_ERROR_WANT_READ ||
		   result == SSL_ERROR_WANT_WRITE) {
		uv_poll_start(poll,
			      result == SSL_ERROR_WANT_READ ? UV_READABLE :
							      UV_WRITABLE,
			      tg_attempt_shake_hands);
	} else {
		tg_error_set(&error, "TLS: %s%s%s", tg_tls_reason(),
			     verdict ? ": " : "",
			     verdict ? X509_verify_cert_error_string(verdict) :
				       "");
		tg_dial_fail(attempt->dial, -EPROTO, error.text);
	}
}

/* Takes no byte past the line. Returns -EAGAIN until that is whole. */
static int tg_attempt_read_line(struct tg_attempt *attempt,
				struct tg_error *error)
{
	struct tg_buf *line = &attempt->greeting;
	char *input = attempt->dial->loop->input;
	ssize_t len = recv(attempt->fd, input, TG_LOOP_READ_SIZE, MSG_PEEK);
	const char *end = len > 0 ? memchr(input, '\n', len) : NULL;

	if (len > 0)
		len = recv(attempt->fd, input, end ? end + 1 - input : len, 0);
	if (len < 0)
		return tg_error_set_errno(error, "no greeting");
	if (!len)
		return tg_fail(error, -ECONNRESET,
			       "it closed without a greeting");
	tg_buf_add(line, (struct tg_str){ input, len });
	return end || line->len > TG_MAX_GREETING ? 0 : -EAGAIN;
}

static void tg_attempt_listen(uv_poll_t *poll, int status, int events)
{
	struct tg_attempt *attempt = poll->data;
	struct tg_dial *dial = attempt->dial;
	struct tg_error error;
	int err = tg_attempt_read_line(attempt, &error);
	struct tg_str line = tg_buf_str(&attempt->greeting);
	struct tg_json info;

	if (err == -EAGAIN)
		return;
	if (!err &&
	    (!tg_str_skip(&line, TG_STR("INFO ")) ||
	     tg_json_parse(line, &info, &error) || info.type != TG_JSON_OBJECT))
		err = tg_fail(&error, -EPROTO,
			      "its greeting is not that of a bus");
	if (!err)
		err = dial->ops->greeted(dial, &info, &attempt->tls, &error);
	if (!err && attempt->tls && !SSL_set_fd(attempt->tls, attempt->fd))
		err = tg_fail(&error, -ENOMEM, "TLS: %s", tg_tls_reason());

	if (err)
		tg_dial_fail(dial, err, error.text);
	else if (attempt->tls)
		tg_attempt_shake_hands(poll, 0, 0);
	else
		tg_attempt_succeed(attempt);
}

static void tg_attempt_try_next(struct tg_attempt *attempt, int err);

static void tg_attempt_answered(uv_poll_t *poll, int status, int events)
{
	struct tg_attempt *attempt = poll->data;
	socklen_t len = sizeof(int);
	int err = 0;

	getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &err, &len);
	if (err)
		tg_attempt_try_next(attempt, -err);
	else
		uv_poll_start(poll, UV_READABLE, tg_attempt_listen);
}

static int tg_attempt_connect(struct tg_attempt *attempt,
			      const struct addrinfo *to)
{
	const int on = 1;
	uv_poll_t *poll;
	int err;

	attempt->fd = socket(to->ai_family,
			     SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (attempt->fd < 0 ||
	    setsockopt(attempt->fd, IPPROTO_TCP, TCP_NODELAY, &on,
		       sizeof(on)) ||
	    (connect(attempt->fd, to->ai_addr, to->ai_addrlen) &&
	     errno != EINPROGRESS))
		return -errno;
	poll = tg_zalloc(sizeof(*poll));
	err = uv_poll_init(&attempt->dial->loop->uv, poll, attempt->fd);
	if (err) {
		free(poll);
		return err;
	}
	attempt->poll = poll;
	poll->data = attempt;
	return uv_poll_start(poll, UV_WRITABLE, tg_attempt_answered);
}

/* Attempts start at different addresses, since a silent one uses up the time. */
static void tg_attempt_try_next(struct tg_attempt *attempt, int err)
{
	while (err && attempt->tried < attempt->addresses) {
		const struct addrinfo *to = attempt->lookup.addrinfo;
		unsigned int skip = attempt->dial->attempts - 1 +
				    attempt->tried++;

		for (skip %= attempt->addresses; skip; skip--)
			to = to->ai_next;
		tg_attempt_hang_up(attempt);
		err = tg_attempt_connect(attempt, to);
	}
	if (err)
		tg_dial_fail(attempt->dial, err, uv_strerror(err));
}

static void tg_attempt_resolved(uv_getaddrinfo_t *lookup, int status,
				struct addrinfo *found)
{
	struct tg_attempt *attempt = tg_container_of(lookup, struct tg_attempt,
						     lookup);

	attempt->resolving = false;
	for (; found; found = found->ai_next)
		attempt->addresses++;
	if (attempt->dial)
		tg_attempt_try_next(attempt, status ? status : UV_EAI_NODATA);
	else
		tg_attempt_free(attempt);
}

void tg_dial_start(struct tg_dial *dial, const struct tg_endpoint *to)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	const struct addrinfo numeric = { .ai_socktype = SOCK_STREAM,
					  .ai_flags = AI_NUMERICHOST };
	struct tg_attempt *attempt = tg_zalloc(sizeof(*attempt));
	char port[sizeof("65535")];
	int err;

	attempt->dial = dial;
	attempt->fd = -1;
	dial->attempt = attempt;
	dial->attempts++;
	dial->began_ms = tg_loop_now_ms(dial->loop);
	snprintf(port, sizeof(port), "%u", to->port);
	/* An address must not wait behind names that a dead resolver holds up. */
	if (!getaddrinfo(to->host, port, &numeric, &attempt->lookup.addrinfo)) {
		tg_attempt_resolved(&attempt->lookup, 0,
				    attempt->lookup.addrinfo);
		return;
	}
	err = uv_getaddrinfo(&dial->loop->uv, &attempt->lookup,
			     tg_attempt_resolved, to->host, port, &hints);
	attempt->resolving = !err;
	if (err)
		tg_dial_fail(dial, err, uv_strerror(err));
}

void tg_dial_expire(struct tg_dial *dial, uint64_t limit_ns)
{
	if (dial->attempt && limit_ns &&
	    (tg_loop_now_ms(dial->loop) - dial->began_ms) * TG_NS_PER_MS >=
		    limit_ns)
		tg_dial_fail(dial, -ETIMEDOUT, "server_connect_timeout");
}

void tg_dial_complain(struct tg_dial *dial, const struct tg_endpoint *to,
		      const char *why)
{
	if (strncmp(dial->trouble, why, sizeof(dial->trouble) - 1) == 0)
		return;
	snprintf(dial->trouble, sizeof(dial->trouble), "%s", why);
	tg_log("bus: cannot join %s: %s", to->text, why);
}

SSL_CTX *tg_dial_tls_context(void)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());

	if (context)
		tg_tls_set_basics(context);
	return context;
}
