#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A point query and a large result on one Trino, through a service and with curl
# alone, which fetches the same pages and reads only the link to the next.

# shellcheck source=selftests/bench/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/engines.sh
source "$CHECKOUT/selftests/engines.sh"
# shellcheck source=selftests/trino/server.sh
source "$CHECKOUT/selftests/trino/server.sh"

POINT='SELECT * FROM nations WHERE nationkey ='
LARGE='SELECT * FROM orders'

# by_service NAME [JSON]
by_service()
{
	curl -fsS --noproxy '*' -u "$LOGIN" --json "${2-}" -o "$WORK/reply" \
		"$URL/services/t/$1"
}

took_ms()
{
	local started

	started=$(now_ms)
	"$@"
	echo $(($(now_ms) - started))
}

processor_ms()
{
	awk -v hz="$(getconf CLK_TCK)" '{ print int(($14 + $15) * 1000 / hz) }' \
		"/proc/$GATEWAY/stat"
}

start_trino
front trino "$TRINO_URL/memory/default"
tidegate query 'CREATE TABLE nations AS SELECT * FROM tpch.tiny.nation' > /dev/null
tidegate query 'CREATE TABLE orders AS SELECT * FROM tpch.sf1.orders LIMIT 1000000' > /dev/null
publish point "$POINT :key"
publish large "$LARGE"

# Trino's compiler needs these.
for ((i = 0; i < 60; i++)); do
	by_service point '{"key":7}'
done
by_service large

for ((i = 0; i < ROUNDS * 5; i++)); do
	sample tidegate:point took_ms by_service point '{"key":7}'
	sample curl:point took_ms trino_sql "$POINT 7"
done
before_ms=$(processor_ms)
for ((i = 0; i < ROUNDS; i++)); do
	sample tidegate:large took_ms by_service large
	sample curl:large took_ms trino_sql "$LARGE"
done

heading 'Trino: milliseconds'
row 'point query' point curl
row '1,000,000 rows' large curl
echo "The large reply has $(($(stat -c %s "$WORK/reply") / 1000000)) MB." \
	"The daemon works $((($(processor_ms) - before_ms) / ROUNDS)) ms for it," \
	"and peaks at $(($(peak_kib) / 1024)) MiB."
