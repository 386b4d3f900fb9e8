// SPDX-License-Identifier: GPL-2.0-only
#include <kselftest_harness.h>

#include "base/buf.h"
#include "daemon/service/template.h"

static const struct tg_dialect lite = { TG_MARKER_QUESTION, true, true };
static const struct tg_dialect postgres = { TG_MARKER_DOLLAR,
					    .dollar_quotes = true };
static const struct tg_dialect odbc = { TG_MARKER_PLAIN };

TEST(parameters_are_told_from_text)
{
	static const struct {
		const struct tg_dialect *dialect;
		const char *sql;
		const char *result; /* the SQL and the names, or the error */
	} cases[] = {
		{ &lite, "SELECT :a, ?, :a, :A, ?",
		  "SELECT ?1, ?2, ?1, ?3, ?4|a|P1|A|P2" },
		{ &odbc, "CALL p(:a, :b, :a)", "CALL p(?, ?, ?)|a|b|a" },
		{ &lite,
		  "SELECT ':a''?', \":b\", [:c], `?` -- :d\n/* ? */ :größe",
		  "SELECT ':a''?', \":b\", [:c], `?` -- :d\n/* ? */ ?1|größe" },
		{ &lite, "SELECT '\\', :a; -- end\n;", "SELECT '\\', ?1|a" },
		{ &postgres, "SELECT :a::int, x[1:n], x[:b], j ?? 'k'",
		  "SELECT $1::int, x[1:n], x[$2], j ? 'k'|a|b" },
		{ &postgres,
		  "SELECT $t$ $$ :a $t$, E'\\':b', /* /* */ :c */ a$1",
		  "SELECT $t$ $$ :a $t$, E'\\':b', /* /* */ :c */ a$1" },
		{ &postgres,
		  "SELECT current\n sqlid, CURRENT_DATE, CURRENT ROW",
		  "SELECT $1, CURRENT_DATE, CURRENT ROW|" },
		{ &postgres, "SELECT a$:b LIMIT?OFFSET?",
		  "SELECT a$ $1 LIMIT $2 OFFSET $3|b|P1|P2" },
		{ &postgres, "SELECT $1",
		  "write the parameter $1 as :name or as ?" },
		{ &lite, "SELECT 1; SELECT 2",
		  "a service is one statement, but more follows the semicolon" },
		{ &lite, "SELECT /* x",
		  "the quote or comment that starts with /* x never ends" },
		{ &postgres, "SELECT :P1, ?",
		  "P1, P2 and so on are the names of the ?; rename the :P parameters" },
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(cases); i++) {
		struct tg_template template;
		struct tg_buf out = { 0 };
		struct tg_error error;
		const int err = tg_template_parse(&template, cases[i].sql,
						  cases[i].dialect, &error);

		tg_buf_add(&out, tg_str(err ? error.text : template.sql));
		for (unsigned int n = 0; n < template.count; n++)
			tg_buf_printf(&out, "|%s",
				      template.markers[n].name.data);
		EXPECT_STREQ(tg_buf_cstr(&out), cases[i].result);
		tg_template_free(&template);
		tg_buf_free(&out);
	}
}

TEST(the_verb_is_the_first_word)
{
	struct tg_template template;
	struct tg_error error;

	ASSERT_EQ(tg_template_parse(&template, "-- delete\n/* x */ (select 1)",
				    &postgres, &error),
		  0);
	EXPECT_EQ(template.verb, TG_VERB_QUERY);
	tg_template_free(&template);
	ASSERT_EQ(tg_template_parse(&template, "EXPLAIN SELECT 1", &postgres,
				    &error),
		  0);
	EXPECT_EQ(template.verb, TG_VERB_OTHER);
	tg_template_free(&template);
}

TEST_HARNESS_MAIN
