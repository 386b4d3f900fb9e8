// SPDX-License-Identifier: MIT
/*
 * Reads a file into a temporary table. DuckDB's guess at a CSV file's types
 * rests on a sample and rounds to DOUBLE, so CSV is read as text, and a column
 * gets a type only if every value keeps its meaning in it.
 */
#include <stdio.h>
#include <stdlib.h>

#include "engines/columnar/store.h"

#define TG_RAW "temp.tidegate_raw"
#define TG_WHOLE "-?(0|[1-9][0-9]*)"
#define TG_DAY "[0-9]{4}-[0-9]{2}-[0-9]{2}"
/* What people take for a number or a date, such as 1,5 or $3 or 1/2/24. */
#define TG_FIGURE "[-+(]?\\p{Sc}? ?[0-9][-0-9.,:/'' \\x{a0}]*[%)\\p{Sc}]?"
#define TG_FIGURE_SAMPLE 1000
#define TG_MAX_DIGITS 38
#define TG_FAST_DIGITS 18 /* a DECIMAL of up to this many is one word */

/* In order of preference. */
static const struct tg_guess {
	const char *type;
	const char *pattern;
} tg_guesses[] = {
	{ "BIGINT", "0|-?[1-9][0-9]*" },
	{ "DECIMAL", TG_WHOLE "(\\.[0-9]+)?" },
	{ "DOUBLE", "-?(0|[1-9][0-9]{0,14})(\\.[0-9]+([eE][-+]?[0-9]{1,2})?|"
		    "[eE][-+][0-9]{1,2})?" },
	{ "DATE", TG_DAY },
	{ "TIMESTAMP",
	  TG_DAY "[ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\\.[0-9]{1,6})?)?" },
	{ "BOOLEAN", "(?i)true|false" },
};

/* NULL if the digits are too many. */
static const char *tg_decimal_type(struct tg_work *work, const char *column)
{
	const json_t *row = json_array_get(
		tg_sql(work,
		       "SELECT max(length(ltrim(split_part(%s, '.', 1), '-'))), max(length(split_part(%s, '.', 2))) FROM " TG_RAW,
		       column, column),
		0);
	const long scale = strtol(tg_element(row, 1), NULL, 10);
	const long digits = strtol(tg_element(row, 0), NULL, 10) + scale;

	if (digits > TG_MAX_DIGITS)
		return NULL;
	return tg_text(work, "DECIMAL(%d,%ld)",
		       digits > TG_FAST_DIGITS ? TG_MAX_DIGITS : TG_FAST_DIGITS,
		       scale);
}

static const char *tg_text_type(struct tg_work *work, const char *column)
{
	if (!json_array_size(tg_sql(work,
				    "SELECT 1 FROM " TG_RAW
				    " WHERE %s IS NOT NULL LIMIT 1",
				    column)))
		return "VARCHAR";
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_guesses); i++) {
		const char *type = tg_guesses[i].type;
		const bool decimal = strcmp(type, "DECIMAL") == 0;

		if (json_array_size(tg_sql(
			    work,
			    "SELECT 1 FROM " TG_RAW
			    " WHERE NOT regexp_full_match(%s, '%s') OR (%s IS NOT NULL AND TRY_CAST(%s AS %s) IS NULL) LIMIT 1",
			    column, tg_guesses[i].pattern, column, column,
			    decimal ? "VARCHAR" : type)))
			continue;
		if (decimal)
			type = tg_decimal_type(work, column);
		return type ? type : "VARCHAR";
	}
	return "VARCHAR";
}

/* Spaces, and the quotes of an empty cell, mean something only in text. */
static const char *tg_bare_value(struct tg_work *work, const char *column)
{
	return tg_text(work, "nullif(trim(%s), '')", column);
}

/* The value that keeps a column of figures text, as [row, value]; or NULL. */
static const json_t *tg_column_find_oddity(struct tg_work *work,
					   const char *value)
{
	if (strcmp(tg_cell(tg_sql(
			   work,
			   "SELECT avg(regexp_full_match(v, '%s')::INT) > 0.5 FROM (SELECT %s AS v FROM " TG_RAW
			   " LIMIT %d)",
			   TG_FIGURE, value, TG_FIGURE_SAMPLE)),
		   "true") != 0)
		return NULL;
	return json_array_get(
		tg_sql(work,
		       "SELECT rowid - (SELECT min(rowid) FROM " TG_RAW
		       ") + 1, left(%s, 40) FROM " TG_RAW
		       " WHERE NOT regexp_full_match(%s, '[-+]?[0-9]+(\\.[0-9]+)?|" TG_DAY
		       "') ORDER BY rowid LIMIT 1",
		       value, value),
		0);
}

/* Tells the user of each column that looks as if it should not be text. */
static void tg_columns_explain(struct tg_work *work)
{
	const json_t *columns = tg_describe(work, TG_STAGE), *column, *oddity;
	json_t *notes = tg_keep(work, json_array());

	tg_each(column, columns) {
		const char *name = tg_element(column, 0);

		if (strcmp(tg_element(column, 1), "VARCHAR") != 0)
			continue;
		oddity = tg_column_find_oddity(
			work, tg_bare_value(work, tg_quote_name(work, name)));
		if (oddity)
			json_array_append_new(
				notes,
				json_pack(
					"{ss}", "note",
					tg_text(work,
						"column %s is text, since row %s has '%s'; if it is not meant to be, write its values as 1234.5 or 2024-02-29, and load it again",
						name, tg_element(oddity, 0),
						tg_element(oddity, 1))));
	}
	tg_objects_send(work, "note", notes);
}

/* A value must come back from the table's type as it went in. */
static void tg_column_check_fit(struct tg_work *work, const char *name,
				const char *column, const char *own,
				const char *wanted)
{
	const json_t *row;

	if (strcmp(own, wanted) == 0 || strcmp(wanted, "VARCHAR") == 0)
		return;
	row = json_array_get(
		tg_sql(work,
		       "SELECT rowid - (SELECT min(rowid) FROM " TG_RAW
		       ") + 1, %s::VARCHAR FROM " TG_RAW
		       " WHERE TRY_CAST(TRY_CAST(%s AS %s) AS %s) IS DISTINCT FROM %s::%s ORDER BY TRY_CAST(%s AS %s) IS NOT NULL, rowid LIMIT 1",
		       column, column, wanted, own, column, own, column,
		       wanted),
		0);
	if (row)
		tg_work_fail(work, "22018",
			     "row %s: '%s' does not fit column %s, which is %s",
			     tg_element(row, 0), tg_element(row, 1), name,
			     wanted);
}

/* texts has the columns that were read as text as its keys; NULL is all. */
static const char *tg_columns_typed(struct tg_work *work, const json_t *found,
				    const json_t *texts,
				    const struct tg_table *like)
{
	const size_t count = json_array_size(found);
	const char **items = tg_zalloc((count + 1) * sizeof(*items));
	const char *list = "";
	const json_t *item;

	if (like && count != (size_t)like->column_count)
		tg_work_fail(work, "42802",
			     "it has %zu columns, and table %s has %d", count,
			     like->name, like->column_count);
	tg_each(item, found) {
		const char *name = tg_element(item, 0);
		const char *column = tg_quote_name(work, name);
		const bool as_text = !texts || json_object_get(texts, name);
		const char *value = as_text ? tg_bare_value(work, column) :
					      column;
		const char *type = as_text ? tg_text_type(work, value) :
					     tg_element(item, 1);
		const int at = like ? tg_table_column(like, name) :
				      (int)item_at;

		tg_store_progress(
			work->store, "finding types",
			TG_READ_PERCENT +
				(int)((TG_TYPED_PERCENT - TG_READ_PERCENT) *
				      (item_at + 1) / count));
		if (at < 0)
			tg_work_fail(work, "42703", "table %s has no column %s",
				     like->name, column);
		if (work->err)
			break;
		if (like) {
			tg_column_check_fit(work, column, value, type,
					    like->columns[at].type);
			type = like->columns[at].type;
			name = like->columns[at].name;
		}
		items[at] = tg_text(work, "%s::%s AS %s",
				    strcmp(type, "VARCHAR") ? value : column,
				    type, tg_quote_name(work, name));
	}
	for (size_t i = 0; i < count && !work->err; i++)
		tg_append(work, &list, ", ", items[i]);
	free(items);
	return list;
}

/* DuckDB's own line number is sometimes one too high. */
static void tg_jsonl_blame(struct tg_work *work, const char *path)
{
	FILE *file = fopen(path, "re");
	size_t room = 0, number = 0;
	bool good = true, empty = true;
	char *line = NULL;

	while (file && good && getline(&line, &room, file) > 0) {
		json_error_t error;
		json_t *row = json_loads(
			line, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);

		number++;
		good = json_is_object(row) || !tg_str_trim(tg_str(line)).len;
		if (!good)
			tg_sql_fail(
				&work->run->error, "22000",
				"line %zu: %s; JSON Lines has one object on each line, and lines that end in LF or CRLF",
				number,
				row ? "it is not an object" : error.text);
		empty &= !row;
		json_decref(row);
	}
	if (file && good && empty)
		tg_sql_fail(&work->run->error, "22000",
			    "it has no rows to take the columns from");
	free(line);
	if (file)
		fclose(file);
}

static const char *tg_jsonl_reader(struct tg_work *work, const char *path,
				   const char *columns)
{
	return tg_text(
		work,
		"read_json(%s, format = 'newline_delimited', records = true, dateformat = '%%Y-%%m-%%d', timestampformat = '%%Y-%%m-%%d %%H:%%M:%%S', %s)",
		tg_quote_text(work, path), columns);
}

/* Whether a DOUBLE column has a whole number that may have lost digits. */
static bool tg_jsonl_rounds(struct tg_work *work, const char *path,
			    const char *column)
{
	const char *reader = tg_jsonl_reader(
		work, path, tg_text(work, "columns = {%s: 'VARCHAR'}", column));

	return json_array_size(tg_sql(work,
				      "SELECT 1 FROM " TG_RAW
				      " WHERE abs(%s) >= 1e15 LIMIT 1",
				      column)) &&
	       json_array_size(tg_sql(
		       work,
		       "SELECT 1 FROM %s WHERE regexp_full_match(%s, '-?[0-9]{16,}') LIMIT 1",
		       reader, column));
}

/* As JSON a string would keep its quotes, and as a UUID lose its capitals. */
static bool tg_column_is_text(const struct tg_table *like, const char *name)
{
	const int at = like ? tg_table_column(like, name) : -1;

	return at >= 0 && strcmp(like->columns[at].type, "VARCHAR") == 0;
}

/* Reads such columns again as text, and adds their names to texts. */
static void tg_jsonl_stage(struct tg_work *work, const char *path,
			   const struct tg_table *like, json_t *texts)
{
	const json_t *found, *item;
	const char *columns = "";

	tg_sql(work, "CREATE TEMP TABLE " TG_RAW " AS FROM %s",
	       tg_jsonl_reader(
		       work, path,
		       "sample_size = -1, field_appearance_threshold = 0, map_inference_threshold = -1"));
	if (work->err == -EIO)
		tg_jsonl_blame(work, path);
	found = tg_describe(work, TG_RAW);
	tg_each(item, found) {
		const char *column = tg_quote_name(work, tg_element(item, 0));
		const char *type = tg_element(item, 1);

		if (tg_column_is_text(like, tg_element(item, 0)) ?
			    strcmp(type, "VARCHAR") != 0 :
			    strcmp(type, "DOUBLE") == 0 &&
				    tg_jsonl_rounds(work, path, column)) {
			json_object_set_new(texts, tg_element(item, 0),
					    json_true());
			type = "VARCHAR";
		}
		tg_append(work, &columns, ", ",
			  tg_text(work, "%s: %s", column,
				  tg_quote_text(work, type)));
	}
	if (json_object_size(texts))
		tg_sql(work,
		       "CREATE OR REPLACE TEMP TABLE " TG_RAW " AS FROM %s",
		       tg_jsonl_reader(work, path,
				       tg_text(work, "columns = {%s}",
					       columns)));
}

void tg_source_stage(struct tg_work *work, const char *path, const char *format,
		     const struct tg_table *like)
{
	const bool csv = strcmp(format, "csv") == 0;
	json_t *texts = csv ? NULL : tg_keep(work, json_object());

	if (csv)
		tg_sql(work, "CREATE TEMP TABLE " TG_RAW " AS FROM %s",
		       tg_csv_open(work, path));
	else if (strcmp(format, "jsonl") == 0)
		tg_jsonl_stage(work, path, like, texts);
	else if (strcmp(format, "parquet") == 0)
		/* DuckDB reads it as fast as its own tables, but it has no rowid. */
		tg_sql(work,
		       "CREATE TEMP %s " TG_RAW " AS FROM read_parquet(%s)",
		       like ? "TABLE" : "VIEW", tg_quote_text(work, path));
	else
		tg_work_fail(work, "0A000",
			     "the format '%s' is not csv, jsonl or parquet",
			     format);
	tg_sql(work, "CREATE TEMP VIEW " TG_STAGE " AS SELECT %s FROM " TG_RAW,
	       tg_columns_typed(work, tg_describe(work, TG_RAW), texts, like));
	if (csv && !like)
		tg_columns_explain(work);
}

void tg_source_unstage(struct tg_work *work)
{
	const json_t *views = tg_sql(
		work,
		"SELECT 1 FROM duckdb_views() WHERE temporary AND view_name = 'tidegate_raw'");

	tg_sql(work, "DROP VIEW " TG_STAGE);
	tg_sql(work, "DROP %s " TG_RAW,
	       json_array_size(views) ? "VIEW" : "TABLE");
}
