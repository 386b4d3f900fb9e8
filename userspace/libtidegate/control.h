/* SPDX-License-Identifier: MIT */
/*
 * The control channel between the CLI and the daemon. It is not part of the
 * public library.
 *
 * The client connects to the Unix socket TG_CONTROL_SOCKET in the state folder
 * and is sent one byte, TG_CONTROL_VERSION, with a netlink socket that is
 * connected to one of the daemon's. It then makes one request. Closing the
 * Unix socket cancels it.
 *
 * A request is one or more messages whose type is the command; all but the
 * last have NLM_F_MULTI. The payloads of attributes of one type are joined, so
 * a value may be of any length. The reply is TG_CONTROL_REPLY, with either
 * TG_ATTR_ERROR or a page of JSON in TG_ATTR_DATA. If it has NLM_F_MULTI, the
 * client asks for the next page with TG_CONTROL_MORE.
 */
#ifndef TG_CONTROL_H
#define TG_CONTROL_H

#include "base/buf.h"
#include "base/error.h"

#define TG_CONTROL_VERSION 1
#define TG_CONTROL_SOCKET "control"
/* Beside it: the bus, in the NATS protocol, for the same users, as admins. */
#define TG_BUS_SOCKET "bus"
/* And a folder, with one for each database, where tidegate load leaves a file. */
#define TG_INCOMING_FOLDER "incoming"
#define TG_CONTROL_PAGE 32768
#define TG_CONTROL_MAX_REQUEST ((size_t)64 * 1024 * 1024)

enum tg_control_type {
	TG_CONTROL_REPLY = 16, /* netlink has those below for itself */
	TG_CONTROL_MORE,
	TG_CONTROL_STATUS,
	TG_CONTROL_STATS,
	TG_CONTROL_RELOAD,
	TG_CONTROL_BACKUP,
	TG_CONTROL_RESTORE,	/* DATA: what BACKUP gave */
	TG_CONTROL_USER_ADD,	/* USER, PASSWORD if any, ADMIN */
	TG_CONTROL_USER_PASSWD, /* USER, PASSWORD */
	TG_CONTROL_USER_DELETE, /* USER */
	TG_CONTROL_USER_LIST,
	TG_CONTROL_GRANT,	    /* SERVICE, USER */
	TG_CONTROL_REVOKE,	    /* SERVICE, USER */
	TG_CONTROL_SERVICE_CREATE,  /* DATA: as for DB2ServiceManager */
	TG_CONTROL_SERVICE_APPLY,   /* DATA: see control/apply.c; PRUNE */
	TG_CONTROL_SERVICE_LIST,    /* SERVICE, a pattern */
	TG_CONTROL_SERVICE_SHOW,    /* SERVICE */
	TG_CONTROL_SERVICE_DROP,    /* SERVICE */
	TG_CONTROL_SERVICE_START,   /* SERVICE, a pattern */
	TG_CONTROL_SERVICE_STOP,    /* SERVICE, a pattern */
	TG_CONTROL_SERVICE_DEFAULT, /* SERVICE */
	TG_CONTROL_SERVICE_CALL,    /* SERVICE, DATA: the parameters */
	TG_CONTROL_QUERY,	    /* DATABASE, DATA: the SQL, ARRAYS */
	TG_CONTROL_REQUEST_LIST,
	TG_CONTROL_REQUEST_CANCEL, /* DATA: the id, in decimal */
	TG_CONTROL_MANAGE, /* as QUERY, with JSON for the engine as DATA */
	TG_CONTROL_TYPES,
};

/* A flag is an empty value that is there. */
enum tg_control_attr {
	TG_ATTR_UNSPEC,
	TG_ATTR_ERROR,
	TG_ATTR_DATA,
	TG_ATTR_USER,
	TG_ATTR_PASSWORD,
	TG_ATTR_ADMIN,	 /* flag */
	TG_ATTR_SERVICE, /* [COLLECTION.]NAME[.VERSION] */
	TG_ATTR_VERSION, /* instead of any SERVICE's own */
	TG_ATTR_DATABASE,
	TG_ATTR_ARRAYS, /* flag: rows as arrays, not as objects */
	TG_ATTR_PRUNE,	/* flag */
	TG_ATTRS,
};

/* To be sent. A value without data is not there. */
struct tg_control_request {
	enum tg_control_type type;
	struct tg_str values[TG_ATTRS];
};

/* As it arrives. All zeroes is nothing yet. */
struct tg_control_message {
	enum tg_control_type type;
	bool more; /* the latest part had NLM_F_MULTI */
	struct tg_buf values[TG_ATTRS];
};

/* option if it is given, else $TIDEGATE_STATE, else the user's default. */
char *tg_state_folder(const char *option);

/* Returns a connection to a Unix socket of the state folder, or a negative errno. */
tg_must_check int tg_state_connect(const char *state, const char *name);

/* Makes a pair of netlink sockets that take messages only from each other. */
tg_must_check int tg_control_pair(int fds[2]);

/* Sends one part, which holds at most a page of one value. */
tg_must_check int tg_control_send(int fd, enum tg_control_type type, bool more,
				  enum tg_control_attr attr,
				  struct tg_str value, int flags);

/* Adds one part to message. Never waits: -EAGAIN if there is none. */
tg_must_check int tg_control_receive(int fd,
				     struct tg_control_message *message);

void tg_control_message_free(struct tg_control_message *message);

/*
 * Makes a request and appends the whole reply. Fails with -ENOENT if no daemon
 * runs on that state folder.
 */
tg_must_check int tg_control_ask(const char *state,
				 const struct tg_control_request *request,
				 struct tg_buf *reply, struct tg_error *error);

#endif /* TG_CONTROL_H */
