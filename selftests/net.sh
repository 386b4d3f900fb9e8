# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# Hosts for the tests of the data path. Each scope has namespaces of its own:
#
#	server                           client
#	s0  10.0.0.1  fd00::1 ---------- c0  10.0.0.2  fd00::2
#	attached
#
# tidegate and tc act on the server.

# shellcheck source=selftests/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

export TC_LIB_DIR=$CHECKOUT/build/lib
declare -A HOSTS=()

# How many times slower than a stock kernel this one may be.
SLOWNESS=1
[[ $(uname -r) != *-debug ]] || SLOWNESS=4

# As run_cases, but the debug kernel gets less to do at once.
run_net_cases()
{
	run_cases $((($1 + SLOWNESS - 1) / SLOWNESS))
}

# on HOST COMMAND...
on()
{
	nsenter --net="/run/netns/${HOSTS[$1]}" "${@:2}"
}

tidegate()
{
	on server tidegate "$@"
}

tc()
{
	on server tc "$@"
}

# configure HOST IP_COMMAND...
configure()
{
	printf '%s\n' "${@:2}" | on "$1" ip -batch -
}

remove_host()
{
	[[ ! -e /run/netns/${HOSTS[$1]} ]] || ip netns delete "${HOSTS[$1]}"
}

add_host()
{
	HOSTS[$1]=$1-$BASHPID
	ip netns add "${HOSTS[$1]}"
	defer remove_host "$1"
}

# The picture above, not yet attached. The devices have $QUEUES queues, or one.
make_pair()
{
	local options="numtxqueues ${QUEUES-1} numrxqueues ${QUEUES-1}"

	add_host server
	add_host client
	configure server 'link set lo up' \
		"link add s0 $options type veth peer name c0 $options netns ${HOSTS[client]}" \
		'address add 10.0.0.1/24 dev s0' \
		'address add fd00::1/64 dev s0 nodad' 'link set s0 up'
	configure client 'link set lo up' 'address add 10.0.0.2/24 dev c0' \
		'address add fd00::2/64 dev c0 nodad' 'link set c0 up'
}

attached_pair()
{
	make_pair
	tidegate attach s0
}

# tagged PORT [SETTING VALUE]...: a class pPORT, for that local port
tagged()
{
	tidegate class set "p$1" "${@:2}"
	tidegate tag add port "$1" class "p$1"
}

# start NAME HOST COMMAND...: in the background, with its output kept as NAME
start()
{
	: >> "$WORK/$1"
	spawn nsenter --net="/run/netns/${HOSTS[$2]}" "${@:3}" >> "$WORK/$1" 2>&1
}

has_said()
{
	[[ $'\n'$(< "$WORK/$1") == *$'\n'"$2 "* ]]
}

# result NAME KEY [SECONDS]: waits for the line "KEY value" and prints the value
result()
{
	local deadline=$((SECONDS + ${3-30} * SLOWNESS)) key value

	until has_said "$1" "$2"; do
		((SECONDS < deadline)) || fail "$1 has no $2: $(< "$WORK/$1")"
		sleep 0.25
	done
	while read -r key value; do
		[[ $key != "$2" ]] || break
	done < "$WORK/$1"
	echo "$value"
}

await()
{
	result "$@" > /dev/null
}

# serve PORT STEP...: see tools/talk.c
serve()
{
	start "server$1" server talk listen "$@"
	await "server$1" ready
}

# call NAME PORT STEP...
call()
{
	start "$1" client talk 10.0.0.1 "${@:2}"
}

# expect_rate NAME BYTES_A_SECOND [PERCENT]: within that (1) and 3 KB. It may be
# short by the $STALLED_MS for which the machine is known to have stood still.
expect_rate()
{
	local elapsed received expected margin

	elapsed=$(result "$1" elapsed 60)
	received=$(result "$1" received)
	expected=$(($2 * elapsed / 1000))
	margin=$((expected * ${3-1} * SLOWNESS / 100 + 3000))
	expect_between "bytes that $1 received in $elapsed ms" "$received" \
		$((expected - margin - $2 * ${STALLED_MS-0} / 1000)) $((expected + margin))
}

# conn PORT FILTER: applies jq's FILTER to each connection of that local port
conn()
{
	tidegate conn list --json |
		jq -r ".[] | select(.local | endswith(\":$1\")) | $2"
}

# conn_is PORT FILTER VALUE
conn_is()
{
	[[ $(conn "$1" "$2") == "$3" ]]
}

# qdisc_stat DEVICE NAME: the sum over its queues
qdisc_stat()
{
	tc -s -j qdisc show dev "$1" |
		jq "map(select(.kind == \"tidegate\").$2) | add"
}

# module_stat NAME
module_stat()
{
	tidegate status --json | jq ".module.$1"
}

# tcp_stat HOST NAME, such as TcpRetransSegs
tcp_stat()
{
	on "$1" nstat -asz "$2" | awk 'NR == 2 { print $2 }'
}

# add_container: a host "inner", 10.1.0.2, that the server routes for
add_container()
{
	add_host inner
	configure server \
		"link add r0 up type veth peer name i0 netns ${HOSTS[inner]}" \
		'address add 10.1.0.1/24 dev r0'
	configure inner 'address add 10.1.0.2/24 dev i0' 'link set i0 up' \
		'route add default via 10.1.0.1'
	configure client 'route add default via 10.0.0.1'
	on server sysctl -qw net.ipv4.ip_forward=1
}

# A limit for a short measurement beside other work. The deep bucket makes up
# for the moments in which the machine does not run.
USUAL_RATE=100000
USUAL_LIMIT=(rate 100KB/s max-tokens 40KB)
USUAL_MEASURE=(recv=1 skip=1000 measure=4000)

expect_usual_rate()
{
	expect_rate "$1" $USUAL_RATE 8
}

# keep_order HOST DEVICE
#
# veth and lo receive on the processor that sent, so a connection's packets can
# overtake one another whatever the qdisc. This steers each to one processor.
# The debug kernel is built without the means, so there the test keeps to one.
keep_order()
{
	if ((SLOWNESS > 1)); then
		taskset -cp 0 $BASHPID > /dev/null
		return
	fi
	ip netns exec "${HOSTS[$1]}" \
		tee "/sys/class/net/$2/queues/rx-0/rps_cpus" <<< 3 > /dev/null
}

# expect_no_retransmission [EARLIER]: by the server, beyond so many
expect_no_retransmission()
{
	local causes

	causes=$(on server nstat -as 'TcpExtTCP*Retrans' 'TcpExtTCPLossProbes' \
		TcpExtTCPTimeouts | tail -n +2 | xargs)
	expect_eq "retransmissions ($causes)" "$(tcp_stat server TcpRetransSegs)" "${1-0}"
}
