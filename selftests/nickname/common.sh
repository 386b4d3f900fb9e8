# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034

# shellcheck source=selftests/columnar/common.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../columnar/common.sh"
# shellcheck source=selftests/databases.sh
source "$CHECKOUT/selftests/databases.sh"

# 300 pages, so that it splits. Money only moves between accounts.
ACCOUNTS="CREATE TABLE accounts WITH (fillfactor = 50) AS SELECT i AS id, i % 10 AS branch,
	100 AS balance FROM generate_series(1, 30000) i; CREATE INDEX ON accounts (id)"
POOL=('[buffer_pool hot]' 'size = 4MiB' 'page_size = 4KiB')

# source_with SQL: a database for this case alone. Sets SOURCE to its section.
source_with()
{
	postgres_database "case_$BASHPID"
	postgres_sql "$1"
	SOURCE=('[database pg]' 'engine = postgres' "url = $POSTGRES_URL")
}

# The latest source_with, by way of ODBC.
postgres_odbc_url()
{
	echo "Driver=PostgreSQL Unicode;Server=127.0.0.1;Port=$POSTGRES_PORT;Database=${POSTGRES_URL##*/};UID=gate;PWD=$DATABASE_PASSWORD"
}

# federate SQL [LINE]...: that source, behind four partitions. LINEs go on in its section.
federate()
{
	source_with "$1"
	start_columnar 'partitions = 4' "${SOURCE[@]}" "${@:2}"
}

# nickname NAME [OPTION]...: for the table of that name in $FROM, or else in pg.
nickname()
{
	tidegate nickname create "$1" --source "${FROM-pg}" --table "$1" "${@:2}" > /dev/null
}

# The lines of a plan that say what the sources were asked.
fetches()
{
	local steps

	steps=$(plan "$@")
	[[ $steps != *'plan failed'* ]] || fail "$1: $steps"
	grep '^fetch' <<< "$steps"
}

# gives SQL ROWS [REGEX]: by fetches that match.
gives()
{
	expect_eq "$1" "$(rows "$1")" "$2"
	expect_match "fetches of $1" "$(fetches "$1")" "${3-.*}"
}

# sessions_are COUNT CONDITION: the gateways' in this case's database.
sessions_are()
{
	[[ $(postgres_sql "SELECT count(*) FROM pg_stat_activity WHERE
		datname = current_database() AND application_name = 'tidegate' AND $2") == "$1" ]]
}

pool()
{
	counter ".buffer_pools.hot.$1"
}

# Moves rows from page to page, and money from row to row, until the case ends.
start_transfers()
{
	cat > "$WORK/transfer.sql" <<-'END'
	\set from random(1, 14000)
	\set to random(15001, 29000)
	UPDATE accounts SET balance = balance + CASE WHEN id < 15000 THEN -1 ELSE 1 END
		WHERE id BETWEEN :from AND :from + 199 OR id BETWEEN :to AND :to + 199
	END
	spawn "$POSTGRES_BIN/pgbench" -n -R 200 -T 600 -f "$WORK/transfer.sql" \
		"$POSTGRES_URL" > /dev/null
}

# The balances must have changed meanwhile, or this would prove nothing.
expect_snapshots()
{
	local i rows seen=()

	for ((i = 0; i < 15; i++)); do
		rows=$(rows 'SELECT count(*), count(DISTINCT id), sum(balance),
			sum(balance * id) FROM accounts')
		expect_eq totals "${rows%,*}" 30000,30000,3000000
		expect_eq 'totals by the source' \
			"$(rows 'SELECT count(*), sum(balance) FROM accounts')" 30000,3000000
		expect_eq 'two scans' "$(value 'SELECT
			(SELECT sum(balance) FROM accounts WHERE id < 15000) +
			(SELECT sum(balance) FROM accounts WHERE id >= 15000)')" 3000000
		seen+=("${rows##*,}")
	done
	expect_between states "$(printf '%s\n' "${seen[@]}" | sort -u | wc -l)" 5 15
}
