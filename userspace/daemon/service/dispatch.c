// SPDX-License-Identifier: MIT
/*
 * Decides where a call runs. A service starts on the pooled workers. Once it
 * has proved to be a short read, it joins the batches of quick calls: on the
 * event loop if the engine is in this process, else on a shared pipeline. An
 * engine hands back, unharmed, a call that turns out not to belong there.
 */
#include <stdlib.h>

#include "base/json_writer.h"
#include "base/units.h"
#include "daemon/service/dispatch.h"

#define TG_RUNS_TO_PROVE_QUICK 8
/* A quick batch whose calls took this many times too long has lost the proof. */
#define TG_QUICK_TOLERANCE 4

static struct tg_call *tg_call_of(const struct tg_job *job)
{
	return tg_container_of(job, struct tg_call, job);
}

static void tg_target_run(struct tg_lane *base, struct tg_job *const *jobs,
			  unsigned int count)
{
	const struct tg_target_lane *lane =
		tg_container_of(base, struct tg_target_lane, lane);
	struct tg_database *database = &lane->target->database;
	struct tg_call *calls[TG_LANE_MAX_BATCH];
	struct tg_db_session *session;

	if (!tg_call_of(jobs[0])->service) {
		tg_script_execute(database, tg_call_of(jobs[0]));
		return;
	}
	for (unsigned int i = 0; i < count; i++)
		calls[i] = tg_call_of(jobs[i]);
	session = tg_db_session_borrow(database, lane->role);
	tg_calls_execute(database, lane->role, &session, calls, count);
	if (session)
		tg_db_session_return(session);
}

static void tg_target_add_lane(struct tg_target *target, struct tg_pool *pool,
			       enum tg_role role, unsigned int max_running)
{
	struct tg_target_lane *lane = &target->lanes[role];

	lane->target = target;
	lane->role = role;
	lane->lane.max_running = max_running;
	lane->lane.max_batch = role == TG_ROLE_WORKER ? 1 : TG_LANE_MAX_BATCH;
	lane->lane.run = tg_target_run;
	tg_pool_add_lane(pool, &lane->lane);
}

int tg_dispatcher_open(struct tg_dispatcher *dispatcher,
		       const struct tg_dispatch_config *config,
		       const struct tg_database_config *databases,
		       unsigned int count, uint64_t max_spools,
		       struct tg_error *error)
{
	struct tg_pool *pool = &dispatcher->workers;

	*dispatcher = (struct tg_dispatcher){
		.config = config,
		.workers = { .name = "worker",
			     .max_threads = config->max_workers,
			     .idle_ns = config->worker_idle_ns },
		.space = { ".", config->max_spool, max_spools },
		.targets = tg_zalloc(count * sizeof(struct tg_target)),
		.target_count = count,
	};
	tg_pool_init(pool);

	for (unsigned int i = 0; i < count; i++) {
		struct tg_target *target = &dispatcher->targets[i];
		struct tg_database *database = &target->database;
		const int err = tg_database_open(database, &databases[i],
						 config->package_cache, error);

		if (err)
			return err;
		tg_target_add_lane(target, pool, TG_ROLE_WORKER,
				   database->max_sessions);
		tg_target_add_lane(target, pool, TG_ROLE_QUICK,
				   database->engine->quick_sessions);
		tg_target_add_lane(target, pool, TG_ROLE_WRITER, 1);
	}
	return 0;
}

void tg_dispatcher_configure(struct tg_dispatcher *dispatcher,
			     uint64_t max_spools)
{
	const struct tg_dispatch_config *config = dispatcher->config;

	tg_pool_resize(&dispatcher->workers, config->max_workers,
		       config->worker_idle_ns);
	TG_WRITE_ONCE(dispatcher->space.max_bytes, config->max_spool);
	TG_WRITE_ONCE(dispatcher->space.max_files, max_spools);
}

void tg_dispatcher_close(struct tg_dispatcher *dispatcher)
{
	if (!dispatcher->targets)
		return;
	tg_pool_destroy(&dispatcher->workers);
	for (unsigned int i = 0; i < dispatcher->target_count; i++)
		tg_database_close(&dispatcher->targets[i].database);
	free(dispatcher->targets);
}

struct tg_target *tg_dispatcher_find(const struct tg_dispatcher *dispatcher,
				     const char *database,
				     struct tg_error *error)
{
	for (unsigned int i = 0; i < dispatcher->target_count; i++)
		if (strcmp(dispatcher->targets[i].database.source.name,
			   database) == 0)
			return &dispatcher->targets[i];
	return tg_fail(error, NULL, "the configuration has no [database %s]",
		       database);
}

void tg_dispatcher_tend(struct tg_dispatcher *dispatcher)
{
	const uint64_t idle_ns =
		TG_READ_ONCE(dispatcher->config->worker_idle_ns);
	const uint64_t now_ns = tg_now_ns();

	for (unsigned int i = 0; i < dispatcher->target_count; i++) {
		struct tg_database *database = &dispatcher->targets[i].database;

		if (idle_ns && now_ns > idle_ns)
			tg_database_trim(database, now_ns - idle_ns);
		tg_database_probe(database);
	}
}

bool tg_dispatcher_is_ready(const struct tg_dispatcher *dispatcher)
{
	for (unsigned int i = 0; i < dispatcher->target_count; i++)
		if (tg_database_is_down(&dispatcher->targets[i].database))
			return false;
	return true;
}

static bool tg_call_sweep(struct tg_job *job, bool running, void *context)
{
	const struct tg_dispatcher *dispatcher = context;
	const uint64_t max_wait_ns =
		TG_READ_ONCE(dispatcher->config->max_wait_ns);
	struct tg_call *call = tg_call_of(job);

	if (running)
		return false;
	if (tg_run_overdue(&call->run)) {
		call->run.status = -ECANCELED;
		return true;
	}
	if (!max_wait_ns || tg_now_ns() - job->queued_ns < max_wait_ns)
		return false;
	call->overloaded = true;
	call->run.status = tg_fail(&call->run.error, -ETIMEDOUT,
				   "no worker was free within max_wait (%s)",
				   tg_format_time(max_wait_ns).text);
	return true;
}

void tg_dispatcher_sweep(struct tg_dispatcher *dispatcher)
{
	if (tg_pool_queued(&dispatcher->workers))
		tg_pool_visit(&dispatcher->workers, tg_call_sweep, dispatcher);
}

static bool tg_call_list(struct tg_job *job, bool running, void *context)
{
	const struct tg_call *call = tg_call_of(job);
	struct tg_buf *out = context;
	struct tg_buf name = { 0 };

	if (call->service)
		tg_buf_printf(&name, "%s.%s",
			      call->service->text[TG_SERVICE_COLLECTION],
			      call->service->text[TG_SERVICE_NAME]);
	tg_json_open_object(out, NULL);
	tg_json_uint(out, "id", call->id);
	tg_json_string(out, "state", running ? "running" : "queued");
	tg_json_uint(out, "elapsed_ms",
		     (tg_now_ns() - call->started_ns) / TG_NS_PER_MS);
	tg_json_str(out, "user", call->registers[TG_REGISTER_SQLID]);
	tg_json_string(out, "service", name.len ? tg_buf_cstr(&name) : NULL);
	tg_json_string(out, "database", call->target->database.source.name);
	tg_json_str(out, "application", call->registers[TG_REGISTER_APPLNAME]);
	tg_json_str(out, "correlation",
		    call->registers[TG_REGISTER_CORR_TOKEN]);
	tg_json_close_object(out);
	tg_buf_free(&name);
	return false;
}

void tg_dispatcher_list(struct tg_dispatcher *dispatcher, struct tg_buf *out)
{
	tg_json_open_array(out, NULL);
	tg_pool_visit(&dispatcher->workers, tg_call_list, out);
	tg_json_close_array(out);
}

/* Clears *context, the id, once it has found the call. */
static bool tg_call_cancel_by_id(struct tg_job *job, bool running,
				 void *context)
{
	uint64_t *id = context;

	if (tg_call_of(job)->id == *id) {
		tg_call_cancel(tg_call_of(job));
		*id = 0;
	}
	return false;
}

bool tg_dispatcher_cancel(struct tg_dispatcher *dispatcher, uint64_t id)
{
	if (!id)
		return false;
	tg_pool_visit(&dispatcher->workers, tg_call_cancel_by_id, &id);
	return !id;
}

/* As in Db2, a full queue loses the call that has waited longest. */
static void tg_dispatcher_shed(struct tg_dispatcher *dispatcher)
{
	const uint64_t max_queue = TG_READ_ONCE(dispatcher->config->max_queue);
	struct tg_call *call;
	struct tg_job *job;

	if (!max_queue || tg_pool_queued(&dispatcher->workers) <= max_queue)
		return;
	job = tg_pool_take_excess(&dispatcher->workers, max_queue);
	if (!job)
		return;
	call = tg_call_of(job);
	call->overloaded = true;
	call->run.status =
		tg_fail(&call->run.error, -EBUSY,
			"more requests wait for a worker than max_queue (%ju)",
			(uintmax_t)max_queue);
	tg_loop_post(job);
}

static void tg_call_submit(struct tg_call *call, enum tg_role role)
{
	struct tg_runner *runner = call->runner;

	call->role = role;
	if (role == TG_ROLE_QUICK) {
		tg_list_append(&runner->quick, &call->job.link);
		tg_loop_defer(runner->loop, TG_PHASE_WORK, &runner->run_quick);
		return;
	}
	tg_lane_submit(&call->target->lanes[role].lane, &call->job);
	tg_dispatcher_shed(runner->dispatcher);
}

static void tg_service_learn(struct tg_service *service,
			     const struct tg_call *call)
{
	const uint64_t quick_ns = call->target->database.engine->quick_ns;

	if (call->run.status)
		return;
	if (call->role == TG_ROLE_QUICK) {
		if (call->work_ns > quick_ns * TG_QUICK_TOLERANCE)
			service->quick_runs = 0;
	} else if (!call->read_only || call->work_ns >= quick_ns) {
		service->quick_runs = 0;
	} else if (service->quick_runs < TG_RUNS_TO_PROVE_QUICK) {
		service->quick_runs++;
	}
}

/* The engine has said that the call is in the wrong place. */
static void tg_call_reroute(struct tg_call *call)
{
	const bool was_quick = call->role == TG_ROLE_QUICK;

	call->job.solo |= call->role == TG_ROLE_WRITER;
	if (call->service) {
		call->service->quick_runs = 0;
		call->service->writes = !was_quick;
	}
	tg_call_submit(call, was_quick ? TG_ROLE_WORKER : TG_ROLE_WRITER);
}

static void tg_call_explain_failure(struct tg_call *call)
{
	struct tg_dispatch_stats *stats = &call->runner->stats;
	struct tg_run *run = &call->run;

	TG_COUNT(stats->failed, 1);
	if (call->overloaded) {
		if (run->status == -EBUSY)
			TG_COUNT(stats->refused_queue_full, 1);
		else
			TG_COUNT(stats->refused_wait, 1);
		run->status = -EAGAIN;
	} else if (run->status == -ECANCELED) {
		TG_COUNT(stats->cancelled, 1);
		run->status = -EIO;
		if (TG_READ_ONCE(run->deadline_ns))
			tg_error_set(
				&run->error,
				"SQLCODE=-905 SQLSTATE=57014, the time limit of %s has passed",
				tg_format_time(call->time_limit_ns).text);
		else
			tg_sql_fail(&run->error, "57014",
				    "the request was cancelled");
	}
}

static void tg_call_returned(struct tg_job *job)
{
	struct tg_call *call = tg_call_of(job);

	if (call->run.status == -EXDEV) {
		tg_call_reroute(call);
		return;
	}
	if (call->service)
		tg_service_learn(call->service, call);
	if (call->run.status)
		tg_call_explain_failure(call);
	call->done(call);
}

static void tg_runner_run_here(struct tg_runner *runner,
			       struct tg_target *target,
			       struct tg_job *const *jobs, unsigned int count)
{
	struct tg_call *calls[TG_LANE_MAX_BATCH];

	for (unsigned int i = 0; i < count; i++)
		calls[i] = tg_call_of(jobs[i]);
	tg_calls_execute(
		&target->database, TG_ROLE_QUICK,
		&runner->sessions[target - runner->dispatcher->targets], calls,
		count);
	TG_COUNT(runner->stats.calls_on_loop, count);
	for (unsigned int i = 0; i < count; i++)
		tg_call_returned(jobs[i]);
}

/* Starts the turn's quick calls that are for the same database as the first. */
static void tg_runner_run_quick(struct tg_deferred *deferred)
{
	struct tg_runner *runner = tg_container_of(deferred, struct tg_runner,
						   run_quick);
	struct tg_job *jobs[TG_LANE_MAX_BATCH];
	struct tg_target *target = NULL;
	struct tg_list *link = runner->quick.next;
	unsigned int count = 0;

	while (link != &runner->quick && count < TG_LANE_MAX_BATCH) {
		struct tg_call *call = tg_container_of(link, struct tg_call,
						       job.link);

		link = link->next;
		if (target && call->target != target)
			continue;
		target = call->target;
		tg_list_remove(&call->job.link);
		jobs[count++] = &call->job;
	}
	if (!tg_list_empty(&runner->quick))
		tg_loop_defer(runner->loop, TG_PHASE_WORK, deferred);
	if (!target)
		return;

	if (target->database.engine->in_process) {
		tg_runner_run_here(runner, target, jobs, count);
		return;
	}
	tg_lane_submit_all(&target->lanes[TG_ROLE_QUICK].lane, jobs, count);
	while (count--)
		tg_dispatcher_shed(runner->dispatcher);
}

void tg_runner_init(struct tg_runner *runner, struct tg_dispatcher *dispatcher,
		    struct tg_loop *loop)
{
	*runner = (struct tg_runner){
		.dispatcher = dispatcher,
		.loop = loop,
		.sessions = tg_zalloc(dispatcher->target_count *
				      sizeof(*runner->sessions)),
	};
	tg_list_init(&runner->quick);
	tg_deferred_init(&runner->run_quick, tg_runner_run_quick);
	dispatcher->runner_count++;
}

void tg_runner_destroy(struct tg_runner *runner)
{
	for (unsigned int i = 0; i < runner->dispatcher->target_count; i++)
		tg_db_session_close(runner->sessions[i]);
	free(runner->sessions);
}

static int tg_call_adopt_service(struct tg_call *call)
{
	const struct tg_dispatcher *dispatcher = call->runner->dispatcher;
	const struct tg_dispatch_config *config = dispatcher->config;
	struct tg_service *service = call->service;

	if (!service->target)
		service->target = tg_dispatcher_find(
			dispatcher, service->text[TG_SERVICE_DATABASE],
			&call->run.error);
	if (!service->target)
		return -EAGAIN;

	call->target = service->target;
	call->package_key = tg_service_setup(service, &call->run);
	if (service->identity)
		call->run.user = call->registers[TG_REGISTER_SQLID].data;
	call->time_limit_ns = service->time_limit_ns ?
				      service->time_limit_ns :
				      TG_READ_ONCE(config->time_limit_ns);
	call->result.form = TG_RESULT_SERVICE;
	call->result.max_bytes = service->max_reply ?
					 service->max_reply :
					 TG_READ_ONCE(config->max_reply);
	return 0;
}

static enum tg_role tg_call_first_role(const struct tg_call *call)
{
	if (call->service && call->service->writes)
		return TG_ROLE_WRITER;
	if (call->service &&
	    call->service->quick_runs == TG_RUNS_TO_PROVE_QUICK)
		return TG_ROLE_QUICK;
	return TG_ROLE_WORKER;
}

int tg_call_start(struct tg_runner *runner, struct tg_call *call)
{
	struct tg_dispatcher *dispatcher = runner->dispatcher;
	struct tg_str *token = &call->registers[TG_REGISTER_CORR_TOKEN];
	struct tg_run *run = &call->run;

	call->runner = runner;
	call->overloaded = false;
	call->time_limit_ns = 0;
	call->result.space = &dispatcher->space;
	run->user = run->schema = NULL;
	run->status = call->service ? tg_call_adopt_service(call) : 0;
	if (run->status)
		return run->status;

	call->id = 1 + runner->loop->index +
		   runner->stats.calls * dispatcher->runner_count;
	TG_COUNT(runner->stats.calls, 1);
	if (!token->len)
		*token = (struct tg_str){ call->id_text,
					  tg_put_uint(call->id_text, call->id) -
						  call->id_text };
	call->started_ns = tg_loop_now_ms(runner->loop) * TG_NS_PER_MS;
	run->deadline_ns = call->time_limit_ns ?
				   call->started_ns + call->time_limit_ns :
				   TG_NO_DEADLINE;
	call->job.loop = runner->loop;
	call->job.done = tg_call_returned;
	call->job.solo = !call->service;
	tg_call_submit(call, tg_call_first_role(call));
	return 0;
}
