// SPDX-License-Identifier: GPL-2.0-only
/* 150,000 real TCP connections, all open at once, tracked until they expire. */
#include <kselftest_harness.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/util.h"
#include "lib/loopback.h"

#define COUNT 150000
#define PER_SOURCE 5000
#define PORT 2000
#define OVERRIDES 20
#define TIMEOUT_S 850

#define RETENTION_MS 120000
#define RETENTION "120s"

struct member {
	uint64_t cookie;
	uint64_t opening_ns; /* it was made between these two times */
	uint64_t open_ns;
	bool seen;
};

struct expiry {
	uint64_t cookie;
	uint64_t heard_ns;
};

FIXTURE(crowd)
{
	struct member *members; /* in order of cookie */
	int unseen;
	struct expiry *expiries;
	int expired;
};

FIXTURE_SETUP(crowd)
{
	const struct rlimit files = { 2 * COUNT + 100, 2 * COUNT + 100 };

	loopback_sysctl("fs/file-max", "1000000");
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &files));
	self->members = tg_zalloc(COUNT * sizeof(*self->members));
	self->expiries = tg_zalloc(COUNT * sizeof(*self->expiries));
}

FIXTURE_TEARDOWN(crowd)
{
	free(self->expiries);
	free(self->members);
}

static int by_cookie(const void *a, const void *b)
{
	const struct member *x = a, *y = b;

	return (x->cookie > y->cookie) - (x->cookie < y->cookie);
}

/* Returns the connection's member, the first time that it is seen. */
static struct member *tick_off(FIXTURE_DATA(crowd) * self, uint64_t cookie)
{
	const struct member key = { .cookie = cookie };
	struct member *member = bsearch(&key, self->members, COUNT, sizeof(key),
					by_cookie);

	if (!member || member->seen)
		return NULL;
	member->seen = true;
	self->unseen--;
	return member;
}

static int tick_off_once(const struct tidegate_conn *conn, void *self)
{
	return !tick_off(self, conn->info.cookie);
}

static void start_again(FIXTURE_DATA(crowd) * self)
{
	for (int i = 0; i < COUNT; i++)
		self->members[i].seen = false;
	self->unseen = COUNT;
}

/* Returns whether an event came in that time. */
static bool hear(FIXTURE_DATA(crowd) * self, struct tidegate_events *events,
		 int timeout_ms)
{
	struct tidegate_event event;

	if (self->expired == COUNT ||
	    !loopback_event(events, TIDEGATE_EVENT_EXPIRED, timeout_ms, &event))
		return false;
	/* The event is repeated after each further period. */
	if (event.conn.info.idle_ms < 2 * RETENTION_MS)
		self->expiries[self->expired++] =
			(struct expiry){ event.conn.info.cookie, tg_now_ns() };
	return true;
}

/* On a busy machine, the first expire before the last are open. */
static void open_all(FIXTURE_DATA(crowd) * self, struct tidegate_events *events)
{
	const int listener = loopback_listen(PORT);

	for (int i = 0; i < COUNT; i++) {
		struct member *member = &self->members[i];

		member->opening_ns = tg_now_ns();
		member->cookie = loopback_cookie(
			loopback_connect(listener, i / PER_SOURCE).server);
		member->open_ns = tg_now_ns();
		while (i % 16 == 0 && hear(self, events, 0))
			continue;
	}
}

static void expect_on_time(struct __test_metadata *_metadata,
			   FIXTURE_DATA(crowd) * self)
{
	uint64_t latest_ms = 0;

	start_again(self);
	for (int i = 0; i < COUNT; i++) {
		const uint64_t heard_ns = self->expiries[i].heard_ns;
		const struct member *member =
			tick_off(self, self->expiries[i].cookie);

		ASSERT_NE(NULL, member);
		/* TCP's stamps are in jiffies, which may lag. */
		ASSERT_GT((heard_ns - member->opening_ns) / TG_NS_PER_MS,
			  RETENTION_MS - 200);
		latest_ms = TG_MAX(latest_ms,
				   (heard_ns - member->open_ns) / TG_NS_PER_MS);
	}
	TH_LOG("the latest came %d ms after its deadline",
	       (int)latest_ms - RETENTION_MS);
	EXPECT_LT(latest_ms, RETENTION_MS + 1000);
}

/* Each subscription has the kernel search the whole table for what is pending. */
static void search_forever(void)
{
	struct tidegate_events *events;
	struct tidegate_event event;

	if (tidegate_events_open(&events))
		_exit(1);
	while (!tidegate_events_subscribe(events, "rest"))
		while (tidegate_events_read(events, &event) > 0)
			continue;
	_exit(1);
}

static void override_beside_a_search(struct __test_metadata *_metadata,
				     struct tidegate *tg, uint32_t id)
{
	pid_t searcher;
	int slow = 0;

	loopback_class(tg, "rest", "retention", "off", NULL);
	searcher = fork();
	ASSERT_GE(searcher, 0);
	if (!searcher)
		search_forever();
	for (int i = 0; i < OVERRIDES; i++) {
		uint64_t start_ns;

		usleep(200000);
		start_ns = tg_now_ns();
		EXPECT_EQ(0, tidegate_conn_set(tg, id, NULL));
		slow += tg_now_ns() - start_ns > 100 * TG_NS_PER_MS;
	}
	EXPECT_EQ(0, waitpid(searcher, NULL, WNOHANG));
	kill(searcher, SIGKILL);
	TH_LOG("%d of %d overrides took over 100 ms", slow, OVERRIDES);
	/* The machine itself may stall. */
	EXPECT_LE(slow, OVERRIDES / 10);
}

TEST_F_TIMEOUT(crowd, each_is_dumped_and_expires_on_time, TIMEOUT_S)
{
	const uint64_t start_ns = tg_now_ns();
	struct tidegate *tg = loopback_enter();
	struct tidegate_events *prompt, *deaf;
	struct tidegate_status status;
	struct tidegate_event event;

	loopback_class(tg, "rest", "retention", RETENTION, NULL);
	ASSERT_EQ(0, tidegate_tag_port(tg, PORT, "rest"));
	ASSERT_EQ(0, tidegate_events_open(&prompt));
	ASSERT_EQ(0, tidegate_events_open(&deaf));
	ASSERT_EQ(0, tidegate_events_subscribe(prompt, "rest"));
	ASSERT_EQ(0, tidegate_events_subscribe(deaf, "rest"));
	ASSERT_EQ(0, tidegate_events_read(prompt, &event));
	ASSERT_EQ(0, tidegate_events_read(deaf, &event));

	open_all(self, prompt);
	TH_LOG("opened in %d s", (int)((tg_now_ns() - start_ns) / TG_NS_PER_S));
	while (hear(self, prompt, RETENTION_MS))
		continue;
	ASSERT_EQ(COUNT, self->expired);
	qsort(self->members, COUNT, sizeof(*self->members), by_cookie);
	expect_on_time(_metadata, self);

	start_again(self);
	ASSERT_EQ(0, tidegate_conn_list(tg, "rest", tick_off_once, self));
	ASSERT_EQ(0, self->unseen);

	ASSERT_EQ(0, tidegate_status(tg, &status));
	EXPECT_GT(status.counters[TIDEGATE_COUNT_EVENTS_LOST], 0);
	EXPECT_LE(status.flow_size, 256);
	start_again(self);
	while (self->unseen &&
	       loopback_event(deaf, TIDEGATE_EVENT_EXPIRED, 0, &event))
		tick_off(self, event.conn.info.cookie);
	EXPECT_EQ(0, self->unseen);

	override_beside_a_search(_metadata, tg, event.conn.id);
}

TEST_HARNESS_MAIN
