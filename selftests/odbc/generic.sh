#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The ODBC engine on a driver that it has no special code for: PostgreSQL's.
# Like Db2's, it describes parameters, writes outputs and fetches in blocks.
# shellcheck disable=SC2016

# shellcheck source=selftests/engines.sh
source "$(dirname "$(readlink -f "$0")")/../engines.sh"

start_with()
{
	local url="Driver=PostgreSQL Unicode;Server=127.0.0.1;Port=$POSTGRES_PORT"

	postgres_database "case_$BASHPID"
	postgres_sql "$1"
	url+=";Database=case_$BASHPID;UID=gate;PWD=$DATABASE_PASSWORD"
	front odbc "$url;UseDeclareFetch=${IN_BLOCKS-1};BoolsAsChar=0" 'max_sessions = 1'
}

test_values_go_both_ways()
{
	local row='"i":9223372036854775807,"d":-0.12345678901234567890,"t":"Grüße 🌊","b":"AP9cJwA=","n":null'

	start_with 'CREATE TABLE a (i bigint UNIQUE, d numeric(30,20), t varchar(7), b bytea, n date)'
	publish add 'INSERT INTO a VALUES (:i, :d, :t, :b, :n)'
	call add "{$row}"
	expect_reply 200 '"Update Count":1,'
	call add "{$row}"
	expect_reply 500 SQLCODE=-803
	try_sql "SELECT *, true AS yes, 'NaN'::numeric AS nan FROM a"
	expect_rows "[{$row,\"yes\":true,\"nan\":\"NaN\"}]"
}

test_outputs_come_through_bound_parameters()
{
	start_with 'CREATE PROCEDURE p(a int, INOUT twice numeric, INOUT s text)
		LANGUAGE sql AS $$ SELECT a * 2.00, s || a $$'
	publish p 'CALL p(:a::int, :x, :y)'
	call p '{"a":21,"x":null,"y":"é"}'
	expect_reply 200 '"Output Parameters":\{"x":42.00,"y":"é21"\}'
	call p '{"a":null,"x":1,"y":"n"}'
	expect_reply 200 '"Output Parameters":\{"x":null,"y":null\}'
}

test_a_procedure_leaves_nothing_behind()
{
	start_with 'CREATE PROCEDURE p() LANGUAGE sql AS $$ SET work_mem = 777 $$'
	try_sql 'CALL p()'
	expect_reply 200
	try_sql "SELECT current_setting('work_mem') AS m"
	expect_rows '[{"m":"4MB"}]'
}

test_a_large_result_takes_little_memory()
{
	start_with ''
	publish large "SELECT repeat('x', 1000) AS x FROM generate_series(1, 100000)"
	expect_streamed large 100000
}

test_a_time_limit_rolls_back()
{
	start_with 'CREATE TABLE a (n int)'
	publish sleepy 'INSERT INTO a SELECT 1 FROM pg_sleep(600)' --time-limit 300ms
	call sleepy
	expect_reply 500 SQLCODE=-905
	expect_eq rows "$(value 'SELECT count(*) FROM a')" 0
}

test_a_change_may_start_with_with()
{
	IN_BLOCKS=0 start_with 'CREATE TABLE a (n int)'
	try_sql 'WITH w AS (VALUES (1), (2)) INSERT INTO a TABLE w'
	expect_reply 200 '"Update Count":2,'
}

test_an_altered_table_and_a_restart()
{
	start_postgres
	start_with 'CREATE TABLE a AS SELECT 1 AS n'
	publish all 'SELECT * FROM a WHERE n = :n'
	call all '{"n":1}'
	postgres_sql 'ALTER TABLE a ADD m int DEFAULT 2'
	call all '{"n":1}'
	expect_rows '[{"n":1,"m":2}]'
	postgres_ctl restart -m immediate
	call all '{"n":1}'
	expect_rows '[{"n":1,"m":2}]'
}

start_postgres
run_cases 1
