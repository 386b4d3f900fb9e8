// SPDX-License-Identifier: MIT
/* Takes calls through an engine: prepare, bind, run, and at most one retry. */
#include "daemon/net/pool.h"
#include "daemon/service/call.h"

static struct tg_call *tg_call_of(struct tg_run *run)
{
	return tg_container_of(run, struct tg_call, run);
}

static int tg_call_bind(struct tg_call *call, struct tg_db_session *session)
{
	struct tg_run *run = &call->run;
	struct tg_package *package;
	int err;

	if (!TG_READ_ONCE(run->deadline_ns))
		return -ECANCELED;
	err = tg_db_session_prepare(session, call->package_key, run, &package);
	if (err)
		return err;
	run->statement = package->statement;
	tg_result_start(&call->result, run, &package->template,
			&package->layout);
	return tg_params_bind(&call->params, &package->template, &call->body,
			      call->registers, run);
}

static void tg_calls_run(struct tg_db_session *session,
			 struct tg_call *const *calls, unsigned int count)
{
	struct tg_run *runs[TG_LANE_MAX_BATCH];
	unsigned int ready = 0;
	uint64_t work_ns;

	for (unsigned int i = 0; i < count; i++) {
		struct tg_run *run = &calls[i]->run;

		run->status = tg_call_bind(calls[i], session);
		if (!run->status)
			runs[ready++] = run;
	}
	if (!ready)
		return;

	work_ns = tg_now_ns();
	session->database->engine->run(session->handle, runs, ready);
	work_ns = (tg_now_ns() - work_ns) / ready;

	for (unsigned int i = 0; i < ready; i++) {
		struct tg_call *call = tg_call_of(runs[i]);

		call->work_ns = work_ns;
		call->read_only = call->run.statement->read_only;
		if (!call->run.status)
			call->run.status = tg_result_finish(&call->result,
							    &call->run);
	}
}

/* Collects the calls that are worth another attempt; again may be calls. */
static unsigned int tg_calls_sift(struct tg_db_session *session,
				  struct tg_call *const *calls,
				  unsigned int count, struct tg_call **again)
{
	unsigned int left = 0;

	for (unsigned int i = 0; i < count; i++) {
		const int status = calls[i]->run.status;
		struct tg_cache_entry *stale = NULL;

		if (status == -ESTALE)
			stale = tg_cache_find(&session->packages,
					      calls[i]->package_key);
		if (stale)
			tg_cache_evict(&session->packages, stale);
		if (status == -ESTALE || status == -ECONNRESET)
			again[left++] = calls[i];
	}
	return left;
}

static unsigned int tg_calls_attempt(struct tg_database *database,
				     enum tg_role role,
				     struct tg_db_session **session,
				     struct tg_call *const *calls,
				     unsigned int count, struct tg_call **again)
{
	/* The first call's deadline must not decide for the others. */
	struct tg_run opening = { .deadline_ns = TG_NO_DEADLINE };
	struct tg_run *run = count == 1 ? &calls[0]->run : &opening;
	const int err = *session ? 0 :
				   tg_db_session_obtain(database, role, run,
							session);
	unsigned int left;

	if (err) {
		for (unsigned int i = 0; i < count; i++) {
			calls[i]->run.status = err;
			calls[i]->run.error = run->error;
		}
		return 0;
	}

	tg_calls_run(*session, calls, count);
	left = tg_calls_sift(*session, calls, count, again);
	if ((*session)->handle->broken) {
		tg_db_session_close(*session);
		*session = NULL;
	} else {
		tg_cache_trim(&(*session)->packages);
	}
	return left;
}

void tg_calls_execute(struct tg_database *database, enum tg_role role,
		      struct tg_db_session **session,
		      struct tg_call *const *calls, unsigned int count)
{
	struct tg_call *again[TG_LANE_MAX_BATCH];

	TG_ATOMIC_ADD(database->stats.package_requests, count);
	count = tg_calls_attempt(database, role, session, calls, count, again);
	if (count)
		count = tg_calls_attempt(database, role, session, again, count,
					 again);
	for (unsigned int i = 0; i < count; i++)
		again[i]->run.status = again[i]->run.status == -ESTALE ?
					       -EIO :
					       -EAGAIN;
}

void tg_script_execute(struct tg_database *database, struct tg_call *call)
{
	struct tg_run *run = &call->run;
	struct tg_layout layout = { 0 };
	struct tg_db_session *session;

	run->status = tg_db_session_open(database, call->role, run, &session);
	if (run->status)
		return;
	run->statement = NULL;
	tg_result_start(&call->result, run, NULL, &layout);
	run->status = (call->manages ? database->engine->manage :
				       database->engine->script)(
		session->handle, call->script, run);
	if (!run->status)
		run->status = tg_result_finish(&call->result, run);
	tg_layout_free(&layout);
	tg_db_session_close(session);
}

void tg_call_reset(struct tg_call *call, size_t keep)
{
	tg_spool_reset(&call->result.spool, keep);
	tg_params_reset(&call->params, keep);
}
