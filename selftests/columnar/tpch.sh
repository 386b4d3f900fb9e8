#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The 22 TPC-H queries over four daemons, against plain DuckDB.

# shellcheck source=selftests/columnar/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

HERE=$CHECKOUT/selftests/columnar

load_tables()
{
	local name

	duck "$TIDEGATE_STATE.duckdb" "$(< "$HERE/tpch-tables.sql");
		EXPORT DATABASE '$WORK/files' (FORMAT parquet)" > /dev/null
	for name in lineitem orders partsupp part customer; do
		tidegate load "$name" "$WORK/files/$name.parquet" > /dev/null
	done
	for name in supplier nation region; do
		tidegate load "$name" "$WORK/files/$name.parquet" --replicated > /dev/null
	done
}

# Rounds each DOUBLE, since the order of its terms decides its last digits.
rounded()
{
	perl -pe 's/\b\d+\.\d{9,}/sprintf "%.11g", $&/ge'
}

test_the_22_queries()
{
	local number sql ours theirs steps gathering=()

	start_partitions 4 "${COLUMNAR[@]}"
	# Slow enough that these tables are planned as 100 times larger ones would be.
	start_columnar "partitions =$URLS" 'link_rate = 10mbit'
	load_tables
	for number in {1..22}; do
		sql=$(sed -n "/^-- $number\\. /,/^\$/p" "$HERE/tpch-queries.sql")
		ours=$(rows -- "$sql" | rounded)
		theirs=$(plain "$sql" | rounded)
		expect_match "rows of query $number" "$theirs" '[1-9]'
		expect_eq "query $number" "$ours" "$theirs"
		steps=$(plan -- "$sql")
		[[ $steps != *'plan failed'* ]] || fail "query $number: $steps"
		if grep -Eq '^(  \* .*gather|gather all of).* (lineitem|orders|partsupp)\b' <<< "$steps"; then
			gathering+=("$number")
		fi
	done
	echo "queries that gather a big table: ${gathering[*]}"
	expect_between 'queries that gather a big table' "${#gathering[@]}" 0 7
}

run_cases 1
