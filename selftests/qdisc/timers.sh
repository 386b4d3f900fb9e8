#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# TCP's timers against packets that wait, with the kernel's defaults. ACKs take
# 100 ms, and the waits are in smaller steps than that, so for each timer some
# packet leaves just before it fires.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

distant_pair()
{
	attached_pair
	on client tc qdisc add dev c0 root netem delay 100ms
	on server sysctl -qw net.ipv4.tcp_no_metrics_save=1
}

# sweep BYTES STEP: a reply of that size for each wait, in bursts of 4,000 bytes,
# after which the server takes that step and closes
sweep()
{
	local wait_ms id waits=({150..780..70})

	tagged 2000 rate 1MB/s max-tokens 4000
	serve 2000 recv=1 "send=$1" "$2"
	for wait_ms in "${waits[@]}"; do
		start "wait$wait_ms" client talk -p $((5000 + wait_ms)) 10.0.0.1 2000 \
			"await=$WORK/go" send=1 "recv=$1" sleep=500 print=done end=60000
	done
	wait_for 30 conn_is 2000 .class "$(printf 'p2000\n%.0s' "${waits[@]}")"
	while read -r id wait_ms; do
		tidegate conn set "$id" burst-interval $((wait_ms - 5000))ms
	done < <(conn 2000 '"\(.id) \(.peer | sub(".*:"; ""))"')
	: > "$WORK/go"
	for wait_ms in "${waits[@]}"; do
		await "wait$wait_ms" 'done'
	done
	expect_between 'timers that found the packet still here' \
		"$(tcp_stat server TcpExtTCPSpuriousRtxHostQueues)" 1 1000
	expect_no_retransmission
}

test_end_of_a_reply_is_not_probed_for()
{
	distant_pair
	sweep 8000 end=60000
}

test_fin_behind_a_reply_is_not_probed_for()
{
	distant_pair
	sweep 8000 sleep=20
}

test_middle_of_a_reply_does_not_time_out()
{
	distant_pair
	configure server 'link set s0 gso_max_segs 1'
	sweep 14000 end=60000
}

# A packet that is kept for TCP's sake must not starve the bucket.
test_rate_holds_over_the_distance()
{
	distant_pair
	tagged 2000 rate 20KB/s max-tokens 8KB
	tagged 2001 "${USUAL_LIMIT[@]}"
	serve 2000 flood
	serve 2001 flood
	call slow 2000 recv=1 skip=2000 measure=4000
	call usual 2001 recv=1 skip=2000 measure=4000
	expect_rate slow 20000 8
	expect_usual_rate usual
}

run_net_cases 4
