/* SPDX-License-Identifier: MIT */
#ifndef TG_CLI_BUS_CLIENT_H
#define TG_CLI_BUS_CLIENT_H

#include <stdio.h>

#include "cli/cli.h"

/*
 * A NATS client of the bus's socket in the state folder, which libnats cannot
 * reach. It needs no password, no port and no certificate.
 */
struct tg_bus_client {
	struct tg_error *error;
	bool observer; /* it talks only to the server, and is in no report */
	FILE *in;
	struct tg_buf out; /* callers append commands */
	uint64_t max_payload;
	char *line;
	size_t line_size;
	struct tg_buf body;
};

/* Until the next is read. */
struct tg_bus_message {
	struct tg_str subject;
	struct tg_str reply;
	struct tg_str headers;
	struct tg_str payload;
};

/* Joins the project of --project. Needs tg_bus_client_close() even if it fails. */
tg_must_check int tg_bus_client_open(struct tg_bus_client *client,
				     struct tg_cli *cli, bool observer);
void tg_bus_client_close(struct tg_bus_client *client);

/* Returns once the server has obeyed; an error that it sends is a failure. */
tg_must_check int tg_bus_client_publish(struct tg_bus_client *client,
					const char *subject,
					struct tg_str payload);

tg_must_check int tg_bus_client_request(struct tg_bus_client *client,
					const char *subject,
					struct tg_str payload,
					struct tg_bus_message *reply);

/* Sends what is in out, and waits for a message. */
tg_must_check int tg_bus_client_next(struct tg_bus_client *client,
				     struct tg_bus_message *message);

#endif /* TG_CLI_BUS_CLIENT_H */
