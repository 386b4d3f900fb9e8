// SPDX-License-Identifier: MIT
/* What the kernel tells of the data path. Each call has a handle of its own. */
#include "base/json_writer.h"
#include "daemon/datapath/datapath.h"
#include "libtidegate/counters.h"
#include "libtidegate/describe.h"

#define TG_BUSIEST 12
#define TG_BUSY_IDLE_MS 5000

struct tg_ranking {
	struct tidegate_conn list[TG_BUSIEST]; /* the busiest first */
	unsigned int count;
};

/* Asking for a module that was unloaded would have the kernel load it again. */
static struct tidegate *tg_datapath_ask(const struct tg_datapath *datapath)
{
	struct tidegate *kernel = NULL;

	if (datapath->kernel && !TG_READ_ONCE(datapath->unloaded))
		tidegate_open(&kernel);
	return kernel;
}

static void tg_report_qdiscs(struct tg_buf *out)
{
	uint64_t sums[__TIDEGATE_XSTAT_COUNT];

	if (tg_xstats_sum(sums))
		return;
	for (int i = 0; i < __TIDEGATE_XSTAT_COUNT; i++) {
		/* Those before it are levels, and the rest are counts. */
		if (i == TIDEGATE_XSTAT_PIECES)
			tg_json_open_object(out, "packets");
		tg_json_uint(out, tg_xstat_names[i], sums[i]);
	}
	tg_json_close_object(out);
}

void tg_datapath_stats(const struct tg_datapath *datapath, struct tg_buf *out)
{
	struct tidegate_status status;
	struct tidegate *kernel;

	if (!datapath->kernel)
		return;
	tg_json_open_object(out, "datapath");
	tg_json_bool(out, "up", !TG_READ_ONCE(datapath->fault));
	kernel = tg_datapath_ask(datapath);
	if (kernel && !tidegate_status(kernel, &status)) {
		tg_json_uint(out, "flows", status.flows);
		tg_json_uint(out, "max_flows", status.max_flows);
		tg_json_open_object(out, "events");
		for (int i = 0; i < __TIDEGATE_COUNT_COUNT; i++)
			tg_json_uint(out, tg_counter_names[i],
				     status.counters[i]);
		tg_json_close_object(out);
		tg_report_qdiscs(out);
	}
	tidegate_close(kernel);
	tg_json_close_object(out);
}

/* One that is held back is the more telling, however little it has sent. */
static bool tg_conn_outranks(const struct tidegate_conn_info *a,
			     const struct tidegate_conn_info *b)
{
	if (!a->backlog != !b->backlog)
		return a->backlog;
	return a->bytes > b->bytes;
}

static int tg_ranking_visit(const struct tidegate_conn *conn, void *context)
{
	struct tg_ranking *ranking = context;
	unsigned int place = ranking->count;

	if (!conn->info.backlog && conn->info.idle_ms > TG_BUSY_IDLE_MS)
		return 0;
	for (; place &&
	       tg_conn_outranks(&conn->info, &ranking->list[place - 1].info);
	     place--)
		if (place < TG_BUSIEST)
			ranking->list[place] = ranking->list[place - 1];
	if (place < TG_BUSIEST)
		ranking->list[place] = *conn;
	ranking->count = TG_MIN(ranking->count + 1, TG_BUSIEST);
	return 0;
}

void tg_datapath_busiest(const struct tg_datapath *datapath, struct tg_buf *out)
{
	struct tidegate *kernel = tg_datapath_ask(datapath);
	struct tg_ranking ranking = { 0 };

	if (kernel)
		tidegate_conn_list(kernel, NULL, tg_ranking_visit, &ranking);
	tidegate_close(kernel);
	for (unsigned int i = 0; i < ranking.count; i++) {
		tg_json_open_object(out, NULL);
		tg_json_conn(out, &ranking.list[i]);
		tg_json_close_object(out);
	}
}
