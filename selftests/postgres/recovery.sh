#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Cancels, altered tables, and servers that go away.
# shellcheck disable=SC2016

# shellcheck source=selftests/postgres/common.sh
source "$(dirname "$0")/common.sh"

TABLE='CREATE TABLE a (n int)'
SLEEPY='INSERT INTO a SELECT 1 FROM pg_sleep(:s)'

expect_count()
{
	expect_eq rows "$(postgres_sql 'SELECT count(*) FROM a')" "$1"
}

test_a_client_that_hangs_up_is_rolled_back()
{
	start_with "$TABLE" 'max_sessions = 1'
	hang_up_once "$SLEEPY"
	expect_count 1
}

test_a_time_limit_rolls_back()
{
	start_with "$TABLE"
	publish silent "$SLEEPY" --time-limit 300ms
	publish rows "$SLEEPY RETURNING n" --time-limit 300ms
	for name in silent rows; do
		call $name '{"s":600}'
		expect_reply 500 'SQLCODE=-905'
	done
	spawn tidegate query 'INSERT INTO a VALUES (1); SELECT pg_sleep(600)'
	await_sleepers 1
	stop $!
	await_sleepers 0
	expect_count 0
}

test_a_late_cancel_hits_nobody_else()
{
	start_with "$TABLE" 'max_sessions = 1'
	publish brief "$SLEEPY" --time-limit 40ms
	publish next 'SELECT pg_sleep(0.02) AS slept'
	race_the_limit '[{"slept":""}]'
	expect_count "$COMMITTED"
}

test_a_statement_that_ignores_cancels_is_dropped()
{
	start_with "$TABLE;"'
		CREATE FUNCTION deaf() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
			WHILE NOT EXISTS (TABLE a) LOOP BEGIN
				PERFORM pg_sleep(0.1);
			EXCEPTION WHEN query_canceled THEN
			END; END LOOP;
			RETURN 1;
		END $$'
	publish deaf 'INSERT INTO a VALUES (deaf()) RETURNING n'
	call_aside deaf
	await_sleepers 1
	cancel_the_request
	await_call
	expect_reply 500 SQLCODE=-952
	postgres_sql 'INSERT INTO a VALUES (0)'
	wait_for 30 prints 0 backends true
	expect_count 1
}

test_a_reply_that_is_too_large_rolls_back()
{
	start_with "$TABLE;"'
		CREATE PROCEDURE p(OUT c refcursor) LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO a VALUES (1);
			OPEN c FOR SELECT generate_series(1, 1000);
		END $$'
	publish add 'INSERT INTO a SELECT generate_series(1, :n) RETURNING n' --max-reply 1KiB
	publish cursor 'CALL p(NULL)' --max-reply 1KiB
	publish endless 'SELECT generate_series(1, 1e15)' --max-reply 1KiB
	for name in add cursor endless; do
		call $name '{"n":1000}'
		expect_reply 500 'larger than its limit'
	done
	wait_for 30 prints 0 backends "state <> 'idle'"
	expect_count 0
	call add '{"n":2}'
	expect_count 2
}

test_new_columns_are_seen_at_once()
{
	start_with 'CREATE TABLE a AS SELECT 1 AS n'
	publish all "SELECT *, $PIPED FROM a"
	call all
	postgres_sql 'ALTER TABLE a ADD b bool DEFAULT true'
	call all
	expect_reply 200 '\{"n":1,"b":true,'
	warm all
	postgres_sql 'ALTER TABLE a ALTER n TYPE text'
	call all
	expect_reply 200 '\{"n":"1","b":true,'
	request /services/t/all
	expect_reply 200 '"b":\{"type":\["null","boolean"\]'
	postgres_sql 'DROP TABLE a'
	call all
	expect_reply 500 SQLCODE=-204
}

test_a_server_that_speaks_german()
{
	# Only the name of the locale picks the messages.
	LOCPATH=$(server_folder postgres)
	defer rm -r "$LOCPATH"
	ln -s /usr/lib/locale/C.utf8 "$LOCPATH/de_DE.UTF-8"
	export LOCPATH
	start_postgres "lc_messages = 'de_DE.UTF-8'"
	start_with 'CREATE TABLE a (n int PRIMARY KEY); INSERT INTO a VALUES (1);
		CREATE TABLE b (n int REFERENCES a); INSERT INTO b VALUES (1)'
	expect_sqlcode -803 'INSERT INTO a VALUES (1)'
	expect_reply 500 'doppelter Schl'
	expect_sqlcode -530 'INSERT INTO b VALUES (2)'
	expect_sqlcode -532 'DELETE FROM a'

	publish all 'SELECT * FROM a'
	call all
	postgres_sql 'ALTER TABLE a ADD b bool DEFAULT true'
	call all
	expect_rows '[{"n":1,"b":true}]'
}

test_parameters_follow_their_columns()
{
	start_with 'CREATE TABLE a (at date, x real)' 'max_sessions = 1'
	publish add 'INSERT INTO a VALUES (:at, :x)'
	publish find "SELECT count(*) AS n, $PIPED FROM a WHERE at = :at"
	call add '{"at":"2024-01-01","x":1}'
	warm find '{"at":"2024-01-01"}'
	postgres_sql 'ALTER TABLE a ALTER at TYPE timestamp, ALTER x TYPE numeric'
	call add '{"at":"2024-01-02 03:04:05","x":0.12345678901234567890}'
	expect_eq row "$(postgres_sql 'SELECT * FROM a WHERE x < 1')" \
		'2024-01-02 03:04:05|0.12345678901234567890'
	call find '{"at":"2024-01-02 03:04:05"}'
	expect_reply 200 '"n":1'
}

test_parameters_follow_their_functions()
{
	start_with 'CREATE FUNCTION f(int) RETURNS text RETURN $1::text' 'max_sessions = 1'
	publish f 'SELECT f(:n)'
	call f '{"n":1}'
	postgres_sql 'DROP FUNCTION f; CREATE FUNCTION f(numeric) RETURNS text RETURN $1::text'
	call f '{"n":1.5}'
	expect_rows '[{"f":"1.5"}]'
	postgres_sql 'DROP FUNCTION f; CREATE FUNCTION f(date) RETURNS text RETURN $1::text'
	call f '{"n":"2024-01-02"}'
	postgres_sql 'DROP FUNCTION f; CREATE FUNCTION f(timestamp) RETURNS text RETURN $1::text'
	call f '{"n":"2024-01-02 03:04:05"}'
	expect_rows '[{"f":"2024-01-02 03:04:05"}]'
}

test_the_first_call_after_a_restart_succeeds()
{
	local mode

	start_postgres
	start_with "$TABLE"
	publish add 'INSERT INTO a VALUES (1)'
	publish read "SELECT $PIPED"
	for mode in fast immediate; do
		call add
		warm read
		postgres_ctl restart -m $mode
		call add
		expect_reply 200
		call read
		expect_reply 200
	done
	expect_count 4
}

test_a_database_that_is_down_gives_503()
{
	start_postgres
	start_with "$TABLE"
	publish add 'INSERT INTO a VALUES (1)'
	call add
	postgres_ctl stop -m fast
	call add
	expect_reply 503 'database main is not available.*refused'
	stop_gateway "$GATEWAY"
	run_gateway
	call add
	expect_reply 503
	postgres_ctl start
	wait_for 30 answers 200 add
	expect_count 2
}

test_attempts_to_connect_back_off()
{
	local start=$SECONDS

	front postgres "postgresql://gate@127.0.0.1:$(free_port)/none"
	for ((i = 0; i < 150; i++)); do
		expect_failure 1 'not available' tidegate query 'SELECT 1'
	done
	expect_between attempts \
		"$(tidegate stats --json | jq .databases.main.connect_failures)" \
		2 $((8 + 2 * (SECONDS - start + 1)))
}

test_only_what_surely_did_not_commit_is_retried()
{
	local first='CASE nextval($$s$$) WHEN 1 THEN 600 ELSE 0 END'

	start_postgres
	start_with "$TABLE; CREATE SEQUENCE s"
	publish once "INSERT INTO a SELECT 1 FROM pg_sleep($first)"
	publish sleepy "$SLEEPY"
	call_aside once
	await_sleepers 1
	postgres_sql "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE wait_event = 'PgSleep'" > /dev/null
	await_call
	expect_reply 200
	expect_count 1

	call_aside sleepy '{"s":600}'
	await_sleepers 1
	postgres_ctl restart -m immediate
	await_call
	expect_reply 500 '08007, the change may or may not have been committed'
}

test_a_server_that_hangs_holds_nobody_for_good()
{
	local pids

	start_postgres
	start_with ''
	publish read "SELECT $PIPED" --time-limit 2s
	warm read
	mapfile -t pids < <(head -n 1 "$POSTGRES_HOME/data/postmaster.pid"
		postgres_sql "SELECT pid FROM pg_stat_activity WHERE application_name = 'tidegate'")
	(
		trap 'kill -CONT "${pids[@]}"' EXIT
		kill -STOP "${pids[@]}"
		call read
		expect_reply 500 SQLCODE=-905
		call read
		expect_match status "$STATUS" '50[03]'
	)
	wait_for 30 answers 200 read
}

test_no_message_shows_the_password()
{
	local url

	for url in 'postgresql://u:hush@[::1' 'postgresql://u:hu%zzsh@127.0.0.1/d' \
		'postgresql://u:h@hush@127.0.0.1/d' 'postgresql://u:hush/h@127.0.0.1/d' \
		'mysql://u:hush@127.0.0.1/d' 'password=h hush host=127.0.0.1'; do
		expect_bad_section 'database main: .*url' 'engine = postgres' "url = $url"
		[[ $(tidegated -c "$TIDEGATE_STATE.conf" 2>&1) != *hu*sh* ]] || fail "$url was quoted"
	done
	expect_bad_section 'takes a url, not a path' 'engine = postgres' 'path = a.db'

	front postgres "${POSTGRES_URL/$DATABASE_PASSWORD/hush}"
	expect_failure 1 'password authentication failed for user "gate"$' tidegate query 'SELECT 1'
	! grep hush "$TIDEGATE_STATE.log" || fail "the log has the password"
}

test_a_locked_table_holds_up_only_descriptions()
{
	local waiting="wait_event_type = 'Lock'" n

	start_with 'CREATE TABLE a (n int)'
	publish a 'SELECT n FROM a'
	publish b 'SELECT 1 AS after_a'
	spawn postgres_sql 'BEGIN; LOCK a; SELECT pg_sleep(600)'
	wait_for 30 prints 1 postgres_sql "SELECT count(*) FROM pg_stat_activity
		WHERE wait_event = 'PgSleep' AND datname = current_database()"
	for n in 1 2 3 4; do
		curl -sS --noproxy '*' -u "$LOGIN" -o "$WORK/api.$n" "$URL/openapi.json" &
	done
	wait_for 30 prints 4 backends "$waiting"
	request /services
	expect_reply 200
	expect_eq 'descriptions that still wait' "$(backends "$waiting")" 4

	postgres_admin "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE $waiting AND datname = 'case_$BASHPID'" > /dev/null
	wait_for 30 grep -qs after_a "$WORK/api.4"
}

test_a_commit_without_its_standby_is_in_doubt()
{
	start_postgres
	start_with "$TABLE"
	publish add 'INSERT INTO a VALUES (1)' --time-limit 300ms
	postgres_admin "ALTER SYSTEM SET synchronous_standby_names = 'absent'"
	postgres_ctl restart
	call add
	expect_reply 500 '08007.*standby has not confirmed'
}

test_a_script_cannot_commit_a_part()
{
	local sql

	start_with "$TABLE; INSERT INTO a VALUES (1)"
	for sql in 'BEGIN; DELETE FROM a; COMMIT; SELECT 1/0' 'DELETE FROM a; end; SELECT 1/0' \
		'DELETE FROM a; ROLLBACK' 'ABORT; DELETE FROM a; SELECT 1/0'; do
		expect_failure 1 'a script is one transaction' tidegate query "$sql"
	done
	tidegate query 'BEGIN; SAVEPOINT s; DELETE FROM a; ROLLBACK TO s;
		CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 2; END;
		INSERT INTO a VALUES (f()); COMMIT;' > /dev/null
	expect_count 2
}

test_calls_wait_when_the_server_takes_no_more_connections()
{
	start_with "$TABLE"
	publish add 'INSERT INTO a SELECT 1 FROM pg_sleep(0.05) WHERE :id > 0'
	wait_for 30 prints 0 backends true
	postgres_sql "ALTER DATABASE case_$BASHPID CONNECTION LIMIT 3"
	call add '{"id":1}'
	hammer --port "$PORT" --path /services/t/add --login app:secret --seconds 2 \
		--connections 12 > /dev/null
	expect_between refusals "$(counter .databases.main.connect_failures)" 1 100
	request /readyz
	expect_reply 200
}

test_a_silent_server_is_found_out_by_impatient_callers()
{
	local pid

	start_postgres
	start_with ''
	publish read 'SELECT 1' --time-limit 100ms
	pid=$(head -n 1 "$POSTGRES_HOME/data/postmaster.pid")
	(
		trap 'kill -CONT "$pid"' EXIT
		kill -STOP "$pid"
		wait_for 30 answers 503 read
	)
	wait_for 30 answers 200 read
}

start_postgres
run_cases 2
