// SPDX-License-Identifier: MIT
/* A statement's life: its POST, its pages one at a time, and its cancel. */
#include <stdlib.h>

#include "engines/trino/trino.h"

/* A page's statistics nest two levels for each stage of the plan. */
#define TG_TRINO_PAGE_DEPTH 1024
#define TG_TRINO_CANCEL_NS (3 * TG_NS_PER_S)
#define TG_TRINO_KNOCK_NS TG_NS_PER_S

/* The members of a reply that matter; one that it lacks is null. */
struct tg_trino_page {
	struct tg_json id, next, columns, data, error, update_type,
		update_count;
};

#define TG_AT(member) offsetof(struct tg_trino_page, member)

static const struct tg_trino_page_key {
	const char *name;
	enum tg_json_type type;
	size_t offset;
} tg_trino_page_keys[] = {
	{ "id", TG_JSON_STRING, TG_AT(id) },
	{ "nextUri", TG_JSON_STRING, TG_AT(next) },
	{ "columns", TG_JSON_ARRAY, TG_AT(columns) },
	{ "data", TG_JSON_ARRAY, TG_AT(data) },
	{ "error", TG_JSON_OBJECT, TG_AT(error) },
	{ "updateType", TG_JSON_STRING, TG_AT(update_type) },
	{ "updateCount", TG_JSON_NUMBER, TG_AT(update_count) },
};

struct tg_trino_cursor {
	struct tg_trino_session *session;
	const struct tg_trino_query *query;
	struct tg_run *run;
	struct tg_trino_page page;
	struct tg_trino_shape shape;
	char *next; /* the URL of the next page; NULL once Trino is done */
};

/* Does nothing for an empty value. */
static void tg_trino_add_header(struct tg_buf *lines, const char *name,
				const char *value)
{
	if (!value[0])
		return;
	tg_buf_printf(lines, "%s: %s", name, value);
	tg_buf_add_char(lines, '\0');
}

static void tg_trino_add_prepared(struct tg_buf *lines, const char *sql)
{
	char *encoded = curl_easy_escape(NULL, sql, 0);

	if (encoded)
		tg_buf_printf(lines, "X-Trino-Prepared-Statement: %s=%s%c",
			      TG_TRINO_PREPARED, encoded, '\0');
	else
		lines->failed = true;
	curl_free(encoded);
}

/* Returns NULL if memory runs out, since no header may go missing. */
static struct curl_slist *tg_trino_headers(const struct tg_trino_cursor *cursor)
{
	struct tg_trino_session *session = cursor->session;
	const struct tg_trino_config *config = session->config;
	const struct tg_trino_query *query = cursor->query;
	struct curl_slist *list = curl_slist_append(NULL, "Expect:");
	struct tg_buf lines = { .failed = !list || session->properties.failed };

	tg_trino_add_header(&lines, "Content-Type",
			    "text/plain; charset=utf-8");
	tg_trino_add_header(&lines, "X-Trino-Source", "tidegate");
	/* Without this, times are rounded to the millisecond. */
	tg_trino_add_header(&lines, "X-Trino-Client-Capabilities",
			    "PARAMETRIC_DATETIME");
	tg_trino_add_header(&lines, "X-Trino-User",
			    query->user ? query->user : config->user);
	tg_trino_add_header(&lines, "X-Trino-Catalog", session->catalog);
	tg_trino_add_header(&lines, "X-Trino-Schema",
			    query->schema ? query->schema : session->schema);
	tg_trino_add_header(&lines, "X-Trino-Time-Zone", config->time_zone);
	tg_trino_add_header(&lines, "X-Trino-Client-Tags", config->client_tags);
	tg_trino_add_header(&lines, "X-Trino-Session",
			    tg_buf_cstr(&session->properties));
	if (query->prepared)
		tg_trino_add_prepared(&lines, query->prepared);

	for (size_t at = 0; !lines.failed && at < lines.len;
	     at += strlen(lines.data + at) + 1)
		lines.failed = !curl_slist_append(list, lines.data + at);
	if (lines.failed) {
		curl_slist_free_all(list);
		list = NULL;
	}
	tg_buf_free(&lines);
	return list;
}

/* One pass, since each pass reads all the rows. */
static bool tg_trino_page_read(struct tg_trino_page *page, struct tg_str text)
{
	struct tg_json document, key, value;
	struct tg_json_iter members;
	struct tg_error ignored;

	*page = (struct tg_trino_page){ 0 };
	if (tg_json_parse_deep(text, TG_TRINO_PAGE_DEPTH, &document,
			       &ignored) ||
	    document.type != TG_JSON_OBJECT)
		return false;
	members = tg_json_members(&document);
	while (tg_json_next(&members, &key, &value)) {
		for (size_t i = 0; i < TG_ARRAY_SIZE(tg_trino_page_keys); i++) {
			const struct tg_trino_page_key *known =
				&tg_trino_page_keys[i];

			if (!tg_str_equal(key.text, tg_str(known->name)))
				continue;
			if (value.type && value.type != known->type)
				return false;
			*(struct tg_json *)((char *)page + known->offset) =
				value;
		}
	}
	return page->id.type == TG_JSON_STRING;
}

/* Moves to the page that request gives. The credentials stay at one origin. */
static int tg_trino_turn(struct tg_trino_cursor *cursor,
			 const struct tg_trino_request *request)
{
	struct tg_trino_session *session = cursor->session;
	struct tg_error *error = &cursor->run->error;
	const int err = tg_trino_send(session, request, cursor->run);
	char *next = NULL;

	if (err)
		return err;
	if (!tg_trino_page_read(&cursor->page,
				tg_buf_str(&session->http.reply)))
		return tg_fail(error, -EAGAIN,
			       "the reply is not in Trino's client protocol");
	if (cursor->page.next.type) {
		next = tg_trino_text(&cursor->page.next);
		if (!tg_trino_is_at_origin(session->config, next)) {
			free(next);
			return tg_fail(
				error, -EAGAIN,
				"Trino's next page is not at %s; a proxy must send X-Forwarded headers, and Trino needs http-server.process-forwarded",
				session->config->origin);
		}
	}
	free(cursor->next);
	cursor->next = next;
	return 0;
}

static int tg_trino_post(struct tg_trino_cursor *cursor, uint64_t patience_ns)
{
	struct tg_trino_request request = { .sql = cursor->query->sql,
					    .patience_ns = patience_ns };
	struct tg_run *run = cursor->run;
	struct tg_buf url = { 0 };
	int err;

	tg_buf_printf(&url, "%s/v1/statement", cursor->session->config->origin);
	request.url = tg_buf_cstr(&url);
	request.headers = tg_trino_headers(cursor);
	if (request.headers && !url.failed)
		err = tg_trino_turn(cursor, &request);
	else
		err = tg_sql_fail(&run->error, "57011", "out of memory");
	curl_slist_free_all(request.headers);
	tg_buf_free(&url);
	return err;
}

/* If Trino does not hear of it, it gives the query up for want of a reader. */
static void tg_trino_cancel(const struct tg_trino_cursor *cursor)
{
	/* A coordinator that is lost has had its share of patience. */
	const uint64_t patience_ns = cursor->session->base.broken ?
					     0 :
					     TG_TRINO_CANCEL_NS;
	const struct tg_trino_request request = { .url = cursor->next,
						  .cancels = true,
						  .patience_ns = patience_ns };
	struct tg_run aside = { .deadline_ns = tg_now_ns() +
					       TG_TRINO_CANCEL_NS };

	tg_trino_send(cursor->session, &request, &aside);
}

static void tg_trino_cursor_close(struct tg_trino_cursor *cursor)
{
	if (cursor->next)
		tg_trino_cancel(cursor);
	free(cursor->next);
	tg_trino_shape_free(&cursor->shape);
	tg_buf_reset(&cursor->session->http.reply, TG_TRINO_KEPT_BYTES);
}

static const char *tg_trino_header(const struct tg_trino_session *session,
				   const char *name, size_t index)
{
	struct curl_header *header;

	return curl_easy_header(session->http.curl, name, index, CURLH_HEADER,
				-1, &header) ?
		       NULL :
		       header->value;
}

static void tg_trino_replace(char **text, const char *value)
{
	if (!value)
		return;
	free(*text);
	*text = tg_str_dup(tg_str(value));
}

/* Of two values for one property, Trino takes the later. */
static void tg_trino_remember(struct tg_trino_session *session)
{
	const char *property;

	tg_trino_replace(&session->catalog,
			 tg_trino_header(session, "X-Trino-Set-Catalog", 0));
	tg_trino_replace(&session->schema,
			 tg_trino_header(session, "X-Trino-Set-Schema", 0));
	for (size_t i = 0;
	     (property = tg_trino_header(session, "X-Trino-Set-Session", i));
	     i++)
		tg_buf_printf(&session->properties, "%s%s",
			      session->properties.len ? "," : "", property);
}

static int tg_trino_take_page(struct tg_trino_cursor *cursor)
{
	const struct tg_trino_page *page = &cursor->page;
	struct tg_trino_shape *shape = &cursor->shape;
	struct tg_sink *sink = cursor->query->sink;
	struct tg_run *run = cursor->run;
	int err = 0;

	if (page->error.type)
		return tg_trino_explain(&page->error, &run->error);
	if (cursor->query->sets_context)
		tg_trino_remember(cursor->session);
	if (page->update_count.type)
		run->changes = strtoll(page->update_count.text.data, NULL, 10);
	/* A change has one row, which only repeats its count. */
	if (page->update_type.type && !cursor->query->explains)
		return 0;

	if (!shape->count && page->columns.type) {
		tg_trino_shape_read(shape, &page->columns);
		if (shape->count)
			err = sink->begin(sink, shape->fields, shape->count,
					  &run->error);
	}
	if (!err && page->data.type)
		err = tg_trino_pour(shape, &page->data, sink, &run->error);
	return err;
}

/* A connector commits before the last page, so even a cancel may be too late. */
static int tg_trino_doubt(struct tg_run *run, int err)
{
	if (err == -ECANCELED)
		tg_error_set(&run->error,
			     "it was cancelled, or passed its time limit");
	return tg_fail_in_doubt(&run->error);
}

static int tg_trino_follow(struct tg_trino_cursor *cursor)
{
	int err;

	while (!(err = tg_trino_take_page(cursor)) && cursor->next) {
		const struct tg_trino_request request = {
			.url = cursor->next,
			.patience_ns = cursor->session->config->timeout_ns,
		};

		err = tg_trino_turn(cursor, &request);
		if (err)
			return cursor->query->may_change ?
				       tg_trino_doubt(cursor->run, err) :
				       err;
	}
	return err;
}

int tg_trino_query(struct tg_trino_session *session,
		   const struct tg_trino_query *query, struct tg_run *run)
{
	struct tg_trino_cursor cursor = { session, query, run };
	int err;

	/* Trino would read another name than this, perhaps another user's. */
	if (query->user &&
	    !(query->user[0] && tg_trino_fits_header(query->user)))
		return tg_sql_fail(
			&run->error, "42501",
			"for Trino, a user's name must be printable ASCII");
	if (query->schema && !tg_trino_fits_header(query->schema))
		return tg_sql_fail(
			&run->error, "42704",
			"for Trino, a qualifier must be printable ASCII");

	err = tg_trino_post(&cursor, session->config->timeout_ns);
	if (!err)
		err = tg_trino_follow(&cursor);
	tg_trino_cursor_close(&cursor);
	return err;
}

/* The statement never starts, since nobody asks for its first page. */
int tg_trino_knock(struct tg_trino_session *session, struct tg_run *run)
{
	const struct tg_trino_query query = { TG_STR("SELECT 1") };
	struct tg_trino_cursor cursor = { session, &query, run };
	const int err = tg_trino_post(&cursor, TG_TRINO_KNOCK_NS);

	tg_trino_cursor_close(&cursor);
	return err;
}
