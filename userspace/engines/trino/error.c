// SPDX-License-Identifier: MIT
/* Trino gives its errors names, and no SQLSTATE. */
#include <fnmatch.h>
#include <stdlib.h>

#include "engines/trino/trino.h"

/* The first pattern that matches an error's name, or else its type, wins. */
static const struct tg_trino_fault {
	const char *pattern;
	const char *state;
	int status;
} tg_trino_faults[] = {
	/* Found before anything runs, and a parameter's type may be to blame. */
	{ "TYPE_MISMATCH", "42818", -ESTALE },
	{ "INVALID_LITERAL", "22018", -ESTALE },
	{ "FUNCTION_NOT_FOUND", "42883", -ESTALE },
	{ "OPERATOR_NOT_FOUND", "42883", -ESTALE },

	/* Never started, so the caller may try again. */
	{ "SERVER_STARTING_UP", NULL, -EAGAIN },
	{ "QUERY_QUEUE_FULL", NULL, -EAGAIN },

	{ "NOT_SUPPORTED", "0A000", -EIO },
	{ "UNSUPPORTED_*", "0A000", -EIO },
	{ "INCOMPATIBLE_CLIENT", "0A000", -EIO },
	{ "SUBQUERY_MULTIPLE_ROWS", "21000", -EIO },
	{ "MERGE_TARGET_ROW_MULTIPLE_MATCHES", "21000", -EIO },
	{ "NUMERIC_VALUE_OUT_OF_RANGE", "22003", -EIO },
	{ "DIVISION_BY_ZERO", "22012", -EIO },
	{ "INVALID_CAST_ARGUMENT", "22018", -EIO },
	{ "INVALID_FUNCTION_ARGUMENT", "22023", -EIO },
	{ "INVALID_PROCEDURE_ARGUMENT", "22023", -EIO },
	{ "CONSTRAINT_VIOLATION", "23513", -EIO },
	{ "READ_ONLY_VIOLATION", "25006", -EIO },
	{ "GENERIC_USER_ERROR", "38000", -EIO }, /* fail() */
	{ "TRANSACTION_CONFLICT", "40001", -EIO },
	{ "PERMISSION_DENIED", "42501", -EIO },
	{ "QUERY_REJECTED", "42501", -EIO },
	{ "AMBIGUOUS_NAME", "42702", -EIO },
	{ "COLUMN_NOT_FOUND", "42703", -EIO },
	{ "PROCEDURE_NOT_FOUND", "42883", -EIO },
	{ "*NOT_FOUND", "42704", -EIO },
	{ "*ALREADY_EXISTS", "42710", -EIO },
	{ "QUERY_TEXT_TOO_LARGE", "54001", -EIO },
	{ "QUERY_HAS_TOO_MANY_STAGES", "54001", -EIO },
	{ "USER_CANCELED", "57014", -EIO },
	{ "ABANDONED_QUERY", "57014", -EIO },
	{ "ADMINISTRATIVELY_*", "57014", -EIO },

	{ "USER_ERROR", "42601", -EIO },
	{ "INSUFFICIENT_RESOURCES", "57011", -EIO },
};

/* What the names leave open. Trino's messages are always in English. */
static const struct tg_trino_nuance {
	const char *state;
	const char *message;
	const char *better;
} tg_trino_nuances[] = {
	{ "23513", "NULL value not allowed*", "23502" },
	{ "22018", "*to date*", "22007" },
	{ "22018", "*to time*", "22007" },
	{ "22018", "*valid date literal", "22007" },
	{ "22018", "*valid time* literal", "22007" },
	{ "22018", "Cannot cast DECIMAL*", "22003" },
	{ "22018", "Cannot truncate non-space characters*", "22001" },
};

static const struct tg_trino_fault *tg_trino_fault_find(const char *name)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_trino_faults); i++)
		if (!fnmatch(tg_trino_faults[i].pattern, name, 0))
			return &tg_trino_faults[i];
	return NULL;
}

static const char *tg_trino_refine(const char *state, const char *message)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_trino_nuances); i++)
		if (strcmp(tg_trino_nuances[i].state, state) == 0 &&
		    !fnmatch(tg_trino_nuances[i].message, message,
			     FNM_CASEFOLD))
			return tg_trino_nuances[i].better;
	return state;
}

int tg_trino_explain(const struct tg_json *failure, struct tg_error *error)
{
	static const struct tg_trino_fault other = { "", "58004", -EIO };
	char *message = tg_trino_text_of(failure, "message");
	char *name = tg_trino_text_of(failure, "errorName");
	char *type = tg_trino_text_of(failure, "errorType");
	const struct tg_trino_fault *fault = tg_trino_fault_find(name);

	if (!fault)
		fault = tg_trino_fault_find(type);
	if (!fault)
		fault = &other;
	/* Further lines quote rows, which the caller may not be meant to read. */
	message[strcspn(message, "\r\n")] = '\0';
	if (fault->state)
		tg_sql_fail(error, tg_trino_refine(fault->state, message),
			    "%s: %s", name, message);
	else
		tg_error_set(error, "%s: %s", name, message);
	free(message);
	free(name);
	free(type);
	return fault->status;
}
