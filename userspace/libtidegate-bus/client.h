/* SPDX-License-Identifier: MIT */
/* What the files of this library share. */
#ifndef TG_BUS_CLIENT_H
#define TG_BUS_CLIENT_H

#include <pthread.h>

#include "base/buf.h"
#include "base/list.h"
#include "base/option.h"
#include "libtidegate-bus/names.h"
#include "libtidegate-bus/tidegate-bus.h"

/* A limit or a timeout of 0 is none. */
struct tg_client_options {
	char *server_names;
	char *server_command;
	char *unique_subject;
	char *user;
	char *password;
	char *token;
	char *tls_ca;
	uint64_t start_max_tries;
	uint64_t start_delay_ns;
	uint64_t start_timeout_ns;
	uint64_t max_reconnect_delay_ns;
	uint64_t read_timeout_ns;
	uint64_t keep_alive_timeout_ns;
	uint64_t write_timeout_ns;
	uint64_t warm_max_buffer;
	uint64_t inbox_max_buffer;
	bool msg_send;
	bool auto_connect;
	bool send_asap;
};

/* One connection of libnats, which never reconnects by itself. */
struct tg_line {
	natsConnection *nats;
	const struct tidegate_bus *bus;
	struct tg_server_name name;
	bool learned; /* it is not one of Server_Names */
	int fd;	      /* our own descriptor of its socket */
	size_t refs;
	struct tg_list link;
};

struct tidegate_bus {
	/* Once there is a keeper, only msg_send changes, under the lock. */
	struct tg_client_options options;
	struct tg_buf ignored;
	tidegate_bus_error_handler *on_error; /* may be NULL */
	void *error_context;
	uint64_t dropped; /* messages */
	pthread_t keeper;
	bool had_server;       /* the keeper's own, like the next */
	struct tg_buf learned; /* names that the last server gave of others */
	int stop_fd;	       /* readable once the keeper has to end */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool has_keeper;
	struct tg_line *line; /* NULL unless the connection is full */
	uint64_t passes;      /* over the names, that found no server */
	int status;	      /* of the latest pass */
	struct tg_error cause;
	struct tg_list subs;
	size_t deliverers;  /* threads that use a subscription */
	struct tg_buf kept; /* while warm: each a length, a subject and data */
	size_t kept_sent;
	size_t kept_count; /* of those not sent */
};

/* options.c */
extern const struct tg_option tg_client_option_table[];

struct tg_error *tg_bus_last_error(void);

#define tg_bus_refuse(code, ...) tg_fail(tg_bus_last_error(), code, __VA_ARGS__)

/* Tells the program's error handler, if it has one. */
void tg_bus_report(const struct tidegate_bus *bus, int err, const char *format,
		   ...) tg_printf(3, 4);

/* Unique_Subject, or its default. The caller frees it. */
char *tg_bus_unique_subject(const struct tidegate_bus *bus);

/* Describes a status of libnats, and returns its errno; 0 for NATS_OK. */
int tg_nats_result(natsStatus status, const char *context);

/* line.c */

/* Fails with -ECONNREFUSED only if nothing listens there. */
tg_must_check int tg_line_open(const struct tidegate_bus *bus,
			       const struct tg_server_name *name,
			       struct tg_line **result);

/* Returns once the server has failed, or the keeper has to end. */
void tg_line_watch(const struct tidegate_bus *bus, struct tg_line *line);

/* Replaces names with the other servers that this one has told of. */
void tg_line_list_servers(const struct tg_line *line, struct tg_buf *names);

/* Makes every call on it fail, also one that is blocked. */
void tg_line_break(struct tg_line *line);
void tg_line_put(struct tg_line *line);

/* Returns false, and early, if the keeper has to end. */
bool tg_keeper_sleep(const struct tidegate_bus *bus, uint64_t ns);

/* start.c: starts the server, or waits for the client that does. */
tg_must_check int tg_server_start(const struct tidegate_bus *bus,
				  const struct tg_server_name *name,
				  struct tg_line **result);

/* keeper.c: connects as Server_Auto_Connect says, if that is still to do. */
tg_must_check int tg_bus_ensure(struct tidegate_bus *bus);

/* The thread leaves all signals to the program's own. */
tg_must_check int tg_thread_start(pthread_t *thread, void *(*run)(void *),
				  void *context);

/* messages.c; the caller holds the lock. */

/* Makes the subscriptions on a new line, then sends what was kept. */
tg_must_check int tg_bus_restore(struct tidegate_bus *bus,
				 struct tg_line *line);
void tg_bus_detach_subs(struct tidegate_bus *bus);
void tg_bus_end_subs(struct tidegate_bus *bus);

#endif /* TG_BUS_CLIENT_H */
