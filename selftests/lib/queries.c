// SPDX-License-Identifier: GPL-2.0-only
#include "lib/queries.h"

/* Few values, the low ones most often, and some NULL. Each @ is that value. */
static void add_column(struct tg_buf *sql, const char *name, const char *value)
{
	const unsigned int values = 2 + roll(6), first = roll(9999),
			   second = roll(9999);

	tg_buf_printf(sql, ", CASE WHEN hash(i + %u) %% %u > 0 THEN ",
		      roll(9999), 3 + roll(9));
	for (; *value; value++)
		if (*value == '@')
			tg_buf_printf(
				sql,
				"least(hash(i + %u) %% %u, hash(i + %u) %% 9)::INTEGER",
				first, values, second);
		else
			tg_buf_add_char(sql, *value);
	tg_buf_printf(sql, " END AS %s", name);
}

void random_table(struct tg_buf *sql)
{
	static const unsigned int sizes[] = { 0,  1,  7,  60, 80,  100,
					      40, 50, 60, 80, 100, 120 };

	tg_buf_printf(sql, "SELECT i AS id");
	add_column(sql, "k", PICK("@ - 1", "@::BIGINT - 1"));
	add_column(sql, "g", "@");
	add_column(sql, "u", PICK("i * 7 % 50", "i // 2", "(i + @)::SMALLINT"));
	add_column(sql, "x",
		   PICK("@ * 7 - 9", "@ * 7 - 9", "9223372036854775807 - @"));
	add_column(sql, "m",
		   PICK("(@ * 1.25 - 2)::DECIMAL(9,2)",
			"(@ * 1.25 - 2)::DECIMAL(12,3)"));
	add_column(sql, "f", "@::DOUBLE / 4");
	add_column(sql, "s", "['a', 'A', '', 'b''c', '007', '7', 'é'][@ + 1]");
	add_column(sql, "d", "DATE '2020-12-30' + @");
	tg_buf_printf(sql, " FROM range(%u) r(i)",
		      sizes[roll(TG_ARRAY_SIZE(sizes))]);
}

/* Adds a pattern, with one of the first tables for each @ and a digit for each #. */
static void add(struct tg_buf *sql, unsigned int tables, const char *pattern)
{
	for (; *pattern; pattern++)
		if (*pattern == '@')
			tg_buf_printf(sql, "t%u.", roll(tables));
		else if (*pattern == '#')
			tg_buf_printf(sql, "%u", roll(4));
		else if (*pattern == '^')
			tg_buf_add_char(sql, (char)('a' + roll(QUERY_TABLES)));
		else
			tg_buf_add_char(sql, *pattern);
}

static const char *a_condition(void)
{
	if (!roll(7))
		return PICK(
			"random() < 2", "@k IN (SELECT k FROM ^ WHERE g = #)",
			"EXISTS (SELECT 1 FROM ^ z WHERE z.k = t0.g AND z.x > #)",
			"@g < (SELECT avg(g) + 0.01 FROM ^)", "@s::INTEGER = 7",
			"NOT EXISTS (SELECT * FROM ^ WHERE k = t0.k AND g = #)");
	return PICK("@k = #", "@k IN (#, -1)", "@g < #", "@x IS NULL",
		    "@m IS NOT NULL", "@s = 'a'", "@s < 'B'", "@s LIKE '%7'",
		    "(@g = # OR @k = #)", "@g <> @k", "@m BETWEEN -1 AND 2.5",
		    "@d > DATE '2020-12-31'", "NOT (@f > 0.3)",
		    "coalesce(@g, 1) = 1", "@k NOT IN (#, #)", "@k = '1'",
		    "@k = 1.0", "(@g > # OR @s = '') IS NULL", "@id % 2 = 0");
}

static const char *a_key(void)
{
	return PICK("@g", "@g", "@k", "@k", "@s", "@s", "@d", "@m", "@f",
		    "@g % 2", "year(@d)", "upper(@s)", "coalesce(@k, 0)",
		    "@x IS NULL", "@g + @k", "@u", "@id");
}

static void add_aggregate(struct tg_buf *sql, unsigned int tables, bool counts)
{
	if (!counts)
		add(sql, tables,
		    PICK("count(DISTINCT @g)", "count(DISTINCT @s)", "min(@s)",
			 "max(@x)", "sum(DISTINCT @m)", "max(@g + @k)",
			 "min(@d)", "count(DISTINCT @u)", "count(DISTINCT @u)",
			 "count(DISTINCT @id)", "count(DISTINCT @u + @g)",
			 "count(DISTINCT @f)"));
	else if (!roll(12))
		add(sql, tables,
		    PICK("median(@g)", "sum(@x IS NULL)", "bool_or(@g > 1)",
			 "sum(@x * @g)"));
	else
		add(sql, tables,
		    PICK("count(*)", "count(*)", "count(@x)", "count(1)",
			 "sum(@x)", "sum(@m)", "sum(@f)", "avg(@x)", "avg(@m)",
			 "avg(@g)", "sum(@g * @k)", "sum(@m * @g)",
			 "sum(@m * @m)", "sum(coalesce(@g, 5))",
			 "count(coalesce(@s, ''))", "min(@m)",
			 "sum(CASE WHEN @g IS NULL THEN 1 ELSE 0 END)",
			 "count(DISTINCT @k)"));
	if (!roll(6))
		add(sql, tables,
		    PICK(" FILTER (WHERE @g > #)", " FILTER (WHERE @k IS NULL)",
			 " FILTER (WHERE @g = @k)"));
}

/* Joins a table to an earlier one. */
static void add_equation(struct tg_buf *sql, unsigned int table)
{
	const char *const columns =
		PICK("k k", "k k", "k k", "k k", "k k", "k k", "k k", "k k",
		     "k g", "g k", "g g", "u u", "u id", "id u", "id id", "k u",
		     "s s", "m m", "d d", "f f", "k f");
	const char *const second = strchr(columns, ' ');

	tg_buf_printf(sql, "t%u.%.*s = t%u.%s", table, (int)(second - columns),
		      columns, roll(table), second + 1);
}

static void add_from(struct tg_buf *sql, unsigned int tables)
{
	const bool commas = !roll(5);

	add(sql, 1,
	    roll(15) ? " FROM ^ t0" : " FROM (SELECT * FROM ^ WHERE g > 0) t0");
	for (unsigned int i = 1; i < tables; i++) {
		add(sql, 1,
		    commas ? ", ^" :
			     PICK(" JOIN ^", " JOIN ^", " JOIN ^",
				  " LEFT JOIN ^", " LEFT JOIN ^",
				  " RIGHT JOIN ^", " FULL JOIN ^"));
		tg_buf_printf(sql, " t%u", i);
		if (commas)
			continue;
		add(sql, 1, " ON ");
		add_equation(sql, i);
		if (!roll(4))
			add(sql, i + 1,
			    PICK(" AND @g < #", " AND @k = #", " AND @s = @s",
				 " AND @x IS NULL"));
	}
	tg_buf_printf(sql, " WHERE true");
	for (unsigned int i = 1; commas && i < tables; i++) {
		add(sql, 1, " AND ");
		add_equation(sql, i);
	}
	for (unsigned int i = roll(5) / 2; i; i--) {
		add(sql, tables, " AND ");
		add(sql, tables, a_condition());
	}
}

/* The first rows, in an order that has no ties but between equal rows. */
static void add_first_rows(struct tg_buf *sql, unsigned int tables)
{
	add(sql, tables,
	    PICK("SELECT *", "SELECT @s, @x", "SELECT @u AS g, @k + 1"));
	add_from(sql, tables);
	add(sql, tables,
	    PICK(" ORDER BY @g", " ORDER BY @s DESC",
		 " ORDER BY @u NULLS FIRST, @f DESC"));
	for (unsigned int i = 0; i < tables; i++)
		tg_buf_printf(sql, ", t%u.id", i);
	add(sql, 1, PICK(" LIMIT #", " LIMIT 1# OFFSET #"));
}

static void add_select(struct tg_buf *sql, unsigned int tables)
{
	const unsigned int kind = roll(12);
	const unsigned int aggregates = kind < 3 ? 0 : 1 + roll(3);
	const unsigned int count = aggregates ? roll(3) : 1 + roll(2);
	struct tg_buf keys = { 0 };

	tg_buf_printf(sql, "SELECT %s",
		      kind == 1 || kind == 2 || !roll(8) ? "DISTINCT " : "");
	for (unsigned int i = 0; i < count; i++) {
		const size_t start = keys.len;

		add(&keys, 1, i ? ", " : "");
		add(&keys, tables, a_key());
		tg_buf_printf(sql, "%s%s", tg_buf_cstr(&keys) + start,
			      i ? PICK("", " AS g") : "");
	}
	for (unsigned int i = 0; i < aggregates; i++) {
		add(sql, 1, i || count ? ", " : "");
		add_aggregate(sql, tables, kind > 4);
		add(sql, 1, PICK("", "", "", " AS x", " IS NULL"));
	}
	if (aggregates && !roll(12))
		add(sql, 1, ", rank() OVER (ORDER BY count(*))");
	add_from(sql, tables);
	if (aggregates && count)
		tg_buf_printf(
			sql, roll(8) ? " GROUP BY %s" : " GROUP BY ROLLUP (%s)",
			tg_buf_cstr(&keys));
	if (aggregates && !roll(6))
		add(sql, tables,
		    PICK(" HAVING count(*) > #", " HAVING max(@g) > #"));
	if (!roll(6))
		add(sql, 1,
		    PICK(" ORDER BY ALL LIMIT 5", " ORDER BY 1 DESC",
			 " ORDER BY ALL DESC LIMIT 3 OFFSET 1"));
	tg_buf_free(&keys);
}

bool random_query(struct tg_buf *sql)
{
	static const char *const frames[][2] = {
		{ "SELECT * FROM (", ")" },
		{ "WITH w AS (", ") FROM w UNION ALL FROM w" },
		{ "SELECT count(*) FROM (FROM (", ") LIMIT 3)" },
		{ "WITH a AS (FROM b WHERE g > 0) ", "" },
		{ "SELECT to_json(q) IS NULL, json_keys(to_json(q))::VARCHAR FROM (",
		  ") q" },
	};
	const unsigned int frame = roll(6 * TG_ARRAY_SIZE(frames));

	if (frame < TG_ARRAY_SIZE(frames))
		add(sql, 1, frames[frame][0]);
	(roll(25) ? add_select : add_first_rows)(sql, 1 + (roll(10) + 2) / 5);
	if (frame < TG_ARRAY_SIZE(frames))
		add(sql, 1, frames[frame][1]);
	return frame >= TG_ARRAY_SIZE(frames) &&
	       strstr(tg_buf_cstr(sql), " LIMIT ");
}
