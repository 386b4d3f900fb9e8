// SPDX-License-Identifier: GPL-2.0-only
/*
 * Ending connections. That takes the socket's lock, which its owner keeps for
 * as long as a page fault in send() lasts. So the worker of the namespace never
 * waits for one, and gives each socket a work item of its own.
 */
#include "end.h"

#include <linux/module.h>

#include "lane.h"

struct tg_ending {
	struct work_struct work;
	struct tg_net *tn;
	struct sock *sk;
	struct tg_sock_state seen;
	u32 flow_id; /* the flow may be freed meanwhile */
	bool reset;
};

static struct workqueue_struct *tg_end_queue __read_mostly;

static struct tg_ending tg_ending_of(struct tg_net *tn,
				     const struct tg_conn *conn, bool reset)
{
	return (struct tg_ending){
		.tn = tn,
		.sk = conn->sk,
		.seen = conn->socket,
		.flow_id = conn->flow->id,
		.reset = reset,
	};
}

/* Is called without the mutex, and returns with it. */
static int tg_end(const struct tg_ending *ending)
{
	struct tg_net *tn = ending->tn;
	struct tg_flow *flow;
	int err;

	err = ending->reset ? tg_sock_abort(ending->sk) :
			      tg_sock_shutdown(ending->sk, &ending->seen);
	mutex_lock(&tn->mutex);
	if (!err)
		tn->counters[ending->reset ? TIDEGATE_COUNT_RESET :
					     TIDEGATE_COUNT_CLOSED]++;
	else if (err != -EAGAIN)
		tn->counters[TIDEGATE_COUNT_CLOSE_FAILED]++;

	/* Only now, as TCP refills the queue for as long as it lives. */
	flow = xa_load(&tn->flows, ending->flow_id);
	if (flow && ending->reset && !err)
		tg_lane_drop_payload(tn, flow);
	return err;
}

int tg_end_now(struct tg_net *tn, const struct tg_conn *conn, bool reset)
{
	const struct tg_ending ending = tg_ending_of(tn, conn, reset);

	mutex_unlock(&tn->mutex);
	return tg_end(&ending);
}

static void tg_end_work(struct work_struct *work)
{
	struct tg_ending *ending = container_of(work, struct tg_ending, work);
	struct tg_flow *flow;

	tg_end(ending);
	flow = xa_load(&ending->tn->flows, ending->flow_id);
	if (flow)
		tg_flow_mark(flow, TG_FLOW_ENDING, false);
	mutex_unlock(&ending->tn->mutex);

	/* These two have kept the namespace's state alive. */
	sock_put(ending->sk);
	module_put(THIS_MODULE);
	kfree(ending);
}

void tg_end_soon(struct tg_net *tn, const struct tg_conn *conn, bool reset)
{
	struct tg_ending *ending;

	if (conn->flags & TG_FLOW_ENDING || !conn->flow->id)
		return;
	/* The kernel's own sockets are never ended, and hold no namespace. */
	ending = conn->sk->sk_kern_sock ?
			 NULL :
			 kmalloc(sizeof(*ending), GFP_KERNEL | __GFP_NOWARN);
	if (!ending || !try_module_get(THIS_MODULE)) {
		tn->counters[TIDEGATE_COUNT_CLOSE_FAILED]++;
		kfree(ending);
		return;
	}
	*ending = tg_ending_of(tn, conn, reset);
	sock_hold(ending->sk);
	tg_flow_mark(conn->flow, TG_FLOW_ENDING, true);
	INIT_WORK(&ending->work, tg_end_work);
	queue_work(tg_end_queue, &ending->work);
}

int __init tg_end_module_init(void)
{
	tg_end_queue = alloc_workqueue("tidegate_end", WQ_UNBOUND, 0);
	return tg_end_queue ? 0 : -ENOMEM;
}

void tg_end_module_exit(void)
{
	destroy_workqueue(tg_end_queue);
}
