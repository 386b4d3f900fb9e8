#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What reaches the receivers, and at what cost on the wire.

# shellcheck source=selftests/multicast/common.sh
source "$(dirname "$0")/common.sh"

TEN=({1..10})

# cost COUNT SIZE HOST...: the sender's bytes for delivering to them
cost()
{
	local before

	listen "$@"
	before=$(bytes_sent 0)
	publish "$1" "$2"
	expect_all "$1" "${@:3}"
	echo $(($(bytes_sent 0) - before))
}

test_ten_receivers_cost_as_one_and_outlast_loss()
{
	local ten one host

	group 10
	ten=$(cost 20000 128 "${TEN[@]}")

	# The sender loses requests for repairs, too.
	for host in 0 "${TEN[@]}"; do
		drop "$host" 'numgen random mod 100 < 5'
	done
	deliver 20000 128 "${TEN[@]}"
	deliver 60 -1000000 "${TEN[@]}"
	for host in 0 "${TEN[@]}"; do
		expect_between "packets that $host lost" "$(dropped "$host")" 10 100000
		mend "$host"
	done

	for host in {2..10}; do
		finish "gms$host"
	done
	one=$(cost 20000 128 1)
	echo "bytes for one receiver: $one; for ten: $ten"
	expect_between 'bytes for one' "$one" $((20000 * 128)) $((20000 * 160))
	expect_between 'bytes for ten' "$ten" $((one * 90 / 100)) $((one * 110 / 100))
}

# say HOST LINE...: to its server, as a client that knows headers
say()
{
	# shellcheck disable=SC2016
	printf '%s\r\n' 'CONNECT {"verbose":false,"headers":true}' "${@:2}" PING |
		on "$1" bash -c 'exec 3<> /dev/tcp/127.0.0.1/4222; cat >&3; grep -qa -m 1 PONG <&3'
}

test_headers_and_replies_cross_both_ways()
{
	make_lan 1
	launch_server 0
	launch_server 1
	launch_gms 0 'Send_Subjects a.>' 'Receive_Subjects _INBOX.>'
	launch_gms 1 'Send_Subjects _INBOX.>' 'Receive_Subjects a.>'
	await_gms 0 1
	watch got 1 'a.*'

	say 0 'HPUB a.x b.y 18 20' NATS/1.0 'K: v' '' hi 'PUB a.empty 0' ''
	cli 0 pub a.ask '' --request > "$WORK/answer" &
	await_log got a.ask
	cli 1 pub "$(seen got 'select(.subject == "a.ask").reply')" yes
	wait $!
	expect_eq answer "$(< "$WORK/answer")" yes
	expect_eq messages "$(seen got 'select(.subject != "a.ask") | [.reply, .headers, .data]')" \
		'["b.y","NATS/1.0\r\nTidegate-Multicast: east\r\nK: v\r\n\r\n","hi"]|[null,"NATS/1.0\r\nTidegate-Multicast: east\r\n\r\n",""]'
}

test_only_the_configured_subjects_are_republished()
{
	local subject

	make_lan 2
	launch_server 0
	launch_server 1
	launch_server 2
	launch_gms 0 'Send_Subjects >'
	launch_gms 1 'Receive_Subjects a.*, c'
	launch_gms 2 'Receive_Subjects >' 'Group_Name west'
	await_gms 0 1 2
	watch got1 1 '>'
	watch got2 2 '>'
	for subject in a.1 b a.1.1 c.1 _GMS.east.LOSS c; do
		cli 0 pub $subject x
	done
	await_log got1 '"subject":"c"'
	expect_eq subjects "$(seen got1 'select(.subject != "_GMS.east.CLAIM").subject')" 'a.1|c'
	expect_eq 'another group' "$(< "$WORK/got2")" ''
}

test_stray_datagrams_harm_no_one()
{
	local target subject

	make_lan 2
	configure 2 'route add default dev e0'
	launch_server 0
	launch_server 1
	launch_gms 0 'Send_Subjects a.>' 'Multicast_Rate 1MB/s'
	launch_gms 1 'Receive_Subjects >'
	await_gms 0 1
	listen 20000 128 1
	publish 20000 128
	for target in $ADDRESS 10.0.0.100 10.0.0.101; do
		on 2 stray noise "$target" 5202 east
	done
	expect_all 20000 1

	watch got 1 '>'
	for subject in $'b 1\r\nx\r\nPUB c' 'b c' b..c "\$TG.POLL.servers" _GMS.east.LOSS; do
		on 2 stray record $ADDRESS 5202 east "$subject" ''
	done
	on 2 stray record $ADDRESS 5202 east b $'r\r\n'
	on 2 stray record $ADDRESS 5202 east b "\$TG.INBOX.x"
	on 2 stray record $ADDRESS 5202 west b ''
	on 2 stray record $ADDRESS 5202 east last ''
	await_log got '"last"'
	expect_eq 'what was republished' "$(seen got 'select(.data == "stray" or .data == "x").subject')" last
	! logged gms1 'no channel: .*(closed|says)' || fail "$(< "$WORK/gms1")"
}

test_the_multicast_leg_has_a_limit()
{
	group 1 'Pgm_Source_Max_Trans_Rate 16000000.0'
	deliver 4000 1000 1
	# 4.2 MB at 2 MB/s. A busy machine can only make it slower.
	expect_between 'time in ms' "$(result sub1 elapsed)" 2000 20000
}

run_cases 3
