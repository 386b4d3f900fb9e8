/* SPDX-License-Identifier: MIT */
#ifndef TG_RESULT_H
#define TG_RESULT_H

#include "base/spool.h"
#include "daemon/service/template.h"

/* A result set's keys as JSON, kept from one run to the next. */
struct tg_layout {
	struct tg_layout_column *columns;
	unsigned int count;
};

enum tg_result_form {
	TG_RESULT_SERVICE, /* Db2's reply */
	TG_RESULT_OBJECTS, /* {"columns":[...],"rows":[{...}],"changes":n} */
	TG_RESULT_ARRAYS,  /* the same, but a row is an array of values */
};

/* Turns what an engine gives into one JSON object. */
struct tg_result {
	struct tg_sink sink;
	struct tg_spool spool;

	/* Set by its owner, before tg_result_start(). */
	enum tg_result_form form;
	struct tg_spool_space *space;
	uint64_t max_bytes; /* 0: no limit */

	struct tg_layout *layout;
	const struct tg_template *template;
	const struct tg_statement *statement;
	const struct tg_field *columns;
	unsigned int sets; /* begun */
	bool in_set;
};

/* Makes result run's sink. A script has no template. */
void tg_result_start(struct tg_result *result, struct tg_run *run,
		     const struct tg_template *template,
		     struct tg_layout *layout);

/* Completes the object, after a run that succeeded. */
tg_must_check int tg_result_finish(struct tg_result *result,
				   struct tg_run *run);

/* Refuses a name that two columns share, since a client would lose one. */
tg_must_check int tg_columns_check(const struct tg_field *columns,
				   unsigned int count, struct tg_error *error);

void tg_layout_free(struct tg_layout *layout);

#endif /* TG_RESULT_H */
