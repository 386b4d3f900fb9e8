// SPDX-License-Identifier: GPL-2.0-only
/* Our JSON reader and writer, with jansson as the judge. */
#include <kselftest_harness.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "lib/judge.h"

#define PICK(array) (array)[lrand48() % TG_ARRAY_SIZE(array)]

static const char *const letters[] = {
	"a",
	"long enough ",
	"\\n",
	"\\\"",
	"\\\\",
	"\\/",
	"\\u00e9",
	"\\u0001",
	"\\ud83d\\ude00",
	"é",
	"€",
	"😀",
	"\x7f",
	"{",
	"]",
	",",
	":",
};
static const char *const scalars[] = { "null", "true", "false",	 "0",
				       "-0.5", "12",   "1.5e-3", "2E+2" };
static const char *const spaces[] = { "", "", " ", "\r\n", "\t" };

static void add_string(struct tg_buf *out)
{
	tg_buf_add_char(out, '"');
	for (long n = lrand48() % 6; n; n--)
		tg_buf_add(out, tg_str(PICK(letters)));
	tg_buf_add_char(out, '"');
}

static void add_value(struct tg_buf *out, int depth)
{
	const long kind = lrand48() % (depth ? 4 : 2);

	tg_buf_add(out, tg_str(PICK(spaces)));
	if (kind == 0) {
		tg_buf_add(out, tg_str(PICK(scalars)));
	} else if (kind == 1) {
		add_string(out);
	} else {
		tg_buf_add_char(out, kind == 2 ? '[' : '{');
		for (long n = lrand48() % 4; n; n--) {
			if (kind == 3) {
				add_string(out);
				tg_buf_add_char(out, ':');
			}
			add_value(out, depth - 1);
			if (n > 1)
				tg_buf_add_char(out, ',');
		}
		tg_buf_add_char(out, kind == 2 ? ']' : '}');
	}
	tg_buf_add(out, tg_str(PICK(spaces)));
}

static void damage(struct tg_buf *text)
{
	static const char bytes[] = "\"\\{}[],:.-+e0ud8 \x01\x80\xc0\xed\xf5";
	char *at = text->data + lrand48() % TG_MAX(text->len, 1);

	if (lrand48() % 4)
		*at = bytes[lrand48() % (sizeof(bytes) - 1)];
	else
		text->len = at - text->data;
}

TEST(agrees_with_jansson)
{
	struct tg_buf text = { 0 }, again = { 0 };
	int accepted = 0, refused = 0;

	srand48(1);
	for (int i = 0; i < 100000; i++) {
		json_t *theirs, *ours;
		struct tg_error error;
		struct tg_json value;
		json_error_t why;
		bool good;

		text.len = again.len = 0;
		add_value(&text, 3);
		if (i % 2)
			damage(&text);
		theirs = judge(tg_buf_str(&text), &why);
		if (!theirs && judge_is_past_its_limits(&why))
			continue;

		good = !tg_json_parse(tg_buf_str(&text), &value, &error);
		ASSERT_EQ(good, theirs != NULL)
		TH_LOG("%s", tg_buf_cstr(&text));
		*(good ? &accepted : &refused) += 1;
		if (!good)
			continue;

		rewrite_json(&again, NULL, &value);
		ours = judge(tg_buf_str(&again), &why);
		ASSERT_TRUE(json_equal(ours, theirs))
		TH_LOG("%s", tg_buf_cstr(&text));
		json_decref(ours);
		json_decref(theirs);
	}
	EXPECT_GT(accepted, 50000);
	EXPECT_GT(refused, 30000);
	tg_buf_free(&text);
	tg_buf_free(&again);
}

TEST(members_are_found_by_what_their_names_mean)
{
	struct tg_json object, value, inner;
	struct tg_error error;

	ASSERT_EQ(0, tg_json_parse(TG_STR("{\"a\\/b\":\"\",\"c\":1,\"d\":2}"),
				   &object, &error));
	EXPECT_FALSE(tg_json_get(&object, "a\\/b", &value));
	ASSERT_TRUE(tg_json_get(&object, "a/b", &value));

	/* Neither a string nor a number may lead into what follows it. */
	for (int i = 0; i < 2; i++) {
		const struct tg_json_iter members = tg_json_members(&value);

		EXPECT_EQ(members.at, members.end);
		EXPECT_FALSE(tg_json_get(&value, "d", &inner));
		ASSERT_TRUE(tg_json_get(&object, "c", &value));
	}
}

TEST(any_bytes_become_a_valid_string)
{
	struct tg_buf out = { 0 };

	srand48(2);
	for (int i = 0; i < 50000; i++) {
		char bytes[24];
		json_t *value;

		for (size_t at = 0; at < sizeof(bytes); at++)
			bytes[at] = (char)(lrand48() % 3 ? 'a' : lrand48());
		out.len = 0;
		tg_json_quote(&out,
			      (struct tg_str){ bytes, i % sizeof(bytes) });
		value = judge(tg_buf_str(&out), NULL);
		ASSERT_TRUE(json_is_string(value));
		json_decref(value);
	}
	tg_buf_free(&out);
}

TEST(nesting_has_a_limit)
{
	char text[2 * (TG_JSON_MAX_DEPTH + 1)];
	struct tg_error error;
	struct tg_json value;

	memset(text, '[', sizeof(text) / 2);
	memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
	EXPECT_EQ(tg_json_parse((struct tg_str){ text + 1, sizeof(text) - 2 },
				&value, &error),
		  0);
	EXPECT_EQ(tg_json_parse((struct tg_str){ text, sizeof(text) }, &value,
				&error),
		  -EINVAL);
}

TEST_HARNESS_MAIN
