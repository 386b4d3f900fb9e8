// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: spray udp|syn ADDRESS PORT COUNT [REPEATS]
 *
 * Starts many flows to an IPv4 address. udp sends REPEATS datagrams from PORT
 * to each of COUNT ports, and syn begins COUNT connections to PORT and abandons
 * them.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_PORT 10000

static void spray_udp(struct sockaddr_in to, long count, long repeats)
{
	const struct sockaddr_in from = { AF_INET, to.sin_port, { 0 }, { 0 } };
	const int fd = socket(AF_INET, SOCK_DGRAM, 0), room = 256 << 20;
	static const char payload[1000];

	if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room)) ||
	    bind(fd, (const struct sockaddr *)&from, sizeof(from)))
		err(1, "socket");
	for (long i = 0; i < count * repeats; i++) {
		to.sin_port = htons(FIRST_PORT + i % count);
		sendto(fd, payload, sizeof(payload), 0, (struct sockaddr *)&to,
		       sizeof(to));
	}
}

static void spray_syn(struct sockaddr_in to, long count)
{
	for (long i = 0; i < count; i++) {
		const struct sockaddr_in from = {
			.sin_family = AF_INET,
			.sin_port = htons(FIRST_PORT + i),
		};
		const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

		if (bind(fd, (const struct sockaddr *)&from, sizeof(from)))
			err(1, "bind");
		if (!connect(fd, (struct sockaddr *)&to, sizeof(to)))
			errx(1, "a handshake was completed");
		close(fd);
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_in to = { .sin_family = AF_INET };
	long count;

	if (argc < 5 || inet_pton(AF_INET, argv[2], &to.sin_addr) != 1)
		errx(2, "usage: spray udp|syn ADDRESS PORT COUNT [REPEATS]");
	to.sin_port = htons(strtol(argv[3], NULL, 10));
	count = strtol(argv[4], NULL, 10);
	if (strcmp(argv[1], "udp") == 0)
		spray_udp(to, count, argc > 5 ? strtol(argv[5], NULL, 10) : 1);
	else
		spray_syn(to, count);
	return 0;
}
