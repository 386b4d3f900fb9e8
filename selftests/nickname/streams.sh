#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Reading PostgreSQL in parallel: snapshots, caps, cancels, failures and pools.
# shellcheck disable=SC2016

# shellcheck source=selftests/nickname/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

# It sends most of its rows, and then waits for as long as brake has a row.
STALLING="CREATE TABLE brake (); CREATE VIEW slow AS SELECT id FROM accounts
	WHERE CASE WHEN id = 29000 AND EXISTS (TABLE brake) THEN pg_sleep(600) IS NULL ELSE true END"
# The same for a table that splits, in its first range and in its last.
STALLING_TABLE="CREATE TABLE brake (); CREATE TYPE pace AS ENUM ('go', 'wait');
	CREATE FUNCTION linger(pace) RETURNS text RETURN
		CASE WHEN \$1 = 'wait' AND EXISTS (TABLE brake) THEN pg_sleep(600)::text ELSE '' END;
	CREATE CAST (pace AS text) WITH FUNCTION linger;
	CREATE TABLE slow AS SELECT i AS id, CASE WHEN i IN (5000, 29000) THEN 'wait' ELSE 'go' END::pace
		FROM generate_series(1, 30000) i"
ASLEEP="wait_event = 'PgSleep'"

# run_behind SQL: as $QUERY, with its output in $WORK/out.
run_behind()
{
	tidegate query --csv "$1" > "$WORK/out" 2>&1 &
	QUERY=$!
	defer stop "$QUERY"
}

# confine COMMANDS: each daemon gets a mount namespace in which those have run.
confine()
{
	CONFINEMENT=$1
	# shellcheck disable=SC2317
	tidegated()
	{
		exec unshare --mount bash -ec "$CONFINEMENT"'; exec tidegated "$@"' - "$@"
	}
}

cancel_all()
{
	tidegate request list --json | jq -r '.[].id' | xargs -n1 tidegate request cancel
	wait_for 60 requests_are 0
}

# expect_query_fails REGEX: the one that runs behind.
expect_query_fails()
{
	if wait "$QUERY"; then
		fail "the query gave: $(< "$WORK/out")"
	fi
	expect_match error "$(< "$WORK/out")" "$1"
}

test_one_snapshot()
{
	federate "$ACCOUNTS"
	nickname accounts
	expect_eq counted "$(tidegate nickname list --json | jq '.[0].rows')" 30000
	gives 'SELECT count(DISTINCT id) FROM accounts' 30000 ' [4-8] streams'
	start_transfers
	expect_snapshots
}

# Each range sends one row of totals.
test_a_large_table_has_more_ranges_than_streams()
{
	federate 'CREATE TABLE t WITH (fillfactor = 10) AS
		SELECT i, repeat($$x$$, 500) AS pad FROM generate_series(1, 4999) i' 'max_streams = 2'
	nickname t
	gives 'SELECT count(*), sum(i) FROM t' 4999,12497500 ' 4 rows in 2 streams'
	gives 'SELECT count(DISTINCT i + 0) FROM t' 4999 ' 4999 rows'
}

test_partitions_read_their_own_shares()
{
	source_with "$ACCOUNTS"
	start_partitions 2 "${COLUMNAR[@]}" 'sources = pg' "${SOURCE[@]}"
	start_columnar "partitions =$URLS" 'link_rate = 100kbit' "${SOURCE[@]}"
	nickname accounts
	table branches 'SELECT range AS branch, range % 2 AS side FROM range(10)' --replicated
	table owners 'SELECT range AS id, range % 3 AS kind FROM range(30000)'
	gives 'SELECT side, sum(balance) FROM accounts a JOIN branches b ON a.branch = b.branch
		GROUP BY side ORDER BY side' '0,1500000 1,1500000' 'on 2 partitions.*GROUP BY'
	gives 'SELECT count(*) FROM accounts a LEFT JOIN owners o ON a.id = o.id WHERE kind IS NULL' 1
	gives 'SELECT count(*) FROM accounts a JOIN accounts b ON a.id = b.id + 1' 29999
	expect_match shares "$(plan 'SELECT id FROM accounts')" \
		'partition 0: 1.... rows.*partition 1: 1.... rows'
	start_transfers
	expect_snapshots
}

test_a_partition_reads_only_its_sources()
{
	source_with "$ACCOUNTS"
	start_partitions 1 "${COLUMNAR[@]}" "${SOURCE[@]}"
	call partition '{"request": {"protocol": 1, "op": "fetch", "sql": "FROM v",
		"shares": [{"source": "pg", "view": "v", "columns": [["a", "INTEGER"]]}]}}'
	expect_reply 500 "not among this partition's sources"

	start_columnar "partitions =$URLS" "${SOURCE[@]}"
	nickname accounts
	table owners 'SELECT range AS id FROM range(10)'
	expect_match list "$(tidegate nickname list --json)" '"read_by":"coordinator"'
	gives 'SELECT count(*) FROM accounts a JOIN owners o ON a.id = o.id' 9
}

test_what_cannot_split_has_one_reader()
{
	federate "$ACCOUNTS; CREATE VIEW v AS TABLE accounts; CREATE MATERIALIZED VIEW m AS TABLE accounts;
		CREATE TABLE parent AS TABLE accounts; CREATE TABLE child () INHERITS (parent);
		INSERT INTO child VALUES (0, 0, 0)"
	nickname v
	nickname m
	nickname parent
	gives 'SELECT count(*) FROM v' 30000 ' 1 stream'
	gives 'SELECT count(*) FROM m' 30000 ' 1 stream'
	gives 'SELECT count(*) FROM parent' 30001 ' 1 stream'
}

test_the_leader_reads_for_those_that_cannot()
{
	federate "$ACCOUNTS"
	nickname accounts
	postgres_admin "ALTER DATABASE ${POSTGRES_URL##*/} CONNECTION LIMIT 1"
	expect_eq rows "$(value 'SELECT count(DISTINCT id) FROM accounts')" 30000
	request /readyz
	expect_reply 200
}

# A snapshot from before the TRUNCATE commits would show an empty table.
test_a_truncate_is_seen_whole()
{
	federate "$ACCOUNTS"
	nickname accounts
	postgres_sql "BEGIN; TRUNCATE accounts; INSERT INTO accounts VALUES (1, 1, 1);
		DO \$\$ BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted
			AND relation = 'accounts'::regclass) LOOP PERFORM pg_sleep(0.02); END LOOP; END \$\$;
		COMMIT" &
	wait_for 60 sleepers_are 1
	expect_eq rows "$(value 'SELECT count(*) FROM accounts')" 1
	wait $!
}

# sleepers_are COUNT: of any client.
sleepers_are()
{
	[[ $(postgres_sql "SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND $ASLEEP") == "$1" ]]
}

test_streams_are_capped_and_cancelled()
{
	federate "$ACCOUNTS; $STALLING" 'max_streams = 2'
	nickname accounts
	nickname slow
	gives 'SELECT count(*) FROM accounts' 30000 ' 2 streams'

	postgres_sql 'INSERT INTO brake DEFAULT VALUES'
	run_behind 'FROM slow'
	wait_for 60 sessions_are 1 "$ASLEEP"
	gives 'SELECT count(*) FROM accounts' 30000 ' 1 stream'
	run_behind 'FROM slow'
	run_behind 'FROM slow'
	wait_for 60 requests_are 3
	wait_for 60 sessions_are 2 "$ASLEEP"
	sessions_are 2 true

	cancel_all
	wait_for 60 sessions_are 0 "state <> 'idle'"
	gives 'SELECT count(*) FROM accounts' 30000 ' 2 streams'
}

test_a_cancel_passes_through_partitions()
{
	source_with "$STALLING_TABLE"
	start_partitions 2 "${COLUMNAR[@]}" 'sources = pg' "${SOURCE[@]}"
	start_columnar "partitions =$URLS" "${SOURCE[@]}"
	nickname slow
	gives 'SELECT count(pace) FROM slow' 30000 'on 2 partitions'
	postgres_sql 'INSERT INTO brake DEFAULT VALUES'
	run_behind 'FROM slow'
	wait_for 60 sleepers_are 2
	cancel_all
	wait_for 60 sessions_are 0 "state <> 'idle'"
}

test_a_cancel_reaches_odbc_and_sqlite()
{
	source_with "$ACCOUNTS; $STALLING"
	start_columnar '[database pg]' 'engine = odbc' "url = $(postgres_odbc_url)" \
		'[database lite]' 'engine = sqlite'
	tidegate query --database lite 'CREATE TABLE brake (i INTEGER); CREATE VIEW endless AS
		WITH RECURSIVE n(i) AS (SELECT i FROM brake UNION ALL SELECT i FROM n)
		SELECT b.i FROM n, brake b WHERE n.i > b.i' > /dev/null
	nickname slow
	FROM=lite nickname endless
	postgres_sql 'INSERT INTO brake DEFAULT VALUES'
	tidegate query --database lite 'INSERT INTO brake VALUES (1)' > /dev/null
	run_behind 'FROM endless'
	run_behind 'FROM slow'
	wait_for 60 sleepers_are 1
	wait_for 60 requests_are 2
	cancel_all
	wait_for 60 sleepers_are 0
}

test_one_lost_stream_ends_the_others()
{
	federate "$STALLING_TABLE" "${POOL[@]}"
	nickname slow --pool hot --max-age 10m
	postgres_sql 'INSERT INTO brake DEFAULT VALUES'
	run_behind 'SELECT count(*) FROM slow'
	wait_for 60 sleepers_are 2
	postgres_sql "SELECT pg_terminate_backend(max(pid)) FROM pg_stat_activity
		WHERE datname = current_database() AND $ASLEEP" > /dev/null
	expect_query_fails 'source pg'
	wait_for 60 sessions_are 0 "state <> 'idle'"
	expect_eq pool "$(pool used) $(pool entries)" '0 0'
}

test_a_source_that_dies_leaves_nothing()
{
	start_postgres
	federate "$ACCOUNTS; $STALLING" "${POOL[@]}"
	nickname slow --pool hot --max-age 10m
	postgres_sql 'INSERT INTO brake DEFAULT VALUES'
	run_behind 'SELECT count(*) FROM slow'
	wait_for 60 sessions_are 1 "$ASLEEP"
	postgres_ctl stop -m immediate
	expect_query_fails 'source pg'
	expect_eq pool "$(pool used) $(pool entries)" '0 0'

	postgres_ctl start
	postgres_sql 'DELETE FROM brake'
	wait_for 60 counter_is .databases.pg.up true
	gives 'SELECT count(*) FROM slow' 30000 cached
}

is_counted_as()
{
	[[ $(value "SELECT count(*) FROM $1") == "$2" ]]
}

test_nicknames_in_a_pool()
{
	federate "$ACCOUNTS; CREATE VIEW brief AS TABLE accounts; CREATE VIEW live AS TABLE accounts;
		CREATE TABLE big AS SELECT i, repeat('x', 200) AS pad FROM generate_series(1, 30000) i" \
		"${POOL[@]}"
	nickname accounts --pool hot --max-age 10m
	nickname brief --pool hot --max-age 500ms
	nickname live
	nickname big --pool hot --max-age 10m
	is_counted_as accounts 30000
	is_counted_as brief 30000
	postgres_sql 'DELETE FROM accounts WHERE id > 20000'
	is_counted_as live 20000
	wait_for 60 is_counted_as brief 20000
	gives 'SELECT max(id) FROM accounts WHERE branch = 3' 29993 cached

	gives 'SELECT sum(length(pad)) FROM big' 6000000 streams
	expect_between bypassed "$(pool bypassed)" 2 2
	for limit in 9000 9001 9002 9003; do
		expect_eq part "$(value "SELECT count(pad || '') FROM big WHERE i <= $limit")" "$limit"
	done
	expect_between evictions "$(pool evictions)" 1 9
	gives 'SELECT count(*) FROM accounts' 30000 cached

	write_config "${COLUMNAR[@]}" 'partitions = 4' "${SOURCE[@]}"
	tidegate reload
	gives 'SELECT count(*) FROM accounts' 20000 streams
}

test_a_nickname_outgrows_its_pool()
{
	local rows="SELECT i, repeat('x', 200) AS pad FROM generate_series"

	federate "CREATE TABLE t AS $rows(1, 10) i" "${POOL[@]}"
	nickname t --pool hot --max-age 10m
	publish one 'SELECT length(pad) AS n FROM t WHERE i = :i'
	postgres_sql "INSERT INTO t $rows(11, 30000) i"
	call one '{"i": 20}'
	expect_eq 'too large' "$(pool bypassed)" 1
	call one '{"i": 20}'
	call one '{"i": 20}'
	expect_rows '[{"n":200}]'
	expect_eq 'a part is kept' "$(pool bypassed) $(pool hits)" '1 1'
}

test_a_fetch_leaves_room_on_the_disk()
{
	confine "mount -t tmpfs -o size=8M none $WORK/small"
	source_with "CREATE TABLE t (i int, pad text)"
	mkdir "$WORK/small"
	start_columnar "path = $WORK/small" "${SOURCE[@]}"
	nickname t
	postgres_sql "INSERT INTO t SELECT i, repeat('x', 200) FROM generate_series(1, 30000) i"
	expect_failure 1 'SQLSTATE=57011.*half of the free space' \
		tidegate query 'SELECT max(pad) FROM t'
	for _ in 1 2 3; do
		expect_eq part "$(value "SELECT count(pad || '') FROM t WHERE i <= 10000")" 10000
	done
}

test_duckdb_leaves_the_pools_their_memory()
{
	confine "mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory
		echo $((512 << 20)) | tee /sys/fs/cgroup/memory{.max,/memory.limit_in_bytes} > /dev/null"
	start_columnar '[buffer_pool hot]' 'size = 192MiB'
	expect_match limit "$(value "SELECT current_setting('memory_limit')")" '^25[56]\..* MiB'
}

test_remote_tables_in_a_pool()
{
	local sum='SELECT sum(x) AS s FROM f'

	start_partitions 2 "${COLUMNAR[@]}"
	start_columnar "partitions =$URLS" "${POOL[@]}"
	table f 'SELECT range AS id, 1 AS x FROM range(1000)' --pool hot
	table g 'SELECT range AS id, 1 AS y FROM range(1000)'
	expect_eq first "$(value "$sum") $(pool hits)" '1000 0'
	expect_eq again "$(value "$sum") $(pool hits) $(pool hit_ratio)" '1000 2 0.5'
	expect_match plan "$(plan "$sum")" 'step 1: cached'
	publish some "$sum WHERE id < :id"
	call some '{"id": 10}'
	call some '{"id": 20}'
	expect_rows '[{"s":20}]'

	agrees 'SELECT sum(x * y) FROM f JOIN g ON f.id = g.id' co-located
	table g 'SELECT range AS id, 3 AS y FROM range(1000)'
	agrees 'SELECT sum(x * y) FROM f JOIN g ON f.id = g.id'
	tidegate load f "$WORK/f.parquet" --append
	expect_eq appended "$(value "$sum")" 2000
	table f 'SELECT range AS id, 5 AS x FROM range(1000)' --pool hot
	expect_eq replaced "$(value "$sum")" 5000
}

start_postgres
run_cases 2
