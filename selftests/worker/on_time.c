// SPDX-License-Identifier: GPL-2.0-only
/* Idle connections end on time, whatever the other programs of the host do. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <linux/userfaultfd.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "lib/loopback.h"

#define PORT 2000
#define RETENTION "1s"
#define LATEST_MS 2000

FIXTURE(lo)
{
	struct tidegate *tg;
	int listener;
};

FIXTURE_SETUP(lo)
{
	self->tg = loopback_enter();
	self->listener = loopback_listen(PORT);
	loopback_class(self->tg, "app", "retention", RETENTION, "on-expiry",
		       "close", NULL);
	ASSERT_EQ(0, tidegate_tag_port(self->tg, PORT, "app"));
}

FIXTURE_TEARDOWN(lo)
{
	tidegate_close(self->tg);
}

static struct pair answered(struct __test_metadata *_metadata, int listener)
{
	const struct pair pair = loopback_connect(listener, 0);
	char byte;

	ASSERT_EQ(1, write(pair.server, "!", 1));
	ASSERT_EQ(1, read(pair.client, &byte, 1));
	return pair;
}

static bool ends_within(struct pair pair, int timeout_ms)
{
	struct pollfd wait = { pair.client, POLLRDHUP, 0 };

	return poll(&wait, 1, timeout_ms) == 1;
}

static int ignore(const struct tidegate_conn *conn, void *context)
{
	return 0;
}

/* Each listing empties the worker's inbox, and each new flow then nudges it. */
TEST_F(lo, beside_a_monitor_on_a_busy_host)
{
	const struct pair idle = answered(_metadata, self->listener);
	const uint64_t start_ns = tg_now_ns();
	const int udp = socket(AF_INET, SOCK_DGRAM, 0);
	struct sockaddr_in to = {
		.sin_family = AF_INET,
		.sin_addr = { htonl(INADDR_LOOPBACK) },
	};

	for (uint16_t port = 10000; !ends_within(idle, 5); port++) {
		ASSERT_LT(tg_now_ns() - start_ns, LATEST_MS * TG_NS_PER_MS);
		to.sin_port = htons(port);
		ASSERT_EQ(1, sendto(udp, "?", 1, 0, (struct sockaddr *)&to,
				    sizeof(to)));
		ASSERT_EQ(0, tidegate_conn_list(self->tg, "app", ignore, NULL));
	}
}

/*
 * Starts a process that sends from a page that is slow to come, as one of a
 * file on NFS may be. It has the socket's lock until it is killed.
 */
static pid_t send_slow_page(struct __test_metadata *_metadata, int fd)
{
	struct pollfd fault = { .events = POLLIN };
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register area = { .mode = UFFDIO_REGISTER_MODE_MISSING };
	int ready[2];
	pid_t sender;
	char *page;

	ASSERT_EQ(0, pipe(ready));
	sender = fork();
	if (sender) {
		close(ready[1]);
		ASSERT_EQ(1, read(ready[0], &(char){ 0 }, 1));
		return sender;
	}
	page = mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS,
		    -1, 0);
	area.range = (struct uffdio_range){ (uintptr_t)page, getpagesize() };
	fault.fd = (int)syscall(SYS_userfaultfd, O_NONBLOCK);
	if (ioctl(fault.fd, UFFDIO_API, &api) ||
	    ioctl(fault.fd, UFFDIO_REGISTER, &area))
		_exit(1);
	if (!fork())
		_exit(poll(&fault, 1, LATEST_MS) != 1 ||
		      write(ready[1], "", 1) != 1);
	close(ready[1]);
	_exit(write(fd, page, 1) != 1);
}

TEST_F(lo, beside_a_socket_that_stays_locked)
{
	const struct pair stuck = answered(_metadata, self->listener);
	const pid_t sender = send_slow_page(_metadata, stuck.server);

	EXPECT_FALSE(ends_within(stuck, LATEST_MS));
	EXPECT_TRUE(
		ends_within(answered(_metadata, self->listener), LATEST_MS));
	kill(sender, SIGKILL);
	EXPECT_TRUE(ends_within(stuck, LATEST_MS));
}

TEST_HARNESS_MAIN
