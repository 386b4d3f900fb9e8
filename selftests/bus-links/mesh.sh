# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# For tests of several servers. Each has a name, and admits anonymous clients.

# shellcheck source=selftests/bus/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../bus/common.sh"

declare -A LINK_AT=() CLIENTS_AT=() SERVER_PIDS=()
# More lines of [bus], for every server.
COMMON=()

# place NAME...: gives each server its addresses, if it has none yet.
place()
{
	local name

	for name; do
		: "${LINK_AT[$name]:=127.0.0.1:$(free_port)}"
		: "${CLIENTS_AT[$name]:=127.0.0.1:$(free_port)}"
	done
}

# at NAME: the helpers of one server, and the CLI, now go to this one.
at()
{
	export TIDEGATE_STATE=$WORK/$1
	BUS=${CLIENTS_AT[$1]##*:} GATEWAY=${SERVER_PIDS[$1]-}
}

# configure NAME 'PARTNER...' [LINE]...: LINEs go on in [bus].
configure()
{
	local name links='' partners

	read -ra partners <<< "$2"
	place "$1" "${partners[@]}"
	for name in "${partners[@]}"; do
		links+=" ${LINK_AT[$name]}"
	done
	at "$1"
	BUS_LISTEN=${CLIENTS_AT[$1]} write_config '[daemon]' 'threads = 1' '[bus]' \
		"name = $1" 'anonymous = yes' "link_listen = ${LINK_AT[$1]}" \
		"link_secret = ${SECRET-tide}" "links =$links" \
		"server_reconnect_interval = ${REDIAL-0.1}" "${COMMON[@]}" "${@:3}"
}

# run_server NAME [OPTION]...
run_server()
{
	at "$1"
	run_gateway "${@:2}"
	SERVER_PIDS[$1]=$GATEWAY
}

# start_server NAME 'PARTNER...' [LINE]...
start_server()
{
	configure "$@"
	run_server "$1"
}

# reconfigure NAME 'PARTNER...' [LINE]...
reconfigure()
{
	configure "$@"
	tidegate reload > /dev/null
}

kill_server()
{
	at "$1"
	kill_gateway
}

thaw()
{
	kill -CONT "${SERVER_PIDS[$1]}" 2> /dev/null
}

freeze()
{
	defer thaw "$1"
	kill -STOP "${SERVER_PIDS[$1]}"
}

# await_links COUNT NAME...: until each of these servers knows of so many links.
await_links()
{
	local name

	for name in "${@:2}"; do
		at "$name"
		wait_for 30 shows routes 'map(.links | length) | add / 2' "$1"
	done
}

# start_line NAME...: each is linked to the one before.
start_line()
{
	local name before=''

	for name; do
		start_server "$name" "$before"
		before=$name
	done
	await_links $(($# - 1)) "$@"
}

# start_ring NAME...
start_ring()
{
	local name before=${*: -1}

	for name; do
		start_server "$name" "$before"
		before=$name
	done
	await_links $# "$@"
}

# settle NAME...: returns once all servers have had what these have sent so far.
settle()
{
	local name

	for name; do
		tidegate --state "$WORK/$name" bus servers > /dev/null
	done
}

# guest CLIENT SERVER [LINE]...: an anonymous client, whose LINEs all servers know of.
guest()
{
	at "$2"
	join "$1" '' '"headers":true,"no_responders":true'
	tell "$1" "${@:3}" PONG
	settle "$2"
}

# reaches FROM TO SUBJECT: interest takes a moment to spread.
reaches()
{
	say "$1" "PUB $3 0" ''
	sleep 0.05
	[[ $(heard "$2") == *"MSG $3 "* ]]
}

# false_hub ADDRESS LINE...: it answers the first login so, and only logs later calls.
false_hub()
{
	printf '%s\r\n' "${@:2}" > "$WORK/hub.lines"
	# shellcheck disable=SC2016 # Perl's variables
	spawn perl -MIO::Socket::INET -e '
		$| = 1;
		$port = IO::Socket::INET->new(LocalAddr => shift, Listen => 5) or die;
		print "ready\n";
		$leaf = $port->accept;
		print $leaf "INFO {\"nonce\":\"n\"}\r\n";
		<$leaf>;
		print $leaf $_ while <>;
		shutdown $leaf, 1;
		print "call ", 2 + $calls++, "\n" while $port->accept' \
		"$1" "$WORK/hub.lines" > "$WORK/hub.log"
	wait_for 30 logged hub ready
}

# count_heard CLIENT
count_heard()
{
	heard "$1" | tr '|' '\n' | { grep -c '^MSG ' || (($? == 1)); }
}

logged()
{
	grep -qE -- "$2" "$WORK/$1.log"
}

# True if each server has, of each other, exactly the interest that is there.
views_are_exact()
{
	local servers subscriptions interest

	servers=$(show servers 'map(.name)') &&
		subscriptions=$(show subscriptions .) && interest=$(show interest .) &&
		jq -es '.[0] as $servers
			| (.[1] | map({at: .server, project, subject, queue})
			   | (map(select(.queue)) + (map(select(.queue | not)) | unique))
			   | [.[] | {server: ($servers - [.at])[]} + .] | sort) == (.[2] | sort)' \
			<<< "$servers $subscriptions $interest" > /dev/null
}

# start_witness MESSAGES_A_MS NAME...: see tools/buswitness.c.
start_witness()
{
	local name addresses=() to from

	for name in "${@:2}"; do
		addresses+=("${CLIENTS_AT[$name]}")
	done
	mkfifo "$WORK/witness.in" "$WORK/witness.out"
	buswitness "$1" "${addresses[@]}" < "$WORK/witness.in" > "$WORK/witness.out" &
	defer stop $!
	exec {to}> "$WORK/witness.in" {from}< "$WORK/witness.out"
	FDS[witness.in]=$to FDS[witness]=$from
	wait_for 30 all_flows
}

# testify [COMMAND]: sets SILENCE, MISSED, RECEIVED and SENT.
testify()
{
	echo "${1-report}" >&"${FDS[witness.in]}"
	next_line witness || fail 'the witness has objected'
	read -r SILENCE MISSED RECEIVED SENT <<< "$LINE"
}

# True if, for a while, every client heard every other and missed nothing.
all_flows()
{
	testify
	sleep 0.3
	testify
	((RECEIVED && !MISSED && SILENCE < 250))
}
