# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# For tests of the bus. A client is a connection of the shell's, with a name.

# shellcheck source=selftests/gateway.sh
source "$(dirname "${BASH_SOURCE[0]}")/../gateway.sh"

export BUS_LOGIN=app:secret
LISTEN=off
BUS_LISTEN=127.0.0.1:0
# Where the server's own subjects start.
TG=\$TG
declare -A FDS=()

find_bus()
{
	BUS=$(sed -n '/serving the bus on /{s/.*://p;q}' "$TIDEGATE_STATE.log")
}

# start_bus [LINE]...: LINEs go on in [bus]. Sets BUS, its port.
start_bus()
{
	start_gateway '[bus]' "$@"
	find_bus
}

reload_bus()
{
	write_config '[bus]' "$@"
	tidegate reload > /dev/null
}

add_users()
{
	local user

	for user; do
		tidegate user add "$user" <<< secret
	done
}

# next_line CLIENT: sets LINE, and fails at the end of the connection.
next_line()
{
	local status=0

	IFS= read -r -t 30 -u "${FDS[$1]}" LINE 2> /dev/null || status=$?
	((status < 128)) || fail "$1 waited in vain for a line"
	LINE=${LINE%$'\r'}
	return $status
}

# dial CLIENT: only connects. LINE is then the server's INFO.
dial()
{
	local fd

	exec {fd}<> "/dev/tcp/127.0.0.1/$BUS"
	FDS[$1]=$fd
	next_line "$1"
}

hang_up()
{
	local fd=${FDS[$1]}

	exec {fd}>&-
}

# say CLIENT LINE...
say()
{
	printf '%s\r\n' "${@:2}" >&"${FDS[$1]}"
}

# greeting CLIENT USER [MEMBERS]: a CONNECT line. An empty USER is anonymous.
greeting()
{
	printf 'CONNECT {"verbose":false,"pedantic":false,"name":"%s",%s"user":"%s","pass":"secret"}' \
		"$1" "${3:+$3,}" "$2"
}

# heard CLIENT: prints all that has come for it, with | between the lines.
heard()
{
	local all=''

	say "$1" PING
	while next_line "$1" || fail "$1 was dropped, after: $all"; do
		[[ $LINE != PONG ]] || break
		[[ $LINE == PING ]] || all+="|$LINE"
	done
	echo "${all#|}"
}

# expect_heard CLIENT LINES
expect_heard()
{
	expect_eq "what $1 heard" "$(heard "$1")" "$2"
}

# tell CLIENT LINE...: returns once the server has obeyed, without a word.
tell()
{
	say "$@"
	expect_heard "$1" ''
}

# join CLIENT [USER [MEMBERS]]
join()
{
	dial "$1"
	tell "$1" "$(greeting "$1" "${2-app}" "${3-}")"
}

# expect_last_words CLIENT LINES: then the server closes the connection.
expect_last_words()
{
	local all=''

	while next_line "$1"; do
		all+="|$LINE"
	done
	expect_eq "the last that $1 heard" "${all#|}" "$2"
}

# ask CLIENT SUBJECT [REQUEST]: prints the answer of the server itself.
ask()
{
	local request=${3-} all

	say "$1" 'SUB answer 99' 'UNSUB 99 1' "PUB $2 answer ${#request}" "$request"
	all=$(heard "$1")
	echo "${all#MSG*|}"
}

# repeat CLIENT COUNT: sends standard input that many times.
repeat()
{
	perl -0777 -ne "for \$n (1..$2) { print }" >&"${FDS[$1]}"
}

# flood CLIENT SUBJECT COUNT [SIZE]: publishes as fast as the server reads.
flood()
{
	local size=${4-1000}

	printf 'PUB %s %d\r\n%0*d\r\n' "$2" "$size" "$size" 0 | repeat "$1" "$3"
}

# drain CLIENT COUNT: reads that many messages, or fails.
drain()
{
	expect_eq "messages for $1" \
		"$(timeout 100 grep -ac -m "$2" '^MSG ' <&"${FDS[$1]}")" "$2"
}

# show TOPIC FILTER: applies jq's FILTER to the rows of `tidegate bus TOPIC`.
show()
{
	tidegate bus "$1" --json | jq -rc "$2"
}

# shows TOPIC FILTER VALUE
shows()
{
	[[ $(show "$1" "$2") == "$3" ]]
}

# ended WHY COUNT: waits until that many connections have ended for this cause.
ended()
{
	wait_for 30 counter_is ".bus.ended.$1" "$2"
}

await_subscriptions()
{
	wait_for 30 counter_is .bus.subscriptions "$1"
}

# start_app NAME [COMMAND]...: a busapp, which must obey the COMMANDs. Sets APP.
start_app()
{
	local command to from

	mkfifo "$WORK/$1.in" "$WORK/$1.out"
	busapp "$WORK/$1" < "$WORK/$1.in" > "$WORK/$1.out" &
	APP=$!
	defer stop "$APP"
	exec {to}> "$WORK/$1.in" {from}< "$WORK/$1.out"
	FDS[$1.in]=$to FDS[$1]=$from
	for command in 'set user app' 'set password secret' \
		"set Server_Names tcp:_node:$BUS" 'set server_start_delay 0.05' "${@:2}"; do
		app "$1" "$command"
	done
}

# app_says NAME COMMAND REGEX
app_says()
{
	echo "$2" >&"${FDS[$1.in]}"
	next_line "$1"
	[[ $LINE =~ $3 ]]
}

# app NAME COMMAND [REGEX]: by default, the answer has to be "ok".
app()
{
	app_says "$1" "$2" "${3-^ok$}" || fail "$1 answered '$2' with: $LINE"
}

# app_got NAME MESSAGES: all so far, with | between them
app_got()
{
	[[ $(paste -sd '|' "$WORK/$1") == "$2" ]]
}
