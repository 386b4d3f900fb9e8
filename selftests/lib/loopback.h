/* SPDX-License-Identifier: GPL-2.0-only */
/* For C tests of the data path. Each of these ends the test if it fails. */
#ifndef TG_TEST_LOOPBACK_H
#define TG_TEST_LOOPBACK_H

#include "libtidegate/tidegate.h"

struct pair {
	int client;
	int server;
};

/* Moves this process to a new network namespace, whose lo is attached. */
struct tidegate *loopback_enter(void);

/* Gives the class its settings, as "NAME", "VALUE", ..., NULL. */
void loopback_class(struct tidegate *tg, const char *name, ...);

int loopback_listen(uint16_t port);

/* Connects to the listener, from the address 127.0.0.1 + source. */
struct pair loopback_connect(int listener, uint32_t source);

/* Sets a sysctl by its path under /proc/sys. */
void loopback_sysctl(const char *name, const char *value);

/* Waits for an event of this type, passing over others. False if none came. */
bool loopback_event(struct tidegate_events *events,
		    enum tidegate_event_type type, int timeout_ms,
		    struct tidegate_event *event);

uint64_t loopback_cookie(int fd);

/* How many times slower than a stock kernel this one may be. */
int loopback_slowness(void);

#endif /* TG_TEST_LOOPBACK_H */
