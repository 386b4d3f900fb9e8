// SPDX-License-Identifier: MIT
/* What the coordinator asks of its partitions. */
#include <stdlib.h>

#include "base/json_reader.h"
#include "engines/columnar/nickname.h"
#include "engines/columnar/remote.h"

#define TG_SWEEP_NS (10 * TG_NS_PER_S)
#define TG_DISCARD_NS TG_NS_PER_S

/* The steps of one query. */
struct tg_flight {
	struct tg_work *work;
	const char *id;	 /* starts the name of each of its uploads */
	json_t *senders; /* for each exchange, its steps */
};

static int tg_partition_of(const json_t *object)
{
	return (int)json_integer_value(json_object_get(object, "partition"));
}

static struct tg_rpc tg_rpc_to(const struct tg_work *work, int partition,
			       json_t *request)
{
	return (struct tg_rpc){ partition, work->store->urls[partition],
				request };
}

/* Tells every partition, without minding those that do not listen. */
static void tg_remote_tell(struct tg_store *store, json_t *request,
			   uint64_t patience_ns)
{
	struct tg_run run = { .deadline_ns = tg_now_ns() + patience_ns };
	struct tg_work aside = { .store = store, .run = &run };
	struct tg_rpc rpcs[TG_MAX_PARTITIONS] = { 0 };

	for (int i = 0; i < store->partition_count; i++)
		rpcs[i] = tg_rpc_to(&aside, i, json_copy(request));
	tg_rpcs_run(&aside, rpcs, store->partition_count, true);
	for (int i = 0; i < store->partition_count; i++)
		tg_buf_free(&rpcs[i].http.reply);
	json_decref(request);
	tg_work_end(&aside);
}

static json_t *tg_upload_name(const struct tg_flight *flight,
			      const json_t *sender, int to)
{
	return json_sprintf("%s%s_%d_%d", flight->id,
			    strrchr(tg_member(sender, "exchange"), '_'),
			    tg_partition_of(sender), to);
}

static json_t *tg_step_inputs(const struct tg_flight *flight, json_t *step)
{
	json_t *inputs = json_object(), *unused;
	const char *name;

	json_object_foreach(json_object_get(step, "inputs"), name, unused) {
		const json_t *senders = json_object_get(flight->senders, name);
		json_t *uploads = json_array();
		const json_t *sender;

		tg_each(sender, senders)
			json_array_append_new(
				uploads, tg_upload_name(flight, sender,
							tg_partition_of(step)));
		json_object_set_new(
			inputs, name,
			json_pack("{soss}", "uploads", uploads, "unpack",
				  tg_member(json_array_get(senders, 0),
					    "unpack")));
	}
	return inputs;
}

static json_t *tg_step_targets(const struct tg_flight *flight,
			       const json_t *step)
{
	json_t *targets = json_deep_copy(json_object_get(step, "targets"));
	json_t *target;

	tg_each(target, targets) {
		const int to = tg_partition_of(target);

		json_object_set_new(target, "upload",
				    tg_upload_name(flight, step, to));
		if (to != tg_partition_of(step))
			json_object_set_new(
				target, "url",
				json_string(flight->work->store->urls[to]));
	}
	return targets;
}

/* Returns the reply's first row, and writes the pieces after it to path. */
static json_t *tg_reply_read(struct tg_work *work, const struct tg_rpc *rpc,
			     const char *path)
{
	struct tg_json reply, rows, row, part;
	struct tg_buf text = { 0 };
	struct tg_json_iter iter;
	struct tg_error error;
	json_t *head = NULL;
	long pieces = 0;

	if (!tg_json_parse(tg_buf_str(&rpc->http.reply), &reply, &error) &&
	    tg_json_get(&reply, "ResultSet 1 Output", &rows)) {
		iter = tg_json_members(&rows);
		while (tg_json_next(&iter, NULL, &row) &&
		       tg_json_get(&row, "part", &part)) {
			text.len = 0;
			tg_json_unescape(&text, &part);
			if (!head)
				head = tg_keep(work,
					       json_loadb(text.data, text.len,
							  0, NULL));
			else if (path)
				tg_piece_write(work, path,
					       pieces++ * (long)TG_PIECE_BYTES,
					       tg_buf_str(&text));
		}
	}
	if (text.failed)
		tg_work_fail(work, "53200", "out of memory");
	else if (!tg_member(head, "unpack")[0] || (path && !pieces))
		tg_rpc_fail(work, rpc, -EAGAIN,
			    "the service is not a partition");
	tg_buf_free(&text);
	return head;
}

/* A step that fetches gains "query", which reads its rows. */
static void tg_step_receive(struct tg_work *work, json_t *step,
			    const struct tg_rpc *rpc)
{
	const char *path = json_object_get(step, "targets") ?
				   NULL :
				   tg_scratch_file(work);

	json_object_update_new(step, json_pack("{sIsf}", "bytes",
					       (json_int_t)rpc->http.reply.len,
					       "ms", rpc->ms));
	json_object_update(step, tg_reply_read(work, rpc, path));
	if (path)
		json_object_set_new(step, "query",
				    json_string(tg_parcels_query(
					    work, tg_member(step, "unpack"),
					    tg_quote_text(work, path))));
	tg_step_keep(work, step, path);
}

/* Runs steps side by side. */
static void tg_round_run(const struct tg_flight *flight, json_t *steps)
{
	const size_t count = json_array_size(steps);
	struct tg_work *work = flight->work;
	struct tg_rpc *rpcs;
	json_t *step;

	if (!count || work->err)
		return;
	rpcs = tg_zalloc(count * sizeof(*rpcs));
	tg_each(step, steps) {
		json_t *targets = tg_step_targets(flight, step);

		rpcs[step_at] = tg_rpc_to(
			work, tg_partition_of(step),
			json_pack("{sssssoso*sO*sO*sO*}", "op",
				  targets ? "scatter" : "fetch", "sql",
				  tg_member(step, "sql"), "inputs",
				  tg_step_inputs(flight, step), "targets",
				  targets, "params", work->params, "shares",
				  json_object_get(step, "shares"), "outer_join",
				  json_object_get(step, "outer_join")));
	}
	tg_rpcs_run(work, rpcs, count, false);
	tg_each(step, steps) {
		if (!work->err)
			tg_step_receive(work, step, &rpcs[step_at]);
		tg_buf_free(&rpcs[step_at].http.reply);
	}
	free(rpcs);
}

/*
 * A sender holds one of its daemon's workers while it waits for one of each
 * receiver's. So few exchanges run at once, or senders could hold them all.
 */
static void tg_exchanges_run(const struct tg_flight *flight)
{
	struct tg_work *work = flight->work;
	const char *name;
	json_t *steps;

	json_object_foreach(flight->senders, name, steps) {
		if (!tg_turn_wait(work, &work->store->exchange_turns))
			return;
		tg_round_run(flight, steps);
		sem_post(&work->store->exchange_turns);
	}
}

void tg_steps_run(struct tg_work *work, json_t *steps)
{
	struct tg_flight flight = { work };
	json_t *fetches, *step;

	if (!json_array_size(steps) || work->err)
		return;
	flight.id = tg_text(work, "%016jx", (uintmax_t)tg_random_id());
	flight.senders = tg_keep(work, json_object());
	fetches = tg_keep(work, json_array());
	tg_each(step, steps) {
		const char *name = tg_member(step, "exchange");

		if (name[0] && !json_object_get(flight.senders, name))
			json_object_set_new(flight.senders, name, json_array());
		json_array_append(name[0] ? json_object_get(flight.senders,
							    name) :
					    fetches,
				  step);
	}
	tg_exchanges_run(&flight);
	tg_round_run(&flight, tg_steps_recall(work, fetches));
	if (work->err && json_object_size(flight.senders))
		tg_remote_tell(work->store,
			       json_pack("{ssss}", "op", "discard", "upload",
					 flight.id),
			       TG_DISCARD_NS);
	tg_each(step, steps)
		if (json_object_get(step, "query"))
			tg_sql(work, "CREATE TEMP VIEW " TG_STEP_VIEW " AS %s",
			       step_at, tg_member(step, "query"));
}

const char *tg_remote_gather(struct tg_work *work, const struct tg_table *table)
{
	json_t *steps = tg_keep(work, json_array()), *step;
	const struct tg_flight flight = { work };
	const char *query = "";

	tg_each_bit(i, table->partitions)
		json_array_append_new(
			steps,
			json_pack("{siss+ss}", "partition", i, "sql", "FROM ",
				  tg_shard_name(work, table, i), "pool",
				  tg_member(table->definition, "pool")));
	tg_round_run(&flight, tg_steps_recall(work, steps));
	tg_each(step, steps)
		tg_append(work, &query, " UNION ALL ",
			  tg_member(step, "query"));
	return query;
}

void tg_remote_create(struct tg_work *work, int partition, const char *shard,
		      const char *sql)
{
	const struct tg_parcel parcel = tg_parcel_pack(work, sql,
						       tg_describe(work, sql));
	const struct tg_upload upload = { partition,
					  work->store->urls[partition],
					  strchr(shard, '.') + 1, parcel.path };
	struct tg_rpc rpc = tg_rpc_to(work, partition,
				      json_pack("{sssss{s[s]ss}}", "op",
						"create", "shard", upload.name,
						"input", "uploads", upload.name,
						"unpack", parcel.unpack));

	tg_uploads_send(work, &upload, 1);
	tg_rpcs_run(work, &rpc, 1, false);
	tg_buf_free(&rpc.http.reply);
}

bool tg_remote_shares_source(struct tg_work *work, const char *source)
{
	const int count = work->store->partition_count;
	struct tg_rpc rpcs[TG_MAX_PARTITIONS] = { 0 };
	bool all = true;

	for (int i = 0; i < count; i++)
		rpcs[i] = tg_rpc_to(work, i,
				    json_pack("{ssss}", "op", "offer", "source",
					      source));
	tg_rpcs_run(work, rpcs, count, false);
	for (int i = 0; i < count; i++) {
		all = all && !work->err &&
		      json_is_true(json_object_get(
			      tg_reply_read(work, &rpcs[i], NULL), "shared"));
		tg_buf_free(&rpcs[i].http.reply);
	}
	return all;
}

void tg_remote_sweep(struct tg_work *work)
{
	tg_remote_tell(work->store,
		       json_pack("{sssssssO}", "op", "sweep", "before",
				 tg_version_now(work), "store", work->store->id,
				 "keep", tg_manifest_versions(work)),
		       TG_SWEEP_NS);
}
