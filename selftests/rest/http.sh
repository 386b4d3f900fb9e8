#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# HTTP as clients speak it, well or badly, and the life of a connection.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

start_echo()
{
	start_gateway "$@"
	publish echo 'SELECT :v AS v'
}

test_probes_are_open_and_the_rest_is_not()
{
	local path

	start_gateway
	for path in /healthz '/readyz?from=probe'; do
		LOGIN='' request "$path"
		expect_reply 200
	done
	for path in /services /openapi.json /elsewhere; do
		LOGIN='' request $path
		expect_reply 401 'no credentials'
	done
	expect_match challenge "$HEADERS" 'WWW-Authenticate: Basic realm='
	request /elsewhere
	expect_reply 404 'nothing at /elsewhere'
	request /services/t/x -X DELETE
	expect_reply 405 DELETE
	expect_match headers "$HEADERS" 'Allow: GET, HEAD, POST'
}

test_malformed_requests_end_their_connection()
{
	local text fault

	start_echo
	while IFS='|' read -r text fault; do
		raw "${text//@/$HEAD}"
		expect_reply 400 "$fault"
		expect_closed
	done <<-'END'
	hello\r\n\r\n|not valid HTTP
	GET /services HTTP/1.1\r\n\r\n|Host is missing
	GET /services HTTP/2.0\r\n@\r\n|only HTTP/1
	GET /services HTTP/1.1\r\n@X: a\r\n b\r\n\r\n|folded
	GET /services HTTP/1.1\r\n@@\r\n|given twice
	GET /services HTTP/1.1\r\n@X : a\r\n\r\n|not valid HTTP
	GET /services HTTP/1.1\r\n@\rX|not valid HTTP
	POST /services/t/echo HTTP/1.1\r\n@Content-Length: -1\r\n\r\n|not valid HTTP
	POST /services/t/echo HTTP/1.1\r\n@Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n|not valid HTTP
	POST /services/t/echo HTTP/1.1\r\n@Transfer-Encoding: chunked\r\n\r\n2\r\n{}XX0\r\n\r\n|not valid HTTP
	END
}

test_size_limits()
{
	start_echo 'max_body = 100KB'
	printf '{"v":"%099992d"}' 0 > "$WORK/largest"
	call echo "@$WORK/largest"
	expect_eq length "$(jq '."ResultSet Output"[0].v | length' <<< "$BODY")" 99992
	echo >> "$WORK/largest"
	call echo "@$WORK/largest"
	expect_reply 413 'larger than max_body \(100KB\)'
	call echo "@$WORK/largest" -H 'Transfer-Encoding: chunked'
	expect_reply 413

	# The answer must survive a client that goes on sending.
	head -c 20000000 /dev/zero > "$WORK/huge"
	call echo "@$WORK/huge" -H Expect:
	expect_reply 413
	call echo '{}' -H "Cookie: $(printf '%033000d' 0)"
	expect_reply 431 'larger than 32KiB'
}

test_a_large_body_waits_for_its_credentials()
{
	start_echo
	raw 'POST /services/t/echo HTTP/1.1\r\nHost: here\r\nContent-Length: 500000\r\n\r\n'
	expect_reply 401
	expect_closed

	raw "POST /services/t/echo HTTP/1.1\r\n${HEAD}Expect: 100-continue\r\nContent-Length: 7\r\n\r\n"
	expect_eq status "$STATUS" 100
	printf '{"v":1}' >&"$CONN"
	read_reply
	expect_rows '[{"v":1}]'
}

test_pipelined_replies_keep_their_order()
{
	local i

	start_echo
	for ((i = 0; i < 600; i++)); do
		if ((i % 100 == 50)); then
			post nothing ''
		else
			post echo "{\"v\":$i}"
		fi
	done > "$WORK/requests"
	connect
	cat "$WORK/requests" >&"$CONN" &
	for ((i = 0; i < 600; i++)); do
		read_reply
		if ((i % 100 == 50)); then
			expect_reply 404
		else
			expect_rows "[{\"v\":$i}]"
		fi
	done
}

test_head_has_no_body()
{
	start_echo
	connect
	printf 'HEAD /healthz HTTP/1.1\r\nHost: here\r\nConnection: close\r\n\r\n' >&"$CONN"
	expect_match reply "$(tr -d '\r' <&"$CONN")" $'^HTTP/1.1 200.*\nContent-Length: [1-9][0-9]$'
}

test_a_client_that_closes_its_side_is_answered()
{
	start_echo
	BODY=$({ post echo '{"v":1}' && post echo '{"v":2}'; } | busybox nc 127.0.0.1 "$PORT")
	expect_match replies "$BODY" '"v":1.*"v":2'
	wait_for 5 counter_is .connections.open 0
}

test_a_silent_request_times_out_but_a_slow_one_does_not()
{
	local piece

	start_echo 'request_timeout = 1500ms'
	connect
	for piece in 'POST /serv' 'ices/t/echo HTTP/1.1\r' "\n$HEAD" \
		'Content-Length: 7\r\n\r\n' '{"v"' ':1}\r\n'; do
		printf '%b' "$piece" >&"$CONN"
		sleep 0.4
	done
	read_reply
	expect_rows '[{"v":1}]'
	wait_for 5 counter_is .connections.inactive 1
	printf 'POST /serv' >&"$CONN"
	read_reply
	expect_reply 408 request_timeout
	expect_closed
}

test_without_the_kernel_the_daemon_retires_connections()
{
	local silent start i

	start_echo '[class rest]' 'retention = 2s'
	expect_match status "$(tidegate status --json | jq -r .daemon.datapath)" '^none'
	connect
	silent=$CONN
	connect
	for i in 1 2 3 4; do
		start=$(now_ms)
		post echo '{"v":1}' >&"$CONN"
		read_reply
		sleep 0.8
	done
	expect_match headers "$HEADERS" 'Keep-Alive: timeout=2'
	expect_closed
	expect_between 'idle time' $(($(now_ms) - start)) 1990 5000
	CONN=$silent expect_closed 1
	expect_eq retired "$(counter .connections.retired)" 2
}

test_other_origins_need_leave()
{
	start_echo 'cors_origins = https://a.example, https://b.example'
	LOGIN='' request /services/t/echo -X OPTIONS -H 'Origin: https://b.example' \
		-H 'Access-Control-Request-Headers: authorization,content-type'
	expect_eq status "$STATUS" 204
	expect_match preflight "$HEADERS" 'Allow-Origin: https://b.example.*Allow-Headers: authorization,content-type'
	LOGIN=app:wrong call echo '{"v":1}' -H 'Origin: https://a.example'
	expect_match refusal "$HEADERS" '401.*Allow-Origin: https://a.example'
	call echo '{"v":1}' -H 'Origin: https://a.example' -H 'Content-Length: 9999999'
	expect_match refusal "$HEADERS" '413.*Allow-Origin: https://a.example'
	call echo '{"v":1}' -H 'Origin: https://c.example'
	expect_reply 403 'https://c.example is not in cors_origins'
	call echo '{"v":1}' -H "Origin: $URL"
	expect_reply 200
}

test_any_origin_gets_no_saved_login()
{
	start_echo 'cors_origins = *'
	call echo '{"v":1}' -H 'Origin: https://c.example'
	expect_match headers "$HEADERS" 'Allow-Origin: \*'
	[[ $HEADERS != *Allow-Credentials* ]]
	request /services/t/echo --data '{"v":1}' -H Content-Type: -H 'Origin: https://c.example'
	expect_reply 415 'from another origin'
}

test_a_stop_lets_requests_finish()
{
	local idle

	start_gateway
	sql 'CREATE TABLE a (x)'
	publish add 'INSERT INTO a VALUES (1)'
	connect
	idle=$CONN
	lock_database
	connect
	post add '' >&"$CONN"
	wait_for 10 requests_are 1
	kill "$GATEWAY"
	CONN=$idle expect_closed
	unlock_database
	read_reply
	expect_reply 200
	expect_closed
}

run_cases 2
