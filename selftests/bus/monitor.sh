#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Monitoring by poll and by watch, and the commands pub and sub.

# shellcheck source=selftests/bus/common.sh
source "$(dirname "$0")/common.sh"

test_polls()
{
	start_bus 'name = hub'
	join one
	join two admin
	tell one 'SUB a.* 1' 'SUB a.b q 2'
	tell two 'SUB a.* 7' 'PUB none 3' abc
	tidegate pub a.b hello
	heard one > /dev/null
	heard two > /dev/null

	expect_eq clients "$(show clients 'map([.id, .name, .user, .class, .subscriptions])')" \
		'[[1,"one","app","client",2],[2,"two","admin","client",1]]'
	expect_eq subjects "$(show subjects 'map([.subject, .subscriptions, .delivered])')" \
		'[["a.*",2,2],["a.b",1,1]]'
	expect_eq subscriptions "$(show subscriptions 'map([.subject, .queue, .client, .sid])')" \
		'[["a.*",null,1,"1"],["a.b","q",1,"2"],["a.*",null,2,"7"]]'
	expect_eq traffic "$(show traffic 'map([.messages_in, .bytes_in, .messages_out, .bytes_out])')" \
		'[[0,0,2,10],[1,3,1,5]]'
	expect_eq servers "$(show servers 'map([.name, .address, .clients, .messages_in])')" \
		"[[\"hub\",\"127.0.0.1:$BUS\",2,2]]"
	expect_match table "$(tidegate bus clients)" 'PROJECT +ID +NAME.*default +1 +one +app'
	expect_eq 'on the bus' "$(ask two "$TG.POLL.projects" | jq -c 'map([.project, .bytes_out])')" \
		'[["default",15]]'
	expect_match answer "$(ask two "$TG.POLL.weather")" "no topic 'weather'"
	expect_match answer "$(ask two "$TG.POLL.clients.x")" "no project 'x'"
}

# news FILTER: of what has come for the watcher
news()
{
	heard watcher | tr '|' '\n' | grep -v ^MSG | jq -rc "$1" | paste -sd ' '
}

test_watches_of_events()
{
	start_bus
	join watcher admin
	tell watcher "SUB $TG.WATCH.clients.* 1" "SUB $TG.WATCH.subjects.default 2" \
		"SUB $TG.WATCH.subscriptions.* 3"
	join one
	tell one 'SUB a 1' 'SUB a 2' 'UNSUB 1'
	say one NONSENSE
	hang_up one
	ended protocol_error 1
	expect_eq events "$(news '[.event, .sid // .subject // .reason // .name] | join(":")')" \
		'connect:one subscribe:1 add:a subscribe:2 unsubscribe:1 unsubscribe:2 remove:a disconnect:protocol_error'
}

test_watches_of_figures()
{
	start_bus 'watch_interval = 50ms' 'client_drain_timeout = 0.1'
	join pub
	join stalled
	tell stalled 'SUB a 1'
	flood pub a 9000
	wait_for 30 shows buffers '.[1].state' stalled
	expect_eq buffers "$(tidegate bus buffers --watch --count 2 | jq -c '.[1].pending > 1000000')" \
		$'true\ntrue'
	expect_heard pub ''
	expect_eq traffic "$(tidegate bus traffic --watch --count 1 | jq '.[0].bytes_in')" 9000000
	expect_eq projects "$(tidegate bus projects --watch --count 1 | jq '.[0].messages_out')" 9000
}

test_pub_and_sub()
{
	start_bus
	tidegate sub 'a.>' --count 3 > "$WORK/plain" &
	plain=$!
	tidegate sub 'a.*' --queue q --json --count 1 > "$WORK/json" &
	await_subscriptions 2
	tidegate pub a.b 'two words'
	tidegate pub a.b.c ''
	head -c 1048576 /dev/urandom > "$WORK/random"
	tidegate pub a.b < "$WORK/random"
	wait "$plain" $!
	cmp "$WORK/plain" <(printf 'two words\n\n'; cat "$WORK/random"; echo)
	expect_eq json "$(< "$WORK/json")" '{"subject":"a.b","data":"two words"}'
}

test_requests_and_refusals()
{
	start_bus 'max_payload = 100'
	join service
	tell service 'SUB help 1'
	tidegate pub --request help me > "$WORK/reply" &
	next_line service
	read -r _ _ _ inbox _ <<< "$LINE"
	say service "PUB $inbox 2" ok
	wait $!
	expect_eq reply "$(< "$WORK/reply")" ok

	expect_failure 1 'no one is subscribed to void' tidegate pub --request void x
	expect_failure 1 'larger than max_payload, 100B' tidegate pub a "$(printf %0101d 0)"
	expect_failure 1 'Invalid Publish Subject' tidegate pub 'a.*' x
	expect_failure 1 'Invalid Subject' tidegate sub a..b
	expect_failure 2 'no white space' tidegate pub 'a b' x
	expect_failure 1 'only the kernel' tidegate bus set client service rate 1MB/s
	expect_failure 1 'bits or bytes' tidegate bus set client service rate 1mbps
	expect_failure 1 'no daemon runs' tidegate --state "$WORK" bus clients
	expect_eq 'mode of the socket' "$(stat -c %a "$TIDEGATE_STATE/bus")" 700
}

run_cases 3
