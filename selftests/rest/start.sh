#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The configuration file, and the daemon's start.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

test_faults_name_the_file_and_the_line()
{
	local text fault

	while IFS='|' read -r text fault; do
		printf '%b\n' "$text" > "$WORK/bad.conf"
		expect_failure 1 "$fault" tidegated --check -c "$WORK/bad.conf"
	done <<-'END'
	[rest]\n\nmax_wokers = 1|bad.conf:3: unknown key 'max_wokers'; the nearest is 'max_workers'
	[class rest]\nretension = 1|bad.conf:2: .*retension.*retention
	[rst]\nlisten = off|bad.conf:1: unknown section \[rst\]; the nearest is \[rest\]
	listen = off|bad.conf:1: 'listen' stands before any
	[rest]\nlisten|bad.conf:2: this is neither
	[rest]\nlisten = 8446|bad.conf:2: listen: '8446' is not an address and a port
	[rest]\nmax_workers = 0|bad.conf:2: max_workers: .*1 to 19999
	[rest]\nmax_body = 2GB|bad.conf:2: max_body: '2GB' is too large; the limit is 1GiB
	[rest]\nmax_body = 1\n[rest]\nMax-Body = 2|bad.conf:4: 'Max-Body' is set twice
	[rest]\ncors_origins = https://a.example/|bad.conf:2: cors_origins
	[class rest]\nrate = 1mbps|bad.conf:2: .*mbps
	[class rest]\nrate = 1MB/s|only the kernel can enforce; set devices
	[tag a]\nport = 80\nclass = rest|\[tag a\] needs devices
	[tag a]\nprot = 80|bad.conf:2: .*prot
	[datapath]\ndevices = lo\n[tag a]\nport = 80|\[tag a\] needs a class
	[datapath]\ndevices = lo\n[tag a]\nport = 80\nclass = web|add \[class web\]
	[database]\npath = x|bad.conf:1: write \[database NAME\]
	[database x]\nengine = oracle|bad.conf:2: engine: 'oracle' is not one of
	[tls]\ncertificate = /nowhere.pem|certificate: /nowhere.pem: No such file
	[auth]\njwt_secret = short|at least 32 bytes
	[daemon]\nuser = no-such-user|there is no user no-such-user
	[rest] listen = off|bad.conf:1: put what follows \[rest\] on a line of its own
	[auth]\njwt_issuer = “me”|bad.conf:2: jwt_issuer: write straight quotes
	[database x]\nengine = postgres|database x: the url must be like
	[database x]\nurl = postgresql:///x|database x: the sqlite engine takes a path
	[tls]\ncertificate = /etc/passwd|it has none in PEM; convert it
	[bus]\nlinks = nats://app:hush@b:1|links: 'nats://\*@b:1' is not a server
	[rest]\nbase_url = ftp://app:hu@sh@b|base_url: 'ftp://\*@b' is not a URL
	; old\r[rest]\rlisten = off|bad.conf has lines that end in CR alone
	\xff\xfe[\0r\0|bad.conf is not text in UTF-8; is it UTF-16
	END
	printf '[rest]\nbase_url = http://%09000d\n' 0 > "$WORK/bad.conf"
	expect_failure 1 'bad.conf:2: the line is longer' tidegated --check -c "$WORK/bad.conf"
	expect_failure 1 'cannot open' tidegated -c "$WORK/none.conf"
	expect_failure 2 usage: tidegated stray
}

test_a_file_as_people_save_it()
{
	start_gateway $'\r' $'# A comment\r' $'  Max-Workers=7   ; and another\r' \
		$'[ Class  rest ]\r' $'\tRETENTION: "1.5 m"\r' $'[DATABASE Other]\r' \
		$'engine = SQLite\r' $'path = other file.db # and a third\r'
	stop_gateway
	sed -i '1s/^/\xef\xbb\xbf/' "$TIDEGATE_STATE.conf"
	run_gateway
	expect_eq workers "$(counter .workers.limit)" 7
	request /healthz
	expect_match headers "$HEADERS" 'Keep-Alive: timeout=90'
	sql --database Other 'CREATE TABLE a (x)'
	test -f "$TIDEGATE_STATE/other file.db"
}

test_quotes_keep_a_secret_whole()
{
	local secret='0123456789abcdef0123456789abcdef #1 ;2'

	start_gateway '[auth]' "jwt_secret = \"$secret\" ; a comment"
	LOGIN='' request /services -H "Authorization: Bearer $(token HS256 "$secret" \
		"{\"sub\":\"app\",\"exp\":$((EPOCHSECONDS + 600))}")"
	expect_reply 200
}

test_a_pasted_file_and_a_bare_section()
{
	start_gateway $'max_workers\xc2\xa0=\xc2\xa07\r\r' '[database bare]' '[tag unused]'
	expect_eq workers "$(counter .workers.limit)" 7
	sql --database bare 'CREATE TABLE a (x)'
}

test_a_key_that_cannot_be_used_says_why()
{
	export TIDEGATE_STATE=$WORK/state
	make_certificate "$WORK/own" here
	openssl pkey -in "$WORK/own.key" -aes128 -passout pass:secret -out "$WORK/locked"
	openssl pkey -in "$WORK/own.key" -outform DER -out "$WORK/binary"
	write_config '[tls]' "certificate = $WORK/own.pem" "key = $WORK/locked"
	expect_failure 1 'locked: it is encrypted; remove' tidegated --check -c "$WORK/state.conf"
	sed -i s/locked/binary/ "$WORK/state.conf"
	expect_failure 1 'binary: it has none in PEM' tidegated --check -c "$WORK/state.conf"

	openssl pkey -in "$WORK/own.key" -pubout -out "$WORK/one"
	sed 's/^/  /' "$WORK/one" | cat "$WORK/one" - > "$WORK/two"
	write_config '[auth]' "jwt_keys = $WORK/two"
	expect_failure 1 'two: one of its keys is damaged' tidegated --check -c "$WORK/state.conf"
}

# A pipe for a file holds the daemon in its start.
test_signals_during_the_start_wait()
{
	export TIDEGATE_STATE=$WORK/state
	write_config
	mkfifo "$WORK/pipe"
	tidegated -c "$WORK/pipe" 2> "$TIDEGATE_STATE.log" &
	GATEWAY=$!
	defer stop_gateway
	# shellcheck disable=SC2094 # the reload is to find a plain file
	{
		kill -HUP $GATEWAY
		kill -USR1 $GATEWAY
		ln -f "$TIDEGATE_STATE.conf" "$WORK/pipe"
		cat "$TIDEGATE_STATE.conf"
	} > "$WORK/pipe"
	wait_for 30 gateway_answers
	wait_for 10 grep -q reloaded "$TIDEGATE_STATE.log"
}

test_a_second_daemon_is_refused()
{
	start_gateway
	expect_failure 1 'another daemon runs on .*--state' tidegated -c "$TIDEGATE_STATE.conf"
	TIDEGATE_STATE=$WORK/second LISTEN=127.0.0.1:$PORT write_config
	expect_failure 1 "cannot listen on 127.0.0.1:$PORT: Address already in use; ss -ltnp" \
		tidegated -c "$WORK/second.conf" --state "$WORK/second"
}

test_every_thread_is_without_privilege()
{
	chmod 755 "$WORK"
	start_gateway '[daemon]' 'user = nobody'
	sql 'CREATE TABLE a (x)'
	expect_eq privileges \
		"$(grep -hE '^(Uid|Cap|NoNewPrivs)' "/proc/$GATEWAY/task"/*/status | sort -u | xargs)" \
		"$(printf 'Cap%s: 0000000000000000 ' Amb Bnd Eff Inh Prm)NoNewPrivs: 1 Uid: 65534 65534 65534 65534"
	expect_eq owner "$(stat -c %U "$TIDEGATE_STATE/main.db")" nobody
}

test_a_catalog_from_a_later_release_is_left_alone()
{
	start_gateway
	stop_gateway
	expect_eq format "$(sqlite3 "$TIDEGATE_STATE/catalog.db" 'SELECT format FROM tidegate_catalog')" 1
	sqlite3 "$TIDEGATE_STATE/catalog.db" 'UPDATE tidegate_catalog SET format = 99'
	sqlite3 "$TIDEGATE_STATE/catalog.db" .dump > "$WORK/before"
	expect_failure 1 'format 99, from a later release' tidegated -c "$TIDEGATE_STATE.conf"
	sqlite3 "$TIDEGATE_STATE/catalog.db" .dump | cmp - "$WORK/before"
}

test_no_database_can_be_the_catalog()
{
	local path

	export TIDEGATE_STATE=$WORK/state
	ln -s "$TIDEGATE_STATE/catalog.db" "$WORK/link.db"
	for path in ./catalog.db catalog.db "$WORK/link.db"; do
		write_config '[database spy]' "path = $path"
		expect_failure 1 'spy.*holds the catalog' \
			timeout 60 tidegated -c "$TIDEGATE_STATE.conf"
	done
}

test_a_file_that_is_no_database_stops_the_start()
{
	start_gateway
	stop_gateway
	printf '%05000d' 0 > "$TIDEGATE_STATE/main.db"
	expect_failure 1 'database main: main.db: file is not a database' \
		tidegated -c "$TIDEGATE_STATE.conf"
}

run_cases 2
