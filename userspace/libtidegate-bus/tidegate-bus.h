/* SPDX-License-Identifier: MIT */
/*
 * libtidegate-bus: a NATS client, over libnats, that finds or starts its server
 * and outlives it, in the manner of SmartSockets' RTclient.
 *
 * A call that fails returns a negative errno, and tidegate_bus_error() says
 * why. Any thread may make any call, but none may overlap tidegate_bus_close().
 */
#ifndef TIDEGATE_BUS_H
#define TIDEGATE_BUS_H

#include <nats/nats.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct tidegate_bus;
struct tidegate_bus_sub;

/* Why this thread's latest failure happened: lower case, with no full stop. */
const char *tidegate_bus_error(void);

/* Has the default options, and no connection. */
struct tidegate_bus *tidegate_bus_new(void);

/* Waits for running handlers, so a handler must not call it. */
void tidegate_bus_close(struct tidegate_bus *bus);

/*
 * Sets an option, such as "Server_Names", in any letter case. Once there is a
 * connection, only Server_Msg_Send can change; the others fail with -EBUSY.
 */
int tidegate_bus_set(struct tidegate_bus *bus, const char *name,
		     const char *value);

/* Sets the options of a SmartSockets command file. */
int tidegate_bus_read_options(struct tidegate_bus *bus, const char *path);

/* What such files had that does not apply, a line each; until the next is read. */
const char *tidegate_bus_ignored(struct tidegate_bus *bus);

/*
 * Is told of what no call could return:
 *
 *	-EPERM		the server refused a subject
 *	-ENOBUFS	a subscription's inbox is full, and drops what arrives
 *	-E2BIG		a message that was kept is too large for the new server
 *	-ENOTCONN	the server was lost, or closing drops what was kept
 *
 * It may run on any thread, and on two at once. Of this library, it may call
 * tidegate_bus_dropped() alone.
 */
typedef void tidegate_bus_error_handler(int error, const char *text,
					void *context);

/* Fails with -EBUSY once there is a connection. */
int tidegate_bus_on_error(struct tidegate_bus *bus,
			  tidegate_bus_error_handler *handler, void *context);

/* How many messages the library itself has dropped, in either direction. */
uint64_t tidegate_bus_dropped(const struct tidegate_bus *bus);

enum tidegate_bus_state {
	TIDEGATE_BUS_NONE,
	/* No server for now: subscriptions and messages are kept for one. */
	TIDEGATE_BUS_WARM,
	TIDEGATE_BUS_FULL,
};

/*
 * WARM returns at once. FULL waits for a server, and fails after
 * Server_Start_Max_Tries passes over Server_Names. From then on, a thread makes
 * a warm connection full whenever it can.
 */
int tidegate_bus_connect(struct tidegate_bus *bus,
			 enum tidegate_bus_state least);
enum tidegate_bus_state tidegate_bus_state(struct tidegate_bus *bus);

/* Runs on a thread of the subscription. The message lasts until it returns. */
typedef void tidegate_bus_handler(natsMsg *message, void *context);

/*
 * A NULL subject is Unique_Subject; queue and result may be NULL too. The
 * subscription follows each reconnection.
 */
int tidegate_bus_subscribe(struct tidegate_bus *bus, const char *subject,
			   const char *queue, tidegate_bus_handler *handler,
			   void *context, struct tidegate_bus_sub **result);

/* A call of its handler that has begun may still be running. */
void tidegate_bus_unsubscribe(struct tidegate_bus_sub *sub);

/* Send it even though Server_Msg_Send is off. */
#define TIDEGATE_BUS_ALWAYS 0x1

/*
 * With Server_Msg_Send off, this drops the message and succeeds. While warm, it
 * keeps it, or fails with -ENOBUFS past Warm_Max_Buffer. What was written to a
 * server just before it failed is lost.
 */
int tidegate_bus_publish(struct tidegate_bus *bus, const char *subject,
			 const void *data, size_t len, unsigned int flags);

/*
 * Fails with -ENOTCONN while warm, -ENOENT if no one is subscribed, -ETIMEDOUT,
 * and -EPERM with Server_Msg_Send off. natsMsg_Destroy() frees the reply.
 */
int tidegate_bus_request(struct tidegate_bus *bus, const char *subject,
			 const void *data, size_t len, int timeout_ms,
			 natsMsg **reply);

/* Returns once the server has all that was sent; -ENOTCONN while warm. */
int tidegate_bus_flush(struct tidegate_bus *bus, int timeout_ms);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif /* TIDEGATE_BUS_H */
