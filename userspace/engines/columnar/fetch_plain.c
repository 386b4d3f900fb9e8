// SPDX-License-Identifier: MIT
/* SQLite and ODBC cannot share a snapshot, so one statement reads each fetch. */
#include "engines/columnar/nickname.h"

struct tg_plain_reader {
	struct tg_sink sink;
	struct tg_tap *tap;
	json_t *columns; /* to describe the result in; or NULL */
	struct tg_writer writer;
	json_int_t rows_left;
};

static struct tg_plain_reader *tg_reader_of(struct tg_sink *sink)
{
	return tg_container_of(sink, struct tg_plain_reader, sink);
}

/* SQLite keeps what it is given, so most of its types depend on the values. */
static const char *tg_plain_type(struct tg_work *work,
				 const struct tg_field *field, bool sqlite)
{
	static const char *const names[] = {
		[TG_SQL_ANY] = "",
		[TG_SQL_BOOLEAN] = "BOOLEAN",
		[TG_SQL_SMALLINT] = "SMALLINT",
		[TG_SQL_INTEGER] = "INTEGER",
		[TG_SQL_BIGINT] = "BIGINT",
		[TG_SQL_DECIMAL] = "",
		[TG_SQL_DOUBLE] = "DOUBLE",
		[TG_SQL_CHAR] = "VARCHAR",
		[TG_SQL_VARCHAR] = "VARCHAR",
		[TG_SQL_DATE] = "DATE",
		[TG_SQL_TIME] = "TIME",
		[TG_SQL_TIMESTAMP] = "TIMESTAMP",
		[TG_SQL_BLOB] = "BLOB",
		[TG_SQL_JSON] = "JSON",
	};
	const unsigned int digits = TG_MIN(field->length, TG_DECIMAL_DIGITS);

	if (field->type == TG_SQL_DECIMAL && digits)
		return tg_text(work, "DECIMAL(%u,%u)", digits,
			       TG_MIN(field->scale, digits));
	return sqlite && field->type == TG_SQL_SMALLINT ? "BIGINT" :
							  names[field->type];
}

static json_t *tg_plain_column(const struct tg_tap *tap,
			       const struct tg_field *field)
{
	const bool sqlite = tap->lender->engine->in_process;
	struct tg_work *work = tap->work;
	const char *type = tg_plain_type(work, field, sqlite);
	const char *read = tg_quote(work, field->name,
				    tap->leader.session->backtick_names ? '`' :
									  '"');
	const char *compares = "";

	if (sqlite && tg_is_among(type, "VARCHAR")) {
		read = tg_text(work, "%s COLLATE BINARY", read);
		compares = "equality";
	} else if (sqlite ? field->type == TG_SQL_BIGINT :
			    field->plain_integer) {
		compares = "order";
	}
	return tg_source_column(field->name, type, read, compares);
}

static int tg_plain_begin(struct tg_sink *sink, const struct tg_field *fields,
			  unsigned int count, struct tg_error *error)
{
	const struct tg_plain_reader *reader = tg_reader_of(sink);

	if (!reader->columns && count != reader->writer.rowset->column_count)
		return tg_sql_fail(error, "58004", "the columns have changed");
	for (unsigned int i = 0; reader->columns && i < count; i++)
		if (json_array_append_new(reader->columns,
					  tg_plain_column(reader->tap,
							  &fields[i])))
			return tg_sql_fail(
				error, "22021",
				"the name of column %u is not text in UTF-8",
				i + 1);
	return 0;
}

static int tg_plain_row(struct tg_sink *sink, const struct tg_value *values,
			struct tg_error *error)
{
	struct tg_plain_reader *reader = tg_reader_of(sink);

	if (!reader->rows_left--)
		return -ENODATA;
	return tg_decode_values(&reader->writer, values, error);
}

/* The query's own run is lent, since that is where a cancel arrives. */
static int tg_plain_run(struct tg_plain_reader *reader, const char *sql)
{
	const struct tg_engine *engine = reader->tap->lender->engine;
	struct tg_session *session = reader->tap->leader.session;
	struct tg_run *run = reader->tap->work->run;
	struct tg_statement *const own_statement = run->statement;
	struct tg_sink *const own_sink = run->sink;
	const int64_t own_changes = run->changes;
	struct tg_statement *statement;
	int err = engine->prepare(session, sql, run, &statement);

	if (err)
		return err;
	reader->sink = (struct tg_sink){ tg_plain_begin, tg_plain_row };
	run->statement = statement;
	run->sink = &reader->sink;
	if (statement->param_count)
		run->status = tg_sql_fail(&run->error, "42601",
					  "the table's name is not valid");
	else
		engine->run(session, &run, 1);
	err = run->status;
	engine->release(session, statement);
	run->statement = own_statement;
	run->sink = own_sink;
	run->changes = own_changes;
	run->status = 0;
	return err == -ENODATA ? 0 : err;
}

static int tg_plain_describe(struct tg_tap *tap)
{
	struct tg_work *work = tap->work;
	int err = 0;

	for (size_t i = 0; !err && i < tap->count; i++) {
		struct tg_fetch *fetch = &tap->fetches[i];
		const char *table = tg_member(fetch->table->definition,
					      "table");
		struct tg_plain_reader reader = { .tap = tap,
						  .columns = json_array() };

		fetch->found = tg_keep(work,
				       json_pack("{ssso}", "table", table,
						 "columns", reader.columns));
		err = tg_plain_run(&reader,
				   tg_text(work, "SELECT * FROM %s WHERE 1 = 0",
					   table));
	}
	return err;
}

static int tg_plain_read(struct tg_tap *tap, json_t *steps)
{
	struct tg_work *work = tap->work;
	int err = 0;

	for (size_t i = 0; !err && i < tap->count; i++) {
		struct tg_fetch *fetch = &tap->fetches[i];
		const json_t *limit = json_object_get(fetch->plan, "limit");
		const char *sql = tg_member(fetch->plan, "sql");
		struct tg_plain_reader reader = {
			.tap = tap,
			.rows_left = limit ? json_integer_value(limit) : -1,
		};

		if (limit && tap->leader.session->backtick_names)
			sql = tg_text(work, "%s LIMIT %lld", sql,
				      reader.rows_left);
		fetch->readers = 1;
		tg_writer_open(&reader.writer, fetch->rows);
		err = tg_writer_close(&reader.writer,
				      tg_plain_run(&reader, sql),
				      &work->run->error);
	}
	return err;
}

const struct tg_driver tg_plain_driver = { tg_plain_describe, tg_plain_read };
