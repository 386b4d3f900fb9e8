/* SPDX-License-Identifier: MIT */
/* Settings and connections as our own programs show them. */
#ifndef TG_LIB_DESCRIBE_H
#define TG_LIB_DESCRIBE_H

#include "base/buf.h"
#include "libtidegate/tidegate.h"

/* Adds the settings that are given, with times in seconds, to an object. */
void tg_json_settings(struct tg_buf *out,
		      const struct tidegate_settings *settings);

struct tg_conn_end {
	char text[64];
};

/* As ADDRESS:PORT, with an IPv6 address in brackets. */
struct tg_conn_end tg_conn_local(const struct tidegate_conn *conn);
struct tg_conn_end tg_conn_peer(const struct tidegate_conn *conn);

const char *tg_conn_state(const struct tidegate_conn *conn);
const char *tg_conn_protocol(const struct tidegate_conn *conn);

/* Adds the members of a connection to an object. */
void tg_json_conn(struct tg_buf *out, const struct tidegate_conn *conn);

#endif /* TG_LIB_DESCRIBE_H */
