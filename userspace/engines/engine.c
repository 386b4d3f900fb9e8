// SPDX-License-Identifier: MIT
/* What all engines share. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "engines/engine.h"

/*
 * Programs written for Db2 look for its SQLCODE. The first entry whose state
 * starts the engine's SQLSTATE wins; db2_state replaces one that Db2 spells
 * differently.
 */
static const struct tg_sqlcode {
	const char *state;
	int code;
	const char *db2_state;
} tg_sqlcodes[] = {
	{ "08", -30081, NULL },	    /* connection */
	{ "0A", -270, NULL },	    /* not supported */
	{ "21", -811, NULL },	    /* more than one row */
	{ "22001", -404, NULL },    /* too long */
	{ "22003", -802, NULL },    /* overflow */
	{ "22007", -180, NULL },    /* date syntax */
	{ "22008", -181, "22007" }, /* date value */
	{ "22012", -802, NULL },    /* division by zero */
	{ "22018", -420, NULL },    /* not a number */
	{ "22P02", -420, "22018" },
	{ "22", -302, NULL },
	{ "23001", -532, "23504" }, /* a parent that has children */
	{ "23502", -407, NULL },    /* null */
	{ "23503", -530, NULL },    /* a child without a parent */
	{ "23504", -532, NULL },
	{ "23505", -803, NULL },    /* duplicate key */
	{ "23", -545, "23513" },    /* check */
	{ "25006", -817, "25000" }, /* read-only */
	{ "40", -911, "40001" },    /* deadlock */
	{ "42501", -551, NULL },    /* not permitted */
	{ "42702", -203, NULL },    /* ambiguous column */
	{ "42703", -206, NULL },    /* no such column */
	{ "42S22", -206, "42703" },
	{ "42704", -204, NULL }, /* no such object */
	{ "42P01", -204, "42704" },
	{ "42S02", -204, "42704" },
	{ "42710", -601, NULL }, /* exists already */
	{ "42P07", -601, "42710" },
	{ "42S01", -601, "42710" },
	{ "42818", -401, NULL },    /* types that do not go together */
	{ "42883", -440, "42884" }, /* no such routine */
	{ "42", -104, NULL },	    /* syntax */
	{ "53", -904, "57011" },    /* out of a resource */
	{ "54", -101, NULL },	    /* too large */
	{ "55P03", -913, "57033" }, /* lock timeout */
	{ "57014", -952, NULL },    /* cancelled */
	{ "57033", -913, NULL },
	{ "57", -904, NULL },
	{ "58", -901, NULL }, /* system error */
	{ "XX", -901, "58004" },
	{ "HY", -901, "58004" },
	{ "", -438, NULL }, /* raised by the application */
};

int tg_sql_fail(struct tg_error *error, const char *sqlstate,
		const char *format, ...)
{
	const struct tg_sqlcode *entry = tg_sqlcodes;
	struct tg_error cause;
	va_list args;

	while (strncmp(sqlstate, entry->state, strlen(entry->state)) != 0)
		entry++;
	va_start(args, format);
	vsnprintf(cause.text, sizeof(cause.text), format, args);
	va_end(args);
	return tg_fail(error, -EIO, "SQLCODE=%d SQLSTATE=%.5s, %s", entry->code,
		       entry->db2_state ? entry->db2_state : sqlstate,
		       cause.text);
}

/* Unlike -EAGAIN, this does not invite the caller to try again. */
int tg_fail_in_doubt(struct tg_error *error)
{
	return tg_sql_fail(error, "08007",
			   "the change may or may not have been committed: %s",
			   error->text);
}

void tg_fields_free(struct tg_field *fields, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		free(fields[i].name);
	free(fields);
}
