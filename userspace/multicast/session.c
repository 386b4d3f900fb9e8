// SPDX-License-Identifier: MIT
/* From a server's name to its first PONG: the steps that have to wait. */
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "daemon/net/tls.h"
#include "multicast/session.h"

SSL_CTX *tg_session_keys(const struct tg_gms_config *config,
			 struct tg_error *error)
{
	const char *ca = config->tls_ca, *own = config->tls_certificate;
	SSL_CTX *keys = SSL_CTX_new(TLS_client_method());

	if (!keys)
		return tg_fail(error, NULL, "TLS: %s", tg_tls_reason());
	SSL_CTX_set_min_proto_version(keys, TLS1_2_VERSION);
	SSL_CTX_set_verify(keys, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_options(keys, SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(keys, SSL_MODE_ENABLE_PARTIAL_WRITE |
				       SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);

	if (ca[0] ? !SSL_CTX_load_verify_file(keys, ca) :
		    !SSL_CTX_set_default_verify_dir(keys))
		tg_error_set(error, "Tls_Ca: %s: %s", ca, tg_tls_reason());
	else if (own[0] &&
		 (!SSL_CTX_use_certificate_chain_file(keys, own) ||
		  !SSL_CTX_use_PrivateKey_file(keys, own, SSL_FILETYPE_PEM)))
		tg_error_set(error, "Tls_Certificate: %s: %s", own,
			     tg_tls_reason());
	else
		return keys;
	SSL_CTX_free(keys);
	return NULL;
}

static int tg_session_dial(struct tg_session *session,
			   const struct addrinfo *to, uint64_t timeout_ns,
			   struct tg_error *error)
{
	const struct timeval patience = {
		(time_t)(timeout_ns / TG_NS_PER_S),
		(suseconds_t)(timeout_ns % TG_NS_PER_S / TG_NS_PER_US),
	};
	const int fd = socket(to->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0),
		  on = 1;

	session->fd = fd;
	if (fd >= 0 &&
	    !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience,
			sizeof(patience)) &&
	    !setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience,
			sizeof(patience)) &&
	    !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) &&
	    !connect(fd, to->ai_addr, to->ai_addrlen))
		return 0;
	if (errno == EINPROGRESS)
		errno = ETIMEDOUT;
	return tg_error_set_errno(error, "cannot connect");
}

static int tg_session_connect(struct tg_session *session, const char *host,
			      uint64_t timeout_ns, struct tg_error *error)
{
	const struct addrinfo wanted = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	int err = getaddrinfo(host, strrchr(session->server.address, ':') + 1,
			      &wanted, &found);

	if (err)
		return tg_fail(error, -ENOENT, "%s", gai_strerror(err));
	for (const struct addrinfo *at = found; at; at = at->ai_next) {
		err = tg_session_dial(session, at, timeout_ns, error);
		if (!err)
			break;
		tg_session_close(session);
	}
	freeaddrinfo(found);
	return err;
}

static int tg_session_cut_off(struct tg_error *error)
{
	if (errno == EAGAIN)
		return tg_fail(error, -ETIMEDOUT,
			       "no answer came within Server_Connect_Timeout");
	return tg_fail(error, -ECONNRESET, "the server closed the connection");
}

/* Byte by byte, since what follows is for TLS or for the event loop. */
static int tg_session_read(const struct tg_session *session, struct tg_buf *buf,
			   struct tg_str *line, struct tg_error *error)
{
	char c = 0;

	for (buf->len = 0; c != '\n'; tg_buf_add_char(buf, c)) {
		errno = 0;
		if ((session->tls ? SSL_read(session->tls, &c, 1) :
				    recv(session->fd, &c, 1, 0)) != 1)
			return tg_session_cut_off(error);
		if (buf->len == TG_MAX_SERVER_LINE)
			return tg_fail(error, -EPROTO, "it is no NATS server");
	}
	*line = tg_str_trim(tg_buf_str(buf));
	if (tg_str_skip(line, TG_STR("-ERR ")))
		return tg_fail(error, -EACCES, "the server says %.*s",
			       TG_STR_ARG(*line));
	return 0;
}

static bool tg_info_says(const struct tg_json *info, const char *key)
{
	struct tg_json value;

	return tg_json_get(info, key, &value) && value.type == TG_JSON_TRUE;
}

static int tg_session_take_info(struct tg_session *session, struct tg_str line,
				bool *secure, struct tg_error *error)
{
	struct tg_json info, limit;

	if (!tg_str_skip(&line, TG_STR("INFO ")) ||
	    tg_json_parse(line, &info, error) || info.type != TG_JSON_OBJECT ||
	    !tg_json_get(&info, "max_payload", &limit))
		return tg_fail(error, -EPROTO, "it is no NATS server");
	session->max_payload = strtoull(limit.text.data, NULL, 10);
	if (!tg_info_says(&info, "headers"))
		return tg_fail(error, -EPROTO, "the server knows no headers");
	if (tg_info_says(&info, "tls_required"))
		*secure = true;
	else if (*secure && !tg_info_says(&info, "tls_available"))
		return tg_fail(error, -EPROTO, "the server offers no TLS");
	return 0;
}

static int tg_session_secure(struct tg_session *session, SSL_CTX *keys,
			     const char *host, struct tg_error *error)
{
	SSL *tls = session->tls = SSL_new(keys);
	const char *reason;

	if (tls && SSL_set_fd(tls, session->fd) && SSL_set1_host(tls, host) &&
	    SSL_connect(tls) == 1)
		return 0;
	reason = tg_tls_reason();
	if (tls && SSL_get_verify_result(tls) != X509_V_OK)
		reason = X509_verify_cert_error_string(
			SSL_get_verify_result(tls));
	return tg_fail(error, -EPROTO, "TLS: %s", reason);
}

static int tg_session_log_in(const struct tg_session *session,
			     const struct tg_gms_config *config,
			     struct tg_buf *buf, struct tg_error *error)
{
	struct tg_str line = { 0 };
	int err = 0;

	buf->len = 0;
	tg_buf_add(buf, TG_STR("CONNECT {"));
	tg_json_string(buf, "name", config->unique_subject);
	tg_json_bool(buf, "verbose", false);
	tg_json_bool(buf, "pedantic", false);
	tg_json_bool(buf, "echo", false);
	tg_json_bool(buf, "headers", true);
	tg_json_uint(buf, "protocol", 1);
	tg_json_string(buf, "user", config->user);
	tg_json_string(buf, "pass", config->password);
	tg_json_string(buf, "auth_token", config->token);
	tg_buf_add(buf, TG_STR("}\r\nPING\r\n"));
	if ((session->tls ? SSL_write(session->tls, buf->data, (int)buf->len) :
			    send(session->fd, buf->data, buf->len, 0)) !=
	    (ssize_t)buf->len)
		return tg_session_cut_off(error);
	while (!err && !tg_str_equal(line, TG_STR("PONG")))
		err = tg_session_read(session, buf, &line, error);
	return err;
}

/* Without the port, and without the brackets of an IPv6 address. */
static char *tg_host_of(const struct tg_server_name *server)
{
	struct tg_str host = { server->address, strrchr(server->address, ':') -
							server->address };

	if (tg_str_skip(&host, TG_STR("[")))
		host = tg_str_cut(&host, ']');
	return tg_str_dup(host);
}

static int tg_session_try(struct tg_session *session,
			  const struct tg_gms_config *config, SSL_CTX *keys,
			  struct tg_error *error)
{
	bool secure = config->tls_ca[0] || config->tls_certificate[0];
	char *host = tg_host_of(&session->server);
	struct tg_buf buf = { 0 };
	struct tg_str line = { 0 };
	int err = tg_session_connect(session, host, config->connect_timeout_ns,
				     error);

	if (!err)
		err = tg_session_read(session, &buf, &line, error);
	if (!err)
		err = tg_session_take_info(session, line, &secure, error);
	if (!err && secure)
		err = tg_session_secure(session, keys, host, error);
	if (!err)
		err = tg_session_log_in(session, config, &buf, error);
	if (err) {
		tg_error_prefix(error, "%s", session->server.address);
		tg_session_close(session);
	} else {
		fcntl(session->fd, F_SETFL, O_NONBLOCK);
	}
	tg_buf_free(&buf);
	free(host);
	return err;
}

int tg_session_open(struct tg_session *session,
		    const struct tg_gms_config *config, SSL_CTX *keys,
		    struct tg_error *error)
{
	struct tg_server_names names;
	const int bad = tg_server_names_parse(config->server_names, &names,
					      error);
	int err = -ENOENT;

	for (unsigned int i = 0; !bad && err && i < names.count; i++) {
		*session = (struct tg_session){ names.list[i], -1 };
		err = tg_session_try(session, config, keys, error);
	}
	return err;
}

void tg_session_close(struct tg_session *session)
{
	SSL_free(session->tls);
	if (session->fd >= 0)
		close(session->fd);
	session->tls = NULL;
	session->fd = -1;
}
