#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Large replies and slow readers.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

ROW="'$(printf '%0990d' 0)' AS pad"

start_large()
{
	start_gateway "$@"
	publish large "$(counting :n) SELECT n, $ROW FROM t"
	publish one 'SELECT 1 AS n'
}

test_slow_readers_hold_no_worker()
{
	local conns=() i

	start_large 'max_workers = 1'
	for i in 1 2 3; do
		connect
		conns+=("$CONN")
		post large '{"n":30000}' 'Connection: close' >&"$CONN"
	done
	wait_for 30 counter_is '.requests.total' 3
	call one
	expect_rows '[{"n":1}]'
	expect_between spooled "$(counter .requests.spooled_bytes)" 89000000 91000000
	for CONN in "${conns[@]}"; do
		expect_eq rows "$(tail -n 1 <&"$CONN" |
			jq '[."ResultSet Output"[].n] == [range(1; 30001)]')" true
	done
	expect_eq spooled "$(counter .requests.spooled_bytes)" 0
}

test_a_timeout_measures_progress()
{
	start_large 'stall_timeout = 1500ms' '[class rest]' 'retention = 1s'
	curl -sS --noproxy '*' -u app:secret --json '{"n":40000}' \
		"$URL/services/t/large" | {
		# Slower than the socket's buffer drains, for twice the timeout.
		for _ in {1..15}; do
			head -c 262144
			sleep 0.2
		done
		cat
	} > "$WORK/reply"
	expect_eq rows "$(jq '."ResultSet Output" | length' "$WORK/reply")" 40000

	connect
	post large '{"n":40000}' >&"$CONN"
	wait_for 20 counter_is .connections.stalled 1
	wait_for 5 counter_is .requests.spooled_bytes 0
}

test_a_result_past_its_limit_is_refused_whole()
{
	start_large 'max_reply = 2MB'
	call large '{"n":3000}'
	expect_reply 500 'SQLCODE=-904.*larger than its limit of 2MB'
	sql 'CREATE TABLE a (x)'
	publish add "$(counting 100) INSERT INTO a SELECT n FROM t RETURNING x" --max-reply 100
	call add
	expect_reply 500 'limit of 100B'
	expect_eq rows "$(value 'SELECT count(*) FROM a')" 0
}

test_a_full_spool_is_an_error()
{
	start_large 'max_spool = 1MB'
	call large '{"n":3000}'
	expect_reply 503 'max_spool \(1MB\)'
	call large '{"n":900}'
	expect_eq status "$STATUS" 200
	prlimit --pid "$GATEWAY" --fsize=400000
	call large '{"n":900}'
	expect_reply 500 'cannot spool the reply: File too large'
}

test_a_late_error_is_still_an_error()
{
	start_gateway
	publish late "$(counting 5000) SELECT $ROW, abs(n - 5001 - 9223372036854775807 * (n = 5000)) AS a FROM t"
	call late
	expect_reply 500 'SQLCODE=-802'
}

test_a_slow_reader_pins_no_large_value()
{
	local before

	start_gateway
	publish huge "SELECT hex(zeroblob(:n)) AS v"
	call huge '{"n":1}'
	before=$(memory_kb VmRSS)
	connect
	post huge '{"n":50000000}' >&"$CONN"
	wait_for 30 counter_is .requests.total 2
	expect_between 'growth in KiB' $(($(memory_kb VmRSS) - before)) -9999 20000
	exec {CONN}>&-
}

test_spools_leave_descriptors_for_administration()
{
	local i

	ulimit -n 200
	start_large 'max_workers = 2' '[daemon]' 'threads = 1' 'stop_timeout = 0'
	for ((i = 0; i < 12; i++)); do
		connect
		post large '{"n":9000}' >&"$CONN"
	done
	wait_for 30 counter_is .requests.total 12
	call large '{"n":9000}'
	expect_reply 503 'too many large replies'
	call one
	expect_rows '[{"n":1}]'
}

run_cases 2
