// SPDX-License-Identifier: GPL-2.0-only
/*
 * Three parts: a header, claims and a signature. As they are, they are refused.
 * With the right signature, they pass only if jansson finds them in order.
 */
#include <openssl/hmac.h>

#include "base/base64.h"
#include "daemon/auth/jwt.h"
#include "fuzz/lib/fuzz.h"
#include "lib/judge.h"

#define SECRET "0123456789abcdef0123456789abcdef"
#define NOW_S 1000

static const struct tg_jwt_trust *get_trust(void)
{
	static const struct tg_auth_config config = {
		.jwt_keys = (char *)"",
		.jwt_secret = (char *)SECRET,
		.jwt_issuer = (char *)"us",
		.jwt_audience = (char *)"here",
		.jwt_user_claim = (char *)"sub",
	};
	static struct tg_jwt_trust trust;
	struct tg_error error;

	if (trust.key_count)
		return &trust;
	require(!tg_jwt_trust_load(&trust, &config, &error));
	trust.keys[trust.key_count++] = EVP_PKEY_Q_keygen(NULL, NULL, "EC",
							  "P-256");
	trust.keys[trust.key_count++] = EVP_PKEY_Q_keygen(NULL, NULL,
							  "ED25519");
	return &trust;
}

static bool is_text(const json_t *value, struct tg_str text)
{
	return json_is_string(value) &&
	       tg_str_equal(text, (struct tg_str){ json_string_value(value),
						   json_string_length(value) });
}

static bool is_for_us(const json_t *audience)
{
	for (size_t i = 0; i < json_array_size(audience); i++)
		if (is_text(json_array_get(audience, i), TG_STR("here")))
			return true;
	return is_text(audience, TG_STR("here"));
}

static void require_order(const json_t *header, const json_t *claims,
			  struct tg_str user, double expires_s)
{
	const json_t *start = json_object_get(claims, "nbf");

	require(is_text(json_object_get(header, "alg"), TG_STR("HS256")));
	require(!json_object_get(header, "crit"));
	require(is_text(json_object_get(claims, "sub"), user));
	require(is_text(json_object_get(claims, "iss"), TG_STR("us")));
	require(is_for_us(json_object_get(claims, "aud")));
	require(json_real_value(json_object_get(claims, "exp")) == expires_s);
	require(expires_s > NOW_S);
	require(!start ||
		(json_is_real(start) && json_real_value(start) <= NOW_S + 30));
}

static bool passes(struct tg_str token, struct tg_buf *user, double *expires_s)
{
	const struct tg_str copy = fuzz_copy(token);
	struct tg_error error;
	const int err = tg_jwt_verify(get_trust(), copy, NOW_S, user, expires_s,
				      &error);

	fuzz_free(copy);
	return !err;
}

void fuzz(struct tg_str input)
{
	struct tg_str signature = input;
	const struct tg_str header = fuzz_part(&signature);
	const struct tg_str claims = fuzz_part(&signature);
	struct tg_buf token = { 0 }, user = { 0 };
	unsigned char mac[32];
	double expires_s;
	size_t signed_len;

	require(!passes(input, &user, &expires_s));
	tg_base64_encode(&token, header);
	tg_buf_add_char(&token, '.');
	tg_base64_encode(&token, claims);
	HMAC(EVP_sha256(), SECRET, strlen(SECRET), (unsigned char *)token.data,
	     token.len, mac, NULL);
	tg_buf_add_char(&token, '.');
	signed_len = token.len;
	tg_base64_encode(&token, signature);
	require(!passes(tg_buf_str(&token), &user, &expires_s));

	token.len = signed_len;
	tg_base64_encode(&token, (struct tg_str){ (char *)mac, sizeof(mac) });
	if (passes(tg_buf_str(&token), &user, &expires_s)) {
		json_t *first = judge(header, NULL);
		json_t *second = judge(claims, NULL);

		if (first && second)
			require_order(first, second, tg_buf_str(&user),
				      expires_s);
		json_decref(first);
		json_decref(second);
	}
	tg_buf_free(&token);
	tg_buf_free(&user);
}
