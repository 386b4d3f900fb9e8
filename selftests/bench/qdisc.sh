#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What a packet costs in tidegate, fq and HTB, above pfifo. It runs in User-Mode
# Linux, where kernel code runs at native speed on one processor; this script is
# also that machine's init. pktgen sends 200-byte UDP packets of random flows
# through a dummy device as fast as it can, and the cost of a packet is the time
# that the machine was not idle, over the packets that left the device.
#
# ROUNDS (9) and CASES ("1 1000 150000 waiting") shorten a run.

set -euo pipefail
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../../scripts/lib.sh"

ROUNDS=${ROUNDS-9}
CASES=${CASES-1 1000 150000 waiting}

PACKET=200 PAYLOAD=158
MANY=150000
# HTB has 16 bits for a class, so many flows must share fewer.
HTB_CLASSES=10000
# Never reached: fq's highest.
OPEN_RATE=4000000000
# The least that fq can hold a flow to.
SLOW_PACKETS_A_SECOND=1

pktgen()
{
	local file=/proc/net/pktgen/$1 command

	for command in "${@:2}"; do
		echo "$command" > "$file"
	done
}

# Forking here would disturb what is measured.
pause()
{
	read -rt "$1" -u "$nothing" || true
}

# The device of each qdisc has its name.
create_devices()
{
	local device

	for device in pfifo fq htb tidegate; do
		ip link add "$device" up type dummy
	done
	tc qdisc add dev pfifo root pfifo
	# The threshold keeps fq from pausing a flow after each quantum.
	tc qdisc add dev fq root fq limit 2000000 flow_limit 1000 \
		buckets 262144 orphan_mask 1073741823 \
		low_rate_threshold "${OPEN_RATE}bps"
	tidegate attach tidegate
	tidegate tag add port 1000-1999 class client
	tc qdisc change dev tidegate root tidegate limit 2000000 memory_limit 4000m
}

# set_rate PACKETS_A_SECOND MAX_TOKENS, for each flow
set_rate()
{
	tc qdisc change dev fq root fq maxrate "$(($1 * PACKET))bps"
	tidegate class set client rate "$(($1 * PAYLOAD))" max-tokens "$2"
}

create_htb_classes()
{
	local count=$(($1 < HTB_CLASSES ? $1 : HTB_CLASSES)) i

	tc qdisc del dev htb root 2> /dev/null || true
	tc qdisc add dev htb root handle 1: htb
	for ((i = 1; i <= count; i++)); do
		printf 'class add dev htb parent 1: classid 1:%x htb %s\n' "$i" \
			"rate ${OPEN_RATE}bps burst 1m cburst 1m quantum 1514"
	done > /tmp/classes
	tc -batch /tmp/classes
	tc filter add dev htb parent 1: protocol ip handle 1 flow hash \
		keys proto-src,proto-dst divisor "$count" baseclass 1:1
}

# prepare DEVICE FLOWS PACKETS random|in-turn
#
# pktgen steps both ports at once, so their ranges have no common factor.
prepare()
{
	local -A sources=([1]=1 [1000]=8 [$MANY]=48)
	local not=''

	[[ $4 == random ]] || not='!'
	pktgen kpktgend_0 rem_device_all "add_device $1"
	pktgen "$1" 'xmit_mode queue_xmit' "count $3" "pkt_size $PACKET" \
		'flag NO_TIMESTAMP' 'flag !SHARED' \
		"flag ${not}UDPSRC_RND" "flag ${not}UDPDST_RND" \
		'src_min 10.0.0.1' 'src_max 10.0.0.1' 'dst 10.0.0.2' \
		'udp_src_min 1000' "udp_src_max $((1000 + sources[$2]))" \
		'udp_dst_min 1000' "udp_dst_max $((1000 + $2 / sources[$2]))"
}

# Sets busy, in hundredths of a second, and sent.
read_meters()
{
	local up idle

	read -r up idle < /proc/uptime
	read -r sent < "/sys/class/net/$1/statistics/tx_packets"
	busy=$((10#${up/./} - 10#${idle/./}))
}

# run DEVICE FLOWS PACKETS ORDER [COMMAND]: sets cost, in ns a packet. COMMAND
# runs when the last has been offered.
run()
{
	local busy sent busy_before sent_before patience=100

	prepare "${@:1:4}"
	read_meters "$1"
	busy_before=$busy sent_before=$sent
	pktgen pgctrl start
	"${5-true}" "$1"
	while read_meters "$1" && ((sent - sent_before < $3)); do
		((patience--)) || die "$1 has dropped packets"
		pause 0.2
	done
	cost=$(((busy - busy_before) * 10000000 / $3))
}

print_waiting_share()
{
	[[ $(tc -s qdisc show dev "$1") =~ (waiting|inactive\ [0-9]+\ throttled)\ ([0-9]+) ]]
	((BASH_REMATCH[2] * 100 >= MANY * 90)) ||
		die "only ${BASH_REMATCH[2]} flows wait in $1"
	echo "share $1 $((BASH_REMATCH[2] * 100 / MANY))"
}

# Prints "cost DEVICE NS" for each run.
run_case()
{
	local flows=${1/waiting/$MANY} devices=(pfifo fq tidegate) device round cost
	local packets=$((10 * MANY)) order=random

	echo "case $1"
	set_rate $((OPEN_RATE / PACKET)) auto
	if [[ $1 != waiting ]]; then
		devices+=(htb)
		create_htb_classes "$flows"
	fi
	# Flows are made at random, so their order is not that of their memory.
	for device in "${devices[@]}"; do
		run "$device" "$flows" $packets $order
	done

	# Each flow gets its packets faster than it may send them.
	if [[ $1 == waiting ]]; then
		packets=$((4 * MANY)) order=in-turn
		set_rate "$SLOW_PACKETS_A_SECOND" $PAYLOAD
		for device in fq tidegate; do
			run "$device" "$flows" $packets $order print_waiting_share
		done
	fi
	for ((round = 0; round < ROUNDS; round++)); do
		for device in "${devices[@]}"; do
			run "$device" "$flows" $packets $order
			echo "cost $device $cost"
		done
	done
}

guest()
{
	local name

	trap 'sleep 0.2; busybox poweroff -f' EXIT
	export PATH=$CHECKOUT/build/bin:$PATH TC_LIB_DIR=$CHECKOUT/build/lib
	mount -n -t proc proc /proc
	mount -n -t sysfs sysfs /sys
	mount -n -t tmpfs -o size=90% tmp /tmp
	# The host supplies each page when it is first touched; have that over.
	dd if=/dev/zero of=/tmp/ballast bs=10M count=125 status=none
	rm /tmp/ballast
	mkfifo /tmp/nothing
	exec {nothing}<> /tmp/nothing
	echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6
	insmod "$CHECKOUT/build/kmod/$(uname -r)/sch_tidegate.ko"

	create_devices
	for name in ${CASES//,/ }; do
		run_case "$name"
	done
	echo finished
}

# Reads the guest's lines. Costs are paired by round, since the host drifts.
report()
{
	awk '
	function median(list,   v, n, i, j, t) {
		n = split(list, v, " ")
		for (i = 2; i <= n; i++)
			for (j = i; j > 1 && v[j - 1] + 0 > v[j] + 0; j--) {
				t = v[j]; v[j] = v[j - 1]; v[j - 1] = t
			}
		return n ? v[int((n + 1) / 2)] : "-"
	}
	function row(   ours, theirs) {
		if (name == "")
			return
		ours = median(above["tidegate"]); theirs = median(above["fq"])
		printf format, name, median(base), median(above["htb"]), theirs,
			ours, sprintf("%.2f", ours / theirs)
		if (name == "waiting")
			printf "\nwaiting: %d flows, of which %d%% waited in fq and %d%% in tidegate\n",
				many, median(share["fq"]), median(share["tidegate"])
		split("", above); base = ""
	}
	BEGIN {
		format = "%-8s %7s %7s %7s %9s %12s\n"
		print "Nanoseconds a packet: pfifo in all, and the others above it"
		printf format, "flows", "pfifo", "htb", "fq", "tidegate", "tidegate/fq"
	}
	{ sub(/\r$/, "") }
	$1 == "case" { row(); name = $2; next }
	$1 == "share" { share[$2] = share[$2] " " $3; next }
	$1 == "cost" && $2 == "pfifo" { last = $3; base = base " " $3; next }
	$1 == "cost" { above[$2] = above[$2] " " $3 - last; next }
	$1 == "finished" { row(); finished = 1; next }
	{ console = console $0 "\n" }
	END {
		if (!finished)
			printf "%s", console > "/dev/stderr"
		exit !finished
	}' many=$MANY
}

host()
{
	cd "$CHECKOUT"
	scripts/deps
	scripts/kernel uml
	make -s -j "$(nproc)" build/bin/tidegate build/lib/q_tidegate.so kmod-uml >&2
	say "measuring $ROUNDS rounds of each case; this takes about four minutes"
	# Setting a timer takes microseconds here, which would be most of fq's
	# cost, so timers run from the tick and are free to all.
	# The kernel hands init the words that it does not know as variables.
	timeout --foreground 1800 "$CACHE/uml/build/linux" mem=1500M quiet highres=off \
		root=/dev/root rootfstype=hostfs ro con=null con0=null,fd:1 \
		"init=$CHECKOUT/selftests/bench/qdisc.sh" TG_GUEST=yes \
		"ROUNDS=$ROUNDS" "CASES=${CASES// /,}" < /dev/null 2>&1 |
		tee build/qdisc-bench.log | report
}

if [[ ${TG_GUEST-} ]]; then
	guest
else
	host
fi
