// SPDX-License-Identifier: MIT
/* PostgreSQL connections: the URL, the settings, and the engine's table. */
#include <stdlib.h>

#include "base/log.h"
#include "engines/errand.h"
#include "engines/postgres/postgres.h"

#define TG_PG_OLDEST_SERVER 140000

/* Given at the start, these are also what RESET ALL returns to. */
#define TG_PG_SETTINGS                                 \
	"-c extra_float_digits=3 -c bytea_output=hex " \
	"-c client_min_messages=warning "              \
	"-c standard_conforming_strings=on -c tidegate.user="

static const char *const tg_pg_role_settings[] = {
	[TG_ROLE_WORKER] = "",
	[TG_ROLE_QUICK] =
		"-c default_transaction_read_only=on -c statement_timeout=50",
	[TG_ROLE_WRITER] = "",
	/* A gateway that stalls must not keep the catalog from the others. */
	[TG_ROLE_PLAIN] = "-c default_transaction_isolation=read\\ committed "
			  "-c idle_in_transaction_session_timeout=5s",
};

/* Only libpq's blocking call gives each host of a list its own time limit. */
struct tg_pg_dial {
	struct tg_errand errand;
	char *url;
	const char *wanted_host;
	struct tg_buf options;
	PGconn *conn;
};

static void tg_pg_dial_work(struct tg_errand *errand)
{
	struct tg_pg_dial *dial = tg_container_of(errand, struct tg_pg_dial,
						  errand);
	/* The URL overrides what stands before it. */
	const char *const pairs[][2] = {
		{ "fallback_application_name", "tidegate" },
		{ "connect_timeout", "5" },
		{ "keepalives_idle", "10" },
		{ "keepalives_interval", "5" },
		{ "tcp_user_timeout", "30000" },
		{ "target_session_attrs", dial->wanted_host },
		{ "dbname", dial->url },
		{ "client_encoding", "UTF8" },
		{ "options", tg_buf_cstr(&dial->options) },
	};
	const char *keys[TG_ARRAY_SIZE(pairs) + 1] = { 0 };
	const char *values[TG_ARRAY_SIZE(pairs) + 1] = { 0 };

	for (size_t i = 0; i < TG_ARRAY_SIZE(pairs); i++) {
		keys[i] = pairs[i][0];
		values[i] = pairs[i][1];
	}
	if (!dial->options.failed)
		dial->conn = PQconnectdbParams(keys, values, true);
}

static void tg_pg_dial_free(struct tg_errand *errand)
{
	struct tg_pg_dial *dial = tg_container_of(errand, struct tg_pg_dial,
						  errand);

	PQfinish(dial->conn);
	tg_buf_free(&dial->options);
	free(dial->url);
	free(dial);
}

static int tg_pg_dial(struct tg_pg_session *session, const char *url,
		      const char *dates, struct tg_run *run)
{
	struct tg_pg_dial *dial = tg_zalloc(sizeof(*dial));
	int err;

	dial->errand.work = tg_pg_dial_work;
	dial->errand.discard = tg_pg_dial_free;
	dial->url = tg_str_dup(tg_str(url));
	/* A standby would keep a revoke from the catalog's readers. */
	if (session->base.role == TG_ROLE_PLAIN)
		dial->wanted_host = "read-write";
	tg_buf_printf(&dial->options, "%s " TG_PG_SETTINGS " %s %s",
		      session->source->options,
		      tg_pg_role_settings[session->base.role], dates);
	err = tg_errand_start(&dial->errand, &run->error);
	if (err)
		return err;
	err = tg_errand_wait(&dial->errand, run);
	if (!err) {
		session->conn = dial->conn;
		dial->conn = NULL;
	}
	tg_errand_leave(&dial->errand);
	return err;
}

/*
 * The option that makes the server write ISO dates, or NULL if it does. Given
 * blindly, it would also override whether 01/02/2024 is read as in January.
 */
static const char *tg_pg_date_option(const PGconn *conn)
{
	const char *style = PQparameterStatus(conn, "DateStyle");

	if (!style || strncmp(style, "ISO", 3) == 0)
		return NULL;
	if (strstr(style, "DMY"))
		return "-c DateStyle=ISO,DMY";
	return strstr(style, "YMD") ? "-c DateStyle=ISO,YMD" :
				      "-c DateStyle=ISO,MDY";
}

static void tg_pg_check_role(const struct tg_pg_session *session,
			     const char *name)
{
	const char *superuser = PQparameterStatus(session->conn,
						  "is_superuser");

	if (session->base.role != TG_ROLE_PLAIN && superuser &&
	    strcmp(superuser, "on") == 0 &&
	    TG_ATOMIC_ADD(session->source->superuser_sessions, 1) == 1)
		tg_log("database %s: the role %s is a superuser, so a service can read the server's files and run programs there",
		       name, PQuser(session->conn));
}

/* A commit whose wait for a standby is cancelled still reports success. */
static void tg_pg_take_notice(void *context, const PGresult *notice)
{
	const char *origin = PQresultErrorField(notice,
						PG_DIAG_SOURCE_FUNCTION);
	struct tg_pg_session *session = context;

	if (origin && strcmp(origin, "SyncRepWaitForLSN") == 0)
		session->unreplicated = true;
}

static int tg_pg_configure(struct tg_pg_session *session, struct tg_run *run)
{
	PGconn *conn = session->conn;

	if (PQstatus(conn) != CONNECTION_OK || PQsetnonblocking(conn, true) ||
	    !PQenterPipelineMode(conn)) {
		tg_pg_last_words(conn, &run->error);
		return -EAGAIN;
	}
	if (PQserverVersion(conn) < TG_PG_OLDEST_SERVER)
		return tg_fail(
			&run->error, -EAGAIN,
			"the server is PostgreSQL %d; 14 is the oldest that will do",
			PQserverVersion(conn) / 10000);
	PQsetNoticeReceiver(conn, tg_pg_take_notice, session);

	tg_pg_start(session, run);
	tg_pg_prepare_verbs(session);
	return session->err;
}

static void tg_pg_disconnect(struct tg_session *base)
{
	struct tg_pg_session *session = tg_pg(base);

	PQfinish(session->conn);
	tg_buf_free(&session->retired);
	tg_buf_free(&session->text);
	free(session);
}

static int tg_pg_connect(struct tg_source *source, enum tg_role role,
			 struct tg_run *run, struct tg_session **result)
{
	struct tg_pg_session *session = tg_zalloc(sizeof(*session));
	const char *dates;
	int err;

	session->base.role = role;
	session->source = source->state;
	err = tg_pg_dial(session, source->url, "", run);
	dates = tg_pg_date_option(session->conn);
	if (dates) {
		PQfinish(session->conn);
		session->conn = NULL;
		err = tg_pg_dial(session, source->url, dates, run);
	}
	if (!err)
		err = tg_pg_configure(session, run);
	if (!err) {
		tg_pg_check_role(session, source->name);
		*result = &session->base;
		return 0;
	}

	/* The workers may still have their connections. */
	if (role == TG_ROLE_QUICK && err != -ECANCELED) {
		tg_pg_bar_raise(&session->source->no_pipeline);
		err = -EXDEV;
	}
	tg_pg_disconnect(&session->base);
	return err;
}

static const char *tg_pg_option(const PQconninfoOption *option, const char *key)
{
	while (strcmp(option->keyword, key) != 0)
		option++;
	return option->val ? option->val : "";
}

/* Else libpq would take part of the password for these, and quote it later. */
static bool tg_pg_is_misread(const PQconninfoOption *options, const char *url)
{
	const char *host = tg_pg_option(options, "host");
	const char *port = tg_pg_option(options, "port");
	const char *at = strchr(url, '@');

	return (host[0] && strchr(host + 1, '@')) ||
	       port[strspn(port, "0123456789, ")] ||
	       (at && strstr(url, "://") &&
		strchr(tg_pg_option(options, "dbname"), '@'));
}

static int tg_pg_read_url(const char *url, PQconninfoOption **options,
			  struct tg_error *error)
{
	char *message = NULL;
	int err = 0;

	if (!strchr(url, '=') && strncmp(url, "postgres://", 11) != 0 &&
	    strncmp(url, "postgresql://", 13) != 0)
		return tg_fail(
			error, -EINVAL,
			"the url must be like postgresql://USER@HOST/DATABASE");
	*options = PQconninfoParse(url, &message);
	/* What libpq quotes may hold the password. */
	if (!*options)
		err = tg_fail(error, -EINVAL, "cannot read the url: %.*s",
			      message ? (int)strcspn(message, ":\"\n") : 0,
			      message ? message : "");
	else if (tg_pg_is_misread(*options, url))
		err = tg_fail(
			error, -EINVAL,
			"the url has a bad host or port; in a password, write @ as %%40 and / as %%2F");
	PQfreemem(message);
	return err;
}

static int tg_pg_open(struct tg_source *source, struct tg_error *error)
{
	PQconninfoOption *options = NULL;
	struct tg_pg_source *state;
	int err;

	if (source->path[0])
		return tg_fail(error, -EINVAL,
			       "the postgres engine takes a url, not a path");
	err = tg_pg_read_url(source->url, &options, error);
	if (!err) {
		state = tg_zalloc(sizeof(*state));
		state->options =
			tg_str_dup(tg_str(tg_pg_option(options, "options")));
		source->state = state;
	}
	PQconninfoFree(options);
	return err;
}

static void tg_pg_close(struct tg_source *source)
{
	struct tg_pg_source *state = source->state;

	free(state->options);
	free(state);
}

static void tg_pg_run(struct tg_session *base, struct tg_run *const *runs,
		      unsigned int count)
{
	struct tg_pg_session *session = tg_pg(base);

	if (base->role == TG_ROLE_QUICK)
		tg_pg_pipeline(session, runs, count);
	else
		for (unsigned int i = 0; i < count; i++)
			runs[i]->status =
				base->role == TG_ROLE_PLAIN ?
					tg_pg_run_plain(session, runs[i]) :
					tg_pg_transact(session, runs[i]);
	tg_buf_reset(&session->text, TG_PG_KEPT_BYTES);
}

const struct tg_engine tidegate_engine = {
	.name = "postgres",
	.dialect = { .markers = TG_MARKER_DOLLAR, .dollar_quotes = true },
	.has_settings = true,
	.quick_sessions = 2,
	/* Generous, since the server itself says which reads were short. */
	.quick_ns = 250 * TG_NS_PER_MS,
	.max_sessions = 16,
	.open = tg_pg_open,
	.close = tg_pg_close,
	.connect = tg_pg_connect,
	.prepare = tg_pg_prepare,
	.release = tg_pg_release,
	.disconnect = tg_pg_disconnect,
	.run = tg_pg_run,
	.script = tg_pg_script,
	.copy = tg_pg_copy,
	.copy_end = tg_pg_copy_end,
};
