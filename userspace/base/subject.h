/* SPDX-License-Identifier: MIT */
/*
 * A subject is tokens with dots between them. In a pattern, the token * stands
 * for any one token, and a last token > for one or more.
 */
#ifndef TG_SUBJECT_H
#define TG_SUBJECT_H

#include "base/error.h"
#include "base/str.h"

static inline bool tg_token_is(struct tg_str token, char wildcard)
{
	return token.len == 1 && token.data[0] == wildcard;
}

/* Two such words, and the rest of a command, fit a control line. */
#define TG_MAX_BUS_WORD 2000

/* For clients: fails if word could not stand in a command, as what it is. */
tg_must_check int tg_bus_check_word(const char *word, const char *what,
				    struct tg_error *error);

/* No token is empty. Wildcards in a published subject are ordinary tokens. */
bool tg_subject_is_valid(struct tg_str subject);
bool tg_pattern_is_valid(struct tg_str pattern);
bool tg_pattern_is_literal(struct tg_str pattern);

/* How a pattern may stand to another text. Both must be valid. */
enum tg_relation {
	TG_MATCHES,  /* a subject */
	TG_COVERS,   /* it matches all that the other pattern does */
	TG_OVERLAPS, /* it matches some of that */
};

bool tg_pattern_relates(struct tg_str pattern, enum tg_relation relation,
			struct tg_str other);

/* True if any pattern does, of a list that spaces or commas separate. */
bool tg_patterns_relate(const char *patterns, enum tg_relation relation,
			struct tg_str other);

#endif /* TG_SUBJECT_H */
