#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Changing the configuration of a running daemon.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

reload_with()
{
	write_config "$@"
	expect_eq 'needs a restart' "$(tidegate reload --json | jq -c .needs_restart)" '[]'
}

test_a_reload_says_what_it_left()
{
	start_gateway
	write_config 'package_cache = 3' '[class rest]' 'retention = 70s'
	expect_match notice "$(tidegate reload 2>&1)" '\[rest\] package_cache has changed'
	request /healthz
	expect_match headers "$HEADERS" 'Keep-Alive: timeout=70'
	write_config 'max_workers = 3' '[class rest]' 'retention = 5s' 'nonsense = 1'
	expect_failure 1 nonsense tidegate reload
	request /healthz
	expect_match headers "$HEADERS" 'Keep-Alive: timeout=70'
	expect_eq workers "$(counter .workers.limit)" 200
}

test_limits_change_under_an_open_connection()
{
	start_gateway
	publish echo 'SELECT :a AS a'
	publish endless "$ENDLESS"
	connect
	reload_with 'max_body = 20' 'time_limit = 100ms' 'max_reply = 30' \
		'cors_origins = https://a.test' 'base_url = https://api.test' \
		'max_connections = 77' 'request_timeout = 200ms'
	expect_eq connections "$(counter .connections.limit)" 77
	post endless '' >&"$CONN"
	read_reply
	expect_reply 500 'time limit of 100'
	call echo '{"a":"0123456789"}'
	expect_reply 500 'larger than its limit'
	call echo '{"a":"01234567890123456789"}'
	expect_reply 413
	request /services -H 'Origin: https://a.test'
	expect_reply 200 https://api.test/services/t/echo
	raw 'GET / HT'
	expect_reply 408 200ms

	reload_with
	call echo '{"a":"01234567890123456789"}'
	expect_reply 200
	request /services -H 'Origin: https://a.test'
	expect_reply 403
}

running_are()
{
	[[ $(tidegate request list --json | jq 'map(select(.state == "running")) | length') == "$1" ]]
}

test_the_pool_grows_and_shrinks()
{
	local id

	start_gateway 'max_workers = 1'
	publish endless "$ENDLESS"
	publish one 'SELECT 1 AS n'
	for _ in 1 2 3; do
		connect
		post endless '' >&"$CONN"
	done
	wait_for 30 requests_are 3
	running_are 1
	reload_with 'max_workers = 3'
	wait_for 30 running_are 3

	reload_with 'max_workers = 1'
	for id in $(tidegate request list --json | jq '.[].id'); do
		tidegate request cancel "$id"
	done
	wait_for 30 counter_is .workers.current 1
	call one
	expect_reply 200
}

test_reloads_under_load_drop_nothing()
{
	local i load

	start_gateway
	publish one 'SELECT :id AS n'
	hammer --port "$PORT" --path /services/t/one --login "$LOGIN" --seconds 2 > /dev/null &
	load=$!
	for ((i = 1; i < 1000; i++)); do
		reload_with "max_workers = $((i % 5 + 1))" "cors_origins = https://$i.test" \
			"access_log = $WORK/log$((i % 2))"
		[[ $(jobs -rp) == *$load* ]] || break
	done
	wait $load
	stop_gateway
	expect_eq statuses "$(cat "$WORK"/log? | jq .status | uniq)" 200
}

run_cases
