# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# For tests that drive a daemon. Source it instead of lib.sh.

# shellcheck source=selftests/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Who call() is: "app" has grants, and "admin" needs none.
LOGIN=app:secret
# More arguments for each curl.
CURL=()

# write_config [LINE]...: LINEs go on in [rest], until they open a section.
# The bus is off unless BUS_LISTEN has an address.
write_config()
{
	printf '%s\n' '[bus]' "listen = ${BUS_LISTEN-off}" \
		'[rest]' "listen = ${LISTEN-127.0.0.1:0}" "$@" \
		> "$TIDEGATE_STATE.conf"
}

gateway_answers()
{
	kill -0 "$GATEWAY" 2> /dev/null ||
		fail "tidegated ended: $(< "$TIDEGATE_STATE.log")"
	[[ -S $TIDEGATE_STATE/control ]] && tidegate stats > /dev/null 2>&1
}

# Starts the daemon of $TIDEGATE_STATE, and sets GATEWAY (its pid), URL and PORT.
# shellcheck disable=SC2120 # more options for the daemon are optional
run_gateway()
{
	tidegated -c "$TIDEGATE_STATE.conf" "$@" 2> "$TIDEGATE_STATE.log" &
	GATEWAY=$!
	defer stop_gateway "$GATEWAY" "$TIDEGATE_STATE.log"
	wait_for 120 gateway_answers
	URL=$(sed -n '/serving REST on /{s/.* //p;q}' "$TIDEGATE_STATE.log")
	PORT=${URL##*:}
}

# Starts the test again in a network namespace of its own.
isolate()
{
	if [[ -z ${ISOLATED-} ]]; then
		run_deferred
		ISOLATED=yes exec unshare --net "$0"
	fi
	ip link set lo up
}

# start_gateway [LINE]...: a new daemon, with write_config's LINEs and both users.
start_gateway()
{
	export TIDEGATE_STATE=$WORK/state
	write_config "$@"
	run_gateway
	tidegate user add admin --admin <<< secret
	tidegate user add app <<< secret
}

# A daemon that crashed, or that a sanitizer faulted, fails the case.
stop_gateway()
{
	local pid=${1-$GATEWAY} log=${2-$TIDEGATE_STATE.log} status=0

	[[ ${STOPPED-} != *" $pid "* ]] || return 0
	STOPPED+=" $pid "
	kill "$pid" 2> /dev/null || true
	wait "$pid" || status=$?
	((status)) || return 0
	echo "tidegated ended with status $status: $(< "$log")" >&2
	FAILED_LATE=yes
}

kill_gateway()
{
	STOPPED+=" $GATEWAY "
	kill -9 "$GATEWAY"
	wait "$GATEWAY" 2> /dev/null || true
}

# publish NAME SQL [OPTION]...: creates the service t.NAME, and grants it to app.
publish()
{
	tidegate service create "t.$1" --sql "$2" "${@:3}"
	tidegate grant "t.$1" app
}

# request PATH [CURL_ARGUMENT]...: sets STATUS, HEADERS and BODY.
request()
{
	local file=$WORK/headers.$BASHPID

	BODY=$(curl -sS --max-time 100 --noproxy '*' -D "$file" \
		${LOGIN:+-u "$LOGIN"} "${CURL[@]}" "${@:2}" "$URL$1")
	HEADERS=$(sed -e 's/\r$//' -e '/^HTTP.* 100 /,/^$/d' "$file")
	STATUS=${HEADERS:9:3}
}

# call NAME [JSON [CURL_ARGUMENT]...]: runs t.NAME.
call()
{
	request "/services/t/$1" --json "${2-}" "${@:3}"
}

# expect_reply STATUS [REGEX]: of the latest request.
expect_reply()
{
	expect_eq "status (of $BODY)" "$STATUS" "$1"
	expect_match body "$BODY" "${2-}"
}

# expect_rows JSON: compared as text, since jq would round numbers.
expect_rows()
{
	expect_eq reply "$BODY" \
		"{\"ResultSet Output\":$1,\"StatusCode\":200,\"StatusDescription\":\"Execution Successful\"}"
}

# counter FILTER: one figure of the daemon's, such as .workers.created
counter()
{
	tidegate stats --json | jq -r "$1"
}

# Leaves /metrics in BODY, once promtool has approved.
scrape()
{
	request /metrics
	expect_reply 200
	promtool check metrics <<< "$BODY"
}

# expect_metric NAME VALUE: in BODY.
expect_metric()
{
	expect_eq "$1" "$(awk -v name="tidegate_$1" '$1 == name { print $2 }' <<< "$BODY")" "$2"
}

counter_is()
{
	[[ $(counter "$1") == "$2" ]]
}

# True if this many requests run on a worker or wait for one.
requests_are()
{
	[[ $(tidegate request list --json | jq length) == "$1" ]]
}

# value SQL [OPTION]...: the one value that a query gives.
value()
{
	tidegate query --csv "$@" | tail -n 1
}

base64url()
{
	basenc --base64url -w0 | tr -d =
}

sign()
{
	case $1 in
	none) ;;
	HS256) openssl dgst -sha256 -binary -hmac "$2" ;;
	RS256) openssl dgst -sha256 -sign "$2" ;;
	EdDSA)
		cat > "$WORK/signed"
		openssl pkeyutl -sign -rawin -inkey "$2" -in "$WORK/signed" ;;
	ES256)
		openssl dgst -sha256 -sign "$2" | openssl asn1parse -inform DER |
			sed -n 's/.*INTEGER *://p' | xargs printf %64s | tr ' ' 0 |
			basenc -d --base16 ;;
	esac
}

# token ALGORITHM KEY CLAIMS
token()
{
	local text

	text=$(printf '{"alg":"%s"}' "$1" | base64url).$(printf %s "$3" | base64url)
	echo "$text.$(sign "$1" "$2" < <(printf %s "$text") | base64url)"
}
