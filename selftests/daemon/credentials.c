// SPDX-License-Identifier: GPL-2.0-only
/* The caches of credentials keep their size, however many callers come. */
#include <kselftest_harness.h>
#include <openssl/hmac.h>

#include "base/base64.h"
#include "daemon/auth/gate.h"

#define SECRET "0123456789abcdef0123456789abcdef"
#define CROWD 1000
#define TOKENS (TG_MAX_CREDENTIALS / CROWD * CROWD + 2 * CROWD)

static struct tg_loop loop;
static int admitted;

static void count_login(struct tg_login *login, int status,
			const struct tg_error *error)
{
	admitted += !status;
}

static void log_in(struct tg_gate *gate, struct tg_login *login, int serial)
{
	struct tg_buf claims = { 0 }, token = { 0 };
	unsigned char mac[32];

	tg_buf_printf(&claims, "{\"sub\":\"app\",\"exp\":9e9,\"jti\":%d}",
		      serial);
	tg_base64_encode(&token, TG_STR("{\"alg\":\"HS256\"}"));
	tg_buf_add_char(&token, '.');
	tg_base64_encode(&token, tg_buf_str(&claims));
	HMAC(EVP_sha256(), SECRET, strlen(SECRET), (unsigned char *)token.data,
	     token.len, mac, NULL);
	tg_buf_add_char(&token, '.');
	tg_base64_encode(&token, (struct tg_str){ (char *)mac, sizeof(mac) });

	login->done = count_login;
	tg_gate_login(gate, login, TG_PROOF_TOKEN, tg_buf_str(&token));
	tg_buf_free(&claims);
	tg_buf_free(&token);
}

static void await_verdicts(void)
{
	while (loop.holds > 1)
		uv_run(&loop.uv, UV_RUN_ONCE);
}

TEST(very_many_distinct_tokens)
{
	static char engine[] = "sqlite", none[] = "", secret[] = SECRET,
		    sub[] = "sub", path[] = "/dev/shm/tidegate.XXXXXX";
	const struct tg_database_config database = { engine, engine, path,
						     none };
	const struct tg_auth_config config = {
		3600 * TG_NS_PER_S, 0, none, none, none, secret, none, none, sub
	};
	static struct tg_login logins[CROWD];
	struct tg_verifier verifier;
	struct tg_catalog catalog;
	struct tg_jwt_trust trust;
	struct tg_error error;
	struct tg_gate gate;

	close(mkstemp(path));
	ASSERT_EQ(0, tg_catalog_open(&catalog, &database, &error));
	ASSERT_EQ(0, tg_user_add(&catalog, TG_STR("app"), (struct tg_str){ 0 },
				 false, &error));
	ASSERT_EQ(0, tg_jwt_trust_load(&trust, &config, &error));
	tg_verifier_init(&verifier, &config, &catalog, &trust, 2);
	ASSERT_EQ(0, tg_loop_init(&loop, 0, &error));
	ASSERT_EQ(0, tg_gate_init(&gate, &verifier, &loop, &error));

	for (int serial = 0; serial < TOKENS; serial++) {
		log_in(&gate, &logins[serial % CROWD], serial);
		if ((serial + 1) % CROWD == 0)
			await_verdicts();
	}
	EXPECT_EQ(TOKENS, admitted);
	EXPECT_EQ(TG_MAX_CREDENTIALS, gate.known.cost);
	EXPECT_EQ(TG_MAX_CREDENTIALS, verifier.right.cost);

	/* The latest is still known, and the first is checked again. */
	log_in(&gate, &logins[0], TOKENS - 1);
	EXPECT_EQ(TOKENS, gate.stats.misses);
	log_in(&gate, &logins[0], 0);
	await_verdicts();
	EXPECT_EQ(TOKENS + 1, gate.stats.misses);
	EXPECT_EQ(TOKENS + 2, admitted);

	tg_verifier_destroy(&verifier);
	tg_loop_destroy(&loop);
	tg_gate_destroy(&gate);
	tg_catalog_close(&catalog);
	unlink(path);
}

TEST_HARNESS_MAIN
