#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Partitions in other daemons.

# shellcheck source=selftests/columnar/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

CA_FILE=()
SHUFFLE='SELECT a.k, sum(b.m) FROM f a JOIN f b ON a.big = b.big GROUP BY ALL ORDER BY ALL'

# start_cluster [LINE]...: two partitions with those LINEs, and their coordinator.
start_cluster()
{
	start_partitions 2 "${COLUMNAR[@]}" "$@"
	start_columnar "partitions =$URLS" 'link_rate = 100kbit' "${CA_FILE[@]}"
	table f "SELECT range AS id, range % 20 AS k, (range / 8)::DECIMAL(9,3) AS m,
		9223372036854775807 - range AS big FROM range(2000)"
}

shards_on()
{
	TIDEGATE_STATE=$WORK/$1/state value \
		"SELECT count(*) FROM duckdb_tables() WHERE schema_name = 'shards'"
}

uploads()
{
	find "$WORK"/[01]/state/main.columnar/scratch -name 'upload*' | wc -l
}

test_queries_and_loads()
{
	start_cluster
	table r 'SELECT range % 25 AS k, range % 4 AS w FROM range(100)' --replicated
	agrees 'SELECT k, sum(big), sum(m) FROM f GROUP BY k ORDER BY k' partial-final
	agrees 'SELECT w, count(*) FROM f JOIN r ON f.k = r.k GROUP BY w ORDER BY w' co-located
	agrees 'SELECT * FROM f JOIN r USING (k) WHERE id < 3 ORDER BY ALL' 'gather f'
	table h 'SELECT range * 3 AS k, range % 4 AS w FROM range(20)'
	agrees 'SELECT w, sum(m) FROM f JOIN h ON f.id = h.k + 1 GROUP BY w ORDER BY w' 'broadcast h'
	agrees 'SELECT count(*) FROM main.f'
	expect_match steps "$(plan 'SELECT DISTINCT k FROM f')" 'partition 1: 20 rows shipped'
	expect_failure 1 'must be named in FROM' tidegate query "SELECT count(*) FROM query_table('f')"
	expect_failure 1 'must be named in FROM' tidegate query "SELECT count(*) FROM query_table('f') WHERE id = 5"

	publish some 'SELECT count(*) AS n FROM f WHERE m < :m AND k = :k'
	call some '{"m": 10.5, "k": 3}'
	expect_rows '[{"n":5}]'

	tidegate load f "$WORK/f.parquet" --append
	expect_eq appended "$(value 'SELECT count(*) FROM f')" 4000
	expect_eq shards "$(shards_on 0)" 3

	# Several pieces each way.
	table wide 'SELECT range AS id, md5(range::VARCHAR) AS s FROM range(60000)'
	agrees 'SELECT md5(string_agg(s ORDER BY id)) FROM wide'
	agrees 'SELECT count(*), sum(a.id - b.id) FROM wide a JOIN wide b ON a.s = b.s' 'broadcast|redistribute'
	agrees 'SELECT count(DISTINCT s || s) FROM wide' 'spread|redistribute'
	expect_eq uploads "$(uploads)" 0
}

test_many_exchanges_at_once()
{
	local wanted pids=() i

	start_cluster 'max_sessions = 5'
	wanted=$(plain "$SHUFFLE")
	expect_match plan "$(plan "$SHUFFLE")" 'rows shipped to other partitions'
	for i in {1..16}; do
		rows "$SHUFFLE" > "$WORK/answer$i" &
		pids+=($!)
	done
	wait "${pids[@]}"
	expect_eq answers "$(sort "$WORK"/answer* | uniq -c | xargs)" "16 $wanted"
}

test_a_failed_exchange_leaves_nothing()
{
	start_cluster
	expect_failure 1 Conversion tidegate query \
		"SELECT sum((a.m * b.big)::TINYINT) FROM f a JOIN f b ON a.big = b.big"
	expect_failure 1 Overflow tidegate query \
		"SELECT count(*) FROM f a JOIN f b ON a.big = b.big WHERE b.big + (b.id = 1999)::INTEGER * 5000 > 0"
	expect_eq uploads "$(uploads)" 0
}

test_https()
{
	make_certificate "$WORK/ca" authority
	make_certificate "$WORK/other" other
	make_certificate "$WORK/server" partition "$WORK/ca"
	CA_FILE=("ca_file = $WORK/ca.pem")
	start_cluster "${CA_FILE[@]}" '[tls]' "certificate = $WORK/server.pem"
	expect_match URLs "$URLS" '^ https://.* https://'
	agrees "$SHUFFLE" 'broadcast|redistribute'

	stop_gateway
	write_config "${COLUMNAR[@]}" "partitions =$URLS" "ca_file = $WORK/other.pem"
	run_gateway
	expect_failure 1 'partition [01] .*certificate' tidegate query 'FROM f'
}

test_a_limit_on_a_partition_is_final()
{
	start_partitions 1 'time_limit = 2s' "${COLUMNAR[@]}"
	start_columnar "partitions =$URLS"
	table f 'FROM range(4000)'
	expect_failure 1 'partition 0 .*time limit' timeout 60 tidegate query \
		'SELECT max(a.range * b.range * c.range % 99991) FROM f a, f b, f c'
}

resume()
{
	kill -CONT "$1" 2> /dev/null
}

shards_are()
{
	shards_on 0 | grep -qx "$1"
}

# Partition 1 stands still, so the load has written to partition 0 and waits.
start_stuck_load()
{
	kill -STOP "${PARTITIONS[1]}"
	defer resume "${PARTITIONS[1]}"
	spawn tidegate load f "$WORK/g.parquet"
	wait_for 30 shards_are "$1"
}

test_a_kill_during_a_load()
{
	local loader

	start_cluster
	table g 'SELECT range AS id FROM range(7)'
	tidegate table drop g
	start_stuck_load 2
	loader=$!
	expect_failure 124 '' timeout 1 tidegate load g "$WORK/g.parquet"
	wait_for 10 requests_are 1
	kill_gateway
	! wait "$loader" || fail "the load did not fail"
	kill -CONT "${PARTITIONS[1]}"
	run_gateway
	expect_eq 'after the coordinator' "$(value 'SELECT count(*) FROM f')" 2000

	start_stuck_load 3
	loader=$!
	GATEWAY=${PARTITIONS[1]} kill_gateway
	! wait "$loader" || fail "the load did not fail"
	TIDEGATE_STATE=$WORK/1/state
	LISTEN=$(grep -oE '127[0-9.:]+' <<< "$URLS" | tail -n 1) write_config "${COLUMNAR[@]}"
	run_gateway
	TIDEGATE_STATE=$WORK/state
	expect_eq 'after a partition' "$(value 'SELECT count(*) FROM f')" 2000

	tidegate load f "$WORK/g.parquet"
	expect_eq 'after a whole load' "$(value 'SELECT count(*) FROM f')" 7
	expect_eq leftovers "$(shards_on 0) $(shards_on 1) $(uploads)" '1 1 0'
}

test_a_partition_that_is_down()
{
	local name='partition 1 \(127.0.0.1:[0-9]+\)'

	start_cluster
	stop_gateway "${PARTITIONS[1]}" "$WORK/1/state.log"
	expect_failure 1 "$name" tidegate query 'SELECT count(*) FROM f'
	expect_failure 1 "$name" tidegate load g "$WORK/f.parquet"
	expect_eq tables "$(tidegate table list --json | jq length)" 1
	expect_eq shards "$(shards_on 0)" 1
}

run_cases 2
