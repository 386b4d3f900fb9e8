/* SPDX-License-Identifier: MIT */
/* Text for a source is kept as the inside of a DuckDB string; see nickname.h. */
#ifndef TG_COLUMNAR_PUSH_H
#define TG_COLUMNAR_PUSH_H

#include "engines/columnar/nickname.h"
#include "engines/columnar/plan.h"

/* A leaf that is a nickname, and who applies which terms of its filter. */
struct tg_push {
	struct tg_block *block;
	struct tg_work *work;
	const struct tg_leaf *leaf;
	bool postgres;
	bool sqlite;
	const char *where; /* the source, in its SQL */
	const char *rest;  /* DuckDB, in its own */
};

static inline const json_t *tg_column_at(const struct tg_table *table, int at)
{
	return json_array_get(json_object_get(table->definition, "columns"),
			      at);
}

static inline const char *tg_read_sql(struct tg_work *work,
				      const json_t *column)
{
	return tg_inside(work, tg_member(column, "read"));
}

/* push_filter.c */
struct tg_push tg_push_filter(struct tg_block *block, int leaf);

/* NULL unless node is a column that the source compares as DuckDB does. */
const json_t *tg_sure_column(const struct tg_push *push, const json_t *node);

/* NULL if the source must not judge it. */
const char *tg_term_sql(const struct tg_push *push, const json_t *node);

#endif /* TG_COLUMNAR_PUSH_H */
