# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034

# shellcheck source=selftests/gateway.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../gateway.sh"

# counting N: "t", a table of the numbers n from 1 to N.
counting()
{
	echo "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t LIMIT $1)"
}

ENDLESS="$(counting -1) SELECT count(*) AS n FROM t"
HEAD="Host: here\r\nAuthorization: Basic $(printf app:secret | base64)\r\n"

sql()
{
	tidegate query "$@" > /dev/null
}

# post NAME JSON [HEADER]: a request as it goes on the wire.
post()
{
	# The shell's own printf would send each line apart, and wait for Nagle.
	env printf 'POST /services/t/%s HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n%s' \
		"$1" "$HEAD${3:+$3\r\n}" ${#2} "$2"
}

# Opens a connection as descriptor $CONN.
connect()
{
	exec {CONN}<> "/dev/tcp/127.0.0.1/$PORT"
}

# Reads one reply from $CONN into STATUS, HEADERS and BODY.
read_reply()
{
	local line length=0

	HEADERS='' BODY=''
	while :; do
		read -r -t "${1-20}" -u "$CONN" line ||
			fail "no reply (read gave $?), after: $HEADERS"
		line=${line%$'\r'}
		[[ $line ]] || break
		HEADERS+=$line$'\n'
		[[ $line != Content-Length:* ]] || length=${line#* }
	done
	STATUS=${HEADERS:9:3}
	((length == 0)) || LC_ALL=C read -r -N "$length" -t 20 -u "$CONN" BODY
}

# expect_closed [SECONDS]: $CONN ends, with nothing more on it.
expect_closed()
{
	local rest='' status=0

	read -r -N 1 -t "${1-10}" -u "$CONN" rest || status=$?
	expect_eq "status of a read that got '$rest'" "$status" 1
}

# raw TEXT: sends it, with its escapes, on a new connection, and reads the reply.
raw()
{
	connect
	printf '%b' "$1" >&"$CONN"
	read_reply
}

# Has another process hold the write lock of main.db, until unlock_database.
lock_database()
{
	mkfifo "$WORK/lock"
	sqlite3 -cmd '.timeout 20000' "$TIDEGATE_STATE/main.db" ".read $WORK/lock" \
		> "$WORK/locked" &
	defer stop $!
	exec {LOCK}> "$WORK/lock"
	printf '%s\n' 'BEGIN IMMEDIATE;' "SELECT writefile('$WORK/held', '');" >&"$LOCK"
	wait_for 30 test -e "$WORK/held"
}

unlock_database()
{
	echo 'COMMIT;' >&"$LOCK"
}

# memory_kb FIELD: the daemon's, such as VmRSS or VmHWM.
memory_kb()
{
	awk -v field="$1:" '$1 == field { print $2 }' "/proc/$GATEWAY/status"
}
