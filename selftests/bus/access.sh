#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Users, roles and projects, and what a change does to open connections.

# shellcheck source=selftests/bus/common.sh
source "$(dirname "$0")/common.sh"

denied()
{
	echo "-ERR 'Permissions Violation for $1 \"$2\"'"
}

test_permissions_by_subject()
{
	start_bus '[bus_role desk]' 'users = app' 'publish = orders.*, _INBOX.>' \
		'deny_publish = orders.void' 'subscribe = prices.> orders.*' \
		'deny_subscribe = prices.secret.>'
	join desk
	join boss admin
	tell boss 'SUB orders.> 1'
	say desk 'PUB orders.new 1' 1 'PUB orders.void 1' 2 'PUB orders.a.b 1' 3
	expect_heard desk "$(denied 'Publish to' orders.void)|$(denied 'Publish to' orders.a.b)"
	expect_heard boss 'MSG orders.new 1 1|1'

	for subject in '>' 'orders.>' '*.eur' prices.secret.x; do
		say desk "SUB $subject 9"
		expect_heard desk "$(denied 'Subscription to' "$subject")"
	done
	tell desk 'SUB prices.> 1' 'SUB prices.*.* q 2'
	tell boss 'PUB prices.secret.x 1' 1 'PUB prices.eur 1' 2
	expect_heard desk 'MSG prices.eur 1 1|2'
	expect_eq denied "$(counter .bus.denied)" 6
}

test_a_token_that_only_starts_like_a_wildcard_is_none()
{
	start_bus '[bus_role r]' 'users = *' 'publish = >x'
	join app
	say app 'PUB a 0' '' 'PUB >x 0' ''
	expect_heard app "$(denied 'Publish to' a)"
}

test_a_subscription_has_128_tokens_at_most()
{
	local deepest

	start_bus
	join app
	deepest=$(seq -s . 128)
	say app "SUB $deepest 1" "SUB $deepest.x 2"
	expect_match answer "$(heard app)" '^-ERR [^|]*128.x", too many tokens.$'
}

test_projects_are_apart()
{
	start_bus '[bus_role a]' 'users = ann' 'project = trading' 'monitor = yes' \
		'[bus_role b]' 'users = bob' 'project = billing'
	add_users ann bob
	join ann ann
	join bob bob '"project":"trading"'
	join app
	tell ann 'SUB > q 1'
	tell bob 'SUB > q 1'
	tell app 'PUB x 1' 1
	tidegate pub --project trading x 2
	tidegate pub --project billing x 3
	expect_heard ann 'MSG x 1 1|2'
	expect_heard bob 'MSG x 1 1|3'
	expect_eq projects "$(show projects 'map([.project, .subscriptions, .messages_out])')" \
		'[["default",0,0],["trading",1,1],["billing",1,1]]'

	tell ann 'UNSUB 1' "SUB $TG.WATCH.clients.trading 2"
	expect_match "ann's report" "$(ask ann "$TG.POLL.traffic.trading")" \
		'^\[\{"server":"[0-9A-F]{8}","project":"trading","id":1,"name":"ann",[^{]*\]$'
	for subject in POLL.clients POLL.clients.billing POLL.servers 'WATCH.>' \
		'WATCH.clients.*' ADMIN.x.trading; do
		say ann "SUB $TG.$subject 3" "PUB $TG.$subject r 0" ''
		expect_heard ann \
			"$(denied 'Subscription to' "$TG.$subject")|$(denied 'Publish to' "$TG.$subject")"
	done
	expect_failure 1 'no such project' tidegate pub --project none x 1
}

test_system_subjects_are_for_administrators()
{
	local subject=$TG.ADMIN.SET_OUTBOUND_RATE_PARAMS client

	start_bus 'anonymous = yes' 'watch_interval = 10ms'
	join stranger ''
	join app
	join boss admin
	for client in stranger app; do
		say $client "PUB $subject r 2" '{}' "PUB help $subject 0" '' 'SUB > 1'
		expect_heard $client \
			"$(denied 'Publish to' "$subject")|$(denied 'Publish with Reply of' "$subject")"
	done
	expect_match answer "$(ask boss "$subject" '{"connection":"app","token_rate":1}')" \
		'only the kernel can enforce'
	tidegate bus traffic --watch --count 2 > /dev/null
	# Neither the answer nor the watch reaches a subscriber to everything.
	expect_heard app ''
}

test_a_revoked_user_is_dropped()
{
	start_bus
	add_users ann bob
	join ann ann
	join again ann
	join bob bob
	join app
	tidegate user delete ann
	tidegate user passwd bob <<< other
	for client in ann again bob; do
		expect_last_words $client "-ERR 'User Authentication Revoked'"
	done
	expect_heard app ''
	dial ann
	say ann "$(greeting ann ann)"
	expect_last_words ann "-ERR 'Authorization Violation'"
}

test_a_second_connect_keeps_the_user()
{
	start_bus
	join app
	say app "$(greeting app admin)" "SUB $TG.> 1"
	expect_heard app "$(denied 'Subscription to' "$TG.>")"
}

test_a_reload_drops_only_those_whose_role_changed()
{
	start_bus 'anonymous = yes'
	join stranger ''
	join app
	join boss admin
	reload_bus 'max_subscriptions = 1' '[bus_role r]' 'users = app' 'subscribe ='
	expect_last_words app ''
	expect_last_words stranger ''
	say boss 'SUB a 1' 'SUB b 2'
	expect_heard boss "-ERR 'maximum subscriptions exceeded'"
	join app
	say app 'SUB a 1'
	expect_heard app "$(denied 'Subscription to' a)"
}

test_a_token_admits_until_it_expires()
{
	local secret=0123456789abcdef0123456789abcdef client
	local -A expiry=([brief]=$((EPOCHSECONDS + 12)) [lasting]=9999999999 [late]=1)

	start_bus '[auth]' "jwt_secret = $secret"
	for client in brief lasting late; do
		dial $client
		say $client "CONNECT {\"verbose\":false,\"auth_token\":\"$(token HS256 $secret \
			"{\"sub\":\"app\",\"exp\":${expiry[$client]}}")\"}"
	done
	expect_heard brief ''
	expect_last_words late "-ERR 'Authorization Violation'"
	next_line brief
	expect_match 'last words' "$LINE" '^-ERR .*Auth'
	((EPOCHSECONDS >= expiry[brief])) || fail 'it ended before the token did'
	expect_heard lasting ''
}

# refused REGEX LINE...
refused()
{
	TIDEGATE_STATE=$WORK/state write_config '[bus]' "${@:2}"
	expect_failure 1 "$1" tidegated -c "$WORK/state.conf" --state "$WORK" --check
}

test_bad_configurations_name_the_cause()
{
	refused "conf:6: unknown key 'client_max_bufer'; the nearest is 'client_max_buffer'" \
		'client_max_bufer = 1'
	refused 'client_token_rate is a rate, which only the kernel' 'client_token_rate = 1'
	refused "'a..b' is not a subject" '[bus_role r]' 'publish = a..b'
	refused 'names no users' '[bus_role r]' 'project = p'
	refused 'ann is among the users of both' '[bus_role r]' 'users = ann' \
		'[bus_role s]' 'users = bob, ann'
	refused 'at least four times max_payload' 'max_buffers = 1MB'
}

run_cases 4
