#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# libtidegate-bus: finding, starting and outliving a server.

# shellcheck source=selftests/bus/common.sh
source "$(dirname "$0")/common.sh"

# A state folder with users, and a port for a server that does not run yet.
prepare()
{
	BUS=$(free_port)
	BUS_LISTEN=127.0.0.1:$BUS
	start_bus 'name = hub'
	stop_gateway "$GATEWAY"
}

# Records each start, and the server's pid.
prepare_starts()
{
	prepare
	: > "$WORK/starts"
	cat > "$WORK/start" <<-END
	#!/bin/sh
	echo \$\$ >> $WORK/starts
	sleep 0.3
	exec tidegated -c $TIDEGATE_STATE.conf --bus-listen \$TIDEGATE_BUS_ADDRESS
	END
	chmod +x "$WORK/start"
	defer kill_started
	STARTER=("set server_command $WORK/start"
		"set server_names start_on_demand:tcp:_node:$BUS")
}

kill_started()
{
	kill -9 "$(tail -n 1 "$WORK/starts")" 2> /dev/null
}

starts_are()
{
	[[ $(wc -l < "$WORK/starts") == "$1" ]]
}

await_state()
{
	wait_for 30 app_says "$1" state "^$2"
}

test_messages_and_requests()
{
	start_bus
	start_app one 'sub a.*' flush
	start_app two 'pub a.b hello'
	app two 'request a.c help' '^heard ok'
	wait_for 30 app_got one 'a.b hello|a.c help'
	app one unsub
	app one flush
	app two 'request a.c help' 'no one is subscribed'
	app one 'sub a..b' 'empty token'
	app one 'set user other' 'must precede the connection'
	expect_match name "$(show clients '.[0].name')" "^_.*_[0-9]+$"

	# It closes in good order, with what it has published delivered.
	app one 'sub z'
	app one flush
	app two 'pub z last'
	hang_up two.in
	wait "$APP"
	wait_for 30 app_got one 'a.b hello|a.c help|z last'
}

test_names_are_tried_in_order()
{
	local name n=0

	start_bus
	for name in "_node:$BUS" "localhost:$BUS" "TCP:127.0.0.1:$BUS" "local:_node:$BUS" \
		"start_never:tcp:_any:$BUS" "nats://127.0.0.1:$BUS" \
		"_random, tcp:_node:$(free_port),tcp:_node:$BUS"; do
		n=$((n + 1))
		start_app "app$n" "set server_names $name" full
	done
	start_app bad
	app bad 'set server_names tcp:_node:port' "'tcp:_node:port': write "
	app bad 'set server_names start_always:tcp:elsewhere' 'only be started on this node'
	app bad 'set server_nams x' "the nearest is 'server_names'"
	app bad 'set password wrong'
	app bad full 'refused the login'
}

test_no_server_and_no_prefix()
{
	prepare_starts
	start_app one "${STARTER[0]}" 'set server_start_max_tries 3' 'set server_auto_connect false'
	app one 'pub a x' 'Server_Auto_Connect is off'
	app one full "127.0.0.1:$BUS: no server answers"
	starts_are 0
}

test_many_clients_start_one_server_and_again_when_it_dies()
{
	local n

	prepare_starts
	for n in {1..8}; do
		start_app "app$n" "${STARTER[@]}"
	done
	for n in {1..8}; do
		app "app$n" warm
		app "app$n" 'sub a'
	done
	for n in {1..8}; do
		await_state "app$n" full
	done
	expect_eq starts "$(wc -l < "$WORK/starts")" 1

	kill_started
	wait_for 30 starts_are 2
	wait_for 30 counter_is .bus.subscriptions 8 2> /dev/null
	tidegate pub a again
	for n in {1..8}; do
		wait_for 30 app_got "app$n" 'a again'
	done
	expect_eq starts "$(wc -l < "$WORK/starts")" 2
}

test_on_demand_prefers_a_server_that_runs()
{
	prepare_starts
	run_gateway
	names="tcp:_node:$(free_port),tcp:_node:$BUS"
	start_app one "set server_command echo >> $WORK/tries" "set server_names start_on_demand:$names" full
	[[ ! -e $WORK/tries ]]
	start_app two "set server_command echo >> $WORK/tries" "set server_names start_always:$names" full
	expect_eq tries "$(wc -l < "$WORK/tries")" 1
}

test_starts_are_limited_in_number_and_time()
{
	BUS=$(free_port)
	start_app one "set server_names start_always:_node:$BUS" 'set server_start_max_tries 2' \
		"set server_command echo >> $WORK/tries"
	app one full 'the server ended as it started'
	sleep 0.5
	expect_eq tries "$(wc -l < "$WORK/tries")" 2

	start_app two "set server_names start_always:_node:$BUS" 'set server_command sleep 2' \
		'set server_start_timeout 0.2'
	app two full 'no server came up within Server_Start_Timeout'
}

test_a_warm_connection_keeps_what_it_is_given()
{
	prepare
	start_app one 'set warm_max_buffer 10KB' warm 'sub a q' 'pub a 1' 'pub a 2'
	app one state '^warm'
	app one 'request a x' 'no server for now'
	app one 'flood b 20' 'Warm_Max_Buffer is full'
	run_gateway
	wait_for 30 app_got one 'a 1|a 2'

	kill_gateway
	await_state one warm
	app one 'pub a 3'
	run_gateway
	wait_for 30 app_got one 'a 1|a 2|a 3'
	expect_eq queue "$(show subscriptions '.[0].queue')" q
}

# was_told NAME REGEX
was_told()
{
	[[ $(< "$WORK/$1.errors") =~ $2 ]]
}

# accounted_for NAME COUNT: each message was either handled or counted.
accounted_for()
{
	app_says "$1" dropped "^$(($2 - $(wc -l < "$WORK/$1"))) "
}

test_the_program_is_told_of_each_loss()
{
	start_bus 'max_payload = 2000' '[bus_role r]' 'users = app' 'deny_publish = forbidden'
	start_app one 'set inbox_max_buffer 100KB' 'sub *' 'pub forbidden x' flush
	wait_for 30 was_told one '^EPERM .*Publish to "forbidden"'
	app one 'pub nap x'
	app one 'flood a 500'
	wait_for 30 was_told one 'ENOBUFS \*: Inbox_Max_Buffer is full'
	wait_for 30 accounted_for one 501

	stop_gateway "$GATEWAY"
	wait_for 30 was_told one 'ENOTCONN the server was lost'
	app one 'flood a 3'
	hang_up one.in
	wait "$APP"
	was_told one 'ENOTCONN closing drops 3 kept messages'
}

test_a_kept_message_that_is_too_large_is_reported()
{
	prepare
	start_app one 'set unique_subject me' warm sub 'flood me 2' 'pub me small'
	write_config '[bus]' 'max_payload = 100'
	run_gateway
	wait_for 30 app_got one 'me small'
	app one dropped '^2 '
	was_told one '^E2BIG me: '
}

test_a_backup_hears_but_does_not_send()
{
	start_bus
	start_app backup 'set Server_Msg_Send FALSE' 'sub a' 'pub a dropped' 'force a forced'
	app backup 'request a x' 'Server_Msg_Send is off'
	app backup 'set Server_Msg_Send TRUE'
	app backup 'pub a primary'
	wait_for 30 app_got backup 'a forced|a primary'
}

freeze_gateway()
{
	defer kill -CONT "$GATEWAY"
	kill -STOP "$GATEWAY"
}

test_a_frozen_server_fails_the_keep_alive()
{
	start_bus
	start_app one 'set server_read_timeout 0.2' 'set server_keep_alive_timeout 2' 'sub a'
	start_app off 'set server_read_timeout 0.2' 'set server_keep_alive_timeout 0' full
	start_app mute 'set server_read_timeout 0' 'set server_keep_alive_timeout 0.1' full
	sleep 3
	expect_eq 'clients that left' "$(counter .bus.ended.closed)" 0

	freeze_gateway
	wait_for 30 publish_until_warm
	app off state '^full'
	app mute state '^full'
	app one 'pub a kept'
	kill -CONT "$GATEWAY"
	wait_for 30 app_got one 'a kept'
}

# Its kernel acknowledges these, which must not count as life.
publish_until_warm()
{
	app one 'pub b x'
	app_says one state '^warm'
}

test_a_blocked_write_ends_and_the_client_reconnects()
{
	start_bus
	start_app one 'set server_write_timeout 1' 'set server_read_timeout 0' \
		'set warm_max_buffer 0' 'sub a'
	freeze_gateway
	app one 'flood b 30000'
	await_state one warm
	app one 'pub a last'
	kill -CONT "$GATEWAY"
	wait_for 30 app_got one 'a last'
}

test_a_paused_publisher_does_not_give_up()
{
	start_bus 'client_max_buffer = 100KB' 'client_drain_timeout = 10m'
	join stalled
	tell stalled 'SUB b 1'
	start_app one 'set server_write_timeout 4' full
	echo 'flood b 20000' >&"${FDS[one.in]}"
	sleep 6
	drain stalled 20000
	expect_eq 'connections that ended' "$(counter '.bus.ended | add')" 0
}

test_a_start_is_repeated_while_the_old_server_holds_its_folder()
{
	prepare_starts
	run_gateway
	start_app one "${STARTER[@]}" 'sub a'
	join stalled
	tell stalled 'SUB b 1'
	app one 'flood b 4000'
	app one flush
	stop_gateway "$GATEWAY"
	wait_for 30 counter_is .bus.subscriptions 1 2> /dev/null
	app one state '^full'
}

test_a_client_that_was_cut_comes_back()
{
	start_bus 'client_max_buffer = 100KB' 'client_drain_timeout = 0'
	start_app one 'sub b' 'sub a' flush
	join pub
	kill -STOP "$APP"
	flood pub b 20000
	ended client_max_buffer 1
	kill -CONT "$APP"
	await_subscriptions 2
}

test_the_example_builds_against_an_installed_library()
{
	start_bus
	make -s -C "$CHECKOUT" install-libtidegate-bus PREFIX="$WORK/usr"
	read -ra flags < <(PKG_CONFIG_PATH=$WORK/usr/lib/pkgconfig \
		pkg-config --cflags --libs tidegate-bus)
	cc -Wall -Werror "$CHECKOUT/Documentation/examples/bus-clock.c" "${flags[@]}" \
		-o "$WORK/clock"
	printf '%s\r\n' "source $CHECKOUT/Documentation/examples/client.cm" \
		"setopt server_names _node:$BUS" 'setopt project demo' > "$WORK/client.cm"
	# The library may have been built with a sanitizer, and the example is not.
	export LD_LIBRARY_PATH=$WORK/usr/lib ASAN_OPTIONS=verify_asan_link_order=0
	expect_match output "$("$WORK/clock" "$WORK/client.cm" 2 2>&1)" \
		'client.cm:3: project does not apply here.*clock.utc: [0-9]+'
}

run_cases 4
