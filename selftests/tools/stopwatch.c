// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: stopwatch PORT DAEMON [ARGUMENT]...
 *
 * Starts a daemon, and prints four times in microseconds: until /readyz says
 * yes; until app has its first answer from the service t.one; the longest that a
 * later call takes before the daemon's pools are filled; and what admin's first
 * call of t.cold takes meanwhile, which hashes a password and maps much memory.
 */
#include <arpa/inet.h>
#include <err.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"

#define READY "GET /readyz HTTP/1.0\r\n\r\n"
#define CALL(service, login)                                                   \
	"POST /services/t/" service " HTTP/1.0\r\nAuthorization: Basic " login \
	"\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"
#define WARM_CALL CALL("one", "YXBwOnNlY3JldA==")
#define COLD_CALL CALL("cold", "YWRtaW46c2VjcmV0")
/* From when the daemon is ready; by then it has begun to fill. */
#define COLD_AFTER_NS (320 * TG_NS_PER_MS)
#define PAUSE_US 200
/* The pools count as filled once the daemon has stopped growing for this long. */
#define STEADY_NS TG_NS_PER_S
#define GROWTH_PAGES 512

static bool is_answered(const struct sockaddr_in *address, const char *request)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	char reply[4096] = "";
	const bool good = !connect(fd, address, sizeof(*address)) &&
			  send(fd, request, strlen(request), MSG_NOSIGNAL) >
				  0 &&
			  recv(fd, reply, sizeof(reply) - 1, MSG_WAITALL) > 0 &&
			  strncmp(reply + strlen("HTTP/1.1 "), "200", 3) == 0;

	close(fd);
	return good;
}

static long resident_pages(pid_t pid)
{
	char path[64], text[128] = "";
	const char *second;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/statm", pid);
	file = fopen(path, "re");
	if (!file || !fgets(text, sizeof(text), file))
		err(1, "%s", path);
	fclose(file);
	second = strchr(text, ' ');
	return second ? strtol(second, NULL, 10) : 0;
}

/* Returns how long it took, or 0 if it failed. */
static uint64_t time_call(const struct sockaddr_in *address,
			  const char *request)
{
	const uint64_t start_ns = tg_now_ns();

	return is_answered(address, request) ? tg_now_ns() - start_ns : 0;
}

struct calls {
	uint64_t longest_ns; /* of the warm ones */
	uint64_t cold_ns;
};

/* Returns false if a call failed. */
static bool call_until_steady(const struct sockaddr_in *address, pid_t pid,
			      uint64_t cold_at_ns, struct calls *calls)
{
	uint64_t grown_ns = tg_now_ns(), now_ns;
	long pages = 0;

	while ((now_ns = tg_now_ns()) < grown_ns + STEADY_NS) {
		const bool cold = !calls->cold_ns && now_ns >= cold_at_ns;
		const uint64_t ns = time_call(address,
					      cold ? COLD_CALL : WARM_CALL);

		if (!ns)
			return false;
		if (cold)
			calls->cold_ns = ns;
		else
			calls->longest_ns = TG_MAX(calls->longest_ns, ns);
		if (resident_pages(pid) >= pages + GROWTH_PAGES) {
			pages = resident_pages(pid);
			grown_ns = now_ns;
		}
		usleep(PAUSE_US);
	}
	return true;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	const uint64_t start_ns = tg_now_ns();
	uint64_t ready_ns, answer_ns;
	struct calls calls = { 0 };
	bool answered;
	pid_t pid;

	if (argc < 3)
		errx(2, "usage: stopwatch PORT DAEMON [ARGUMENT]...");
	address.sin_port = htons(strtol(argv[1], NULL, 10));
	if (posix_spawnp(&pid, argv[2], NULL, NULL, argv + 2, environ))
		errx(1, "cannot start %s", argv[2]);
	while (!is_answered(&address, READY)) {
		if (waitpid(pid, NULL, WNOHANG))
			errx(1, "%s has ended", argv[2]);
		usleep(PAUSE_US);
	}
	ready_ns = tg_now_ns() - start_ns;
	answered = is_answered(&address, WARM_CALL);
	answer_ns = tg_now_ns() - start_ns;
	answered = answered &&
		   call_until_steady(&address, pid,
				     start_ns + ready_ns + COLD_AFTER_NS,
				     &calls);
	kill(pid, SIGTERM);
	waitpid(pid, NULL, 0);
	if (!answered)
		errx(1, "a call has failed");
	printf("%ju %ju %ju %ju\n", (uintmax_t)(ready_ns / TG_NS_PER_US),
	       (uintmax_t)(answer_ns / TG_NS_PER_US),
	       (uintmax_t)(calls.longest_ns / TG_NS_PER_US),
	       (uintmax_t)(calls.cold_ns / TG_NS_PER_US));
	return 0;
}
