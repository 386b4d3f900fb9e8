#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Floods, at the caps on flows and packets. It changes the module's parameters.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

PARAMETERS=/sys/module/sch_tidegate/parameters

write_parameter()
{
	echo "$2" > "$PARAMETERS/$1"
}

# set_parameter NAME VALUE, until the case ends
set_parameter()
{
	defer write_parameter "$1" "$(< "$PARAMETERS/$1")"
	write_parameter "$@"
}

expect_untagged_is_served()
{
	serve 22 send=1000000
	call untagged 22 end=30000
	expect_eq 'untagged bytes' "$(result untagged total)" 1000000
}

test_flood_of_flows()
{
	set_parameter max_flows 80
	attached_pair
	tagged 2000 "${USUAL_LIMIT[@]}"
	serve 2000 "await=$WORK/flooded" flood
	call established 2000 "${USUAL_MEASURE[@]}"
	await established ready
	on server spray udp 10.0.0.2 9 500
	expect_eq 'flows without a socket stop short' "$(module_stat flows)" 70
	expect_eq 'packets without a flow' "$(qdisc_stat s0 table_full)" 431
	call newcomer 2000 "${USUAL_MEASURE[@]}"
	: > "$WORK/flooded"
	expect_untagged_is_served
	expect_usual_rate established
	expect_usual_rate newcomer
}

test_full_table_lifts_no_limit()
{
	set_parameter max_flows 0
	attached_pair
	tagged 2000 "${USUAL_LIMIT[@]}"
	serve 2000 flood
	call download 2000 "${USUAL_MEASURE[@]}"
	expect_untagged_is_served
	expect_usual_rate download
	expect_eq flows "$(module_stat flows)" 0
}

has_evicted()
{
	(($(module_stat evicted) > 0))
}

test_half_open_flows_give_way()
{
	set_parameter max_flows 80
	attached_pair
	serve 2000 send=1 end=60000
	call established 2000 recv=1 print=served end=60000
	await established served
	id=$(conn 2000 .id)
	on client nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }
		add rule ip t c tcp dport 10000-10999 drop'
	on client spray syn 10.0.0.1 2000 300
	expect_between flows "$(module_stat flows)" 1 60
	wait_for 10 has_evicted
	expect_eq 'the established one' "$(conn 2000 'select(.bytes > 0).id')" "$id"
}

test_silent_connection_that_opens_in_a_flood_expires()
{
	set_parameter max_flows 80
	attached_pair
	tagged 2000 retention 1s
	serve 2000 end=60000
	on server spray udp 10.0.0.2 9 100
	call silent 2000 end=60000
	await silent ready
	expect_eq 'packets without a flow' "$(qdisc_stat s0 table_full)" 31
	wait_for 20 conn_is 2000 '"\(.class) \(.state)"' 'p2000 expired'
}

test_held_packets_leave_room_at_limit()
{
	attached_pair
	tc qdisc change dev s0 root tidegate limit 400
	tagged 2000 rate 1 max-tokens 1KB
	on server spray udp 10.0.0.2 2000 100 10
	expect_eq queued "$(qdisc_stat s0 qlen)" 350
	expect_eq dropped "$(qdisc_stat s0 drop_limit)" 550
	expect_untagged_is_served
}

test_flow_limit()
{
	attached_pair
	tc qdisc change dev s0 root tidegate flow_limit 20
	tagged 2000 rate 1 max-tokens 1KB
	on server spray udp 10.0.0.2 2000 2 50
	expect_eq 'queued and dropped' "$(qdisc_stat s0 qlen) $(qdisc_stat s0 drop_flow)" '40 58'
}

# fill_memory_from HOST
fill_memory_from()
{
	tc qdisc change dev s0 root tidegate memory_limit 400000
	tagged 2000 rate 1 max-tokens 1KB
	on "$1" spray udp 10.0.0.2 2000 100 10
	expect_between memory "$(qdisc_stat s0 memory_used)" 340000 350000
	expect_between dropped "$(qdisc_stat s0 drop_memory)" 500 900
}

test_memory_limit_of_forwarded_packets()
{
	attached_pair
	add_container
	fill_memory_from inner
	expect_untagged_is_served
	tidegate class set p2000 rate off
	expect_eq 'memory afterwards' "$(qdisc_stat s0 memory_used)" 0
}

# Each socket has a budget, but what it has queued outlasts it.
test_memory_limit_of_closed_udp_sockets()
{
	attached_pair
	fill_memory_from server
}

test_unprivileged_namespace_has_a_smaller_table()
{
	expect_eq max_flows \
		"$(unshare -Urn tidegate status --json | jq .module.max_flows)" \
		$(($(< $PARAMETERS/max_flows) / 16))
}

# An emulated machine never sends fast enough to prefetch of its own accord.
test_prefetching_changes_nothing()
{
	set_parameter prefetch_flows 0
	set_parameter prefetch_us 65535
	attached_pair
	tagged 2000 rate 1 max-tokens 5KB
	tagged 2001 "${USUAL_LIMIT[@]}"
	serve 2001 flood
	call download 2001 "${USUAL_MEASURE[@]}"
	expect_untagged_is_served
	expect_usual_rate download
	on server spray udp 10.0.0.2 2000 333 6
	expect_eq flows "$(conn 2000 '"\(.bytes) \(.backlog)"' | uniq -c | xargs)" \
		'333 5000 1000'
	expect_between prefetched "$(qdisc_stat s0 prefetched)" 100 1000000
}

run_cases
