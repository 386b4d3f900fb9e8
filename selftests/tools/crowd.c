// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: crowd PORT COUNT REQUEST
 *
 * Opens COUNT connections to 127.0.0.1 and prints "open". After a line on
 * standard input, it sends REQUEST on each, requires 200, and prints "answered".
 * It holds them until the input ends.
 */
#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/str.h"

/* One address has too few ports, and is slow to find its last ones. */
#define PER_ADDRESS 5000
#define AT_ONCE 100

static int open_one(uint16_t port, long index)
{
	const struct sockaddr_in server = { AF_INET,
					    htons(port),
					    { htonl(INADDR_LOOPBACK) } };
	const struct sockaddr_in own = {
		AF_INET, 0, { htonl(INADDR_LOOPBACK + 1 + index / PER_ADDRESS) }
	};
	const int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

	if (fd < 0 ||
	    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on,
		       sizeof(on)) ||
	    bind(fd, (const struct sockaddr *)&own, sizeof(own)) ||
	    connect(fd, (const struct sockaddr *)&server, sizeof(server)))
		err(1, "connection %ld", index);
	return fd;
}

static void ask(const int *fds, long count, struct tg_str request)
{
	for (long i = 0; i < count; i++)
		if (write(fds[i], request.data, request.len) < 0)
			err(1, "send");
	for (long i = 0; i < count; i++) {
		char reply[1024] = "";

		if (read(fds[i], reply, sizeof(reply) - 1) < 0 ||
		    strncmp(reply, "HTTP/1.1 200 ", 13) != 0)
			errx(1, "the server replied: %s", reply);
	}
}

static void say_and_wait(const char *word)
{
	int c;

	puts(word);
	fflush(stdout);
	do
		c = getchar();
	while (c != '\n' && c != EOF);
}

int main(int argc, char **argv)
{
	long count;
	int *fds;

	if (argc != 4)
		errx(2, "usage: crowd PORT COUNT REQUEST");
	count = strtol(argv[2], NULL, 10);
	fds = tg_zalloc(count * sizeof(*fds));
	for (long i = 0; i < count; i++)
		fds[i] = open_one(strtoul(argv[1], NULL, 10), i);
	say_and_wait("open");
	for (long i = 0; i < count; i += AT_ONCE)
		ask(fds + i, TG_MIN(AT_ONCE, count - i), tg_str(argv[3]));
	say_and_wait("answered");
	free(fds);
	return 0;
}
