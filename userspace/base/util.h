/* SPDX-License-Identifier: MIT */
#ifndef TG_UTIL_H
#define TG_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TG_ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define TG_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TG_MAX(a, b) ((a) > (b) ? (a) : (b))

#define tg_container_of(pointer, type, member) \
	((type *)((char *)(pointer)-offsetof(type, member)))

#define tg_must_check __attribute__((warn_unused_result))
#define tg_printf(string, first) __attribute__((format(printf, string, first)))
#define tg_unlikely(condition) __builtin_expect(!!(condition), 0)

/* For a word that threads share without a lock. */
#define TG_READ_ONCE(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define TG_WRITE_ONCE(word, value) \
	__atomic_store_n(&(word), value, __ATOMIC_RELEASE)
#define TG_ATOMIC_ADD(word, amount) \
	__atomic_add_fetch(&(word), amount, __ATOMIC_ACQ_REL)
#define TG_ATOMIC_SUB(word, amount) \
	__atomic_sub_fetch(&(word), amount, __ATOMIC_ACQ_REL)

/* Adds to a counter that one thread writes and others read. */
#define TG_COUNT(counter, amount) TG_WRITE_ONCE(counter, (counter) + (amount))

#define TG_NS_PER_US UINT64_C(1000)
#define TG_NS_PER_MS UINT64_C(1000000)
#define TG_NS_PER_S UINT64_C(1000000000)

/* The monotonic clock. */
uint64_t tg_now_ns(void);

/*
 * Zeroed memory for a program's own small objects; the process ends if there
 * is none. What a peer can make large belongs in a tg_buf, which reports it.
 */
void *tg_zalloc(size_t size) __attribute__((malloc, returns_nonnull));

#endif /* TG_UTIL_H */
