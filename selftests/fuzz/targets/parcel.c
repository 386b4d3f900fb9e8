// SPDX-License-Identifier: GPL-2.0-only
/*
 * Any bytes, as a partition's reply: they give a query, or a failure with a cause.
 * As the contents of a parcel, they survive the way as pieces.
 */
#include "base/base64.h"
#include "engines/columnar/remote.h"
#include "fuzz/lib/store.h"

static struct tg_str reply;

void __wrap_tg_rpcs_run(struct tg_work *work, struct tg_rpc *rpcs, size_t count,
			bool ignore_failures)
{
	json_decref(rpcs->request);
	rpcs->http.reply = (struct tg_buf){ (char *)fuzz_copy(reply).data,
					    reply.len, reply.len };
}

static struct tg_buffer_pool *no_pool(struct tg_host *host, const char *name)
{
	return NULL;
}

static void gather(struct tg_str input)
{
	static const struct tg_table table = { .version = "v",
					       .partitions = 1 };
	static struct tg_host host = { .pool = no_pool };
	struct tg_work work = work_begin(&host);
	const char *query;

	reply = input;
	query = tg_remote_gather(&work, &table);
	if (work.err)
		require(work.run->error.text[0]);
	else
		require(strstr(query, " FROM read_parquet(['./"));
	tg_work_end(&work);
}

static void carry(struct tg_str input)
{
	struct tg_buf sent = { 0 }, read = { 0 };
	struct tg_work work = work_begin(NULL);
	const char *path = tg_scratch_file(&work);

	tg_base64_encode(&sent, input);
	tg_piece_write(&work, path, 0, tg_buf_str(&sent));
	require(tg_piece_read(&work, path, 0, &read) == !!input.len);
	require(!work.err);
	require(tg_str_equal(tg_buf_str(&sent), tg_buf_str(&read)));
	tg_buf_free(&sent);
	tg_buf_free(&read);
	tg_work_end(&work);
}

void fuzz(struct tg_str input)
{
	gather(input);
	carry(input);
}
