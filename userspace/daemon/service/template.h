/* SPDX-License-Identifier: MIT */
#ifndef TG_TEMPLATE_H
#define TG_TEMPLATE_H

#include "engines/engine.h"

#define TG_MAX_MARKERS 4096

/* What SQL can ask about its caller, as Db2's special registers. */
enum tg_register {
	TG_REGISTER_SQLID, /* the authenticated user */
	TG_REGISTER_ACCTNG,
	TG_REGISTER_APPLNAME,
	TG_REGISTER_CORR_TOKEN,
	TG_REGISTER_USERID,
	TG_REGISTER_WRKSTNNAME,
	TG_REGISTERS,
};

/* Where the value of one of the engine's markers comes from. */
struct tg_marker {
	struct tg_str name; /* the JSON key; empty for a register */
	enum tg_register special;
	unsigned int first; /* the first marker with this name */
};

enum tg_verb {
	TG_VERB_OTHER,
	TG_VERB_QUERY,
	TG_VERB_CHANGE,
	TG_VERB_WITH, /* either of those two */
	TG_VERB_CALL,
};

/*
 * One statement, with the engine's own markers in place of :name, ? and the
 * registers. No value ever becomes part of the text.
 */
struct tg_template {
	char *sql;
	struct tg_marker *markers;
	unsigned int count;
	enum tg_verb verb;
};

/* Leaves nothing to free if it fails. */
tg_must_check int tg_template_parse(struct tg_template *template,
				    const char *sql,
				    const struct tg_dialect *dialect,
				    struct tg_error *error);

void tg_template_free(struct tg_template *template);

#endif /* TG_TEMPLATE_H */
