// SPDX-License-Identifier: GPL-2.0-only
/* Any bytes. jansson agrees on what they are, and on what the writer makes of them. */
#include "base/json_reader.h"
#include "base/json_writer.h"
#include "fuzz/lib/fuzz.h"
#include "lib/judge.h"

static void check_quoting(struct tg_str bytes)
{
	struct tg_buf quoted = { 0 };
	json_t *string;

	tg_json_quote(&quoted, bytes);
	string = judge(tg_buf_str(&quoted), NULL);
	require(json_is_string(string));
	require(tg_utf8_count(bytes) < 0 ||
		tg_str_equal(bytes,
			     (struct tg_str){ json_string_value(string),
					      json_string_length(string) }));
	json_decref(string);
	tg_buf_free(&quoted);
}

static void check_lookup(const struct tg_json *object, json_t *theirs)
{
	struct tg_json value;
	const char *name;
	json_t *member;

	json_object_foreach(theirs, name, member)
		require(tg_json_get(object, name, &value));
}

void fuzz(struct tg_str input)
{
	struct tg_buf again = { 0 };
	struct tg_error error;
	struct tg_json value;
	const bool good = !tg_json_parse(input, &value, &error);
	json_t *theirs, *ours;
	json_error_t why;

	check_quoting(input);
	if (good)
		rewrite_json(&again, NULL, &value);
	/* jansson takes no byte order mark, but overlooks a NUL after a number. */
	tg_str_skip(&input, TG_STR("\xef\xbb\xbf"));
	theirs = judge(input, &why);
	if (good && theirs) {
		ours = judge(tg_buf_str(&again), &why);
		require(json_equal(ours, theirs));
		check_lookup(&value, theirs);
		json_decref(ours);
	} else if (good) {
		require(judge_is_past_its_limits(&why));
	} else if (theirs) {
		require(strstr(error.text, "nested more than") ||
			fuzz_has(input, TG_STR("\0")));
	}
	json_decref(theirs);
	tg_buf_free(&again);
}
