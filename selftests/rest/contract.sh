#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Db2's wire contract: creating, discovering, running and dropping services.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

manage()
{
	LOGIN=admin:secret request /services/DB2ServiceManager --json "$1"
}

create()
{
	manage "{\"requestType\":\"createService\",$1}"
}

test_create_run_drop()
{
	start_gateway
	sql "CREATE TABLE emp (no CHAR(6), name VARCHAR(12), pay DECIMAL(9,2), hired DATE);
	     INSERT INTO emp VALUES ('000010', 'HAAS  ', 52750, '1965-01-01')"
	create '"collectionID":"t","serviceName":"emp","description":"One employee",
		"sqlStmt":"SELECT * FROM emp WHERE no = :NO"'
	expect_reply 201
	expect_eq reply "$(jq -cS . <<< "$BODY")" \
		'{"StatusCode":201,"StatusDescription":"DB2 Rest Service emp was created successfully.","URL":"'"$URL"'/services/t/emp"}'

	tidegate grant t.emp app
	call emp '{"NO":"000010"}'
	expect_rows '[{"no":"000010","name":"HAAS  ","pay":52750.00,"hired":"1965-01-01"}]'
	expect_match headers "$HEADERS" $'\nKeep-Alive: timeout=15\n'
	call emp '{"NO":"nobody"}'
	expect_rows '[]'

	manage '{"requestType":"dropService","collectionID":"t","serviceName":"emp"}'
	expect_reply 200 'DB2 Rest Service emp was dropped successfully\.'
	call emp '{"NO":"000010"}'
	expect_reply 404 't\.emp does not exist'

	# The grant went with the service.
	tidegate service create t.emp --sql 'SELECT 1'
	call emp
	expect_reply 403 'SQLCODE=-551'
}

test_changes_give_their_count()
{
	start_gateway
	sql 'CREATE TABLE a (x); INSERT INTO a VALUES (1), (2)'
	publish bump 'UPDATE a SET x = x + 10 WHERE x < ?'
	call bump '{"P1":5}'
	expect_eq reply "$BODY" \
		'{"Update Count":2,"StatusCode":200,"StatusDescription":"Execution Successful"}'
	call bump '{"P1":5}'
	expect_reply 200 '"Update Count":0,'
	publish add 'INSERT INTO a VALUES (:x) RETURNING rowid AS id'
	call add '{"x":1}'
	expect_reply 200 '^\{"ResultSet Output":\[\{"id":3\}\],"Update Count":1,'
}

test_real_clients_omit_headers_and_bodies()
{
	start_gateway
	tidegate service create one --sql 'SELECT 1 AS n'
	LOGIN=admin:secret
	request /services/one -X POST -H Accept:
	expect_rows '[{"n":1}]'
	request /services/SYSIBMSERVICE/one/V1 --data '{}' -H Content-Type:
	expect_rows '[{"n":1}]'
	request /services/one --data '{}' -H 'Content-Type: Application/JSON; charset=UTF-8' \
		-H 'Db2-Client-ApplName: what?'
	expect_rows '[{"n":1}]'
	request /services/one --json '{}' --http2
	expect_rows '[{"n":1}]'
	request /services/one --json '{}' --http1.0
	expect_match headers "$HEADERS" 'Connection: close'
	request '/services/one?x=1' --json '{}'
	expect_reply 400 'query string'
}

test_bad_definitions_name_their_fault()
{
	local definition fault

	start_gateway
	sql 'CREATE TABLE a (x)'
	publish taken 'SELECT 1'
	while IFS='|' read -r definition fault; do
		create "$definition"
		expect_reply 400 "$fault"
	done <<-'END'
	"sqlStmt":"SELECT 1"|serviceName is missing
	"serviceName":"s"|sqlStmt is missing
	"serviceName":"s","sqlStmt":"SELEC 1"|a service is one SELECT
	"serviceName":"s","sqlStmt":"SELECT * FROM nowhere"|SQLCODE=-204 SQLSTATE=42704.*nowhere
	"serviceName":"s","sqlStmt":"SELECT y FROM a"|SQLCODE=-206
	"serviceName":"s","sqlStmt":"SELECT 1; DROP TABLE a"|one statement
	"serviceName":"s","sqlStmt":"DROP TABLE a"|a service is one SELECT
	"serviceName":"s","sqlStmt":"ATTACH 'other.db' AS o"|a service is one SELECT
	"serviceName":"s","sqlStmt":"PRAGMA foreign_keys = OFF"|a service is one SELECT
	"serviceName":"s","sqlStmt":"SELECT load_extension('x')"|SQLCODE=-551
	"serviceName":"s","sqlStmt":"SELECT x, x FROM a"|two columns are named x
	"serviceName":"s","sqlStmt":"UPDATE a SET x = @x WHERE x = :y"|write the parameter @x as :name
	"serviceName":"s","sqlStmt":"SELECT 'x"|never ends
	"serviceName":"a/b","sqlStmt":"SELECT 1"|slash
	"serviceName":7,"sqlStmt":"SELECT 1"|serviceName must be a string
	"ServiceName":"s","sqlStmt":"SELECT 1"|must be spelled serviceName
	"serviceName":"DB2ServiceManager","sqlStmt":"SELECT 1"|reserved
	"serviceName":"s","sqlStmt":"SELECT 1","version":"1.0"|the version '1.0'
	"serviceName":"s","sqlStmt":"SELECT 1","database":"other"|no \[database other\]
	"serviceName":"s","sqlStmt":"SELECT 1","DEGREE":"ANY"|DEGREE is neither
	"serviceName":"s","sqlStmt":"SELECT 1","QUALIFIER":"X"|qualifier does not apply
	"serviceName":"s","sqlStmt":"SELECT 1","OWNER":"nobody"|user nobody does not exist
	"serviceName":"s","sqlStmt":"SELECT 1","timeLimit":"soon"|timeLimit: .*soon
	"collectionID":"t","serviceName":"taken","sqlStmt":"SELECT 2"|already exists
	END
	create "\"serviceName\":\"$(printf 'n%.0s' {1..129})\",\"sqlStmt\":\"SELECT 1\""
	expect_reply 400 'longer than 128'
	manage '{"requestType":"renameService"}'
	expect_reply 400 requestType
	manage '{"requestType":"dropService","serviceName":"s"}'
	expect_reply 400 'does not exist'
	request /services/DB2ServiceManager --json \
		'{"requestType":"dropService","collectionID":"t","serviceName":"taken"}'
	expect_reply 403 administrator
	expect_eq services "$(tidegate service list --json | jq -c 'map(.name)')" '["taken"]'
}

test_an_owner_needs_no_grant()
{
	start_gateway
	create '"collectionID":"t","serviceName":"mine","sqlStmt":"SELECT 1 AS n","OWNER":"app"'
	call mine
	expect_rows '[{"n":1}]'
	# Another user of the same name is not the owner.
	tidegate user delete app
	tidegate user add app <<< secret
	call mine
	expect_reply 403
}

test_names_keep_their_case_and_their_letters()
{
	start_gateway
	publish Größe 'SELECT 1 AS n'
	publish größe 'SELECT 2 AS n'
	call Gr%C3%B6%C3%9Fe
	expect_rows '[{"n":1}]'
	request /services
	expect_eq URL "$(jq -r '.DB2Services[3].serviceURL' <<< "$BODY")" \
		"$URL/services/t/gr%C3%B6%C3%9Fe/V1"
	call 'Gr%C3%B6%C3%9Fe%00'
	expect_reply 404
	call 'x%'
	expect_reply 404 'does not name a service'
}

test_versions()
{
	start_gateway
	publish v 'SELECT 1 AS n'
	tidegate service create t.v --version V2 --sql 'SELECT 2 AS n'
	call v
	expect_rows '[{"n":1}]'
	call v/V2
	expect_rows '[{"n":2}]'
	call v/V3
	expect_reply 404 'version V3'

	expect_failure 1 'V1 is the default version' tidegate service drop t.v
	tidegate service default t.v --version V2
	call v
	expect_rows '[{"n":2}]'
	manage '{"requestType":"dropService","collectionID":"t","serviceName":"v","version":"V1"}'
	expect_reply 200
	call v/V1
	expect_reply 404
	call v
	expect_rows '[{"n":2}]'

	tidegate service create t.v.V3 --sql 'SELECT 3'
	tidegate service drop t.v --all
	expect_eq services "$(tidegate service list --json)" '[]'
}

test_a_stop_outlasts_a_restart()
{
	start_gateway
	publish ab 'SELECT 1'
	publish ac 'SELECT 1'
	publish b 'SELECT 1'
	call ab
	tidegate service stop 't.a*'
	call ab
	expect_reply 503 't\.ab is stopped'
	stop_gateway
	run_gateway
	request /services/t/ac
	expect_reply 503 stopped
	call b
	expect_reply 200
	tidegate service start '*.*'
	call ac
	expect_reply 200
	expect_failure 1 'does not exist' tidegate service stop 'x.*'
}

test_discovery_lists_what_the_caller_may_call()
{
	local list

	start_gateway
	publish open 'SELECT 1' --description 'For all'
	tidegate service create t.closed --sql 'SELECT 1'
	request /services
	list=$BODY
	expect_eq names "$(jq -c '.DB2Services | map([.serviceCollectionID, .serviceName])' <<< "$list")" \
		'[[null,"DB2ServiceDiscover"],[null,"DB2ServiceManager"],["t","open"]]'
	expect_eq entry "$(jq -cS '.DB2Services[2]' <<< "$list")" \
		'{"isDefaultVersion":true,"serviceCollectionID":"t","serviceDescription":"For all","serviceName":"open","serviceProvider":"db2service-1.0","serviceStatus":"started","serviceURL":"'"$URL"'/services/t/open/V1","version":"V1"}'
	request /services/
	expect_eq 'with a slash' "$BODY" "$list"
	request /services/DB2ServiceDiscover --json '{}'
	expect_eq 'by POST' "$BODY" "$list"
	request /services/t/closed
	expect_reply 403
	request /openapi.json
	expect_eq paths "$(jq -c '.paths | keys' <<< "$BODY")" '["/services/t/open"]'
	LOGIN=admin:secret request /services
	expect_eq 'for an administrator' "$(jq '.DB2Services | length' <<< "$BODY")" 4
	request /services/DB2ServiceManager
	expect_eq 'request types' \
		"$(jq -c .DB2ServiceManager.RequestSchema.properties.requestType.enum <<< "$BODY")" \
		'["createService","dropService"]'
}

test_discovery_in_db2_11_spelling()
{
	start_gateway 'db2_11_discovery = yes' 'base_url = https://api.example.com/db'
	publish open 'SELECT 1'
	request /services
	expect_eq entry "$(jq -cS '.DB2Services[2]' <<< "$BODY")" \
		'{"ServiceCollectionID":"t","ServiceDescription":"","ServiceName":"open","ServiceProvider":"db2service-1.0","ServiceURL":"https://api.example.com/db/services/t/open/V1"}'
}

test_a_description_has_schemas_and_runs_nothing()
{
	local row='.get.ResponseSchema.properties."ResultSet Output".items' schema

	start_gateway
	sql 'CREATE TABLE a (c CHAR(6), s SMALLINT, d DECIMAL(9,2), t DATE)'
	publish get 'SELECT * FROM a WHERE c IN (:c, :c, ?)'
	publish put 'INSERT INTO a (c) VALUES (1)'
	request /services/t/put
	expect_eq members "$(jq -c .put.ResponseSchema.required <<< "$BODY")" \
		'["Update Count","StatusDescription","StatusCode"]'
	expect_eq rows "$(value 'SELECT count(*) FROM a')" 0

	request /services/t/get
	expect_eq request "$(jq -c '.get.RequestSchema | [.required, .description]' <<< "$BODY")" \
		'[["c","P1"],"Service get invocation HTTP request body"]'
	expect_eq CHAR "$(jq -c "$row.properties.c" <<< "$BODY")" \
		'{"type":["null","string"],"maxLength":6,"description":"Nullable CHAR(6)"}'
	expect_eq DECIMAL "$(jq -c "$row.properties.d" <<< "$BODY")" \
		'{"type":["null","number"],"multipleOf":0.01,"minimum":-9999999.99,"maximum":9999999.99,"description":"Nullable DECIMAL(9,2)"}'
	expect_eq SMALLINT "$(jq "$row.properties.s.maximum" <<< "$BODY")" 32767
	expect_eq DATE "$(jq -r "$row.properties.t.description" <<< "$BODY")" \
		'Nullable DATE yyyy-[m]m-[d]d'

	schema=$(jq -c '.get.ResponseSchema | del(."$schema")' <<< "$BODY")
	request /openapi.json
	expect_eq OpenAPI "$(jq -c '.paths."/services/t/get".post.responses."200".content."application/json".schema' <<< "$BODY")" \
		"$schema"
}

test_sql_knows_its_caller()
{
	start_gateway
	publish who 'SELECT CURRENT SQLID AS u, CURRENT CLIENT_ACCTNG AS a,
		current client_applname AS n, CURRENT CLIENT_WRKSTNNAME AS w'
	publish token 'SELECT CURRENT CLIENT_CORR_TOKEN AS t'
	call who '{"SQLID":"admin","":"admin"}'
	expect_rows '[{"u":"app","a":"POST t.who","n":"who","w":""}]'
	call who '' -H "db2-client-acctng: it's" -H 'Db2-Client-ApplName: till' \
		-H 'Db2-Client-WrkStnName: desk 4' -H 'Db2-Client-UserID: admin'
	expect_rows '[{"u":"app","a":"it'\''s","n":"till","w":"desk 4"}]'

	call token
	expect_reply 200 '"t":"[0-9]+"'
	call token '' -H 'X-Correlation-ID: x'
	expect_rows '[{"t":"x"}]'
	call token '' -H 'X-Correlation-ID: x' -H 'Db2-Client-Corr-Token: y'
	expect_rows '[{"t":"y"}]'
	call token '' -H "X-Correlation-ID: $(printf 'x%.0s' {1..129})"
	expect_reply 400 'X-Correlation-ID must be at most 128'
}

run_cases 2
