#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The protocol's edges: as nats-server has them, however the input is split.

# shellcheck source=selftests/bus/common.sh
source "$(dirname "$0")/common.sh"

FULL='"headers":true,"no_responders":true'
REFUSAL="-ERR 'Unknown Protocol Operation'"

start_both()
{
	start_bus 'max_payload = 1000'
	NATS=$(free_port)
	printf '%s\n' "listen: 127.0.0.1:$NATS" 'max_payload: 1000' \
		'authorization { user: app, password: secret }' > "$WORK/nats.conf"
	spawn nats-server -c "$WORK/nats.conf" 2> /dev/null
	wait_for 30 nats_listens
}

nats_listens()
{
	[[ $(ss -Htln "sport = :$NATS") ]]
}

# transcript MODE PORT LINE...: the unknown verb makes the server close.
transcript()
{
	printf '%s\r\n' "${@:3}" BYE | busprobe "$1" "$2" | tr -d '\r' |
		sed '/^PING$/d' | paste -sd '|'
}

# agree LINES LINE...: both servers answer the script with these.
agree()
{
	local script=("${HELLO-$(greeting x app "$FULL")}" "${@:2}")

	expect_eq "nats-server on ${script[*]}" \
		"$(transcript whole "$NATS" "${script[@]}")" "$1"
	expect_eq "tidegated on ${script[*]}" \
		"$(transcript "${MODE-split}" "$BUS" "${script[@]}")" "$1"
}

test_messages()
{
	start_both
	agree "MSG a 1 2|hi|MSG a 1 r 0||PONG|$REFUSAL" \
		'SUB a 1' 'PUB a 2' hi 'PUB a r 0' '' PING
	agree "MSG a.b 1 1|x|MSG c.d.e 2 1|y|$REFUSAL" 'SUB a.* 1' 'SUB c.> 2' \
		'PUB a.b 1' x 'PUB a.b.c 1' - 'PUB c 1' - 'PUB c.d.e 1' y
	agree "MSG a 1 9|PUB a 0||$REFUSAL" 'SUB a 1' 'PUB a 9' 'PUB a 0' ''
	agree "MSG a.* 1 1|x|$REFUSAL" 'SUB a.* 1' 'SUB a.b 2' 'PUB a.* 1' x
	agree "MSG a 1 1|x|PONG|$REFUSAL" $'sub \t a  1 ' $'pUb\ta  1' x ping pong
	agree "MSG a 1 1|x|$REFUSAL" 'SUB a 1' 'SUB b 1' 'PUB b 1' - 'PUB a 1' x
	HELLO=$(greeting x app '"echo":false') agree "$REFUSAL" 'SUB a 1' 'PUB a 1' x
}

test_unsubscribing()
{
	start_both
	agree "MSG a 1 1|1|MSG a 1 1|2|$REFUSAL" 'SUB a 1' 'PUB a 1' 1 'UNSUB 1 2' \
		'PUB a 1' 2 'PUB a 1' 3
	agree "MSG a 1 1|1|$REFUSAL" 'SUB a 1' 'PUB a 1' 1 'UNSUB 1 1' 'PUB a 1' 2
	agree "MSG b 1 1|2|$REFUSAL" 'SUB a 1' 'UNSUB 1' 'UNSUB 7' 'SUB b 1' \
		'PUB a 1' 1 'PUB b 1' 2
}

test_headers_and_no_responders()
{
	local status='HMSG r 1 16 16|NATS/1.0 503||'

	start_both
	agree "HMSG a 1 r 18 20|NATS/1.0|K: v||hi|$REFUSAL" 'SUB a 1' \
		'HPUB a r 18 20' NATS/1.0 'K: v' '' hi
	agree "$status|$REFUSAL" 'SUB r 1' 'PUB nobody r 0' ''
	agree "$status|$REFUSAL" 'SUB r 1' "PUB \$JS.API.STREAM.NAMES r 0" ''
	HELLO=$(greeting x app) agree "$REFUSAL" 'SUB r 1' 'PUB nobody r 0' ''
	HELLO=$(greeting x app) agree '' 'HPUB a 12 12' NATS/1.0 '' ''

	join old
	join new app "$FULL"
	tell old 'SUB a 1'
	tell new 'HPUB a 18 20' NATS/1.0 'K: v' '' hi
	expect_heard old 'MSG a 1 2|hi'
}

test_verbose_and_pedantic_are_the_default()
{
	local HELLO='CONNECT {"user":"app","pass":"secret"}'

	start_both
	agree "+OK|+OK|+OK|MSG a 1 1|x|+OK|PONG|$REFUSAL" 'SUB a 1' 'PUB a 1' x \
		'UNSUB 1' PING
	agree "+OK|-ERR 'Invalid Publish Subject'|+OK|$REFUSAL" 'PUB a.* 0' ''
}

test_faults()
{
	local invalid="-ERR 'Invalid Subject'" line

	start_both
	agree "$invalid|$invalid|$invalid|PONG|$REFUSAL" 'SUB a..b 1' 'SUB a.>.b 2' \
		'SUB a. 3' PING
	agree "$REFUSAL" 'PUB a 1' long PING
	agree "$REFUSAL" 'PUBLISH a 1' x PING
	agree "-ERR 'Maximum Payload Violation'" 'PUB a 1001'
	for line in 'PUB a -1' 'PUB a 99999999999999999999' 'PUB a' 'PUB a b c 1' \
		'HPUB a 5 4' 'SUB a' 'SUB a b c d' 'CONNECT {'; do
		agree '' "$line" PING
	done
	MODE=whole agree "-ERR 'maximum control line exceeded'" \
		"SUB $(printf '%05000d' 0) 1"
}

test_no_command_before_authentication()
{
	local refusal="-ERR 'Authorization Violation'" HELLO

	start_both
	join witness
	tell witness 'SUB > 1'
	for HELLO in PING PONG 'SUB > 1' 'UNSUB 1' $'PUB a 1\r\nx' $'HPUB a 1 1\r\nx' \
		'CONNECT {}' 'CONNECT {"user":"app","pass":"wrong"}' \
		'CONNECT {"user":"app"}' 'CONNECT {"auth_token":"secret"}'; do
		agree "$refusal" 'PUB a 1' x PING
	done
	expect_heard witness ''
	expect_eq 'messages taken' "$(counter .bus.messages_in)" 0
}

test_anonymous_clients_need_no_connect()
{
	start_bus 'anonymous = yes' 'name = hub'
	expect_eq transcript "$(transcript split "$BUS" $'SUB a 1\nPUB a 1\nx')" \
		"+OK|+OK|MSG a 1 1|x|$REFUSAL"
	dial x
	expect_eq INFO "$(jq -c '[.server_name, .auth_required, .jetstream]' \
		<<< "${LINE#INFO}")" '["hub",null,null]'
	say x 'CONNECT {"user":"app","pass":"wrong"}'
	expect_last_words x "-ERR 'Authorization Violation'"
}

test_every_byte_arrives_in_order()
{
	local options

	start_bus
	for options in '--size 8' '--subscribers 20' '--subscribers 7 --queue' \
		'--subjects 5000' '--size 8189' '--size 8190 --subscribers 3' \
		'--size 1048576 --subscribers 3'; do
		# shellcheck disable=SC2086
		pump --port "$BUS" --login "$BUS_LOGIN" --megabytes 5 $options > /dev/null
	done
	await_subscriptions 0
	wait_for 30 counter_is .bus.buffered 0
}

test_a_stop_tells_clients_to_move()
{
	start_bus
	join modern app '"protocol":1'
	join old
	kill "$GATEWAY"
	next_line modern
	expect_match notice "$LINE" '^INFO .*"ldm":true'
	expect_last_words modern ''
	expect_last_words old ''
}

run_cases 4
