// SPDX-License-Identifier: MIT
/* A line of JSON for each reply. It has no credential, query string or body. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "base/log.h"
#include "daemon/rest/request.h"

#define TG_LOGGED_TEXT 512 /* bytes of one field */
#define TG_LOG_KEPT_BYTES 65536

int tg_access_log_open(const char *option, int *fd, struct tg_error *error)
{
	const int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC;

	*fd = -1;
	if (strcasecmp(option, "off") == 0)
		return 0;
	/* The journal's is a socket, which /dev/stderr cannot open. */
	*fd = strcasecmp(option, "stderr") == 0 ?
		      fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) :
		      open(option, flags, 0600);
	return *fd < 0 ? tg_error_set_errno(error,
					    "[rest] access_log: cannot open %s",
					    option) :
			 0;
}

void tg_access_log_discard(int fd)
{
	if (fd >= 0)
		close(fd);
}

void tg_access_log_switch(struct tg_access_log *log, int fd)
{
	if (fd >= 0 && log->fd) {
		dup3(fd, log->fd, O_CLOEXEC);
		close(fd);
	} else if (fd >= 0) {
		log->fd = fd;
	}
	TG_WRITE_ONCE(log->on, fd >= 0);
}

/* Whole lines in one write, so that those of two loops do not mix. */
void tg_access_log_flush(struct tg_deferred *deferred)
{
	struct tg_rest_server *server =
		tg_container_of(deferred, struct tg_rest_server, flush_log);
	struct tg_access_log *log = &server->rest->access_log;
	struct tg_buf *lines = &server->log_lines;
	const ssize_t len = write(log->fd, lines->data, lines->len);
	const size_t lost = lines->len - TG_MAX(len, 0);

	if (lost && !TG_READ_ONCE(log->failing))
		tg_log_error("the access log is losing lines: %s",
			     len < 0 ? strerror(errno) : "it is full");
	if (lost)
		TG_ATOMIC_ADD(log->lost_bytes, lost);
	TG_WRITE_ONCE(log->failing, lost);
	tg_buf_reset(lines, TG_LOG_KEPT_BYTES);
}

/* JSON alone would let the controls of C1 through to a terminal. */
static void tg_access_log_text(struct tg_request *request, const char *key,
			       struct tg_str text)
{
	struct tg_buf *out = &request->server->log_lines;
	struct tg_buf *safe = &request->scratch;

	text.len = TG_MIN(text.len, TG_LOGGED_TEXT);
	safe->len = 0;
	tg_buf_add_printable(safe, text);
	if (safe->len)
		tg_json_str(out, key, tg_buf_str(safe));
	else
		tg_json_null(out, key);
}

static void tg_access_log_time(struct tg_buf *out)
{
	char text[sizeof("2000-01-01T00:00:00.000Z") + 16];
	struct timespec now;
	struct tm utc;
	size_t len;

	clock_gettime(CLOCK_REALTIME, &now);
	len = strftime(text, sizeof(text), "%FT%T",
		       gmtime_r(&now.tv_sec, &utc));
	snprintf(text + len, sizeof(text) - len, ".%03ldZ",
		 now.tv_nsec / (long)TG_NS_PER_MS);
	tg_json_string(out, "time", text);
}

static void tg_access_log_peer(const struct tg_client *client,
			       struct tg_buf *out)
{
	union tg_address peer = { 0 };
	socklen_t len = sizeof(peer);

	if (client && !client->conn.closing &&
	    !getpeername(client->conn.fd, &peer.any, &len))
		tg_json_string(out, "peer", tg_address_format(&peer).text);
	else
		tg_json_null(out, "peer");
}

/* As SQL and "tidegate request list" know it, if the request became a call. */
static struct tg_str tg_request_correlation(const struct tg_request *request)
{
	if (request->called)
		return request->call.registers[TG_REGISTER_CORR_TOKEN];
	return tg_http_get(&request->http,
			   tg_http_correlation_field(&request->http));
}

void tg_access_log_add(struct tg_request *request, enum tg_http_status status,
		       uint64_t spent_ns)
{
	struct tg_rest_server *server = request->server;
	const llhttp_method_t method = request->http.parser.method;
	struct tg_str target = tg_request_path(request);
	struct tg_buf *out = &server->log_lines;

	tg_json_open_object(out, NULL);
	tg_access_log_time(out);
	tg_access_log_peer(request->client, out);
	tg_access_log_text(
		request, "user",
		tg_str(request->admitted ? request->login.identity.name : ""));
	tg_json_string(out, "method",
		       target.len ? llhttp_method_name(method) : NULL);
	tg_access_log_text(request, "path", tg_str_cut(&target, '?'));
	tg_json_uint(out, "status", status);
	tg_json_uint(out, "bytes", tg_spool_len(tg_reply_spool(request)));
	tg_json_uint(out, "us", spent_ns / TG_NS_PER_US);
	tg_access_log_text(request, "correlation",
			   tg_request_correlation(request));
	tg_json_close_object(out);
	tg_buf_add_char(out, '\n');
	tg_loop_defer(server->loop, TG_PHASE_FLUSH, &server->flush_log);
}
