#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The kernel's state over the daemon's life: set up from the file, cleaned after
# a crash, watched, and missed when it goes. One case unloads the module.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/../rest/common.sh"

isolate

ON_LO=('[datapath]' 'devices = lo')

rules()
{
	tidegate tag list --json | jq -r 'map("\(.match) \(.class)") | join(", ")'
}

forget_rules()
{
	local id

	for id in $(tidegate tag list --json | jq '.[].id'); do
		tidegate tag delete "$id"
	done
}

readiness_is()
{
	request /readyz
	[[ $STATUS == "$1" ]]
}

test_a_host_with_only_the_kernel_half()
{
	defer forget_rules
	export TIDEGATE_STATE=$WORK/state LISTEN=off
	write_config "${ON_LO[@]}" '[class web]' 'rate = 1MB/s' '[class friends]' 'rate = off' \
		'[tag office]' 'Peer = 192.0.2.0/24' 'class = friends' \
		'[tag all]' 'class = web' 'port = 80-89'
	run_gateway
	expect_eq rules "$(rules)" 'peer 192.0.2.0/24 friends, port 80-89 web'
	expect_eq rate "$(tidegate class list --json | jq '.[] | select(.name == "web").rate')" 1000000
	sed -i s/80-89/80/ "$TIDEGATE_STATE.conf"
	expect_match notice "$(tidegate reload 2>&1)" '\[tag\] has changed'
}

test_a_restart_removes_its_own_old_rules_alone()
{
	defer forget_rules
	LISTEN=127.0.0.1:7001 start_gateway "${ON_LO[@]}" '[tag old]' 'port = 80' 'class = rest'
	tidegate tag add port 81 class rest
	kill_gateway
	LISTEN=127.0.0.1:7002 write_config "${ON_LO[@]}"
	run_gateway
	expect_eq rules "$(rules)" 'port 81 rest, port 7002 rest'
}

rates()
{
	tidegate class list --json |
		jq -c 'map(select(.name | startswith("undo-")) | [.name, .rate]) | sort'
}

test_a_class_follows_its_section()
{
	local head=("${ON_LO[@]}" 'prefix = undo-')

	start_gateway "${head[@]}" '[class rest]' 'rate = 100' '[class web]' 'rate = 200'
	write_config "${head[@]}" '[class web]' 'rate = 300' '[class new]' 'rate = 400'
	expect_match notice "$(tidegate reload 2>&1)" '\[class\] has changed'
	expect_eq reloaded "$(rates)" '[["undo-rest",0],["undo-web",300]]'
	kill_gateway
	write_config "${head[@]}" '[class new]' 'rate = 400'
	run_gateway
	expect_eq restarted "$(rates)" '[["undo-new",400],["undo-rest",0],["undo-web",0]]'
}

test_the_kernel_s_figures_are_shown()
{
	start_gateway "${ON_LO[@]}" 'prefix = shown-' '[class rest]' 'rate = 20KB/s'
	publish large "SELECT printf('%.400000c', 'x') AS x"
	connect
	post large '' >&"$CONN"
	wait_for 30 counter_is '.datapath.waiting > 0' true
	LOGIN=admin:secret request /status.json
	expect_eq busiest "$(jq -c '.busiest[0] | [.class, .limit, .backlog > 0]' <<< "$BODY")" \
		'["shown-rest",20000,true]'
	request /metrics
	expect_metric kernel_up 1
	expect_match metrics "$BODY" 'tidegate_kernel_events_total\{event="created"\} [1-9]'
	expect_match metrics "$BODY" 'tidegate_kernel_packets_total\{path="pieces"\} [1-9]'
}

test_a_detach_or_an_unload_is_not_silent()
{
	start_gateway "${ON_LO[@]}" 'prefix = gone-' '[class rest]' 'retention = 2s'
	tidegate detach lo
	wait_for 10 readiness_is 503
	expect_match log "$(< "$TIDEGATE_STATE.log")" 'lo has lost the data path.*tidegate attach lo'
	expect_failure 1 'not ready: a device has lost' tidegate status
	connect
	expect_closed 20
	tidegate attach lo
	wait_for 10 readiness_is 200

	tidegate detach lo
	wait_for 30 rmmod sch_tidegate
	defer insmod "$TIDEGATE_MODULE"
	wait_for 10 grep -q 'was unloaded.*restart the daemon' "$TIDEGATE_STATE.log"
	request /readyz
	expect_reply 503 unloaded
	tidegate reload
	request /metrics
	expect_metric kernel_up 0
	connect
	expect_closed 20
}

run_cases
