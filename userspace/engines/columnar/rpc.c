// SPDX-License-Identifier: MIT
/* Requests to partitions, from the coordinator or from one another. */
#include <stdlib.h>

#include "engines/columnar/remote.h"

#define TG_HTTP_OK 200

static void tg_rpc_start(struct tg_work *work, struct tg_rpc *rpc,
			 struct curl_slist *headers)
{
	CURL *curl;

	json_object_set_new(rpc->request, "protocol",
			    json_integer(TG_PARTITION_PROTOCOL));
	rpc->request = json_pack("{so}", "request", rpc->request);
	rpc->body = json_dumps(rpc->request, JSON_COMPACT);
	json_decref(rpc->request);
	if (!rpc->body ||
	    !tg_transfer_open(&rpc->http, work->store->source->ca_file)) {
		tg_work_fail(work, "53200", "out of memory");
		return;
	}
	curl = rpc->http.curl;
	curl_easy_setopt(curl, CURLOPT_URL, rpc->url);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, rpc->body);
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

static void tg_rpc_judge(struct tg_work *work, struct tg_transfer *http)
{
	struct tg_rpc *rpc = tg_container_of(http, struct tg_rpc, http);
	curl_off_t time_us = 0;
	const char *cause;

	curl_easy_getinfo(http->curl, CURLINFO_TOTAL_TIME_T, &time_us);
	rpc->ms = (double)time_us / 1000;
	if (http->result) {
		tg_rpc_fail(work, rpc, -EAGAIN,
			    curl_easy_strerror(http->result));
	} else if (http->status != TG_HTTP_OK) {
		cause = tg_member(
			tg_keep(work,
				json_loads(tg_buf_cstr(&http->reply), 0, NULL)),
			"StatusDescription");
		/* Classes 53, 54 and 57 are limits, which whole tables pass too. */
		work->past_limit |= strstr(cause, "SQLSTATE=53") ||
				    strstr(cause, "SQLSTATE=54") ||
				    strstr(cause, "SQLSTATE=57");
		tg_rpc_fail(
			work, rpc, strstr(cause, "SQLSTATE=") ? -EIO : -EAGAIN,
			tg_text(work, "status %ld: %s", http->status, cause));
	}
}

void tg_rpcs_run(struct tg_work *work, struct tg_rpc *rpcs, size_t count,
		 bool ignore_failures)
{
	struct curl_slist *headers = curl_slist_append(
		curl_slist_append(NULL, "Content-Type: application/json"),
		"Expect:");
	CURLM *multi = work->links ?: curl_multi_init();

	work->links = multi;
	for (size_t i = 0; i < count; i++) {
		tg_rpc_start(work, &rpcs[i], headers);
		curl_multi_add_handle(multi, rpcs[i].http.curl);
	}
	for (size_t i = 0; i < count && !work->err; i++) {
		struct tg_transfer *ended = tg_transfer_await(multi, work->run);

		if (ended && !ignore_failures)
			tg_rpc_judge(work, ended);
		else if (!ended && tg_work_goes_on(work))
			tg_work_fail(work, "58004", "libcurl failed");
	}
	for (size_t i = 0; i < count; i++) {
		curl_multi_remove_handle(multi, rpcs[i].http.curl);
		curl_easy_cleanup(rpcs[i].http.curl);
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
			tg_buf_free(&rpcs[i].http.reply);
	}
	tg_buf_free(&piece);
	free(rpcs);
	return bytes;
}
