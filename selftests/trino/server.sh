# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# A throwaway Trino on loopback, which ends with the scope that started it.
# Source it after databases.sh.

TRINO_PREFIX=${TIDEGATE_CACHE:-/var/cache/tidegate}/trino
TRINO_SERVER=$TRINO_PREFIX/opt/trino-server

# trino_file PATH LINE...
trino_file()
{
	mkdir -p "$(dirname "$TRINO_HOME/etc/$1")"
	printf '%s\n' "${@:2}" > "$TRINO_HOME/etc/$1"
}

# Loading all the plugins would double the time that a start takes.
trino_plugin()
{
	mkdir -p "$TRINO_HOME/plugin"
	ln -s "$TRINO_SERVER/plugin/$1" "$TRINO_HOME/plugin/"
}

# trino_catalog CONNECTOR [LINE]...
trino_catalog()
{
	trino_plugin "$1"
	trino_file "catalog/$1.properties" "connector.name=$1" "${@:2}"
}

# Over TLS, "gate" logs in with a password, a token or a certificate, and may
# act as "app". Without TLS, a caller is who it says it is.
trino_security()
{
	local hash

	hash=$(openssl kdf -keylen 20 -kdfopt digest:SHA1 -kdfopt iter:1000 \
		-kdfopt hexsalt:5a17 -kdfopt "pass:$DATABASE_PASSWORD" PBKDF2)
	hash=${hash//:/}
	trino_plugin password-authenticators
	trino_file passwords "gate:1000:5a17:${hash,,}"
	trino_file password-authenticator.properties \
		password-authenticator.name=file file.password-file=etc/passwords
	trino_file access-control.properties access-control.name=file \
		security.config-file=etc/rules.json
	trino_file rules.json '{"impersonation": [
		{"original_user": "gate", "new_user": "app"}],
		"procedures": [{"privileges": ["EXECUTE"]}]}'
	make_certificate "$TRINO_HOME/ca" authority
	make_certificate "$TRINO_HOME/server" trino "$TRINO_HOME/ca"
	make_certificate "$TRINO_HOME/gate" gate "$TRINO_HOME/ca"
	openssl x509 -in "$TRINO_HOME/ca.pem" -out "$TRINO_HOME/ca.crt"
	openssl genrsa -out "$TRINO_HOME/signer.key" 2048
	openssl rsa -in "$TRINO_HOME/signer.key" -pubout \
		-out "$TRINO_HOME/signer.pub" 2> /dev/null
}

trino_daemon()
{
	cd "$TRINO_HOME" || exit
	exec "$TRINO_PREFIX/bin/java" -Xmx2G "$@" -cp "$TRINO_SERVER/lib/*" \
		-Dconfig=etc/config.properties -Dnode.environment=test \
		-Dnode.bind-ip=127.0.0.1 -Dnode.internal-address=127.0.0.1 \
		io.trino.server.TrinoServer > log 2>&1
}

# trino_sql SQL: fetches its pages with curl alone. True if it succeeds.
trino_sql()
{
	local next=(-H 'X-Trino-User: tidegate' -H 'X-Trino-Catalog: memory'
		-H 'X-Trino-Schema: default' -d "$1" "$TRINO_URL/v1/statement") head

	while curl -fsS --noproxy '*' -o "$WORK/page" "${next[@]}"; do
		read -rN 1024 head < "$WORK/page" || true
		[[ $head =~ \"nextUri\":\"([^\"]*) ]] || break
		next=("${BASH_REMATCH[1]}")
	done
	grep -q '"state":"FINISHED"' "$WORK/page"
}

# It takes statements some seconds before it has a node to run them on.
trino_started()
{
	kill -0 "$TRINO" 2> /dev/null ||
		fail "Trino ended: $(tail -n 40 "$TRINO_HOME/log")"
	grep -qs 'SERVER STARTED' "$TRINO_HOME/log" &&
		trino_sql 'SELECT max(name) FROM tpch.tiny.nation'
}

# start_trino [JAVA_OPTION]...: with the catalogs tpch, memory, blackhole and, if
# that server runs, postgresql. Sets TRINO_URL, TRINO_TLS_PORT and TRINO_HOME.
start_trino()
{
	local port

	[[ -d $TRINO_SERVER ]] || "$CHECKOUT/scripts/deps" --trino ||
		fail 'Trino is not installed'
	TRINO_HOME=$WORK/trino port=$(free_port)
	TRINO_URL=http://127.0.0.1:$port TRINO_TLS_PORT=$(free_port)
	trino_file config.properties "discovery.uri=$TRINO_URL" \
		"http-server.http.port=$port" http-server.log.enabled=false \
		http-server.https.enabled=true \
		"http-server.https.port=$TRINO_TLS_PORT" \
		http-server.https.keystore.path=server.pem \
		http-server.https.truststore.path=ca.crt \
		http-server.authentication.type=CERTIFICATE,PASSWORD,JWT \
		'http-server.authentication.certificate.user-mapping.pattern=CN=(.*)' \
		http-server.authentication.jwt.key-file=signer.pub \
		http-server.authentication.allow-insecure-over-http=true \
		"internal-communication.shared-secret=$(openssl rand -hex 32)" \
		web-ui.enabled=false
	trino_security
	trino_catalog tpch
	trino_catalog memory memory.max-data-per-node=512MB
	trino_catalog blackhole
	[[ -z ${POSTGRES_PORT-} ]] || trino_catalog postgresql \
		"connection-url=jdbc:postgresql://127.0.0.1:$POSTGRES_PORT/test" \
		connection-user=gate "connection-password=$DATABASE_PASSWORD"
	spawn trino_daemon "$@"
	TRINO=$!
	wait_for 300 trino_started
}
