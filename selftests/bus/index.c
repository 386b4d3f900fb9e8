// SPDX-License-Identifier: GPL-2.0-only
/* Subject matching, against regular expressions. */
#include <kselftest_harness.h>
#include <regex.h>

#include "base/subject.h"
#include "daemon/bus/index.h"
#include "lib/dice.h"

#define SLOTS 60
#define MAX_TOKENS 3
#define TEXT_SIZE 32

static const char *const tokens[] = { "a", "b", "ab", "a*", "*", ">" };

static void roll(uint64_t *seed, char *text, bool pattern)
{
	const size_t all = TG_ARRAY_SIZE(tokens);

	text[0] = '\0';
	for (size_t left = 1 + dice_below(seed, MAX_TOKENS); left--;)
		text = stpcpy(stpcpy(text,
				     tokens[dice_below(seed, all - (pattern &&
								    left))]),
			      left ? "." : "");
}

static void compile(regex_t *regex, const char *pattern)
{
	char text[128] = "^", *at = text + 1;

	for (const char *c = pattern; *c; c++) {
		if (*c == '*')
			at = stpcpy(at, c == pattern || c[-1] == '.' ? "[^.]+" :
								       "[*]");
		else if (*c == '>' || *c == '.')
			at = stpcpy(at, *c == '>' ? ".+" : "[.]");
		else
			*at++ = *c;
	}
	stpcpy(at, "$");
	regcomp(regex, text, REG_EXTENDED | REG_NOSUB);
}

static bool matches(const regex_t *regex, const char *subject)
{
	return !regexec(regex, subject, 0, NULL, 0);
}

struct slot {
	struct tg_sub *sub;
	regex_t regex;
};

/* Adds a subscription there, or removes the one that is. */
static void toggle(struct tg_index *index, struct slot *slot, uint64_t *seed)
{
	char pattern[TEXT_SIZE];

	if (slot->sub) {
		tg_index_remove(index, slot->sub);
		regfree(&slot->regex);
		free(slot->sub);
		slot->sub = NULL;
		return;
	}
	roll(seed, pattern, true);
	compile(&slot->regex, pattern);
	slot->sub = tg_zalloc(sizeof(*slot->sub) + 2);
	slot->sub->queue_len = dice_below(seed, 3);
	slot->sub->names[0] = (char)('p' + dice_below(seed, 2));
	tg_index_add(index, slot->sub, tg_str(pattern));
}

/* Counts each match in its sub. False unless each queue makes one run. */
static bool tally(struct tg_matches found)
{
	const struct tg_sub *firsts[SLOTS], *first = NULL;
	size_t runs = 0;

	for (; *found.subs; found.subs++) {
		(*found.subs)->delivered++;
		if ((*found.subs)->queue_len)
			return false;
	}
	while (++found.subs < found.end) {
		struct tg_sub *sub = *found.subs;

		if (!sub && !first)
			return false;
		if (!sub) {
			firsts[runs++] = first;
			first = NULL;
			continue;
		}
		sub->delivered++;
		first = first ? first : sub;
		if (!sub->queue_len ||
		    !tg_str_equal(tg_sub_queue(sub), tg_sub_queue(first)))
			return false;
		for (size_t i = 0; i < runs; i++)
			if (tg_str_equal(tg_sub_queue(sub),
					 tg_sub_queue(firsts[i])))
				return false;
	}
	return !first;
}

TEST(the_index_finds_exactly_the_matches)
{
	struct slot slots[SLOTS] = { 0 };
	struct tg_index index = { 0 };
	uint64_t seed = 1, hits = 0;

	for (int step = 0; step < 6000; step++) {
		char subject[TEXT_SIZE];

		/* Often not, so that remembered matches are tested too. */
		if (step < SLOTS || step / 100 % 2)
			toggle(&index, &slots[dice_below(&seed, SLOTS)], &seed);
		roll(&seed, subject, false);
		ASSERT_TRUE(tally(tg_index_match(&index, tg_str(subject))));
		for (struct slot *at = slots; at < slots + SLOTS; at++) {
			if (!at->sub)
				continue;
			ASSERT_EQ((uint64_t)matches(&at->regex, subject),
				  at->sub->delivered);
			hits += at->sub->delivered;
			at->sub->delivered = 0;
		}
	}
	EXPECT_LT(10000, hits);
	for (struct slot *at = slots; at < slots + SLOTS; at++)
		if (at->sub)
			toggle(&index, at, &seed);
	EXPECT_EQ(0, index.literals.count);
	tg_index_free(&index);
}

/* Of the subjects of up to four tokens, which tell all these patterns apart. */
static void count_subjects(const regex_t *a, const regex_t *b, char *subject,
			   int depth, int counts[2][2])
{
	static const char *const words[] = { "a", "b", "ab", "a*", "z" };
	char *end = subject + strlen(subject);

	for (size_t i = 0; i < TG_ARRAY_SIZE(words); i++) {
		stpcpy(stpcpy(end, depth ? "." : ""), words[i]);
		counts[matches(a, subject)][matches(b, subject)]++;
		if (depth < MAX_TOKENS)
			count_subjects(a, b, subject, depth + 1, counts);
	}
}

TEST(patterns_relate_as_their_subjects_do)
{
	uint64_t seed = 2;

	for (int step = 0; step < 600; step++) {
		char a[TEXT_SIZE], b[TEXT_SIZE], subject[TEXT_SIZE] = "";
		int counts[2][2] = { 0 };
		regex_t left, right;

		roll(&seed, a, true);
		roll(&seed, b, true);
		compile(&left, a);
		compile(&right, b);
		count_subjects(&left, &right, subject, 0, counts);
		ASSERT_EQ(matches(&left, b),
			  tg_patterns_relate(a, TG_MATCHES, tg_str(b)));
		ASSERT_EQ(!counts[0][1],
			  tg_patterns_relate(a, TG_COVERS, tg_str(b)));
		ASSERT_EQ(!!counts[1][1],
			  tg_patterns_relate(a, TG_OVERLAPS, tg_str(b)));
		regfree(&left);
		regfree(&right);
	}
}

TEST_HARNESS_MAIN
