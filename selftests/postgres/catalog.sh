#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Several gateways on one catalog.

# shellcheck source=selftests/postgres/common.sh
source "$(dirname "$0")/common.sh"

declare -A URLS=()

# on NAME: makes that gateway the one that commands and calls go to.
on()
{
	export TIDEGATE_STATE=$WORK/$1
	URL=${URLS[$1]-}
}

configure()
{
	on "$1"
	write_config '[catalog]' "url = $POSTGRES_URL"
}

# Gateways a and b, and a service that both have cached. Leaves a in charge.
start_pair()
{
	local name

	postgres_database "case_$BASHPID"
	for name in b a; do
		configure $name
		run_gateway
		URLS[$name]=$URL
	done
	tidegate user add app <<< secret
	publish one 'SELECT 1 AS n'
	on b
	call one
	expect_rows '[{"n":1}]'
	on a
}

# spreads STATUS COMMAND...: run on a, it gives calls on b that status in 1 s.
# A gateway that cannot tell stops trusting its caches, so load cannot fail this.
spreads()
{
	on a
	"${@:2}"
	on b
	sleep 1
	call one
	expect_reply "$1"
}

test_a_change_on_one_holds_on_all()
{
	start_pair
	spreads 403 tidegate revoke t.one app
	spreads 200 tidegate grant t.one app
	spreads 503 tidegate service stop 't.*'
	spreads 200 tidegate service start t.one
	spreads 401 tidegate user passwd app <<< other
	LOGIN=app:other
	tidegate service create t.one --version V2 --sql 'SELECT 2 AS n'
	spreads 200 tidegate service default t.one --version V2
	expect_rows '[{"n":2}]'
	spreads 404 tidegate service drop t.one --all
	spreads 401 tidegate user delete app
}

test_every_statement_of_the_catalog_runs()
{
	start_pair
	mkdir -p "$WORK/sql/u"
	printf '%s\n' '-- @grant app' '-- @timeLimit 90s' 'SELECT 1' |
		tee "$WORK/sql/u/kept.sql" "$WORK/sql/u/changed.sql" > "$WORK/sql/u/gone.sql"
	tidegate service apply "$WORK/sql" > /dev/null
	rm "$WORK/sql/u/gone.sql"
	echo 'SELECT 2' > "$WORK/sql/u/changed.sql"
	on b
	tidegate service apply "$WORK/sql" --prune > /dev/null
	expect_eq services "$(tidegate service list 'u*.*' --json | jq -c 'map(.name)')" \
		'["changed","kept"]'
	expect_eq kept "$(tidegate service show u.kept --json | jq -c '[.time_limit, .grants]')" \
		'["90s",["app"]]'
	expect_eq changed "$(tidegate service show u.changed --json | jq -c '[.sql, .grants]')" \
		'["SELECT 2",[]]'
	request /services
	expect_eq discovery "$(jq -c '[.DB2Services[].serviceName][2:]' <<< "$BODY")" '["one","kept"]'
	expect_eq users "$(tidegate user list --json)" '[{"name":"app","admin":false,"external":false}]'
	expect_failure 1 'already exists' tidegate user add app <<< secret
	expect_failure 1 'already exists' tidegate service create t.one --sql 'SELECT 1'
	expect_failure 1 'does not exist' tidegate grant t.one $'nobody\xff'
	LOGIN=$'a\xffp:secret' call one
	expect_reply 401
	request /services/t/%ff%00 --json ''
	expect_match status "$STATUS" '40[04]'
}

test_gateways_start_at_once()
{
	local name pids=()

	postgres_database crowd
	for name in a b c d e f; do
		configure $name
	done
	for name in a b c d e f; do
		on $name
		tidegated -c "$TIDEGATE_STATE.conf" 2> "$TIDEGATE_STATE.log" &
		pids+=($!)
		defer stop_gateway $! "$TIDEGATE_STATE.log"
	done
	for name in a b c d e f; do
		on $name
		GATEWAY=${pids[0]} pids=("${pids[@]:1}")
		wait_for 30 gateway_answers
		tidegate user add "user_$name" <<< secret
	done
	expect_eq users "$(tidegate user list --json | jq length)" 6
}

test_caches_are_not_trusted_while_the_catalog_is_silent()
{
	local pids

	start_pair
	on b
	mapfile -t pids < <(postgres_sql "SELECT pid FROM pg_stat_activity
		WHERE datname = current_database() AND application_name = 'tidegate'")
	(
		trap 'kill -CONT "${pids[@]}"' EXIT
		kill -STOP "${pids[@]}"
		sleep 1
		expect_failure 28 'timed out' curl -sS --noproxy '*' --max-time 1 \
			-u "$LOGIN" --json '' "$URL/services/t/one"
	)
	wait_for 30 answers 200 one
}

test_the_catalog_s_server_restarts()
{
	start_postgres
	start_pair
	postgres_ctl restart -m immediate
	wait_for 30 tidegate revoke t.one app
	on b
	wait_for 30 answers 403 one
	tidegate grant t.one app

	# Meanwhile, another gateway could be revoking anything.
	postgres_ctl stop -m fast
	wait_for 30 answers 503 one
	expect_reply 503 catalog
	configure c
	expect_failure 1 'catalog.*refused' timeout 60 tidegated -c "$TIDEGATE_STATE.conf"
	postgres_ctl start
	on b
	wait_for 30 answers 200 one
}

# Not timed: they are all refused, though the lock would go before the second's turn ends.
test_callers_do_not_wait_in_turn_for_a_locked_catalog()
{
	local n callers=()

	start_pair
	spawn postgres_sql 'BEGIN; LOCK tidegate_users; SELECT pg_sleep(18)'
	wait_for 30 prints 1 postgres_sql \
		"SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
	for n in 1 2 3 4; do
		LOGIN=app:guess$n answers 503 one &
		callers+=($!)
	done
	for n in "${callers[@]}"; do
		wait "$n"
	done
}

test_a_change_that_waits_holds_up_no_caller()
{
	local others="SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"

	start_pair
	spawn postgres_sql 'BEGIN; TABLE tidegate_catalog FOR UPDATE; SELECT pg_sleep(600)'
	wait_for 30 prints 1 postgres_sql "$others AND wait_event = 'PgSleep'"
	spawn tidegate revoke t.one app
	wait_for 30 prints 1 backends "wait_event_type = 'Lock'"
	sleep 1
	call one
	expect_reply 200
	expect_eq 'changes that still wait' "$(backends "wait_event_type = 'Lock'")" 1
	postgres_sql "SELECT pg_cancel_backend(pid) ${others#* count(\*)} AND wait_event = 'PgSleep'" > /dev/null
}

start_postgres
run_cases 2
