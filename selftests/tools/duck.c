// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: duck FILE SQL [RUNS]
 *
 * Plain DuckDB, to make files and to compare with. Prints the rows of the last
 * statement, or with RUNS the mean microseconds of a run after the first.
 */
#include <duckdb.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

static void print_rows(duckdb_result *result)
{
	const idx_t columns = duckdb_column_count(result);

	for (idx_t i = 0; i < duckdb_row_count(result) * columns; i++) {
		char *text = duckdb_value_varchar(result, i % columns,
						  i / columns);

		printf("%s%c", text ? text : "",
		       (i + 1) % columns ? ',' : '\n');
		duckdb_free(text);
	}
}

int main(int argc, char **argv)
{
	const uint64_t runs = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;
	duckdb_connection connection;
	duckdb_database database;
	duckdb_result result;
	uint64_t start_ns = 0;

	if (argc < 3)
		errx(2, "usage: duck FILE SQL [RUNS]");
	if (duckdb_open(argv[1], &database) ||
	    duckdb_connect(database, &connection))
		errx(1, "cannot open %s", argv[1]);
	for (uint64_t i = 0; i <= runs; i++) {
		if (duckdb_query(connection, argv[2], &result))
			errx(1, "%s", duckdb_result_error(&result));
		if (!runs)
			print_rows(&result);
		duckdb_destroy_result(&result);
		if (!i)
			start_ns = tg_now_ns();
	}
	if (runs)
		printf("%ju\n", (uintmax_t)((tg_now_ns() - start_ns) / runs /
					    TG_NS_PER_US));
	duckdb_disconnect(&connection);
	duckdb_close(&database);
	return 0;
}
