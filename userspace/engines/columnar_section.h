/* SPDX-License-Identifier: MIT */
/* What is known of a columnar database before DuckDB is loaded. */
#ifndef TG_COLUMNAR_SECTION_H
#define TG_COLUMNAR_SECTION_H

#include "engines/engine.h"

#define TG_MAX_PARTITIONS 64 /* a set of them is one word */

/* Each query uses every processor. */
#define TG_COLUMNAR_SESSIONS 16
#define TG_COLUMNAR_DIALECT                                        \
	{                                                          \
		.markers = TG_MARKER_DOLLAR, .dollar_quotes = true \
	}

/*
 * Checks the section, and returns the number of partitions. Each that is in
 * another daemon gets its place in urls, which has room for TG_MAX_PARTITIONS.
 */
tg_must_check int tg_columnar_section_read(const struct tg_source *source,
					   struct tg_str *urls,
					   struct tg_error *error);

#endif /* TG_COLUMNAR_SECTION_H */
