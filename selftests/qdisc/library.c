// SPDX-License-Identifier: GPL-2.0-only
/* libtidegate as a server uses it: claims, events, and its own sockets. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "lib/loopback.h"

#define PORT 2000
#define OWNER 1234

FIXTURE(lo)
{
	struct tidegate *tg;
	struct tidegate_events *events;
	int listener;
	int patience_ms;
};

FIXTURE_SETUP(lo)
{
	self->tg = loopback_enter();
	self->listener = loopback_listen(PORT);
	self->patience_ms = 3000 * loopback_slowness();
	ASSERT_EQ(0, tidegate_events_open(&self->events));
	ASSERT_EQ(0, tidegate_events_claim(self->events, "app", OWNER));
	ASSERT_EQ(0, tidegate_tag_port(self->tg, PORT, "app"));
}

FIXTURE_TEARDOWN(lo)
{
	tidegate_events_close(self->events);
	tidegate_close(self->tg);
}

static int keep_last(const struct tidegate_conn *conn, void *last)
{
	*(struct tidegate_conn *)last = *conn;
	return 0;
}

static struct tidegate_conn last_of(struct tidegate *tg, const char *class_name)
{
	struct tidegate_conn conn = { 0 };

	tidegate_conn_list(tg, class_name, keep_last, &conn);
	return conn;
}

static struct tidegate_settings only(enum tidegate_setting setting,
				     uint64_t value)
{
	struct tidegate_settings settings = { 0 };

	tidegate_settings_put(&settings, setting, value);
	return settings;
}

TEST_F(lo, attach_is_known_and_repeatable)
{
	EXPECT_EQ(1, tidegate_is_attached(self->tg, "lo"));
	EXPECT_EQ(0, tidegate_attach(self->tg, "lo", 0));
	EXPECT_EQ(0, tidegate_detach(self->tg, "lo"));
	EXPECT_EQ(0, tidegate_is_attached(self->tg, "lo"));
	EXPECT_EQ(-ENODEV, tidegate_is_attached(self->tg, "nosuch"));
}

TEST_F_TIMEOUT(lo, the_most_rules_load, 300)
{
	struct tidegate_rule rule = { .class_name = "client" };

	ASSERT_EQ(0, tidegate_detach(self->tg, "lo"));
	ASSERT_EQ(0, tidegate_rule_parse(&rule, "port", "1-3000"));
	ASSERT_EQ(0, tidegate_rule_parse(&rule, "peer", "10.0.0.0/8"));
	ASSERT_EQ(0, tidegate_rule_parse(&rule, "payload", "http"));
	ASSERT_EQ(0, tidegate_rule_parse(&rule, "cgroup", "/"));
	while (++rule.match.peer_port < TIDEGATE_MAX_RULES - 1)
		ASSERT_EQ(0, tidegate_tag_add(self->tg, &rule, 0));
	ASSERT_EQ(0, tidegate_tag_port(self->tg, PORT + 1, "group"));
	EXPECT_EQ(-ENOSPC, tidegate_tag_add(self->tg, &rule, 0));

	ASSERT_EQ(0, tidegate_attach(self->tg, "lo", 0));
	loopback_connect(loopback_listen(PORT + 1), 0);
	EXPECT_NE(0, last_of(self->tg, "group").id);
}

TEST_F(lo, defaults_replace_settings_and_keep_the_owner)
{
	const struct tidegate_settings rate = only(TIDEGATE_SET_RATE, 5);
	struct tidegate_class class;

	loopback_class(self->tg, "app", "retention", "9s", NULL);
	ASSERT_EQ(0, tidegate_class_set(self->tg, "app", &rate,
					TIDEGATE_DEFAULTS));
	ASSERT_EQ(0, tidegate_class_get(self->tg, "app", &class));
	EXPECT_EQ(5, class.settings.value[TIDEGATE_SET_RATE]);
	EXPECT_EQ(0, class.settings.value[TIDEGATE_SET_RETENTION]);
	EXPECT_EQ(OWNER, class.settings.value[TIDEGATE_SET_OWNER]);
}

TEST_F(lo, a_claim_lasts_as_long_as_its_process)
{
	struct tidegate_events *its;
	struct tidegate_class class;
	int ready[2];
	pid_t holder;
	char byte;

	ASSERT_EQ(0, pipe(ready));
	holder = fork();
	if (!holder) {
		if (!tidegate_events_open(&its) &&
		    !tidegate_events_claim(its, "rest", OWNER) &&
		    !setuid(OWNER) && write(ready[1], "", 1) == 1)
			pause();
		_exit(1);
	}
	close(ready[1]);
	ASSERT_EQ(1, read(ready[0], &byte, 1));

	EXPECT_EQ(-EBUSY, tidegate_events_claim(self->events, "rest", 0));
	EXPECT_NE(NULL, strstr(tidegate_error(), "in use by process"));
	EXPECT_EQ(0, tidegate_class_get(self->tg, "rest", &class));
	EXPECT_EQ(holder, class.claimed_by);
	EXPECT_EQ(OWNER, class.settings.value[TIDEGATE_SET_OWNER]);

	kill(holder, SIGKILL);
	waitpid(holder, NULL, 0);
	EXPECT_EQ(0, tidegate_events_claim(self->events, "rest", 0));
}

TEST_F(lo, an_owner_hears_of_silent_asking_and_answered_connections)
{
	struct tidegate_event event;
	struct pair pairs[3];
	unsigned int seen = 0;
	char byte;

	ASSERT_EQ(0, setuid(OWNER));
	loopback_class(self->tg, "app", "retention", "500ms", NULL);
	for (int i = 0; i < 3; i++) {
		pairs[i] = loopback_connect(self->listener, 0);
		ASSERT_TRUE(i < 1 || (write(pairs[i].client, "?", 1) == 1 &&
				      read(pairs[i].server, &byte, 1) == 1));
		ASSERT_TRUE(i < 2 || write(pairs[i].server, "!", 1) == 1);
	}
	while (seen != 7) {
		int i = 0;

		ASSERT_TRUE(loopback_event(self->events, TIDEGATE_EVENT_EXPIRED,
					   self->patience_ms, &event));
		while (i < 2 && loopback_cookie(pairs[i].server) !=
					event.conn.info.cookie)
			i++;
		ASSERT_EQ(loopback_cookie(pairs[i].server),
			  event.conn.info.cookie);
		EXPECT_EQ(i == 2,
			  !!(event.conn.info.flags & TIDEGATE_CONN_F_ANSWERED));
		EXPECT_GE(event.conn.info.idle_ms, 500);
		seen |= 1 << i;
	}
}

TEST_F(lo, an_owner_hears_of_changes_to_its_class)
{
	struct tidegate_event event;

	EXPECT_FALSE(
		loopback_event(self->events, TIDEGATE_EVENT_LOST, 0, &event));
	loopback_class(self->tg, "rest", "rate", "1", NULL);
	EXPECT_EQ(0, tidegate_events_read(self->events, &event));

	loopback_class(self->tg, "app", "rate", "1", NULL);
	ASSERT_EQ(1, tidegate_events_read(self->events, &event));
	EXPECT_EQ(TIDEGATE_EVENT_CLASS_CHANGED, event.type);

	ASSERT_EQ(0, tidegate_tag_delete(self->tg, 1));
	ASSERT_EQ(0, tidegate_class_delete(self->tg, "app"));
	ASSERT_EQ(1, tidegate_events_read(self->events, &event));
	EXPECT_EQ(TIDEGATE_EVENT_CLASS_DELETED, event.type);
	EXPECT_STREQ("app", event.conn.class_name);
}

/* Fills the listener's socket, so that the next events are lost. */
static void deafen(FIXTURE_DATA(lo) * self)
{
	const int least = 0;

	setsockopt(tidegate_events_fd(self->events), SOL_SOCKET, SO_RCVBUF,
		   &least, sizeof(least));
	for (int i = 0; i < 20; i++)
		loopback_class(self->tg, "app", "rate", i % 2 ? "1" : "2",
			       NULL);
}

TEST_F(lo, an_owner_hears_of_a_detach_even_after_a_loss)
{
	const enum tidegate_event_type detached = TIDEGATE_EVENT_DETACHED;
	struct tidegate_event event;

	deafen(self);
	EXPECT_FALSE(loopback_event(self->events, detached, 0, &event));
	deafen(self);
	ASSERT_EQ(0, tidegate_detach(self->tg, "lo"));
	ASSERT_TRUE(loopback_event(self->events, detached, 0, &event));
	EXPECT_STREQ("", event.device);
	EXPECT_FALSE(loopback_event(self->events, detached, 0, &event));

	ASSERT_EQ(0, tidegate_attach(self->tg, "lo", 0));
	ASSERT_EQ(0, tidegate_detach(self->tg, "lo"));
	ASSERT_TRUE(loopback_event(self->events, detached, 0, &event));
	EXPECT_STREQ("lo", event.device);
	EXPECT_EQ(1, event.ifindex);
}

static void reload_module(struct __test_metadata *_metadata)
{
	const char *path = getenv("TIDEGATE_MODULE");
	int tries = 300, fd;

	ASSERT_NE(NULL, path);
	/* The namespaces of earlier cases take a while to go. */
	while (syscall(SYS_delete_module, "sch_tidegate", O_NONBLOCK)) {
		ASSERT_GT(--tries, 0);
		usleep(100000);
	}
	fd = open(path, O_RDONLY);
	ASSERT_EQ(0, syscall(SYS_finit_module, fd, "", 0));
	close(fd);
}

TEST_F_TIMEOUT(lo, listeners_hear_of_rmmod_even_after_a_loss, 120)
{
	struct tidegate_events *listeners[2] = { self->events };
	struct tidegate_event event;

	ASSERT_EQ(0, tidegate_events_open(&listeners[1]));
	ASSERT_EQ(0, tidegate_events_subscribe(listeners[1], "rest"));
	ASSERT_EQ(0, tidegate_events_read(listeners[1], &event));
	deafen(self);
	ASSERT_EQ(0, tidegate_detach(self->tg, "lo"));
	reload_module(_metadata);

	for (int i = 0; i < 2; i++) {
		struct pollfd wait = { tidegate_events_fd(listeners[i]),
				       POLLIN };

		EXPECT_EQ(1, poll(&wait, 1, 0));
		EXPECT_TRUE(loopback_event(listeners[i],
					   TIDEGATE_EVENT_UNLOADED, 0, &event));
		EXPECT_EQ(0, tidegate_events_read(listeners[i], &event));
		EXPECT_EQ(0, poll(&wait, 1, 0));
	}
	EXPECT_EQ(-ESHUTDOWN, tidegate_class_delete(self->tg, "app"));
	tidegate_events_close(listeners[1]);
}

TEST_F(lo, an_owner_manages_its_own_and_nothing_else)
{
	const struct tidegate_settings rate = only(TIDEGATE_SET_RATE, 777);
	const struct tidegate_settings owner = only(TIDEGATE_SET_OWNER, 0);
	const struct pair pair = loopback_connect(loopback_listen(PORT + 1), 0);
	struct tidegate *tg = self->tg;

	ASSERT_EQ(0, setuid(OWNER));
	EXPECT_EQ(0, last_of(tg, NULL).id);
	EXPECT_EQ(-EPERM, tidegate_socket_set(tg, pair.server, &rate));
	EXPECT_EQ(-EPERM, tidegate_socket_enrol(tg, pair.server, "rest"));
	EXPECT_EQ(-ENOTCONN, tidegate_socket_enrol(tg, self->listener, "app"));
	EXPECT_EQ(-EBADF, tidegate_socket_enrol(tg, 999, "app"));

	ASSERT_EQ(0, tidegate_socket_enrol(tg, pair.server, "app"));
	ASSERT_EQ(0, tidegate_socket_set(tg, pair.server, &rate));
	ASSERT_EQ(1, write(pair.server, "!", 1));
	EXPECT_EQ(loopback_cookie(pair.server), last_of(tg, NULL).info.cookie);
	EXPECT_EQ(777, last_of(tg, "app").info.rate);

	EXPECT_EQ(-EPERM, tidegate_conn_close(tg, last_of(tg, "app").id));
	EXPECT_EQ(-EPERM, tidegate_class_set(tg, "app", &owner, 0));
	EXPECT_EQ(-EPERM, tidegate_class_set(tg, "rest", &rate, 0));
	EXPECT_EQ(-EPERM, tidegate_class_set(tg, "new", &rate, 0));
	EXPECT_EQ(-EPERM, tidegate_events_subscribe(self->events, "rest"));
	EXPECT_EQ(-EPERM, tidegate_events_subscribe(self->events, NULL));
}

TEST_F(lo, a_user_without_a_class_is_refused_at_once)
{
	const struct tidegate_settings rate = only(TIDEGATE_SET_RATE, 777);
	struct pair pair;

	ASSERT_EQ(0, setuid(OWNER + 1));
	pair = loopback_connect(self->listener, 0);
	EXPECT_EQ(-EPERM, tidegate_socket_set(self->tg, pair.server, &rate));
	EXPECT_EQ(-EPERM, tidegate_socket_set(self->tg, 999, &rate));
}

static int count_answered(const struct tidegate_conn *conn, void *count)
{
	*(int *)count += !!(conn->info.flags & TIDEGATE_CONN_F_ANSWERED);
	return 0;
}

/* TCP's stamps cannot tell which came last within one tick of the clock. */
TEST_F(lo, a_keepalive_does_not_answer_an_adopted_request)
{
	const int on = 1;
	int answered = 0;
	char byte;

	ASSERT_EQ(0, tidegate_detach(self->tg, "lo"));
	loopback_sysctl("net/ipv4/tcp_keepalive_time", "1");
	for (int i = 0; i < 20; i++) {
		const struct pair pair = loopback_connect(self->listener, 0);

		ASSERT_EQ(1, write(pair.server, "!", 1));
		ASSERT_EQ(1, write(pair.client, "?", 1));
		ASSERT_EQ(1, read(pair.server, &byte, 1));
		ASSERT_EQ(0, setsockopt(pair.server, SOL_SOCKET, SO_KEEPALIVE,
					&on, sizeof(on)));
	}
	usleep(1500000);
	ASSERT_EQ(0, tidegate_attach(self->tg, "lo", 0));
	ASSERT_NE(0, last_of(self->tg, "app").id);
	ASSERT_EQ(0, tidegate_conn_list(self->tg, "app", count_answered,
					&answered));
	EXPECT_EQ(0, answered);
}

TEST_F(lo, enrolment_outlasts_rules_but_not_its_class)
{
	const struct pair pair = loopback_connect(self->listener, 0);

	loopback_class(self->tg, "chosen", NULL);
	ASSERT_EQ(0, tidegate_socket_enrol(self->tg, pair.server, "chosen"));
	ASSERT_EQ(0, tidegate_tag_port(self->tg, PORT, "rest"));
	EXPECT_NE(0, last_of(self->tg, "chosen").id);

	ASSERT_EQ(0, tidegate_class_delete(self->tg, "chosen"));
	loopback_class(self->tg, "next", NULL);
	ASSERT_EQ(1, write(pair.server, "!", 1));
	EXPECT_EQ(0, last_of(self->tg, "next").id);
	EXPECT_NE(0, last_of(self->tg, "rest").id);
}

TEST_F(lo, a_socket_of_another_namespace_is_refused)
{
	const struct pair pair = loopback_connect(self->listener, 0);
	struct tidegate *elsewhere = loopback_enter();

	EXPECT_EQ(-EXDEV,
		  tidegate_socket_enrol(elsewhere, pair.server, "rest"));
	tidegate_close(elsewhere);
}

TEST_F(lo, a_listener_that_overflowed_learns_of_all)
{
	enum {
		COUNT = 200
	};
	const int least = 0;
	struct tidegate_status status;
	struct tidegate_event event;
	bool seen[2 * COUNT + 1] = { false };
	int missing = COUNT;

	setsockopt(tidegate_events_fd(self->events), SOL_SOCKET, SO_RCVBUF,
		   &least, sizeof(least));
	EXPECT_FALSE(
		loopback_event(self->events, TIDEGATE_EVENT_LOST, 0, &event));
	for (int i = 0; i < COUNT; i++)
		loopback_connect(self->listener, 0);
	loopback_class(self->tg, "app", "retention", "100ms", NULL);
	do {
		usleep(100000);
		ASSERT_EQ(0, tidegate_status(self->tg, &status));
	} while (status.counters[TIDEGATE_COUNT_EXPIRED] < 3 * COUNT);
	ASSERT_GT(status.counters[TIDEGATE_COUNT_EVENTS_LOST], 0);

	/* With no time to wait, the repeats could not bring them all. */
	ASSERT_EQ(0, setuid(OWNER));
	while (missing && loopback_event(self->events, TIDEGATE_EVENT_EXPIRED,
					 0, &event)) {
		ASSERT_LT(event.conn.id, TG_ARRAY_SIZE(seen));
		missing -= !seen[event.conn.id];
		seen[event.conn.id] = true;
	}
	EXPECT_EQ(0, missing);
}

TEST_F(lo, an_override_acts_within_100_ms_on_a_backlog)
{
	const struct tidegate_settings fast = only(TIDEGATE_SET_RATE, 10000000);
	const struct tidegate_settings slow = only(TIDEGATE_SET_RATE, 1000);
	const struct pair pair = loopback_connect(self->listener, 0);
	static char data[1 << 20];
	struct tidegate_conn conn;
	uint64_t start_ns;

	loopback_class(self->tg, "app", "rate", "1KB/s", NULL);
	ASSERT_GT(send(pair.server, data, sizeof(data), MSG_DONTWAIT), 200000);
	ASSERT_GT(recv(pair.client, data, sizeof(data), 0), 0);
	usleep(500000);
	conn = last_of(self->tg, "app");
	ASSERT_GT(conn.info.backlog, 20000);

	start_ns = tg_now_ns();
	ASSERT_EQ(0, tidegate_conn_set(self->tg, conn.id, &fast));
	ASSERT_EQ(20000, recv(pair.client, data, 20000, MSG_WAITALL));
	EXPECT_LT((tg_now_ns() - start_ns) / TG_NS_PER_MS,
		  100 * loopback_slowness());

	ASSERT_EQ(0, tidegate_conn_set(self->tg, conn.id, &slow));
	conn = last_of(self->tg, "app");
	for (start_ns = tg_now_ns(); tg_now_ns() - start_ns < TG_NS_PER_S;
	     usleep(10000)) {
		send(pair.server, data, sizeof(data), MSG_DONTWAIT);
		recv(pair.client, data, sizeof(data), MSG_DONTWAIT);
	}
	EXPECT_LE(last_of(self->tg, "app").info.bytes - conn.info.bytes, 6000);
}

/* Returns whether the request reached the server. Then it must be answered. */
static bool try_request(struct __test_metadata *_metadata, struct pair pair)
{
	char byte;

	send(pair.client, "?", 1, MSG_NOSIGNAL);
	if (recv(pair.server, &byte, 1, 0) <= 0) {
		EXPECT_GE(0, recv(pair.client, &byte, 1, 0));
		return false;
	}
	EXPECT_EQ(1, send(pair.server, "!", 1, MSG_NOSIGNAL));
	EXPECT_EQ(1, recv(pair.client, &byte, 1, 0));
	return true;
}

TEST_F_TIMEOUT(lo, a_request_at_the_deadline_is_served_or_never_seen, 240)
{
	enum {
		COUNT = 300
	};
	struct pair pairs[COUNT];
	uint64_t asked_ns[COUNT];
	int served = 0;

	for (int i = 0; i < COUNT; i++)
		pairs[i] = loopback_connect(self->listener, 0);
	for (int i = 0; i < COUNT; i++) {
		ASSERT_TRUE(try_request(_metadata, pairs[i]));
		asked_ns[i] = tg_now_ns();
	}
	loopback_class(self->tg, "app", "retention", "3s", "on-expiry", "close",
		       NULL);

	/* The pauses sweep across the deadline, from 0.3 s before it. */
	for (int i = 0; i < COUNT; i++) {
		while (tg_now_ns() - asked_ns[i] <
		       (2700 + 3 * i) * TG_NS_PER_MS)
			usleep(200);
		served += try_request(_metadata, pairs[i]);
	}
	EXPECT_GT(served, 0);
	EXPECT_LT(served, COUNT);
}

TEST_HARNESS_MAIN
