#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Each way to lose messages, and the notice that subscribers get of it.

# shellcheck source=selftests/multicast/common.sh
source "$(dirname "$0")/common.sh"

# The type of a PGM packet is its fifth byte.
ORIGINALS='@th,96,8 4'
REPAIRS='@th,96,8 5'

notices()
{
	seen notices '.data | fromjson | "\(.cause) \(.messages)"'
}

# expect_notices TEXT: all so far
expect_notices()
{
	(wait_for 30 notices_are "$1") || expect_eq notices "$(notices)" "$1"
}

notices_are()
{
	[[ $(notices) == "$1" ]]
}

# tally holds each notice to the very messages that are missing there.
test_what_cannot_be_repaired_is_counted_in_its_place()
{
	group 2 'Multicast_Timeout 4'
	drop 1 "$ORIGINALS numgen inc mod 50 0"
	drop 1 "$REPAIRS"
	listen 3000 -5000 1 2
	publish 3000 -5000
	expect_all 3000 2
	expect_between messages "$(result sub1 received)" 2000 2999
	expect_match notice "$(result sub1 notice)" \
		'^\{"version":1,"group":"east","sender":"[0-9a-f]{8}","cause":"network","messages":[0-9]+\}$'
}

test_a_partition_is_repaired_or_reported()
{
	group 1 'Multicast_Timeout 3' 'Multicast_Window 256'
	watch notices 1 _GMS.east.LOSS

	listen 100 1000 1
	drop 1 ''
	publish 100 1000
	mend 1
	expect_all 100 1

	# The window has only the last of these.
	drop 1 ''
	publish 2000 1000
	expect_notices 'silence null'
	listen 2000 1000 1
	mend 1
	expect_between messages "$(result sub1 received)" 0 400
	deliver 100 1000 1
}

test_a_sender_that_stops_crashes_or_loses_its_server()
{
	group 1 'Multicast_Timeout 2'
	watch notices 1 _GMS.east.LOSS
	crash server0
	expect_notices 'sender null'
	server 0
	await_log gms0 'ready: ' 2
	deliver 100 100 1

	crash server0
	server 0
	await_log gms0 'ready: ' 3
	crash gms0
	expect_notices 'sender null|sender null|silence null'
	gms 0 'Send_Subjects a.>'
	deliver 100 100 1
	finish gms0
	sleep 2 # that it stopped is reported once, and not as silence too
	expect_notices 'sender null|sender null|silence null|sender null'
}

test_a_receiver_that_joins_late_reconnects_or_stops()
{
	make_lan 1
	launch_server 0
	server 1
	gms 0 'Send_Subjects a.>'
	publish 100 100
	watch notices 1 _GMS.east.LOSS
	gms 1 'Receive_Subjects a.>' 'Server_Read_Timeout 0.5' 'Server_Keep_Alive_Timeout 2'
	deliver 100 100 1
	expect_notices ''

	kill -STOP "${PIDS[server1]}"
	defer kill -CONT "${PIDS[server1]}"
	await_log gms1 Server_Keep_Alive_Timeout
	kill -CONT "${PIDS[server1]}"
	expect_notices 'receiver null'
	deliver 100 100 1
	finish gms1
	expect_notices 'receiver null|receiver null'
}

# restart_server_unseen HOST: its gateway finds a new one, with notices watched.
restart_server_unseen()
{
	defer kill -CONT "${PIDS[gms$1]}"
	kill -STOP "${PIDS[gms$1]}"
	crash "server$1"
	server "$1"
	watch notices "$1" _GMS.east.LOSS
	kill -CONT "${PIDS[gms$1]}"
}

# expect_notice_of_unread COUNT: the notice that the sender stopped is lost with them.
expect_notice_of_unread()
{
	group 1 'Multicast_Timeout 2'
	kill -STOP "${PIDS[server1]}"
	publish "$1" 1000
	wait_for 60 has_sent $(($1 * 1000))
	finish gms0
	sleep 2.5
	restart_server_unseen 1
	expect_notices 'receiver null'
}

test_a_server_dies_with_a_past_senders_messages_in_the_gateway()
{
	expect_notice_of_unread 10000
}

test_or_in_its_socket()
{
	expect_notice_of_unread 5
}

test_but_what_it_has_read_is_no_loss()
{
	group 1 'Multicast_Timeout 2'
	deliver 5 1000 1
	finish gms0
	sleep 2.5
	restart_server_unseen 1
	await_log gms1 'ready: ' 2
	sleep 0.5
	expect_notices ''
}

test_a_server_that_is_slow_or_takes_less()
{
	make_lan 1
	launch_server 0
	launch_server 1 'max_payload = 2000' 'client_max_buffer = off'
	launch_gms 0 'Send_Subjects a.>'
	launch_gms 1 'Receive_Subjects a.>' 'Group_Max_Buffer 100KB'
	await_gms 0 1

	# The mark takes 38 bytes in this group.
	listen 1 1962 1
	publish 1 1962
	expect_all 1 1
	listen 1 1963 1
	publish 1 1963
	expect_match notice "$(result sub1 notice)" '"refused","messages":1\}'

	listen 12000 1000 1
	kill -STOP "${PIDS[server1]}"
	defer kill -CONT "${PIDS[server1]}"
	publish 12000 1000
	wait_for 60 has_sent 12000000
	kill -CONT "${PIDS[server1]}"
	expect_match notice "$(result sub1 notice)" '"buffer","messages":[0-9]+\}'
	expect_between messages "$(result sub1 received)" 100 11999
}

has_sent()
{
	(($(bytes_sent 0) > $1))
}

run_cases 5
