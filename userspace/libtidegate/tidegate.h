/* SPDX-License-Identifier: MIT */
/*
 * libtidegate: controls Tidegate's kernel data path, in the network namespace
 * of the calling thread.
 *
 * A call that fails returns a negative errno, and tidegate_error() says why.
 * One thread at a time may use a handle. Changes need CAP_NET_ADMIN unless
 * they are said to be open to the owner of a class. A handle does not outlive
 * the module: after rmmod its requests fail with -ESHUTDOWN.
 */
#ifndef TIDEGATE_H
#define TIDEGATE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "uapi/tidegate.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct tidegate;
struct tidegate_events;

/* Why this thread's latest failure happened: lower case, with no full stop. */
const char *tidegate_error(void);

/* Fails with -ENOENT if the module is not loaded and cannot be. */
int tidegate_open(struct tidegate **tg);
void tidegate_close(struct tidegate *tg);

struct tidegate_status {
	char version[32]; /* of the module */
	uint32_t flows;
	uint32_t max_flows;
	uint32_t flow_size; /* bytes */
	uint32_t rule_generation;
	uint64_t counters[__TIDEGATE_COUNT_COUNT];
};

int tidegate_status(struct tidegate *tg, struct tidegate_status *status);

/*
 * Each listing calls visit() for every item. A result other than 0 stops it
 * and is returned. visit() must not use the same handle.
 */

/* Devices */

/* Also replace a qdisc that someone configured, or a rule's class. */
#define TIDEGATE_REPLACE 0x1

struct tidegate_device {
	char name[16];
	unsigned int ifindex;
	unsigned int queues; /* that have the qdisc */
	bool complete;	     /* every queue has the qdisc and the tagger */
};

/*
 * Puts the qdisc and the tagger on every transmit queue, and adopts the
 * connections that exist. On an attached device it only mends what is missing.
 */
int tidegate_attach(struct tidegate *tg, const char *device,
		    unsigned int flags);

/* Brings back the default qdisc. Fails with -ENOENT if it is not attached. */
int tidegate_detach(struct tidegate *tg, const char *device);

/* 1 if all that the device sends passes the qdisc, and 0 if not. */
int tidegate_is_attached(struct tidegate *tg, const char *device);

int tidegate_device_list(struct tidegate *tg,
			 int (*visit)(const struct tidegate_device *, void *),
			 void *context);

/* Settings and classes */

/* Some settings, by enum tidegate_setting. All zeroes is none. */
struct tidegate_settings {
	uint32_t given; /* 1 << setting, for each */
	uint64_t value[16];
};

static inline void tidegate_settings_put(struct tidegate_settings *settings,
					 enum tidegate_setting setting,
					 uint64_t value)
{
	settings->given |= 1U << setting;
	settings->value[setting] = value;
}

/*
 * Adds a setting as users write it: "max-tokens" or "max_tokens", "64KB". An
 * unknown name is -ENOENT. This needs no module.
 */
int tidegate_settings_parse(struct tidegate_settings *settings,
			    const char *name, const char *value);

/* With dashes. NULL unless setting is TIDEGATE_SET_RATE to _OWNER. */
const char *tidegate_setting_name(enum tidegate_setting setting);

/* Writes the text that parses to value, and returns text. */
const char *tidegate_setting_format(enum tidegate_setting setting,
				    uint64_t value, char *text, size_t size);

struct tidegate_class {
	char name[TIDEGATE_NAME_SIZE];
	uint32_t id;
	pid_t claimed_by; /* or 0 */
	uint64_t bucket;  /* the max-tokens in force */
	struct tidegate_settings settings;
};

/* The settings that are not given return to their defaults; the owner stays. */
#define TIDEGATE_DEFAULTS 0x2

/* Creates the class if need be. Its owner may change all but the owner. */
int tidegate_class_set(struct tidegate *tg, const char *name,
		       const struct tidegate_settings *settings,
		       unsigned int flags);
int tidegate_class_get(struct tidegate *tg, const char *name,
		       struct tidegate_class *result);
int tidegate_class_delete(struct tidegate *tg, const char *name);
int tidegate_class_list(struct tidegate *tg,
			int (*visit)(const struct tidegate_class *, void *),
			void *context);

/* Tags */

struct tidegate_rule {
	uint32_t id;
	struct tidegate_match match;
	char cgroup[TIDEGATE_PATH_SIZE];
	char class_name[TIDEGATE_NAME_SIZE];
};

/* Adds a match as users write it, "port" and "80-89", to a zeroed rule. */
int tidegate_rule_parse(struct tidegate_rule *rule, const char *name,
			const char *value);

/* Writes the matches as tidegate_rule_parse() takes them; returns text. */
const char *tidegate_rule_format(const struct tidegate_rule *rule, char *text,
				 size_t size);

/*
 * Appends the rule, sets its id, and tags the connections that exist. Adding
 * it again changes nothing. If a rule has the same matches and another class,
 * this fails with -EEXIST, unless flags has TIDEGATE_REPLACE.
 */
int tidegate_tag_add(struct tidegate *tg, struct tidegate_rule *rule,
		     unsigned int flags);

/* Makes sure of the rule "port PORT class NAME", with TIDEGATE_REPLACE. */
int tidegate_tag_port(struct tidegate *tg, uint16_t port,
		      const char *class_name);
int tidegate_tag_delete(struct tidegate *tg, uint32_t id);
int tidegate_tag_list(struct tidegate *tg,
		      int (*visit)(const struct tidegate_rule *, void *),
		      void *context);

/* Connections */

struct tidegate_conn {
	uint32_t id;
	char class_name[TIDEGATE_NAME_SIZE];
	struct tidegate_settings override;
	struct tidegate_conn_info info;
};

/* class_name may be NULL. An owner sees the connections of its classes. */
int tidegate_conn_list(struct tidegate *tg, const char *class_name,
		       int (*visit)(const struct tidegate_conn *, void *),
		       void *context);

/*
 * Overrides settings of the connection's class for as long as it lasts. NULL
 * drops every override.
 */
int tidegate_conn_set(struct tidegate *tg, uint32_t id,
		      const struct tidegate_settings *settings);
int tidegate_conn_close(struct tidegate *tg, uint32_t id);

/* Puts a connected TCP socket in a class. Open to the owner of that class. */
int tidegate_socket_enrol(struct tidegate *tg, int fd, const char *class_name);

/* As tidegate_conn_set(). Open to the owner of the socket's class. */
int tidegate_socket_set(struct tidegate *tg, int fd,
			const struct tidegate_settings *settings);

/* Events */

/*
 * For the events of a class, conn has only class_name.
 *
 * TIDEGATE_EVENT_DETACHED comes whatever the subscription, when a device loses
 * the qdisc on one queue or on all: by detach, by tc, or by leaving the
 * namespace. Subscriptions and claims go on. If the event had been lost, device
 * is empty, and tidegate_is_attached() tells which it was.
 *
 * TIDEGATE_EVENT_UNLOADED comes once and last. The classes, rules and claims
 * have gone with the module, and each handle that is open is good only to close.
 */
struct tidegate_event {
	enum tidegate_event_type type; /* never TIDEGATE_EVENT_LOST */
	struct tidegate_conn conn;
	char device[16];
	unsigned int ifindex;
};

/* A source of events, with sockets of its own and no subscription yet. */
int tidegate_events_open(struct tidegate_events **result);

/* Ends its claims too, as the death of the process does. */
void tidegate_events_close(struct tidegate_events *events);

/* Open to the owner of the class. NULL is every class. */
int tidegate_events_subscribe(struct tidegate_events *events,
			      const char *class_name);

/*
 * Claims the class, creating it if need be, makes owner its owner, and
 * subscribes to it. Fails with -EBUSY, having changed nothing, while another
 * holds the claim. Open to the user who owns the class already. From here on
 * the process needs no capability, as long as its effective uid is owner.
 */
int tidegate_events_claim(struct tidegate_events *events,
			  const char *class_name, uid_t owner);

/* To poll for reading. An error on it (POLLERR) also means "read". */
int tidegate_events_fd(const struct tidegate_events *events);

/*
 * Returns 1 with an event or 0 if there is none, and never waits. Call it until
 * it returns 0 before polling again. If events were lost, it makes up for them
 * from the kernel's state, so an event may come twice.
 */
int tidegate_events_read(struct tidegate_events *events,
			 struct tidegate_event *event);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif /* TIDEGATE_H */
