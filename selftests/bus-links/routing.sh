#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What clients and administrators see of linked servers.

# shellcheck source=selftests/bus-links/mesh.sh
source "$(dirname "$0")/mesh.sh"

# The links that messages have crossed, and how many.
traffic()
{
	show links 'map(select(.messages_out > 0) | "\(.server)>\(.to):\(.messages_out)") | sort | join(" ")'
}

test_a_message_takes_the_shortest_path_and_each_link_once()
{
	start_ring a b c d e
	guest pub a
	guest c1 c 'SUB x.* 1' 'SUB x.> 2'
	guest c2 c 'SUB x.* 1' 'SUB x.y q 2'
	guest b1 b 'SUB x.y 1'
	tell pub 'PUB x.y 2' hi 'PUB unwanted 0' ''
	settle a
	expect_eq traffic "$(traffic)" 'a>b:1 b>c:1'
	expect_heard b1 'MSG x.y 1 2|hi'
	expect_eq messages "$(count_heard c1) $(count_heard c2)" '2 2'

	tell c1 'UNSUB 1' 'UNSUB 2'
	hang_up c2
	at c
	await_subscriptions 0
	settle c
	tell pub 'PUB x.y 2' hi
	expect_eq traffic "$(at a; traffic)" 'a>b:2 b>c:1'
}

test_routes_as_text_and_as_a_graph()
{
	start_ring a b c d e
	at a
	expect_eq routes "$(tidegate bus routes | tr -s ' ' | paste -sd '|')" \
		'SERVER HOPS PATH LINKS UPLINK|a 0 - b,e -|b 1 b a,c -|c 2 b > c b,d -|d 2 e > d c,e -|e 1 e a,d -'
	tidegate bus routes --dot > "$WORK/dot"
	expect_eq edges "$(gvpr 'E { printf("%s%s:%s\n", tail.name, head.name, $.style); }' "$WORK/dot" |
		sort | paste -sd ' ')" 'ab:bold ae:bold bc:bold cd: de:bold'
}

test_requests_headers_and_large_messages()
{
	start_line a b c
	guest service c 'SUB help 1'
	guest asker a
	# The inbox and the request are in one packet, and the answer is prompt.
	say asker 'SUB inbox 1' 'HPUB help inbox 18 20' NATS/1.0 'A: b' '' hi
	next_line service
	say service 'PUB inbox 2' ok
	expect_eq request "$LINE|$(heard service)" 'HMSG help 1 inbox 18 20|NATS/1.0|A: b||hi'
	settle c
	expect_heard asker 'MSG inbox 1 2|ok'
	say asker 'PUB void inbox 0' ''
	expect_match answer "$(heard asker)" 'NATS/1.0 503'

	head -c 1048576 /dev/urandom > "$WORK/random"
	for name in b c; do
		at $name
		tidegate sub big --count 1 > "$WORK/big.$name" &
		readers+=($!)
	done
	at a
	wait_for 30 shows interest 'map(select(.server == "a" and .subject == "big")) | length' 2
	tidegate pub big < "$WORK/random"
	wait "${readers[@]}"
	echo >> "$WORK/random"
	cmp "$WORK/big.b" "$WORK/random"
	cmp "$WORK/big.c" "$WORK/random"
}

test_members_get_equal_shares_wherever_they_are()
{
	start_line a b c
	guest c1 c 'SUB job q 1'
	guest a1 a 'SUB job q 1'
	guest c2 c 'SUB * q 1'
	guest b1 b 'SUB job q 1' 'SUB job other 2'
	guest c3 c 'SUB job q 1'
	guest pub a
	flood pub job 50 1
	expect_heard pub ''
	settle a
	expect_eq shares "$(for member in a1 b1 c1 c2 c3; do count_heard $member; done | xargs)" \
		'10 60 10 10 10'

	# The last two for a member that has finished go to another on its server.
	tell c1 'UNSUB 1 11'
	printf 'PUB job 1\r\nx\r\n%.0s' {1..15} | repeat pub 1
	expect_heard pub ''
	settle a c
	expect_eq shares "$(count_heard c1) $(($(count_heard c2) + $(count_heard c3)))" '1 8'
	views_are_exact
}

test_a_member_that_is_dismissed_is_picked_no_more()
{
	start_line a b
	guest stays a 'SUB job q 1'
	guest rude b 'SUB job q 1'
	say rude NONSENSE
	expect_last_words rude "-ERR 'Unknown Protocol Operation'"
	settle b
	guest pub a 'PUB job 0' '' 'PUB job 0' ''
	expect_eq messages "$(count_heard stays)" 2
}

test_a_sorted_group_has_one_primary_for_all_servers()
{
	start_line a b
	guest second a 'SUB job sorted:q 1'
	guest first b 'SUB job sorted:q 1'
	for name in a b; do
		tidegate --state "$WORK/$name" pub job x
	done
	settle a b
	expect_eq messages "$(count_heard first) $(count_heard second)" '2 0'
	kill_server b
	await_links 0 a
	tidegate pub job x
	expect_heard second 'MSG job 1 1|x'
}

test_a_weighted_group_passes_over_a_backlog_elsewhere()
{
	COMMON=('client_max_buffer = off')
	start_line a b
	guest busy b 'SUB job weighted:q 1' 'SUB bulk 2'
	guest here a 'SUB job weighted:q 1'
	guest pub b
	flood pub bulk 10000
	expect_heard pub ''
	sleep 0.3
	settle b
	guest boss a
	flood boss job 10 1
	expect_heard boss ''
	expect_eq messages "$(count_heard here)" 10
}

test_projects_and_permissions_hold_across_servers()
{
	COMMON=('[bus_role desk]' 'users = ann' 'project = desk' 'deny_publish = no'
		'deny_subscribe = secret')
	start_line a b
	for name in a b; do
		at $name
		add_users ann
		join "ann_$name" ann
		tell "ann_$name" 'SUB > 1'
		guest "other_$name" $name 'SUB > 1'
	done
	say ann_a 'PUB yes 0' '' 'PUB no 0' '' 'PUB secret 0' ''
	heard ann_a > /dev/null
	say other_a 'PUB plain 0' ''
	heard other_a > /dev/null
	settle a
	expect_heard ann_b 'MSG yes 1 0|'
	expect_heard other_b 'MSG plain 1 0|'
}

test_a_member_is_not_picked_for_what_it_may_not_have()
{
	COMMON=('[bus_role desk]' 'users = ann' 'deny_subscribe = jobs.secret')
	start_line a b
	add_users ann
	join ann ann
	tell ann 'SUB jobs.* q 1'
	settle b
	guest bob a 'SUB jobs.* q 1'
	say bob 'PUB jobs.secret 0' '' 'PUB jobs.secret 0' ''
	expect_heard bob 'MSG jobs.secret 1 0||MSG jobs.secret 1 0|'
}

test_each_of_many_groups_gets_one_copy()
{
	local i subs=()

	for ((i = 1; i <= 120; i++)); do
		subs+=("SUB x q$((i * 37 % 1009)) $i")
	done
	start_line a b
	guest far b "${subs[@]}"
	guest near a "${subs[@]:0:60}"
	for _ in 1 2; do
		tidegate --state "$WORK/a" pub x ''
	done
	settle a
	expect_eq 'groups, by their copies' "$({ heard far; heard near; } |
		grep -o 'MSG x [0-9]*' | sort | uniq -c | awk '{ print $1 }' | uniq -c | xargs)" '120 2'
}

# Their names would make a frame of 84 MB, which no link takes.
test_too_many_groups_miss_a_message_and_the_link_stays()
{
	COMMON=('max_subscription_memory = off')
	start_server a ''
	start_server b ''
	guest many b
	perl -e 'printf "SUB x %04000d $_\r\n", $_ for 1 .. 21000' >&"${FDS[many]}"
	tell many 'SUB x plain' 'SUB last last'
	reconfigure b a
	await_links 1 a b
	guest pub a
	wait_for 30 reaches pub many last
	settle a
	heard many > /dev/null
	tell pub 'PUB x 0' ''
	settle a
	expect_eq 'groups that missed it' "$(counter .bus.denied)" $((21000 - 2092))
	expect_eq copies "$(count_heard many)" $((1 + 2092))
	expect_eq 'links lost' "$(counter .bus.links_lost)" 0
}

test_polls_and_watches_cover_all_servers()
{
	start_line a b c
	at a
	tidegate bus clients --watch --count 1 > "$WORK/news" &
	await_subscriptions 1
	settle a
	guest one c 'SUB x 1'
	wait $!
	expect_eq news "$(jq -c '[.event, .server, .name]' "$WORK/news")" '["connect","c","one"]'
	guest two a 'SUB x 1'
	at b
	expect_eq servers "$(show servers 'map(.name)')" '["a","b","c"]'
	expect_eq clients "$(show clients 'map([.server, .name])')" '[["a","two"],["c","one"]]'
	expect_eq subjects "$(show subjects 'map([.server, .subject, .subscriptions])')" \
		'[["a","x",1],["c","x",1]]'
	expect_eq projects "$(show projects 'map(.subscriptions)')" '[1,0,1]'

	freeze c
	expect_failure 1 'server c: no answer in time' tidegate bus clients
}

test_all_interest_comes_again_after_a_reset()
{
	COMMON=('server_max_buffer = 1MB')
	start_server a ''
	guest many a
	seq 60000 | sed 's/.*/SUB a.long.subject.& &/' | repeat many 1
	expect_heard many ''
	start_server b a
	wait_for 30 shows interest length 60000

	reconfigure b ''
	await_links 0 a b
	expect_eq interest "$(show interest length)" 0
	tell many 'UNSUB 1' 'SUB new q new'
	reconfigure b a
	await_links 1 b
	wait_for 30 views_are_exact
	expect_eq 'links lost' "$(counter .bus.links_lost)" 1
}

# The message that is slow to come is held up in b.
test_a_shorter_route_neither_loses_nor_reorders()
{
	start_line a b c
	guest sub c 'SUB x 1'
	guest pub a
	freeze b
	tell pub 'PUB x 1' 1
	reconfigure a c
	await_links 3 c a
	tell pub 'PUB x 1' 2
	sleep 0.3
	expect_heard sub ''
	thaw b
	settle a
	expect_heard sub 'MSG x 1 1|1|MSG x 1 1|2'

	# One that died with b is not waited for.
	reconfigure a ''
	await_links 2 a c
	settle a
	freeze b
	tell pub 'PUB x 1' 3
	reconfigure a c
	await_links 3 c a
	tell pub 'PUB x 1' 4
	kill_server b
	await_links 1 c a
	settle a
	expect_heard sub 'MSG x 1 1|4'
}

test_a_publisher_waits_for_its_only_subscriber_two_links_away()
{
	start_line a b c
	guest slow c 'SUB x 1'
	guest pub a
	flood pub x 40000 &
	at a
	wait_for 30 counter_is '.bus.pauses > 0' true
	# Others still get through.
	guest other c 'SUB y 1'
	tidegate --state "$WORK/a" pub y hello
	settle a
	expect_heard other 'MSG y 1 5|hello'
	drain slow 40000
}

# All that was sent has been echoed, so only a question can show that b is gone.
test_a_publisher_does_not_wait_for_a_subscriber_whose_server_is_silent()
{
	start_server a '' 'client_drain_timeout = 1' 'server_read_timeout = off'
	start_server b a 'client_drain_timeout = 10m'
	await_links 1 a b
	guest slow b 'SUB x 1'
	guest pub a
	flood pub x 20000 &
	wait_for 30 counter_is '.bus.pauses > 0' true
	sleep 2
	expect_between 'messages while b answers' "$(counter .bus.messages_in)" 1 19999
	freeze b
	wait_for 20 counter_is .bus.messages_in 20000
}

test_libnats_flat_out_across_a_link_is_not_cut_off()
{
	start_line a b
	PUBLISH_TO=nats://${CLIENTS_AT[a]} natsapp flat-out "nats://${CLIENTS_AT[b]}"
}

test_a_stalled_subscriber_holds_up_no_link()
{
	COMMON=('client_drain_timeout = 10m')
	start_line a b
	guest stalled b 'SUB > 1'
	pump --port "${CLIENTS_AT[a]##*:}" --subscriber-port "$BUS" --megabytes 40 > /dev/null
	ended client_max_buffer 1
	expect_eq 'links lost' "$(counter .bus.links_lost)" 0
}

test_clients_fail_over_to_a_server_that_came_later()
{
	start_server a ''
	add_users app
	start_app one 'sub x' flush
	natsapp fail-over "nats://app:secret@127.0.0.1:$BUS" > "$WORK/natsapp" &
	natsapp=$!
	await_subscriptions 2
	start_server b ''
	add_users app
	reconfigure b a
	await_links 1 a
	app one flush
	wait_for 30 grep -q discovered "$WORK/natsapp"

	kill_server a
	at b
	await_subscriptions 2
	tidegate pub x moved
	wait "$natsapp"
	wait_for 30 app_got one 'x moved'

	kill_server b
	run_server b
	await_subscriptions 1
}

run_cases 3
