// SPDX-License-Identifier: MIT
/* Has Trino check and describe a statement. Nothing of it stays on the server. */
#include <stdlib.h>

#include "base/units.h"
#include "engines/trino/trino.h"

/* DESCRIBE takes it in a header, where it may be three times as long. */
#define TG_TRINO_MAX_SQL ((size_t)256 * 1024)

/* Where the rows of DESCRIBE have what is needed here. */
#define TG_TRINO_INPUT_TYPE 1
#define TG_TRINO_OUTPUT_NAME 0
#define TG_TRINO_OUTPUT_TYPE 4

/* Takes the rows of a DESCRIBE. */
struct tg_trino_description {
	struct tg_sink sink;
	struct tg_trino_statement *statement;
	const char *sql; /* the statement, as DESCRIBE is to see it */
	unsigned int type_column;
	unsigned int inputs;   /* so far */
	struct tg_buf columns; /* an array of struct tg_field */
};

bool tg_trino_is_call(const char *sql)
{
	return tg_token_is(tg_first_word(sql, TG_TRINO_DIALECT), "CALL");
}

/* In Trino, neither a WITH nor a function can hide a change. */
bool tg_trino_only_reads(const char *sql)
{
	static const char *const verbs[] = { "SELECT", "VALUES", "WITH",
					     "TABLE",  "SHOW",	 "DESCRIBE",
					     "USE",    "SET" };
	const struct tg_str verb = tg_first_word(sql, TG_TRINO_DIALECT);

	for (size_t i = 0; i < TG_ARRAY_SIZE(verbs); i++)
		if (tg_str_equal_nocase(verb, tg_str(verbs[i])))
			return true;
	return false;
}

static struct tg_trino_description *tg_trino_description(struct tg_sink *sink)
{
	return tg_container_of(sink, struct tg_trino_description, sink);
}

static int tg_trino_describe_begin(struct tg_sink *sink,
				   const struct tg_field *columns,
				   unsigned int count, struct tg_error *error)
{
	if (count <= tg_trino_description(sink)->type_column)
		return tg_sql_fail(error, "58004", "DESCRIBE gives no types");
	return 0;
}

static char *tg_trino_cell_dup(const struct tg_value *value)
{
	return tg_str_dup(value->type == TG_VALUE_TEXT ? value->bytes :
							 TG_STR(""));
}

/* type is such as decimal(12,2) or varchar(25). */
static void tg_trino_read_size(struct tg_field *column, const char *type)
{
	const char *size = strchr(type, '(');
	char *end;

	if (!size ||
	    (column->type != TG_SQL_DECIMAL && column->type != TG_SQL_CHAR &&
	     column->type != TG_SQL_VARCHAR))
		return;
	column->length = strtoul(size + 1, &end, 10);
	if (*end == ',')
		column->scale = strtoul(end + 1, NULL, 10);
}

static int tg_trino_describe_column(struct tg_sink *sink,
				    const struct tg_value *values,
				    struct tg_error *error)
{
	struct tg_buf *columns = &tg_trino_description(sink)->columns;
	struct tg_field *column =
		(struct tg_field *)tg_buf_reserve(columns, sizeof(*column));
	struct tg_trino_hint hint;
	char *type;

	if (!column)
		return tg_sql_fail(error, "57011", "out of memory");
	columns->len += sizeof(*column);
	type = tg_trino_cell_dup(&values[TG_TRINO_OUTPUT_TYPE]);
	hint = tg_trino_hint_read(type);
	*column = (struct tg_field){
		tg_trino_cell_dup(&values[TG_TRINO_OUTPUT_NAME]),
		tg_trino_hint_type(&hint),
	};
	tg_trino_read_size(column, type);
	free(type);
	return 0;
}

static int tg_trino_describe_input(struct tg_sink *sink,
				   const struct tg_value *values,
				   struct tg_error *error)
{
	struct tg_trino_description *description = tg_trino_description(sink);
	struct tg_trino_statement *statement = description->statement;
	const unsigned int i = description->inputs++;
	char *type = tg_trino_cell_dup(&values[TG_TRINO_INPUT_TYPE]);

	if (i < statement->base.param_count)
		statement->hints[i] = tg_trino_hint_read(type);
	free(type);
	return 0;
}

static int tg_trino_describe(struct tg_trino_session *session,
			     struct tg_trino_description *description,
			     const char *sql, struct tg_run *run)
{
	const struct tg_trino_query query = {
		.sql = tg_str(sql),
		.prepared = description->sql,
		.schema = run->schema,
		.sink = &description->sink,
	};
	const int err = tg_trino_query(session, &query, run);

	return err == -ESTALE ? -EIO : err;
}

static int tg_trino_describe_columns(struct tg_trino_session *session,
				     struct tg_trino_statement *statement,
				     const char *sql, struct tg_run *run)
{
	struct tg_trino_description description = {
		{ tg_trino_describe_begin, tg_trino_describe_column },
		statement,
		sql,
		TG_TRINO_OUTPUT_TYPE,
	};
	const int err = tg_trino_describe(session, &description,
					  "DESCRIBE OUTPUT " TG_TRINO_PREPARED,
					  run);

	statement->base.columns = (struct tg_field *)description.columns.data;
	statement->base.column_count = description.columns.len /
				       sizeof(struct tg_field);
	return err;
}

/*
 * Counts the markers. If there are hints, each marker in CAST(? AS TYPE) gets
 * that type, which DESCRIBE does not tell.
 */
static unsigned int tg_trino_scan_markers(const char *sql,
					  struct tg_trino_hint *hints)
{
	struct tg_str token, last = TG_STR(""), before = TG_STR("");
	unsigned int count = 0;

	while ((token = tg_next_token(&sql, TG_TRINO_DIALECT)).len) {
		const char *rest = sql;

		if (tg_token_is(token, "?")) {
			if (hints && tg_token_is(before, "CAST") &&
			    tg_token_is(last, "(") &&
			    tg_token_is(tg_next_token(&rest, TG_TRINO_DIALECT),
					"AS"))
				hints[count] = tg_trino_hint_read(rest);
			count++;
		}
		before = last;
		last = token;
	}
	return count;
}

/*
 * To DESCRIBE, a marker is a NULL of no type, so it takes '%' || ? to make an
 * array. Returns sql, from tg_zalloc(), with such markers cast to text.
 */
static char *tg_trino_type_concatenations(const char *sql)
{
	static const char cast[] = "CAST(? AS varchar)";
	char *typed =
		tg_zalloc(strlen(sql) + 1 +
			  tg_trino_scan_markers(sql, NULL) * sizeof(cast));
	struct tg_str token, last = TG_STR("");
	uint64_t in_concat =
		0; /* a bit for each open bracket, the latest lowest */
	const char *copied = sql;
	char *end = typed;

	for (; (token = tg_next_token(&sql, TG_TRINO_DIALECT)).len;
	     last = token) {
		const char *rest = sql;
		const char *next = tg_next_token(&rest, TG_TRINO_DIALECT).data;
		const bool after_bars = tg_token_is(last, "|") &&
					last.data > copied &&
					last.data[-1] == '|';

		if (strchr("([", *token.data))
			in_concat = in_concat << 1 |
				    tg_token_is(last, "concat");
		else if (strchr(")]", *token.data))
			in_concat >>= 1;
		if (tg_token_is(token, "?") &&
		    (after_bars || strncmp(next, "||", 2) == 0 ||
		     ((in_concat & 1) && strchr("(,", *last.data) &&
		      strchr(",)", *next)))) {
			end = stpcpy(mempcpy(end, copied, token.data - copied),
				     cast);
			copied = sql;
		}
	}
	memcpy(end, copied, strlen(copied) + 1);
	return typed;
}

static int tg_trino_describe_params(struct tg_trino_session *session,
				    struct tg_trino_statement *statement,
				    const char *sql, struct tg_run *run)
{
	struct tg_statement *base = &statement->base;
	struct tg_trino_description description = {
		{ tg_trino_describe_begin, tg_trino_describe_input },
		statement,
		sql,
		TG_TRINO_INPUT_TYPE,
	};
	const int err = tg_trino_describe(session, &description,
					  "DESCRIBE INPUT " TG_TRINO_PREPARED,
					  run);

	/* Trino does not look for markers in a CALL. */
	if (tg_trino_is_call(statement->sql))
		description.inputs = base->param_count;
	/* In a row pattern, ? is no marker. */
	if (description.inputs < base->param_count)
		base->param_count = description.inputs;
	else
		tg_trino_scan_markers(sql, statement->hints);
	for (unsigned int i = 0; i < base->param_count; i++)
		base->params[i].type = tg_trino_hint_type(&statement->hints[i]);
	return err;
}

int tg_trino_prepare(struct tg_session *base, const char *sql,
		     struct tg_run *run, struct tg_statement **result)
{
	const unsigned int count = tg_trino_scan_markers(sql, NULL);
	const bool only_reads = tg_trino_only_reads(sql);
	struct tg_trino_session *session = tg_trino(base);
	struct tg_trino_statement *statement;
	char *typed;
	int err = 0;

	if (strlen(sql) > TG_TRINO_MAX_SQL)
		return tg_sql_fail(&run->error, "54001",
				   "the statement is longer than %s",
				   tg_format_size(TG_TRINO_MAX_SQL).text);
	statement = tg_zalloc(sizeof(*statement));
	statement->base.params = tg_zalloc(count * sizeof(struct tg_field));
	statement->base.param_count = count;
	statement->base.read_only = only_reads;
	statement->sql = tg_str_dup(tg_str(sql));
	statement->hints = tg_zalloc(count * sizeof(*statement->hints));

	typed = tg_trino_type_concatenations(sql);
	/* Either DESCRIBE checks it, and a change has no columns to tell. */
	if (count || !only_reads)
		err = tg_trino_describe_params(session, statement, typed, run);
	if (!err && only_reads)
		err = tg_trino_describe_columns(session, statement, typed, run);
	free(typed);
	if (err)
		tg_trino_release(base, &statement->base);
	else
		*result = &statement->base;
	return err;
}

void tg_trino_release(struct tg_session *session, struct tg_statement *base)
{
	struct tg_trino_statement *statement = tg_trino_statement(base);

	tg_fields_free(base->params, base->param_count);
	tg_fields_free(base->columns, base->column_count);
	free(statement->hints);
	free(statement->sql);
	free(statement);
}
