// SPDX-License-Identifier: MIT
/* The url of a [database] section. No message quotes what may be a secret. */
#include <curl/mprintf.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/option.h"
#include "base/text_file.h"
#include "engines/trino/trino.h"

#define TG_TRINO_MAX_SECRET 65536
#define TG_TRINO_DEFAULT_USER "tidegate"

#define TG_AT(member) offsetof(struct tg_trino_config, member)

static const struct tg_option tg_trino_options[] = {
	{ "password_file", TG_OPTION_TEXT, TG_AT(password_file), "" },
	{ "token_file", TG_OPTION_TEXT, TG_AT(token_file), "" },
	{ "cert_file", TG_OPTION_TEXT, TG_AT(cert_file), "" },
	{ "time_zone", TG_OPTION_TEXT, TG_AT(time_zone), "" },
	{ "client_tags", TG_OPTION_TEXT, TG_AT(client_tags), "" },
	/* Trino holds a request for a second while it has nothing to say. */
	{ "timeout", TG_OPTION_TIME, TG_AT(timeout_ns), "30s",
	  .min = 2 * TG_NS_PER_S, .max = 3600 * TG_NS_PER_S },
	{ 0 },
};

bool tg_trino_fits_header(const char *text)
{
	const struct tg_str whole = tg_str(text);

	for (; *text; text++)
		if ((signed char)*text < ' ' || *text == '\x7f')
			return false;
	return tg_str_trim(whole).len == whole.len;
}

/* Takes over a text of libcurl's, which may be NULL. */
static char *tg_trino_adopt(char *text)
{
	char *copy = tg_str_dup(tg_str(text ? text : ""));

	curl_free(text);
	return copy;
}

static char *tg_url_part(CURLU *url, CURLUPart part, unsigned int flags)
{
	char *text = NULL;

	curl_url_get(url, part, &text, flags);
	return tg_trino_adopt(text);
}

static char *tg_url_decode(struct tg_str text)
{
	return tg_trino_adopt(text.len ?
				      curl_easy_unescape(NULL, text.data,
							 (int)text.len, NULL) :
				      NULL);
}

static char *tg_url_origin(CURLU *url)
{
	char *scheme = tg_url_part(url, CURLUPART_SCHEME, 0);
	char *host = tg_url_part(url, CURLUPART_HOST, 0);
	char *port = tg_url_part(url, CURLUPART_PORT, CURLU_DEFAULT_PORT);
	char *origin =
		tg_trino_adopt(curl_maprintf("%s://%s:%s", scheme, host, port));

	free(scheme);
	free(host);
	free(port);
	return origin;
}

bool tg_trino_is_at_origin(const struct tg_trino_config *config,
			   const char *url)
{
	CURLU *parts = curl_url();
	char *origin = NULL;
	bool same;

	if (parts &&
	    !curl_url_set(parts, CURLUPART_URL, url, CURLU_DISALLOW_USER))
		origin = tg_url_origin(parts);
	same = origin && strcasecmp(origin, config->origin) == 0;
	free(origin);
	curl_url_cleanup(parts);
	return same;
}

static void tg_trino_add_property(struct tg_trino_config *config,
				  struct tg_str name, const char *value)
{
	char *encoded = tg_trino_adopt(curl_easy_escape(NULL, value, 0));

	if (config->properties.len)
		tg_buf_add_char(&config->properties, ',');
	tg_buf_add(&config->properties, name);
	tg_buf_printf(&config->properties, "=%s", encoded);
	free(encoded);
}

static int tg_trino_read_option(struct tg_trino_config *config,
				struct tg_str pair, struct tg_error *error)
{
	const struct tg_option *option;
	struct tg_str key;
	char *name, *value;
	int err = 0;

	if (!memchr(pair.data, '=', pair.len))
		return tg_fail(error, -EINVAL,
			       "each option of the url must be NAME=VALUE");
	key = tg_str_cut(&pair, '=');
	name = tg_str_dup(key);
	value = tg_url_decode(pair);
	if (tg_str_skip(&key, TG_STR("session."))) {
		tg_trino_add_property(config, key, value);
	} else {
		option = tg_option_find(tg_trino_options, name, error);
		err = option ? tg_option_set(option, config, value, error) :
			       -EINVAL;
		if (err)
			tg_error_prefix(error, "the url's %s",
					option ? name : "options");
	}
	free(name);
	free(value);
	return err;
}

static int tg_trino_read_parts(struct tg_trino_config *config, CURLU *url,
			       struct tg_error *error)
{
	char *user = tg_url_part(url, CURLUPART_USER, 0);
	char *password = tg_url_part(url, CURLUPART_PASSWORD, 0);
	char *path = tg_url_part(url, CURLUPART_PATH, 0);
	char *options = tg_url_part(url, CURLUPART_QUERY, 0);
	struct tg_str rest = tg_str(path);
	int err = 0;

	config->origin = tg_url_origin(url);
	config->user = tg_url_decode(tg_str(user));
	config->password = tg_url_decode(tg_str(password));
	tg_str_skip(&rest, TG_STR("/"));
	config->catalog = tg_url_decode(tg_str_cut(&rest, '/'));
	config->schema = tg_url_decode(tg_str_cut(&rest, '/'));
	if (rest.len || (config->schema[0] && !config->catalog[0]))
		err = tg_fail(
			error, -EINVAL,
			"the url's path must be /CATALOG or /CATALOG/SCHEMA");

	for (rest = tg_str(options); !err && rest.len;)
		err = tg_trino_read_option(config, tg_str_cut(&rest, '&'),
					   error);
	free(user);
	free(password);
	free(path);
	free(options);
	return err;
}

/* A password that has / or ? in it would be read as the host and the path. */
static bool tg_url_is_plain(const char *text)
{
	if (strncasecmp(text, "http://", strlen("http://")) != 0 &&
	    strncasecmp(text, "https://", strlen("https://")) != 0)
		return false;
	text = strchr(text, ':') + strlen("://");
	return !strchr(text + strcspn(text, "/?"), '@') && !strchr(text, '#');
}

static int tg_trino_read_url(struct tg_trino_config *config, const char *text,
			     struct tg_error *error)
{
	CURLU *url = curl_url();
	int err;

	if (url && tg_url_is_plain(text) &&
	    !curl_url_set(url, CURLUPART_URL, text, 0))
		err = tg_trino_read_parts(config, url, error);
	else
		err = tg_fail(
			error, -EINVAL,
			"the url must be http[s]://[USER[:PASSWORD]@]HOST[:PORT][/CATALOG[/SCHEMA]], with %%40 for any other @, %%2F for /, %%3F for ? and %%23 for #");
	curl_url_cleanup(url);
	return err;
}

int tg_trino_read_secret(const struct tg_trino_config *config,
			 struct tg_buf *secret, struct tg_error *error)
{
	const char *path = config->token_file[0] ? config->token_file :
						   config->password_file;
	struct tg_str line;
	int err;

	if (!path[0]) {
		tg_buf_add(secret, tg_str(config->password));
		return 0;
	}
	err = tg_text_file_read(path, TG_ENCODING_UTF8, TG_TRINO_MAX_SECRET,
				secret, error);
	if (err)
		return err;
	line = tg_str_trim(tg_buf_str(secret));
	if (!line.len || memchr(line.data, '\n', line.len) ||
	    memchr(line.data, '\r', line.len))
		return tg_fail(error, -EINVAL, "%s must have one line", path);
	memmove(secret->data, line.data, line.len);
	secret->len = line.len;
	return 0;
}

static int tg_trino_check_login(struct tg_trino_config *config,
				const char *ca_file, struct tg_error *error)
{
	const int passwords = !!config->password[0] +
			      !!config->password_file[0];
	const int secrets = passwords + !!config->token_file[0];
	const bool logs_in = secrets || config->cert_file[0];

	if (secrets > 1)
		return tg_fail(
			error, -EINVAL,
			"give only one of a password, password_file and token_file");
	if (passwords && !config->user[0])
		return tg_fail(error, -EINVAL,
			       "a password needs a user: https://USER@HOST");
	if ((logs_in || ca_file[0]) &&
	    strncmp(config->origin, "https:", strlen("https:")) != 0)
		return tg_fail(
			error, -EINVAL,
			"a password, a token or a certificate needs an https url");
	if (!logs_in && !config->user[0]) {
		free(config->user);
		config->user = tg_str_dup(TG_STR(TG_TRINO_DEFAULT_USER));
	}
	return 0;
}

static int tg_trino_check_names(const struct tg_trino_config *config,
				struct tg_error *error)
{
	const char *const names[] = { config->user, config->catalog,
				      config->schema, config->time_zone,
				      config->client_tags };

	for (size_t i = 0; i < TG_ARRAY_SIZE(names); i++)
		if (!tg_trino_fits_header(names[i]))
			return tg_fail(
				error, -EINVAL,
				"the url's user, catalog, schema, time_zone and client_tags must be printable ASCII");
	return 0;
}

static int tg_trino_check_files(const struct tg_trino_config *config,
				const char *ca_file, struct tg_error *error)
{
	const char *const paths[] = { ca_file, config->cert_file };
	struct tg_buf secret = { 0 };
	int err;

	for (size_t i = 0; i < TG_ARRAY_SIZE(paths); i++)
		if (paths[i][0] && access(paths[i], R_OK))
			return tg_error_set_errno(error, "cannot read %s",
						  paths[i]);
	err = tg_trino_read_secret(config, &secret, error);
	tg_buf_free(&secret);
	return err;
}

int tg_trino_open(struct tg_source *source, struct tg_error *error)
{
	struct tg_trino_config *config;
	int err;

	if (source->path[0])
		return tg_fail(error, -EINVAL,
			       "the trino engine takes a url, not a path");
	config = tg_zalloc(sizeof(*config));
	source->state = config;
	tg_options_init(tg_trino_options, config);
	err = tg_trino_read_url(config, source->url, error);
	if (!err)
		err = tg_trino_check_login(config, source->ca_file, error);
	if (!err)
		err = tg_trino_check_names(config, error);
	if (!err)
		err = tg_trino_check_files(config, source->ca_file, error);
	if (err)
		tg_trino_close(source);
	return err;
}

void tg_trino_close(struct tg_source *source)
{
	struct tg_trino_config *config = source->state;

	tg_options_free(tg_trino_options, config);
	tg_buf_free(&config->properties);
	free(config->origin);
	free(config->user);
	free(config->password);
	free(config->catalog);
	free(config->schema);
	free(config);
}
