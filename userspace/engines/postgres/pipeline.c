// SPDX-License-Identifier: MIT
/*
 * Short reads of many callers, in one round trip.
 *
 * Each has a read-only transaction that ends in ROLLBACK AND CHAIN, which also
 * undoes whatever it did to its settings, its role and its cursors. Unlike a
 * sync after each, that lets the server answer them all in one write. After an
 * error it skips the rest of the round, which is then sent again.
 */
#include "base/hash.h"
#include "engines/postgres/postgres.h"

#define TG_PG_ROUND 256
#define TG_PG_BAR_NS (10 * TG_NS_PER_S)
/* A round is slow when it has passed both of these, the second for each run. */
#define TG_PG_SLOW_ROUND_NS (25 * TG_NS_PER_MS)
#define TG_PG_SLOW_RUN_NS (2 * TG_NS_PER_MS)

struct tg_pg_slot {
	struct tg_run *run;
	unsigned int index;  /* in the batch */
	unsigned int before; /* the results that precede the run's own */
};

struct tg_pg_bar *tg_pg_bar(struct tg_pg_source *source, const char *sql)
{
	return &source->bars[tg_hash_str(tg_str(sql)) % TG_PG_BARS];
}

void tg_pg_bar_raise(struct tg_pg_bar *bar)
{
	TG_WRITE_ONCE(bar->until_ns, tg_now_ns() + TG_PG_BAR_NS);
}

/* Returns 0 if run can be sent, and then its parameters are ready. */
static int tg_pg_admit(struct tg_pg_session *session, struct tg_run *run,
		       uint64_t now_ns)
{
	struct tg_pg_statement *statement = tg_pg_statement(run->statement);

	if (now_ns >= TG_READ_ONCE(run->deadline_ns))
		return -ECANCELED;
	if (!statement->is_stable || !run->statement->column_count ||
	    now_ns < TG_READ_ONCE(statement->bar->until_ns))
		return -EXDEV;
	if (statement->is_suspect) {
		statement->is_suspect = false;
		return -EXDEV;
	}
	return tg_pg_bind(session, run);
}

/* Fills slots with the runs that were sent; the others have their status. */
static unsigned int tg_pg_send_round(struct tg_pg_session *session,
				     struct tg_run *const *runs,
				     unsigned int count,
				     struct tg_pg_slot *slots)
{
	const uint64_t now_ns = tg_now_ns();
	unsigned int sent = 0;

	session->rounds++;
	for (unsigned int i = 0; i < count; i++) {
		struct tg_run *run = runs[i];
		struct tg_pg_statement *statement =
			tg_pg_statement(run->statement);
		const bool guarded = statement->guarded_round !=
				     session->rounds;

		run->status = tg_pg_admit(session, run, now_ns);
		if (run->status)
			continue;
		if (!sent)
			tg_pg_start(session, run);
		tg_pg_send(session,
			   sent ? TG_PG_ROLLBACK_AND_CHAIN : TG_PG_BEGIN, NULL);
		statement->guarded_round = session->rounds;
		slots[sent++] = (struct tg_pg_slot){
			run, i, 1 + tg_pg_send_run(session, run, guarded)
		};
	}
	if (sent) {
		tg_pg_send(session, TG_PG_UNLOCK, NULL);
		tg_pg_send(session, TG_PG_ROLLBACK, NULL);
		tg_pg_sync(session);
	}
	return sent;
}

/* Returns how many runs were answered; the last one may have failed. */
static unsigned int tg_pg_take_round(struct tg_pg_session *session,
				     const struct tg_pg_slot *slots,
				     unsigned int count)
{
	unsigned int taken = 0;

	do {
		const struct tg_pg_slot *slot = &slots[taken++];
		struct tg_run *run = slot->run;

		session->run = run;
		session->statement = tg_pg_statement(run->statement);
		for (unsigned int i = 0; i < slot->before; i++)
			tg_pg_skip(session);
		run->status = tg_pg_take_run(session);
		if (session->err)
			run->status = session->err;
		if (run->status == -EXDEV)
			tg_pg_bar_raise(session->statement->bar);
	} while (!session->err && taken < count);

	if (tg_pg_settle(session))
		tg_pg_roll_back(session, true);
	return taken;
}

/*
 * A read can grow slow without reaching the timeout, and one round does not
 * show which. So each goes back to the workers, where it is timed alone.
 */
static void tg_pg_time_round(struct tg_pg_session *session,
			     const struct tg_pg_slot *slots, unsigned int count,
			     uint64_t round_ns)
{
	if (!session->fastest_ns || round_ns < session->fastest_ns)
		session->fastest_ns = round_ns;
	round_ns -= session->fastest_ns;
	if (round_ns < TG_PG_SLOW_ROUND_NS ||
	    round_ns < count * TG_PG_SLOW_RUN_NS)
		return;
	for (unsigned int i = 0; i < count; i++)
		tg_pg_statement(slots[i].run->statement)->is_suspect = true;
}

/* Returns how many runs, from the first on, have their status. */
static unsigned int tg_pg_round(struct tg_pg_session *session,
				struct tg_run *const *runs, unsigned int count)
{
	const uint64_t start_ns = tg_now_ns();
	struct tg_pg_slot slots[TG_PG_ROUND];
	const unsigned int sent = tg_pg_send_round(session, runs, count, slots);
	unsigned int taken;

	if (!sent)
		return count;
	taken = tg_pg_take_round(session, slots, sent);
	if (taken < sent)
		return slots[taken].index;
	tg_pg_time_round(session, slots, sent, tg_now_ns() - start_ns);
	return count;
}

void tg_pg_pipeline(struct tg_pg_session *session, struct tg_run *const *runs,
		    unsigned int count)
{
	unsigned int done = 0, most = TG_PG_ROUND;

	while (done < count && !session->base.broken) {
		const unsigned int round = tg_pg_round(
			session, runs + done, TG_MIN(count - done, most));

		done += round;
		/* Else a batch of n errors would be sent n times over. */
		most = TG_MIN(2 * round, TG_PG_ROUND);
	}
	/* Workers have a retry to spare, and each run's own deadline. */
	while (done < count)
		runs[done++]->status = -EXDEV;
}
