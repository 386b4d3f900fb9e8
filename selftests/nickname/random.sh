#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Random queries on nicknames, against the same rows in local tables. $SEED and
# $QUERIES, for each case, make it a longer search.

# shellcheck source=selftests/nickname/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

: "${SEED:=1}" "${QUERIES:=60}"
ORACLE=('[database oracle]' 'engine = columnar')

# With a row to a page, even these tables split. The collation is not DuckDB's.
copy_to_source()
{
	local columns

	columns=$(duck "$TIDEGATE_STATE.duckdb" "COPY $1 TO '$WORK/rows.csv';
		SELECT column_name, column_type FROM (DESCRIBE $1)" |
		sed 's/,/ /; s/DOUBLE/float8/; s/VARCHAR/text COLLATE "en-x-icu"/' | paste -sd ,)
	postgres_sql "CREATE TABLE $1 ($columns, pad char(900) DEFAULT '') WITH (fillfactor = 10);
		COPY $1 (id, k, g, u, x, m, f, s, d) FROM STDIN (FORMAT csv, HEADER);
		ALTER TABLE $1 DROP pad" < "$WORK/rows.csv"
}

# A long fraction counts to 10 digits, since the order of a sum decides the rest.
answer()
{
	tidegate query --csv "$@" 2> /dev/null | awk -F, -v OFS=, '{
		for (i = 1; i <= NF; i++)
			if ($i ~ /\.[0-9]{9}/ || $i ~ /e\+/) $i = sprintf("%.10g", $i)
		print }' | sort
}

# search CASE: all but the last table are nicknames.
search()
{
	local name sql ours theirs answered=0

	while read -r name sql; do
		if [[ $name != - ]]; then
			table "$name" "$sql" --database oracle
			copy_to_source "$name"
			if [[ $name == d ]]; then
				tidegate load d "$WORK/d.parquet" --partition-by k > /dev/null
			else
				nickname "$name"
			fi
			continue
		fi
		theirs=$(answer "$sql" --database oracle) || continue
		# Whether these fail depends on the rows that get as far.
		if ! ours=$(answer "$sql"); then
			[[ $sql == *::INTEGER* || $sql == *'.x * '* ]] || tidegate query "$sql"
			continue
		fi
		expect_eq "$sql" "$ours" "$theirs"
		[[ $sql == *::INTEGER* || $sql == *'.x * '* || $(plan "$sql") != *'plan failed'* ]] ||
			fail "$sql: $(plan "$sql")"
		answered=$((answered + 1))
	done < <(riddles $((SEED * 100 + $1)) "$QUERIES")
	expect_between answered "$answered" $((QUERIES * 3 / 4)) "$QUERIES"
}

test_on_the_coordinator()
{
	federate '' "${ORACLE[@]}"
	search 1
}

test_on_partitions()
{
	source_with ''
	start_partitions 2 "${COLUMNAR[@]}" 'sources = pg' "${SOURCE[@]}"
	start_columnar "partitions =$URLS" 'link_rate = 10kbit' "${SOURCE[@]}" "${ORACLE[@]}"
	search 2
}

start_postgres
run_cases 2
