#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Clients that are slow, stalled, silent or gone, and the limits on buffers.

# shellcheck source=selftests/bus/common.sh
source "$(dirname "$0")/common.sh"

# sip CLIENT: reads some 2 MB a second, into $WORK/CLIENT
sip()
{
	exec perl -e 'while (sysread STDIN, $_, 100000) {
		syswrite STDOUT, $_;
		select undef, undef, undef, 0.05;
	}' <&"${FDS[$1]}" >> "$WORK/$1"
}

has_received()
{
	[[ $(grep -ac '^MSG ' "$WORK/$1") == "$2" ]]
}

test_connect_timeout()
{
	start_bus 'client_connect_timeout = 4'
	join prompt
	dial mute
	dial halting
	printf 'CONNECT {' >&"${FDS[halting]}"
	expect_last_words mute "-ERR 'Authentication Timeout'"
	expect_last_words halting "-ERR 'Authentication Timeout'"
	expect_heard prompt ''
}

test_a_stalled_subscriber_is_cut_and_holds_no_one_up()
{
	start_bus 'client_max_buffer = 4MB' 'client_drain_timeout = 10m'
	join stalled
	tell stalled 'SUB > 1'
	pump --port "$BUS" --login "$BUS_LOGIN" --megabytes 40 --window 500000 > /dev/null
	ended client_max_buffer 1
	expect_eq pauses "$(counter .bus.pauses)" 0
	# An error would keep libnats from coming back.
	expect_eq 'what it was sent' \
		"$(grep -aoE -- '^MSG|-ERR' <&"${FDS[stalled]}" 2> /dev/null | uniq || true)" MSG
	expect_match log "$(< "$TIDEGATE_STATE.log")" \
		"dropped client 1 'stalled' of user 'app' at 127.0.0.1:[0-9]+: client_max_buffer"
}

test_a_subscriber_to_another_subject_is_not_held_up_either()
{
	start_bus 'client_max_buffer = 1MB' 'client_drain_timeout = 10m'
	for client in pub stalled healthy; do
		join $client
	done
	tell stalled 'SUB bulk 1'
	tell healthy 'SUB tick 1'
	printf 'PUB tick 0\r\n\r\nPUB bulk 10000\r\n%010000d\r\n' 0 | repeat pub 2000 &
	drain healthy 2000
	ended client_max_buffer 1
}

test_a_publisher_waits_for_its_only_subscriber()
{
	start_bus 'client_max_buffer = 1MB' 'client_drain_timeout = 30' \
		'client_read_timeout = 1' 'client_keep_alive_timeout = 30'
	for client in one two slow; do
		join $client
	done
	tell slow 'SUB a 1'
	: > "$WORK/slow"
	spawn sip slow
	flood one a 3000 &
	flood two a 3000 &
	wait_for 60 has_received slow 6000
	expect_between pauses "$(counter .bus.pauses)" 1 100000
	expect_eq cut "$(counter .bus.ended.client_max_buffer)" 0
}

test_a_publisher_does_not_wait_for_one_that_stalls()
{
	start_bus 'client_max_buffer = 1MB' 'client_drain_timeout = 0.5'
	join pub
	join stalled
	tell stalled 'SUB a 1'
	flood pub a 20000
	expect_heard pub ''
	ended client_max_buffer 1
}

test_large_messages_do_not_add_up()
{
	start_bus 'client_max_buffer = 50KB'
	join pub
	join sub
	tell sub 'SUB a 1'
	for _ in 1 2 3; do
		flood pub a 1 1000000 &
		wait $!
		expect_heard pub ''
		# This PONG has to wait behind a message that is past the limit.
		say sub PING
		expect_eq bytes "$(head -c 1000025 <&"${FDS[sub]}" | wc -c)" 1000025
		expect_heard sub ''
	done
	expect_eq state "$(show buffers '.[1] | [.name, .pending, .state]')" \
		'["sub",0,"keeping_up"]'
}

# One read of the publisher's is far more than the cap, for them all together.
test_a_wide_fan_out_does_not_trip_the_cap()
{
	start_bus 'max_buffers = 8MB' 'max_payload = 1KB'
	pump --port "$BUS" --login "$BUS_LOGIN" --megabytes 1 --subscribers 300 \
		--window 50000 > /dev/null
	expect_eq cut "$(counter .bus.ended.max_buffers)" 0
}

test_subscribers_share_a_large_body()
{
	local n

	start_bus 'client_drain_timeout = 10m' 'client_max_buffer = 30MB'
	join pub
	for n in {1..20}; do
		join "sub$n"
		tell "sub$n" 'SUB a 1'
	done
	flood pub a 120 100000
	expect_heard pub ''
	expect_between pending "$(show buffers 'map(.pending) | add')" 100000000 240100000
	expect_between memory "$(counter .bus.buffered)" 5000000 14000000
}

test_all_buffers_together_are_capped()
{
	local n

	start_bus 'max_buffers = 8MB' 'client_max_buffer = 0'
	for client in pub small big; do
		join $client
		tell $client "SUB $client 1"
	done
	flood pub small 1000
	flood pub big 20000
	ended max_buffers 1
	drain small 1000

	# Messages that never become whole count too.
	for n in {1..12}; do
		join "part$n"
		(printf 'PUB a 1000000\r\n%0999000d' 0 >&"${FDS[part$n]}") 2> /dev/null || true
	done
	wait_for 30 counter_is '.bus.ended.max_buffers >= 5' true
	expect_between memory "$(counter .bus.buffered)" 0 8000000
	expect_heard pub ''
}

trickle()
{
	while say pub PONG 'PUB a 1' x; do
		sleep 0.05
	done
}

answer_pings()
{
	while next_line live; do
		[[ $LINE != PING ]] || say live PONG
	done
}

test_a_silent_client_is_probed_despite_steady_traffic()
{
	start_bus 'client_read_timeout = 0.3' 'client_keep_alive_timeout = 3'
	for client in live pub dead; do
		dial $client
		say $client "$(greeting $client app '"echo":false')" 'SUB a 1'
	done
	spawn trickle
	spawn answer_pings
	ended client_keep_alive_timeout 1
	expect_eq subscribers "$(show subscriptions 'map(.client) | sort')" '[1,2]'
	expect_eq "the dead one's" "$(grep -aE '^(PING|-ERR)' <&"${FDS[dead]}" | tr -d '\r' | paste -sd '|')" \
		"PING|-ERR 'Stale Connection'"
}

test_what_came_before_a_reset_is_delivered()
{
	start_bus
	join sub
	tell sub 'SUB a 1'
	# Closing with INFO unread resets the connection, perhaps during the login.
	printf '%s\r\n' "$(greeting brief app)" 'PUB a 1' 1 'PUB a 1' 2 > "$WORK/script"
	for _ in {1..20}; do
		cat "$WORK/script" > "/dev/tcp/127.0.0.1/$BUS"
	done
	drain sub 40
	ended closed 20
}

test_a_heartbeat_does_not_cost_a_subscriber_its_protection()
{
	start_bus 'client_max_buffer = 1MB' 'client_drain_timeout = 30'
	for client in pub slow monitor; do
		join $client
	done
	tell slow 'SUB a 1'
	tell monitor 'SUB beat 1'
	: > "$WORK/slow"
	spawn sip slow
	for _ in {1..10}; do
		say pub 'PUB beat 0' ''
		flood pub a 500
	done &
	wait_for 60 has_received slow 5000
}

test_a_standby_gets_the_message_that_ends_the_primary()
{
	local taken

	start_bus 'client_max_buffer = 200KB' 'client_drain_timeout = off'
	for client in a b pub; do
		join $client
	done
	tell a 'SUB job sorted:q 1'
	tell b 'SUB job sorted:q 1'
	until counter_is .bus.ended.client_max_buffer 1; do
		flood pub job 100
		expect_heard pub ''
	done
	taken=$(counter '.bus | [.messages_in, .messages_out]' | jq -c unique)
	expect_match 'messages in and out' "$taken" '^\[[0-9]+\]$'
}

test_the_memory_of_subscriptions_is_capped()
{
	local deep n

	start_bus 'max_subscription_memory = 1MB'
	join hog
	join modest
	deep=$(printf '.x%.0s' {1..100})
	for n in {1..90}; do
		say hog "SUB $n$deep $n"
	done
	expect_heard hog ''
	expect_between bytes "$(counter .bus.subscription_memory)" 900000 1000000
	for n in {1..20}; do
		tell modest "SUB $n$deep $n"
	done
	ended max_subscription_memory 1
	await_subscriptions 20
	hang_up modest
	wait_for 30 counter_is .bus.subscription_memory 0
}

test_the_input_of_a_paused_publisher_counts()
{
	start_bus 'client_max_buffer = 200KB' 'client_drain_timeout = 10m'
	for client in pub late stalled; do
		join $client
	done
	tell stalled 'SUB a 1'
	spawn flood pub a 20000 2> /dev/null
	wait_for 30 counter_is '.bus.pauses > 0' true
	flood late a 1 10
	wait_for 30 shows buffers '.[1].paused' true
	before=$(counter .bus.buffered)
	flood late a 10
	wait_for 30 counter_is ".bus.buffered >= $before + 10000" true
}

test_write_timeout()
{
	start_bus 'client_write_timeout = 0.5' 'client_max_buffer = off'
	join pub
	join stalled
	tell stalled 'SUB a 1'
	flood pub a 10000
	ended client_write_timeout 1
	expect_heard pub ''
}

test_zero_is_off()
{
	local option lines=()

	for option in max_client_conns max_subscriptions max_buffers client_max_buffer \
		client_{connect,read,keep_alive,write,drain}_timeout watch_interval \
		{client,server,group}_{token_rate,max_tokens,burst_interval}; do
		lines+=("$option = 0")
	done
	start_bus "${lines[@]}"
	dial late
	join pub
	join stalled
	tell stalled 'SUB a 1'
	flood pub a 30000
	sleep 1.5
	tell late "$(greeting late app)"
	drain stalled 30000

	reload_bus 'client_read_timeout = 0.1' 'client_keep_alive_timeout = 0'
	for _ in 1 2 3 4 5; do
		next_line late
		expect_eq probe "$LINE" PING
	done
}

test_too_many_clients()
{
	start_bus 'max_client_conns = 2'
	join a
	join b
	dial c
	expect_last_words c "-ERR 'maximum connections exceeded'"
	hang_up a
	wait_for 30 counter_is .bus.clients 1
	join c
}

test_clients_vanish_in_mid_stream()
{
	local n

	start_bus
	join witness admin
	tell witness "SUB $TG.WATCH.> 1"
	pump --port "$BUS" --login "$BUS_LOGIN" --ms 1500 --window 20000 > /dev/null &
	for n in {1..60}; do
		dial brief
		say brief "$(greeting brief app)" 'SUB b.> 1' 'SUB *.*.x q 2' 'SUB never 3' \
			"UNSUB 1 $n" 'UNSUB 3 5' PING
		((n % 3 == 0)) || next_line brief
		printf 'PUB half 10\r\nx' >&"${FDS[brief]}"
		hang_up brief
		sleep 0.02
	done
	wait $!
	await_subscriptions 1
	expect_eq subjects "$(show subjects .)" '[]'
}

test_an_idle_client_takes_a_kilobyte_at_most()
{
	local most=1000

	# The sanitizer pads every allocation.
	! ldd "$(command -v tidegated)" | grep -q libasan || most=10000
	start_bus
	expect_between bytes "$(busprobe idle "$BUS" "$GATEWAY" 3000)" 100 $most
}

run_cases 4
