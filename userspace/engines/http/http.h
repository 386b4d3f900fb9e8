/* SPDX-License-Identifier: MIT */
/* What the engines that speak HTTP share of libcurl. */
#ifndef TG_ENGINE_HTTP_H
#define TG_ENGINE_HTTP_H

#include <curl/curl.h>

#include "base/buf.h"
#include "engines/engine.h"

/* One request at a time, and its whole reply. It must not move while open. */
struct tg_transfer {
	CURL *curl;
	struct tg_buf reply;
	size_t max_reply; /* bytes; 0: any */

	/* Set by tg_transfer_await(). A reply too large is CURLE_WRITE_ERROR. */
	CURLcode result;
	long status;
};

/*
 * Makes a handle that uses no proxy and follows no redirect, for the caller to
 * aim and to add to a multi handle. An empty ca_file stands for the system's
 * certificates. Returns false if there is no memory.
 */
tg_must_check bool tg_transfer_open(struct tg_transfer *transfer,
				    const char *ca_file);

/*
 * Drives the transfers of multi until one ends, and returns that. Returns NULL
 * once run is overdue, or if libcurl itself fails.
 */
struct tg_transfer *tg_transfer_await(CURLM *multi, const struct tg_run *run);

#endif /* TG_ENGINE_HTTP_H */
