// SPDX-License-Identifier: MIT
#include "daemon/host.h"

static struct tg_daemon_host *tg_host_of(struct tg_host *base)
{
	return tg_container_of(base, struct tg_daemon_host, base);
}

static struct tg_buffer_pool *tg_host_pool(struct tg_host *base,
					   const char *name)
{
	return tg_buffer_pools_find(&tg_host_of(base)->pools, name);
}

static struct tg_lender *tg_host_lender(struct tg_host *base, const char *name)
{
	struct tg_error ignored;
	struct tg_target *target = tg_dispatcher_find(
		tg_host_of(base)->dispatcher, name, &ignored);

	return target ? &target->database.lender : NULL;
}

static uint64_t tg_host_spare_memory(struct tg_host *base)
{
	return tg_buffer_pools_spare(&tg_host_of(base)->pools);
}

static int tg_host_borrow(struct tg_lender *lender, struct tg_run *run,
			  struct tg_loan *loan)
{
	struct tg_database *database =
		tg_container_of(lender, struct tg_database, lender);
	struct tg_db_session *session = tg_db_session_borrow(database,
							     TG_ROLE_WORKER);

	*loan = (struct tg_loan){ .was_idle = session };
	if (!session) {
		/* No waiting: the borrower itself may have the server's last. */
		const int err = tg_db_session_open(database, TG_ROLE_WORKER,
						   run, &session);

		if (err)
			return err;
		tg_db_session_enlist(session);
	}
	loan->session = session->handle;
	loan->owner = session;
	return 0;
}

static void tg_host_give_back(struct tg_loan *loan)
{
	if (!loan->session)
		return;
	if (loan->session->broken)
		tg_db_session_close(loan->owner);
	else
		tg_db_session_return(loan->owner);
	loan->session = NULL;
}

int tg_host_open(struct tg_daemon_host *host, struct tg_dispatcher *dispatcher,
		 const struct tg_buffer_pools_config *pools,
		 struct tg_error *error)
{
	host->base = (struct tg_host){ tg_host_pool, tg_host_lender,
				       tg_host_spare_memory, tg_host_borrow,
				       tg_host_give_back };
	host->dispatcher = dispatcher;
	for (unsigned int i = 0; i < dispatcher->target_count; i++)
		dispatcher->targets[i].database.source.host = &host->base;
	return tg_buffer_pools_open(&host->pools, pools, error);
}
