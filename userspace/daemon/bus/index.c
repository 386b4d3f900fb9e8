// SPDX-License-Identifier: MIT
/*
 * A node's literal children but one are found in one table for the whole tree,
 * so a node is small and a step costs the same however many siblings it has.
 */
#include <stdlib.h>

#include "base/subject.h"
#include "daemon/bus/index.h"
#include "daemon/bus/words.h"

#define TG_MEMOS 256
#define TG_MEMO_LARGE 32768 /* bytes */
#define TG_OVERHEAD 32	    /* of malloc(), and a place in a table */

struct tg_node {
	struct tg_hash_link link;
	struct tg_node *parent;
	struct tg_node *first; /* a literal child, often the only one */
	struct tg_node *any;   /* the child * */
	struct tg_node *rest;  /* the child > */
	struct tg_list subs;
	uint32_t literals; /* the number of other children */
	uint16_t len;
	char token[];
};

struct tg_memo {
	uint64_t generation;
	struct tg_buf subject;
	struct tg_buf subs;
};

static struct tg_str tg_node_token(const struct tg_node *node)
{
	return (struct tg_str){ node->token, node->len };
}

static uint64_t tg_node_hash(const struct tg_node *parent, struct tg_str token)
{
	return tg_hash_str(token) + (uintptr_t)parent / sizeof(max_align_t);
}

static struct tg_node *tg_node_literal(const struct tg_index *index,
				       const struct tg_node *parent,
				       struct tg_str token)
{
	struct tg_hash_link *link = NULL;
	uint64_t hash;

	if (parent->first && tg_str_equal(tg_node_token(parent->first), token))
		return parent->first;
	if (!parent->literals)
		return NULL;
	hash = tg_node_hash(parent, token);
	while ((link = tg_hash_find(&index->literals, hash, link))) {
		struct tg_node *node = tg_container_of(link, struct tg_node,
						       link);

		if (node->parent == parent &&
		    tg_str_equal(tg_node_token(node), token))
			return node;
	}
	return NULL;
}

static struct tg_node *tg_node_new(struct tg_node *parent, struct tg_str token)
{
	struct tg_node *node = tg_zalloc(sizeof(*node) + token.len);

	node->parent = parent;
	tg_list_init(&node->subs);
	node->len = token.len;
	memcpy(node->token, token.data, token.len);
	return node;
}

static struct tg_node *tg_node_descend(struct tg_index *index,
				       struct tg_node *parent,
				       struct tg_str token)
{
	struct tg_node *node;

	if (tg_token_is(token, '*') || tg_token_is(token, '>')) {
		struct tg_node **child = token.data[0] == '*' ? &parent->any :
								&parent->rest;

		if (!*child)
			*child = tg_node_new(parent, token);
		return *child;
	}
	node = tg_node_literal(index, parent, token);
	if (node)
		return node;
	node = tg_node_new(parent, token);
	if (!parent->first) {
		parent->first = node;
	} else {
		tg_hash_add(&index->literals, &node->link,
			    tg_node_hash(parent, token));
		parent->literals++;
	}
	return node;
}

void tg_index_add(struct tg_index *index, struct tg_sub *sub,
		  struct tg_str pattern)
{
	if (!index->root) {
		index->root = tg_node_new(NULL, TG_STR(""));
		index->memos = tg_zalloc(TG_MEMOS * sizeof(*index->memos));
	}
	sub->node = index->root;
	while (pattern.len)
		sub->node = tg_node_descend(index, sub->node,
					    tg_str_cut(&pattern, '.'));
	if (sub->remote)
		tg_list_prepend(&sub->node->subs, &sub->in_node);
	else
		tg_list_append(&sub->node->subs, &sub->in_node);
	index->remote += sub->remote;
	index->generation++;
	index->count++;
}

void tg_index_remove(struct tg_index *index, struct tg_sub *sub)
{
	struct tg_node *node = sub->node, *parent;

	tg_list_remove(&sub->in_node);
	index->generation++;
	index->count--;
	index->remote -= sub->remote;

	for (; node->parent && tg_list_empty(&node->subs) && !node->literals &&
	       !node->first && !node->any && !node->rest;
	     node = parent) {
		parent = node->parent;
		if (parent->first == node) {
			parent->first = NULL;
		} else if (parent->any == node) {
			parent->any = NULL;
		} else if (parent->rest == node) {
			parent->rest = NULL;
		} else {
			tg_hash_remove(&index->literals, &node->link);
			parent->literals--;
		}
		free(node);
	}
}

static void tg_subs_add(struct tg_buf *subs, struct tg_sub *sub)
{
	tg_buf_add(subs, (struct tg_str){ (const char *)&sub, sizeof(sub) });
}

static void tg_node_collect(struct tg_index *index, const struct tg_node *node,
			    struct tg_buf *plain)
{
	struct tg_list *link;

	tg_list_for_each(link, &node->subs) {
		struct tg_sub *sub = tg_container_of(link, struct tg_sub,
						     in_node);

		tg_subs_add(sub->queue_len ? &index->members : plain, sub);
	}
}

static void tg_node_match(struct tg_index *index, const struct tg_node *node,
			  struct tg_str subject, struct tg_buf *plain)
{
	while (node && subject.len) {
		const struct tg_str token = tg_str_cut(&subject, '.');

		if (node->rest)
			tg_node_collect(index, node->rest, plain);
		if (node->any)
			tg_node_match(index, node->any, subject, plain);
		node = tg_node_literal(index, node, token);
	}
	if (node)
		tg_node_collect(index, node, plain);
}

static int tg_compare_queues(const void *left, const void *right)
{
	return tg_queue_order(tg_sub_queue(*(struct tg_sub *const *)left),
			      tg_sub_queue(*(struct tg_sub *const *)right));
}

static void tg_index_group_members(struct tg_index *index, struct tg_buf *subs)
{
	struct tg_sub **members = (struct tg_sub **)index->members.data;
	const size_t count = index->members.len / sizeof(*members);
	size_t sorted = 1;

	while (sorted < count &&
	       tg_compare_queues(members + sorted - 1, members + sorted) <= 0)
		sorted++;
	if (sorted < count)
		qsort(members, count, sizeof(*members), tg_compare_queues);

	for (size_t i = 0; i < count; i++) {
		tg_subs_add(subs, members[i]);
		if (i + 1 == count ||
		    tg_compare_queues(members + i, members + i + 1))
			tg_subs_add(subs, NULL);
	}
}

static void tg_memo_clear(struct tg_memo *memo, size_t keep)
{
	memo->generation = 0;
	tg_buf_reset(&memo->subject, keep);
	tg_buf_reset(&memo->subs, keep);
}

static void tg_memo_fill(struct tg_index *index, struct tg_memo *memo,
			 struct tg_str subject)
{
	tg_memo_clear(memo, SIZE_MAX);
	tg_buf_reset(&index->members, SIZE_MAX);
	tg_buf_add(&memo->subject, subject);
	if (tg_subject_is_valid(subject))
		tg_node_match(index, index->root, subject, &memo->subs);
	tg_subs_add(&memo->subs, NULL);
	tg_index_group_members(index, &memo->subs);
	if (!memo->subs.failed && !index->members.failed)
		memo->generation = index->generation;

	if (memo->subs.size > TG_MEMO_LARGE && memo != index->large) {
		if (index->large)
			tg_memo_clear(index->large, 0);
		index->large = memo;
	}
}

static inline bool tg_memo_holds(const struct tg_index *index,
				 const struct tg_memo *memo,
				 struct tg_str subject)
{
	return memo->generation == index->generation &&
	       tg_word_equal(tg_buf_str(&memo->subject), subject);
}

struct tg_matches tg_index_match(struct tg_index *index, struct tg_str subject)
{
	static struct tg_sub *const none[] = { NULL };
	struct tg_memo *memo = index->latest;

	if (!index->count)
		return (struct tg_matches){ none, none + 1 };
	if (!memo || !tg_memo_holds(index, memo, subject)) {
		memo = &index->memos[tg_hash_str(subject) % TG_MEMOS];
		if (!tg_memo_holds(index, memo, subject))
			tg_memo_fill(index, memo, subject);
		index->latest = memo;
	}
	if (tg_unlikely(!memo->generation))
		return (struct tg_matches){ none, none + 1 };
	return (struct tg_matches){
		(struct tg_sub **)memo->subs.data,
		(struct tg_sub **)(memo->subs.data + memo->subs.len),
	};
}

void tg_index_free(struct tg_index *index)
{
	for (size_t i = 0; index->memos && i < TG_MEMOS; i++)
		tg_memo_clear(&index->memos[i], 0);
	free(index->memos);
	free(index->root);
	tg_hash_free(&index->literals);
	tg_buf_free(&index->members);
}

size_t tg_sub_cost(const struct tg_sub *sub)
{
	size_t cost = TG_OVERHEAD + sizeof(*sub) + sub->sid_len +
		      sub->queue_len;

	for (const struct tg_node *node = sub->node; node->parent;
	     node = node->parent)
		cost += TG_OVERHEAD + sizeof(*node) + node->len;
	return cost;
}

static void tg_node_path(const struct tg_node *node, struct tg_buf *out)
{
	if (node->parent->parent) {
		tg_node_path(node->parent, out);
		tg_buf_add_char(out, '.');
	}
	tg_buf_add(out, tg_node_token(node));
}

void tg_sub_pattern(const struct tg_sub *sub, struct tg_buf *out)
{
	tg_node_path(sub->node, out);
}

bool tg_sub_is_eldest(const struct tg_sub *sub)
{
	const struct tg_list *before = sub->in_node.prev;

	return before == &sub->node->subs ||
	       tg_container_of(before, struct tg_sub, in_node)->remote;
}

const struct tg_sub *tg_sub_younger(const struct tg_sub *sub)
{
	if (sub->in_node.next == &sub->node->subs)
		return NULL;
	return tg_container_of(sub->in_node.next, struct tg_sub, in_node);
}
