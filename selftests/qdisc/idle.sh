#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Idle retention, max-buffer, and the closing of connections.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

RETENTION_MS=$((2000 * SLOWNESS))
CLOSING=(retention "${RETENTION_MS}ms" on-expiry close)
# Steps of talk that are well within the retention, and well past it
BRIEF_PAUSE=sleep=$((RETENTION_MS * 2 / 5))
LONG_PAUSE=sleep=$((RETENTION_MS + 1000 * SLOWNESS))

# expect_closed_on_time NAME: with a FIN, a retention into its last step
expect_closed_on_time()
{
	expect_eq "end of $1" "$(result "$1" end)" fin
	expect_between "ms until $1 closed" "$(result "$1" after)" \
		$((RETENTION_MS * 3 / 4)) $((RETENTION_MS * 3 / 2))
}

watch_events()
{
	start events server tidegate watch --json
	wait_for 10 is_watching
}

is_watching()
{
	tidegate class set probe rate $((RANDOM + 1))
	[[ -s $WORK/events ]]
}

# events TYPE: the local port of each event of that type
events()
{
	jq -r "select(.event == \"$1\").local | sub(\".*:\"; \"\")" "$WORK/events" | xargs
}

events_are()
{
	[[ $(events "$1") == "$2" ]]
}

test_idle_connection_is_closed_with_a_fin()
{
	attached_pair
	tagged 2000 "${CLOSING[@]}"
	serve 2000 recv=1 send=1 end=60000
	call ipv4 2000 send=1 recv=1 end=20000
	start ipv6 client talk fd00::1 2000 send=1 recv=1 end=20000
	expect_closed_on_time ipv4
	expect_closed_on_time ipv6
	expect_eq 'what the server saw' "$(result server2000 end)" fin
	wait_for 10 is_empty
}

is_empty()
{
	[[ $(module_stat flows) == 0 ]]
}

test_use_keeps_it_alive()
{
	attached_pair
	tagged 2000 "${CLOSING[@]}"
	serve 2000 answer=1
	turn=(send=1 recv=1 "$BRIEF_PAUSE")
	call user 2000 "${turn[@]}" "${turn[@]}" "${turn[@]}" "${turn[@]}" \
		send=1 recv=1 end=20000
	expect_closed_on_time user
}

test_keepalives_do_not()
{
	attached_pair
	tagged 2000 "${CLOSING[@]}"
	serve 2000 keepalive answer=1
	call idle 2000 keepalive send=1 recv=1 end=20000
	expect_closed_on_time idle
	expect_between keepalives $(($(tcp_stat client TcpExtTCPKeepAlive) +
		$(tcp_stat server TcpExtTCPKeepAlive))) 1 $((20 * SLOWNESS))
}

test_slow_reply_is_spared()
{
	attached_pair
	tagged 2000 "${CLOSING[@]}"
	serve 2000 recv=1 send=1 recv=1 "sleep=$((2 * RETENTION_MS + 500))" send=1 end=60000
	call asker 2000 send=1 recv=1 send=1 recv=1 end=20000
	expect_closed_on_time asker
}

test_slow_upload_is_spared()
{
	attached_pair
	tagged 2000 "${CLOSING[@]}"
	serve 2000 send=1 recv=3 send=1 end=60000
	call uploader 2000 recv=1 send=1 "$LONG_PAUSE" send=1 "$LONG_PAUSE" \
		send=1 recv=1 end=20000
	expect_closed_on_time uploader
}

test_throttled_and_stalled_downloads_are_spared()
{
	attached_pair
	tagged 2000 "${CLOSING[@]}" rate 2KB/s burst-interval $((3 * SLOWNESS))s
	tagged 2001 "${CLOSING[@]}"
	serve 2000 "send=$((12000 * SLOWNESS))" end=60000
	serve 2001 send=1000000 end=60000
	call throttled 2000 "recv=$((12000 * SLOWNESS))" end=20000
	call stalled 2001 "$LONG_PAUSE" recv=1000000 print=done
	expect_closed_on_time throttled
	await stalled 'done'
}

test_outgoing_and_untagged_connections_are_spared()
{
	attached_pair
	tidegate class set client "${CLOSING[@]}"
	tidegate tag add peer-port 3000 class client
	start remote client talk listen 3000 end=60000
	serve 22 send=1 end=60000
	await remote ready
	start outgoing server talk 10.0.0.2 3000 send=1 "end=$((2 * RETENTION_MS))"
	call ssh 22 recv=1 "end=$((2 * RETENTION_MS))"
	expect_eq ends "$(result outgoing end) $(result ssh end)" 'open open'
}

test_socket_of_another_namespace_is_never_touched()
{
	attached_pair
	add_container
	tagged 2000 retention 1s on-expiry close max-buffer 1 on-overflow reset
	start contained inner talk listen 2000 send=1 end=60000
	await contained ready
	start idle client talk 10.1.0.2 2000 recv=1 "await=$WORK/tried" end=500
	wait_for 10 conn_is 2000 .state expired
	expect_failure 1 'no TCP socket in this namespace' \
		tidegate conn close "$(conn 2000 .id)"
	: > "$WORK/tried"
	expect_eq end "$(result idle end)" open
}

test_detach_ends_the_closing()
{
	attached_pair
	tagged 2000 retention 60s on-expiry close
	serve 2000 send=1 end=60000
	call idle 2000 recv=1 print=served "await=$WORK/changed" end=2000
	await idle served
	tidegate detach s0
	tidegate class set p2000 retention 100ms
	: > "$WORK/changed"
	expect_eq end "$(result idle end)" open
	expect_eq flows "$(module_stat flows)" 0
}

has_detached()
{
	[[ $(jq -r 'select(.event == "detached").device' "$WORK/events" | xargs) == "$1" ]]
}

test_one_event_for_each_way_to_lose_the_qdisc()
{
	QUEUES=3 attached_pair
	watch_events
	tidegate detach s0
	tidegate attach s0
	tc qdisc replace dev s0 parent 7467:2 fq
	tidegate attach s0 --replace
	configure server 'link delete s0'
	expect_eq count "$(module_stat detached)" 3
	wait_for 10 has_detached 's0 s0 s0'
}

test_states_and_repeated_events()
{
	attached_pair
	tagged 2000 retention 60s
	watch_events
	serve 2000 end=90000
	call silent 2000 "await=$WORK/speak" flood
	wait_for 10 conn_is 2000 .state inactive
	tidegate class set p2000 retention 1s
	wait_for 10 grep -qzP '(?s)(expired.*){6}' "$WORK/events"
	expect_eq state "$(conn 2000 .state)" expired
	: > "$WORK/speak"
	wait_for 10 conn_is 2000 .state active
}

has_reset_one()
{
	[[ $(module_stat reset) == 1 ]]
}

test_peer_that_stops_reading_is_reset()
{
	attached_pair
	# Left to itself, the send buffer may never grow past the limit.
	on server sysctl -qw net.ipv4.tcp_wmem='4096 1000000 4000000'
	tagged 2000 max-buffer 300KB on-overflow reset
	watch_events
	serve 2000 recv=1 answer=60000
	call stalled 2000 send=40 "await=$WORK/reported" end=10000
	call healthy 2000 send=1 chunk=60000 ask=50 "await=$WORK/reported" ask=50 print=done
	wait_for 10 events_are overflow 2000
	wait_for 10 has_reset_one
	: > "$WORK/reported"
	expect_eq end "$(result stalled end)" reset
	await healthy 'done'
	expect_eq resets "$(module_stat reset)" 1
}

has_overflowed_since()
{
	[[ $(events overflow) == "$1 2000"* ]]
}

test_overflow_clears_when_the_socket_drains()
{
	attached_pair
	tagged 2000 max-buffer 50KB
	watch_events
	serve 2000 send=20000000 recv=1 send=20000000 end=60000
	call reader 2000 "await=$WORK/first" recv=20000000 "await=$WORK/again" send=1 \
		"await=$WORK/second" recv=20000000 end=500
	wait_for 10 events_are overflow 2000
	: > "$WORK/first"
	wait_for 10 conn_is 2000 '"\(.bytes >= 20000000) \(.overflow)"' 'true false'
	sleep 1
	# It may have crossed the line again on the way.
	earlier=$(events overflow)
	: > "$WORK/again"
	wait_for 10 has_overflowed_since "$earlier"
	: > "$WORK/second"
	expect_eq end "$(result reader end)" open
}

test_conn_close()
{
	attached_pair
	tagged 2001 rate 1
	serve 2000 send=1 end=60000
	serve 2001 flood
	call idle 2000 recv=1 print=served end=30000
	call backlogged 2001 end=30000
	await idle served
	wait_for 10 conn_is 2001 '.backlog > 0' true
	tidegate conn close "$(conn 2000 .id)"
	tidegate conn close "$(conn 2001 .id)"
	expect_eq ends "$(result idle end) $(result backlogged end)" 'fin reset'
	expect_eq backlog "$(qdisc_stat s0 backlog)" 0
}

ports_are()
{
	[[ $(tidegate conn list --json | jq -r 'map(.local | sub(".*:"; "")) | sort[]' |
		xargs) == "$1" ]]
}

test_silent_flow_without_a_socket_is_forgotten_if_nothing_is_lost()
{
	attached_pair
	add_container
	tidegate tag add payload nats class client
	tagged 2001 rate 100 max-tokens 100KB
	start broker inner talk listen 2000 'say=INFO {}' "await=$WORK/ping" say=PING sleep=90000
	await broker ready
	start subscriber client talk 10.1.0.2 2000 hear=7 print=greeted hear=4 \
		print=pinged sleep=90000
	await subscriber greeted
	on server spray udp 10.0.0.2 2001 1 50
	on server spray udp 10.0.0.2 2002 1
	on server spray udp 10.0.0.2 2003 1
	tidegate conn set "$(conn 2003 .id)" rate 1MB/s
	sleep $((24 / SLOWNESS))
	ports_are '2000 2001 2002 2003' || fail 'a flow was forgotten early'
	sleep 6
	wait_for 30 ports_are '2000 2001 2003'
	: > "$WORK/ping"
	await subscriber pinged
	expect_eq 'class after the silence' "$(conn 2000 .class)" client
}

run_net_cases 4
