// SPDX-License-Identifier: GPL-2.0-only
/* Measurements and checks of a NATS server that a shell cannot make. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/wire.h"

#define ROUND_TRIPS 10000
#define RANDOM_SPLITS 50

static const char usage[] =
	"usage: busprobe COMMAND PORT, as $BUS_LOGIN (USER:PASSWORD) if that is set\n"
	"  latency PORT         prints the median and 99th percentile of requests, in ns\n"
	"  idle PORT PID COUNT  prints the bytes of PID's memory that an idle client takes\n"
	"  whole PORT           sends standard input, and prints all that follows INFO\n"
	"  split PORT           the same, if every way to split the input agrees";

static void expect(int fd, struct tg_str bytes)
{
	char got[256];
	ssize_t len = recv(fd, got, bytes.len, MSG_WAITALL);

	/* nats-server pings a new client after two seconds. */
	if (len >= 6 && memcmp(got, "PING\r\n", 6) == 0) {
		memmove(got, got + 6, len - 6);
		len += recv(fd, got + len - 6, 6, MSG_WAITALL) - 6;
	}
	if (len != (ssize_t)bytes.len ||
	    memcmp(got, bytes.data, bytes.len) != 0)
		errx(1, "did not receive %.*s", TG_STR_ARG(bytes));
}

static int compare(const void *a, const void *b)
{
	const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

static int listener(long port, const char *subject)
{
	const int fd = wire_join(port, getenv("BUS_LOGIN"));

	dprintf(fd, "SUB %s 1\r\n", subject);
	wire_sync(fd);
	return fd;
}

static void latency(long port)
{
	const int asker = listener(port, "r"), server = listener(port, "q");
	static uint64_t times[ROUND_TRIPS];

	for (int i = 0; i < ROUND_TRIPS; i++) {
		const uint64_t start_ns = tg_now_ns();

		wire_send(asker, TG_STR("PUB q r 4\r\nping\r\n"));
		expect(server, TG_STR("MSG q 1 r 4\r\nping\r\n"));
		wire_send(server, TG_STR("PUB r 4\r\npong\r\n"));
		expect(asker, TG_STR("MSG r 1 4\r\npong\r\n"));
		times[i] = tg_now_ns() - start_ns;
	}
	qsort(times, ROUND_TRIPS, sizeof(*times), compare);
	printf("%ju %ju\n", (uintmax_t)times[ROUND_TRIPS / 2],
	       (uintmax_t)times[ROUND_TRIPS * 99 / 100]);
}

static long resident(const char *pid)
{
	char text[256];
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%s/smaps_rollup", pid);
	file = fopen(text, "re");
	while (file && fgets(text, sizeof(text), file)) {
		if (strncmp(text, "Rss:", 4) == 0) {
			fclose(file);
			return strtol(text + 4, NULL, 10) * 1024;
		}
	}
	err(1, "cannot read the memory of process %s", pid);
}

/* Each has a subject of its own, in the shape that clients give an inbox. */
static void idle(long port, const char *pid, long count)
{
	struct rlimit files;
	char subject[64];
	long before;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	listener(port, "first");
	before = resident(pid);
	for (long i = 0; i < count; i++) {
		snprintf(subject, sizeof(subject), "_INBOX.%022ld.*", i);
		listener(port, subject);
	}
	printf("%ld\n", (resident(pid) - before) / count);
}

/*
 * Sends the script in pieces: one of size first, then others of 1 to most
 * bytes. A PONG on pacer shows that the server has read the piece before.
 */
static void converse(long port, int pacer, struct tg_str script, size_t first,
		     size_t most, struct tg_buf *answer)
{
	const int fd = wire_dial(port);
	char bytes[4096];
	ssize_t len;

	wire_await(fd, "\r\n");
	for (size_t size = first; script.len; size = 1 + random() % most) {
		size = TG_MIN(size, script.len);
		send(fd, script.data, size, MSG_NOSIGNAL);
		script = (struct tg_str){ script.data + size,
					  script.len - size };
		if (script.len)
			wire_sync(pacer);
	}
	answer->len = 0;
	while ((len = recv(fd, bytes, sizeof(bytes), 0)) > 0)
		tg_buf_add(answer, (struct tg_str){ bytes, len });
	close(fd);
}

static void try_splits(long port, struct tg_str script, struct tg_str expected)
{
	const int pacer = wire_join(port, getenv("BUS_LOGIN"));
	struct tg_buf answer = { 0 };

	srandom(1);
	for (size_t i = 1; i <= script.len + RANDOM_SPLITS; i++) {
		/* In two at each byte; then byte by byte, and ever coarser. */
		if (i < script.len)
			converse(port, pacer, script, i, RAND_MAX, &answer);
		else
			converse(port, pacer, script, 1, 1 + i - script.len,
				 &answer);
		if (!tg_str_equal(tg_buf_str(&answer), expected))
			errx(1, "split %zu gave: %s", i, tg_buf_cstr(&answer));
	}
	tg_buf_free(&answer);
}

/* The script has to make the server close the connection. */
static void transcribe(long port, bool split)
{
	static char bytes[1 << 20];
	const struct tg_str script = { bytes,
				       fread(bytes, 1, sizeof(bytes), stdin) };
	struct tg_buf answer = { 0 };

	converse(port, -1, script, script.len, 1, &answer);
	if (split)
		try_splits(port, script, tg_buf_str(&answer));
	fwrite(tg_buf_cstr(&answer), 1, answer.len, stdout);
	tg_buf_free(&answer);
}

int main(int argc, char **argv)
{
	const long port = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	const char *command = port ? argv[1] : "";

	if (strcmp(command, "latency") == 0)
		latency(port);
	else if (strcmp(command, "idle") == 0 && argc == 5)
		idle(port, argv[3], strtol(argv[4], NULL, 10));
	else if (strcmp(command, "whole") == 0 || strcmp(command, "split") == 0)
		transcribe(port, command[0] == 's');
	else
		errx(2, "%s", usage);
	return 0;
}
