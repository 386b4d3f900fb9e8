#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The daemon on the kernel's data path. Each case has its own class prefix.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/../rest/common.sh"

isolate

# start_on_lo PREFIX [LINE]...
start_on_lo()
{
	start_gateway '[datapath]' 'devices = lo' "prefix = $1" "${@:2}"
	publish one 'SELECT 1 AS n'
}

ask_one()
{
	post one '' >&"$CONN"
	read_reply
	expect_rows '[{"n":1}]'
}

# Opens a connection, runs the command on it, and checks when it is closed.
expect_retired_after()
{
	local before after

	before=$(now_ms)
	connect
	"${@:2}"
	after=$(now_ms)
	expect_closed 30
	echo "closed after $(($(now_ms) - after)) ms"
	expect_between 'idle time' $(($(now_ms) - after)) \
		$(($1 - (after - before))) $(($1 + 1000))
}

test_retention_spares_the_used_and_the_waiting()
{
	local waiting unused silent

	start_on_lo ''
	sql 'CREATE TABLE a (x)'
	publish add 'INSERT INTO a VALUES (1)'
	call one
	expect_match headers "$HEADERS" 'Keep-Alive: timeout=15'
	lock_database
	connect
	waiting=$CONN
	post add '' >&"$CONN"

	expect_retired_after 15000 ask_one &
	unused=$!
	expect_retired_after 15000 true &
	silent=$!
	connect
	ask_one
	for _ in 1 2 3 4; do
		sleep 10
		ask_one
	done
	wait $unused
	wait $silent

	unlock_database
	CONN=$waiting
	read_reply
	expect_reply 200 '"Update Count":1'
	expect_eq retired "$(counter .connections.retired)" 2
}

test_a_reply_is_held_to_its_rate()
{
	local bytes seconds

	start_on_lo rate- '[class rest]' 'rate = 50KB/s' 'max_tokens = 10KB' 'retention = 2s'
	publish large "SELECT printf('%.500000c', 'x') AS x"
	call one
	read -r bytes seconds < <(curl -sS --noproxy '*' -u app:secret -X POST -o /dev/null \
		-w '%{size_download} %{time_total}\n' "$URL/services/t/large")
	expect_between bytes "$bytes" 500000 500200
	expect_between 'time in ms' $((10#${seconds/./} / 1000)) 9800 13000
}

test_an_unprivileged_daemon_follows_its_class()
{
	chmod 755 "$WORK"
	start_on_lo own- '[daemon]' 'user = nobody' '[class rest]' 'retention = 3s'
	chmod 644 "$TIDEGATE_STATE.conf"
	expect_eq capabilities "$(grep -c '^Cap.*0000000000000000$' "/proc/$GATEWAY/status")" 5
	call one
	expect_retired_after 3000 ask_one

	tidegate class set own-rest retention 60s
	connect
	ask_one
	expect_match headers "$HEADERS" 'Keep-Alive: timeout=60'
	expect_eq 'its connections' "$(tidegate conn list class own-rest --json |
		jq "map(select(.local == \"127.0.0.1:$PORT\")) | length > 0")" true
	tidegate reload
	expect_closed
	connect
	ask_one
	expect_match headers "$HEADERS" 'Keep-Alive: timeout=3'
}

test_a_class_has_one_live_daemon()
{
	start_on_lo claim-
	expect_failure 1 "claim-rest.*$GATEWAY" \
		tidegated -c "$TIDEGATE_STATE.conf" --state "$WORK/second"
	kill_gateway
	run_gateway
	call one
	expect_reply 200
}

test_every_listener_must_be_covered()
{
	ip link add outer type veth peer name inner
	ip address add 192.0.2.1/24 dev outer
	ip link set outer up
	export TIDEGATE_STATE=$WORK/state LISTEN=0.0.0.0:0
	write_config '[datapath]' 'devices = lo' 'prefix = cover-'
	expect_failure 1 'can be reached through outer' tidegated -c "$TIDEGATE_STATE.conf"
	write_config '[datapath]' 'devices = nowhere' 'prefix = cover-'
	expect_failure 1 nowhere tidegated -c "$TIDEGATE_STATE.conf"
	write_config '[datapath]' 'devices = outer' 'prefix = cover-'
	run_gateway
	expect_eq 'data path' "$(tidegate status --json | jq -r .daemon.datapath)" kernel
}

run_cases 2
