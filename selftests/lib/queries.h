/* SPDX-License-Identifier: GPL-2.0-only */
/* Random tables and queries, from the state of random(). */
#ifndef TG_TEST_QUERIES_H
#define TG_TEST_QUERIES_H

#include <stdlib.h>

#include "base/buf.h"

#define QUERY_TABLES 5 /* named a, b, c... */

static inline unsigned int roll(unsigned int sides)
{
	return random() % sides;
}

#define PICK(...)                                    \
	((const char *const[]){ __VA_ARGS__ })[roll( \
		TG_ARRAY_SIZE(((const char *const[]){ __VA_ARGS__ })))]

/* A query that gives a table's rows. */
void random_table(struct tg_buf *sql);

/* A query whose rows the data decides. Returns whether it decides their order. */
bool random_query(struct tg_buf *sql);

#endif /* TG_TEST_QUERIES_H */
