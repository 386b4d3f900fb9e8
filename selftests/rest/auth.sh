#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Who gets in: passwords, grants, their caches, tokens and PAM.

# shellcheck source=selftests/rest/common.sh
source "$(dirname "$0")/common.sh"

start_who()
{
	start_gateway "$@"
	publish who 'SELECT CURRENT SQLID AS u'
}

# On many connections, so that every loop's cache has it.
call_often()
{
	local i

	for ((i = 0; i < 8; i++)); do
		call who
		expect_reply "$@"
	done
}

call_with()
{
	LOGIN='' call who '' -H "Authorization: Bearer $1"
}

test_a_refusal_does_not_tell_who_exists()
{
	local wrong

	start_who
	LOGIN=app:wrong call who
	expect_reply 401 'name or the password is wrong'
	wrong=$BODY
	LOGIN=nobody:wrong call who
	expect_eq 'reply for a stranger' "$BODY" "$wrong"
	tidegate user add outsider --external
	LOGIN=outsider: call who
	expect_eq 'reply for a user without a password' "$BODY" "$wrong"
	expect_eq 'passwords hashed' "$(counter .credential_cache.passwords_hashed)" 3
	LOGIN='' call who '' -H 'Authorization: Basic !!!'
	expect_reply 401 base64
	LOGIN='' call who '' -H 'Authorization: Digest x'
	expect_reply 401 'Basic or Bearer'
	call_with a.b.c
	expect_reply 401 'takes no bearer tokens'
}

test_changes_act_at_once()
{
	start_who
	call_often 200
	tidegate revoke t.who app
	call_often 403 'app has no grant to call t\.who'
	tidegate grant t.who app
	call_often 200
	expect_eq 'passwords hashed' "$(counter .credential_cache.passwords_hashed)" 1

	tidegate user passwd app <<< $'pässword: with a colon\r'
	call_often 401
	LOGIN='app:pässword: with a colon'
	call_often 200
	tidegate user delete app
	call_often 401
	tidegate user add app <<< 'pässword: with a colon'
	call_often 403
}

test_a_crowd_with_one_password_is_hashed_once()
{
	start_who
	hammer --port "$PORT" --path /services/t/who --login app:secret --seconds 1 \
		--connections 400 > /dev/null
	expect_eq 'passwords hashed' "$(counter .credential_cache.passwords_hashed)" 1
}

test_the_credential_cache_expires()
{
	start_who '[auth]' 'credential_cache = 500ms'
	call who
	sleep 0.6
	call who
	expect_reply 200
	expect_eq 'passwords hashed' "$(counter .credential_cache.passwords_hashed)" 2
}

# Not timed: the known caller is answered while the strangers still wait.
test_wrong_passwords_do_not_hold_up_known_callers()
{
	local sent=0 i

	start_who '[auth]' 'credential_cache = 200ms'
	call who
	until (($(counter .requests.server_errors))); do
		for ((i = 0; i < 100; i++, sent++)); do
			connect
			printf 'GET /services HTTP/1.1\r\nHost: here\r\nAuthorization: Basic %s\r\n\r\n' \
				"YXBwOndy$((1000 + sent))" >&"$CONN"
		done
	done
	sleep 0.2
	tidegate service create t.other --sql 'SELECT 1'
	call who
	expect_reply 200
	expect_between 'strangers who still wait' "$(counter '.connections | .open - .inactive')" 50 1000
	kill_gateway
}

test_tokens()
{
	local secret=0123456789abcdef0123456789abcdef good claims fault key

	openssl genpkey -quiet -algorithm RSA -out "$WORK/RS256"
	openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$WORK/ES256"
	openssl genpkey -algorithm ED25519 -out "$WORK/EdDSA"
	openssl genpkey -algorithm ED25519 -out "$WORK/untrusted"
	for key in RS256 ES256 EdDSA; do
		openssl pkey -in "$WORK/$key" -pubout
	done > "$WORK/keys"
	start_who '[auth]' "jwt_keys = $WORK/keys" "jwt_secret = $secret" \
		'jwt_issuer = https://issuer.example' 'jwt_audience = gate'

	good='{"sub":"app","iss":"https:\/\/issuer.example","aud":["x","gate"],"exp":9999999999}'
	for key in RS256 ES256 EdDSA; do
		call_with "$(token $key "$WORK/$key" "$good")"
		expect_rows '[{"u":"app"}]'
	done
	call_with "$(token HS256 $secret "$good")"
	expect_rows '[{"u":"app"}]'

	call_with "$(token none '' "$good")"
	expect_reply 401 algorithm
	call_with "$(token EdDSA "$WORK/untrusted" "$good")"
	expect_reply 401 'not signed by a trusted key'
	call_with "$(token HS256 "$(< "$WORK/keys")" "$good")"
	expect_reply 401 'not signed by a trusted key'
	call_with nonsense
	expect_reply 401 'not a JSON Web Token'
	while read -r claims fault; do
		call_with "$(token HS256 $secret "$(jq -c "$claims" <<< "$good")")"
		expect_reply 401 "$fault"
	done <<-'END'
	.exp=1 has expired
	del(.exp) has no expiry
	.nbf=9999999990 not valid yet
	.iss="other" another issuer
	.aud="other" another audience
	del(.aud) another audience
	del(.sub) names no user
	.sub="nobody" user nobody does not exist
	END
	# The last of two claims counts, however its name is written.
	call_with "$(token HS256 $secret "{\"sub\":\"admin\",${good#\{}")"
	expect_rows '[{"u":"app"}]'
	call_with "$(token HS256 $secret "{\"\\u006ebf\":9999999990,${good#\{}")"
	expect_reply 401 'not valid yet'

	openssl pkey -in "$WORK/untrusted" -pubout > "$WORK/keys"
	tidegate reload
	call_with "$(token EdDSA "$WORK/EdDSA" "$good")"
	expect_reply 401
	call_with "$(token EdDSA "$WORK/untrusted" "$good")"
	expect_reply 200
}

test_a_cached_token_expires_on_time()
{
	local secret=0123456789abcdef0123456789abcdef bearer expiry

	start_who '[daemon]' 'threads = 1' '[auth]' "jwt_secret = $secret"
	expiry=$((EPOCHSECONDS + 4))
	bearer=$(token HS256 $secret "{\"sub\":\"app\",\"exp\":$expiry}")
	call_with "$bearer"
	expect_reply 200
	while ((EPOCHSECONDS < expiry)); do
		sleep 0.1
	done
	sleep 0.05
	call_with "$bearer"
	expect_reply 401 'has expired'
}

# start_pam [LINE]...: the password of each external user is "outside".
start_pam()
{
	mkdir "$WORK/pam"
	cat > "$WORK/pam/check" <<-'END'
	#!/bin/sh
	[ "$(tr -d '\0')" = outside ]
	END
	chmod +x "$WORK/pam/check"
	cat > "$WORK/pam/gate" <<-END
	auth required pam_exec.so expose_authtok quiet $WORK/pam/check
	account required pam_succeed_if.so quiet user != locked
	END
	start_who '[auth]' 'pam_service = gate' "pam_folder = $WORK/pam" "$@"
	tidegate user add outsider --external --admin
}

test_pam_vouches_for_external_users()
{
	start_pam
	tidegate user add locked --external --admin

	LOGIN=outsider:outside call who
	expect_rows '[{"u":"outsider"}]'
	for LOGIN in outsider:wrong locked:outside stranger:outside app:outside; do
		call who
		expect_reply 401
	done
}

test_a_pam_that_cannot_tell_is_no_wrong_password()
{
	start_pam 'credential_cache = 1ms'
	LOGIN=outsider:outside
	call_often 200
	cp "$WORK/pam/gate" "$WORK/gate"
	echo 'auth required pam_debug.so auth=authinfo_unavail' > "$WORK/pam/gate"
	call_often 503 'cannot be checked just now'
	LOGIN=outsider:guess call who
	expect_reply 401
	cp "$WORK/gate" "$WORK/pam/gate"
	call_often 200
}

test_a_pam_that_hangs_holds_up_no_local_user()
{
	start_pam 'credential_cache = 1ms'
	call who
	LOGIN=outsider:outside call who
	mkfifo "$WORK/stuck"
	echo "cat $WORK/stuck" >> "$WORK/pam/check"
	exec {STUCK}<> "$WORK/stuck"
	connect
	printf 'GET /services HTTP/1.0\r\nAuthorization: Basic %s\r\n\r\n' \
		"$(printf outsider:outside | base64)" >&"$CONN"
	wait_for 10 counter_is .credential_cache.misses 3
	call_often 200
	exec {STUCK}>&-
	read_reply
	expect_reply 200
}

test_a_reload_shortens_the_life_of_old_verdicts()
{
	start_pam 'credential_cache = 60m'
	LOGIN=outsider:outside
	call_often 200
	echo false >> "$WORK/pam/check"
	call_often 200
	sed -i 's/60m/1ms/' "$TIDEGATE_STATE.conf"
	tidegate reload
	call who
	expect_reply 401
}

test_another_claim_can_name_the_user()
{
	local secret=0123456789abcdef0123456789abcdef

	start_who '[auth]' "jwt_secret = $secret" 'jwt_user_claim = email'
	call_with "$(token HS256 $secret '{"sub":"admin","email":"app","exp":9999999999}')"
	expect_rows '[{"u":"app"}]'
}

test_the_authorization_cache_is_bounded()
{
	local i

	start_gateway '[daemon]' 'threads = 1' '[auth]' 'authorization_cache = 300'
	for i in {1..8}; do
		publish "s$i" "SELECT $i AS n"
	done
	for i in {1..8} 8 1; do
		call "s$i"
		expect_rows "[{\"n\":$i}]"
	done
	expect_eq misses "$(counter .authorization_cache.misses)" 9
	expect_between bytes "$(counter .authorization_cache.bytes)" 1 300
}

run_cases 2
