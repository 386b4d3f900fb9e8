#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Partitions in other daemons.

# shellcheck source=selftests/columnar/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

# Two partitions and their coordinator. LAST is the pid of partition 1.
start_cluster()
{
	local urls='' i

	for i in 0 1; do
		mkdir "$WORK/$i"
		WORK=$WORK/$i start_columnar
		publish partition 'CALL tidegate_partition(:request)'
		urls+=" ${URL/\/\//\/\/app:secret@}/services/t/partition"
	done
	LAST=$GATEWAY
	start_columnar "partitions =$urls"
	table f "SELECT range AS id, range % 20 AS k, (range / 8)::DECIMAL(9,3) AS m,
		9223372036854775807 - range AS big FROM range(2000)"
}

shards_on()
{
	TIDEGATE_STATE=$WORK/$1/state value \
		"SELECT count(*) FROM duckdb_tables() WHERE schema_name = 'shards'"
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

	publish some 'SELECT count(*) AS n FROM f WHERE m < :m AND k = :k'
	call some '{"m": 10.5, "k": 3}'
	expect_rows '[{"n":5}]'

	tidegate load f "$WORK/f.parquet" --append
	expect_eq appended "$(value 'SELECT count(*) FROM f')" 4000
	expect_eq shards "$(shards_on 0)" 3

	# Several pieces each way.
	table wide 'SELECT range AS id, md5(range::VARCHAR) AS s FROM range(60000)'
	agrees 'SELECT md5(string_agg(s ORDER BY id)) FROM wide'
}

test_a_partition_that_is_down()
{
	local name='partition 1 \(127.0.0.1:[0-9]+\)'

	start_cluster
	stop_gateway "$LAST" "$WORK/1/state.log"
	expect_failure 1 "$name" tidegate query 'SELECT count(*) FROM f'
	expect_failure 1 "$name" tidegate load g "$WORK/f.parquet"
	expect_eq tables "$(tidegate table list --json | jq length)" 1
	expect_eq shards "$(shards_on 0)" 1
}

run_cases 1
