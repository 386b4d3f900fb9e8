#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Columnar services against DuckDB alone, and against PostgreSQL with
# postgres_fdw over four partitions. Figures are queries an hour. $ROWS lists
# the sizes of the fact table; $PARTS picks from "duckdb" and "postgres", and
# $CASES, a regular expression, from the queries. PostgreSQL can take half a
# minute for one, so it runs in the first $POSTGRES_ROUNDS alone.

# shellcheck source=selftests/bench/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
# shellcheck source=selftests/databases.sh
source "$CHECKOUT/selftests/databases.sh"

: "${ROWS:=2000000 20000000}" "${PARTS:=duckdb postgres}" "${RUNS:=3}" "${POSTGRES_ROUNDS:=3}"

JOIN='FROM f JOIN d ON f.k = d.k'
# Each row of f meets ten of d. A rewrite should gain on the first five.
SHAPES=(
	"outer_join SELECT c, sum(x) AS s, avg(x) AS a FROM f LEFT JOIN d ON f.k = d.k GROUP BY c"
	"product SELECT c, sum(x * w) AS s $JOIN GROUP BY c"
	"filter_clause SELECT c, sum(x) FILTER (WHERE x > 500) AS s $JOIN GROUP BY c"
	"distinct_join SELECT DISTINCT g, c $JOIN"
	"count_distinct_join SELECT c, count(DISTINCT g) AS n $JOIN GROUP BY c"
	"inner_join SELECT c, sum(x) AS s, avg(x) AS a $JOIN GROUP BY c"
	"selective_join SELECT c, sum(x) AS s $JOIN WHERE d.k = 7 GROUP BY c"
	"unique_key_sum SELECT c, sum(x) AS s FROM f JOIN d ON f.u = d.k GROUP BY c"
	"unique_key_outer_join SELECT c, sum(x) AS s FROM f LEFT JOIN d ON f.u = d.k GROUP BY c"
	"unique_key_distinct SELECT DISTINCT g, c FROM f JOIN d ON f.u = d.k"
)
SCANS=(
	'distinct SELECT DISTINCT k FROM f'
	'count_distinct SELECT g, count(DISTINCT k) AS n FROM f GROUP BY g'
	'average SELECT g, avg(x) AS a FROM f GROUP BY g'
)

# make_tables ROWS
make_tables()
{
	rm -f "$WORK/plain.db"
	duck "$WORK/plain.db" "CREATE TABLE f AS SELECT i AS id,
			(hash(i, 1) % 2000)::INTEGER AS k, (hash(i * 7) % 50)::INTEGER AS g,
			(hash(i * 11) % 1000)::INTEGER AS x, (hash(i * 13) % ($1 * 10))::INTEGER AS u
			FROM range($1) r(i);
		CREATE TABLE d AS SELECT (i % 2000)::INTEGER AS k, (i % 37)::INTEGER AS c,
			(i % 9)::INTEGER AS w FROM range(20000) r(i);
		COPY f TO '$WORK/f.parquet'; COPY d TO '$WORK/d.parquet'" > /dev/null
}

# The first call plans, and is left out as DuckDB's first run is.
time_service()
{
	local urls=() i

	for ((i = 0; i <= RUNS; i++)); do
		urls+=(-o /dev/null "$URL/services/t/$1")
	done
	curl -fsS --noproxy '*' -u "$LOGIN" --json '{}' -w '%{time_total}\n' "${urls[@]}" |
		awk 'NR > 1 { sum += $1 } END { printf "%d\n", 3600 * (NR - 1) / sum }'
}

time_duckdb()
{
	local microseconds

	microseconds=$(duck "$WORK/plain.db" "$1" "$RUNS")
	echo $((3600000000 / microseconds))
}

time_postgres()
{
	local start

	start=$(now_ms)
	postgres_admin "$1" test > /dev/null
	echo $((3600000 / ($(now_ms) - start)))
}

# contest DATABASE PEER SHAPE...
contest()
{
	local shape name sql round

	for shape in "${@:3}"; do
		read -r name sql <<< "$shape"
		[[ $name =~ ${CASES-.} ]] || continue
		publish "${name}_$size" "$sql" --database "$1"
		SAMPLES=()
		for ((round = 0; round < ROUNDS; round++)); do
			sample ours time_service "${name}_$size"
			[[ $2 != postgres ]] || ((round < POSTGRES_ROUNDS)) || continue
			sample "$2" "time_$2" "$sql"
		done
		compare "${name//_/ }" ours "$2"
	done
}

# Four foreign partitions, with every setting that helps postgres_fdw.
fill_postgres()
{
	local columns='id bigint, k int, g int, x int, u int' i

	postgres_admin "DROP SCHEMA public CASCADE; CREATE SCHEMA public;
		CREATE EXTENSION postgres_fdw;
		CREATE TABLE f ($columns) PARTITION BY LIST ((id % 4))" test 2> /dev/null
	for i in 0 1 2 3; do
		duck "$WORK/plain.db" "COPY (FROM f WHERE id % 4 = $i) TO '$WORK/part.csv'" > /dev/null
		postgres_admin "CREATE TABLE p$i ($columns);
			CREATE SERVER s$i FOREIGN DATA WRAPPER postgres_fdw OPTIONS
				(host '$POSTGRES_HOME', port '$POSTGRES_PORT', dbname 'test',
				fetch_size '10000', async_capable 'on', use_remote_estimate 'on');
			CREATE USER MAPPING FOR postgres SERVER s$i;
			CREATE FOREIGN TABLE f$i PARTITION OF f FOR VALUES IN ($i)
				SERVER s$i OPTIONS (table_name 'p$i')" test
		postgres_admin "COPY p$i FROM STDIN (FORMAT csv, HEADER)" test < "$WORK/part.csv"
		postgres_admin "VACUUM ANALYZE p$i" test
	done
}

start_gateway '[database one]' 'engine = columnar' \
	'[database four]' 'engine = columnar' 'partitions = 4'
[[ $PARTS != *postgres* ]] ||
	start_postgres 'enable_partitionwise_aggregate = on' 'shared_buffers = 2GB' 'work_mem = 256MB'
for size in $ROWS; do
	make_tables "$size"
	if [[ $PARTS == *duckdb* ]]; then
		tidegate load --database one f "$WORK/f.parquet" > /dev/null
		tidegate load --database one d "$WORK/d.parquet" --replicated > /dev/null
		heading "$size rows, one partition"
		contest one duckdb "${SHAPES[@]}"
	fi
	if [[ $PARTS == *postgres* ]]; then
		tidegate load --database four f "$WORK/f.parquet" > /dev/null
		fill_postgres
		heading "$size rows, four partitions"
		contest four postgres "${SCANS[@]}"
	fi
done
