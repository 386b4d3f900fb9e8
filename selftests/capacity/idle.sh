#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# 150,000 inactive REST connections at once, on the data path.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/../rest/common.sh"

isolate

COUNT=150000

bytes_each()
{
	echo $((($(memory_kb VmRSS) - $1) * 1024 / COUNT))
}

test_idle_connections_are_small_and_alive()
{
	local before word

	sysctl -qw fs.file-max=1000000 net.core.somaxconn=65535
	ulimit -n 200000
	start_gateway '[datapath]' 'devices = lo' '[class rest]' 'retention = 30m'
	publish one 'SELECT 1 AS n'
	hammer --port "$PORT" --path /services/t/one --login app:secret > /dev/null
	wait_for 10 counter_is .connections.open 0
	before=$(memory_kb VmRSS)

	coproc crowd "$PORT" $COUNT "$(post one '{}')"
	defer stop $!
	read -r -u "${COPROC[0]}" word
	wait_for 60 counter_is .connections.inactive $COUNT
	echo "$word: $(bytes_each "$before") bytes each"
	echo >&"${COPROC[1]}"
	read -r -u "${COPROC[0]}" word
	echo "$word: $(bytes_each "$before") bytes each"
	expect_eq state "$word" answered
	expect_eq inactive "$(counter .connections.inactive)" $COUNT
	expect_between 'bytes for each' "$(bytes_each "$before")" 1 512
}

run_cases
