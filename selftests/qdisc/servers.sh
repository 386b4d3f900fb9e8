#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# nginx and nats-server, as Debian ships them.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

is_listening()
{
	[[ $(on server ss -Htln "sport = $1") ]]
}

test_nginx()
{
	attached_pair
	tidegate class set web rate 200KB/s max-tokens 100KB retention 2s on-expiry close
	tidegate tag add payload http class web
	head -c 900000 /dev/urandom > "$WORK/file"
	cat > "$WORK/nginx.conf" <<-END
	daemon off; user root; pid $WORK/pid; events {}
	http { access_log off; sendfile on; server { listen 80; root $WORK; } }
	END
	start nginx server nginx -e stderr -c "$WORK/nginx.conf"
	wait_for 30 is_listening 80

	seconds=$(on client curl -sS -o "$WORK/copy" -w '%{time_total}' http://10.0.0.1/file)
	cmp "$WORK/file" "$WORK/copy"
	expect_between 'tenths of a second' $((${seconds/./} / 100000)) 39 $((55 * SLOWNESS))

	# nginx itself would keep this one for 75 s.
	on client timeout 20 bash -c 'exec 3<> /dev/tcp/10.0.0.1/80
		printf "HEAD /file HTTP/1.1\r\nHost: a\r\n\r\n" >&3; cat <&3' > "$WORK/reply"
	expect_match reply "$(< "$WORK/reply")" '200 OK.*keep-alive'
	expect_eq closed "$(module_stat closed)" 1
}

test_nats_server()
{
	attached_pair
	tidegate class set client "${USUAL_LIMIT[@]}"
	tidegate tag add payload nats class client
	start nats server nats-server -p 4222
	wait_for 60 is_listening 4222

	# One message of 540 KB, to a subscription of the connection that sends it
	{
		printf 'CONNECT {"verbose":false}\r\nSUB a 1\r\nPUB a 540000\r\n'
		head -c 540000 /dev/zero
		printf '\r\n'
	} > "$WORK/session"
	# shellcheck disable=SC2016
	times=$(on client timeout 60 bash -c 'exec 3<> /dev/tcp/10.0.0.1/4222
		echo "${EPOCHREALTIME/./}"; cat "$0" >&3; head -c 540000 <&3 | tr -d -c "\0" | wc -c
		echo "${EPOCHREALTIME/./}"' "$WORK/session")
	read -rd '' began zeroes ended <<< "$times" || true
	expect_between payload "$zeroes" 539000 540000
	expect_between ms $(((ended - began) / 1000)) 4900 $((8000 * SLOWNESS))
}

run_net_cases 2
