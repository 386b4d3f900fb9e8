#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The uplink, to Debian's nats-server.

# shellcheck source=selftests/bus-links/mesh.sh
source "$(dirname "$0")/mesh.sh"

declare -A LEAVES_AT=()

# start_hub NAME LEAFNODES [LINE]...: LEAFNODES goes in that block.
start_hub()
{
	place "$1"
	: "${LEAVES_AT[$1]:=127.0.0.1:$(free_port)}"
	printf '%s\n' "server_name: $1" "listen: ${CLIENTS_AT[$1]}" "${@:3}" \
		"leafnodes { listen: ${LEAVES_AT[$1]}" "$2" '}' > "$WORK/$1.conf"
	spawn nats-server -c "$WORK/$1.conf" 2> "$WORK/$1.log"
	SERVER_PIDS[$1]=$!
	wait_for 30 logged "$1" 'Server is ready'
}

start_cluster()
{
	local name

	place n1 n2 n3
	for name in n1 n2 n3; do
		start_hub $name 'authorization { user: leaf, password: "p@ss" }' \
			"cluster { name: hub, listen: ${LINK_AT[$name]}, routes: [nats://${LINK_AT[n1]}] }"
	done
	LEAF="leaf = nats://leaf:p%40ss@${LEAVES_AT[n1]}"
	# A probe finds its way only once the nodes have met.
	outsider far n3 'SUB probe 1'
	outsider near n2
	wait_for 30 reaches near far probe
}

# outsider CLIENT NODE [LINE]...: a client of the hub.
outsider()
{
	at "$2"
	join "$1" '' '"headers":true'
	tell "$1" "${@:3}" PONG
}

uplinks()
{
	show links 'map(select(.state == "uplink") | "\(.server)>\(.to)") | join(" ")'
}

# uplink_is REGEX
uplink_is()
{
	[[ $(uplinks) =~ ^$1$ ]]
}

# collect CLIENT: prints its payloads, up to that of a message to "end".
collect()
{
	local all=''

	while next_line "$1" && [[ $LINE != 'MSG end '* ]]; do
		[[ $LINE =~ ^(H?MSG |PING|$) ]] || all+=" $LINE"
	done
	next_line "$1"
	echo "${all# }"
}

# both_ways INSIDER OUTSIDER: each subscribes to "end", and to a probe of its own.
both_ways()
{
	say "$1" 'SUB end 98' "SUB probe.$1 99"
	say "$2" 'SUB end 98' "SUB probe.$2 99"
	wait_for 30 reaches "$1" "$2" "probe.$2"
	wait_for 30 reaches "$2" "$1" "probe.$1"
}

test_messages_requests_and_headers()
{
	start_cluster
	start_server a '' "$LEAF"
	guest in a 'SUB in.> 1' 'SUB in.* 2'
	tell far 'SUB out.> 2' 'SUB out.* 3'
	both_ways in far

	say in 'HPUB out.x in.reply.1 18 20' NATS/1.0 'A: b' '' hi 'PUB end 0' ''
	next_line far
	expect_match request "$LINE" '^HMSG out.x . in.reply.1 18 20$'
	expect_eq 'both copies' "$(collect far)" 'NATS/1.0 A: b hi NATS/1.0 A: b hi'
	collect in > /dev/null
	say far 'HPUB in.reply.1 12 14' NATS/1.0 '' ok 'PUB in.x 1' 2 'PUB end 0' ''
	expect_eq replies "$(collect in)" 'NATS/1.0 ok 2 2'
}

# Else it would be a way round what the hub forbids.
test_white_space_that_is_no_blank_stays_in_a_subject()
{
	start_hub n1 ''
	start_server a '' "leaf = ${LEAVES_AT[n1]}"
	guest in a 'SUB * 1'
	outsider far n1 'SUB out 1'
	both_ways in far
	say far $'SUB out\f 2' 'UNSUB 2' $'PUB \fsecret r\v 0' ''
	next_line in
	expect_eq line "$LINE" $'MSG \fsecret 1 r\v 0'
	wait_for 30 reaches in far out
}

test_a_subject_that_clients_could_not_read_is_dropped()
{
	start_hub n1 ''
	start_server a '' "leaf = ${LEAVES_AT[n1]}"
	guest in a 'SUB x.* 1'
	outsider far n1
	both_ways in far
	say far $'PUB x.a\rb 1' 1 $'PUB x.a r\rs 1' 2 'PUB x.a 1' 3 'PUB end 0' ''
	expect_eq messages "$(collect in)" 3
	at a
	expect_eq 'denied, and links lost' "$(counter '.bus | "\(.denied) \(.links_lost)"')" '2 0'
}

test_a_body_of_the_wrong_length_reaches_no_client()
{
	hub=127.0.0.1:$(free_port)
	start_server a ''
	guest in a 'SUB > 1'
	false_hub "$hub" 'INFO {}' 'LMSG good 0' '' 'LMSG x 1' long
	reconfigure a '' "leaf = $hub"
	wait_for 30 logged a 'lost the uplink.* protocol_error'
	expect_heard in 'MSG good 1 0|'
}

test_queue_groups_serve_their_own_side_first()
{
	start_cluster
	start_server a '' "$LEAF"
	guest in a 'SUB both q 1' 'SUB inside q 2' 'SUB inside r 3'
	guest pub a
	tell far 'SUB both q 2' 'SUB outside q 3'
	both_ways in far
	tell pub 'PUB both 1' 1 'PUB both 1' 2 'PUB outside reply 1' 3 'PUB outside 1' 4 'PUB end 0' ''
	expect_eq shares "$(collect in), $(collect far)" '1 2, 3 4'
	say far 'PUB inside 1' 5 'PUB inside reply 1' 6 'PUB end 0' ''
	expect_eq 'for two groups' "$(collect in)" '5 5 6 6'
}

test_the_node_that_we_are_attached_to_is_killed()
{
	start_cluster
	start_server a '' "$LEAF"
	guest in a 'SUB gone 1' 'SUB job q 2'
	both_ways in far
	expect_eq uplink "$(uplinks)" 'a>n1'
	kill_server n1
	at a
	wait_for 30 uplink_is 'a>n[23]'
	wait_for 30 reaches far in job
	wait_for 30 reaches in far probe.far
	tell in 'UNSUB 1'
	wait_for 30 reaches in far probe.far
	before=$(counter .bus.messages_in)
	say far 'PUB gone 1' x 'PUB end 0' ''
	collect in > /dev/null
	expect_eq 'messages that crossed' $(($(counter .bus.messages_in) - before)) 1
}

# expect_once_each: of what in and far publish, both get each message once.
expect_once_each()
{
	local client

	wait_for 30 reaches in far probe.far
	wait_for 30 reaches far in probe.in
	for client in in far; do
		say $client 'PUB x 1' 1 'PUB x 1' 2 'PUB end 0' ''
		expect_eq "from $client" "$(collect in), $(collect far)" '1 2, 1 2'
	done
}

test_linked_servers_share_one_uplink()
{
	start_cluster
	start_server a '' "$LEAF"
	start_server b '' "leaf = nats://leaf:p%40ss@${LEAVES_AT[n2]}"
	wait_for 30 uplink_is 'b>n2'
	at a
	wait_for 30 uplink_is 'a>n1'
	# As when a partition heals.
	start_server c 'a b'
	await_links 2 c
	wait_for 30 shows links 'map(.state) | sort | .[0], .[-1]' $'standby\nuplink'
	guest in c 'SUB x 1'
	tell far 'SUB x 2'
	both_ways in far
	expect_once_each

	active=$(uplinks)
	expect_eq routes "$(show routes 'map(select(.uplink).server) | join(" ")')" "${active%>*}"
	kill_server "${active%>*}"
	at c
	wait_for 30 uplink_is "[^${active%>*}]>n."
	expect_once_each
}

# expect_trouble REGEX LINE...: of the uplink, with these lines in [bus].
expect_trouble()
{
	reconfigure a '' "${@:2}"
	wait_for 30 shows links ".[0].trouble // \"\" | test(\"$1\")" true
}

test_tls_and_refusals()
{
	make_certificate "$WORK/ca" authority
	make_certificate "$WORK/other" authority
	make_certificate "$WORK/hub" hub "$WORK/ca"
	make_certificate "$WORK/leaf" leaf "$WORK/ca"
	start_hub plain 'authorization { user: leaf, password: right }'
	start_hub secure "tls { cert_file: '$WORK/hub.pem', key_file: '$WORK/hub.key',
		ca_file: '$WORK/ca.pem', verify: true }"
	start_server a ''
	expect_trouble 'Authorization Violation' "leaf = nats://leaf:wrong@${LEAVES_AT[plain]}"
	expect_trouble 'offers no TLS' "leaf = tls://leaf:right@${LEAVES_AT[plain]}"
	expect_trouble 'not the leafnodes port' "leaf = nats://${CLIENTS_AT[plain]}"
	secure=("leaf = tls://${LEAVES_AT[secure]}" "leaf_certificate = $WORK/leaf.pem")
	expect_trouble 'certificate verify failed' "${secure[@]}" "leaf_ca = $WORK/other.pem"
	expect_trouble 'hostname mismatch' "leaf = tls://localhost:${LEAVES_AT[secure]##*:}" \
		"leaf_ca = $WORK/ca.pem"

	reconfigure a '' "${secure[@]}" "leaf_ca = $WORK/ca.pem"
	guest in a
	outsider out secure
	both_ways in out
	expect_eq tls "$(at a; show links '.[0].tls')" true
}

test_the_hub_has_limits_and_no_say_here()
{
	start_hub n1 '' 'max_payload: 100' 'authorization { users: [
		{ user: app, password: secret },
		{ user: leaf, password: x, permissions: { publish: { deny: [nopub] },
		  subscribe: { deny: [nosub] } } }] }'
	start_server a '' "leaf = nats://leaf:x@${LEAVES_AT[n1]}" 'leaf_project = site' \
		'[bus_role all]' 'users = *' 'project = site'
	guest in a 'SUB nosub 1' 'SUB *.x 2' 'SUB *.*.x 3'
	guest pub a
	at n1
	join out
	tell out 'SUB * 1'
	both_ways in out
	say out 'UNSUB 98'
	tell pub 'PUB nopub 1' 1 'PUB big 101' "$(printf %0101d 0)" 'PUB fine 1' 2 'PUB end 0' ''
	expect_eq 'what went out' "$(collect out)" 2
	collect in > /dev/null
	say out 'PUB nosub 1' 1 "PUB $TG.x 1" 2 "PUB a.x $TG.ADMIN.x 1" 3 'PUB a.x 1' 4 'PUB end 0' ''
	expect_eq 'what came in' "$(collect in)" 4
	at a
	expect_eq counters "$(counter '.bus | [.kept_from_hub, .denied, .links_lost] | join(" ")')" '2 2 0'
}

# nkey PREFIX_HEX KEY_HEX: base 32, with a CRC-16 at the end.
nkey()
{
	local hex=$1$2 crc=0 i bit

	for ((i = 0; i < ${#hex}; i += 2)); do
		crc=$((crc ^ 16#${hex:i:2} << 8))
		for ((bit = 0; bit < 8; bit++)); do
			crc=$(((crc << 1 ^ (crc >> 15) * 0x1021) & 0xffff))
		done
	done
	printf '%s%02X%02X' "$hex" $((crc & 255)) $((crc >> 8)) | basenc -d --base16 |
		basenc --base32 -w0 | tr -d =
}

# raw_key NAME [-pubout]
raw_key()
{
	openssl pkey -in "$WORK/$1.key" "${@:2}" -outform DER | tail -c 32 | basenc --base16 -w0
}

# new_key NAME PREFIX_HEX: prints its public key.
new_key()
{
	openssl genpkey -algorithm ed25519 -out "$WORK/$1.key"
	nkey "$2" "$(raw_key "$1" -pubout)"
}

# nats_jwt SIGNER ISSUER SUBJECT MEMBERS
nats_jwt()
{
	local text

	text=$(printf '{"typ":"JWT","alg":"ed25519-nkey"}' | base64url).$(
		printf '{"iat":1,"iss":"%s","sub":"%s","nats":{"version":2,%s}}' "${@:2}" | base64url)
	echo "$text.$(sign EdDSA "$WORK/$1.key" < <(printf %s "$text") | base64url)"
}

# write_credentials FILE JWT KEY_NAME
write_credentials()
{
	printf '%s\r\n' '-----BEGIN NATS USER JWT-----' "$2" '------END NATS USER JWT------' '' \
		'-----BEGIN USER NKEY SEED-----' "$(nkey 9500 "$(raw_key "$3")")" \
		'------END USER NKEY SEED------' > "$WORK/$1"
}

test_a_credentials_file()
{
	local free='"subs":-1,"data":-1,"payload":-1'

	operator=$(new_key operator 70) account=$(new_key account 00) user=$(new_key user A0)
	nats_jwt operator "$operator" "$operator" '"type":"operator"' > "$WORK/operator.jwt"
	start_hub n1 '' "operator: '$WORK/operator.jwt'" 'resolver: MEMORY' \
		"resolver_preload { $account: '$(nats_jwt operator "$operator" "$account" \
			"\"type\":\"account\",\"limits\":{$free,\"conn\":-1,\"leaf\":-1}")' }"
	jwt=$(nats_jwt account "$account" "$user" "\"type\":\"user\",$free")
	write_credentials right.creds "$jwt" user
	write_credentials wrong.creds "$jwt" account

	start_server a ''
	expect_trouble 'Authorization Violation' "leaf = ${LEAVES_AT[n1]}" \
		"leaf_credentials = $WORK/wrong.creds"
	for name in a b; do
		configure $name '' "leaf = ${LEAVES_AT[n1]}" "leaf_credentials = $WORK/right.creds"
	done
	run_server b
	tidegate --state "$WORK/a" reload > /dev/null
	guest one a
	guest two b
	both_ways one two

	configure c '' "leaf = ${LEAVES_AT[n1]}" "leaf_credentials = $WORK/operator.jwt"
	expect_failure 1 "leaf_credentials: .* does not have a user's JWT" tidegated -c "$WORK/c.conf"
}

run_cases 3
