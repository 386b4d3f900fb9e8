#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# How closely a download keeps to its rate in the VM, with default buckets and
# TSO on: tidegate over veth and lo, and fq maxrate over veth. All run side by
# side, for 20 s after the first burst.

RATES=(1000 8000 64000 1000000 10000000)

if [[ ! ${TIDEGATE_MODULE-} ]]; then
	cd "$(dirname "$0")/../.." && scripts/deps &&
		make -s -j "$(nproc)" selftests >&2 &&
		exec scripts/vm --timeout 300 -- selftests/bench/rate.sh
	exit
fi

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"
set -e

# download NAME HOST ADDRESS PORT
download()
{
	start "$1" "$2" talk "$3" "$4" recv=1 skip=3000 measure=20000
}

attached_pair
tidegate attach lo
for i in "${!RATES[@]}"; do
	tagged "200$i" rate "${RATES[i]}"
	configure server \
		"link add fq$i up numtxqueues 1 type veth peer name fq$i netns ${HOSTS[client]}" \
		"address add 10.9.$i.1/24 dev fq$i"
	configure client "address add 10.9.$i.2/24 dev fq$i" "link set fq$i up"
	tc qdisc add dev "fq$i" root fq maxrate "${RATES[i]}bps"
	serve "200$i" "await=$WORK/go" flood
	download "veth$i" client 10.0.0.1 "200$i"
	download "lo$i" server 127.0.0.1 "200$i"
	download "fq$i" client "10.9.$i.1" "200$i"
done
: > "$WORK/go"
sleep 24

echo 'Bytes received, in percent of the rate'
printf '%10s %9s %9s %9s\n' B/s veth lo fq
for i in "${!RATES[@]}"; do
	printf '%10d' "${RATES[i]}"
	for name in "veth$i" "lo$i" "fq$i"; do
		elapsed=$(result "$name" elapsed)
		share=$(($(result "$name" received) * 10000000 / (RATES[i] * elapsed)))
		printf ' %6d.%02d' $((share / 100)) $((share % 100))
	done
	echo
done
