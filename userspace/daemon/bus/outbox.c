// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "daemon/bus/outbox.h"

#define TG_SMALLEST_PIECE 256
/* Without spares, malloc() would return the pages and fault them in each turn. */
#define TG_MAX_SPARE ((uint64_t)32 * 1024 * 1024)

static size_t tg_piece_size(unsigned int order)
{
	return (size_t)TG_SMALLEST_PIECE << 2 * order;
}

struct tg_body *tg_body_new(struct tg_store *store, struct tg_str bytes)
{
	struct tg_body *body = malloc(sizeof(*body) + bytes.len);

	if (!body)
		return NULL;
	body->refs = 1;
	body->len = bytes.len;
	memcpy(body->bytes, bytes.data, bytes.len);
	TG_COUNT(store->used, body->len);
	return body;
}

void tg_body_put(struct tg_store *store, struct tg_body *body)
{
	if (!body || --body->refs)
		return;
	TG_COUNT(store->used, -body->len);
	free(body);
}

static struct tg_piece *tg_outbox_extend(struct tg_outbox *outbox,
					 struct tg_store *store,
					 unsigned int order)
{
	const size_t size = tg_piece_size(order);
	struct tg_piece *piece = store->spares[order];

	if (piece) {
		store->spares[order] = piece->next;
		store->spare -= size;
	} else {
		piece = malloc(size);
		if (!piece)
			return NULL;
	}
	store->busy = true;
	TG_COUNT(store->used, size);
	*piece = (struct tg_piece){ .start = piece->bytes,
				    .end = piece->bytes,
				    .room = size - sizeof(*piece),
				    .order = order };
	*(outbox->tail ? &outbox->tail->next : &outbox->head) = piece;
	outbox->tail = piece;
	return piece;
}

static void tg_piece_release(struct tg_store *store, struct tg_piece *piece)
{
	const size_t size = tg_piece_size(piece->order);

	tg_body_put(store, piece->body);
	TG_COUNT(store->used, -size);
	if (store->spare + size > TG_MAX_SPARE) {
		free(piece);
		return;
	}
	piece->next = store->spares[piece->order];
	store->spares[piece->order] = piece;
	store->spare += size;
}

void tg_store_free(struct tg_store *store)
{
	for (size_t order = 0; order < TG_PIECE_SIZES; order++) {
		while (store->spares[order]) {
			struct tg_piece *piece = store->spares[order];

			store->spares[order] = piece->next;
			free(piece);
		}
	}
	store->spare = 0;
}

void tg_store_trim(struct tg_store *store)
{
	if (!store->busy)
		tg_store_free(store);
	store->busy = false;
}

/* Pieces grow with the backlog, so one message for many peers takes little. */
char *tg_outbox_grow(struct tg_outbox *outbox, struct tg_store *store,
		     size_t len)
{
	const struct tg_piece *tail = outbox->tail;
	unsigned int order = tail && !tail->body ? tail->order + 1 : 0;
	struct tg_piece *piece;

	while (tg_piece_size(order) - sizeof(*piece) < len)
		order++;
	piece = tg_outbox_extend(outbox, store,
				 TG_MIN(order, TG_PIECE_SIZES - 1));
	return piece ? piece->end : NULL;
}

bool tg_outbox_share(struct tg_outbox *outbox, struct tg_store *store,
		     struct tg_body *body, size_t offset)
{
	struct tg_piece *piece = tg_outbox_extend(outbox, store, 0);

	if (!piece)
		return false;
	body->refs++;
	piece->body = body;
	piece->start = body->bytes + offset;
	piece->end = body->bytes + body->len;
	piece->room = 0;
	outbox->pending += body->len - offset;
	return true;
}

bool tg_outbox_mark(struct tg_outbox *outbox, struct tg_store *store,
		    struct tg_str line)
{
	struct tg_piece *piece = tg_outbox_extend(outbox, store, 0);

	if (!piece)
		return false;
	tg_outbox_commit(outbox, mempcpy(piece->end, line.data, line.len));
	piece->room = 0;
	piece->marked = true;
	return true;
}

void tg_outbox_hurry(struct tg_outbox *outbox)
{
	struct tg_piece *gap = outbox->head, *before, *marked;

	/* The head stays first, since part of it may have been sent. */
	if (gap && gap->next && gap->next->body)
		gap = gap->next;
	before = gap;
	while (before && before->next && !before->next->marked)
		before = before->next;
	if (!before || !before->next)
		return;

	marked = before->next;
	marked->marked = false;
	if (before == gap)
		return;
	if (outbox->tail == marked)
		outbox->tail = before;
	before->next = marked->next;
	marked->next = gap->next;
	gap->next = marked;
}

size_t tg_outbox_backlog(const struct tg_outbox *outbox)
{
	const struct tg_piece *piece = outbox->head;

	if (piece && !piece->body)
		piece = piece->next;
	return outbox->pending -
	       (piece && piece->body ? piece->end - piece->start : 0);
}

int tg_outbox_peek(const struct tg_outbox *outbox, struct iovec *vectors,
		   int most)
{
	const struct tg_piece *piece = outbox->head;
	int count = 0;

	for (; piece && count < most; piece = piece->next)
		vectors[count++] = (struct iovec){ piece->start,
						   piece->end - piece->start };
	return count;
}

void tg_outbox_drop(struct tg_outbox *outbox, struct tg_store *store,
		    size_t len)
{
	struct tg_piece *piece;

	outbox->pending -= len;
	while ((piece = outbox->head) &&
	       len >= (size_t)(piece->end - piece->start)) {
		len -= piece->end - piece->start;
		outbox->head = piece->next;
		tg_piece_release(store, piece);
	}
	if (piece)
		piece->start += len;
	else
		outbox->tail = NULL;
}
