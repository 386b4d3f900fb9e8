// SPDX-License-Identifier: MIT
/* tidegate query, and the requests that are running. */
#include <stdio.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "cli/daemon.h"

static void tg_make_printable(struct tg_buf *text)
{
	struct tg_buf raw = *text;

	*text = (struct tg_buf){ .failed = raw.failed };
	tg_buf_add_printable(text, tg_buf_str(&raw));
	tg_buf_free(&raw);
}

/* NULL is an empty cell, so an empty string is a pair of quotes. */
static void tg_csv_cell(const struct tg_json *value, struct tg_buf *text,
			bool to_terminal)
{
	bool quote;

	if (value->type == TG_JSON_NULL)
		return;
	text->len = 0;
	if (value->type == TG_JSON_STRING)
		tg_json_unescape(text, value);
	else
		tg_buf_add(text, value->text);
	if (to_terminal)
		tg_make_printable(text);

	quote = !text->len || strcspn(tg_buf_cstr(text), ",\"\r\n") < text->len;
	if (quote)
		putchar_unlocked('"');
	for (size_t i = 0; i < text->len; i++) {
		if (text->data[i] == '"')
			putchar_unlocked('"');
		putchar_unlocked(text->data[i]);
	}
	if (quote)
		putchar_unlocked('"');
}

static void tg_csv_row(const struct tg_json *row, struct tg_buf *scratch,
		       bool to_terminal)
{
	struct tg_json_iter cells = tg_json_members(row);
	struct tg_json value;

	for (bool first = true; tg_json_next(&cells, NULL, &value);
	     first = false) {
		if (!first)
			putchar_unlocked(',');
		tg_csv_cell(&value, scratch, to_terminal);
	}
	putchar_unlocked('\n');
}

static void tg_table_row(struct tg_table *table, const struct tg_json *row)
{
	struct tg_json_iter cells = tg_json_members(row);
	struct tg_json value;

	while (tg_json_next(&cells, NULL, &value))
		tg_table_json_cell(table, &value);
	tg_table_end_row(table);
}

static enum tg_exit tg_query_print_rows(struct tg_cli *cli,
					const struct tg_json *columns,
					const struct tg_json *rows)
{
	struct tg_json_iter iter = tg_json_members(rows);
	const bool to_terminal = isatty(STDOUT_FILENO);
	struct tg_json row = *columns;
	struct tg_table table = { 0 };

	do {
		if (cli->options[TG_OPT_CSV])
			tg_csv_row(&row, &table.cells, to_terminal);
		else
			tg_table_row(&table, &row);
	} while (tg_json_next(&iter, NULL, &row));

	if (cli->options[TG_OPT_CSV])
		table.cells.len = 0;
	return tg_table_print(cli, &table);
}

void tg_query_print_changes(const struct tg_json *reply)
{
	struct tg_json changes;

	if (tg_json_get(reply, "changes", &changes))
		printf("%.*s %s changed\n", TG_STR_ARG(changes.text),
		       tg_str_equal(changes.text, TG_STR("1")) ? "row" :
								 "rows");
}

static enum tg_exit tg_query_print(struct tg_cli *cli, struct tg_str text)
{
	struct tg_json reply, columns, rows = { .text = TG_STR("[]") };
	bool has_rows;

	if (tg_json_parse(text, &reply, &cli->error))
		return TG_EXIT_FAILED;
	has_rows = tg_json_get(&reply, "columns", &columns) &&
		   tg_json_get(&reply, "rows", &rows);

	if (cli->options[TG_OPT_JSON]) {
		tg_print_json(rows.text);
		putchar('\n');
	} else if (has_rows) {
		return tg_query_print_rows(cli, &columns, &rows);
	} else if (!cli->options[TG_OPT_CSV]) {
		tg_query_print_changes(&reply);
	}
	return TG_EXIT_DONE;
}

static enum tg_exit tg_query_ask(struct tg_cli *cli, enum tg_control_type type,
				 struct tg_str data)
{
	struct tg_control_request request = {
		type,
		{ [TG_ATTR_DATABASE] = tg_cli_value(cli, TG_OPT_DATABASE),
		  [TG_ATTR_DATA] = data },
	};
	enum tg_exit status = TG_EXIT_FAILED;
	struct tg_buf reply = { 0 };

	if (!cli->options[TG_OPT_JSON])
		request.values[TG_ATTR_ARRAYS] = TG_STR("");
	if (!tg_cli_ask(cli, &request, &reply))
		status = tg_query_print(cli, tg_buf_str(&reply));
	tg_buf_free(&reply);
	return status;
}

int tg_query_command(struct tg_cli *cli, struct tg_str request,
		     struct tg_buf *reply)
{
	const struct tg_control_request command = {
		TG_CONTROL_MANAGE,
		{ [TG_ATTR_DATABASE] = tg_cli_value(cli, TG_OPT_DATABASE),
		  [TG_ATTR_DATA] = request },
	};

	return tg_cli_ask(cli, &command, reply);
}

enum tg_exit tg_query_manage(struct tg_cli *cli, struct tg_buf *request)
{
	enum tg_exit status;

	tg_json_close_object(request);
	status = tg_query_ask(cli, TG_CONTROL_MANAGE, tg_buf_str(request));
	tg_buf_free(request);
	return status;
}

static enum tg_exit tg_query_sql(struct tg_cli *cli, struct tg_str sql)
{
	struct tg_buf request = { 0 };

	if (!cli->options[TG_OPT_EXPLAIN] && !cli->options[TG_OPT_NO_REWRITE])
		return tg_query_ask(cli, TG_CONTROL_QUERY, sql);
	tg_json_open_object(&request, NULL);
	tg_json_string(&request, "command", "query");
	tg_json_str(&request, "sql", sql);
	tg_json_bool(&request, "explain", cli->options[TG_OPT_EXPLAIN]);
	tg_json_bool(&request, "rewrite", !cli->options[TG_OPT_NO_REWRITE]);
	return tg_query_manage(cli, &request);
}

static enum tg_exit tg_query(struct tg_cli *cli)
{
	enum tg_exit status = TG_EXIT_FAILED;
	struct tg_buf sql = { 0 };

	if (cli->options[TG_OPT_JSON] && cli->options[TG_OPT_CSV])
		return tg_fail(&cli->error, TG_EXIT_USAGE,
			       "give --json or --csv, not both");
	if (!tg_cli_text(cli, cli->args[0], &sql))
		status = tg_query_sql(cli, tg_buf_str(&sql));
	tg_buf_free(&sql);
	return status;
}

static enum tg_exit tg_request_list(struct tg_cli *cli)
{
	const struct tg_control_request request = { TG_CONTROL_REQUEST_LIST };

	return tg_cli_order(cli, &request);
}

static enum tg_exit tg_request_cancel(struct tg_cli *cli)
{
	const struct tg_control_request request = {
		TG_CONTROL_REQUEST_CANCEL,
		{ [TG_ATTR_DATA] = tg_str(cli->args[0]) },
	};

	return tg_cli_order(cli, &request);
}

const struct tg_command tg_query_commands[] = {
	{
		.name = "query",
		.synopsis =
			"[--database DB] [--json | --csv] [--explain] [--no-rewrite] SQL",
		.summary = "Run SQL on one of the daemon's databases",
		.details =
			"With -, the SQL is on standard input. Several statements are one transaction,\n"
			"and one of them may return rows. Interrupting the command cancels it.\n"
			"On a columnar database, --explain runs the query and shows its plan instead of\n"
			"its rows, and --no-rewrite turns early and partial grouping off.",
		.example = "tidegate query 'SELECT count(*) FROM products'",
		.options = TG_TAKES(DATABASE) | TG_TAKES(JSON) | TG_TAKES(CSV) |
			   TG_TAKES(EXPLAIN) | TG_TAKES(NO_REWRITE),
		.min_args = 1,
		.max_args = 1,
		.run = tg_query,
	},
	{
		.name = "request list",
		.synopsis = "[--json]",
		.summary =
			"List the requests that run on a worker or wait for one",
		.example = "tidegate request list",
		.options = TG_TAKES(JSON),
		.run = tg_request_list,
	},
	{
		.name = "request cancel",
		.synopsis = "ID",
		.summary = "Cancel a request, and roll back what it did",
		.example = "tidegate request cancel 1042",
		.min_args = 1,
		.max_args = 1,
		.run = tg_request_cancel,
	},
	{ 0 },
};
