#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Backups of the catalog.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=selftests/databases.sh
source "$(dirname "$0")/../databases.sh"

# Every column of the catalog gets a value that is not its default.
fill_and_back_up()
{
	start_gateway
	tidegate user add "Zoë \"O'B\\" --external
	publish one $'SELECT \'a\tb\' AS n -- "\n' --description 'é 🌊' \
		--time-limit 3s --max-reply 1MB
	LOGIN=admin:secret request /services/DB2ServiceManager --json \
		'{"requestType":"createService","collectionID":"t","serviceName":"one","version":"V2","sqlStmt":"SELECT 2"}'
	expect_reply 201
	tidegate service stop t.one.V2
	tidegate backup "$WORK/saved"
}

listing()
{
	tidegate user list --json
	tidegate service list --json
	tidegate service show t.one --json
}

test_a_restore_undoes_every_change()
{
	local before

	fill_and_back_up
	expect_eq mode "$(stat -c %a "$WORK/saved")" 600
	before=$(listing)
	tidegate user passwd app <<< other
	tidegate user add late <<< secret
	tidegate service drop t.one --all
	publish two 'SELECT 2'
	tidegate backup "$WORK/changed"

	tidegate restore "$WORK/saved"
	expect_eq catalog "$(listing)" "$before"
	call one
	expect_rows '[{"n":"a\tb"}]'
	LOGIN=late:secret call one
	expect_reply 401
	cmp "$TIDEGATE_STATE/before-restore.json" "$WORK/changed"
}

test_a_backup_has_every_column_of_the_catalog()
{
	fill_and_back_up
	expect_eq columns "$(jq -r 'del(.tidegate_backup) | to_entries[] |
		"tidegate_\(.key).\(.value[0] | keys[])"' "$WORK/saved" | sort)" \
		"$(sqlite3 "$TIDEGATE_STATE/catalog.db" "SELECT t.name || '.' || c.name
			FROM sqlite_schema t, pragma_table_info(t.name) c
			WHERE t.type = 'table' AND t.name <> 'tidegate_catalog'" | sort)"
}

test_a_backup_moves_a_catalog_to_postgres()
{
	fill_and_back_up
	stop_gateway
	start_postgres
	write_config '[catalog]' "url = $POSTGRES_URL"
	run_gateway
	{ printf '\xef\xbb\xbf'; jq . "$WORK/saved" | sed 's/$/\r/'; } | tidegate restore -
	tidegate backup - | cmp - "$WORK/saved"
	call one
	expect_reply 200
}

test_a_bad_backup_changes_nothing()
{
	local filter message

	fill_and_back_up
	while IFS='|' read -r filter message; do
		jq "$filter" "$WORK/saved" > "$WORK/bad"
		expect_failure 1 "$message" tidegate restore "$WORK/bad"
		tidegate backup - | cmp - "$WORK/saved"
	done <<-'END'
	[]|expected a JSON object
	{}|not a file that tidegate backup wrote
	.tidegate_backup = 2|format 2, from a later release
	.tidegate_backup = null|not a file that tidegate backup wrote
	del(.grants)|no list of grants
	.users[1].admin = "no"|entry 2 of users: admin is missing, or is not a whole number
	.services[0].started = 0.5|entry 1 of services: started
	.users[0].name = 7|name is missing, or is not a text
	.users += [.users[0]]|entry 4 of users.*-803
	.grants[0].grantee = "nobody"|entry 1 of grants.*-530
	END
	head -c 300 "$WORK/saved" > "$WORK/bad"
	expect_failure 1 JSON tidegate restore "$WORK/bad"
	expect_failure 1 'not a regular file' tidegate backup "$WORK"
}

run_cases
