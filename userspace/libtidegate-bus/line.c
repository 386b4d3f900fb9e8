// SPDX-License-Identifier: MIT
/*
 * One connection, and how its failure is noticed. libnats pings at a fixed
 * interval and gives up if the PONG is late, so it would take a throttled server
 * for a dead one. Here, the socket's own counters tell whether bytes move.
 */
#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libtidegate-bus/client.h"

#define TG_LOOK_MS 100
#define TG_CONNECT_PATIENCE_MS 10000

static const char *tg_or_null(const char *text)
{
	return text[0] ? text : NULL;
}

/* libnats may call back after a line has gone, so the call has to look it up. */
static pthread_mutex_t tg_lines_lock = PTHREAD_MUTEX_INITIALIZER;
static struct tg_list tg_lines = { &tg_lines, &tg_lines };

static void tg_line_refused(natsConnection *nats, natsSubscription *sub,
			    natsStatus status, void *unused)
{
	const char *text = "";
	struct tg_list *link;

	if (status != NATS_NOT_PERMITTED)
		return;
	natsConnection_GetLastError(nats, &text);
	pthread_mutex_lock(&tg_lines_lock);
	tg_list_for_each(link, &tg_lines) {
		const struct tg_line *line =
			tg_container_of(link, struct tg_line, link);

		if (line->nats == nats)
			tg_bus_report(line->bus, -EPERM,
				      "the server refused: %s", text);
	}
	pthread_mutex_unlock(&tg_lines_lock);
}

static natsStatus tg_line_configure(natsOptions *to,
				    const struct tidegate_bus *bus,
				    const struct tg_server_name *name)
{
	const struct tg_client_options *from = &bus->options;
	char url[sizeof(name->address) + sizeof("nats://")];
	char *unique = tg_bus_unique_subject(bus);
	natsStatus status;

	snprintf(url, sizeof(url), "nats://%s", name->address);
	status = natsOptions_SetURL(to, url);
	if (!status)
		status = natsOptions_SetName(to, unique);
	free(unique);
	if (!status)
		status = natsOptions_SetUserInfo(to, tg_or_null(from->user),
						 tg_or_null(from->password));
	if (!status)
		status = natsOptions_SetToken(to, tg_or_null(from->token));
	if (!status && from->tls_ca[0])
		status = natsOptions_SetSecure(to, true);
	if (!status && from->tls_ca[0])
		status = natsOptions_LoadCATrustedCertificates(to,
							       from->tls_ca);

	/* These cannot fail. */
	natsOptions_SetAllowReconnect(to, false);
	natsOptions_SetPingInterval(to, 0);
	natsOptions_SetTimeout(to, TG_CONNECT_PATIENCE_MS);
	if (bus->on_error)
		natsOptions_SetErrorHandler(to, tg_line_refused, NULL);
	natsOptions_SetSendAsap(to, from->send_asap);
	return status;
}

static int tg_port_of(int fd, bool peer)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = { 0 };
	socklen_t len = sizeof(address);

	if (peer ? getpeername(fd, &address.any, &len) :
		   getsockname(fd, &address.any, &len))
		return -1;
	if (address.any.sa_family == AF_INET)
		return ntohs(address.v4.sin_port);
	return address.any.sa_family == AF_INET6 ? ntohs(address.v6.sin6_port) :
						   -1;
}

/* libnats tells its port, but not its descriptor, which is new and so is low. */
static int tg_line_find_socket(natsConnection *nats, uint16_t peer_port)
{
	const int limit = getdtablesize();
	char *ip;
	int port;

	if (natsConnection_GetLocalIPAndPort(nats, &ip, &port))
		return -1;
	free(ip);
	for (int fd = 0; fd < limit && !natsConnection_IsClosed(nats); fd++) {
		int copy;

		if (tg_port_of(fd, false) != port)
			continue;
		/* It is checked once it is ours, and cannot be closed under us. */
		copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (copy < 0 || (tg_port_of(copy, false) == port &&
				 tg_port_of(copy, true) == peer_port))
			return copy;
		close(copy);
	}
	return -1;
}

static void tg_set_user_timeout(int fd, uint64_t ns)
{
	const unsigned int ms = (ns + TG_NS_PER_MS - 1) / TG_NS_PER_MS;

	setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &ms, sizeof(ms));
}

int tg_line_open(const struct tidegate_bus *bus,
		 const struct tg_server_name *name, struct tg_line **result)
{
	natsOptions *options = NULL;
	natsConnection *nats = NULL;
	natsStatus status = natsOptions_Create(&options);
	int fd;

	if (!status)
		status = tg_line_configure(options, bus, name);
	if (!status)
		status = natsConnection_Connect(&nats, options);
	natsOptions_Destroy(options);
	if (status)
		return tg_nats_result(status, name->address);

	fd = tg_line_find_socket(nats, name->port);
	if (fd < 0) {
		natsConnection_Destroy(nats);
		return tg_nats_result(NATS_CONNECTION_CLOSED, name->address);
	}
	/* Until tg_line_watch() takes over, restoring needs a bound too. */
	tg_set_user_timeout(fd, bus->options.write_timeout_ns);
	*result = tg_zalloc(sizeof(**result));
	**result = (struct tg_line){
		.nats = nats, .bus = bus, .name = *name, .fd = fd, .refs = 1
	};
	pthread_mutex_lock(&tg_lines_lock);
	tg_list_append(&tg_lines, &(*result)->link);
	pthread_mutex_unlock(&tg_lines_lock);
	return 0;
}

/*
 * That our bytes are acknowledged is a sign of life only while others wait for
 * room, since the kernel of a frozen server acknowledges a trickle too.
 */
static bool tg_shows_life(const struct tcp_info *before,
			  const struct tcp_info *now)
{
	return now->tcpi_bytes_received != before->tcpi_bytes_received ||
	       (before->tcpi_notsent_bytes &&
		now->tcpi_bytes_acked != before->tcpi_bytes_acked);
}

void tg_line_watch(const struct tidegate_bus *bus, struct tg_line *line)
{
	const struct tg_client_options *options = &bus->options;
	struct pollfd ends[] = { { line->fd, POLLRDHUP },
				 { bus->stop_fd, POLLIN } };
	struct tcp_info before = { 0 }, now = { 0 };
	uint64_t since_ns = tg_now_ns(), writable_ns = since_ns;
	bool probing = false;

	tg_set_user_timeout(line->fd, 0);
	for (; poll(ends, TG_ARRAY_SIZE(ends), TG_LOOK_MS) <= 0; before = now) {
		const uint64_t limit_ns =
			probing ? options->keep_alive_timeout_ns :
				  options->read_timeout_ns;
		socklen_t len = sizeof(now);

		getsockopt(line->fd, IPPROTO_TCP, TCP_INFO, &now, &len);
		if (!now.tcpi_notsent_bytes || tg_shows_life(&before, &now))
			writable_ns = tg_now_ns();
		else if (options->write_timeout_ns &&
			 tg_now_ns() - writable_ns >= options->write_timeout_ns)
			return;

		if (tg_shows_life(&before, &now)) {
			since_ns = tg_now_ns();
			probing = false;
		} else if (limit_ns && tg_now_ns() - since_ns >= limit_ns) {
			if (probing)
				return;
			/* Behind a full socket it would block, and tell nothing. */
			if (!now.tcpi_notsent_bytes)
				natsConnection_FlushTimeout(line->nats, 1);
			since_ns = tg_now_ns();
			probing = true;
		}
	}
}

void tg_line_list_servers(const struct tg_line *line, struct tg_buf *names)
{
	char **urls = NULL;
	int count = 0;

	names->len = 0;
	natsConnection_GetDiscoveredServers(line->nats, &urls, &count);
	for (int i = 0; i < count; i++) {
		if (i < TG_MAX_SERVER_NAMES - 1)
			tg_buf_printf(names, "%s ", urls[i]);
		free(urls[i]);
	}
	free(urls);
	/* It may itself have been learned, and may come back. */
	if (line->learned)
		tg_buf_add(names, tg_str(line->name.address));
}

void tg_line_break(struct tg_line *line)
{
	shutdown(line->fd, SHUT_RDWR);
	natsConnection_Close(line->nats);
}

void tg_line_put(struct tg_line *line)
{
	if (TG_ATOMIC_SUB(line->refs, 1))
		return;
	pthread_mutex_lock(&tg_lines_lock);
	tg_list_remove(&line->link);
	pthread_mutex_unlock(&tg_lines_lock);
	natsConnection_Destroy(line->nats);
	close(line->fd);
	free(line);
}

bool tg_keeper_sleep(const struct tidegate_bus *bus, uint64_t ns)
{
	struct pollfd stop = { bus->stop_fd, POLLIN };

	return poll(&stop, 1, (int)(ns / TG_NS_PER_MS)) <= 0;
}
