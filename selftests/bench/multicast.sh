#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# From a publisher, through a server and a gateway at each end, to subscribers.

# shellcheck source=selftests/multicast/common.sh
source "$(dirname "$0")/../multicast/common.sh"
set -e
shopt -s inherit_errexit

: "${ROUNDS:=3}"

# rate COUNT SIZE HOST...: messages a second at the slowest of them
rate()
{
	local host

	deliver "$@"
	for host in "${@:3}"; do
		echo $(($1 * 1000 / $(result "sub$host" elapsed)))
	done | sort -n | sed -n 1p
}

# row LABEL COUNT SIZE HOST...
row()
{
	local median

	median=$(for _ in $(seq "$ROUNDS"); do rate "${@:2}"; done | sort -n |
		sed -n "$(((ROUNDS + 1) / 2))p")
	printf '%-32s %8d B %10d %8d\n' "$1" "$3" "$median" $((median * $3 / 1000))
}

# table LABEL RECEIVERS MEGABYTES LOSS_PERCENT RATE
table()
(
	open_scope
	group "$2" "Multicast_Rate $5"
	mapfile -t hosts < <(seq "$2")
	for host in 0 "${hosts[@]}"; do
		(($4 == 0)) || drop "$host" "numgen random mod 100 < $4"
	done
	for size in 16 128 65536; do
		row "$1" $(($3 * 1000000 / (size + 16))) "$size" "${hosts[@]}"
	done
)

printf '%-32s %10s %10s %8s\n' 'For each receiver' message 'a second' KB/s
table '1 receiver, no limit' 1 40 0 off
table '1 receiver' 1 10 0 100mbit
table '10 receivers' 10 10 0 100mbit
table '10 receivers, 5% loss' 10 10 5 100mbit
