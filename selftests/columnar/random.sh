#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Random queries against plain DuckDB. $SEED and $QUERIES, for each case, make
# it a longer search.

# shellcheck source=selftests/columnar/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

: "${SEED:=1}" "${QUERIES:=600}"
EARLY=('early aggregation' 'early distinct')

# search SEED QUERIES PARTITIONS CHOICE...: each must be made for 5% of the queries.
search()
{
	local counts choice

	# A quarter of the time goes to malloc() without this.
	counts=$(cd "$WORK" && GLIBC_TUNABLES=glibc.malloc.tcache_count=20000 \
		differ "$((SEED * 100 + $1))" "$2" "$3")
	echo "$counts"
	expect_eq differences "$(jq -c '[.different, .broken_plans]' <<< "$counts")" '[0,0]'
	expect_between refusals "$(jq .refused_by_both <<< "$counts")" 0 $(($2 / 10))
	for choice in "${@:4}"; do
		expect_between "$choice" "$(jq ".[\"$choice\"]" <<< "$counts")" $(($2 / 20)) "$2"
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
	search 3 $((QUERIES / 50 + 100)) "$URLS" 'redistributed join'
}

run_cases 2
