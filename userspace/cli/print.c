// SPDX-License-Identifier: MIT
#include "cli/print.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TG_COLUMN_GAP 2

void tg_print_json(struct tg_str json)
{
	const unsigned char *at = (const unsigned char *)json.data;
	const unsigned char *end = at + json.len;

	if (!isatty(STDOUT_FILENO)) {
		fwrite(json.data, 1, json.len, stdout);
		return;
	}
	for (; at < end; at++) {
		const bool is_c1 = at[0] == 0xc2 && at + 1 < end &&
				   at[1] < 0xa0;

		at += is_c1;
		if (is_c1 || *at == 0x7f)
			printf("\\u%04x", *at);
		else
			putchar(*at);
	}
}

void tg_table_cell(struct tg_table *table, struct tg_str text)
{
	tg_buf_add_printable(&table->cells, text);
	tg_buf_add_char(&table->cells, '\t');
	if (++table->row_len > table->columns)
		table->columns++;
}

void tg_table_json_cell(struct tg_table *table, const struct tg_json *value)
{
	struct tg_buf text = { 0 };

	if (!value->escaped) {
		tg_table_cell(table, value->type == TG_JSON_NULL ? TG_STR("-") :
								   value->text);
		return;
	}
	tg_json_unescape(&text, value);
	tg_table_cell(table, tg_buf_str(&text));
	table->cells.failed |= text.failed;
	tg_buf_free(&text);
}

void tg_table_end_row(struct tg_table *table)
{
	tg_buf_add_char(&table->cells, '\n');
	table->row_len = 0;
}

void tg_table_json_rows(struct tg_table *table, const struct tg_json *array)
{
	struct tg_json_iter rows = tg_json_members(array);
	struct tg_json row, key, value;

	while (tg_json_next(&rows, NULL, &row)) {
		struct tg_json_iter cells = tg_json_members(&row);

		while (tg_json_next(&cells, &key, &value))
			tg_table_json_cell(table, &value);
		tg_table_end_row(table);
	}
}

static void tg_table_measure(struct tg_str rows, int *widths)
{
	while (rows.len) {
		struct tg_str row = tg_str_cut(&rows, '\n');

		for (int *widest = widths; row.len; widest++) {
			int width = (int)tg_utf8_count(tg_str_cut(&row, '\t'));

			*widest = TG_MAX(*widest, width);
		}
	}
}

static void tg_table_print_row(struct tg_str row, const int *widths)
{
	while (row.len) {
		struct tg_str cell = tg_str_cut(&row, '\t');
		int padding = *widths++ - (int)tg_utf8_count(cell);

		fwrite(cell.data, 1, cell.len, stdout);
		if (row.len)
			printf("%*s", padding + TG_COLUMN_GAP, "");
	}
	putchar('\n');
}

enum tg_exit tg_table_print(struct tg_cli *cli, struct tg_table *table)
{
	struct tg_str rows = tg_buf_str(&table->cells);
	int *widths = tg_zalloc(table->columns * sizeof(*widths));
	enum tg_exit status = TG_EXIT_DONE;

	if (table->cells.failed) {
		status = tg_fail(&cli->error, TG_EXIT_FAILED, "out of memory");
		rows.len = 0;
	}
	tg_table_measure(rows, widths);
	while (rows.len)
		tg_table_print_row(tg_str_cut(&rows, '\n'), widths);
	free(widths);
	tg_buf_free(&table->cells);
	return status;
}

static void tg_table_heading(struct tg_table *table,
			     const struct tg_json *array)
{
	struct tg_json_iter iter = tg_json_members(array);
	struct tg_json first, key, value;

	if (!tg_json_next(&iter, NULL, &first))
		return;
	iter = tg_json_members(&first);
	while (tg_json_next(&iter, &key, &value))
		tg_table_json_cell(table, &key);
	tg_table_end_row(table);
	for (size_t i = 0; i < table->cells.len; i++)
		table->cells.data[i] =
			(char)toupper((unsigned char)table->cells.data[i]);
}

/* A nested value goes under its path, such as "daemon.ready". */
static void tg_table_fields(struct tg_table *table, struct tg_buf *path,
			    const struct tg_json *object)
{
	struct tg_json_iter iter = tg_json_members(object);
	const size_t prefix = path->len;
	struct tg_json key, value;

	while (tg_json_next(&iter, &key, &value)) {
		path->len = prefix;
		tg_json_unescape(path, &key);
		if (value.type == TG_JSON_OBJECT) {
			tg_buf_add_char(path, '.');
			tg_table_fields(table, path, &value);
			continue;
		}
		tg_table_cell(table, tg_buf_str(path));
		tg_table_json_cell(table, &value);
		tg_table_end_row(table);
	}
}

enum tg_exit tg_cli_print(struct tg_cli *cli, const struct tg_buf *json)
{
	const struct tg_str text = tg_buf_str(json);
	struct tg_table table = { 0 };
	struct tg_buf path = { 0 };
	struct tg_json value;

	if (json->failed)
		return tg_fail(&cli->error, TG_EXIT_FAILED, "out of memory");
	if (cli->options[TG_OPT_JSON]) {
		tg_print_json(text);
		putchar('\n');
		return TG_EXIT_DONE;
	}
	if (tg_json_parse(text, &value, &cli->error))
		return TG_EXIT_FAILED;
	if (value.type == TG_JSON_ARRAY) {
		tg_table_heading(&table, &value);
		tg_table_json_rows(&table, &value);
	} else {
		tg_table_fields(&table, &path, &value);
		tg_buf_free(&path);
	}
	return tg_table_print(cli, &table);
}
