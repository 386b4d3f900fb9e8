// SPDX-License-Identifier: MIT
#include <stdio.h>

#include <stdlib.h>

#include "base/file.h"
#include "base/json_writer.h"
#include "daemon/service/backup.h"

#define TG_BACKUP_KEY "tidegate_backup"
#define TG_BACKUP_FORMAT 1
#define TG_MAX_COLUMNS 13

/* Each comes after those that it refers to. */
static const struct tg_table {
	const char *name; /* after "tidegate_" */
	const char *columns[TG_MAX_COLUMNS + 1];
	unsigned int texts; /* the columns that follow these are whole numbers */
} tg_tables[] = {
	{ "users", { "name", "password", "admin" }, 2 },
	{ "services",
	  { "collection", "name", "version", "description", "owner", "target",
	    "statement", "qualifier", "time_limit_ns", "max_reply",
	    "tells_identity", "is_default", "started" },
	  8 },
	{ "grants", { "collection", "name", "grantee" }, 3 },
};

struct tg_dump {
	const struct tg_table *table;
	struct tg_buf *out;
};

/* Adds the columns as a list, with prefix before each. */
static void tg_table_list(const struct tg_table *table, const char *prefix,
			  struct tg_buf *sql)
{
	for (unsigned int i = 0; table->columns[i]; i++)
		tg_buf_printf(sql, "%s%s%s", i ? ", " : "", prefix,
			      table->columns[i]);
}

/* A row to a line, so that two backups can be compared. */
static void tg_dump_row(const struct tg_value *values, void *context)
{
	const struct tg_dump *dump = context;
	struct tg_buf *out = dump->out;

	tg_json_raw(out, NULL, TG_STR("\n{"));
	for (unsigned int i = 0; dump->table->columns[i]; i++) {
		const char *key = dump->table->columns[i];

		if (values[i].type == TG_VALUE_NULL)
			tg_json_null(out, key);
		else if (i < dump->table->texts)
			tg_json_str(out, key, tg_value_text(&values[i]));
		else
			tg_json_int(out, key, values[i].integer);
	}
	tg_json_close_object(out);
}

static void tg_txn_dump(struct tg_txn *txn, struct tg_buf *out)
{
	tg_json_open_object(out, NULL);
	tg_json_uint(out, TG_BACKUP_KEY, TG_BACKUP_FORMAT);
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_tables); i++) {
		struct tg_dump dump = { &tg_tables[i], out };
		struct tg_buf sql = { 0 };

		tg_buf_add(&sql, TG_STR("SELECT "));
		tg_table_list(dump.table, "", &sql);
		tg_buf_printf(&sql, " FROM tidegate_%s ORDER BY 1, 2, 3",
			      dump.table->name);
		tg_json_open_array(out, dump.table->name);
		txn->row = tg_dump_row;
		txn->context = &dump;
		tg_txn_run(txn, tg_buf_cstr(&sql), NULL);
		txn->context = NULL;
		tg_json_close_array(out);
		tg_buf_free(&sql);
	}
	tg_buf_add(out, TG_STR("}\n"));
	if (out->failed)
		tg_txn_fail(txn, -ENOMEM, "no memory for the backup");
}

int tg_catalog_backup(struct tg_catalog *catalog, struct tg_buf *out,
		      struct tg_error *error)
{
	struct tg_txn txn;

	/* As a writer, so that no other gateway writes between two tables. */
	tg_txn_begin(&txn, catalog, true, error);
	tg_txn_dump(&txn, out);
	return tg_txn_end(&txn);
}

/* Leaves text without data for a null. SQLite would store any type anywhere. */
static bool tg_field_read(const struct tg_json *value, bool is_text,
			  struct tg_buf *text)
{
	if (!is_text) {
		tg_buf_add(text, value->text);
		return value->type == TG_JSON_NUMBER && text->len <= 19 &&
		       strspn(tg_buf_cstr(text), "0123456789") == text->len &&
		       (text->len < 19 ||
			strcmp(text->data, "9223372036854775807") <= 0);
	}
	if (value->type != TG_JSON_STRING)
		return value->type == TG_JSON_NULL;
	tg_json_unescape(text, value);
	return strlen(tg_buf_cstr(text)) == text->len;
}

static void tg_txn_restore_row(struct tg_txn *txn, const struct tg_table *table,
			       const char *sql, const struct tg_json *row)
{
	struct tg_buf texts[TG_MAX_COLUMNS] = { 0 };
	struct tg_str args[TG_MAX_COLUMNS];
	struct tg_json value;

	for (unsigned int i = 0; table->columns[i]; i++) {
		if (row->type != TG_JSON_OBJECT ||
		    !tg_json_get(row, table->columns[i], &value) ||
		    !tg_field_read(&value, i < table->texts, &texts[i])) {
			tg_txn_fail(txn, -EINVAL, "%s is missing, or is not %s",
				    table->columns[i],
				    i < table->texts ? "a text" :
						       "a whole number");
			break;
		}
		args[i] = value.type == TG_JSON_NULL ? (struct tg_str){ 0 } :
						       tg_buf_str(&texts[i]);
	}
	tg_txn_run(txn, sql, args);
	for (unsigned int i = 0; i < TG_MAX_COLUMNS; i++)
		tg_buf_free(&texts[i]);
}

static void tg_txn_restore_table(struct tg_txn *txn,
				 const struct tg_table *table,
				 const struct tg_json *backup)
{
	struct tg_buf sql = { 0 };
	struct tg_json rows, row;
	struct tg_json_iter iter;
	unsigned int count = 0;

	if (!tg_json_get(backup, table->name, &rows) ||
	    rows.type != TG_JSON_ARRAY)
		tg_txn_fail(txn, -EINVAL, "the backup has no list of %s",
			    table->name);
	if (txn->err)
		return;

	tg_buf_printf(&sql, "DELETE FROM tidegate_%s", table->name);
	tg_txn_run(txn, tg_buf_cstr(&sql), NULL);
	sql.len = 0;
	tg_buf_printf(&sql, "INSERT INTO tidegate_%s (", table->name);
	tg_table_list(table, "", &sql);
	tg_buf_add(&sql, TG_STR(") VALUES ("));
	tg_table_list(table, ":", &sql);
	tg_buf_add_char(&sql, ')');

	iter = tg_json_members(&rows);
	for (; !txn->err && tg_json_next(&iter, NULL, &row); count++)
		tg_txn_restore_row(txn, table, tg_buf_cstr(&sql), &row);
	if (txn->err && count)
		tg_error_prefix(txn->error, "entry %u of %s", count,
				table->name);
	tg_buf_free(&sql);
}

int tg_catalog_restore(struct tg_catalog *catalog, const struct tg_json *backup,
		       struct tg_error *error)
{
	struct tg_buf former = { 0 };
	struct tg_json format;
	struct tg_txn txn;

	if (!tg_json_get(backup, TG_BACKUP_KEY, &format) ||
	    format.type != TG_JSON_NUMBER)
		return tg_fail(error, -EINVAL,
			       "this is not a file that tidegate backup wrote");
	if (strtod(format.text.data, NULL) != TG_BACKUP_FORMAT)
		return tg_fail(
			error, -EPROTO,
			"the backup has format %.*s, from a later release; this one reads %d, so restore it with that release",
			TG_STR_ARG(format.text), TG_BACKUP_FORMAT);

	tg_txn_begin(&txn, catalog, true, error);
	tg_txn_dump(&txn, &former);
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_tables); i++)
		tg_txn_restore_table(&txn, &tg_tables[i], backup);
	if (!txn.err)
		txn.err = tg_file_replace(TG_UNDO_FILE, tg_buf_str(&former),
					  error);
	tg_buf_free(&former);
	return tg_txn_end(&txn);
}
