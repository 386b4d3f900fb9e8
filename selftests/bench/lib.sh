# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# What the benchmarks share. Each round times every contender once, so that a
# slow spell of the machine falls on all alike. $ROUNDS and $DURATION, in
# seconds, may be set from outside.

# shellcheck source=selftests/gateway.sh
source "$(dirname "${BASH_SOURCE[0]}")/../gateway.sh"
set -e
shopt -s inherit_errexit

: "${ROUNDS:=5}" "${DURATION:=2}"
FASTIFY=$CHECKOUT/build/bench/fastify
declare -A SAMPLES=() PORTS=()

# Copies the Node peers to $FASTIFY, and installs their packages there.
install_fastify()
{
	local source=$CHECKOUT/selftests/bench/fastify

	command -v npm > /dev/null || "$CHECKOUT/scripts/deps" nodejs npm g++
	mkdir -p "$FASTIFY"
	cp "$source"/*.js "$FASTIFY"
	cmp -s "$source/package.json" "$FASTIFY/installed.json" && return
	cp "$source/package.json" "$FASTIFY"
	(cd "$FASTIFY" && npm install --no-audit --no-fund --loglevel error >&2)
	cp "$source/package.json" "$FASTIFY/installed.json"
}

port_is_open()
{
	(: < "/dev/tcp/127.0.0.1/$1") 2> /dev/null
}

# sample KEY COMMAND...: the command prints a whole number, and more is better.
sample()
{
	SAMPLES[$1]+=" $("${@:2}")"
}

# load PORT PATH [OPTION]...: requests a second. Any failure ends the benchmark.
load()
{
	hammer --port "$1" --path "$2" --login app:secret --seconds "$DURATION" \
		"${@:3}"
}

median()
{
	local values

	read -ra values <<< "${SAMPLES[$1]}"
	printf '%s\n' "${values[@]}" | sort -n |
		sed -n "$(((${#values[@]} + 1) / 2))p"
}

heading()
{
	printf '\n%-34s %10s %10s %7s  %s\n' "$1" Tidegate peer ratio 'best peer'
}

# compare LABEL KEY [PEER_KEY]...: prints a row, against the best of the peers.
compare()
{
	local ours best=0 winner='' key

	ours=$(median "$2")
	for key in "${@:3}"; do
		(($(median "$key") > best)) || continue
		best=$(median "$key") winner=$key
	done
	if ((best)); then
		printf '%-34s %10d %10d %4d.%02d  %s\n' "$1" "$ours" "$best" \
			$((ours / best)) $((100 * ours / best % 100)) "${winner%%:*}"
	else
		printf '%-34s %10d\n' "$1" "$ours"
	fi
}

# The three services that the peers have too.
publish_shop()
{
	local service

	tidegate service create shop.point \
		--sql 'SELECT * FROM products WHERE id = :id'
	tidegate service create shop.rows \
		--sql 'SELECT * FROM products WHERE id >= :id ORDER BY id LIMIT 100'
	tidegate service create shop.insert \
		--sql 'INSERT INTO orders (product_id, quantity) VALUES (:id, 1)'
	for service in point rows insert; do
		tidegate grant "shop.$service" app
	done
}

reply_of()
{
	URL=http://127.0.0.1:${PORTS[$1]} request "/services/shop/$2" --json '{"id":7}'
	expect_reply 200
	echo "$BODY"
}

# race CASE SERVICE SERVERS GENERATOR [OPTION]...
race()
{
	local servers server

	IFS=, read -ra servers <<< "$3"
	for server in "${servers[@]}"; do
		sample "$server:$1" "$4" "${PORTS[$server]}" "/services/shop/$2" "${@:5}"
	done
}

# row LABEL CASE PEERS
row()
{
	local peers

	IFS=, read -ra peers <<< "$3"
	compare "$1" "tidegate:$2" "${peers[@]/%/:$2}"
}
