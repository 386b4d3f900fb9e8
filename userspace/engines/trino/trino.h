/* SPDX-License-Identifier: MIT */
/*
 * The trino engine speaks Trino's client protocol. A statement is a POST, and
 * each reply is a page, which may have rows and names the page that follows.
 * The coordinator keeps no session: every POST carries all of its context.
 *
 * The protocol has no place for parameters but SQL's own EXECUTE ... USING, so
 * they travel as literals, apart from the statement's text.
 */
#ifndef TG_TRINO_H
#define TG_TRINO_H

#include "base/json_reader.h"
#include "engines/http/http.h"
#include "engines/lexer.h"

/* What a session's buffers keep between calls. */
#define TG_TRINO_KEPT_BYTES 65536

#define TG_TRINO_DIALECT (&tidegate_engine.dialect)

/* What the url says. A text that it leaves out is empty. */
struct tg_trino_config {
	char *origin; /* SCHEME://HOST:PORT */
	char *user;
	char *password;
	char *catalog;
	char *schema;
	char *password_file;
	char *token_file;
	char *cert_file;
	char *time_zone;
	char *client_tags;
	uint64_t timeout_ns;
	struct tg_buf properties; /* as the header X-Trino-Session has them */
};

struct tg_trino_session {
	struct tg_session base;
	const struct tg_trino_config *config;
	CURLM *multi; /* holds the connection */
	struct tg_transfer http;
	char problem[CURL_ERROR_SIZE];

	/* The configuration's, until a script changes them. */
	char *catalog;
	char *schema;
	struct tg_buf properties;
};

static inline struct tg_trino_session *tg_trino(struct tg_session *base)
{
	return tg_container_of(base, struct tg_trino_session, base);
}

/* config.c */
int tg_trino_open(struct tg_source *source, struct tg_error *error);
void tg_trino_close(struct tg_source *source);

/* True if a header would carry text as it is. */
bool tg_trino_fits_header(const char *text);

/* Fills an empty buffer with the password or the token, if there is one. */
int tg_trino_read_secret(const struct tg_trino_config *config,
			 struct tg_buf *secret, struct tg_error *error);

bool tg_trino_is_at_origin(const struct tg_trino_config *config,
			   const char *url);

/* wire.c */
struct tg_trino_request {
	const char *url;
	struct tg_str sql; /* makes it a POST */
	struct curl_slist *headers;
	bool cancels;	      /* makes it a DELETE */
	uint64_t patience_ns; /* for how long a failure is tried again */
};

/* Leaves the reply in session->http. */
int tg_trino_send(struct tg_trino_session *session,
		  const struct tg_trino_request *request, struct tg_run *run);

/* query.c */
struct tg_trino_query {
	struct tg_str sql;    /* a parameter may put a NUL in it */
	const char *prepared; /* the text of TG_TRINO_PREPARED, or NULL */
	const char *user;     /* instead of the session's, or NULL */
	const char *schema;   /* likewise */
	struct tg_sink *sink; /* only begin() and row() are used */
	bool may_change;
	bool explains;	   /* it has rows even if it changes something */
	bool sets_context; /* USE or SET, which the session must remember */
};

#define TG_TRINO_PREPARED "tidegate"

/* Runs one statement to its end. Sets run->changes if Trino counts them. */
int tg_trino_query(struct tg_trino_session *session,
		   const struct tg_trino_query *query, struct tg_run *run);

/* Tries the address and the credentials, without waiting in Trino's queue. */
int tg_trino_knock(struct tg_trino_session *session, struct tg_run *run);

/* error.c. Takes a page's "error". -ESTALE may be a parameter's old type. */
int tg_trino_explain(const struct tg_json *failure, struct tg_error *error);

/* rows.c. All zeroes until a page has told the columns. */
struct tg_trino_shape {
	struct tg_field *fields;
	struct tg_trino_column *columns;
	struct tg_value *values;
	unsigned int count;
	struct tg_buf scratch;
};

/* From tg_zalloc(); empty unless the value, or the member, is a string. */
char *tg_trino_text(const struct tg_json *string);
char *tg_trino_text_of(const struct tg_json *object, const char *name);

/* json is neither an array nor an object. A string's text may be in scratch. */
struct tg_value tg_trino_value(const struct tg_json *json,
			       struct tg_buf *scratch);

void tg_trino_shape_read(struct tg_trino_shape *shape,
			 const struct tg_json *columns);
void tg_trino_shape_free(struct tg_trino_shape *shape);

/* Hands a page's "data" to sink. */
int tg_trino_pour(struct tg_trino_shape *shape, const struct tg_json *data,
		  struct tg_sink *sink, struct tg_error *error);

/* params.c. What a parameter's place expects; all zeroes if that is unknown. */
struct tg_trino_hint {
	const struct tg_trino_scalar *scalar;
	unsigned int dimensions; /* arrays around it */
};

/* Reads the type whose name, in SQL, starts text. */
struct tg_trino_hint tg_trino_hint_read(const char *text);
enum tg_sql_type tg_trino_hint_type(const struct tg_trino_hint *hint);

void tg_trino_quote(struct tg_buf *sql, struct tg_str text);

/* Appends value as a constant. Returns what is wrong with it, or NULL. */
const char *tg_trino_literal(struct tg_buf *sql,
			     const struct tg_trino_hint *hint,
			     const struct tg_value *value);

/* prepare.c */
struct tg_trino_statement {
	struct tg_statement base;
	char *sql;
	struct tg_trino_hint *hints; /* one for each marker */
};

static inline struct tg_trino_statement *
tg_trino_statement(struct tg_statement *base)
{
	return tg_container_of(base, struct tg_trino_statement, base);
}

bool tg_trino_is_call(const char *sql);
bool tg_trino_only_reads(const char *sql);
int tg_trino_prepare(struct tg_session *base, const char *sql,
		     struct tg_run *run, struct tg_statement **result);
void tg_trino_release(struct tg_session *session, struct tg_statement *base);

/* execute.c */
void tg_trino_run(struct tg_session *session, struct tg_run *const *runs,
		  unsigned int count);
int tg_trino_script(struct tg_session *session, const char *sql,
		    struct tg_run *run);

#endif /* TG_TRINO_H */
