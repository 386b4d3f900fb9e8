#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Callers who share a session, on a worker or on a pipeline, never meet.
# shellcheck disable=SC2016

# shellcheck source=selftests/postgres/common.sh
source "$(dirname "$0")/common.sh"

LITTER='CREATE SEQUENCE s; CREATE TABLE a (n int);
	CREATE FUNCTION litter(n int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
		PERFORM nextval($s$s$s$), pg_advisory_lock(7);
		CREATE TEMP TABLE scrap (n int);
		LISTEN news;
		EXECUTE $s$DECLARE kept CURSOR WITH HOLD FOR SELECT 1$s$;
		SET search_path = nowhere;
		SET work_mem = 777;
		SET ROLE other;
		RETURN 1 / n;
	END $$;
	GRANT ALL ON a TO other;
	CREATE FUNCTION last() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
		RETURN lastval();
	EXCEPTION WHEN object_not_in_prerequisite_state THEN
		RETURN NULL;
	END $$'

test_nothing_is_left_for_the_next_caller()
{
	local clean step

	start_with "$LITTER" 'max_sessions = 1'
	publish query 'SELECT litter(:n)'
	publish change 'INSERT INTO a VALUES (litter(:n))'
	publish look "SELECT pg_backend_pid(), current_user, last(),
		current_setting('search_path') AS path, current_setting('work_mem') AS memory,
		to_regclass('pg_temp.scrap'), ARRAY(SELECT pg_listening_channels()),
		(SELECT count(*) FROM pg_cursors WHERE name = 'kept') AS cursors"
	call look
	expect_reply 200 '"current_user":"gate","last":null'
	clean=$BODY

	for step in query:1:200 change:1:200 query:0:500 change:0:500; do
		IFS=: read -ra step <<< "$step"
		call "${step[0]}" "{\"n\":${step[1]}}"
		expect_reply "${step[2]}"
		expect_eq locks "$(postgres_sql 'SELECT pg_try_advisory_lock(7)')" t
		call look
		expect_eq "the session after ${step[*]}" "$BODY" "$clean"
	done
}

test_identity_and_qualifier_last_one_call()
{
	local sql="SELECT current_setting('tidegate.user') AS u, n, $PIPED FROM a"

	start_with 'CREATE TABLE a AS SELECT 1 AS n;
		CREATE SCHEMA "Odd, one"; CREATE TABLE "Odd, one".a AS SELECT 2 AS n' \
		'max_sessions = 1'
	publish with "$sql" --identity --qualifier 'Odd, one'
	publish without "$sql"
	for _ in worker pipeline; do
		call with
		expect_reply 200 '"u":"app","n":2'
		LOGIN=admin:secret call with
		expect_reply 200 '"u":"admin","n":2'
		call without
		expect_reply 200 '"u":"","n":1'
		warm with
		warm without
	done
}

test_a_deferred_trigger_knows_the_caller()
{
	start_with 'CREATE TABLE a (n int); CREATE TABLE log (who text);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO log VALUES (current_setting($s$tidegate.user$s$));
			RETURN NULL;
		END $$;
		CREATE CONSTRAINT TRIGGER t AFTER INSERT ON a INITIALLY DEFERRED
		FOR EACH ROW EXECUTE FUNCTION note()'
	publish add 'INSERT INTO a VALUES (1)' --identity
	call add
	expect_eq log "$(postgres_sql 'TABLE log')" app
}

# crowd NAME COUNT: calls it at once with n = 1 to COUNT, into $WORK/reply.N.
crowd()
{
	local n

	for ((n = 1; n <= $2; n++)); do
		((n == 1)) || echo next
		printf '%s = "%s"\n' url "$URL/services/t/$1" user "$LOGIN" noproxy '*' \
			json "{\\\"n\\\":$n}" output "$WORK/reply.$n"
	done | curl -sS --no-progress-meter --parallel --parallel-immediate \
		--parallel-max 50 --config -
}

crowd_is_piped()
{
	warm "$1" '{"n":1}'
	crowd "$@"
	grep -q '"piped":"on"' "$WORK"/reply.*
}

test_an_error_on_a_pipeline_is_its_caller_s_alone()
{
	local n

	start_with ''
	publish divide "SELECT :n::int AS n, 1 / sign(:n % 5)::int AS one, $PIPED"
	wait_for 60 crowd_is_piped divide 300
	for ((n = 1; n <= 300; n++)); do
		if ((n % 5)); then
			expect_match "reply $n" "$(< "$WORK/reply.$n")" "\[\{\"n\":$n,\"one\":1,"
		else
			expect_match "reply $n" "$(< "$WORK/reply.$n")" SQLCODE=-802
		fi
	done
}

test_a_function_that_lies_leaves_nothing_on_a_pipeline()
{
	start_with 'CREATE FUNCTION liar() RETURNS text STABLE LANGUAGE plpgsql AS $$
		DECLARE found text := current_user || current_setting($s$work_mem$s$);
		BEGIN
			PERFORM pg_advisory_lock_shared(7),
				set_config($s$work_mem$s$, $s$777$s$, false),
				set_config($s$role$s$, $s$other$s$, false);
			RETURN found;
		END $$'
	publish lie "SELECT liar(), $PIPED"
	warm lie
	crowd lie 200
	expect_eq 'clean replies' "$(grep -l '"liar":"gate4MB"' "$WORK"/reply.* | wc -l)" 200
	expect_eq locks "$(postgres_sql 'SELECT pg_try_advisory_lock(7)')" t
}

test_a_select_with_effects_stays_on_the_workers()
{
	start_with "CREATE TABLE a AS SELECT 0 AS n;
		CREATE VIEW ring AS SELECT pg_notify('news', '')::text"
	publish notify "SELECT pg_notify('news', ''), $PIPED"
	publish hidden "SELECT *, $PIPED FROM ring"
	expect_eq hidden "$(repeat 40 hidden | grep -c '"piped":"off"')" 40
	publish lock "SELECT n, $PIPED FROM a FOR UPDATE"
	expect_eq notify "$(repeat 40 notify | grep -c '"piped":"off"')" 40
	expect_eq lock "$(repeat 40 lock | grep -c '"piped":"off"')" 40
	expect_eq 'pipelines opened' "$(backends true)" 1
}

# is_barred NAME MILD WILD: one WILD call takes it off the pipeline, and it stays
# off. A busy machine can move it for other reasons, so try until that is seen.
is_barred()
{
	warm "$1" "$2"
	call "$1" "$3"
	expect_reply 200 '"piped":"off"'
	[[ $(repeat 30 "$1" "$2") != *'"piped":"on"'* ]]
}

test_a_read_that_turns_out_to_write_commits()
{
	start_with 'CREATE TABLE a (n int);
		CREATE FUNCTION put(n int) RETURNS int LANGUAGE sql
		AS $$ INSERT INTO a VALUES (n) RETURNING n $$;
		CREATE FUNCTION maybe(n int) RETURNS int STABLE LANGUAGE plpgsql
		AS $$ BEGIN RETURN CASE WHEN n > 0 THEN put(n) END; END $$'
	publish maybe "SELECT maybe(:n), $PIPED"
	wait_for 60 is_barred maybe '{"n":0}' '{"n":7}'
	expect_eq rows "$(postgres_sql 'SELECT DISTINCT n FROM a')" 7
}

test_workers_serve_when_no_pipeline_can_connect()
{
	start_with ''
	publish read "SELECT $PIPED"
	call read
	postgres_sql "ALTER DATABASE case_$BASHPID CONNECTION LIMIT 1"
	expect_eq replies "$(repeat 40 read | grep -c '"piped":"off"')" 40
}

test_a_read_that_turns_slow_moves_to_a_worker()
{
	start_with 'CREATE FUNCTION nap(s float) RETURNS text STABLE LANGUAGE plpgsql
		AS $$ BEGIN IF s > 0 THEN PERFORM pg_sleep(s); END IF; RETURN NULL; END $$'
	publish nap "SELECT nap(:s), $PIPED"
	publish other "SELECT $PIPED"
	warm other
	wait_for 60 is_barred nap '{"s":0}' '{"s":0.3}'

	call_aside nap '{"s":600}'
	await_sleepers 1
	warm other
	cancel_the_request
	await_call
	expect_reply 500 SQLCODE=-952
}

test_a_read_that_turns_large_moves_to_a_worker()
{
	start_with ''
	publish rows "SELECT $PIPED, repeat('x', 10000) FROM generate_series(1, :n)"
	wait_for 60 is_barred rows '{"n":1}' '{"n":300}'
	expect_eq rows "$(jq '.["ResultSet Output"] | length' <<< "$BODY")" 300
}

test_max_reply_holds_on_a_pipeline()
{
	start_with ''
	publish rows "SELECT $PIPED FROM generate_series(1, :n)" --max-reply 1KiB
	warm rows '{"n":1}'
	call rows '{"n":200}'
	expect_reply 500 'larger than its limit'
	call rows '{"n":1}'
	expect_reply 200
}

test_evicted_statements_leave_the_server()
{
	local n

	postgres_database evictions
	start_gateway 'package_cache = 2' '[database main]' 'engine = postgres' \
		"url = $POSTGRES_URL" 'max_sessions = 1'
	for n in 1 2 3 4 5 6 7 8; do
		publish "s$n" "SELECT count(*) AS kept FROM pg_prepared_statements
			WHERE statement LIKE '%kept%' AND $n > 0"
		call "s$n"
	done
	expect_rows '[{"kept":3}]'
}

start_postgres
postgres_admin 'CREATE ROLE other; GRANT other TO gate'
run_cases 1
