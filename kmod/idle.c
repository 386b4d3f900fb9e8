// SPDX-License-Identifier: GPL-2.0-only
/*
 * The worker of a namespace, which does all that need not happen on the packet
 * path: it numbers new flows, reports and closes the idle and the overflowing,
 * and frees those whose connection has gone.
 *
 * Each flow is in the agenda under the earliest time at which something could
 * be due. Traffic does not move it there: the worker finds out when it looks,
 * and puts the flow back, so a busy connection costs one look a period.
 */
#include "idle.h"

#include "adopt.h"
#include "conn.h"
#include "end.h"
#include "event.h"
#include "wheel.h"

/* A tick of 67 ms, and a span of 275 s */
#define TG_AGENDA_SHIFT 26

/* Lets flows gather in the inbox, and handshakes finish. */
#define TG_INBOX_DELAY (HZ / 20)

/* The kernel's timers lose precision in proportion to their length. */
#define TG_MAX_SLEEP_MS 1000

/* The times between looks at a flow */
#define TG_LOOK_BUFFER_MS 250U /* that may be on its way to max-buffer */
#define TG_LOOK_SOON_MS 1000U  /* that is opening, closing or busy */
#define TG_LOOK_LATE_MS 30000U /* whose socket may go without a packet */

/* How long a silent flow without a socket is remembered */
#define TG_KEEP_BRIEF_MS 3000U /* that has not begun, or has finished */
#define TG_KEEP_MS 30000U
#define TG_KEEP_LONG_MS 3600000U

/* Events wait for no more looks than this. */
#define TG_LOOKS_PER_BATCH 256

enum tg_sentence {
	TG_SPARE,
	TG_CLOSE,
	TG_RESET
};

/* Never postpones a run, or a stream of nudges could hold the worker off. */
void tg_idle_nudge(struct tg_net *tn)
{
	const struct timer_list *timer = &tn->worker.timer;

	if (timer_pending(timer) &&
	    time_after(READ_ONCE(timer->expires), jiffies + TG_INBOX_DELAY))
		mod_delayed_work(system_unbound_wq, &tn->worker,
				 TG_INBOX_DELAY);
	else
		queue_delayed_work(system_unbound_wq, &tn->worker,
				   TG_INBOX_DELAY);
}

void tg_idle_post(struct tg_net *tn, struct tg_flow *flow)
{
	if (llist_add(&flow->inbox, &tn->inbox))
		tg_idle_nudge(tn);
}

static void tg_idle_plan(struct tg_net *tn, struct tg_flow *flow, u32 wait_ms)
{
	u64 now_ns = ktime_get_ns();

	if (!hlist_unhashed(&flow->agenda))
		tg_wheel_del(tn->agenda, &flow->agenda);
	tg_wheel_add(tn->agenda, &flow->agenda,
		     wait_ms ? now_ns + (u64)wait_ms * NSEC_PER_MSEC : 0,
		     now_ns);
}

static void tg_idle_run_now(struct tg_net *tn)
{
	mod_delayed_work(system_unbound_wq, &tn->worker, 0);
}

void tg_idle_review(struct tg_net *tn, struct tg_flow *flow)
{
	lockdep_assert_held(&tn->mutex);
	tg_idle_plan(tn, flow, 0);
	tg_idle_run_now(tn);
}

/* Without memory it stays 0, and is tried again at the next look. */
static void tg_idle_number(struct tg_net *tn, struct tg_flow *flow)
{
	if (!flow->id &&
	    xa_alloc_cyclic(&tn->flows, &flow->id, flow, xa_limit_31b,
			    &tn->next_flow_id, GFP_KERNEL | __GFP_NOWARN) < 0)
		flow->id = 0;
}

void tg_idle_collect(struct tg_net *tn)
{
	struct llist_node *inbox = llist_del_all(&tn->inbox);
	struct tg_flow *flow, *next;

	llist_for_each_entry_safe(flow, next, llist_reverse_order(inbox),
				  inbox) {
		spin_lock_bh(&flow->lock);
		flow->flags &= ~TG_FLOW_POKED;
		spin_unlock_bh(&flow->lock);

		if (hlist_unhashed(&flow->agenda))
			tn->counters[TIDEGATE_COUNT_CREATED]++;
		tg_idle_number(tn, flow);
		tg_idle_plan(tn, flow, 0);
		cond_resched();
	}
}

void tg_idle_review_all(struct tg_net *tn, u8 class_id)
{
	struct tg_flow *flow;
	unsigned long id;

	lockdep_assert_held(&tn->mutex);
	tg_idle_collect(tn);
	xa_for_each(&tn->flows, id, flow) {
		if (!class_id || data_race(flow->class_id) == class_id)
			tg_idle_plan(tn, flow, 0);
		tg_net_yield(tn);
	}
	tg_idle_run_now(tn);
}

/* Each judge returns the time until it wants another look, in ms. */

static u32 tg_judge_buffer(struct tg_net *tn, const struct tg_conn *conn,
			   enum tg_sentence *sentence)
{
	bool over = conn->info.flags & TIDEGATE_CONN_F_OVERFLOW;

	if (over != !!(conn->flags & TG_FLOW_OVERFLOW)) {
		tg_flow_mark(conn->flow, TG_FLOW_OVERFLOW, over);
		if (over) {
			tn->counters[TIDEGATE_COUNT_OVERFLOWED]++;
			tg_event_conn(tn, conn, TIDEGATE_EVENT_OVERFLOW);
		}
	}
	if (over && conn->settings.value[TIDEGATE_SET_ON_OVERFLOW])
		*sentence = TG_RESET;

	if (!conn->sk || !conn->settings.value[TIDEGATE_SET_MAX_BUFFER])
		return U32_MAX;
	if (conn->info.buffered)
		return TG_LOOK_BUFFER_MS;
	/* A write will show as a packet, if only as a probe of the window. */
	tg_flow_mark(conn->flow, TG_FLOW_WATCHED, true);
	return U32_MAX;
}

static u32 tg_judge_expired(struct tg_net *tn, const struct tg_conn *conn,
			    enum tg_sentence *sentence)
{
	u32 retention_ms = tg_conn_retention_ms(conn);
	struct tg_flow *flow = conn->flow;
	u32 since_ms = jiffies_to_msecs((u32)jiffies - flow->reminded);

	/* With a request unanswered, the server is at work, however long. */
	if (conn->settings.value[TIDEGATE_SET_ON_EXPIRY] &&
	    conn->socket.accepted && conn->socket.answered)
		*sentence = TG_CLOSE;

	if (conn->flags & TG_FLOW_EXPIRED && since_ms < retention_ms)
		return retention_ms - since_ms;
	flow->reminded = jiffies;
	tg_flow_mark(flow, TG_FLOW_EXPIRED, true);
	tn->counters[TIDEGATE_COUNT_EXPIRED]++;
	tg_event_conn(tn, conn, TIDEGATE_EVENT_EXPIRED);
	return retention_ms;
}

static u32 tg_judge_idleness(struct tg_net *tn, const struct tg_conn *conn,
			     enum tg_sentence *sentence)
{
	u32 retention_ms = tg_conn_retention_ms(conn);

	if (conn->info.state == TIDEGATE_CONN_EXPIRED)
		return tg_judge_expired(tn, conn, sentence);
	if (conn->flags & TG_FLOW_EXPIRED)
		tg_flow_mark(conn->flow, TG_FLOW_EXPIRED, false);
	if (!retention_ms)
		return U32_MAX;
	if (conn->info.idle_ms < retention_ms)
		return retention_ms - conn->info.idle_ms;
	return min(retention_ms, TG_LOOK_SOON_MS);
}

static u32 tg_keep_ms(const struct tg_conn *conn, bool roomy)
{
	if (conn->flags & TG_FLOW_FINISHED)
		return TG_KEEP_BRIEF_MS;
	if (conn->flow->override)
		return TG_KEEP_LONG_MS;
	if (!conn->info.bytes)
		return TG_KEEP_BRIEF_MS;
	/* A new flow would take what comes next for the first bytes. */
	if (roomy && conn->info.protocol == IPPROTO_TCP &&
	    conn->class->id != TIDEGATE_CLASS_DEFAULT)
		return tg_conn_retention_ms(conn) + TG_KEEP_LONG_MS;
	return tg_conn_retention_ms(conn) + TG_KEEP_MS;
}

/* As the others, but 0 if the flow is to be forgotten. */
static u32 tg_judge_life(struct tg_net *tn, const struct tg_conn *conn)
{
	bool roomy = tg_flow_has_room(tn, TG_RANK_HALF_OPEN);
	u32 keep_ms;

	if (conn->gone)
		return 0;
	if (conn->sk)
		return conn->socket.open ? TG_LOOK_LATE_MS : TG_LOOK_SOON_MS;

	if (!(conn->flags & TG_FLOW_GREETED) && !roomy) {
		tn->counters[TIDEGATE_COUNT_EVICTED]++;
		tg_adopt_later(tn);
		return 0;
	}
	if (conn->requested)
		return TG_LOOK_SOON_MS;
	keep_ms = tg_keep_ms(conn, roomy);
	if (conn->info.idle_ms < keep_ms)
		return min(keep_ms - conn->info.idle_ms, TG_LOOK_LATE_MS);
	if (conn->info.backlog || conn->indebted || (roomy && conn->refilling))
		return TG_LOOK_SOON_MS;
	return 0;
}

static void tg_idle_look(struct tg_net *tn, struct tg_flow *flow)
{
	enum tg_sentence sentence = TG_SPARE;
	struct tg_conn conn;
	u32 wait_ms;

	tg_idle_number(tn, flow);
	tg_conn_get(tn, flow, &conn);
	wait_ms = tg_judge_life(tn, &conn);
	if (wait_ms) {
		u32 idleness_ms = tg_judge_idleness(tn, &conn, &sentence);
		u32 buffer_ms = tg_judge_buffer(tn, &conn, &sentence);

		tg_idle_plan(tn, flow, min3(wait_ms, idleness_ms, buffer_ms));
	} else if (!tg_flow_reap(tn, flow)) {
		tg_idle_plan(tn, flow, TG_LOOK_SOON_MS);
	}
	if (sentence != TG_SPARE)
		tg_end_soon(tn, &conn, sentence == TG_RESET);
	tg_conn_put(&conn);
}

/* Returns whether more may be due. */
static bool tg_idle_batch(struct tg_net *tn)
{
	unsigned int looks;

	tg_idle_collect(tn);
	for (looks = 0; looks < TG_LOOKS_PER_BATCH; looks++) {
		struct hlist_node *node;

		node = tg_wheel_pop(tn->agenda, ktime_get_ns());
		if (!node)
			return false;
		tg_idle_look(tn, container_of(node, struct tg_flow, agenda));
	}
	return true;
}

static void tg_idle_work(struct work_struct *work)
{
	struct tg_net *tn = container_of(work, struct tg_net, worker.work);
	u64 next_ns, now_ns;
	bool more, unsent;

	mutex_lock(&tn->mutex);
	more = tg_idle_batch(tn);
	unsent = !tg_event_flush(tn);
	next_ns = tg_wheel_next(tn->agenda);
	mutex_unlock(&tn->mutex);

	now_ns = ktime_get_ns();
	if (more || next_ns <= now_ns) {
		tg_idle_run_now(tn);
	} else if (next_ns != TG_NEVER || unsent) {
		u64 sleep_ms = div_u64(next_ns - now_ns, NSEC_PER_MSEC) + 1;

		sleep_ms = min_t(u64, sleep_ms, TG_MAX_SLEEP_MS);
		queue_delayed_work(system_unbound_wq, &tn->worker,
				   msecs_to_jiffies(sleep_ms));
		/* Its nudge may have come just too early to shorten that. */
		if (!llist_empty(&tn->inbox))
			tg_idle_nudge(tn);
	}
}

int tg_idle_init(struct tg_net *tn)
{
	INIT_DELAYED_WORK(&tn->worker, tg_idle_work);
	tn->agenda = kvzalloc(sizeof(*tn->agenda),
			      GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!tn->agenda)
		return -ENOMEM;
	tg_wheel_init(tn->agenda, TG_AGENDA_SHIFT);
	return 0;
}

void tg_idle_exit(struct tg_net *tn)
{
	struct hlist_node *node;

	cancel_delayed_work_sync(&tn->worker);
	if (!tn->agenda)
		return;
	tg_idle_collect(tn);
	while ((node = tg_wheel_pop(tn->agenda, TG_NEVER))) {
		tg_flow_reap(tn, container_of(node, struct tg_flow, agenda));
		cond_resched();
	}
	kvfree(tn->agenda);
}
