#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Nicknames against postgres_fdw, in queries a minute, and the start of a daemon
# with large buffer pools. $PARTS picks from "fetch" and "activation"; $ROWS and
# $POOL_SIZE, of each of two pools, set the sizes. The first answer is also timed
# with $OTHER_POOL_SIZES.

# shellcheck source=selftests/bench/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"
# shellcheck source=selftests/databases.sh
source "$CHECKOUT/selftests/databases.sh"

: "${ROWS:=2000000}" "${POOL_SIZE:=8GiB}" "${PARTS:=fetch activation}"
: "${OTHER_POOL_SIZES=32MiB 1GiB}"

# OFFSET keeps both sides from pushing the counts, so all values must come over.
WHOLE='SELECT count(id), count(k), count(g), count(x), count(m), count(r), count(day), count(name)
	FROM (SELECT * FROM f OFFSET 0) s'
JOINED='SELECT c, sum(x) AS s, avg(m) AS a, count(*) AS n FROM f JOIN d ON f.k = d.k GROUP BY c ORDER BY c'
DIMENSION='SELECT i::int AS k, (i % 37)::int AS c FROM generate_series(0, 1999) s(i)'
DATABASES=('[database main]' 'engine = sqlite' '[database warehouse]' 'engine = columnar')

per_minute()
{
	local start

	start=$(now_ms)
	"$@" > /dev/null
	echo $((60000 / ($(now_ms) - start)))
}

# The table is in the database "test". Its peer "near" has it as a foreign table.
fill_postgres()
{
	local size

	postgres_sql "CREATE TABLE f AS SELECT i::int8 AS id, abs(hashint4(i)) % 2000 AS k,
			i % 50 AS g, i % 1000 AS x, (i % 100000 / 100.0)::numeric(12,2) AS m,
			i / 7.0::float8 AS r, DATE '2020-01-01' + i % 1500 AS day, 'name ' || i % 100000 AS name
		FROM generate_series(1, $ROWS) i"
	postgres_sql 'VACUUM (FREEZE, ANALYZE) f'
	postgres_admin 'CREATE DATABASE near'
	postgres_admin "CREATE EXTENSION postgres_fdw; CREATE TABLE d AS $DIMENSION; ANALYZE d" near
	for size in "${FETCH_SIZES[@]}"; do
		postgres_admin "CREATE SERVER s$size FOREIGN DATA WRAPPER postgres_fdw OPTIONS
				(host '127.0.0.1', port '$POSTGRES_PORT', dbname 'test',
				fetch_size '$size', use_remote_estimate 'on');
			CREATE USER MAPPING FOR postgres SERVER s$size
				OPTIONS (user 'gate', password '$DATABASE_PASSWORD');
			CREATE SCHEMA by$size;
			IMPORT FOREIGN SCHEMA public FROM SERVER s$size INTO by$size" near
	done
}

# fdw FETCH_SIZE SQL
fdw()
{
	postgres_admin "SET search_path = by$1, public; $2" near
}

fetch_round()
{
	local size database

	for database in live cached; do
		sample "$database:whole" per_minute tidegate query --database "$database" "$WHOLE"
		sample "$database:joined" per_minute tidegate query --database "$database" "$JOINED"
	done
	for size in "${FETCH_SIZES[@]}"; do
		sample "fetch_size $size:whole" per_minute fdw "$size" "$WHOLE"
		sample "fetch_size $size:joined" per_minute fdw "$size" "$JOINED"
	done
}

bench_fetch()
{
	local FETCH_SIZES=(1000 10000) peers database round

	start_postgres 'shared_buffers = 1GB' 'work_mem = 256MB'
	fill_postgres
	start_gateway '[database pg]' 'engine = postgres' "url = $POSTGRES_URL" \
		'[database live]' 'engine = columnar' '[database cached]' 'engine = columnar' \
		'[buffer_pool hot]' 'size = 1GiB'
	duck :memory: "COPY ($DIMENSION) TO '$WORK/d.parquet'" > /dev/null
	tidegate nickname create f --database live --source pg --table f > /dev/null
	tidegate nickname create f --database cached --source pg --table f \
		--pool hot --max-age 60m > /dev/null
	for database in live cached; do
		tidegate load --database "$database" d "$WORK/d.parquet" --replicated > /dev/null
		expect_eq "$database sums" \
			"$(tidegate query --database "$database" --csv "$JOINED" | tail -n +2 | cut -d, -f1,2,4)" \
			"${sums:=$(fdw 10000 "$JOINED" | cut -d'|' -f1,2,4 | tr '|' ,)}"
	done
	expect_match plan "$(tidegate query --database live --explain "$WHOLE")" \
		"fetch f, $ROWS rows in .* SELECT .id.,.*, .name. FROM"
	for ((round = 0; round < ROUNDS; round++)); do
		fetch_round
	done
	peers=("${FETCH_SIZES[@]/#/fetch_size }")
	for database in live cached; do
		heading "$ROWS rows, $database"
		compare 'whole table' "$database:whole" "${peers[@]/%/:whole}"
		compare 'join with aggregation' "$database:joined" "${peers[@]/%/:joined}"
	done
	stop_gateway
	stop_postgres
}

# start_once ACTIVATION SIZE
start_once()
{
	local figures

	LISTEN=127.0.0.1:$PORT write_config "${DATABASES[@]}" \
		'[buffer_pool a]' "size = $2" "activation = $1" \
		'[buffer_pool b]' "size = $2" "activation = $1"
	figures=$(stopwatch "$PORT" tidegated -c "$TIDEGATE_STATE.conf" 2> "$TIDEGATE_STATE.log") ||
		fail "$(< "$TIDEGATE_STATE.log")"
	read -ra figures <<< "$figures"
	sample "$1 $2:ready" echo "${figures[0]}"
	sample "$1 $2:answer" echo "${figures[1]}"
	sample "$1 $2:wait" echo "${figures[2]}"
	sample "$1 $2:cold" echo "${figures[3]}"
}

# extreme KEY head|tail
extreme()
{
	tr ' ' '\n' <<< "${SAMPLES[$1]# }" | sort -n | "$2" -n 1
}

bench_activation()
{
	local sync="sync $POOL_SIZE" async="async $POOL_SIZE" sizes round size start

	read -ra sizes <<< "$OTHER_POOL_SIZES $POOL_SIZE"
	WORK=$(mktemp -d -p "$WORK") start_gateway "${DATABASES[@]}"
	publish one 'SELECT 1'
	publish cold 'SELECT 1' --database warehouse
	stop_gateway
	PORT=$(free_port)
	for ((round = 0; round < ROUNDS; round++)); do
		start_once sync "$POOL_SIZE"
		for size in "${sizes[@]}"; do
			start_once async "$size"
		done
	done
	printf '\nTwo pools of %s; huge pages: %s\n' "$POOL_SIZE" \
		"$(< /sys/kernel/mm/transparent_hugepage/enabled)"
	printf '%-48s %10d\n' \
		'sync: ready after, at its fastest (us)' "$(extreme "$sync:ready" head)" \
		'async: ready after, median (us)' "$(median "$async:ready")" \
		'ratio' $(($(extreme "$sync:ready" head) / $(median "$async:ready")))
	printf '\n%-20s %14s %14s %14s\n' 'At worst (us)' 'first answer' 'a later call' 'a cold call'
	for start in "${sizes[@]/#/async }" "$sync"; do
		printf '%-20s %14d %14d %14d\n' "$start" "$(extreme "$start:answer" tail)" \
			"$(extreme "$start:wait" tail)" "$(extreme "$start:cold" tail)"
	done
}

for part in $PARTS; do
	"bench_$part"
done
