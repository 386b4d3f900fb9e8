# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# Throwaway database servers on loopback, which end with the scope that started
# them. Source it after lib.sh or gateway.sh. Each server has the account
# "gate", which is no superuser, and a database "test" that belongs to it.

DATABASE_PASSWORD=sesame-7731
POSTGRES_BIN=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)

# server_folder ACCOUNT: prints a new folder; root hands it to that account.
server_folder()
{
	local folder

	folder=$(mktemp -d)
	((EUID)) || chown "$1" "$folder"
	echo "$folder"
}

# PostgreSQL refuses to run as root.
as_postgres()
{
	local drop=()

	((EUID)) || drop=(setpriv --reuid postgres --regid postgres --clear-groups)
	env -C / "${drop[@]}" "$POSTGRES_BIN/$1" "${@:2}"
}

# postgres_ctl start | stop [-m MODE] | restart [-m MODE]
postgres_ctl()
{
	as_postgres pg_ctl -sw -t 100 -D "$POSTGRES_HOME/data" \
		-l "$POSTGRES_HOME/log" "$@"
}

stop_postgres()
{
	[[ ! -e $POSTGRES_HOME/data/postmaster.pid ]] ||
		postgres_ctl stop -m immediate
}

# postgres_admin SQL [DATABASE]: as the superuser.
postgres_admin()
{
	"$POSTGRES_BIN/psql" -XqAt -v ON_ERROR_STOP=1 -h "$POSTGRES_HOME" \
		-p "$POSTGRES_PORT" -U postgres -c "$1" "${2-postgres}"
}

# postgres_sql SQL: as gate, in the database of $POSTGRES_URL.
postgres_sql()
{
	PGCLIENTENCODING=UTF8 "$POSTGRES_BIN/psql" -XqAt -v ON_ERROR_STOP=1 \
		-c "$1" "$POSTGRES_URL"
}

# postgres_database NAME [OPTIONS]: makes another, and points POSTGRES_URL at it.
postgres_database()
{
	postgres_admin "CREATE DATABASE $1 OWNER gate ${2-}"
	POSTGRES_URL=postgresql://gate:$DATABASE_PASSWORD@127.0.0.1:$POSTGRES_PORT/$1
}

# start_postgres [SETTING]...: lines of postgresql.conf, such as "fsync = on".
# Sets POSTGRES_URL, POSTGRES_PORT and POSTGRES_HOME.
# shellcheck disable=SC2120
start_postgres()
{
	POSTGRES_HOME=$(server_folder postgres)
	POSTGRES_PORT=$(free_port)
	defer rm -rf "$POSTGRES_HOME"
	as_postgres initdb --no-sync --no-instructions --no-locale -E UTF8 \
		-U postgres --auth-local trust --auth-host scram-sha-256 \
		"$POSTGRES_HOME/data" > /dev/null
	printf '%s\n' "listen_addresses = '127.0.0.1'" "port = $POSTGRES_PORT" \
		"unix_socket_directories = '$POSTGRES_HOME'" "timezone = UTC" \
		"fsync = off" "$@" >> "$POSTGRES_HOME/data/postgresql.conf"
	defer stop_postgres
	postgres_ctl start || fail "PostgreSQL: $(< "$POSTGRES_HOME/log")"
	postgres_admin "CREATE ROLE gate LOGIN PASSWORD '$DATABASE_PASSWORD'"
	postgres_database test
}

# mariadb_sql SQL: as the superuser, in the latest database that was made.
mariadb_sql()
{
	mariadb --no-defaults -BN --default-character-set=utf8mb4 -u root \
		-S "$MARIADB_HOME/socket" --delimiter=// -e "$1" \
		"${MARIADB_DATABASE-mysql}"
}

mariadb_answers()
{
	mariadb_sql 'DO 1' 2> /dev/null
}

mariadb_daemon()
{
	local drop=()

	((EUID)) || drop=(--user=mysql)
	exec mariadbd --no-defaults "${drop[@]}" --datadir="$MARIADB_HOME/data" \
		--socket="$MARIADB_HOME/socket" --pid-file="$MARIADB_HOME/pid" \
		--bind-address=127.0.0.1 --port="$MARIADB_PORT" \
		--skip-name-resolve --character-set-server=utf8mb4 \
		"${MARIADB_OPTIONS[@]}" >> "$MARIADB_HOME/log" 2>&1
}

# Starts the server again, after stop_mariadb.
run_mariadb()
{
	(mariadb_daemon &)
	wait_for 60 mariadb_answers
}

process_ended()
{
	[[ $(ps -o state= -p "$1") != [!Z]* ]]
}

# As a crash would.
stop_mariadb()
{
	local pid

	[[ -e $MARIADB_HOME/pid ]] || return 0
	pid=$(< "$MARIADB_HOME/pid")
	rm "$MARIADB_HOME/pid"
	kill -9 "$pid"
	wait_for 60 process_ended "$pid"
}

# mariadb_database NAME: makes another, and points MARIADB_URL at it.
mariadb_database()
{
	mariadb_sql "CREATE DATABASE $1; GRANT ALL ON $1.* TO gate@'127.0.0.1'"
	MARIADB_DATABASE=$1
	MARIADB_URL="Driver=MariaDB Unicode;Server=127.0.0.1;Port=$MARIADB_PORT"
	MARIADB_URL+=";Database=$1;UID=gate;PWD=$DATABASE_PASSWORD"
}

# start_mariadb [OPTION]...: of mariadbd. Sets MARIADB_URL, an ODBC connection
# string, MARIADB_PORT and MARIADB_HOME.
# shellcheck disable=SC2120
start_mariadb()
{
	local drop=()

	((EUID)) || drop=(--user=mysql)
	unset MARIADB_DATABASE
	MARIADB_HOME=$(server_folder mysql)
	MARIADB_PORT=$(free_port)
	MARIADB_OPTIONS=(--innodb-log-file-size=16M --max-allowed-packet=64M "$@")
	defer rm -rf "$MARIADB_HOME"
	mariadb-install-db --no-defaults "${drop[@]}" --skip-test-db \
		--datadir="$MARIADB_HOME/data" --skip-name-resolve \
		--auth-root-authentication-method=normal "${MARIADB_OPTIONS[@]}" \
		> "$MARIADB_HOME/log" 2>&1 || fail "MariaDB: $(< "$MARIADB_HOME/log")"
	defer stop_mariadb
	run_mariadb
	mariadb_sql "CREATE USER gate@'127.0.0.1' IDENTIFIED BY '$DATABASE_PASSWORD'"
	mariadb_database test
}
