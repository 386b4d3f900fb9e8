# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# For tests that drive a daemon in front of a database server.

# shellcheck source=selftests/gateway.sh
source "$(dirname "${BASH_SOURCE[0]}")/gateway.sh"
# shellcheck source=selftests/databases.sh
source "$(dirname "${BASH_SOURCE[0]}")/databases.sh"

TRIED=0

# front ENGINE URL [LINE]...: a gateway; LINEs go on in its [database main].
front()
{
	start_gateway '[database main]' "engine = $1" "url = $2" "${@:3}"
}

# expect_bad_section REGEX LINE...: no daemon starts with this [database main].
expect_bad_section()
{
	export TIDEGATE_STATE=$WORK/state
	write_config '[database main]' "${@:2}"
	expect_failure 1 "$1" timeout 60 tidegated -c "$TIDEGATE_STATE.conf"
}

# try_sql SQL [JSON]: publishes it, and calls it.
try_sql()
{
	publish "tried$((++TRIED))" "$1"
	call "tried$TRIED" "${2-}"
}

# expect_sqlcode CODE SQL [JSON]: what a service with this statement answers.
expect_sqlcode()
{
	try_sql "${@:2}"
	expect_reply 500 "SQLCODE=$1 "
}

# call_aside NAME [JSON]: starts a call, as $!; await_call reads its reply.
call_aside()
{
	curl -sS --max-time 100 --noproxy '*' -u "$LOGIN" --json "${2-}" \
		-o "$WORK/aside" -w '%{http_code}' "$URL/services/t/$1" \
		> "$WORK/aside.status" &
	ASIDE=$!
	defer stop $ASIDE
}

await_call()
{
	wait "$ASIDE"
	STATUS=$(< "$WORK/aside.status") BODY=$(< "$WORK/aside")
}

cancel_the_request()
{
	tidegate request cancel "$(tidegate request list --json | jq '.[0].id')"
}

# answers STATUS NAME [JSON]
answers()
{
	call "${@:2}"
	[[ $STATUS == "$1" ]]
}

# prints TEXT COMMAND...
prints()
{
	[[ $("${@:2}") == "$1" ]]
}

peak_kib()
{
	awk '$1 == "VmHWM:" { print $2 }' "/proc/$GATEWAY/status"
}

# expect_streamed NAME ROWS: it gives that many, and the daemon hardly grows.
expect_streamed()
{
	local before

	before=$(peak_kib)
	request "/services/t/$1" --json '' -o "$WORK/large"
	expect_eq status "$STATUS" 200
	expect_eq rows "$(tr -cd '{' < "$WORK/large" | wc -c)" $(($2 + 1))
	expect_match end "$(tail -c 30 "$WORK/large")" 'Execution Successful"}$'
	expect_between 'growth in KiB' $(($(peak_kib) - before)) 0 32768
}

# race_the_limit ROWS: calls t.brief, whose limit of 40 ms falls on either side
# of its end, and each time t.next, which must give ROWS. Sets COMMITTED.
race_the_limit()
{
	local ms

	COMMITTED=0
	for ((ms = 20; ms < 100; ms += 4)); do
		call brief "{\"s\":${ms}e-3}"
		if [[ $STATUS == 200 ]]; then
			COMMITTED=$((COMMITTED + 1))
		else
			expect_reply 500 SQLCODE=-905
		fi
		call next
		expect_rows "$1"
	done
}

# hang_up_once SQL: on a call that sleeps for :s seconds; a second one succeeds.
# The test supplies await_sleepers COUNT.
hang_up_once()
{
	publish sleepy "$1"
	call_aside sleepy '{"s":600}'
	await_sleepers 1
	stop "$ASIDE"
	await_sleepers 0
	call sleepy '{"s":0}'
	expect_reply 200
}
