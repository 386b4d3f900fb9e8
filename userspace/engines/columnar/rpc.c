// SPDX-License-Identifier: MIT
/* Requests to partitions, from the coordinator or from one another. */
#include <curl/curl.h>
#include <stdlib.h>

#include "engines/columnar/remote.h"
#include "engines/errand.h"

#define TG_CONNECT_TIMEOUT_S 10L
/* With the kernel's nine probes, a host that vanishes is noticed in 20 s. */
#define TG_KEEPALIVE_S 2L
#define TG_HTTP_OK 200

static size_t tg_rpc_take(const char *data, size_t size, size_t count,
			  void *context)
{
	struct tg_buf *reply = context;

	tg_buf_add(reply, (struct tg_str){ data, size * count });
	return reply->failed ? 0 : size * count;
}

static void tg_rpc_start(struct tg_work *work, struct tg_rpc *rpc,
			 struct curl_slist *headers)
{
	const char *ca_file = work->store->source->columnar.ca_file;
	CURL *curl = curl_easy_init();

	json_object_set_new(rpc->request, "protocol",
			    json_integer(TG_PARTITION_PROTOCOL));
	rpc->request = json_pack("{so}", "request", rpc->request);
	rpc->body = json_dumps(rpc->request, JSON_COMPACT);
	json_decref(rpc->request);
	rpc->curl = curl;
	if (!curl || !rpc->body) {
		tg_work_fail(work, "53200", "out of memory");
		return;
	}
	curl_easy_setopt(curl, CURLOPT_URL, rpc->url);
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, TG_CONNECT_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, TG_KEEPALIVE_S);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, TG_KEEPALIVE_S);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, rpc->body);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, tg_rpc_take);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, &rpc->reply);
	curl_easy_setopt(curl, CURLOPT_PRIVATE, rpc);
	if (ca_file[0])
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
}

/* Names the partition by its number and host, without the password. */
void tg_rpc_fail(struct tg_work *work, const struct tg_rpc *rpc, int code,
		 const char *cause)
{
	const char *host = strrchr(rpc->url, '@') ?: strstr(rpc->url, "://");

	host = host ? host + strspn(host, "@:/") : "";
	if (!work->err)
		work->err = tg_fail(&work->run->error, code,
				    "partition %d (%.*s): %s", rpc->partition,
				    (int)strcspn(host, "/"), host, cause);
}

static void tg_rpc_judge(struct tg_work *work, const CURLMsg *message)
{
	struct tg_rpc *rpc;
	const char *cause;
	curl_off_t time_us = 0;
	long status = 0;
	char *private;

	curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
	rpc = (struct tg_rpc *)private;
	curl_easy_getinfo(rpc->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(rpc->curl, CURLINFO_TOTAL_TIME_T, &time_us);
	rpc->ms = (double)time_us / 1000;
	if (message->data.result) {
		tg_rpc_fail(work, rpc, -EAGAIN,
			    curl_easy_strerror(message->data.result));
	} else if (status != TG_HTTP_OK) {
		cause = tg_member(
			tg_keep(work,
				json_loads(tg_buf_cstr(&rpc->reply), 0, NULL)),
			"StatusDescription");
		/* Classes 53, 54 and 57 are limits, which whole tables pass too. */
		work->past_limit |= strstr(cause, "SQLSTATE=53") ||
				    strstr(cause, "SQLSTATE=54") ||
				    strstr(cause, "SQLSTATE=57");
		tg_rpc_fail(work, rpc,
			    strstr(cause, "SQLSTATE=") ? -EIO : -EAGAIN,
			    tg_text(work, "status %ld: %s", status, cause));
	}
}

void tg_rpcs_run(struct tg_work *work, struct tg_rpc *rpcs, size_t count,
		 bool ignore_failures)
{
	struct curl_slist *headers = curl_slist_append(
		curl_slist_append(NULL, "Content-Type: application/json"),
		"Expect:");
	CURLM *multi = work->links ?: curl_multi_init();
	int running = 1, left;

	work->links = multi;
	for (size_t i = 0; i < count; i++) {
		tg_rpc_start(work, &rpcs[i], headers);
		curl_multi_add_handle(multi, rpcs[i].curl);
	}
	while (running && !work->err) {
		const CURLMsg *message;

		if (curl_multi_perform(multi, &running))
			tg_work_fail(work, "58004", "libcurl failed");
		while ((message = curl_multi_info_read(multi, &left)))
			if (!ignore_failures)
				tg_rpc_judge(work, message);
		if (tg_work_goes_on(work) && running)
			curl_multi_poll(multi, NULL, 0, TG_DEADLINE_POLL_MS,
					NULL);
	}
	for (size_t i = 0; i < count; i++) {
		curl_multi_remove_handle(multi, rpcs[i].curl);
		curl_easy_cleanup(rpcs[i].curl);
		free(rpcs[i].body);
	}
	curl_slist_free_all(headers);
}

json_int_t tg_uploads_send(struct tg_work *work,
			   const struct tg_upload *uploads, size_t count)
{
	struct tg_rpc *rpcs = tg_zalloc((count + 1) * sizeof(*rpcs));
	struct tg_buf piece = { 0 };
	json_int_t bytes = 0;
	size_t busy = count;

	for (long offset = 0; busy; offset += (long)TG_PIECE_BYTES) {
		busy = 0;
		for (size_t i = 0; i < count; i++) {
			if (!tg_piece_read(work, uploads[i].path, offset,
					   &piece))
				continue;
			bytes += (json_int_t)piece.len;
			rpcs[busy++] = (struct tg_rpc){
				uploads[i].partition, uploads[i].url,
				json_pack("{sssssIso}", "op", "put", "upload",
					  uploads[i].name, "offset",
					  (json_int_t)offset, "data",
					  json_stringn_nocheck(piece.data,
							       piece.len))
			};
		}
		tg_rpcs_run(work, rpcs, busy, false);
		for (size_t i = 0; i < busy; i++)
			tg_buf_free(&rpcs[i].reply);
	}
	tg_buf_free(&piece);
	free(rpcs);
	return bytes;
}
