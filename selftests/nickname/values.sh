#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What arrives from each kind of source, and what the source is asked to do.
# shellcheck disable=SC2016

# shellcheck source=selftests/nickname/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

test_postgres_types()
{
	local column

	federate "CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN price AS numeric(4,1);
		CREATE TABLE t (b bool, s int2, i int8, r real, f float8, p price,
			n numeric(38,10), u numeric, c char(4), \"a \"\"'b\" text, y bytea, d date,
			tm time, ts timestamp, tz timestamptz, iv interval, id uuid, j jsonb,
			l int[], m mood);
		INSERT INTO t VALUES (true, -32768, -9223372036854775808, 0.1, 0.1::float8 + 0.2,
			-999.9, 9999999999999999999999999999.0000000001, 0.000000005, 'ab',
			'Grüße über 🌊 und mehr', '\\xff00ff00ff00ff00ff00ff00ff00ff', '0001-01-01', '24:00',
			'1969-12-31 23:59:59.999999', '2024-02-29 12:00+05:30', '1 year 2 days 3 us',
			'f0e1d2c3-b4a5-9687-7869-5a4b3c2d1e0f', '{\"a\": [1]}', '{1,NULL}', 'ok');
		INSERT INTO t (n, d, ts) VALUES (10000, 'infinity', '-infinity');
		CREATE TABLE odd (id int, place point); CREATE TABLE twins (a int, \"A\" int);
		CREATE TABLE wide AS SELECT 1e40 AS n"
	nickname t
	expect_eq row "$(tidegate query --json 'FROM t WHERE b')" \
		'[{"b":true,"s":-32768,"i":-9223372036854775808,"r":0.1,"f":0.30000000000000004,"p":-999.9,"n":9999999999999999999999999999.0000000001,"u":0.000000005,"c":"ab","a \"'\''b":"Grüße über 🌊 und mehr","y":"/wD/AP8A/wD/AP8A/wD/","d":"0001-01-01","tm":"24:00:00","ts":"1969-12-31 23:59:59.999999","tz":"2024-02-29 06:30:00+00","iv":"1 year 2 days 00:00:00.000003","id":"f0e1d2c3-b4a5-9687-7869-5a4b3c2d1e0f","j":{"a":[1]},"l":[1,null],"m":"ok"}]'
	gives 'FROM t WHERE b IS NULL' ,,,,,,10000.0000000000,,,,,infinity,,-infinity,,,,,,
	for column in "c = 'ab'" "m = 'ok'" "tz = '2024-02-29 06:30:00'" 'f > 0.3' 'b = true' \
		"id = 'F0E1D2C3-B4A5-9687-7869-5A4B3C2D1E0F'" "d < TIMESTAMP '0001-01-01 00:00:01'" \
		"tz BETWEEN DATE '2024-02-29' AND TIMESTAMP '2024-02-29 06:30:00'" \
		"d > DATE '0001-01-01' - 400 AND d < '2000-01-01'" "\"a \"\"'b\" <> 'it''s \\'"; do
		gives "SELECT count(*) FROM t WHERE $column" 1 'count.*WHERE'
	done

	expect_failure 1 'column place is point' nickname odd
	expect_failure 1 'case alone' nickname twins
	expect_failure 1 'column n has numbers of more than 38' nickname wide
	postgres_sql "INSERT INTO t (p, u) VALUES ('NaN', 1e-10)"
	expect_failure 1 'column p has a value' tidegate query 'SELECT p FROM t'
	expect_failure 1 'column u has a value' tidegate query 'SELECT u FROM t'

	postgres_sql 'ALTER TABLE t ALTER f TYPE int8'
	expect_failure 1 'column f of nickname t has changed' tidegate query 'SELECT f FROM t'
}

test_only_what_is_sure_is_pushed()
{
	federate "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE t (n int, big int8, s text COLLATE \"en-x-icu\", any_case text COLLATE blind);
		INSERT INTO t SELECT n, 9223372036854775807, s, s
			FROM (VALUES (7, 'a'), (6, 'A'), (0, 'B')) v(n, s), generate_series(1, 10)"
	nickname t
	gives "SELECT DISTINCT s FROM t WHERE s < 'B'" A 'FROM public.t$'
	gives "SELECT min(s), max(s) FROM t" A,a 'FROM public.t$'
	gives "SELECT count(*) FROM t WHERE s = 'a'" 10 "count.*\"s\" = \\('a'\\)"
	gives "SELECT count(*) FROM t WHERE any_case = 'a'" 10 'FROM public.t$'
	gives 'SELECT DISTINCT any_case FROM t ORDER BY 1' 'A B a' 'FROM public.t$'
	gives 'SELECT DISTINCT n FROM t WHERE n / 2 > 3 AND n <> 1' 7 'WHERE \("n" <> \(1\)\)$'
	gives 'SELECT count(*) FROM t WHERE n < 6.5' 20 6.5
	gives 'SELECT sum(big), avg(n) FROM t WHERE n > 0' 184467440737095516140,6.5 'sum\('
	gives 'SELECT s, sum(n) FILTER (WHERE n > 6) FROM t GROUP BY s ORDER BY s' 'A, B, a,70' \
		'CASE WHEN.*GROUP BY'
	gives 'SELECT count(*), sum(n) FROM t WHERE n > 7' 0,
	gives 'SELECT count(*) FROM (SELECT n FROM t LIMIT 3)' 3 ' 3 rows'
	gives 'SELECT n FROM t WHERE n % 2 = 0 ORDER BY n LIMIT 1' 0 ' 30 rows'
	gives 'SELECT count(*) FROM main.t' 30
	expect_eq NUL "$(value "SELECT count(*) FROM t WHERE s = 'a' || chr(0)::VARCHAR")" 0
	expect_failure 1 'must be named in FROM' tidegate query "FROM query_table('t')"

	publish some 'SELECT count(*) AS n FROM t WHERE n >= :n AND s <> :s'
	call some '{"n": 6, "s": "a"}'
	expect_rows '[{"n":10}]'
	call some '{"n": 0, "s": "a\u0000"}'
	expect_rows '[{"n":30}]'
	postgres_sql "DELETE FROM t WHERE s = 'B'"
	call some "{\"n\": -0.5, \"s\": \"') OR ('' = '\"}"
	expect_rows '[{"n":20}]'
	call some '{"n": 0, "s": "A"}'
	expect_rows '[{"n":10}]'
}

test_long_lists_are_pushed()
{
	federate "CREATE TABLE t AS SELECT i, i::text AS s, DATE '2000-01-01' + i AS d
		FROM generate_series(1, 2000) i"
	nickname t
	gives "SELECT count(*) FROM t WHERE i IN ($(seq -s, 2 2 3000))" 1000 'count.*WHERE'
	gives "SELECT count(*) FROM t WHERE s NOT IN ($(seq -s, -f "'%g'" 1500))" 500 'count.*WHERE'
	gives "SELECT count(*) FROM t WHERE d IN ($(seq -s, -f "'%g-01-01'" 1500 2100))" 5 'count.*WHERE'
}

test_sqlite()
{
	local FROM=lite sql

	start_columnar '[database lite]' 'engine = sqlite'
	tidegate query --database lite "CREATE TABLE t (i INTEGER, s TEXT COLLATE NOCASE,
			m DECIMAL(9,2), d DATE, ts DATETIME, b BLOB, anything);
		INSERT INTO t VALUES (9223372036854775807, 'a', 19.99, '2024-02-29',
			'2024-02-29T01:02:03.5Z', x'00ff', 1), (1, 'A', 5, NULL, NULL, NULL, 2.5);
		CREATE TABLE mixed (x); INSERT INTO mixed VALUES (1), ('one')" > /dev/null
	nickname t
	gives 'FROM t ORDER BY i' '1,A,5.00,,,,2.5 9223372036854775807,a,19.99,2024-02-29,2024-02-29 01:02:03.5,AP8=,1'
	gives "SELECT i FROM t WHERE s = 'A' AND i < 5" 1 'WHERE.*BINARY.*AND'
	gives 'SELECT DISTINCT s FROM t ORDER BY s' 'A a'
	gives 'SELECT sum(i) FROM t' 9223372036854775808
	gives 'SELECT count(*) FROM t' 2 'count\('
	gives 'SELECT count(*) FROM t a, main.t b WHERE a.i < (SELECT max(i) FROM t)' 2 $'^[^\n]*$'
	table local "SELECT 1 AS i, 'one' AS word"
	gives 'SELECT word, m FROM t JOIN local USING (i)' one,5.00

	expect_failure 1 'column x has values of several types' nickname mixed
	tidegate query --database lite "INSERT INTO t (i, m, d) VALUES ('x', 0.001, '2023-02-29')" > /dev/null
	expect_failure 1 'column i has a value' tidegate query 'SELECT i FROM t'
	expect_failure 1 'column m has a value' tidegate query 'SELECT m FROM t'
	expect_failure 1 'column d has a value' tidegate query 'SELECT d FROM t'
	# To SQLite, any text is greater than any number.
	for sql in 'count(*) FROM t WHERE i > 5' 's FROM t WHERE i <> 1' \
		'count(*) FILTER (WHERE i > 5) FROM t'; do
		expect_failure 1 'column i has a value' tidegate query "SELECT $sql"
	done
}

test_odbc()
{
	local FROM=maria

	start_mariadb
	mariadb_sql "CREATE TABLE t (k INT, big BIGINT UNSIGNED, s VARCHAR(9), m DECIMAL(30,20),
			y YEAR, at DATETIME(6));
		INSERT INTO t SELECT 1, 18446744073709551615, s, -0.12345678901234567890, 2024,
			'2024-02-29 01:02:03.000004' FROM (SELECT 'a' s UNION ALL SELECT 'A' UNION ALL SELECT 'a ') v"
	federate 'CREATE TABLE p AS SELECT 1 AS k, 5 AS w' \
		'[database maria]' 'engine = odbc' "url = $MARIADB_URL"
	nickname t
	FROM=pg nickname p
	gives "FROM t WHERE s = 'A'" \
		'1,18446744073709551615,A,-0.12345678901234567890,2024,2024-02-29 01:02:03.000004' 'FROM t$'
	gives 'SELECT count(DISTINCT s) FROM t' 3
	gives 'SELECT count(*) FROM t WHERE y = 24' 0
	gives 'SELECT k, sum(big) FROM t WHERE k > 0 GROUP BY k' 1,55340232221128654845 'sum.*WHERE.*GROUP BY'
	gives 'SELECT sum(w) FROM t JOIN p ON t.k = p.k' 15

	stop_mariadb
	expect_failure 1 'source maria' tidegate query 'FROM t'
}

test_odbc_of_another_make()
{
	source_with "CREATE TABLE t AS SELECT i % 2 AS k, 9223372036854775807 AS big,
		i / 4.0::numeric(9,2) AS m, chr(64 + i) COLLATE \"en-x-icu\" AS s FROM generate_series(1, 40) i"
	start_columnar '[database pg]' 'engine = odbc' "url = $(postgres_odbc_url)"
	nickname t
	gives 'SELECT sum(big), count(*) FROM t WHERE k = 1' 184467440737095516140,20 'sum.*WHERE'
	gives "SELECT count(*), max(m) FROM t WHERE s < 'a'" 32,8.000000 'FROM t$'
	gives 'SELECT count(*) FROM (FROM t LIMIT 3)' 3 ' 3 rows'
}

test_commands()
{
	federate 'CREATE TABLE t (i int)' "${POOL[@]}"
	nickname t
	table local 'SELECT 1 AS i'
	expect_failure 1 'exists; --replace' nickname t
	nickname t --replace --pool hot --max-age 1m
	expect_eq list "$(tidegate nickname list --json)" \
		'[{"name":"t","source":"pg","table":"public.t","rows":0,"read_by":"coordinator","pool":"hot","max_age":"60s"}]'
	expect_failure 1 'local is a table' nickname local
	expect_failure 1 't is a nickname' tidegate load t "$WORK/local.parquet" --append
	expect_failure 1 '"gone" does not exist' nickname gone
	expect_failure 1 'no \[buffer_pool cold\]' nickname t --replace --pool cold --max-age 1
	expect_failure 2 'go together' nickname t --pool hot
	FROM=none expect_failure 1 'no \[database none\]' nickname u
	FROM=main expect_failure 1 'a source must be' nickname u

	stop_gateway
	run_gateway
	gives 'SELECT count(*) FROM t' 0
	expect_failure 1 'no nickname local' tidegate nickname drop local
	tidegate nickname drop t
	expect_failure 1 'does not exist' tidegate query 'FROM t'
}

# No answer may depend on these.
start_postgres "timezone = 'America/Los_Angeles'" "datestyle = 'German, DMY'"
run_cases 2
