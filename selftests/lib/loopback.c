// SPDX-License-Identifier: GPL-2.0-only
#include "lib/loopback.h"

#include <err.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/util.h"

struct tidegate *loopback_enter(void)
{
	struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	struct tidegate *tg;
	int fd;

	if (unshare(CLONE_NEWNET))
		err(1, "unshare");
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	if (ioctl(fd, SIOCSIFFLAGS, &up))
		err(1, "lo");
	close(fd);
	if (tidegate_open(&tg) || tidegate_attach(tg, "lo", 0))
		errx(1, "%s", tidegate_error());
	return tg;
}

void loopback_class(struct tidegate *tg, const char *name, ...)
{
	struct tidegate_settings settings = { 0 };
	const char *setting;
	va_list args;

	va_start(args, name);
	while ((setting = va_arg(args, const char *)))
		if (tidegate_settings_parse(&settings, setting,
					    va_arg(args, const char *)))
			errx(1, "%s", tidegate_error());
	va_end(args);
	if (tidegate_class_set(tg, name, &settings, 0))
		errx(1, "%s", tidegate_error());
}

static int bound_socket(uint32_t offset, uint16_t port)
{
	const struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr = { htonl(INADDR_LOOPBACK + offset) },
	};
	const int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

	if (setsockopt(fd, SOL_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof(on)) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		err(1, "socket");
	return fd;
}

int loopback_listen(uint16_t port)
{
	const int fd = bound_socket(0, port);

	if (listen(fd, SOMAXCONN))
		err(1, "listen");
	return fd;
}

struct pair loopback_connect(int listener, uint32_t source)
{
	struct pair pair = { .client = bound_socket(source, 0) };
	struct sockaddr address;
	socklen_t size = sizeof(address);

	if (getsockname(listener, &address, &size) ||
	    connect(pair.client, &address, size))
		err(1, "connect");
	pair.server = accept(listener, NULL, NULL);
	if (pair.server < 0)
		err(1, "accept");
	return pair;
}

void loopback_sysctl(const char *name, const char *value)
{
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/sys/%s", name);
	file = fopen(path, "w");
	if (!file || fputs(value, file) < 0 || fclose(file))
		err(1, "%s", path);
}

bool loopback_event(struct tidegate_events *events,
		    enum tidegate_event_type type, int timeout_ms,
		    struct tidegate_event *event)
{
	const uint64_t deadline_ns = tg_now_ns() + timeout_ms * TG_NS_PER_MS;
	struct pollfd wait = { tidegate_events_fd(events), POLLIN, 0 };

	for (;;) {
		const int found = tidegate_events_read(events, event);
		const int64_t left_ns = (int64_t)(deadline_ns - tg_now_ns());

		if (found < 0)
			errx(1, "%s", tidegate_error());
		if (found && event->type == type)
			return true;
		if (!found && (left_ns <= 0 ||
			       !poll(&wait, 1, (int)(left_ns / TG_NS_PER_MS))))
			return false;
	}
}

uint64_t loopback_cookie(int fd)
{
	uint64_t cookie;
	socklen_t size = sizeof(cookie);

	if (getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &size))
		err(1, "SO_COOKIE");
	return cookie;
}

int loopback_slowness(void)
{
	struct utsname system;

	return !uname(&system) && strstr(system.release, "-debug") ? 4 : 1;
}
