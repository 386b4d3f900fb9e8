#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The ODBC engine in front of MariaDB.

# shellcheck source=selftests/engines.sh
source "$(dirname "$(readlink -f "$0")")/../engines.sh"

TABLE='CREATE TABLE a (n int)'
SLEEPY='INSERT INTO a SELECT SLEEP(:s)'

# start_with SQL [LINE]...: a gateway on a new database. // parts statements.
start_with()
{
	mariadb_database "case_$BASHPID"
	mariadb_sql "$1"
	front odbc "$MARIADB_URL" "${@:2}"
}

# round_trip TYPE JSON [REPLY]: into a column and back.
round_trip()
{
	mariadb_sql "CREATE OR REPLACE TABLE a (v $1)"
	try_sql 'INSERT INTO a VALUES (:v)' "{\"v\":$2}"
	expect_reply 200
	try_sql 'SELECT v FROM a'
	expect_rows "[{\"v\":${3-$2}}]"
}

await_sleepers()
{
	wait_for 30 prints "$1" mariadb_sql "SELECT count(*) FROM information_schema.PROCESSLIST
		WHERE db = DATABASE() AND state = 'User sleep'"
}

expect_count()
{
	expect_eq rows "$(mariadb_sql 'SELECT count(*) FROM a')" "$1"
}

test_numbers_keep_every_digit()
{
	start_with 'DO 1'
	round_trip bigint -9223372036854775808
	round_trip 'bigint unsigned' 18446744073709551615
	round_trip 'decimal(65,30)' -12345678901234567890123456789012345.000000000000000000000000000001
	round_trip 'decimal(9,2)' 0.5 0.50
	round_trip 'decimal(9,2)' 1e3 1000.00
	round_trip 'int(5) zerofill' 42
	round_trip double 0.4000000000000004
	round_trip double 1e300 1e+300
	round_trip float 0.1
	round_trip float 1234567
	mariadb_sql 'CREATE TABLE b (id bigint, d decimal(30,2));
		INSERT INTO b VALUES (9007199254740992, 1000000000000000000.01),
			(9007199254740993, 1000000000000000000.02)'
	try_sql 'SELECT id FROM b WHERE id = :id OR d = :d LIMIT :most' \
		'{"id":9007199254740993,"d":1000000000000000000.02,"most":5}'
	expect_rows '[{"id":9007199254740993}]'
	try_sql 'SELECT d + :d AS d FROM b LIMIT 1' '{"d":0.01}'
	expect_rows '[{"d":1000000000000000000.02}]'
	call "tried$TRIED" '{"d":-0.001}'
	expect_rows '[{"d":1000000000000000000.009}]'
	call "tried$TRIED" '{"d":1}'
	expect_rows '[{"d":1000000000000000001.01}]'
}

test_other_types()
{
	start_with 'DO 1'
	round_trip int null
	round_trip 'bit(1)' true
	round_trip 'bit(1)' false
	round_trip text '""'
	round_trip 'varchar(12)' '"Grüße \"🌊\"\u0000\\"'
	expect_eq characters "$(mariadb_sql 'SELECT char_length(v) FROM a')" 11
	round_trip date '"1965-1-2"' '"1965-01-02"'
	round_trip 'datetime(6)' '"2024-02-29 01:02:03.000456"'
	round_trip time '"01:02:03"'
	try_sql "SELECT FROM_BASE64(:v) AS \`größe\`, '🌊' AS w" '{"v":"AP9cJwA="}'
	expect_rows '[{"größe":"AP9cJwA=","w":"🌊"}]'
}

test_long_values_arrive_whole()
{
	local size

	start_with 'CREATE TABLE a (t longtext, b longblob)'
	publish put 'INSERT INTO a VALUES (:t, FROM_BASE64(:b))'
	publish take 'DELETE FROM a RETURNING t, b'
	for size in 255 256 257 400000; do
		head -c $size /dev/urandom | base64 -w0 |
			jq -Rc "{t: (.[:$size - 2] + \"é\"), b: .}" > "$WORK/sent"
		call put "@$WORK/sent"
		expect_reply 200
		call take
		jq -c '.["ResultSet Output"][0]' <<< "$BODY" | cmp - "$WORK/sent"
	done
}

test_schemas_have_types_and_sizes()
{
	start_with 'CREATE TABLE a (c varchar(6) NOT NULL, p decimal(9,2), u int unsigned, d date)'
	publish find 'SELECT * FROM a WHERE c = :c OR c > :c'
	request /services/t/find
	expect_eq request "$(jq -c .find.RequestSchema.required <<< "$BODY")" '["c"]'
	expect_eq response "$(jq -c '[.find.ResponseSchema.properties["ResultSet Output"]
		.items.properties[].description]' <<< "$BODY")" \
		'["VARCHAR(6)","Nullable DECIMAL(9,2)","Nullable BIGINT","Nullable DATE yyyy-[m]m-[d]d"]'
}

test_every_kind_of_statement_runs()
{
	start_with "$TABLE"
	try_sql 'INSERT INTO a VALUES (:n), (:n + 1)' '{"n":1}'
	expect_reply 200 '^\{"Update Count":2,'
	try_sql 'UPDATE a SET n = 0 WHERE n > 5'
	expect_reply 200 '^\{"Update Count":0,'
	try_sql 'SELECT n FROM a WHERE n > 5'
	expect_rows '[]'
	try_sql '/* first */ WITH w AS (SELECT max(n) AS n FROM a) SELECT n FROM w'
	expect_rows '[{"n":2}]'
	try_sql '(SELECT 1 AS n) UNION (SELECT 2)'
	expect_rows '[{"n":1},{"n":2}]'
	expect_failure 1 'write SELECT' publish x 'VALUES (7)'
	try_sql 'DELETE FROM a WHERE n = 1 RETURNING n'
	expect_reply 200 '^\{"ResultSet Output":\[\{"n":1\}\],"Update Count":1,'
	try_sql 'TRUNCATE a'
	expect_reply 200
	expect_count 0
}

test_errors_have_db2_s_codes()
{
	start_with 'CREATE TABLE p (id int PRIMARY KEY CHECK (id < 9), s varchar(2), d date);
		CREATE TABLE c (p int REFERENCES p (id));
		INSERT INTO p (id) VALUES (1); INSERT INTO c VALUES (1)'
	expect_sqlcode -803 'INSERT INTO p (id) VALUES (1)'
	expect_reply 500 "SQLSTATE=23505, Duplicate entry"
	expect_sqlcode -407 'INSERT INTO p (id) VALUES (:id)' '{"id":null}'
	expect_sqlcode -404 'UPDATE p SET s = :s' '{"s":"long"}'
	expect_sqlcode -180 'UPDATE p SET d = :d' '{"d":"soon"}'
	expect_sqlcode -420 'UPDATE c SET p = :p' '{"p":"x; DROP TABLE c"}'
	expect_sqlcode -530 'INSERT INTO c VALUES (2)'
	expect_sqlcode -532 'DELETE FROM p'
	expect_sqlcode -545 'INSERT INTO p (id) VALUES (9)'
	expect_sqlcode -811 'SELECT (SELECT 1 UNION SELECT id + 1 FROM p) AS n'
	expect_failure 1 SQLCODE=-204 publish x 'SELECT * FROM missing'
	expect_failure 1 SQLCODE=-204 publish x 'DELETE FROM missing'
	expect_failure 1 SQLCODE=-551 publish x 'SELECT * FROM mysql.user'
	expect_failure 1 'two columns are named p' publish x 'SELECT p, p FROM c'
	expect_failure 1 'identity does not apply' publish x 'SELECT 1' --identity
}

test_procedures_give_outputs_and_result_sets()
{
	start_with "CREATE PROCEDURE p_1(a int, OUT twice decimal(30,2), INOUT s text, OUT b blob)
		BEGIN
			SET twice = a * 2, s = IF(a, concat(ifnull(s, 'none'), a), NULL), b = x'00ff';
			SELECT seq FROM seq_1_to_50000 WHERE seq <= a;
			SELECT twice, repeat('x', 300) AS s, b FROM seq_1_to_2 WHERE seq = a;
		END //
		CREATE PROCEDURE pX1(OUT a int) SET a = 1 //
		CREATE PROCEDURE size(b blob) SELECT length(b) AS n //
		CREATE PROCEDURE fails() BEGIN SELECT 1; SIGNAL SQLSTATE '45000'; END"
	publish p 'CALL p_1(:a + 0, :x, :y, :z)'
	call p '{"a":2,"y":null}'
	expect_reply 200 '^\{"ResultSet 1 Output":\[\{"seq":1\},\{"seq":2\}\],"ResultSet 2 Output":\[\{"twice":4.00,"s":"x{300}","b":"AP8="\}\],"Output Parameters":\{"x":4.00,"y":"none2","z":"AP8="\},"Status'
	call p '{"a":0,"y":"n"}'
	expect_reply 200 '"ResultSet 2 Output":\[\],"Output Parameters":\{"x":0.00,"y":null,'
	call p '{"a":50000,"y":""}'
	expect_eq rows "$(jq '.["ResultSet 1 Output"] | length' <<< "$BODY")" 50000
	try_sql "CALL $MARIADB_DATABASE.pX1(?)"
	expect_reply 200 '^\{"Output Parameters":\{"P1":1\},"Status'
	try_sql 'CALL size(:b)' '{"b":"AAAA"}'
	expect_reply 200 '^\{"ResultSet 1 Output":\[\{"n":3\}\],"Output Parameters":\{\},'
	expect_sqlcode -438 'CALL fails'
}

test_awkward_procedures()
{
	start_with "CREATE TABLE a SELECT 1 AS n //
		CREATE PROCEDURE a(OUT c int) BEGIN SELECT n FROM a; SET c = 9; END //
		CREATE PROCEDURE q(x int, OUT y int) SET y = x //
		CREATE PROCEDURE once() BEGIN
			INSERT INTO a VALUES (2); COMMIT; SIGNAL SQLSTATE '0A000';
		END" 'max_sessions = 1'
	try_sql 'CALL a(:c)'
	expect_reply 200 '^\{"ResultSet 1 Output":\[\{"n":1\}\],"Output Parameters":\{"c":9\},'
	expect_sqlcode -270 'CALL once()'
	expect_count 2
	try_sql 'CALL q(:x, :y)' '{"x":1}'
	mariadb_sql 'CREATE OR REPLACE PROCEDURE q(INOUT x int, OUT y int) SET y = x'
	call "tried$TRIED" '{"x":1}'
	call "tried$TRIED" '{"x":1}'
	expect_reply 200 '"x":1,"y":1'
}

test_nothing_is_left_for_the_next_caller()
{
	local sql

	start_with "CREATE TABLE a (n int AUTO_INCREMENT KEY); CREATE TABLE b (n int) //
		CREATE TRIGGER t AFTER INSERT ON b FOR EACH ROW SELECT 1 INTO @v //
		CREATE FUNCTION f() RETURNS int BEGIN SET time_zone = '+05:00'; RETURN 1; END //
		CREATE PROCEDURE l() EXECUTE IMMEDIATE 'LOCK TABLES b READ' //
		CREATE PROCEDURE p() CREATE TEMPORARY TABLE a SELECT 0 AS n" 'max_sessions = 1'
	publish look "SELECT @v AS v, @@time_zone AS zone, LAST_INSERT_ID() AS id,
		IS_USED_LOCK('$WORK') AS owner, (SELECT count(*) FROM a WHERE n = 0) AS scrap"
	for sql in 'SELECT @v := 1' 'SELECT f()' 'CALL p()' "SELECT GET_LOCK('$WORK', 0)" \
		'CALL l()' 'INSERT INTO a VALUES (NULL)' 'INSERT INTO b VALUES (1)'; do
		try_sql "$sql"
		expect_reply 200
		call look
		expect_rows '[{"v":null,"zone":"SYSTEM","id":0,"owner":null,"scrap":0}]'
	done
}

test_a_clean_session_is_used_again()
{
	local first

	start_with "$TABLE // CREATE PROCEDURE p(OUT x int) SET x = 1" 'max_sessions = 1'
	publish who 'SELECT CONNECTION_ID() AS id'
	call who
	first=$BODY
	try_sql 'INSERT INTO a VALUES (1)'
	try_sql 'CALL p(?)'
	expect_sqlcode -420 'INSERT INTO a VALUES (?)' '{"P1":"x"}'
	call who
	expect_eq session "$BODY" "$first"
}

test_a_client_that_hangs_up_is_rolled_back()
{
	start_with "$TABLE" 'max_sessions = 1'
	hang_up_once "$SLEEPY"
	expect_count 1
}

test_limits_roll_back()
{
	start_with "$TABLE // CREATE PROCEDURE p() SQL SECURITY INVOKER BEGIN
		INSERT INTO a VALUES (1); SELECT 1; SELECT SLEEP(600); END //
		CREATE PROCEDURE by_root() INSERT INTO a SELECT SLEEP(1)"
	publish sleepy "$SLEEPY" --time-limit 300ms
	publish later 'CALL p()' --time-limit 300ms
	publish immune 'CALL by_root()' --time-limit 300ms
	publish large 'INSERT INTO a SELECT seq FROM seq_1_to_999 RETURNING n' --max-reply 1KiB
	call sleepy '{"s":600}'
	expect_reply 500 SQLCODE=-905
	call later
	expect_reply 500 SQLCODE=-905
	call immune
	expect_reply 500 SQLCODE=-905
	call large
	expect_reply 500 'larger than its limit'
	await_sleepers 0
	expect_count 0
}

test_a_late_cancel_hits_nobody_else()
{
	start_with "$TABLE" 'max_sessions = 1'
	publish brief "$SLEEPY" --time-limit 40ms
	publish next 'SELECT SLEEP(0.02) AS killed'
	race_the_limit '[{"killed":0}]'
	expect_count "$COMMITTED"
}

test_an_altered_table_is_seen_at_once()
{
	start_with 'CREATE TABLE a (n int)' 'max_sessions = 1'
	publish all 'SELECT * FROM a'
	publish add 'INSERT INTO a (n) VALUES (:n)'
	call add '{"n":1}'
	call all
	mariadb_sql "ALTER TABLE a MODIFY n decimal(30,20), ADD s text DEFAULT 's'"
	call add '{"n":0.12345678901234567891}'
	call all
	expect_rows '[{"n":1.00000000000000000000,"s":"s"},{"n":0.12345678901234567891,"s":"s"}]'
	mariadb_sql 'ALTER TABLE a DROP n'
	call all
	expect_rows '[{"s":"s"},{"s":"s"}]'
}

test_a_script_is_one_transaction()
{
	start_with 'DO 1'
	expect_eq count "$(tidegate query "$TABLE; INSERT INTO a VALUES (1), (2); -- ;")" \
		'2 rows changed'
	expect_failure 1 SQLCODE=-204 tidegate query 'DELETE FROM a; SELECT * FROM missing'
	tidegate query 'CREATE PROCEDURE p() BEGIN DO 1; SELECT sum(n) FROM a; END;' > /dev/null
	expect_eq sum "$(value 'CALL p()')" 3
	expect_eq text "$(value "SELECT ';'")" ';'
}

test_a_service_names_no_file()
{
	start_with "$TABLE"
	expect_failure 1 'cannot reach files' publish x "SELECT load_file('a')"
	expect_failure 1 'cannot reach files' publish x "SELECT 1 INTO OUTFILE 'a'"
	expect_failure 1 'write its SQL plainly' publish x "SELECT /*! load_file('a') */"
	mariadb_sql 'CREATE TABLE dblink_log (n int)'
	try_sql 'INSERT INTO dblink_log (n) VALUES (1)'
	expect_reply 200
}

test_a_commit_that_is_lost_is_not_run_again()
{
	local waiting="SELECT id FROM information_schema.processlist
		WHERE db = database() AND info = 'COMMIT'"

	start_mariadb
	start_with "$TABLE"
	publish add 'INSERT INTO a SELECT SLEEP(2)'
	call_aside add
	await_sleepers 1
	spawn mariadb_sql 'BACKUP STAGE START // BACKUP STAGE BLOCK_COMMIT // DO SLEEP(100)'
	wait_for 30 prints 1 mariadb_sql "SELECT count(*) FROM ($waiting) t"
	mariadb_sql "KILL $(mariadb_sql "$waiting")"
	await_call
	expect_reply 500 '08007, the change may or may not have been committed'
}

test_the_server_restarts()
{
	start_mariadb
	start_with "$TABLE // CREATE PROCEDURE p(s int) INSERT INTO a SELECT SLEEP(s)"
	publish add 'INSERT INTO a VALUES (1)'
	publish p 'CALL p(:s)'
	for name in add p; do
		call $name '{"s":0}'
		stop_mariadb
		run_mariadb
		call $name '{"s":0}'
		expect_reply 200
	done
	expect_count 4

	call_aside p '{"s":600}'
	await_sleepers 1
	stop_mariadb
	await_call
	expect_reply 500 '08007, the change may or may not have been committed'
	call add
	expect_reply 503 'database main is not available'
	run_mariadb
	wait_for 30 answers 200 add
	expect_count 5
}

test_bad_settings_are_explained()
{
	expect_bad_section 'must be a connection string' 'engine = odbc' 'url = mysql://h/d'
	front odbc "${MARIADB_URL/$DATABASE_PASSWORD/hush}" \
		'[database lost]' 'engine = odbc' 'url = Driver=Missing;PWD=hush'
	expect_failure 1 'Access denied' tidegate query 'SELECT 1'
	expect_failure 1 "open lib 'Missing'" tidegate query --database lost 'SELECT 1'
	! grep hush "$TIDEGATE_STATE.log" || fail "the log has the password"
}

test_a_procedure_that_fails_in_a_later_result_is_rolled_back()
{
	start_with "$TABLE // CREATE PROCEDURE p() BEGIN INSERT INTO a VALUES (1); SELECT 1;
		SELECT (SELECT seq FROM seq_1_to_2 WHERE seq <= t.seq) x FROM seq_1_to_2 t; END"
	expect_sqlcode -811 'CALL p()'
	expect_count 0
}

test_a_number_does_not_match_text()
{
	local token

	start_with "CREATE TABLE a SELECT 'hush' AS token UNION SELECT '1hush'" 'max_sessions = 1'
	publish find 'SELECT token FROM a WHERE token = :token'
	publish drop 'DELETE FROM a WHERE token = :token'
	publish sloppy 'SELECT token + 0 AS n FROM a'
	publish next 'SELECT :n + 1 AS n'
	for token in 0 1 false 0.0; do
		for name in find drop; do
			call $name "{\"token\":$token}"
			expect_reply 500 'SQLCODE=-420.*is used as one Error'
		done
	done
	expect_count 2
	call find '{"token":"hush"}'
	expect_rows '[{"token":"hush"}]'
	call sloppy
	call next '{"n":1}'
	expect_rows '[{"n":2}]'
}

test_a_script_has_the_server_s_comments()
{
	start_with 'CREATE TABLE a SELECT seq AS n FROM seq_1_to_3'
	tidegate query 'DELETE FROM a WHERE 0 # old; DELETE FROM a' > /dev/null
	tidegate query "DELETE FROM a WHERE 'a' = '\\'; DELETE FROM a; '" > /dev/null
	tidegate query 'UPDATE a SET n = 5--1 WHERE n = 3' > /dev/null
	tidegate query 'DELETE FROM a /*! WHERE n = 1 */' > /dev/null
	expect_eq rows "$(mariadb_sql 'SELECT group_concat(n) FROM a')" 2,6
}

start_mariadb
run_cases 2
