#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Downloads at many rates, side by side, for 20 s, with the defaults of the
# buckets and of TCP. The cases judge that one run.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

RATES=(1000 8000 64000 1000000 10000000)
CROWD=10 CROWD_RATE=64000
# The debug kernel cannot carry more.
((SLOWNESS == 1)) || RATES=(1000 8000 64000) CROWD_RATE=8000

# Ports go by the index of the rate: 200N over veth, 300N over lo.
run_downloads()
{
	local i rate go steps=(recv=1 skip=3000 measure=20000 sleep=60000)

	attached_pair
	tidegate attach lo
	keep_order server lo
	keep_order client c0
	for i in "${!RATES[@]}"; do
		rate=${RATES[i]}
		tagged "200$i" rate "$rate"
		tidegate tag add port "300$i" class "p200$i"
		go=go
		((rate < 10000000)) || go=lead
		serve "200$i" "await=$WORK/$go" flood
		serve "300$i" "await=$WORK/$go" flood
		call "veth$rate" "200$i" "${steps[@]}"
		start "lo$rate" server talk 127.0.0.1 "300$i" "${steps[@]}"
	done
	tagged 4000 rate "$CROWD_RATE"
	serve 4000 "await=$WORK/go" flood
	for ((i = 0; i < CROWD; i++)); do
		call "crowd$i" 4000 "${steps[@]}"
	done
	for i in 0 1 2; do
		start "tap-veth$i" server tap s0 "200$i" "${RATES[i]}" 20000
		start "tap-lo$i" server tap lo "300$i" "${RATES[i]}" 20000
	done
	await tap-lo2 ready
	for i in 0 1; do
		start "cpu$i" server taskset -c $i stalls 3000 21500
	done
	# The largest bucket lets a whole first window out with no wait. A reader
	# that is slow to start then draws a loss probe, as with any qdisc.
	: > "$WORK/lead"
	sleep 1
	OPENING=$(tcp_stat server TcpRetransSegs)
	: > "$WORK/go"
	sleep 24
	STALLED_MS=$(($(result cpu0 stalled) + $(result cpu1 stalled)))
	echo "# rates: ${RATES[*]}; the processors stalled for $STALLED_MS ms"
}

# Or the allowance for stalls would excuse any rate.
test_the_machine_ran()
{
	expect_between 'ms stalled' "$STALLED_MS" 0 $((4000 * SLOWNESS))
}

test_tso_is_on()
{
	expect_match 'features' "$(on server ethtool -k s0)" \
		'tcp-segmentation-offload: on'
	expect_between 'pieces cut' "$(qdisc_stat s0 pieces)" 100 1000000
}

test_rate_over_veth()
{
	for rate in "${RATES[@]}"; do
		WORK=$RUN expect_rate "veth$rate" "$rate"
	done
}

test_rate_over_lo()
{
	for rate in "${RATES[@]}"; do
		WORK=$RUN expect_rate "lo$rate" "$rate"
	done
}

test_ten_connections_get_the_rate_each()
{
	for ((i = 0; i < CROWD; i++)); do
		WORK=$RUN expect_rate "crowd$i" "$CROWD_RATE"
	done
}

test_no_window_exceeds_the_bucket()
{
	for tap in tap-{veth,lo}{0,1,2}; do
		bucket=$(tidegate class list --json |
			jq ".[] | select(.name == \"p200${tap: -1}\").max_tokens")
		expect_between "excess on $tap" "$(WORK=$RUN result "$tap" excess)" \
			$((bucket / 3)) $((bucket + 1448))
	done
}

test_nothing_is_retransmitted_or_dropped()
{
	expect_no_retransmission "$OPENING"
	expect_eq 'drops' "$(qdisc_stat s0 drops) $(qdisc_stat lo drops)" '0 0'
}

RUN=$WORK
run_downloads
run_cases
