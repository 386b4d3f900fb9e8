#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What a real Trino will not do on demand, from tools/canned.c; and bad sections.

# shellcheck source=selftests/engines.sh
source "$(dirname "$0")/../engines.sh"

COLUMNS_N='"columns":[{"name":"n"}]'

# reply NAME STATUS [BODY [HEADER]]
reply()
{
	local body=${3-}

	printf '%s\r\n' "HTTP/1.1 $2 -" 'Connection: close' ${4:+"$4"} \
		"Content-Length: ${#body}" '' > "$MOCK/$1"
	printf %s "$body" >> "$MOCK/$1"
}

# page NAME NEXT [MEMBERS]: the last has an empty NEXT.
page()
{
	reply "$1" 200 "{\"id\":\"q\"${2:+,\"nextUri\":\"$ORIGIN/v1/$2\"}${3:+,$3}}"
}

listens()
{
	[[ $(ss -Hltn "sport = :$1") ]]
}

run_mock()
{
	spawn env -C "$MOCK" canned "${ORIGIN##*:}"
	CANNED=$!
	wait_for 30 listens "${ORIGIN##*:}"
}

# A gateway on a mock where VALUES gives 1 and 2 on two pages, and INSERT 7 rows.
mocked()
{
	MOCK=$WORK/mock ORIGIN=http://127.0.0.1:$(free_port)
	mkdir "$MOCK"
	page SELECT ''
	page DESCRIBE ''
	page VALUES one
	page GET-one two "$COLUMNS_N,\"data\":[[1]]"
	page GET-two '' "$COLUMNS_N,\"data\":[[2]]"
	page INSERT count
	page GET-count '' '"updateType":"INSERT","updateCount":7'
	for name in one two count; do
		reply "DELETE-$name" 204
	done
	run_mock
	front trino "$ORIGIN?timeout=2s"
	publish read 'VALUES 1, 2'
	publish write 'INSERT INTO t VALUES 1'
}

seen()
{
	find "$MOCK" -name "$1.*.seen" | wc -l
}

expect_both_rows()
{
	call read
	expect_rows '[{"n":1},{"n":2}]'
}

test_a_busy_proxy_is_tried_again()
{
	local started

	mocked
	reply VALUES.1 502
	reply VALUES.2 503
	reply GET-two.1 504
	reply GET-two.2 429 '' 'Retry-After: 1'
	started=$(now_ms)
	expect_both_rows
	expect_between 'the pauses' $(($(now_ms) - started)) 1150 100000
	expect_eq requests "$(seen VALUES) $(seen GET-one) $(seen GET-two)" '3 1 3'
}

test_a_page_that_is_cut_comes_again_and_counts_once()
{
	mocked
	: > "$MOCK/GET-one.1"
	head -c -3 "$MOCK/GET-two" > "$MOCK/GET-two.1"
	expect_both_rows
	expect_eq statements "$(seen VALUES)" 1
	: > "$MOCK/GET-count.1"
	call write
	expect_reply 200 '"Update Count":7'
	expect_eq statements "$(seen INSERT)" 1
}

test_retries_have_an_end()
{
	mocked
	reply GET-two 503
	call read
	expect_reply 503 'status 503'
	expect_between attempts "$(seen GET-two)" 2 41
	expect_eq cancels "$(seen DELETE-two)" 1

	reply INSERT 429 '' 'Retry-After: 3600'
	call write
	expect_reply 503 'status 429'
	expect_eq attempts "$(seen INSERT)" 1
	[[ $BODY != *'may or may not'* ]] || fail "it never started: $BODY"
}

test_other_statuses_are_final()
{
	mocked
	reply VALUES 500 $'Out of order\nat some.Class' 'Content-Type: text/plain'
	call read
	expect_reply 500 'SQLCODE=-901 .*status 500: Out of order Error'
	reply VALUES 307 '' "Location: $ORIGIN/elsewhere"
	call read
	expect_reply 500 'status 307'
	expect_eq attempts "$(seen VALUES)" 2
}

test_after_a_restart_a_read_runs_again_and_a_change_does_not()
{
	mocked
	reply GET-two.1 404
	expect_both_rows
	expect_eq statements "$(seen VALUES)" 2
	reply GET-count.1 404
	call write
	expect_reply 500 '08007, the change may or may not have been committed'
	expect_eq statements "$(seen INSERT)" 1
}

test_a_silent_coordinator_is_given_up()
{
	mocked
	rm "$MOCK/GET-count"
	call write
	expect_reply 500 '08007, the change may or may not have been committed: .*too slow'
}

test_a_time_limit_ends_a_wait_and_a_pause()
{
	mocked
	publish brief 'VALUES 1, 2' --time-limit 1s
	rm "$MOCK/GET-two"
	reply DELETE-two.1 503
	call brief
	expect_reply 500 SQLCODE=-905
	expect_eq cancels "$(seen DELETE-two)" 2
	reply GET-two 429 '' 'Retry-After: 1'
	call brief
	expect_reply 500 SQLCODE=-905
	expect_eq cancels "$(seen DELETE-two)" 3
}

test_an_outage_shows_and_ends()
{
	mocked
	expect_both_rows
	stop "$CANNED"
	call read
	expect_reply 503 'database main is not available'
	request /readyz
	expect_reply 503
	run_mock
	wait_for 30 answers 200 read
}

test_a_page_elsewhere_is_not_fetched()
{
	local port

	mocked
	port=$(free_port)
	mkdir "$WORK/other"
	spawn env -C "$WORK/other" canned "$port"
	wait_for 30 listens "$port"
	ORIGIN=http://127.0.0.1:$port page VALUES one
	call read
	expect_reply 503 "next page is not at $ORIGIN"
	expect_eq 'requests there' "$(ls "$WORK/other")" ''
}

test_a_malformed_page_is_no_result()
{
	local body

	mocked
	for body in '' '<html>' '[]' '{}' '{"id":"q","data":{}}' \
		'{"id":"q","error":"x"}' '{"id":"q","nextUri":7}'; do
		reply GET-two 200 "$body"
		call read
		expect_reply 503 "not in Trino's client protocol"
	done
	for body in '[[1,2]]' '[[]]' '[1]'; do
		page GET-two '' "\"data\":$body"
		call read
		expect_reply 500 'SQLCODE=-901 .*a row '
	done
	printf 'HTTP/1.1 200 -\r\n\r\n' > "$MOCK/GET-two"
	truncate -s 129M "$MOCK/GET-two"
	call read
	expect_reply 500 'SQLCODE=-904 .*larger than 128MiB'
}

test_a_plan_of_many_stages_is_read()
{
	local stage='{}' i

	mocked
	for ((i = 0; i < 150; i++)); do
		stage="{\"subStages\":[$stage]}"
	done
	page GET-two '' "\"stats\":$stage,\"data\":[[2]]"
	expect_both_rows
}

test_a_late_error_takes_the_rows_with_it()
{
	mocked
	page GET-two '' '"error":{"errorName":"REMOTE_HOST_GONE","message":"gone"}'
	call read
	expect_reply 500 'SQLCODE=-901 .*REMOTE_HOST_GONE: gone'
	page GET-count '' '"error":{"errorName":"QUERY_QUEUE_FULL","message":"full"}'
	call write
	expect_reply 503 'QUERY_QUEUE_FULL'
}

# bad_url REGEX URL [LINE]...
bad_url()
{
	expect_bad_section "$1" 'engine = trino' "url = $2" "${@:3}"
	expect_eq 'secrets shown' \
		"$(tidegated -c "$TIDEGATE_STATE.conf" 2>&1 | grep -c hush || true)" 0
}

test_a_bad_section_stops_the_start()
{
	local host=127.0.0.1:1 url

	for url in '' "$host" "jdbc:trino://$host" "https://u:1/hush@$host" \
		"https://u:1?hush@$host" "https://u:1#hush@$host" \
		"https://u:a@hush@$host" 'https://u:hush'; do
		bad_url 'the url must be' "$url"
	done
	bad_url 'needs an https url' "http://u:hush@$host"
	bad_url 'needs an https url' "http://$host" "ca_file = $0"
	bad_url 'needs a user' "https://:hush@$host"
	bad_url 'only one of' "https://u:hush@$host?token_file=t"
	bad_url "options: .*password" "https://u@$host?password=hush"
	bad_url 'NAME=VALUE' "https://u@$host?hush"
	bad_url 'timeout: .*too small' "http://$host?timeout=1s"
	bad_url '/CATALOG/SCHEMA' "http://$host/a/b/c"
	bad_url 'printable ASCII' "http://$host/a%0Ab"
	bad_url 'not a path' "http://$host" 'path = x'
	bad_url "cannot read $WORK/none" "https://$host" "ca_file = $WORK/none"
	bad_url "cannot open $WORK/none" "https://$host?token_file=$WORK/none"
	printf 'hush\nhush\n' > "$WORK/two"
	bad_url 'must have one line' "https://$host?token_file=$WORK/two"
}

run_cases 4
