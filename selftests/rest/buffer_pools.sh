#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Buffer pools as memory: their start, their limits and their resizing.

# shellcheck source=selftests/gateway.sh
source "$(dirname "$(readlink -f "$0")")/../gateway.sh"

MIB=$((1024 * 1024))

resident_mib()
{
	awk '$1 == "RssAnon:" { print int($2 / 1024) }' "/proc/$GATEWAY/status"
}

holds_under()
{
	(($(resident_mib) < $1))
}

test_filled_and_resized()
{
	local pool=('[buffer_pool a]' 'page_size = 4KiB')

	start_gateway "${pool[@]}" 'size = 128MiB'
	wait_for 60 counter_is .buffer_pools.a.fill_percent 100
	expect_between memory "$(resident_mib)" 128 192
	expect_match report "$(tidegate stats)" 'buffer pool a.*filled \(%\) +100'

	write_config "${pool[@]}" 'size = 3MiB' '[buffer_pool b]' 'size = 1MB'
	expect_eq reload "$(tidegate reload --json)" '{"needs_restart":[]}'
	expect_eq size "$(counter .buffer_pools.a.size)" $((3 * MIB))
	wait_for 60 holds_under 64
	wait_for 60 counter_is .buffer_pools.b.fill_percent 100

	write_config '[buffer_pool a]' 'size = 256MiB'
	expect_match reload "$(tidegate reload --json)" '"\[buffer_pool a\] page_size"'
	wait_for 60 counter_is .buffer_pools.a.filled $((256 * MIB))
	expect_eq pools "$(counter '.buffer_pools | keys | join(" ")')" a

	write_config '[buffer_pool a]' 'size = 1000000GiB'
	expect_failure 1 'of memory is left' tidegate reload
	expect_eq size "$(counter .buffer_pools.a.size)" $((256 * MIB))
}

test_sync_fills_first()
{
	export TIDEGATE_STATE=$WORK/state
	write_config '[buffer_pool a]' 'size = 512MiB' 'activation = Sync'
	run_gateway
	expect_eq filled "$(counter .buffer_pools.a.filled)" $((512 * MIB))
}

# refused REGEX [LINE]...
refused()
{
	TIDEGATE_STATE=$WORK/state write_config '[buffer_pool a]' "${@:2}"
	expect_failure 1 "$1" tidegated -c "$WORK/state.conf" --state "$WORK/state"
}

test_refusals()
{
	local half

	half=$(awk '$1 == "MemTotal:" { print int($2 / 2) }' /proc/meminfo)KiB
	refused 'buffer_pool a\] size is .*(machine|cgroup) allows' 'size = 1000000GiB'
	refused 'of memory is left' "size = $half" '[buffer_pool b]' "size = $half"
	refused 'needs a size' 'page_size = 4KiB'
	refused 'power of two' 'size = 1MiB' 'page_size = 64KB'
	refused 'neither async nor sync' 'size = 1MiB' 'activation = lazy'
}

# The daemon sees a limit in a file system of the test's own.
test_cgroup_limit()
{
	TIDEGATE_STATE=$WORK/state write_config '[buffer_pool a]' 'size = 1GiB'
	# shellcheck disable=SC2016
	expect_failure 1 '512MiB that the cgroup allows' unshare --mount bash -ec '
		mount -t tmpfs none /sys/fs/cgroup
		mkdir /sys/fs/cgroup/memory
		echo $((512 << 20)) | tee /sys/fs/cgroup/memory{.max,/memory.limit_in_bytes}
		tidegated -c "$0/state.conf" --state "$0/state" --check' "$WORK"
}

run_cases 2
