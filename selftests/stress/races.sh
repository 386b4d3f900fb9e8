#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Traffic against everything that can happen to it. The kernel's checkers judge:
# any report of theirs stops the machine. Each case also shows that the data path
# still works afterwards.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

RACE_SECONDS=20
FAILSLAB=/sys/kernel/debug/failslab

mountpoint -q /sys/kernel/debug || mount -t debugfs debugfs /sys/kernel/debug

# Bulk, short, idle and fragmented flows, on two queues
start_traffic()
{
	tagged 2000 rate 300KB/s max-tokens 8KB retention 100ms on-expiry close
	tidegate tag add port 2001 class p2000
	serve 2000 flood
	serve 2001 send=20000 end=1000
	start bulk client sh -c 'while :; do talk 10.0.0.1 2000 end=3000; done'
	start short client sh -c 'while :; do talk fd00::1 2001 end=500; done'
	start datagrams server talk -u -p 2000 10.0.0.2 9 chunk=4000 flood
	start untagged server sh -c 'while :; do spray udp 10.0.0.2 7 300; sleep 1; done'
	await bulk ready
}

busy_pair()
{
	QUEUES=2 attached_pair
	start_traffic
}

# race FUNCTION...: calls each again and again, side by side. A call may lose to
# another, but each must get through at least once.
race()
{
	local deadline=$((SECONDS + RACE_SECONDS)) racers=() racer

	for racer; do
		repeat "$racer" "$deadline" &> "$WORK/$racer.log" &
		racers+=($!)
	done
	wait "${racers[@]}"
	for racer; do
		[[ -s $WORK/$racer.done ]] ||
			fail "$racer never succeeded: $(tail "$WORK/$racer.log")"
		echo "$racer: $(wc -l < "$WORK/$racer.done") times"
	done
}

# repeat FUNCTION DEADLINE: goes on for longer if it has yet to succeed
repeat()
{
	set +e
	trap - ERR
	while ((SECONDS < $2)) ||
		{ [[ ! -s $WORK/$1.done ]] && ((SECONDS < $2 + 3 * RACE_SECONDS)); }; do
		# As a condition, it would run on after a command had failed.
		(
			set -e
			"$1"
			echo >> "$WORK/$1.done"
		)
	done
	return 0
}

expect_it_still_works()
{
	tidegate attach s0 --replace
	tidegate class set fresh rate 20KB/s max-tokens 20KB
	tidegate tag add port 2002 class fresh
	serve 2002 flood
	call afterwards 2002 "${USUAL_MEASURE[@]}"
	expect_rate afterwards 20000 8
	! grep -q damaged "$WORK/bulk" "$WORK/short" || fail 'data was damaged'
}

change_settings()
{
	tidegate class set p2000 rate $((RANDOM * 20)) max-tokens $((RANDOM + 1)) \
		burst-interval $((RANDOM % 2 * 50))ms max-buffer $((RANDOM * 40)) \
		on-overflow reset
	tc qdisc change dev s0 parent 7467:$((RANDOM % 2 + 1)) tidegate \
		rate $((RANDOM * 100)) limit $((RANDOM % 500 + 100))
}

change_connections()
{
	local id changed=''

	# Any of them may have ended since it was listed.
	for id in $(tidegate conn list class p2000 | awk 'NR > 1 { print $1 }'); do
		! tidegate conn set "$id" rate $((RANDOM * 20)) || changed=yes
		((RANDOM % 3)) || tidegate conn close "$id" || true
	done
	[[ $changed ]]
}

change_rules()
{
	tidegate class set passing rate 10KB/s
	tidegate tag add peer-port 9 class passing
	tidegate tag delete "$(tidegate tag list | awk '/passing/ { print $1 }')"
	tidegate class delete passing
}

reattach()
{
	tidegate detach s0 || true
	tidegate attach s0
}

flap()
{
	configure server 'link set s0 down' 'link set s0 up' \
		'address add fd00::1/64 dev s0 nodad'
	sleep 1
	configure client 'link set c0 down' 'link set c0 up' \
		'address add fd00::2/64 dev c0 nodad'
	on server ethtool -L s0 tx $((RANDOM % 2 + 1))
	sleep 1
}

test_changes()
{
	busy_pair
	race change_settings change_connections change_rules
	expect_it_still_works
}

test_detach_and_link_down()
{
	busy_pair
	race reattach flap change_connections
	expect_it_still_works
}

test_prefetching()
{
	parameters=/sys/module/sch_tidegate/parameters
	defer rmmod_and_insmod
	echo 0 > $parameters/prefetch_flows
	echo 65535 > $parameters/prefetch_us
	busy_pair
	race flap change_settings
	expect_between prefetched "$(qdisc_stat s0 prefetched)" 10 1000000000
	expect_it_still_works
}

test_namespace_deletion()
{
	for _ in 1 2 3; do
		(
			open_scope
			busy_pair
			start watcher server tidegate watch
			remove_host server
			sleep 2
		)
	done
	busy_pair
	expect_it_still_works
}

test_random_requests()
{
	busy_pair
	for seed in 1 2; do
		start "garble$seed" server garble $seed 6000
	done
	for seed in 1 2; do
		expect_between accepted "$(result "garble$seed" accepted 150)" 600 5400
	done
	for id in $(tidegate tag list | awk 'NR > 1 { print $1 }'); do
		on server tidegate tag delete "$id" &> /dev/null
	done
	tidegate class set default rate off retention off max-buffer off
	expect_it_still_works
}

# Only allocations made on behalf of the module fail.
fail_allocations()
{
	local size address

	read -r size address < <(awk '$1 == "sch_tidegate" { print $2, $6 }' /proc/modules)
	echo "$address" > $FAILSLAB/require-start
	printf '0x%x\n' $((address + size)) > $FAILSLAB/require-end
	echo 0 > $FAILSLAB/verbose
	echo N > $FAILSLAB/ignore-gfp-wait
	echo -1 > $FAILSLAB/times
	echo "$1" > $FAILSLAB/probability
}

# It takes so many allocations that it seldom gets them all.
attach_elsewhere()
{
	local output

	output=$(unshare -n sh -c \
		'tidegate attach lo && tidegate tag add port 1 class rest' 2>&1) ||
		[[ $output == *memory* ]]
}

test_allocation_failures()
{
	busy_pair
	start watcher server tidegate watch
	defer fail_allocations 0
	fail_allocations 20
	race change_settings change_connections attach_elsewhere
	fail_allocations 0
	expect_between 'failures met' "$(qdisc_stat s0 no_memory)" 10 100000000
	expect_it_still_works
}

rmmod_and_insmod()
{
	wait_for 60 rmmod sch_tidegate 2> /dev/null
	insmod "$TIDEGATE_MODULE"
}

reload()
{
	tidegate detach s0 || true
	rmmod_and_insmod
	tidegate attach s0
	tagged 2000 rate 300KB/s retention 100ms
}

list_connections()
{
	tidegate conn list
	on server timeout 2 tidegate watch || true
}

test_rmmod()
{
	busy_pair
	expect_failure 1 'in use' rmmod sch_tidegate
	race reload list_connections
	expect_it_still_works
}

# A cache that still has objects is reported when the module is unloaded.
test_nothing_has_leaked()
{
	rmmod_and_insmod
	for _ in 1 2; do
		sleep 6
		echo scan > /sys/kernel/debug/kmemleak
	done
	expect_eq leaks "$(< /sys/kernel/debug/kmemleak)" ''
}

run_cases
