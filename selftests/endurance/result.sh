#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A result of 2 GB, to a client that is slower than the database.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/../rest/common.sh"
# shellcheck source=selftests/databases.sh
source "$(dirname "$0")/../databases.sh"

# With the gateway that is running.
fetch_two_gigabytes()
{
	local rows=2000000 before download served=0

	publish one 'SELECT 1 AS n'
	publish large "WITH RECURSIVE t(n) AS
		(SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < $rows)
		SELECT n, '$(printf '%01000d' 0)' AS pad FROM t"
	call one
	# Forgets the peak that hashing the passwords made.
	echo 5 > "/proc/$GATEWAY/clear_refs"
	before=$(memory_kb VmRSS)

	curl -sS --noproxy '*' -u app:secret -X POST --limit-rate 60M \
		"$URL/services/t/large" | cksum > "$WORK/received" &
	download=$!
	while kill -0 $download 2> /dev/null; do
		call one
		expect_rows '[{"n":1}]'
		served=$((served + 1))
		sleep 0.5
	done
	wait $download

	awk -v rows=$rows 'BEGIN {
		pad = sprintf("%01000d", 0)
		printf "{\"ResultSet Output\":["
		for (n = 1; n <= rows; n++)
			printf "%s{\"n\":%d,\"pad\":\"%s\"}", (n > 1 ? "," : ""), n, pad
		printf "],\"StatusCode\":200,\"StatusDescription\":\"Execution Successful\"}"
	}' | cksum | cmp - "$WORK/received"
	echo "$(< "$WORK/received"); grew by $(($(memory_kb VmHWM) - before)) KB; $served others served"
	expect_between 'growth in KB' $(($(memory_kb VmHWM) - before)) 0 62500
	expect_between 'others served' $served 20 10000
}

test_from_sqlite()
{
	start_gateway
	fetch_two_gigabytes
}

test_from_postgres()
{
	start_postgres
	start_gateway '[database main]' 'engine = postgres' "url = $POSTGRES_URL"
	fetch_two_gigabytes
}

run_cases
