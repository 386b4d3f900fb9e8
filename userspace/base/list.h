/* SPDX-License-Identifier: MIT */
#ifndef TG_LIST_H
#define TG_LIST_H

#include "base/util.h"

/* A ring of embedded links. An empty head or a loose link points to itself. */
struct tg_list {
	struct tg_list *next;
	struct tg_list *prev;
};

/* The body must not unlink the entry that it is given. */
#define tg_list_for_each(link, head) \
	for ((link) = (head)->next; (link) != (head); (link) = (link)->next)

static inline void tg_list_init(struct tg_list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool tg_list_empty(const struct tg_list *head)
{
	return head->next == head;
}

static inline void tg_list_append(struct tg_list *head, struct tg_list *link)
{
	link->next = head;
	link->prev = head->prev;
	head->prev->next = link;
	head->prev = link;
}

static inline void tg_list_prepend(struct tg_list *head, struct tg_list *link)
{
	tg_list_append(head->next, link);
}

/* Harmless on a loose link. */
static inline void tg_list_remove(struct tg_list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	tg_list_init(link);
}

/* Unlinks and returns the first entry, or NULL. */
static inline struct tg_list *tg_list_pop(struct tg_list *head)
{
	struct tg_list *first = head->next;

	if (first == head)
		return NULL;
	head->next = first->next;
	head->next->prev = head;
	tg_list_init(first);
	return first;
}

/* Moves every entry of from to the end of head. */
static inline void tg_list_splice(struct tg_list *head, struct tg_list *from)
{
	if (tg_list_empty(from))
		return;
	from->next->prev = head->prev;
	head->prev->next = from->next;
	from->prev->next = head;
	head->prev = from->prev;
	tg_list_init(from);
}

#endif /* TG_LIST_H */
