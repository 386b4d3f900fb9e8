/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A whole bus, new for each input, whose loop the target turns. Its id is eight
 * times 'A', its one login is app:secret, and it dials no one.
 */
#ifndef FUZZ_RIG_H
#define FUZZ_RIG_H

#include "daemon/bus/uplink.h"
#include "fuzz/lib/fuzz.h"

/* Our end of a connection. */
struct line {
	int fd;
	struct tg_buf heard;
};

struct rig {
	struct tg_bus bus;
	struct tg_bus_config config;
	struct line tested;
	struct line witness; /* subscribes to all, and publishes at the end */
	bool logged_in;
};

/* options are names and values of [bus] in turn, and then NULL. */
struct rig *rig_open(const char *const *options);

/* Returns the bus's end. */
int line_open(struct line *line);

/* Appends what it heard, unless heard is NULL. */
void line_close(struct line *line, struct tg_buf *heard);

/* Sends in pieces of up to most bytes, and lets the bus finish with each. */
void rig_send(struct rig *rig, struct line *line, struct tg_str bytes,
	      size_t most);

/* Checks that the peers leave nothing behind. Appends what each line heard. */
void rig_close(struct rig *rig, struct tg_buf *tested, struct tg_buf *witness);

/* Fails unless a NATS client could read it all. */
void require_readable(struct tg_str heard);

#endif /* FUZZ_RIG_H */
