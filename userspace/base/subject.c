// SPDX-License-Identifier: MIT
#include "base/subject.h"

int tg_bus_check_word(const char *word, const char *what,
		      struct tg_error *error)
{
	if (!word[0] || strlen(word) > TG_MAX_BUS_WORD ||
	    strpbrk(word, " \t\r\n"))
		return tg_fail(error, -EINVAL,
			       "a %s is 1 to %d bytes, with no white space",
			       what, TG_MAX_BUS_WORD);
	return 0;
}

bool tg_subject_is_valid(struct tg_str subject)
{
	char before = '.';

	for (size_t i = 0; i < subject.len; before = subject.data[i++])
		if (subject.data[i] == '.' && before == '.')
			return false;
	return before != '.';
}

bool tg_pattern_is_valid(struct tg_str pattern)
{
	if (!tg_subject_is_valid(pattern))
		return false;
	while (pattern.len)
		if (tg_token_is(tg_str_cut(&pattern, '.'), '>'))
			break;
	return !pattern.len;
}

bool tg_pattern_is_literal(struct tg_str pattern)
{
	while (pattern.len) {
		const struct tg_str token = tg_str_cut(&pattern, '.');

		if (tg_token_is(token, '*') || tg_token_is(token, '>'))
			return false;
	}
	return true;
}

bool tg_pattern_relates(struct tg_str pattern, enum tg_relation relation,
			struct tg_str other)
{
	while (pattern.len && other.len) {
		const struct tg_str ours = tg_str_cut(&pattern, '.');
		const struct tg_str theirs = tg_str_cut(&other, '.');

		if (tg_token_is(ours, '>'))
			return true;
		if (relation != TG_MATCHES && tg_token_is(theirs, '>'))
			return relation == TG_OVERLAPS;
		if (relation == TG_OVERLAPS && tg_token_is(theirs, '*'))
			continue;
		if (!tg_token_is(ours, '*') && !tg_str_equal(ours, theirs))
			return false;
	}
	return !pattern.len && !other.len;
}

bool tg_patterns_relate(const char *patterns, enum tg_relation relation,
			struct tg_str other)
{
	struct tg_str rest = tg_str(patterns), pattern;

	while ((pattern = tg_str_word(&rest)).len)
		if (tg_pattern_relates(pattern, relation, other))
			return true;
	return false;
}
