#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# tidegate load and tidegate table.

# shellcheck source=selftests/columnar/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

# csv TEXT [OPTION]...: loads the table t.
csv()
{
	printf '%b' "$1" | tidegate load t - --format csv "${@:2}"
}

types()
{
	tidegate table show t --json | jq -r 'map(.type) | join(" ")'
}

test_values_are_kept()
{
	start_columnar 'partitions = 3'
	csv 'id,zip,price,day,ok,note\n9999999999999999999,00501,0.10,2024-02-29,true,""\n1,12345,,,,\n'
	expect_eq types "$(types)" 'DECIMAL(38,0) VARCHAR DECIMAL(18,2) DATE BOOLEAN VARCHAR'
	expect_eq rows "$(tidegate query --json 'FROM t ORDER BY id DESC')" \
		'[{"id":9999999999999999999,"zip":"00501","price":0.10,"day":"2024-02-29","ok":true,"note":""},{"id":1,"zip":"12345","price":null,"day":null,"ok":null,"note":null}]'

	csv '\xef\xbb\xbfa;"b;c"\r\n1;"x\r\ny"\r\n'
	expect_eq spreadsheet "$(tidegate query --json 'FROM t')" '[{"a":1,"b;c":"x\r\ny"}]'

	csv 'a,b\r\n1,5" disk\n  \n2,"x""\r\n \n"\r3,\r\n '
	expect_eq 'mixed line ends' "$(tidegate query --json 'FROM t ORDER BY a')" \
		'[{"a":1,"b":"5\" disk"},{"a":2,"b":"x\"\r\n \n"},{"a":3,"b":null}]'

	tidegate load t - --format jsonl <<< $'{"a":123456789012345678901234,"b":9007199254740993,"c":1e300}\n{"a":1,"b":0.5,"c":1}'
	expect_eq 'long numbers' "$(rows 'FROM t ORDER BY a')" \
		'1,0.5,1 123456789012345678901234,9007199254740993.0,1e+300'

	echo '{"id":1234567890123456789,"zip":"00501","tags":[1,2]}' > "$WORK/t.jsonl"
	tidegate load t "$WORK/t.jsonl"
	expect_eq json "$(tidegate query --json 'FROM t')" "[$(< "$WORK/t.jsonl")]"
}

test_a_bad_load_changes_nothing()
{
	start_columnar 'partitions = 2'
	csv 'a,b\n1,2\n'
	expect_failure 1 'Line: 3.*Columns' csv 'a,b\n1,2\n3,4,5\n'
	expect_failure 1 'two columns are named' csv 'a,A\n1,2\n'
	expect_failure 1 'no header' csv ''
	expect_failure 1 'no column c' csv 'a,b\n1,2\n' --partition-by c
	expect_failure 1 "row 2: '1.5' does not fit" csv 'a,b\n3,4\n5,1.5\n' --append
	expect_failure 1 "row 1: '007' does not fit" csv 'a,b\n3,007\n' --append
	expect_failure 1 'line 2' tidegate load t - --format jsonl <<< $'{"a":1}\n{"a":}'
	expect_failure 1 'no rows' tidegate load t /dev/null --format jsonl
	expect_failure 1 'nowhere.csv: cannot open' tidegate load t nowhere.csv
	expect_failure 2 'give --format' tidegate load t rows.txt
	expect_eq rows "$(rows 'FROM t')" 1,2
	expect_eq leftovers "$(ls "$TIDEGATE_STATE/incoming/main")" ''
}

test_append_list_and_drop()
{
	start_columnar 'partitions = 4' '[database small]' 'engine = sqlite'
	csv 'a,b\n1,x\n' --partition-by b --partitions 1,3
	expect_eq append "$(csv 'b,a\n7,2\n' --append)" '1 row changed'
	expect_eq rows "$(rows 'FROM t ORDER BY a')" '1,x 2,7'
	expect_eq pruned "$(rows "SELECT a FROM t WHERE b = '7'")" 2
	expect_eq list "$(tidegate table list --json)" \
		'[{"name":"t","rows":2,"columns":2,"key":"b","partitions":"1,3","pool":null}]'
	tidegate table drop t
	expect_failure 1 'no table t' tidegate table drop t
	expect_failure 1 SQLCODE=-204 tidegate query 'FROM t'
	expect_failure 1 'needs a columnar' tidegate table list --database small
}

test_sql_changes_nothing_and_reads_no_file()
{
	start_columnar
	csv 'a\n1\n'
	expect_failure 1 'INSERT is refused' tidegate query 'INSERT INTO t VALUES (1)'
	expect_failure 1 'UPDATE is refused' publish u 'UPDATE t SET a = 2'
	expect_failure 1 'DELETE is refused' tidegate query 'DELETE FROM t'
	expect_failure 1 'one SELECT' tidegate query 'SELECT 1; DROP VIEW t'
	expect_failure 1 'Permission' tidegate query "FROM read_text('$TIDEGATE_STATE.conf')"
	expect_eq rows "$(rows 'FROM t')" 1
}

test_an_append_keeps_a_text_as_it_is()
{
	local id=A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11

	start_columnar
	csv 'zip,id\nx,y\n'
	printf '{"zip":%s,"id":"%s"}\n' '"00501"' $id 12345 $id |
		tidegate load t - --format jsonl --append > /dev/null
	expect_eq rows "$(rows 'FROM t ORDER BY zip')" "00501,$id 12345,$id x,y"
}

test_a_database_cannot_read_another_s_load()
{
	start_columnar '[database main2]' 'engine = columnar'
	tidegate table list --database main2 > /dev/null
	echo secret > "$TIDEGATE_STATE/incoming/main2/rows"
	expect_failure 1 'ermission' tidegate query "FROM read_text('incoming/main2/rows')"
	expect_failure 1 'ermission' tidegate query "FROM read_text('incoming/main/../main2/rows')"
}

copies_are()
{
	[[ $(find "$TIDEGATE_STATE/incoming" -type f | wc -l) == "$1" ]]
}

test_the_copy_of_a_killed_command_goes()
{
	local loader pipe

	start_columnar
	mkfifo "$WORK/slow.csv"
	exec {pipe}<> "$WORK/slow.csv"
	spawn tidegate load u "$WORK/slow.csv"
	loader=$!
	wait_for 20 copies_are 1
	csv 'a\n1\n'
	copies_are 1 || fail "the copy of a running command is gone"
	kill -9 "$loader"
	wait "$loader" || true
	csv 'a\n1\n'
	copies_are 0 || fail "the copy of a killed command stays"
	exec {pipe}<&-
}

test_a_terminal_gets_a_progress_bar()
{
	start_columnar 'partitions = 4'
	duck :memory: "COPY (SELECT range AS id, md5(id::VARCHAR) AS s FROM range(400000))
		TO '$WORK/t.csv'" > /dev/null
	expect_match screen "$(script -qec "tidegate load t $WORK/t.csv" /dev/null < /dev/null)" \
		$'copying.*\\[#+ *\\] +[0-9]+% +[0-9]+ s  (read|find|count|part).*\r\e\\[K400000 rows changed'
	expect_eq pipe "$(csv 'a\n1\n' 2>&1)" '1 row changed'
}

reload_forever()
{
	while tidegate load t "$WORK/u.parquet" && tidegate load t "$WORK/t.parquet"; do
		echo >> "$WORK/rounds"
	done &> /dev/null
}

test_one_version_even_after_a_kill()
{
	local whole='SELECT count(*), count(DISTINCT v) FROM t' loader

	start_columnar 'partitions = 4'
	table u 'SELECT range AS id, 2 AS v FROM range(20000)'
	table t 'SELECT range AS id, 1 AS v FROM range(20000)'
	for _ in 1 2; do
		rm -f "$WORK/rounds"
		spawn reload_forever
		loader=$!
		until [[ -e $WORK/rounds ]]; do
			kill -0 "$loader"
			expect_eq during "$(rows "$whole")" 20000,1
		done
		sleep "0.$((RANDOM % 3))"
		kill_gateway
		wait "$loader" || true
		run_gateway
		expect_eq after "$(rows "$whole")" 20000,1
	done

	stop_gateway "$GATEWAY"
	write_config '[database main]' 'engine = columnar' 'partitions = 3'
	run_gateway
	expect_failure 1 'partitions: 4 in this process' tidegate query "$whole"
}

test_files_as_people_save_them()
{
	local file

	start_columnar
	for file in 'a,b,c\n1,x y,2.5\n2,z,\n' 'a, b, c\n1, "x y", 2.5\n2, z, \n' \
		'"a","b","c"\n"1","x y","2.5"\n"2","z",""\n' 'a;b;c\n 1 ;x y;2.5 \n;;\n2;z;\n;;'; do
		expect_eq "load of $file" "$(csv "$file" 2>&1)" '2 rows changed'
		expect_eq "rows of $file" "$(tidegate query --json 'FROM t ORDER BY a')" \
			'[{"a":1,"b":"x y","c":2.5},{"a":2,"b":"z","c":null}]'
	done
	csv 'a,b,c\n 3, w,""\n' --append
	expect_eq appended "$(tidegate query --json 'FROM t WHERE a = 3')" '[{"a":3,"b":" w","c":null}]'

	expect_match 'decimal comma' "$(csv 'a;b\n1;2\n2;1,5\n' 2>&1)" "column b is text, since row 2 has '1,5'"
	expect_match total "$(csv 'a,b\n1,2\n2,3\nTotal,5\n' 2>&1)" "column a is text, since row 3 has 'Total'"
	expect_match date "$(csv 'a,b\n1,01/02/2024\n' 2>&1)" "column b is text, since row 1"
	expect_eq 'postal codes' "$(csv 'a,b\n1,00501\n' 2>&1)" '1 row changed'
	expect_failure 1 'one object on each line' tidegate load t - --format jsonl <<< $'[\n{"a":1}\n]'
}

run_cases 2
