/* SPDX-License-Identifier: MIT */
#ifndef TG_CLI_PRINT_H
#define TG_CLI_PRINT_H

#include "base/json_reader.h"
#include "cli/cli.h"

/* Prints JSON. A terminal gets escapes for the controls that JSON lets through. */
void tg_print_json(struct tg_str json);

/* Lines up columns. All zeroes is an empty table. */
struct tg_table {
	struct tg_buf cells; /* each ends in a tab, and each row in a newline */
	size_t row_len;	     /* cells in the current row */
	size_t columns;	     /* cells in the longest row */
};

/* Adds a cell to the current row. The text is made safe for a terminal. */
void tg_table_cell(struct tg_table *table, struct tg_str text);

/* Adds a cell that shows value, with a dash for null. */
void tg_table_json_cell(struct tg_table *table, const struct tg_json *value);

/* Adds a row for each object of an array, with the values in their order. */
void tg_table_json_rows(struct tg_table *table, const struct tg_json *array);

void tg_table_end_row(struct tg_table *table);

/* Prints the table and frees it. */
enum tg_exit tg_table_print(struct tg_cli *cli, struct tg_table *table);

/*
 * Prints a JSON document: as it is with --json, and otherwise an array of
 * objects as a table under their keys, and an object as a line for each value.
 */
enum tg_exit tg_cli_print(struct tg_cli *cli, const struct tg_buf *json);

#endif /* TG_CLI_PRINT_H */
