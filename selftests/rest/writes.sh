#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Writes are durable once they are answered.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

test_kill_9_loses_no_acknowledged_row()
{
	local round load

	start_gateway
	sql 'CREATE TABLE a (id INTEGER PRIMARY KEY)'
	publish add 'INSERT INTO a VALUES (:id)'
	for round in 1 2 3; do
		hammer --port "$PORT" --path /services/t/add --login app:secret \
			--seconds 600 --serial "${round}00000000" >> "$WORK/acknowledged" 2> /dev/null &
		load=$!
		wait_for 30 counter_is '.requests.total > 3000' true
		kill_gateway
		wait $load || true
		run_gateway
	done
	tidegate query --csv 'SELECT id FROM a' | sort > "$WORK/stored"
	expect_between acknowledged "$(wc -l < "$WORK/acknowledged")" 8000 100000000
	expect_eq lost "$(sort "$WORK/acknowledged" | comm -23 - "$WORK/stored" | wc -l)" 0
	expect_eq integrity "$(value 'PRAGMA integrity_check')" ok
	expect_eq synchronous "$(value 'PRAGMA synchronous')" 2
}

# The lock makes the requests gather, so that they run as one group.
test_one_failure_touches_no_other_in_its_group()
{
	local conns=() names=(add add rollback add deferred add endless add) i

	start_gateway
	sql 'CREATE TABLE a (id INTEGER PRIMARY KEY, p REFERENCES a DEFERRABLE INITIALLY DEFERRED);
	     INSERT INTO a VALUES (100, NULL)'
	publish add 'INSERT INTO a VALUES (:id, NULL)'
	publish rollback 'INSERT OR ROLLBACK INTO a VALUES (100, NULL)'
	publish deferred 'INSERT INTO a VALUES (:id, :id + 1)'
	publish endless "$(counting -1) INSERT INTO a SELECT 200, NULL FROM t WHERE n = 1"
	lock_database
	for i in "${!names[@]}"; do
		connect
		conns+=("$CONN")
		post "${names[i]}" "{\"id\":$i}" >&"$CONN"
		wait_for 10 requests_are $((i + 1))
	done
	unlock_database

	# Those ahead of the endless one are answered while it runs.
	for i in "${!names[@]}"; do
		CONN=${conns[i]}
		[[ ${names[i]} != endless ]] || tidegate request cancel \
			"$(tidegate request list --json | jq '.[] | select(.service == "t.endless").id')"
		read_reply
		case ${names[i]} in
		add) expect_reply 200 '"Update Count":1,' ;;
		rollback) expect_reply 500 SQLCODE=-803 ;;
		deferred) expect_reply 500 SQLCODE=-530 ;;
		endless) expect_reply 500 SQLCODE=-952 ;;
		esac
	done
	expect_eq rows "$(value "SELECT group_concat(id, ' ') FROM a")" '0 1 3 5 7 100'
}

# SQLite counts steps across runs, so any statement may meet the deadline.
test_overdue_writes_leave_the_writer_sound()
{
	local i

	start_gateway
	sql 'CREATE TABLE a (x)'
	publish late 'INSERT INTO a VALUES (1)' --time-limit 1us
	publish add 'INSERT INTO a VALUES (2)'
	for ((i = 0; i < 600; i++)); do
		echo "url = $URL/services/t/late"
	done | curl -sS --noproxy '*' -u app:secret -X POST -K - > "$WORK/replies"
	call add
	expect_reply 200
	expect_eq 'rows of overdue writes' "$(value 'SELECT count(*) FROM a WHERE x = 1')" \
		"$(jq -s 'map(select(.StatusCode == 200)) | length' "$WORK/replies")"
}

test_a_full_disk_acknowledges_nothing()
{
	start_gateway
	sql 'CREATE TABLE a (x)'
	publish add 'INSERT INTO a VALUES (zeroblob(:n))'
	prlimit --pid "$GATEWAY" --fsize=1000000:
	call add '{"n":2000000}'
	expect_reply 500 SQLCODE=-90
	call add '{"n":1}'
	expect_reply 200
	expect_eq rows "$(value 'SELECT count(*) FROM a')" 1
}

test_a_quoted_name_is_never_a_string()
{
	start_gateway
	sql "CREATE TABLE a (status); INSERT INTO a VALUES ('kept')"
	publish sweep 'DELETE FROM a WHERE "status" <> :s'
	call sweep '{"s":"kept"}'
	sql 'ALTER TABLE a RENAME status TO state'
	call sweep '{"s":"kept"}'
	expect_reply 500 SQLCODE=-206
	expect_eq rows "$(value 'SELECT count(*) FROM a')" 1
}

run_cases 2
