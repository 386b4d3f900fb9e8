/* SPDX-License-Identifier: MIT */
/* Talking to the module: one request at a time, then its replies. */
#ifndef TG_LIB_NETLINK_H
#define TG_LIB_NETLINK_H

#include <libmnl/libmnl.h>

#include "libtidegate/error.h"
#include "libtidegate/tidegate.h"

/* The largest page of a dump that the kernel makes */
#define TG_REPLY_ROOM 32768
#define TG_REQUEST_ROOM 1024

struct tidegate {
	struct mnl_socket *socket;
	uint16_t family;
	uint32_t sequence; /* of the latest request */
	bool skipped;	   /* an event came while a reply was awaited */

	const struct nlmsghdr *next; /* in replies */
	int left;		     /* bytes from there on */

	/* The attributes of the latest message; NULL for those it lacks */
	const struct nlattr *attrs[__TIDEGATE_A_COUNT];

	_Alignas(uint64_t) char request[TG_REQUEST_ROOM];
	_Alignas(uint64_t) char replies[TG_REPLY_ROOM];
};

/* Says why the module could not be loaded and what to do; returns -ENOENT. */
int tg_module_missing(void);

/* Starts a request, to which the caller adds attributes. */
struct nlmsghdr *tg_nl_request(struct tidegate *tg, enum tidegate_cmd command);

/* Fails if the name is too long for a class. */
tg_must_check int tg_nl_put_class(struct nlmsghdr *request, const char *name);
void tg_nl_put_settings(struct nlmsghdr *request, uint16_t type,
			const struct tidegate_settings *settings);

tg_must_check int tg_nl_send(struct tidegate *tg);

/* Returns 1 with the next reply in tg->attrs, and 0 after the last. */
tg_must_check int tg_nl_reply(struct tidegate *tg);

/* Returns 1 with an event in tg->attrs, or an error such as -EAGAIN. */
tg_must_check int tg_nl_event(struct tidegate *tg);

/*
 * Sends the request and calls read(), which may be NULL, for each reply until
 * it returns something other than 0. Returns that, or the kernel's verdict.
 */
tg_must_check int tg_nl_call(struct tidegate *tg,
			     int (*read)(struct tidegate *tg, void *context),
			     void *context);

/* Each gives zeroes for what the latest message lacks. */
uint32_t tg_nl_u32(const struct tidegate *tg, enum tidegate_attr type);
void tg_nl_bytes(const struct tidegate *tg, enum tidegate_attr type, void *to,
		 size_t size);
void tg_nl_string(const struct tidegate *tg, enum tidegate_attr type, char *to,
		  size_t size);
void tg_nl_settings(const struct nlattr *nest, struct tidegate_settings *to);
void tg_nl_conn(const struct tidegate *tg, struct tidegate_conn *conn);

#endif /* TG_LIB_NETLINK_H */
