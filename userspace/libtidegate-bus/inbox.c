// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "libtidegate-bus/inbox.h"

#define TG_LETTER_OVERHEAD 256

struct tg_letter {
	struct tg_list link;
	natsMsg *message;
};

static size_t tg_letter_size(const natsMsg *message)
{
	return TG_LETTER_OVERHEAD + natsMsg_GetDataLength(message);
}

/* The caller holds the lock, or is the last user. */
static natsMsg *tg_inbox_pop(struct tg_inbox *inbox)
{
	struct tg_letter *letter = tg_container_of(
		tg_list_pop(&inbox->messages), struct tg_letter, link);
	natsMsg *message = letter->message;

	free(letter);
	inbox->bytes -= tg_letter_size(message);
	return message;
}

void tg_inbox_init(struct tg_inbox *inbox)
{
	pthread_mutex_init(&inbox->lock, NULL);
	pthread_cond_init(&inbox->changed, NULL);
	tg_list_init(&inbox->messages);
}

void tg_inbox_destroy(struct tg_inbox *inbox)
{
	while (!tg_list_empty(&inbox->messages))
		natsMsg_Destroy(tg_inbox_pop(inbox));
	pthread_cond_destroy(&inbox->changed);
	pthread_mutex_destroy(&inbox->lock);
}

bool tg_inbox_put(struct tg_inbox *inbox, natsMsg *message, size_t most)
{
	struct tg_letter *letter = NULL;

	pthread_mutex_lock(&inbox->lock);
	if (!most || inbox->bytes < most) {
		letter = tg_zalloc(sizeof(*letter));
		letter->message = message;
		tg_list_append(&inbox->messages, &letter->link);
		inbox->bytes += tg_letter_size(message);
		pthread_cond_broadcast(&inbox->changed);
	}
	pthread_mutex_unlock(&inbox->lock);
	return letter;
}

natsMsg *tg_inbox_take(struct tg_inbox *inbox)
{
	natsMsg *message = NULL;

	pthread_mutex_lock(&inbox->lock);
	while (tg_list_empty(&inbox->messages) && !inbox->closed)
		pthread_cond_wait(&inbox->changed, &inbox->lock);
	if (!inbox->closed)
		message = tg_inbox_pop(inbox);
	pthread_mutex_unlock(&inbox->lock);
	return message;
}

void tg_inbox_close(struct tg_inbox *inbox)
{
	pthread_mutex_lock(&inbox->lock);
	inbox->closed = true;
	pthread_cond_broadcast(&inbox->changed);
	pthread_mutex_unlock(&inbox->lock);
}
