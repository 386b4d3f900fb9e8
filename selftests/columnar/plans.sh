#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The cases where a careless rewrite gives another answer, and what is chosen.

# shellcheck source=selftests/columnar/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

# With a link rate, partitions in this process are planned as remote ones are.
# A slow one gives these small tables the plans of large ones.
start_columnar 'partitions = 4' 'link_rate = 100kbit' \
	'[database fast]' 'engine = columnar' 'partitions = 4' 'link_rate = 100mbit'
table f "SELECT range AS id, range % 20 AS k, nullif(range % 3, 0) AS g,
	(range * range) % 11 AS x, 9223372036854775807 - range AS big,
	['a', 'A'][range % 2 + 1] AS s FROM range(3000)"
table d 'SELECT range % 25 AS k, range % 4 AS w FROM range(250)' --partition-by k
table r 'FROM d' --replicated
table nothing 'FROM f LIMIT 0'

test_merging_partitions()
{
	agrees 'SELECT avg(x) FROM f WHERE id < 50 OR x = 1' 'partial-final aggregation'
	agrees 'SELECT count(DISTINCT x) FROM f' 'partial-final distinct'
	agrees 'SELECT DISTINCT count(*) FROM f GROUP BY k' partial-final
	agrees 'SELECT g, count(*) FROM f GROUP BY g ORDER BY g' partial-final
	agrees 'SELECT DISTINCT s FROM f ORDER BY s' 'partial-final distinct'
	agrees 'SELECT sum(big), avg(big) > 9e18 FROM f' partial-final
	agrees 'SELECT count(*), sum(x) FROM nothing'
}

test_distinct_follows_the_number_of_values()
{
	local column choice

	duck :memory: "COPY (SELECT range AS id, id % 10 AS few, hash(id) % 20000 AS middling,
		hash(id) AS many FROM range(300000)) TO '$WORK/n.parquet'" > /dev/null
	tidegate load --database fast n "$WORK/n.parquet"
	while read -r column choice; do
		expect_match "$column" \
			"$(choices --database fast "SELECT count(DISTINCT $column) FROM n")" "$choice\$"
	done <<- 'END'
		id distinct on each partition
		few partial-final distinct
		middling partial-final distinct, spread over the partitions
		many redistribute the rows, then distinct
	END
}

test_the_final_step_on_the_partitions()
{
	agrees 'SELECT count(DISTINCT big), count(*), min(s) FROM f' 'spread|redistribute'
	agrees 'SELECT g, count(DISTINCT id % 700) FILTER (WHERE x > 1), avg(x) FROM f
		GROUP BY g ORDER BY g' spread
	agrees 'SELECT g, count(DISTINCT id) FROM f GROUP BY g ORDER BY g' 'on each partition'
	# Here, counts from different partitions would not add up.
	agrees 'SELECT count(DISTINCT id), count(DISTINCT x) FROM f' 'final distinct$|gather'
	agrees 'SELECT g, count(DISTINCT id % 700) FROM f GROUP BY ROLLUP (g) ORDER BY ALL' \
		'final distinct$'
	agrees 'SELECT DISTINCT b.id FROM f a LEFT JOIN f b ON a.id = b.id AND b.id < 2
		ORDER BY ALL' partial-final
}

test_limit_goes_to_the_partitions()
{
	agrees 'SELECT * FROM f ORDER BY g DESC NULLS FIRST, id LIMIT 3 OFFSET 2' 'LIMIT 5'
	agrees 'SELECT -id AS id FROM f ORDER BY id LIMIT 1'
	agrees 'SELECT median(id) FROM f LIMIT 1'
	agrees 'SELECT count(*) OVER () FROM f LIMIT 1'
	agrees 'SELECT count(*) FROM (FROM f LIMIT 10%)'
}

test_early_aggregation()
{
	local outer='FROM d LEFT JOIN f ON f.k = d.k GROUP BY w ORDER BY w'

	agrees "SELECT w, count(*), sum(x), count(x) $outer" 'early aggregation of f'
	agrees "SELECT w, sum((x IS NULL)::INTEGER) $outer" 'early aggregation'
	agrees "SELECT w, sum(x IS NULL) $outer"
	agrees "SELECT w, sum(x * w), sum(x) FILTER (WHERE g = 1) $outer" 'early aggregation of f'
	agrees 'SELECT count(*), count(n.x) FROM d LEFT JOIN nothing n ON n.k = d.k'
	# Five of these keys meet no group of f.
	agrees 'SELECT d.k, count(*), count(x) FROM d LEFT JOIN f ON f.k = d.k
		GROUP BY d.k ORDER BY d.k' 'early aggregation of f'
	agrees 'SELECT median(x + w) FROM f JOIN d ON f.k = d.k' 'gather|ship the rows'
}

test_early_distinct()
{
	local sql='SELECT DISTINCT g, w FROM f JOIN d ON f.k = d.k ORDER BY ALL' steps

	agrees "$sql" 'early distinct'
	steps=$(plan --no-rewrite "$sql")
	[[ $steps != *early* ]] || fail "--no-rewrite: $steps"
}

test_joins_on_the_partitions()
{
	agrees 'SELECT count(*) FROM f a JOIN f b ON a.id = b.id' co-located
	agrees 'SELECT count(*), sum(w) FROM f LEFT JOIN r ON r.k = f.id' co-located
	agrees 'SELECT sum(w) FROM f JOIN d ON f.id = d.w + d.k' 'broadcast d'
	agrees 'SELECT count(*) FROM r LEFT JOIN f ON r.k - 9 = f.id' 'gather f'
	agrees 'SELECT sum(a.x * b.k) FROM f a JOIN f b ON a.big = b.big' \
		'redistribute a by big, redistribute b by big'
	agrees 'SELECT count(*), count(a.id), sum(b.id) FROM f a FULL JOIN f b ON a.id = b.g' \
		'redistribute b by g'
}

test_names_that_could_mean_two_things()
{
	agrees 'SELECT k % 2 AS k, count(*) FROM f GROUP BY k ORDER BY ALL'
	agrees 'SELECT k, sum(x) AS x FROM f GROUP BY k HAVING x > 600 ORDER BY x, k'
	agrees 'SELECT k, median(k), geomean(k + 1)::INTEGER FROM f GROUP BY k ORDER BY k'
	agrees 'SELECT "sum(x)" FROM (SELECT sum(x) FROM f)'
	agrees 'SELECT md5(f::VARCHAR), s.upper() FROM f WHERE id = 4'
	agrees 'SELECT list_sum(list_transform([1], lambda x: x + k)) FROM f WHERE id = 4'
	agrees 'SELECT md5(struct_pack(f.k)::VARCHAR), alias(d.k) FROM f JOIN d ON f.k = d.k AND id = 0'
	agrees 'SELECT count(k) FROM d WHERE COLUMNS(*) IN (SELECT 1)'
	agrees 'SELECT count(*) FROM f NATURAL JOIN d'
	agrees 'SELECT count(*) FROM d ANTI JOIN f ON f.k = d.k AND f.id = 3'
	agrees 'SELECT k, (SELECT sum(w + f.k) FROM d) FROM f GROUP BY k ORDER BY k'
	agrees 'SELECT count(DISTINCT s COLLATE nocase) FROM f'
	agrees 'SELECT g, grouping(g), count(*) FROM f GROUP BY CUBE (g) ORDER BY ALL'
	agrees 'SELECT k, count(*) FROM f GROUP BY ROLLUP (k, f.k) ORDER BY ALL'
	agrees 'SELECT g, max(x), 5 FROM f GROUP BY ALL ORDER BY ALL'
	agrees 'SELECT DISTINCT ON (g) g, id FROM f ORDER BY g, id DESC'
}

test_a_subquery_that_is_a_column_keeps_its_name()
{
	local count='(SELECT count(*) FROM f)'

	agrees "SELECT md5(q::VARCHAR) FROM (SELECT $count, 1 + $count) q"
	agrees "SELECT md5(q::VARCHAR) FROM (SELECT count(d.*) + $count FROM d) q"
	agrees "SELECT $count, 1 UNION ALL BY NAME SELECT $count ORDER BY ALL"
	agrees "SELECT md5(q::VARCHAR) FROM (SELECT COLUMNS(*) < $count FROM d LIMIT 1) q"
}

test_a_semi_join_hides_its_right_side()
{
	agrees 'SELECT (SELECT (SELECT count(*) FROM d SEMI JOIN f ON true WHERE x = w)
		FROM f WHERE id = 2) FROM (SELECT 1 AS x)'
}

test_text_like_the_planner_s_own_names()
{
	agrees "SELECT E'tidegate\\x5fhole_0', count(*) FROM f"
}

test_what_differs_from_duckdb_is_refused()
{
	expect_failure 1 rowid tidegate query 'SELECT rowid FROM f'
	expect_failure 1 'one SELECT' tidegate query 'PIVOT d ON w USING count(*)'
	agrees 'FROM (PIVOT d ON w IN (0, 1) USING count(*)) ORDER BY k'
}

test_rows_have_no_position()
{
	expect_failure 1 'ORDER BY' tidegate query 'SELECT sum(id * w) FROM f POSITIONAL JOIN r'
	expect_failure 1 'ORDER BY' tidegate query \
		'WITH c AS (FROM f) FROM (FROM r ORDER BY ALL) POSITIONAL JOIN c'
	agrees 'SELECT sum(id * w) FROM (FROM f ORDER BY id) POSITIONAL JOIN (FROM d ORDER BY ALL)'
	agrees 'SELECT sum(range * w) FROM r POSITIONAL JOIN range(250)'
}

test_types_arrive_as_json()
{
	expect_eq row "$(tidegate query --json "SELECT 0.1::FLOAT a, .5 b, 'x'::BLOB c, NULL d,
		{'n': ['nan'::DOUBLE, 1], 's': 'NaN'} e, INTERVAL 1 DAY f, 2::HUGEINT g;")" \
		'[{"a":0.1,"b":0.5,"c":"eA==","d":null,"e":{"n":[null,1.0],"s":"NaN"},"f":"1 day","g":2}]'
	expect_match describe "$(rows 'DESCRIBE d')" '^k,BIGINT'
}

test_a_volatile_filter_runs_once_for_each_row()
{
	# Twice would leave a quarter; the bounds are 10 deviations away.
	expect_between rows "$(value 'SELECT count(*) FROM f WHERE random() < 0.5')" 1220 1780
	expect_eq distinct "$(value 'SELECT count(*) FROM (SELECT DISTINCT g, uuid() FROM f)')" 3000
}

test_pruning_follows_the_parameter()
{
	local id

	expect_match plan "$(plan 'SELECT x FROM f WHERE id = 7')" 'partitions [0-3], where'
	publish one 'SELECT id, :half + 0 AS half FROM f WHERE id = :id'
	for id in 1 2 3 4 5 6 7 8 1; do
		call one "{\"id\": $id, \"half\": 0.50}"
		expect_rows "[{\"id\":$id,\"half\":0.50}]"
	done
	call one '{"id": -0, "half": 1}'
	expect_rows '[{"id":0,"half":1}]'
	call one '{"id": 1.5, "half": 1}'
	expect_rows '[]'
}

test_a_service_sees_each_load()
{
	table v 'SELECT 1 AS a'
	publish total 'SELECT sum(a) AS n FROM v'
	call total
	expect_rows '[{"n":1}]'
	table v 'SELECT 2.5 AS a'
	call total
	expect_rows '[{"n":2.5}]'
}

test_a_kept_plan_keeps_no_value()
{
	local first

	publish moment 'SELECT now() AS a, current_localtime() AS b, random() AS c, count(*) AS n FROM f'
	call moment
	first=$BODY
	call moment
	expect_eq 'equal values' "$(jq -s 'map(.["ResultSet Output"][0] | to_entries) |
		transpose | map(select(.[0] == .[1]) | .[0].key) | add' <<< "$first$BODY")" '"n"'
}

test_a_kept_plan_keeps_no_type_that_a_value_gave()
{
	publish rounded 'SELECT sum(round((x / 8)::DECIMAL(9,3), :digits)) AS n FROM f'
	call rounded '{"digits": 0}'
	call rounded '{"digits": 2}'
	expect_rows "[{\"n\":$(plain 'SELECT sum(round((x / 8)::DECIMAL(9,3), 2)) FROM f')}]"

	publish field "SELECT {'a': 1, 'b': 2.5}[coalesce(:name, 'a')] AS n"
	call field '{"name": "a"}'
	call field '{"name": "b"}'
	expect_rows '[{"n":2.5}]'
}

test_a_name_that_using_merges_is_not_a_later_table_s()
{
	local with='WITH a AS (SELECT range AS id FROM range(5)), b AS (FROM a) SELECT count(*) FROM a'

	agrees "$with JOIN b USING (id) JOIN f ON f.k = a.id WHERE id = 1"
	agrees "$with NATURAL JOIN b JOIN f ON f.k = a.id WHERE id = 1"
}

test_many_rows_are_grouped_in_an_array()
{
	start_columnar
	table r 'SELECT range % 25 AS k, range % 4 AS w FROM range(2500)'
	table many 'SELECT range AS id, range % 200 AS k, range % 51 AS g FROM range(200000)'
	agrees 'SELECT w, count(DISTINCT g) FROM many JOIN r ON r.k = many.k GROUP BY w ORDER BY w' \
		'early distinct'
}

test_a_time_limit_interrupts()
{
	publish slow 'SELECT sum(hash(range)) AS n FROM range(1000000000000)' --time-limit 200ms
	call slow
	expect_match body "$BODY" SQLSTATE=57014
}

run_cases 1
