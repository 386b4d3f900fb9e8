#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# REST over SQLite, with authentication, grants and durable commits, against
# the same services in fastify and against nginx returning a fixed body.

# shellcheck source=selftests/bench/lib.sh
source "$(dirname "$0")/lib.sh"

# start_tidegate NAME [LINE]...
start_tidegate()
{
	WORK=$WORK/$1 && mkdir "$WORK"
	start_gateway "${@:2}"
	WORK=${WORK%/*}
	tidegate query - < "$CHECKOUT/Documentation/examples/shop.sql" > /dev/null
	publish_shop
	PORTS[$1]=$PORT
}

# start_fastify NAME PROCESSES [CERTIFICATE]
start_fastify()
{
	sqlite3 "$WORK/$1.db" < "$CHECKOUT/Documentation/examples/shop.sql"
	sqlite3 "$WORK/$1.db" 'PRAGMA journal_mode = WAL' > /dev/null
	PORTS[$1]=$(free_port)
	spawn node "$FASTIFY/server.js" "$WORK/$1.db" "${PORTS[$1]}" "${@:2}"
	wait_for 30 port_is_open "${PORTS[$1]}"
}

# start_nginx NAME PROCESSES BODY
start_nginx()
{
	PORTS[$1]=$(free_port)
	cat > "$WORK/$1.conf" <<-END
	daemon off;
	pid "$WORK/$1.pid";
	worker_processes $2;
	events {}
	http {
		access_log off;
		keepalive_requests 1000000000;
		default_type application/json;
		server {
			listen 127.0.0.1:${PORTS[$1]} reuseport;
			return 200 '$3';
		}
	}
	END
	spawn nginx -e stderr -c "$WORK/$1.conf"
	wait_for 30 port_is_open "${PORTS[$1]}"
}

by_wrk()
{
	local result

	result=$(wrk -t1 -c64 -d"$DURATION" -s "$CHECKOUT/selftests/bench/requests.lua" \
		-H "Authorization: Basic $(printf app:secret | base64)" \
		"http://127.0.0.1:$1$2" | tail -n 1)
	[[ $result == *' 0' ]] || fail "wrk saw failures: $result"
	echo "${result%% *}"
}

round()
{
	race point point "tidegate,$NODES,$NGINXES" load
	race rows rows "tidegate,$NODES" load
	race insert insert "tidegate,$NODES" load
	race wrk point "tidegate,$NODES" by_wrk
	race pipelined point "tidegate,$NODES" load --depth 16
	race single point tidegate,fastify-1 load --connections 1
	race fresh point "tidegate,$NODES" load --fresh
	race tls point tidegate-tls,fastify-tls load --tls
}

"$CHECKOUT/scripts/deps" nginx-light
install_fastify
CORES=$(nproc)
NODES=fastify-1,fastify-$CORES NGINXES=nginx-1,nginx-$CORES
make_certificate "$WORK/server" localhost

start_tidegate tidegate
start_tidegate tidegate-tls '[tls]' "certificate = $WORK/server.pem"
start_fastify fastify-1 1
start_fastify fastify-tls "$CORES" "$WORK/server.pem"
start_nginx nginx-1 1 "$(reply_of tidegate point)"
if ((CORES > 1)); then
	start_fastify "fastify-$CORES" "$CORES"
	start_nginx "nginx-$CORES" "$CORES" "$(reply_of tidegate point)"
fi
for service in point rows insert; do
	expect_eq "fastify's $service" "$(reply_of fastify-1 $service)" \
		"$(reply_of tidegate $service)"
done

# The first round only warms up the caches and Node's compiler.
DURATION=1 round
SAMPLES=()
export TIDEGATE_STATE=$WORK/tidegate/state
WARM=$(tidegate stats --json)
for ((i = 0; i < ROUNDS; i++)); do
	round
done

heading 'SQLite: requests a second'
row 'point read' point "$NODES"
row '100 rows' rows "$NODES"
row insert insert "$NODES"
row 'point read, against a fixed body' point "$NGINXES"
row 'point read, by wrk' wrk "$NODES"
row 'point read, 16 pipelined' pipelined "$NODES"
row 'point read, one connection' single fastify-1
row 'point read, a connection each' fresh "$NODES"
compare 'point read, TLS' tidegate-tls:tls fastify-tls:tls

tidegate stats --json | jq -r --argjson warm "$WARM" '
	def since(f): f - ($warm | f);
	"\nSince the warm-up: \(since(.workers.created)) workers created, \(since(.workers.reused)) reused;",
	"\(since(.packages.requests)) package requests, \(since(.packages.misses)) misses."'
