/* SPDX-License-Identifier: MIT */
#ifndef TG_BUS_NAMES_H
#define TG_BUS_NAMES_H

#include "base/error.h"

#define TG_MAX_SERVER_NAMES 32

enum tg_start {
	TG_START_NEVER,
	TG_START_ALWAYS,    /* as soon as it is found not to run */
	TG_START_ON_DEMAND, /* once no name has answered */
};

/* A logical connection name: [START_PREFIX:][PROTOCOL:][NODE][:PORT]. */
struct tg_server_name {
	enum tg_start start;
	char address[272]; /* HOST:PORT */
	uint16_t port;
};

struct tg_server_names {
	struct tg_server_name list[TG_MAX_SERVER_NAMES];
	unsigned int count;
};

/* The names that follow _random are shuffled, anew by each call. */
tg_must_check int tg_server_names_parse(const char *text,
					struct tg_server_names *names,
					struct tg_error *error);

#endif /* TG_BUS_NAMES_H */
