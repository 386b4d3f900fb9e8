#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The command file, the start, and logging in.

# shellcheck source=selftests/multicast/common.sh
source "$(dirname "$0")/common.sh"

# refuse REGEX 'OPTION VALUE'...: they follow those of the example.
refuse()
{
	{
		echo "source $CHECKOUT/Documentation/examples/rtgms.cm"
		printf 'setopt %s\n' "${@:2}"
	} > "$WORK/bad.cm"
	expect_failure 1 "$1" tidegate-gms --check --command "$WORK/bad.cm"
}

test_the_example_as_people_save_it()
{
	local expected

	expected=$(printf '%s\n' 'group east' 'channel to tcp:_node:4222, limit 400KB/s' \
		'multicast to 239.192.0.1:5202 on eth0, limit 2500KB/s' \
		'send prices.>' 'send rates.*' 'receive orders.new')
	cd "$WORK"
	{
		printf '\xef\xbb\xbf/* caf\xe9 */\n'
		sed -E 's/^setopt \w+/\n\t\U&/' "$CHECKOUT/Documentation/examples/rtgms.cm"
	} | sed 's/$/ \r/' > rtgms.cm
	expect_eq outcome "$(tidegate-gms -check)" "$expected"
	echo 'setopt Group_Threshold 2' >> rtgms.cm
	expect_match notes "$(tidegate-gms --check 2>&1)" 'rtgms.cm:[0-9]+: Group_Threshold does not apply'
}

test_bad_options_name_their_cause()
{
	refuse 'bad.cm: Group_Name is not set' 'Group_Name unknown'
	refuse 'bad.cm:2: Group_Name: .* letters' 'Group_Name a.b'
	refuse 'set Send_Subjects, Receive_Subjects' 'Send_Subjects ""' 'Receive_Subjects ""'
	refuse "'a..b' is not a subject" 'Send_Subjects a..b'
	refuse "'a.\*' overlaps" 'Send_Subjects a.*, c, *.b'
	refuse 'is reserved' "Receive_Subjects \$TG.>"
	refuse 'not an IPv4 multicast address' 'Multicast_Address 10.0.0.1:5202'
	refuse 'not an IPv4 multicast address' 'Multicast_Address 239.192.0.1'
	refuse 'Multicast_Interface is not set' 'Multicast_Interface ""'
	refuse 'the multicast rate is 1KB/s; it must be from' 'Multicast_Rate 1000'
	refuse 'power of two' 'Multicast_Window 1000'
	refuse 'only the kernel can enforce; set Devices' 'Devices ""'
	refuse 'does not start servers' 'Server_Names start_always:_node'
	refuse 'Tls_Ca: .*No such file' "Tls_Ca $WORK/none"
	refuse 'Run_As: there is no user' 'Run_As no-such-user'
	expect_failure 1 'cannot open' tidegate-gms --command "$WORK/none"
	expect_failure 2 usage tidegate-gms rtgms.cm
}

test_it_needs_its_interface_and_port_but_no_privilege()
{
	make_lan 0
	server 0
	gms 0 'Send_Subjects a.>' 'Run_As nobody'
	expect_match status "$(< "/proc/${PIDS[gms0]}/status")" $'Uid:\t65534.*CapPrm:\t0+\n'
	expect_failure 1 'a port of its own' on 0 tidegate-gms --command "$WORK/0.cm"
	finish gms0

	chmod a+rx "$WORK"
	start plain 0 setpriv --reuid nobody --clear-groups --regid nogroup \
		tidegate-gms --command "$WORK/0.cm"
	await_log plain 'ready: '
	printf 'setopt %s\n' 'Multicast_Interface e9' "Multicast_Address $ADDRESS:1" >> "$WORK/0.cm"
	expect_failure 1 'on e9: there is no such interface' on 0 tidegate-gms --command "$WORK/0.cm"
}

# turned_away REGEX 'OPTION VALUE'...
turned_away()
{
	launch_gms 0 'Send_Subjects a.>' "${@:2}"
	await_log gms0 "no channel: .*$1"
	! logged gms0 'ready: ' || fail "$(< "$WORK/gms0")"
	crash gms0
}

has_dialed()
{
	[[ $(on 0 ss -Htn state established 'dport = :4222') ]]
}

test_the_channel_logs_in_under_its_role()
{
	local login=('User gms' 'Password secret')

	make_lan 1
	ANONYMOUS=no server 0 '[bus_role east]' 'users = gms' 'group = east' \
		'publish = _GMS.east.>' 'subscribe = a.> _GMS.east.>'
	cli 0 user add gms <<< secret
	turned_away 'connection refused' 'Server_Names _node:1'
	turned_away 'Authorization Violation' 'User gms' 'Password wrong'
	turned_away 'Subscription to "b"' "${login[@]}" 'Send_Subjects b'
	turned_away 'Publish to "_GMS.west.CLAIM"' "${login[@]}" 'Group_Name west'
	make_certificate "$WORK/ca" ca
	turned_away 'offers no TLS' "${login[@]}" "Tls_Ca $WORK/ca.pem"

	kill -STOP "${PIDS[server0]}"
	defer kill -CONT "${PIDS[server0]}"
	turned_away server_connect_timeout 'Server_Connect_Timeout 0.3'
	launch_gms 0 'Send_Subjects a.>' # it stops cleanly while it dials, too
	wait_for 30 has_dialed
	finish gms0
	kill -CONT "${PIDS[server0]}"

	gms 0 'Send_Subjects a.>' "${login[@]}" 'Server_Names _node:1, localhost'
	expect_eq class "$(cli 0 bus clients --json | jq -r '.[].class')" group
	expect_failure 1 "no gateway of 'east' .* Devices" cli 0 bus set gateway east rate 1MB/s
	expect_failure 1 'token_rate: ' cli 0 bus set gateway east rate fast
}

test_the_channel_in_tls()
{
	local name

	make_lan 1
	for name in own other; do
		make_certificate "$WORK/$name" gms
	done
	ANONYMOUS=no server 0 'listen = 0.0.0.0:4222' '[tls]' "certificate = $WORK/own.pem" \
		"client_ca = $WORK/own.pem"
	cli 0 user add gms <<< secret
	turned_away 'TLS: .*self-signed certificate'
	turned_away 'TLS: .*self-signed certificate' "Tls_Ca $WORK/other.pem"
	turned_away 'TLS: .*IP address mismatch' "Tls_Ca $WORK/own.pem" 'Server_Names 10.0.0.100'

	launch_server 1
	launch_gms 1 'Send_Subjects a.>'
	launch_gms 0 'Receive_Subjects a.>' "Tls_Ca $WORK/own.pem" "Tls_Certificate $WORK/own.pem"
	await_gms 0 1
	watch got 0 a.x
	for name in 1 2 3; do
		printf '%0900000d' "$name" | cli 1 pub a.x
	done
	await_log got '3"'
	expect_eq messages "$(seen got '.data | [length, .[-1:]]')" '[900000,"1"]|[900000,"2"]|[900000,"3"]'
}

run_cases 5
