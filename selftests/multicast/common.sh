# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# For tests of tidegate-gms. Hosts are numbers, and each has its own server:
#
#	0  e0 10.0.0.100 --+
#	1  e0 10.0.0.101 --+-- the bridge of the host "lan"
#	...              --+

# shellcheck source=selftests/net.sh
source "$(dirname "${BASH_SOURCE[0]}")/../net.sh"

ADDRESS=239.192.0.1
declare -A PIDS=()

# make_lan LAST_HOST
make_lan()
{
	local host

	add_host lan
	configure lan 'link add br0 up type bridge mcast_snooping 0'
	for host in $(seq 0 "$1"); do
		add_host "$host"
		configure lan "link add p$host up master br0 type veth peer name e0 netns ${HOSTS[$host]}"
		configure "$host" 'link set lo up' "address add 10.0.0.$((100 + host))/24 dev e0" \
			'link set e0 up'
	done
}

# logged NAME REGEX [TIMES]
logged()
{
	(($(grep -cE "$2" "$WORK/$1" || true) >= ${3-1}))
}

await_log()
{
	(wait_for 60 logged "$@") || fail "$1 says: $(tail -n 20 "$WORK/$1")"
}

# cli HOST ARGUMENT...
cli()
{
	on "$1" tidegate --state "$WORK/state$1" "${@:2}"
}

# launch_server HOST [LINE]...: LINEs go on in [bus].
launch_server()
{
	printf '%s\n' '[rest]' 'listen = off' '[bus]' "anonymous = ${ANONYMOUS-yes}" \
		"${@:2}" > "$WORK/$1.conf"
	: > "$WORK/server$1"
	start "server$1" "$1" tidegated -c "$WORK/$1.conf" --state "$WORK/state$1"
	PIDS[server$1]=$!
}

server()
{
	launch_server "$@"
	await_log "server$1" 'serving the bus'
}

# finish NAME: a gateway that crashed, or that a sanitizer faulted, fails the case.
finish()
{
	local pid=${PIDS[$1]-}

	[[ $pid ]] || return 0
	PIDS[$1]=
	kill "$pid" 2> /dev/null || true
	wait "$pid" && return
	echo "$1 ended with status $?: $(tail "$WORK/$1")" >&2
	FAILED_LATE=yes
}

crash()
{
	kill -9 "${PIDS[$1]}"
	wait "${PIDS[$1]}" 2> /dev/null || true
	PIDS[$1]=
}

# launch_gms HOST 'OPTION VALUE'...
launch_gms()
{
	printf 'setopt %s\n' 'Group_Name east' "Multicast_Address $ADDRESS:5202" \
		'Multicast_Interface e0' 'Server_Reconnect_Interval 0.1' "${@:2}" > "$WORK/$1.cm"
	: > "$WORK/gms$1"
	start "gms$1" "$1" tidegate-gms --command "$WORK/$1.cm"
	PIDS[gms$1]=$!
	defer finish "gms$1"
}

# await_gms HOST...
await_gms()
{
	local host

	for host; do
		await_log "gms$host" 'ready: '
	done
}

gms()
{
	launch_gms "$@"
	await_gms "$1"
}

# group RECEIVERS ['OPTION VALUE']...: host 0 sends "a.>" to that many others.
group()
{
	local host

	make_lan "$1"
	for host in $(seq 0 "$1"); do
		launch_server "$host"
		((host == 0)) || launch_gms "$host" 'Receive_Subjects a.>' "${@:2}"
	done
	launch_gms 0 'Send_Subjects a.>' "${@:2}"
	for host in $(seq 0 "$1"); do
		await_gms "$host"
	done
}

# listen COUNT SIZE HOST...: see tools/tally.c
listen()
{
	local host

	for host in "${@:3}"; do
		: > "$WORK/sub$host"
		start "sub$host" "$host" tally sub 4222 a.x "$1" "$2"
	done
	for host in "${@:3}"; do
		await "sub$host" ready
	done
}

# publish COUNT SIZE [HOST]
publish()
{
	on "${3-0}" tally pub 4222 a.x "$1" "$2"
}

# expect_all COUNT HOST...: each got them all, and no notice.
expect_all()
{
	local host

	for host in "${@:2}"; do
		expect_eq "messages for $host" "$(result "sub$host" received 60)" "$1"
		! has_said "sub$host" notice || fail "$host: $(< "$WORK/sub$host")"
	done
}

# deliver COUNT SIZE HOST...
deliver()
{
	listen "$@"
	publish "$1" "$2"
	expect_all "$1" "${@:3}"
}

# watch NAME HOST SUBJECT: keeps its messages as NAME, a line of JSON each.
watch()
{
	start "$1" "$2" tidegate --state "$WORK/state$2" sub "$3" --json
	wait_for 60 subscribed "$2" "$3"
}

subscribed()
{
	cli "$1" bus subscriptions --json |
		jq -e --arg subject "$2" 'any(.subject == $subject and (.queue // "") == "")' > /dev/null
}

# seen NAME FILTER: what jq's FILTER makes of each message, with | between them
seen()
{
	jq -rc "$2" "$WORK/$1" | paste -sd '|'
}

# drop HOST MATCH: of the PGM packets that arrive there
drop()
{
	on "$1" nft "add table ip loss; add chain ip loss in { type filter hook input priority 0; };
		add rule ip loss in udp dport 5202 $2 counter drop"
}

dropped()
{
	on "$1" nft -j list table ip loss | jq '[.. | .counter?.packets // empty] | add'
}

mend()
{
	on "$1" nft delete table ip loss
}

# bytes_sent HOST: all that left its interface
bytes_sent()
{
	on "$1" ip -s -j link show e0 | jq '.[0].stats64.tx.bytes'
}
