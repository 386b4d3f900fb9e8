#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The CLI's commands that talk to the daemon.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

applied()
{
	tidegate service apply "$WORK/sql" --json "$@" |
		jq -r 'map("\(.service).\(.version) \(.action)") | join(", ")'
}

test_query_formats()
{
	local select="SELECT 1 AS a, 'x,\"y\"' AS b, NULL AS c, '' AS d, 'p' || char(10, 27) AS e"

	start_gateway
	expect_eq JSON "$(tidegate query --json "$select")" \
		'[{"a":1,"b":"x,\"y\"","c":null,"d":"","e":"p\n\u001b"}]'
	expect_eq CSV "$(tidegate query --csv "$select")" $'a,b,c,d,e\n1,"x,""y""",,"","p\n\e"'
	expect_eq table "$(tidegate query "$select")" $'a  b      c  d  e\n1  x,"y"  -     p\\x0a\\x1b'
	expect_eq 'no rows' "$(tidegate query --csv 'SELECT 1 AS a WHERE 0')" a
	expect_eq 'equal names' "$(tidegate query --csv 'SELECT 1 a, 2 a')" $'a,a\n1,2'
	expect_failure 1 'two columns are named a' tidegate query --json 'SELECT 1 a, 2 a'
	expect_failure 1 'no \[database other\]' tidegate query --database other 'SELECT 1'
	expect_failure 2 'not both' tidegate query --json --csv 'SELECT 1'
}

test_long_requests_and_replies_arrive_whole()
{
	start_gateway
	expect_eq length "$(printf "SELECT length('%05000000d')" 0 | value -)" 5000000
	expect_eq sum "$(tidegate query --json "$(counting 200000) SELECT n FROM t" |
		jq 'map(.n) | add')" 20000100000
}

test_a_script_is_one_transaction()
{
	start_gateway
	expect_eq output "$(printf '\xef\xbb\xbfBEGIN;\r\nCREATE TABLE a (x UNIQUE);\r\nINSERT INTO a VALUES (1);\r\nCOMMIT;\r\n-- end\r\n' |
		tidegate query -)" '1 row changed'
	expect_failure 1 SQLCODE=-803 tidegate query 'INSERT INTO a VALUES (2); COMMIT; INSERT INTO a VALUES (1)'
	expect_failure 1 SQLCODE=-803 tidegate query 'INSERT OR FAIL INTO a VALUES (3), (1)'
	expect_failure 1 'only one of the statements' tidegate query 'SELECT 1; DELETE FROM a; SELECT 2'
	expect_failure 1 'only a service can have parameters' tidegate query 'DELETE FROM a WHERE x IS NOT :x'
	expect_eq rows "$(value 'SELECT group_concat(x) FROM a')" 1
	sql $'-- A comment first\nVACUUM; -- and last'
	expect_failure 1 SQLCODE=-204 tidegate query 'ALTER TABLE a ADD y; DROP TABLE b'
	expect_eq columns "$(value "SELECT count(*) FROM pragma_table_info('a')")" 1
	expect_failure 1 'not text in UTF-8' tidegate query - <<< $'SELECT \'\xe9\''
}

test_users()
{
	start_gateway
	expect_failure 1 'app already exists' tidegate user add app <<< other
	expect_failure 1 'no colon' tidegate user add a:b <<< other
	expect_failure 1 'as one line' tidegate user add empty < /dev/null
	expect_failure 1 'as one line' tidegate user add two <<< $'a\nb'
	expect_failure 1 'ends with white space' tidegate user add two <<< 'unseen '
	tidegate user passwd app <<< $'secret\r\n \r'
	request /services
	expect_reply 200
	expect_failure 1 'nobody does not exist' tidegate user passwd nobody <<< other
	expect_failure 1 'nobody does not exist' tidegate user delete nobody
	expect_failure 1 't\.x does not exist' tidegate grant t.x app
	publish x 'SELECT 1'
	expect_failure 1 'nobody does not exist' tidegate revoke t.x nobody
	expect_eq users "$(tidegate user list --json)" \
		'[{"name":"admin","admin":true,"external":false},{"name":"app","admin":false,"external":false}]'
	! grep -rqs secret "$TIDEGATE_STATE" || fail 'a password is stored as it is'
	expect_eq 'files that others may read' "$(find "$TIDEGATE_STATE" -perm /077)" ''
}

test_show_and_call()
{
	start_gateway
	publish echo 'SELECT :v AS v' --time-limit 2s --description Echoes
	expect_eq service "$(tidegate service show t.echo --json | jq -c '[.sql, .time_limit, .description, .grants]')" \
		'["SELECT :v AS v","2s","Echoes",["app"]]'
	BODY=$(tidegate service call t.echo '{"v":1.5}')
	expect_rows '[{"v":1.5}]'
	expect_failure 1 'the parameter v is missing' tidegate service call t.echo
	expect_failure 2 'sql is missing' tidegate service create t.other
}

test_apply_is_all_or_nothing()
{
	start_gateway
	mkdir -p "$WORK/sql/t" "$WORK/sql/.git"
	echo rubbish | tee "$WORK/sql/.git/x.sql" > "$WORK/sql/README"
	printf '%s\n' '-- Note: prose.' '-- @Description The first' '-- @time-limit 1m' $'--\xc2\xa0@grant app' \
		'SELECT 1 AS n;' > "$WORK/sql/t/a.sql"
	echo 'SELECT 10 AS n' > "$WORK/sql/t.a.V10.SQL"
	echo 'SELECT 2' > "$WORK/sql/t/b.sql"
	expect_eq first "$(applied)" 't.a.V1 created, t.a.V10 created, t.b.V1 created'
	call a
	expect_rows '[{"n":1}]'

	sed -i -e 's/$/\r/' -e '1s/^/\xef\xbb\xbf/' "$WORK/sql/t/a.sql"
	echo 'SELECT 3' > "$WORK/sql/t/b.sql"
	echo 'SELECT * FROM nowhere' > "$WORK/sql/t/c.sql"
	expect_failure 1 't/c.sql: SQLCODE=-204' tidegate service apply "$WORK/sql"
	printf '%s\n' '-- @grant nobody' 'SELECT 1' > "$WORK/sql/t/c.sql"
	expect_failure 1 't/c.sql: the user nobody' tidegate service apply "$WORK/sql"
	mv "$WORK/sql/t/c.sql" "$WORK/sql/t.b.sql"
	expect_failure 1 'define the same version' tidegate service apply "$WORK/sql"
	rm "$WORK/sql/t.b.sql"
	expect_eq second "$(applied)" 't.a.V1 unchanged, t.a.V10 unchanged, t.b.V1 updated'

	tidegate service create other.x --sql 'SELECT 1'
	rm "$WORK/sql/t/b.sql"
	sed -i /@grant/d "$WORK/sql/t/a.sql"
	expect_eq pruned "$(applied --prune)" 't.a.V1 updated, t.a.V10 unchanged, t.b.V1 dropped'
	call a
	expect_reply 403
	tidegate service show other.x > /dev/null
	rm "$WORK/sql/t/a.sql"
	expect_eq 'without the default' "$(applied --prune)" 't.a.V10 unchanged, t.a.V1 dropped'
	LOGIN=admin:secret call a
	expect_rows '[{"n":10}]'
	expect_failure 1 'cannot read' tidegate service apply "$WORK/nowhere"
}

test_no_directive_is_passed_over()
{
	start_gateway '[database other]' 'engine = sqlite'
	mkdir "$WORK/sql"
	printf '%s\n' '/* A licence,' ' * in two lines. */' '-- @database other' \
		$'--\xc2\xa0@grant:\xc2\xa0app' 'SELECT 1' > "$WORK/sql/t.a.sql"
	applied > /dev/null
	expect_eq service "$(tidegate service show t.a --json | jq -c '[.database, .grants]')" \
		'["other",["app"]]'
	printf '%s\n' 'DELETE FROM sqlite_sequence' '-- @database other' > "$WORK/sql/t.b.sql"
	expect_failure 1 "t.b.sql: move '-- @database other' above" tidegate service apply "$WORK/sql"
}

on_terminal()
{
	script -qec "$*" /dev/null < /dev/null | tr -d '\r'
}

test_data_cannot_drive_a_terminal()
{
	export SELECT='SELECT char(27, 155, 127) AS a'

	start_gateway
	tidegate service create t.a --sql "$SELECT" --description $'\xc2\x9b'
	# shellcheck disable=SC2016 # for the terminal's shell
	expect_eq output "$(on_terminal 'tidegate query --csv "$SELECT"; tidegate query --json "$SELECT"')" \
		$'a\n''\x1b\xc2\x9b\x7f'$'\n''[{"a":"\u001b\u009b\u007f"}]'
	expect_match call "$(on_terminal tidegate service call t.a)" '"\\u001b\\u009b\\u007f"'
	expect_match backup "$(on_terminal tidegate backup -)" '"description":"\\u009b"'
}

test_errors_say_what_to_do_next()
{
	local status command step

	BUS_LISTEN=127.0.0.1:0 start_gateway
	publish a 'SELECT :a'
	publish off 'SELECT 1'
	tidegate service stop t.off
	while IFS='|' read -r status command step; do
		expect_failure "$status" "$step" eval "tidegate $command" <<< secret
	done <<-'END'
	2|frob|--help lists them
	2|pub a -5|put -- before an argument
	2|grant t.a|usage: tidegate grant COLLECTION.NAME USER
	1|user add app|; tidegate user passwd
	1|grant t.a nobody|; tidegate user list
	1|service show t.b|; tidegate service list
	1|service create t.a --sql 'SELECT 1'|; give another --version
	1|service create t.b --sql ''|; give --sql a statement
	1|service call t.a|; give a JSON object
	1|service call t.off|; tidegate service start
	1|service default t.a|; give --version
	1|query --database none 'SELECT 1'|add that section and restart
	1|table list|; name one with --database
	1|request cancel 999|; tidegate request list
	1|backup /dev/stdout|give - for standard output
	1|restore /etc/passwd|cannot restore /etc/passwd: invalid JSON
	1|pub 'a.*' x|without \* or >
	1|sub a..b|; write one such as
	1|pub --request a x|; tidegate bus subjects
	1|bus clients --project none|; tidegate bus projects
	1|--state "$WORK/none" pub a x|; start tidegated
	END
}

test_only_root_and_the_daemons_user_may_control_it()
{
	start_gateway
	cp "$CHECKOUT/build/bin/tidegate" "$WORK"
	chmod 755 "$WORK"
	expect_failure 1 "Permission denied; run it as root, or as the daemon's user" \
		setpriv --reuid 65534 "$WORK/tidegate" user list
	chmod 777 "$WORK" "$TIDEGATE_STATE" "$TIDEGATE_STATE/control"
	expect_failure 1 'only to root and to its own user' \
		setpriv --reuid 65534 "$WORK/tidegate" user list
}

test_without_a_daemon()
{
	expect_failure 1 "no daemon runs on $WORK/none" tidegate --state "$WORK/none" user list
	start_gateway
	kill_gateway
	expect_failure 1 'no daemon runs' tidegate stats
}

run_cases 2
