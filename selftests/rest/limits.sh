#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Db2's controls, time limits, and cancelling.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

# Occupies a worker, from a new $CONN.
start_endless()
{
	connect
	post endless '' "${2-}" >&"$CONN"
	wait_for 10 requests_are "$1"
}

start_busy()
{
	start_gateway "$@"
	publish endless "$ENDLESS"
	publish one 'SELECT 1 AS n'
}

cancel_oldest()
{
	tidegate request cancel "$(tidegate request list --json | jq '.[0].id')"
}

test_a_client_that_hangs_up_is_rolled_back()
{
	start_gateway
	sql 'CREATE TABLE a (x)'
	publish endless "$(counting -1) INSERT INTO a SELECT n FROM t WHERE n < 100"
	start_endless 1
	# More than the daemon keeps of requests that have to wait.
	printf '%040000d' 0 >&"$CONN"
	exec {CONN}>&-
	wait_for 10 requests_are 0
	expect_eq cancelled "$(counter .requests.cancelled)" 1
	expect_eq rows "$(value 'SELECT count(*) FROM a')" 0
}

test_requests_are_listed_and_cancelled()
{
	start_busy
	start_endless 1 'X-Correlation-ID: order-17'
	expect_eq listing "$(tidegate request list --json | jq -c '.[0] | del(.id, .elapsed_ms)')" \
		'{"state":"running","user":"app","service":"t.endless","database":"main","application":"endless","correlation":"order-17"}'
	cancel_oldest
	read_reply
	expect_reply 500 'SQLCODE=-952 SQLSTATE=57014'
	expect_failure 1 'no request 99999' tidegate request cancel 99999
}

test_interrupting_a_query_cancels_it()
{
	start_gateway
	spawn tidegate query "$ENDLESS"
	wait_for 10 requests_are 1
	stop $!
	wait_for 10 requests_are 0
}

test_time_limits()
{
	start_busy 'time_limit = 300ms'
	call endless
	expect_reply 500 'SQLCODE=-905 SQLSTATE=57014, the time limit of 300ms'
	publish brief "$ENDLESS" --time-limit 50ms
	call brief
	expect_reply 500 'time limit of 50ms'
}

test_waiting_requests_are_served_in_order()
{
	local second

	start_busy 'max_workers = 1'
	start_endless 1
	start_endless 2 'X-Correlation-ID: second'
	second=$CONN
	connect
	post one '' >&"$CONN"
	wait_for 10 requests_are 3
	cancel_oldest
	wait_for 10 requests_are 2
	expect_eq running "$(tidegate request list --json | jq -c 'map([.state, .service])')" \
		'[["running","t.endless"],["queued","t.one"]]'
	exec {second}>&-
	read_reply
	expect_rows '[{"n":1}]'
	expect_eq 'most workers' "$(counter .workers.peak)" 1
}

test_a_full_queue_loses_its_oldest()
{
	local oldest

	start_busy 'max_workers = 1' 'max_queue = 2' '[daemon]' 'stop_timeout = 0'
	start_endless 1
	start_endless 2
	oldest=$CONN
	start_endless 3
	start_endless 3
	CONN=$oldest
	read_reply
	expect_reply 503 'max_queue \(2\)'
	expect_match headers "$HEADERS" 'Retry-After: 1'
	expect_closed
	expect_eq refused "$(counter .queue.refused_full)" 1
}

test_a_queue_limit_spares_those_that_have_a_worker()
{
	start_busy 'max_queue = 1' '[daemon]' 'threads = 1'
	publish slowish "$(counting 5000) SELECT count(*) FROM t"
	hammer --port "$PORT" --path /services/t/slowish --login app:secret \
		--seconds 1 --connections 32 > /dev/null
	sql 'CREATE TABLE a (x)'
	publish add 'INSERT INTO a VALUES (:id)'
	hammer --port "$PORT" --path /services/t/add --login app:secret \
		--seconds 1 --connections 32 > /dev/null
}

test_a_long_wait_is_refused()
{
	start_busy 'max_workers = 1' 'max_wait = 300ms' '[daemon]' 'stop_timeout = 0'
	start_endless 1
	call one
	expect_reply 503 'max_wait \(300ms\)'
	expect_eq refused "$(counter .queue.refused_wait)" 1
}

test_idle_workers_end()
{
	start_busy 'worker_idle = 300ms'
	call one
	wait_for 10 counter_is .workers.current 0
	wait_for 10 counter_is .databases.main.sessions 0
	call one
	expect_rows '[{"n":1}]'
}

test_connections_past_the_limit_are_told()
{
	local first

	start_busy 'max_connections = 2'
	connect
	first=$CONN
	connect
	wait_for 10 counter_is .connections.open 2
	connect
	read_reply
	expect_reply 503 '^\{.*max_connections"\}$'
	expect_match hint "$(tidegate stats)" 'Hint: Connections were refused'
	exec {first}>&-
	wait_for 10 counter_is .connections.open 1
	call one
	expect_reply 200
}

test_descriptors_are_kept_for_administration()
{
	local i

	ulimit -n 1000
	start_busy
	expect_between limit "$(counter .connections.limit)" 100 400
	for ((i = 0; i < 900; i++)); do
		connect
	done
	wait_for 10 counter_is '.connections | .open + .refused' 900
	expect_eq query "$(value 'SELECT 7')" 7
}

test_running_out_of_descriptors_is_survived()
{
	local conns=() i

	start_busy
	prlimit --pid "$GATEWAY" --nofile=80
	for ((i = 0; i < 100; i++)); do
		connect
		conns+=("$CONN")
	done
	for CONN in "${conns[@]}"; do
		exec {CONN}>&-
	done
	wait_for 20 counter_is .connections.accepted 100
	call one
	expect_rows '[{"n":1}]'
}

test_the_package_cache_is_bounded()
{
	local i

	start_gateway 'max_workers = 1' 'package_cache = 2'
	for i in 1 2 3; do
		publish "s$i" "SELECT $i AS n"
	done
	for i in 1 2 1 3 1 2; do
		call "s$i"
		expect_rows "[{\"n\":$i}]"
	done
	expect_eq packages "$(counter '.packages | "\(.held) \(.requests)"')" '2 6'
	# Three to create them; then each once, and the one that was evicted again.
	expect_eq misses "$(counter .packages.misses)" 7
}

test_the_long_report_speaks_db2()
{
	local report line

	start_busy
	call one
	report=$(tidegate stats --long)
	for line in 'DBATS CREATED +1 ' 'POOL DBATS REUSED +0 ' 'DBAT REUSE RATE' \
		'PT REQUESTS +1 ' 'PT NOT FOUND' 'CUR INACTIVE CONNS \(TYPE 2\) +[01] ' \
		'AUTHENTICATION REQUESTS +1 ' 'PKG-AUTH UNSUCC-CACHE +1 '; do
		expect_match report "$report" "$line"
	done
	[[ $report != *N/C* && $report != *Hint* ]] || fail "$report"
}

test_an_unhealthy_ratio_gets_a_hint()
{
	start_busy 'package_cache = 0'
	until (($(counter .packages.requests) > 10000)); do
		hammer --port "$PORT" --path /services/t/one --login app:secret \
			--seconds 1 > /dev/null
	done
	expect_match report "$(tidegate stats --long)" 'Hint: .*raise package_cache'
}

test_running_out_of_threads_is_survived()
{
	start_busy
	# No new stack can be mapped.
	prlimit --pid "$GATEWAY" --as=$(($(memory_kb VmSize) * 1024 + 1000000)):
	connect
	post one '' >&"$CONN"
	wait_for 10 grep -q 'cannot start a thread' "$TIDEGATE_STATE.log"
	prlimit --pid "$GATEWAY" --as=unlimited:
	read_reply
	expect_rows '[{"n":1}]'
}

run_cases 2
