#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# TLS, client certificates, and their reload.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

start_tls()
{
	make_certificate "$WORK/ca" authority
	make_certificate "$WORK/server" first "$WORK/ca"
	start_gateway '[tls]' "certificate = $WORK/server.pem" "$@"
	publish who 'SELECT CURRENT SQLID AS u'
	CURL=(--cacert "$WORK/ca.pem")
}

server_name()
{
	openssl s_client -connect "127.0.0.1:$PORT" < /dev/null 2> /dev/null |
		sed -n 's/^subject=CN = //p'
}

server_is()
{
	[[ $(server_name) == "$1" ]]
}

# expect_alert TEXT [OPTION]...: the server refuses the handshake so.
expect_alert()
{
	expect_match handshake "$(openssl s_client -connect "127.0.0.1:$PORT" -ign_eof \
		"${@:2}" < /dev/null 2>&1 || true)" "alert $1"
}

# revocations ISSUER [NAME]: prints the issuer's list, with that certificate on it.
revocations()
{
	local ca=(openssl ca -config "$WORK/ca.conf" -keyfile "$WORK/$1.key" -cert "$WORK/$1.pem")

	printf '[ca]\ndefault_ca=own\n[own]\ndatabase=%s\ndefault_md=sha256\n' \
		"$WORK/index" > "$WORK/ca.conf"
	: > "$WORK/index"
	[[ -z ${2-} ]] || "${ca[@]}" -revoke "$WORK/$2.pem" 2> /dev/null
	"${ca[@]}" -gencrl -crldays 1 2> /dev/null
}

test_requests_and_large_replies()
{
	start_tls
	expect_match URL "$URL" '^https://'
	call who
	expect_rows '[{"u":"app"}]'
	call who '' -H "Origin: $URL"
	expect_reply 200
	call who '' -H "Origin: ${URL/https/http}"
	expect_reply 403
	publish many "$(counting 300000) SELECT n, length(:pad) AS pad FROM t"
	printf '{"pad":"%0500000d"}' 0 > "$WORK/body"
	call many "@$WORK/body" --limit-rate 20M
	expect_eq 'last row' "$(jq -c '."ResultSet Output"[-1]' <<< "$BODY")" \
		'{"n":300000,"pad":500000}'
	hammer --port "$PORT" --path /services/t/who --login app:secret --seconds 1 \
		--tls --depth 50 --connections 4 > /dev/null
	expect_match 'plain HTTP' "$(curl -sS --noproxy '*' "${URL/https/http}/healthz" 2>&1 || true)" \
		'Empty reply|reset by peer'
}

test_a_reload_changes_the_certificate_and_drops_no_one()
{
	start_tls
	spawn hammer --port "$PORT" --path /services/t/who --login app:secret \
		--seconds 600 --tls --connections 1
	wait_for 10 counter_is .connections.open 1
	make_certificate "$WORK/server" second "$WORK/ca"
	tidegate reload
	expect_eq name "$(server_name)" second
	make_certificate "$WORK/server" third "$WORK/ca"
	kill -HUP "$GATEWAY"
	wait_for 10 server_is third

	echo rubbish > "$WORK/server.pem"
	expect_failure 1 'certificate: .*server.pem' tidegate reload
	expect_eq name "$(server_name)" third
	kill -0 $!
}

test_a_certificate_names_its_user()
{
	start_tls "client_ca = $WORK/ca.pem"
	make_certificate "$WORK/app" app "$WORK/ca"
	make_certificate "$WORK/stranger" stranger "$WORK/ca"
	make_certificate "$WORK/forged" app
	LOGIN='' call who '' --cert "$WORK/app.pem"
	expect_rows '[{"u":"app"}]'
	LOGIN=admin:secret call who '' --cert "$WORK/app.pem"
	expect_rows '[{"u":"admin"}]'
	LOGIN='' call who '' --cert "$WORK/stranger.pem"
	expect_reply 401 'user stranger does not exist'
	LOGIN='' call who
	expect_reply 401 'no credentials'
	expect_alert 'unknown ca' -cert "$WORK/forged.pem"
}

test_a_certificate_can_be_required_and_revoked()
{
	start_tls "client_ca = $WORK/ca.pem" 'require_client_certificate = yes'
	make_certificate "$WORK/app" app "$WORK/ca"
	expect_alert 'certificate required'
	LOGIN='' call who '' --cert "$WORK/app.pem"
	expect_reply 200

	coproc openssl s_client -connect "127.0.0.1:$PORT" -quiet -cert "$WORK/app.pem" 2> /dev/null
	defer stop $!
	CONN=${COPROC[0]}
	post who '' >&"${COPROC[1]}"
	read_reply
	expect_reply 200

	revocations ca app > "$WORK/crl.pem"
	echo "client_crl = $WORK/crl.pem" >> "$TIDEGATE_STATE.conf"
	tidegate reload
	exec {CONN}<&"${COPROC[0]}"
	post who '' >&"${COPROC[1]}"
	read_reply
	expect_reply 401 'no longer trusted'
	expect_alert 'certificate revoked' -cert "$WORK/app.pem"
}

test_an_intermediate_issuer_can_be_revoked()
{
	local chain=(-cert "$WORK/app.pem" -cert_chain "$WORK/middle.pem")

	start_tls "client_ca = $WORK/ca.pem"
	make_certificate "$WORK/middle" middle "$WORK/ca"
	make_certificate "$WORK/app" app "$WORK/middle"
	make_certificate "$WORK/forged" app
	{ revocations ca; revocations middle; cat "$WORK/forged.pem"; } > "$WORK/crl.pem"
	echo "client_crl = $WORK/crl.pem" >> "$TIDEGATE_STATE.conf"
	tidegate reload
	expect_match reply "$(printf 'GET /services HTTP/1.0\r\n\r\n' |
		openssl s_client -connect "127.0.0.1:$PORT" -quiet "${chain[@]}" \
			-sess_out "$WORK/session" 2> /dev/null)" '^HTTP/1.1 200'
	[[ ! -s $WORK/session ]] || fail 'the session could be resumed without its chain'
	expect_alert 'unknown ca' -cert "$WORK/forged.pem"

	{ revocations ca middle; revocations middle; } > "$WORK/crl.pem"
	tidegate reload
	expect_alert 'certificate revoked' "${chain[@]}"
}

run_cases 2
