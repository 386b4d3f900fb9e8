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

/* Finds the separator that the header uses most; returns the column count. */
static int tg_csv_sniff(struct tg_work *work, const char *path, char *separator)
{
	static const char separators[] = ",;\t|";
	int counts[sizeof(separators)] = { 0 }, best = 0, c;
	FILE *file = fopen(path, "re");
	bool quoted = false;

	if (!file) {
		tg_work_fail(work, "58030", "cannot open it: %s",
			     strerror(errno));
		return 0;
	}
	while ((c = getc(file)) > 0 && (quoted || !strchr("\r\n", c))) {
		const char *found = strchr(separators, c);

		quoted ^= c == '"';
		if (found && !quoted &&
		    ++counts[found - separators] > counts[best])
			best = (int)(found - separators);
	}
	if (!c)
		tg_work_fail(
			work, "22021",
			"it is not text in UTF-8; save it in that encoding");
	fclose(file);
	*separator = separators[best];
	return counts[best] + 1;
}

static const char *tg_csv_reader(struct tg_work *work, const char *path,
				 char separator, bool header,
				 const char *columns)
{
	return tg_text(
		work,
		"read_csv(%s, auto_detect = false, header = %s, delim = '%c', quote = '\"', escape = '\"', allow_quoted_nulls = false, strict_mode = true, columns = {%s})",
		tg_quote_text(work, path), header ? "true" : "false", separator,
		columns);
}

static const char *tg_csv_open(struct tg_work *work, const char *path)
{
	char separator = ',';
	const int count = tg_csv_sniff(work, path, &separator);
	const char *numbered = "", *named = "";
	const json_t *header;

	for (int i = 0; i < count; i++)
		tg_append(work, &numbered, ", ",
			  tg_text(work, "column%d: 'VARCHAR'", i + 1));
	header = json_array_get(
		tg_sql(work, "SELECT trim(COLUMNS(*)) FROM %s LIMIT 1",
		       tg_csv_reader(work, path, separator, false, numbered)),
		0);
	if (!header)
		tg_work_fail(work, "22000", "it has no header line");
	for (int i = 0; i < count; i++) {
		const char *name = tg_element(header, i);

		if (!name[0])
			tg_work_fail(work, "22000",
				     "line 1: column %d has no name", i + 1);
		for (int j = 0; j < i; j++)
			if (strcasecmp(name, tg_element(header, j)) == 0)
				tg_work_fail(work, "42711",
					     "line 1: two columns are named %s",
					     name);
		tg_append(work, &named, ", ",
			  tg_text(work, "%s: 'VARCHAR'",
				  tg_quote_name(work, name)));
	}
	return tg_csv_reader(work, path, separator, true, named);
}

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

/* A value must come back from the table's type as it went in. */
static void tg_column_check_fit(struct tg_work *work, const char *column,
				const char *own, const char *wanted)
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
			     tg_element(row, 0), tg_element(row, 1), column,
			     wanted);
}

static const char *tg_columns_typed(struct tg_work *work, const json_t *found,
				    bool text, const struct tg_table *like)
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
		const char *type = text ? tg_text_type(work, column) :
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
			tg_column_check_fit(work, column, type,
					    like->columns[at].type);
			type = like->columns[at].type;
			name = like->columns[at].name;
		}
		items[at] = tg_text(work, "%s::%s AS %s", column, type,
				    tg_quote_name(work, name));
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
	bool good = true;
	char *line = NULL;

	while (file && good && getline(&line, &room, file) > 0) {
		json_error_t error;
		json_t *row = json_loads(
			line, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);

		number++;
		good = json_is_object(row) || !tg_str_trim(tg_str(line)).len;
		if (!good)
			tg_sql_fail(&work->run->error, "22000", "line %zu: %s",
				    number,
				    row ? "it is not an object" : error.text);
		json_decref(row);
	}
	free(line);
	if (file)
		fclose(file);
}

void tg_source_stage(struct tg_work *work, const char *path, const char *format,
		     const struct tg_table *like)
{
	const bool text = strcmp(format, "csv") == 0;
	const char *reader = "";

	if (text)
		reader = tg_csv_open(work, path);
	else if (strcmp(format, "jsonl") == 0)
		reader = tg_text(
			work,
			"read_json(%s, format = 'newline_delimited', records = true, sample_size = -1, field_appearance_threshold = 0, map_inference_threshold = -1, dateformat = '%%Y-%%m-%%d', timestampformat = '%%Y-%%m-%%d %%H:%%M:%%S')",
			tg_quote_text(work, path));
	else if (strcmp(format, "parquet") == 0)
		reader = tg_text(work, "read_parquet(%s)",
				 tg_quote_text(work, path));
	else
		tg_work_fail(work, "0A000",
			     "the format '%s' is not csv, jsonl or parquet",
			     format);

	/* DuckDB reads Parquet as fast as its own tables. */
	tg_sql(work, "CREATE TEMP %s " TG_RAW " AS FROM %s",
	       like || format[0] != 'p' ? "TABLE" : "VIEW", reader);
	if (work->err == -EIO && strcmp(format, "jsonl") == 0)
		tg_jsonl_blame(work, path);
	tg_sql(work, "CREATE TEMP VIEW " TG_STAGE " AS SELECT %s FROM " TG_RAW,
	       tg_columns_typed(work, tg_describe(work, TG_RAW), text, like));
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
