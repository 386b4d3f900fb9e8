# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# Servers on hosts of their own. The test's namespace has a bridge, 10.0.0.254,
# and the server hN is in a namespace on it, as 10.0.0.N.

# shellcheck source=selftests/bus-links/mesh.sh
source "$(dirname "${BASH_SOURCE[0]}")/mesh.sh"

isolate
ip link add bus0 up type bridge
ip address add 10.0.0.254/24 dev bus0

declare -A HOLDERS=()
FIVE=(h1 h2 h3 h4 h5)

# on HOST COMMAND...
on()
{
	nsenter --net="/proc/${HOLDERS[$1]}/ns/net" "${@:2}"
}

# The daemon of $TIDEGATE_STATE, on its host. It takes the place of the subshell.
tidegated()
{
	exec nsenter --net="/proc/${HOLDERS[${TIDEGATE_STATE##*/}]}/ns/net" tidegated "$@"
}

has_left()
{
	[[ ! /proc/${HOLDERS[$1]}/ns/net -ef /proc/self/ns/net ]]
}

add_hosts()
{
	local host

	for host; do
		spawn unshare --net sleep infinity
		HOLDERS[$host]=$!
		wait_for 30 has_left "$host"
		ip link add "$host" up master bus0 type veth peer name eth0 netns $!
		defer ip link delete "$host"
		on "$host" ip -batch - <<< "link set eth0 up
			address add 10.0.0.${host#h}/24 dev eth0"
		on "$host" nft 'table ip net { set cut { type ipv4_addr; };
			chain in { type filter hook input priority 0; ip saddr @cut drop; }; }'
		LINK_AT[$host]=10.0.0.${host#h}:6222 CLIENTS_AT[$host]=10.0.0.${host#h}:4222
	done
	ip neighbour flush dev bus0
}

# cut_between HOST HOST [delete]: a silent partition, or the end of one.
cut_between()
{
	on "$1" nft "${3-add} element ip net cut { 10.0.0.${2#h} }"
	on "$2" nft "${3-add} element ip net cut { 10.0.0.${1#h} }"
}

# upset: one random event. DEAD, FROZEN and CUT have what is amiss.
upset()
{
	local host=${FIVE[RANDOM % 5]} pair=${PAIRS[RANDOM % ${#PAIRS[@]}]} kind=$((RANDOM % 10))

	if [[ ${FROZEN[$host]-} ]]; then
		thaw "$host"
		unset "FROZEN[$host]"
	elif [[ ${DEAD[$host]-} ]]; then
		run_server "$host"
		unset "DEAD[$host]"
	elif ((kind < 3)); then
		kill_server "$host"
		DEAD[$host]=yes
	elif ((kind == 3)); then
		freeze "$host"
		FROZEN[$host]=yes
	elif [[ ${CUT[$pair]-} ]]; then
		cut_between "${pair%-*}" "${pair#*-}" delete
		unset "CUT[$pair]"
	else
		cut_between "${pair%-*}" "${pair#*-}"
		CUT[$pair]=yes
	fi
}

mend()
{
	local host pair

	for host in "${!FROZEN[@]}"; do
		thaw "$host"
	done
	for host in "${!DEAD[@]}"; do
		run_server "$host"
	done
	for pair in "${!CUT[@]}"; do
		cut_between "${pair%-*}" "${pair#*-}" delete
	done
}

crossings()
{
	show links 'map(.messages_in) | add'
}

links_are_still()
{
	local before

	before=$(crossings)
	sleep 0.3
	[[ $(crossings) == "$before" ]]
}

# chaos EVENTS: on a ring with two chords. $SEED picks the events.
chaos()
{
	local -A DEAD=() FROZEN=() CUT=()
	local PAIRS=(h1-h2 h2-h3 h3-h4 h4-h5 h5-h1 h1-h3 h2-h4) event total=0

	COMMON=('server_read_timeout = 0.1' 'server_keep_alive_timeout = 0.4'
		'server_connect_timeout = 1')
	add_hosts "${FIVE[@]}"
	start_server h1 'h2 h3'
	start_server h2 'h3 h4'
	start_server h3 'h4 h2'
	start_server h4 h5
	start_server h5 h1
	start_witness 5 "${FIVE[@]}"

	RANDOM=${SEED-1}
	for ((event = 0; event < $1; event++)); do
		upset
		sleep "0.$((RANDOM % 5))$((RANDOM % 10))"
		testify
		total=$((total + RECEIVED))
	done
	testify calm
	mend
	await_links ${#PAIRS[@]} "${FIVE[@]}"
	wait_for 60 all_flows
	wait_for 30 views_are_exact
	expect_between subscriptions "$(show subscriptions length)" 50 500
	# A message that went round would keep the links busy.
	testify hush
	wait_for 30 links_are_still
	echo "$total messages were checked through $1 events"
}
