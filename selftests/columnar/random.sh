#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Random queries against plain DuckDB. $SEED and $QUERIES, for each case, make
# it a longer search.

# shellcheck source=selftests/lib.sh
source "$(dirname "$(readlink -f "$0")")/../lib.sh"

: "${SEED:=1}" "${QUERIES:=300}"

# search PARTITIONS LINK_RATE STRATEGY...: each must fire in 5% of the queries.
search()
{
	local counts strategy

	counts=$(cd "$WORK" && differ "$((SEED * 100 + $1))" "$QUERIES" "$1" "$2")
	echo "$counts"
	expect_eq differences "$(jq -c '[.different, .broken_plans]' <<< "$counts")" '[0,0]'
	expect_between refusals "$(jq .refused_by_both <<< "$counts")" 0 $((QUERIES / 10))
	for strategy in "${@:3}"; do
		expect_between "$strategy" "$(jq ".$strategy" <<< "$counts")" \
			$((QUERIES / 20)) "$QUERIES"
	done
}

test_one_partition()
{
	search 1 0 early_aggregation early_distinct
}

test_two_partitions()
{
	search 2 12500000 early_aggregation early_distinct partial_final_distinct
}

test_five_partitions()
{
	search 5 12500000 early_aggregation early_distinct partial_final_distinct
}

run_cases 2
