#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# How long a ring of five servers delivers nothing, between any two of its
# clients, after a kill and after a silent partition.

# shellcheck source=selftests/bus-links/hosts.sh
source "$(dirname "$0")/../bus-links/hosts.sh"
set -e

: "${ROUNDS:=5}"
COMMON=('server_read_timeout = 0.5' 'server_keep_alive_timeout = 0.5')

# outage LINKS HOST COMMAND...: adds the longest silence to SILENCES.
outage()
{
	wait_for 30 all_flows
	"${@:3}"
	await_links "$1" "$2"
	sleep 0.3
	testify
	SILENCES+=("$SILENCE")
}

# summarize LABEL
summarize()
{
	printf '%s\n' "${SILENCES[@]}" | sort -n | awk -v label="$1" \
		'{ ms[NR] = $1 } END { printf "%-34s %10d %10d\n", label, ms[int((NR + 1) / 2)], ms[NR] }'
	SILENCES=()
}

add_hosts "${FIVE[@]}"
start_ring "${FIVE[@]}"
start_witness 20 "${FIVE[@]}"
testify
sleep 1
testify
printf '\n%-34s %10s %10s\n' "Silence, ms, at $((RECEIVED / 1000))k deliveries/s" median longest

for ((round = 0; round < ROUNDS; round++)); do
	outage 5 h1 true
done
summarize 'with no failure'

for ((round = 0; round < 5 * ROUNDS; round++)); do
	outage 3 "${FIVE[(round + 1) % 5]}" kill_server "${FIVE[round % 5]}"
	run_server "${FIVE[round % 5]}"
	await_links 5 "${FIVE[@]}"
done
summarize 'a server is killed'

for ((round = 0; round < ROUNDS; round++)); do
	outage 4 h3 cut_between h1 h2
	cut_between h1 h2 delete
	await_links 5 "${FIVE[@]}"
done
summarize 'a partition, timeouts 500 + 500'
