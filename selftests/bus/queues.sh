#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The three ways in which a queue group shares its messages.

# shellcheck source=selftests/bus/common.sh
source "$(dirname "$0")/common.sh"

# got CLIENT: the payloads that have come for it
got()
{
	heard "$1" | sed -E 's/MSG [^|]*\|//g'
}

# count SUBJECT FIRST LAST
count()
{
	local n lines=()

	for ((n = $2; n <= $3; n++)); do
		lines+=("PUB $1 ${#n}" "$n")
	done
	tell pub "${lines[@]}"
}

start_members()
{
	local client

	start_bus "${@:2}"
	join pub
	for client in c a b; do
		join $client
		tell $client "SUB job.* $1 1"
	done
}

test_round_robin_follows_the_membership()
{
	start_members workers
	count job.x 1 6
	expect_eq shares "$(got c) $(got a) $(got b)" '1|4 2|5 3|6'
	tell a 'UNSUB 1'
	tell b 'UNSUB 1 3'
	count job.x 1 5
	expect_eq shares "$(got c) $(got a) $(got b)" '1|3|4|5  2'
	expect_eq members "$(show subjects '.[0].subscriptions')" 1
}

test_a_group_spans_patterns_and_groups_are_apart()
{
	start_bus
	join pub
	for client in a b c d; do
		join $client
	done
	tell a 'SUB job.* one 1'
	tell c 'SUB job.x two 1'
	tell b 'SUB job.x one 1'
	tell d 'SUB job.> 1'
	count job.x 1 4
	expect_eq shares "$(got a) $(got b) $(got c) $(got d)" '1|3 2|4 1|2|3|4 1|2|3|4'
}

test_alternating_subjects_do_not_starve_a_member()
{
	start_bus
	join pub
	for client in a b; do
		join $client
		tell $client 'SUB x q 1' 'SUB y q 2'
	done
	tell pub 'PUB x 1' 1 'PUB y 1' 2 'PUB x 1' 3 'PUB y 1' 4
	expect_eq shares "$(got a) $(got b)" '1|2 3|4'
}

test_sorted_has_a_primary_and_standbys()
{
	start_members sorted:workers
	count job.x 1 3
	expect_eq shares "$(got a) $(got b) $(got c)" '1|2|3  '
	hang_up a
	await_subscriptions 2
	count job.x 4 5
	join a
	tell a 'SUB job.* sorted:workers 1'
	count job.x 6 6
	expect_eq shares "$(got a) $(got b) $(got c)" '6 4|5 '
}

# share QUEUE: what a member that never reads is sent, of 400 messages of 100 KB
share()
{
	local n

	start_bus 'client_max_buffer = 100MB'
	for client in pub idle busy; do
		join $client
	done
	tell idle "SUB job $1 1"
	tell busy "SUB job $1 1"
	cat <&"${FDS[busy]}" > /dev/null &
	for ((n = 0; n < 40; n++)); do
		flood pub job 10 100000
		expect_heard pub ''
		wait_for 30 shows buffers '.[] | select(.name == "busy").pending' 0
	done
	SHARE=$(show traffic '.[] | select(.name == "idle").messages_out')
}

test_weighted_avoids_a_backlog()
{
	share weighted:workers
	expect_between 'share of 400' "$SHARE" 1 80
}

test_round_robin_ignores_a_small_backlog()
{
	share workers
	expect_eq 'share of 400' "$SHARE" 200
}

run_cases 3
