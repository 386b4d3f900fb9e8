/* SPDX-License-Identifier: MIT */
#ifndef TG_BUS_OUTBOX_H
#define TG_BUS_OUTBOX_H

#include <sys/uio.h>

#include "base/str.h"

#define TG_PIECE_SIZES 5 /* 256 B, 1 KiB ... 64 KiB */
#define TG_MAX_CLAIM 32768

/* The memory of all outboxes. All zeroes is an empty store. */
struct tg_store {
	uint64_t used; /* bytes */
	uint64_t spare;
	bool busy; /* a piece was taken since the last trim */
	struct tg_piece *spares[TG_PIECE_SIZES];
};

/* A large message, which its recipients share. */
struct tg_body {
	size_t refs;
	size_t len;
	char bytes[];
};

/* A run of output: whole messages in its own bytes, or the end of a body. */
struct tg_piece {
	struct tg_piece *next;
	char *start; /* of what is unsent */
	char *end;
	size_t room; /* after end */
	struct tg_body *body;
	uint8_t order; /* its size is 256 B times four to this power */
	bool marked;
	char bytes[];
};

/* What waits for one socket. All zeroes is empty, and owns no memory. */
struct tg_outbox {
	struct tg_piece *head;
	struct tg_piece *tail;
	size_t pending; /* bytes */
};

/* With one reference, the caller's. NULL for lack of memory. */
struct tg_body *tg_body_new(struct tg_store *store, struct tg_str bytes);
void tg_body_put(struct tg_store *store, struct tg_body *body);

/* Gives the spare memory back, unless it was needed since the last call. */
void tg_store_trim(struct tg_store *store);
void tg_store_free(struct tg_store *store);

char *tg_outbox_grow(struct tg_outbox *outbox, struct tg_store *store,
		     size_t len);

/*
 * Where to write a message of up to len bytes, which is at most TG_MAX_CLAIM;
 * NULL for lack of memory. tg_outbox_commit() takes the end of what was written.
 */
static inline char *tg_outbox_claim(struct tg_outbox *outbox,
				    struct tg_store *store, size_t len)
{
	if (tg_unlikely(!outbox->tail || outbox->tail->room < len))
		return tg_outbox_grow(outbox, store, len);
	return outbox->tail->end;
}

static inline void tg_outbox_commit(struct tg_outbox *outbox, char *end)
{
	struct tg_piece *tail = outbox->tail;
	const size_t len = end - tail->end;

	tail->end = end;
	tail->room -= len;
	outbox->pending += len;
}

/* Ends the message just committed with body, from offset on. */
tg_must_check bool tg_outbox_share(struct tg_outbox *outbox,
				   struct tg_store *store, struct tg_body *body,
				   size_t offset);

/* Appends a line that tg_outbox_hurry() can move. */
tg_must_check bool tg_outbox_mark(struct tg_outbox *outbox,
				  struct tg_store *store, struct tg_str line);

/* Moves the marked line, if it still waits, to the first gap between messages. */
void tg_outbox_hurry(struct tg_outbox *outbox);

/* What waits behind the large message that is being sent, if one is. */
size_t tg_outbox_backlog(const struct tg_outbox *outbox);

/* Describes the start of the output, and returns the number of vectors. */
int tg_outbox_peek(const struct tg_outbox *outbox, struct iovec *vectors,
		   int most);

/* Forgets the first len bytes, which is at most all. */
void tg_outbox_drop(struct tg_outbox *outbox, struct tg_store *store,
		    size_t len);

#endif /* TG_BUS_OUTBOX_H */
