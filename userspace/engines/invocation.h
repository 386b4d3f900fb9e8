/* SPDX-License-Identifier: MIT */
/*
 * The parts of a CALL. No database says which of a statement's markers are
 * outputs, so an engine must match them with the procedure's declaration.
 */
#ifndef TG_INVOCATION_H
#define TG_INVOCATION_H

#include "engines/lexer.h"

struct tg_argument {
	struct tg_str name; /* the token before =>, or empty */
	int marker; /* its index, if the argument is nothing else; or -1 */
};

/* The tokens point into the statement. */
struct tg_invocation {
	struct tg_str schema; /* empty if there is none */
	struct tg_str procedure;
	struct tg_argument *arguments; /* for the caller to free */
	unsigned int count;
};

/* sql must be a CALL. What it gets wrong is for the database to find. */
void tg_invocation_parse(struct tg_invocation *call, const char *sql,
			 const struct tg_dialect *dialect);

/*
 * The marker that is given for the argument declared with this name and at this
 * position, from 0; or -1. fold is as for tg_name_dup().
 */
int tg_invocation_marker(const struct tg_invocation *call,
			 unsigned int position, const char *declared,
			 int (*fold)(int c));

#endif /* TG_INVOCATION_H */
