#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Queries that DuckDB 2.0 gets wrong, since it bounds their rows too low.

# shellcheck source=selftests/columnar/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

TOTAL=27670116110564322922500
LONELY='f LEFT JOIN d ON f.k = d.k AND d.w = 99'

make_tables()
{
	table f 'SELECT range AS id, range % 20 AS k, 9223372036854775807 - range AS big
		FROM range(3000)'
	table d 'SELECT range % 25 AS k, range % 4 AS w FROM range(250)'
	table one 'SELECT -1 AS k'
	table nothing 'FROM d LIMIT 0'
}

# Each line has an answer, a bar and its query.
expect_answers()
{
	local wanted sql

	make_tables
	while IFS='|' read -r wanted sql; do
		expect_eq "$sql" "$(rows "$sql")" "$wanted"
	done <<- END
		$TOTAL|SELECT sum(big) FROM $LONELY
		$TOTAL,0|SELECT sum(a.big), count(b.k) FROM f a LEFT JOIN f b ON a.id = b.id AND b.k = 99
		true|SELECT avg(big) > 9e18 FROM $LONELY
		$TOTAL|SELECT DISTINCT sum(big) OVER () FROM $LONELY
		$TOTAL|SELECT sum(big) FROM (FROM d WHERE w = 99) RIGHT JOIN f USING (k)
		$TOTAL|WITH c AS MATERIALIZED (FROM nothing) SELECT sum(big) FROM f LEFT JOIN c USING (k)
		$TOTAL|WITH c AS MATERIALIZED (FROM d WHERE w = 99) SELECT sum(big) FROM f ANTI JOIN c USING (k)
		$TOTAL|WITH c AS MATERIALIZED (FROM nothing) SELECT sum(big) FROM f WHERE k NOT IN (SELECT k FROM c)
		,20|SELECT w, count(DISTINCT f.k) FROM $LONELY GROUP BY w HAVING count(*) > 2
		,20,true|SELECT w, count(DISTINCT f.k), count(*) > 2 FROM $LONELY GROUP BY w
		5|SELECT count(*) FROM (FROM $LONELY LIMIT 5)
		true|WITH c AS MATERIALIZED (FROM one) SELECT sum(n) > 3000 FROM (SELECT 1 AS n FROM f FULL JOIN c USING (k))
		true|SELECT sum(n) > 3000 FROM (SELECT 1 AS n FROM f GROUP BY ROLLUP (id))
		3001|SELECT count(*) FROM (SELECT id FROM f GROUP BY CUBE (id, k) LIMIT 3001)
		3001|SELECT count(*) FROM (SELECT id FROM f GROUP BY GROUPING SETS (id, (id, k)) LIMIT 3001)
		3001|SELECT count(*) FROM f JOIN (FROM unnest(range(4000)) u(i) LIMIT 3001) ON id = i % 10
		true|SELECT DISTINCT sum(1 + 0 * max(k)) OVER () > 3000 FROM f GROUP BY ROLLUP (id)
		11|SELECT count(*) FROM query('SELECT 1 FROM range(10) r(i) GROUP BY ROLLUP (i, -i) LIMIT 11')
	END
}

test_one_partition()
{
	start_columnar
	expect_answers
}

test_four_partitions()
{
	start_columnar 'partitions = 4' 'link_rate = 100kbit'
	expect_answers
}

test_two_daemons()
{
	start_partitions 2 "${COLUMNAR[@]}"
	start_columnar "partitions =$URLS" 'link_rate = 100kbit'
	expect_answers
}

test_a_parameter_decides_and_the_rest_keep_their_statistics()
{
	local w

	start_columnar
	make_tables
	publish first 'SELECT count(*) AS n FROM (FROM f LEFT JOIN d ON f.k = d.k AND d.w = :w LIMIT 5)'
	for w in 1 99 2 99; do
		call first "{\"w\": $w}"
		expect_rows '[{"n":5}]'
	done
	expect_match empty "$(plan "FROM $LONELY" | tail -1)" 'statistics$'
	expect_match 'not empty' "$(plan "FROM ${LONELY/99/1}" | tail -1)" 'ms$'
	expect_match rollup "$(plan 'SELECT k FROM f GROUP BY ROLLUP (k)' | tail -1)" 'ms$'
	expect_eq 'first of them' \
		"$(rows 'SELECT 1 FROM f GROUP BY ROLLUP (id, k) LIMIT 3001' | wc -w)" 3001
	expect_eq tables "$(rows 'SHOW TABLES')" 'd f nothing one'
}

test_the_time_decides()
{
	local now

	start_columnar
	table f 'FROM range(100) r(k)'
	table soon "SELECT 1 AS k, now()::TIMESTAMP + INTERVAL 1 SECOND AS due"
	for now in 'now()' current_timestamp; do
		publish "${now%()}" "SELECT count(*) AS n FROM
			(FROM f LEFT JOIN soon ON f.k = soon.k AND due > $now::TIMESTAMP LIMIT 5)"
		call "${now%()}"
	done
	sleep 1
	for now in now current_timestamp; do
		call "$now"
		expect_rows '[{"n":5}]'
	done
}

run_cases 2
