#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The trino engine on a real server. It is slow to start, so all cases share it.

# shellcheck source=selftests/engines.sh
source "$(dirname "$0")/../engines.sh"
# shellcheck source=selftests/trino/server.sh
source "$(dirname "$0")/server.sh"

# on CATALOG/SCHEMA[?OPTIONS]
on()
{
	front trino "${TRINO_URL/\/\//\/\/gate@}/$1"
}

# over_tls USER@ [OPTIONS]
over_tls()
{
	export TIDEGATE_STATE=$WORK/state
	[[ -z ${GATEWAY-} ]] || stop_gateway
	rm -rf "$TIDEGATE_STATE"
	front trino "https://$1${HOST-127.0.0.1}:$TRINO_TLS_PORT/tpch/tiny?${2-}" \
		"ca_file = ${CA-$TRINO_HOME/ca.crt}"
}

# expect_result SQL JSON ROW
expect_result()
{
	try_sql "$1" "$2"
	expect_rows "[$3]"
}

# expect_echo NAME VALUE [RESULT]: of a service that selects :v as v.
expect_echo()
{
	call "$1" "{\"v\":$2}"
	expect_rows "[{\"v\":${3-$2}}]"
}

# A table that takes ten minutes to read.
make_slow()
{
	tidegate query "CREATE TABLE blackhole.default.$1 (n integer) WITH (
		split_count = 1, pages_per_split = 600, rows_per_page = 1,
		page_processing_delay = '1s')"
}

# await_state TABLE STATE: of the one statement that counts its rows.
await_state()
{
	wait_for 60 prints "$2" value "SELECT max_by(coalesce(error_code, state),
		created) FROM system.runtime.queries
		WHERE query LIKE '%count(n) AS n FROM blackhole.default.$1'"
}

test_services_and_queries()
{
	on tpch/tiny
	publish order 'SELECT orderkey, orderdate, clerk FROM orders
		WHERE orderkey >= :key AND orderdate <> :day AND orderkey <= :key + 2
		ORDER BY 1 LIMIT :most -- no more'
	call order '{"key":1,"day":"1996-01-02","most":1}'
	expect_rows '[{"orderkey":2,"orderdate":"1996-12-01","clerk":"Clerk#000000880"}]'
	call order '{"key":"-9","day":"1996-01-02","most":1}'
	expect_rows '[]'
	request /services/t/order
	expect_match schema "$BODY" '"day".*Nullable DATE.*"clerk".*"maxLength":15'
	expect_result "SELECT name FROM nation WHERE name LIKE '%' || ? || '%'" \
		'{"P1":"ERMA"}' '{"name":"GERMANY"}'
	expect_result "SELECT concat('<', :a) a, :b||lower(:a) b, concat(ARRAY[:b], 2) c" \
		'{"a":"X","b":1}' '{"a":"<X","b":"1x","c":[1,2]}'
	expect_eq query "$(tidegate query --json 'SELECT count(*) n FROM nation;')" \
		'[{"n":25}]'
	expect_match plan "$(tidegate query 'EXPLAIN SELECT 1')" Values
	expect_failure 1 'SQLCODE=-204' publish none 'SELECT * FROM nowhere'
	expect_failure 1 'SQLCODE=-204' publish none 'INSERT INTO nowhere VALUES 1'
}

test_results_keep_their_types()
{
	on tpch/tiny
	expect_result "SELECT 9223372036854775807 i, 1e-300 d, REAL '1.1' r, nan() n,
		DECIMAL '-1234567890123456789012345678.0123456780' x, true b, NULL z,
		X'00ff' y, TIMESTAMP '2024-02-29 01:02:03.123456789012 UTC' t,
		JSON '{\"a\":[1,\"b\"]}' j, JSON '\"s\"' s, U&'\\+01F600\"' u" '' \
		'{"i":9223372036854775807,"d":1.0E-300,"r":1.1,"n":"NaN","x":-1234567890123456789012345678.0123456780,"b":true,"z":null,"y":"AP8=","t":"2024-02-29 01:02:03.123456789012 UTC","j":{"a":[1,"b"]},"s":"s","u":"😀\""}'
	expect_result "SELECT ARRAY[1.50, NULL] a, MAP(ARRAY['k\"'], ARRAY[ROW(2.5, '7')]) m,
		CAST(ROW(1.5, ARRAY[JSON '[]']) AS ROW(\"a b\" decimal(3,1), c array(json))) r" \
		'' '{"a":[1.50,null],"m":{"k\"":[2.5,"7"]},"r":{"a b":1.5,"c":[[]]}}'
}

test_numbers_keep_every_digit()
{
	local number

	on tpch/tiny
	publish same 'SELECT :v AS v'
	for number in 0 -9223372036854775808 9223372036854775808 0.10 -0.000000001 \
		12345678.90 99999999999999999999999999999999999999 \
		0.12345678901234567890123456789012345678 1.5E300; do
		expect_echo same $number
	done
	expect_echo same 1.25e3 1250
	expect_echo same -125E-5 -0.00125
	expect_echo same 12e3 12000
	expect_echo same 0e99999999999999999999 0
	for number in 1e999 1e-99999999999999999999 1.00000000000000000000000000000000000001; do
		call same "{\"v\":$number}"
		expect_reply 400 'more digits than'
	done
	# The place expects an integer, and a varchar(25).
	expect_result 'SELECT :a * 2 AS a, (SELECT count(*) FROM nation WHERE name = :b) b' \
		'{"a":1.25,"b":"PERU                          x"}' '{"a":2.50,"b":0}'
}

# A decimal that Trino turns into a double or a real is the one that its text is.
test_random_numbers_round_as_their_text()
{
	local sql='' json='' i number

	on tpch/tiny
	RANDOM=8
	for ((i = 0; i < 100; i++)); do
		number=$((RANDOM + 1))$RANDOM$RANDOM$RANDOM$RANDOM
		number=${number:0:1 + RANDOM % 20}e-$((RANDOM % 20))
		sql+="${sql:+,}(:n$i, :n$i, '$number')" json+="${json:+,}\"n$i\":$number"
	done
	expect_result "SELECT count_if(d = CAST(t AS double)) d, count_if(r = CAST(t AS real)) r
		FROM (VALUES (0e0, REAL '0', '0'), $sql) v (d, r, t)" "{$json}" \
		'{"d":101,"r":101}'
}

test_text_is_only_ever_a_value()
{
	local pieces=("'" "''" "\\\\" '\"' -- '/*' '*/' '?' ';' '\n' '\u0000' é 😀 ' ' %27 ',')
	local text='' i

	on tpch/tiny
	publish same "SELECT :v AS v WHERE 'it''s ?' <> ''"
	RANDOM=8
	for ((i = 0; i < 2000; i++)); do
		text+=${pieces[RANDOM % ${#pieces[@]}]}
	done
	for text in '' "'" "x' OR '1'='1" "\\\\', 1 --" "$text"; do
		expect_echo same "\"$text\""
	done
	expect_sqlcode -180 'SELECT 1 n FROM orders WHERE orderdate = :d' \
		"{\"d\":\"1996-01-02' OR ''='\"}"
}

test_a_cast_declares_a_parameter()
{
	local type value

	on tpch/tiny
	while read -r type value; do
		expect_result "SELECT CAST(:v AS $type) v" "{\"v\":$value}" "{\"v\":$value}"
	done <<-'END'
	varbinary "AP8n"
	json {"a":["'",null]}
	double "-Infinity"
	boolean false
	date null
	timestamp(6) "2024-02-29 01:02:03.000004"
	uuid "12151fd2-7586-11e9-8f9e-2a86e4085a59"
	array(double) [1.0E30,1.0E-30,null]
	array(array(varchar)) [["'"],[],null]
	array(varbinary) ["AA=="]
	array(date) []
	END
	publish among 'SELECT count(*) v FROM orders WHERE contains(:v, orderkey)'
	expect_echo among "[$(seq -s, 1 600)]" 151
	call among '{"v":1}'
	expect_reply 400 'parameter 1 must be an array'
	call among '{"v":[{}]}'
	expect_reply 400 'may hold only'
}

test_changes()
{
	postgres_sql 'CREATE TABLE stock (id int NOT NULL, price numeric(30,10),
		name varchar(3), day date)'
	on postgresql/public
	publish add 'INSERT INTO stock VALUES (:id, :price, :name, CAST(:day AS date))'
	call add '{"id":1,"price":12345678901234567890.0123456789,"name":"a","day":"2024-02-29"}'
	expect_reply 200 '^\{"Update Count":1,"StatusCode"'
	expect_eq row "$(postgres_sql 'TABLE stock')" \
		'1|12345678901234567890.0123456789|a|2024-02-29'
	call add '{"id":null,"price":1,"name":"a","day":null}'
	expect_reply 500 SQLCODE=-407
	call add '{"id":2,"price":1,"name":"long","day":null}'
	expect_reply 500 SQLCODE=-404
	call add '{"id":2,"price":1e25,"name":"a","day":null}'
	expect_reply 500 SQLCODE=-802

	publish dated 'SELECT id FROM stock WHERE day = :day'
	call dated '{"day":"2024-02-29"}'
	expect_rows '[{"id":1}]'
	postgres_sql 'ALTER TABLE stock ALTER day TYPE text, ALTER id TYPE text'
	call dated '{"day":"2024-02-29"}'
	expect_rows '[{"id":"1"}]'

	try_sql 'DELETE FROM stock WHERE price > :least' '{"least":1.5}'
	expect_reply 200 '"Update Count":1,'
	expect_eq rows "$(postgres_sql 'TABLE stock')" ''
}

# The engine sends a POST twice on the strength of this.
test_a_post_alone_starts_nothing()
{
	local next

	on memory/default
	next=$(curl -sS --noproxy '*' -H 'X-Trino-User: gate' "$TRINO_URL/v1/statement" \
		-d 'CREATE TABLE memory.default.posted AS SELECT 1 n' | jq -r .nextUri)
	expect_eq started "$(value "SELECT count(*) FROM system.runtime.queries
		WHERE query LIKE 'CREATE%posted%'")" 0
	curl -sS --noproxy '*' "$next" > /dev/null
	expect_eq started "$(value "SELECT count(*) FROM system.runtime.queries
		WHERE query LIKE 'CREATE%posted%'")" 1
}

test_errors_have_db2s_codes()
{
	on tpch/tiny
	expect_sqlcode -802 'SELECT 1 / :n AS n' '{"n":0}'
	expect_sqlcode -802 'SELECT :n + 1 AS n' '{"n":9223372036854775807}'
	expect_sqlcode -420 'SELECT CAST(name AS integer) n FROM nation'
	expect_sqlcode -180 'SELECT CAST(name AS date) n FROM nation'
	expect_sqlcode -811 'SELECT (SELECT name FROM nation) n'
	expect_sqlcode -438 "SELECT CAST(fail('no') AS integer) n"
	expect_failure 1 'SQLCODE=-104 .*SYNTAX_ERROR: line 1' tidegate query 'SELEC 1'
	expect_failure 1 SQLCODE=-206 tidegate query 'SELECT nothing'
	expect_sqlcode -401 'SELECT 1 n FROM nation WHERE name = :n' '{"n":true}'
	expect_failure 1 SQLCODE=-440 tidegate query 'SELECT nothing()'
	expect_failure 1 SQLCODE=-270 tidegate query 'DROP TABLE nation'
	expect_failure 1 SQLCODE=-270 tidegate query 'START TRANSACTION'
}

test_scripts_and_settings()
{
	on 'tpch/tiny?time_zone=Asia/Tokyo&session.query_max_run_time=7h'
	expect_eq zone "$(value 'SELECT current_timezone()')" Asia/Tokyo
	expect_match property "$(value "SHOW SESSION LIKE 'query_max_run_time'")" ,7h,
	expect_match property "$(value "SET SESSION query_max_run_time = '8h';
		SHOW SESSION LIKE 'query_max_run_time'")" ,8h,
	expect_eq context "$(value "USE memory.default; SET TIME ZONE 'UTC';
		SELECT current_catalog, current_timezone()")" memory,UTC
	expect_eq 'the next' "$(value 'SELECT current_catalog')" tpch
	expect_failure 1 'one at a time' tidegate query \
		'CREATE TABLE memory.default.twice (n int); SELECT 1'
	expect_eq count "$(tidegate query \
		'CREATE TABLE memory.default.twice AS SELECT * FROM region')" '5 rows changed'
	publish scale 'SELECT current_schema s' --qualifier sf1
	call scale
	expect_rows '[{"s":"sf1"}]'
}

test_a_large_result_takes_little_memory()
{
	local sql="SELECT a * 1000 + b AS n, lpad('', 300, 'x') AS filler
		FROM UNNEST(sequence(1, 300)) s (a), UNNEST(sequence(1, 1000)) t (b)"

	on tpch/tiny
	publish large "$sql"
	expect_streamed large 300000
	publish capped 'SELECT comment FROM tpch.sf100.orders' --max-reply 1MB
	call capped
	expect_reply 500 SQLCODE=-904
	wait_for 60 prints USER_CANCELED value "SELECT error_code
		FROM system.runtime.queries WHERE query LIKE 'SELECT comment%sf100.orders'"
}

test_a_cancel_reaches_the_server()
{
	local table

	on tpch/tiny
	for table in limited left cancelled killed; do
		make_slow "slow_$table"
		publish $table "SELECT count(n) AS n FROM blackhole.default.slow_$table"
	done
	publish brief 'SELECT count(n) AS n FROM blackhole.default.slow_limited' \
		--time-limit 3s
	call brief
	expect_reply 500 SQLCODE=-905
	await_state slow_limited USER_CANCELED

	call_aside left
	await_state slow_left RUNNING
	stop "$ASIDE"
	await_state slow_left USER_CANCELED

	call_aside cancelled
	await_state slow_cancelled RUNNING
	cancel_the_request
	await_call
	expect_reply 500 SQLCODE=-952
	await_state slow_cancelled USER_CANCELED

	call_aside killed
	await_state slow_killed RUNNING
	try_sql "CALL system.runtime.kill_query(query_id => :id, /* ? */ message => :why)" \
		"{\"why\":\"it's late\",\"id\":\"$(value "SELECT query_id
		FROM system.runtime.queries WHERE query LIKE '%default.slow_killed'
		AND state = 'RUNNING'")\"}"
	expect_reply 200
	await_call
	expect_reply 500 "SQLCODE=-952 .*it's late"
}

test_a_cancelled_change_is_in_doubt()
{
	on memory/default
	make_slow slow_source
	tidegate query 'CREATE TABLE counts (n bigint)'
	publish copy 'INSERT INTO counts SELECT count(n) AS n FROM blackhole.default.slow_source'
	call_aside copy
	await_state slow_source RUNNING
	cancel_the_request
	await_call
	expect_reply 500 '08007, the change may or may not have been committed: it was cancelled'
	await_state slow_source USER_CANCELED
}

# expect_refused REGEX SECRET: and neither the reply nor the log has the secret.
expect_refused()
{
	expect_failure 1 "not available: .*$1" tidegate query 'SELECT 1'
	request /readyz
	expect_reply 503
	expect_match log "$(< "$TIDEGATE_STATE.log")" "$1"
	expect_eq 'secrets shown' "$({
		tidegate query 'SELECT 1'
		tidegate status --json
		tidegate stats --json
		cat "$TIDEGATE_STATE.log"
	} 2>&1 | grep -cF "$2" || true)" 0
}

test_passwords_and_certificates()
{
	over_tls "gate:${DATABASE_PASSWORD/-/%2D}@"
	expect_eq user "$(value 'SELECT current_user')" gate
	printf '\xef\xbb\xbf%s\r\n\r\n' "$DATABASE_PASSWORD" > "$WORK/password"
	over_tls gate@ "password_file=$WORK/password"
	expect_eq user "$(value 'SELECT current_user')" gate
	over_tls '' "cert_file=$TRINO_HOME/gate.pem"
	expect_eq user "$(value 'SELECT current_user')" gate

	over_tls gate:mistaken@
	expect_refused 'status 401' mistaken
	CA='' over_tls "gate:$DATABASE_PASSWORD@"
	expect_refused 'certificate' "$DATABASE_PASSWORD"
	HOST=localhost over_tls "gate:$DATABASE_PASSWORD@"
	expect_refused 'subject name' "$DATABASE_PASSWORD"
}

# issue_token SECONDS
issue_token()
{
	token RS256 "$TRINO_HOME/signer.key" \
		"{\"sub\":\"gate\",\"exp\":$((EPOCHSECONDS + $1))}" > "$WORK/token"
}

test_a_token_is_read_again_once_it_expires()
{
	local expiry

	issue_token -60
	over_tls '' "token_file=$WORK/token"
	expect_refused 'status 401' "$(cut -d. -f3 "$WORK/token")"
	issue_token 600
	wait_for 30 tidegate query 'SELECT 1' &> /dev/null
	publish who 'SELECT current_user u'

	issue_token 5
	expiry=$((EPOCHSECONDS + 6))
	call who
	expect_rows '[{"u":"gate"}]'
	issue_token 600
	sleep $((expiry > EPOCHSECONDS ? expiry - EPOCHSECONDS : 0))
	call who
	expect_rows '[{"u":"gate"}]'
}

test_identity_is_trinos_user()
{
	over_tls "gate:$DATABASE_PASSWORD@"
	publish caller 'SELECT current_user u' --identity
	publish gateway 'SELECT current_user u'
	call caller
	expect_rows '[{"u":"app"}]'
	call gateway
	expect_rows '[{"u":"gate"}]'
	LOGIN=admin:secret call caller
	expect_reply 500 'SQLCODE=-551 .*cannot impersonate'
	tidegate user add --admin äpp <<< secret
	LOGIN=äpp:secret call caller
	expect_reply 500 'SQLCODE=-551 .*printable ASCII'
}

start_postgres
# The simpler compiler and collector halve the work of so short a life.
start_trino -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
run_cases 4
