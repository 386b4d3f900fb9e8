#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Usage: selftests/run.sh PLACE SUITE/TEST...
#
# Runs tests of the built collection here, for scripts/test. It does what
# run_kselftest.sh does, but as many at once as the suite's "jobs" allows,
# since most of them spend their time waiting.

BASE_DIR=$(cd "$(dirname "$0")/../build/selftests" && pwd)
export BASE_DIR PATH=$BASE_DIR/../bin:$PATH
# shellcheck source=/dev/null
source "$BASE_DIR/kselftest/runner.sh"

run_test()
{
	local logfile=$logs/${1//\//:}

	SECONDS=0
	cd "$BASE_DIR/${1%/*}" || return
	run_one "${1%/*}" "${1#*/}" 0 < /dev/null >> "$logfile"
	flock "$logs" sed -E \
		"s|^((not )?ok 0) selftests: [^ ]+ [^ ]+|# took $SECONDS s\n\1 $place/$1|" \
		"$logfile"
}

place=$1
shift
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

suite=''
for test; do
	if [[ ${test%/*} != "$suite" ]]; then
		wait
		suite=${test%/*} running=0
		most=$(sed -n 's/^jobs=//p' "$BASE_DIR/$suite/settings")
		# The debug kernel has no processor time to spare.
		[[ $most && $place != debug ]] || most=1
	fi
	((running++ < most)) || wait -n
	run_test "$test" &
done
wait
