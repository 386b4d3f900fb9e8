#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Metrics, logs and the service manager.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

test_metrics_pass_promtool_and_count()
{
	BUS_LISTEN=127.0.0.1:0 start_gateway '[database other]' 'engine = sqlite' \
		'[buffer_pool hot]' 'size = 4MiB'
	publish one 'SELECT 1 AS n'
	call one
	call none
	tidegate pub news hello
	LOGIN='' request /metrics
	expect_reply 401

	scrape
	expect_match headers "$HEADERS" 'Content-Type: text/plain; version=0.0.4'
	expect_metric ready 1
	expect_metric rest_requests_total 3
	expect_metric rest_client_errors_total 2
	expect_metric 'rest_request_duration_seconds_bucket{le="+Inf"}' 3
	expect_metric rest_request_duration_seconds_count 3
	expect_metric calls_total 1
	expect_metric 'database_up{database="other"}' 1
	expect_metric 'buffer_pool_size_bytes{pool="hot"}' 4194304
	expect_metric bus_received_bytes_total 5
}

test_a_slow_request_lands_in_its_bucket()
{
	start_gateway
	publish endless "$ENDLESS" --time-limit 1100ms
	call endless
	scrape
	expect_metric 'rest_request_duration_seconds_bucket{le="1"}' 0
	expect_metric 'rest_request_duration_seconds_bucket{le="+Inf"}' 1
}

test_the_status_page_is_for_administrators()
{
	local path

	start_gateway
	for path in /status /status.json; do
		LOGIN='' request $path
		expect_reply 401
		request $path
		expect_reply 403 'for administrators'
		LOGIN=admin:secret request $path -X POST
		expect_reply 405
		LOGIN=admin:secret request $path
		expect_reply 200
	done
	expect_eq ready "$(jq .status.ready <<< "$BODY")" true
}

lines_are()
{
	[[ $(wc -l < "$1") == "$2" ]]
}

test_the_access_log_has_no_secret_and_no_forgery()
{
	local log=$WORK/access.log name=$'evil"\xc2\x9b'

	start_gateway "access_log = $log"
	tidegate user add "$name" <<< secret
	publish token 'SELECT CURRENT CLIENT_CORR_TOKEN AS token, :pin AS pin'
	call token '{"pin":"hush"}' -H 'X-Correlation-ID: order-17'
	call token '{"pin":"hush"}'
	token=$(jq -r '.["ResultSet Output"][0].token' <<< "$BODY")
	LOGIN=hush:hush request '/services?password=hush'
	LOGIN=$name:secret request /services -H $'X-Correlation-ID: \xc2\x9b2J\xff'
	raw 'GET http://app:hush@here/healthz HTTP/1.1\r\nHost: here\r\n\r\n'
	raw '\x1b[2J\r\n\r\n'
	wait_for 10 lines_are "$log" 6

	expect_eq lines "$(jq -r '[.user, .method, .path, .status, .correlation] | join(" ")' "$log")" \
		"app POST /services/t/token 200 order-17
app POST /services/t/token 200 $token
 GET /services 401 
evil\"\\xc2\\x9b GET /services 200 \\xc2\\x9b2J\\xff
 GET /healthz 200 
   400 "
	expect_match peer "$(jq -r .peer "$log")" '^127\.0\.0\.1:[0-9]+'
	expect_eq 'secrets and controls' "$(LC_ALL=C grep -c 'hush\|secret\|[^ -~]' "$log" || true)" 0
}

test_the_access_log_rotates()
{
	local log=$WORK/access.log

	start_gateway
	write_config "access_log = $log"
	tidegate reload
	request /healthz
	wait_for 10 lines_are "$log" 1
	mv "$log" "$log.1"
	write_config 'half an edit'
	kill -USR1 "$GATEWAY"
	wait_for 10 test -e "$log"
	tidegate stats > /dev/null
	request /readyz
	wait_for 10 grep -q /readyz "$log"
	lines_are "$log.1" 1

	write_config "access_log = $WORK/none/access.log" 'max_workers = 3'
	expect_failure 1 'access_log: cannot open' tidegate reload
	expect_eq workers "$(counter .workers.limit)" 200
}

test_a_full_access_log_is_reported_once()
{
	start_gateway 'access_log = /dev/full' '[daemon]' 'threads = 1'
	request /healthz
	request /healthz
	expect_reply 200
	expect_between lost "$(counter .requests.log_lost_bytes)" 100 1000
	expect_eq reports "$(grep -c 'access log is losing' "$TIDEGATE_STATE.log")" 1
}

test_the_journal_gets_levels()
{
	: > "$WORK/journal"
	JOURNAL_STREAM=$(stat -c %d:%i "$WORK/journal")
	export JOURNAL_STREAM
	expect_failure 1 '^tidegated: cannot open' tidegated -c "$WORK/none"
	tidegated -c "$WORK/none" 2>> "$WORK/journal" || true
	expect_match line "$(< "$WORK/journal")" '^<3>cannot open'
}

test_the_service_manager_hears_of_start_and_stop()
{
	export NOTIFY_SOCKET=$WORK/notify
	# shellcheck disable=SC2016
	spawn perl -MIO::Socket::UNIX -e '
		open(my $out, ">", "$ARGV[0].heard"); $out->autoflush;
		my $in = IO::Socket::UNIX->new(Type => SOCK_DGRAM, Local => $ARGV[0]);
		print $out "$text\n" while defined $in->recv($text, 999)' "$NOTIFY_SOCKET"
	wait_for 10 test -S "$NOTIFY_SOCKET"
	start_gateway
	stop_gateway
	wait_for 10 lines_are "$NOTIFY_SOCKET.heard" 2
	expect_eq heard "$(< "$NOTIFY_SOCKET.heard")" $'READY=1\nSTOPPING=1'
}

run_cases
