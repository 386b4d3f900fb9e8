// SPDX-License-Identifier: MIT
/*
 * Connects the stages of a plan. Partitions in other daemons get steps. For
 * those in this process the same SQL is nested, with a CTE for each exchange.
 */
#include "engines/columnar/plan.h"
#include "engines/columnar/remote.h"

static json_t *tg_step_add(struct tg_planner *planner,
			   const struct tg_stage *stage, int partition,
			   const char *sql)
{
	json_t *step = json_pack("{sisssbsO*}", "partition", partition, "sql",
				 sql, "outer_join", stage->has_outer_join,
				 "inputs", stage->inputs);

	json_array_append_new(json_object_get(planner->plan, "steps"), step);
	return step;
}

static const char *tg_stage_nest(struct tg_work *work,
				 const struct tg_stage *stage)
{
	const char *with = "", *all = "", *name;
	json_t *sql;

	json_object_foreach(stage->inputs, name, sql)
		tg_append(work, &with, ", ",
			  tg_text(work, "%s AS MATERIALIZED (%s)", name,
				  json_string_value(sql)));
	tg_each_bit(i, stage->partitions)
		tg_append(work, &all, " UNION ALL ", stage->sql[i]);
	return with[0] ? tg_text(work, "WITH %s %s", with, all) : all;
}

const char *tg_stage_gather(struct tg_planner *planner,
			    const struct tg_stage *stage)
{
	const json_t *steps = json_object_get(planner->plan, "steps");
	struct tg_work *work = planner->work;
	const char *all = "";

	if (!tg_store_is_remote(work->store))
		return tg_stage_nest(work, stage);
	tg_each_bit(i, stage->partitions) {
		tg_append(work, &all, " UNION ALL ",
			  tg_text(work, "FROM " TG_STEP_VIEW,
				  json_array_size(steps)));
		tg_step_add(planner, stage, i, stage->sql[i]);
	}
	return all;
}

static const char *tg_ranked(struct tg_work *work, const char *sql,
			     const char *hash, uint64_t over)
{
	return hash ? tg_text(work, "SELECT *, %s AS " TG_RANK " FROM (%s)",
			      tg_rank_sql(work, hash, over), sql) :
		      sql;
}

const char *tg_stage_scatter(struct tg_planner *planner,
			     const struct tg_stage *from, struct tg_stage *to,
			     const char *hash, uint64_t over)
{
	struct tg_work *work = planner->work;
	const char *name = tg_text(work, "tidegate_input_%d",
				   planner->exchange_count++);
	json_t *targets = tg_keep(work, json_array());

	if (!to->inputs)
		to->inputs = tg_keep(work, json_object());
	if (!tg_store_is_remote(work->store)) {
		json_object_set_new(
			to->inputs, name,
			json_string(tg_ranked(work, tg_stage_nest(work, from),
					      hash, over)));
		return name;
	}

	json_object_set_new(to->inputs, name, json_true());
	tg_each_bit(i, to->partitions)
		json_array_append_new(
			targets,
			json_pack("{sisi}", "partition", i, "rank",
				  hash ? tg_rank_of(i, over) : TG_EVERY_RANK));
	tg_each_bit(i, from->partitions)
		json_object_update_new(
			tg_step_add(planner, from, i,
				    tg_ranked(work, from->sql[i], hash, over)),
			json_pack("{sssO}", "exchange", name, "targets",
				  targets));
	return name;
}

const char *tg_exchange_share(struct tg_work *work, const char *name,
			      uint64_t over, int partition)
{
	return tg_text(work, "FROM %s WHERE " TG_RANK " = %d", name,
		       tg_rank_of(partition, over));
}
