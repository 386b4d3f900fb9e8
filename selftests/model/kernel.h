/* SPDX-License-Identifier: GPL-2.0-only */
/* What the bucket and the wheel need of the kernel. */
#ifndef TG_MODEL_KERNEL_H
#define TG_MODEL_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t u32;
typedef unsigned long long u64;
typedef long long s64;

#define NSEC_PER_MSEC 1000000L
#define NSEC_PER_SEC 1000000000L

#define BIT_ULL(n) (1ULL << (n))
#define __ffs64(word) __builtin_ctzll(word)

#define min(a, b) ((a) < (b) ? (a) : (b))
#define min_t(type, a, b) min((type)(a), (type)(b))
#define clamp_t(type, value, least, most)                \
	((type)(value) < (type)(least) ? (type)(least) : \
					 min_t(type, value, most))

#define check_mul_overflow __builtin_mul_overflow
#define div_u64(a, b) ((u64)(a) / (u32)(b))
#define div64_u64(a, b) ((u64)(a) / (u64)(b))
#define mul_u64_u64_div_u64(a, b, c) ((u64)((__uint128_t)(a) * (b) / (c)))

struct hlist_node {
	struct hlist_node *next, **pprev;
};

struct hlist_head {
	struct hlist_node *first;
};

static inline void hlist_add_head(struct hlist_node *node,
				  struct hlist_head *head)
{
	*node = (struct hlist_node){ head->first, &head->first };
	if (node->next)
		node->next->pprev = &node->next;
	head->first = node;
}

static inline void hlist_del_init(struct hlist_node *node)
{
	*node->pprev = node->next;
	if (node->next)
		node->next->pprev = node->pprev;
	*node = (struct hlist_node){ NULL, NULL };
}

#endif /* TG_MODEL_KERNEL_H */
