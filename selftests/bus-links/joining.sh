#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# How links come up, and who is refused.

# shellcheck source=selftests/bus-links/mesh.sh
source "$(dirname "$0")/mesh.sh"

# has_trouble NAME REGEX
has_trouble()
{
	at "$1"
	[[ $(show links "map(select(.server == \"$1\").trouble) | join(\" \")") =~ $2 ]]
}

test_one_list_serves_every_server()
{
	for name in a b c; do
		start_server $name 'a b c'
	done
	await_links 3 a b c
	guest sub c 'SUB x 1'
	tidegate --state "$WORK/a" pub x once
	settle a
	expect_heard sub 'MSG x 1 4|once'
	expect_eq states "$(show links 'map(.state) | unique')" '["up"]'
	expect_eq 'links lost' "$(counter .bus.links_lost)" 0
}

test_the_secret_has_to_match()
{
	start_server a ''
	SECRET=other start_server b a
	wait_for 30 has_trouble b 'differ in link_secret'
	expect_eq complaints "$(grep -c 'cannot join' "$WORK/b.log")" 1
	expect_eq servers "$(show servers length)" 1
	reconfigure b a
	await_links 1 a b
	SECRET=new reconfigure a ''
	await_links 0 a b
}

test_strangers_get_nowhere()
{
	start_server a '' 'server_connect_timeout = 1'
	guest sub a 'SUB > 1'
	BUS=${LINK_AT[a]##*:}
	dial mute
	for words in 'PUB x 0' 'SUB > 1' PING $'\x02\x01\x01\x01\x01'; do
		dial stranger
		say stranger "$words"
		expect_last_words stranger "-ERR 'Authorization Violation'"
	done
	dial client
	say client "$(greeting client '')"
	expect_last_words client "-ERR 'one side is not the link_listen of a Tidegate server'"
	dial future
	say future 'CONNECT {"tidegate_link":2,"id":7}'
	expect_last_words future "-ERR 'the two sides have versions 1 and 2 of the link protocol; upgrade the older'"
	dial guesser
	say guesser 'CONNECT {"tidegate_link":1,"id":7,"nonce":"x","proof":""}'
	expect_last_words guesser "-ERR 'the two sides differ in link_secret'"
	expect_last_words mute ''
	expect_heard sub ''
}

test_each_wrong_address_has_its_cause()
{
	start_server a ''
	LINK_AT[clients]=${CLIENTS_AT[a]}
	start_server b 'clients nobody'
	wait_for 30 has_trouble b 'not the link_listen.* connection refused'

	start_server frozen ''
	freeze frozen
	reconfigure b frozen 'server_connect_timeout = 0.3'
	wait_for 30 has_trouble b '^server_connect_timeout$'
}

test_tls()
{
	make_certificate "$WORK/ca" authority
	make_certificate "$WORK/server" server "$WORK/ca"
	tls=('tls = no' '[tls]' "certificate = $WORK/server.pem" "client_ca = $WORK/ca.pem"
		'require_client_certificate = yes')
	start_server a '' "${tls[@]}"
	start_server b a
	await_links 1 a b
	expect_eq tls "$(show links 'map(.tls)')" '[true,true]'
	pump --port "${CLIENTS_AT[a]##*:}" --subscriber-port "$BUS" --megabytes 20 > /dev/null

	SECRET=other start_server c a
	wait_for 30 has_trouble c 'differ in link_secret'
	start_server d b "${tls[@]}"
	wait_for 30 has_trouble d 'it offers no TLS'
}

test_server_names_in_a_command_file()
{
	start_server a ''
	start_server b ''
	configure c ''
	printf '%s\r\n' "SETOPT Server_Names connect_one:tcp:_node:${LINK_AT[a]##*:}, \\" \
		"	_random, tcp:localhost:${LINK_AT[b]##*:} /* b */" \
		'setopt Server_Read_Timeout 30.0' 'setopt Server_Keep_Alive_Timeout 15' \
		'setopt Server_Connect_Timeout 10' 'setopt Server_Reconnect_Interval 30' > "$WORK/rtserver.cm"
	run_server c --command "$WORK/rtserver.cm"
	await_links 2 a b c
	expect_eq 'options that do not apply' "$(sed -n '/does not apply/p' "$WORK/c.log")" ''
}

test_zero_is_off()
{
	COMMON=(server_{connect,read,keep_alive}_timeout=0 server_max_buffer=0)
	start_server a ''
	REDIAL=0 start_server b a
	await_links 1 a b
	pump --port "${CLIENTS_AT[a]##*:}" --subscriber-port "$BUS" --megabytes 20 > /dev/null
	kill_server a
	run_server a
	sleep 1
	expect_eq servers "$(show servers length)" 1
}

test_a_link_past_its_buffer_is_cut()
{
	COMMON=('server_max_buffer = 2MB' 'client_drain_timeout = 0.2')
	start_line a b
	guest sub b 'SUB x 1'
	guest pub a
	freeze b
	flood pub x 20000
	wait_for 30 logged a "lost the link to 'b': server_max_buffer"
}

test_the_33rd_server_is_refused()
{
	local n

	start_server s1 ''
	for n in {2..33}; do
		start_server "s$n" "s$((n / 2))"
		((n != 32)) || await_links 31 s1 s16 s32
	done
	wait_for 30 has_trouble s33 'at most 32 servers'
	guest sub s32 'SUB x 1'
	tidegate --state "$WORK/s31" pub x far
	settle s31
	expect_heard sub 'MSG x 1 3|far'
}

# Each restart leaves a record, and there is room for 64.
test_servers_that_are_gone_are_forgotten()
{
	start_server a ''
	configure b a
	for _ in {1..70}; do
		tidegated -c "$WORK/b.conf" 2> >(grep -m 1 'linked to' > "$WORK/linked") &
		until [[ -s $WORK/linked ]]; do
			kill -0 $!
			sleep 0.01
		done
		stop $!
		rm "$WORK/linked"
	done
	run_server b
	await_links 1 a b
	guest sub b 'SUB x 1'
	views_are_exact
}

test_spoilt_frames_cost_only_their_own_link()
{
	start_line a b
	guest sub a 'SUB a.* q 1' 'SUB x 2'
	linkjunk "${LINK_AT[a]##*:}" tide 2000
	logged a 'protocol_error'
	expect_between 'sound messages' "$(count_heard sub)" 100 16000
	await_links 1 a b
	wait_for 30 views_are_exact
	expect_eq 'links that b lost' "$(counter .bus.links_lost)" 0
}

# refused REGEX LINE...
refused()
{
	printf '%s\n' '[bus]' "${@:2}" > "$WORK/bad.conf"
	expect_failure 1 "$1" tidegated -c "$WORK/bad.conf" --state "$WORK/bad" --check
}

test_bad_options()
{
	refused 'needs a link_secret' 'links = b:6222'
	refused 'needs a link_secret' 'link_listen = 127.0.0.1:6222'
	refused "bad.conf:2.*'b:port' is not a server" 'links = a b:port'
	refused 'listen = off turns the bus off' 'listen = off' 'leaf = nats://hub'
	refused 'URL 2 is not such as nats://hub:7422 or tls://user:password@hub:7422$' \
		'leaf = nats://a nats://u:hidden@b:port'
	refused 'leaf_key needs a leaf_certificate' 'leaf_key = k'
}

run_cases 3
