#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Linked servers on hosts that die, or lose each other without a word.

# shellcheck source=selftests/bus-links/hosts.sh
source "$(dirname "$0")/hosts.sh"

test_routes_move_round_a_killed_server_without_a_timeout()
{
	COMMON=('server_read_timeout = off')
	add_hosts "${FIVE[@]}"
	start_ring "${FIVE[@]}"
	start_witness 5 "${FIVE[@]}"
	kill_server h2
	await_links 3 h1
	expect_eq path "$(show routes '.[] | select(.server == "h3").path')" '["h5","h4","h3"]'
	wait_for 30 all_flows

	# Its return shortens routes, which costs no message.
	run_server h2
	await_links 5 "${FIVE[@]}"
	testify
	expect_eq missed "$MISSED" 0
}

test_a_silent_partition_is_found_despite_steady_traffic()
{
	COMMON=('server_read_timeout = 0.5' 'server_keep_alive_timeout = 2')
	add_hosts h1 h2 h3
	start_ring h1 h2 h3
	start_witness 1 h1 h2 h3
	cut_between h1 h2
	await_links 2 h1 h2 h3
	wait_for 30 logged h1 "lost the link to 'h2': server_keep_alive_timeout"
	wait_for 30 all_flows
	cut_between h1 h2 delete
	await_links 3 h1 h2 h3
	testify calm
	wait_for 30 views_are_exact
}

# Packets that wait for ARP look like those that wait for tokens.
test_a_host_that_answers_no_arp_is_given_up()
{
	COMMON=('server_read_timeout = 0.2' 'server_keep_alive_timeout = 4')
	add_hosts h1 h2
	start_line h1 h2
	on h1 sysctl -qw net.ipv4.neigh.eth0.retrans_time_ms=200
	ip link set h2 nomaster
	on h1 ip neighbour flush dev eth0
	await_links 0 h1
}

test_clients_are_told_an_address_that_they_can_reach()
{
	add_hosts h1 h2 h3 h4
	CLIENTS_AT[h2]=0.0.0.0:4222 CLIENTS_AT[h3]=127.0.0.1:4222
	on h3 ip link set lo up
	start_line h1 h2 h3
	start_server h4 h1 'advertise = bus.example'
	await_links 3 h1
	read -r _ info < /dev/tcp/10.0.0.1/4222
	expect_eq urls "$(jq -c .connect_urls <<< "$info")" \
		'["10.0.0.1:4222","10.0.0.2:4222","bus.example:4222"]'
}

test_an_address_that_led_to_ourselves_is_dialled_again()
{
	add_hosts h1 h2
	LINK_AT=([h1]=0.0.0.0:6222 [h2]=0.0.0.0:6222 [floating]=10.0.0.9:6222)
	on h1 ip link set lo up
	on h1 ip address add 10.0.0.9/24 dev eth0
	start_server h2 ''
	start_server h1 floating
	wait_for 30 shows links length 0
	on h1 ip address delete 10.0.0.9/24 dev eth0
	on h2 ip address add 10.0.0.9/24 dev eth0
	await_links 1 h1 h2
}

# The host has no route to those nodes, so each attempt fails at once.
test_a_hub_that_names_countless_nodes_is_dialled_again()
{
	add_hosts h1
	false_hub 10.0.0.254:7422 "INFO {\"leafnode_urls\":[$(printf '"10.1.0.1:1",%.0s' {1..70000})\"\"]}"
	start_server h1 '' 'leaf = nats://10.0.0.254'
	wait_for 20 logged h1 'cannot join 10.1.0.1:1: network is unreachable'
	wait_for 20 logged hub 'call 2'
}

test_chaos()
{
	chaos 30
}

run_cases
