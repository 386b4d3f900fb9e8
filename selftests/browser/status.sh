#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The status page in headless Chromium.

# shellcheck source=selftests/bus-links/mesh.sh
source "$(dirname "$0")/../bus-links/mesh.sh"

LISTEN=127.0.0.1:0

# Leaves the page in BODY, as it is after some seconds of its own clock.
render()
{
	BODY=$(chromium --headless --no-sandbox --disable-gpu --no-proxy-server \
		--disable-background-networking --disable-component-update \
		--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' \
		--user-data-dir="$WORK/browser" --enable-logging=stderr \
		--virtual-time-budget=5000 --dump-dom \
		"${URL/:\/\//://admin:secret@}/status" 2> "$WORK/console" |
		sed '/<script>/,$d')
	! grep CONSOLE "$WORK/console" || fail 'the page complained'
}

test_it_plots_traffic_and_draws_the_bus()
{
	start_server b ''
	start_server a b
	await_links 1 a b
	at a
	tidegate user add admin --admin <<< secret
	sleep 1
	render
	expect_match state "$BODY" '<span id="state"[^>]*>Ready<'
	expect_match requests "$BODY" '>all <b>[1-9]'
	expect_match latency "$BODY" '>p99 <b>[0-9]'
	expect_match plot "$BODY" '<polyline points="[0-9.]+,[0-9.]+,[0-9.]+,'
	expect_match servers "$BODY" '>a \(this one\)</text>.*>b</text>'
	expect_match connections "$BODY" 'The kernel takes no part'
}

test_it_names_what_is_wrong()
{
	BUS_LISTEN=off start_gateway '[database far]' 'engine = postgres' \
		"url = postgresql://127.0.0.1:$(free_port)/none"
	wait_for 30 counter_is .databases.far.up false
	render
	expect_match state "$BODY" 'class="bad">Not ready: a database is not available<'
	expect_match bus "$BODY" 'The bus is off'
}

"$CHECKOUT/scripts/deps" chromium
run_cases
