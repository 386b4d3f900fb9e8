/* SPDX-License-Identifier: GPL-2.0-only */
/* Blocking TCP to 127.0.0.1, for tools. A failure ends the program. */
#ifndef TG_TEST_WIRE_H
#define TG_TEST_WIRE_H

#include "base/buf.h"

int wire_dial(long port);
void wire_send(int fd, struct tg_str bytes);

/* Discards what arrives, up to and including text. */
void wire_await(int fd, const char *text);

/* Dials a NATS server and logs in; login is USER:PASSWORD or NULL. */
int wire_join(long port, const char *login);

/* Returns once the NATS server has obeyed all that was sent. */
void wire_sync(int fd);

#endif /* TG_TEST_WIRE_H */
