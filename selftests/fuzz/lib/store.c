// SPDX-License-Identifier: GPL-2.0-only
#include "fuzz/lib/store.h"

#define MAX_COLUMNS 8

struct tg_work work_begin(struct tg_host *host)
{
	static struct tg_source source;
	static struct tg_store store = { .source = &source,
					 .scratch = (char *)".",
					 .urls = { (char *)"http://partition" },
					 .partition_count = 1,
					 .lock = PTHREAD_MUTEX_INITIALIZER };
	static struct tg_run run;

	source.host = host;
	tg_list_init(&store.rowsets);
	run = (struct tg_run){ .deadline_ns = TG_NO_DEADLINE };
	return (struct tg_work){ .store = &store, .run = &run };
}

struct tg_rowset *rowset_of(struct tg_work *work, struct tg_str types)
{
	/* From 'a' on. */
	static const char *const names[] = {
		"BOOLEAN",	  "SMALLINT",	   "INTEGER",
		"BIGINT",	  "HUGEINT",	   "FLOAT",
		"DOUBLE",	  "DATE",	   "TIME",
		"TIMESTAMP",	  "INTERVAL",	   "UUID",
		"BLOB",		  "VARCHAR",	   "DECIMAL(4,1)",
		"DECIMAL(9,9)",	  "DECIMAL(18,2)", "DECIMAL(38,10)",
		"DECIMAL(38,38)",
	};
	json_t *columns = tg_keep(work, json_array());

	do {
		const uint8_t type = fuzz_byte(&types) - 'a';

		json_array_append_new(
			columns, json_pack("[ss]", "c",
					   names[type % TG_ARRAY_SIZE(names)]));
	} while (types.len && json_array_size(columns) < MAX_COLUMNS);
	return tg_rowset_new(work, columns);
}
