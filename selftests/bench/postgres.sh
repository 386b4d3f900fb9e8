#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# REST over PostgreSQL, with authentication, grants and durable commits, against
# fastify with postgres.js and against pgbench with no HTTP at all. Then the
# same services through ODBC, on MariaDB.

# shellcheck source=selftests/bench/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/databases.sh
source "$CHECKOUT/selftests/databases.sh"

declare -A FINALISTS=()

# shop DOUBLE SERIAL NUMBERS: the tables of examples/shop.sql, in a dialect.
shop()
{
	cat <<-END
	CREATE TABLE products (id integer PRIMARY KEY, name text NOT NULL,
		category text NOT NULL, price $1 NOT NULL CHECK (price >= 0),
		stock integer NOT NULL);
	CREATE TABLE orders (id $2 PRIMARY KEY,
		product_id integer NOT NULL REFERENCES products (id),
		quantity integer NOT NULL CHECK (quantity > 0),
		placed timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP);
	INSERT INTO products SELECT seq, concat('Bronze shackle no. ', seq), 'rigging',
		(199 + seq * 7919 % 49800) / 100.0, seq * 7919 % 750 FROM $3
	END
}

# start_tidegate NAME ENGINE URL
start_tidegate()
{
	WORK=$WORK/$1 && mkdir "$WORK"
	start_gateway '[database main]' "engine = $2" "url = $3"
	WORK=${WORK%/*}
	publish_shop
	PORTS[$1]=$PORT
}

# start_fastify PROCESSES POOL
start_fastify()
{
	local name=fastify-$1-pool-$2

	PORTS[$name]=$(free_port)
	spawn node "$FASTIFY/server.js" "$POSTGRES_URL?max=$2" "${PORTS[$name]}" "$1"
	wait_for 30 port_is_open "${PORTS[$name]}"
	NODES+=("$name")
}

# qualify SERVICE: one heat picks the two setups of fastify that race on.
qualify()
{
	local name

	FINALISTS[$1]=$(for name in "${NODES[@]}"; do
		echo "$(DURATION=1 load "${PORTS[$name]}" "/services/shop/$1") $name"
	done | sort -rn | sed -n '1,2s/.* //p' | paste -sd,)
}

# by_pgbench CLIENTS: its run includes the connecting, though its rate does not.
by_pgbench()
{
	"$POSTGRES_BIN/pgbench" -n -M prepared -c "$1" -T $((DURATION + 1)) -f - \
		"$POSTGRES_URL" <<-END | sed -n 's/^tps = \([0-9]*\).*/\1/p' | grep . || fail 'pgbench gave no rate'
	\set id random(1, 99900)
	INSERT INTO orders (product_id, quantity) VALUES (:id, 1);
	END
}

round()
{
	local service

	for service in point rows insert; do
		race $service $service "tidegate,${FINALISTS[$service]}" load
	done
	sample pgbench-16:insert by_pgbench 16
	sample pgbench-64:insert by_pgbench 64
	race single point tidegate,fastify-1-pool-1 load --connections 1
	for service in point rows insert; do
		race $service $service odbc load
	done
}

install_fastify
start_postgres 'fsync = on' 'max_connections = 250'
postgres_sql "$(shop float8 bigserial 'generate_series(1, 100000) seq')"
postgres_sql 'VACUUM ANALYZE products'
start_mariadb
mariadb_sql "$(shop double 'bigint AUTO_INCREMENT' seq_1_to_100000)"

start_tidegate tidegate postgres "$POSTGRES_URL"
start_tidegate odbc odbc "$MARIADB_URL"
NODES=()
for processes in $(printf '%s\n' 1 "$(nproc)" | uniq); do
	for pool in 1 2 4 16; do
		start_fastify "$processes" "$pool"
	done
done
for service in point rows insert; do
	for server in fastify-1-pool-1 odbc; do
		expect_eq "$server's $service" "$(reply_of $server $service)" \
			"$(reply_of tidegate $service)"
	done
done

# The first heat only warms up the caches and Node's compiler.
for service in rows insert point rows; do
	qualify $service
done
DURATION=1 race warm point tidegate,odbc load
for ((i = 0; i < ROUNDS; i++)); do
	round
done

heading 'PostgreSQL: requests a second'
row 'point read' point "${FINALISTS[point]}"
row '100 rows' rows "${FINALISTS[rows]}"
row insert insert "${FINALISTS[insert]}"
row 'insert, against pgbench' insert pgbench-16,pgbench-64
row 'point read, one connection' single fastify-1-pool-1

heading 'ODBC on MariaDB: requests a second'
compare 'point read' odbc:point
compare '100 rows' odbc:rows
compare insert odbc:insert
