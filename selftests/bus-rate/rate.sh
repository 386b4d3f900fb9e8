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
	expect_between "ms for $1" $elapsed 3000 7000
}

test_each_kind_of_connection_has_its_rate()
{
	start_on_lo a- 'client_token_rate = 100KB/s' 'client_max_tokens = 20KB' \
		'group_token_rate = 200000' 'group_max_tokens = 40000' "${GROUP[@]}"
	add_users gms
	join one
	join channel gms
	join pub
	expect_eq limits "$(limit_of one), $(limit_of channel)" 'a-client 100000, a-group 200000'
	tell one 'SUB a 1'
	tell channel 'SUB a 1'
	flood pub a 3000
	expect_pace one 100000 &
	expect_pace channel 200000
	wait $!
}

test_an_admin_message_changes_one_connection_or_group()
{
	start_on_lo b- 'client_token_rate = 20KB/s' "${GROUP[@]}"
	add_users gms
	join one
	join two
	join east1 gms
	join east2 gms
	join boss admin
	tell one 'SUB a 1'
	flood two a 3000

	expect_eq answer "$(ask boss "$SET_RATE" \
		'{"connection":"one","token_rate":150000,"max_tokens":30000,"burst_interval":0.05}')" \
		'{"changed":[1]}'
	expect_eq answer "$(ask boss "$SET_RATE" \
		'{"connection":1,"token_rate":-1,"max_tokens":40000,"burst_interval":-1.0}')" \
		'{"changed":[1]}'
	expect_eq answer "$(ask boss "$SET_RATE" '{"group_name":"east","token_rate":5000}')" \
		'{"changed":[3,4]}'
	expect_eq limits "$(limit_of one), $(limit_of two), $(limit_of east2)" \
		'b-client 150000, b-client 20000, b-group 5000'
	expect_pace one 150000

	tidegate bus set client two rate off > /dev/null
	expect_match limit "$(limit_of two)" 'b-client (0|null)$'
	expect_match answer "$(ask boss "$SET_RATE" '{"group_name":"west","token_rate":1}')" \
		"no group 'west' is connected"
	expect_match answer "$(ask boss "$SET_RATE" '{"connection":1,"token_rate":-2}')" \
		'"error":"token_rate: '
}

test_a_command_file_has_the_defaults_of_smartsockets()
{
	export TIDEGATE_STATE=$WORK/state
	write_config '[datapath]' 'devices = lo' 'prefix = c-'
	printf '%s\r\n' "source $CHECKOUT/Documentation/examples/rtserver.cm" \
		'setopt Server_Token_Rate 5000.0' 'setopt Gmd_Publish_Timeout 30' > "$WORK/rtserver.cm"
	run_gateway --command "$WORK/rtserver.cm"
	expect_match log "$(< "$TIDEGATE_STATE.log")" 'rtserver.cm:3: Gmd_Publish_Timeout does not apply'
	expect_eq client "$(class_of c-client)" '["200KB/s","100KB","100ms"]'
	expect_eq server "$(class_of c-server)" '["5KB/s","unlimited","500ms"]'
	expect_eq group "$(class_of c-group)" '["400KB/s","unlimited","500ms"]'

	echo 'setopt client_token_rate 0' >> "$WORK/rtserver.cm"
	tidegate reload > /dev/null
	expect_eq client "$(class_of c-client)" '["off","100KB","100ms"]'
}

# The PING waits ten seconds behind the data, which pauses for longer than any timeout.
test_throttling_does_not_look_like_a_dead_client()
{
	start_on_lo d- 'client_read_timeout = 0.5' 'client_keep_alive_timeout = 2' \
		'client_write_timeout = 2' 'group_token_rate = 50000' \
		'group_max_tokens = 150000' 'group_burst_interval = 3' "${GROUP[@]}"
	add_users gms
	start_app slow 'set user gms' 'set server_read_timeout 1' \
		'set server_keep_alive_timeout 5' 'sub a' flush
	start_app pub 'flood a 650' 'pub a last' flush
	wait_for 60 grep -q last "$WORK/slow"
	expect_eq messages "$(wc -l < "$WORK/slow")" 651
	expect_eq 'connections that ended' "$(counter '.bus.ended | add')" 0
}

test_throttling_does_not_look_like_a_dead_server()
{
	start_on_lo e- 'client_token_rate = 150KB/s'
	natsapp backlog "nats://app:secret@127.0.0.1:$BUS"
}

test_a_throttled_subscriber_holds_no_one_up()
{
	start_on_lo f- 'group_token_rate = 10KB/s' 'client_max_buffer = 2MB' "${GROUP[@]}"
	add_users gms
	join throttled gms
	tell throttled 'SUB > 1'
	pump --port "$BUS" --login "$BUS_LOGIN" --megabytes 8 --window 300000 > /dev/null
	ended client_max_buffer 1
	expect_eq pauses "$(counter .bus.pauses)" 0
}

test_retention_retires_an_idle_client()
{
	start_on_lo g- '[class client]' 'retention = 2s'
	join idle
	expect_last_words idle ''
	ended retention 1
}

run_cases 4
