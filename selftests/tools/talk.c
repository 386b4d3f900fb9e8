// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: talk [-u] [-p LOCAL_PORT] [-d DEVICE] [-s PEER] HOST|listen PORT STEP...
 *
 * One end of a connection, which knows nothing of Tidegate. It takes the steps
 * in turn and prints what it finds as "name value" lines. A listener runs them
 * for each connection. -u is UDP, and -s signs segments to PEER with TCP MD5.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/util.h"

/* Data is a ramp of this prime length, so that a misplaced piece shows. */
#define PERIOD 251
#define CHUNK 65536

struct talk {
	int fd;
	bool udp;
	size_t chunk;
	uint64_t sent;
	uint64_t received;
	const char *text; /* what follows the = of this step */
	long number;	  /* the same */
	char ramp[CHUNK + PERIOD];
	char buffer[CHUNK];
};

static long now_ms(void)
{
	return (long)(tg_now_ns() / TG_NS_PER_MS);
}

static void set_option(int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)))
		err(1, "option %d", name);
}

static bool is_readable_by(const struct talk *talk, long deadline_ms)
{
	struct pollfd wait = { talk->fd, POLLIN, 0 };
	const long left_ms = deadline_ms - now_ms();

	return left_ms > 0 && poll(&wait, 1, (int)left_ms) > 0;
}

static size_t send_some(struct talk *talk, size_t most)
{
	const ssize_t size = send(talk->fd, talk->ramp + talk->sent % PERIOD,
				  TG_MIN(most, talk->chunk), 0);

	if (size < 0 && !talk->udp) {
		printf("send_failed %s\n", strerrorname_np(errno));
		exit(1);
	}
	if (!talk->udp)
		talk->sent += size;
	return TG_MAX(size, 0);
}

/* Returns 0 at the end of the stream. */
static ssize_t receive_some(struct talk *talk, size_t most)
{
	const ssize_t size = recv(talk->fd, talk->buffer, TG_MIN(most, CHUNK),
				  0);
	const size_t phase = talk->udp ? 0 : talk->received % PERIOD;

	if (size <= 0)
		return size;
	if (memcmp(talk->buffer, talk->ramp + phase, size) != 0)
		errx(1, "damaged data after byte %" PRIu64, talk->received);
	talk->received += size;
	return size;
}

static size_t must_receive(struct talk *talk, size_t most)
{
	const ssize_t size = receive_some(talk, most);

	if (size <= 0)
		errx(1, "the connection ended after byte %" PRIu64,
		     talk->received);
	return size;
}

static void step_send(struct talk *talk)
{
	for (size_t left = talk->number; left;)
		left -= send_some(talk, left);
}

static void step_recv(struct talk *talk)
{
	for (size_t left = talk->number; left;)
		left -= must_receive(talk, left);
}

static void step_say(struct talk *talk)
{
	if (send(talk->fd, talk->text, strlen(talk->text), 0) < 0)
		err(1, "say");
}

static void step_hear(struct talk *talk)
{
	if (recv(talk->fd, talk->buffer, talk->number, MSG_WAITALL) !=
	    talk->number)
		errx(1, "heard too little");
}

static void step_flood(struct talk *talk)
{
	for (;;)
		send_some(talk, CHUNK);
}

/* As flood, but from each processor in turn, whenever the peer asks. */
static void step_hop(struct talk *talk)
{
	for (int turn = 0; receive_some(talk, 1) > 0; turn++) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(turn % 2, &cpus);
		if (sched_setaffinity(0, sizeof(cpus), &cpus))
			err(1, "hop");
		step_send(talk);
	}
}

static void step_skip(struct talk *talk)
{
	const long deadline_ms = now_ms() + talk->number;

	while (is_readable_by(talk, deadline_ms))
		must_receive(talk, CHUNK);
}

static void step_measure(struct talk *talk)
{
	const uint64_t before = talk->received;
	const long start_ms = now_ms();

	step_skip(talk);
	printf("received %" PRIu64 "\nelapsed %ld\n", talk->received - before,
	       now_ms() - start_ms);
}

/* Reads until the end or the deadline, and says which came, and when. */
static void step_end(struct talk *talk)
{
	const long start_ms = now_ms();
	const char *how = "open";

	while (is_readable_by(talk, start_ms + talk->number)) {
		const ssize_t size = receive_some(talk, CHUNK);

		if (size <= 0) {
			how = size ? "reset" : "fin";
			break;
		}
	}
	printf("total %" PRIu64 "\nafter %ld\nend %s\n", talk->received,
	       now_ms() - start_ms, how);
}

static int compare_longs(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) -
	       (*(const long *)a < *(const long *)b);
}

/* Sends a byte and reads a chunk, so many times; prints the median in us. */
static void step_ask(struct talk *talk)
{
	long *times = tg_zalloc(talk->number * sizeof(*times));
	const long start_ms = now_ms();

	for (long i = 0; i < talk->number; i++) {
		const uint64_t start_ns = tg_now_ns();

		send_some(talk, 1);
		for (size_t left = talk->chunk; left;)
			left -= must_receive(talk, left);
		times[i] = (long)((tg_now_ns() - start_ns) / TG_NS_PER_US);
	}
	qsort(times, talk->number, sizeof(*times), compare_longs);
	printf("median %ld\nelapsed %ld\n", times[talk->number / 2],
	       now_ms() - start_ms);
	free(times);
}

static void step_answer(struct talk *talk)
{
	while (receive_some(talk, 1) > 0)
		step_send(talk);
}

static void step_sleep(struct talk *talk)
{
	poll(NULL, 0, (int)talk->number);
}

static void step_await(struct talk *talk)
{
	while (access(talk->text, F_OK))
		poll(NULL, 0, 20);
}

static void step_print(struct talk *talk)
{
	printf("%s yes\n", talk->text);
}

static void step_chunk(struct talk *talk)
{
	talk->chunk = TG_MIN(talk->number, CHUNK);
}

static void step_keepalive(struct talk *talk)
{
	set_option(talk->fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(talk->fd, SOL_TCP, TCP_KEEPIDLE, 1);
	set_option(talk->fd, SOL_TCP, TCP_KEEPINTVL, 1);
}

static void step_mark(struct talk *talk)
{
	set_option(talk->fd, SOL_SOCKET, SO_MARK, (int)talk->number);
	set_option(talk->fd, SOL_SOCKET, SO_PRIORITY, (int)talk->number);
}

/* Has the socket close with a reset, which leaves its port free at once. */
static void step_abrupt(struct talk *talk)
{
	const struct linger linger = { 1, 0 };

	setsockopt(talk->fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
}

static pid_t fork_follower(void)
{
	const pid_t child = fork();

	if (child < 0)
		err(1, "fork");
	if (!child)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

static void step_also_flood(struct talk *talk)
{
	if (!fork_follower())
		step_flood(talk);
}

static const struct {
	const char *name;
	void (*take)(struct talk *talk);
} steps[] = {
	{ "abrupt", step_abrupt },
	{ "also-flood", step_also_flood },
	{ "answer", step_answer },
	{ "ask", step_ask },
	{ "await", step_await },
	{ "chunk", step_chunk },
	{ "end", step_end },
	{ "flood", step_flood },
	{ "hear", step_hear },
	{ "hop", step_hop },
	{ "keepalive", step_keepalive },
	{ "mark", step_mark },
	{ "measure", step_measure },
	{ "print", step_print },
	{ "recv", step_recv },
	{ "say", step_say },
	{ "send", step_send },
	{ "skip", step_skip },
	{ "sleep", step_sleep },
};

static void take_steps(struct talk *talk, char **script)
{
	for (; *script; script++) {
		size_t i = 0;
		char *value = *script;
		const char *name = strsep(&value, "=");

		while (strcmp(steps[i].name, name) != 0)
			if (++i == TG_ARRAY_SIZE(steps))
				errx(2, "unknown step %s", name);
		talk->text = value ? value : "";
		talk->number = strtol(talk->text, NULL, 10);
		steps[i].take(talk);
	}
	exit(0);
}

/* Every socket is IPv6 but one that connects to an IPv4 address. */
static struct addrinfo *resolve(const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct addrinfo *address;

	if (getaddrinfo(host, port, &hints, &address))
		errx(2, "bad address %s %s", host, port);
	return address;
}

static void sign(int fd, const char *peer)
{
	struct tcp_md5sig key = { .tcpm_keylen = 4, .tcpm_key = "test" };
	struct addrinfo *address = resolve(peer, "0");

	memcpy(&key.tcpm_addr, address->ai_addr, address->ai_addrlen);
	if (setsockopt(fd, SOL_TCP, TCP_MD5SIG, &key, sizeof(key)))
		err(1, "TCP_MD5SIG");
	freeaddrinfo(address);
}

static void bind_port(int fd, int family, const char *port)
{
	struct addrinfo *any = resolve(family == AF_INET ? "0.0.0.0" : "::",
				       port);

	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (bind(fd, any->ai_addr, any->ai_addrlen))
		err(1, "bind");
	freeaddrinfo(any);
}

/* Returns in a new process for each connection. */
static int serve(int listener)
{
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		const int fd = accept(listener, NULL, NULL);

		if (fd < 0)
			continue;
		if (!fork_follower()) {
			close(listener);
			return fd;
		}
		close(fd);
	}
}

int main(int argc, char **argv)
{
	const char *port = NULL, *device = "", *signed_peer = NULL;
	static struct talk talk = { .chunk = CHUNK };
	struct addrinfo *address;
	bool listens;
	int option;

	while ((option = getopt(argc, argv, "up:d:s:")) > 0) {
		talk.udp |= option == 'u';
		port = option == 'p' ? optarg : port;
		device = option == 'd' ? optarg : device;
		signed_peer = option == 's' ? optarg : signed_peer;
	}
	if (argc - optind < 2)
		errx(2, "usage: talk [OPTION]... HOST|listen PORT STEP...");
	setlinebuf(stdout);
	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < sizeof(talk.ramp); i++)
		talk.ramp[i] = (char)(i % PERIOD);

	listens = strcmp(argv[optind], "listen") == 0;
	address = resolve(listens ? "::" : argv[optind], argv[optind + 1]);
	talk.fd = socket(address->ai_family,
			 talk.udp ? SOCK_DGRAM : SOCK_STREAM, 0);
	if (setsockopt(talk.fd, SOL_SOCKET, SO_BINDTODEVICE, device,
		       strlen(device)))
		err(1, "socket");
	if (signed_peer)
		sign(talk.fd, signed_peer);
	if (listens || port)
		bind_port(talk.fd, address->ai_family,
			  listens ? argv[optind + 1] : port);
	if (listens ? !talk.udp && listen(talk.fd, SOMAXCONN) :
		      connect(talk.fd, address->ai_addr, address->ai_addrlen))
		err(1, "%s", argv[optind]);
	freeaddrinfo(address);

	puts("ready yes");
	if (listens && !talk.udp)
		talk.fd = serve(talk.fd);
	take_steps(&talk, argv + optind + 2);
}
