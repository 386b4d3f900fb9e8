#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The distinct strategy that the optimizer picks, against the other, with two
# partitions behind 100 Mbit links. Figures are queries a minute. Needs root.
#
#	partition 0 --- 10.0.0.0/24 --- coordinator --- 10.0.1.0/24 --- partition 1
#
# The coordinator's namespace also routes between the two.

# shellcheck source=selftests/bench/lib.sh
source "$(dirname "$(readlink -f "$0")")/lib.sh"

: "${ROWS:=2000000}"
HUB=tg-hub-$$
LINK=(tbf rate 100mbit burst 64kb latency 50ms)

tidegated()
{
	exec ip netns exec "$NAMESPACE" tidegated "$@"
}

add_namespace()
{
	ip netns add "$1"
	defer ip netns delete "$1"
}

# add_partition NUMBER: adds its URL to URLS.
add_partition()
{
	local NAMESPACE=tg-part$1-$$

	add_namespace "$NAMESPACE"
	ip -n "$HUB" link add "to$1" type veth peer name up0 netns "$NAMESPACE"
	ip -n "$HUB" address add "10.0.$1.1/24" dev "to$1"
	ip -n "$NAMESPACE" address add "10.0.$1.2/24" dev up0
	ip -n "$HUB" link set "to$1" up
	ip -n "$NAMESPACE" link set up0 up
	ip -n "$NAMESPACE" route add default via "10.0.$1.1"
	tc -n "$NAMESPACE" qdisc add dev up0 root "${LINK[@]}"
	tc -n "$HUB" qdisc add dev "to$1" root "${LINK[@]}"

	mkdir "$WORK/$1"
	WORK=$WORK/$1 LISTEN=10.0.$1.2:8446 start_gateway '[database main]' 'engine = columnar'
	publish partition 'CALL tidegate_partition(:request)'
	URLS+=" http://app:secret@10.0.$1.2:8446/services/t/partition"
}

time_query()
{
	local start

	start=$(now_ms)
	tidegate query "$@" > /dev/null
	echo $((60000 / ($(now_ms) - start)))
}

# choice LABEL SQL [OPTION]...
choice()
{
	tidegate query --json --explain "${@:2}" | jq -r '.[].plan' |
		sed -n "s/^  \* *[0-9]* */    $1: /p"
}

# contest LABEL SQL OPTION...: the options make the other choice.
contest()
{
	local round

	SAMPLES=()
	for ((round = 0; round < ROUNDS; round++)); do
		sample chosen time_query "$2"
		sample other time_query "${@:2}"
	done
	compare "$1" chosen other
	choice chosen "$2"
	choice other "${@:2}"
}

add_namespace "$HUB"
ip netns exec "$HUB" sysctl -q net.ipv4.ip_forward=1
add_partition 0
add_partition 1
# On a link of one byte a second, any row saved is worth grouping for.
NAMESPACE=$HUB LISTEN=off start_gateway \
	'[database main]' 'engine = columnar' "partitions =$URLS" 'link_rate = 100mbit' \
	'[database eager]' 'engine = columnar' "partitions =$URLS" 'link_rate = 1'

duck :memory: "COPY (SELECT i AS id, hash(i) % 2000 AS few,
	(hash(i * 7) % ($ROWS * 100))::BIGINT AS many
	FROM range($ROWS) r(i)) TO '$WORK/f.parquet'" > /dev/null
tidegate load f "$WORK/f.parquet" > /dev/null
tidegate load --database eager f "$WORK/f.parquet" > /dev/null

heading "$ROWS rows, 100 Mbit links"
contest 'few values' 'SELECT count(DISTINCT few) FROM f' --no-rewrite
contest 'nearly unique values' 'SELECT count(DISTINCT many) FROM f' --database eager
