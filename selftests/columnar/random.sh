#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Random queries against plain DuckDB. Each case has $ROUNDS of $QUERIES, with a
# seed for each round, so that a difference is quickly seen again.

# shellcheck source=selftests/columnar/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

: "${SEED:=1}" "${QUERIES:=600}" "${ROUNDS:=1}"
EARLY=('early aggregation' 'early distinct')

# rounds NUMBER QUERIES PARTITIONS: prints the counts of each.
rounds()
{
	local seed

	for ((seed = SEED; seed < SEED + ROUNDS; seed++)); do
		mkdir "$WORK/seed$seed"
		# A quarter of the time goes to malloc() without this.
		env -C "$WORK/seed$seed" GLIBC_TUNABLES=glibc.malloc.tcache_count=20000 \
			differ "$((seed * 100 + $1))" "$2" "$3"
	done
}

# search NUMBER QUERIES PARTITIONS CHOICE...: each must be made for 5% of the queries.
search()
{
	local total=$(($2 * ROUNDS)) counts choice

	counts=$(rounds "$@" | jq -cs 'reduce (.[] | to_entries[]) as $e ({}; .[$e.key] += $e.value)')
	echo "$counts"
	expect_eq 'queries, differences, broken plans' \
		"$(jq -c '[.queries, .different, .broken_plans]' <<< "$counts")" "[$total,0,0]"
	expect_between "DuckDB's faults" "$(jq .duckdb_faults <<< "$counts")" 0 $((total / 10000))
	expect_between refusals "$(jq .refused_by_both <<< "$counts")" 0 $((total / 10))
	for choice in "${@:4}"; do
		expect_between "$choice" "$(jq ".[\"$choice\"]" <<< "$counts")" $((total / 20)) "$total"
	done
}

test_one_partition()
{
	search 1 "$QUERIES" 1 "${EARLY[@]}"
}

test_two_partitions()
{
	search 2 "$QUERIES" 2 "${EARLY[@]}" 'partial-final distinct' 'spread' 'redistributed join'
}

test_five_partitions()
{
	search 5 "$QUERIES" 5 "${EARLY[@]}" 'partial-final distinct' 'spread' 'redistributed join'
}

test_three_daemons()
{
	start_partitions 3 "${COLUMNAR[@]}"
	ROUNDS=$((ROUNDS / 4 + 1)) search 3 $((QUERIES / 50 + 100)) "$URLS" 'redistributed join'
}

run_cases 2
