#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Values on their way into SQL and out of it, and SQL's errors.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

# Calls a service on a new $CONN until it moves from the workers to the loop.
warm_up()
{
	local i

	connect
	until (($(counter .requests.on_loop))); do
		for ((i = 0; i < 20; i++)); do
			post "$@" >&"$CONN"
			read_reply
			expect_reply 200
		done
	done
}

test_values_come_back_as_they_went()
{
	local value

	start_gateway
	publish echo 'SELECT :v AS v'
	for value in null 0 -1 9223372036854775807 -9223372036854775808 0.1 \
		1234567890.1234567 0.30000000000000004 1e+300 '""' '"00501"' '"é€😀"' '"a\"b\\c\n\u0001"' \
		'"nul\u0000inside"' "\"'; DROP TABLE x; --\"" '":v ?"'; do
		call echo "{\"v\":$value}"
		expect_rows "[{\"v\":$value}]"
	done
	call echo $'\xef\xbb\xbf\r\n{ "other": [1], "\\u0076" : "\\ud83d\\ude00" }\r\n'
	expect_rows '[{"v":"😀"}]'
	call echo '{"v":true}'
	expect_rows '[{"v":1}]'
}

test_a_number_is_never_rounded()
{
	local number

	start_gateway
	publish echo 'SELECT :v AS v'
	for number in 9223372036854775809 0.12345678901234567891 1e999 1e-999 \
		9007199254740993.0 999999999999999.99; do
		call echo "{\"v\":$number}"
		expect_reply 400 "every digit of $number; send it as a string"
	done
}

test_what_json_cannot_hold()
{
	start_gateway
	publish odd "SELECT 9e999 AS up, -9e999 AS down, x'00ff10' AS bytes,
		CAST(x'61ff' AS TEXT) AS text"
	call odd
	expect_rows '[{"up":9e999,"down":-9e999,"bytes":"AP8Q","text":"a�"}]'
	publish blob 'SELECT hex(from_base64(:b)) AS hex'
	call blob '{"b":"AP8Q"}'
	expect_rows '[{"hex":"00FF10"}]'
	call blob '{"b":"A=8Q"}'
	expect_reply 500 'malformed base64'
}

test_bad_parameters_are_named()
{
	start_gateway
	publish two 'SELECT :a, :b'
	call two '{"a":1}'
	expect_reply 400 'the parameter b is missing'
	call two '{"a":1,"B":2}'
	expect_reply 400 'the parameter b is missing'
	call two '{"a":1,"b":2,"a":3}'
	expect_reply 400 'the parameter a is given twice'
	call two '{"a":1,"b":[2]}'
	expect_reply 400 'the parameter b must be a string'
	call two '{"a":1,"b":}'
	expect_reply 400 'invalid JSON at byte 1[12]'
	call two $'{"a":"\xe9","b":1}'
	expect_reply 400 UTF-8
	call two '[1,2]'
	expect_reply 400 'must be a JSON object'
	call two "$(printf '[%.0s' {1..10000})"
	expect_reply 400 'nest'
	request /services/t/two --data 'a=1&b=2'
	expect_reply 415 'application/json, not application/x-www-form-urlencoded'
	call two '{}' -H 'Content-Encoding: gzip'
	expect_reply 415 gzip
}

test_errors_have_db2s_codes()
{
	local values code

	start_gateway
	sql "CREATE TABLE p (id INTEGER PRIMARY KEY); INSERT INTO p VALUES (1);
	     CREATE TABLE c (id INTEGER PRIMARY KEY, p REFERENCES p,
			     n NOT NULL CHECK (n > 0));
	     INSERT INTO c VALUES (1, 1, 1)"
	publish add 'INSERT INTO c VALUES (?, ?, abs(?))'
	while read -r values code; do
		call add "$values"
		expect_reply 500 "^.\"StatusCode\":500,\"StatusDescription\":\"Service t\.add\.\(V1\) execution failed due to $code, .+ Error Location:sqlite:1\".$"
	done <<-END
	{"P1":1,"P2":1,"P3":1} SQLCODE=-803 SQLSTATE=23505
	{"P1":2,"P2":1,"P3":null} SQLCODE=-407 SQLSTATE=23502
	{"P1":2,"P2":9,"P3":1} SQLCODE=-530 SQLSTATE=23503
	{"P1":2,"P2":1,"P3":0} SQLCODE=-545 SQLSTATE=23513
	{"P1":2,"P2":1,"P3":-9223372036854775808} SQLCODE=-802 SQLSTATE=22003
	{"P1":"x","P2":1,"P3":1} SQLCODE=-420 SQLSTATE=22018
	END
	publish remove 'DELETE FROM p'
	call remove
	expect_reply 500 'SQLCODE=-532'
}

test_a_service_follows_its_table()
{
	start_gateway 'max_workers = 1' '[daemon]' 'threads = 1'
	sql 'CREATE TABLE a (x); INSERT INTO a VALUES (1); CREATE TABLE b (z); INSERT INTO b VALUES (3)'
	publish all 'SELECT * FROM a, b'
	warm_up all ''
	sql 'ALTER TABLE a ADD COLUMN y DEFAULT 2'
	call all
	expect_rows '[{"x":1,"y":2,"z":3}]'
	request /services/t/all
	expect_match schema "$BODY" '"required":\["x","y","z"\]'
	sql 'ALTER TABLE b RENAME z TO y'
	call all
	expect_reply 500 'two columns are named y'
	sql 'DROP TABLE b'
	call all
	expect_reply 500 'SQLCODE=-204'
}

test_a_quick_read_sees_every_answered_write()
{
	local i

	start_gateway
	sql 'CREATE TABLE a (x); INSERT INTO a VALUES (0)'
	publish get 'SELECT x FROM a'
	publish set 'UPDATE a SET x = :x'
	warm_up get ''
	for ((i = 1; i <= 50; i++)); do
		{ post set "{\"x\":$i}" && post get ''; } >&"$CONN"
		read_reply
		read_reply
		expect_rows "[{\"x\":$i}]"
	done
}

test_a_quick_read_that_turns_slow_leaves_the_loop()
{
	start_gateway '[daemon]' 'threads = 1'
	publish count "$(counting :n) SELECT count(*) AS n FROM t"
	warm_up count '{"n":1}'
	post count '{"n":-1}' >&"$CONN"
	wait_for 10 requests_are 1
	call count '{"n":300000}'
	expect_rows '[{"n":300000}]'
	exec {CONN}>&-
}

test_a_quick_read_that_turns_large_leaves_the_loop()
{
	local on_workers='.workers.created + .workers.reused - .requests.on_loop' before

	start_gateway '[daemon]' 'threads = 1'
	publish bytes 'SELECT zeroblob(:n) AS b'
	warm_up bytes '{"n":1}'
	before=$(counter "$on_workers")
	call bytes '{"n":300000}'
	expect_eq length "$(jq '."ResultSet Output"[0].b | length' <<< "$BODY")" 400000
	expect_eq 'calls on a worker' "$(counter "$on_workers")" $((before + 1))
}

test_full_text_search_is_open_to_services()
{
	start_gateway
	sql "CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('brass cleat')"
	publish find 'SELECT body FROM notes WHERE notes MATCH :words'
	call find '{"words":"cleat"}'
	expect_rows '[{"body":"brass cleat"}]'
}

run_cases 2
