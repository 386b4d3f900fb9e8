// SPDX-License-Identifier: MIT
/* A session is an HTTP connection with its credentials; and the engine's table. */
#include <stdlib.h>

#include "engines/trino/trino.h"

/* Trino aims at far less, but a page has at least one row. */
#define TG_TRINO_MAX_PAGE ((size_t)128 * 1024 * 1024)

static int tg_trino_log_in(struct tg_trino_session *session,
			   struct tg_error *error)
{
	const struct tg_trino_config *config = session->config;
	CURL *curl = session->http.curl;
	struct tg_buf secret = { 0 };
	const int err = tg_trino_read_secret(config, &secret, error);

	if (!err && config->token_file[0]) {
		curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
		curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER,
				 tg_buf_cstr(&secret));
	} else if (!err && secret.len) {
		curl_easy_setopt(curl, CURLOPT_USERNAME, config->user);
		curl_easy_setopt(curl, CURLOPT_PASSWORD, tg_buf_cstr(&secret));
	}
	if (config->cert_file[0]) {
		curl_easy_setopt(curl, CURLOPT_SSLCERT, config->cert_file);
		/* Else OpenSSL would ask the terminal for an encrypted key's. */
		curl_easy_setopt(curl, CURLOPT_KEYPASSWD, "");
	}
	tg_buf_free(&secret);
	return err;
}

static int tg_trino_set_up(struct tg_trino_session *session,
			   const char *ca_file, struct tg_error *error)
{
	const uint64_t timeout_ns = session->config->timeout_ns;
	CURL *curl;

	session->multi = curl_multi_init();
	if (!session->multi || !tg_transfer_open(&session->http, ca_file))
		return tg_fail(error, -ENOMEM, "out of memory");
	session->http.max_reply = TG_TRINO_MAX_PAGE;
	curl = session->http.curl;
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, session->problem);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "tidegate/" TG_VERSION);
	curl_easy_setopt(curl, CURLOPT_HTTP_VERSION,
			 (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME,
			 (long)(timeout_ns / TG_NS_PER_S));
	return tg_trino_log_in(session, error);
}

static void tg_trino_disconnect(struct tg_session *base)
{
	struct tg_trino_session *session = tg_trino(base);

	curl_easy_cleanup(session->http.curl);
	curl_multi_cleanup(session->multi);
	tg_buf_free(&session->http.reply);
	tg_buf_free(&session->properties);
	free(session->catalog);
	free(session->schema);
	free(session);
}

static int tg_trino_connect(struct tg_source *source, enum tg_role role,
			    struct tg_run *run, struct tg_session **result)
{
	struct tg_trino_session *session = tg_zalloc(sizeof(*session));
	const struct tg_trino_config *config = source->state;
	int err;

	session->base.role = role;
	session->config = config;
	session->catalog = tg_str_dup(tg_str(config->catalog));
	session->schema = tg_str_dup(tg_str(config->schema));
	tg_buf_add(&session->properties, tg_buf_str(&config->properties));

	err = tg_trino_set_up(session, source->ca_file, &run->error);
	if (!err)
		err = tg_trino_knock(session, run);
	if (err)
		tg_trino_disconnect(&session->base);
	else
		*result = &session->base;
	return err;
}

const struct tg_engine tidegate_engine = {
	.name = "trino",
	.dialect = { .markers = TG_MARKER_PLAIN },
	.has_settings = true,
	.max_sessions = 16,
	.open = tg_trino_open,
	.close = tg_trino_close,
	.connect = tg_trino_connect,
	.prepare = tg_trino_prepare,
	.release = tg_trino_release,
	.disconnect = tg_trino_disconnect,
	.run = tg_trino_run,
	.script = tg_trino_script,
};
