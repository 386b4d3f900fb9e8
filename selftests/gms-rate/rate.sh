#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Each direction of the group channel is limited by the side that sends.

# shellcheck source=selftests/multicast/common.sh
source "$(dirname "$0")/../multicast/common.sh"

LOGIN=('User gms' 'Password secret')

# expect_pace BYTES_A_SECOND: from host 0 to host 1. The margin is for the
# bucket, the protocol's own bytes and a busy machine.
expect_pace()
{
	deliver $(($1 * 4 / 2000)) 2000 1
	echo "at $1 B/s, 4 s of messages took $(result sub1 elapsed) ms"
	expect_between "ms at $1 B/s" "$(result sub1 elapsed)" 3400 5500
}

# limit_in HOST CLASS
limit_in()
{
	on "$1" tidegate conn list class "$2" --json | jq -r '.[].limit'
}

limit_is()
{
	[[ $(limit_in "$1" "$2") == "$3" ]]
}

test_limits_from_the_files_and_by_message()
{
	local role=('[bus_role east]' 'users = gms' 'group = east') host

	make_lan 1
	launch_server 0 'group_token_rate = 100KB/s' 'group_max_tokens = 20KB' "${role[@]}" \
		'[datapath]' 'devices = lo'
	launch_server 1 "${role[@]}"
	for host in 0 1; do
		await_log "server$host" 'serving the bus'
		cli "$host" user add gms <<< secret
	done
	# What a gateway sends does not limit what it is sent.
	launch_gms 0 'Send_Subjects a.>' "${LOGIN[@]}" 'Devices lo' 'Group_Token_Rate 5000'
	launch_gms 1 'Receive_Subjects a.>' "${LOGIN[@]}" 'Devices lo' 'Run_As nobody' \
		'Group_Token_Rate 200000' 'Group_Max_Tokens 20000' 'Group_Burst_Interval 0' \
		'Server_Read_Timeout 0.5' 'Server_Keep_Alive_Timeout 2'
	await_gms 0 1
	expect_pace 100000

	cli 0 bus set group east rate off > /dev/null
	expect_pace 200000

	expect_match answer "$(cli 1 bus set gateway east rate 50KB/s)" told
	wait_for 30 limit_is 1 gms-5202 50000
	expect_pace 50000
	expect_eq "the sender's own limit" "$(limit_in 0 gms-5202)" 5000

	echo 'setopt Group_Token_Rate 7000' >> "$WORK/0.cm"
	kill -HUP "${PIDS[gms0]}"
	wait_for 30 limit_is 0 gms-5202 7000
	! logged gms1 'no channel' || fail "$(< "$WORK/gms1")"
}

test_a_channel_that_would_escape_its_limit_is_refused()
{
	make_lan 1
	server 0 'listen = 0.0.0.0:4222' '[bus_role all]' 'users = *' 'group = east'
	launch_gms 1 'Receive_Subjects a.>' 'Server_Names 10.0.0.100' 'Devices lo' \
		'Group_Token_Rate 9000'
	await_log gms1 'no channel: .* not among Devices'
	finish gms1
	gms 1 'Receive_Subjects a.>' 'Server_Names 10.0.0.100' 'Devices e0' 'Group_Token_Rate 9000'
	expect_eq limit "$(limit_in 1 gms-5202)" 9000
}

run_cases 2
