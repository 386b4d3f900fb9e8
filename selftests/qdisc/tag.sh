#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Which class a connection gets.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

# classes PORT: of that local port's connections, oldest first
classes()
{
	conn "$1" .class | xargs
}

# greet NAME PORT: a connection that has had its first bytes, and stays
greet()
{
	start "$1" client talk "${3-10.0.0.1}" "$2" hear=1 print=greeted sleep=90000
	await "$1" greeted
}

test_ports_ranges_and_order()
{
	attached_pair
	tidegate tag add port 2001 class client
	tidegate tag add port 2000-2002 class server
	for port in 2000 2001 2002 2003; do
		serve $port say=x sleep=90000
		greet "to$port" $port
	done
	expect_eq classes "$(tidegate conn list --json | jq -r 'sort_by(.local)[].class' | xargs)" \
		'server client server default'
}

test_peer_prefixes_and_all_matches_hold()
{
	attached_pair
	tidegate tag add peer 10.0.1.0/24 class rest
	tidegate tag add peer 10.0.0.2/31 port 9 class rest
	tidegate tag add peer 10.0.0.3/31 port 2000 class client
	tidegate tag add peer fd00::/17 class server
	serve 2000 say=x sleep=90000
	greet ipv4 2000
	greet ipv6 2000 fd00::1
	expect_eq classes "$(classes 2000)" 'client server'
	expect_eq listed "$(tidegate tag list --json | jq -r '.[2].match')" \
		'port 2000 peer 10.0.0.2/31'
}

remove_cgroup()
{
	echo 1 > "$1/cgroup.kill"
	wait_for 10 rmdir "$1/child" "$1" 2> /dev/null
}

test_cgroup_and_its_descendants()
{
	group=/sys/fs/cgroup/tag-$BASHPID
	mkdir -p "$group/child"
	defer remove_cgroup "$group"
	attached_pair
	# shellcheck disable=SC2016
	start inside server sh -c 'echo 0 > "$0/cgroup.procs"; exec "$@"' \
		"$group/child" talk listen 2000 say=x sleep=90000
	await inside ready
	serve 2001 say=x sleep=90000
	greet before 2000
	tidegate tag add cgroup "${group##*/}" class client
	greet after 2000
	greet outside 2001
	expect_eq classes "$(classes 2000) $(classes 2001)" 'client client default'
}

test_first_bytes()
{
	attached_pair
	tidegate tag add payload http class rest
	tidegate tag add payload nats class client
	port=2000
	for greeting in 'HTTP/1.1 200' 'GET / HTTP' 'INFO {"a":1}' 'CONNECT {}' \
		'CONNECT a:1' 'SSH-2.0'; do
		serve $((++port)) "say=$greeting" sleep=90000
		greet "to$port" $port
	done
	# The first bytes are long gone when the rules change.
	tidegate tag add port 9 class group
	expect_eq classes "$(tidegate conn list --json | jq -r 'sort_by(.local)[].class' | xargs)" \
		'rest rest client client rest default'
}

test_rules_change_without_losing_flows()
{
	attached_pair
	serve 2000 say=x sleep=90000
	greet idle 2000
	id=$(conn 2000 .id)
	tidegate conn set "$id" max-tokens 5KB
	tagged 2000 rate 1MB/s
	facts='"\(.id) \(.class) \(.bytes) \(.override.max_tokens)"'
	expect_eq tagged "$(conn 2000 "$facts")" "$id p2000 1 5000"
	expect_failure 1 'rule still names' tidegate class delete p2000
	tidegate tag delete 1
	tidegate class delete p2000
	expect_eq untagged "$(conn 2000 "$facts")" "$id default 1 5000"
}

test_attach_adopts_connections()
{
	make_pair
	tagged 2000 retention 1s on-expiry close
	serve 2000 recv=1 sleep=50 send=1 end=60000
	call idle 2000 send=1 recv=1 print=served end=60000
	start local server talk 127.0.0.1 2000 send=1 recv=1 print=served end=60000
	await idle served
	await local served
	tidegate attach s0
	expect_eq end "$(result idle end 10)" fin
	! has_said local end || fail 'one that does not use the device was closed'
}

test_adding_a_rule_again()
{
	make_pair
	tidegate tag add port 80 class rest
	tidegate tag add port 80 class rest
	expect_failure 1 'same matches' tidegate tag add port 80 class client
	tidegate tag add port 80 class client --replace
	expect_eq rules "$(tidegate tag list --json)" \
		'[{"id":1,"match":"port 80","class":"client"}]'
}

test_rule_that_cannot_be_applied_is_taken_back()
{
	attached_pair
	tidegate tag add port 80 class rest
	before=$(tidegate tag list)
	for port in 80 81; do
		expect_failure 1 'needs CAP_BPF' on server \
			setpriv --bounding-set -bpf,-sys_admin \
			tidegate tag add port $port class client --replace
	done
	expect_eq rules "$(tidegate tag list)" "$before"
}

test_other_hooks_stay()
{
	make_pair
	tc qdisc add dev s0 clsact
	tc filter add dev s0 egress pref 7 matchall action skbedit mark 1
	before=$(tc filter show dev s0 egress)
	tidegate attach s0
	tagged 2000
	tidegate detach s0
	expect_eq filters "$(tc filter show dev s0 egress)" "$before"
}

test_filters_of_the_user()
{
	attached_pair
	match=(filter add dev s0 parent 7467: protocol ip pref 1 u32 match ip sport)
	tc "${match[@]}" 2000 0xffff flowid 7467:3
	tc "${match[@]}" 2001 0xffff flowid 7467:ffff
	tc "${match[@]}" 2002 0xffff flowid 7467:3 action drop
	for port in 2000 2001; do
		serve $port say=x sleep=90000
		greet "to$port" $port
	done
	on server spray udp 10.0.0.2 2002 1 5
	expect_eq classes "$(classes 2000) $(classes 2001)" 'client default'
	expect_eq dropped "$(qdisc_stat s0 drop_filter)" 5
	tagged 2001
	expect_eq 'class after a change of rules' "$(classes 2000)" client
}

run_net_cases 4
