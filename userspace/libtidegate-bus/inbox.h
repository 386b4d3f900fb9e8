/* SPDX-License-Identifier: MIT */
#ifndef TG_BUS_INBOX_H
#define TG_BUS_INBOX_H

#include <pthread.h>

#include "base/list.h"
#include "libtidegate-bus/tidegate-bus.h"

/*
 * What has arrived for one subscription. libnats forgets its own queue when a
 * connection closes; this one outlasts them all.
 */
struct tg_inbox {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct tg_list messages;
	size_t bytes;
	bool closed;
};

void tg_inbox_init(struct tg_inbox *inbox);
void tg_inbox_destroy(struct tg_inbox *inbox);

/* Takes over message, unless most bytes wait already; 0 is no limit. */
tg_must_check bool tg_inbox_put(struct tg_inbox *inbox, natsMsg *message,
				size_t most);

/* Waits for a message; NULL once the inbox is closed. */
natsMsg *tg_inbox_take(struct tg_inbox *inbox);
void tg_inbox_close(struct tg_inbox *inbox);

#endif /* TG_BUS_INBOX_H */
