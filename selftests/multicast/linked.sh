#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Gateways that share a bus: each message still comes once, and none loops.

# shellcheck source=selftests/multicast/common.sh
source "$(dirname "$0")/common.sh"

# linked_server HOST OTHER_HOST
linked_server()
{
	launch_server "$1" "link_listen = 10.0.0.$((100 + $1)):6222" \
		'link_secret = 0123456789abcdef0123456789abcdef' \
		"links = 10.0.0.$((100 + $2)):6222" 'server_reconnect_interval = 0.1'
}

# routed_nats HOST OTHER_HOST
routed_nats()
{
	start "server$1" "$1" nats-server -a 127.0.0.1 --cluster_name c \
		--cluster "nats://10.0.0.$((100 + $1)):6222" --routes "nats://10.0.0.$((100 + $2)):6222"
	PIDS[server$1]=$!
}

# deliver_once HOST...: tally fails on a copy.
deliver_once()
{
	listen 2000 128 "$@"
	sleep 0.5 # for the subscriptions to cross the link
	publish 2000 128
	expect_all 2000 "$@"
}

# expect_quiet: only heartbeats leave the sender.
expect_quiet()
{
	local before

	before=$(bytes_sent 0)
	sleep 1
	expect_between 'bytes of an idle sender' $(($(bytes_sent 0) - before)) 0 20000
}

# expect_standby START_SERVER LOG_OF_A_LINK: hosts 0 and 1 are linked, and 2 is not.
expect_standby()
{
	make_lan 2
	"$1" 0 1
	"$1" 1 0
	launch_server 2
	await_log server0 "$2"
	launch_gms 0 'Send_Subjects a.>' 'Receive_Subjects a.>'
	launch_gms 1 'Receive_Subjects a.>'
	launch_gms 2 'Receive_Subjects a.>'
	await_gms 0 1 2
	await_log gms1 'standing by .* through the bus'
	deliver_once 0 1 2
	expect_quiet

	on 1 nft 'add table ip cut; add chain ip cut in { type filter hook input priority 0; };
		add rule ip cut in iif e0 ip protocol tcp drop'
	listen 100 128 1
	expect_match notice "$(result sub1 notice)" '"takeover","messages":null'
	publish 100 128
	expect_eq messages "$(result sub1 received)" 100
}

test_a_receiver_stands_by_while_its_server_is_linked_to_the_senders()
{
	expect_standby linked_server 'linked to'
}

test_so_it_does_in_a_nats_cluster()
{
	expect_standby routed_nats 'Route connection created'
}

# Until a claim is heard, the mark is all that stops a loop.
test_what_was_republished_is_not_sent_again()
{
	make_lan 2
	launch_server 0 'listen = 0.0.0.0:4222'
	launch_server 2
	launch_gms 0 'Send_Subjects a.>'
	launch_gms 2 'Receive_Subjects a.>'
	await_gms 0 2
	watch got 2 'a.*'
	watch local 0 'a.*'

	gms 1 'Server_Names 10.0.0.100' 'Receive_Subjects a.>' 'Multicast_Address 239.192.0.2:5203'
	on 2 ip route add default dev e0
	on 2 stray record 239.192.0.2 5203 east a.republished ''
	await_log local a.republished
	cli 0 pub a.fresh x
	await_log got a.fresh
	expect_eq 'what was multicast' "$(seen got .subject)" a.fresh
}

test_second_senders_and_receivers_of_a_bus_are_standbys()
{
	make_lan 3
	launch_server 0 'listen = 0.0.0.0:4222'
	launch_server 1 'listen = 0.0.0.0:4222'
	gms 0 'Send_Subjects a.>'
	gms 1 'Receive_Subjects a.>'
	launch_gms 2 'Send_Subjects a.>' 'Server_Names 10.0.0.100'
	launch_gms 3 'Receive_Subjects a.>' 'Server_Names 10.0.0.101'
	await_gms 2 3
	deliver 2000 128 1

	finish gms0
	crash gms1
	wait_for 30 takes_all
	deliver 2000 128 1
}

# expect_once_each: of a.x, a.y and b.x, on host 1
expect_once_each()
{
	local subject

	: > "$WORK/got"
	for subject in a.x a.y b.x a.x a.y b.x; do
		cli 0 pub "$subject" x
	done
	sleep 0.5
	wait_for 30 logged got subject 6
	expect_eq messages "$(tr -d '\0' < "$WORK/got" | jq -r .subject | sort | xargs)" \
		'a.x a.x a.y a.y b.x b.x'
}

# share_a_server LAST_HOST ['OPTION VALUE']...: host 0 sends, and 1 has the other server.
share_a_server()
{
	make_lan "$1"
	launch_server 0
	launch_server 1 'listen = 0.0.0.0:4222'
	gms 0 'Send_Subjects *.*' "${@:2}"
}

test_receivers_of_a_bus_whose_subjects_overlap_in_part()
{
	share_a_server 3
	gms 1 'Receive_Subjects a.*'
	gms 2 'Receive_Subjects *.x' 'Server_Names 10.0.0.101'
	watch got 1 '*.*'
	expect_once_each

	gms 3 'Receive_Subjects *.*' 'Server_Names 10.0.0.101'
	watch notices 1 _GMS.east.LOSS
	crash gms1
	await_log notices takeover 2
	expect_once_each
}

# tally fails on a copy, and on a gap that has no notice.
test_a_wider_receiver_joins_under_load()
{
	share_a_server 2 'Multicast_Rate 1MB/s'
	gms 1 'Receive_Subjects a.x'
	listen 4000 1000 1
	publish 4000 1000
	gms 2 'Receive_Subjects *.*' 'Server_Names 10.0.0.101'
	expect_all 4000 1
}

test_only_one_of_two_standbys_takes_over()
{
	share_a_server 3 'Multicast_Rate 1MB/s'
	gms 1 'Receive_Subjects a.x'
	launch_gms 2 'Receive_Subjects a.x' 'Server_Names 10.0.0.101'
	launch_gms 3 'Receive_Subjects a.x' 'Server_Names 10.0.0.101'
	await_gms 2 3
	listen 8000 1000 1
	crash gms1
	publish 8000 1000
	expect_between messages "$(result sub1 received 60)" 1 7999
	expect_eq takeovers "$(cat "$WORK"/gms[23] | grep -c 'taking over')" 1
}

takes_all()
{
	cli 0 pub a.probe x
	[[ -e $WORK/probes ]] || watch probes 1 a.probe
	[[ -s $WORK/probes ]]
}

run_cases 4
