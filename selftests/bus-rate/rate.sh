#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The bus on the kernel's data path. Each case has its own class prefix.

# shellcheck source=selftests/bus/common.sh
source "$(dirname "$0")/../bus/common.sh"

isolate

SET_RATE=$TG.ADMIN.SET_OUTBOUND_RATE_PARAMS
GROUP=('[bus_role gms]' 'users = gms' 'group = east')

# start_on_lo PREFIX [LINE]...
start_on_lo()
{
	start_bus "${@:2}" '[datapath]' 'devices = lo' "prefix = $1"
}

# limit_of CLIENT: the class and the rate of its connection, as the kernel has them
limit_of()
{
	local address

	address=$(show clients ".[] | select(.name == \"$1\").address")
	tidegate conn list --json |
		jq -r ".[] | select(.peer == \"$address\") | \"\(.class) \(.limit)\""
}

# class_of NAME
class_of()
{
	tidegate class list --json | jq -c \
		".[] | select(.name == \"$1\") | [.rate, .max_tokens, .burst_interval]"
}

# expect_pace CLIENT BYTES_A_SECOND: of a backlog that waits. The margin is for
# the bucket, the socket's buffer and a busy machine.
expect_pace()
{
	local bytes=$(($2 * 4)) began elapsed

	timeout 0.5 cat <&"${FDS[$1]}" > /dev/null || true
	began=$(now_ms)
	expect_eq bytes "$(timeout 60 head -c $bytes <&"${FDS[$1]}" | wc -c)" $bytes
	elapsed=$(($(now_ms) - began))
	echo "$1: $((bytes * 1000 / elapsed)) B/s"
	expect_between "ms for $1" $elapsed 3000 15000
}

expect_rates_by_kind()
{
	join one
	join two
	join east1 gms
	join east2 gms
	expect_eq limits "$(limit_of one), $(limit_of east1)" 'a-client 100000, a-group 200000'
	tell one 'SUB a 1'
	tell east1 'SUB a 1'
	flood two a 2500
	expect_pace one 100000 &
	expect_pace east1 200000
	wait $!
}

# set_rate REQUEST REGEX
set_rate()
{
	expect_match "answer to $1" "$(ask boss "$SET_RATE" "$1")" "$2"
}

expect_changes_by_message()
{
	join boss admin
	set_rate '{"connection":"one","token_rate":150000,"max_tokens":30000,"burst_interval":0.05}' \
		'"changed":\[1\]'
	set_rate '{"connection":1,"token_rate":-1,"max_tokens":40000,"burst_interval":-1.0}' \
		'"changed":\[1\]'
	set_rate '{"group_name":"east","token_rate":5000}' '"changed":\[3,4\]'
	set_rate '{"group_name":"west","token_rate":1}' "no group 'west' is connected"
	set_rate '{"connection":1,"token_rate":-2}' '"error":"token_rate: '
	expect_eq limits "$(limit_of one), $(limit_of two), $(limit_of east2)" \
		'a-client 150000, a-client 100000, a-group 5000'
	# The first backlog has been draining meanwhile.
	flood two a 1500
	expect_pace one 150000
	tidegate bus set client two rate 7KB/s > /dev/null
	expect_eq limit "$(limit_of two)" 'a-client 7000'
}

# A daemon takes long to start in the VM, so each case asks much of its own.
test_rates_from_both_files_and_by_message()
{
	export TIDEGATE_STATE=$WORK/state
	write_config '[bus]' 'client_token_rate = 1KB/s' 'group_token_rate = 200KB/s' \
		'group_max_tokens = 40KB' '[class group]' 'burst_interval = 0' \
		"${GROUP[@]}" '[datapath]' 'devices = lo' 'prefix = a-'
	printf '%s\r\n' "source $CHECKOUT/Documentation/examples/rtserver.cm" \
		'setopt Server_Token_Rate 5000.0' 'setopt Gmd_Publish_Timeout 30' \
		'setopt client_token_rate 100000' 'setopt client_max_tokens 20000' \
		'setopt group_token_rate 200000' 'setopt client_connect_timeout 0' \
		> "$WORK/rtserver.cm"
	run_gateway --command "$WORK/rtserver.cm"
	find_bus
	add_users app gms
	tidegate user add admin --admin <<< secret
	expect_match log "$(< "$TIDEGATE_STATE.log")" 'rtserver.cm:3: Gmd_Publish_Timeout does not apply'
	expect_eq classes "$(class_of a-client) $(class_of a-server) $(class_of a-group)" \
		'[100000,20000,0.1] [5000,"unlimited",0.5] [200000,40000,0]'

	expect_rates_by_kind
	expect_changes_by_message

	echo 'setopt client_token_rate 0' >> "$WORK/rtserver.cm"
	tidegate reload > /dev/null
	expect_eq 'after a reload' "$(class_of a-client)" '[0,20000,0.1]'
}

# Each backlog takes over ten seconds, and the group's stops for longer than the
# write timeout. Both sides' PINGs, or their PONGs, wait behind it.
test_throttling_does_not_look_like_death()
{
	start_on_lo b- 'client_read_timeout = 0.5' 'client_keep_alive_timeout = 5' \
		'client_write_timeout = 2' 'client_token_rate = 150KB/s' \
		'group_token_rate = 50000' 'group_max_tokens = 150000' \
		'group_burst_interval = 3' "${GROUP[@]}"
	add_users gms
	start_app slow 'set user gms' 'set server_read_timeout 1' \
		'set server_keep_alive_timeout 5' 'sub a' flush
	start_app pub 'flood a 650' 'pub a last' flush
	natsapp backlog "nats://app:secret@127.0.0.1:$BUS"
	wait_for 60 grep -q last "$WORK/slow"
	expect_eq messages "$(wc -l < "$WORK/slow")" 651
	# Those of natsapp, and no other.
	ended closed 2
	expect_eq 'connections that ended' "$(counter '.bus.ended | add')" 2
}

test_a_throttled_subscriber_holds_no_one_up_and_an_idle_one_is_retired()
{
	start_on_lo c- 'group_token_rate = 10KB/s' 'client_max_buffer = 2MB' "${GROUP[@]}"
	add_users gms
	join throttled gms
	tell throttled 'SUB > 1'
	pump --port "$BUS" --login "$BUS_LOGIN" --megabytes 8 --window 300000 > /dev/null
	ended client_max_buffer 1
	expect_eq pauses "$(counter .bus.pauses)" 0

	join idle
	tidegate class set c-client retention 1s
	expect_last_words idle ''
	ended retention 1
}

# The backlog takes longer to cross than both sides' timeouts together.
test_a_link_is_held_to_the_rate_of_servers_and_stays_up()
{
	local link=127.0.0.1:6222 far
	local both=('link_secret = tide' 'server_read_timeout = 0.3' 'server_keep_alive_timeout = 3')

	mkdir "$WORK/far"
	WORK=$WORK/far start_bus 'name = far' "link_listen = $link" "${both[@]}"
	far=$TIDEGATE_STATE
	join sub
	tell sub 'SUB a 1'
	start_on_lo d- "links = $link" 'server_token_rate = 100KB/s' 'server_max_tokens = 20KB' \
		"${both[@]}"
	wait_for 60 shows interest length 1
	join pub
	flood pub a 900
	expect_pace sub 100000
	tidegate bus set server far rate 50KB/s > /dev/null
	expect_eq limit "$(tidegate conn list --json |
		jq -r ".[] | select(.peer == \"$link\") | \"\(.class) \(.limit)\"")" 'd-server 50000'
	expect_pace sub 50000
	expect_eq 'links lost' "$(TIDEGATE_STATE=$far counter .bus.links_lost)" 0
}

run_cases 2
