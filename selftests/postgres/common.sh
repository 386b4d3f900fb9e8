# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034

# shellcheck source=selftests/engines.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../engines.sh"

# A column that says "on" when the call ran on a pipeline.
PIPED="current_setting('transaction_read_only') AS piped"

# start_with SQL [LINE]...: a gateway on a new database, which SQL has filled.
start_with()
{
	postgres_database "case_$BASHPID"
	postgres_sql "$1"
	front postgres "$POSTGRES_URL" "${@:2}"
}

# repeat COUNT NAME [JSON]: calls it on one connection, and prints each reply.
repeat()
{
	local urls=() i

	for ((i = 0; i < $1; i++)); do
		urls+=("$URL/services/t/$2")
	done
	curl -sS --noproxy '*' -u "$LOGIN" --json "${3-}" -w '\n' "${urls[@]}"
}

is_piped()
{
	[[ $(repeat 12 "$@" | tail -n 1) == *'"piped":"on"'* ]]
}

# warm NAME [JSON]: until the service, which selects $PIPED, is on a pipeline.
warm()
{
	wait_for 60 is_piped "$@"
}

# backends CONDITION: counts the gateway's sessions in this case's database.
backends()
{
	postgres_sql "SELECT count(*) FROM pg_stat_activity WHERE ($1)
		AND datname = current_database() AND application_name = 'tidegate'"
}

await_sleepers()
{
	wait_for 30 prints "$1" backends "wait_event = 'PgSleep'"
}
