// SPDX-License-Identifier: MIT
#include "engines/errand.h"
#include "engines/http/http.h"

#define TG_CONNECT_TIMEOUT_S 10L
/* With the kernel's nine probes, a host that vanishes is noticed in 20 s. */
#define TG_KEEPALIVE_S 2L

static size_t tg_transfer_take(const char *data, size_t size, size_t count,
			       void *context)
{
	struct tg_transfer *transfer = context;
	const struct tg_str piece = { data, size * count };

	if (transfer->max_reply &&
	    transfer->reply.len + piece.len > transfer->max_reply)
		return 0;
	tg_buf_add(&transfer->reply, piece);
	return transfer->reply.failed ? 0 : piece.len;
}

bool tg_transfer_open(struct tg_transfer *transfer, const char *ca_file)
{
	CURL *curl = curl_easy_init();

	transfer->curl = curl;
	if (!curl)
		return false;
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, TG_CONNECT_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, TG_KEEPALIVE_S);
	curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, TG_KEEPALIVE_S);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, tg_transfer_take);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
	if (ca_file[0]) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
		/* Else the system's folder of certificates is trusted too. */
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
	return true;
}

static struct tg_transfer *tg_transfer_ended(const CURLMsg *message)
{
	struct tg_transfer *transfer;
	char *private;

	curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
	transfer = (struct tg_transfer *)private;
	transfer->result = message->data.result;
	curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE,
			  &transfer->status);
	return transfer;
}

struct tg_transfer *tg_transfer_await(CURLM *multi, const struct tg_run *run)
{
	int count;

	while (!tg_run_overdue(run) && !curl_multi_perform(multi, &count)) {
		const CURLMsg *message = curl_multi_info_read(multi, &count);

		if (message)
			return tg_transfer_ended(message);
		curl_multi_poll(multi, NULL, 0, TG_DEADLINE_POLL_MS, NULL);
	}
	return NULL;
}
