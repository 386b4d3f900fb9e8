// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "lib/wire.h"

int wire_dial(long port)
{
	const struct sockaddr_in address = { AF_INET,
					     htons(port),
					     { htonl(INADDR_LOOPBACK) } };
	const struct timeval patience = { .tv_sec = 60 };
	const int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

	if (fd < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience,
		       sizeof(patience)) ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)))
		err(1, "cannot connect to port %ld", port);
	return fd;
}

void wire_send(int fd, struct tg_str bytes)
{
	if (send(fd, bytes.data, bytes.len, MSG_NOSIGNAL) != (ssize_t)bytes.len)
		err(1, "cannot send");
}

void wire_await(int fd, const char *text)
{
	const size_t len = strlen(text);
	char seen[65536];
	size_t kept = 0;

	for (;;) {
		const ssize_t got = recv(fd, seen + kept, sizeof(seen) - kept,
					 MSG_PEEK);
		const char *found;
		size_t end;

		if (got <= 0)
			errx(1, "waited in vain for %s, after: %.*s", text,
			     (int)kept, seen);
		found = memmem(seen, kept + got, text, len);
		end = found ? (size_t)(found - seen) + len : kept + got;
		if (recv(fd, seen + kept, end - kept, 0) < 0)
			err(1, "cannot receive");
		if (found)
			return;
		kept = TG_MIN(end, 256);
		memmove(seen, seen + end - kept, kept);
	}
}

int wire_join(long port, const char *login)
{
	const int fd = wire_dial(port);
	struct tg_buf line = { 0 };

	tg_buf_add(&line, TG_STR("CONNECT {"));
	tg_json_bool(&line, "verbose", false);
	tg_json_bool(&line, "pedantic", false);
	if (login) {
		struct tg_str password = tg_str(login);

		tg_json_str(&line, "user", tg_str_cut(&password, ':'));
		tg_json_str(&line, "pass", password);
	}
	tg_buf_add(&line, TG_STR("}\r\n"));
	wire_send(fd, tg_buf_str(&line));
	tg_buf_free(&line);
	wire_sync(fd);
	return fd;
}

void wire_sync(int fd)
{
	wire_send(fd, TG_STR("PING\r\n"));
	wire_await(fd, "PONG\r\n");
}
