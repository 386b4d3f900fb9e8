# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# What every shell test sources. A test defines a function test_NAME for each
# case and ends with run_cases. A case runs in a subshell, under `set -e`, with
# its own scratch folder as $WORK, and its output is shown as TAP comments.

set -uo pipefail

CHECKOUT=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
PATH=$CHECKOUT/build/bin:$CHECKOUT/build/selftests/tools:$PATH:/usr/sbin:/sbin

# shellcheck source=/dev/null
source "$CHECKOUT/build/selftests/kselftest/ktap_helpers.sh"

fail()
{
	echo "$*" >&2
	exit 1
}

# Runs a command when the case ends, or the test if it is outside any case.
# The last one deferred runs first. It fails the case by setting FAILED_LATE.
defer()
{
	DEFERRED=("$(printf '%q ' "$@")" "${DEFERRED[@]}")
}

run_deferred()
{
	local command

	set +e
	trap - ERR
	for command in "${DEFERRED[@]}"; do
		eval "$command"
	done
	[[ -z ${FAILED_LATE-} ]] || exit 1
}

# Gives this shell its own deferred commands and its own $WORK.
open_scope()
{
	DEFERRED=()
	trap run_deferred EXIT
	trap 'exit 143' TERM INT
	WORK=$(mktemp -d)
	defer rm -rf "$WORK"
}

stop()
{
	kill "$1" 2> /dev/null || true
	wait "$1" 2> /dev/null || true
}

# Starts a program in the background, as $!, and stops it when the scope ends.
spawn()
{
	"$@" &
	defer stop $!
}

# wait_for SECONDS COMMAND...
wait_for()
{
	local deadline=$((SECONDS + $1))

	until "${@:2}"; do
		((SECONDS <= deadline)) || fail "waited $1 s for: ${*:2}"
		sleep 0.1
	done
}

# Below the ephemeral range, so that no client takes it while a server restarts.
free_port()
{
	local port

	while port=$((20000 + SRANDOM % 12000)); do
		[[ $(ss -Htan "sport = :$port") ]] || break
	done
	echo "$port"
}

now_ms()
{
	echo $((${EPOCHREALTIME/[.,]/} / 1000))
}

# expect_eq WHAT ACTUAL EXPECTED
expect_eq()
{
	[[ $2 == "$3" ]] || fail "$1: got '$2', expected '$3'"
}

# expect_match WHAT ACTUAL REGEX
expect_match()
{
	[[ $2 =~ $3 ]] || fail "$1: got '$2', expected a match of '$3'"
}

# expect_between WHAT ACTUAL LEAST MOST, for whole numbers
expect_between()
{
	if [[ ! $2 =~ ^-?[0-9]+$ ]] || (($2 < $3 || $2 > $4)); then
		fail "$1: got '$2', expected $3 to $4"
	fi
}

# expect_failure STATUS REGEX COMMAND...: its exit status and its message
expect_failure()
{
	local output status=0

	output=$("${@:3}" 2>&1) || status=$?
	expect_eq "status of '${*:3}' ($output)" "$status" "$1"
	expect_match "message of '${*:3}'" "$output" "$2"
}

# make_certificate PATH NAME [ISSUER_PATH]: PATH.pem has it, and then its key.
make_certificate()
{
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
		-days 2 -subj "/CN=$2" -addext subjectAltName=IP:127.0.0.1 \
		${3:+-CA "$3.pem" -CAkey "$3.key"} \
		-keyout "$1.key" -out "$1.pem" 2> /dev/null
	cat "$1.key" >> "$1.pem"
}

start_case()
{
	(
		open_scope
		set -eE
		shopt -s inherit_errexit
		trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
		"$1"
	) > "$WORK/$1.log" 2>&1 &
}

# finish_case NAME PID
finish_case()
{
	local report=ktap_test_pass line

	wait "$2" || report=ktap_test_fail
	while IFS= read -r line || [[ $line ]]; do
		echo "#   $line"
	done < "$WORK/$1.log"
	"$report" "${1#test_}"
}

# run_cases [AT_ONCE]
#
# Runs the cases in the order in which they are written, AT_ONCE side by side,
# and exits. $CASES, a regular expression, picks some of them.
run_cases()
{
	local at_once=${1-1} cases pids=() i

	mapfile -t cases < <(grep -oE '^test_\w+' "$0" | grep -E "${CASES-.}")
	ktap_print_header
	((${#cases[@]})) || ktap_exit_fail_msg "no case to run"
	ktap_set_plan ${#cases[@]}
	for ((i = 0; i < ${#cases[@]} + at_once; i++)); do
		((i < at_once)) ||
			finish_case "${cases[i - at_once]}" "${pids[i - at_once]}"
		((i < ${#cases[@]})) || continue
		start_case "${cases[i]}"
		pids+=($!)
	done
	ktap_finished
}

open_scope
