# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash

# shellcheck source=selftests/gateway.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../gateway.sh"

COLUMNAR=('[database main]' 'engine = columnar')

# start_columnar [LINE]...: a gateway whose database "main" is columnar.
start_columnar()
{
	start_gateway "${COLUMNAR[@]}" "$@"
}

# table NAME QUERY [OPTION]...: loads those rows, and gives them to plain().
table()
{
	duck "$TIDEGATE_STATE.duckdb" "CREATE OR REPLACE TABLE $1 AS $2;
		COPY $1 TO '$WORK/$1.parquet'" > /dev/null
	tidegate load "$1" "$WORK/$1.parquet" "${@:3}" > /dev/null
}

# rows SQL [OPTION]...: on one line, with no header.
rows()
{
	tidegate query --csv "$@" | tail -n +2 | paste -sd ' '
}

# The daemon writes a whole DOUBLE without its ".0". With its statistics, DuckDB
# has the faults that bound.c describes.
plain()
{
	duck "$TIDEGATE_STATE.duckdb" "SET disabled_optimizers = 'statistics_propagation'; $1" |
		sed -E 's/\.0(,|$)/\1/g' | paste -sd ' '
}

plan()
{
	tidegate query --json --explain "$@" | jq -r '.[].plan'
}

choices()
{
	plan "$@" | grep '^  \*'
}

# agrees SQL [REGEX]: with plain DuckDB, by a plan whose choices match.
agrees()
{
	local ours theirs steps

	ours=$(rows "$1")
	theirs=$(plain "$1")
	expect_eq "$1" "$ours" "$theirs"
	steps=$(plan "$1")
	[[ $steps != *'plan failed'* ]] || fail "$1: $steps"
	expect_match "plan of $1" "$(grep '^  \*' <<< "$steps" || true)" "${2-.*}"
}

# start_partitions COUNT [LINE]...: daemons with LINEs in their files. Sets URLS,
# and PARTITIONS to their pids. Their states are in $WORK/0 and so on.
start_partitions()
{
	local i

	URLS='' PARTITIONS=()
	for ((i = 0; i < $1; i++)); do
		mkdir "$WORK/$i"
		WORK=$WORK/$i start_gateway "${@:2}"
		publish partition 'CALL tidegate_partition(:request)'
		URLS+=" ${URL/\/\//\/\/app:secret@}/services/t/partition"
		PARTITIONS+=("$GATEWAY")
	done
}
