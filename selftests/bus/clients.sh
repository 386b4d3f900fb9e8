#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The makers' own clients: Debian's libnats and npm's nats.

# shellcheck source=selftests/bus/common.sh
source "$(dirname "$0")/common.sh"

MODULES=$CHECKOUT/build/selftests/npm
export NODE_PATH=$MODULES/node_modules

install_npm_client()
{
	[[ ! -d $NODE_PATH/nats ]] || return 0
	command -v npm > /dev/null || "$CHECKOUT/scripts/deps" nodejs npm
	npm install --prefix "$MODULES" --no-audit --no-fund --loglevel error \
		nats@2.29.3 >&2
}

start_tls_bus()
{
	make_certificate "$WORK/ca" authority
	make_certificate "$WORK/server" localhost "$WORK/ca"
	start_bus "$@" '[tls]' "certificate = $WORK/server.pem" "client_ca = $WORK/ca.pem"
}

ROLE=('[bus_role r]' 'users = app' 'deny_publish = forbidden')

test_libnats()
{
	start_bus "${ROLE[@]}"
	natsapp features "nats://app:secret@127.0.0.1:$BUS"
	expect_failure 1 'Authorization Violation' natsapp features "nats://app:x@127.0.0.1:$BUS"
}

test_libnats_over_tls()
{
	start_tls_bus "${ROLE[@]}"
	make_certificate "$WORK/app" app "$WORK/ca"
	CA=$WORK/ca.pem natsapp features "nats://app:secret@127.0.0.1:$BUS"
	CA=$WORK/ca.pem CERTIFICATE=$WORK/app.pem natsapp features "nats://127.0.0.1:$BUS"

	dial plain
	printf '%s\r\n' "$(greeting plain app)" PING | repeat plain 1
	expect_match greeting "$LINE" '"tls_required":true'
	while next_line plain; do
		[[ $LINE != *PONG* ]] || fail 'it answered in plain text'
	done
	wait_for 30 counter_is .bus.clients 0
}

test_libnats_flat_out_is_not_cut_off()
{
	start_bus
	natsapp flat-out "nats://app:secret@127.0.0.1:$BUS"
	expect_eq cut "$(counter .bus.ended.client_max_buffer)" 0
}

test_npm()
{
	install_npm_client
	start_bus "${ROLE[@]}"
	node "$CHECKOUT/selftests/bus/features.js" "$BUS"
	stop_gateway "$GATEWAY"
	rm -r "$TIDEGATE_STATE"
	start_tls_bus "${ROLE[@]}"
	node "$CHECKOUT/selftests/bus/features.js" "$BUS" "$WORK/ca.pem"
}

run_cases 2
