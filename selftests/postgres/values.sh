#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Types, errors, procedures and scripts.
# shellcheck disable=SC2016

# shellcheck source=selftests/postgres/common.sh
source "$(dirname "$0")/common.sh"

# round_trip TYPE JSON [REPLY]: through a parameter and back.
round_trip()
{
	try_sql "SELECT :v::$1 AS v" "{\"v\":$2}"
	expect_rows "[{\"v\":${3-$2}}]"
}

test_numbers_keep_every_digit()
{
	start_with ''
	round_trip bigint -9223372036854775808
	round_trip numeric 1234567890123456789012345678901234567890.000000000000000000001
	round_trip 'numeric(9,2)' 52750 52750.00
	round_trip numeric '"12.50"' 12.50
	round_trip numeric 1e3 1000
	round_trip float8 0.30000000000000004
	round_trip float8 1e300 1e+300
	round_trip real 0.1
	round_trip numeric '"NaN"'
	round_trip numeric '"-Infinity"'
	round_trip float8 '"Infinity"'
	round_trip jsonb '{"n":12345678901234567890.10}' '{"n": 12345678901234567890.10}'
}

test_other_types()
{
	start_with "CREATE TYPE mood AS ENUM ('calm', 'rough');
		CREATE DOMAIN picture AS bytea; CREATE DOMAIN paper AS jsonb"
	round_trip bool true
	round_trip bool false
	round_trip int null
	round_trip text '""'
	round_trip text '"Grüße \"🌊\"\n\\"'
	round_trip 'char(4)' '"ab"' '"ab  "'
	round_trip bytea '"AP9cJwA="'
	round_trip bytea '""'
	round_trip picture '"AP8="'
	round_trip json '[1,"a",{"b":null}]'
	round_trip paper '"text"'
	round_trip mood '"rough"'
	round_trip date '"1965-1-2"' '"1965-01-02"'
	round_trip timestamp '"2024-02-29T01:02:03.000456"' '"2024-02-29 01:02:03.000456"'
	round_trip timestamptz '"2024-02-29T01:00:00+01:00"' '"2024-02-29 00:00:00+00"'
}

test_arrays_are_json_arrays()
{
	start_with "CREATE TYPE mood AS ENUM ('calm', 'rough'); CREATE DOMAIN amount AS numeric"
	round_trip 'bigint[]' '[[9223372036854775807,null],[3,-4]]'
	round_trip 'text[]' '["NULL",null,"","a,b}","\"\\","é"]'
	round_trip 'int[]' '[]'
	round_trip 'bool[]' '[true,false]'
	round_trip 'bytea[]' '["AP8=",""]'
	round_trip 'jsonb[]' '[{"a": [1]},"b",[2]]'
	round_trip 'mood[]' '["calm"]'
	round_trip 'amount[]' '[1.50,"NaN"]'
	try_sql 'SELECT :v::int[]' '{"v":7}'
	expect_reply 400 'must be an array'
	publish bounds "SELECT '[0:1]={7,8}'::int[] AS v"
	call bounds
	expect_rows '[{"v":[7,8]}]'
}

test_the_server_s_own_formats_do_not_matter()
{
	postgres_database latin "ENCODING LATIN1 TEMPLATE template0"
	postgres_sql "ALTER DATABASE latin SET DateStyle = German;
		ALTER DATABASE latin SET extra_float_digits = -5;
		ALTER DATABASE latin SET standard_conforming_strings = off"
	front postgres "$POSTGRES_URL?options=-c%20work_mem%3D7MB"
	publish all "SELECT date '01/03/2024' AS d, chr(233) AS e, pi(), '\\' AS b,
		current_setting('work_mem') AS m"
	call all
	expect_rows '[{"d":"2024-03-01","e":"é","pi":3.141592653589793,"b":"\\","m":"7MB"}]'
}

test_schemas_have_types_and_sizes()
{
	start_with 'CREATE DOMAIN code AS varchar(6);
		CREATE TABLE a (c code, p numeric(9,2), s smallint, d date, f char(3))'
	publish find 'SELECT * FROM a WHERE s = :s AND c = :c::code'
	request /services/t/find
	expect_eq request "$(jq -c '[.find.RequestSchema.properties[].description]' <<< "$BODY")" \
		'["Nullable SMALLINT","Nullable VARCHAR(6)"]'
	expect_eq response "$(jq -c '[.find.ResponseSchema.properties["ResultSet Output"]
		.items.properties[].description | ltrimstr("Nullable ")]' <<< "$BODY")" \
		'["VARCHAR(6)","DECIMAL(9,2)","SMALLINT","DATE yyyy-[m]m-[d]d","CHAR(3)"]'
}

test_changes_are_counted()
{
	start_with 'CREATE TABLE a (n int)'
	publish add 'INSERT INTO a SELECT generate_series(1, :n)'
	publish take 'DELETE FROM a WHERE n > :n RETURNING n'
	publish empty 'TRUNCATE a'
	call add '{"n":3}'
	expect_reply 200 '^\{"Update Count":3,'
	call take '{"n":2}'
	expect_reply 200 '^\{"ResultSet Output":\[\{"n":3\}\],"Update Count":1,'
	call take '{"n":2}'
	expect_reply 200 '^\{"ResultSet Output":\[\],"Update Count":0,'
	call empty
	expect_reply 200 '"Update Count":0'
	expect_eq rows "$(postgres_sql 'SELECT count(*) FROM a')" 0
}

test_errors_have_db2_s_codes()
{
	start_with "CREATE TABLE p (id int PRIMARY KEY CHECK (id < 9), s varchar(2), secret text);
		CREATE TABLE c (p int REFERENCES p);
		CREATE TABLE late (p int REFERENCES p DEFERRABLE INITIALLY DEFERRED);
		INSERT INTO p VALUES (1, '', 'hidden'); INSERT INTO c VALUES (1)"
	expect_sqlcode -803 'INSERT INTO p VALUES (1)'
	expect_sqlcode -407 'INSERT INTO p VALUES (NULL)'
	expect_sqlcode -404 'INSERT INTO p VALUES (2, :s)' '{"s":"long"}'
	expect_sqlcode -530 'INSERT INTO c VALUES (2)'
	expect_sqlcode -530 'UPDATE c SET p = 2'
	expect_sqlcode -530 'INSERT INTO late VALUES (2) RETURNING p'
	expect_sqlcode -532 'DELETE FROM p'
	expect_sqlcode -532 'UPDATE p SET id = 2'
	expect_sqlcode -802 'SELECT 1 / :n' '{"n":0}'
	expect_sqlcode -181 'SELECT :d::date' '{"d":"2023-02-30"}'
	expect_sqlcode -420 'SELECT :n::int' '{"n":"1; DROP TABLE c"}'
	expect_sqlcode -545 'UPDATE p SET id = 9'
	[[ $BODY != *hidden* ]] || fail "the row was quoted: $BODY"
	publish text 'SELECT :v::text'
	call text '{"v":"a\u0000b"}'
	expect_reply 400 'holds a NUL'
}

test_bad_services_are_refused()
{
	start_with 'CREATE TABLE a (n int)'
	expect_failure 1 'SQLCODE=-204' publish x 'SELECT * FROM missing'
	expect_failure 1 'SQLCODE=-104' publish x 'SELECT FROM WHERE'
	expect_failure 1 'two columns are named n' publish x 'SELECT n, n FROM a'
	expect_failure 1 'a service is one SELECT' publish x "COPY a TO '/dev/null'"
	expect_sqlcode -551 'SELECT pg_reload_conf()'
}

test_not_even_a_superuser_s_service_names_a_file()
{
	local sql

	postgres_admin "CREATE ROLE boss SUPERUSER LOGIN PASSWORD '$DATABASE_PASSWORD'"
	front postgres "${POSTGRES_URL/gate:/boss:}"
	tidegate query 'SELECT 1' > /dev/null
	expect_eq warnings "$(grep -c 'boss is a superuser' "$TIDEGATE_STATE.log")" 1
	for sql in "pg_read_file('a')" 'pg_catalog."pg_ls_dir" /**/ (:a)' \
		"LO_EXPORT(1, 'a')" "dblink_exec('', '')"; do
		expect_failure 1 'cannot reach files' publish x "SELECT $sql"
	done
	try_sql "SELECT 'pg_read_file(' AS lo_import"
	expect_reply 200
}

test_procedures_give_outputs()
{
	start_with 'CREATE PROCEDURE p(a int, OUT twice numeric, INOUT s text, OUT j json)
		LANGUAGE sql AS $$ SELECT a * 2.00, s || a, '"'[1] '::json"' $$;
		CREATE PROCEDURE p(INOUT a text) LANGUAGE sql AS $$ SELECT upper(a) $$;
		CREATE TABLE a (n int);
		CREATE SCHEMA "S"; CREATE PROCEDURE "S".add(n int) LANGUAGE sql
		AS $$ INSERT INTO a VALUES (n) $$'
	publish placed 'CALL p(greatest(:in, 0), :x, :y, :z)'
	publish named 'call P(j => NULL, s => :y, /* , */ twice := :x, a => :in)'
	publish overload 'CALL public.p(?::text)'
	publish silent 'CALL "S".add(:n)'
	call placed '{"in":21,"y":"n"}'
	expect_reply 200 '^\{"Output Parameters":\{"x":42.00,"y":"n21","z":\[1\]\},"Status'
	call named '{"in":1,"y":null}'
	expect_reply 200 '^\{"Output Parameters":\{"y":null,"x":2.00\},"Status'
	call overload '{"P1":"a"}'
	expect_reply 200 '^\{"Output Parameters":\{"P1":"A"\},"Status'
	call silent '{"n":5}'
	expect_reply 200 '^\{"Output Parameters":\{\},"Status'
	expect_eq row "$(postgres_sql 'TABLE a')" 5
}

test_cursors_are_result_sets()
{
	start_with 'CREATE PROCEDURE p(n int, OUT a refcursor, OUT unused refcursor,
			OUT total int, INOUT b refcursor) LANGUAGE plpgsql AS $$ BEGIN
			OPEN a FOR SELECT i, ARRAY[i] AS l FROM generate_series(1, n) i;
			OPEN b FOR SELECT 1 AS never WHERE false;
			total := n;
		END $$'
	publish sets 'CALL p(:n, NULL, NULL, :total, NULL)'
	call sets '{"n":2}'
	expect_reply 200 '^\{"Output Parameters":\{"total":2\},"ResultSet 1 Output":\[\{"i":1,"l":\[1\]\},\{"i":2,"l":\[2\]\}\],"ResultSet 2 Output":\[\],"Status'
	call sets '{"n":50000}'
	expect_eq rows "$(jq '.["ResultSet 1 Output"] | length' <<< "$BODY")" 50000
}

test_a_large_result_takes_little_memory()
{
	start_with ''
	publish large "SELECT repeat('x', 1000) AS x FROM generate_series(1, 150000)"
	expect_streamed large 150000
}

test_a_script_is_one_transaction()
{
	start_with ''
	expect_eq count "$(tidegate query 'CREATE TABLE a (n int); INSERT INTO a VALUES (1), (2)')" \
		'2 rows changed'
	expect_failure 1 'SQLCODE=-802' tidegate query 'DELETE FROM a; SELECT 1 / 0'
	expect_failure 1 'only one of the statements' tidegate query 'DELETE FROM a; TABLE a; TABLE a'
	expect_failure 1 'COPY cannot' tidegate query 'DELETE FROM a; COPY a FROM STDIN'
	tidegate query 'VACUUM a;' > /dev/null
	tidegate query 'CREATE INDEX CONCURRENTLY ON a (n)' > /dev/null
	tidegate query -- '-- nothing' > /dev/null
	expect_eq rows "$(tidegate query --json 'SELECT array_agg(n) AS l, 1.50 AS d FROM a')" \
		'[{"l":[1,2],"d":1.50}]'
}

start_postgres
run_cases 1
