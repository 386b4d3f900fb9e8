#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The kernel's state over the daemon's life: set up from the file, cleaned after
# a crash, watched, and missed when it goes. The last cases unload the module.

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

# rates PREFIX
rates()
{
	tidegate class list --json | jq -c --arg prefix "$1" \
		'map(select(.name | startswith($prefix)) | [.name, .rate]) | sort'
}

test_a_class_follows_its_section()
{
	local head=("${ON_LO[@]}" 'prefix = undo-')

	start_gateway "${head[@]}" '[class rest]' 'rate = 100' '[class web]' 'rate = 200'
	write_config "${head[@]}" '[class web]' 'rate = 300' '[class new]' 'rate = 400'
	expect_match notice "$(tidegate reload 2>&1)" '\[class\] has changed'
	expect_eq reloaded "$(rates undo-)" '[["undo-rest",0],["undo-web",300]]'
	kill_gateway
	write_config "${head[@]}" '[class new]' 'rate = 400'
	run_gateway
	expect_eq restarted "$(rates undo-)" '[["undo-new",400],["undo-rest",0],["undo-web",0]]'
}

test_a_reload_that_fails_changes_no_class()
{
	local head=("${ON_LO[@]}" 'prefix = whole-')

	start_gateway "${head[@]}" '[class rest]' 'rate = 100' '[class a]' 'rate = 200' \
		'[class b]' 'rate = 300'
	tidegate class delete whole-b
	write_config "${head[@]}" '[class rest]' 'rate = 101' '[class b]' 'rate = 301'
	expect_failure 1 whole-b tidegate reload
	expect_eq rates "$(rates whole-)" '[["whole-a",200],["whole-rest",100]]'
	expect_failure 1 'restart the daemon to set it up' tidegate reload
}

test_a_start_without_devices_lifts_the_old_limits()
{
	forget_rules
	start_gateway "${ON_LO[@]}" 'prefix = off-' '[class rest]' 'rate = 100'
	kill_gateway
	write_config
	run_gateway
	expect_eq rules "$(rules)" ''
	expect_eq rates "$(rates off-)" '[["off-rest",0]]'
}

# It shares the daemon's code for the data path, but has no state folder.
test_the_multicast_gateway_leaves_its_folder_alone()
{
	cd "$WORK"
	echo 'by ctags' > tags
	printf 'setopt %s\n' 'Group_Name east' 'Multicast_Address 239.192.0.1:5202' \
		'Multicast_Interface lo' 'Send_Subjects a' 'Devices lo' > rtgms.cm
	spawn tidegate-gms 2> log
	wait_for 30 grep -q 'no channel' log
	expect_eq files "$(echo * && cat tags)" $'log rtgms.cm tags\nby ctags'
}

test_refusals_say_what_to_do_next()
{
	local without=(setpriv --bounding-set)

	export TIDEGATE_STATE=$WORK/state
	write_config "${ON_LO[@]}"
	expect_failure 1 'needs CAP_NET_ADMIN.*; run it as root' \
		"${without[@]}" -net_admin tidegate class set unowned rate 1
	expect_failure 1 'needs CAP_NET_ADMIN.*; start it as root' \
		timeout 60 "${without[@]}" -net_admin tidegated -c "$WORK/state.conf"
	expect_failure 1 'needs CAP_BPF and CAP_PERFMON; start it as root' \
		timeout 60 "${without[@]}" -bpf,-sys_admin tidegated -c "$WORK/state.conf"
	expect_failure 1 'no such device; ip link' tidegate attach none
	expect_failure 1 'no such class; tidegate class list' tidegate tag add port 1 class none
	expect_failure 1 'no such connection; tidegate conn list' tidegate conn close 999999
	expect_failure 1 'no such rule; tidegate tag list' tidegate tag delete 999999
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

# on_host_with FILE LOCKDOWN COMMAND...: FILE is all that the kernel's folder has.
on_host_with()
{
	mkdir -p /lib/modules
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount sh -ec 'mount -t tmpfs none /lib/modules
		mount -t tmpfs none /sys/kernel/security
		install -D /dev/null "/lib/modules/$(uname -r)/$1"
		echo "$2" > /sys/kernel/security/lockdown
		shift 2
		exec "$@"' - "$@"
}

test_a_missing_module_says_what_to_do_next()
{
	local file lockdown step

	tidegate detach lo 2> /dev/null || true
	wait_for 30 rmmod sch_tidegate
	defer insmod "$TIDEGATE_MODULE"
	while IFS='|' read -r file lockdown step; do
		expect_failure 1 "$step" on_host_with "$file" "$lockdown" tidegate attach lo
	done <<-END
	modules.dep|[none] integrity|headers; install linux-headers-$(uname -r | tr + .) and tidegate-dkms
	build/Makefile|[none] integrity|for this kernel; install tidegate-dkms
	updates/dkms/sch_tidegate.ko|[none] integrity|modprobe sch_tidegate will say why
	updates/dkms/sch_tidegate.ko.xz|none [integrity]|Secure Boot; enrol .*mokutil --import
	extra/sch_tidegate.ko|none [integrity]|Secure Boot; install tidegate-dkms, which signs it
	END

	export TIDEGATE_STATE=$WORK/state
	write_config "${ON_LO[@]}"
	expect_failure 1 'data path: .*Secure Boot' on_host_with updates/dkms/sch_tidegate.ko \
		'[integrity]' timeout 60 tidegated -c "$WORK/state.conf"
}

run_cases
