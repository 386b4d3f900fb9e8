// SPDX-License-Identifier: MIT
/* The coordinator's calls to its partitions. */
#include <curl/curl.h>
#include <stdlib.h>

#include "base/json_reader.h"
#include "engines/columnar/remote.h"
#include "engines/errand.h"

#define TG_CONNECT_TIMEOUT_S 10L
/* With the kernel's nine probes, a host that vanishes is noticed in 20 s. */
#define TG_KEEPALIVE_S 2L
#define TG_SWEEP_NS (10 * TG_NS_PER_S)
#define TG_HTTP_OK 200

struct tg_exchange {
	int partition;
	json_t *request; /* given away */
	CURL *curl;
	char *body;
	struct tg_buf reply;
	curl_off_t time_us;
};

static size_t tg_exchange_take(const char *data, size_t size, size_t count,
			       void *context)
{
	struct tg_buf *reply = context;

	tg_buf_add(reply, (struct tg_str){ data, size * count });
	return reply->failed ? 0 : size * count;
}

static void tg_exchange_start(struct tg_work *work,
			      struct tg_exchange *exchange,
			      struct curl_slist *headers)
{
	const char *ca_file = work->store->source->columnar.ca_file;
	CURL *curl = curl_easy_init();

	json_object_set_new(exchange->request, "protocol",
			    json_integer(TG_PARTITION_PROTOCOL));
	exchange->request = json_pack("{so}", "request", exchange->request);
	exchange->body = json_dumps(exchange->request, JSON_COMPACT);
	json_decref(exchange->request);
	exchange->curl = curl;
	if (!curl || !exchange->body) {
		tg_work_fail(work, "53200", "out of memory");
		return;
	}
	curl_easy_setopt(curl, CURLOPT_URL,
			 work->store->urls[exchange->partition]);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, TG_CONNECT_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, TG_KEEPALIVE_S);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, TG_KEEPALIVE_S);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->body);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, tg_exchange_take);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange->reply);
	curl_easy_setopt(curl, CURLOPT_PRIVATE, exchange);
	if (ca_file[0])
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
}

/* Names the partition by its number and host, without the password. */
static void tg_exchange_fail(struct tg_work *work,
			     const struct tg_exchange *exchange, int code,
			     const char *cause)
{
	const char *url = work->store->urls[exchange->partition];
	const char *host = strrchr(url, '@');

	host = host ? host + 1 : strstr(url, "://") + 3;
	if (!work->err)
		work->err = tg_fail(&work->run->error, code,
				    "partition %d (%.*s): %s",
				    exchange->partition,
				    (int)strcspn(host, "/"), host, cause);
}

static void tg_exchange_judge(struct tg_work *work, const CURLMsg *message)
{
	struct tg_exchange *exchange;
	const char *cause;
	long status = 0;
	char *private;

	curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
	exchange = (struct tg_exchange *)private;
	curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(exchange->curl, CURLINFO_TOTAL_TIME_T,
			  &exchange->time_us);
	if (message->data.result) {
		tg_exchange_fail(work, exchange, -EAGAIN,
				 curl_easy_strerror(message->data.result));
	} else if (status != TG_HTTP_OK) {
		cause = tg_member(
			tg_keep(work, json_loads(tg_buf_cstr(&exchange->reply),
						 0, NULL)),
			"StatusDescription");
		tg_exchange_fail(work, exchange,
				 strstr(cause, "SQLSTATE=") ? -EIO : -EAGAIN,
				 tg_text(work, "status %ld: %s", status,
					 cause));
	}
}

/* The first failure ends them all. The caller frees the replies. */
static void tg_exchanges_run(struct tg_work *work,
			     struct tg_exchange *exchanges, size_t count)
{
	struct curl_slist *headers = curl_slist_append(
		curl_slist_append(NULL, "Content-Type: application/json"),
		"Expect:");
	CURLM *multi = curl_multi_init();
	int running = 1, left;

	for (size_t i = 0; i < count; i++) {
		tg_exchange_start(work, &exchanges[i], headers);
		curl_multi_add_handle(multi, exchanges[i].curl);
	}
	while (running && !work->err) {
		const CURLMsg *message;

		if (curl_multi_perform(multi, &running))
			tg_work_fail(work, "58004", "libcurl failed");
		while ((message = curl_multi_info_read(multi, &left)))
			tg_exchange_judge(work, message);
		if (!work->err && tg_run_overdue(work->run))
			work->err = -ECANCELED;
		if (running)
			curl_multi_poll(multi, NULL, 0, TG_DEADLINE_POLL_MS,
					NULL);
	}
	for (size_t i = 0; i < count; i++) {
		curl_multi_remove_handle(multi, exchanges[i].curl);
		curl_easy_cleanup(exchanges[i].curl);
		free(exchanges[i].body);
	}
	curl_multi_cleanup(multi);
	curl_slist_free_all(headers);
}

static void tg_remote_call(struct tg_work *work, int partition, json_t *request)
{
	struct tg_exchange exchange = { partition, request };

	tg_exchanges_run(work, &exchange, 1);
	tg_buf_free(&exchange.reply);
}

static void tg_step_receive(struct tg_work *work, json_t *step,
			    const struct tg_exchange *exchange)
{
	struct tg_parcel parcel = { tg_scratch_file(work) };
	struct tg_json reply, rows, row, part;
	struct tg_buf text = { 0 };
	struct tg_json_iter iter;
	struct tg_error error;
	long pieces = 0;

	if (tg_json_parse(tg_buf_str(&exchange->reply), &reply, &error) ||
	    !tg_json_get(&reply, "ResultSet 1 Output", &rows)) {
		tg_exchange_fail(work, exchange, -EAGAIN,
				 "the service is not a partition");
		return;
	}
	iter = tg_json_members(&rows);
	while (tg_json_next(&iter, NULL, &row) &&
	       tg_json_get(&row, "part", &part)) {
		text.len = 0;
		tg_json_unescape(&text, &part);
		if (!parcel.rows)
			parcel.rows = tg_text(work, "%s", tg_buf_cstr(&text));
		else if (!parcel.unpack)
			parcel.unpack = tg_text(work, "%s", tg_buf_cstr(&text));
		else
			tg_piece_write(work, parcel.path,
				       pieces++ * (long)TG_PIECE_BYTES,
				       tg_buf_str(&text));
	}
	tg_buf_free(&text);
	if (!pieces) {
		tg_exchange_fail(work, exchange, -EAGAIN,
				 "the reply is cut short");
		return;
	}
	json_object_update_new(
		step,
		json_pack("{sssIsIsf}", "query", tg_parcel_query(work, &parcel),
			  "rows", strtoll(parcel.rows, NULL, 10), "bytes",
			  (json_int_t)exchange->reply.len, "ms",
			  (double)exchange->time_us / 1000));
}

struct tg_upload {
	int partition;
	const char *shard;
};

static void tg_upload_piece(struct tg_work *work, const char *piece,
			    long offset, void *context)
{
	const struct tg_upload *upload = context;

	tg_remote_call(work, upload->partition,
		       json_pack("{sssssIss}", "op", "put", "shard",
				 upload->shard, "offset", (json_int_t)offset,
				 "data", piece));
}

/* Returns what the partition needs to read the rows. */
static json_t *tg_upload(struct tg_work *work, int partition, const char *name,
			 const char *sql)
{
	const struct tg_parcel parcel = tg_parcel_pack(work, sql);
	struct tg_upload upload = { partition, name };

	tg_parcel_split(work, &parcel, tg_upload_piece, &upload);
	return json_pack("{ssss}", "shard", name, "unpack", parcel.unpack);
}

static struct tg_exchange tg_step_send(struct tg_work *work, json_t *step)
{
	const int partition =
		(int)json_integer_value(json_object_get(step, "partition"));
	json_t *inputs = json_object(), *sql;
	const char *view;

	json_object_foreach(json_object_get(step, "inputs"), view, sql)
		json_object_set_new(
			inputs, view,
			tg_upload(work, partition,
				  tg_text(work, "%016jx",
					  (uintmax_t)tg_random_id()),
				  json_string_value(sql)));
	return (struct tg_exchange){
		partition, json_pack("{sssssosO*}", "op", "fetch", "sql",
				     tg_member(step, "sql"), "inputs", inputs,
				     "params", work->params)
	};
}

void tg_remote_fetch(struct tg_work *work, json_t *steps)
{
	const size_t count = json_array_size(steps);
	struct tg_exchange *exchanges;
	json_t *step;

	if (!count || work->err)
		return;
	exchanges = tg_zalloc(count * sizeof(*exchanges));
	tg_each(step, steps)
		exchanges[step_at] = tg_step_send(work, step);
	tg_exchanges_run(work, exchanges, count);
	tg_each(step, steps) {
		if (!work->err)
			tg_step_receive(work, step, &exchanges[step_at]);
		tg_buf_free(&exchanges[step_at].reply);
	}
	free(exchanges);
}

const char *tg_remote_gather(struct tg_work *work, const struct tg_table *table)
{
	json_t *steps = tg_keep(work, json_array()), *step;
	const char *query = "";

	tg_each_bit(i, table->partitions)
		json_array_append_new(steps,
				      json_pack("{siss+}", "partition", i,
						"sql", "FROM ",
						tg_shard_name(work, table, i)));
	tg_remote_fetch(work, steps);
	tg_each(step, steps)
		tg_append(work, &query, " UNION ALL ",
			  tg_member(step, "query"));
	return query;
}

void tg_remote_create(struct tg_work *work, int partition, const char *shard,
		      const char *sql)
{
	json_t *request = tg_upload(work, partition, strchr(shard, '.') + 1,
				    sql);

	json_object_set_new(request, "op", json_string("create"));
	tg_remote_call(work, partition, request);
}

void tg_remote_sweep(struct tg_work *work)
{
	for (int i = 0; i < work->store->partition_count; i++) {
		struct tg_run run = { .deadline_ns = tg_now_ns() +
						     TG_SWEEP_NS };
		struct tg_work aside = { .store = work->store, .run = &run };

		tg_remote_call(&aside, i,
			       json_pack("{sssssO}", "op", "sweep", "store",
					 work->store->id, "keep",
					 tg_manifest_versions(&aside)));
		tg_work_end(&aside);
	}
}
