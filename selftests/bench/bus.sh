#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The bus against nats-server and Redis, all with their default limits. $PARTS,
# a regular expression, picks among throughput, latency, memory, link,
# neighbours and throttled, which runs in the VM; $LOAD picks among the rows of
# throughput.

: "${DURATION:=1}"

# shellcheck source=selftests/bench/lib.sh
source "$(dirname "$0")/lib.sh"

export BUS_LOGIN=app:secret
SERVERS=(tidegate nats-server)
declare -A PIDS=()

# LABEL|OPTIONS
LOADS=(
	'1 to 1, 16 B|--size 16'
	'1 to 1, 128 B|'
	'1 to 10, 16 B|--size 16 --subscribers 10'
	'1 to 10, 128 B|--subscribers 10'
	'queue group of 10, 16 B|--size 16 --subscribers 10 --queue'
	'queue group of 10, 128 B|--subscribers 10 --queue'
	'100,000 subjects, 16 B|--size 16 --subjects 100000'
	'100,000 subjects, 128 B|--subjects 100000'
	'1 to 100, 128 B|--subscribers 100 --window 256000'
	'1 to 1, 4 KB|--size 4096'
)

start_tidegate()
{
	PORTS[tidegate]=$(free_port)
	LISTEN=off BUS_LISTEN=127.0.0.1:${PORTS[tidegate]} start_gateway "$@"
	PIDS[tidegate]=$GATEWAY
}

# start_nats KEY [LINE]...
start_nats()
{
	PORTS[$1]=$(free_port)
	printf '%s\n' "listen: 127.0.0.1:${PORTS[$1]}" "${@:2}" \
		'authorization { user: app, password: secret }' > "$WORK/$1.conf"
	spawn nats-server -c "$WORK/$1.conf" 2> /dev/null
	PIDS[$1]=$!
	wait_for 30 port_is_open "${PORTS[$1]}"
}

start_peers()
{
	start_nats nats-server
	PORTS[redis]=$(free_port)
	spawn redis-server --bind 127.0.0.1 --port "${PORTS[redis]}" --save '' \
		--dir "$WORK" > /dev/null
	wait_for 30 port_is_open "${PORTS[redis]}"
}

# drive SERVER [OPTION]...
drive()
{
	local dialect=(--login "$BUS_LOGIN")

	[[ $1 != redis ]] || dialect=(--redis)
	pump --port "${PORTS[$1]}" "${dialect[@]}" --ms $((DURATION * 1000)) "${@:2}"
}

throughput()
{
	local load options server round

	heading 'Deliveries a second'
	for load in "${LOADS[@]}"; do
		[[ $load =~ ${LOAD-.} ]] || continue
		read -ra options <<< "${load#*|}"
		for ((round = 0; round < ROUNDS; round++)); do
			for server in "${SERVERS[@]}" redis; do
				# Redis has no queue groups.
				[[ $server$load != redis*--queue ]] || continue
				sample "$server:$load" drive "$server" "${options[@]}"
			done
		done
		compare "${load%|*}" "tidegate:$load" "nats-server:$load"
		[[ $load == *--queue ]] || compare '' "tidegate:$load" "redis:$load"
	done
}

latency()
{
	local server round times

	heading 'Request and reply, ns (less wins)'
	for ((round = 0; round < ROUNDS; round++)); do
		for server in "${SERVERS[@]}"; do
			times=$(busprobe latency "${PORTS[$server]}")
			sample "$server:p50" echo "${times% *}"
			sample "$server:p99" echo "${times#* }"
		done
	done
	compare median tidegate:p50 nats-server:p50
	compare '99th percentile' tidegate:p99 nats-server:p99
}

# It runs first, since a server would reuse the memory of other loads.
memory()
{
	local server

	heading 'Bytes for an idle client'
	for server in "${SERVERS[@]}"; do
		sample "$server:idle" busprobe idle "${PORTS[$server]}" \
			"${PIDS[$server]}" 10000
	done
	compare 'one subscription, of 10,000' tidegate:idle nats-server:idle
}

# Two more of each, with the publisher on one and the subscriber on the other.
link()
{
	local ours theirs side round server

	ours=127.0.0.1:$(free_port) theirs=127.0.0.1:$(free_port)
	for side in link_listen links; do
		mkdir "$WORK/$side"
		PORTS[tidegate.$side]=$(free_port)
		WORK=$WORK/$side LISTEN=off BUS_LISTEN=127.0.0.1:${PORTS[tidegate.$side]} \
			start_gateway '[bus]' 'link_secret = secret' "$side = $ours"
	done
	start_nats nats-server.link_listen "cluster { name: c, listen: $theirs }"
	start_nats nats-server.links \
		"cluster { name: c, listen: 127.0.0.1:$(free_port), routes: [nats://$theirs] }"

	heading 'Deliveries a second'
	for ((round = 0; round < ROUNDS; round++)); do
		for server in "${SERVERS[@]}"; do
			sample "$server:link" drive "$server.links" \
				--subscriber-port "${PORTS[$server.link_listen]}"
		done
	done
	compare 'across one link, 128 B' tidegate:link nats-server:link
}

# beside LABEL|KIND...: nats-server is left out, as it would all but stop. The
# generator stands still while the neighbour logs in, so it does that alone too.
beside()
{
	local round row

	for ((round = 0; round < ROUNDS; round++)); do
		for row; do
			sample "aloof:$row" drive tidegate --beside "${row#*|}" --aloof
			sample "$row" drive tidegate --beside "${row#*|}"
		done
	done
	for row; do
		compare "${row%|*}" "$row" "aloof:$row"
	done
}

neighbours()
{
	heading 'Beside another, against alone'
	beside 'a stalled subscriber|stalled' 'one that reads 1 MB/s|slow'
}

throttled()
{
	heading 'The same, in the VM'
	"$CHECKOUT/scripts/vm" -- env ROUNDS="$ROUNDS" DURATION="$DURATION" "$0" --in-vm
}

if [[ ${1-} == --in-vm ]]; then
	start_tidegate '[datapath]' 'devices = lo' '[class group]' 'rate = 100KB/s' \
		'[bus_role gms]' 'users = admin' 'group = throttled'
	beside 'one held to 100 KB/s|admin:secret'
	exit
fi

start_tidegate '[daemon]' 'threads = 1'
start_peers
for part in memory throughput latency link neighbours throttled; do
	[[ ! $part =~ ${PARTS-.} ]] || "$part"
done
