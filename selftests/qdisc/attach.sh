#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Attaching and detaching, tc, and what the commands say.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

# kinds DEVICE: its qdiscs, with a star for each that someone configured
kinds()
{
	tc -j qdisc show dev "$1" |
		jq -r '.[] | .kind + (if .handle == "0:" then "" else "*" end)' | xargs
}

test_attach_twice_and_detach()
{
	make_pair
	before=$(kinds s0)
	tidegate attach s0
	tc qdisc change dev s0 root tidegate limit 77
	tidegate attach s0
	expect_match 'qdisc' "$(tc qdisc show dev s0)" 'tidegate .* limit 77p'
	tidegate detach s0
	expect_eq qdiscs "$(kinds s0)" "$before"
	expect_failure 1 'not attached' tidegate detach s0
	expect_failure 1 'nosuch0: there is no such device' tidegate attach nosuch0
}

test_configured_qdisc_needs_replace()
{
	make_pair
	tc qdisc add dev s0 root handle 7467: fq
	expect_failure 1 'configured the qdisc fq.*--replace' tidegate attach s0
	expect_failure 1 'needs CAP_BPF' on server \
		setpriv --bounding-set -bpf,-sys_admin tidegate attach s0 --replace
	expect_eq qdiscs "$(kinds s0)" 'fq*'
	tidegate attach s0 --replace
	expect_eq qdiscs "$(kinds s0)" 'tidegate*'
}

test_failed_attach_leaves_what_was_there()
{
	QUEUES=2 make_pair
	without_bpf=(on server setpriv --bounding-set '-bpf,-sys_admin' tidegate)
	expect_failure 1 'needs CAP_BPF' "${without_bpf[@]}" attach s0
	expect_eq qdiscs "$(kinds s0)" noqueue
	tc qdisc add dev s0 root handle 1: mq
	before=$(kinds s0)
	expect_failure 1 'needs CAP_BPF' "${without_bpf[@]}" attach s0
	expect_eq qdiscs "$(kinds s0)" "$before"
}

test_every_queue_is_covered_and_mended()
{
	QUEUES=3 make_pair
	on server ethtool -L s0 tx 1
	tidegate attach s0
	on server ethtool -L s0 tx 3
	expect_eq qdiscs "$(kinds s0)" 'mq* tidegate* tidegate* tidegate*'
	expect_eq status "$(module_stat 'devices.s0 | tojson' | jq -r .)" \
		'{"queues":3,"complete":true}'

	tc qdisc replace dev s0 parent 7467:2 fq
	expect_failure 1 'a queue of s0 lacks' tidegate status
	expect_failure 1 'configured the qdisc fq' tidegate attach s0
	tidegate attach s0 --replace
	tidegate status > /dev/null
	tidegate detach s0
	expect_eq qdiscs "$(kinds s0)" noqueue
}

test_stacked_devices_are_refused()
{
	attached_pair
	configure server 'link add v1 link s0 type vlan id 1' \
		'link add v2 link v1 type vlan id 2'
	expect_failure 1 'lies on s0' tidegate attach v2
	tidegate detach s0
	tidegate attach v2
	expect_failure 1 'lies under v2' tidegate attach s0
}

test_only_root_or_under_mq()
{
	make_pair
	tc qdisc add dev s0 root handle 1: htb
	tc class add dev s0 parent 1: classid 1:1 htb rate 1mbit
	expect_failure 2 'root or a child of mq' tc qdisc add dev s0 parent 1:1 tidegate
}

test_tc_limits_the_default_class()
{
	make_pair
	tc qdisc add dev s0 root tidegate rate 400kbit max_tokens 40000
	tc qdisc change dev s0 root tidegate rate 800kbit
	serve 2000 flood
	call download 2000 "${USUAL_MEASURE[@]}" end=60000
	expect_usual_rate download
	expect_eq limit "$(conn 2000 .limit)" 100000
	expect_match statistics "$(tc -s qdisc show dev s0)" \
		'rate 800Kbit max_tokens 40000b .*waiting [01] .*pieces [1-9].*drop_limit 0'
	tc qdisc change dev s0 root tidegate inherit
	expect_eq limit "$(conn 2000 .limit)" 0
}

test_tc_options_read_back()
{
	make_pair
	tc qdisc add dev s0 root tidegate rate 400gbit max_tokens unlimited \
		burst_interval 5ms limit 9 flow_limit 8 memory_limit 1m
	shown='rate 400Gbit max_tokens unlimited burst_interval 5ms limit 9p flow_limit 8p memory_limit 1Mb'
	expect_match options "$(tc qdisc show dev s0)" "$shown"
	expect_eq rate "$(tc -j qdisc show dev s0 | jq '.[0].options.rate')" 50000000000

	change=(tc qdisc change dev s0 root tidegate)
	expect_failure 1 'Illegal "rate"' "${change[@]}" rate fast
	expect_failure 1 'What is "speed"' "${change[@]}" speed 1
	expect_failure 2 'out of range' "${change[@]}" limit 5 burst_interval 100s
	expect_failure 2 'out of range' "${change[@]}" rate 1mbit flow_limit 0
	expect_match 'options after refusals' "$(tc qdisc show dev s0)" "$shown"
}

test_rates_past_32_bits()
{
	attached_pair
	for gbit in 40 100 400; do
		tidegate class set client rate "${gbit}gbit"
		expect_eq rate "$(tidegate class list --json | jq '.[2].rate')" \
			$((gbit * 125000000))
	done
	tidegate tag add port 2000 class client
	serve 2000 send=5000000 end=60000
	call download 2000 recv=5000000 print=done end=60000
	await download 'done'
	expect_eq 'limit and waits' "$(conn 2000 '"\(.limit) \(.waits)"')" '50000000000 0'
}

test_classes()
{
	make_pair
	expect_eq 'built in' "$(tidegate class list --json | jq -r '.[] | "\(.name):\(.retention)"' | xargs)" \
		'default:0 rest:15 client:0 server:0 group:0'
	tidegate class set web rate 1MB/s burst-interval 100ms
	tidegate class set web max-buffer 1MiB on-overflow reset owner root
	expect_match web "$(tidegate class list)" \
		'web +1MB/s +120KB +100ms +1MiB +reset +off +notify +root'
	tidegate class set web max-tokens 10KB
	expect_match ceiling "$(tidegate class list)" '1MB/s \(reaches 100KB/s\)'
	tidegate class delete web
	expect_failure 1 'no such class' tidegate conn list class web
	expect_failure 1 'built in' tidegate class delete rest
	expect_failure 1 'letters and digits' tidegate class set 'a b'
}

test_refusals_name_the_cause()
{
	make_pair
	expect_failure 2 'bits or bytes' tidegate class set rest rate 1mbps
	expect_failure 2 "'rate' has no value" tidegate class set rest rate
	expect_failure 2 'runs backwards' tidegate tag add port 9-1 class rest
	expect_failure 2 'from 0 to 32' tidegate tag add peer 10.0.0.0/33 class rest
	expect_failure 2 'No such file' tidegate tag add cgroup nosuch class rest
	expect_failure 2 'needs a match' tidegate tag add class rest
	expect_failure 1 'class nosuch: there is no such' tidegate tag add port 1 class nosuch
	expect_failure 1 'rule 9: there is no such' tidegate tag delete 9
	expect_failure 1 'connection 9: there is no such' tidegate conn set 9 rate 1
	expect_failure 1 'only a class' tidegate conn set 9 owner root
}

test_changes_need_privilege()
{
	attached_pair
	unprivileged=(on server setpriv --inh-caps=-all --bounding-set=-all tidegate)
	"${unprivileged[@]}" class list > /dev/null
	for command in 'attach lo' 'detach s0' 'class set rest rate 1' 'conn list' \
		'tag add port 1 class rest' 'conn close 1' 'conn set 1 rate 1' watch; do
		# shellcheck disable=SC2086
		expect_failure 1 CAP_NET_ADMIN "${unprivileged[@]}" $command
	done
}

test_version_is_the_project_s()
{
	make_pair
	expect_eq version "$(module_stat version)" \
		"\"$(sed -n 's/^VERSION := //p' "$CHECKOUT/Makefile")\""
}

test_top()
{
	attached_pair
	tagged 2000 rate 1
	tagged 2001 "${USUAL_LIMIT[@]}"
	serve 2000 flood
	serve 2001 flood
	call stuck 2000 end=60000
	call moving 2001 recv=100000 print=warm end=60000
	await moving warm
	read -r class rate < <(tidegate top --json | jq -r '.[0] | "\(.class) \(.rate)"')
	expect_eq 'the fastest' "$class" p2001
	expect_between 'its rate' "$rate" 40000 160000
	screen=$({ sleep $((3 * SLOWNESS)); printf b; sleep 2; printf q; } |
		on server script -qec 'tidegate top' /dev/null)
	expect_match screen "$screen" '2 connections: 2 active.*by rate.*by backlog'
}

run_net_cases 4
