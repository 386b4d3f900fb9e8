/* SPDX-License-Identifier: MIT */
#ifndef TG_CALL_H
#define TG_CALL_H

#include "base/number.h"
#include "daemon/net/loop.h"
#include "daemon/service/database.h"
#include "daemon/service/params.h"
#include "daemon/service/service.h"

/* One request for SQL to run. All zeroes is a call that was never made. */
struct tg_call {
	/* Set by the caller, who keeps all this valid until done(). */
	struct tg_service *service; /* NULL for a script */
	struct tg_json body;	    /* the service's parameters, an object */
	const char *script;
	bool manages;		  /* the script is for the engine's manage() */
	struct tg_target *target; /* the script's database */
	struct tg_str registers[TG_REGISTERS]; /* SQLID has a NUL after it */
	void (*done)(struct tg_call *call);

	/* The outcome: run.status with run.error, or result.spool. */
	struct tg_run run;
	struct tg_result result;
	bool overloaded; /* it was refused for lack of a worker */

	struct tg_job job;
	struct tg_runner *runner;
	struct tg_str package_key;
	struct tg_params params;
	enum tg_role role;
	uint64_t id;
	char id_text[TG_NUMBER_ROOM]; /* the default correlation token */
	uint64_t started_ns;
	uint64_t time_limit_ns;
	uint64_t work_ns; /* its share of its batch's time, without preparing */
	bool read_only;
};

/*
 * Runs calls as one batch, and blocks. *session may be NULL, and is replaced
 * if it breaks.
 */
void tg_calls_execute(struct tg_database *database, enum tg_role role,
		      struct tg_db_session **session,
		      struct tg_call *const *calls, unsigned int count);

/* The same for a script, which has a session to itself. */
void tg_script_execute(struct tg_database *database, struct tg_call *call);

/* From any thread. done() still follows, and the call may yet succeed. */
static inline void tg_call_cancel(struct tg_call *call)
{
	TG_WRITE_ONCE(call->run.deadline_ns, 0);
}

/* Frees what a finished call holds, but for buffers of up to keep bytes. */
void tg_call_reset(struct tg_call *call, size_t keep);

#endif /* TG_CALL_H */
